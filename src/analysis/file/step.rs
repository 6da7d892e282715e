//! The stored form of a step: an object with one action, and optionally `id` and `after`.

use std::fmt;

use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};

use super::is_default;
use super::text::Text;
use crate::analysis::{Fault, FaultKind};
use crate::schedule::{
    Action, BufferId, Callback, Region, Schedule, SendMode, Source, Step, StepId, Target,
};

#[derive(Serialize)]
pub(super) struct StoredStep {
    pub id: Option<usize>,
    #[serde(flatten)]
    action: StoredAction,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    after: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum StoredAction {
    Send {
        to: usize,
        data: Text<Region>,
        #[serde(default, skip_serializing_if = "is_default")]
        synchronous: bool,
    },
    Recv {
        from: usize,
        into: Text<Region>,
        #[serde(default, skip_serializing_if = "is_default")]
        at_most: bool,
    },
    Copy {
        from: Text<Region>,
        to: Text<Region>,
    },
    Reduce {
        left: Text<Region>,
        right: Text<Region>,
        into: Text<Region>,
    },
    CheckLength {
        receives: Vec<usize>,
        expected: usize,
    },
    Barrier {},
}

const ACTIONS: [&str; 6] = ["send", "recv", "copy", "reduce", "check_length", "barrier"];

pub(super) fn check_storable(schedule: &Schedule) -> Result<(), Fault> {
    let unstorable = schedule.steps().iter().position(|step| store(&step.action).is_none());
    unstorable.map_or(Ok(()), |index| {
        let complaint =
            "cannot be stored: a file has no callbacks but length checks, and no receives of unknown length or sender";
        Err(Fault::at(FaultKind::InvalidStep, schedule, index, complaint))
    })
}

fn numbers(ids: &[StepId]) -> Vec<usize> {
    ids.iter().map(|id| id.0).collect()
}

fn ids(numbers: Vec<usize>) -> Vec<StepId> {
    numbers.into_iter().map(StepId).collect()
}

fn store(action: &Action) -> Option<StoredAction> {
    if action.reads().any(|region| matches!(region.buffer, BufferId::Message(_))) {
        return None;
    }
    Some(match *action {
        Action::Send { mode: SendMode::Unannounced, .. }
        | Action::Recv { from: Source::AnyoneUntil(_) | Source::Anyone, .. }
        | Action::Callback(Callback::User { .. } | Callback::Routine { .. }) => return None,
        Action::Send { to, data, mode } => {
            StoredAction::Send { to, data: Text(data), synchronous: mode == SendMode::Synchronous }
        }
        Action::Recv { from: Source::Rank(from), into } => {
            let at_most = matches!(into, Target::AtMost(_));
            StoredAction::Recv { from, into: Text(into.region()?), at_most }
        }
        Action::Copy { from, to } => StoredAction::Copy { from: Text(from), to: Text(to) },
        Action::Reduce { left, right, into } => {
            StoredAction::Reduce { left: Text(left), right: Text(right), into: Text(into) }
        }
        Action::Callback(Callback::CheckLength { ref receives, expected }) => {
            StoredAction::CheckLength { receives: numbers(receives), expected }
        }
        Action::Barrier => StoredAction::Barrier {},
    })
}

impl StoredStep {
    pub fn of(id: usize, step: &Step) -> Option<Self> {
        Some(Self { id: Some(id), action: store(&step.action)?, after: numbers(&step.after) })
    }

    pub fn restore(self) -> Step {
        let action = match self.action {
            StoredAction::Send { to, data, synchronous } => {
                let mode = if synchronous { SendMode::Synchronous } else { SendMode::Standard };
                Action::Send { to, data: data.0, mode }
            }
            StoredAction::Recv { from, into, at_most } => {
                let into = if at_most { Target::AtMost(into.0) } else { Target::Exact(into.0) };
                Action::Recv { from: Source::Rank(from), into }
            }
            StoredAction::Copy { from, to } => Action::Copy { from: from.0, to: to.0 },
            StoredAction::Reduce { left, right, into } => {
                Action::Reduce { left: left.0, right: right.0, into: into.0 }
            }
            StoredAction::CheckLength { receives, expected } => {
                Action::Callback(Callback::CheckLength { receives: ids(receives), expected })
            }
            StoredAction::Barrier {} => Action::Barrier,
        };
        Step { action, after: ids(self.after) }
    }
}

/// Written out because a derived `flatten` would let a misspelt `after` pass in silence.
impl<'de> Deserialize<'de> for StoredStep {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(StepVisitor)
    }
}

struct StepVisitor;

impl<'de> de::Visitor<'de> for StepVisitor {
    type Value = StoredStep;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "a step: an object with one of {}, and optionally id and after",
            ACTIONS.join(", ")
        )
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<StoredStep, A::Error> {
        let (mut id, mut action, mut after) = (None, None, None);
        let error = |found: &str| {
            de::Error::custom(format_args!("{found}, expected {}", &self as &dyn de::Expected))
        };
        while let Some(key) = map.next_key::<String>()? {
            let is_repeat = match key.as_str() {
                "id" => id.replace(map.next_value()?).is_some(),
                "after" => after.replace(map.next_value()?).is_some(),
                name if ACTIONS.contains(&name) => {
                    let entry = de::value::MapAccessDeserializer::new(RestoredKey(name, &mut map));
                    action.replace(StoredAction::deserialize(entry)?).is_some()
                }
                _ => return Err(error(&format!("unknown field {key:?}"))),
            };
            if is_repeat {
                return Err(error(&format!("{key:?} is one field too many")));
            }
        }
        let action = action.ok_or_else(|| error("no action"))?;
        Ok(StoredStep { id, action, after: after.unwrap_or_default() })
    }
}

/// A key that has been taken from a map, put back in front of its value.
struct RestoredKey<'a, A>(&'a str, &'a mut A);

impl<'de, A: MapAccess<'de>> MapAccess<'de> for RestoredKey<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: de::DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        seed.deserialize(de::value::StrDeserializer::new(self.0)).map(Some)
    }

    fn next_value_seed<V: de::DeserializeSeed<'de>>(
        &mut self,
        seed: V,
    ) -> Result<V::Value, A::Error> {
        self.1.next_value_seed(seed)
    }
}

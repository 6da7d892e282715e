//! Rules and overrides together.

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::hash::{Hash, Hasher};

use rustc_hash::FxHasher;

use super::choice::{self, Override, PassedOver, Reason};
use super::{Choice, Rule, Rules, SelectError};
use crate::algorithms::{Algorithm, Collective, Problem};

const RULES_VARIABLE: &str = "COLLECTA_RULES";

/// Picks the algorithm for each call: the one forced for the call, else the one forced for its
/// collective, else the one that the rules give.
#[derive(Clone, Debug, Default)]
pub struct Selector {
    rules: Rules,
    forced: BTreeMap<Collective, (&'static Algorithm, Override)>,
}

impl Selector {
    /// A selector that follows `rules` and forces nothing.
    pub fn new(rules: Rules) -> Self {
        Self { rules, forced: BTreeMap::new() }
    }

    /// The selector that `COLLECTA_RULES` and `COLLECTA_<COLLECTIVE>` describe. A variable that is
    /// empty counts as unset.
    pub fn from_env() -> Result<Self, SelectError> {
        let rules = value_of(RULES_VARIABLE).map_or_else(|| Ok(Rules::default()), Rules::named);
        Self::new(rules.map_err(|cause| blame(RULES_VARIABLE.into(), cause))?).force_from_env()
    }

    /// Forces the algorithms that the `COLLECTA_<COLLECTIVE>` variables name.
    pub fn force_from_env(mut self) -> Result<Self, SelectError> {
        for &collective in Collective::ALL {
            let variable = choice::variable(collective);
            if let Some(name) = value_of(&variable) {
                let algorithm = Algorithm::find(collective, &name.to_string_lossy())
                    .map_err(|cause| blame(variable, cause.into()))?;
                self.forced.insert(collective, (algorithm, Override::Environment(collective)));
            }
        }
        Ok(self)
    }

    /// Follows other rules, and keeps what is forced.
    #[must_use]
    pub fn rules(self, rules: Rules) -> Self {
        Self { rules, ..self }
    }

    /// Uses the algorithm `name` for every call of `collective`.
    pub fn force(mut self, collective: Collective, name: &str) -> Result<Self, SelectError> {
        self.forced.insert(collective, (Algorithm::find(collective, name)?, Override::Code));
        Ok(self)
    }

    /// The algorithm for `problem`; `forced` names one for this call alone.
    ///
    /// A forced algorithm outside its restrictions is an error, and no other takes its place.
    pub fn choose(&self, problem: &Problem, forced: Option<&str>) -> Result<Choice, SelectError> {
        problem.validate()?;
        let forced = match forced {
            Some(name) => Some((Algorithm::find(problem.collective, name)?, Override::Call)),
            None => self.forced.get(&problem.collective).copied(),
        };
        let Some((algorithm, by)) = forced else { return self.follow_rules(problem) };
        match algorithm.check(problem) {
            Ok(()) => Ok(Choice { algorithm, reason: Reason::Forced(by) }),
            Err(cause) => Err(SelectError::Forced { by: by.to_string(), cause }),
        }
    }

    fn follow_rules(&self, problem: &Problem) -> Result<Choice, SelectError> {
        let mut passed_over = Vec::new();
        let mut uncovered = None;
        for rules in self.rules.with_fallback() {
            let candidates = rules.of(problem.collective).iter().enumerate();
            for (index, rule) in candidates.filter(|(_, rule)| rule.matches(problem)) {
                let rules = rules.clone();
                match rule.algorithm.check(problem) {
                    Ok(()) => {
                        let reason = Reason::Rule { rules, index, uncovered, passed_over };
                        return Ok(Choice { algorithm: rule.algorithm, reason });
                    }
                    Err(cause) => passed_over.push(PassedOver { rules, line: rule.line, cause }),
                }
            }
            uncovered = Some(rules.clone());
        }
        let last = passed_over.pop().expect("each default list ends in a rule that always matches");
        Err(last.cause.into())
    }

    /// A digest of all that decides a choice, the same in every process, for ranks to compare.
    ///
    /// It covers the forced algorithms and the rules that a call can reach. It leaves out the file's
    /// name, layout and comments, the spelling and order of a rule's conditions, and how an
    /// algorithm came to be forced.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = FxHasher::default();
        for &collective in Collective::ALL {
            let deciding: Vec<_> = match self.forced.get(&collective) {
                Some((algorithm, _)) => vec![(algorithm.name(), BTreeSet::new())],
                None => self
                    .reachable(collective)
                    .into_iter()
                    .map(|rule| {
                        let conditions = rule.conditions.iter().map(|each| each.canonical());
                        (rule.algorithm.name(), conditions.collect())
                    })
                    .collect(),
            };
            deciding.hash(&mut hasher);
        }
        hasher.finish()
    }

    fn reachable(&self, collective: Collective) -> Vec<&Rule> {
        let mut rules: Vec<_> =
            self.rules.with_fallback().flat_map(|rules| rules.of(collective)).collect();
        if let Some(last) = rules.iter().position(|rule| rule.is_final()) {
            rules.truncate(last + 1);
        }
        rules
    }
}

fn value_of(variable: &str) -> Option<std::ffi::OsString> {
    env::var_os(variable).filter(|value| !value.is_empty())
}

fn blame(variable: String, cause: SelectError) -> SelectError {
    SelectError::Environment { variable, cause: Box::new(cause) }
}

//! Sets of rules, and where they come from.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::{Rule, SelectError, file};
use crate::algorithms::Collective;

/// The longest rules file, in bytes.
const MAX_FILE_LEN: usize = 1 << 20;

/// An ordered list of rules for each collective. A clone shares them.
///
/// The first rule wins whose conditions hold and whose algorithm's restrictions the call meets. A
/// call that no rule covers goes on to [`Rules::default`], which covers every call.
///
/// ```
/// let rules = collecta::select::Rules::parse("mine", r#"
///     version = 1
///
///     [[allreduce]]
///     algorithm = "ring"
///     when = ["size >= 1 MiB", "commutative"]
/// "#)?;
/// # Ok::<(), collecta::select::SelectError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rules(Arc<Set>);

#[derive(Debug)]
struct Set {
    name: String,
    by_collective: BTreeMap<Collective, Vec<Rule>>,
}

static DEFAULT: LazyLock<Rules> =
    LazyLock::new(|| embedded("default", include_str!("../../schedules/default.toml")));
static MPICH: LazyLock<Rules> =
    LazyLock::new(|| embedded("mpich", include_str!("../../schedules/mpich.toml")));

fn embedded(name: &str, text: &str) -> Rules {
    Rules::parse(name, text).expect("the built-in rules are under test")
}

impl Default for Rules {
    /// The set named `default`.
    fn default() -> Self {
        DEFAULT.clone()
    }
}

impl Rules {
    /// The set named `mpich`, which chooses as MPICH does.
    pub fn mpich() -> Self {
        MPICH.clone()
    }

    /// The built-in set `default` or `mpich`, or else the file at this path.
    pub fn named(name: impl AsRef<Path>) -> Result<Self, SelectError> {
        let path = name.as_ref();
        match path.to_string_lossy().to_lowercase().as_str() {
            "default" => Ok(Self::default()),
            "mpich" => Ok(Self::mpich()),
            _ if matches!(path.try_exists(), Ok(false)) => {
                Err(SelectError::UnknownRules { name: path.display().to_string() })
            }
            _ => Self::load(path),
        }
    }

    /// Reads a rules file of at most 1 MiB.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, SelectError> {
        let file = path.as_ref().display().to_string();
        let unreadable = |cause| SelectError::Unreadable { file: file.clone(), cause };
        let text = File::open(path)
            .and_then(|opened| io::read_to_string(opened.take(MAX_FILE_LEN as u64 + 1)))
            .map_err(|error| unreadable(error.to_string()))?;
        if text.len() > MAX_FILE_LEN {
            return Err(unreadable(format!("it is over the limit of {MAX_FILE_LEN} bytes")));
        }
        Self::parse(&file, &text)
    }

    /// Reads the text of a rules file. Errors and choices refer to it by `name`.
    pub fn parse(name: &str, text: &str) -> Result<Self, SelectError> {
        let mut by_collective = BTreeMap::<_, Vec<_>>::new();
        for rule in file::read(name, text)? {
            by_collective.entry(rule.algorithm.collective()).or_default().push(rule);
        }
        Ok(Self(Arc::new(Set { name: name.to_owned(), by_collective })))
    }

    /// A set of these rules, in this order. [`Rules::to_toml`] makes a file of it.
    ///
    /// ```
    /// use collecta::algorithms::{Algorithm, Collective};
    /// use collecta::select::{Rule, Rules};
    ///
    /// let chain = Algorithm::find(Collective::Broadcast, "chain").unwrap();
    /// let rules = Rules::new("tuned", [Rule::new(chain).when("size >= 65536")?]);
    /// assert!(rules.to_toml().contains("size >= 64 KiB"));
    /// # Ok::<(), collecta::select::SelectError>(())
    /// ```
    pub fn new(name: &str, rules: impl IntoIterator<Item = Rule>) -> Self {
        let mut rules: Vec<_> = rules.into_iter().collect();
        rules.sort_by_key(|rule| rule.algorithm.collective());
        // Going through the text gives each rule the line that it will have in the file.
        Self::parse(name, &file::write(&rules)).expect("what is written can be read")
    }

    /// The text of a file that holds these rules.
    pub fn to_toml(&self) -> String {
        file::write(self.0.by_collective.values().flatten())
    }

    /// The name of the set, or the path of its file.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(super) fn of(&self, collective: Collective) -> &[Rule] {
        self.0.by_collective.get(&collective).map_or(&[], Vec::as_slice)
    }

    /// The sets that a call goes through: this one, then the default.
    pub(super) fn with_fallback(&self) -> impl Iterator<Item = &Self> {
        let fallback = (!Arc::ptr_eq(&self.0, &DEFAULT.0)).then_some(&*DEFAULT);
        [self].into_iter().chain(fallback)
    }
}

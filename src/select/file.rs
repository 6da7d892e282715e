//! The TOML form of rules.

use std::fmt::Display;

use toml::Spanned;
use toml::de::{DeInteger, DeTable, DeValue};

use super::{Rule, SelectError};
use crate::algorithms::{Algorithm, Collective};

/// Each version only adds conditions.
type Version = u8;

type Value<'a> = Spanned<DeValue<'a>>;

/// Writes the lowest version that holds the rules, so that the most releases can read them.
pub(super) fn write<'a>(rules: impl IntoIterator<Item = &'a Rule> + Clone) -> String {
    let version = rules.clone().into_iter().map(Rule::version).fold(1, Version::max);
    let mut text = format!("version = {version}\n");
    for rule in rules {
        let (algorithm, conditions) = (rule.algorithm, rule.written_conditions());
        let name = toml::Value::from(algorithm.name());
        text += &format!("\n[[{}]]\nalgorithm = {name}\n", algorithm.collective());
        if !conditions.is_empty() {
            text += &format!("when = {}\n", toml::Value::from(conditions));
        }
    }
    text
}

/// The rules of a file, in the order in which they stand.
pub(super) fn read(name: &str, text: &str) -> Result<Vec<Rule>, SelectError> {
    let reader = Reader { name, line_ends: text.match_indices('\n').map(|(at, _)| at).collect() };
    let document = DeTable::parse(text).map_err(|error| {
        let cause = format!("this is not TOML: {}", error.message());
        reader.error_at(error.span().map_or(0, |span| span.start), cause)
    })?;
    let (versions, lists): (Vec<_>, Vec<_>) = document
        .get_ref()
        .iter()
        .partition(|(key, _)| key.get_ref().eq_ignore_ascii_case("version"));
    // First, because a later version may have keys that this one does not know.
    let version = reader.version(versions.into_iter().map(|(_, value)| value))?;

    let mut entries = Vec::new();
    for (key, list) in lists {
        let collective: Collective =
            key.get_ref().parse().map_err(|cause| reader.error(key, cause))?;
        let DeValue::Array(list) = list.get_ref() else {
            let cause = format!("each rule starts with [[{collective}]], in double brackets");
            return Err(reader.error(key, cause));
        };
        entries.extend(list.iter().map(|entry| (collective, entry)));
    }
    entries.sort_by_key(|(_, entry)| entry.span().start);
    entries.into_iter().map(|(collective, entry)| reader.rule(version, collective, entry)).collect()
}

/// Turns parsed TOML into rules, and places in the text into lines.
struct Reader<'a> {
    name: &'a str,
    line_ends: Vec<usize>,
}

impl Reader<'_> {
    /// The key may stand several times, in different letter cases. The lowest then counts.
    fn version<'a>(
        &self,
        stated: impl Iterator<Item = &'a Value<'a>>,
    ) -> Result<Version, SelectError> {
        let known = |version: &Value<'_>| {
            let value = version.get_ref();
            match value.as_integer().map(DeInteger::as_str).or(value.as_str()) {
                Some("1") => Ok(1),
                Some("2") => Ok(2),
                Some("3") => Ok(3),
                _ => Err(self.error(version, "this release reads only version = 1, 2 or 3")),
            }
        };
        let lowest = stated.map(known).collect::<Result<Vec<_>, _>>()?.into_iter().min();
        lowest.ok_or_else(|| self.error_at(0, "the file must start with version = 1, 2 or 3"))
    }

    fn rule(
        &self,
        version: Version,
        collective: Collective,
        entry: &Value<'_>,
    ) -> Result<Rule, SelectError> {
        let DeValue::Table(table) = entry.get_ref() else {
            return Err(self.error(entry, "a rule is a table with the keys algorithm and when"));
        };
        let (mut name, mut when) = (None, None);
        for (key, value) in table {
            let slot = match key.get_ref().to_lowercase().as_str() {
                "algorithm" => &mut name,
                "when" => &mut when,
                other => {
                    let cause = format!("unknown key {other:?}; a rule has algorithm and when");
                    return Err(self.error(key, cause));
                }
            };
            if slot.replace(value).is_some() {
                return Err(self.error(key, format!("the rule has {} twice", key.get_ref())));
            }
        }

        let name = name.ok_or_else(|| self.error(entry, "the rule names no algorithm"))?;
        let algorithm = Algorithm::find(collective, self.string(name, "an algorithm")?)
            .map_err(|cause| self.error(name, cause))?;
        let mut rule = Rule { line: self.line(entry.span().start), ..Rule::new(algorithm) };
        let conditions = match when.map(Spanned::get_ref) {
            Some(DeValue::Array(conditions)) => conditions.iter().collect(),
            _ => Vec::from_iter(when),
        };
        for condition in conditions {
            let text = self.string(condition, "a condition")?;
            rule = rule.when(text).map_err(|cause| self.error(condition, cause))?;
            if rule.version() > version {
                let cause = format!("this condition needs version = {}", rule.version());
                return Err(self.error(condition, cause));
            }
        }
        Ok(rule)
    }

    fn string<'v>(&self, value: &'v Value<'_>, what: &str) -> Result<&'v str, SelectError> {
        let text = value.get_ref().as_str();
        text.ok_or_else(|| self.error(value, format!("{what} is a string, in quotes")))
    }

    fn line(&self, offset: usize) -> usize {
        self.line_ends.partition_point(|&end| end < offset) + 1
    }

    fn error<T>(&self, place: &Spanned<T>, cause: impl Display) -> SelectError {
        self.error_at(place.span().start, cause)
    }

    fn error_at(&self, offset: usize, cause: impl Display) -> SelectError {
        let (file, line) = (self.name.to_owned(), self.line(offset));
        SelectError::File { file, line, cause: cause.to_string() }
    }
}

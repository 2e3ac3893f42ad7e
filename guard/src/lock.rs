//! ecg.lock: a line for each guard and each retirement. Lines stand alone, so git's union merge joins two locks.

use std::borrow::Cow;
use std::path::Path;

use ecg_evidence::{Evidence, Kind, Review, Symbol};
use serde::Serialize;

use crate::{GuardError, files};

const VERSION: u32 = 1;
const HEADER: &str = "# Written by ecg: each guard, and the mutants that it kills. `ecg guard check` reads it.";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lock {
    pub guards: Vec<Entry>,
    pub retired: Vec<Retirement>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// The runner's own id.
    pub test: String,
    pub evidence: String,
    pub target: Symbol,
    pub kind: Kind,
    pub owner: Option<String>,
    pub reviewed: bool,
    /// Ids of mutants. One that several guards kill may be listed for only one of them.
    pub kills: Vec<String>,
    /// `Fingerprint::whole` of the test as ecg wrote it.
    pub fingerprint: String,
    /// `Fingerprint::claims`.
    pub claims: Vec<String>,
    /// `Fingerprint::expected_failure`. Only with this may the guard end as an expected failure.
    pub expected_failure: Option<String>,
    pub seal: Seal,
}

/// Digests of what the kills were measured in. Empty ones match nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Seal {
    /// The runner's settings, and what the guard's file holds besides tests.
    pub setting: String,
    /// The functions that the guard enters, and the rest of their files that is in no function.
    pub reach: String,
    /// All source that is in no function.
    pub constants: String,
    /// All source.
    pub project: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Retirement {
    pub test: String,
    pub evidence: String,
    /// Of the entry, so that a later guard of the same name is not retired too. If empty, any is.
    pub fingerprint: String,
    pub who: String,
    pub why: String,
}

impl Entry {
    /// With nothing measured yet: `record` does that.
    pub fn new(test: impl Into<String>, evidence: &Evidence) -> Self {
        let reviewed = evidence.review == Some(Review::Accepted);
        Self { reviewed, ..Self::bare(test.into(), evidence.id.clone(), evidence.target, evidence.kind()) }
    }

    fn bare(test: String, evidence: String, target: Symbol, kind: Kind) -> Self {
        let (owner, reviewed, kills, fingerprint, claims, expected_failure, seal) = Default::default();
        Self { test, evidence, target, kind, owner, reviewed, kills, fingerprint, claims, expected_failure, seal }
    }

    /// The file that it was written to.
    pub fn path(&self) -> &str {
        self.test.split("::").next().unwrap_or_default()
    }

    pub(crate) fn key(&self) -> (&str, &str, &str) {
        (&self.test, &self.evidence, &self.fingerprint)
    }

    fn line(&self) -> String {
        let Seal { setting, reach, constants, project } = &self.seal;
        let fields = [
            ("owner", self.owner.clone().unwrap_or_default()),
            ("reviewed", if self.reviewed { "yes" } else { "no" }.to_owned()),
            ("print", self.fingerprint.clone()),
            ("claims", self.claims.join(",")),
            ("xfail", self.expected_failure.clone().unwrap_or_default()),
            ("seal", [setting, reach, constants, project].map(String::as_str).join(".").trim_matches('.').to_owned()),
            ("kills", self.kills.join(",")),
        ];
        line(&["guard", &self.test, &self.evidence, self.target.as_str()], &fields)
    }
}

impl Retirement {
    pub fn of(entry: &Entry, who: &str, why: &str) -> Self {
        let Entry { test, evidence, fingerprint, .. } = entry.clone();
        Self { test, evidence, fingerprint, who: who.to_owned(), why: why.to_owned() }
    }

    pub fn covers(&self, entry: &Entry) -> bool {
        (&self.test, &self.evidence) == (&entry.test, &entry.evidence)
            && (self.fingerprint.is_empty() || self.fingerprint == entry.fingerprint)
    }

    fn line(&self) -> String {
        let fields = [("print", self.fingerprint.clone()), ("who", self.who.clone()), ("why", self.why.clone())];
        line(&["retired", &self.test, &self.evidence], &fields)
    }
}

impl Lock {
    pub const FILE: &str = "ecg.lock";

    /// An empty one, if the project has none.
    pub fn read(project: &Path) -> Result<Self, GuardError> {
        let text = files::read(project, Self::FILE).map_err(|error| GuardError::Lock(error.to_string()))?;
        Self::parse(&text.unwrap_or_default())
    }

    /// The change that writes it.
    pub(crate) fn change(&self, project: &Path) -> Result<files::Change, GuardError> {
        let before = files::read(project, Self::FILE).map_err(|error| GuardError::Lock(error.to_string()))?;
        Ok(files::Change { path: Self::FILE.to_owned(), before, after: self.text() })
    }

    pub fn parse(text: &str) -> Result<Self, GuardError> {
        // After a merge, the line may stand anywhere, and twice.
        let versions = text.lines().filter_map(|line| line.trim().strip_prefix("version ")?.parse().ok());
        if let Some(version) = versions.max().filter(|version| *version > VERSION) {
            return Err(GuardError::NewerLock { version, known: VERSION });
        }
        let mut lock = Self::default();
        for (at, line) in text.lines().enumerate() {
            let line = line.trim_start_matches('\u{feff}').trim();
            if !line.is_empty() && !line.starts_with('#') {
                lock.take(line).map_err(|why| GuardError::Lock(format!("line {} {why}", at + 1)))?;
            }
        }
        Ok(lock.tidy())
    }

    pub fn text(&self) -> String {
        let Self { guards, retired } = self.clone().tidy();
        let lines = guards.iter().map(Entry::line).chain(retired.iter().map(Retirement::line));
        format!("{HEADER}\nversion {VERSION}\n{}", lines.collect::<String>())
    }

    /// Sorted, and without what a merge doubled or brought back.
    fn tidy(mut self) -> Self {
        self.retired.sort();
        self.retired.dedup();
        self.guards.retain(|entry| !self.retired.iter().any(|retirement| retirement.covers(entry)));
        // Of two lines for one guard, the later state comes first: a bug is fixed, and a guard reviewed.
        self.guards.sort_by_cached_key(|it| {
            let key = (it.test.clone(), it.evidence.clone(), it.fingerprint.clone());
            (key, it.expected_failure.is_some(), !it.reviewed, it.line())
        });
        self.guards.dedup_by(|later, first| later.key() == first.key());
        self
    }

    fn take(&mut self, line: &str) -> Result<(), String> {
        let words = words(line).ok_or("has a quote that does not end")?;
        let field = |from: usize, name: &str| {
            words[from..].iter().find_map(|word| word.strip_prefix(name)?.strip_prefix('=')).map(str::to_owned)
        };
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["version", version] if version == VERSION.to_string() => {}
            ["version", version] => return Err(format!("says version {version}, and this ecg reads {VERSION}")),
            ["guard", test, evidence, target, ..] => {
                let kinds = [Kind::Bug, Kind::Change, Kind::Pin];
                let kind = kinds.into_iter().find(|kind| evidence.starts_with(&format!("{kind}-")));
                let kind = kind.ok_or("names no evidence")?;
                let list = |name, by| -> Vec<String> {
                    field(4, name).unwrap_or_default().split_terminator(by).map(str::to_owned).collect()
                };
                let [setting, reach, constants, project] = list("seal", '.').try_into().unwrap_or_default();
                self.guards.push(Entry {
                    owner: field(4, "owner"),
                    reviewed: field(4, "reviewed").is_some_and(|it| it == "yes"),
                    kills: list("kills", ','),
                    fingerprint: field(4, "print").unwrap_or_default(),
                    claims: list("claims", ','),
                    expected_failure: field(4, "xfail"),
                    seal: Seal { setting, reach, constants, project },
                    ..Entry::bare(test.to_owned(), evidence.to_owned(), target.into(), kind)
                });
            }
            ["retired", test, evidence, ..] => self.retired.push(Retirement {
                test: test.to_owned(),
                evidence: evidence.to_owned(),
                fingerprint: field(3, "print").unwrap_or_default(),
                who: field(3, "who").unwrap_or_default(),
                why: field(3, "why").filter(|why| !why.trim().is_empty()).ok_or("retires a guard with no reason")?,
            }),
            _ => return Err("is neither a guard nor a retirement".to_owned()),
        }
        Ok(())
    }
}

fn line(head: &[&str], fields: &[(&str, String)]) -> String {
    let fields = fields.iter().filter(|(_, value)| !value.is_empty());
    let fields = fields.map(|(name, value)| format!("{name}={}", word(value)).into());
    head.iter().map(|text| word(text)).chain(fields).collect::<Vec<Cow<str>>>().join(" ") + "\n"
}

fn word(text: &str) -> Cow<'_, str> {
    let is_plain = !text.is_empty() && !text.contains(|c: char| c.is_whitespace() || c.is_control() || c == '"');
    if is_plain { text.into() } else { serde_json::Value::from(text).to_string().into() }
}

/// A word may end in a JSON string.
fn words(mut rest: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    while !rest.is_empty() {
        let (plain, after) = rest.split_at(rest.find([' ', '\t', '"']).unwrap_or(rest.len()));
        let mut strings = serde_json::Deserializer::from_str(after).into_iter::<String>();
        let quoted = if after.starts_with('"') { strings.next()?.ok()? } else { String::new() };
        words.push(format!("{plain}{quoted}"));
        rest = after[strings.byte_offset()..].trim_start();
    }
    Some(words)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_outlasts_a_merge_and_another_system() {
        let entry = |test: &str| Entry::bare(test.to_owned(), "pin-0123abcd".to_owned(), "shop:f".into(), Kind::Pin);
        let odd = Entry { owner: Some("@a @b".to_owned()), kills: vec!["1".to_owned()], ..entry("a.py::t[\"x\" y\n]") };
        let gone = entry("c.py::t");
        let retired = vec![Retirement::of(&gone, "A. Person", "why=\"so\"\nand so")];
        let lock = Lock { guards: vec![odd, entry("b.py::t")], retired };
        let backwards: String = lock.text().lines().rev().map(|line| format!("{line}\r\n")).collect();
        assert_eq!(Lock::parse(&format!("\u{feff}{backwards}{}{}", lock.text(), gone.line())).unwrap(), lock);
    }

    #[test]
    fn what_cannot_be_read_is_never_passed_over() {
        for text in ["version 2", "<<<<<<< HEAD", "guard \"a", "guard a b c", "retired a pin-1 who=me"] {
            assert!(Lock::parse(text).is_err(), "{text}");
        }
    }
}

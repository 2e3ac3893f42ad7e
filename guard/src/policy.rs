//! What a project asks of its guards: which need a review, how strong they must be, and whose they are.

use std::path::Path;

use ecg_evidence::Kind;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::Deserialize;

/// From the top of the repository. Only the first that exists counts.
const CODE_OWNERS: [&str; 4] = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];

/// Every path is relative to the project. The default asks for nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    /// With no list at all, anything may be promoted without review.
    without_review: Option<Vec<Allowance>>,
    least_score: Vec<(Pattern, Score)>,
    critical: Vec<Pattern>,
    owners: Vec<(Pattern, String)>,
    #[serde(skip)]
    code_owners: CodeOwners,
}

/// A list that is left out narrows nothing.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Allowance {
    kinds: Option<Vec<Kind>>,
    paths: Option<Vec<Pattern>>,
}

#[derive(Clone, Debug, Default)]
struct CodeOwners {
    /// The project's folder, from the top of the repository.
    within: String,
    lines: Vec<(Pattern, Option<String>)>,
}

/// As in CODEOWNERS.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Pattern {
    matcher: Gitignore,
    /// `folder/*` leaves out what is in deeper folders.
    is_shallow: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
struct Score(f64);

impl Policy {
    /// Adds the repository's CODEOWNERS. `read` takes a path from the project, which may start with `../`.
    pub fn with_code_owners(self, project: &Path, read: &dyn Fn(&str) -> Option<String>) -> Self {
        let top = project.ancestors().find(|folder| folder.join(".git").exists());
        let within = top.and_then(|top| project.strip_prefix(top).ok()).unwrap_or(Path::new(""));
        let up = "../".repeat(within.components().count());
        let text = CODE_OWNERS.iter().find_map(|place| read(&format!("{up}{place}"))).unwrap_or_default();
        let lines = text.trim_start_matches('\u{feff}').lines().filter_map(code_owner).collect();
        Self { code_owners: CodeOwners { within: within.to_string_lossy().into_owned(), lines }, ..self }
    }

    /// Several owners are separated by spaces.
    pub fn owner(&self, path: &str) -> Option<String> {
        let CodeOwners { within, lines } = &self.code_owners;
        let from_top = Path::new(within).join(path);
        last_match(&self.owners, path).cloned().or_else(|| last_match(lines, &from_top.to_string_lossy())?.clone())
    }

    /// A share of the mutants, from 0 to 1.
    pub fn least_score(&self, path: &str) -> Option<f64> {
        last_match(&self.least_score, path).map(|score| score.0)
    }

    pub fn is_critical(&self, path: &str) -> bool {
        self.critical.iter().any(|pattern| pattern.matches(path))
    }

    pub fn needs_review(&self, kind: Kind, path: &str) -> bool {
        let allows = |allowance: &Allowance| {
            allowance.kinds.as_ref().is_none_or(|kinds| kinds.contains(&kind))
                && allowance.paths.as_ref().is_none_or(|paths| paths.iter().any(|pattern| pattern.matches(path)))
        };
        self.is_critical(path) || self.without_review.as_ref().is_some_and(|allowed| !allowed.iter().any(allows))
    }
}

fn last_match<'a, T>(rules: &'a [(Pattern, T)], path: &str) -> Option<&'a T> {
    rules.iter().rev().find(|(pattern, _)| pattern.matches(path)).map(|(_, value)| value)
}

/// A line that is no rule is passed over, as the hosts do. A rule with no owner takes the owner away.
fn code_owner(line: &str) -> Option<(Pattern, Option<String>)> {
    let line = line.replace("\\ ", "\0");
    let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
    let pattern = words.next().filter(|word| !word.starts_with(['[', '^']))?.replace('\0', " ");
    let owners = words.collect::<Vec<_>>().join(" ");
    Some((pattern.try_into().ok()?, (!owners.is_empty()).then_some(owners)))
}

impl Pattern {
    fn matches(&self, path: &str) -> bool {
        let folders = Path::new(path).ancestors().skip(1).filter(|folder| folder.file_name().is_some());
        self.matcher.matched(path, false).is_ignore()
            || !self.is_shallow && folders.into_iter().any(|folder| self.matcher.matched(folder, true).is_ignore())
    }
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(written: String) -> Result<Self, String> {
        let line = written.strip_prefix("./").map_or_else(|| written.clone(), |rest| format!("/{rest}"));
        let line = if ["/", "."].contains(&line.as_str()) { "*" } else { &line };
        let mut builder = GitignoreBuilder::new(".");
        let built = builder.allow_unclosed_class(false).add_line(None, line).and_then(|builder| builder.build());
        match built {
            Ok(matcher) if matcher.num_ignores() == 1 => Ok(Self { matcher, is_shallow: line.ends_with("/*") }),
            _ => Err(format!("`{written}` is not a pattern of paths")),
        }
    }
}

impl TryFrom<f64> for Score {
    type Error = String;

    fn try_from(share: f64) -> Result<Self, String> {
        let is_share = (0.0..=1.0).contains(&share);
        is_share.then_some(Self(share)).ok_or_else(|| format!("a score is between 0 and 1, and {share} is not"))
    }
}

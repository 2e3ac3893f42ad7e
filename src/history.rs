//! Past fixes: which commits they are, and how often each module needed one.

use std::collections::BTreeMap;

use ecg_evidence::{Selection, Store};

use crate::failure::{Failure, Result};
use crate::git::Repository;

const COUNTS: &str = "fixes.json";
const MOST_COMMITS: &str = "--max-count=2000";
/// Past this many, further fixes earn a module no more of the budget.
const MOST_COUNTED: u64 = 8;

#[rustfmt::skip]
const FIXING: &[&str] = &[
    "fix", "fixes", "fixed", "fixing", "bug", "bugfix", "hotfix", "crash", "crashes", "hang", "hangs", "regression",
    "cve", "redos", "vulnerability",
];
const COSMETIC: &[&str] = &["typo", "typos", "spelling", "lint", "formatting", "docstring", "docstrings", "readme"];

pub struct Fix {
    pub commit: String,
    pub parent: String,
    pub subject: String,
    /// From the project.
    pub paths: Vec<String>,
}

impl Fix {
    pub fn short(&self) -> &str {
        &self.commit[..self.commit.len().min(10)]
    }
}

fn is_a_fix(subject: &str) -> bool {
    let subject = subject.to_lowercase();
    let says = |any: &[&str]| subject.split(|it: char| !it.is_alphanumeric()).any(|word| any.contains(&word));
    says(FIXING) && !says(COSMETIC)
}

/// The newest first. A commit whose parent is not in the clone has no before, and is left out.
pub fn fixes(repository: &Repository) -> Result<Vec<Fix>> {
    let options = "log -z --no-merges --no-show-signature --no-renames --relative --name-only";
    let rest = ["--format=%x01%H %P%x02%s", MOST_COMMITS, &repository.commit("HEAD")?, "--", "."];
    let log = repository.read(&[&options.split(' ').collect::<Vec<_>>()[..], &rest].concat())?;
    let fix = |entry: &str| {
        let mut fields = entry.split('\0');
        let (ids, subject) = fields.next()?.split_once('\x02')?;
        let (commit, parent) = ids.split_once(' ').filter(|(_, parent)| !parent.is_empty() && is_a_fix(subject))?;
        let paths = fields.map(|path| path.trim_start_matches('\n').to_owned()).filter(|it| !it.is_empty()).collect();
        Some(Fix { commit: commit.to_owned(), parent: parent.to_owned(), subject: subject.to_owned(), paths })
    };
    Ok(log.split('\x01').filter_map(fix).collect())
}

pub fn record(store: &Store, counts: &BTreeMap<String, u64>) -> Result<()> {
    store.cache(COUNTS, &serde_json::json!(counts).to_string()).map_err(Failure::from)
}

/// Makes often-fixed modules count as larger, which gives them more of a budget.
pub fn favour(store: &Store, modules: &mut [Selection]) {
    let counts: BTreeMap<String, u64> =
        store.cached(COUNTS).and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default();
    for module in modules {
        let fixes = counts.get(&module.module).map_or(0, |count| MOST_COUNTED.min(*count));
        module.size += (module.size + 1500) * fixes / 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_is_told_by_whole_words() {
        assert!(["fix(parser): empty input", "Avoid a crash", "Address CVE-2021-1"].into_iter().all(is_a_fix));
        assert!(!["Add a prefix", "Change the fixture", "Fix a typo", "Add debug output"].into_iter().any(is_a_fix));
    }

    #[test]
    fn often_fixed_modules_count_as_larger_up_to_a_limit() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(folder.path());
        record(&store, &[("once".to_owned(), 1), ("often".to_owned(), 100)].into()).unwrap();
        let mut modules = ["never", "once", "often"].map(|name| Selection { size: 500, ..Selection::module(name) });
        favour(&store, &mut modules);
        assert_eq!(modules.map(|it| it.size), [500, 1500, 8500]);
    }
}

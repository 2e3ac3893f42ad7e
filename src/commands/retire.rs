//! `guard retire`: takes guards away, and records who did and why.

use std::collections::BTreeSet;

use ecg_evidence::Record;
use ecg_guard::Lock;
use serde_json::json;

use super::promote::source_path;
use crate::failure::{Exit, Failure, Result};
use crate::git::Repository;
use crate::terminal::{self, GOOD, PLAIN, Text, WARY, count};
use crate::workbench::{Context, Workbench};

pub fn retire(context: &Context, id: &str, why: &str) -> Result<Exit> {
    if why.trim().is_empty() {
        return Err(
            Failure::usage("a guard is retired only with a reason").hint("give `--why` the words for its reviewer")
        );
    }
    let (bench, who) = (Workbench::new(context)?, user(context));
    let retired = ecg_guard::retire(&context.project, &*bench.language, id, &who, why.trim())?;
    let left = Lock::read(&context.project)?.guards;
    let ids = retired.iter().map(|entry| entry.evidence.clone()).filter(|id| left.iter().all(|it| it.evidence != *id));
    let ids = Vec::from_iter(ids.collect::<BTreeSet<_>>());
    super::journal::record(context, (!ids.is_empty()).then_some(Record::Retired { ids }));
    let ids = retired.iter().map(|entry| entry.evidence.clone()).collect();
    super::journal::record(context, [ecg_evidence::Record::Retired { ids }]);
    let critical = retired.iter().any(|entry| bench.config.policy.is_critical(&source_path(&bench, entry.target)));
    let owner = retired.iter().find_map(|entry| entry.owner.as_deref());
    if context.flags.json {
        let tests: Vec<_> = retired.iter().map(|entry| &entry.test).collect();
        terminal::print_json(&json!({"retired": tests, "who": who, "why": why, "owner": owner, "critical": critical}))?;
        return Ok(Exit::Clean);
    }
    let mut text = Text::default();
    retired.iter().for_each(|entry| _ = text.line(PLAIN, &entry.test));
    let record = format!("{} records that {who} did, and why.", Lock::FILE);
    text.gap().labelled(GOOD, &format!("Retired {}. ", count(retired.len(), "guard")), &record);
    if critical {
        text.labelled(WARY, "critical: ", &format!("this path needs a review by {}", owner.unwrap_or("its owner")));
    }
    text.print();
    Ok(Exit::Clean)
}

/// Git's user, or else the login.
pub(super) fn user(context: &Context) -> String {
    let configured = Repository::open(&context.project).and_then(|git| git.read(&["config", "user.name"])).ok();
    let login = ["USER", "LOGNAME", "USERNAME"].into_iter().filter_map(|name| std::env::var(name).ok());
    let mut names = configured.into_iter().chain(login).map(|name| name.trim().to_owned());
    names.find(|name| !name.is_empty()).unwrap_or_else(|| "an unknown user".to_owned())
}

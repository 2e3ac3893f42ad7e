//! Guards as test files for ExUnit.

mod assertion;
mod body;
mod contents;
mod file;
mod fingerprint;
mod follow;
mod helpers;
mod literal;
mod order;
mod place;
mod properties;
mod servers;
#[cfg(test)]
mod tests;
mod titles;
mod writer;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use ecg_evidence::{Bug, Case, Conditions, Evidence, Observation, Value};
use ecg_lang::writing::text::{digest, with_line_ends_of};
use ecg_lang::writing::{Script, header};
use ecg_lang::{Draft, DraftResult, Fingerprint, Followed, Guard, Guarded, Guards, LangError, Syntax};
use ecg_sandbox::Sandbox;
use serde_json::json;

use crate::link::Link;
use crate::{Layout, suite};
use writer::{Writer, indented};

/// Keeps a request to the formatter well within a frame.
const FILES_AT_ONCE: usize = 64;

pub struct Tests {
    layout: Arc<Layout>,
    /// By the digest of a path and its text. Most drafts are the same in each round of a promotion.
    formatted: Mutex<BTreeMap<String, String>>,
}

impl Tests {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout, formatted: Mutex::default() }
    }

    fn displayed(&self, write: impl FnOnce(&mut Writer)) -> String {
        let mut writer = Writer::new(&self.layout);
        writer.is_display = true;
        write(&mut writer);
        writer.lines.join("\n")
    }

    /// A script with one test, for the top of the project.
    fn alone(&self, case: &Case, observation: &Observation, write: impl FnOnce(&mut Writer)) -> String {
        let mut writer = Writer::new(&self.layout);
        writer.surround(case, std::iter::once(observation));
        write(&mut writer);
        let scripts: String = writer.scripts.iter().map(|it| place::requirement("case.exs", it) + "\n").collect();
        let test = indented(&format!("test \"the case\" do\n{}\nend", indented(&writer.lines.join("\n"))));
        format!(
            "# Save as case_test.exs, and run `MIX_ENV=test mix run case_test.exs`.\nExUnit.start()\n{scripts}\n\
             defmodule CaseTest do\n  use ExUnit.Case\n\n{test}\n{}end\n",
            helpers::code(writer.helpers, &[])
        )
    }
}

impl Syntax for Tests {
    fn fence(&self) -> &'static str {
        "elixir"
    }

    fn value(&self, value: &Value) -> String {
        self.displayed(|writer| writer.lines = vec![writer.value(value)])
    }

    fn statements(&self, case: &Case, observation: &Observation) -> String {
        self.displayed(|writer| writer.script(Script { case, observation, facts: &[] }))
    }

    fn reproduction(&self, bug: &Bug) -> String {
        self.alone(&bug.case, &bug.observation, |writer| _ = writer.bug(bug, false))
    }

    fn program(&self, case: &Case, observation: &Observation) -> String {
        self.alone(case, observation, |writer| writer.script(Script { case, observation, facts: &[] }))
    }

    fn preview(&self, evidence: &Evidence) -> String {
        self.draft(None, &Guard::all(evidence), false).map_or_else(|reason| reason, |draft| draft.text)
    }
}

impl Guards for Tests {
    /// There is only ExUnit.
    fn prefer(&self, _: &str) {}

    fn command(&self, _: &str) -> String {
        "mix test --only guard".to_owned()
    }

    fn path(&self, module: &str) -> String {
        place::path(&self.layout, module)
    }

    fn proposal_path(&self, module: &str, mark: &str, states_rules: bool) -> Option<String> {
        let kind = if states_rules { "props" } else { "test" };
        Some(format!("{}_{mark}_{kind}.exs", self.path(module).strip_suffix("_test.exs")?))
    }

    fn holds(&self, path: &str) -> bool {
        path.ends_with(".exs") && path.starts_with(&format!("{}test/guard/", place::application(&self.layout, path)))
    }

    fn was_written(&self, text: &str, guard: &Guard) -> bool {
        // Without the list, only the target's `describe` can tell.
        let is_unlisted = guard.mark().is_some() && header::end_of_entries(text).is_none();
        is_unlisted && text.contains(&format!("describe \"{}\"", titles::group(guard.evidence.target)))
            || header::was_written(text, guard, &titles::IDIOM)
    }

    fn draft(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        self.add(existing, guards, failing)
    }

    fn format(&self, sandbox: &Sandbox, mut files: Vec<(&str, &mut String)>) -> Result<(), LangError> {
        let mut formatted = self.formatted.lock().unwrap_or_else(PoisonError::into_inner);
        let key = |path: &str, text: &str| digest(&format!("{path}\0{text}"), 32);
        let new: Vec<_> = files.iter().filter(|(path, text)| !formatted.contains_key(&key(path, text))).collect();
        if !new.is_empty() {
            let mut link = Link::start(sandbox, &self.layout, &Conditions::baseline())?;
            for share in new.chunks(FILES_AT_ONCE) {
                let each = share.iter().map(|(path, text)| json!([text, place::width(&self.layout, path)]));
                let texts: Vec<String> = serde_json::from_value(link.ask("Ecg.Format", each.collect())?)
                    .map_err(|error| LangError::Worker(error.to_string()))?;
                formatted.extend(share.iter().map(|(path, text)| key(path, text)).zip(texts));
            }
        }
        for (path, text) in &mut files {
            if let Some(new) = formatted.get(&key(path, text)) {
                **text = with_line_ends_of(text, &new.replace("\r\n", "\n"));
            }
        }
        Ok(())
    }

    fn without(&self, _: &str, text: &str, tests: &[(String, Option<usize>)]) -> Result<String, String> {
        let names: Vec<_> = tests.iter().map(|(name, _)| name.as_str()).collect();
        Ok(with_line_ends_of(text, &contents::without(text, &names)?))
    }

    fn follow(&self, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
        follow::follow(self, sandbox, files)
    }

    /// Each file holds the helpers that it uses, but Mix runs no test without this one.
    fn support(&self, paths: &[&str], read: &dyn Fn(&str) -> Option<String>) -> Vec<(String, String)> {
        let helper = |path: &&str| format!("{}test/test_helper.exs", place::application(&self.layout, path));
        let helpers: std::collections::BTreeSet<_> = paths.iter().map(helper).collect();
        helpers.into_iter().filter(|it| read(it).is_none()).map(|it| (it, "ExUnit.start()\n".to_owned())).collect()
    }

    fn fingerprints(&self, _: &str, text: &str) -> Vec<Fingerprint> {
        fingerprint::fingerprints(text)
    }

    fn settings(&self, overlay: &[(String, String)]) -> String {
        digest(&place::settings(self.layout.snapshot(), overlay), 16)
    }

    fn run(
        &self,
        sandbox: &Sandbox,
        drafts: &[(String, Draft)],
        support: &[(String, String)],
    ) -> Result<Vec<DraftResult>, LangError> {
        suite::run_drafts(&self.layout, sandbox, drafts, support)
    }
}

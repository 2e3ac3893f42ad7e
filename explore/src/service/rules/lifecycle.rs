//! What was created is there, and what was deleted is gone.

use std::time::Duration;

use ecg_evidence::{Argument, Case, Expectation, Observation, Oracle, Step, Symbol, Value};

use super::base::Base;
use super::bodies::{body, child, objects, resolved, responses, status, succeeded};
use super::requests::*;
use super::trial::{Trial, Tried};

impl Trial<'_> {
    /// Gives the further sequences that it saw succeed.
    pub fn lifecycle(&mut self, base: &Base) -> Tried<Vec<(Case, Observation)>> {
        match method(&base.case.steps[base.at()]) {
            "POST" => self.creation(base),
            "DELETE" => self.deletion(base).map(|()| Vec::new()),
            _ => Ok(Vec::new()),
        }
    }

    fn creation(&mut self, base: &Base) -> Tried<Vec<(Case, Observation)>> {
        let (at, mut seen) = (base.at(), Vec::new());
        for wanted in ["GET", "DELETE"] {
            let Some((case, step)) = self.with_item(base, wanted)? else { continue };
            let case = joined(&case.steps, [step]);
            let Some(observation) = self.attempt(&case, at + 1)? else { continue };
            if wanted == "GET" && is_missing(&case, &observation, at + 1) && !self.appears(&case, &observation)? {
                self.confirm(Oracle::Lifecycle, base.target, "missing", checked(&case, Expectation::Succeeds(at + 1)))?;
            }
            seen.push((case, observation));
        }
        Ok(seen)
    }

    /// A fresh sequence that creates a thing, and the request with this method to that thing's own path.
    pub fn with_item(&mut self, base: &Base, wanted: &str) -> Tried<Option<(Case, Step)>> {
        let (at, post) = (base.at(), &base.case.steps[base.at()]);
        let prefix = format!("{wanted} {}/{{", template(post).trim_end_matches('/'));
        let parameter = |it: Symbol| it.path().strip_prefix(&prefix)?.trim_end_matches('/').strip_suffix('}');
        let siblings = self.operations().filter(|it| it.module() == base.target.module());
        let item = siblings.filter_map(|it| Some((it, parameter(it)?))).find(|(_, name)| !name.contains('/'));
        let Some((symbol, name)) = item.filter(|_| method(post) == "POST") else { return Ok(None) };
        let case = self.fresh(base);
        let Some(observation) = self.attempt(&case, at + 1)? else { return Ok(None) };
        let Some(pointer) = id_pointer(&body(&observation, at), name) else { return Ok(None) };
        let mut arguments = path_arguments(post);
        arguments
            .push(Argument { name: Some(format!("path:{name}").as_str().into()), value: Value::pick(at, &pointer) });
        let step = request(symbol, arguments, sending(post).identity);
        Ok(self.api.allows(&resolved(&step, &observation)).then(|| (self.fresh(base), step)))
    }

    /// Whether the last request succeeds after a short while.
    fn appears(&mut self, case: &Case, observation: &Observation) -> Tried<bool> {
        let read = Case::of(resolved(&case.steps[case.steps.len() - 1], observation));
        for pause in [20, 100, 300, 700] {
            std::thread::sleep(Duration::from_millis(pause));
            if succeeded(&self.run(&read)?, 0) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn deletion(&mut self, base: &Base) -> Tried {
        let (at, case) = (base.at(), self.fresh(base));
        let doc = self.api.catalog().signatures.get(&base.target).map_or("", |it| &it.doc);
        let is_soft = mentions(doc, &["soft", "archive", "archived", "mark", "marked", "trash", "deactivate"]);
        let is_thing = template(&case.steps[at]).trim_end_matches('/').ends_with('}') && maker(&case, at).is_some();
        let Some(read) = self.reader(&case.steps[at]).filter(|_| is_thing && !is_soft) else { return Ok(()) };
        let case = joined(&case.steps[..at], [read.clone(), case.steps[at].clone(), read]);
        if self.attempt(&case, at + 2)?.is_some_and(|seen| survives(&case, &seen, at + 2)) {
            self.confirm(Oracle::Lifecycle, base.target, "survives", checked(&case, Expectation::Gone(at + 2)))?;
        }
        Ok(())
    }
}

/// Where a response gives what a path parameter takes: at its top, or in its only wrapper.
fn id_pointer(body: &serde_json::Value, parameter: &str) -> Option<String> {
    let mut holders = objects(body);
    holders.retain(|(pointer, _)| pointer.matches('/').count() <= 1);
    holders.truncate(if holders.len() == 2 { 2 } else { 1 });
    let takes_id = words(parameter).last().is_some_and(|it| it == "id");
    holders.iter().find_map(|(pointer, fields)| {
        let named = fields.keys().find(|key| words(key) == words(parameter));
        let key = named.or_else(|| fields.keys().find(|key| takes_id && words(key) == ["id"]))?;
        (fields[key].is_string() || fields[key].is_i64()).then(|| child(pointer, key))
    })
}

/// Whether the read at `at` does not find what its own identity has just created.
pub fn is_missing(case: &Case, observation: &Observation, at: usize) -> bool {
    maker(case, at).is_some_and(|(made, _)| {
        matches!(status(observation, made), Some(200 | 201))
            && sending(&case.steps[made]).identity == sending(&case.steps[at]).identity
            && matches!(status(observation, at), Some(404 | 410))
            && !responses(observation)[at].is_astray
    })
}

/// Whether the read at `at` shows just what it did before a deletion. Any change is taken for a soft delete's mark.
pub fn survives(case: &Case, observation: &Observation, at: usize) -> bool {
    let answers = responses(observation);
    let is_there = |other: usize, wanted: &str| {
        succeeded(observation, other) && method(&case.steps[other]) == wanted && answers[other].sent == answers[at].sent
    };
    succeeded(observation, at)
        && (0..at).any(|deleted| {
            is_there(deleted, "DELETE")
                && (0..deleted).any(|it| is_there(it, "GET") && answers[it].text == answers[at].text)
        })
}

//! The body of one guard: its case, what it claims, and the surroundings that it sets up.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Bug, Case, Category, Change, Effect, Lapse, Observation, Oracle, Outcome, Side, Value};
use ecg_lang::writing::Script;
use ecg_lang::writing::claim::{asserted, side_as_pin};
use ecg_lang::{Claim, Guard, TestEnding};

use super::assertion::cause;
use super::literal;
use super::titles::{IDIOM, is_written_rule, lacks_a_name};
use super::writer::Writer;

impl Writer<'_> {
    /// Returns how it ends without a mark.
    pub fn guard(&mut self, guard: &Guard) -> TestEnding {
        self.surround(guard.claim.case(), guard.claim.observations());
        match guard.claim {
            Claim::Pin(pin) => {
                // A rule makes its own assertions.
                let facts = if is_written_rule(guard.evidence.target) { Vec::new() } else { asserted(pin) };
                self.script(Script { case: &pin.case, observation: &pin.observation, facts: &facts });
                TestEnding::Pass
            }
            Claim::Change(change, side) => {
                self.change(change, side);
                if side == change.current() { TestEnding::Pass } else { TestEnding::Failure(None) }
            }
            Claim::Bug(bug) => {
                let error = self.bug(bug, true);
                if guard.evidence.proves_a_fix() { TestEnding::Pass } else { TestEnding::Failure(error) }
            }
        }
    }

    /// Passes the lines from `start` on to a helper, and says something of its result in place of `{}`.
    fn within(&mut self, start: usize, helper: &'static str, claim: &str) {
        let block = self.block(start);
        let (before, after) = claim.split_once("{}").unwrap_or_default();
        let code = self.helper(helper, &block);
        if block.contains('\n') && !after.is_empty() {
            let name = self.bind(code, helper);
            return self.lines.extend([String::new(), format!("{before}{name}{after}")]);
        }
        self.lines.push(format!("{before}{code}{after}"));
    }

    /// Writes a case that may never end. Only the test's own process can start what comes first.
    fn limited(&mut self, script: Script, claim: &str) {
        let first = self.lines.len();
        self.is_apart = true;
        self.script(script);
        let is_start = |line: &String| line.contains("start_supervised!(") || line.contains("start_in_place!(");
        let start = self.lines.iter().rposition(is_start).map_or(first, |at| first.max(at + 1));
        for line in &mut self.lines[start..] {
            let direct = line.strip_prefix("started(fn -> ").and_then(|it| it.strip_suffix(" end)"));
            if let Some(direct) = direct.map(str::to_owned) {
                *line = direct;
                self.helpers.remove("started");
            }
        }
        self.within(start, "finishes?", claim);
    }

    /// Returns what its failure says while the bug is there. A guard that `is_lenient` passes for any fix.
    pub fn bug(&mut self, bug: &Bug, is_lenient: bool) -> Option<String> {
        let (start, script) = (self.lines.len(), Script { case: &bug.case, observation: &bug.observation, facts: &[] });
        if is_endless(&bug.observation) {
            self.limited(script, "assert {}");
            return None;
        }
        self.script(script);
        match (bug.cause.oracle, bug.observation.failure()) {
            (Oracle::Leak, _) => self.within(start, "leaked", "assert {} == []"),
            _ if !is_lenient => {}
            (Oracle::Crash, Some(failure)) => {
                self.within(start, "failure", &format!("refute {{}} == {}", cause(failure.class, Some(failure))));
            }
            (Oracle::Property, Some(failure)) if failure.category != Category::Assertion => {}
            // A fix may turn the input away.
            (Oracle::ReturnType | Oracle::Property, _) => {
                self.within(start, "failure", "refute {} == ExUnit.AssertionError")
            }
            _ => {}
        }
        None
    }

    fn change(&mut self, change: &Change, side: Side) {
        let (start, pin) = (self.lines.len(), side_as_pin(change, side, &IDIOM));
        self.is_wary = lacks_a_name(change, Side::Old) || lacks_a_name(change, Side::New);
        // An invariant is checked after every step, so its error belongs to no one line.
        let is_spread = pin.case.invariant().is_some() && pin.observation.returned().is_none();
        let fails = is_spread || matches!(pin.observation.end(), Outcome::Broken(_));
        let facts = if fails || pin.facts.is_empty() { Vec::new() } else { asserted(&pin) };
        let script = Script { case: &pin.case, observation: &pin.observation, facts: &facts };
        match (is_endless(&pin.observation), is_endless(change.observation(side.other()))) {
            (true, _) => self.limited(Script { facts: &[], ..script }, "refute {}"),
            (_, true) => self.limited(Script { facts: &[], ..script }, "assert {}"),
            _ => {
                self.script(script);
                if fails {
                    self.within(start, "failure", "assert {}");
                }
            }
        }
    }

    /// Sets up what the case read or called around it.
    pub fn surround<'a>(&mut self, case: &Case, observations: impl Iterator<Item = &'a Observation>) {
        let effects: BTreeSet<_> = observations.flat_map(|seen| &seen.effects).collect();
        let is_folder = |name: &str| ["HOME", "TMPDIR"].contains(&name);
        let makes_file = |value: &Value| matches!(value, Value::Make(step) if step.action == Action::File);
        if effects
            .iter()
            .any(|it| **it == Effect::Scratch || matches!(it, Effect::Variable(name, _) if is_folder(name)))
            || case.steps.iter().any(|step| step.action == Action::File || step.values().any(|it| it.any(&makes_file)))
        {
            let line = self.helper("enter_temp_folder", "");
            self.lines.push(line);
        }
        for effect in effects {
            match effect {
                Effect::Variable(name, seen) => {
                    let value = seen.as_deref().map_or("nil".to_owned(), literal::text);
                    let value = if is_folder(name) && seen.is_some() { "File.cwd!()" } else { &value };
                    let line = self.helper("put_variable", &format!("{}, {value}", literal::text(name)));
                    self.lines.push(line);
                }
                Effect::Collaborator(start) => self.start_collaborator(*start),
                _ => {}
            }
        }
    }
}

fn is_endless(seen: &Observation) -> bool {
    seen.hangs() || seen.effects.contains(&Effect::Lapse(Lapse::Unsettled))
}

//! Whether the process pays, computed from the journal alone. `None` means not measured.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use ecg_evidence::{Conditions, Kind, Pins, Record, Recorded, Selection, Symbol, Tally};
use ecg_lang::{Build, LangError, Language, SuitePlan, TestEnd};
use ecg_sandbox::Sandbox;
use serde::Serialize;

#[derive(Debug, Default, Serialize)]
pub struct Metrics {
    /// The project's own tests, when they were last vetted.
    pub before: Option<Strength>,
    /// The same with the guards.
    pub after: Option<Strength>,
    /// Of the candidates for pins, those that were kept.
    pub candidates_accepted: Option<Tally>,
    /// Of the packages that a person decided on.
    pub reviews_accepted: Option<Tally>,
    /// Of the candidates that ran, those that were not stable.
    pub flaky: Option<Tally>,
    /// Of the users' rules, those with a guard.
    pub contracts: Option<Tally>,
    pub regressions_caught: Option<usize>,
    pub bugs_in_guarded_code: Option<usize>,
    /// Of the packages that ever had guards.
    pub guards_edited: Option<Tally>,
    /// The median, over bugs and changes.
    pub seconds_to_guard: Option<u64>,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Strength {
    pub at: u64,
    pub tests: usize,
    pub branches: Option<Tally>,
    pub mutants: Option<Tally>,
}

struct Finding {
    at: u64,
    target: Symbol,
}

#[derive(Default)]
struct History<'a> {
    found: BTreeMap<&'a str, Finding>,
    rules: Option<BTreeSet<Symbol>>,
    /// Modules of rules that were left to other shards.
    left: &'a [String],
    reviews: BTreeMap<&'a str, bool>,
    guarded: BTreeSet<&'a str>,
    ever_guarded: BTreeSet<&'a str>,
    failing: BTreeSet<&'a str>,
    edited: BTreeSet<&'a str>,
    escaped: BTreeSet<&'a str>,
    waits: Vec<u64>,
}

impl Metrics {
    pub fn of(records: &[Recorded]) -> Self {
        let (mut metrics, mut history) = (Self::default(), History::default());
        records.iter().for_each(|recorded| metrics.hear(&mut history, recorded));
        let History { found, rules, left, reviews, guarded, ever_guarded, edited, escaped, mut waits, .. } = history;
        let accepted = reviews.values().filter(|accepted| **accepted).count();
        add(&mut metrics.reviews_accepted, accepted, reviews.len());
        let has_guard = |rule: &&Symbol| {
            guarded.contains(&*Pins::id(**rule))
                || found.iter().any(|(id, it)| it.target == **rule && guarded.contains(id))
        };
        // Until every shard is merged, a count would flatter.
        let rules = rules.filter(|rules| left.iter().all(|module| rules.iter().any(|rule| rule.module() == module)));
        metrics.contracts = rules.map(|rules| tally(rules.iter().filter(has_guard).count(), rules.len()));
        let is_real = |id: &&&str| reviews.get(**id) != Some(&false);
        metrics.bugs_in_guarded_code = metrics.bugs_in_guarded_code.map(|_| escaped.iter().filter(is_real).count());
        if metrics.regressions_caught.is_some() {
            add(&mut metrics.guards_edited, edited.len(), ever_guarded.union(&edited).count());
        }
        waits.sort_unstable();
        metrics.seconds_to_guard = waits.get(waits.len() / 2).map(|upper| upper.midpoint(waits[(waits.len() - 1) / 2]));
        metrics
    }

    fn hear<'a>(&mut self, history: &mut History<'a>, Recorded { at, record, .. }: &'a Recorded) {
        match record {
            Record::Converged { candidates, ran, stable, kept } => {
                add(&mut self.candidates_accepted, *kept, *candidates);
                add(&mut self.flaky, ran.saturating_sub(*stable), *ran);
                // That none was found says something only once guarded code has been searched.
                if !history.guarded.is_empty() {
                    self.bugs_in_guarded_code = Some(0);
                }
            }
            Record::Rules { rules, all, left } => {
                let known = history.rules.get_or_insert_default();
                if *all {
                    known.retain(|rule| left.iter().any(|module| module == rule.module()));
                    history.left = left;
                }
                known.extend(rules);
            }
            Record::Found { id, kind, target } if !history.found.contains_key(&**id) => {
                let is_new = !history.ever_guarded.contains(&**id);
                if *kind == Kind::Bug && is_new && history.guarded.contains(&*Pins::id(*target)) {
                    history.escaped.insert(id);
                    self.bugs_in_guarded_code = Some(0);
                }
                history.found.insert(id, Finding { at: *at, target: *target });
            }
            Record::Found { .. } => {}
            &Record::Vetted { with_guards, tests, branches, mutants } => {
                let side = if with_guards { &mut self.after } else { &mut self.before };
                *side = Some(Strength { at: *at, tests, branches, mutants });
            }
            Record::Reviewed { id, accepted } => _ = history.reviews.insert(id, *accepted),
            Record::Unreviewed { id } => _ = history.reviews.remove(id.as_str()),
            Record::Guarded { ids } => {
                for id in ids {
                    history.guarded.insert(id);
                    if history.ever_guarded.insert(id) {
                        history.waits.extend(history.found.get(&**id).map(|found| at.saturating_sub(found.at)));
                    }
                }
            }
            Record::Checked { failed, edited } => {
                let failing: BTreeSet<&str> = failed.iter().map(String::as_str).collect();
                *self.regressions_caught.get_or_insert(0) += failing.difference(&history.failing).count();
                history.failing = failing;
                history.edited.extend(edited.iter().map(String::as_str));
            }
            // A failure that ends in either of these was an intended change, and no regression.
            Record::Synced { ids } | Record::Retired { ids } => {
                let intended = ids.iter().filter(|id| history.failing.remove(id.as_str())).count();
                self.regressions_caught = self.regressions_caught.map(|caught| caught - intended);
                if matches!(record, Record::Retired { .. }) {
                    ids.iter().for_each(|id| _ = history.guarded.remove(&**id));
                }
            }
        }
    }
}

pub fn tally(hit: usize, total: usize) -> Tally {
    Tally { hit: hit as u32, total: total as u32 }
}

fn add(sum: &mut Option<Tally>, hit: usize, total: usize) {
    if total > 0 {
        let sum = sum.get_or_insert_default();
        *sum = tally(sum.hit as usize + hit, sum.total as usize + total);
    }
}

/// The branches of the targets that these tests take when they pass. With no test named, it is the whole suite.
pub fn branches(
    language: &dyn Language,
    sandbox: &Sandbox,
    tests: &[String],
    targets: &[Selection],
    deadline: Option<Instant>,
) -> Result<Tally, LangError> {
    let (tests, targets, conditions) = (tests.to_vec(), targets.to_vec(), Conditions::baseline());
    let plan = SuitePlan { tests, targets, conditions, build: Build::Instrumented, overlay: Vec::new() };
    let mut suite = language.suite(sandbox, &plan)?;
    suite.give_up_at(deadline);
    let mut reached: BTreeSet<_> = suite.collection().probes.iter().copied().collect();
    let order: Vec<usize> = (0..suite.collection().tests.len()).collect();
    reached.extend(suite.run(&order)?.into_iter().filter(|run| run.end == TestEnd::Passed).flat_map(|run| run.probes));
    let all: Vec<_> = suite.functions().into_iter().flat_map(|function| function.branches).collect();
    Ok(tally(all.iter().filter(|branch| reached.contains(branch)).count(), all.len()))
}

//! Mutants against tests. Each takes the cheapest way whose verdict can be trusted: a process shared with other
//! mutants, a fork of its own, the whole suite in order, or a fresh import.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use ecg_evidence::Probe;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Cost, PythonSuite, SHARED};
use crate::mutate;
use ecg_lang::{Attack, Function, LangError};

#[derive(Default)]
pub struct Mutation {
    /// Whether the fork of the collected tests may take another mutant.
    pub shared: bool,
    /// Where each offered mutant is: its file, its function there, and its edit in that.
    offered: HashMap<String, (String, usize, usize)>,
    surveyed: HashSet<usize>,
    /// Tests that pass only in the suite's order, only once, or only with all of their runner.
    pub fussy: HashSet<usize>,
    /// Probes that a test reaches only the first time, because something keeps the result.
    cached: HashSet<Probe>,
    /// The most that any test took. Any other may be the one to set up its fixtures.
    dearest: Cost,
    /// The tests that still pass when the project is imported a second time, with no mutant.
    pub rebound: Option<HashSet<usize>>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq)]
pub enum After {
    Clean,
    /// The tests that failed still do without the mutant.
    Spoiled,
    /// No live function has the mutant's code.
    NotLive,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Shared,
    Alone,
    /// Alone, and with all of the runner.
    Faithful,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Live,
    Reimported,
    Recollected,
}

impl PythonSuite<'_> {
    pub(super) fn offer(&mut self) -> Vec<Function> {
        let mut functions = Vec::new();
        for (name, target) in &self.files.targets {
            for (at, outermost) in target.source.probed().functions.iter().enumerate() {
                let path = [&outermost.classes[..], std::slice::from_ref(&outermost.name)].concat().join(".");
                let names = |symbol: &String| format!("{path}.").starts_with(&format!("{symbol}."));
                if target.symbols.is_empty() || target.symbols.iter().any(names) {
                    let function = crate::session::described(outermost, &target.source);
                    let places = function.mutants.iter().zip(0..);
                    self.mutation.offered.extend(places.map(|(it, edit)| (it.id.clone(), (name.clone(), at, edit))));
                    functions.push(function);
                }
            }
        }
        functions
    }

    /// Tanks of fuel and milliseconds.
    fn limit(&self, test: usize) -> (u64, u64) {
        let dearest = self.mutation.dearest;
        let cost = self.costs.get(&test).unwrap_or(&dearest);
        let time = 10 * cost.took + 2 * dearest.took + Duration::from_millis(300);
        (10 * cost.fuel + 2 * dearest.fuel + 100, time.as_millis() as u64)
    }

    fn survey(&mut self, attacks: &[Attack]) -> Result<(), LangError> {
        let tests: BTreeSet<usize> = attacks.iter().flat_map(|attack| attack.tests).copied().collect();
        // Backwards, so that a test which needs an earlier one shows.
        let tests: Vec<usize> = tests.into_iter().rev().filter(|test| !self.mutation.surveyed.contains(test)).collect();
        if tests.is_empty() {
            return Ok(());
        }
        self.fresh()?;
        let (order, limits): (Vec<_>, Vec<_>) =
            tests.iter().filter_map(|test| Some((self.collected.at[*test]?, self.limit(*test)))).unzip();
        let request = json!({"step": "survey", "order": order, "limits": limits});
        let (fussy, cached) = self.here::<Value, (HashSet<usize>, Vec<Probe>)>(request)?.1.unwrap_or_else(|_| {
            // Nothing was learnt, so nothing is hurried.
            (order.into_iter().collect(), Vec::new())
        });
        let is_fussy = |test: &&usize| self.collected.at[**test].is_none_or(|at| fussy.contains(&at));
        self.mutation.fussy.extend(tests.iter().filter(is_fussy));
        self.mutation.cached.extend(cached);
        self.mutation.surveyed.extend(tests);
        self.mutation.shared = fussy.is_empty();
        Ok(())
    }

    /// Runs tests, each with the worker's number for it, in the process on top. Returns those that turned red, and
    /// how it ended or else the position at which it died.
    pub(super) fn meet(
        &mut self,
        function: &Value,
        tests: &[(usize, usize)],
        most: usize,
        way: Way,
    ) -> Result<(Vec<usize>, Result<After, usize>), LangError> {
        let (order, limits): (Vec<_>, Vec<_>) = tests.iter().map(|(test, at)| (*at, self.limit(*test))).unzip();
        let (red, answer) = self.here::<usize, After>(json!({
            "step": "attack", "function": function, "order": order, "limits": limits, "most": most,
            "hurry": way != Way::Faithful, "control": way == Way::Shared,
        }))?;
        let answer = answer.map_err(|death| death.case);
        let died = answer.err().filter(|at| *at < tests.len() && !red.contains(at));
        Ok((red.into_iter().chain(died).map(|at| tests[at].0).collect(), answer))
    }

    /// Switches a function, or none, and goes on after a test that dies.
    fn switched(
        &mut self,
        function: &Value,
        mut tests: &[usize],
        most: usize,
        way: Way,
    ) -> Result<(Vec<usize>, After), LangError> {
        let mut killers = Vec::new();
        while killers.len() < most && !tests.is_empty() {
            if way != Way::Shared || !self.mutation.shared || self.depth() != SHARED {
                self.fresh()?;
            }
            let there: Vec<_> = tests.iter().filter_map(|test| Some((*test, self.collected.at[*test]?))).collect();
            let (red, answer) = self.meet(function, &there, most - killers.len(), way)?;
            killers.extend(red);
            self.mutation.shared = way == Way::Shared && matches!(answer, Ok(After::Clean | After::NotLive));
            match answer {
                Ok(after) => return Ok((killers, after)),
                Err(at) if at >= there.len() => return Ok((killers, After::Spoiled)),
                Err(at) => tests = &tests[tests.iter().position(|test| *test == there[at].0).unwrap_or(at) + 1..],
            }
        }
        Ok((killers, After::Clean))
    }

    pub(super) fn green(&self) -> Vec<usize> {
        (0..self.collection.tests.len()).filter(|test| self.costs.contains_key(test)).collect()
    }

    /// Nothing, if the mutant cannot be switched in.
    fn live(&mut self, attack: &Attack, function: &Value, most: usize) -> Result<Option<Vec<usize>>, LangError> {
        let easy: Vec<usize> = attack.tests.iter().copied().filter(|it| !self.mutation.fussy.contains(it)).collect();
        let is_cached = self.mutation.cached.contains(&attack.mutant.probe);
        let (mut killers, mut after) = (Vec::new(), After::Spoiled);
        if !is_cached {
            (killers, after) = self.switched(function, &easy, most, Way::Shared)?;
        }
        let mut trusted = true;
        if after == After::Spoiled {
            (killers, after) = self.switched(function, &easy, most, Way::Alone)?;
            let met = easy.iter().position(|test| Some(test) == killers.last()).map_or(0, |at| at + 1);
            trusted = self.switched(&Value::Null, &easy[..met], 1, Way::Alone)?.0.is_empty();
        }
        let is_open = killers.is_empty() && is_cached || killers.len() < most && easy.len() < attack.tests.len();
        if after != After::NotLive && (!trusted || is_open) {
            // A test that uses a kept result never reaches the code that made it.
            let last = if is_cached { usize::MAX } else { attack.tests.iter().copied().max().unwrap_or(0) };
            let order: Vec<usize> = self.green().into_iter().filter(|test| *test <= last).collect();
            let way = if self.mutation.fussy.is_empty() && trusted { Way::Alone } else { Way::Faithful };
            (killers, after) = self.switched(function, &order, most, way)?;
        }
        Ok((after != After::NotLive).then_some(killers))
    }

    /// A guard expects literals, so what the import made of a mutant does not hide a kill, as it may from other tests.
    fn are_guards(&self, tests: &[usize]) -> bool {
        tests.iter().all(|test| self.collection.tests[*test].location.path.starts_with(crate::guards::FOLDER))
    }

    pub(super) fn attack_all(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        if self.mutation.offered.is_empty() {
            self.offer();
        }
        self.mutation.dearest = self.costs.values().fold(Cost::default(), |most, cost| Cost {
            fuel: most.fuel.max(cost.fuel),
            took: most.took.max(cost.took),
        });
        self.survey(attacks)?;
        let mut killers: Vec<_> = attacks.iter().map(|it| (it.tests.is_empty() || most == 0).then(Vec::new)).collect();
        // Collecting anew ends the warm tests, so those mutants go last.
        for stage in [Stage::Live, Stage::Reimported, Stage::Recollected] {
            for (attack, killers) in attacks.iter().zip(&mut killers).filter(|(_, killers)| killers.is_none()) {
                let unknown = || LangError::Worker(format!("no mutant {} was offered", attack.mutant.id));
                let (name, at, edit) = self.mutation.offered.get(&attack.mutant.id).cloned().ok_or_else(unknown)?;
                let source = self.files.targets[&name].source.clone();
                let function = &source.probed().functions[at];
                let edit = &function.edits[edit].0;
                let on_import = self.collection.probes.binary_search(&attack.mutant.probe).is_ok();
                if stage != Stage::Live {
                    let mutated = json!([name, mutate::file_text(edit, &source), 10 * self.collected.fuel + 1000]);
                    *killers = match stage {
                        Stage::Reimported => self.reimported(attack, &mutated, most)?,
                        _ => Some(self.recollected(attack, mutated, most)?),
                    };
                } else if !function.is_import() && (!on_import || self.are_guards(attack.tests)) {
                    let text = mutate::function_text(function, edit, &source);
                    let function = json!([name, function.name, source.line(function.range.start()), text]);
                    let is_all = |found: &Vec<usize>| !on_import || found.len() >= most.min(attack.tests.len());
                    *killers = self.live(attack, &function, most)?.filter(is_all);
                }
            }
        }
        Ok(killers.into_iter().flatten().collect())
    }
}

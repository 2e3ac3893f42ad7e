//! The suites of several parts, each under its own runner, as one.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use ecg_evidence::{Mutant, Probe};
use ecg_sandbox::Sandbox;

use super::{Part, Workspace, by_part};
use crate::{Attack, Collection, Function, LangError, Suite, SuitePlan, TestRun};

pub struct Suites<'a> {
    suites: Vec<(&'a Part, Box<dyn Suite + 'a>)>,
    collection: Collection,
    /// For each test, its suite and its index there.
    tests: Vec<(usize, usize)>,
    probes: Probes,
}

/// Each suite numbers its probes by itself, so they are numbered anew.
#[derive(Default)]
struct Probes {
    ours: HashMap<(usize, Probe), Probe>,
    theirs: Vec<(usize, Probe)>,
}

impl Probes {
    fn renumber(&mut self, suite: usize, probe: &mut Probe) {
        let theirs = (suite, *probe);
        *probe = *self.ours.entry(theirs).or_insert_with(|| {
            self.theirs.push(theirs);
            self.theirs.len() as Probe - 1
        });
    }

    fn all(&mut self, suite: usize, probes: &mut [Probe]) {
        probes.iter_mut().for_each(|probe| self.renumber(suite, probe));
        probes.sort_unstable();
    }
}

impl<'a> Suites<'a> {
    pub fn open(workspace: &'a Workspace, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Self, LangError> {
        let mut asked = BTreeMap::<_, Vec<_>>::new();
        for test in plan.tests.iter().map(String::as_str).chain(plan.tests.is_empty().then_some(".")) {
            let mut concerned = workspace.concerned(test);
            if concerned.is_empty() {
                let inside = workspace.parts.iter().enumerate().rev().find_map(|(at, it)| Some((at, it.below(test)?)));
                let (at, inner) = inside.unwrap_or((0, test));
                concerned.push((at, inner.to_owned()));
            }
            concerned.into_iter().for_each(|(at, inner)| asked.entry(at).or_default().push(inner));
        }
        let mut all = Self {
            suites: Vec::new(),
            collection: Collection::default(),
            tests: Vec::new(),
            probes: Probes::default(),
        };
        for (at, mut tests) in asked.into_iter().filter(|(at, _)| !workspace.parts[*at].has_services()) {
            let part = &workspace.parts[at];
            if tests.iter().any(String::is_empty) {
                tests.clear();
            }
            let targets = plan.targets.iter().filter(|it| workspace.owner(&it.module) == at).cloned().collect();
            let overlay = part.texts(&plan.overlay, workspace);
            let plan = SuitePlan { tests, targets, overlay, conditions: plan.conditions.clone(), build: plan.build };
            all.add(workspace, part, part.language.suite(sandbox, &plan)?);
        }
        all.collection.probes.sort_unstable();
        Ok(all)
    }

    fn add(&mut self, workspace: &Workspace, part: &'a Part, suite: Box<dyn Suite + 'a>) {
        let (at, mut collection) = (self.suites.len(), suite.collection().clone());
        // A runner also finds the tests of packages inside its folder, which have runners of their own.
        let is_its = |id: &str| {
            let holder = workspace.holder(id.split("::").next().unwrap_or(id));
            holder.is_none_or(|(holder, _)| std::ptr::eq(&workspace.parts[holder], part))
        };
        for (index, mut test) in collection.tests.into_iter().enumerate() {
            (test.id, test.location.path) = (part.joined(&test.id), part.joined(&test.location.path));
            if is_its(&test.id) {
                self.tests.push((at, index));
                self.collection.tests.push(test);
            }
        }
        let broken = collection.broken.into_iter().map(|(id, why)| (part.joined(&id), why));
        self.collection.broken.extend(broken.filter(|(id, _)| is_its(id)));
        self.probes.all(at, &mut collection.probes);
        self.collection.probes.extend(collection.probes);
        self.suites.push((part, suite));
    }
}

impl Suite for Suites<'_> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.suites.iter_mut().for_each(|(_, suite)| suite.give_up_at(until));
    }

    fn wait_at_most(&mut self, patience: Duration) {
        self.suites.iter_mut().for_each(|(_, suite)| suite.wait_at_most(patience));
    }

    fn collection(&self) -> &Collection {
        &self.collection
    }

    fn run(&mut self, order: &[usize]) -> Result<Vec<TestRun>, LangError> {
        by_part(order.iter().map(|test| self.tests[*test]), |at, order| {
            let mut runs = self.suites[at].1.run(&order)?;
            runs.iter_mut().for_each(|run| self.probes.all(at, &mut run.probes));
            Ok(runs)
        })
    }

    fn functions(&mut self) -> Vec<Function> {
        let mut all = Vec::new();
        for (at, (part, suite)) in self.suites.iter_mut().enumerate() {
            for mut function in suite.functions() {
                let probes = function.mutants.iter_mut().map(|mutant| &mut mutant.probe);
                let probes = probes.chain(&mut function.branches).chain([&mut function.entry]);
                probes.for_each(|probe| self.probes.renumber(at, probe));
                all.push(part.function(function));
            }
        }
        all
    }

    fn kill(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        let theirs = attacks.iter().map(|Attack { mutant, tests }| {
            let (at, probe) = self.probes.theirs[mutant.probe as usize];
            let tests = tests.iter().map(|test| self.tests[*test]).filter(|(suite, _)| *suite == at);
            (at, (Mutant { probe, ..self.suites[at].0.mutant(mutant) }, tests.map(|it| it.1).collect::<Vec<_>>()))
        });
        by_part(Vec::from_iter(theirs), |at, attacks| {
            let attacks: Vec<_> = attacks.iter().map(|(mutant, tests)| Attack { mutant, tests }).collect();
            let ours = |test: usize| self.tests.binary_search(&(at, test)).ok();
            let killers = self.suites[at].1.kill(&attacks, most)?.into_iter();
            Ok(killers.map(|tests| tests.into_iter().filter_map(ours).collect()).collect())
        })
    }
}

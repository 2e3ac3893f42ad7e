//! Guards under the project's own runner, where mutants can meet them.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

use ecg_evidence::{Conditions, Mutant, Symbol};
use ecg_lang::{Attack, Build, Fingerprint, LangError, Language, Suite, SuitePlan, SuiteTest, TestEnd, TestRun};
use ecg_sandbox::Sandbox;

use super::code::{Code, Sources, digest};
use super::crew::{Crew, Mutants};
use crate::Seal;

/// Few enough to keep the jobs level, and enough to repay loading their tests.
const ATTACKS_AT_A_TIME: usize = 64;

/// Tests are named by their index in `tests`.
pub(crate) struct Arena<'a> {
    language: &'a dyn Language,
    sandbox: &'a Sandbox,
    plan: SuitePlan,
    suite: Box<dyn Suite + 'a>,
    settings: String,
    prints: RefCell<BTreeMap<String, Rc<[Fingerprint]>>>,
    /// The tests that `run` was given, which a copy of the suite must run too.
    order: Vec<usize>,
    set_up: Duration,
    /// The most suites that may work at a time.
    pub jobs: usize,
    pub code: Code,
    pub runs: BTreeMap<usize, TestRun>,
    /// Tests that fail only with probes in the code, and so can meet no mutant.
    pub shy: Vec<usize>,
    pub mutants_run: usize,
}

impl<'a> Arena<'a> {
    /// With no `paths`, whatever the runner collects by itself.
    pub fn open(
        language: &'a dyn Language,
        sandbox: &'a Sandbox,
        sources: &Sources,
        paths: Vec<String>,
        overlay: &[(String, String)],
    ) -> Result<Self, LangError> {
        let plan = SuitePlan {
            tests: paths,
            targets: sources.selections(),
            conditions: Conditions::baseline(),
            build: Build::Instrumented,
            overlay: overlay.to_vec(),
        };
        let started = Instant::now();
        let mut suite = language.suite(sandbox, &plan)?;
        let code = Code::new(language.project(), sources, suite.functions());
        let settings = language.guards().settings(overlay);
        let ((prints, order, runs, shy, mutants_run), set_up) = (Default::default(), started.elapsed());
        Ok(Self {
            language,
            sandbox,
            plan,
            suite,
            settings,
            prints,
            order,
            set_up,
            jobs: 1,
            code,
            runs,
            shy,
            mutants_run,
        })
    }

    pub fn tests(&self) -> &[SuiteTest] {
        &self.suite.collection().tests
    }

    /// The runner's id of each thing that it could not collect, with the reason.
    pub fn broken(&self) -> &[(String, String)] {
        &self.suite.collection().broken
    }

    /// Of all tests in a file, collected or not.
    pub fn prints_in(&self, path: &str) -> Rc<[Fingerprint]> {
        let read = || {
            let overlaid = self.plan.overlay.iter().find(|(it, _)| it == path).map(|(_, text)| text.clone());
            let text = overlaid.or_else(|| self.language.project().source(path)).unwrap_or_default();
            self.language.guards().fingerprints(path, &text).into()
        };
        self.prints.borrow_mut().entry(path.to_owned()).or_insert_with(read).clone()
    }

    pub fn print(&self, test: usize) -> Option<Fingerprint> {
        let SuiteTest { location, row, .. } = &self.tests()[test];
        let is_it = |print: &&Fingerprint| print.lines.contains(&location.line) && print.row.or(*row) == *row;
        self.prints_in(&location.path).iter().find(is_it).cloned()
    }

    pub fn setting(&self, print: Option<&Fingerprint>) -> String {
        digest([self.settings.as_str(), print.map_or("", |it| &it.surroundings)])
    }

    /// What these tests are measured in now.
    pub fn seal(&self, target: Symbol, tests: &[usize]) -> Seal {
        let probes = tests.iter().filter_map(|test| self.runs.get(test)).flat_map(|run| run.probes.iter().copied());
        self.code.seal(target, self.setting(tests.first().and_then(|test| self.print(*test)).as_ref()), probes)
    }

    pub fn run(&mut self, tests: &[usize]) -> Result<(), LangError> {
        let started = Instant::now();
        self.runs.extend(tests.iter().copied().zip(self.suite.run(tests)?));
        self.order.extend(tests);
        self.set_up += started.elapsed();
        Ok(())
    }

    /// For tests that share no state and meet no mutant, as each guard that starts its own services.
    pub fn run_apart(&mut self, tests: &[usize]) -> Result<(), LangError> {
        let size = tests.len().div_ceil(4 * self.jobs.max(1)).max(1);
        let runs = self.share(&Vec::from_iter(tests.chunks(size)), |suite, _, tests| suite.run(tests))?;
        self.runs.extend(tests.iter().copied().zip(runs.into_iter().flatten()));
        Ok(())
    }

    fn share<I: Sync, T: Send>(
        &mut self,
        batches: &[I],
        work: impl Fn(&mut dyn Suite, &Mutants, &I) -> Result<T, LangError> + Sync,
    ) -> Result<Vec<T>, LangError> {
        let ids: Vec<String> = self.tests().iter().map(|it| it.id.clone()).collect();
        let Self { language, sandbox, plan, order, runs, shy, .. } = self;
        let copy = || {
            let mut suite = language.suite(sandbox, plan).ok()?;
            suite.collection().tests.iter().map(|it| &it.id).eq(&ids).then_some(())?;
            let agrees = |(test, run): (&usize, TestRun)| {
                run.end == TestEnd::Passed || runs[test].end != TestEnd::Passed || shy.contains(test)
            };
            order.iter().zip(suite.run(order).ok()?).all(agrees).then_some(suite)
        };
        let crew = Crew { jobs: self.jobs, set_up: self.set_up, copy: &copy };
        crew.share((&mut *self.suite, &self.code.mutants), batches, work)
    }

    pub fn reaches(&self, test: usize, mutant: &Mutant) -> bool {
        self.runs.get(&test).is_some_and(|run| run.probes.binary_search(&mutant.probe).is_ok())
    }

    /// Probes cost time and stack, so a failure counts only if it happens without them too.
    pub fn confirm_failures(&mut self) -> Result<(), LangError> {
        if !self.runs.values().any(|run| run.end.is_red()) {
            return Ok(());
        }
        let mut plain = self.language.suite(self.sandbox, &SuitePlan { build: Build::Plain, ..self.plan.clone() })?;
        let theirs: BTreeMap<_, _> = plain.collection().tests.iter().map(|it| it.id.clone()).zip(0..).collect();
        let place = |test: &usize| Some((*test, *theirs.get(&self.tests()[*test].id)?));
        let (ours, order): (Vec<usize>, Vec<usize>) = self.runs.keys().filter_map(place).unzip();
        for (test, again) in ours.into_iter().zip(plain.run(&order)?) {
            if let Some(run) = self.runs.get_mut(&test).filter(|run| run.end.is_red()) {
                self.shy.extend((again.end == TestEnd::Passed).then_some(test));
                run.end = again.end;
            }
        }
        Ok(())
    }

    /// For each mutant by its id, at most `most` of its tests that pass, and fail under it.
    pub fn killers(&mut self, attacks: &[(&str, &[usize])], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        let on_import = &self.suite.collection().probes;
        let meeting = |mutant: &Mutant, tests: &[usize]| {
            let passes = |test: &usize| self.runs.get(test).is_some_and(|run| run.end == TestEnd::Passed);
            let able = tests.iter().copied().filter(|test| passes(test) && !self.shy.contains(test));
            let (mut direct, rest): (Vec<_>, Vec<_>) = able.partition(|test| self.reaches(*test, mutant));
            direct.extend(rest.into_iter().filter(|_| on_import.binary_search(&mutant.probe).is_ok()));
            direct
        };
        let met =
            attacks.iter().enumerate().map(|(at, (id, tests))| (at, *id, meeting(&self.code.mutants[*id], tests)));
        let mut met: Vec<_> = met.filter(|(.., tests)| !tests.is_empty()).collect();
        // A runner may hold one file of tests at a time.
        met.sort_by_key(|(.., tests)| tests[0]);
        self.mutants_run += met.len();
        let found = self.share(&Vec::from_iter(met.chunks(ATTACKS_AT_A_TIME)), |suite, mutants, batch| {
            let attacks: Vec<_> = batch.iter().map(|(_, id, tests)| Attack { mutant: &mutants[*id], tests }).collect();
            suite.kill(&attacks, most)
        })?;
        let mut killers = vec![Vec::new(); attacks.len()];
        met.iter().zip(found.into_iter().flatten()).for_each(|((at, ..), found)| killers[*at] = found);
        Ok(killers)
    }
}

//! Runs the suite in a world and an order. Tests are named by their place in the usual world, whatever another collects.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use ecg_evidence::Conditions;
use ecg_lang::{Build, LangError, Rewrite, Suite, SuitePlan, SuiteTest, TestEnd, TestRun};

use super::{Request, obstacle};
use crate::Lab;
use crate::budget::Budget;
use crate::jobs::lock;

/// By test. One that did not run, or that this world does not have, has none.
pub struct Ends(HashMap<usize, TestRun>);

#[derive(Clone, Copy, Debug)]
pub enum Order<'a> {
    Together(&'a [usize]),
    /// Each from the state that collecting left.
    Apart(&'a [usize]),
}

type Shared = Arc<Mutex<Option<Arc<Ends>>>>;

pub struct Runs<'a> {
    pub lab: &'a Lab<'a>,
    pub request: &'a Request,
    pub budget: Budget<'a>,
    /// The usual conditions.
    pub home: Conditions,
    pub tests: Vec<SuiteTest>,
    pub broken: Vec<(String, String)>,
    /// Idle suites of the usual world.
    warm: Mutex<Vec<Box<dyn Suite + 'a>>>,
    /// Tests with one cause bisect along one path, so each step is run once for all of them.
    known: Mutex<HashMap<String, Shared>>,
}

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs() as i64)
}

impl Ends {
    pub fn run(&self, test: usize) -> Option<&TestRun> {
        self.0.get(&test)
    }

    pub fn passes(&self, test: usize) -> bool {
        self.run(test).is_some_and(|run| run.end == TestEnd::Passed)
    }

    /// How it failed, unless the sandbox is to blame.
    pub fn failure(&self, test: usize) -> Option<&TestEnd> {
        self.run(test).filter(|run| run.end.is_red() && obstacle::blocked(run).is_none()).map(|run| &run.end)
    }
}

impl<'a> Runs<'a> {
    pub fn start(lab: &'a Lab<'a>, request: &'a Request) -> Result<Self, LangError> {
        // A test `fails` only if it would fail today.
        let home = Conditions { clock: now(), ..Conditions::baseline() };
        let budget = Budget { until: lab.until(), stop: lab.stop };
        let (tests, broken, warm, known) = Default::default();
        let mut runs = Self { lab, request, budget, home, tests, broken, warm, known };
        let suite = runs.open(&runs.home, &[], Build::Plain)?;
        (runs.tests, runs.broken) = (suite.collection().tests.clone(), suite.collection().broken.clone());
        lock(&runs.warm).push(suite);
        Ok(runs)
    }

    pub fn open(
        &self,
        conditions: &Conditions,
        rewrites: &[Rewrite],
        build: Build,
    ) -> Result<Box<dyn Suite + 'a>, LangError> {
        self.in_time()?;
        let (language, Request { tests, targets, .. }) = (self.lab.language, self.request);
        let overlay = if rewrites.is_empty() { Vec::new() } else { language.project().rewrite(targets, rewrites) };
        let plan = SuitePlan {
            tests: tests.clone(),
            targets: targets.clone(),
            conditions: conditions.clone(),
            build,
            overlay,
        };
        let mut suite = language.suite(self.lab.sandbox, &plan)?;
        suite.give_up_at(self.budget.until);
        Ok(suite)
    }

    pub fn in_time(&self) -> Result<(), LangError> {
        if self.budget.lasts() { Ok(()) } else { Err(LangError::OutOfTime) }
    }

    /// Frees the idle workers.
    pub fn cool(&self) {
        lock(&self.warm).clear();
    }

    pub fn at_home(&self, order: Order) -> Result<Arc<Ends>, LangError> {
        self.afresh(&self.home, &[], order)
    }

    /// As it went the first time that it was asked for.
    pub fn once(&self, conditions: &Conditions, rewrites: &[Rewrite], order: Order) -> Result<Arc<Ends>, LangError> {
        let slot = lock(&self.known).entry(format!("{conditions:?}{rewrites:?}{order:?}")).or_default().clone();
        let mut slot = lock(&slot);
        match &*slot {
            Some(ends) => Ok(ends.clone()),
            None => Ok(slot.insert(self.afresh(conditions, rewrites, order)?).clone()),
        }
    }

    pub fn afresh(&self, conditions: &Conditions, rewrites: &[Rewrite], order: Order) -> Result<Arc<Ends>, LangError> {
        let is_home = *conditions == self.home && rewrites.is_empty();
        let idle = if is_home { lock(&self.warm).pop() } else { None };
        let mut suite = match idle.map_or_else(|| self.open(conditions, rewrites, Build::Plain), Ok) {
            Err(error @ (LangError::Blocked { .. } | LangError::Usage { .. })) if !is_home => {
                let (Order::Together(tests) | Order::Apart(tests)) = order;
                return Ok(Arc::new(Ends(tests.iter().map(|test| (*test, uncollected(&error.to_string()))).collect())));
            }
            suite => suite?,
        };
        let ends = self.run(&mut *suite, order)?;
        if is_home {
            lock(&self.warm).push(suite);
        }
        Ok(Arc::new(ends))
    }

    /// Where each test is in another collection.
    pub fn places(&self, suite: &dyn Suite) -> Vec<Option<usize>> {
        let ids: HashMap<&str, usize> = suite.collection().tests.iter().map(|test| test.id.as_str()).zip(0..).collect();
        self.tests.iter().map(|test| ids.get(test.id.as_str()).copied()).collect()
    }

    pub fn run(&self, suite: &mut dyn Suite, order: Order) -> Result<Ends, LangError> {
        let places = self.places(suite);
        let (Order::Together(tests) | Order::Apart(tests)) = order;
        let mut ends = HashMap::new();
        let broken = &suite.collection().broken;
        let broken: Vec<_> = broken.iter().filter(|(id, _)| self.broken.iter().all(|(old, _)| old != id)).collect();
        for test in tests.iter().filter(|test| places[**test].is_none()) {
            let SuiteTest { id, location, .. } = &self.tests[*test];
            let holder = broken.iter().find(|(it, _)| id.starts_with(it) || location.path.starts_with(it));
            let holder = holder.or(broken.first().filter(|_| suite.collection().tests.is_empty()));
            ends.extend(holder.map(|(_, reason)| (*test, uncollected(reason))));
        }
        let (present, theirs): (Vec<usize>, Vec<usize>) =
            tests.iter().filter_map(|test| Some((*test, places[*test]?))).unzip();
        let size = if matches!(order, Order::Apart(_)) { 1 } else { present.len().max(1) };
        for (present, theirs) in present.chunks(size).zip(theirs.chunks(size)) {
            self.in_time()?;
            ends.extend(present.iter().copied().zip(suite.run(theirs)?));
        }
        // An interruption can end a worker, which is no test's doing.
        self.in_time().map(|()| Ends(ends))
    }

    /// Shares items among the jobs. The results are in the items' order.
    pub fn each<I: Sync, T: Send>(&self, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
        let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
        std::thread::scope(|scope| {
            for _ in 0..self.lab.settings.jobs.max(1).min(items.len()) {
                scope.spawn(|| {
                    loop {
                        let at = next.fetch_add(1, Ordering::Relaxed);
                        let Some(result) = items.get(at).map(&work) else { break };
                        lock(&done).push((at, result));
                    }
                });
            }
        });
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_by_key(|(at, _)| *at);
        done.into_iter().map(|(_, result)| result).collect()
    }

    pub fn ids(&self, tests: &[usize]) -> Vec<&str> {
        tests.iter().map(|test| self.tests[*test].id.as_str()).collect()
    }
}

fn uncollected(reason: &str) -> TestRun {
    let end = TestEnd::Failed(format!("it cannot be collected: {reason}"));
    TestRun { end, probes: Vec::new(), effects: Vec::new(), asserted: false, took: Duration::ZERO }
}

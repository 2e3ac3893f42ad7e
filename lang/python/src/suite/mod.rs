//! A [`Suite`] over a link. suite.py is the other end.

mod assertions;
mod collect;
mod files;
mod kill;
mod on_import;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use ecg_evidence::{Effect, Probe};
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::Layout;
use super::link::{self, Death, Link, Place, Request, Wanted};
use assertions::ASSERTED;
use ecg_lang::{Attack, Collection, Function, LangError, Suite, SuitePlan, TestEnd, TestRun};
use files::Files;

/// For one test, or for collecting one file.
const PATIENCE: Duration = Duration::from_secs(10);
/// The depths of the worker's forks.
const PREPARED: u8 = 1;
const COLLECTED: u8 = 2;
const SHARED: u8 = 3;

pub struct PythonSuite<'a> {
    layout: &'a Layout,
    sandbox: &'a Sandbox,
    plan: SuitePlan,
    files: Files,
    /// Gone after a failure that leaves the worker's state unknown. The next request starts another.
    link: Option<Link>,
    until: Option<Instant>,
    patience: Duration,
    /// The worker's copy of the project.
    view: String,
    collection: Collection,
    collected: collect::Collected,
    /// What each test took when it last passed.
    costs: HashMap<usize, Cost>,
    mutation: kill::Mutation,
}

#[derive(Clone, Copy, Default)]
struct Cost {
    fuel: u64,
    took: Duration,
}

#[derive(Deserialize)]
struct Ran {
    end: TestEnd,
    probes: Vec<Probe>,
    effects: Vec<Effect>,
    fuel: u64,
    seconds: f64,
}

/// What the worker sent along the way, and how the request ended.
type Answer<P, T> = (Vec<P>, Result<T, Death>);

impl<'a> PythonSuite<'a> {
    pub fn open(layout: &'a Layout, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Self, LangError> {
        let mut suite = Self {
            layout,
            sandbox,
            plan: plan.clone(),
            files: Files::new(layout, plan),
            link: None,
            until: None,
            patience: PATIENCE,
            view: String::new(),
            collection: Collection::default(),
            collected: Default::default(),
            costs: HashMap::new(),
            mutation: Default::default(),
        };
        suite.discover()?;
        Ok(suite)
    }

    fn depth(&self) -> u8 {
        self.link.as_ref().map_or(0, |link| link.depth)
    }

    /// Sends a request to the process at `depth`.
    fn send<P: DeserializeOwned, T: DeserializeOwned>(
        &mut self,
        depth: u8,
        place: Place,
        request: Value,
    ) -> Result<Answer<P, T>, LangError> {
        let mut link = match self.link.take() {
            Some(link) => link,
            None => Link::start(self.sandbox, self.layout, &self.plan.conditions)?,
        };
        link.until = self.until;
        link.leave_to(depth)?;
        // Copying the project and starting its test runner is not the work of any test.
        let patience = if depth == 0 { 12 * PATIENCE } else { PATIENCE };
        let request = Request { place, ..link::asking("suite", &request, patience) };
        let answer = link.call(&request, &|Wanted { path, text, .. }| {
            let inside = path.strip_prefix(&self.view).and_then(|rest| rest.strip_prefix('/'));
            self.files.to_compile(inside.filter(|_| depth > 0).unwrap_or(&path), text)
        })?;
        let parts: Result<_, _> = link.parts.drain(..).map(serde_json::from_value).collect();
        self.link = Some(link);
        Ok((parts.map_err(|error| LangError::Worker(error.to_string()))?, answer))
    }

    /// Sends a request to the fork that `fresh` made.
    fn here<P: DeserializeOwned, T: DeserializeOwned>(&mut self, request: Value) -> Result<Answer<P, T>, LangError> {
        self.send(self.depth(), Place::Here, request)
    }

    fn prepare(&mut self) -> Result<(), LangError> {
        if self.depth() >= PREPARED {
            return Ok(());
        }
        let overlay: Vec<_> = self.files.overlay.iter().filter(|(name, _)| !name.starts_with('/')).collect();
        let request = json!({
            "step": "prepare",
            "root": self.layout.snapshot().root(),
            "name": self.layout.root().file_name().map_or("project".into(), |name| name.to_string_lossy()),
            "overlay": overlay,
            "own": self.files.own,
            "build": self.files.build,
            "managed": self.layout.tests_with_manager(&self.plan.overlay),
        });
        let (_, view) = self.send::<IgnoredAny, _>(0, Place::Stay, request)?;
        self.view = view.map_err(|death| LangError::Worker(format!("the test runner {}", death.why)))?;
        Ok(())
    }

    /// Leaves a process on top that is in the state that collecting left, and that may be spoiled.
    fn fresh(&mut self) -> Result<(), LangError> {
        self.mutation.shared = false;
        if self.depth() < COLLECTED || !self.collected.warm {
            self.collect_again()?;
        }
        if self.collected.warm { self.fork(COLLECTED) } else { Ok(()) }
    }

    fn fork(&mut self, depth: u8) -> Result<(), LangError> {
        let (_, forked) = self.send::<IgnoredAny, IgnoredAny>(depth, Place::Stay, json!({"step": "fork"}))?;
        forked.map(drop).map_err(|death| LangError::Worker(format!("the test runner {}", death.why)))
    }
}

fn ending(death: Death) -> TestEnd {
    if death.stalled() || death.why == "waits without end" { TestEnd::Hung } else { TestEnd::Died(death.why) }
}

fn without_trace(end: TestEnd, took: Duration) -> TestRun {
    TestRun { end, probes: Vec::new(), effects: Vec::new(), asserted: false, took }
}

impl Suite for PythonSuite<'_> {
    fn give_up_at(&mut self, until: Option<Instant>) {
        self.until = until;
    }

    fn wait_at_most(&mut self, patience: Duration) {
        self.patience = patience;
    }

    fn collection(&self) -> &Collection {
        &self.collection
    }

    fn run(&mut self, order: &[usize]) -> Result<Vec<TestRun>, LangError> {
        let mut runs = Vec::with_capacity(order.len());
        while runs.len() < order.len() {
            self.fresh()?;
            let rest = &order[runs.len()..];
            let gone = rest.iter().position(|test| self.collected.at[*test].is_none()).unwrap_or(rest.len());
            let there: Vec<_> = rest[..gone].iter().map(|test| self.collected.at[*test]).collect();
            let started = Instant::now();
            let request = json!({"step": "run", "order": there, "patience": self.patience.as_millis() as u64});
            let (parts, answer) = self.here::<Ran, IgnoredAny>(request)?;
            let (done, mut left) = (parts.len(), started.elapsed());
            for (Ran { end, mut probes, effects, fuel, seconds }, test) in parts.into_iter().zip(rest) {
                let took = Duration::from_secs_f64(seconds.max(0.0));
                left = left.saturating_sub(took);
                if matches!(end, TestEnd::Passed | TestEnd::ExpectedFailure) {
                    self.costs.insert(*test, Cost { fuel, took });
                }
                let asserted = probes.first() == Some(&ASSERTED);
                probes.retain(|probe| *probe != ASSERTED);
                runs.push(TestRun { end, probes, effects, asserted, took });
            }
            match answer {
                Err(death) if done < gone => runs.push(without_trace(ending(death), left)),
                _ if done < rest.len() => {
                    runs.push(without_trace(TestEnd::Skipped("it was not collected again".to_owned()), Duration::ZERO));
                }
                _ => {}
            }
        }
        Ok(runs)
    }

    fn functions(&mut self) -> Vec<Function> {
        self.offer()
    }

    fn kill(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        self.attack_all(attacks, most)
    }
}

//! A [`Suite`] under ExUnit, in one VM that holds the project and all its tests. worker/suite.ex is the other end.

mod collect;
mod drafts;
mod kill;
mod marks;
mod start;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_evidence::{Effect, Probe};
use ecg_lang::testing::PATIENCE;
use ecg_lang::{Attack, Collection, Function, LangError, Suite, SuitePlan, TestEnd, TestRun};
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Layout;
use crate::link::Request;
use crate::source::Source;
use crate::vm::{Pool, Unit, Vm};
use collect::{Entry, TestFile};
pub use drafts::run_drafts;

/// Beyond a test's own limit, for its fixtures and for starting the project again.
const SLACK: Duration = Duration::from_secs(20);

struct ExUnit<'a> {
    layout: &'a Layout,
    sandbox: &'a Sandbox,
    plan: SuitePlan,
    /// Its own, for a VM that has run tests is of no use to a session.
    pool: Pool,
    /// Gone after a test has ended it. The next request starts another.
    vm: Option<Vm>,
    /// The files that are compiled anew.
    units: Vec<(Arc<Source>, Unit)>,
    /// Those of them that have probes.
    probed: Vec<Arc<Source>>,
    /// Of the compiled project.
    fingerprint: blake3::Hash,
    until: Option<Instant>,
    patience: Duration,
    collection: Collection,
    files: Vec<TestFile>,
    /// One for each test of the collection.
    entries: Vec<Entry>,
    /// The fuel and time that each test took when it last passed.
    costs: HashMap<usize, (u64, Duration)>,
    passes_alone: HashMap<usize, bool>,
}

#[derive(Deserialize)]
struct Ran {
    end: TestEnd,
    probes: Vec<Probe>,
    effects: Vec<Effect>,
    asserted: bool,
    fuel: u64,
    micros: u64,
}

/// The terms on which tests run.
#[derive(Clone, Copy, Default)]
struct Bout {
    mutant: u32,
    /// Whether the project starts anew for it.
    is_fresh: bool,
    fuel: Option<u64>,
    limit: Duration,
    /// It ends when so many tests are red.
    most: usize,
}

pub fn open<'a>(layout: &'a Layout, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
    let mut suite = ExUnit::new(layout, sandbox, plan)?;
    suite.discover()?;
    Ok(Box::new(suite))
}

fn request(function: &str, argument: &Value) -> Request {
    Request::new("Ecg.Suite", function, 1, |it| it.json(argument))
}

impl Ran {
    fn ending(end: TestEnd) -> Self {
        Self { end, probes: Vec::new(), effects: Vec::new(), asserted: false, fuel: 0, micros: 0 }
    }
}

impl<'a> ExUnit<'a> {
    fn new(layout: &'a Layout, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Self, LangError> {
        Ok(Self {
            layout,
            sandbox,
            plan: plan.clone(),
            pool: Pool::default(),
            vm: None,
            units: Vec::new(),
            probed: Vec::new(),
            fingerprint: layout.compiled(sandbox)?.fingerprint(),
            until: None,
            patience: PATIENCE,
            collection: Collection::default(),
            files: Vec::new(),
            entries: Vec::new(),
            costs: HashMap::new(),
            passes_alone: HashMap::new(),
        })
    }

    /// Runs the first of `tests` and maybe more, from the state that collecting left. `changed` stands in for its file.
    fn meet(&mut self, tests: &[usize], bout: Bout, changed: Option<(&str, &Unit)>) -> Result<Vec<Ran>, LangError> {
        if let Err(why) = self.ready(tests)? {
            return Err(LangError::Blocked { reason: format!("the suite does not load again: {why}"), hint: None });
        }
        self.hold(changed)?;
        let named = |test: &usize| {
            let Entry { module, name, file, .. } = &self.entries[*test];
            [module, name, &self.files[*file].root]
        };
        let terms = json!({
            "tests": Vec::from_iter(tests.iter().map(named)), "mutant": bout.mutant, "fresh": bout.is_fresh,
            "fuel": bout.fuel, "limit": bout.limit.as_millis() as u64, "most": bout.most,
        });
        let mut told = Vec::new();
        let silence = 3 * bout.limit + SLACK;
        let answer = self.link().follow::<Option<String>>(&request("run", &terms), silence, &mut |it| told.push(it))?;
        let ran: Result<Vec<Ran>, _> =
            told.into_iter().filter(|it| !it.is_null()).map(serde_json::from_value).collect();
        let mut ran = ran.map_err(|error| LangError::Worker(error.to_string()))?;
        match answer {
            Ok(unstarted) => ran.extend(unstarted.map(|why| Ran::ending(TestEnd::Failed(why)))),
            Err(death) => {
                self.vm = None;
                ran.push(Ran::ending(if death.why == "stalled" { TestEnd::Hung } else { TestEnd::Died(death.why) }));
            }
        }
        ran.truncate(tests.len());
        Ok(ran)
    }

    fn run_all(&mut self, order: &[usize]) -> Result<Vec<Ran>, LangError> {
        let mut ran = Vec::new();
        while ran.len() < order.len() {
            let bout = Bout { limit: self.patience, most: order.len(), ..Bout::default() };
            ran.extend(self.meet(&order[ran.len()..], bout, None)?);
        }
        Ok(ran)
    }
}

impl Suite for ExUnit<'_> {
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
        let mut runs = Vec::new();
        for (test, Ran { end, probes, effects, asserted, fuel, micros }) in order.iter().zip(self.run_all(order)?) {
            let took = Duration::from_micros(micros);
            if end == TestEnd::Passed {
                self.costs.insert(*test, (fuel, took));
            }
            runs.push(TestRun { end, probes, effects, asserted: asserted || self.entries[*test].is_trusted, took });
        }
        Ok(runs)
    }

    fn functions(&mut self) -> Vec<Function> {
        self.wanted_functions()
    }

    fn kill(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        attacks.iter().map(|attack| self.attack(attack, most)).collect()
    }
}

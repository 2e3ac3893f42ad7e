//! A [`Suite`] under the package's own Jest, Vitest or node:test. The runner holds one file of tests at a time.

mod collect;
mod drafts;
mod files;
mod kill;
mod link;
mod marks;
mod order;
mod script;

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use ecg_evidence::{Effect, Probe};
use ecg_lang::testing::PATIENCE;
use ecg_lang::{Attack, Collection, Function, LangError, Suite, SuitePlan, TestEnd, TestRun};
use ecg_sandbox::Sandbox;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use crate::{Layout, Runner};
use collect::{Held, TestFile};
pub use drafts::run_drafts;
use files::Files;
use link::{Death, Link};
use script::Script;

pub struct NodeSuite<'a> {
    layout: &'a Layout,
    sandbox: &'a Sandbox,
    runner: Runner,
    plan: SuitePlan,
    /// Whether a runner that checks types is left to do so. Probes are not typed, and checking is slow.
    is_typed: bool,
    /// Whether ts-jest compiles each file by itself, as it does until something fails.
    is_isolated: bool,
    script: Script,
    files: Files,
    /// Gone after a failure that leaves the worker's state unknown. The next request starts another.
    link: Option<Link>,
    until: Option<Instant>,
    patience: Duration,
    collection: Collection,
    test_files: Vec<TestFile>,
    /// For each test: its file, then its place in each `describe` on the way down.
    places: Vec<Vec<usize>>,
    /// Tests that a library defined, whose assertions cannot be seen.
    generated: HashSet<usize>,
    held: Option<Held>,
    /// Whether the runner's process has loaded tests before.
    is_used: bool,
    /// Tests that were red in a process of their own too.
    truly_red: HashSet<usize>,
    /// What each test took when it last passed.
    costs: HashMap<usize, Cost>,
}

#[derive(Clone, Default)]
struct Cost {
    fuel: u64,
    took: Duration,
    probes: Vec<Probe>,
}

#[derive(Deserialize)]
struct Ran {
    /// Its place in the request. A later part for the same place overrides an earlier one.
    at: usize,
    end: TestEnd,
    #[serde(default)]
    probes: Vec<Probe>,
    #[serde(default)]
    effects: Vec<Effect>,
    #[serde(default)]
    asserted: bool,
    #[serde(default)]
    fuel: u64,
    #[serde(default)]
    seconds: f64,
}

impl<'a> NodeSuite<'a> {
    pub fn open(layout: &'a Layout, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Self, LangError> {
        let mut suite = Self::new(layout, sandbox, plan, layout.runner());
        let is_typescript = |path: &String| path.ends_with("ts") || path.ends_with("tsx");
        suite.is_isolated = suite.runner == Runner::Jest
            && layout.installed("ts-jest").is_some()
            && suite.files.code(layout).iter().any(is_typescript);
        suite.discover()?;
        Ok(suite)
    }

    fn new(layout: &'a Layout, sandbox: &'a Sandbox, plan: &SuitePlan, runner: Runner) -> Self {
        let files = Files::new(layout, plan);
        let manifest = files.source(layout, "package.json").map(|source| source.text);
        Self {
            layout,
            sandbox,
            runner,
            plan: plan.clone(),
            is_typed: false,
            is_isolated: false,
            script: Script::of(&manifest.unwrap_or_default(), runner),
            files,
            link: None,
            until: None,
            patience: PATIENCE,
            collection: Collection::default(),
            test_files: Vec::new(),
            places: Vec::new(),
            generated: HashSet::new(),
            held: None,
            is_used: false,
            truly_red: HashSet::new(),
            costs: HashMap::new(),
        }
    }

    fn settings(&self) -> Value {
        let (snapshot, policy) = (self.layout.snapshot(), self.sandbox.policy());
        let is_runtime = |program: &&PathBuf| *program == self.layout.node() || program.ends_with("esbuild");
        let (runtime, programs): (Vec<_>, Vec<_>) = policy.programs.iter().partition(is_runtime);
        json!({
            "runner": format!("{:?}", self.runner).to_lowercase(),
            "script": self.script,
            "snapshot": snapshot.root(),
            "workspace": snapshot.top(),
            "name": snapshot.project().file_name().map_or("project".into(), |name| name.to_string_lossy()),
            "hidden": self.layout.hidden(),
            "granted": policy.variables.keys().chain(self.script.variables.keys()).collect::<Vec<_>>(),
            "runtime": runtime,
            "programs": programs,
            "overlay": self.files.overlay,
            "conditions": self.plan.conditions,
            "memory": policy.limits.memory,
            "typed": self.is_typed,
            "isolated": self.is_isolated,
        })
    }

    /// Some code, such as the use of a declared `const enum`, compiles only with the whole program in view. Returns
    /// whether that may be why something failed.
    fn end_isolation(&mut self) -> bool {
        let was_isolated = std::mem::take(&mut self.is_isolated);
        if was_isolated {
            (self.link, self.held, self.is_used) = (None, None, false);
        }
        was_isolated
    }

    fn send<P: DeserializeOwned, T: DeserializeOwned>(
        &mut self,
        request: &Value,
        patience: Duration,
    ) -> Result<(Vec<P>, Result<T, Death>), LangError> {
        let held = self.held.take();
        let mut link = match self.link.take() {
            Some(link) => link,
            None => Link::start(self.sandbox, self.layout, &self.settings())?,
        };
        let (parts, answer) = link.call(request, patience, self.until)?;
        match &answer {
            Ok(_) => self.held = held,
            Err(_) => self.is_used = false,
        }
        if !matches!(&answer, Err(Death::Ended(why)) if why.starts_with("hit the ")) {
            self.link = Some(link);
        }
        Ok((parts, answer))
    }

    fn arranged(&self, tests: &[usize]) -> Vec<usize> {
        order::arranged(tests, |test| &self.places[test])
    }

    /// Runs arranged tests of the held file, until one ends its runner. Those that it did not reach have no result.
    fn meet(
        &mut self,
        tests: &[usize],
        mut request: Value,
        patience: Duration,
    ) -> Result<Vec<(usize, Ran)>, LangError> {
        let Some(held) = &mut self.held else { return Ok(Vec::new()) };
        held.is_pristine = false;
        let (tests, order): (Vec<usize>, Vec<usize>) =
            tests.iter().filter_map(|test| Some((*test, *held.numbers.get(test)?))).unzip();
        (request["step"], request["order"]) = ("run".into(), order.into());
        let (parts, answer) = self.send::<Ran, IgnoredAny>(&request, patience)?;
        let next = parts.iter().map(|part| part.at + 1).max().unwrap_or(0).min(tests.len().saturating_sub(1));
        let death = answer.err().map(|death| {
            let end = match death {
                Death::Stalled => TestEnd::Hung,
                Death::Ended(why) => TestEnd::Died(why),
            };
            Ran { at: next, end, probes: Vec::new(), effects: Vec::new(), asserted: false, fuel: 0, seconds: 0.0 }
        });
        let ran: std::collections::BTreeMap<usize, Ran> =
            parts.into_iter().chain(death).map(|it| (it.at, it)).collect();
        Ok(ran.into_iter().filter_map(|(at, ran)| Some((*tests.get(at)?, ran))).collect())
    }

    /// Runs arranged tests of one file from the state that loading it leaves.
    fn run_file(&mut self, tests: &[usize], mut clean: bool) -> Result<HashMap<usize, TestRun>, LangError> {
        let (file, mut runs) = (self.places[tests[0]][0], HashMap::new());
        let mut rest = tests.to_vec();
        while !rest.is_empty() {
            let broken = self.hold(file, None, std::mem::take(&mut clean))?.err();
            let ran = self.meet(&rest, json!({"full": true}), self.patience)?;
            if ran.is_empty() {
                let end = broken.map_or_else(|| TestEnd::Skipped("it was not collected again".into()), TestEnd::Failed);
                let (probes, effects) = Default::default();
                let run = TestRun { end, probes, effects, asserted: false, took: Duration::ZERO };
                runs.extend(rest.drain(..).map(|test| (test, run.clone())));
            }
            for (test, Ran { end, probes, effects, asserted, fuel, seconds, .. }) in ran {
                let took = Duration::from_secs_f64(seconds.max(0.0));
                if matches!(end, TestEnd::Passed | TestEnd::ExpectedFailure) {
                    self.costs.insert(test, Cost { fuel, took, probes: probes.clone() });
                }
                let asserted = asserted || self.generated.contains(&test);
                runs.insert(test, TestRun { end, probes, effects, asserted, took });
            }
            rest.retain(|test| !runs.contains_key(test));
        }
        Ok(runs)
    }

    /// A process serves many files, which the runner would not let it. So a new failure must hold in one of its own.
    fn run_fairly(&mut self, tests: &[usize]) -> Result<HashMap<usize, TestRun>, LangError> {
        let file = self.places[tests[0]][0];
        let is_first = self.held.as_ref().map_or(!self.is_used, |it| it.file == file && it.is_pristine && it.is_clean);
        let is_fair = is_first || self.runner == Runner::Jest || self.test_files[file].needs_clean;
        let failed = |runs: &HashMap<usize, TestRun>| -> HashSet<usize> {
            runs.iter().filter(|(_, run)| matches!(run.end, TestEnd::Failed(_))).map(|(test, _)| *test).collect()
        };
        let mut runs = self.run_file(tests, false)?;
        let red = failed(&runs);
        if !red.is_empty() && self.end_isolation() {
            return self.run_fairly(tests);
        }
        if !is_fair && !red.is_subset(&self.truly_red) {
            runs = self.run_file(tests, true)?;
            self.test_files[file].needs_clean = failed(&runs) != red;
        }
        self.truly_red.extend(failed(&runs));
        Ok(runs)
    }
}

impl Suite for NodeSuite<'_> {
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
        let (arranged, mut runs) = (self.arranged(order), HashMap::new());
        let files: Vec<&[usize]> = arranged.chunk_by(|a, b| self.places[*a][0] == self.places[*b][0]).collect();
        for tests in files {
            runs.extend(self.run_fairly(tests)?);
        }
        Ok(order.iter().map(|test| runs[test].clone()).collect())
    }

    fn functions(&mut self) -> Vec<Function> {
        self.files.functions()
    }

    fn kill(&mut self, attacks: &[Attack], most: usize) -> Result<Vec<Vec<usize>>, LangError> {
        self.attack_all(attacks, most)
    }
}

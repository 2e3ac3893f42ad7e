//! Finding and loading test files, so that one which hangs or ends the process costs only itself.

use std::collections::{HashMap, HashSet};
use std::time::Duration;

use ecg_evidence::{Location, Probe};
use ecg_lang::testing::{is_within, note_unmet, wanted};
use ecg_lang::{LangError, SuiteTest};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::link::{Death, START_UP};
use super::{NodeSuite, marks};
use crate::Runner;

/// The first file pays for starting the project's compiler.
const LOADING: Duration = Duration::from_secs(60);

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TestFile {
    pub path: String,
    /// The runner's project, where it has several.
    project: String,
    /// Those that loading it reaches.
    pub probes: Vec<Probe>,
    fuel: u64,
    took: Duration,
    /// Each test that it defines, by its id, with its place in the collection if it is wanted.
    tests: Vec<(String, Option<usize>)>,
    /// Whether loading it again in a used process is not the same as loading it in a new one.
    pub needs_clean: bool,
    /// Tests that pass only in order or only once, and probes that tests reach only the first time.
    pub survey: Option<(HashSet<usize>, HashSet<Probe>)>,
}

/// The file whose tests wait in the runner.
pub struct Held {
    pub file: usize,
    /// The runner's number for each test.
    pub numbers: HashMap<usize, usize>,
    /// Whether it was loaded with no mutant, and nothing has run since.
    pub is_pristine: bool,
    /// Whether its process has loaded nothing else.
    pub is_clean: bool,
    /// Whether it may meet another mutant.
    pub is_shared: bool,
}

#[derive(Deserialize)]
struct Found {
    tests: Vec<Defined>,
    probes: Vec<Probe>,
    fuel: u64,
    seconds: f64,
}

#[derive(Deserialize)]
struct Defined {
    titles: Vec<String>,
    place: Vec<usize>,
    line: Option<u32>,
}

/// Titles need not differ, but ids must.
fn ids(file: &TestFile, tests: &[Defined]) -> Vec<String> {
    let mut seen: HashMap<String, usize> = HashMap::new();
    let id = |test: &Defined| {
        let id = format!("{}::{}", file.path, test.titles.join(" > "));
        let count = *seen.entry(id.clone()).and_modify(|count| *count += 1).or_insert(1);
        if count == 1 { id } else { format!("{id} #{count}") }
    };
    tests.iter().map(id).collect()
}

impl NodeSuite<'_> {
    fn load(&mut self, file: usize, mutant: Option<u32>, clean: bool) -> Result<Result<Found, String>, LangError> {
        let TestFile { path, project, fuel, took, tests, needs_clean, .. } = &self.test_files[file];
        let clean = self.is_used && (clean || *needs_clean);
        let request = json!({
            "step": "open", "path": path, "project": project, "mutant": mutant, "clean": clean,
            "fuel": mutant.map(|_| 10 * fuel + 100_000), "lines": tests.is_empty(),
        });
        let patience = if mutant.is_some() { LOADING.min(10 * *took + Duration::from_secs(5)) } else { LOADING };
        let is_clean = clean || !std::mem::replace(&mut self.is_used, true);
        let found = match self.send::<IgnoredAny, Result<Found, String>>(&request, patience)?.1 {
            Ok(found) => found,
            Err(Death::Stalled) => Err("it does not finish importing".to_owned()),
            Err(Death::Ended(why)) => Err(format!("it {why}")),
        };
        if found.is_err() && mutant.is_none() && self.end_isolation() {
            return self.load(file, None, false);
        }
        let (is_pristine, numbers) = (mutant.is_none(), HashMap::new());
        self.held = found.is_ok().then_some(Held { file, numbers, is_pristine, is_clean, is_shared: false });
        let known = &self.test_files[file].probes;
        let is_whole = found.as_ref().is_ok_and(|it| known.iter().all(|probe| it.probes.binary_search(probe).is_ok()));
        if is_whole || is_clean || mutant.is_some() || self.runner == Runner::Jest {
            return Ok(found);
        }
        // What the process kept from an earlier file may be to blame.
        let again = self.load(file, None, true)?;
        self.test_files[file].needs_clean = again.is_ok();
        Ok(again)
    }

    /// Leaves a freshly loaded file in the runner, or says why it does not load.
    pub(super) fn hold(
        &mut self,
        file: usize,
        mutant: Option<u32>,
        clean: bool,
    ) -> Result<Result<(), String>, LangError> {
        let is_ready = |held: &Held| held.file == file && held.is_pristine && (held.is_clean || !clean);
        if mutant.is_none() && self.held.as_ref().is_some_and(is_ready) {
            return Ok(Ok(()));
        }
        let found = self.load(file, mutant, clean)?;
        Ok(found.map(|found| self.number(file, &found)))
    }

    fn number(&mut self, file: usize, found: &Found) {
        let file = &self.test_files[file];
        let now: HashMap<String, usize> = ids(file, &found.tests).into_iter().zip(0..).collect();
        // A mutant can change a title.
        let by_place = |at: usize| (now.len() == file.tests.len()).then_some(at);
        let number = |(at, (id, test)): (usize, &(String, Option<usize>))| {
            Some(((*test)?, now.get(id).copied().or(by_place(at))?))
        };
        if let Some(held) = &mut self.held {
            held.numbers = file.tests.iter().enumerate().filter_map(number).collect();
        }
    }

    /// The files that the runner would run, or why it does not start.
    pub(super) fn list(&mut self, wanted: &[String]) -> Result<Result<Vec<TestFile>, String>, LangError> {
        if self.runner == Runner::Node {
            let is_test = |path: &String| {
                self.script.runs(path) || path.contains(".guard") || wanted.iter().any(|it| is_within(it, path))
            };
            let paths = self.files.code(self.layout).into_iter().filter(is_test);
            return Ok(Ok(paths.map(|path| TestFile { path, ..Default::default() }).collect()));
        }
        Ok(match self.send::<IgnoredAny, Vec<TestFile>>(&json!({"step": "list"}), START_UP)?.1 {
            Ok(mut files) => {
                files.sort_by(|a, b| (&a.path, &a.project).cmp(&(&b.path, &b.project)));
                files.dedup_by(|a, b| a.path == b.path);
                Ok(files)
            }
            Err(Death::Stalled) => Err("it does not finish starting".to_owned()),
            Err(Death::Ended(why)) => Err(format!("it {why}")),
        })
    }

    /// The first collection, which numbers the tests.
    pub(super) fn discover(&mut self) -> Result<(), LangError> {
        let wanted = wanted(self.layout.snapshot(), &self.plan)?;
        let files = match self.list(&wanted)? {
            Ok(files) => files,
            Err(why) => {
                self.collection.broken.push(("the suite".to_owned(), why));
                return Ok(());
            }
        };
        self.collect(files, &wanted)?;
        note_unmet(&mut self.collection, &wanted);
        Ok(())
    }

    pub(super) fn collect(&mut self, mut files: Vec<TestFile>, wanted: &[String]) -> Result<(), LangError> {
        let is_wanted = |name: &str| wanted.is_empty() || wanted.iter().any(|it| is_within(name, it));
        files.retain(|file| is_wanted(&file.path) || wanted.iter().any(|it| is_within(it, &file.path)));
        self.test_files = files;
        for file in 0..self.test_files.len() {
            let path = self.test_files[file].path.clone();
            let found = match self.load(file, None, false)? {
                Ok(found) => found,
                Err(why) => {
                    self.collection.broken.push((path, why));
                    continue;
                }
            };
            let definitions =
                self.files.source(self.layout, &path).map(|it| marks::definitions(&it)).unwrap_or_default();
            let mut rows = vec![0; definitions.len()];
            for (id, test) in ids(&self.test_files[file], &found.tests).into_iter().zip(&found.tests) {
                let at = test.line.and_then(|line| definitions.iter().position(|it| it.lines.contains(&line)));
                let row = at.filter(|at| definitions[*at].is_table).map(|at| {
                    rows[at] += 1;
                    rows[at] - 1
                });
                let number = is_wanted(&id).then_some(self.places.len());
                self.test_files[file].tests.push((id.clone(), number));
                let Some(number) = number else { continue };
                let line = test.line.unwrap_or(1);
                let (line, last_line) = at.map_or((line, line), |at| definitions[at].lines.clone().into_inner());
                self.generated.extend(at.is_none().then_some(number));
                self.places.push([&[file], &test.place[..]].concat());
                self.collection.tests.push(SuiteTest {
                    id,
                    location: Location { path: path.clone(), line },
                    last_line,
                    row,
                });
            }
            self.number(file, &found);
            self.collection.probes.extend(&found.probes);
            let file = &mut self.test_files[file];
            (file.probes, file.fuel, file.took) = (found.probes, found.fuel, Duration::from_secs_f64(found.seconds));
        }
        self.collection.probes.sort_unstable();
        self.collection.probes.dedup();
        Ok(())
    }
}

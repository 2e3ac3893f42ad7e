//! Finding and loading files of tests, so that one which hangs or ends the VM costs only itself.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ecg_evidence::Location;
use ecg_lang::testing::{is_within, note_unmet, wanted};
use ecg_lang::{Death, LangError, SuitePlan, SuiteTest};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ExUnit, marks, request};
use crate::link::Request;

pub const WHOLE: &str = "the suite";

#[derive(Default)]
pub struct TestFile {
    pub path: String,
    /// The folder of its application, from the project's.
    pub root: String,
    /// The compiler's, each with its line.
    pub warnings: Vec<(u32, String)>,
    /// Whether it defines modules that other files may use.
    has_helpers: bool,
    /// In the present VM.
    pub is_loaded: bool,
}

/// How the worker knows a test.
pub struct Entry {
    pub module: String,
    pub name: String,
    pub file: usize,
    /// Whether it counts as asserting though it has no marks, as a doctest does.
    pub is_trusted: bool,
}

#[derive(Deserialize)]
struct Found {
    tests: Vec<Defined>,
    warnings: Vec<(u32, String)>,
    has_helpers: bool,
}

#[derive(Deserialize)]
struct Defined {
    module: String,
    name: String,
    line: u32,
}

/// The folder of the application in whose `test` folder a file lies.
pub fn root_of(path: &str) -> Option<&str> {
    if path.starts_with("test/") {
        return Some(".");
    }
    path.split_once("/test/").map(|it| it.0).filter(|it| it.strip_prefix("apps/").is_some_and(|it| !it.contains('/')))
}

pub fn is_guard(path: &str) -> bool {
    path.starts_with("test/guard/") || path.contains("/test/guard/")
}

impl ExUnit<'_> {
    fn load(&mut self, file: usize) -> Result<Result<Found, String>, LangError> {
        let (layout, TestFile { path, root, .. }) = (self.layout, &self.files[file]);
        let (source, compile) = (self.read(path), request("compile", &json!({"path": path, "root": root})));
        // Guards are loaded again and again, and do not depend on the conditions in which they are compiled.
        let is_kept = is_guard(path) && marks::only_defines(&source);
        let key = format!("tests-{}", blake3::keyed_hash(self.fingerprint.as_bytes(), source.text.as_bytes()));
        let link = self.link();
        let mut make = || link.fetch(&compile)?.inspect_err(|_| link.is_gone = true).map_err(Death::on_import);
        let beams = match if is_kept { layout.cached(&key, &mut make) } else { make().map(Arc::from) } {
            Err(LangError::Blocked { reason, .. }) => return Ok(Err(reason)),
            beams => beams?,
        };
        let found = link.call::<Found>(&Request::new("Ecg.Suite", "adopt", 1, |it| it.binary(&beams)))?;
        self.files[file].is_loaded = found.is_ok();
        Ok(found.map_err(|death| format!("it {}", death.why)))
    }

    fn is_up(&self) -> bool {
        self.vm.as_ref().is_some_and(|vm| !vm.link.is_gone)
    }

    /// Sees to it that a VM holds these tests. One that takes the place of another loads only what it needs.
    pub(super) fn ready(&mut self, tests: &[usize]) -> Result<Result<(), String>, LangError> {
        let is_new = !self.is_up();
        if is_new && let Err(why) = self.start()? {
            return Ok(Err(why));
        }
        let helpers = (0..self.files.len()).filter(|file| is_new && self.files[*file].has_helpers);
        let files = helpers.chain(tests.iter().map(|test| self.entries[*test].file));
        let missing: BTreeSet<usize> = files.filter(|file| !self.files[*file].is_loaded).collect();
        if !is_new && missing.is_empty() {
            return Ok(Ok(()));
        }
        if !is_new {
            self.meet(&[], super::Bout::default(), None)?;
        }
        for file in missing {
            if let Err(why) = self.load(file)? {
                return Ok(Err(why));
            }
        }
        self.link().order(&request("keep", &Value::Null)).map(Ok)
    }

    /// The first collection, which numbers the tests.
    pub(super) fn discover(&mut self) -> Result<(), LangError> {
        // As for `mix test`, `PATH:LINE` names the test that is written there.
        let by_line = |test: &String| {
            let (path, line) = test.rsplit_once(':').filter(|(path, _)| path.ends_with(".exs"))?;
            Some((path.to_owned(), line.parse::<u32>().ok()?))
        };
        let split = |test: &String| by_line(test).map_or((test.clone(), None), |(path, line)| (path, Some(line)));
        let (tests, lines): (Vec<String>, Vec<Option<u32>>) = self.plan.tests.iter().map(split).unzip();
        let wanted = wanted(self.layout.snapshot(), &SuitePlan { tests, ..self.plan.clone() })?;
        let is_near =
            |path: &str| wanted.is_empty() || wanted.iter().any(|it| is_within(path, it) || is_within(it, path));
        let paths = self.paths().into_iter().filter(|path| path.ends_with("_test.exs") && is_near(path));
        let file = |path: &str| Some(TestFile { root: root_of(path)?.into(), path: path.into(), ..Default::default() });
        self.files = paths.filter_map(file).collect();
        self.collect(&|test| {
            let holds = |line: u32| (test.location.line..=test.last_line).contains(&line);
            let names = |(it, line): (&String, &Option<u32>)| is_within(&test.id, it) && line.is_none_or(holds);
            wanted.is_empty() || wanted.iter().zip(&lines).any(names)
        })?;
        if self.collection.broken.iter().all(|(id, _)| id != WHOLE) {
            note_unmet(&mut self.collection, &wanted);
        }
        Ok(())
    }

    fn collect(&mut self, is_wanted: &dyn Fn(&SuiteTest) -> bool) -> Result<(), LangError> {
        if self.files.is_empty() && self.plan.targets.is_empty() {
            return Ok(());
        }
        self.layout.compiled(self.sandbox)?.whole()?;
        for file in 0..self.files.len().max(1) {
            let started = match file {
                0 => self.start()?.map(|probes| self.collection.probes = probes),
                _ if self.is_up() => Ok(()),
                _ => self.ready(&[])?,
            };
            if let Err(why) = started {
                self.collection.broken.push((WHOLE.to_owned(), why));
                return Ok(());
            }
            if file < self.files.len() {
                match self.load(file)? {
                    Ok(found) => self.number(file, found, is_wanted),
                    Err(why) => self.collection.broken.push((self.files[file].path.clone(), why)),
                }
            }
        }
        if self.is_up() { self.link().order(&request("keep", &Value::Null)) } else { Ok(()) }
    }

    fn number(&mut self, file: usize, found: Found, is_wanted: &dyn Fn(&SuiteTest) -> bool) {
        let path = self.files[file].path.clone();
        let definitions = marks::definitions(&self.read(&path));
        let (mut rows, mut ids) = (vec![0; definitions.len()], HashSet::new());
        for test in found.tests {
            let mut id = format!("{path}::{}", test.name.strip_prefix("test ").unwrap_or(&test.name));
            if !ids.insert(id.clone()) {
                id = format!("{id} ({})", test.module.trim_start_matches("Elixir."));
            }
            let at = definitions.iter().position(|it| it.lines.contains(&test.line));
            let row = at.filter(|at| definitions[*at].is_table).map(|at| {
                rows[at] += 1;
                rows[at] - 1
            });
            let (line, last_line) = at.map_or((test.line, test.line), |at| definitions[at].lines.clone().into_inner());
            let listed = SuiteTest { id, location: Location { path: path.clone(), line }, last_line, row };
            if is_wanted(&listed) {
                let is_trusted = at.is_none_or(|at| is_guard(&path) && definitions[at].asserts);
                self.entries.push(Entry { module: test.module, name: test.name, file, is_trusted });
                self.collection.tests.push(listed);
            }
        }
        (self.files[file].warnings, self.files[file].has_helpers) = (found.warnings, found.has_helpers);
    }
}

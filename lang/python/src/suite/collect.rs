//! Collecting tests, so that a file which hangs or ends the process costs only itself.

use std::collections::HashMap;
use std::path::Path;

use ecg_evidence::{Location, Probe};
use serde::Deserialize;
use serde_json::{Value, json};

use super::assertions::{self, ASSERTED};
use super::files::decoded;
use super::{PREPARED, PythonSuite};
use crate::link::Place;
use crate::source::Source;
use ecg_lang::{Build, LangError, Project, SuiteTest};

#[derive(Default)]
pub struct Collected {
    /// Whether the collected tests wait in the worker, to be forked. A fork would lose threads that they started.
    pub warm: bool,
    /// The worker's own number for each test.
    pub at: Vec<Option<usize>>,
    /// Every id that the runner found, wanted or not.
    pub ids: Vec<String>,
    pub fuel: u64,
    paths: Vec<String>,
    ignored: Vec<String>,
}

#[derive(Deserialize)]
enum Step {
    Entered(String),
    Broken(String, String),
}

#[derive(Default, Deserialize)]
pub struct Found {
    pub ids: Vec<String>,
    places: Vec<(String, u32, Option<usize>)>,
    probes: Vec<Probe>,
    fuel: u64,
    threads: bool,
}

pub struct Attempt {
    /// Or else where it stopped, if that is known, and why.
    pub found: Result<Found, (String, String)>,
    pub broken: Vec<(String, String)>,
}

/// Whether `name` is `wanted`, or lies inside it.
fn is_within(name: &str, wanted: &str) -> bool {
    let is_inside = |rest: &str| rest.is_empty() || rest.starts_with(['/', ':', '[', '.']);
    wanted == "." || name.strip_prefix(wanted).is_some_and(is_inside)
}

impl PythonSuite<'_> {
    /// Leaves the collected tests on top of the worker's forks, if it succeeds.
    pub(super) fn collect(&mut self, mutated: Value) -> Result<Attempt, LangError> {
        self.prepare()?;
        (self.collected.warm, self.mutation.shared) = (false, false);
        let Collected { paths, ignored, .. } = &self.collected;
        let instrumented = self.plan.build == Build::Instrumented;
        let is_wanted = |file: &&str| match paths.is_empty() {
            true => self.layout.is_test_module(file),
            false => paths.iter().any(|path| path == file || is_within(file, path) && self.layout.is_test_module(file)),
        };
        let mut files: Vec<_> = self.layout.code_files().filter(is_wanted).collect();
        let added = self.plan.overlay.iter().map(|(path, _)| path.as_str());
        files.extend(added.filter(|path| is_wanted(path) && !files.contains(path)).collect::<Vec<_>>());
        let request = json!({
            "step": "collect",
            "paths": paths,
            "files": files,
            "guards": crate::guards::FOLDER,
            "ignored": ignored,
            "instrumented": instrumented,
            "switching": instrumented && mutated.is_null(),
            "mutated": mutated,
        });
        let (steps, answer) = self.send::<Step, Result<Found, String>>(PREPARED, Place::Stay, request)?;
        let (mut entered, mut broken) = (String::new(), Vec::new());
        for step in steps {
            match step {
                Step::Entered(id) => entered = id,
                Step::Broken(id, reason) => broken.push((id, reason)),
            }
        }
        let found = answer.unwrap_or_else(|death| {
            Err(if death.stalled() { "it does not finish importing".to_owned() } else { format!("it {}", death.why) })
        });
        Ok(Attempt { found: found.map_err(|reason| (entered, reason)), broken })
    }

    /// The wanted tests as the runner spells them, and the paths to collect for them.
    fn wanted(&self) -> Result<(Vec<String>, Vec<String>), LangError> {
        let (mut wanted, mut paths, mut everything) = (Vec::new(), Vec::new(), false);
        for test in &self.plan.tests {
            let (path, rest) = test.split_at(test.find("::").unwrap_or(test.len()));
            let relative = Path::new(path).strip_prefix(self.layout.root()).unwrap_or(Path::new(path));
            let parts: Vec<_> = relative.iter().map(|part| part.to_string_lossy()).filter(|part| part != ".").collect();
            let path = if parts.is_empty() { ".".to_owned() } else { parts.join("/") };
            wanted.push(format!("{path}{rest}"));
            if self.layout.snapshot().root().join(&path).exists() || self.files.overlay.contains_key(&path) {
                paths.extend((!paths.contains(&path)).then_some(path));
            } else if path.contains('/') || path.ends_with(".py") {
                return Err(LangError::Usage {
                    message: format!("there is no `{path}` in the project"),
                    hint: Some("name a test file, a folder or a test's id, from the project's folder".to_owned()),
                });
            } else {
                everything = true;
            }
        }
        Ok((wanted, if everything { Vec::new() } else { paths }))
    }

    /// The first collection, which numbers the tests.
    pub(super) fn discover(&mut self) -> Result<(), LangError> {
        let (wanted, paths) = self.wanted()?;
        self.collected.paths = paths;
        let found = loop {
            let Attempt { found, broken } = self.collect(Value::Null)?;
            match found {
                Ok(found) => {
                    self.collection.broken.extend(broken);
                    break found;
                }
                Err((id, reason)) if id.is_empty() || self.collected.ignored.contains(&id) => {
                    self.collection.broken.push(("the suite".to_owned(), reason));
                    return Ok(());
                }
                Err((id, reason)) => {
                    self.collected.ignored.push(id.clone());
                    self.collection.broken.push((id, reason));
                }
            }
        };
        let mut sources: HashMap<&str, Source> = HashMap::new();
        let mut unmet: Vec<&String> = wanted.iter().collect();
        for (at, (id, (path, line, row))) in found.ids.iter().zip(&found.places).enumerate() {
            let names = |wanted: &String| is_within(id, wanted) || is_within(path, wanted);
            if !wanted.is_empty() && !wanted.iter().any(names) {
                continue;
            }
            unmet.retain(|wanted| !names(wanted));
            let source = sources.entry(path).or_insert_with(|| {
                let text = self.files.overlay.get(path).cloned().or_else(|| self.layout.source(path));
                Source::parse(path, decoded(&text.unwrap_or_default()), 0)
            });
            let last_line = assertions::last_line(&source.body, source, *line).unwrap_or(*line);
            let location = Location { path: path.clone(), line: *line };
            self.collection.tests.push(SuiteTest { id: id.clone(), location, last_line, row: *row });
            self.collected.at.push(Some(at));
        }
        let broken = &mut self.collection.broken;
        unmet.retain(|wanted| !broken.iter().any(|(id, _)| is_within(id, wanted) || is_within(wanted, id)));
        broken.extend(unmet.into_iter().map(|wanted| (wanted.clone(), "it names no test".to_owned())));
        self.collection.probes = found.probes.iter().copied().filter(|probe| *probe != ASSERTED).collect();
        self.collection.probes.sort_unstable();
        (self.collected.warm, self.collected.fuel) = (!found.threads, found.fuel);
        self.collected.ids = found.ids;
        Ok(())
    }

    pub(super) fn collect_again(&mut self) -> Result<(), LangError> {
        let found = self.collect(Value::Null)?.found.map_err(|(_, reason)| LangError::Blocked {
            reason: format!("the tests could not be collected again: {reason}"),
            hint: None,
        })?;
        self.collected.at = self.numbers(&found.ids);
        self.collected.warm = !found.threads;
        Ok(())
    }

    /// Where each test is among `ids`.
    pub(super) fn numbers(&self, ids: &[String]) -> Vec<Option<usize>> {
        let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
        ids.iter().enumerate().rev().for_each(|(at, id)| places.entry(id).or_default().push(at));
        self.collection.tests.iter().map(|test| places.get_mut(test.id.as_str())?.pop()).collect()
    }
}

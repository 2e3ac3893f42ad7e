//! Runs a file's guards, mends those that fail, and repeats until the file holds in other worlds too.

use std::collections::BTreeMap;

use ecg_evidence::Conditions;
use ecg_lang::writing::text::with_line_ends_of;
use ecg_lang::{Build, Course, Followed, Guarded, LangError, Liberty, Suite, SuitePlan, TestEnd, TestRun};
use ecg_sandbox::Sandbox;
use oxc::allocator::Allocator;
use oxc::ast_visit::Visit;

use super::Tests;
use super::contents::{Contents, Found, edited, range, source};
use super::file::{self, Used};
use super::imports::{Binding, Import};
use super::repin::{self, Stop};
use super::writer::{Purpose, Writer};
use crate::layout::Format;
use crate::suite::NodeSuite;

/// A round mends one assertion of each test.
const MOST_ROUNDS: usize = 16;
/// Besides the one in which the values were seen.
const WORLDS: u32 = 2;

/// By title, each with its id. `Err` says why the file does not load.
type Run = Result<BTreeMap<String, (String, TestRun)>, String>;

struct Follower<'a> {
    tests: &'a Tests,
    sandbox: &'a Sandbox,
    file: &'a Guarded,
    original: String,
    followed: Followed,
}

pub fn follow(tests: &Tests, sandbox: &Sandbox, file: &Guarded) -> Result<Followed, LangError> {
    let followed = Followed { text: file.text.clone(), only_fixed: file.text.clone(), ..Followed::default() };
    let mut follower = Follower { tests, sandbox, file, original: source("", &file.text).text, followed };
    let first = follower.run(&follower.original, Conditions::baseline())?;
    if first.as_ref().is_ok_and(|all| all.values().all(|(_, run)| !run.end.is_red())) {
        return Ok(follower.followed);
    }
    follower.note_gone(first.err().as_deref());
    follower.settle()
}

fn brief(error: &str) -> String {
    let lines = error.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.take(3).collect::<Vec<_>>().join(" ").chars().take(200).collect()
}

fn problem(run: &TestRun) -> Option<String> {
    match (&run.end, run.effects.iter().find(|effect| effect.is_blocked())) {
        (_, Some(effect)) => Some(format!("it now {effect}, which a guard must not do outside the sandbox")),
        (TestEnd::Failed(why) | TestEnd::Died(why), _) => {
            Some(Stop::of(why).map_or_else(|| brief(why), |stop| brief(&stop.text)))
        }
        (TestEnd::Hung, _) => Some("it does not finish".to_owned()),
        _ => None,
    }
}

/// The edits that make it a plain test. The comment that gave the reason goes too.
fn unmarking(text: &str, test: &Found) -> Vec<repin::Edit> {
    let before = text[..test.statement.start as usize].trim_end_matches(' ');
    let above = before
        .split_inclusive('\n')
        .next_back()
        .filter(|it| ["// bug-", "// change-"].iter().any(|id| it.trim_start().starts_with(id)));
    let comment = above.map(|line| before.len() - line.len()..before.len());
    test.mark.iter().map(|span| range(*span)).chain(comment).map(|place| (place, String::new())).collect()
}

impl Follower<'_> {
    fn run(&self, text: &str, conditions: Conditions) -> Result<Run, LangError> {
        let path = &self.file.path;
        let overlay = vec![(path.clone(), text.to_owned())];
        let plan =
            SuitePlan { tests: vec![path.clone()], targets: Vec::new(), conditions, build: Build::Plain, overlay };
        let mut suite = NodeSuite::open(&self.tests.layout, self.sandbox, &plan)?;
        let collection = suite.collection().clone();
        if let Some((_, why)) = collection.broken.first() {
            return Ok(Err(why.clone()));
        }
        let runs = suite.run(&Vec::from_iter(0..collection.tests.len()))?;
        let title = |id: &str| id.split_once("::").and_then(|(_, it)| it.rsplit(" > ").next()).unwrap_or(id).to_owned();
        Ok(Ok(collection.tests.into_iter().zip(runs).map(|(test, run)| (title(&test.id), (test.id, run))).collect()))
    }

    /// Notes the tests that use a module or a name of the project's that is no longer there.
    fn note_gone(&mut self, unloadable: Option<&str>) {
        let (source, allocator) = (source("", &self.original), Allocator::default());
        let Ok(contents) = Contents::read(&source, &allocator) else { return };
        let from = self.tests.layout.snapshot().root().join(&self.file.path);
        let why = |(specifier, binding): &Import| {
            let file = match self.tests.layout.resolve(&from, specifier, Format::Module) {
                Ok(file) => file?,
                Err(_) => return specifier.starts_with('.').then(|| format!("{specifier} is gone")),
            };
            let Binding::Named(name) = binding else { return None };
            let text = std::fs::read_to_string(file).ok().filter(|_| specifier.starts_with('.'))?;
            let passes_on = text.contains("export *") || text.contains("require(");
            let is_named = text.split(|it: char| !it.is_alphanumeric() && !"_$".contains(it)).any(|word| word == name);
            let is_missed = unloadable.is_some_and(|why| why.contains("export") && why.contains(&format!("'{name}'")));
            (is_missed || !passes_on && !is_named).then(|| format!("{specifier}:{name} is gone"))
        };
        let gone: Vec<_> = contents.locals().filter_map(|(import, local)| Some((local, why(import)?))).collect();
        for test in &contents.tests {
            let mut used = Used::default();
            used.visit_expression(test.function);
            if let Some((_, reason)) = gone.iter().find(|(local, _)| used.0.contains(*local)) {
                let course = match self.file.tests.get(&test.title) {
                    None | Some(Liberty::None) => Course::Left(format!("a person wrote or edited it, and {reason}")),
                    _ => Course::Gone(reason.clone()),
                };
                self.followed.courses.insert(test.title.clone(), course);
            }
        }
    }

    /// Starts over whenever a test that was changed turns out to be one that must be left.
    fn settle(mut self) -> Result<Followed, LangError> {
        loop {
            self.followed.text = self.original.clone();
            self.followed.courses.retain(|_, course| matches!(course, Course::Left(_) | Course::Gone(_)));
            if self.followed.courses.contains_key("") {
                self.followed.courses.retain(|_, course| matches!(course, Course::Left(_)));
                break;
            }
            if self.mend()? && self.verify()? {
                break;
            }
        }
        let (source, allocator) = (source("", &self.original), Allocator::default());
        let all = Contents::read(&source, &allocator).unwrap_or_default().tests;
        let fixed = all.iter().filter(|test| self.followed.courses.get(&test.title) == Some(&Course::Fixed));
        let only_fixed = edited(&self.original, fixed.flat_map(|test| unmarking(&self.original, test)).collect());
        let only_fixed = file::tidied(&self.original, only_fixed).unwrap_or_else(|_| self.original.clone());
        let [text, only_fixed] = [&self.followed.text, &only_fixed].map(|text| {
            if *text == self.original { self.file.text.clone() } else { with_line_ends_of(&self.file.text, text) }
        });
        Ok(Followed { text, only_fixed, ..self.followed })
    }

    /// Returns whether the text can be kept, which it cannot if it holds a change to that test.
    fn give_up(&mut self, title: &str, course: Course) -> bool {
        let is_left = matches!(course, Course::Left(_));
        let earlier = self.followed.courses.insert(title.to_owned(), course);
        is_left && !title.is_empty() && !matches!(earlier, Some(Course::Fixed | Course::Repinned))
    }

    fn mend(&mut self) -> Result<bool, LangError> {
        let gone = self.followed.courses.iter().filter(|(_, course)| matches!(course, Course::Gone(_)));
        let mut next = file::without(&self.original, &gone.map(|(title, _)| title.as_str()).collect::<Vec<_>>());
        for round in 0.. {
            let text = match next {
                Ok(text) => text,
                Err(why) => return Ok(self.give_up("", Course::Left(why))),
            };
            self.followed.text.clone_from(&text);
            let (source, allocator) = (source("", &text), Allocator::default());
            let contents = Contents::read(&source, &allocator).unwrap_or_default();
            let is_free =
                |test: &&Found| test.mark.is_empty() && self.file.tests.get(&test.title) == Some(&Liberty::Repin);
            if contents.tests.is_empty() {
                break;
            }
            let runs = match self
                .run(&repin::watched(&text, contents.tests.iter().filter(is_free)), Conditions::baseline())?
            {
                Ok(runs) => runs,
                Err(why) => {
                    return Ok(self.give_up("", Course::Left(format!("its runner cannot load it: {}", brief(&why)))));
                }
            };
            let (manner, mut imports) = (self.tests.manner_of(&self.file.path, &text), contents.names());
            let mut writer = Writer::new(self.tests, manner, Purpose::Test, &mut imports);
            writer.meets_clones = self.file.modules.iter().any(|module| self.tests.module(module).gives_clones);
            let (mut edits, mut is_kept) = (Vec::new(), true);
            for (title, (_, run)) in runs.iter().filter(|(_, (_, run))| run.end.is_red()) {
                if matches!(self.followed.courses.get(title), Some(Course::Left(_))) {
                    continue;
                }
                let (error, left) = (problem(run).unwrap_or_default(), |reason| Err(Course::Left(reason)));
                let outcome = match (self.file.tests.get(title), contents.test(title), &run.end) {
                    (None, ..) => left(format!("a person wrote it: {error}")),
                    (Some(Liberty::None), ..) | (_, None, _) => left(format!("a person edited it: {error}")),
                    (_, Some(test), TestEnd::Failed(_)) if !test.mark.is_empty() => {
                        Ok((unmarking(&text, test), Course::Fixed))
                    }
                    (Some(Liberty::Unmark), ..) => left(format!("it guards against a bug: {error}")),
                    _ if round >= MOST_ROUNDS => left(format!("its result is not steady: {error}")),
                    (_, Some(test), TestEnd::Failed(why)) if !run.effects.iter().any(|it| it.is_blocked()) => {
                        match Stop::of(why) {
                            Some(stop) => repin::rewrite(&mut writer, &text, test, &stop)
                                .map(|edit| (vec![edit], Course::Repinned)),
                            None => left(error),
                        }
                    }
                    _ => left(error),
                };
                match outcome {
                    Ok((more, course)) => {
                        edits.extend(more);
                        self.followed.courses.entry(title.clone()).or_insert(course);
                    }
                    Err(course) => is_kept &= self.give_up(title, course),
                }
            }
            if !is_kept || edits.is_empty() {
                return Ok(is_kept);
            }
            let helpers = writer.helpers;
            next = file::completed(&edited(&text, edits), imports, &helpers, manner)
                .and_then(|it| file::tidied(&text, it));
        }
        Ok(true)
    }

    /// Runs the very text that would be written.
    fn verify(&mut self) -> Result<bool, LangError> {
        let is_changed = |course: &Course| matches!(course, Course::Fixed | Course::Repinned);
        for world in 1..=if self.followed.courses.values().any(is_changed) { WORLDS } else { 0 } {
            let runs = match self.run(&self.followed.text, Conditions::varied(world))? {
                Ok(runs) => runs,
                Err(why) => {
                    return Ok(
                        self.give_up("", Course::Left(format!("its runner cannot load its new text: {}", brief(&why))))
                    );
                }
            };
            let mut is_kept = true;
            for (title, (id, run)) in runs {
                if let Some(why) = problem(&run).filter(|_| self.followed.courses.get(&title).is_some_and(is_changed)) {
                    is_kept &= self.give_up(&title, Course::Left(format!("its new result does not hold: {why}")));
                }
                self.followed.ids.insert((title, None), id);
            }
            if !is_kept {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

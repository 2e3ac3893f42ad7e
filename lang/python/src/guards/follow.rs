//! Runs a file's guards, mends those that fail, and repeats until the file holds in other worlds too.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ecg_evidence::{Conditions, Effect, Value};
use ecg_sandbox::Sandbox;
use ruff_python_ast::visitor::Visitor;
use serde::Deserialize;
use serde_json::json;

use super::classes;
use super::dialect::Dialect;
use super::file::Existing;
use super::imports::{Import, top_level};
use super::repin::{self, Repin, Stop};
use super::splice::{self, Parts};
use super::{DEADLINE, FOLDER, Pytest};
use crate::failure::{Raised, failure};
use crate::link::{Ask, Link};
use crate::source::Source;
use ecg_lang::{Course, Followed, Guarded, LangError, Liberty};

/// A round mends one assertion of each test.
const MOST_ROUNDS: usize = 16;
/// Besides the one in which the values were seen.
const WORLDS: u32 = 3;

#[derive(Default, Deserialize)]
struct Run {
    tests: Vec<Ran>,
    broken: BTreeMap<String, String>,
    gone: Vec<Import>,
}

#[derive(Deserialize)]
struct Ran {
    path: String,
    name: String,
    row: Option<usize>,
    id: String,
    #[serde(default)]
    fixed: bool,
    #[serde(default)]
    effects: Vec<Effect>,
    #[serde(rename = "Unfit")]
    error: Option<String>,
    stop: Option<Stopped>,
}

#[derive(Deserialize)]
struct Stopped {
    line: u32,
    raised: serde_json::Value,
    seen: Vec<Value>,
}

struct Follower<'a> {
    pytest: &'a Pytest,
    sandbox: &'a Sandbox,
    file: &'a Guarded,
    original: String,
    /// The project's files: the path as in a `Location`, and where the worker finds it.
    own: Vec<(String, PathBuf)>,
    followed: Followed,
}

pub fn follow(pytest: &Pytest, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
    let mut link = Link::start(sandbox, &pytest.layout, &Conditions::baseline())?;
    let mut first = Run::default();
    for dialect in [Dialect::Pytest, Dialect::Unittest] {
        let own = files.iter().filter(|file| pytest.dialect(Some(&file.text)) == dialect);
        let texts: BTreeMap<_, _> = own.map(|file| (file.path.as_str(), file.text.as_str())).collect();
        if !texts.is_empty() {
            let run = run(pytest, &mut link, json!({"together": true, "own": [], "imports": []}), texts, dialect)?;
            first.tests.extend(run.tests);
            first.broken.extend(run.broken);
        }
    }
    let mut all = Vec::new();
    for file in files {
        let fails = |test: &Ran| test.path == file.path && (test.fixed || test.error.is_some());
        let mut followed = Followed { text: file.text.clone(), only_fixed: file.text.clone(), ..Followed::default() };
        if first.broken.contains_key(&file.path) || first.tests.iter().any(fails) {
            let own = file.modules.iter().flat_map(|module| pytest.layout.own_files(module)).collect();
            let original = file.text.replace("\r\n", "\n");
            followed = Follower { pytest, sandbox, file, original, own, followed }.settle(&mut link)?;
        }
        all.push(followed);
    }
    Ok(all)
}

fn run(
    pytest: &Pytest,
    link: &mut impl Ask,
    mut request: serde_json::Value,
    files: BTreeMap<&str, &str>,
    dialect: Dialect,
) -> Result<Run, LangError> {
    request["root"] = json!(pytest.layout.snapshot().root().to_string_lossy());
    request["folder"] = json!(FOLDER);
    request["files"] = json!(files);
    request["runner"] = json!(dialect.name());
    let answer: Result<Run, String> = serde_json::from_value(link.ask("follow", request, DEADLINE)?)
        .map_err(|error| LangError::Worker(error.to_string()))?;
    answer.map_err(|why| LangError::Usage {
        message: format!("{} does not run the guards: {why}", dialect.name()),
        hint: Some(format!(
            "install the project's test dependencies, and check that `{}` starts",
            pytest.command_for(dialect)
        )),
    })
}

impl Follower<'_> {
    /// Starts over whenever a test that was changed turns out to be one that must be left.
    fn settle(mut self, link: &mut impl Ask) -> Result<Followed, LangError> {
        loop {
            self.followed.text = self.original.clone();
            self.followed.split.clear();
            self.followed.courses.retain(|_, course| matches!(course, Course::Left(_) | Course::Gone(_)));
            if self.followed.courses.contains_key("") || self.mend(link)? && self.verify()? {
                break;
            }
        }
        if self.followed.courses.contains_key("") {
            self.followed.courses.retain(|_, course| matches!(course, Course::Left(_)));
        }
        let source = splice::parse(&self.original);
        let fixed = self.followed.courses.iter().filter(|(_, course)| **course == Course::Fixed);
        let marks = fixed.filter_map(|(name, _)| splice::unmarking(&source, splice::function(&source, name)?));
        let only_fixed = splice::apply(&self.original, marks.collect());
        let only_fixed = splice::tidied(&self.original, &only_fixed, self.pytest.style());
        let [text, only_fixed] = [&self.followed.text, &only_fixed].map(|text| {
            if *text == self.original {
                self.file.text.clone()
            } else {
                splice::with_line_ends_of(&self.file.text, text)
            }
        });
        Ok(Followed { text, only_fixed, ..self.followed })
    }

    fn run(&self, link: &mut impl Ask, text: &str, together: bool) -> Result<Run, LangError> {
        let imports = Existing::read(text).unwrap_or_default().imports.locals;
        let is_own = |import: &&Import| self.file.modules.iter().any(|it| top_level(it) == top_level(&import.0));
        let imports: Vec<_> = imports.keys().filter(is_own).collect();
        let own: Vec<_> = self.own.iter().map(|(_, path)| path.to_string_lossy()).collect();
        let request = json!({"together": together, "own": own, "imports": imports});
        run(self.pytest, link, request, [(self.file.path.as_str(), text)].into(), self.dialect())
    }

    fn dialect(&self) -> Dialect {
        self.pytest.dialect(Some(&self.original))
    }

    /// The test of the original file that this one is, or came from.
    fn origin(&self, name: &str) -> String {
        self.followed.split.get(name).map_or(name, String::as_str).to_owned()
    }

    fn is_left(&self, name: &str) -> bool {
        matches!(self.followed.courses.get(&self.origin(name)), Some(Course::Left(_)))
    }

    /// Returns whether the text can be kept, which it cannot if it holds a change to that test.
    fn give_up(&mut self, name: &str, course: Course) -> bool {
        let earlier = self.followed.courses.insert(self.origin(name), course);
        !name.is_empty() && !matches!(earlier, Some(Course::Fixed | Course::Repinned))
    }

    fn mend(&mut self, link: &mut impl Ask) -> Result<bool, LangError> {
        let style = self.pytest.style();
        for round in 0.. {
            let gone = self.followed.courses.iter().filter(|(_, course)| matches!(course, Course::Gone(_)));
            let source = splice::parse(&self.followed.text);
            let gone = gone.filter_map(|(name, _)| Some(splice::removal(&source, splice::function(&source, name)?)));
            let text = splice::tidied(&self.original, &splice::apply(&source.text, gone.collect()), style);
            let source = splice::parse(&text);
            self.followed.text = text;
            let run = self.run(link, &repin::watched(&source), false)?;
            if let Some(error) = run.broken.get(&self.file.path) {
                if round < MOST_ROUNDS && self.drop_gone(&source, &run.gone) {
                    continue;
                }
                return Ok(self.give_up("", Course::Left(format!("{} cannot load it: {error}", self.dialect().name()))));
            }
            let mut failing = BTreeMap::<_, Vec<_>>::new();
            for test in run.tests.into_iter().filter(|it| (it.fixed || it.error.is_some()) && !self.is_left(&it.name)) {
                failing.entry(test.name.clone()).or_default().push(test);
            }
            if failing.is_empty() {
                break;
            }
            let mut imports = Existing::read(&source.text).unwrap_or_default().imports;
            let (mut edits, mut is_kept) = (Vec::new(), true);
            for (name, rows) in failing {
                let origin = self.origin(&name);
                let liberty = self.file.tests.get(&origin).copied();
                let error = rows[0].error.clone().unwrap_or_else(|| "it passes, so remove its mark".to_owned());
                let outcome = match (liberty, splice::function(&source, &name)) {
                    (None, _) => Err(Course::Left(format!("a person wrote it: {error}"))),
                    (Some(Liberty::None), _) | (_, None) => Err(Course::Left(format!("a person edited it: {error}"))),
                    (_, Some(test)) if rows.iter().all(|row| row.fixed) => {
                        splice::unmarking(&source, test).map(|edit| (edit, Course::Fixed)).ok_or(Course::Left(error))
                    }
                    (Some(Liberty::Unmark), _) => Err(Course::Left(format!("it guards against a bug: {error}"))),
                    _ if round >= MOST_ROUNDS => Err(Course::Left(format!("its result is not steady: {error}"))),
                    (_, Some(test)) => {
                        rows.into_iter().map(|row| self.stop(row)).collect::<Result<Vec<_>, _>>().and_then(|stops| {
                            let parameters = &self.pytest.parameters;
                            let (text, new) =
                                Repin { source: &source, test, imports: &mut imports, parameters }.rewrite(&stops)?;
                            self.followed.split.extend(new.into_iter().map(|name| (name, origin.clone())));
                            let text = match self.dialect() {
                                Dialect::Pytest => style.format(&text),
                                Dialect::Unittest => classes::restated(&text, style),
                            };
                            Ok(((splice::lines(&source, test.range), text), Course::Repinned))
                        })
                    }
                };
                match outcome {
                    Ok((edit, course)) => {
                        edits.push(edit);
                        self.followed.courses.entry(origin).or_insert(course);
                    }
                    Err(course) => is_kept &= self.give_up(&name, course),
                }
            }
            if !is_kept {
                return Ok(false);
            }
            if self.dialect() == Dialect::Unittest {
                imports.locals.remove(&("pytest".to_owned(), None));
            }
            self.followed.text = Existing::importing(&splice::apply(&source.text, edits), imports, style);
        }
        Ok(true)
    }

    fn stop(&self, test: Ran) -> Result<Stop, Course> {
        if let Some(effect) = test.effects.first() {
            return Err(Course::Left(harm(effect)));
        }
        let unknown = || Course::Left(test.error.clone().unwrap_or_default());
        let Stopped { line, raised, mut seen } = test.stop.ok_or_else(unknown)?;
        let is_own = raised["frames"].as_array().is_some_and(Vec::is_empty);
        let raised: Raised = serde_json::from_value(raised).map_err(|_| unknown())?;
        let lookup = |file: &str| {
            let (path, place) = self.own.iter().find(|(_, place)| place.as_os_str() == file)?;
            Some(Arc::new(Source::parse(path, std::fs::read_to_string(place).ok()?, 0)))
        };
        Ok(Stop { row: test.row, line, failure: failure(raised, &lookup), is_own, seen: seen.pop() })
    }

    /// Notes the tests that use an import which is gone. Returns whether the file may load without them.
    fn drop_gone(&mut self, source: &Source, gone: &[Import]) -> bool {
        let locals = Existing::read(&source.text).unwrap_or_default().imports.locals;
        let gone: Vec<_> = gone.iter().filter_map(|import| Some((import, locals.get(import)?))).collect();
        for test in splice::functions(source) {
            let mut parts = Parts::of(&test.body);
            test.decorator_list.iter().for_each(|decorator| parts.visit_decorator(decorator));
            let Some(((module, member), _)) = gone.iter().find(|(_, it)| !parts.uses(it).is_empty()) else { continue };
            let reason = format!("{module}{} is gone", member.as_ref().map(|it| format!(":{it}")).unwrap_or_default());
            if self.file.tests.get(test.name.as_str()).is_none_or(|liberty| *liberty == Liberty::None) {
                self.give_up(&test.name, Course::Left(format!("a person wrote or edited it, and {reason}")));
                return false;
            }
            self.give_up(&test.name, Course::Gone(reason));
        }
        let locals: BTreeSet<_> = gone.iter().map(|(_, local)| (*local).clone()).collect();
        self.followed.text = splice::without_imports(source, &locals, self.pytest.style());
        !gone.is_empty()
    }

    /// Runs the very text that would be written: each test alone, then all in one process.
    fn verify(&mut self) -> Result<bool, LangError> {
        for world in (1..=WORLDS).filter(|_| self.followed.text != self.original).collect::<Vec<_>>() {
            let mut link = Link::start(self.sandbox, &self.pytest.layout, &Conditions::varied(world))?;
            let run = self.run(&mut link, &self.followed.text, world > 1)?;
            if let Some(error) = run.broken.get(&self.file.path) {
                return Ok(self.give_up(
                    "",
                    Course::Left(format!("{} cannot load its new text: {error}", self.dialect().name())),
                ));
            }
            let mut is_kept = true;
            for test in run.tests {
                self.followed.ids.insert((test.name.clone(), test.row), format!("{}::{}", test.path, test.id));
                let course = self.followed.courses.get(&self.origin(&test.name));
                let unsteady = test.error.map(|error| format!("its new result is not steady: {error}"));
                if let (Some(Course::Fixed | Course::Repinned), Some(reason)) =
                    (course, test.effects.first().map(harm).or(unsteady))
                {
                    is_kept &= self.give_up(&test.name, Course::Left(reason));
                }
            }
            if !is_kept {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn harm(effect: &Effect) -> String {
    format!("it now {effect}, which a guard must not do outside the sandbox")
}

//! Runs the files' guards, mends those that fail, and checks the result in other worlds. All files share each run.

use std::collections::BTreeMap;

use ecg_evidence::Conditions;
use ecg_lang::edit::edited;
use ecg_lang::testing::brief;
use ecg_lang::writing::text::with_line_ends_of;
use ecg_lang::{Build, Course, Followed, Guarded, Guards, LangError, Liberty, SuitePlan, TestEnd, TestRun};
use ecg_sandbox::Sandbox;
use tree_sitter::Node;

use super::Tests;
use super::contents::{self, Contents, Found, arguments, called, source};
use crate::source::Source;
use crate::suite;

/// A round mends one assertion of each test.
const MOST_ROUNDS: usize = 16;
/// Besides the one in which the values were seen.
const WORLDS: u32 = 2;
/// Stands before the number of an assertion that failed, and the bytes of the value that it met.
const SEEN: &str = "ecg-seen ";

/// By name, each with its id. `Err` says why the file does not load.
type Run = Result<BTreeMap<String, (String, TestRun)>, String>;

/// What is to be done to one file.
#[derive(Default)]
struct Plan {
    courses: BTreeMap<String, Course>,
    /// New expected values, by the test and the number of its statement.
    values: BTreeMap<(String, usize), String>,
}

/// The two sides of `assert actual == expected`.
fn sides<'a>(source: &Source, statement: Node<'a>) -> Option<(Node<'a>, Node<'a>)> {
    let claim = *arguments(statement).first().filter(|_| called(source, statement) == "assert")?;
    claim.child_by_field_name("operator").filter(|it| source.text_of(*it) == "==")?;
    Some((claim.child_by_field_name("left")?, claim.child_by_field_name("right")?))
}

fn seen(failure: &str) -> Option<(usize, String)> {
    let mut words = failure.split_once(SEEN)?.1.split_whitespace();
    let (number, digits) = (words.next()?.parse().ok()?, words.next()?.strip_suffix(';')?);
    let bytes = (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(digits.get(at..at + 2)?, 16).ok());
    Some((number, String::from_utf8(bytes.collect::<Option<_>>()?).ok()?))
}

impl Plan {
    fn names(&self, is_wanted: fn(&Course) -> bool) -> Vec<&str> {
        self.courses.iter().filter(|(_, course)| is_wanted(course)).map(|(name, _)| name.as_str()).collect()
    }

    /// If `is_watched`, an assertion that may follow the code tells what it met when it fails.
    fn text(&self, file: &Guarded, is_watched: bool) -> Result<String, String> {
        let source = source(&file.text);
        let (contents, mut edits) = (Contents::read(&source)?, Vec::new());
        let is_free = |test: &&Found| {
            test.mark.is_none()
                && file.tests.get(&test.name) == Some(&Liberty::Repin)
                && self.courses.get(&test.name).is_none_or(|it| *it == Course::Repinned)
        };
        for test in contents.tests.iter().filter(is_free) {
            for (at, statement) in test.statements.iter().enumerate() {
                let Some((left, right)) = sides(&source, *statement) else { continue };
                let wrapper = Some(called(&source, right)).filter(|it| ["Enum.sort", "unordered"].contains(it));
                let new = self.values.get(&(test.name.clone(), at));
                let new = new.map(|value| wrapper.map_or(value.clone(), |it| format!("{it}({value})")));
                let (actual, expected) = (source.text_of(left), new.as_deref().unwrap_or(source.text_of(right)));
                if is_watched {
                    let shown = "inspect(&1, limit: :infinity, printable_limit: :infinity, charlists: :as_lists)";
                    let tell = format!("flunk(\"{SEEN}{at} \" <> Base.encode16({shown}) <> \";\")");
                    let check = format!("(fn expected -> &(&1 == expected or {tell}) end).({expected}).({actual})");
                    edits.push((statement.byte_range(), check));
                } else {
                    edits.extend(new.map(|new| (right.byte_range(), new)));
                }
            }
        }
        let text = contents::unmarked(&edited(&source.text, edits), &self.names(|it| *it == Course::Fixed))?;
        contents::without(&text, &self.names(|it| matches!(it, Course::Gone(_))))
    }

    /// Takes in a run. Returns whether there is a new text to try. One that `is_final` may only give tests up.
    fn learn(&mut self, file: &Guarded, run: Run, is_final: bool) -> bool {
        let runs = match run {
            Ok(runs) => runs,
            Err(why) => {
                self.courses.retain(|_, course| matches!(course, Course::Left(_)));
                self.courses.insert(String::new(), Course::Left(format!("ExUnit cannot load it: {}", brief(&why))));
                return false;
            }
        };
        let mut is_changed = false;
        for (name, (_, run)) in runs {
            let blocked = run.effects.iter().find(|it| it.is_blocked());
            let earlier = self.courses.get(&name);
            let why = match (&run.end, blocked) {
                _ if matches!(earlier, Some(Course::Left(_))) || earlier.is_none() && !run.end.is_red() => continue,
                (_, Some(effect)) => format!("it now {effect}, which a guard must not do outside the sandbox"),
                (TestEnd::Failed(why) | TestEnd::Died(why), _) => why.clone(),
                (TestEnd::Hung, _) => "it does not finish".to_owned(),
                _ => continue,
            };
            let value = seen(&why).filter(|(_, value)| !source(value).root().has_error() && !is_opaque(value));
            let error = seen(&why).map_or_else(|| brief(&why), |(_, value)| brief(&format!("it now gives {value}")));
            let gone = missing(&why, &file.text);
            let course = match (file.tests.get(&name), value) {
                (None, _) => Course::Left(format!("a person wrote it: {error}")),
                (Some(Liberty::None), _) => Course::Left(format!("a person edited it: {error}")),
                _ if is_final => Course::Left(format!("its new result does not hold: {error}")),
                _ if why.contains("XPASS") => Course::Fixed,
                _ if gone.is_some() => Course::Gone(format!("{} is gone", gone.unwrap_or_default())),
                (Some(Liberty::Unmark), _) => Course::Left(format!("it guards against a bug: {error}")),
                (_, Some((at, _))) if self.values.contains_key(&(name.clone(), at)) => {
                    Course::Left(format!("its result is not steady: {error}"))
                }
                (_, Some((at, value))) => {
                    self.values.insert((name.clone(), at), value);
                    Course::Repinned
                }
                _ => Course::Left(error),
            };
            is_changed |= course == Course::Repinned;
            self.courses.insert(name, course);
        }
        is_changed
    }
}

/// Whether `inspect` showed something that cannot be typed in, such as `#PID<0.1.0>`, which parses as a comment.
fn is_opaque(value: &str) -> bool {
    let source = source(value);
    let mut open = vec![source.root()];
    while let Some(node) = open.pop() {
        if node.kind() == "comment" {
            return true;
        }
        open.extend(node.children(&mut node.walk()));
    }
    false
}

/// The function that a failure says is undefined, if the file itself calls it.
fn missing<'a>(failure: &'a str, text: &str) -> Option<&'a str> {
    let function = failure.split_once(" is undefined")?.0.rsplit(' ').next()?;
    let (name, _) = function.rsplit_once('/')?;
    let is_start = name.strip_suffix(".child_spec").is_some_and(|module| text.contains(&format!("{{{module},")));
    (is_start || text.contains(&format!("{name}("))).then_some(function)
}

fn run(
    tests: &Tests,
    sandbox: &Sandbox,
    overlay: Vec<(String, String)>,
    conditions: Conditions,
) -> Result<Vec<Run>, LangError> {
    if overlay.is_empty() {
        return Ok(Vec::new());
    }
    let paths = overlay.iter().map(|(path, _)| path.clone()).collect();
    let plan = SuitePlan { tests: paths, targets: Vec::new(), conditions, build: Build::Plain, overlay };
    let mut suite = suite::open(&tests.layout, sandbox, &plan)?;
    let collection = suite.collection().clone();
    let runs = suite.run(&Vec::from_iter(0..collection.tests.len()))?;
    let of = |(path, text): &(String, String)| {
        let prints = tests.fingerprints(path, text);
        if let Some((_, why)) = collection
            .broken
            .iter()
            .find(|(id, _)| id == path && (!prints.is_empty() || source(text).root().has_error()))
        {
            return Err(why.clone());
        }
        let own = collection.tests.iter().zip(&runs).filter(|(test, _)| test.location.path == *path);
        let named = own.map(|(test, run)| {
            let print = prints.iter().find(|it| it.lines.contains(&test.location.line));
            (print.map_or(&test.id, |it| &it.name).clone(), (test.id.clone(), run.clone()))
        });
        Ok(named.collect())
    };
    Ok(plan.overlay.iter().map(of).collect())
}

pub fn follow(tests: &Tests, sandbox: &Sandbox, files: &[Guarded]) -> Result<Vec<Followed>, LangError> {
    let mut plans: Vec<Plan> = files.iter().map(|_| Plan::default()).collect();
    let mut ids = vec![BTreeMap::new(); files.len()];
    let text =
        |plan: &Plan, file: &Guarded, is_watched| plan.text(file, is_watched).unwrap_or_else(|_| file.text.clone());
    let is_changed = |course: &Course| !matches!(course, Course::Left(_));
    let mut open = Vec::from_iter(0..files.len());
    for _ in 0..MOST_ROUNDS {
        let overlay = open.iter().map(|at| (files[*at].path.clone(), text(&plans[*at], &files[*at], true))).collect();
        let runs = open.iter().zip(run(tests, sandbox, overlay, Conditions::baseline())?);
        open = runs.filter_map(|(at, run)| plans[*at].learn(&files[*at], run, false).then_some(*at)).collect();
    }
    let open = Vec::from_iter((0..files.len()).filter(|at| plans[*at].courses.values().any(is_changed)));
    for world in 1..=WORLDS {
        let overlay = open.iter().map(|at| (files[*at].path.clone(), text(&plans[*at], &files[*at], false))).collect();
        for (at, run) in open.iter().zip(run(tests, sandbox, overlay, Conditions::varied(world))?) {
            ids[*at].extend(run.iter().flatten().map(|(name, (id, _))| ((name.clone(), None), id.clone())));
            plans[*at].learn(&files[*at], run, true);
        }
    }
    let settle = |((plan, file), ids): ((Plan, &Guarded), _)| {
        let written = |is_due: bool, new: Result<String, String>| match new {
            Ok(new) if is_due => with_line_ends_of(&file.text, &new),
            _ => file.text.clone(),
        };
        let fixed = plan.names(|it| *it == Course::Fixed);
        let only_fixed = written(!fixed.is_empty(), contents::unmarked(&file.text, &fixed));
        let text = written(plan.courses.values().any(is_changed), plan.text(file, false));
        Followed { text, only_fixed, courses: plan.courses, ids, ..Followed::default() }
    };
    let mut all: Vec<_> = plans.into_iter().zip(files).zip(ids).map(settle).collect();
    let texts = all.iter_mut().zip(files).flat_map(|(it, file)| [(file, &mut it.text), (file, &mut it.only_fixed)]);
    let changed = texts.filter(|(file, text)| **text != file.text).map(|(file, text)| (file.path.as_str(), text));
    tests.format(sandbox, changed.collect())?;
    Ok(all)
}

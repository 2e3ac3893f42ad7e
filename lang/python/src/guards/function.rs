//! One guard as the decorators and body of a test, before it has a name or joins a table.

use std::collections::BTreeSet;

use ecg_evidence::{Action, Bug, Category, Effect, Oracle, Origin, Outcome, Symbol, Value};

use super::Script;
use super::imports::{Imports, top_level};
use super::parameters::Parameters;
use super::style::Style;
use super::support::Helper;
use super::writer::{Code, Form, Hole, Purpose, Scope, Writer};
use super::{change, literal, portable};
use crate::layout::is_rule;
use ecg_lang::writing::claim::{asserted, reason, warning};
use ecg_lang::{Claim, Guard, TestEnding};

/// Guards of one target with the same outline can be rows of one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    pub decorators: Vec<String>,
    pub fixtures: BTreeSet<&'static str>,
    pub uses_database: bool,
    /// With holes where its literals go.
    pub body: String,
}

pub struct Function<'a> {
    pub guard: Guard<'a>,
    pub outline: Outline,
    pub holes: Vec<Hole>,
    /// The body where it is no row of a table.
    pub alone: String,
    pub scope: Scope,
    pub helpers: BTreeSet<Helper>,
    pub ending: TestEnding,
    /// The name of the class of the error with which a bug's guard fails.
    pub error: Option<String>,
    /// What is done with warnings.
    pub warnings: Option<&'static str>,
    pub is_posix_only: bool,
}

impl<'a> Function<'a> {
    pub fn new(guard: Guard<'a>, imports: &mut Imports, parameters: &Parameters, failing: bool, style: &Style) -> Self {
        let writer =
            Writer { room: style.width().saturating_sub(4), ..Writer::new(imports, parameters, Purpose::Test) };
        let alone = Self::write(guard, writer, failing, style).alone;
        let mut writer = Writer::new(imports, parameters, Purpose::Test);
        writer.tabular = matches!(guard.claim, Claim::Pin(_));
        let mut function = Self { alone, ..Self::write(guard, writer, failing, style) };
        let source = || parameters.source(guard.evidence.target.module());
        if matches!(guard.claim, Claim::Pin(pin) if portable::is_posix_only(pin, source)) {
            let skip = format!("{}.mark.skipif", imports.module("pytest"));
            function.outline.decorators.push(portable::mark(&skip, imports));
            function.is_posix_only = true;
        }
        function
    }

    fn write(guard: Guard<'a>, mut writer: Writer, failing: bool, style: &Style) -> Self {
        let pytest = writer.imports.module("pytest");
        let fixtures = surroundings(&mut writer, guard.claim);
        writer.libraries = super::outside::libraries(guard);
        let start = writer.lines.len();
        let mut decorators = Vec::new();
        let reason = || literal::text(&reason(&guard), true);
        let mut raised = None;
        let mut warnings = guard.warns.then_some("ignore");
        let ending = match guard.claim {
            Claim::Change(changed, side) => {
                change::body(&mut writer, changed, side, style);
                if warning(changed, side) == Some(false) {
                    warnings = Some("error");
                }
                if side == changed.current() {
                    TestEnding::Pass
                } else if failing {
                    TestEnding::Failure(None)
                } else {
                    decorators.push(format!("@{pytest}.mark.xfail(strict=True, reason={})", reason()));
                    TestEnding::ExpectedFailure
                }
            }
            Claim::Pin(pin) => {
                // A rule makes its own assertions.
                let facts = if is_written_rule(guard.evidence.target) { Vec::new() } else { asserted(pin) };
                writer.script(Script { case: &pin.case, observation: &pin.observation, facts: &facts });
                TestEnding::Pass
            }
            Claim::Bug(bug) if guard.evidence.proves_a_fix() => {
                bug_body(&mut writer, bug, guard.evidence.target);
                TestEnding::Pass
            }
            Claim::Bug(bug) => {
                let error = bug_body(&mut writer, bug, guard.evidence.target);
                if !failing {
                    let raises = error.map(|class| format!("raises={}, ", writer.imports.symbol(class)));
                    let raises = raises.unwrap_or_default();
                    decorators.push(format!("@{pytest}.mark.xfail({raises}strict=True, reason={})", reason()));
                }
                raised = error.map(|class| class.name().to_owned());
                if failing { TestEnding::Failure(raised.clone()) } else { TestEnding::ExpectedFailure }
            }
        };
        if super::alchemy::is_needed(&guard) {
            let head = format!("with {}():", writer.throwaway("database"));
            writer.enclose(start, &head);
        }
        if let Some(action) = warnings {
            decorators.push(format!("@{pytest}.mark.filterwarnings(\"{action}\")"));
        }
        let uses_database = guard.claim.observations().any(|seen| seen.effects.contains(&Effect::Database));
        let outline = Outline { decorators, fixtures, uses_database, body: writer.lines.join("\n") };
        let Writer { holes, scope, helpers, .. } = writer;
        Self {
            guard,
            alone: outline.body.clone(),
            outline,
            holes,
            scope,
            helpers,
            ending,
            error: raised,
            warnings,
            is_posix_only: false,
        }
    }
}

pub fn is_written_rule(target: Symbol) -> bool {
    target.module().ends_with("_props") && is_rule(target.path())
}

/// Returns the class of the error with which it fails while the bug is there.
fn bug_body(writer: &mut Writer, bug: &Bug, target: Symbol) -> Option<Symbol> {
    let script = Script { case: &bug.case, observation: &bug.observation, facts: &[] };
    let start = writer.lines.len();
    writer.script(script);
    let assertion = Symbol::from("builtins:AssertionError");
    let (helper, head, error) = match (bug.cause.oracle, bug.observation.failure()) {
        (Oracle::Hang, _) => {
            let error = if script.is_endless() { assertion } else { "builtins:TimeoutError".into() };
            (Helper::TimeLimit, "with time_limit():".to_owned(), error)
        }
        (Oracle::Crash, Some(failure)) => {
            let mut arguments = writer.imports.symbol(failure.class);
            // An `assert` raises as `raise` does, and a crash that came from one cannot be excused by it.
            if failure.category != Category::Assertion
                && !matches!(failure.origin, Origin::Raise | Origin::Precondition)
            {
                let paths = failure.frames.iter().map(|frame| frame.location.path.as_str());
                let mut packages: BTreeSet<_> = paths.filter_map(package_of).collect();
                packages.insert(top_level(target.module()));
                let names = Value::List(packages.into_iter().map(Value::text).collect());
                arguments += &format!(", unless_raised_by={}", writer.value(&names, "packages").text);
            }
            (Helper::NoCrash, format!("with no_crash({arguments}):"), failure.class)
        }
        // Turning the input away is a fix too.
        (Oracle::ReturnType | Oracle::Property, _) => {
            (Helper::NoCrash, "with no_crash(AssertionError):".to_owned(), assertion)
        }
        (Oracle::Invariant, Some(failure)) if bug.case.steps.len() == 2 => {
            (Helper::NoCrash, format!("with no_crash({}):", writer.imports.symbol(failure.class)), failure.class)
        }
        (_, Some(failure)) => return Some(failure.class),
        (_, None) => {
            let ends_in_check = bug.case.steps.last().is_some_and(|step| matches!(step.action, Action::Check(_)));
            return (ends_in_check || matches!(bug.observation.end(), Outcome::Broken(_))).then_some(assertion);
        }
    };
    writer.helper(helper);
    match &mut writer.lines[start..] {
        [only] if only.starts_with("with ") => {
            *only = format!("{}, {}", head.trim_end_matches(':'), &only["with ".len()..])
        }
        _ => writer.enclose(start, &head),
    }
    Some(error)
}

/// The top-level module that a source file belongs to.
fn package_of(path: &str) -> Option<&str> {
    path.split('/').find(|part| !["src", "lib"].contains(part)).map(|part| part.trim_end_matches(".py"))
}

/// Sets up what the case read from around it. Returns the fixtures that this takes.
fn surroundings(writer: &mut Writer, claim: Claim) -> BTreeSet<&'static str> {
    let observation = claim.observation();
    let mut effects: BTreeSet<_> = claim.observations().flat_map(|seen| &seen.effects).collect();
    let makes_file = |value: &Value| matches!(value, Value::Make(step) if step.action == Action::File);
    if claim.case().steps.iter().any(|step| step.action == Action::File || step.values().any(|v| v.any(&makes_file))) {
        effects.insert(&Effect::Scratch);
    }
    let mut fixtures = BTreeSet::new();
    for effect in effects {
        let line = match effect {
            Effect::Scratch => "chdir(tmp_path)".to_owned(),
            Effect::Variable(name, seen) => match (literal::text(name, false), seen) {
                (quoted, Some(_)) if ["HOME", "TMPDIR"].contains(&name.as_str()) => {
                    if name == "HOME" {
                        // Windows would otherwise take the real home.
                        writer.lines.push("monkeypatch.setenv(\"USERPROFILE\", str(tmp_path))".to_owned());
                    }
                    format!("setenv({quoted}, str(tmp_path))")
                }
                (quoted, Some(value)) => format!("setenv({quoted}, {})", literal::text(value, true)),
                (quoted, None) => format!("delenv({quoted}, raising=False)"),
            },
            Effect::Random if !matches!(claim, Claim::Bug(_)) => {
                let random = writer.imports.module("random");
                writer.lines.push(format!("{random}.seed(0)"));
                continue;
            }
            Effect::Sleep if observation.awaited.is_empty() => {
                "setattr(\"time.sleep\", lambda seconds: None)".to_owned()
            }
            Effect::Sleep => {
                // The real one, without its delay, still lets other tasks run.
                let real = Code::new(Form::Atom, format!("{}.sleep", writer.imports.module("asyncio")));
                let sleep = writer.assign(&real, "sleep").text;
                format!("setattr(\"asyncio.sleep\", lambda _, result=None: {sleep}(0, result))")
            }
            _ => continue,
        };
        fixtures.insert("monkeypatch");
        fixtures.extend(line.contains("(tmp_path)").then_some("tmp_path"));
        writer.lines.push(format!("monkeypatch.{line}"));
    }
    fixtures
}

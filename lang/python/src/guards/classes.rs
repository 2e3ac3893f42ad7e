//! Guards as methods of `TestCase` classes. Each row of what would be a table is a method, so that it has an id.

use std::collections::BTreeSet;

use ruff_python_ast::Stmt;
use ruff_text_size::Ranged;

use super::dialect::translated;
use super::function::Function;
use super::imports::{Imports, capitalised};
use super::splice::{self, Parts};
use super::style::Style;
use super::title::{self, Title};
use super::writer::{fill, indented};
use ecg_lang::writing::claim::reason;
use ecg_lang::{Test, TestEnding};

const TEMPORARY_FOLDER: &str = r#"@contextlib.contextmanager
def temporary_folder():
    """Run the block in an empty folder."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            yield pathlib.Path(folder)
        finally:
            os.chdir(before)
"#;

const APPROX: &str = r#"def approx(number):
    """Equal to what is within a millionth of this number."""

    class Near(float):
        def __eq__(self, other):
            return math.isclose(self, other, rel_tol=1e-6, abs_tol=1e-12)

    return Near(number)
"#;

/// Each helper that stands in for a part of pytest: its name, its source and the modules that it uses.
const STAND_INS: [(&str, &str, &[&str]); 2] = [
    ("approx", APPROX, &["math"]),
    ("temporary_folder", TEMPORARY_FOLDER, &["contextlib", "os", "pathlib", "tempfile"]),
];

/// The source of each class, after the helpers that only this dialect needs, and the test of each function.
pub fn tests(functions: &[Function], imports: &mut Imports, django: bool) -> (Vec<String>, Vec<Test>) {
    let titles: Vec<_> = functions.iter().map(|function| Title::of(&function.guard, &super::IDIOM)).collect();
    let names = title::names(&titles, &mut imports.bound.clone());
    let mut classes: Vec<((String, String), Vec<String>)> = Vec::new();
    let mut tests = Vec::new();
    for (function, name) in functions.iter().zip(names) {
        let base = match (django, function.outline.uses_database) {
            (true, true) => imports.symbol("django.test:TestCase".into()),
            (true, false) => imports.symbol("django.test:SimpleTestCase".into()),
            (false, _) => format!("{}.TestCase", imports.module("unittest")),
        };
        let subject: String =
            super::idiom::subject(function.guard.evidence.target).split('_').map(capitalised).collect();
        let (key, method) = ((subject, base), method(function, &name, imports));
        match classes.iter_mut().find(|(known, _)| *known == key) {
            Some((_, methods)) => methods.push(method),
            None => classes.push((key, vec![method])),
        }
        // The mark cannot name the error, so the trial checks it.
        let ending = match &function.ending {
            TestEnding::ExpectedFailure => TestEnding::Failure(function.error.clone()),
            other => other.clone(),
        };
        tests.push(Test { name, row: None, ending });
    }
    let mut sources = Vec::new();
    let mut taken = imports.bound.clone();
    for ((subject, base), methods) in &classes {
        let has_twin = classes.iter().filter(|((other, _), _)| other == subject).count() > 1;
        let stem = format!("{subject}{}", if has_twin && base == "TestCase" { "WithRows" } else { "" });
        let mut choices = std::iter::once(stem.clone()).chain((2..).map(|number| format!("{stem}{number}")));
        let name = choices.find(|name| name != "TestCase" && taken.insert(name.clone())).unwrap_or_default();
        sources.push(format!("class {name}({base}):\n{}\n", methods.join("\n\n")));
    }
    let source = splice::parse(&sources.concat());
    let parts = Parts::of(&source.body);
    for (name, helper, modules) in STAND_INS {
        if !parts.uses(name).is_empty() && !imports.bound.contains(name) {
            modules.iter().for_each(|module| _ = imports.module(module));
            sources.insert(0, helper.to_owned());
        }
    }
    (sources, tests)
}

/// Indented for its class.
fn method(function: &Function, name: &str, imports: &mut Imports) -> String {
    let literals: Vec<_> = function.holes.iter().map(|hole| hole.literal.clone()).collect();
    let mut body = without_fixtures(&translated(&fill(&function.alone, &literals)), imports);
    if let Some(action) = function.warnings {
        let warnings = imports.module("warnings");
        let inner = indented(&format!("{warnings}.simplefilter(\"{action}\")\n{body}"));
        body = format!("with {warnings}.catch_warnings():\n{inner}");
    }
    let mut mark = String::new();
    if function.ending == TestEnding::ExpectedFailure {
        let reason = reason(&function.guard).replace(char::is_control, " ");
        mark = format!("# {reason}\n@{}.expectedFailure\n", imports.module("unittest"));
    }
    if function.is_posix_only {
        let skip = format!("{}.skipIf", imports.module("unittest"));
        mark += &format!("{}\n", super::portable::mark(&skip, imports));
    }
    indented(&format!("{mark}def {name}(self):\n{}", indented(&body)))
}

/// What `monkeypatch` and `tmp_path` would do, as one `with` around the rest.
fn without_fixtures(body: &str, imports: &mut Imports) -> String {
    let source = splice::parse(body);
    let (mut managers, mut removals, mut edits) = (Vec::new(), Vec::new(), Vec::new());
    let (mut variables, mut start) = (None::<Vec<String>>, 0);
    for statement in &source.body {
        let Some((action, arguments)) = patching(body, statement) else { continue };
        match (action, &arguments[..]) {
            ("chdir", _) => {}
            ("setenv", [name, value]) => variables.get_or_insert_default().push(format!("{name}: {value}")),
            ("delenv", [name]) => {
                variables.get_or_insert_default();
                removals.push(format!("{}.environ.pop({name}, None)\n", imports.module("os")));
            }
            ("setattr", [name, value]) => {
                managers.push(format!("{}.patch({name}, {value})", imports.symbol("unittest:mock".into())));
            }
            _ => continue,
        }
        let lines = splice::lines(&source, statement.range());
        start = lines.end().to_usize();
        edits.push((lines, String::new()));
    }
    if let Some(variables) = variables {
        let (mock, os) = (imports.symbol("unittest:mock".into()), imports.module("os"));
        let given = if variables.is_empty() { String::new() } else { format!(", {{{}}}", variables.join(", ")) };
        managers.insert(0, format!("{mock}.patch.dict({os}.environ{given})"));
    }
    let moves = usize::from(body.contains("monkeypatch.chdir(tmp_path)"));
    match Parts::of(&source.body).uses("tmp_path").len() {
        0 => {}
        uses if uses == moves => managers.insert(0, "temporary_folder()".to_owned()),
        _ => managers.insert(0, "temporary_folder() as tmp_path".to_owned()),
    }
    if managers.is_empty() {
        return body.to_owned();
    }
    let (before, rest) = body.split_at(start);
    let inner = indented(&(removals.concat() + rest));
    format!("{}with {}:\n{inner}", splice::apply(before, edits), managers.join(", "))
}

/// The method of `monkeypatch` that a statement calls, and its positional arguments.
fn patching<'a>(text: &'a str, statement: &Stmt) -> Option<(&'a str, Vec<&'a str>)> {
    let call = statement.as_expr_stmt()?.value.as_call_expr()?;
    let action = text[call.func.range()].strip_prefix("monkeypatch.")?;
    Some((action, call.arguments.args.iter().map(|argument| &text[argument.range()]).collect()))
}

/// A shared helper's source, without pytest.
pub fn helper(source: &str) -> String {
    source
        .replace("pytest.skip(", "raise unittest.SkipTest(")
        .replace("    ticks = ", "\n    class Over(BaseException):\n        pass\n\n    ticks = ")
        .replace("pytest.fail(\"over the limit\")", "raise Over")
        .replace("pytest.fail.Exception", "Over")
}

/// Methods that were rewritten in pytest's words, in unittest's and formatted.
pub fn restated(methods: &str, style: &Style) -> String {
    let class = style.format(&translated(&format!("class Test:\n{methods}")));
    class.split_once('\n').map_or("", |(_, rest)| rest).to_owned()
}

/// The text without the classes that have lost all their methods, and without a gap where the first one was.
pub fn without_empty(text: &str) -> String {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let is_blank = |at: &usize| lines[*at].trim().is_empty();
    let mut dropped = BTreeSet::new();
    for (at, line) in lines.iter().enumerate() {
        if line.starts_with("class Test") && line.trim_end().ends_with("TestCase):") {
            let next = (at + 1..lines.len()).find(|at| !is_blank(at));
            match next.filter(|next| lines[*next].starts_with([' ', '\t'])) {
                Some(next) => dropped.extend(at + 1..next),
                None => dropped.extend((0..at).rev().take_while(is_blank).chain([at])),
            }
        }
    }
    lines.iter().enumerate().filter(|(at, _)| !dropped.contains(at)).map(|(_, line)| *line).collect()
}

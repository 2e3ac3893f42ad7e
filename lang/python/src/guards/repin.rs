//! Rewriting one failing test, so that it expects what the code did.

use ecg_evidence::{Action, Category, Failure, Observation, Origin, Outcome, Value};
use ruff_python_ast::{CmpOp, Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};

use super::dialect;
use super::imports::{Imports, is_standard};
use super::parameters::Parameters;
use super::splice::{self, Edit, Parts, Table};
use super::writer::{Code, Form, Purpose, Writer};
use crate::source::Source;
use ecg_lang::Course;

/// For a value that has no literal.
const MOST_FACTS: usize = 4;

/// Where a test failed, and how.
pub struct Stop {
    pub row: Option<usize>,
    pub line: u32,
    pub failure: Failure,
    /// Whether the error came from the test's own line, and not from anything that it called.
    pub is_own: bool,
    /// The last value that an assertion was about.
    pub seen: Option<Value>,
}

pub struct Repin<'a> {
    pub source: &'a Source,
    pub test: &'a StmtFunctionDef,
    pub imports: &'a mut Imports,
    pub parameters: &'a Parameters,
}

/// What an assertion is about.
fn subject(statement: &Stmt) -> Option<&Expr> {
    if let Some((name, arguments)) = dialect::assertion(statement) {
        return match name {
            "Equal" | "AlmostEqual" | "Is" | "IsNone" | "IsInstance" => arguments.first(),
            "True" => subject_of(arguments.first()?),
            _ => None,
        };
    }
    subject_of(&statement.as_assert_stmt()?.test)
}

fn subject_of(test: &Expr) -> Option<&Expr> {
    match test {
        Expr::Compare(compare) if matches!(*compare.ops, [CmpOp::Eq | CmpOp::Is]) => Some(&compare.left),
        Expr::Call(call) => {
            let name = match &*call.func {
                Expr::Attribute(member) => member.attr.as_str(),
                other => other.as_name_expr()?.id.as_str(),
            };
            call.arguments.args.first().filter(|_| ["isinstance", "isnan", "callable"].contains(&name))
        }
        _ => None,
    }
}

/// The class in `with pytest.raises(class)`.
fn expected_error(statement: &Stmt) -> Option<&Expr> {
    let call = statement.as_with_stmt()?.items.first()?.context_expr.as_call_expr()?;
    call.arguments.args.first().filter(|_| {
        call.func.as_attribute_expr().is_some_and(|it| matches!(it.attr.as_str(), "raises" | "assertRaises"))
    })
}

/// The expression that a block expects to raise.
fn attempt(statement: &Stmt) -> Option<&Expr> {
    expected_error(statement)?;
    let with = statement.as_with_stmt().filter(|with| with.items.len() == 1)?;
    match &with.body[..] {
        [Stmt::Expr(only)] => Some(&only.value),
        [Stmt::Assign(only)] => Some(&only.value),
        _ => None,
    }
}

/// The file with each value that a test asserts handed to the worker. No line moves.
pub fn watched(source: &Source) -> String {
    let parts = Parts::of(&source.body);
    let values = parts.statements.iter().filter_map(|statement| subject(statement).or_else(|| attempt(statement)));
    let wrap = |value: &Expr| (value.range(), format!("_ecg_see({})", &source.text[value.range()]));
    splice::apply(&source.text, values.map(wrap).collect())
}

fn left<T>(reason: impl Into<String>) -> Result<T, Course> {
    Err(Course::Left(reason.into()))
}

impl<'a> Repin<'a> {
    /// The text that takes the test's place, and the names of the tests that rows became. One failure of each row
    /// is followed, so the result must be run again.
    pub fn rewrite(mut self, stops: &[Stop]) -> Result<(String, Vec<String>), Course> {
        let whole = splice::lines(self.source, self.test.range);
        let Some(table) = Table::of(self.test) else {
            let edit = self.statement(&stops[0])?;
            return Ok((splice::edited(&self.source.text, whole, vec![edit]), Vec::new()));
        };
        let (mut edits, mut leaving) = (Vec::new(), Vec::new());
        for stop in stops {
            let Some(row) = stop.row.filter(|row| *row < table.rows.len()) else { return left("its row is unknown") };
            match self.cell(&table, row, stop) {
                Some(edit) => edits.push(edit),
                None => leaving.push(row),
            }
        }
        let mut tests = Vec::new();
        let mut names = Vec::new();
        for row in &leaving {
            let mut name = self.test.name.to_string();
            if leaving.len() < table.rows.len() || !tests.is_empty() {
                let mut numbered = (2..).map(|number| format!("{name}_{number}"));
                name = numbered.find(|name| self.imports.bound.insert(name.clone())).unwrap_or_default();
                names.push(name.clone());
            }
            tests.push(self.alone(&table, *row, name));
            edits.push(table.removal(self.source, *row));
        }
        if leaving.len() < table.rows.len() {
            tests.insert(0, splice::edited(&self.source.text, whole, edits));
        }
        Ok((tests.join("\n\n"), names))
    }

    /// A row as a test of its own.
    fn alone(&self, table: &Table<'a>, row: usize, name: String) -> String {
        let (text, parts) = (&self.source.text, Parts::of(&self.test.body));
        let fixtures = self.test.parameters.args.iter().map(|parameter| parameter.parameter.name.as_str());
        let fixtures: Vec<_> = fixtures.filter(|name| !table.headings.contains(name)).collect();
        let mut edits = vec![
            (splice::lines(self.source, table.decorator), String::new()),
            (self.test.name.range, name),
            (self.test.parameters.range, format!("({})", fixtures.join(", "))),
        ];
        let top = TextRange::empty(splice::lines(self.source, self.test.body[0].range()).start());
        for (heading, cell) in table.headings.iter().zip(table.cells(row)) {
            let literal = &text[cell.range()];
            match parts.uses(heading)[..] {
                [] => {}
                [only] if !literal.contains('\n') && !self.binds_tighter(only) => edits.push((only, literal.into())),
                _ => edits.push((top, format!("    {heading} = ({literal})\n"))),
            }
        }
        splice::edited(text, splice::lines(self.source, self.test.range), edits)
    }

    /// Whether a literal in this place might need parentheses.
    fn binds_tighter(&self, place: TextRange) -> bool {
        let is_open = self.source.text[..place.start().into()].trim_end().ends_with(['(', '[', ',', '=', ':']);
        !is_open || !self.source.text[place.end().into()..].starts_with([')', ']', ',', '\n'])
    }

    /// The statements of the test that hold a line, outermost first.
    fn around(&self, line: u32) -> Vec<&'a Stmt> {
        let holds = |it: &&Stmt| (self.source.line(it.start())..=self.source.line(it.end())).contains(&line);
        Parts::of(&self.test.body).statements.into_iter().filter(holds).collect()
    }

    /// The new expected value of a row, if nothing else has to change.
    fn cell(&mut self, table: &Table<'a>, row: usize, stop: &Stop) -> Option<Edit> {
        let statement = self.around(stop.line).pop().filter(|_| stop.is_own)?;
        let seen = stop.seen.as_ref().filter(|_| stop.failure.category == Category::Assertion)?;
        let compare = statement.as_assert_stmt()?.test.as_compare_expr()?;
        let heading = compare.comparators.first()?.as_name_expr()?.id.as_str();
        let column = table.headings.iter().position(|known| *known == heading)?;
        // A table is built on import, so it runs none of the project's code.
        let is_code = |value: &Value| matches!(value, Value::Make(step) if !matches!(step.action, Action::Call(class) if is_standard(class.module())));
        if Parts::of(&self.test.body).uses(heading).len() > 1 || seen.any(&is_code) {
            return None;
        }
        let lines = self.assertions(Code::new(Form::Path, "it"), seen).ok()?;
        let [line] = &lines[..] else { return None };
        let literal = line.strip_prefix(&format!("assert it {} ", compare.ops[0].as_str()))?;
        Some((table.cells(row).get(column)?.range(), literal.to_owned()))
    }

    fn statement(&mut self, stop: &Stop) -> Result<Edit, Course> {
        let (around, failure) = (self.around(stop.line), &stop.failure);
        let error = format!("{}: {}", failure.lineage[0], failure.message.lines().next().unwrap_or_default());
        let Some(statement) = around.last().copied() else { return left(error) };
        let is_surprise = stop.is_own && failure.category == Category::Assertion;
        let about = subject(statement).filter(|_| is_surprise).or_else(|| attempt(statement));
        if let (Some(about), Some(seen)) = (about, &stop.seen)
            && (is_surprise || failure.message.starts_with("DID NOT RAISE"))
        {
            let lines = self.assertions(self.code(about), seen)?;
            return Ok((statement.range(), self.indented(statement, &lines)));
        }
        if stop.is_own && matches!(failure.category, Category::Type | Category::Lookup) {
            let assertions = Parts::of(&self.test.body)
                .statements
                .iter()
                .filter(|it| it.is_assert_stmt() || dialect::assertion(it).is_some())
                .count();
            let is_view = subject(statement).is_some_and(|it| it.is_attribute_expr() || it.is_subscript_expr());
            let is_unfit = failure.lineage[0] == "AttributeError" || failure.message.contains(" argument");
            return match failure.category {
                _ if is_view && assertions > 1 => Ok((splice::lines(self.source, statement.range()), String::new())),
                Category::Type if is_unfit => Err(Course::Gone(error)),
                _ => left(error),
            };
        }
        if let (Origin::Accident, Some(frame)) = (failure.origin, failure.frames.last()) {
            return left(format!("it now crashes, which is never pinned: {error} in {}", frame.function));
        }
        use Category::{Environment, Exit, Memory, Recursion, Unbound};
        if failure.origin == Origin::Caller
            || matches!(failure.category, Environment | Exit | Memory | Recursion | Unbound)
        {
            return left(error);
        }
        let class = self.imports.symbol(failure.class);
        if let Some(old) = around.iter().find_map(|outer| expected_error(outer)) {
            return Ok((old.range(), class));
        }
        let action = match (subject(statement), statement) {
            (Some(about), _) if about.is_call_expr() => self.code(about).text,
            (Some(about), _) => format!("_ = {}", self.code(about).text),
            (_, Stmt::Assign(assignment)) if assignment.value.is_call_expr() => self.code(&assignment.value).text,
            (_, Stmt::Expr(_) | Stmt::Assign(_) | Stmt::AugAssign(_)) => self.source.text[statement.range()].to_owned(),
            _ => return left(error),
        };
        // What follows in its block can no longer run.
        let end = around.iter().rev().nth(1).map_or(self.test.end(), |outer| outer.end());
        let lines = [format!("with {}.raises({class}):", self.imports.module("pytest")), format!("    {action}")];
        Ok((TextRange::new(statement.start(), end), self.indented(statement, &lines)))
    }

    fn code(&self, expression: &Expr) -> Code {
        let form = match expression {
            Expr::Name(_) => Form::Path,
            Expr::Call(_) => Form::Call,
            Expr::Await(_) => Form::Await,
            Expr::Attribute(_) | Expr::Subscript(_) | Expr::ListComp(_) => Form::Atom,
            _ => Form::Loose,
        };
        Code::new(form, &self.source.text[expression.range()])
    }

    fn assertions(&mut self, code: Code, seen: &Value) -> Result<Vec<String>, Course> {
        let facts = Observation { outcomes: vec![Outcome::Returned(seen.clone())], ..Observation::default() }.facts();
        let facts: Vec<_> = facts.iter().take(MOST_FACTS).map(|fact| (&fact.path[..], &fact.expect)).collect();
        if facts.is_empty() {
            return left("it now gives a value that no assertion can state");
        }
        let mut writer = Writer::new(self.imports, self.parameters, Purpose::Test);
        for variable in Parts::of(&self.test.body).names.iter().filter(|name| name.ctx.is_store()) {
            writer.fresh(&variable.id);
        }
        writer.assert_facts(code, false, "result", "expected", &facts);
        Ok(writer.lines)
    }

    fn indented(&self, statement: &Stmt, lines: &[String]) -> String {
        let line = self.source.line_text(self.source.line(statement.start()));
        lines.join(&format!("\n{}", &line[..line.len() - line.trim_start().len()]))
    }
}

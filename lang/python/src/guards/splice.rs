//! A guard file as tests that can be cut out or replaced, leaving every other byte as it is.

use std::collections::{BTreeMap, BTreeSet};

use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, ExprName, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::imports::top_level;
use super::style::Style;
use super::{classes, dialect};
use crate::source::Source;
pub use ecg_lang::writing::text::with_line_ends_of;

pub type Edit = (TextRange, String);

/// Functions that ecg writes for its tests to call.
const HELPERS: [&str; 6] = ["after_turns", "answering_late", "failing", "fake_clock", "no_crash", "time_limit"];

#[derive(Default)]
pub struct Parts<'a> {
    /// Each after those that enclose it.
    pub statements: Vec<&'a Stmt>,
    pub names: Vec<&'a ExprName>,
}

impl<'a> Visitor<'a> for Parts<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.statements.push(statement);
        visitor::walk_stmt(self, statement);
    }

    fn visit_expr(&mut self, expression: &'a Expr) {
        self.names.extend(expression.as_name_expr());
        visitor::walk_expr(self, expression);
    }
}

impl<'a> Parts<'a> {
    pub fn of(body: &'a [Stmt]) -> Self {
        let mut parts = Self::default();
        parts.visit_body(body);
        parts
    }

    pub fn uses(&self, name: &str) -> Vec<TextRange> {
        self.names.iter().filter(|used| used.id == name).map(|used| used.range).collect()
    }
}

pub fn parse(text: &str) -> Source {
    Source::parse("", text.to_owned(), 0)
}

pub fn function<'a>(source: &'a Source, name: &str) -> Option<&'a StmtFunctionDef> {
    functions(source).into_iter().rfind(|function| function.name.as_str() == name)
}

/// Those of the file itself and of its `TestCase` classes.
pub fn functions(source: &Source) -> Vec<&StmtFunctionDef> {
    let statements = source.body.iter().flat_map(|statement| match statement {
        Stmt::ClassDef(class) if dialect::is_test_case(class) => &class.body[..],
        other => std::slice::from_ref(other),
    });
    statements.filter_map(Stmt::as_function_def_stmt).collect()
}

/// The whole lines that a range touches.
pub fn lines(source: &Source, range: TextRange) -> TextRange {
    TextRange::new(source.line_start(source.line(range.start())), source.line_start(source.line(range.end()) + 1))
}

/// The text of `within`, with edits that do not overlap.
pub fn edited(text: &str, within: TextRange, mut edits: Vec<Edit>) -> String {
    edits.sort_by_key(|(range, _)| (range.start(), range.end()));
    let (mut result, mut at) = (String::new(), within.start());
    for (range, new) in edits {
        result += &text[TextRange::new(at, range.start().max(at))];
        result += &new;
        at = at.max(range.end());
    }
    result + &text[TextRange::new(at, within.end().max(at))]
}

pub fn apply(text: &str, edits: Vec<Edit>) -> String {
    edited(text, TextRange::up_to(TextSize::of(text)), edits)
}

/// Removes a function with the comments that lead it and the gap above.
pub fn removal(source: &Source, function: &StmtFunctionDef) -> Edit {
    let mut first = source.line(function.start());
    for belongs in [|line: &str| line.trim_start().starts_with('#'), |line: &str| line.trim().is_empty()] {
        while first > 1 && belongs(source.line_text(first - 1)) {
            first -= 1;
        }
    }
    (TextRange::new(source.line_start(first), lines(source, function.range).end()), String::new())
}

/// Removes an expected-failure mark.
pub fn unmarking(source: &Source, function: &StmtFunctionDef) -> Option<Edit> {
    let is_mark = |range: &TextRange| {
        source.text[*range]
            .split('(')
            .next()
            .is_some_and(|it| it.ends_with(".xfail") || it.ends_with("expectedFailure"))
    };
    let mark = function.decorator_list.iter().map(Ranged::range).find(is_mark)?;
    let (mut gone, above) = (lines(source, mark), source.line(mark.start()) - 1);
    // unittest's mark has its reason in a comment.
    if above > 0 && ["# bug-", "# change-"].iter().any(|id| source.line_text(above).trim_start().starts_with(id)) {
        gone = gone.cover_offset(source.line_start(above));
    }
    Some((gone, String::new()))
}

/// A test's cases, where they are written out as a list.
pub struct Table<'a> {
    pub decorator: TextRange,
    pub headings: Vec<&'a str>,
    pub rows: &'a [Expr],
}

impl<'a> Table<'a> {
    pub fn of(test: &'a StmtFunctionDef) -> Option<Self> {
        test.decorator_list.iter().find_map(|decorator| {
            let call = decorator.expression.as_call_expr()?;
            let [headings, Expr::List(rows)] = &*call.arguments.args else { return None };
            let headings = headings.as_tuple_expr().map_or(std::slice::from_ref(headings), |tuple| &tuple.elts);
            let headings = headings.iter().map(|heading| Some(heading.as_string_literal_expr()?.value.to_str()));
            Some(Self { decorator: decorator.range, headings: headings.collect::<Option<_>>()?, rows: &rows.elts })
        })
    }

    pub fn cells(&self, row: usize) -> &'a [Expr] {
        match &self.rows[row] {
            Expr::Tuple(cells) if self.headings.len() > 1 => &cells.elts,
            only => std::slice::from_ref(only),
        }
    }

    /// Removes a row with its parentheses and its comma, and its lines if it has them to itself.
    pub fn removal(&self, source: &Source, row: usize) -> Edit {
        let (text, row) = (&source.text, &self.rows[row]);
        let (mut before, mut after) = (&text[..row.start().into()], &text[row.end().into()..]);
        if let (Some(outer), Some(rest)) = (before.trim_end().strip_suffix('('), after.trim_start().strip_prefix(')')) {
            (before, after) = (outer, rest);
        }
        match (after.strip_prefix(','), before.strip_suffix(", ")) {
            (Some(rest), _) => after = rest.trim_start_matches(' '),
            (None, Some(rest)) => before = rest,
            _ => {}
        }
        let range = TextRange::new(TextSize::of(before), TextSize::of(text) - TextSize::of(after));
        let is_alone = before.trim_end_matches(' ').ends_with('\n') && after.starts_with(['\n', '#']);
        (if is_alone { lines(source, range) } else { range }, String::new())
    }
}

/// The file without these tests or rows, and without what only they needed.
pub fn without(text: &str, tests: &[(String, Option<usize>)], style: &Style) -> Result<String, String> {
    let source = parse(text);
    let mut edits = Vec::new();
    for rows in tests.chunk_by(|a, b| a.0 == b.0) {
        let name = &rows[0].0;
        let by_hand = || format!("`{name}` is no longer as ecg wrote it, so remove it by hand first");
        let test = function(&source, name).ok_or_else(by_hand)?;
        match rows.iter().map(|(_, row)| *row).collect::<Option<Vec<_>>>() {
            None => edits.push(removal(&source, test)),
            Some(rows) => match Table::of(test).filter(|it| rows.iter().all(|row| *row < it.rows.len())) {
                Some(table) if rows.len() == table.rows.len() => edits.push(removal(&source, test)),
                Some(table) => edits.extend(rows.iter().map(|row| table.removal(&source, *row))),
                None => return Err(by_hand()),
            },
        }
    }
    Ok(tidied(text, &apply(text, edits), style))
}

/// `after` without the helpers and imports that only `before` used.
pub fn tidied(before: &str, after: &str, style: &Style) -> String {
    let used = |source: &Source| -> BTreeSet<String> {
        Parts::of(&source.body).names.iter().map(|name| name.id.to_string()).collect()
    };
    let after = &classes::without_empty(after);
    let (earlier, source) = (used(&parse(before)), parse(after));
    let idle: BTreeSet<_> = earlier.difference(&used(&source)).cloned().collect();
    let helpers = HELPERS
        .iter()
        .chain(&["approx", "temporary_folder"])
        .filter(|name| idle.contains(**name))
        .filter_map(|name| function(&source, name));
    let source = parse(&apply(after, helpers.map(|helper| removal(&source, helper)).collect()));
    without_imports(&source, &earlier.difference(&used(&source)).cloned().collect(), style)
}

/// The file without the top-level imports of these local names.
pub fn without_imports(source: &Source, locals: &BTreeSet<String>, style: &Style) -> String {
    let mut edits = BTreeMap::new();
    for statement in &source.body {
        let aliases = match statement {
            Stmt::Import(import) => &import.names[..],
            Stmt::ImportFrom(import) => &import.names[..],
            _ => continue,
        };
        let kept = aliases.iter().filter(|it| !locals.contains(top_level(it.asname.as_ref().unwrap_or(&it.name))));
        let kept: Vec<_> = kept.map(|alias| &source.text[alias.range]).collect();
        if kept.is_empty() {
            let (first, last) = (source.line(statement.start()), source.line(statement.end()));
            // The last of a section takes one of the gaps around it.
            let mut above = first - 1;
            while edits.contains_key(&above) {
                above -= 1;
            }
            let is_alone = [above, last + 1].iter().all(|line| source.line_text(*line).trim().is_empty());
            let range = TextRange::new(source.line_start(first), source.line_start(last + 1 + u32::from(is_alone)));
            edits.insert(first, (range, String::new()));
        } else if kept.len() < aliases.len() {
            let head = &source.text[TextRange::new(statement.start(), aliases[0].start())];
            let head = head.split('(').next().unwrap_or_default();
            let new = style.format(&format!("{head}{}\n", kept.join(", ")));
            edits.insert(u32::MAX - source.line(statement.start()), (statement.range(), new.trim_end().to_owned()));
        }
    }
    apply(&source.text, edits.into_values().collect())
}

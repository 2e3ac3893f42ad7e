//! Mutants: small faults, as edits of source text.

use std::collections::HashMap;

use ecg_evidence::{Location, Mutant};
use ruff_python_ast::{BoolOp, CmpOp, Expr, Number, Operator, Stmt, UnaryOp};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::instrument::{Mode, Outermost, instrument};
use super::source::Source;

#[derive(Clone, Debug)]
pub struct Edit {
    pub range: TextRange,
    pub text: String,
    /// What a person is shown, where `text` keeps dead code so that the function's closure stays the same.
    shown: Option<&'static str>,
}

fn edit(range: TextRange, text: impl Into<String>) -> Edit {
    Edit { range, text: text.into(), shown: None }
}

fn replace_with_none(expr: &Expr, source: &Source) -> Edit {
    Edit {
        range: expr.range(),
        text: format!("(None if 1 else ({}))", &source.text[expr.range()]),
        shown: Some("None"),
    }
}

pub fn negation(test: &Expr, source: &Source) -> Edit {
    edit(test.range(), format!("(not ({}))", &source.text[test.range()]))
}

/// The operator between two operands, without the brackets and comments around it.
fn between(left: &Expr, right: &Expr, source: &Source) -> TextRange {
    let (mut found, mut in_comment): (Option<TextRange>, bool) = (None, false);
    for (offset, letter) in source.text[TextRange::new(left.end(), right.start())].char_indices() {
        in_comment = letter == '#' || in_comment && letter != '\n';
        if !in_comment && !letter.is_whitespace() && !"()\\".contains(letter) {
            let here = TextRange::at(left.end() + TextSize::new(offset as u32), TextSize::of(letter));
            found = Some(found.map_or(here, |found| found.cover(here)));
        }
    }
    found.unwrap_or(TextRange::empty(left.end()))
}

/// Each keeps the precedence of the operator that it replaces, or the grouping does not matter.
fn other_operator(op: Operator) -> Option<&'static str> {
    Some(match op {
        Operator::Add => "-",
        Operator::Sub => "+",
        Operator::Mult | Operator::Mod => "//",
        Operator::Div | Operator::FloorDiv => "*",
        Operator::BitAnd => "|",
        Operator::BitOr | Operator::BitXor => "&",
        Operator::LShift => ">>",
        Operator::RShift => "<<",
        Operator::Pow | Operator::MatMult => return None,
    })
}

fn other_comparison(op: CmpOp) -> &'static str {
    match op {
        CmpOp::Lt => "<=",
        CmpOp::LtE => "<",
        CmpOp::Gt => ">=",
        CmpOp::GtE => ">",
        _ => op.negate().as_str(),
    }
}

/// Making an ordering strict or lax moves its boundary one way. This moves it the other way, where one side
/// looks like a count or a limit.
fn past_boundary(left: &Expr, op: CmpOp, right: &Expr, source: &Source) -> Option<Edit> {
    let is_limit = |expr: &&Expr| match expr {
        Expr::NumberLiteral(number) => number.value.is_int(),
        Expr::Name(name) => name.id.len() > 1 && !name.id.contains(char::is_lowercase),
        Expr::Attribute(attribute) => !attribute.attr.contains(char::is_lowercase),
        Expr::Call(call) => call.func.as_name_expr().is_some_and(|name| name.id == "len"),
        _ => false,
    };
    let lowers_right = match op {
        CmpOp::Lt | CmpOp::GtE => true,
        CmpOp::Gt | CmpOp::LtE => false,
        _ => return None,
    };
    let limit = [right, left].into_iter().find(is_limit)?;
    let lowers = lowers_right == (limit.range() == right.range());
    // Raising a literal is a mutant already.
    (lowers || !limit.is_number_literal_expr())
        .then(|| edit(limit.range(), format!("({} {} 1)", &source.text[limit.range()], if lowers { '-' } else { '+' })))
}

pub fn of_expression(expr: &Expr, source: &Source) -> Vec<Edit> {
    match expr {
        Expr::BinOp(sum) => {
            other_operator(sum.op).map(|op| edit(between(&sum.left, &sum.right, source), op)).into_iter().collect()
        }
        Expr::Compare(compare) => {
            let lefts = [&*compare.left].into_iter().chain(&*compare.comparators);
            let pairs = lefts.zip(&*compare.comparators).zip(&*compare.ops);
            let edits = pairs.flat_map(|((left, right), op)| {
                [
                    Some(edit(between(left, right, source), other_comparison(*op))),
                    past_boundary(left, *op, right, source),
                ]
            });
            edits.flatten().collect()
        }
        Expr::BoolOp(chain) => {
            let other = if chain.op == BoolOp::And { "or" } else { "and" };
            chain.values.windows(2).map(|pair| edit(between(&pair[0], &pair[1], source), other)).collect()
        }
        Expr::UnaryOp(unary) if unary.op == UnaryOp::USub && !unary.operand.is_number_literal_expr() => {
            vec![edit(TextRange::at(unary.start(), TextSize::new(1)), "+")]
        }
        Expr::BooleanLiteral(flag) => vec![edit(flag.range, if flag.value { "False" } else { "True" })],
        Expr::NumberLiteral(number) => match &number.value {
            Number::Int(whole) => whole.as_u64().map(|whole| (u128::from(whole) + 1).to_string()),
            Number::Float(real) if real + 1.0 != *real => Some(format!("{:?}", real + 1.0)),
            _ => None,
        }
        .map(|next| edit(number.range, next))
        .into_iter()
        .collect(),
        _ => Vec::new(),
    }
}

pub fn of_statement(stmt: &Stmt, source: &Source) -> Vec<Edit> {
    let found = match stmt {
        Stmt::Return(stmt) => {
            let computed = stmt.value.as_deref().filter(|value| !value.is_literal_expr());
            computed.map(|value| replace_with_none(value, source))
        }
        Stmt::Expr(stmt) if stmt.value.is_call_expr() || stmt.value.is_await_expr() => {
            Some(replace_with_none(&stmt.value, source))
        }
        Stmt::AugAssign(stmt) => {
            other_operator(stmt.op).map(|op| edit(between(&stmt.target, &stmt.value, source), format!("{op}=")))
        }
        Stmt::Break(stmt) => Some(edit(stmt.range, "continue")),
        Stmt::Continue(stmt) => Some(edit(stmt.range, "break")),
        _ => None,
    };
    found.into_iter().collect()
}

/// Whether the statement only logs, prints or warns.
pub fn is_log(stmt: &Stmt) -> bool {
    const LEVELS: &[&str] = &["debug", "info", "warn", "warning", "error", "exception", "critical", "log"];
    let Some(Expr::Call(call)) = stmt.as_expr_stmt().map(|stmt| &*stmt.value) else { return false };
    let Expr::Attribute(method) = &*call.func else {
        return call.func.as_name_expr().is_some_and(|name| name.id == "print" || name.id == "warn");
    };
    let owner = match &*method.value {
        Expr::Name(name) => name.id.to_lowercase(),
        Expr::Attribute(attribute) => attribute.attr.to_lowercase(),
        _ => return false,
    };
    LEVELS.contains(&method.attr.as_str()) && (owner.contains("log") || owner == "warnings")
}

/// In the order of `function.edits`.
pub fn mutants(function: &Outermost, source: &Source) -> Vec<Mutant> {
    let name = [function.classes.as_slice(), std::slice::from_ref(&function.name)].concat().join(".");
    let mut repeats: HashMap<String, u32> = HashMap::new();
    let describe = |(edit, probe): &(Edit, u32)| {
        let line = source.line(edit.range.start());
        let lines = TextRange::new(source.line_start(line), source.line_start(source.line(edit.range.end()) + 1));
        let before = tidy(&source.text[lines]);
        let after = tidy(&apply(&source.text, lines, edit, edit.shown.unwrap_or(&edit.text)));
        let key = format!("{}\0{name}\0{before}\0{after}", source.path);
        let repeat = repeats.entry(key.clone()).and_modify(|count| *count += 1).or_default();
        let id = blake3::hash(format!("{key}\0{repeat}").as_bytes()).to_hex()[..8].to_owned();
        let location = Location { path: source.path.clone(), line };
        Mutant { id, location, function: name.clone(), before, after, probe: *probe }
    };
    function.edits.iter().map(describe).collect()
}

pub fn tidy(code: &str) -> String {
    code.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn apply(text: &str, within: TextRange, edit: &Edit, replacement: &str) -> String {
    let before = &text[TextRange::new(within.start(), edit.range.start())];
    format!("{before}{replacement}{}", &text[TextRange::new(edit.range.end(), within.end())])
}

fn with_fuel(text: String, source: &Source) -> String {
    instrument(&Source::parse(&source.path, text, source.index), Mode::Probes).text
}

/// The mutated function alone. A method keeps its class around it, for private names and `super()`.
pub fn function_text(function: &Outermost, edit: &Edit, source: &Source) -> String {
    let within = TextRange::new(source.line_start(function.line), function.range.end());
    let text = apply(&source.text, within, edit, &edit.text);
    let head = match function.classes.last() {
        Some(class) => format!("class {class}:\n"),
        None if text.starts_with([' ', '\t']) => "if 1:\n".to_owned(),
        None => String::new(),
    };
    with_fuel(format!("{head}{text}\n"), source)
}

pub fn file_text(edit: &Edit, source: &Source) -> String {
    with_fuel(apply(&source.text, TextRange::up_to(TextSize::of(&source.text)), edit, &edit.text), source)
}

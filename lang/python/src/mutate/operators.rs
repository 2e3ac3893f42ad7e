//! The faults that are offered for each kind of expression and statement.

use ruff_python_ast::{self as ast, BoolOp, CmpOp, Expr, Number, Operator, Stmt, StringFlags, UnaryOp};
use ruff_text_size::{Ranged, TextRange, TextSize};

use super::{Edit, edit};
use crate::source::Source;

/// Methods whose result turns on the text that they are given.
#[rustfmt::skip]
const TEXT_METHODS: &[&str] =
    &["startswith", "endswith", "split", "rsplit", "partition", "rpartition", "replace", "removeprefix", "removesuffix"];
/// Swapping their arguments changes nothing, or fails whatever a test asserts.
#[rustfmt::skip]
const UNSWAPPED: &[&str] = &[
    "min", "max", "gcd", "lcm", "hypot", "isclose", "union", "intersection", "compare_digest", "isinstance", "issubclass",
    "getattr", "setattr", "hasattr", "super", "cast", "map", "filter", "reduce", "partial",
];
/// Of the texts in one collection.
const MOST_TEXTS: usize = 3;

fn replace_with_none(expr: &Expr, source: &Source) -> Edit {
    Edit { shown: Some("None"), ..edit(expr.range(), format!("(None if 1 else ({}))", &source.text[expr.range()])) }
}

/// Nothing where the test's own mutant is the same fault.
pub fn negation(test: &Expr, source: &Source) -> Vec<Edit> {
    match test {
        Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => Vec::new(),
        Expr::Compare(compare) if matches!(*compare.ops, [op] if other_comparison(op) == op.negate().as_str()) => {
            Vec::new()
        }
        _ => vec![edit(test.range(), format!("(not ({}))", &source.text[test.range()]))],
    }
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
                // One more letter in an alphabet is seldom a fault.
                let is_alphabet = matches!(op, CmpOp::In | CmpOp::NotIn) && right.is_string_literal_expr();
                let texts = [left, right].into_iter().filter(move |_| !is_alphabet).flat_map(other_texts);
                let other = edit(between(left, right, source), other_comparison(*op));
                [other].into_iter().chain(past_boundary(left, *op, right, source)).chain(texts)
            });
            edits.collect()
        }
        Expr::Call(call) => of_call(call, source),
        Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => {
            let word = if source.text[unary.range()].starts_with("not ") { "not " } else { "not" };
            vec![edit(TextRange::at(unary.start(), TextSize::of(word)), "")]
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
    let is_part = |target: &Expr| target.is_attribute_expr() || target.is_subscript_expr();
    // Without its `yield`, a generator would be another kind of function.
    let removed = || (!source.text[stmt.range()].contains("yield")).then(|| removal(stmt, source));
    let found = match stmt {
        Stmt::Raise(raise) => return of_raise(stmt, raise.exc.as_deref(), source),
        Stmt::Assign(assign) if assign.targets.iter().all(is_part) => removed(),
        Stmt::AnnAssign(assign) if assign.value.is_some() && is_part(&assign.target) => removed(),
        Stmt::Delete(delete) if delete.targets.iter().all(is_part) => removed(),
        Stmt::Return(stmt) => {
            let computed = stmt.value.as_deref().filter(|value| !value.is_literal_expr());
            let texts = stmt.value.iter().flat_map(|value| other_texts(value));
            return computed.map(|value| replace_with_none(value, source)).into_iter().chain(texts).collect();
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

/// Changes a text, or those that a choice or a collection holds.
fn other_texts(expr: &Expr) -> Vec<Edit> {
    let among = |items: &mut dyn Iterator<Item = &Expr>| items.flat_map(other_texts).take(MOST_TEXTS).collect();
    match expr {
        Expr::StringLiteral(text) => {
            let start = |part: &ast::StringLiteral| TextRange::empty(part.start() + part.flags.opener_len());
            text.value.iter().take(1).map(|part| edit(start(part), "XX")).collect()
        }
        Expr::If(choice) => among(&mut [&*choice.body, &*choice.orelse].into_iter()),
        Expr::Tuple(items) => among(&mut items.iter()),
        Expr::List(items) => among(&mut items.iter()),
        Expr::Set(items) => among(&mut items.iter()),
        Expr::Dict(table) => among(&mut table.iter_values()),
        _ => Vec::new(),
    }
}

/// For a constant or a default. A sentence is taken for a message.
pub fn of_setting(value: &Expr, source: &Source) -> Vec<Edit> {
    let is_short = |edit: &Edit| {
        let text = source.text[edit.range.start().to_usize()..].split(['"', '\'']).next().unwrap_or_default();
        text.split_whitespace().count() < 3
    };
    other_texts(value).into_iter().filter(is_short).collect()
}

fn of_call(call: &ast::ExprCall, source: &Source) -> Vec<Edit> {
    let name = source.text[call.func.range()].rsplit('.').next().unwrap_or_default();
    let is_variable = |expr: &Expr| expr.is_name_expr() || expr.is_attribute_expr();
    match (&*call.func, &*call.arguments.args) {
        (Expr::Attribute(method), _) if name == "join" && method.value.is_string_literal_expr() => {
            other_texts(&method.value)
        }
        (Expr::Attribute(_), [first, ..]) if TEXT_METHODS.contains(&name) && !is_variable(first) => other_texts(first),
        (_, [first, second, ..]) if is_variable(first) && is_variable(second) && !UNSWAPPED.contains(&name) => {
            let (a, b) = (&source.text[first.range()], &source.text[second.range()]);
            let comma = &source.text[TextRange::new(first.end(), second.start())];
            let differs = a != b && a != "self" && a != "cls";
            Vec::from_iter(differs.then(|| edit(first.range().cover(second.range()), format!("{b}{comma}{a}"))))
        }
        _ => Vec::new(),
    }
}

/// It keeps its line breaks, so that no line moves.
fn removal(stmt: &Stmt, source: &Source) -> Edit {
    let old = &source.text[stmt.range()];
    let text = format!("(None{})", "\n".repeat(old.matches('\n').count()));
    Edit { shown: Some("pass"), ..edit(stmt.range(), text) }
}

fn of_raise(stmt: &Stmt, error: Option<&Expr>, source: &Source) -> Vec<Edit> {
    let class = error.map(|error| error.as_call_expr().map_or(error, |call| &call.func));
    let name = class.and_then(|class| source.text[class.range()].rsplit('.').next()).unwrap_or_default();
    // These mark code that is not meant to run.
    if matches!(name, "NotImplementedError" | "AssertionError") {
        return Vec::new();
    }
    let other = if name == "RuntimeError" { "ValueError" } else { "RuntimeError" };
    let retyped = class.filter(|_| name.starts_with(char::is_uppercase)).map(|class| edit(class.range(), other));
    [removal(stmt, source)].into_iter().chain(retyped).collect()
}

/// The handler catches nothing.
pub fn of_handler(handler: &ast::ExceptHandlerExceptHandler) -> Vec<Edit> {
    handler.type_.iter().map(|caught| edit(caught.range(), "()")).collect()
}

//! Operators and tests. Each becomes a call of a hook that knows the other operator, so no operand is written twice.

use oxc::ast::ast::*;
use oxc::span::{GetSpan, Span};

use crate::instrument::{Splicer, range};
use crate::names::dotted;

/// The hook, and the operator that its mutant has.
fn hook_of(operator: BinaryOperator) -> Option<(&'static str, Option<&'static str>)> {
    use BinaryOperator::*;
    let (hook, other) = match operator {
        Addition => ("add", "-"),
        Subtraction => ("subtract", "+"),
        Multiplication => ("multiply", "/"),
        Division => ("divide", "*"),
        Remainder => ("remainder", "/"),
        BitwiseAnd => ("bitAnd", "|"),
        BitwiseOR => ("bitOr", "&"),
        BitwiseXOR => ("bitXor", "&"),
        ShiftLeft => ("shiftLeft", ">>"),
        ShiftRight => ("shiftRight", "<<"),
        ShiftRightZeroFill => ("shiftZeros", "<<"),
        StrictEquality => ("same", "!=="),
        StrictInequality => ("notSame", "==="),
        Equality => ("equal", "!="),
        Inequality => ("notEqual", "=="),
        LessThan => ("less", "<="),
        LessEqualThan => ("atMost", "<"),
        GreaterThan => ("more", ">="),
        GreaterEqualThan => ("atLeast", ">"),
        In => return Some(("within", None)),
        Instanceof => return Some(("instance", None)),
        Exponential => return None,
    };
    Some((hook, Some(other)))
}

/// Whether it is plainly text. To subtract that is a fault which no test misses.
fn is_text(expr: &Expression) -> bool {
    let mut expr = expr;
    while let Expression::BinaryExpression(sum) = expr {
        if sum.operator != BinaryOperator::Addition || sum.right.is_string_literal() {
            return sum.operator == BinaryOperator::Addition;
        }
        expr = &sum.left;
    }
    expr.is_string_literal()
}

impl Splicer<'_> {
    /// The operator after an operand, without the brackets and comments before it.
    fn operator_after(&self, operand: Span, operator: &str) -> Span {
        let mut rest = &self.source.text[operand.end as usize..];
        loop {
            rest = rest.trim_start_matches(|it: char| it.is_whitespace() || it == ')' || it == '\u{feff}');
            let end = match rest.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return Span::sized((self.source.text.len() - rest.len()) as u32, operator.len() as u32),
            };
            rest = rest[2..].split_once(end).map_or("", |it| it.1);
        }
    }

    fn offer_operator(&mut self, operator: Span, other: &str) -> Option<u32> {
        let (before, after) =
            (&self.source.text[..operator.start as usize], &self.source.text[operator.end as usize..]);
        let is_joined = before.ends_with(['+', '-', '/']) || after.starts_with(['+', '-', '/']);
        self.offer(operator, if is_joined { format!(" {other} ") } else { other.to_owned() })
    }

    /// For an operator of another precedence, which needs brackets to keep the grouping.
    fn offer_regrouped(&mut self, whole: Span, operands: [&Expression; 2], operator: Span, other: &str) -> Option<u32> {
        self.chained.extend(operands.map(GetSpan::span));
        let is_chain = |it: &Expression| match it {
            Expression::BinaryExpression(inner) => inner.operator.is_bitwise() && other.len() == 1,
            _ => matches!(it, Expression::LogicalExpression(_)),
        };
        let sides = [Span::new(whole.start, operator.start), Span::new(operator.end, whole.end)];
        let [left, right] = [0, 1].map(|side| {
            let (all, operand) = (sides[side], operands[side].span());
            let is_bare = operand.start == whole.start || operand.end == whole.end;
            let (before, after) = (Span::new(all.start, operand.start), Span::new(operand.end, all.end));
            if is_bare && is_chain(operands[side]) {
                format!("{}({}){}", self.text(before), self.text(operand), self.text(after))
            } else {
                self.text(all).to_owned()
            }
        });
        if self.chained.remove(&whole) {
            self.offer(whole, format!("({left}{other}{right})"))
        } else if operands.into_iter().any(is_chain) {
            self.offer(whole, format!("{left}{other}{right}"))
        } else {
            self.offer(operator, other)
        }
    }

    pub(in crate::instrument) fn binary(&mut self, it: &BinaryExpression) {
        let Some((hook, other)) = hook_of(it.operator) else { return };
        if it.operator == BinaryOperator::Addition && (is_text(&it.right) || is_text(&it.left)) {
            return;
        }
        let operator = self.operator_after(it.left.span(), it.operator.as_str());
        let switch = other.and_then(|other| match other {
            "&" | "|" => self.offer_regrouped(it.span, [&it.left, &it.right], operator, other),
            _ => self.offer_operator(operator, other),
        });
        let sides = [&it.left, &it.right];
        let is_typeof = |it: &&Expression| matches!(it, Expression::UnaryExpression(it) if it.operator.is_typeof());
        if it.operator.is_equality() && sides.iter().any(is_typeof) {
            let name = |it: &Expression| {
                if let Expression::StringLiteral(it) = it { Some(it.value.to_string()) } else { None }
            };
            self.wanted_type = sides.into_iter().find_map(name);
            return switch.into_iter().for_each(|switch| self.hook(it.span, "flip", switch));
        }
        let compares = other.is_none() || it.operator.is_equality() || it.operator.is_compare();
        if let Some(site) = switch.or_else(|| (compares && !self.is_on_import()).then(|| self.site())) {
            self.wrap(it.span, &format!("__ecg.{hook}("), &format!(",{site})"));
            self.splices.replace(range(operator), ",".to_owned());
        }
        if it.operator.is_equality() {
            sides.into_iter().for_each(|side| self.mutate_texts(side));
        } else if it.operator.is_compare() {
            self.past_boundary(it);
        }
    }

    /// Making an ordering strict or lax moves its boundary one way. This moves it the other way, where one side
    /// looks like a count or a limit.
    fn past_boundary(&mut self, it: &BinaryExpression) {
        let is_limit = |expr: &&Expression| match expr {
            Expression::NumericLiteral(number) => number.value.fract() == 0.0,
            _ => dotted(expr).is_some_and(|path| {
                let name = path.rsplit('.').next().unwrap_or_default();
                path == self.text(expr.span())
                    && (name == "length" || name.len() > 1 && !name.contains(char::is_lowercase))
            }),
        };
        let Some(limit) = [&it.right, &it.left].into_iter().find(is_limit) else { return };
        let lowers_right = matches!(it.operator, BinaryOperator::LessThan | BinaryOperator::GreaterEqualThan);
        let lowers = lowers_right == (limit.span() == it.right.span());
        // Raising a literal is a mutant already.
        if lowers || !limit.is_literal() {
            self.replace(limit.span(), &format!("{} {} 1", self.text(limit.span()), if lowers { '-' } else { '+' }));
        }
    }

    pub(in crate::instrument) fn mutate_logical(&mut self, it: &LogicalExpression) {
        let (hook, other) = match it.operator {
            LogicalOperator::And => ("and", "||"),
            LogicalOperator::Or => ("or", "&&"),
            LogicalOperator::Coalesce => ("otherwise", "&&"),
        };
        let operator = self.operator_after(it.left.span(), it.operator.as_str());
        if let Some(switch) = self.offer_regrouped(it.span, [&it.left, &it.right], operator, other) {
            self.wrap(it.span, &format!("__ecg.{hook}("), ":__ecg.left");
            self.splices.replace(range(operator), format!(",{switch})? "));
        }
    }

    pub(in crate::instrument) fn mutate_unary(&mut self, it: &UnaryExpression) {
        let (hook, other) = match it.operator {
            _ if it.argument.is_literal() => return,
            UnaryOperator::LogicalNot => ("not", ""),
            UnaryOperator::UnaryNegation => ("minus", "+"),
            _ => return,
        };
        let operator = Span::sized(it.span.start, 1);
        let is_joined = self.source.text[..it.span.start as usize].ends_with(char::is_alphabetic);
        // Without the `!`, a function at the start of a statement would be a declaration.
        let starts_function = self.source.text[operator.end as usize..].starts_with("function");
        if let Some(switch) = (!starts_function)
            .then(|| self.offer_operator(operator, if is_joined && other.is_empty() { " " } else { other }))
            .flatten()
        {
            self.wrap(it.span, &format!("__ecg.{hook}("), &format!(",{switch})"));
            self.splices.replace(range(operator), String::new());
        }
    }

    /// `a += b` becomes `a = add(a, b)`, where naming the target twice changes nothing.
    pub(in crate::instrument) fn mutate_assignment(&mut self, it: &AssignmentExpression) {
        let Some((hook, Some(other))) = it.operator.to_binary_operator().and_then(hook_of) else { return };
        let target = self.text(it.left.span());
        let is_plain =
            target.chars().all(|it| it.is_alphanumeric() || "_$.#".contains(it)) && target.matches('.').count() < 2;
        let operator = self.operator_after(it.left.span(), it.operator.as_str());
        if let Some(switch) =
            (is_plain && !is_text(&it.right)).then(|| self.offer(operator, format!("{other}="))).flatten()
        {
            self.splices.replace(range(operator), format!("=__ecg.{hook}({target},"));
            self.splices.insert(it.span.end as usize, false, format!(",{switch})"));
        }
    }

    /// Nothing where the test's own mutant is the same fault.
    pub(in crate::instrument) fn mutate_test(&mut self, test: &Expression) {
        let has_own = match test {
            Expression::UnaryExpression(it) => it.operator.is_not(),
            Expression::BinaryExpression(it) => it.operator.is_equality(),
            _ => test.is_literal(),
        };
        if let Some(switch) =
            (!has_own).then(|| self.offer(test.span(), format!("!({})", self.text(test.span())))).flatten()
        {
            self.hook(test.span(), "flip", switch);
        }
    }
}

//! What operators say of their operands: tests of type and presence, comparisons, defaults and arithmetic.

use ecg_evidence::{Shape, Value};
use oxc::ast::ast::*;

use super::graph::{Id, Origin, Use};
use super::standard::{self, number};
use super::syntax::{is_nothing, last_name, literal};
use super::walk::Walker;

impl Walker<'_> {
    /// Reads code that runs only if a condition on these values holds.
    pub fn under<T>(&mut self, seen: Vec<Id>, read: impl FnOnce(&mut Self) -> T) -> T {
        self.frame.conditions.push(seen);
        let result = read(self);
        self.frame.conditions.pop();
        result
    }

    /// Its value, and the values that it looks at.
    pub fn condition(&mut self, test: &Expression, refused: Option<bool>) -> (Id, Vec<Id>) {
        let (around, count) = (std::mem::replace(&mut self.frame.refused, refused), self.frame.seen.len());
        let id = match test.get_inner_expression() {
            Expression::LogicalExpression(it) if it.operator != LogicalOperator::Coalesce => {
                let (left, seen) = self.condition(&it.left, refused);
                // `a && bad(a)` throws for some values of `a` only.
                if it.operator == LogicalOperator::And && refused == Some(true) {
                    self.graph.mark(left, Use::Asked);
                }
                self.under(seen, |walker| walker.condition(&it.right, refused).0)
            }
            other => {
                let id = self.value(other);
                self.graph.mark(id, Use::Truth);
                self.ask(id, false);
                id
            }
        };
        self.frame.refused = around;
        (id, self.frame.seen[count..].to_vec())
    }

    /// A test that gives `outcome` if the value is missing.
    fn ask(&mut self, id: Id, outcome: bool) {
        if self.frame.refused != Some(outcome) {
            self.graph.mark(id, Use::Asked);
        }
    }

    /// A test that gives `outcome` if the value passes for `mark`.
    pub fn tested(&mut self, id: Id, mark: Use, outcome: bool) {
        if self.frame.refused != Some(outcome) {
            self.graph.mark(id, mark);
        }
    }

    pub fn compare(&mut self, subject: Id, other: &Expression, outcome: bool) {
        let (value, other_id) = (literal(other), self.value(other));
        let is_of_type = last_name(other).and_then(standard::class);
        match (self.graph.type_of(subject), value) {
            (Some(of), Some(Value::Text(name))) if name == "undefined" => self.ask(of, outcome),
            (Some(of), Some(Value::Text(name))) => {
                standard::type_named(&name).into_iter().for_each(|shape| self.tested(of, Use::Is(shape), outcome));
            }
            (Some(of), _) => is_of_type.into_iter().for_each(|shape| self.tested(of, Use::Is(shape), outcome)),
            (_, Some(value)) if is_nothing(&value) => {
                self.ask(subject, outcome);
                if value == Value::Null {
                    self.tested(subject, Use::Is(Shape::Null), outcome);
                }
            }
            _ => self.tested(subject, Use::Compared(other_id), outcome),
        }
    }

    pub fn type_name(&mut self, of: Id) -> Id {
        self.graph.born(Origin::TypeOf(of))
    }

    pub fn unary(&mut self, it: &UnaryExpression) -> Id {
        let shape = match it.operator {
            UnaryOperator::LogicalNot => {
                self.condition(&it.argument, self.frame.refused.map(|outcome| !outcome));
                Shape::Bool
            }
            UnaryOperator::Typeof => {
                let of = self.value(&it.argument);
                return self.type_name(of);
            }
            UnaryOperator::Void | UnaryOperator::Delete => Shape::Bool,
            _ => {
                let id = self.value(&it.argument);
                self.graph.expect(id, number());
                number()
            }
        };
        self.graph.born(Origin::Shape(shape))
    }

    pub fn combine(&mut self, left: Id, right: Id) {
        self.graph.mark(left, Use::Combined(right));
        self.graph.mark(right, Use::Combined(left));
    }

    pub fn binary(&mut self, it: &BinaryExpression) -> Id {
        use BinaryOperator::*;
        if it.operator.is_equality() {
            let is_turned = literal(&it.left).is_some();
            let (subject, other) = if is_turned { (&it.right, &it.left) } else { (&it.left, &it.right) };
            let subject = self.value(subject);
            self.compare(subject, other, matches!(it.operator, Equality | StrictEquality));
            return self.graph.born(Origin::Shape(Shape::Bool));
        }
        let (left, right) = (self.value(&it.left), self.value(&it.right));
        let shape = match it.operator {
            Instanceof => {
                let known = last_name(&it.right).and_then(standard::class);
                self.tested(left, known.map_or(Use::InstanceOf(right), Use::Is), true);
                Shape::Bool
            }
            In => return self.holds(right, left),
            Addition => {
                self.combine(left, right);
                let is_text = |id| {
                    self.graph.text(id).is_some()
                        || matches!(self.graph.node(id).origin, Some(Origin::Shape(Shape::Text)))
                };
                if is_text(left) || is_text(right) { Shape::Text } else { return self.graph.fresh() }
            }
            LessThan | LessEqualThan | GreaterThan | GreaterEqualThan => {
                self.combine(left, right);
                Shape::Bool
            }
            operator => {
                let shape = if operator.is_bitwise() { Shape::INT } else { number() };
                [left, right].into_iter().for_each(|id| self.graph.expect(id, shape.clone()));
                shape
            }
        };
        self.graph.born(Origin::Shape(shape))
    }

    /// A test of whether an object has a key.
    pub fn holds(&mut self, object: Id, key: Id) -> Id {
        let part = self.index(object, key);
        self.graph.mark(part, Use::Asked);
        self.frame.seen.push(part);
        self.graph.born(Origin::Shape(Shape::Bool))
    }

    pub fn logical(&mut self, it: &LogicalExpression) -> Id {
        if it.operator == LogicalOperator::And {
            let (_, seen) = self.condition(&it.left, None);
            return self.under(seen, |walker| walker.value(&it.right));
        }
        let left = self.value(&it.left);
        self.under(vec![left], |walker| walker.or_default(left, &it.right))
    }

    /// Whether the code has asked for its presence or its type.
    pub fn is_checked(&self, id: Id) -> bool {
        self.graph.node(id).uses.iter().any(|it| matches!(it, Use::Asked | Use::Is(_)))
    }

    pub fn conditional(&mut self, it: &ConditionalExpression) -> Id {
        let (_, seen) = self.condition(&it.test, None);
        let side = |walker: &mut Self, side| {
            let count = walker.frame.seen.len();
            (walker.value(side), walker.frame.seen[count..].to_vec())
        };
        let [yes, no] = self.under(seen.clone(), |walker| [side(walker, &it.consequent), side(walker, &it.alternate)]);
        // The other side is a default only if it does without the value.
        for (one, (other, needs)) in [(yes.0, &no), (no.0, &yes)] {
            if seen.contains(&one) && self.is_checked(one) && !needs.contains(&one) {
                self.graph.mark(one, Use::Default(*other));
                self.graph.mark(one, Use::Asked);
            }
        }
        self.graph.either(&[yes.0, no.0])
    }
}

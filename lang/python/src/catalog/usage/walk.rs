//! Walks one function's expressions. Each gives the node of its value, if it is one that we follow.

mod known;

use std::collections::HashMap;

use ecg_evidence::{Shape, Symbol, Value};
use ruff_python_ast::visitor::{Visitor, walk_expr};
use ruff_python_ast::{self as ast, CmpOp, Expr, ExprContext, Operator, Stmt, StmtFunctionDef, UnaryOp};

use super::{Given, Id, Part, Trait, Usage, add, key};
use crate::catalog::code::{Code, Definition, dotted};
use crate::catalog::facts::{ClassFacts, Facts};
use crate::catalog::standard::instance;
pub use known::{is_standard, shape_of};

pub struct Walker<'a, 'u> {
    pub usage: &'u mut Usage,
    pub facts: &'a Facts,
    pub code: &'a Code<'a>,
    pub definition: Definition<'a>,
    /// The method's class and its relatives, itself first.
    pub relatives: Vec<&'a ClassFacts>,
    /// The name that stands for the instance or its class, and their family.
    pub receiver: Option<(&'a str, Symbol)>,
    pub locals: HashMap<&'a str, Local<'a>>,
    /// How many branches and loops enclose the statement.
    pub branching: u32,
    /// How many inner functions do.
    pub nesting: u32,
    /// Whether the test being read leads straight to a `raise`.
    pub rejecting: bool,
}

#[derive(Clone, Default)]
pub struct Local<'a> {
    pub node: Option<Id>,
    pub given: Option<Given>,
    pub function: Option<&'a StmtFunctionDef>,
}

impl<'a> Visitor<'a> for Walker<'a, '_> {
    fn visit_expr(&mut self, expression: &'a Expr) {
        self.eval(expression);
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        self.statement(statement);
    }

    fn visit_annotation(&mut self, _: &'a Expr) {}
}

impl<'a, 'u> Walker<'a, 'u> {
    pub fn new(usage: &'u mut Usage, facts: &'a Facts, code: &'a Code<'a>, definition: Definition<'a>) -> Self {
        let is_home = |class: &&ClassFacts| {
            class.file.as_deref() == Some(definition.file) && Some(class.symbol.name()) == definition.class
        };
        let home = facts.classes.iter().find(is_home);
        let related = |class: &&ClassFacts| {
            home.is_some_and(|home| home.ancestors.contains(&class.symbol) || class.ancestors.contains(&home.symbol))
        };
        let relatives = home.into_iter().chain(facts.classes.iter().filter(related)).collect();
        let first = definition.node.parameters.iter().next().filter(|_| !definition.is_decorated("staticmethod"));
        let receiver = first.zip(definition.class).map(|(first, class)| {
            (
                first.name().as_str(),
                home.map_or_else(|| Symbol::new(&definition.source.path, class), |home| home.family),
            )
        });
        let locals = HashMap::new();
        Self { usage, facts, code, definition, relatives, receiver, locals, branching: 0, nesting: 0, rejecting: false }
    }

    pub fn eval(&mut self, expression: &'a Expr) -> Option<Id> {
        match expression {
            Expr::Name(name) => self.locals.get(name.id.as_str())?.node,
            Expr::Attribute(attribute) => self.attribute(attribute),
            Expr::Subscript(subscript) => self.subscript(subscript),
            Expr::Call(call) => self.call(call),
            Expr::Compare(compare) => {
                let sides: Vec<&Expr> = std::iter::once(&*compare.left).chain(&compare.comparators).collect();
                let ids: Vec<_> = sides.iter().map(|side| self.eval(side)).collect();
                for (at, op) in compare.ops.iter().enumerate() {
                    self.compare((sides[at], ids[at]), *op, (sides[at + 1], ids[at + 1]));
                }
                None
            }
            Expr::BinOp(binary) => self.arithmetic(&binary.left, binary.op, &binary.right),
            Expr::UnaryOp(unary) if unary.op == UnaryOp::Not => {
                self.rejecting = !self.rejecting;
                self.eval(&unary.operand);
                self.rejecting = !self.rejecting;
                None
            }
            Expr::UnaryOp(unary) => self.eval(&unary.operand).inspect(|id| self.usage.mark(*id, Trait::Number)),
            Expr::BoolOp(either) if either.op.is_or() => self.either(either.values.iter()),
            Expr::If(choice) => {
                self.eval(&choice.test);
                self.either([&*choice.body, &*choice.orelse].into_iter())
            }
            Expr::Named(named) => {
                let value = self.eval(&named.value);
                self.assign(&named.target, value, Some(&named.value));
                value
            }
            Expr::Starred(starred) => {
                self.items(&starred.value);
                None
            }
            Expr::YieldFrom(yielded) => self.items(&yielded.value).and(None),
            Expr::Await(awaited) => self.eval(&awaited.value).inspect(|id| self.usage.mark(*id, Trait::Awaited)),
            Expr::ListComp(ast::ExprListComp { elt, generators, .. })
            | Expr::SetComp(ast::ExprSetComp { elt, generators, .. })
            | Expr::Generator(ast::ExprGenerator { elt, generators, .. }) => self.comprehension(generators, None, elt),
            Expr::DictComp(dict) => self.comprehension(&dict.generators, dict.key.as_deref(), &dict.value).and(None),
            Expr::Lambda(lambda) => {
                let outer = self.locals.clone();
                for parameter in lambda.parameters.iter().flat_map(|parameters| parameters.iter()) {
                    self.locals.insert(parameter.name().as_str(), Local::default());
                }
                self.eval(&lambda.body);
                self.locals = outer;
                None
            }
            Expr::Dict(dict) => {
                for item in &dict.items {
                    match (item.key.as_ref().map(|key| self.eval(key)), self.eval(&item.value)) {
                        (None, Some(spread)) => self.usage.mark(spread, Trait::Mapping),
                        _ => continue,
                    }
                }
                None
            }
            _ => {
                walk_expr(self, expression);
                None
            }
        }
    }

    /// The node of what iterating over `expression` gives.
    pub fn items(&mut self, expression: &'a Expr) -> Option<Id> {
        self.eval(expression).map(|id| self.usage.part(id, Part::Item))
    }

    /// `a or b`: the first stands for the result, and the others show what it is like.
    fn either(&mut self, choices: impl Iterator<Item = &'a Expr> + Clone) -> Option<Id> {
        let ids: Vec<_> = choices.clone().filter_map(|choice| self.eval(choice)).collect();
        let first = *ids.first()?;
        for shape in choices.filter_map(|choice| self.shape(choice)).collect::<Vec<_>>() {
            self.usage.expect(first, shape);
        }
        Some(first)
    }

    fn comprehension(&mut self, loops: &'a [ast::Comprehension], key: Option<&'a Expr>, item: &'a Expr) -> Option<Id> {
        let (outer, branching) = (self.locals.clone(), std::mem::take(&mut self.branching));
        for each in loops {
            let item = self.items(&each.iter);
            self.assign(&each.target, item, None);
            each.ifs.iter().for_each(|test| self.visit_expr(test));
        }
        key.into_iter().for_each(|key| self.visit_expr(key));
        let item = self.eval(item);
        (self.locals, self.branching) = (outer, branching);
        item.map(|item| self.usage.list_of(item))
    }

    pub fn is_receiver(&self, expression: &Expr) -> bool {
        match expression {
            Expr::Name(name) => self.receiver.is_some_and(|(receiver, _)| name.id == receiver),
            Expr::Attribute(attribute) => attribute.attr.as_str() == "__class__" && self.is_receiver(&attribute.value),
            Expr::Call(call) => match dotted(&call.func).as_deref() {
                Some("type") => call.arguments.args.first().is_some_and(|argument| self.is_receiver(argument)),
                name => name == Some("super") && self.receiver.is_some(),
            },
            _ => false,
        }
    }

    fn attribute(&mut self, attribute: &'a ast::ExprAttribute) -> Option<Id> {
        let name = attribute.attr.as_str();
        if let Some((_, family)) = self.receiver.filter(|_| self.is_receiver(&attribute.value)) {
            add(self.usage.own_names.entry(key(self.definition.node)).or_default(), name.into());
            return Some(self.usage.field_node(family, name));
        }
        let holder = self.eval(&attribute.value)?;
        if matches!(name, "__name__" | "__mro__" | "__bases__" | "__origin__" | "__args__" | "__subclasses__") {
            self.usage.mark(holder, Trait::Class);
        }
        (!name.starts_with("__")).then(|| self.usage.part(holder, Part::Attribute(name.into())))
    }

    fn subscript(&mut self, subscript: &'a ast::ExprSubscript) -> Option<Id> {
        let holder = self.eval(&subscript.value);
        if let Expr::Slice(slice) = &*subscript.slice {
            for bound in [&slice.lower, &slice.upper, &slice.step].into_iter().flatten() {
                self.eval(bound).into_iter().for_each(|id| self.usage.mark(id, Trait::Whole));
            }
            return holder.inspect(|id| self.usage.mark(*id, Trait::Sequence));
        }
        let index = self.eval(&subscript.slice);
        self.look_up(&subscript.value, holder, &subscript.slice, index, subscript.ctx == ExprContext::Load)
    }

    /// `container[index]`, or a gentler way to ask the same.
    pub fn look_up(
        &mut self,
        container: &Expr,
        holder: Option<Id>,
        key: &Expr,
        index: Option<Id>,
        required: bool,
    ) -> Option<Id> {
        if let Some(index) = index {
            let is_sequence =
                container.is_list_expr() || container.is_tuple_expr() || container.is_string_literal_expr();
            if is_sequence { self.usage.mark(index, Trait::Whole) } else { self.offer(index, self.members(container)) }
        }
        let holder = holder?;
        if let Some(Value::Text(name)) = self.constant(key) {
            return Some(self.usage.part(holder, Part::Field(name.as_str().into(), required)));
        }
        if key.is_bin_op_expr() || matches!(self.shape(key), Some(Shape::Int { .. })) {
            self.usage.mark(holder, Trait::Sequence);
        } else if let Some(index) = index {
            let keys = self.usage.part(holder, Part::Key);
            self.usage.flow(keys, index);
        }
        Some(self.usage.part(holder, Part::Element))
    }

    fn compare(&mut self, left: (&'a Expr, Option<Id>), op: CmpOp, right: (&'a Expr, Option<Id>)) {
        if let Some((subject, classes)) = self.type_test(left.0, right.0) {
            return self.test_for(subject, &classes);
        }
        if matches!(op, CmpOp::In | CmpOp::NotIn) {
            left.1.into_iter().for_each(|item| self.offer(item, self.members(right.0)));
            let Some(container) = right.1 else { return };
            match self.constant(left.0) {
                Some(Value::Text(text)) if !text.starts_with(char::is_alphabetic) => {
                    self.usage.expect(container, Shape::Text)
                }
                Some(Value::Text(name)) => _ = self.usage.part(container, Part::Field(name.as_str().into(), false)),
                _ => _ = self.usage.part(container, Part::Item),
            }
            return;
        }
        self.usage.pair(left.1, right.1);
        for ((_, id), (other, _)) in [(left, right), (right, left)] {
            let Some(id) = id else { continue };
            match (self.constant(other), self.shape(other)) {
                (Some(value), _) => self.offer(id, vec![value]),
                (None, Some(shape)) => self.usage.expect(id, shape),
                _ => {}
            }
            if matches!(op, CmpOp::Lt | CmpOp::LtE | CmpOp::Gt | CmpOp::GtE) {
                self.usage.mark(id, Trait::Combined);
            }
        }
    }

    /// `type(x) is C`, `type(x) in (A, B)`.
    fn type_test(&mut self, left: &'a Expr, right: &Expr) -> Option<(Id, Vec<Symbol>)> {
        let call = left.as_call_expr().filter(|call| dotted(&call.func).as_deref() == Some("type"))?;
        Some((self.eval(call.arguments.args.first()?)?, self.classes(right)))
    }

    pub fn test_for(&mut self, id: Id, classes: &[Symbol]) {
        classes.iter().for_each(|class| add(&mut self.usage.nodes[id].tested, (*class, !self.rejecting)));
    }

    pub fn arithmetic(&mut self, left: &'a Expr, op: Operator, right: &'a Expr) -> Option<Id> {
        let ids = [self.eval(left), self.eval(right)];
        if op == Operator::Mod && self.shape(left) == Some(Shape::Text) {
            return None;
        }
        if matches!(op, Operator::Add | Operator::Sub) {
            self.usage.pair(ids[0], ids[1]);
        }
        for (id, other) in ids.into_iter().zip([right, left]) {
            let Some(id) = id else { continue };
            match (op, self.shape(other)) {
                (Operator::BitAnd | Operator::BitOr | Operator::BitXor, _) => match self.flags(other) {
                    none if none.is_empty() => self.usage.mark(id, Trait::Whole),
                    flags => self.offer(id, flags),
                },
                (Operator::LShift | Operator::RShift, _) => self.usage.mark(id, Trait::Whole),
                (Operator::Mult, Some(Shape::Text | Shape::Bytes | Shape::List(_))) => {
                    self.usage.mark(id, Trait::Whole)
                }
                (Operator::Add | Operator::Sub, Some(shape)) if shape == instance("datetime:timedelta") => {
                    self.usage.expect(id, instance("datetime:datetime"));
                    self.usage.expect(id, shape);
                }
                (_, Some(Shape::Int { .. } | Shape::Float { .. })) => self.usage.mark(id, Trait::Number),
                (Operator::Add | Operator::Sub, Some(shape)) => self.usage.expect(id, shape),
                (Operator::Add | Operator::Sub, None) => self.usage.mark(id, Trait::Combined),
                _ => self.usage.mark(id, Trait::Number),
            }
        }
        // What is done to `x + 1` is nearly done to `x`.
        ids[0].filter(|_| {
            matches!(op, Operator::Add | Operator::Sub | Operator::BitAnd) && self.constant(right).is_some()
        })
    }

    /// The constants in `A | B | C`.
    fn flags(&self, expression: &Expr) -> Vec<Value> {
        match expression {
            Expr::BinOp(both) if both.op == Operator::BitOr => {
                [self.flags(&both.left), self.flags(&both.right)].concat()
            }
            _ => Vec::from_iter(self.constant(expression)),
        }
    }

    /// Values that the code sets apart, and so the kind of value that it expects.
    pub fn offer(&mut self, id: Id, values: Vec<Value>) {
        for value in values.into_iter().take(40) {
            self.usage.expect(id, shape_of(&value, self.facts));
            add(&mut self.usage.nodes[id].values, value);
        }
    }
}

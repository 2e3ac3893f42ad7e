//! Walks one function's statements, keeping track of what each local name holds.

use ecg_evidence::Shape;
use ruff_python_ast::visitor::{Visitor, walk_stmt};
use ruff_python_ast::{self as ast, Expr, Pattern, Stmt, StmtFunctionDef};
use ruff_text_size::Ranged;

use super::walk::{Local, Walker};
use super::{Given, Id, Part, Trait, add, key};

impl<'a> Walker<'a, '_> {
    pub fn function(&mut self) {
        self.enter(self.definition.node);
    }

    fn enter(&mut self, function: &'a StmtFunctionDef) {
        let skipped = usize::from(self.receiver.is_some() && self.nesting == 0);
        for parameter in function.parameters.iter().skip(skipped) {
            let id = self.usage.parameter_node(function, parameter.name());
            let annotation = parameter.annotation().filter(|_| !parameter.is_variadic());
            let annotation = annotation.map(|hint| self.definition.source.text[hint.range()].trim_matches(['"', '\'']));
            self.usage.nodes[id].annotation = annotation.map(str::to_owned);
            self.usage.nodes[id].default = parameter.default().and_then(|default| self.shape(default));
            self.locals.insert(parameter.name().as_str(), Local { node: Some(id), ..Local::default() });
        }
        self.visit_body(&function.body);
    }

    pub fn statement(&mut self, statement: &'a Stmt) {
        match statement {
            Stmt::FunctionDef(inner) => {
                let given = Some(Given::Shape(Shape::Callback(Box::new(Shape::Any))));
                self.locals.insert(inner.name.as_str(), Local { node: None, given, function: Some(inner) });
                let outer = self.locals.clone();
                self.nesting += 1;
                self.enter(inner);
                self.nesting -= 1;
                self.locals = outer;
            }
            Stmt::ClassDef(_) => {}
            Stmt::Assign(assign) => assign.targets.iter().for_each(|target| self.set(target, &assign.value)),
            Stmt::AnnAssign(ast::StmtAnnAssign { target, value: Some(value), .. }) => self.set(target, value),
            Stmt::AugAssign(update) => {
                self.note_change(&update.target);
                self.arithmetic(&update.target, update.op, &update.value);
            }
            Stmt::Return(ast::StmtReturn { value: Some(value), .. }) => self.give(value),
            Stmt::For(each) => {
                let item = self.items(&each.iter);
                let branching = std::mem::take(&mut self.branching);
                self.assign(&each.target, item, None);
                self.branching = branching + 1;
                self.visit_body(&each.body);
                self.visit_body(&each.orelse);
                self.branching = branching;
            }
            Stmt::If(choice) => {
                let later = choice.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body[..]));
                self.branching += 1;
                for (test, body) in std::iter::once((Some(&*choice.test), &choice.body[..])).chain(later) {
                    self.rejecting = body.last().is_some_and(Stmt::is_raise_stmt);
                    test.into_iter().for_each(|test| self.visit_expr(test));
                    self.rejecting = false;
                    self.visit_body(body);
                }
                self.branching -= 1;
            }
            Stmt::With(with) => {
                for item in &with.items {
                    let context = self.eval(&item.context_expr);
                    item.optional_vars.iter().for_each(|target| self.assign(target, context, None));
                }
                self.visit_body(&with.body);
            }
            Stmt::Match(choice) => {
                let subject = self.eval(&choice.subject);
                self.branching += 1;
                for case in &choice.cases {
                    subject.into_iter().for_each(|subject| self.pattern(subject, &case.pattern));
                    self.visit_body(&case.body);
                }
                self.branching -= 1;
            }
            _ => {
                self.branching += 1;
                walk_stmt(self, statement);
                self.branching -= 1;
            }
        }
    }

    fn give(&mut self, value: &'a Expr) {
        let node = self.eval(value);
        if self.nesting > 0 {
            return;
        }
        let outcomes = value.as_if_expr().map_or(vec![value], |choice| vec![&choice.body, &choice.orelse]);
        for given in outcomes.into_iter().filter_map(|outcome| self.given(outcome)).collect::<Vec<_>>() {
            add(self.usage.gives.entry(key(self.definition.node)).or_default(), given);
        }
        // What is done to a property is done to the field behind it.
        if let Some((node, (_, family))) = node.zip(self.receiver).filter(|_| self.definition.is_decorated("property"))
        {
            let property = self.usage.field_node(family, &self.definition.node.name);
            self.usage.flow(node, property);
        }
    }

    fn set(&mut self, target: &'a Expr, value: &'a Expr) {
        if let (Expr::Tuple(targets), Expr::Tuple(values)) = (target, value) {
            let nodes: Vec<_> = values.elts.iter().map(|value| (self.eval(value), value)).collect();
            targets.elts.iter().zip(nodes).for_each(|(target, (node, value))| self.assign(target, node, Some(value)));
        } else {
            let node = self.eval(value);
            self.assign(target, node, Some(value));
        }
    }

    pub fn assign(&mut self, target: &'a Expr, node: Option<Id>, value: Option<&'a Expr>) {
        match target {
            Expr::Name(name) => {
                let before = self.locals.get(name.id.as_str()).and_then(|local| local.node);
                // After `if x is None: x = []` or `x = tidy(x)`, the name still tells of the argument.
                let kept =
                    before.filter(|_| self.branching > 0 || value.is_some_and(|value| self.tidies(value, &name.id)));
                if let Some((kept, shape)) = kept.zip(value.and_then(|value| self.shape(value))) {
                    self.usage.expect(kept, shape);
                }
                let given = value.and_then(|value| self.given(value));
                self.locals.insert(name.id.as_str(), Local { node: kept.or(node), given, function: None });
            }
            Expr::Tuple(ast::ExprTuple { elts, .. }) | Expr::List(ast::ExprList { elts, .. }) => {
                let is_open = elts.iter().any(Expr::is_starred_expr);
                for (index, target) in elts.iter().enumerate() {
                    let part = if is_open { Part::Item } else { Part::Slot { index, of: elts.len() } };
                    let slot = node.map(|node| self.usage.part(node, part));
                    self.assign(target, slot, value.filter(|value| self.shape(value).is_none()));
                }
            }
            Expr::Starred(rest) => {
                let list = node.map(|item| self.usage.list_of(item));
                self.assign(&rest.value, list, None);
            }
            _ => {
                self.note_change(target);
                let Some(place) = self.eval(target) else { return };
                self.usage.mark(place, Trait::Stored);
                value.and_then(|value| self.shape(value)).into_iter().for_each(|shape| self.usage.expect(place, shape));
                node.into_iter().for_each(|node| self.usage.flow(node, place));
            }
        }
    }

    /// Whether `value` hands `name` to one of the project's functions, which most often returns its like.
    fn tidies(&self, value: &Expr, name: &str) -> bool {
        value.as_call_expr().is_some_and(|call| {
            let is_name = |argument: &Expr| {
                let argument = argument.as_starred_expr().map_or(argument, |starred| &starred.value);
                argument.as_name_expr().is_some_and(|found| found.id == name)
            };
            matches!(self.given_by(call), Some(Given::Like(_))) && call.arguments.args.iter().any(is_name)
        })
    }

    /// Notes that the method changes its instance, if `target` is a part of that.
    pub fn note_change(&mut self, target: &Expr) {
        let holder = match target {
            Expr::Attribute(attribute) => &attribute.value,
            Expr::Subscript(subscript) => &subscript.value,
            _ => return,
        };
        match self.receiver.filter(|_| self.is_receiver(holder)) {
            Some(_) if self.definition.node.name.ends_with("init__") => {}
            Some((_, family)) => _ = self.usage.mutable.insert(family),
            None => self.note_change(holder),
        }
    }

    fn pattern(&mut self, subject: Id, pattern: &'a Pattern) {
        match pattern {
            Pattern::MatchValue(value) => self.offer(subject, Vec::from_iter(self.constant(&value.value))),
            Pattern::MatchClass(class) => self.test_for(subject, &self.classes(&class.cls)),
            Pattern::MatchOr(any) => any.patterns.iter().for_each(|pattern| self.pattern(subject, pattern)),
            Pattern::MatchAs(named) => {
                named.pattern.iter().for_each(|pattern| self.pattern(subject, pattern));
                let local = Local { node: Some(subject), ..Local::default() };
                self.locals.extend(named.name.as_ref().map(|name| (name.as_str(), local)));
            }
            Pattern::MatchSequence(sequence) => {
                for (index, pattern) in sequence.patterns.iter().enumerate() {
                    let slot = self.usage.part(subject, Part::Slot { index, of: sequence.patterns.len() });
                    self.pattern(slot, pattern);
                }
            }
            Pattern::MatchMapping(mapping) => {
                for (key, pattern) in mapping.keys.iter().zip(&mapping.patterns) {
                    let field = self.look_up(key, Some(subject), key, None, false);
                    field.into_iter().for_each(|field| self.pattern(field, pattern));
                }
            }
            Pattern::MatchSingleton(_) | Pattern::MatchStar(_) => {}
        }
    }
}

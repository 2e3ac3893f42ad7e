//! Reads one file into the graph: its declarations, statements and functions.

use ecg_evidence::Name;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::{ScopeFlags, Scoping, SymbolId};
use rustc_hash::FxHashMap;

use super::graph::{self, Graph, Id, Origin, Parameter, Use, item};
use super::syntax::throws;

pub struct Walker<'w> {
    pub graph: &'w mut Graph,
    pub scoping: &'w Scoping,
    pub file: u32,
    pub exports: Id,
    /// The exports of the project's file that a specifier means.
    pub import: &'w dyn Fn(&str) -> Option<Id>,
    /// What each variable holds at this point, and the function that declares it.
    pub variables: FxHashMap<SymbolId, (Id, Option<usize>)>,
    pub frame: Frame,
}

#[derive(Default)]
pub struct Frame {
    pub function: Option<usize>,
    /// The nearest function that has `arguments`.
    pub outer: Option<usize>,
    pub this: Option<Id>,
    pub base: Option<Id>,
    /// For each condition that this code is under, the values that it looked at.
    pub conditions: Vec<Vec<Id>>,
    /// Within a condition: the outcome that leads to a throw.
    pub refused: Option<bool>,
    /// The values that expressions have named so far.
    pub seen: Vec<Id>,
}

impl Walker<'_> {
    fn variable(&mut self, symbol: SymbolId) -> Id {
        self.variables.entry(symbol).or_insert_with(|| (self.graph.fresh(), None)).0
    }

    pub fn symbol(&self, name: &IdentifierReference) -> Option<SymbolId> {
        self.scoping.get_reference(name.reference_id.get()?).symbol_id()
    }

    pub fn named(&mut self, name: &IdentifierReference) -> Option<Id> {
        self.symbol(name).map(|symbol| self.variable(symbol))
    }

    pub fn declare(&mut self, name: &BindingIdentifier, value: Id) -> Id {
        let Some(symbol) = name.symbol_id.get() else { return value };
        let id = self.variable(symbol);
        self.variables.insert(symbol, (id, self.frame.function));
        self.graph.flow(value, id);
        id
    }

    pub fn bind(&mut self, pattern: &BindingPattern, value: Id) {
        match pattern {
            BindingPattern::BindingIdentifier(name) => _ = self.declare(name, value),
            BindingPattern::AssignmentPattern(it) => {
                let value = self.or_default(value, &it.right);
                self.bind(&it.left, value);
            }
            BindingPattern::ObjectPattern(object) => {
                for property in &object.properties {
                    let part = self.graph.part(value, key(&property.key));
                    self.bind(&property.value, part);
                }
                object.rest.iter().for_each(|rest| self.bind(&rest.argument, value));
            }
            BindingPattern::ArrayPattern(array) => {
                for (at, element) in array.elements.iter().enumerate() {
                    let slot = self.slot(value, at);
                    element.iter().for_each(|element| self.bind(element, slot));
                }
                array.rest.iter().for_each(|rest| self.bind(&rest.argument, value));
            }
        }
    }

    pub fn or_default(&mut self, value: Id, default: &Expression) -> Id {
        let default = self.value(default);
        self.graph.mark(value, Use::Default(default));
        self.graph.mark(value, Use::Asked);
        self.graph.either(&[value, default])
    }

    pub fn slot(&mut self, of: Id, at: usize) -> Id {
        let any = self.graph.part(of, item());
        let slot = self.graph.either(&[any]);
        self.graph.mark(of, Use::Slot(at, slot));
        slot
    }

    pub fn each(&mut self, of: Id) -> Id {
        self.graph.mark(of, Use::Iterated);
        self.graph.part(of, item())
    }

    fn open(&mut self, head: (u32, u32), start: u32, name: Option<Name>, this: Id) -> usize {
        let (result, index) = (self.graph.fresh(), self.graph.functions.len());
        let (file, parameters, callees) = (self.file, Vec::new(), Vec::new());
        let function =
            graph::Function { file, head, start, name, parameters, rest: None, this, result, base: None, callees };
        self.graph.functions.push(function);
        self.frame.function.iter().for_each(|maker| self.graph.functions[*maker].callees.push(index));
        index
    }

    fn parameters(&mut self, function: usize, parameters: &FormalParameters) {
        let name = |pattern: &BindingPattern| pattern.get_identifier_name().map(|name| name.as_str().into());
        for parameter in &parameters.items {
            let (node, name) = (self.graph.fresh(), name(&parameter.pattern));
            let is_optional = parameter.optional || parameter.initializer.is_some();
            self.graph.functions[function].parameters.push(Parameter { name, node, is_optional });
            let value = parameter.initializer.as_ref().map_or(node, |default| self.or_default(node, default));
            self.bind(&parameter.pattern, value);
            if let Some((name, this)) = name.zip(self.frame.this).filter(|_| parameter.accessibility.is_some()) {
                self.graph.store(value, name, this);
            }
        }
        if let Some(rest) = &parameters.rest {
            let node = self.graph.fresh();
            self.graph.functions[function].rest =
                Some(Parameter { name: name(&rest.rest.argument), node, is_optional: true });
            let list = self.graph.list_of(node);
            self.bind(&rest.rest.argument, list);
        }
    }

    fn body(&mut self, index: usize, function: &Function, base: Option<Id>) {
        let this = Some(self.graph.functions[index].this);
        let frame = Frame { function: Some(index), outer: Some(index), this, base, ..Frame::default() };
        let around = std::mem::replace(&mut self.frame, frame);
        self.parameters(index, &function.params);
        function.body.iter().for_each(|body| self.visit_function_body(body));
        self.frame = around;
    }

    /// `start` is that of the member which it is. Without `this`, it may be a constructor.
    pub fn function(&mut self, function: &Function, start: u32, this: Option<Id>, base: Option<Id>) -> Id {
        let id = self.graph.born(Origin::Function(self.graph.functions.len()));
        let id = function.id.as_ref().map_or(id, |name| self.declare(name, id));
        let this = this.unwrap_or_else(|| self.graph.part(id, "prototype".into()));
        let end = function.body.as_ref().map_or(function.span.end, |body| body.span.start);
        let name = function.id.as_ref().map(|name| name.name.as_str().into());
        let index = self.open((start, end), function.span.start, name, this);
        self.body(index, function, base);
        id
    }

    pub fn arrow(&mut self, arrow: &ArrowFunctionExpression) -> Id {
        let this = self.frame.this.unwrap_or_else(|| self.graph.fresh());
        let index = self.open((arrow.span.start, arrow.params.span.end), arrow.span.start, None, this);
        let frame = Frame { function: Some(index), outer: self.frame.outer, this: Some(this), ..Frame::default() };
        let around = std::mem::replace(&mut self.frame, frame);
        self.parameters(index, &arrow.params);
        match arrow.body.as_expression() {
            Some(result) => self.give(result),
            None => self.visit_arrow_function_body(&arrow.body),
        }
        self.frame = around;
        self.graph.born(Origin::Function(index))
    }

    pub fn class(&mut self, class: &Class) -> Id {
        let base = class.heritage.as_ref().map(|heritage| self.value(&heritage.expression));
        let id = self.graph.born(Origin::Function(self.graph.functions.len()));
        let id = class.id.as_ref().map_or(id, |name| self.declare(name, id));
        let this = self.graph.part(id, "prototype".into());
        let name = class.id.as_ref().map(|name| name.name.as_str().into());
        let index = self.open((class.span.start, class.body.span.start), class.span.start, name, this);
        self.graph.functions[index].base = base;
        if let Some(base) = base {
            let inherited = self.graph.part(base, "prototype".into());
            self.graph.alias(inherited, this);
        }
        let made = self.graph.either(&[this]);
        self.graph.store(made, "prototype".into(), id);
        for element in &class.body.body {
            match element {
                ClassElement::MethodDefinition(method) if method.value.body.is_none() => {}
                ClassElement::MethodDefinition(method) if method.kind == MethodDefinitionKind::Constructor => {
                    self.body(index, &method.value, base);
                    // The constructor's own position means the class too.
                    let start = method.span.start;
                    let stub = self.open((start, method.value.params.span.end), start, None, this);
                    (self.graph.functions[stub].base, self.graph.functions[index].base) = (Some(id), None);
                }
                ClassElement::MethodDefinition(method) => {
                    let owner = if method.r#static { id } else { this };
                    let mut value = self.function(&method.value, method.span.start, Some(owner), base);
                    if let (MethodDefinitionKind::Get, Some(Origin::Function(getter))) =
                        (method.kind, &self.graph.node(value).origin)
                    {
                        value = self.graph.functions[*getter].result;
                    }
                    self.graph.store(value, key(&method.key), owner);
                }
                ClassElement::PropertyDefinition(field) => {
                    let owner = if field.r#static { id } else { this };
                    let around = self.frame.this.replace(owner);
                    let value = self.value_or_fresh(field.value.as_ref());
                    self.graph.store(value, key(&field.key), owner);
                    self.frame.this = around;
                }
                _ => {}
            }
        }
        id
    }

    fn give(&mut self, result: &Expression) {
        let value = self.value(result);
        self.frame.function.iter().for_each(|it| self.graph.flow(value, self.graph.functions[*it].result));
    }

    fn step(&mut self, left: &ForStatementLeft, value: Id, body: &Statement) {
        if let ForStatementLeft::VariableDeclaration(declaration) = left {
            declaration.declarations.iter().for_each(|it| self.bind(&it.id, value));
        }
        left.as_assignment_target().into_iter().for_each(|target| self.assign(target, value));
        self.under(Vec::new(), |walker| walker.visit_statement(body));
    }
}

pub fn key(key: &PropertyKey) -> Name {
    match key {
        PropertyKey::PrivateIdentifier(name) => format!("#{}", name.name.as_str()).as_str().into(),
        _ => key.static_name().map_or_else(item, |name| (&*name).into()),
    }
}

impl<'a> Visit<'a> for Walker<'_> {
    fn visit_expression(&mut self, it: &Expression<'a>) {
        self.value(it);
    }

    fn visit_function(&mut self, it: &Function<'a>, _: ScopeFlags) {
        if it.body.is_some() {
            self.function(it, it.span.start, None, None);
        }
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        self.class(it);
    }

    fn visit_module_declaration(&mut self, it: &ModuleDeclaration<'a>) {
        self.module_declaration(it);
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        let (first, count) = (self.graph.functions.len(), self.frame.seen.len());
        let value = self.value_or_fresh(it.init.as_ref());
        let name = it.id.get_identifier_name().map(|name| Name::from(name.as_str()));
        if let Some(made) = self.graph.functions.get_mut(first) {
            made.name = made.name.or(name);
        }
        // Compilers turn a parameter with a default into a variable that reads `arguments`.
        if let Some(outer) = self.frame.outer {
            let read = self.graph.functions[outer].parameters.iter_mut();
            read.filter(|it| self.frame.seen[count..].contains(&it.node)).for_each(|it| it.name = it.name.or(name));
        }
        self.bind(&it.id, value);
        if let (BindingPattern::BindingIdentifier(name), Some(init)) = (&it.id, &it.init)
            && self.is_shared(init)
        {
            let variable = self.declare(name, value);
            self.graph.flow(variable, value);
        }
    }

    fn visit_return_statement(&mut self, it: &ReturnStatement<'a>) {
        it.argument.iter().for_each(|result| self.give(result));
    }

    /// What goes into a message says nothing of what is wanted.
    fn visit_throw_statement(&mut self, _: &ThrowStatement<'a>) {}

    fn visit_if_statement(&mut self, it: &IfStatement<'a>) {
        let refused = throws(&it.consequent).then_some(true);
        let (_, seen) = self.condition(&it.test, refused);
        self.under(seen, |walker| {
            walker.visit_statement(&it.consequent);
            it.alternate.iter().for_each(|other| walker.visit_statement(other));
        });
    }

    fn visit_switch_statement(&mut self, it: &SwitchStatement<'a>) {
        let (subject, count) = (self.value(&it.discriminant), self.frame.seen.len());
        for case in &it.cases {
            let refused = case.consequent.first().is_some_and(throws).then_some(true);
            let around = std::mem::replace(&mut self.frame.refused, refused);
            case.test.iter().for_each(|test| self.compare(subject, test, true));
            self.frame.refused = around;
            self.under(Vec::new(), |walker| walker.visit_statements(&case.consequent));
        }
        self.frame.seen.truncate(count);
    }

    fn visit_for_in_statement(&mut self, it: &ForInStatement<'a>) {
        let object = self.value(&it.right);
        let key = self.key_of(object);
        self.step(&it.left, key, &it.body);
    }

    fn visit_for_of_statement(&mut self, it: &ForOfStatement<'a>) {
        let items = self.value(&it.right);
        let each = self.each(items);
        self.step(&it.left, each, &it.body);
    }

    fn visit_while_statement(&mut self, it: &WhileStatement<'a>) {
        self.under(Vec::new(), |walker| walk::walk_while_statement(walker, it));
    }

    fn visit_for_statement(&mut self, it: &ForStatement<'a>) {
        self.under(Vec::new(), |walker| walk::walk_for_statement(walker, it));
    }
}

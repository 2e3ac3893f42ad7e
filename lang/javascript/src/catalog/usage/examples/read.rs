//! Follows an example's names and calls.

use std::collections::HashMap;

use ecg_evidence::{Action, Catalog, Name, Shape, Signature, Step, Symbol, Value};
use ecg_lang::catalog::examples::Traced;
use ecg_lang::catalog::parts;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};

use super::super::standard;
use super::super::syntax::{dotted, last_name, literal, undefined};
use super::super::walk::key;

const MOST_EVENTS: usize = 6000;
/// Of a table that a test loops over.
const MOST_ROWS: usize = 24;

#[derive(Clone)]
pub enum Thing {
    Data(Value),
    /// What the module exports under this path. The empty path is the module, or its default.
    Export(String),
    /// A module that may pass on the names of this one.
    Barrel,
}

impl Thing {
    pub fn root() -> Self {
        Self::Export(String::new())
    }

    fn member(&self, name: &str) -> Option<Self> {
        match self {
            Self::Barrel if name == "default" => None,
            Self::Export(path) if name == "default" => Some(Self::Export(path.clone())),
            Self::Export(path) if !path.is_empty() => Some(Self::Export(format!("{path}.{name}"))),
            Self::Export(_) | Self::Barrel => Some(Self::Export(name.to_owned())),
            Self::Data(Value::Map(pairs)) => {
                pairs.iter().find(|(key, _)| *key == Value::text(name)).map(|(_, value)| Self::Data(value.clone()))
            }
            Self::Data(Value::List(items)) => items.get(name.parse::<usize>().ok()?).cloned().map(Self::Data),
            Self::Data(_) => None,
        }
    }
}

pub struct Reader<'r> {
    catalog: &'r Catalog,
    module: &'r str,
    pub text: &'r str,
    import: &'r dyn Fn(&str) -> Option<Thing>,
    /// `None` for a name whose value cannot be followed.
    names: &'r mut HashMap<Name, Option<Thing>>,
    events: &'r mut Vec<Traced>,
    in_loop: bool,
}

impl<'r> Reader<'r> {
    pub fn new(
        catalog: &'r Catalog,
        module: &'r str,
        text: &'r str,
        import: &'r dyn Fn(&str) -> Option<Thing>,
        names: &'r mut HashMap<Name, Option<Thing>>,
        events: &'r mut Vec<Traced>,
    ) -> Self {
        Self { catalog, module, text, import, names, events, in_loop: false }
    }

    pub fn thing(&mut self, expression: &Expression) -> Option<Thing> {
        let expression = expression.get_inner_expression();
        match expression {
            _ if literal(expression).is_some() => literal(expression).map(Thing::Data),
            Expression::Identifier(name) => match self.names.get(&name.name.as_str().into()) {
                Some(known) => known.clone(),
                None => Some(self.unbound(name.name.as_str())),
            },
            Expression::StaticMemberExpression(it) => self.thing(&it.object)?.member(it.property.name.as_str()),
            Expression::ComputedMemberExpression(it) => match (self.thing(&it.object)?, self.data(&it.expression)?) {
                (object, Value::Text(name)) => object.member(&name),
                (object, Value::Int(at)) => object.member(&at.to_string()),
                _ => None,
            },
            Expression::AwaitExpression(it) => self.thing(&it.argument),
            Expression::CallExpression(it) => self.call(&it.callee, &it.arguments, it.span),
            Expression::NewExpression(it) => self.call(&it.callee, &it.arguments, it.span),
            Expression::AssignmentExpression(it) => {
                let value = self.thing(&it.right);
                if let AssignmentTarget::AssignmentTargetIdentifier(name) = &it.left {
                    self.names.insert(name.name.as_str().into(), value.clone().filter(|_| it.operator.is_assign()));
                }
                value
            }
            _ => self.written(expression).map(Thing::Data),
        }
    }

    /// Docs often leave out the import.
    fn unbound(&self, name: &str) -> Thing {
        let plain = |text: &str| text.to_lowercase().replace(['-', '_'], "");
        let own = self.module.rsplit('/').next().unwrap_or_default().split('.').next().unwrap_or_default();
        let is_root = (name == "_" || plain(name) == plain(own)) && self.signature(name).is_none();
        if is_root { Thing::root() } else { Thing::Export(name.to_owned()) }
    }

    fn signature(&self, path: &str) -> Option<&'r Signature> {
        let paths = [path.to_owned(), format!("default.{path}").trim_end_matches('.').to_owned()];
        let found = paths.into_iter().filter_map(|path| self.catalog.signatures.get(&Symbol::new(self.module, &path)));
        found.into_iter().find(|signature| signature.receiver.is_none())
    }

    /// The member that a method of an earlier result is.
    fn method(&self, event: usize, name: &str) -> Option<&'r Signature> {
        let maker = self.catalog.signatures.get(&self.events[event].step.signature?)?;
        let returned = maker.returns.iter().flat_map(|known| parts(&known.shape));
        let stated = returned.filter_map(|it| if let Shape::Instance(class) = it { Some(*class) } else { None });
        // The example shows that the result has this member. Unless built-in values have it too, it is the project's.
        let is_own = standard::owners(name).next().is_none() && !standard::is_universal(name);
        let others = maker.owner.into_iter().chain(self.catalog.classes.keys().copied()).filter(|_| is_own);
        let members =
            stated.chain(others).filter_map(|class| self.catalog.classes.get(&class)).flat_map(|it| &it.members);
        members.filter_map(|it| self.catalog.signatures.get(it)).find(|it| it.action == Action::Method(name.into()))
    }

    fn call(&mut self, callee: &Expression, arguments: &[Argument], span: Span) -> Option<Thing> {
        let name = last_name(callee).unwrap_or_default().to_lowercase();
        let member = callee.as_member_expression();
        let name = member.and_then(|it| it.static_property_name()).map_or(name, str::to_lowercase);
        // A call that is meant to fail may have been given a wrong type on purpose.
        let is_negated = name.contains("not") || member.is_some_and(|it| last_name(it.object()) == Some("not"));
        let line = self.text[span.end as usize..].lines().next().unwrap_or_default();
        let remark = line.split_once("//").map(|(_, remark)| remark.to_lowercase()).unwrap_or_default();
        if !is_negated && (name.contains("throw") || name.contains("reject"))
            || remark.contains("throw")
            || remark.contains("error")
        {
            return None;
        }
        let first = arguments.first().and_then(Argument::as_expression);
        if let (Some("require"), Some(Value::Text(specifier))) = (dotted(callee).as_deref(), first.and_then(literal)) {
            return (self.import)(&specifier);
        }
        let holder = member.and_then(|member| self.thing(member.object()));
        let function = match member {
            Some(member) => member.static_property_name().and_then(|name| holder.as_ref()?.member(name)),
            None => self.thing(callee),
        };
        if let (Some(Thing::Data(Value::List(rows))), "foreach" | "map", Some(body)) = (&holder, &*name, first) {
            let parameters = match body {
                Expression::ArrowFunctionExpression(it) => &it.params,
                Expression::FunctionExpression(it) => &it.params,
                _ => return None,
            };
            let pattern = &parameters.items.first()?.pattern;
            self.repeat(rows, pattern, |reader| match body {
                Expression::ArrowFunctionExpression(it) => reader.visit_arrow_function_body(&it.body),
                Expression::FunctionExpression(it) => it.body.iter().for_each(|it| reader.visit_function_body(it)),
                _ => {}
            });
            return None;
        }
        let values: Vec<Option<Value>> = arguments.iter().map(|it| self.data(it.as_expression()?)).collect();
        let mut values: Vec<Value> = values.into_iter().collect::<Option<_>>()?;
        while values.last() == Some(&undefined()) {
            values.pop();
        }
        let mut after = Vec::new();
        let signature = match (function, holder) {
            (_, Some(Thing::Data(Value::Result(event)))) => {
                let method = self.method(event, member?.static_property_name()?)?;
                let earlier = (event..self.events.len()).filter(|at| self.changes(*at, event));
                after = earlier.rev().take(6).collect();
                values.insert(0, Value::Result(event));
                method
            }
            (Some(Thing::Export(path)), _) => match self.signature(&path) {
                Some(signature) => signature,
                None => return super::values::built_in(&path, values).map(Thing::Data),
            },
            _ => return None,
        };
        let step = Step { signature: Some(signature.symbol), ..Step::new(signature.action.clone(), values) };
        let is_taken = (0..step.arguments.len()).all(|at| signature.parameter(at, None).is_some());
        (is_taken && self.events.len() < MOST_EVENTS).then(|| {
            self.events.push(Traced { step, after });
            Thing::Data(Value::Result(self.events.len() - 1))
        })
    }

    /// Whether an event is a method call on another's result, and so may have changed it.
    fn changes(&self, event: usize, result: usize) -> bool {
        let step = &self.events[event].step;
        matches!(step.action, Action::Method(_)) && step.values().next() == Some(&Value::Result(result))
    }

    fn repeat(&mut self, rows: &[Value], pattern: &BindingPattern, read: impl Fn(&mut Self)) {
        let was_in_loop = std::mem::replace(&mut self.in_loop, true);
        for row in rows.iter().take(if was_in_loop { 2 } else { MOST_ROWS }) {
            self.bind(pattern, Some(Thing::Data(row.clone())));
            read(self);
        }
        self.in_loop = was_in_loop;
    }

    fn bind(&mut self, pattern: &BindingPattern, thing: Option<Thing>) {
        let part = |name: &str| thing.as_ref().and_then(|thing| thing.member(name));
        match pattern {
            BindingPattern::BindingIdentifier(name) => _ = self.names.insert(name.name.as_str().into(), thing),
            BindingPattern::AssignmentPattern(it) => self.bind(&it.left, thing),
            BindingPattern::ObjectPattern(it) => {
                it.properties.iter().for_each(|it| self.bind(&it.value, part(&key(&it.key))))
            }
            BindingPattern::ArrayPattern(it) => {
                let present = it.elements.iter().enumerate().filter_map(|(at, it)| Some((at, it.as_ref()?)));
                present.for_each(|(at, it)| self.bind(it, part(&at.to_string())));
            }
        }
    }

    pub fn source(&self, expression: &Expression) -> &'r str {
        expression.span().source_text(self.text)
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn visit_expression(&mut self, it: &Expression<'a>) {
        self.thing(it);
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        let thing = it.init.as_ref().and_then(|init| self.thing(init));
        self.bind(&it.id, thing);
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        self.names.insert(it.name.as_str().into(), None);
    }

    fn visit_import_declaration(&mut self, it: &ImportDeclaration<'a>) {
        let module = (self.import)(it.source.value.as_str());
        for specifier in it.specifiers.iter().flatten() {
            let thing = match specifier {
                ImportDeclarationSpecifier::ImportSpecifier(it) => {
                    module.as_ref().and_then(|module| module.member(it.imported.name().as_str()))
                }
                _ => module.clone(),
            };
            self.names.insert(specifier.local().name.as_str().into(), thing);
        }
    }

    fn visit_for_of_statement(&mut self, it: &ForOfStatement<'a>) {
        match (&it.left, self.data(&it.right)) {
            (ForStatementLeft::VariableDeclaration(left), Some(Value::List(rows))) if left.declarations.len() == 1 => {
                self.repeat(&rows, &left.declarations[0].id, |reader| reader.visit_statement(&it.body));
            }
            _ => walk::walk_for_of_statement(self, it),
        }
    }

    /// What is tried may be meant to fail.
    fn visit_try_statement(&mut self, it: &TryStatement<'a>) {
        if it.handler.is_none() {
            walk::walk_try_statement(self, it);
        }
    }
}

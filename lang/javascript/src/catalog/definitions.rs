//! The functions and classes that a file defines.

use std::collections::HashMap;
use std::sync::Arc;

use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::span::{GetSpan, Span};
use oxc::syntax::scope::ScopeFlags;

use super::types::{Callable, Lower};
use crate::source::Source;

pub struct File {
    pub source: Arc<Source>,
    pub lower: Lower,
    /// Each comes before those inside it.
    pub definitions: Vec<Definition>,
    /// The comment on each variable, which may hold what a factory made.
    pub docs: HashMap<String, String>,
}

#[derive(Default)]
pub struct Definition {
    pub span: Span,
    pub parent: Option<usize>,
    /// Its own, and those that it is assigned to.
    pub names: Vec<String>,
    /// The variable that holds what a call made of it.
    pub wrapped_as: Option<String>,
    pub doc: String,
    /// `None` for a class.
    pub callable: Option<Callable>,
    /// The text of each parameter's default.
    pub defaults: Vec<Option<String>>,
    /// The identifiers that outlive its types, in order.
    pub words: Vec<String>,
    pub is_async: bool,
    pub is_abstract: bool,
    pub is_private: bool,
    /// Whether it is a function that each instance gets for itself.
    pub is_field: bool,
    pub fills_this: bool,
    pub returns: Vec<Returned>,
}

pub enum Returned {
    New(String),
    /// What a function of this name returns.
    Call(String),
    Name(String),
    /// The function that begins there.
    Function(u32),
    /// An object with these keys.
    Object(Vec<String>),
}

/// What the code around a function says of it.
#[derive(Clone, Default)]
struct Label {
    names: Vec<String>,
    doc: String,
    wrapped_as: Option<String>,
    is_field: bool,
    is_private: bool,
}

struct Reader {
    file: File,
    open: Vec<usize>,
    /// By where the labelled expression begins.
    labels: HashMap<u32, Label>,
    /// On the innermost statement.
    doc: String,
}

impl File {
    pub fn of(source: Arc<Source>) -> Self {
        let allocator = Allocator::default();
        let program = source.parse(&allocator).program;
        let lower = Lower::new(&source.file, &program);
        let file = Self { source: source.clone(), lower, definitions: Vec::new(), docs: HashMap::new() };
        let mut reader = Reader { file, open: Vec::new(), labels: HashMap::new(), doc: String::new() };
        reader.visit_program(&program);
        reader.file
    }
}

impl Reader {
    fn doc_at(&self, start: u32) -> String {
        self.file.lower.doc(start).to_owned()
    }

    fn label(&mut self, value: &Expression, name: Option<String>, mut label: Label) {
        let value = value.get_inner_expression();
        if let Expression::CallExpression(call) = value {
            if let Some(name) = name.clone().filter(|_| !label.doc.is_empty()) {
                self.file.docs.insert(name, label.doc.clone());
            }
            if let Some(first) = call.arguments.first() {
                self.labels.insert(first.span().start, Label { wrapped_as: name, doc: label.doc, ..Label::default() });
            }
            return;
        }
        label.names.extend(name);
        self.labels.insert(value.span().start, label);
    }

    fn open(&mut self, span: Span, id: Option<&BindingIdentifier>, is_declaration: bool) -> &mut Definition {
        let mut label = self.labels.remove(&span.start).unwrap_or_default();
        label.names.extend(id.map(|it| it.name.to_string()));
        let own = self.doc_at(span.start);
        let doc = if !own.is_empty() {
            own
        } else if is_declaration {
            self.doc.clone()
        } else {
            label.doc
        };
        let Label { names, wrapped_as, is_field, is_private, .. } = label;
        let (parent, at) = (self.open.last().copied(), self.file.definitions.len());
        self.file.definitions.push(Definition {
            span,
            parent,
            names,
            wrapped_as,
            doc,
            is_field,
            is_private,
            ..Definition::default()
        });
        self.open.push(at);
        &mut self.file.definitions[at]
    }

    fn current(&mut self) -> Option<&mut Definition> {
        self.file.definitions.get_mut(*self.open.last()?)
    }

    fn take(&mut self, callable: Callable, parameters: &FormalParameters, is_async: bool) {
        let source = self.file.source.clone();
        let default = |it: &FormalParameter| Some(it.initializer.as_ref()?.span().source_text(&source.text).to_owned());
        if let Some(it) = self.current() {
            (it.callable, it.is_async) = (Some(callable), is_async);
            it.defaults = parameters.items.iter().map(default).collect();
        }
    }

    fn word(&mut self, word: &str) {
        for at in &self.open {
            let words = &mut self.file.definitions[*at].words;
            words.extend((words.len() < 300).then(|| word.to_owned()));
        }
    }

    fn returned(&mut self, value: &Expression) {
        let last_name = |it: &Expression| match it.get_member_expr() {
            Some(member) => member.static_property_name().map(str::to_owned),
            None => it.get_identifier_reference().map(|it| it.name.to_string()),
        };
        let returned = match value.get_inner_expression() {
            Expression::NewExpression(it) if matches!(it.callee, Expression::ThisExpression(_)) => {
                Some(Returned::New("this".to_owned()))
            }
            Expression::NewExpression(it) => last_name(&it.callee).map(Returned::New),
            Expression::CallExpression(it) => last_name(&it.callee).map(Returned::Call),
            Expression::Identifier(it) => Some(Returned::Name(it.name.to_string())),
            it @ (Expression::FunctionExpression(_) | Expression::ArrowFunctionExpression(_)) => {
                Some(Returned::Function(it.span().start))
            }
            Expression::ObjectExpression(it) => {
                let keys =
                    it.properties.iter().filter_map(|it| it.as_property().filter(|it| it.kind == PropertyKind::Init));
                Some(Returned::Object(keys.filter_map(|it| Some(it.key.static_name()?.to_string())).collect()))
            }
            Expression::ConditionalExpression(it) => {
                return [&it.consequent, &it.alternate].into_iter().for_each(|it| self.returned(it));
            }
            Expression::SequenceExpression(it) => {
                return it.expressions.last().into_iter().for_each(|it| self.returned(it));
            }
            _ => None,
        };
        self.current().into_iter().zip(returned).for_each(|(function, returned)| function.returns.push(returned));
    }

    fn member_label(&self, start: u32, accessibility: Option<TSAccessibility>) -> Label {
        let is_private = accessibility.is_some_and(|it| it != TSAccessibility::Public);
        Label { doc: self.doc_at(start), is_private, ..Label::default() }
    }
}

impl<'a> Visit<'a> for Reader {
    fn visit_statement(&mut self, it: &Statement<'a>) {
        let doc = self.doc_at(it.span().start);
        let outer = std::mem::replace(&mut self.doc, doc);
        if let Statement::ExportDefaultDeclaration(it) = it
            && let Some(value) = it.declaration.as_expression()
        {
            self.label(value, Some("default".to_owned()), Label { doc: self.doc.clone(), ..Label::default() });
        }
        walk::walk_statement(self, it);
        self.doc = outer;
    }

    fn visit_variable_declarator(&mut self, it: &VariableDeclarator<'a>) {
        if let Some(value) = &it.init {
            let doc = Some(self.doc_at(it.span.start)).filter(|it| !it.is_empty()).unwrap_or_else(|| self.doc.clone());
            self.label(value, it.id.get_identifier_name().map(|it| it.to_string()), Label { doc, ..Label::default() });
        }
        walk::walk_variable_declarator(self, it);
    }

    fn visit_assignment_expression(&mut self, it: &AssignmentExpression<'a>) {
        let is_field =
            it.left.as_member_expression().is_some_and(|it| matches!(it.object(), Expression::ThisExpression(_)));
        self.current().into_iter().for_each(|function| function.fills_this |= is_field);
        let outer =
            self.labels.remove(&it.span.start).unwrap_or_else(|| Label { doc: self.doc.clone(), ..Label::default() });
        self.label(&it.right, it.left.get_identifier_name().map(str::to_owned), Label { is_field, ..outer });
        walk::walk_assignment_expression(self, it);
    }

    fn visit_object_property(&mut self, it: &ObjectProperty<'a>) {
        self.label(&it.value, it.key.static_name().map(String::from), self.member_label(it.span.start, None));
        walk::walk_object_property(self, it);
    }

    fn visit_property_definition(&mut self, it: &PropertyDefinition<'a>) {
        if let Some(value) = &it.value {
            let label = Label { is_field: !it.r#static, ..self.member_label(it.span.start, it.accessibility) };
            self.label(value, it.key.static_name().map(String::from), label);
            self.visit_expression(value);
        }
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        if it.value.body.is_some() {
            let names = it.key.static_name().map(String::from).into_iter().collect();
            self.labels
                .insert(it.value.span.start, Label { names, ..self.member_label(it.span.start, it.accessibility) });
            self.visit_property_key(&it.key);
            self.visit_function(&it.value, ScopeFlags::Function);
        }
    }

    fn visit_class(&mut self, it: &Class<'a>) {
        self.open(it.span, it.id.as_ref(), it.is_declaration()).is_abstract = it.r#abstract;
        walk::walk_class(self, it);
        self.open.pop();
    }

    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        if it.body.is_some() {
            self.open(it.span, it.id.as_ref(), it.is_declaration());
            self.take(self.file.lower.function(it, ""), &it.params, it.r#async);
            walk::walk_function(self, it, flags);
            self.open.pop();
        }
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        self.open(it.span, None, false);
        self.take(self.file.lower.arrow(it, ""), &it.params, it.r#async);
        it.body.as_expression().into_iter().for_each(|value| self.returned(value));
        walk::walk_arrow_function_expression(self, it);
        self.open.pop();
    }

    fn visit_return_statement(&mut self, it: &ReturnStatement<'a>) {
        it.argument.iter().for_each(|value| self.returned(value));
        walk::walk_return_statement(self, it);
    }

    fn visit_identifier_name(&mut self, it: &IdentifierName<'a>) {
        self.word(&it.name);
    }

    fn visit_identifier_reference(&mut self, it: &IdentifierReference<'a>) {
        self.word(&it.name);
    }

    fn visit_binding_identifier(&mut self, it: &BindingIdentifier<'a>) {
        self.word(&it.name);
    }

    fn visit_ts_type(&mut self, _: &TSType<'a>) {}

    fn visit_ts_type_parameter_declaration(&mut self, _: &TSTypeParameterDeclaration<'a>) {}

    fn visit_ts_class_implements(&mut self, _: &TSClassImplements<'a>) {}

    fn visit_ts_interface_declaration(&mut self, _: &TSInterfaceDeclaration<'a>) {}

    fn visit_ts_type_alias_declaration(&mut self, _: &TSTypeAliasDeclaration<'a>) {}

    fn visit_decorator(&mut self, _: &Decorator<'a>) {}
}

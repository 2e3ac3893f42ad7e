//! What one file declares, imports and exports.

use std::collections::HashMap;
use std::rc::Rc;

use ecg_evidence::{Symbol, Value};
use oxc::ast::ast::*;
use oxc::span::GetSpan;

use super::lower::literal;
use super::{Body, Callable, Generic, Lower, Slot, Type};
use crate::catalog::jsdoc;

#[derive(Default)]
pub struct Scope {
    /// By dotted name. Declarations of one name merge.
    pub names: HashMap<String, Vec<Declared>>,
    /// The local name of each export. `=` is what the module itself is assigned.
    pub exports: HashMap<String, String>,
    /// The specifiers of `export *`.
    pub stars: Vec<String>,
    /// The module that this file is, if a test can import from it.
    module: Option<String>,
}

pub enum Declared {
    /// An alias, or one declaration of an interface.
    Type(Vec<Generic>, Type),
    /// Its instances, and the class itself.
    Class(Vec<Generic>, Type, Type),
    Value(Type),
    Namespace,
    /// A specifier, and the export. With none, the whole module.
    Import(String, Option<String>),
}

impl Scope {
    pub fn of(lower: &Lower, program: &Program, module: Option<String>) -> Self {
        let mut scope = Self { module, ..Self::default() };
        scope.statements(lower, &program.body);
        for comment in program.comments.iter().filter(|it| it.is_block()) {
            let text = comment.content_span().source_text(program.source_text);
            if text.contains("@typedef") || text.contains("@callback") {
                for (name, generics, kind) in jsdoc::typedefs(lower, &jsdoc::text(text)) {
                    scope.exports.insert(name.clone(), name.clone());
                    scope.add(lower, &name, Declared::Type(generics, kind));
                }
            }
        }
        scope
    }

    fn add(&mut self, lower: &Lower, name: &str, declared: Declared) {
        self.names.entry(format!("{}{name}", lower.within)).or_default().push(declared);
    }

    fn export(&mut self, lower: &Lower, name: &str, local: &str) {
        if lower.within.is_empty() {
            self.exports.insert(name.to_owned(), local.to_owned());
        }
    }

    /// Exports what has no name in the file.
    fn export_as(&mut self, lower: &Lower, name: &str, declared: Declared) {
        let local = format!("<{name}>");
        self.add(lower, &local, declared);
        self.export(lower, name, &local);
    }

    fn export_expression(&mut self, lower: &Lower, name: &str, expression: &Expression, doc: &str) {
        match expression {
            Expression::Identifier(it) => self.export(lower, name, &it.name),
            _ => self.export_as(lower, name, Declared::Value(lower.expression(expression, false, doc))),
        }
    }

    fn statements(&mut self, lower: &Lower, statements: &[Statement]) {
        let is_module = statements.iter().any(Statement::is_module_declaration);
        for statement in statements {
            let doc = lower.doc(statement.span().start);
            match statement {
                Statement::ImportDeclaration(it) => {
                    for specifier in it.specifiers.iter().flatten() {
                        let name = match specifier {
                            ImportDeclarationSpecifier::ImportSpecifier(it) => Some(it.imported.name().to_string()),
                            ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => Some("default".to_owned()),
                            ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => None,
                        };
                        self.add(lower, &specifier.local().name, Declared::Import(it.source.value.to_string(), name));
                    }
                }
                Statement::ExportAllDeclaration(it) => match &it.exported {
                    Some(name) => {
                        self.export_as(lower, &name.name(), Declared::Import(it.source.value.to_string(), None))
                    }
                    None => self.stars.push(it.source.value.to_string()),
                },
                Statement::ExportFromDeclaration(it) => {
                    for name in &it.specifiers {
                        let import = Declared::Import(it.source.value.to_string(), Some(name.local.name().to_string()));
                        self.export_as(lower, &name.exported.name(), import);
                    }
                }
                Statement::ExportNamedDeclaration(it) => {
                    it.specifiers.iter().for_each(|it| self.export(lower, &it.exported.name(), &it.local.name()))
                }
                Statement::ExportDeclaration(it) => {
                    for name in self.declaration(lower, &it.declaration, doc, true) {
                        self.export(lower, &name, &name);
                    }
                }
                Statement::ExportDefaultDeclaration(it) => {
                    let name = match &it.declaration {
                        ExportDefaultDeclarationKind::FunctionDeclaration(it) => self.function(lower, it, doc),
                        ExportDefaultDeclarationKind::ClassDeclaration(it) => self.class(lower, it),
                        ExportDefaultDeclarationKind::TSInterfaceDeclaration(it) => self.interface(lower, it),
                        other => {
                            self.export_expression(lower, "default", other.to_expression(), doc);
                            continue;
                        }
                    };
                    self.export(lower, "default", &name);
                }
                Statement::TSExportAssignment(it) => self.export_expression(lower, "=", &it.expression, doc),
                // In a module, such a block adds to some other module.
                Statement::TSExternalModuleDeclaration(it) if !is_module && self.exports.is_empty() => {
                    it.body.iter().for_each(|block| self.statements(lower, &block.body))
                }
                _ => drop(statement.as_declaration().map(|it| self.declaration(lower, it, doc, false))),
            }
        }
    }

    /// Gives the names that it declares.
    fn declaration(&mut self, lower: &Lower, declaration: &Declaration, doc: &str, exported: bool) -> Vec<String> {
        vec![match declaration {
            Declaration::FunctionDeclaration(it) => self.function(lower, it, doc),
            Declaration::ClassDeclaration(it) => self.class(lower, it),
            Declaration::TSInterfaceDeclaration(it) => self.interface(lower, it),
            Declaration::TSEnumDeclaration(it) => self.choices(lower, it, exported),
            Declaration::TSNamespaceDeclaration(it) => self.namespace(lower, it),
            Declaration::TSTypeAliasDeclaration(it) => {
                let generics = lower.generics(it.type_parameters.as_deref());
                self.add(lower, &it.id.name, Declared::Type(generics, lower.kind(&it.type_annotation)));
                it.id.name.to_string()
            }
            Declaration::TSImportEqualsDeclaration(it) => {
                let TSModuleReference::ExternalModuleReference(from) = &it.module_reference else { return Vec::new() };
                self.add(lower, &it.id.name, Declared::Import(from.expression.value.to_string(), None));
                it.id.name.to_string()
            }
            Declaration::VariableDeclaration(it) => {
                return it.declarations.iter().filter_map(|it| self.variable(lower, it, doc)).collect();
            }
            _ => return Vec::new(),
        }]
    }

    fn variable(&mut self, lower: &Lower, it: &VariableDeclarator, doc: &str) -> Option<String> {
        let name = it.id.get_identifier_name()?.to_string();
        let kind = match (&it.type_annotation, &it.init) {
            (None, Some(value)) => lower.expression(value, false, doc),
            (annotation, _) => lower.annotation(annotation.as_deref()),
        };
        self.add(lower, &name, Declared::Value(kind));
        Some(name)
    }

    fn function(&mut self, lower: &Lower, it: &Function, doc: &str) -> String {
        let name = it.id.as_ref().map_or("<default>".to_owned(), |it| it.name.to_string());
        // Callers see the overloads, and not the implementation.
        let earlier = self.names.get(&format!("{}{name}", lower.within));
        if it.body.is_none() || !earlier.is_some_and(|it| it.iter().any(|it| matches!(it, Declared::Value(_)))) {
            self.add(lower, &name, Declared::Value(Type::function(lower.function(it, doc))));
        }
        name
    }

    fn interface(&mut self, lower: &Lower, it: &TSInterfaceDeclaration) -> String {
        let base = |it: &TSInterfaceHeritage| {
            Type::Name(lower.reference(&it.type_name.to_string()), lower.arguments(it.type_arguments.as_deref()))
        };
        let own = Type::Object(Rc::new(lower.body(&it.body.body)));
        let whole = Type::Intersection([own].into_iter().chain(it.extends.iter().map(base)).collect());
        self.add(lower, &it.id.name, Declared::Type(lower.generics(it.type_parameters.as_deref()), whole));
        it.id.name.to_string()
    }

    fn namespace(&mut self, lower: &Lower, it: &TSNamespaceDeclaration) -> String {
        self.add(lower, &it.id.name, Declared::Namespace);
        let mut inner = lower.clone();
        inner.within = format!("{}{}.", lower.within, it.id.name);
        match &it.body {
            TSNamespaceDeclarationBody::TSNamespaceDeclaration(it) => drop(self.namespace(&inner, it)),
            TSNamespaceDeclarationBody::TSModuleBlock(it) => self.statements(&inner, &it.body),
        }
        it.id.name.to_string()
    }

    fn choices(&mut self, lower: &Lower, it: &TSEnumDeclaration, exported: bool) -> String {
        let module = self.module.clone().filter(|_| exported && !it.r#const && !it.declare && lower.within.is_empty());
        let (mut members, mut next) = (Vec::new(), Some(Value::Int(0)));
        for member in &it.body.members {
            let value = member.initializer.as_ref().map_or(next, literal);
            next = if let Some(Value::Int(number)) = value { Some(Value::Int(number + 1)) } else { None };
            let path = format!("{}.{}", it.id.name, member.id.static_name());
            let symbol = module.as_ref().map(|module| Symbol::new(module, &path));
            let kind = value.map_or(Type::Any, |value| Type::Member(value, symbol));
            self.add(lower, &path, Declared::Type(Vec::new(), kind.clone()));
            members.push(Slot::new(&member.id.static_name(), kind, false));
        }
        let any = Type::Union(members.iter().map(|it| it.kind.clone()).collect());
        self.add(lower, &it.id.name, Declared::Type(Vec::new(), any));
        self.add(lower, &it.id.name, Declared::Value(Type::object(members)));
        it.id.name.to_string()
    }

    fn class(&mut self, lower: &Lower, it: &Class) -> String {
        let name = it.id.as_ref().map_or("<default>".to_owned(), |it| it.name.to_string());
        let generics = lower.generics(it.type_parameters.as_deref());
        let (mut instance, mut statics) = (Body::default(), Body::default());
        for element in &it.body.body {
            let doc = lower.doc(element.span().start);
            let is_hidden = element.accessibility().is_some_and(|it| it != TSAccessibility::Public);
            let private = is_hidden || jsdoc::is_private(doc);
            let Some(key) = element.static_name() else { continue };
            let is_static = element.r#static();
            let is_repeat = if is_static { &statics } else { &instance }.members.iter().any(|it| it.name == key);
            let (kind, optional) = match element {
                ClassElement::MethodDefinition(method) => {
                    let mut call = lower.function(&method.value, doc);
                    match method.kind {
                        MethodDefinitionKind::Constructor => {
                            if private {
                                statics.members.push(Slot { private, ..Slot::new("new", Type::Any, false) });
                            }
                            if method.value.body.is_none() || statics.constructs.is_empty() {
                                statics.constructs.push(Callable { generics: generics.clone(), ..call });
                            }
                            continue;
                        }
                        _ if is_repeat && method.value.body.is_some() => continue,
                        MethodDefinitionKind::Method => (Type::function(call), method.optional),
                        MethodDefinitionKind::Get => (call.returns, false),
                        MethodDefinitionKind::Set => (call.parameters.pop().map_or(Type::Any, |it| it.kind), false),
                    }
                }
                ClassElement::PropertyDefinition(field) => match (&field.type_annotation, &field.value) {
                    (None, Some(value)) => (lower.expression(value, false, doc), field.optional),
                    (annotation, _) => (lower.annotation(annotation.as_deref()), field.optional),
                },
                _ => continue,
            };
            let body = if is_static { &mut statics } else { &mut instance };
            body.members.push(Slot { private, ..Slot::new(&key, kind, optional) });
        }
        let base = it.heritage.as_ref().map(|base| match base.expression.get_identifier_reference() {
            Some(class) => Type::Name(lower.reference(&class.name), lower.arguments(base.type_arguments.as_deref())),
            None => Type::Any,
        });
        let instance = Type::Intersection([Type::Object(Rc::new(instance))].into_iter().chain(base).collect());
        self.add(lower, &name, Declared::Class(generics, instance, Type::Object(Rc::new(statics))));
        name
    }
}

//! Outlines a file, so that two versions of it can be compared: blind to formatting, comments, types and local names.

use std::collections::BTreeSet;

use ecg_evidence::Value;
use ecg_lang::{Definition, Outline, Reading};
use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::*;
use oxc::ast_visit::{Visit, walk};
use oxc::semantic::{Scoping, SemanticBuilder, SymbolId};
use oxc::span::{GetSpan, Span};
use oxc::syntax::scope::ScopeFlags;

use crate::layout::{Format, Layout};
use crate::names::{Names, assigned, required};
use crate::source::Source;

/// A function longer than this, in bytes, is taken for a factory: the functions in it are defined apart.
const LONGEST_WHOLE: u32 = 8000;
const UNNAMED: &str = "(import)";

/// A definition that is being read.
#[derive(Default)]
struct Open {
    reading: Reading,
    span: Span,
    is_function: bool,
    locals: Vec<(String, SymbolId)>,
    mentions: BTreeSet<String>,
}

struct Reader<'s> {
    source: &'s Source,
    names: Names,
    scoping: Scoping,
    open: Open,
    definitions: Vec<Definition>,
    specifiers: BTreeSet<(String, bool)>,
}

impl Reader<'_> {
    fn define(&mut self, name: &str, span: Span, is_function: bool, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.open, Open { span, is_function, ..Open::default() });
        let (line, last_line) = (self.source.line(span.start), self.source.line(span.end));
        self.open.reading.begin(line);
        visit(self);
        let Open { reading, locals, mentions, .. } = std::mem::replace(&mut self.open, outer);
        let (digest, statements) = reading.finish(locals.into_iter().map(|it| it.0));
        let name = name.to_owned();
        self.definitions.push(Definition { name, is_function, line, last_line, digest, statements, mentions });
    }

    /// The statements that an import runs, each a definition.
    fn module(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::EmptyStatement(_)
                | Statement::TSTypeAliasDeclaration(_)
                | Statement::TSInterfaceDeclaration(_) => {}
                Statement::FunctionDeclaration(_) => walk::walk_statement(self, statement),
                Statement::VariableDeclaration(it) => self.variables(it),
                Statement::ExpressionStatement(it) => self.effect(&it.expression),
                Statement::ClassDeclaration(it) => self.class(it),
                Statement::ExportDeclaration(it) => self.export(it),
                _ => self.define(UNNAMED, statement.span(), false, |this| walk::walk_statement(this, statement)),
            }
        }
    }

    fn class(&mut self, class: &Class) {
        let name = self.names.get(class.span).unwrap_or(UNNAMED).to_owned();
        self.define(&name, class.span, false, |this| this.visit_class(class));
    }

    fn export(&mut self, export: &ExportDeclaration) {
        let known = self.definitions.len();
        match &export.declaration {
            Declaration::TSTypeAliasDeclaration(_) | Declaration::TSInterfaceDeclaration(_) => {}
            Declaration::FunctionDeclaration(it) => self.visit_function(it, ScopeFlags::Function),
            Declaration::VariableDeclaration(it) => self.variables(it),
            Declaration::ClassDeclaration(it) => self.class(it),
            other => {
                let name = other.id().map_or(UNNAMED, |it| it.name.as_str());
                self.define(name, export.span, false, |this| this.visit_declaration(other));
            }
        }
        self.definitions[known..].last_mut().into_iter().for_each(|it| it.digest = !it.digest);
    }

    fn variables(&mut self, declaration: &VariableDeclaration) {
        for it in &declaration.declarations {
            match (it.id.get_identifier_name(), &it.init) {
                (Some(_), Some(value)) if value.is_function() => walk::walk_expression(self, value),
                (name, _) => {
                    let name = name.map_or(UNNAMED, |name| name.as_str());
                    self.define(name, it.span, false, |this| this.visit_variable_declarator(it));
                }
            }
        }
    }

    fn effect(&mut self, expr: &Expression) {
        let name = match expr {
            Expression::SequenceExpression(all) => return all.expressions.iter().for_each(|it| self.effect(it)),
            Expression::AssignmentExpression(it) => assigned(&it.left),
            _ => None,
        };
        self.define(name.as_deref().unwrap_or(UNNAMED), expr.span(), false, |this| this.visit_expression(expr));
    }

    fn function(&mut self, span: Span, body: Option<&FunctionBody>, visit: impl FnOnce(&mut Self)) {
        let is_apart = !self.open.is_function || self.open.span.size() > LONGEST_WHOLE;
        match (self.names.get(span).filter(|_| is_apart).map(str::to_owned), body) {
            (_, Some(body)) if self.names.is_wrapper(span) => self.module(&body.statements),
            (Some(name), _) => self.define(&name, span, true, visit),
            _ => visit(self),
        }
    }

    fn variable(&mut self, name: &str, symbol: Option<SymbolId>) {
        let is_declared_here = |symbol: &SymbolId| self.open.span.contains_inclusive(self.scoping.symbol_span(*symbol));
        let local = symbol.filter(|it| self.open.is_function && is_declared_here(it));
        // Two locals may share a name, but their ids differ between versions, so they are told apart by their order.
        let Some(symbol) = local else {
            self.open.mentions.insert(name.to_owned());
            return self.open.reading.note(name);
        };
        let at = self.open.locals.iter().position(|it| it.1 == symbol).unwrap_or_else(|| {
            let namesakes = self.open.locals.iter().filter(|it| it.0.split(' ').next() == Some(name)).count();
            self.open.locals.push((format!("{name} {namesakes}"), symbol));
            self.open.locals.len() - 1
        });
        self.open.reading.variable(&self.open.locals[at].0);
    }

    fn constant(&mut self, constant: Value) {
        self.open.reading.note(&constant);
        self.open.reading.constant(constant);
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn enter_node(&mut self, node: AstKind<'a>) {
        let reading = &mut self.open.reading;
        reading.note(node.ty() as u8);
        match node {
            AstKind::IdentifierReference(it) => {
                let symbol = it.reference_id.get().and_then(|id| self.scoping.get_reference(id).symbol_id());
                self.variable(&it.name, symbol);
            }
            AstKind::BindingIdentifier(it) => self.variable(&it.name, it.symbol_id.get()),
            AstKind::IdentifierName(IdentifierName { name, .. }) => {
                reading.note(name.as_str());
                self.open.mentions.insert(name.to_string());
            }
            AstKind::PrivateIdentifier(it) => {
                reading.note(it.name.as_str());
                self.open.mentions.insert(format!("#{}", it.name));
            }
            AstKind::StringLiteral(it) => self.constant(Value::text(it.value.as_str())),
            AstKind::NumericLiteral(it) if it.value.fract() == 0.0 && it.value < 9e15 => {
                self.constant(Value::Int(it.value as i64))
            }
            AstKind::NumericLiteral(it) => self.constant(Value::float(it.value)),
            AstKind::BooleanLiteral(it) => reading.note(it.value),
            AstKind::BigIntLiteral(it) => reading.note(it.value.as_str()),
            AstKind::RegExpLiteral(it) => reading.note(it.regex.to_string()),
            AstKind::TemplateElement(it) => reading.note(it.value.raw.as_str()),
            AstKind::LabelIdentifier(it) => reading.note(it.name.as_str()),
            AstKind::JSXIdentifier(it) => reading.note(it.name.as_str()),
            AstKind::JSXText(it) => reading.note(it.value.split_whitespace().collect::<Vec<_>>()),
            AstKind::BinaryExpression(it) => reading.note(it.operator.as_str()),
            AstKind::LogicalExpression(it) => reading.note(it.operator.as_str()),
            AstKind::UnaryExpression(it) => reading.note(it.operator.as_str()),
            AstKind::AssignmentExpression(it) => reading.note(it.operator.as_str()),
            AstKind::UpdateExpression(it) => reading.note((it.operator.as_str(), it.prefix)),
            AstKind::YieldExpression(it) => reading.note(it.delegate),
            AstKind::StaticMemberExpression(it) => reading.note(it.optional),
            AstKind::ComputedMemberExpression(it) => reading.note(it.optional),
            AstKind::PrivateFieldExpression(it) => reading.note(it.optional),
            AstKind::VariableDeclaration(it) => reading.note(it.kind.is_var()),
            AstKind::Function(it) => reading.note((it.r#async, it.generator)),
            AstKind::ArrowFunctionExpression(it) => reading.note(it.r#async),
            AstKind::ObjectProperty(it) => reading.note((it.kind as u8, it.computed)),
            AstKind::PropertyDefinition(it) => reading.note((it.r#static, it.computed)),
            AstKind::FormalParameter(it) => reading.note(it.has_modifier()),
            AstKind::ArrayPattern(it) => reading.note(it.elements.iter().map(Option::is_some).collect::<Vec<_>>()),
            AstKind::ForStatement(it) => reading.note((it.init.is_some(), it.test.is_some())),
            AstKind::ForOfStatement(it) => reading.note(it.r#await),
            AstKind::CallExpression(it) => {
                reading.note(it.optional);
                self.specifiers.extend(required(it).map(|it| (it.to_owned(), true)));
            }
            AstKind::ImportDeclaration(it) => _ = self.specifiers.insert((it.source.value.to_string(), false)),
            AstKind::ExportFromDeclaration(it) => _ = self.specifiers.insert((it.source.value.to_string(), false)),
            AstKind::ExportAllDeclaration(it) => _ = self.specifiers.insert((it.source.value.to_string(), false)),
            AstKind::TSExternalModuleReference(it) => {
                _ = self.specifiers.insert((it.expression.value.to_string(), true))
            }
            AstKind::ImportExpression(ImportExpression { source: Expression::StringLiteral(it), .. }) => {
                self.specifiers.insert((it.value.to_string(), false));
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, _: AstKind<'a>) {
        self.open.reading.note(());
    }

    fn visit_ts_type_annotation(&mut self, _: &TSTypeAnnotation<'a>) {}

    fn visit_ts_type_parameter_declaration(&mut self, _: &TSTypeParameterDeclaration<'a>) {}

    fn visit_ts_type_parameter_instantiation(&mut self, _: &TSTypeParameterInstantiation<'a>) {}

    fn visit_expression(&mut self, it: &Expression<'a>) {
        walk::walk_expression(self, it.get_inner_expression());
    }

    fn visit_statement(&mut self, it: &Statement<'a>) {
        match it {
            Statement::EmptyStatement(_)
            | Statement::TSTypeAliasDeclaration(_)
            | Statement::TSInterfaceDeclaration(_) => {}
            Statement::BlockStatement(block) if block.body.len() == 1 => self.visit_statement(&block.body[0]),
            Statement::BlockStatement(block) => self.visit_block_statement(block),
            _ => {
                let outer = self.open.reading.begin(self.source.line(it.span().start));
                walk::walk_statement(self, it);
                self.open.reading.resume(outer);
            }
        }
    }

    fn visit_function(&mut self, it: &Function<'a>, flags: ScopeFlags) {
        // An overload has no body.
        if let Some(body) = &it.body {
            self.function(it.span, Some(body), |this| walk::walk_function(this, it, flags));
        }
    }

    fn visit_arrow_function_expression(&mut self, it: &ArrowFunctionExpression<'a>) {
        let body = if let ArrowFunctionBody::FunctionBody(body) = &it.body { Some(&**body) } else { None };
        self.function(it.span, body, |this| walk::walk_arrow_function_expression(this, it));
    }

    fn visit_method_definition(&mut self, it: &MethodDefinition<'a>) {
        if it.value.body.is_some() {
            self.function(it.value.span, None, |this| {
                this.open.reading.note((it.kind as u8, it.r#static));
                this.visit_decorators(&it.decorators);
                this.visit_property_key(&it.key);
                walk::walk_function(this, &it.value, ScopeFlags::Function);
            });
        }
    }
}

/// `module_of` says which of the project's modules a specifier means.
pub fn outline(source: &Source, module_of: impl Fn(&str, Format) -> Option<String>) -> Outline {
    let allocator = Allocator::default();
    let program = source.parse(&allocator).program;
    let (names, scoping) = (Names::of(&program), SemanticBuilder::new().build(&program).semantic.into_scoping());
    let (open, definitions, specifiers) = Default::default();
    let mut reader = Reader { source, names, scoping, open, definitions, specifiers };
    if program.has_use_strict_directive() {
        reader.define(UNNAMED, program.directives[0].span, false, |this| this.open.reading.note("strict"));
    }
    reader.module(&program.body);
    let import = |(specifier, is_required): &(String, bool)| {
        module_of(specifier, if *is_required { Format::CommonJs } else { Format::Module })
    };
    Outline { imports: reader.specifiers.iter().filter_map(import).collect(), definitions: reader.definitions }
}

pub fn outlines(layout: &Layout, beside: &str) -> Vec<(String, String, Outline)> {
    let outlined = |source: &Source| {
        let module_of =
            |specifier: &str, by| layout.module_at(&layout.resolve(&source.file, specifier, by).ok()??, beside);
        (source.path.clone(), layout.module_at(&source.file, beside).unwrap_or_default(), outline(source, module_of))
    };
    layout.own_files(beside).iter().map(|source| outlined(source)).collect()
}

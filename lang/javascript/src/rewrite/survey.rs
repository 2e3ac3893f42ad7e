//! What one file does with private names, locals and the messages of errors.

use std::collections::{HashMap, HashSet};

use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::*;
use oxc::ast_visit::Visit;
use oxc::semantic::{Scoping, SemanticBuilder, SymbolId};
use oxc::span::Span;

use super::words;
use crate::names::{dotted, is_error};
use crate::source::Source;

/// They make data of the names of an object's fields.
const LISTINGS: &[&str] =
    &["keys", "entries", "assign", "stringify", "getOwnPropertyNames", "ownKeys", "structuredClone"];

#[derive(Default)]
pub struct Survey {
    /// Every spelling of a name with `_` or `#` before it.
    pub places: Vec<Span>,
    /// Members and exports.
    pub defined: HashSet<String>,
    pub fields: HashSet<String>,
    pub read: HashSet<String>,
    /// Spelled in a text, used as a key of data, or taken from another package.
    pub kept: HashSet<String>,
    pub classes: HashSet<String>,
    /// Each name that a class with a base uses, after that base.
    pub inherited: Vec<(String, String)>,
    pub parameters: HashSet<String>,
    /// The literal parts of each.
    pub messages: Vec<Vec<Span>>,
    pub reads_messages: bool,
    pub builds_names: bool,
    pub lists_state: bool,
    pub evaluates: bool,
    variables: HashMap<SymbolId, Vec<Span>>,
    locals: Vec<SymbolId>,
    /// Names that also stand for a key.
    shorthands: HashSet<Span>,
}

struct Surveyor {
    survey: Survey,
    scoping: Scoping,
    /// Of the classes around this place.
    bases: Vec<Option<String>>,
    functions: u32,
    /// The member that is being assigned.
    written: Span,
    is_exporting: bool,
}

fn is_private(name: &str) -> bool {
    name.strip_prefix('_').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
}

fn is_message(expr: &Expression) -> bool {
    expr.get_member_expr().and_then(|it| it.static_property_name()) == Some("message")
}

fn literals(message: &Expression) -> Vec<Span> {
    match message {
        Expression::StringLiteral(text) => vec![text.span.shrink(1)],
        Expression::TemplateLiteral(text) => text.quasis.iter().map(|it| it.span).collect(),
        Expression::BinaryExpression(sum) if sum.operator == BinaryOperator::Addition => {
            [literals(&sum.left), literals(&sum.right)].concat()
        }
        _ => Vec::new(),
    }
}

impl Survey {
    pub fn of(source: &Source) -> Self {
        let allocator = Allocator::default();
        let parsed = source.parse(&allocator);
        if parsed.panicked {
            return Self { kept: words(&source.text).map(str::to_owned).collect(), ..Self::default() };
        }
        let scoping = SemanticBuilder::new().build(&parsed.program).semantic.into_scoping();
        let (survey, bases, functions, written, is_exporting) = Default::default();
        let mut surveyor = Surveyor { survey, scoping, bases, functions, written, is_exporting };
        surveyor.visit_program(&parsed.program);
        surveyor.survey
    }

    /// Every spelling of the variables whose names nothing can see.
    pub fn locals(&self) -> impl Iterator<Item = &Span> {
        let all = self.locals.iter().filter_map(|it| self.variables.get(it));
        all.filter(|places| !places.iter().any(|it| self.shorthands.contains(it))).flatten()
    }
}

impl Surveyor {
    fn name(&mut self, name: &str, span: Span, symbol: Option<SymbolId>) {
        symbol.into_iter().for_each(|it| self.survey.variables.entry(it).or_default().push(span));
        if is_private(name) {
            self.survey.places.push(span);
            self.survey.inherited.extend(self.bases.iter().flatten().map(|base| (base.clone(), name.to_owned())));
        }
    }

    fn define(&mut self, name: Option<impl AsRef<str>>, is_field: bool) {
        if let Some(name) = name.as_ref().map(AsRef::as_ref).filter(|it| is_private(it)) {
            self.survey.defined.insert(name.to_owned());
            self.survey.fields.extend(is_field.then(|| name.to_owned()));
        }
    }

    fn text(&mut self, text: &str) {
        self.survey.kept.extend(words(text).filter(|it| is_private(it)).map(str::to_owned));
    }

    fn call(&mut self, callee: &Expression, arguments: &[Argument]) {
        let mut arguments = arguments.iter().filter_map(Argument::as_expression).peekable();
        if is_error(callee) {
            self.survey.messages.extend(arguments.peek().map(|first| literals(first)));
        }
        let method = callee.get_member_expr().and_then(|it| it.static_property_name());
        let name = method.or(callee.get_identifier_reference().map(|it| it.name.as_str())).unwrap_or_default();
        self.survey.evaluates |= name == "eval";
        self.survey.reads_messages |= callee.get_member_expr().is_some_and(|it| is_message(it.object()));
        for argument in arguments {
            self.survey.reads_messages |= ["test", "exec"].contains(&name) && is_message(argument);
            self.survey.lists_state |= LISTINGS.contains(&name) && matches!(argument, Expression::ThisExpression(_));
        }
    }

    fn assignment(&mut self, it: &AssignmentExpression) {
        let AssignmentTarget::StaticMemberExpression(member) = &it.left else { return };
        let owner = dotted(&member.object).unwrap_or_default();
        if it.operator.is_assign() {
            self.written = member.span;
        }
        if ["this", "prototype", "exports"].contains(&owner.rsplit('.').next().unwrap_or_default()) {
            self.define(Some(member.property.name.as_str()), owner == "this");
        }
    }

    fn declarator(&mut self, it: &VariableDeclarator) {
        let value = it.init.as_ref().map(Expression::get_inner_expression);
        self.survey.reads_messages |= value.is_some_and(is_message);
        let Some(name) = it.id.get_binding_identifier() else { return };
        // A function takes the name of its variable, and a capital may be a tag.
        let is_unseen =
            name.name.starts_with(char::is_lowercase) && value.is_some_and(|it| !it.is_anonymous_function_definition());
        let symbol = name.symbol_id.get().filter(|it| self.scoping.symbol_redeclarations(*it).is_empty());
        self.survey.locals.extend(symbol.filter(|_| is_unseen && self.functions > 0));
    }
}

impl<'a> Visit<'a> for Surveyor {
    fn enter_node(&mut self, node: AstKind<'a>) {
        let survey = &mut self.survey;
        let is_this = |it: &Expression| matches!(it, Expression::ThisExpression(_));
        match node {
            AstKind::IdentifierName(it) => self.name(&it.name, it.span, None),
            AstKind::BindingIdentifier(it) => {
                self.name(&it.name, it.span, it.symbol_id.get());
                let is_exported = std::mem::take(&mut self.is_exporting);
                self.define(is_exported.then_some(it.name.as_str()), false);
            }
            AstKind::IdentifierReference(it) => {
                survey.read.extend(is_private(&it.name).then(|| it.name.to_string()));
                let symbol = it.reference_id.get().and_then(|id| self.scoping.get_reference(id).symbol_id());
                survey.kept.extend((symbol.is_none() && is_private(&it.name)).then(|| it.name.to_string()));
                self.name(&it.name, it.span, symbol);
            }
            AstKind::PrivateIdentifier(it) => survey.places.push(it.span),
            AstKind::StaticMemberExpression(it) if it.span != self.written && is_private(&it.property.name) => {
                survey.read.insert(it.property.name.to_string());
            }
            AstKind::StringLiteral(it) => self.text(&it.value),
            AstKind::TemplateElement(it) => {
                survey.builds_names |= !it.tail && it.value.raw.starts_with('_') && !it.value.raw.contains(' ');
                self.text(&it.value.raw);
            }
            AstKind::JSXIdentifier(it) => self.text(&it.name),
            AstKind::ObjectProperty(it) => {
                survey.shorthands.extend(it.shorthand.then_some(it.span));
                self.text(&it.key.static_name().unwrap_or_default());
            }
            AstKind::BindingProperty(it) => {
                survey.reads_messages |= it.key.is_specific_id("message");
                self.text(&it.key.static_name().unwrap_or_default());
            }
            AstKind::AssignmentTargetPropertyIdentifier(it) => _ = survey.shorthands.insert(it.binding.span),
            AstKind::ImportDeclaration(it) if !it.source.value.starts_with('.') => {
                survey.kept.extend(it.specifiers.iter().flatten().map(|it| match it {
                    ImportDeclarationSpecifier::ImportSpecifier(it) => it.imported.name().to_string(),
                    _ => it.name().to_string(),
                }));
            }
            AstKind::ExportDeclaration(_) => self.is_exporting = true,
            AstKind::Class(it) => {
                survey.classes.extend(it.id.as_ref().map(|it| it.name.to_string()));
                self.bases.push(it.heritage.as_ref().map(|it| dotted(&it.expression).unwrap_or_default()));
            }
            AstKind::MethodDefinition(it) => self.define(it.key.static_name(), false),
            AstKind::PropertyDefinition(it) => self.define(it.key.static_name(), true),
            AstKind::FormalParameter(it) => {
                let name = it.pattern.get_identifier_name().map(|it| it.as_str());
                survey.parameters.extend(name.map(str::to_owned));
                self.define(name.filter(|_| it.has_modifier()), true);
            }
            AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => self.functions += 1,
            AstKind::VariableDeclarator(it) => self.declarator(it),
            AstKind::AssignmentExpression(it) => self.assignment(it),
            AstKind::CallExpression(it) => self.call(&it.callee, &it.arguments),
            AstKind::NewExpression(it) => self.call(&it.callee, &it.arguments),
            AstKind::BinaryExpression(it) if it.operator == BinaryOperator::Addition => {
                survey.builds_names |= matches!(&it.left, Expression::StringLiteral(it) if it.value.starts_with('_'));
            }
            AstKind::BinaryExpression(it) => survey.reads_messages |= is_message(&it.left) || is_message(&it.right),
            AstKind::SwitchStatement(it) => survey.reads_messages |= is_message(&it.discriminant),
            AstKind::SpreadElement(it) => survey.lists_state |= is_this(&it.argument),
            AstKind::ForInStatement(it) => survey.lists_state |= is_this(&it.right),
            AstKind::WithStatement(_) => survey.evaluates = true,
            _ => {}
        }
    }

    fn leave_node(&mut self, node: AstKind<'a>) {
        match node {
            AstKind::Class(_) => _ = self.bases.pop(),
            AstKind::Function(_) | AstKind::ArrowFunctionExpression(_) => self.functions -= 1,
            _ => {}
        }
    }
}

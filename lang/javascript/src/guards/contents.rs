//! What a file of guards holds: its imports, its tests and the rest.

use std::ops::Range;
use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::*;
use oxc::span::{GetSpan, Span};

use super::imports::{Binding, Import};
use crate::source::Source;

/// A call of `test` or `it`.
pub struct Found<'a> {
    pub title: String,
    pub statement: Span,
    /// Such as `skip`, but not the mark.
    pub modifiers: Vec<&'a str>,
    /// What has to go for it to be no expected failure.
    pub mark: Vec<Span>,
    pub function: &'a Expression<'a>,
}

#[derive(Default)]
pub struct Contents<'a> {
    /// Each statement, with the local name of each thing that it imports.
    pub imports: Vec<(Span, Vec<(Import, String)>)>,
    pub tests: Vec<Found<'a>>,
    pub rest: Vec<&'a Statement<'a>>,
}

pub fn source(path: &str, text: &str) -> Source {
    // TypeScript's grammar reads the others too.
    Source::new(path, Path::new("guards.ts"), &text.replace("\r\n", "\n"), 0)
}

pub fn range(span: Span) -> Range<usize> {
    span.start as usize..span.end as usize
}

/// Later edits must not overlap earlier ones.
pub fn edited(text: &str, mut edits: Vec<(Range<usize>, String)>) -> String {
    edits.sort_by_key(|(range, _)| (range.start, range.end));
    let (mut result, mut at) = (String::new(), 0);
    for (range, new) in edits {
        result.extend([&text[at..range.start.max(at)], &new]);
        at = range.end.max(at);
    }
    result + &text[at..]
}

/// The statements of a function, or nothing if it is one expression.
pub fn body<'a>(function: &'a Expression<'a>) -> Option<&'a FunctionBody<'a>> {
    match function {
        Expression::ArrowFunctionExpression(arrow) => match &arrow.body {
            ArrowFunctionBody::FunctionBody(body) => Some(body),
            _ => None,
        },
        Expression::FunctionExpression(function) => function.body.as_deref(),
        _ => None,
    }
}

/// The names in `a.b.c`, each with where it ends.
pub fn chain<'a>(expression: &'a Expression<'a>) -> Vec<(&'a str, u32)> {
    match expression {
        Expression::Identifier(name) => vec![(name.name.as_str(), name.span.end)],
        Expression::StaticMemberExpression(member) => {
            let mut names = chain(&member.object);
            names.push((member.property.name.as_str(), member.span.end));
            names
        }
        _ => vec![("", 0)],
    }
}

pub fn called<'a>(expression: &'a Expression<'a>) -> Option<&'a CallExpression<'a>> {
    match expression {
        Expression::AwaitExpression(it) => called(&it.argument),
        Expression::CallExpression(call) => Some(call),
        _ => None,
    }
}

impl<'a> Contents<'a> {
    pub fn read(source: &'a Source, allocator: &'a Allocator) -> Result<Self, String> {
        let parsed = source.parse(allocator);
        if let Some(error) = parsed.diagnostics.iter().next() {
            return Err(format!("it does not parse ({error})"));
        }
        let mut contents = Self::default();
        contents.take(&allocator.alloc(parsed.program).body);
        Ok(contents)
    }

    pub fn locals(&self) -> impl Iterator<Item = &(Import, String)> {
        self.imports.iter().flat_map(|(_, locals)| locals)
    }

    pub fn test(&self, title: &str) -> Option<&Found<'a>> {
        self.tests.iter().find(|test| test.title == title)
    }

    fn take(&mut self, statements: &'a [Statement<'a>]) {
        for statement in statements {
            match imported(statement) {
                Some(locals) => self.imports.push((statement.span(), locals)),
                None if self.take_test(statement).is_some() => {}
                None => self.rest.push(statement),
            }
        }
    }

    fn take_test(&mut self, statement: &'a Statement<'a>) -> Option<()> {
        let Statement::ExpressionStatement(it) = statement else { return None };
        let call = called(&it.expression)?;
        let (names, arguments) = (chain(&call.callee), || call.arguments.iter().filter_map(Argument::as_expression));
        let mut function = arguments().find(|it| it.is_function() || called(it).is_some())?;
        if let [("describe" | "suite", _)] = names[..] {
            return body(function).map(|body| self.take(&body.statements));
        }
        let title = match arguments().next().filter(|_| matches!(names[0].0, "test" | "it" | "xit" | "xtest"))? {
            Expression::StringLiteral(text) => text.value.to_string(),
            Expression::TemplateLiteral(text) => text.single_quasi()?.to_string(),
            _ => return None,
        };
        let is_mark = |name: &str| matches!(name, "failing" | "fails");
        let mut mark: Vec<_> =
            names.windows(2).filter(|it| is_mark(it[1].0)).map(|it| Span::new(it[0].1, it[1].1)).collect();
        if let Some(wrapper) = called(function).filter(|it| it.callee.is_specific_id("failing")) {
            function = wrapper.arguments.first()?.as_expression()?;
            mark.extend([
                Span::new(wrapper.span.start, function.span().start),
                Span::new(function.span().end, wrapper.span.end),
            ]);
        }
        let mut modifiers: Vec<_> =
            names.iter().map(|(name, _)| *name).filter(|it| !is_mark(it) && !["test", "it"].contains(it)).collect();
        // Node's `skip` and `todo` are options.
        modifiers.extend(arguments().any(|it| matches!(it, Expression::ObjectExpression(_))).then_some("options"));
        self.tests.push(Found { title, statement: statement.span(), modifiers, mark, function });
        Some(())
    }
}

fn imported(statement: &Statement) -> Option<Vec<(Import, String)>> {
    let by_name = |name: &str| if name == "default" { Binding::Default } else { Binding::Named(name.to_owned()) };
    let (specifier, bindings): (_, Vec<_>) = match statement {
        Statement::ImportDeclaration(import) => {
            let binding = |it: &ImportDeclarationSpecifier| match it {
                ImportDeclarationSpecifier::ImportSpecifier(it) => by_name(&it.imported.name()),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => Binding::Default,
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => Binding::Whole,
            };
            (
                &import.source,
                import.specifiers.as_ref()?.iter().map(|it| (binding(it), it.local().name.to_string())).collect(),
            )
        }
        Statement::VariableDeclaration(all) => {
            let [only] = &all.declarations[..] else { return None };
            let (call, whole) = match only.init.as_ref()? {
                Expression::CallExpression(call) => (&**call, Binding::Whole),
                Expression::LogicalExpression(either) => (called(&either.right)?, Binding::Either),
                _ => return None,
            };
            let bindings = match &only.id {
                BindingPattern::ObjectPattern(pattern) => {
                    let field = |it: &BindingProperty| {
                        Some((by_name(&it.key.static_name()?), it.value.get_identifier_name()?.to_string()))
                    };
                    pattern.properties.iter().map(field).collect::<Option<_>>()?
                }
                name => vec![(whole, name.get_identifier_name()?.to_string())],
            };
            (call.common_js_require()?, bindings)
        }
        _ => return None,
    };
    Some(bindings.into_iter().map(|(binding, local)| ((specifier.value.to_string(), binding), local)).collect())
}

/// The names that a statement declares.
pub fn declared_by(statement: &Statement) -> Vec<String> {
    match statement {
        Statement::VariableDeclaration(all) => all
            .declarations
            .iter()
            .flat_map(|it| it.id.get_binding_identifiers())
            .map(|it| it.name.to_string())
            .collect(),
        _ => Vec::from_iter(statement.as_declaration().and_then(Declaration::id).map(|id| id.name.to_string())),
    }
}

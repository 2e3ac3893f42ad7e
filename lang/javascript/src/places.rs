//! What stands at each line of a file, as far as a failure there needs to know.

use std::ops::RangeInclusive;

use ecg_evidence::{Frame, Location};
use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::{Argument, AssignmentTarget, Expression};
use oxc::ast_visit::Visit;
use oxc::span::{GetSpan, Span};

use crate::source::Source;

type Lines = RangeInclusive<u32>;

#[derive(Default)]
pub struct Places {
    /// Each comes after those that enclose it.
    statements: Vec<Statement>,
    calls: Vec<Call>,
}

struct Statement {
    lines: Lines,
    /// Nothing if it has a body.
    text: Option<Span>,
    function: String,
    throws: bool,
}

struct Call {
    lines: Lines,
    name: String,
    /// Whether it takes a parameter, or a part of one, that nothing has been assigned to yet.
    takes_given: bool,
    /// Whether it mentions a parameter or the receiver, before any loop has run.
    is_about_arguments: bool,
}

#[derive(Default)]
struct Scope {
    name: Option<String>,
    parameters: Vec<String>,
    assigned: Vec<String>,
    has_looped: bool,
}

struct Reader<'s> {
    source: &'s Source,
    places: Places,
    scopes: Vec<Scope>,
    /// The name that a function or a class at this offset is given from outside.
    naming: Option<(u32, String)>,
    open_calls: Vec<usize>,
}

/// Calls by these names exist to throw.
const THROWERS: [&str; 6] = ["invariant", "assert", "ensure", "fail", "createError", "ow"];

impl Places {
    pub fn of(source: &Source) -> &Self {
        source.places.get_or_init(|| {
            let allocator = Allocator::default();
            let (places, scopes) = (Self::default(), Vec::new());
            let mut reader = Reader { source, places, scopes, naming: None, open_calls: Vec::new() };
            reader.visit_program(&source.parse(&allocator).program);
            reader.places
        })
    }

    fn statement(&self, line: u32) -> Option<&Statement> {
        self.statements.iter().rfind(|it| it.lines.contains(&line))
    }

    fn calls(&self, line: u32) -> impl Iterator<Item = &Call> {
        self.calls.iter().filter(move |it| it.lines.contains(&line))
    }

    pub fn frame(&self, source: &Source, line: u32) -> Frame {
        let statement = self.statement(line);
        let text = match statement.and_then(|it| it.text) {
            Some(span) => span.source_text(&source.text),
            None => source.text.lines().nth((line as usize).saturating_sub(1)).unwrap_or_default(),
        };
        let words: Vec<_> = text.split_whitespace().take(150).collect();
        Frame {
            location: Location { path: source.path.clone(), line },
            function: format!("{}:{}", source.path, statement.map_or("", |it| &it.function)),
            statement: words.join(" ").chars().take(300).collect(),
        }
    }

    pub fn throws(&self, line: u32) -> bool {
        self.statement(line).is_some_and(|it| it.throws) || self.calls(line).any(|it| THROWERS.contains(&&*it.name))
    }

    /// Whether a call there, by this name or any, takes an argument as it was given.
    pub fn hands_on(&self, line: u32, name: Option<&str>) -> bool {
        self.calls(line).any(|it| it.takes_given && name.is_none_or(|name| it.name == name))
    }

    /// An assertion that comes before any loop has run states what the caller must supply.
    pub fn is_precondition(&self, line: u32) -> bool {
        self.calls(line).any(|it| it.is_about_arguments)
    }
}

impl Reader<'_> {
    fn lines(&self, span: Span) -> Lines {
        self.source.line(span.start)..=self.source.line(span.end)
    }

    fn is_parameter(&self, name: &str) -> bool {
        self.scopes.iter().any(|scope| scope.parameters.iter().any(|it| it == name))
    }

    fn is_given(&self, expression: &Expression) -> bool {
        match expression.get_inner_expression() {
            Expression::Identifier(it) => {
                let is_assigned = |scope: &Scope| scope.assigned.iter().any(|name| name == it.name.as_str());
                self.is_parameter(it.name.as_str()) && !self.scopes.iter().any(is_assigned)
            }
            Expression::StaticMemberExpression(member) => self.is_given(&member.object),
            Expression::LogicalExpression(either) => self.is_given(&either.left),
            Expression::CallExpression(call) => match &call.callee {
                Expression::Identifier(it) if it.name == "String" || it.name == "Number" => self.takes(&call.arguments),
                Expression::StaticMemberExpression(method) => {
                    ["trim", "toString"].contains(&method.property.name.as_str()) && self.is_given(&method.object)
                }
                _ => false,
            },
            _ => false,
        }
    }

    fn takes(&self, arguments: &[Argument]) -> bool {
        arguments.iter().filter_map(Argument::as_expression).any(|it| self.is_given(it))
    }

    fn call(&mut self, span: Span, callee: &Expression, arguments: &[Argument]) {
        let (name, on_given) = match callee.get_inner_expression() {
            Expression::Identifier(it) => (it.name.as_str(), false),
            Expression::StaticMemberExpression(it) => {
                (it.property.name.as_str(), arguments.is_empty() && self.is_given(&it.object))
            }
            _ => ("", false),
        };
        let takes_given = on_given || self.takes(arguments);
        self.open_calls.push(self.places.calls.len());
        let call = Call { lines: self.lines(span), name: name.to_owned(), takes_given, is_about_arguments: false };
        self.places.calls.push(call);
    }

    fn mention_argument(&mut self) {
        if !self.scopes.last().is_some_and(|it| it.has_looped) {
            self.open_calls.iter().for_each(|at| self.places.calls[*at].is_about_arguments = true);
        }
    }

    fn enter_scope_at(&mut self, span: Span, own: Option<&str>) {
        let given = self.naming.take_if(|(at, _)| *at == span.start).map(|(_, name)| name);
        self.scopes.push(Scope { name: given.or(own.map(str::to_owned)), ..Scope::default() });
    }

    fn name(&mut self, value: Span, name: Span) {
        let name = name.source_text(&self.source.text).replace(".prototype.", ".");
        let name = name.trim_start_matches("module.").trim_start_matches("exports.").trim_start_matches("this.");
        self.naming = (name != "exports").then(|| (value.start, name.to_owned()));
    }

    fn statement(&mut self, span: Span, has_body: bool, throws: bool) {
        let names: Vec<_> = self.scopes.iter().filter_map(|it| it.name.as_deref()).collect();
        let text = (!has_body).then_some(span);
        self.places.statements.push(Statement { lines: self.lines(span), text, function: names.join("."), throws });
    }
}

impl<'a> Visit<'a> for Reader<'_> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        use AstKind::*;
        match kind {
            Function(it) => {
                self.enter_scope_at(it.span, it.id.as_ref().map(|id| id.name.as_str()));
                self.statement(it.span, true, false);
            }
            ArrowFunctionExpression(it) => {
                self.enter_scope_at(it.span, None);
                if self.scopes.last().is_some_and(|it| it.name.is_some()) {
                    self.statement(it.span, true, false);
                }
            }
            Class(it) => self.enter_scope_at(it.span, it.id.as_ref().map(|id| id.name.as_str())),
            FormalParameter(it) => {
                let names = it.pattern.get_binding_identifiers().into_iter().map(|id| id.name.to_string());
                if let Some(scope) = self.scopes.last_mut() {
                    scope.parameters.extend(names);
                }
            }
            VariableDeclarator(it) => it.init.iter().for_each(|value| self.name(value.span(), it.id.span())),
            MethodDefinition(it) => self.name(it.value.span, it.key.span()),
            PropertyDefinition(it) => it.value.iter().for_each(|value| self.name(value.span(), it.key.span())),
            ObjectProperty(it) => self.name(it.value.span(), it.key.span()),
            AssignmentExpression(it) => self.name(it.right.span(), it.left.span()),
            CallExpression(it) => self.call(it.span, &it.callee, &it.arguments),
            NewExpression(it) => self.call(it.span, &it.callee, &it.arguments),
            IdentifierReference(it) if self.is_parameter(it.name.as_str()) => self.mention_argument(),
            ThisExpression(_) => self.mention_argument(),
            ThrowStatement(it) => self.statement(it.span, false, true),
            ExpressionStatement(_) | ReturnStatement(_) | VariableDeclaration(_) => {
                self.statement(kind.span(), false, false);
            }
            IfStatement(_) | SwitchStatement(_) | ForStatement(_) | ForInStatement(_) | ForOfStatement(_)
            | WhileStatement(_) | DoWhileStatement(_) => self.statement(kind.span(), true, false),
            _ => {}
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        use AstKind::*;
        match kind {
            Function(_) | ArrowFunctionExpression(_) | Class(_) => drop(self.scopes.pop()),
            CallExpression(_) | NewExpression(_) => drop(self.open_calls.pop()),
            AssignmentExpression(it) if !self.is_given(&it.right) => {
                if let AssignmentTarget::AssignmentTargetIdentifier(target) = &it.left
                    && let Some(scope) = self.scopes.last_mut()
                {
                    scope.assigned.push(target.name.to_string());
                }
            }
            ForStatement(_) | ForInStatement(_) | ForOfStatement(_) | WhileStatement(_) | DoWhileStatement(_) => {
                self.scopes.last_mut().into_iter().for_each(|scope| scope.has_looped = true);
            }
            _ => {}
        }
    }
}

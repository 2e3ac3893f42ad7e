//! The members that a class keeps to itself. At run time they look like any other, so the worker is told.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::AstKind;
use oxc::ast::ast::{AssignmentTarget, Expression, TSAccessibility};
use oxc::ast_visit::Visit;
use oxc::span::GetSpan;

use crate::catalog::{Lower, jsdoc};
use crate::source::Source;

struct Search {
    docs: Lower,
    /// The classes and constructor functions around, innermost last.
    owners: Vec<String>,
    found: Vec<[String; 2]>,
}

/// Each as the name of its class, which is empty if that has none, and its own.
pub fn private_members(file: &Path, text: &str) -> Vec<[String; 2]> {
    if !["private", "protected", "@internal"].iter().any(|word| text.contains(word)) {
        return Vec::new();
    }
    let (source, allocator) = (Source::new("", file, text, 0), Allocator::default());
    let program = source.parse(&allocator).program;
    let mut search = Search { docs: Lower::new(file, &program), owners: Vec::new(), found: Vec::new() };
    search.visit_program(&program);
    search.found
}

fn owner(kind: AstKind) -> Option<String> {
    match kind {
        AstKind::Class(class) => Some(class.id.as_ref().map(|it| it.name.to_string()).unwrap_or_default()),
        AstKind::Function(function) => {
            function.id.as_ref().map(|it| it.name.to_string()).filter(|name| name.starts_with(char::is_uppercase))
        }
        _ => None,
    }
}

impl Search {
    fn note(&mut self, start: u32, access: Option<TSAccessibility>, name: Option<impl ToString>) {
        let is_private =
            access.is_some_and(|it| it != TSAccessibility::Public) || jsdoc::is_private(self.docs.doc(start));
        if let Some(name) = name.filter(|_| is_private) {
            self.found.push([self.owners.last().cloned().unwrap_or_default(), name.to_string()]);
        }
    }
}

impl<'a> Visit<'a> for Search {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        self.owners.extend(owner(kind));
        match kind {
            AstKind::ClassBody(body) => {
                for element in body.body.iter().filter(|it| !it.r#static()) {
                    self.note(element.span().start, element.accessibility(), element.static_name());
                }
            }
            AstKind::FormalParameter(it) if it.accessibility.is_some() || it.readonly => {
                self.note(it.span.start, it.accessibility, it.pattern.get_identifier_name());
            }
            AstKind::AssignmentExpression(it) => {
                if let AssignmentTarget::StaticMemberExpression(field) = &it.left
                    && matches!(field.object, Expression::ThisExpression(_))
                {
                    self.note(it.span.start, None, Some(field.property.name));
                }
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        if owner(kind).is_some() {
            self.owners.pop();
        }
    }
}

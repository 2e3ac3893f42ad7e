//! What a file imports, read without running it.

use std::collections::BTreeSet;
use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::{CallExpression, Expression, ImportExpression, Statement, TSExternalModuleReference};
use oxc::ast_visit::{Visit, walk};
use oxc::span::GetSpan;

use super::Format;
use crate::source::Source;

#[derive(Default)]
pub struct Imports {
    /// Each with the offset of its specifier, in order.
    pub all: Vec<(u32, String, Format)>,
    /// The specifiers whose exports it passes on as its own.
    pub passed_on: Vec<(String, Format)>,
    /// Whether it computes a specifier.
    pub is_dynamic: bool,
    /// What its syntax demands, if anything.
    pub format: Option<Format>,
}

impl Imports {
    pub fn of(file: &Path, text: &str) -> Self {
        let (source, allocator) = (Source::new("", file, text, 0), Allocator::default());
        let parsed = source.parse(&allocator);
        let mut imports = Self::default();
        imports.visit_program(&parsed.program);
        for (specifier, requests) in &parsed.module_record.requested_modules {
            imports.all.extend(requests.iter().map(|it| (it.span.start, specifier.to_string(), Format::Module)));
        }
        imports.all.sort_by_key(|it| it.0);

        let body = &parsed.program.body;
        let assigns = body.iter().any(|it| matches!(it, Statement::TSExportAssignment(_)));
        let is_module = parsed.module_record.has_module_syntax;
        imports.format = if assigns { Some(Format::CommonJs) } else { is_module.then_some(Format::Module) };

        let text = |statement: &Statement| statement.span().source_text(&source.text);
        let lists = |text: &&str| {
            let starts = ["export {", "export{", "export *", "export default", "module.exports", "exports."];
            starts.iter().any(|start| text.starts_with(start)) && !text.contains("function") && !text.contains("=>")
        };
        let listed: BTreeSet<_> = body.iter().map(text).filter(lists).flat_map(words).collect();
        for (at, specifier, format) in &imports.all {
            let Some(statement) = body.iter().find(|it| (it.span().start..it.span().end).contains(at)) else {
                continue;
            };
            let binds = matches!(statement, Statement::ImportDeclaration(_) | Statement::VariableDeclaration(_));
            let before = &source.text[statement.span().start as usize..*at as usize];
            let is_bound_and_listed = binds && words(before).any(|word| listed.contains(word));
            if lists(&text(statement)) || is_bound_and_listed {
                imports.passed_on.push((specifier.clone(), *format));
            }
        }
        imports
    }

    fn note(&mut self, specifier: &Expression, format: Format) {
        match specifier {
            Expression::StringLiteral(text) => self.all.push((text.span.start, text.value.to_string(), format)),
            _ => self.is_dynamic = true,
        }
    }
}

impl<'a> Visit<'a> for Imports {
    fn visit_call_expression(&mut self, call: &CallExpression<'a>) {
        if call.callee.is_specific_id("require")
            && let Some(specifier) = call.arguments.first().and_then(|it| it.as_expression())
        {
            self.note(specifier, Format::CommonJs);
        }
        walk::walk_call_expression(self, call);
    }

    fn visit_import_expression(&mut self, import: &ImportExpression<'a>) {
        self.note(&import.source, Format::Module);
    }

    fn visit_ts_external_module_reference(&mut self, it: &TSExternalModuleReference<'a>) {
        self.all.push((it.span.start, it.expression.value.to_string(), Format::CommonJs));
    }
}

/// The words of some code that could be names.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let all = text.split(|letter: char| !letter.is_alphanumeric() && !"_$".contains(letter));
    all.filter(|word| !matches!(*word, "" | "from" | "as" | "type" | "default" | "require"))
}

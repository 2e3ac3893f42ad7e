//! A snippet as the body of an async function.

use oxc::allocator::Allocator;
use oxc::ast::ast::{ImportDeclaration, ImportDeclarationSpecifier as Specifier, Statement};
use oxc::parser::Parser;
use oxc::span::{GetSpan, SourceType};

/// Its imports are awaited and its last expression is returned, and no line moves. Code that does not parse is left
/// for the runtime to refuse.
pub fn body(code: &str) -> String {
    let allocator = Allocator::default();
    let program = Parser::new(&allocator, code, SourceType::mjs()).parse().program;
    let mut body = code.to_owned();
    for (from_end, statement) in program.body.iter().rev().enumerate() {
        let span = statement.span();
        let text = match statement {
            Statement::ImportDeclaration(import) => {
                awaited(import, code) + &"\n".repeat(span.source_text(code).matches('\n').count())
            }
            Statement::ExpressionStatement(it) if from_end == 0 => {
                format!("return ({});", it.expression.span().source_text(code))
            }
            _ => continue,
        };
        body.replace_range(span.start as usize..span.end as usize, &text);
    }
    body
}

fn awaited(import: &ImportDeclaration, code: &str) -> String {
    let module = format!("await import({})", import.source.span.source_text(code));
    let binding = |specifier: &Specifier| match specifier {
        Specifier::ImportSpecifier(it) => format!("{{ {}: {} }}", it.imported.span().source_text(code), it.local.name),
        Specifier::ImportDefaultSpecifier(it) => format!("{{ default: {} }}", it.local.name),
        Specifier::ImportNamespaceSpecifier(it) => it.local.name.to_string(),
    };
    let bound: String =
        import.specifiers.iter().flatten().map(|it| format!("const {} = {module};", binding(it))).collect();
    if bound.is_empty() { module + ";" } else { bound }
}

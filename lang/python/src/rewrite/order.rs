//! Swaps neighbouring functions whose definitions run no code.

use ruff_python_ast::helpers::any_over_expr;
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};

use super::{Edits, words};

/// Through these a module can see the order of its own names.
const ONLOOKERS: &[&str] = &["globals", "locals", "vars", "__dict__", "co_firstlineno", "lex", "yacc"];

fn is_independent(def: &StmtFunctionDef, other: &StmtFunctionDef) -> bool {
    let depends = |expr: &Expr| match expr {
        Expr::Name(name) => name.id == other.name.id,
        _ => expr.is_call_expr() || expr.is_named_expr(),
    };
    let evaluated = def.parameters.iter().flat_map(|it| it.default().into_iter().chain(it.annotation()));
    def.decorator_list.is_empty()
        && def.name.id != other.name.id
        && !evaluated.chain(def.returns.as_deref()).any(|expr| any_over_expr(expr, &depends))
}

pub fn edits(text: &str, mut body: &[Stmt]) -> Edits {
    let mut edits = Vec::new();
    if words(text).any(|word| ONLOOKERS.contains(&word)) {
        return edits;
    }
    loop {
        body = match body {
            [Stmt::FunctionDef(a), Stmt::FunctionDef(b), rest @ ..] if is_independent(a, b) && is_independent(b, a) => {
                edits.extend([(a.range, text[b.range].to_owned()), (b.range, text[a.range].to_owned())]);
                rest
            }
            [_, rest @ ..] => rest,
            [] => return edits,
        };
    }
}

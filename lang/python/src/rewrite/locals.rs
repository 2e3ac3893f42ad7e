//! Renames the variables of a function, where nothing can see their names.

use std::collections::HashSet;

use ruff_python_ast::visitor::source_order::{self as walk, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::survey::Survey;
use super::{Edits, File, SUFFIX, words};

const ONLOOKERS: &[&str] = &["locals", "vars", "dir", "eval", "exec", "_getframe", "currentframe"];

#[derive(Default)]
struct Scope<'a> {
    text: &'a str,
    places: Vec<(&'a str, TextRange)>,
    /// By the function itself, and not by a scope inside it.
    bound: HashSet<&'a str>,
    /// Bound in any other way, or spelled in a text.
    kept: HashSet<&'a str>,
    depth: u32,
    is_seen: bool,
}

impl<'a> SourceOrderVisitor<'a> for Scope<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        // The variables of a class are its attributes.
        self.is_seen |= stmt.is_class_def_stmt();
        let nests = u32::from(stmt.is_function_def_stmt());
        self.depth += nests;
        walk::walk_stmt(self, stmt);
        self.depth -= nests;
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) => {
                self.places.push((&name.id, name.range()));
                self.bound.extend((self.depth == 0 && name.ctx.is_store()).then_some(&*name.id));
            }
            Expr::Attribute(attribute) => return self.visit_expr(&attribute.value),
            Expr::TString(_) => self.is_seen = true,
            _ => {}
        }
        let nests = u32::from(matches!(
            expr,
            Expr::Lambda(_) | Expr::ListComp(_) | Expr::SetComp(_) | Expr::DictComp(_) | Expr::Generator(_)
        ));
        self.depth += nests;
        walk::walk_expr(self, expr);
        self.depth -= nests;
    }

    fn visit_keyword(&mut self, keyword: &'a ast::Keyword) {
        self.visit_expr(&keyword.value);
    }

    fn visit_identifier(&mut self, identifier: &'a ast::Identifier) {
        self.kept.extend(words(identifier.as_str()));
    }

    fn visit_string_literal(&mut self, literal: &'a ast::StringLiteral) {
        self.kept.extend(words(&literal.value));
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        if element.as_interpolation().is_none_or(|field| field.debug_text.is_some()) {
            self.kept.extend(words(&self.text[element.range()]));
        }
        walk::walk_interpolated_string_element(self, element);
    }
}

fn of_body(body: &[Stmt], text: &str, survey: &Survey) -> Edits {
    let of_function = |def: &ast::StmtFunctionDef| {
        let mut scope = Scope { text, ..Scope::default() };
        scope.visit_body(&def.body);
        if scope.is_seen || words(&text[def.range]).any(|word| ONLOOKERS.contains(&word)) {
            return Vec::new();
        }
        let is_free = |name: &str| {
            scope.bound.contains(name)
                && !scope.kept.contains(name)
                && !name.starts_with('_')
                && !def.parameters.includes(name)
        };
        let renamed = scope.places.iter().filter(|(name, _)| is_free(name));
        let renamed = renamed.map(|(name, range)| (*range, format!("{name}{SUFFIX}")));
        renamed.filter(|(_, new)| !survey.names.contains(new.as_str())).collect()
    };
    let of_statement = |stmt: &Stmt| match stmt {
        Stmt::FunctionDef(def) => of_function(def),
        Stmt::ClassDef(class) => of_body(&class.body, text, survey),
        _ => Vec::new(),
    };
    body.iter().flat_map(of_statement).collect()
}

pub fn edits(file: &File, survey: &Survey) -> Edits {
    if survey.mentions(&["f_locals", "co_varnames", "co_freevars"]) {
        return Vec::new();
    }
    of_body(&file.body, &file.text, survey)
}

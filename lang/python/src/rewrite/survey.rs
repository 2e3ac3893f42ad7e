//! How a package uses its names, and whether it looks into itself.

use std::collections::{BTreeSet, HashSet};

use ruff_python_ast::visitor::source_order::{self as walk, SourceOrderVisitor};
use ruff_python_ast::{self as ast, Expr, Stmt};
use ruff_text_size::{Ranged, TextRange};

use super::{File, words};

/// Decorators that do nothing with a function's name.
#[rustfmt::skip]
const PLAIN_DECORATORS: &[&str] =
    &["property", "setter", "deleter", "staticmethod", "classmethod", "lru_cache", "cache", "contextmanager", "overload"];

#[derive(Default)]
pub struct Class<'a> {
    pub name: &'a str,
    /// `None` for one that comes from outside the project.
    pub bases: Vec<Option<&'a str>>,
    /// It has a decorator or a metaclass, which may make fields of its names.
    pub is_processed: bool,
    /// Bound in its body.
    pub members: HashSet<&'a str>,
    /// Used on its instances.
    pub attributes: HashSet<&'a str>,
}

#[derive(Default)]
pub struct Survey<'a> {
    /// For each file, where each name that starts with `_` stands.
    pub places: Vec<Vec<(&'a str, TextRange)>>,
    pub names: HashSet<&'a str>,
    /// Names after a dot.
    pub attributes: HashSet<&'a str>,
    pub defined: HashSet<&'a str>,
    pub functions: HashSet<&'a str>,
    pub parameters: HashSet<&'a str>,
    pub stored_attributes: HashSet<&'a str>,
    pub read: HashSet<&'a str>,
    /// Read, but not to be called there and then.
    pub passed: HashSet<&'a str>,
    /// Names that something outside the project gives or sees.
    pub shared: HashSet<&'a str>,
    pub classes: Vec<Class<'a>>,
    pub strings: Vec<&'a str>,
    pub docs: Vec<&'a str>,
    /// It puts `_` before a computed text.
    pub builds_names: bool,
}

struct Surveyor<'s, 'a> {
    survey: &'s mut Survey<'a>,
    text: &'a str,
    tops: &'s BTreeSet<String>,
    /// What this file imports from the project, and its classes.
    own: HashSet<&'a str>,
    foreign: HashSet<&'a str>,
    class: Option<usize>,
    in_function: bool,
    callee: TextRange,
}

pub fn last_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => Some(attribute.attr.as_str()),
        Expr::Call(call) => last_name(&call.func),
        Expr::Subscript(item) => last_name(&item.value),
        _ => None,
    }
}

fn first_name(expr: &Expr) -> Option<&str> {
    match expr {
        Expr::Name(name) => Some(&name.id),
        Expr::Attribute(attribute) => first_name(&attribute.value),
        Expr::Subscript(item) => first_name(&item.value),
        _ => None,
    }
}

impl<'a> Survey<'a> {
    pub fn of(files: &'a [File], tops: &BTreeSet<String>) -> Self {
        let mut survey = Self::default();
        for file in files {
            survey.places.push(Vec::new());
            let (own, foreign, callee) = Default::default();
            let (survey, text) = (&mut survey, file.text.as_str());
            Surveyor { survey, text, tops, own, foreign, class: None, in_function: false, callee }
                .visit_body(&file.body);
        }
        survey
    }

    pub fn mentions(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.names.contains(name))
    }

    pub fn has_class(&self, name: &str) -> bool {
        self.classes.iter().any(|class| class.name == name)
    }
}

impl<'a> Surveyor<'_, 'a> {
    fn note(&mut self, name: &'a str, range: TextRange) {
        self.survey.names.insert(name);
        if let Some(places) = self.survey.places.last_mut().filter(|_| name.starts_with('_')) {
            places.push((name, range));
        }
    }

    fn define(&mut self, name: &'a str) {
        if !self.in_function {
            self.survey.defined.insert(name);
            self.class.into_iter().for_each(|class| _ = self.survey.classes[class].members.insert(name));
        }
    }

    fn read(&mut self, name: &'a str, expr: &Expr) {
        self.survey.read.insert(name);
        if expr.range() != self.callee {
            self.survey.passed.insert(name);
        }
    }

    fn import(&mut self, alias: &'a ast::Alias, is_own: bool) {
        let bound = alias.asname.as_ref().unwrap_or(&alias.name).split('.').next().unwrap_or_default();
        if is_own { &mut self.own } else { &mut self.foreign }.insert(bound);
        if !is_own {
            self.survey.shared.extend(words(&alias.name));
        }
    }

    fn is_own(&self, module: &str) -> bool {
        self.tops.contains(module.split('.').next().unwrap_or_default())
    }

    fn is_instance(&self, expr: &Expr) -> bool {
        let is_self = ["self", "cls", "other", "super()", "type(self)", "self.__class__"];
        self.class.is_some() && is_self.contains(&&self.text[expr.range()])
    }

    fn class(&mut self, stmt: &'a Stmt, class: &'a ast::StmtClassDef) {
        let is_foreign =
            |base: &Expr| base.is_call_expr() || first_name(base).is_none_or(|it| self.foreign.contains(it));
        let is_plain = |base: &&Expr| matches!(last_name(base), Some("ABC" | "Generic"));
        let bases = class.bases().iter().filter(|base| !is_plain(base));
        let bases = bases.map(|base| last_name(base).filter(|_| !is_foreign(base))).collect();
        let is_processed = !class.decorator_list.is_empty() || !class.keywords().is_empty();
        self.define(class.name.as_str());
        self.own.insert(class.name.as_str());
        self.survey.classes.push(Class { name: class.name.as_str(), bases, is_processed, ..Class::default() });
        let outer = (self.class.replace(self.survey.classes.len() - 1), std::mem::take(&mut self.in_function));
        walk::walk_stmt(self, stmt);
        (self.class, self.in_function) = outer;
    }

    fn function(&mut self, stmt: &'a Stmt, def: &'a ast::StmtFunctionDef) {
        let name = def.name.as_str();
        self.define(name);
        self.survey.functions.insert(name);
        let is_plain = |it: &ast::Decorator| last_name(&it.expression).is_some_and(|it| PLAIN_DECORATORS.contains(&it));
        // A method that does nothing is there for users to override.
        let is_hook = def.body.iter().all(|stmt| match stmt {
            Stmt::Expr(stmt) => stmt.value.is_literal_expr(),
            _ => stmt.is_pass_stmt() || stmt.is_raise_stmt(),
        });
        if is_hook || !def.decorator_list.iter().all(is_plain) {
            self.survey.shared.insert(name);
        }
        let outer = std::mem::replace(&mut self.in_function, true);
        walk::walk_stmt(self, stmt);
        self.in_function = outer;
    }

    fn attribute(&mut self, expr: &Expr, attribute: &'a ast::ExprAttribute) {
        let name = attribute.attr.as_str();
        self.survey.attributes.insert(name);
        if attribute.ctx.is_store() {
            self.survey.defined.insert(name);
            self.survey.stored_attributes.insert(name);
        } else {
            self.read(name, expr);
        }
        let is_own = |owner: &ast::ExprName| self.own.contains(&*owner.id) && !self.foreign.contains(&*owner.id);
        match self.class.filter(|_| self.is_instance(&attribute.value)) {
            Some(class) => _ = self.survey.classes[class].attributes.insert(name),
            None if attribute.value.as_name_expr().is_some_and(is_own) => {}
            // Nothing says whose object this is.
            None => _ = self.survey.shared.insert(name),
        }
    }
}

impl<'a> SourceOrderVisitor<'a> for Surveyor<'_, 'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        match stmt {
            Stmt::ClassDef(class) => return self.class(stmt, class),
            Stmt::FunctionDef(def) => return self.function(stmt, def),
            Stmt::Import(import) => import.names.iter().for_each(|it| self.import(it, self.is_own(&it.name))),
            Stmt::ImportFrom(import) => {
                let module = import.module.as_ref().map_or("", |it| it.as_str());
                self.survey.shared.extend(words(module));
                import.names.iter().for_each(|it| self.import(it, import.level > 0 || self.is_own(module)));
            }
            Stmt::Expr(doc) if doc.value.is_string_literal_expr() => {
                return self.survey.docs.push(&self.text[doc.range()]);
            }
            _ => {}
        }
        walk::walk_stmt(self, stmt);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        match expr {
            Expr::Name(name) => {
                self.note(&name.id, name.range());
                if name.ctx.is_store() { self.define(&name.id) } else { self.read(&name.id, expr) }
            }
            Expr::Attribute(attribute) => self.attribute(expr, attribute),
            Expr::Call(call) => self.callee = call.func.range(),
            Expr::BinOp(sum) => {
                self.survey.builds_names |=
                    sum.left.as_string_literal_expr().is_some_and(|it| it.value.to_str() == "_");
            }
            Expr::FString(_) => {
                let quoted = self.text[expr.range()].trim_start_matches(char::is_alphabetic);
                self.survey.builds_names |= quoted.trim_start_matches(['"', '\'']).starts_with("_{");
            }
            _ => {}
        }
        walk::walk_expr(self, expr);
    }

    fn visit_identifier(&mut self, identifier: &'a ast::Identifier) {
        self.note(identifier.as_str(), identifier.range());
    }

    fn visit_parameter(&mut self, parameter: &'a ast::Parameter) {
        self.survey.shared.insert(parameter.name.as_str());
        self.survey.parameters.insert(parameter.name.as_str());
        walk::walk_parameter(self, parameter);
    }

    fn visit_keyword(&mut self, keyword: &'a ast::Keyword) {
        self.survey.shared.extend(keyword.arg.as_ref().map(|it| it.as_str()));
        walk::walk_keyword(self, keyword);
    }

    fn visit_pattern_keyword(&mut self, keyword: &'a ast::PatternKeyword) {
        self.survey.shared.insert(keyword.attr.as_str());
        walk::walk_pattern_keyword(self, keyword);
    }

    fn visit_string_literal(&mut self, literal: &'a ast::StringLiteral) {
        self.survey.builds_names |= literal.value.starts_with("_%") || literal.value.starts_with("_{");
        self.survey.strings.push(&literal.value);
    }

    fn visit_bytes_literal(&mut self, literal: &'a ast::BytesLiteral) {
        self.survey.strings.push(&self.text[literal.range()]);
    }

    fn visit_interpolated_string_element(&mut self, element: &'a ast::InterpolatedStringElement) {
        match element {
            ast::InterpolatedStringElement::Literal(literal) => self.survey.strings.push(&literal.value),
            ast::InterpolatedStringElement::Interpolation(field) if field.debug_text.is_some() => {
                self.survey.strings.push(&self.text[field.range]);
            }
            ast::InterpolatedStringElement::Interpolation(_) => {}
        }
        walk::walk_interpolated_string_element(self, element);
    }
}

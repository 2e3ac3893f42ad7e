//! Finds the syntax of the functions and classes that reflection names.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_evidence::{Location, Value};
use ruff_python_ast::statement_visitor::{StatementVisitor, walk_stmt};
use ruff_python_ast::{Expr, Number, Stmt, StmtClassDef, StmtFunctionDef, UnaryOp};

use super::facts::{ClassFacts, Facts, Place};
use crate::source::{Source, Sources};

pub type Files = BTreeMap<PathBuf, Arc<Source>>;

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub file: &'a Path,
    pub source: &'a Source,
    pub node: &'a StmtFunctionDef,
    /// The class whose body it is in.
    pub class: Option<&'a str>,
}

#[derive(Default)]
pub struct Code<'a> {
    functions: BTreeMap<(&'a Path, &'a str), Vec<Definition<'a>>>,
    classes: BTreeMap<(&'a Path, &'a str), (&'a Source, &'a StmtClassDef)>,
}

/// The files that `facts` speak of.
pub fn files(facts: &Facts, sources: &Sources) -> Files {
    let of_classes = facts.classes.iter().filter_map(|class| class.file.as_ref());
    let paths = facts.scopes.keys().chain(of_classes).chain(&facts.file);
    paths.filter_map(|path| Some((path.clone(), sources.get(path)?))).collect()
}

impl<'a> Code<'a> {
    pub fn index(files: &'a Files) -> Self {
        let mut code = Self::default();
        for (file, source) in files {
            Indexer { code: &mut code, file, source, class: None }.visit_body(&source.body);
        }
        code
    }

    pub fn function(&self, place: &Place) -> Option<Definition<'a>> {
        let namesakes = self.functions.get(&(place.file.as_path(), place.name.as_str()))?;
        namesakes.iter().min_by_key(|found| found.source.line(found.node.range.start()).abs_diff(place.line)).copied()
    }

    pub fn functions(&self) -> impl Iterator<Item = Definition<'a>> {
        self.functions.values().flatten().copied()
    }

    pub fn class(&self, class: &ClassFacts) -> Option<(Location, &'a StmtClassDef)> {
        let (source, node) = self.classes.get(&(class.file.as_deref()?, class.symbol.name()))?;
        Some((Location { path: source.path.clone(), line: source.line(node.name.range.start()) }, node))
    }
}

impl Definition<'_> {
    pub fn location(&self) -> Location {
        Location { path: self.source.path.clone(), line: self.source.line(self.node.name.range.start()) }
    }

    pub fn is_decorated(&self, suffix: &str) -> bool {
        let names = self.node.decorator_list.iter().filter_map(|decorator| dotted(&decorator.expression));
        names.into_iter().any(|name| name.ends_with(suffix))
    }

    /// Whether all that it does is ask a subclass to replace it.
    pub fn is_placeholder(&self) -> bool {
        let Some(Stmt::Raise(raise)) = self.node.body.last().filter(|_| self.node.body.len() <= 2) else {
            return false;
        };
        let error = raise.exc.as_deref().map(|error| error.as_call_expr().map_or(error, |call| &call.func));
        let only = self.node.body.len() == 1 || self.node.body[0].is_expr_stmt();
        only && error.and_then(dotted).is_some_and(|name| name.starts_with("NotImplemented"))
    }
}

struct Indexer<'a, 'c> {
    code: &'c mut Code<'a>,
    file: &'a Path,
    source: &'a Source,
    class: Option<&'a str>,
}

impl<'a> StatementVisitor<'a> for Indexer<'a, '_> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        let Self { file, source, class, .. } = *self;
        match statement {
            Stmt::FunctionDef(node) => {
                let definition = Definition { file, source, node, class };
                self.code.functions.entry((file, node.name.as_str())).or_default().push(definition);
                self.class = None;
            }
            Stmt::ClassDef(node) => {
                self.code.classes.insert((file, node.name.as_str()), (source, node));
                self.class = Some(node.name.as_str());
            }
            _ => {}
        }
        walk_stmt(self, statement);
        self.class = class;
    }
}

/// `a.b.c`, if that is all there is to the expression.
pub fn dotted(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Name(name) => Some(name.id.to_string()),
        Expr::Attribute(attribute) => Some(format!("{}.{}", dotted(&attribute.value)?, attribute.attr)),
        _ => None,
    }
}

pub fn literal(expression: &Expr) -> Option<Value> {
    let all = |items: &[Expr]| items.iter().map(literal).collect::<Option<Vec<_>>>();
    Some(match expression {
        Expr::NoneLiteral(_) => Value::Null,
        Expr::BooleanLiteral(flag) => Value::Bool(flag.value),
        Expr::StringLiteral(text) => Value::text(text.value.to_str()),
        Expr::BytesLiteral(bytes) => Value::Bytes(bytes.value.bytes().collect()),
        Expr::NumberLiteral(number) => match &number.value {
            Number::Int(whole) => Value::integer(whole.to_string().replace('_', "").parse().ok()?),
            Number::Float(real) => Value::float(*real),
            Number::Complex { .. } => return None,
        },
        Expr::UnaryOp(unary) if unary.op == UnaryOp::USub => match literal(&unary.operand)? {
            Value::Float(real) => Value::float(-real.0),
            whole => Value::integer(-whole.as_integer()?),
        },
        Expr::Tuple(tuple) => Value::Tuple(all(&tuple.elts)?),
        Expr::List(list) => Value::List(all(&list.elts)?),
        Expr::Set(set) => Value::Set(all(&set.elts)?),
        Expr::Dict(dict) => {
            let pairs = dict.items.iter().map(|item| Some((literal(item.key.as_ref()?)?, literal(&item.value)?)));
            Value::Map(pairs.collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

pub fn docstring(body: &[Stmt]) -> Option<&str> {
    Some(body.first()?.as_expr_stmt()?.value.as_string_literal_expr()?.value.to_str())
}

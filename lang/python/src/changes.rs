//! Outlines a file, so that two versions of it can be compared, and says which probe leads to each statement.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use ecg_evidence::{Probe, Value};
use regex::Regex;
use ruff_python_ast::comparable::ComparableExpr;
use ruff_python_ast::visitor::source_order::{self as walk, SourceOrderVisitor, TraversalSignal};
use ruff_python_ast::{self as ast, AnyNodeRef, Expr, Stmt};
use ruff_text_size::Ranged;

use super::Layout;
use super::source::Source;
use ecg_lang::{Definition, Outline, ProbeMap, Reading};

struct Reader<'a> {
    source: &'a Source,
    package: &'a str,
    reading: Reading,
    bound: Vec<&'a str>,
    mentions: BTreeSet<String>,
    imports: &'a mut BTreeSet<String>,
}

fn is_idle(stmt: &Stmt) -> bool {
    stmt.is_pass_stmt() || stmt.as_expr_stmt().is_some_and(|it| it.value.is_literal_expr())
}

impl Reader<'_> {
    fn note(&mut self, token: impl Hash) {
        self.reading.note(token);
    }

    fn begin(&mut self, node: impl Ranged) -> usize {
        self.reading.begin(self.source.line(node.start()))
    }

    fn import(&mut self, from: &ast::StmtImportFrom) {
        let parts: Vec<&str> = self.package.split('.').filter(|_| from.level > 0).collect();
        let above = &parts[..(parts.len() + 1).saturating_sub(from.level.max(1) as usize)];
        let module: Vec<&str> = above.iter().copied().chain(from.module.as_deref()).collect();
        let module = module.join(".");
        self.imports.extend(from.names.iter().map(|alias| format!("{module}.{}", alias.name)));
        self.imports.insert(module);
        self.note(from.level);
    }
}

impl<'a> SourceOrderVisitor<'a> for Reader<'a> {
    fn enter_node(&mut self, node: AnyNodeRef<'a>) -> TraversalSignal {
        self.note(node.kind());
        match node {
            AnyNodeRef::Parameters(it) => self.note((it.posonlyargs.len(), it.args.len(), it.vararg.is_some())),
            AnyNodeRef::ExprSlice(it) => self.note((it.lower.is_some(), it.upper.is_some())),
            AnyNodeRef::StmtFunctionDef(it) => self.note(it.is_async),
            AnyNodeRef::StmtImportFrom(it) => self.import(it),
            AnyNodeRef::StmtImport(it) => self.imports.extend(it.names.iter().map(|alias| alias.name.to_string())),
            AnyNodeRef::InterpolatedElement(it) => self.note((it.conversion as i8, it.debug_text.is_some())),
            AnyNodeRef::InterpolatedStringLiteralElement(it) => self.note(&it.value),
            AnyNodeRef::StringLiteral(it) => self.note(&it.value),
            AnyNodeRef::PatternMatchSingleton(it) => self.note(format!("{:?}", it.value)),
            _ => {}
        }
        TraversalSignal::Traverse
    }

    fn leave_node(&mut self, _: AnyNodeRef<'a>) {
        self.note(());
    }

    fn visit_body(&mut self, body: &'a [Stmt]) {
        body.iter().for_each(|stmt| self.visit_stmt(stmt));
        self.note("end");
    }

    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if !is_idle(stmt) {
            let outer = self.begin(stmt);
            walk::walk_stmt(self, stmt);
            self.reading.resume(outer);
        }
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let constant = match expr {
            Expr::Name(name) => {
                self.bound.extend(name.ctx.is_store().then_some(&*name.id));
                self.mentions.insert(name.id.to_string());
                return self.reading.variable(name.id.as_str());
            }
            Expr::StringLiteral(text) => Some(Value::text(text.value.to_str())),
            Expr::BytesLiteral(bytes) => Some(Value::Bytes(bytes.value.bytes().collect())),
            Expr::NumberLiteral(number) => match &number.value {
                ast::Number::Int(whole) => whole.as_i64().map(Value::Int),
                ast::Number::Float(real) => Some(Value::float(*real)),
                ast::Number::Complex { .. } => None,
            },
            _ if expr.is_literal_expr() => None,
            _ => return walk::walk_expr(self, expr),
        };
        self.note(ComparableExpr::from(expr));
        constant.into_iter().for_each(|it| self.reading.constant(it));
    }

    fn visit_identifier(&mut self, identifier: &'a ast::Identifier) {
        self.mentions.insert(identifier.to_string());
        self.note(identifier.as_str());
    }

    fn visit_bool_op(&mut self, operator: &'a ast::BoolOp) {
        self.note(operator);
    }

    fn visit_operator(&mut self, operator: &'a ast::Operator) {
        self.note(operator);
    }

    fn visit_unary_op(&mut self, operator: &'a ast::UnaryOp) {
        self.note(operator);
    }

    fn visit_cmp_op(&mut self, operator: &'a ast::CmpOp) {
        self.note(operator);
    }
}

fn define(source: &Source, package: &str, owner: &str, stmt: &Stmt, outline: &mut Outline) {
    let (reading, bound, mentions) = Default::default();
    let imports = &mut outline.imports;
    let mut reader = Reader { source, package, reading, bound, mentions, imports };
    let mut last_line = source.line(stmt.end());
    let name = match stmt {
        Stmt::ClassDef(class) => {
            reader.begin(stmt);
            class.decorator_list.iter().for_each(|it| reader.visit_decorator(it));
            class.arguments.iter().for_each(|it| reader.visit_arguments(it));
            last_line = source.line(class.name.end());
            class.name.as_str()
        }
        _ => {
            reader.visit_stmt(stmt);
            match stmt {
                Stmt::FunctionDef(def) => def.name.as_str(),
                _ => reader.bound.first().copied().unwrap_or("(import)"),
            }
        }
    };
    let name = format!("{owner}{name}");
    let function = stmt.as_function_def_stmt();
    let is_local = |name: &&str| function.is_some_and(|def| !def.parameters.includes(name));
    let Reader { reading, bound, mentions, .. } = reader;
    let (digest, statements) = reading.finish(bound.into_iter().filter(is_local));
    outline.definitions.push(Definition {
        name,
        is_function: function.is_some(),
        line: source.line(stmt.start()),
        last_line,
        digest,
        statements,
        mentions,
    });
}

fn define_all(source: &Source, package: &str, owner: &str, body: &[Stmt], outline: &mut Outline) {
    for stmt in body.iter().filter(|stmt| !is_idle(stmt)) {
        define(source, package, owner, stmt, outline);
        if let Stmt::ClassDef(class) = stmt {
            define_all(source, package, &format!("{owner}{}.", class.name), &class.body, outline);
        }
    }
}

fn read(path: &str, file: &Path, index: usize) -> Source {
    let text = String::from_utf8_lossy(&std::fs::read(file).unwrap_or_default()).replace("\r\n", "\n");
    Source::parse(path, text, index as u32)
}

pub fn outlines(layout: &Layout, beside: &str) -> Vec<(String, String, Outline)> {
    let outlined = |(path, file): (String, PathBuf)| {
        let module = layout.module_at(&path, beside).unwrap_or_default();
        let outline = outline(&read(&path, &file, 0), &module);
        (path, module, outline)
    };
    layout.own_files(beside).into_iter().map(outlined).collect()
}

fn outline(source: &Source, module: &str) -> Outline {
    let above = module.rsplit_once('.').map_or("", |(above, _)| above);
    let package = if source.path.ends_with("__init__.py") { module } else { above };
    let mut outline = Outline::default();
    define_all(source, package, "", &source.body, &mut outline);
    outline
}

struct Mapper<'a> {
    source: &'a Source,
    /// Each with its line, and whether it stands for a test that held. The next probe is for one that did not.
    hits: Vec<(u32, Probe, bool)>,
    leading: Vec<(u32, Probe)>,
}

impl Mapper<'_> {
    fn first(&self, node: impl Ranged, decides: bool) -> Option<Probe> {
        let line = self.source.line(node.start());
        let later = &self.hits[self.hits.partition_point(|hit| hit.0 < line)..];
        later.iter().find(|hit| hit.2 == decides).map(|hit| hit.1)
    }

    fn entered(&mut self, body: &[Stmt]) -> Option<Probe> {
        let probe = body.first().and_then(|first| self.first(first, false));
        self.block(body, probe);
        probe
    }

    fn block(&mut self, body: &[Stmt], mut probe: Option<Probe>) {
        for stmt in body {
            let mut own = probe;
            match stmt {
                Stmt::FunctionDef(def) => own = own.or(self.entered(&def.body)),
                Stmt::ClassDef(class) => self.block(&class.body, probe),
                Stmt::With(inner) => self.block(&inner.body, probe),
                Stmt::Match(inner) => inner.cases.iter().for_each(|case| _ = self.entered(&case.body)),
                Stmt::For(inner) => {
                    self.entered(&inner.body);
                    self.block(&inner.orelse, probe);
                }
                Stmt::While(inner) => {
                    self.block(&inner.body, self.first(&*inner.test, true));
                    self.block(&inner.orelse, probe);
                }
                Stmt::Try(inner) => {
                    [&inner.body, &inner.orelse, &inner.finalbody].into_iter().for_each(|it| self.block(it, probe));
                    for ast::ExceptHandler::ExceptHandler(handler) in &inner.handlers {
                        self.entered(&handler.body);
                    }
                }
                Stmt::If(inner) => probe = self.conditional(inner, probe),
                _ => {}
            }
            self.leading.extend(own.map(|probe| (self.source.line(stmt.start()), probe)));
        }
    }

    /// Returns the probe that leads to what follows.
    fn conditional(&mut self, stmt: &ast::StmtIf, outer: Option<Probe>) -> Option<Probe> {
        let rest = stmt.elif_else_clauses.iter().map(|clause| (clause.test.as_ref(), &clause.body));
        let (mut otherwise, mut all_leave) = (outer, true);
        for (test, body) in [(Some(&*stmt.test), &stmt.body)].into_iter().chain(rest) {
            let Some(test) = test else {
                self.block(body, otherwise);
                continue;
            };
            let held = self.first(test, true);
            self.block(body, held);
            otherwise = held.map(|probe| probe + 1);
            all_leave &=
                matches!(body.last(), Some(Stmt::Return(_) | Stmt::Raise(_) | Stmt::Continue(_) | Stmt::Break(_)));
        }
        if all_leave { otherwise } else { outer }
    }
}

/// Read from the instrumented text, in which no line has moved.
pub fn probes(layout: &Layout, beside: &str, path: &str) -> ProbeMap {
    static HIT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"__ecg_hit__\(([0-9]+)\)((?: or __ecg_fuel__\(\))? or 1 if )?").expect("the pattern is valid")
    });
    let files = layout.own_files(beside);
    let Some(index) = files.iter().position(|file| file.0 == path) else { return ProbeMap::default() };
    let source = &read(path, &files[index].1, index);
    let mut hits = Vec::new();
    for (text, line) in source.probed().text.lines().zip(1..) {
        hits.extend(HIT.captures_iter(text).filter_map(|hit| Some((line, hit[1].parse().ok()?, hit.get(2).is_some()))));
    }
    let mut mapper = Mapper { source, hits, leading: Vec::new() };
    mapper.block(&source.body, None);
    ProbeMap { all: mapper.hits.iter().map(|hit| (hit.0, hit.1)).collect(), leading: mapper.leading }
}

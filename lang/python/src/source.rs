//! The project's files, parsed once and shared by every worker.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use ecg_lang::text::{DEEPEST, Depth, overwhelms_a_parser};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::TextSize;

use super::instrument::{self, Instrumented, Mode};

pub struct Source {
    /// As in a `Location`.
    pub path: String,
    /// As the interpreter decoded it, with `\n` line ends.
    pub text: String,
    pub body: Vec<Stmt>,
    /// Its place among the project's files, which makes its probes unique.
    pub index: u32,
    line_starts: Vec<u32>,
    probed: OnceLock<Instrumented>,
}

#[derive(Default)]
pub struct Sources(Mutex<HashMap<PathBuf, Arc<Source>>>);

/// `None` if the text does not parse, or nests too deep.
pub(crate) fn statements(text: &str) -> Option<Vec<Stmt>> {
    struct Gauge<'d>(&'d mut Depth);
    impl<'a> Visitor<'a> for Gauge<'_> {
        fn visit_stmt(&mut self, stmt: &'a Stmt) {
            self.0.descend(|depth| visitor::walk_stmt(&mut Gauge(depth), stmt));
        }

        fn visit_expr(&mut self, expr: &'a Expr) {
            self.0.descend(|depth| visitor::walk_expr(&mut Gauge(depth), expr));
        }
    }
    if overwhelms_a_parser(text) {
        return None;
    }
    let (parsed, mut depth) = (ruff_python_parser::parse_module(text).ok()?, Depth::default());
    if text.len() > DEEPEST {
        Gauge(&mut depth).visit_body(parsed.suite());
    }
    if depth.is_exceeded {
        // Dropping the tree would recurse too.
        std::mem::forget(parsed);
        return None;
    }
    Some(parsed.into_suite().into_iter().collect())
}

impl Source {
    /// A file that does not parse has no body, so it goes back unchanged and the interpreter says why.
    pub fn parse(path: &str, text: String, index: u32) -> Self {
        let body = statements(&text).unwrap_or_default();
        let line_starts = [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        Self { path: path.to_owned(), text, body, index, line_starts, probed: OnceLock::new() }
    }

    /// Counted from 1.
    pub fn line(&self, offset: TextSize) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset.to_u32()) as u32
    }

    pub fn line_start(&self, line: u32) -> TextSize {
        let start = self.line_starts.get(line.saturating_sub(1) as usize);
        start.map_or(TextSize::of(&self.text), |start| TextSize::new(*start))
    }

    pub fn line_text(&self, line: u32) -> &str {
        &self.text[self.line_start(line).to_usize()..self.line_start(line.saturating_add(1)).to_usize()]
    }

    pub(super) fn probed(&self) -> &Instrumented {
        self.probed.get_or_init(|| instrument::instrument(self, Mode::Probes))
    }
}

impl Sources {
    pub fn get(&self, absolute: &Path) -> Option<Arc<Source>> {
        self.0.lock().expect("no panic holds this lock").get(absolute).cloned()
    }

    pub(super) fn add(&self, absolute: &Path, parse: impl FnOnce() -> Source) -> Arc<Source> {
        self.get(absolute).unwrap_or_else(|| {
            let source = Arc::new(parse());
            self.0.lock().expect("no panic holds this lock").entry(absolute.to_owned()).or_insert(source).clone()
        })
    }
}

//! One file of source, as the user wrote it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ecg_evidence::Location;
use ecg_lang::text::{DEEPEST, Depth, overwhelms_a_parser};
use oxc::allocator::Allocator;
use oxc::ast::ast::{Expression, Statement, TSType};
use oxc::ast_visit::{Visit, walk};
use oxc::diagnostics::OxcDiagnostic;
use oxc::parser::{ParseOptions, Parser, ParserReturn};
use oxc::span::SourceType;

use crate::instrument::{self, Instrumented};

pub struct Source {
    /// As in a `Location`.
    pub path: String,
    /// Where it is in the sandbox, and on this machine.
    pub file: PathBuf,
    pub text: String,
    /// Its place among the files that count as the project, which keeps its probes apart from theirs.
    pub index: u32,
    line_starts: Vec<u32>,
    is_too_deep: OnceLock<bool>,
    instrumented: OnceLock<Instrumented>,
    pub(crate) places: OnceLock<crate::places::Places>,
}

impl Source {
    pub fn new(path: &str, file: &Path, text: &str, index: u32) -> Self {
        let text = text.trim_start_matches('\u{feff}').to_owned();
        let line_starts = std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at as u32 + 1)).collect();
        Self {
            path: path.to_owned(),
            file: file.to_owned(),
            text,
            index,
            line_starts,
            is_too_deep: OnceLock::new(),
            instrumented: OnceLock::new(),
            places: OnceLock::new(),
        }
    }

    pub fn source_type(&self) -> SourceType {
        let by_name = SourceType::from_path(&self.file).unwrap_or_default();
        by_name.with_jsx(by_name.is_javascript() || by_name.is_jsx())
    }

    /// What nests too deep is an empty program with an error.
    pub fn parse<'a>(&'a self, allocator: &'a Allocator) -> ParserReturn<'a> {
        let options =
            ParseOptions { allow_return_outside_function: true, preserve_parens: false, ..Default::default() };
        let parse = |text| Parser::new(allocator, text, self.source_type()).with_options(options).parse();
        let mut parsed = None;
        let is_too_deep = self.is_too_deep.get_or_init(|| {
            let mut depth = Depth::default();
            let is_overwhelming = overwhelms_a_parser(&self.text);
            if !is_overwhelming && self.text.len() > DEEPEST {
                Gauge(&mut depth).visit_program(&parsed.insert(parse(&self.text)).program);
            }
            is_overwhelming || depth.is_exceeded
        });
        if !is_too_deep {
            return parsed.unwrap_or_else(|| parse(&self.text));
        }
        let mut refused = parse("");
        refused.panicked = true;
        refused.diagnostics.push(OxcDiagnostic::error(format!("it nests over ecg's limit of {DEEPEST} levels")));
        refused
    }

    /// From 1, for an offset in bytes.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset) as u32
    }

    pub fn location(&self, offset: u32) -> Location {
        Location { path: self.path.clone(), line: self.line(offset) }
    }

    pub fn instrumented(&self) -> &Instrumented {
        self.instrumented.get_or_init(|| instrument::instrument(self))
    }
}

struct Gauge<'d>(&'d mut Depth);

impl<'a> Visit<'a> for Gauge<'_> {
    fn visit_statement(&mut self, it: &Statement<'a>) {
        self.0.descend(|depth| walk::walk_statement(&mut Gauge(depth), it));
    }

    fn visit_expression(&mut self, it: &Expression<'a>) {
        self.0.descend(|depth| walk::walk_expression(&mut Gauge(depth), it));
    }

    fn visit_ts_type(&mut self, it: &TSType<'a>) {
        self.0.descend(|depth| walk::walk_ts_type(&mut Gauge(depth), it));
    }
}

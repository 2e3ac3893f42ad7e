//! Code that shows real calls: doctests, the code blocks of docs, and the project's tests.

use std::fs;

use ecg_lang::inputs::word_hash;
use ruff_python_ast::Stmt;
use serde::Serialize;

use super::code::docstring;
use super::docs::{indent, words};
use crate::Layout;

const MOST_DOCUMENTS: usize = 12;
const MOST_TEST_FILES: usize = 8;
const LARGEST_FILE: usize = 400_000;

/// Pieces of code that run one after another in one namespace.
#[derive(Default, Serialize)]
pub struct Script {
    pub pieces: Vec<String>,
    /// For a test file: its module's name and its file.
    pub test: Option<(String, String)>,
    /// For a docstring: all of it, with the results that it shows.
    pub doc: String,
}

/// Every docstring in a module, in source order.
pub fn docstrings(body: &[Stmt]) -> Vec<&str> {
    let mut found = Vec::from_iter(docstring(body));
    for statement in body {
        match statement {
            Stmt::FunctionDef(function) => found.extend(docstring(&function.body)),
            Stmt::ClassDef(class) => found.extend(docstrings(&class.body)),
            _ => {}
        }
    }
    found
}

/// The doctest examples, fenced blocks and indented blocks of a text. Not all of them need be code.
pub fn pieces(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(line) = lines.get(at) {
        let (trimmed, after) = (line.trim(), &lines[at + 1..]);
        at += 1;
        if let Some(first) = trimmed.strip_prefix(">>>") {
            let more: Vec<_> = after.iter().map_while(|line| line.trim_start().strip_prefix("...")).collect();
            at += more.len();
            let all = std::iter::once(first).chain(more).map(|line| line.strip_prefix(' ').unwrap_or(line));
            found.push(all.collect::<Vec<_>>().join("\n"));
            continue;
        }
        let is_fence = trimmed.starts_with("```");
        let is_directive = trimmed.starts_with(".. code")
            || trimmed.starts_with(".. testcode")
            || trimmed.starts_with(".. sourcecode");
        let is_heading = matches!(trimmed, "Example:" | "Examples:" | "Usage:");
        let length = if is_fence {
            after.iter().take_while(|line| !line.trim().starts_with("```")).count()
        } else if is_directive || is_heading || (trimmed.ends_with("::") && !trimmed.starts_with("..")) {
            after.iter().take_while(|next| next.trim().is_empty() || indent(next) > indent(line)).count()
        } else {
            continue;
        };
        let block = dedent(&after[..length]);
        at += length + usize::from(is_fence);
        if block.contains(">>>") || block.contains("```") {
            found.extend(pieces(&block));
        } else if !block.is_empty() {
            found.push(block);
        }
    }
    found
}

fn dedent(lines: &[&str]) -> String {
    let margin = lines.iter().filter(|line| !line.trim().is_empty()).map(|line| indent(line)).min().unwrap_or_default();
    let lines: Vec<_> = lines.iter().map(|line| line.get(margin..).unwrap_or_default()).collect();
    lines.join("\n").trim_matches('\n').to_owned()
}

/// The READMEs and other pages that mention one of `names`.
pub fn documents(layout: &Layout, module: &str, names: &[&str]) -> Vec<Script> {
    let texts = layout.documents(module).into_iter().filter_map(|file| fs::read_to_string(file).ok());
    let scripts = texts
        .filter(|text| text.len() <= LARGEST_FILE)
        .map(|text| Script { pieces: pieces(&text), ..Script::default() });
    scripts.filter(|script| script.pieces.iter().any(|piece| mentions(piece, names) > 0)).take(MOST_DOCUMENTS).collect()
}

/// The test files that use most of `names`.
pub fn tests(layout: &Layout, module: &str, names: &[&str]) -> Vec<Script> {
    let package = module.split('.').next().unwrap_or_default();
    let read = |file: &std::path::Path| fs::read_to_string(file).ok().filter(|text| text.len() <= LARGEST_FILE);
    let mut scored = layout.vocabulary.counts(layout.test_files(module), names, |file| {
        words(&read(file).unwrap_or_default()).map(word_hash).collect()
    });
    scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
    let script = |(_, (name, file)): (u32, (String, std::path::PathBuf))| {
        let text = read(&file).filter(|text| text.contains(package) || name.split('.').next() == Some(package))?;
        Some(Script { pieces: vec![text], test: Some((name, file.display().to_string())), doc: String::new() })
    };
    scored.into_iter().filter(|(score, _)| *score > 0).filter_map(script).take(MOST_TEST_FILES).collect()
}

/// `names` is sorted.
fn mentions(text: &str, names: &[&str]) -> usize {
    words(text).filter(|word| names.binary_search(word).is_ok()).count()
}

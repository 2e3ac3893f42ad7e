//! A whole guard file: a new one, or an existing one that gains or loses guards.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ecg_evidence::Side;
use ecg_lang::writing::text::with_line_ends_of;
use ecg_lang::writing::{claim, header};
use ecg_lang::{Claim, Draft, Guard, Test, TestEnding};
use oxc::allocator::Allocator;
use oxc::ast::ast::{IdentifierReference, Statement};
use oxc::ast_visit::Visit;
use oxc::span::{GetSpan, Span};

use super::contents::{Contents, declared_by, edited, range, source};
use super::fingerprint::fingerprints;
use super::imports::{self, Imports};
use super::manner::Manner;
use super::titles::{IDIOM, titles};
use super::wrap::{WIDTH, wrap};
use super::writer::{Purpose, Writer, arrow};
use super::{Tests, helpers, literal};
use crate::Runner;

impl Contents<'_> {
    pub fn names(&self) -> Imports {
        let locals: BTreeMap<_, _> = self.locals().cloned().collect();
        let bound =
            self.locals().map(|(_, local)| local.clone()).chain(self.rest.iter().flat_map(|it| declared_by(it)));
        Imports { bound: bound.collect(), locals }
    }
}

impl Tests {
    pub(super) fn add(&self, existing: Option<&str>, guards: &[Guard], failing: bool) -> Result<Draft, String> {
        let module = guards.first().map_or("any", |guard| guard.evidence.target.module());
        let original = existing.filter(|text| !text.trim().is_empty());
        let text = match original {
            Some(text) => self.without_outdated(source("", text).text, guards)?,
            None => {
                let lines = header::preamble(module)
                    .lines()
                    .map(|it| format!("// {it}").trim_end().to_owned() + "\n")
                    .collect::<String>();
                format!("{lines}//\n// {}\n", header::INTRODUCTION)
            }
        };
        let manner = original.map_or(self.manner(module), |text| self.manner(module).within(text));
        let (source, allocator) = (source("", &text), Allocator::default());
        let contents = Contents::read(&source, &allocator)?;
        let titles = titles(guards, &contents.tests.iter().map(|it| it.title.clone()).collect());
        let mut imports = contents.names();
        let mut write = || {
            let each = guards.iter().zip(&titles);
            each.map(|(guard, title)| self.test(guard, title, manner, failing, &mut imports)).collect::<Vec<_>>()
        };
        // The first time finds the imports, which variables must then avoid.
        write();
        let (mut body, mut needed, mut tests) = (String::new(), BTreeSet::new(), Vec::new());
        for ((code, helpers, ending), name) in write().into_iter().zip(&titles) {
            body += &format!("\n{code}");
            needed.extend(helpers);
            tests.push(Test { name: name.clone(), row: None, ending });
        }
        // Helpers stay at the end, out of a reader's way.
        let after = contents.tests.last().map_or(0, |test| test.statement.end);
        let is_helper =
            |it: &&&Statement| it.span().start >= after && declared_by(it).iter().any(|it| helpers::is_helper(it));
        let mut text = if text.ends_with('\n') { text.clone() } else { format!("{text}\n") };
        let end = contents.rest.iter().find(is_helper).map_or(text.len(), |it| with_comment(&text, it.span()).start);
        text.insert_str(end, &body);
        let mut text = completed(&text, imports, &needed, manner)?;
        let entries = header::entries(guards, WIDTH, &IDIOM);
        match header::end_of_entries(&text) {
            Some(end) => text.insert_str(end, &entries),
            None => text += &format!("\n{entries}"),
        }
        Ok(Draft { text: with_line_ends_of(original.unwrap_or_default(), &text), tests })
    }

    fn test(
        &self,
        guard: &Guard,
        title: &str,
        manner: Manner,
        failing: bool,
        imports: &mut Imports,
    ) -> (String, BTreeSet<&'static str>, TestEnding) {
        let mut writer = Writer::new(self, manner, Purpose::Test, imports);
        let ending = match writer.guard(guard) {
            TestEnding::Failure(_) if !failing => TestEnding::ExpectedFailure,
            ending => ending,
        };
        let (test, title, arrow) = (writer.of_runner("test"), literal::text(title), arrow(&writer.lines));
        let (head, tail) = match (ending == TestEnding::ExpectedFailure, manner.runner) {
            (false, _) => (format!("{test}({title}, {arrow} {{"), "});"),
            (true, Runner::Jest) => (format!("{test}.failing({title}, {arrow} {{"), "});"),
            (true, Runner::Vitest) => (format!("{test}.fails({title}, {arrow} {{"), "});"),
            (true, Runner::Node) => (format!("{test}({title}, {}({arrow} {{", writer.helper("failing")), "}));"),
        };
        writer.enclose(0, head, tail);
        if ending != TestEnding::Pass {
            let is_break = |it: char| it.is_control() || ['\u{2028}', '\u{2029}'].contains(&it);
            writer.lines.insert(0, format!("// {}", claim::reason(guard).replace(is_break, " ")));
        }
        (wrap(&writer.lines.join("\n")), writer.helpers, ending)
    }

    /// The file without the guards of old behaviour that accepted changes replace. One that a person edited stays.
    fn without_outdated(&self, mut text: String, guards: &[Guard]) -> Result<String, String> {
        for guard in guards {
            let Claim::Change(change, Side::New) = guard.claim else { continue };
            let old = self.add(None, &[Guard { claim: Claim::Change(change, Side::Old), ..*guard }], false)?;
            let old = fingerprints(&old.text);
            if let Some(print) = fingerprints(&text).into_iter().find(|it| old.iter().any(|old| old.whole == it.whole))
            {
                text = header::without(&without(&text, &[&print.name])?, &guard.evidence.id);
            }
        }
        Ok(text)
    }
}

/// The text with those of the imports and helpers that it lacks.
pub fn completed(text: &str, wanted: Imports, helpers: &BTreeSet<&str>, manner: Manner) -> Result<String, String> {
    let text = if text.ends_with('\n') { text.to_owned() } else { format!("{text}\n") };
    let (source, allocator) = (source("", &text), Allocator::default());
    let contents = Contents::read(&source, &allocator)?;
    let (present, mut added) = (contents.names(), wanted.locals);
    added.retain(|_, local| !present.bound.contains(local));
    let render = |locals: &_| wrap(&imports::render(locals, manner.format));
    let first_test = contents.tests.first().map(|test| test.statement.start);
    let top: Vec<_> = contents
        .imports
        .iter()
        .map(|(span, _)| *span)
        .filter(|it| first_test.is_none_or(|test| it.end <= test))
        .collect();
    let imports = match (top.first(), top.last()) {
        (Some(first), Some(last)) => {
            let block = first.start as usize..line_end(&text, last.end);
            if text[block.clone()] == render(&present.locals) {
                // Nobody has put anything of their own here, so it can stay sorted.
                (block, render(&present.locals.clone().into_iter().chain(added).collect()))
            } else {
                (block.end..block.end, render(&added))
            }
        }
        _ => {
            let end = header::end_of_entries(&text).unwrap_or_default();
            (end..end, format!("\n{}", render(&added)))
        }
    };
    let missing = helpers.iter().filter(|name| !present.bound.contains(**name));
    let helpers: String = missing.map(|name| format!("\n{}", wrap(&helpers::source(name, manner)))).collect();
    Ok(edited(&text, vec![imports]) + &helpers)
}

fn line_end(text: &str, offset: u32) -> usize {
    text[offset as usize..].find('\n').map_or(text.len(), |length| offset as usize + length + 1)
}

/// A statement's lines, with the comment above it and the blank line above that.
pub fn with_comment(text: &str, span: Span) -> Range<usize> {
    let (before, end) = (text[..span.start as usize].trim_end_matches(' '), line_end(text, span.end));
    if !before.ends_with('\n') || !text[span.end as usize..end].trim().is_empty() {
        return range(span);
    }
    let mut lines = before.split_inclusive('\n').rev().peekable();
    let mut start = before.len();
    let is_comment = |line: &&str| line.trim_start().starts_with(['/', '*']) && !line.starts_with("//   ");
    while let Some(line) = lines.next_if(is_comment) {
        start -= line.len();
    }
    start - lines.next_if_eq(&"\n").map_or(0, str::len)..end
}

pub fn without(text: &str, titles: &[&str]) -> Result<String, String> {
    let (source, allocator) = (source("", text), Allocator::default());
    let contents = Contents::read(&source, &allocator)?;
    let gone = contents.tests.iter().filter(|test| titles.contains(&test.title.as_str()));
    let left = edited(&source.text, gone.map(|it| (with_comment(&source.text, it.statement), String::new())).collect());
    tidied(&source.text, left)
}

#[derive(Default)]
pub struct Used(pub BTreeSet<String>);

impl<'a> Visit<'a> for Used {
    fn visit_identifier_reference(&mut self, name: &IdentifierReference<'a>) {
        self.0.insert(name.name.to_string());
    }
}

fn used_in(text: &str) -> BTreeSet<String> {
    let (source, allocator, mut used) = (source("", text), Allocator::default(), Used::default());
    used.visit_program(&source.parse(&allocator).program);
    used.0
}

/// The text without the helpers and imports that `original` used and it does not.
pub fn tidied(original: &str, mut text: String) -> Result<String, String> {
    let before = used_in(original);
    loop {
        let (source, allocator, used) = (source("", &text), Allocator::default(), used_in(&text));
        let contents = Contents::read(&source, &allocator)?;
        let is_idle = |name: &String| before.contains(name) && !used.contains(name);
        let is_idle_helper =
            |it: &&&Statement| matches!(&declared_by(it)[..], [name] if helpers::is_helper(name) && is_idle(name));
        let idle = contents.rest.iter().filter(is_idle_helper);
        let mut edits: Vec<_> = idle.map(|it| (with_comment(&text, it.span()), String::new())).collect();
        for (span, locals) in contents.imports.iter().filter(|(_, locals)| locals.iter().any(|(_, it)| is_idle(it))) {
            let kept = locals.iter().filter(|(_, local)| !is_idle(local)).cloned().collect();
            let format = if text[range(*span)].starts_with("import") {
                crate::layout::Format::Module
            } else {
                crate::layout::Format::CommonJs
            };
            let end = span.end as usize + usize::from(text[span.end as usize..].starts_with('\n'));
            edits.push((span.start as usize..end, wrap(&imports::render(&kept, format))));
        }
        if edits.is_empty() {
            return Ok(text);
        }
        text = edited(&text, edits);
    }
}

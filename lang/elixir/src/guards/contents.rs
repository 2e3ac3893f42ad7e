//! What a file of guards holds, and how parts of it are taken out.

use std::ops::Range;
use std::path::Path;

use ecg_lang::edit::edited;
use tree_sitter::Node;

use super::helpers;
use crate::source::Source;
use crate::tree::{descendants, parts};

pub const MARK: &str = "@tag :expected_failure";

pub struct Contents<'a> {
    pub source: &'a Source,
    pub tests: Vec<Found<'a>>,
    /// Each `describe`, with its title.
    pub groups: Vec<(String, Node<'a>)>,
    /// Every other statement, in a module or outside one.
    pub rest: Vec<Node<'a>>,
    /// The block of the last module.
    pub module: Node<'a>,
}

pub struct Found<'a> {
    /// With the title of its `describe` before its own.
    pub name: String,
    pub call: Node<'a>,
    pub tags: Vec<Node<'a>>,
    /// The call of `expected_failure`, if that is all that it does.
    pub mark: Option<Node<'a>>,
    /// Inside the mark.
    pub statements: Vec<Node<'a>>,
}

pub fn source(text: &str) -> Source {
    Source::new("", Path::new(""), &text.replace("\r\n", "\n"), 0)
}

fn child<'a>(node: Node<'a>, kind: &str) -> Option<Node<'a>> {
    parts(node).into_iter().find(|it| it.kind() == kind)
}

pub fn arguments(call: Node<'_>) -> Vec<Node<'_>> {
    child(call, "arguments").map(parts).unwrap_or_default()
}

/// What a node calls, with its module, or else nothing.
pub fn called<'a>(source: &'a Source, node: Node) -> &'a str {
    node.child_by_field_name("target").filter(|_| node.kind() == "call").map_or("", |it| source.text_of(it))
}

impl<'a> Contents<'a> {
    pub fn read(source: &'a Source) -> Result<Self, String> {
        let root = source.root();
        let mut contents = Self { source, tests: Vec::new(), groups: Vec::new(), rest: Vec::new(), module: root };
        contents.gather(root, "");
        match (root.has_error(), contents.module == root) {
            (true, _) => Err("it is not valid Elixir".to_owned()),
            (_, true) => Err("it defines no module".to_owned()),
            _ => Ok(contents),
        }
    }

    fn gather(&mut self, block: Node<'a>, group: &str) {
        let (source, mut tags) = (self.source, Vec::new());
        for node in parts(block) {
            let title = arguments(node).first().map_or("", |it| source.text_of(*it).trim_matches('"'));
            match (called(source, node), child(node, "do_block")) {
                ("defmodule", Some(block)) => {
                    self.gather(block, group);
                    self.module = block;
                }
                ("describe", Some(block)) => {
                    self.groups.push((title.to_owned(), node));
                    self.gather(block, &format!("{title} "));
                }
                ("test" | "property", Some(block)) => {
                    let body = parts(block);
                    let mark = body.first().filter(|it| body.len() == 1 && called(source, **it) == "expected_failure");
                    let inner = mark.and_then(|it| child(child(*arguments(*it).last()?, "stab_clause")?, "body"));
                    self.tests.push(Found {
                        name: format!("{group}{title}"),
                        call: node,
                        tags: std::mem::take(&mut tags),
                        mark: inner.and(mark.copied()),
                        statements: inner.map_or_else(|| body.clone(), parts),
                    });
                }
                _ if source.text_of(node).starts_with("@tag") => tags.push(node),
                _ => self.rest.push(node),
            }
        }
    }

    /// The name of the private function that a statement defines.
    pub fn defined(&self, node: Node) -> Option<&'a str> {
        let head = arguments(node).into_iter().next().filter(|_| called(self.source, node) == "defp")?;
        self.source.text_of(head).split(['(', ' ']).next()
    }

    /// The lines from one node to another, with the comment above them.
    pub fn lines(&self, first: Node, last: Node) -> Range<usize> {
        let text = &self.source.text;
        let (before, after) = (text[..first.start_byte()].trim_end_matches(' '), &text[last.end_byte()..]);
        let tail = after.split_inclusive('\n').next().unwrap_or_default();
        if !before.ends_with('\n') || !tail.trim().is_empty() {
            return first.start_byte()..last.end_byte();
        }
        let comment = before.split_inclusive('\n').rev().take_while(|it| it.trim_start().starts_with('#'));
        before.len() - comment.map(str::len).sum::<usize>()..last.end_byte() + tail.len()
    }

    /// Where a test or a group can be added to a block: after its last one.
    pub fn end_of(&self, block: Node) -> usize {
        let is_test = |it: &Node| ["describe", "test", "property"].contains(&called(self.source, *it));
        let is_setting = |it: &Node| self.defined(*it).is_none();
        let all = parts(block);
        let last = all.iter().copied().rfind(is_test).or_else(|| all.iter().copied().rfind(is_setting));
        last.map_or(block.start_byte() + "do".len(), |it| self.lines(it, it).end)
    }

    pub fn group(&self, title: &str) -> Option<Node<'a>> {
        self.groups.iter().find(|(it, _)| it == title).and_then(|(_, node)| child(*node, "do_block"))
    }

    /// The edits that make it a plain test, which the formatter must then indent.
    pub fn unmarking(&self, test: &Found) -> Vec<(Range<usize>, String)> {
        let (Some(mark), Some(first), Some(last)) = (test.mark, test.statements.first(), test.statements.last()) else {
            return Vec::new();
        };
        let tag = test.tags.iter().filter(|it| self.source.text_of(**it) == MARK).map(|it| self.lines(*it, *it));
        let around = [mark.start_byte()..first.start_byte(), last.end_byte()..mark.end_byte()];
        tag.chain(around).map(|place| (place, String::new())).collect()
    }
}

/// The text without these places, each with one of the blank lines beside it.
fn cut(text: &str, mut places: Vec<Range<usize>>) -> String {
    let mut text = text.to_owned();
    places.sort_by_key(|it| std::cmp::Reverse(it.start));
    let mut limit = text.len();
    for Range { mut start, end } in places {
        let mut end = end.min(limit);
        if text[..start].ends_with("\n\n") {
            start -= 1;
        } else if text[..start].ends_with("do\n") && text[end..].starts_with('\n') {
            end += 1;
        }
        text.replace_range(start..end, "");
        limit = start;
    }
    text
}

pub fn without(text: &str, names: &[&str]) -> Result<String, String> {
    let source = source(text);
    let contents = Contents::read(&source)?;
    let gone = contents.tests.iter().filter(|test| names.contains(&test.name.as_str()));
    tidied(cut(&source.text, gone.map(|it| contents.lines(*it.tags.first().unwrap_or(&it.call), it.call)).collect()))
}

pub fn unmarked(text: &str, names: &[&str]) -> Result<String, String> {
    let source = source(text);
    let contents = Contents::read(&source)?;
    let fixed = contents.tests.iter().filter(|test| names.contains(&test.name.as_str()));
    tidied(edited(&source.text, fixed.flat_map(|test| contents.unmarking(test))))
}

/// The text without empty groups, and without helpers that nothing calls, of which the compiler would warn.
fn tidied(mut text: String) -> Result<String, String> {
    loop {
        let source = source(&text);
        let contents = Contents::read(&source)?;
        let calls = descendants(source.root()).filter(|it| it.kind() == "identifier");
        let calls: Vec<_> = calls.filter(|it| helpers::is_helper(source.text_of(*it))).collect();
        let is_idle = |name: &str| {
            let own: Vec<_> = contents.rest.iter().filter(|it| contents.defined(**it) == Some(name)).collect();
            let is_own = |call: &Node| own.iter().any(|it| it.byte_range().contains(&call.start_byte()));
            helpers::is_helper(name) && calls.iter().filter(|it| source.text_of(**it) == name).all(is_own)
        };
        let is_empty = |node: &&Node| child(**node, "do_block").is_some_and(|it| it.named_child_count() == 0);
        let helpers = contents.rest.iter().filter(|it| contents.defined(**it).is_some_and(is_idle));
        let idle = helpers.chain(contents.groups.iter().map(|(_, node)| node).filter(is_empty));
        let places: Vec<_> = idle.map(|it| contents.lines(*it, *it)).collect();
        if places.is_empty() {
            return Ok(text);
        }
        text = cut(&source.text, places);
    }
}

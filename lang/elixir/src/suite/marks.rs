//! What the text of a file of tests tells: where each test is written, and which statements assert.

use std::ops::RangeInclusive;

use ecg_lang::edit::Splices;
use tree_sitter::Node;

use crate::source::Source;

const MARK: &str = "(Ecg.Suite.Run.asserted(); ";
const PREFIXES: [&str; 4] = ["assert", "refute", "catch_", "verify"];
/// With those of mocks, which fail a test when a call does not come.
const NAMES: [&str; 3] = ["flunk", "expect", "reject"];
const DEFINERS: [&str; 7] = ["def", "defp", "defmacro", "defmacrop", "defdelegate", "test", "describe"];
const LITERALS: [&str; 7] = ["boolean", "nil", "integer", "float", "atom", "string", "alias"];

pub struct Definition {
    /// From its first `@tag` on.
    pub lines: RangeInclusive<u32>,
    /// Whether `for` makes several tests of it.
    pub is_table: bool,
    /// Whether it holds an assertion, which may or may not run.
    pub asserts: bool,
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|it| it.kind() != "comment").collect()
}

/// The name of the function or macro that a node calls, without its module.
fn called<'a>(source: &'a Source, node: Node) -> Option<&'a str> {
    let target = node.child_by_field_name("target").filter(|_| node.kind() == "call")?;
    Some(source.text_of(if target.kind() == "dot" { target.child_by_field_name("right")? } else { target }))
}

fn operator<'a>(source: &'a Source, node: Node) -> Option<&'a str> {
    Some(source.text_of(node.child_by_field_name("operator")?))
}

/// Each use of the `test` macro.
pub fn definitions(source: &Source) -> Vec<Definition> {
    let (mut found, mut open) = (Vec::new(), vec![(source.root(), false)]);
    while let Some((node, is_table)) = open.pop() {
        let name = called(source, node);
        if name != Some("test") {
            open.extend(children(node).into_iter().map(|it| (it, is_table || name == Some("for"))));
            continue;
        }
        let before = |it: &Node<'_>| -> bool { source.text_of(*it).starts_with("@tag") };
        let first = std::iter::successors(Some(node), |it| it.prev_named_sibling().filter(before)).last();
        let lines = source.location(first.unwrap_or(node)).line..=node.end_position().row as u32 + 1;
        found.push(Definition { lines, is_table, asserts: !claims(source, node, true).is_empty() });
    }
    found
}

/// Such as `assert true` and `assert total == total`.
fn cannot_fail(source: &Source, call: Node) -> bool {
    let arguments = children(call).into_iter().find(|it| it.kind() == "arguments");
    let Some(claim) = arguments.and_then(|it| it.named_child(0)) else { return false };
    let is_literal = |it: Node| LITERALS.contains(&it.kind()) && !source.text_of(it).contains("#{");
    let is_piped = call.parent().is_some_and(|it| operator(source, it) == Some("|>"));
    let is_empty = match (claim.child_by_field_name("left"), claim.child_by_field_name("right")) {
        (Some(left), Some(right)) if claim.kind() == "binary_operator" => {
            let is_twice = left.kind() == "identifier" && source.text_of(left) == source.text_of(right);
            is_twice || is_literal(left) && is_literal(right)
        }
        _ => is_literal(claim),
    };
    is_empty && !is_piped && matches!(called(source, call), Some("assert" | "refute"))
}

/// Without looking into the blocks of a statement, whose own statements are marked.
fn asserts(source: &Source, node: Node) -> bool {
    let is_imported = node.child_by_field_name("target").is_some_and(|it| it.kind() == "identifier");
    match called(source, node) {
        Some(name) if DEFINERS.contains(&name) => false,
        Some(name) if PREFIXES.iter().any(|it| name.starts_with(it)) => !cannot_fail(source, node),
        Some(name) if NAMES.contains(&name) && (is_imported || name != "reject") => true,
        _ if matches!(node.kind(), "do_block" | "anonymous_function") || operator(source, node) == Some("@") => false,
        _ => children(node).into_iter().any(|it| asserts(source, it)),
    }
}

/// A match such as `{:ok, cart} = Cart.new()` fails a test as an assertion does.
fn is_refutable(source: &Source, node: Node) -> bool {
    operator(source, node) == Some("=") && node.child_by_field_name("left").is_some_and(|it| it.kind() != "identifier")
}

/// The statements that assert, outer ones first.
fn claims<'a>(source: &Source, node: Node<'a>, counts_matches: bool) -> Vec<Node<'a>> {
    let is_short_body = node.kind() == "pair" && source.text_of(node).starts_with("do:");
    let is_body = is_short_body || node.kind() == "body" || node.kind().ends_with("block");
    // Quoted code may become a pattern, and what a fixture matches is not its test's claim.
    let counts_matches = counts_matches && !matches!(called(source, node), Some("quote" | "setup" | "setup_all"));
    let mut found = Vec::new();
    for child in children(node) {
        let is_statement = is_body && child.kind() != "stab_clause" && !child.kind().ends_with("_block");
        if is_statement && (asserts(source, child) || counts_matches && is_refutable(source, child)) {
            found.push(child);
        }
        found.extend(claims(source, child, counts_matches));
    }
    found
}

/// The text with each assertion telling the worker that it ran. None if there is nothing to mark.
pub fn marked(source: &Source, counts_matches: bool) -> Option<String> {
    let (claims, mut splices) = (claims(source, source.root(), counts_matches), Splices::default());
    for claim in &claims {
        splices.insert(claim.start_byte(), true, MARK.to_owned());
        splices.insert(claim.end_byte(), false, ")".to_owned());
    }
    (!claims.is_empty() && !source.root().has_error()).then(|| splices.apply(&source.text))
}

/// Whether loading the file does nothing but define modules.
pub fn only_defines(source: &Source) -> bool {
    children(source.root()).into_iter().all(|it| called(source, it) == Some("defmodule"))
}

//! Outlines a file, so that two versions of it can be compared: blind to formatting, comments, docs, specs and the
//! names of variables.

use std::collections::BTreeSet;

use ecg_evidence::Value;
use ecg_lang::{Definition, Outline, Reading};
use tree_sitter::Node;

use crate::source::Source;
use crate::tree::{self, Call, Clause, Module, attribute, binary, is_literal, parts};
use crate::uses::{is_captured, mentioned_modules};

/// Attributes that change no behaviour.
#[rustfmt::skip]
const NOTES: &[&str] = &[
    "doc", "moduledoc", "typedoc", "spec", "type", "typep", "opaque", "callback", "macrocallback", "impl", "dialyzer",
    "deprecated",
];

struct Reader<'s> {
    source: &'s Source,
    reading: Reading,
    variables: Vec<&'s str>,
    mentions: BTreeSet<String>,
}

impl<'s> Reader<'s> {
    fn statement(&mut self, node: Node<'s>) {
        let outer = self.reading.begin(tree::line(node));
        self.read(node, false);
        self.reading.resume(outer);
    }

    /// `is_name` says that an identifier here is no variable.
    fn read(&mut self, node: Node<'s>, is_name: bool) {
        let (source, text, inside) = (self.source, self.source.text_of(node), parts(node));
        match node.kind() {
            "identifier" if is_name || text.starts_with("__") || is_captured(source, node) => {
                self.mentions.insert(text.to_owned());
            }
            "identifier" => {
                self.variables.push(text);
                return self.reading.variable(text);
            }
            "integer" => {
                let digits = text.replace('_', "");
                digits.parse().into_iter().for_each(|it| self.reading.constant(Value::Int(it)));
                return self.reading.note(digits);
            }
            "string" if is_literal(node) && !text.contains(['\\', '\n']) => {
                self.reading.constant(Value::Text(text[1..text.len() - 1].to_owned()));
            }
            "atom" => self.reading.constant(Value::Named(format!("atom{text}").as_str().into())),
            "struct" => _ = self.mentions.insert("defstruct".to_owned()),
            "block" if inside.len() == 1 => return self.read(inside[0], false),
            "arguments" if inside.is_empty() => return,
            _ => {}
        }
        self.reading.note((node.kind(), tree::operator(node).map(|it| source.text_of(it))));
        match node.kind() {
            "keyword" => self.reading.note(text.trim_end()),
            "quoted_content" | "escape_sequence" => self.reading.note(text),
            _ if inside.is_empty() => self.reading.note(text.replace(char::is_whitespace, "")),
            _ => {}
        }
        let is_attribute =
            attribute(source, node).inspect(|it| _ = self.mentions.insert(format!("@{}", it.0))).is_some();
        // After `::` come the types of a binary's segments.
        let names_last = node.kind() == "dot" || binary(source, node).is_some_and(|it| matches!(it.1, "|>" | "::"));
        let passes_on = is_name && node.kind() == "binary_operator";
        for (at, part) in inside.into_iter().enumerate() {
            if node.kind() == "body" || node.kind().ends_with("_block") {
                self.statement(part);
            } else {
                self.read(part, is_attribute || passes_on || if at == 0 { node.kind() == "call" } else { names_last });
            }
        }
        self.reading.note("end");
    }
}

fn define(source: &Source, name: String, nodes: &[Node], is_function: bool) -> Definition {
    let mut reader = Reader { source, reading: Reading::default(), variables: Vec::new(), mentions: BTreeSet::new() };
    nodes.iter().for_each(|node| reader.statement(*node));
    let (digest, statements) = reader.reading.finish(reader.variables);
    let (line, last_line) = (tree::line(nodes[0]), tree::last_line(nodes[nodes.len() - 1]));
    Definition { name, is_function, line, last_line, digest, statements, mentions: reader.mentions }
}

pub fn outline(source: &Source) -> Outline {
    let (modules, mut definitions) = (Module::all(source), Vec::new());
    for (at, module) in modules.iter().enumerate() {
        let named = |name: &str| if at == 0 { name.to_owned() } else { format!("{}.{name}", module.name) };
        for clauses in module.definitions() {
            let (first, nodes) = (clauses[0], clauses.iter().map(|it| it.call.node).collect::<Vec<_>>());
            // A macro or a guard acts in the functions that mention it.
            let name = if first.is_function() { first.title() } else { first.name.to_owned() };
            definitions.push(define(source, named(&name), &nodes, first.is_function()));
        }
        for node in module.statements.iter().filter(|it| Clause::of(source, **it).is_none()) {
            let name = match (attribute(source, *node), Call::of(source, *node)) {
                (Some((name, _)), _) if NOTES.contains(&name) => continue,
                (_, Some(call)) if call.is(tree::MODULES) => continue,
                (Some((name, _)), _) => format!("@{name}"),
                (_, call) => call.map_or("(module)", |it| it.name).to_owned(),
            };
            definitions.push(define(source, named(&name), &[*node], false));
        }
    }
    definitions.sort_by_key(|it| it.line);
    Outline { definitions, imports: mentioned_modules(source) }
}

//! What a test does and asserts, whatever its title, layout and variables.

use std::collections::BTreeMap;

use ecg_lang::Fingerprint;
use ecg_lang::writing::text::digest;
use tree_sitter::Node;

use super::contents::{Contents, Found, MARK, source};
use crate::source::Source;
use crate::tree;

struct Walk<'a> {
    source: &'a Source,
    /// A variable stands for what it was given.
    meanings: BTreeMap<&'a str, String>,
}

impl<'a> Walk<'a> {
    fn spell(&mut self, node: Node<'a>) -> String {
        let (text, parts) = (self.source.text_of(node), tree::parts(node));
        let operator = node.child_by_field_name("operator").map_or("", |it| self.source.text_of(it));
        match (node.kind(), &parts[..]) {
            ("identifier", _) => self.meanings.get(text).map_or(text, String::as_str).to_owned(),
            ("integer" | "float", _) => text.replace('_', ""),
            ("keyword", _) => text.trim_end().to_owned(),
            ("block", [only]) => self.spell(*only),
            ("binary_operator", [name, value]) if operator == "=" && name.kind() == "identifier" => {
                let meaning = self.spell(*value);
                self.meanings.insert(self.source.text_of(*name), digest(&meaning, 8));
                meaning
            }
            ("dot", [left, right]) => format!("{}.{}", self.spell(*left), self.source.text_of(*right)),
            ("arguments", []) => String::new(),
            ("list" | "tuple" | "map" | "bitstring" | "do_block", []) => node.kind().to_owned(),
            ("string" | "charlist" | "sigil" | "quoted_atom", _) | (_, []) => text.to_owned(),
            (kind, _) => {
                format!("({kind}{operator} {})", Vec::from_iter(parts.iter().map(|it| self.spell(*it))).join(" "))
            }
        }
    }
}

pub fn fingerprints(text: &str) -> Vec<Fingerprint> {
    let source = source(text);
    let Ok(contents) = Contents::read(&source) else { return Vec::new() };
    let spell = |nodes: &mut dyn Iterator<Item = &Node>| {
        let mut walk = Walk { source: &source, meanings: BTreeMap::new() };
        nodes.map(|it| walk.spell(*it)).collect::<Vec<_>>()
    };
    let surroundings = digest(&spell(&mut contents.rest.iter()).concat(), 8);
    let print = |test: &Found| {
        let tags = spell(&mut test.tags.iter().filter(|it| source.text_of(**it) != MARK)).concat();
        let statements = spell(&mut test.statements.iter());
        // A `rescue` or a `catch` could excuse any of them.
        let handlers = spell(&mut test.statements.iter().filter(|it| it.kind().ends_with("_block"))).concat();
        let excuse = if handlers.is_empty() { handlers } else { format!("~{}", digest(&handlers, 4)) };
        let mut claims: Vec<_> = statements.iter().map(|it| digest(it, 6) + &excuse).collect();
        claims.sort();
        claims.dedup();
        let first = *test.tags.first().unwrap_or(&test.call);
        Fingerprint {
            name: test.name.clone(),
            row: None,
            lines: source.location(first).line..=test.call.end_position().row as u32 + 1,
            whole: digest(&(tags + &statements.join(";")), 8),
            implied: claims.clone(),
            claims,
            expected_failure: test.mark.map(|_| "strict".to_owned()),
            surroundings: surroundings.clone(),
        }
    };
    contents.tests.iter().map(print).collect()
}

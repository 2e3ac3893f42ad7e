//! The little code that guards need besides their cases. It is written into each file that uses it.

use super::manner::Manner;
use crate::Runner;

/// Paragraphs, each a function. `/*: type*/` is an annotation, and `//? runners` ends a line that only they get.
const HELPERS: &str = include_str!("helpers.js.txt");

/// What they use of Node's.
pub const NEEDS: [(&str, &str); 5] = [
    ("node:vm", "runInNewContext"),
    ("node:vm", "runInThisContext"),
    ("node:fs", "mkdtempSync"),
    ("node:fs", "rmSync"),
    ("node:os", "tmpdir"),
];

fn paragraph(name: &str) -> Option<&'static str> {
    HELPERS.split("\n\n").find(|it| it.contains(&format!("function {name}(")))
}

pub fn is_helper(name: &str) -> bool {
    paragraph(name).is_some()
}

pub fn source(name: &str, manner: Manner) -> String {
    let runner = match manner.runner {
        Runner::Jest => "jest",
        Runner::Vitest => "vitest",
        Runner::Node => "node",
    };
    let mut text = String::new();
    for line in paragraph(name).unwrap_or_default().lines() {
        let (line, runners) = line.split_once(" //? ").unwrap_or((line, runner));
        if runners.split(' ').any(|it| it == runner) {
            let mut parts = line.split("/*:");
            text += parts.next().unwrap_or_default();
            for (annotation, rest) in parts.filter_map(|part| part.split_once("*/")) {
                text.extend(manner.is_typed.then(|| format!(":{annotation}")));
                text += rest;
            }
            text.push('\n');
        }
    }
    text
}

//! Pins that hold Linux's way of joining paths or lines, and so would fail on Windows.

use ecg_evidence::{Expect, Pin, Value};
use ecg_lang::writing::claim::asserted;

use super::imports::Imports;

/// A separator that differs on Windows, and the words in source that produce it.
const SEPARATORS: [(char, &[&str]); 2] = [
    ('/', &["path.join(", "path.normpath(", "path.relpath(", "os.sep", "os.path.sep", "from os.path ", "pathlib"]),
    ('\n', &["linesep"]),
];

/// `source` gives the text of the target's file.
pub fn is_posix_only(pin: &Pin, source: impl Fn() -> String) -> bool {
    let is_given = |text: &Value| pin.case.steps.iter().any(|step| step.values().any(|it| it.any(&|it| it == text)));
    let facts = asserted(pin);
    SEPARATORS.iter().any(|(separator, words)| {
        let is_joined =
            |value: &Value| matches!(value, Value::Text(text) if text.contains(*separator)) && !is_given(value);
        let is_asserted = facts.iter().any(|fact| match &fact.expect {
            Expect::Equal(value) => value.any(&is_joined),
            Expect::Unordered(values) => values.iter().any(|value| value.any(&is_joined)),
            _ => false,
        });
        is_asserted && words.iter().any(|word| source().contains(word))
    })
}

/// `skip` is the runner's conditional mark.
pub fn mark(skip: &str, imports: &mut Imports) -> String {
    format!("@{skip}({}.name == \"nt\", reason=\"holds a POSIX separator\")", imports.module("os"))
}

//! No JSDoc comment, and nothing that a worker says, makes ecg panic.

#[path = "../../../tests/fuzz/damage.rs"]
mod damage;

use std::path::Path;
use std::sync::Arc;

use oxc::allocator::Allocator;

use crate::catalog::{jsdoc, types::Lower};
use crate::report::{Report, observation};
use crate::source::Source;

fn source() -> Arc<Source> {
    Arc::new(Source::new("a.js", Path::new("a.js"), "function f(x) {\n  // é\n  return JSON.parse(x[0]);\n}\n", 0))
}

#[test]
fn comments() {
    let lower = Lower::new(Path::new("a.js"), &source().parse(&Allocator::default()).program);
    let samples = [
        "* Adds é.\n * @template {string} T, U\n * @param {Array.<?number>=} [a=1] optional\n * @param {Object} b\n * \
         @param {...*} b.rest[].c\n * @returns {function(string): void}\n * @throws {RangeError} if not\n * @api public",
        "* @typedef {Object} Row\n * @property {{a: 'x' | 1}} [cell]\n * @callback Done\n * @throws TypeError",
    ];
    damage::survives(&samples, |comment| {
        let doc = jsdoc::text(comment);
        jsdoc::function(&lower, &doc);
        jsdoc::typedefs(&lower, &doc);
        !jsdoc::is_private(&doc) && !jsdoc::raises(&doc).is_empty()
    });
}

#[test]
fn replies() {
    let source = source();
    let samples = [
        r#"{"outcomes": [{"Raised": {"class": "globalThis:SyntaxError", "lineage": ["SyntaxError"], "message": "JSON",
            "code": "ERR_X", "frames": [["a.js", 1, "f"], ["a.js", 3, "f"], ["node:x", 9, ""]], "on_purpose": false}}]}"#,
        r#"{"outcomes": [{"OutOfFuel": [[["a.js", 1, "f"]], false]}], "hints": [[{"Int": 1}, {"Type": "array"}],
            [{"Text": ""}, {"Pattern": ["^(?<a>[\\w-]{1,3})(?=é)\\u{41}\\x41\\cA[^]\\1$", "iu"]}]]}"#,
    ];
    damage::survives(&samples, |text| {
        let lookup = |file: &str| (file == "a.js").then(|| source.clone());
        serde_json::from_str::<Report>(text).map(|report| observation(report, &lookup)).is_ok()
    });
}

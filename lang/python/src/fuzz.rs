//! No docstring, and nothing that a worker says, makes ecg panic.

#[path = "../../../tests/fuzz/damage.rs"]
mod damage;

use std::sync::Arc;

use crate::catalog::{doc_types, docs::Docs, snippets};
use crate::report::{Report, observation};
use crate::source::Source;

#[test]
fn docstrings() {
    let facts =
        r#"{"exports": [], "makers": [], "broken": [], "classes": [], "models": [], "reached": [], "scopes": {}}"#;
    let facts = serde_json::from_str(facts).unwrap();
    let samples = [
        "Adds.\n\nArgs:\n    a (Dict[str, list of int], optional): one of 'x', ``3``\n        or more\n\nReturns:\n    \
         (int, str): it\n\nRaises:\n    KeyError: if not\n\n>>> f(1,\n... 2)\n3\n",
        "Parameters\n----------\na, b : {'left', 'right'} or None\n    A side.\n\nReturns\n-------\ndict of str to int\n",
        ":param int a: \"é\"\n:type a: :class:`~x.Y` | Literal[1, 'a']\n:raises ValueError: no\n:rtype: tuple of int\n\n\
         Use::\n\n    f(1)\n\n```python\nf(2)\n```\n",
    ];
    damage::survives(&samples, |text| {
        let docs = Docs::parse(text);
        for entry in docs.parameters.values().chain([&docs.returns]) {
            entry.choices();
            doc_types::parse(&entry.kind, &facts);
        }
        snippets::pieces(text);
        docs.parameters.contains_key("a")
    });
}

#[test]
fn replies() {
    let source = Arc::new(Source::parse("a.py", "def f(x):\n    # é\n    return int(x[0])\n".to_owned(), 0));
    let samples = [
        r#"{"outcomes": [{"Returned": {"List": [{"Int": 1}, {"Float": "1.5"}, {"Big": "99999999999999999999"}]}},
            {"Raised": {"class": "builtins:KeyError", "lineage": ["LookupError"], "message": "'ascii' codec can't decode",
            "frames": [["a.py", 3, "f"], ["pandas/b.py", 9, "g"]], "on_purpose": false}}], "probes": [1, 2]}"#,
        r#"{"outcomes": [{"OutOfFuel": [[["a.py", 1, "f"]], false]}], "after": [[0, {"Text": "a"}]],
            "hints": [[{"Int": 1}, {"Class": "builtins:int"}], [{"Text": ""}, {"Pattern": ["a+", 0]}]]}"#,
    ];
    damage::survives(&samples, |text| {
        let lookup = |file: &str| (file == "a.py").then(|| source.clone());
        serde_json::from_str::<Report>(text).map(|report| observation(report, &lookup)).is_ok()
    });
}

//! What class an error is put in, and who is held to have raised it.

use ecg_evidence::Category::{self, *};
use ecg_evidence::Origin::{self, *};
use ecg_evidence::Value as Given;
use ecg_lang::Build;

use crate::module::{Module, call, observe};

const HEAD: &str = "\
import datetime, json, math, sys
class Missing(KeyError): pass
def refuse(): raise Missing
def look_up(key): return {}[key]
";

/// The body of a function that is given `text = "x"`, `number = 0` and a `callback` that divides by zero.
const TABLE: &[(&str, Category, Origin)] = &[
    ("raise ValueError(text)", Value, Raise),
    ("if not number: raise TypeError", Type, Raise),
    ("refuse()", Lookup, Raise),
    ("raise RuntimeError(\n    text\n)", Other, Raise),
    ("try:\n    1 / number\nexcept ZeroDivisionError as error:\n    raise ValueError from error", Value, Raise),
    ("raise ValueError(text + number)", Type, Accident),
    ("assert number > 0", Assertion, Precondition),
    ("total = len(text)\nassert total > 1", Assertion, Accident),
    ("for _ in text:\n    pass\nassert number", Assertion, Accident),
    ("int(text)", Value, Conversion),
    ("float(text.strip())", Value, Conversion),
    ("datetime.date.fromisoformat(text)", Value, Conversion),
    ("{'a': 1}[text]", Lookup, Conversion),
    ("['a'].index(text)", Value, Conversion),
    ("text = text.upper()\n{'a': 1}[text]", Lookup, Accident),
    ("look_up(text + 'y')", Lookup, Accident),
    ("json.loads(text)", Value, Dependency),
    ("callback()", Arithmetic, Caller),
    ("text[1]", Lookup, Accident),
    ("next(iter(range(number)))", Lookup, Accident),
    ("1 / number", Arithmetic, Conversion),
    ("1 / len([])", Arithmetic, Accident),
    ("text.size", Type, Accident),
    ("first, second = text", Value, Accident),
    ("if number:\n    total = 1\ntotal", Unbound, Accident),
    ("math.exp(number + 1000)", Overflow, Accident),
    ("import no_such_module", Environment, Accident),
    ("raise SystemExit(1)", Exit, Raise),
];

#[test]
fn errors_are_classed_by_what_raised_them() {
    let (mut source, mut cases) = (HEAD.to_owned(), Vec::new());
    for (at, (body, ..)) in TABLE.iter().enumerate() {
        source += &format!("def row_{at}(text, number, callback):\n    {}\n", body.replace('\n', "\n    "));
        cases.push(call(&format!("row_{at}"), [Given::text("x"), Given::Int(0), Given::Code("lambda: 1 / 0".into())]));
    }
    let module = Module::new(source);
    for build in [Build::Plain, Build::Instrumented] {
        let mut wrong = Vec::new();
        for ((body, category, origin), observation) in TABLE.iter().zip(observe(&mut *module.load(build), &cases)) {
            let found = observation.failure().map(|failure| (failure.category, failure.origin));
            if found != Some((*category, *origin)) {
                wrong.push(format!("{body:?} gave {found:?}"));
            }
        }
        assert!(wrong.is_empty(), "{build:?}: {wrong:#?}");
    }
}

#[test]
fn a_call_that_does_not_fit_is_the_callers_fault() {
    let module = Module::new(HEAD);
    let observations = observe(&mut *module.load(Build::Plain), &[call("look_up", [])]);
    assert_eq!(observations[0].failure().map(|failure| (failure.category, failure.origin)), Some((Type, Caller)));
}

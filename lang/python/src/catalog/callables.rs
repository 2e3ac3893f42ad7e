//! Small functions to pass where one is wanted. Each is a lint-clean expression that needs no import.

use ecg_evidence::Value;

const NONE: &[&str] = &["list", "dict", "int", "lambda: 1", "lambda: \"a\"", "lambda: None"];
const ONE: &[&str] = &[
    "str",
    "len",
    "abs",
    "int",
    "sum",
    "sorted",
    "str.upper",
    "str.lower",
    "str.split",
    "lambda x: x",
    "lambda x: x + 1",
    "lambda x: x * 2",
    "lambda x: -x",
    "lambda x: x % 3",
    "lambda x: x[0]",
    "lambda x: [x]",
    "lambda x: (x, x)",
    "lambda x: x[::-1]",
    "lambda x: 1 / x",
];
const TESTS: &[&str] = &[
    "bool",
    "callable",
    "str.isdigit",
    "lambda x: x > 1",
    "lambda x: x % 2 == 0",
    "lambda x: x is None",
    "lambda x: len(x) > 1",
    "lambda x: isinstance(x, str)",
];
const TWO: &[&str] = &[
    "max",
    "min",
    "lambda a, b: a + b",
    "lambda a, b: a - b",
    "lambda a, b: a * b",
    "lambda a, b: a == b",
    "lambda a, b: a < b",
    "lambda a, b: a",
    "lambda a, b: b",
    "lambda a, b: (a, b)",
    "lambda a, b: int(a == b)",
];
const MANY: &[&str] = &["lambda *args: args", "lambda *args: len(args)", "lambda *args, **kwargs: (args, kwargs)"];

/// Those that take `arity` arguments; with none given, a few of each kind.
pub fn taking(arity: Option<usize>) -> Vec<Value> {
    let groups = match arity {
        Some(0) => vec![NONE],
        Some(1) => vec![ONE, TESTS],
        Some(2) => vec![TWO],
        Some(_) => vec![MANY],
        None => vec![ONE, TESTS, TWO, &NONE[2..], MANY],
    };
    code(&groups.concat())
}

pub fn predicates() -> Vec<Value> {
    code(TESTS)
}

/// Classes and type expressions, for code that inspects types.
pub fn types() -> Vec<Value> {
    let plain = ["int", "str", "float", "bool", "list", "dict", "tuple", "set", "bytes", "object"];
    let plain = plain.map(|name| Value::Named(format!("builtins:{name}").as_str().into()));
    [plain.into(), code(&["list[int]", "dict[str, int]", "tuple[int, str]", "tuple[int, ...]", "set[str]"])].concat()
}

fn code(expressions: &[&str]) -> Vec<Value> {
    expressions.iter().map(|expression| Value::Code((*expression).into())).collect()
}

//! How to build the language's own values, and the awkward ones that it allows.

use ecg_evidence::{Action, Basis, Catalog, Known, Parameter, Shape, Signature, Symbol, Value};
use ecg_lang::catalog::texts;
pub use ecg_lang::catalog::{required, signature};

pub const TYPED_ARRAYS: [(&str, i64, i64); 8] = [
    ("Int8Array", -128, 127),
    ("Uint8ClampedArray", 0, 255),
    ("Int16Array", -32_768, 32_767),
    ("Uint16Array", 0, 65_535),
    ("Int32Array", -2_147_483_648, 2_147_483_647),
    ("Uint32Array", 0, 4_294_967_295),
    ("Float32Array", -1000, 1000),
    ("Float64Array", -1000, 1000),
];
const ERRORS: [&str; 3] = ["Error", "TypeError", "RangeError"];
/// Every plain object seems to have these.
const INHERITED_KEYS: [&str; 5] = ["__proto__", "constructor", "prototype", "toString", "hasOwnProperty"];
const MOMENTS: &[&str] = &[
    "2024-01-15T10:30:00.000Z",
    "2024-02-29T00:00:00.000Z",
    "2023-12-31T23:59:59.999Z",
    "2024-03-31T01:30:00.000Z",
    "2021-01-03T12:00:00.000Z",
    "2000-01-01T00:00:00.000Z",
    "1970-01-01T00:00:00.000Z",
    "1969-07-20T20:17:40.000Z",
    "2038-01-19T03:14:08.000Z",
];

pub fn undefined() -> Value {
    Value::Named(global("undefined"))
}

pub fn global(name: &str) -> Symbol {
    Symbol::new("globalThis", name)
}

pub fn instance(name: &str) -> Shape {
    Shape::Instance(global(name))
}

pub fn number() -> Shape {
    Shape::Union(vec![Shape::INT, Shape::FLOAT])
}

pub fn code(expressions: &[&str]) -> Vec<Value> {
    expressions.iter().map(|it| Value::Code((*it).into())).collect()
}

pub fn lone_surrogates() -> Shape {
    Shape::OneOf(code(&[r#""\ud800""#, r#""a\udc00""#]))
}

fn class(catalog: &mut Catalog, name: &str, callee: &str, parameters: Vec<Parameter>) {
    let (class, callee) = (global(name), global(&format!("{name}{callee}")));
    let returns = Some(Known::new(Shape::Instance(class), Basis::Observed));
    let plain = signature(callee, Action::Call(callee), parameters);
    catalog.signatures.insert(callee, Signature { owner: Some(class), returns, ..plain });
    catalog.classes.entry(class).or_default().makers.push(callee);
    // A test can write these down, and each equals its copies.
    if !ERRORS.contains(&name) && name != "Promise" {
        catalog.comparable.push(callee);
    }
}

pub fn install(catalog: &mut Catalog) {
    // Listed, since text that only began as a match of a pattern may be varied into no number or date at all.
    let large = ["255", "1000", "9007199254740993", "18446744073709551616", "-9223372036854775808"].map(Value::text);
    let digits = (0..=12).chain(-3..0).map(|it| Value::text(it.to_string())).chain(large);
    class(catalog, "BigInt", "", vec![required("digits", Shape::OneOf(digits.collect()))]);
    let moment = |n: u32| {
        let (year, month, day) = (1996 + n * 7 % 37, 1 + n * 5 % 12, 1 + n * 11 % 28);
        Value::text(format!("{year}-{month:02}-{day:02}T{:02}:{:02}:00.000Z", n * 7 % 24, n * 13 % 60))
    };
    let moments = MOMENTS.iter().map(|it| Value::text(*it)).chain((0..36).map(moment));
    class(catalog, "Date", ".new", vec![required("moment", Shape::OneOf(moments.collect()))]);
    let sources = texts(&["a", "^a", r"\d+", r"\s+", "[a-z]+", r"(\w)(\w)", ",", "."]);
    class(catalog, "RegExp", ".new", vec![required("source", sources), required("flags", texts(&["", "g", "i"]))]);
    let key = Shape::Union(vec![Shape::Text, Shape::INT]);
    class(catalog, "Map", ".new", vec![required("entries", Shape::list(Shape::Tuple(vec![key, Shape::Any])))]);
    class(catalog, "Promise", ".resolve", vec![required("value", Shape::Any)]);
    let addresses = ["https://example.com/", "http://user:pw@example.org:8080/a/b.html?x=1&y=two#top", "file:///tmp/a"];
    class(catalog, "URL", ".new", vec![required("address", texts(&addresses))]);
    class(catalog, "URLSearchParams", ".new", vec![required("query", texts(&["", "a=1", "a=1&a=2&b=x+y"]))]);
    class(catalog, "ArrayBuffer", ".new", vec![required("size", Shape::Int { min: Some(0), max: Some(32) })]);
    for (name, min, max) in TYPED_ARRAYS {
        let item = if name.starts_with("Float") { number() } else { Shape::Int { min: Some(min), max: Some(max) } };
        class(catalog, name, ".new", vec![required("items", Shape::list(item))]);
    }
    for name in ERRORS {
        class(catalog, name, ".new", vec![required("message", texts(&["failed"]))]);
    }
    catalog.callables = code(&[
        "(x) => x",
        "(x) => x + 1",
        "(x) => x * 2",
        "(x) => [x]",
        "(x) => x > 1",
        "(x) => x % 2 === 0",
        "(x) => String(x)",
        "(x) => Boolean(x)",
        "(x) => typeof x",
        "(a, b) => a + b",
        "(a, b) => a - b",
        "(a, b) => a === b",
        "(...all) => all",
        "async (x) => x",
        "() => undefined",
    ]);
    catalog.constants.extend(INHERITED_KEYS.map(Value::text));
    catalog.fallbacks = fallbacks();
}

fn fallbacks() -> Vec<Shape> {
    let object = |key: &str, value: Value| Value::Map(vec![(Value::text(key), value)]);
    let stray = || object("stray", Value::Int(1));
    let inherited = vec![
        object("__proto__", stray()),
        object("constructor", object("prototype", stray())),
        Value::text("__proto__.stray"),
        Value::text("constructor.prototype.stray"),
    ];
    let rare =
        [instance("Float64Array"), instance("Int32Array"), instance("Promise"), instance("Error"), lone_surrogates()];
    let missing = Shape::OneOf(vec![undefined()]);
    vec![
        // Twice, since no value is passed by mistake as often.
        missing.clone(),
        missing,
        Shape::OneOf([f64::NAN, -0.0, f64::INFINITY].map(Value::float).into()),
        instance("Date"),
        instance("RegExp"),
        instance("Map"),
        instance("BigInt"),
        Shape::OneOf(inherited),
        Shape::OneOf(code(&["[1, , 2]", "new Array(2)", "Object.create(null)", "Symbol(\"a\")", "new Date(NaN)"])),
        Shape::Union(rare.into()),
    ]
}

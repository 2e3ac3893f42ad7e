//! Reads a stack against the source: what class of error it is, and what raised it. worker/raised.cjs describes it.

use std::sync::Arc;
use std::sync::LazyLock;

use ecg_evidence::{Category, Failure, Frame, Origin, Symbol};
use ecg_lang::RawFrame;
use regex::Regex;
use serde::Deserialize;

use crate::places::Places;
use crate::source::Source;

/// The project's own source at a file.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Arc<Source>>;

#[derive(Deserialize)]
pub struct Raised {
    class: Symbol,
    lineage: Vec<String>,
    message: String,
    /// Node's name for one of its own errors.
    #[serde(default)]
    code: Option<String>,
    /// Outermost first.
    frames: Vec<RawFrame>,
    /// Whether code made the error, and not the engine.
    on_purpose: bool,
}

/// How the engine words what it cannot hold.
#[rustfmt::skip]
const OVERFLOWS: &[&str] = &[
    "Invalid string length", "Invalid array length", "Invalid typed array length", "Invalid array buffer length",
    "Maximum BigInt size", "maximum size exceeded", "Regular expression too large", "Cannot create a string longer",
];
/// A built-in function turns these away whatever passes them on, as it does text that it cannot parse.
#[rustfmt::skip]
const CONVERSIONS: &[&str] = &[
    "to a BigInt", "Cannot mix BigInt", "Cannot convert a BigInt", "Cannot convert a Symbol", "serialize a BigInt",
    "Cannot convert object to primitive", "Converting circular structure", "Incorrect locale", "Invalid language tag",
    "Invalid time zone", "Invalid currency code", "Invalid flags supplied", "could not be cloned",
];
/// The built-in functions that turn a value away, by what they then say.
const CONVERTERS: &[(&str, &[&str])] = &[
    ("JSON", &["parse"]),
    ("Invalid regular expression", &["RegExp", "match", "matchAll", "search"]),
    ("URI malformed", &["decodeURIComponent", "decodeURI", "encodeURIComponent", "encodeURI"]),
    ("Invalid URL", &["URL"]),
    ("Invalid character", &["atob", "btoa"]),
    ("Invalid time value", &["Date", "toISOString", "format"]),
    ("Invalid code point", &["fromCodePoint"]),
    ("Invalid count value", &["repeat"]),
    ("Invalid array length", &["Array"]),
    ("Invalid typed array length", &["Uint8Array", "Uint16Array", "Uint32Array", "Int32Array", "Float64Array"]),
    ("argument must be between", &["toFixed", "toPrecision", "toExponential", "toString"]),
    ("normalization form", &["normalize"]),
];

impl Raised {
    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|words| self.message.contains(words))
    }

    fn is(&self, class: &str) -> bool {
        self.lineage.iter().any(|name| name == class)
    }

    fn category(&self) -> Category {
        let code = self.code.as_deref().unwrap_or_default();
        let is_the_systems = code.len() > 3 && code.starts_with('E') && code.bytes().all(|it| it.is_ascii_uppercase());
        let by_engine = |phrases| !self.on_purpose && self.says(phrases);
        if self.is("ProcessExit") {
            Category::Exit
        } else if by_engine(&["Maximum call stack"]) {
            Category::Recursion
        } else if by_engine(&["allocation failed"]) {
            Category::Memory
        } else if by_engine(OVERFLOWS) || code == "ERR_STRING_TOO_LONG" {
            Category::Overflow
        } else if by_engine(&["Division by zero"]) {
            Category::Arithmetic
        } else if by_engine(&["Reduce of empty array"]) {
            Category::Value
        } else if self.is("AssertionError") || self.is("JestAssertionError") {
            Category::Assertion
        } else if is_the_systems && self.message.starts_with(code) || code.ends_with("MODULE_NOT_FOUND") {
            Category::Environment
        } else if self.is("ReferenceError") && !self.on_purpose {
            if is_of_another_runtime(&self.message) { Category::Environment } else { Category::Unbound }
        } else if self.is("TypeError") && !["ERR_INVALID_URL", "ERR_INVALID_ARG_VALUE"].contains(&code) {
            Category::Type
        } else if ["TypeError", "RangeError", "SyntaxError", "URIError", "DOMException"].iter().any(|it| self.is(it)) {
            Category::Value
        } else {
            Category::Other
        }
    }
}

/// Whether a name that is not defined is one that a browser, a bundler or a test runner would supply.
fn is_of_another_runtime(message: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: &[&str] = &[
        "window", "document", "navigator", "self", "location", "history", "screen", "localStorage", "sessionStorage",
        "indexedDB", "caches", "alert", "confirm", "prompt", "matchMedia", "getComputedStyle", "getSelection",
        "requestAnimationFrame", "cancelAnimationFrame", "requestIdleCallback", "customElements", "addEventListener",
        "devicePixelRatio", "innerWidth", "innerHeight", "chrome", "browser", "jest", "vi", "expect", "describe", "$",
        "jQuery", "define", "module", "exports", "Node", "NodeList", "NodeFilter", "Image", "ImageData", "File",
        "FileReader", "FileList", "Worker", "Document", "DocumentFragment", "ShadowRoot", "Text", "Range", "Window",
        "Notification", "OffscreenCanvas", "Path2D", "ActiveXObject", "Deno", "Bun", "React", "Temporal", "Iterator",
    ];
    const STARTS: &[&str] = &["__", "HTML", "SVG", "DOM", "CSS", "XML", "IDB", "RTC", "Web", "Audio", "Media"];
    const ENDS: &[&str] = &["Element", "Event", "Observer"];
    let Some(name) = message.strip_suffix(" is not defined") else { return false };
    NAMES.contains(&name)
        || STARTS.iter().any(|it| name.starts_with(it))
        || ENDS.iter().any(|it| name.ends_with(it))
        // A bundler's constants are the project's to name.
        || !name.contains(char::is_lowercase)
}

pub fn frames(raw: &[RawFrame], lookup: Lookup) -> Vec<Frame> {
    let frame = |(file, line, _): &RawFrame| lookup(file).map(|source| Places::of(&source).frame(&source, *line));
    let mut frames: Vec<Frame> = raw.iter().filter_map(frame).collect();
    frames.dedup();
    frames
}

pub fn failure(raised: Raised, lookup: Lookup) -> Failure {
    let frames = frames(&raised.frames, lookup);
    let origin = origin(&raised, raised.category(), lookup);
    // The language has no `assert` of its own, so a rule that imports nothing fails by a `throw`.
    let in_a_rule = frames.last().is_some_and(|frame| frame.location.path.contains(".props."));
    let category = if in_a_rule && origin == Origin::Raise { Category::Assertion } else { raised.category() };
    // The runtime quotes the expression that failed, with what was spliced into it.
    static SPLICED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"__ecg\.\w+(\(\.\.\.\))?").expect("it is valid"));
    let message = SPLICED.replace_all(&raised.message, "...").into_owned();
    Failure { class: raised.class, lineage: raised.lineage, message, frames, category, origin }
}

fn origin(raised: &Raised, category: Category, lookup: Lookup) -> Origin {
    let own: Vec<_> =
        raised.frames.iter().enumerate().filter_map(|(at, frame)| Some((at, lookup(&frame.0)?, frame.1))).collect();
    let Some((at, source, line)) = own.last() else {
        // Text has no stack, nor has an error that was made beforehand or whose frames were cut.
        let is_the_projects = raised.on_purpose && raised.frames.iter().all(|frame| !frame.0.starts_with("node:"));
        return if is_the_projects { Origin::Raise } else { Origin::Caller };
    };
    let beyond = &raised.frames[at + 1..];
    let places = Places::of(source);
    let is_nodes = raised.code.as_deref().is_some_and(|code| code.starts_with("ERR_"))
        && beyond.last().is_some_and(|frame| frame.0.starts_with("node:"));
    let mut converters =
        CONVERTERS.iter().filter(|(words, _)| raised.message.contains(words)).flat_map(|it| it.1.iter());
    // A helper's parameter is as given only if each function on the way handed on its own.
    let is_handed_on = own.iter().rev().skip(1).all(|(_, source, line)| Places::of(source).hands_on(*line, None));
    let converts = is_handed_on && converters.any(|name| places.hands_on(*line, Some(name)));
    let in_library = beyond.iter().any(|frame| frame.0.starts_with('/'));
    if category == Category::Assertion && !beyond.is_empty() || raised.code.as_deref() == Some("ERR_ASSERTION") {
        if places.is_precondition(*line) { Origin::Precondition } else { Origin::Accident }
    } else if raised.on_purpose && !is_nodes && (beyond.iter().all(|it| it.0.is_empty()) || places.throws(*line)) {
        Origin::Raise
    } else if converts || raised.says(CONVERSIONS) {
        Origin::Conversion
    } else if raised.says(&["Class constructor"]) && own.len() == 1 && beyond.is_empty() {
        Origin::Caller
    } else if is_nodes && category == Category::Type {
        Origin::Accident
    } else if raised.on_purpose || in_library && category == Category::Value {
        Origin::Dependency
    } else if category == Category::Value && raised.says(&["JSON", "Invalid time value", "Invalid regular expression"])
    {
        // What was cut or stored first may still be the caller's text, which cannot be told from here.
        Origin::Dependency
    } else {
        Origin::Accident
    }
}

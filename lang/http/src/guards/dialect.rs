//! The two languages that guards for services are written in, and how each spells data.

use ecg_lang::writing::Idiom;
use serde_json::Value as Json;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Python,
    JavaScript { runner: Runner, has_imports: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Jest,
    Vitest,
    Node,
}

/// Words that cannot name a variable in one language or the other, and names that tests use.
const RESERVED: &str = "all and any arguments as assert async await break case catch class const continue debugger def \
    default del delete do elif else enum eval except export extends false finally float for from function global if \
    implements import in instanceof int interface is isinstance lambda len let new nonlocal not null or package part pass \
    private protected public pytest raise return services static str sum super support switch test this throw true \
    try typeof var void while with yield";

pub fn is_reserved(name: &str) -> bool {
    RESERVED.split_whitespace().any(|word| word == name)
}

pub fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

impl Dialect {
    pub fn is_python(self) -> bool {
        self == Self::Python
    }

    /// The first in Python, and the second in JavaScript.
    pub fn either<T>(self, python: T, javascript: T) -> T {
        if self.is_python() { python } else { javascript }
    }

    pub fn idiom(self) -> Idiom {
        Idiom {
            comment: self.either("#", "//"),
            before_title: self.either("def test_", "(\""),
            assertion: "builtins:AssertionError",
            subject: |target| super::title::words(target.path()).join("_"),
            is_written_rule: |_| false,
            lacks_a_name: |_, _| false,
        }
    }

    /// The name and text of the file that starts the services.
    pub fn support(self) -> (&'static str, &'static str) {
        self.either(
            ("service_support.py", include_str!("support/service_support.py")),
            ("service-support.cjs", include_str!("support/service-support.cjs")),
        )
    }

    /// A name from words joined by `_`.
    pub fn name(self, snake: &str) -> String {
        if self.is_python() {
            return snake.to_owned();
        }
        let capital =
            |word: &str| word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect();
        snake.split('_').enumerate().map(|(at, word)| if at == 0 { word.to_owned() } else { capital(word) }).collect()
    }

    /// `text` writes each string, which may stand for a pick.
    pub fn literal(self, value: &Json, text: &dyn Fn(&str) -> String) -> String {
        match value {
            Json::Null => self.either("None", "null").to_owned(),
            Json::Bool(true) => self.either("True", "true").to_owned(),
            Json::Bool(false) => self.either("False", "false").to_owned(),
            Json::Number(number) => number.to_string(),
            Json::String(it) => text(it),
            Json::Array(items) => {
                format!("[{}]", Vec::from_iter(items.iter().map(|it| self.literal(it, text))).join(", "))
            }
            Json::Object(fields) => self.object(fields.iter().map(|(key, it)| (key.as_str(), self.literal(it, text)))),
        }
    }

    pub fn object<'a>(self, fields: impl Iterator<Item = (&'a str, String)>) -> String {
        let field = |(key, code): (&str, String)| match key {
            _ if self.is_python() => format!("{}: {code}", quoted(key)),
            "__proto__" => format!("[{}]: {code}", quoted(key)),
            _ if is_name(key) => format!("{key}: {code}"),
            _ => format!("{}: {code}", quoted(key)),
        };
        let fields = Vec::from_iter(fields.map(field)).join(", ");
        if self.is_python() || fields.is_empty() { format!("{{{fields}}}") } else { format!("{{ {fields} }}") }
    }

    pub fn field(self, owner: &str, key: &str) -> String {
        if !self.is_python() && is_name(key) { format!("{owner}.{key}") } else { format!("{owner}[{}]", quoted(key)) }
    }

    pub fn assert(self, condition: &str) -> String {
        self.either(format!("assert {condition}"), format!("assert.ok({condition});"))
    }

    pub fn assert_equal(self, actual: &str, expected: &str) -> String {
        match expected {
            "None" | "True" | "False" => format!("assert {actual} is {expected}"),
            _ => self
                .either(format!("assert {actual} == {expected}"), format!("assert.deepEqual({actual}, {expected});")),
        }
    }

    pub fn indented(self, lines: &[String]) -> Vec<String> {
        let margin = self.either("    ", "  ");
        lines.iter().flat_map(|it| it.split('\n')).map(|line| format!("{margin}{line}").trim_end().to_owned()).collect()
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|it: char| it.is_ascii_alphabetic())
        && text.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
}

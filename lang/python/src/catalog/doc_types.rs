//! Types as people write them: `list of str`, `int or None, optional`, `{'left', 'right'}`, `Dict[str, int]`.

use ecg_evidence::Value;

use super::code::literal;
use super::facts::{Facts, Type};

/// Each level of a type reads all that it holds again, so the time grows with the square of the length.
const LONGEST: usize = 2000;

/// A part that is not understood becomes `Any`.
pub fn parse(text: &str, facts: &Facts) -> Type {
    if text.len() > LONGEST {
        return Type::named("Any");
    }
    let mut plain = text.replace(['`', '~'], "");
    for role in [":py", ":class:", ":obj:", ":data:", ":exc:", ":term:", ":func:"] {
        plain = plain.replace(role, "");
    }
    alternatives(plain.trim().trim_end_matches('.'), facts, &[",", "|", " or ", "/"])
}

/// The value of a Python literal.
pub fn spelled(text: &str) -> Option<Value> {
    literal(ruff_python_parser::parse_expression(text.trim()).ok()?.expr())
}

fn alternatives(text: &str, facts: &Facts, separators: &[&str]) -> Type {
    let is_remark =
        |part: &&str| ["optional", "required"].contains(part) || part.starts_with("default") || part.is_empty();
    let parts = split(text, separators).into_iter().map(|part| part.trim_start_matches("or "));
    let mut parts: Vec<Type> = parts.filter(|part| !is_remark(part)).map(|part| one(part, facts)).collect();
    match parts.len() {
        0 => Type::named("Any"),
        1 => parts.remove(0),
        _ => Type::applied("Union", parts),
    }
}

fn one(text: &str, facts: &Facts) -> Type {
    let inner = |part: &str| alternatives(part, facts, &["|", " or "]);
    let choices = |values| Type { values, ..Type::named("Literal") };
    match spelled(text) {
        Some(Value::Set(values)) => return choices(values),
        Some(Value::Null) => return Type::named("None"),
        Some(value @ (Value::Text(_) | Value::Int(_) | Value::Bool(_))) => return choices(vec![value]),
        _ => {}
    }
    if let Some(at) = text.find(['[', '(']).filter(|at| text.ends_with([']', ')']) && !text[..*at].contains(" of ")) {
        let parts = split(&text[at + 1..text.len() - 1], &[","]);
        let mut arguments: Vec<Type> = parts.iter().map(|part| inner(part)).collect();
        return match text[..at].trim().rsplit('.').next().unwrap_or_default() {
            "" if text.starts_with('[') => Type::applied("builtins:list", arguments),
            "" => Type::applied("builtins:tuple", arguments),
            "Literal" => choices(parts.into_iter().filter_map(spelled).collect()),
            "Union" => Type::applied("Union", arguments),
            "Optional" => {
                arguments.push(Type::named("None"));
                Type::applied("Union", arguments)
            }
            name => Type { arguments, ..named(name, facts) },
        };
    }
    if let Some((container, items)) = text.split_once(" of ") {
        let mut container = named(container, facts);
        container.arguments = split(items, &[" to ", ":", "->"]).into_iter().map(inner).collect();
        container.arguments.extend((container.built_in() == "tuple").then(|| Type::named("...")));
        return container;
    }
    named(text, facts)
}

fn named(text: &str, facts: &Facts) -> Type {
    let mut text = text.trim();
    let is_own = facts.classes.iter().any(|class| class.file.is_some() && class.symbol.name() == text);
    if let Some(table) = super::tables::of_words(text).filter(|_| !is_own) {
        return table;
    }
    for article in ["a ", "an ", "A ", "An ", "optional "] {
        text = text.strip_prefix(article).unwrap_or(text);
    }
    for noun in [" object", " instance", "-like", "_like"] {
        text = text.strip_suffix(noun).unwrap_or(text);
    }
    if text == "..." {
        return Type::named(text);
    }
    let name = text.rsplit('.').next().unwrap_or_default();
    let find = |name: &str| {
        let own = facts.classes.iter().find(|class| class.symbol.name() == name);
        own.map(|class| Type::named(class.symbol.as_str())).or_else(|| common(&name.to_lowercase()))
    };
    find(name).or_else(|| find(name.strip_suffix('s')?)).unwrap_or_else(|| Type::named("Any"))
}

/// The type that a lower-case word stands for.
pub fn common(word: &str) -> Option<Type> {
    Some(Type::named(match word {
        "str" | "string" | "text" | "unicode" | "basestring" | "char" | "character" | "anystr" => "builtins:str",
        "int" | "integer" | "long" => "builtins:int",
        "float" | "double" | "real" | "number" | "numeric" | "scalar" => "builtins:float",
        "bool" | "boolean" => "builtins:bool",
        "bytes" | "bytestring" => "builtins:bytes",
        "none" | "nonetype" => "None",
        "list" | "array" => "builtins:list",
        "dict" | "dictionary" | "mapping" | "mutablemapping" => "builtins:dict",
        "tuple" | "pair" => "builtins:tuple",
        "set" => "builtins:set",
        "frozenset" => "builtins:frozenset",
        "sequence" | "collection" => "collections.abc:Sequence",
        "iterable" => "collections.abc:Iterable",
        "iterator" | "generator" => "collections.abc:Iterator",
        "callable" | "function" | "func" | "callback" => "collections.abc:Callable",
        "hashable" => "collections.abc:Hashable",
        "type" | "class" => "builtins:type",
        "complex" => "builtins:complex",
        "date" => "datetime:date",
        "datetime" => "datetime:datetime",
        "time" => "datetime:time",
        "timedelta" => "datetime:timedelta",
        "tzinfo" | "timezone" => "datetime:tzinfo",
        "decimal" => "decimal:Decimal",
        "fraction" => "fractions:Fraction",
        "uuid" => "uuid:UUID",
        "path" | "pathlike" => "pathlib:Path",
        "file" | "stream" | "textio" => "io:StringIO",
        "pattern" => "re:Pattern",
        "exception" => "builtins:Exception",
        _ => return None,
    }))
}

/// Splits at the separators that lie outside brackets and quotes.
fn split<'a>(text: &'a str, separators: &[&str]) -> Vec<&'a str> {
    let (mut parts, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, letter) in text.char_indices() {
        match letter {
            '\'' | '"' => quoted = !quoted,
            '[' | '(' | '{' if !quoted => depth += 1,
            ']' | ')' | '}' if !quoted => depth -= 1,
            _ if depth == 0 && !quoted && at >= start => {
                if let Some(separator) = separators.iter().find(|separator| text[at..].starts_with(**separator)) {
                    parts.push(text[start..at].trim());
                    start = at + separator.len();
                }
            }
            _ => {}
        }
    }
    parts.push(text[start..].trim());
    parts
}

//! Words for values, steps and results, from which variables and tests are named.

use ecg_evidence::{Access, Action, Operation, Real, Rows, Step, Symbol, TableForm, Value};

pub fn is_class_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// Lower-case ASCII words joined by underscores: `HTTPServer.__len__` gives `http_server_len`.
pub fn snake(name: &str) -> String {
    let letters: Vec<char> = name.chars().collect();
    let mut spaced = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let before = at.checked_sub(1).map(|before| letters[before]);
        let starts_word = letter.is_ascii_uppercase()
            && before
                .is_some_and(|b| b.is_ascii_lowercase() || letters.get(at + 1).is_some_and(char::is_ascii_lowercase));
        spaced.extend(starts_word.then_some(' '));
        spaced.push(if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { ' ' });
    }
    spaced.split_whitespace().collect::<Vec<_>>().join("_")
}

/// The class that calling this symbol makes, going by its name: a class, or a factory on one.
fn made_class(symbol: Symbol) -> Option<String> {
    let is_class = |part: &&str| is_class_name(part) || symbol.module() == "datetime" && !part.starts_with("from");
    symbol.path().rsplit('.').find(is_class).map(snake)
}

/// Whether it is a class, or the `new` of one.
pub fn is_constructor(symbol: Symbol) -> bool {
    symbol.path().trim_end_matches(".new").rsplit('.').next().is_some_and(is_class_name)
}

/// The kind of a value, as a variable's name.
pub fn noun(value: &Value) -> String {
    let noun = match value {
        Value::Bool(_) => "flag",
        Value::Int(_) | Value::Big(_) | Value::Float(_) => "number",
        Value::Text(_) => "text",
        Value::Bytes(_) => "data",
        Value::List(_) | Value::Tuple(_) | Value::Set(_) => "items",
        Value::Map(_) => "mapping",
        Value::Table(table) => match table.form {
            TableForm::Array(_) => "array",
            TableForm::Scalar => "number",
            TableForm::Series => "series",
            TableForm::Frame => "frame",
            TableForm::Labels => "labels",
        },
        Value::Callback(_) | Value::Code(_) => "function",
        Value::Make(step) => {
            let made = result(step, None, false);
            return if made == "result" { verb(step) } else { made };
        }
        Value::Object(object) => return snake(object.class.name()),
        Value::Named(symbol) => {
            return symbol.path().rsplit_once('.').map_or("value".to_owned(), |(class, _)| snake(class));
        }
        Value::Null | Value::Result(_) => "value",
    };
    noun.to_owned()
}

/// The kind of a value, as part of a test's name.
pub fn kind(value: &Value) -> String {
    let kind = match value {
        Value::Null => "none",
        Value::Bool(flag) => return flag.to_string(),
        Value::Named(symbol) if symbol.path() == "undefined" => "undefined",
        Value::Int(_) | Value::Big(_) => "integer",
        Value::Float(_) => "float",
        Value::Bytes(_) => "bytes",
        Value::List(_) => "list",
        Value::Tuple(_) => "tuple",
        Value::Set(_) => "set",
        Value::Map(_) => "dict",
        _ => return noun(value),
    };
    kind.to_owned()
}

/// What is special about a value at the edge of its kind.
pub fn edge(value: &Value) -> Option<String> {
    let words = match value {
        Value::Named(symbol) if symbol.path() == "undefined" => "undefined",
        Value::Null => "none",
        Value::Float(Real(number)) if number.is_nan() => "nan",
        Value::Float(Real(number)) if number.is_infinite() => "infinity",
        Value::Int(_) | Value::Big(_) | Value::Float(_) => match value.as_number()? {
            0.0 => "zero",
            ..0.0 => "negative_number",
            1e15.. => "huge_number",
            _ => return None,
        },
        Value::Text(text) if text.is_empty() => "empty_text",
        Value::Text(text) if text.trim().is_empty() => "blank_text",
        Value::Text(text) if !text.is_ascii() => "non_ascii_text",
        Value::Table(table) if table.rows() == 0 => return Some(format!("empty_{}", kind(value))),
        Value::Table(_) if value.children().contains(&&Value::Null) => "missing_value",
        Value::Bytes(bytes) if bytes.is_empty() => "empty_bytes",
        Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Map(_) if value.children().is_empty() => {
            return Some(format!("empty_{}", kind(value)));
        }
        _ => return None,
    };
    Some(words.to_owned())
}

/// The value itself, if it reads well in a name.
pub fn spelled(value: &Value) -> Option<String> {
    let is_wordy = |text: &str| {
        (3..=20).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphabetic() || " _".contains(c))
    };
    let words = match value {
        Value::Text(text) if is_wordy(text) => snake(text),
        Value::Int(number @ 0..10_000) => number.to_string(),
        Value::Named(symbol) => snake(symbol.name()),
        _ => return None,
    };
    (!words.is_empty()).then_some(words)
}

/// A variable's name for what a step gave, which was `seen` if that is known.
pub fn result(step: &Step, seen: Option<&Value>, is_last: bool) -> String {
    let class = match seen {
        Some(Value::Object(object)) if !is_last && is_class_name(object.class.name()) => {
            Some(snake(object.class.name()))
        }
        _ => None,
    };
    let own = match &step.action {
        Action::Call(symbol) => made_class(*symbol).filter(|_| !is_last || is_constructor(*symbol)),
        Action::StandIn(base) => Some(snake(base.name())),
        Action::Read(name) => Some(snake(name)),
        Action::File => Some("path".to_owned()),
        Action::Operate(Operation::Copy | Operation::DeepCopy) => Some("copied".to_owned()),
        Action::Operate(Operation::Rebuild) => Some("rebuilt".to_owned()),
        Action::Operate(Operation::Reload) => Some("reloaded".to_owned()),
        Action::Operate(Operation::Iterate | Operation::Reverse) => Some("items".to_owned()),
        _ => None,
    };
    own.or(class).filter(|name| !name.is_empty()).unwrap_or_else(|| "result".to_owned())
}

/// What a step does, in a word.
pub fn verb(step: &Step) -> String {
    match &step.action {
        Action::Call(symbol) | Action::StandIn(symbol) => snake(symbol.name()),
        Action::Method(name) | Action::Read(name) => snake(name),
        Action::Write(name) => format!("setting_{}", snake(name)),
        Action::Operate(Operation::Text) => "str".to_owned(),
        Action::Operate(operation) => snake(&format!("{operation:?}")),
        Action::Invoke => "call".to_owned(),
        Action::Check(_) => "check".to_owned(),
        Action::Hold | Action::Amend => "given".to_owned(),
        Action::File => "writing_a_file".to_owned(),
    }
}

pub fn access(access: &Access) -> String {
    match access {
        Access::Attribute(name) => return snake(name),
        Access::Index(_) | Access::Key(_) => "item",
        Access::Length => "length",
        Access::Text => "text",
        Access::Repr => "repr",
        Access::Items | Access::Drain | Access::First(_) => "items",
        Access::Pairs => "contents",
    }
    .to_owned()
}

/// What a test calls one of these rows. Those behind a many-to-many field go by that field.
pub fn row(rows: &Rows) -> String {
    match rows.model.path().strip_suffix(".through") {
        Some(field) => field.split('.').map(snake).collect::<Vec<_>>().join("_"),
        None => snake(rows.model.name()),
    }
}

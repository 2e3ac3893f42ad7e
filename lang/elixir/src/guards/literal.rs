//! Data as Elixir spells it.

use ecg_evidence::{Big, Real, Symbol, Value};

pub fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}

pub fn text(text: &str) -> String {
    let mut spelled = String::from('"');
    for letter in text.chars() {
        match letter {
            '"' | '\\' => spelled.extend(['\\', letter]),
            '{' if spelled.ends_with('#') => spelled.replace_range(spelled.len() - 1.., "\\#{"),
            '\n' => spelled += "\\n",
            '\r' => spelled += "\\r",
            '\t' => spelled += "\\t",
            ' '..='~' => spelled.push(letter),
            // Other scripts hold letters that would join the quote beside them, or turn the line around.
            '\u{c0}'..='\u{24f}' | '\u{391}'..='\u{45f}' | '\u{4e00}'..='\u{9fa5}' if letter.is_alphabetic() => {
                spelled.push(letter)
            }
            ..='\u{ffff}' => spelled += &format!("\\u{:04X}", u32::from(letter)),
            _ => spelled += &format!("\\u{{{:X}}}", u32::from(letter)),
        }
    }
    spelled + "\""
}

/// Whether it needs no quotes after a colon.
fn is_word(name: &str) -> bool {
    let stem = name.strip_suffix(['?', '!']).unwrap_or(name);
    stem.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_')
        && stem.chars().all(|it| it.is_ascii_alphanumeric() || "_@".contains(it))
}

pub fn is_identifier(name: &str) -> bool {
    is_word(name) && !name.contains('@') && !name.starts_with(char::is_uppercase)
}

fn is_alias(name: &str) -> bool {
    let is_part = |part: &str| part.starts_with(char::is_uppercase) && is_word(part) && !part.contains(['@', '?', '!']);
    name.split('.').all(is_part) && name.split('.').next() != Some("Elixir")
}

pub fn atom(name: &str) -> String {
    // Quotes that are not needed give a warning, as they would around an operator.
    let needs_quotes = name.is_empty() || name.contains(|it: char| it == ' ' || it.is_ascii_alphanumeric());
    match name.strip_prefix("Elixir.").filter(|it| is_alias(it)) {
        Some(alias) => alias.to_owned(),
        None if is_word(name) => format!(":{name}"),
        None if needs_quotes && name.is_ascii() && !name.contains('\\') => format!(":{}", text(name)),
        None => format!("String.to_atom({})", text(name)),
    }
}

pub fn module(name: &str) -> String {
    if name.starts_with(char::is_uppercase) { atom(&format!("Elixir.{name}")) } else { atom(name) }
}

/// A function's name, without the arity that a signature has.
pub fn function(symbol: Symbol) -> &'static str {
    let parts = symbol.path().rsplit_once('/').filter(|(_, arity)| arity.parse::<u8>().is_ok());
    parts.map_or(symbol.path(), |(name, _)| name)
}

pub fn call(module_name: &str, name: &str, arguments: &[String]) -> String {
    let (module, arguments) = (module(module_name), arguments.join(", "));
    match is_identifier(name) {
        true => format!("{module}.{name}({arguments})"),
        false => format!("apply({module}, {}, [{arguments}])", atom(name)),
    }
}

fn integer(digits: &str) -> String {
    let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
    let gap = |at: usize| digits.len() > 5 && at > 0 && (digits.len() - at).is_multiple_of(3);
    let spaced = digits.chars().enumerate().flat_map(|(at, digit)| gap(at).then_some('_').into_iter().chain([digit]));
    sign.chars().chain(spaced).collect()
}

pub fn float(number: f64) -> String {
    let spelled = format!("{number:?}");
    if spelled.contains('.') { spelled } else { spelled.replace('e', ".0e") }
}

fn keyword(key: &Value) -> Option<&'static str> {
    key.as_atom().filter(|it| is_identifier(it))
}

/// The module of a struct.
pub fn struct_of(pairs: &[(Value, Value)]) -> Option<&'static str> {
    let (_, name) = pairs.iter().find(|(key, _)| key.as_atom() == Some("__struct__"))?;
    name.as_atom()?.strip_prefix("Elixir.").filter(|it| is_alias(it))
}

fn fields(pairs: &[(&Value, &Value)], other: &mut dyn FnMut(&Value) -> String) -> String {
    let are_keywords = pairs.iter().all(|(key, _)| keyword(key).is_some());
    joined(pairs.iter().map(|(key, item)| match keyword(key).filter(|_| are_keywords) {
        Some(key) => format!("{key}: {}", spell(item, other)),
        None => format!("{} => {}", spell(key, other), spell(item, other)),
    }))
}

/// `other` spells what is not plain data.
pub fn spell(value: &Value, other: &mut dyn FnMut(&Value) -> String) -> String {
    fn as_keyword(item: &Value) -> Option<(&Value, &Value)> {
        let Value::Tuple(parts) = item else { return None };
        if let [key, item] = &parts[..] { keyword(key).map(|_| (key, item)) } else { None }
    }
    let mut all = |items: &[Value]| joined(items.iter().map(|item| spell(item, other)));
    match value {
        Value::Null => "nil".to_owned(),
        Value::Bool(flag) => flag.to_string(),
        Value::Int(number) => integer(&number.to_string()),
        Value::Big(Big(number)) => integer(&number.to_string()),
        Value::Float(Real(number)) => float(*number),
        Value::Text(letters) => text(letters),
        Value::Bytes(bytes) => format!("<<{}>>", joined(bytes.iter().map(u8::to_string))),
        Value::Tuple(items) => format!("{{{}}}", all(items)),
        Value::Set(items) if items.is_empty() => "MapSet.new()".to_owned(),
        Value::Set(items) => format!("MapSet.new([{}])", all(items)),
        Value::List(items) => match items.iter().map(as_keyword).collect::<Option<Vec<_>>>() {
            Some(pairs) => format!("[{}]", fields(&pairs, other)),
            None => format!("[{}]", all(items)),
        },
        Value::Map(pairs) => {
            let name = struct_of(pairs);
            let is_implied =
                |key: &Value| name.is_some() && matches!(key.as_atom(), Some("__struct__" | "__exception__"));
            let shown: Vec<_> = pairs.iter().filter(|(key, _)| !is_implied(key)).map(|(key, it)| (key, it)).collect();
            format!("%{}{{{}}}", name.unwrap_or_default(), fields(&shown, other))
        }
        _ => value.as_atom().map_or_else(|| other(value), atom),
    }
}

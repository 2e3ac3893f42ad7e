//! Names, numbers and text as JavaScript spells them.

use ecg_lang::writing::words::snake;

const KEYWORDS: &str = "arguments await break case catch class const continue debugger default delete do else enum \
    eval export extends false finally for function if implements import in instanceof interface let new null package \
    private protected public return static super switch this throw true try typeof undefined var void while with yield";

pub fn is_name(name: &str) -> bool {
    let is_part = |letter: char| letter.is_ascii_alphanumeric() || "_$".contains(letter);
    name.starts_with(|first: char| !first.is_ascii_digit()) && name.chars().all(is_part)
}

pub fn is_variable(name: &str) -> bool {
    is_name(name) && !KEYWORDS.split(' ').any(|keyword| keyword == name)
}

pub fn camel(name: &str) -> String {
    let capitalised = |(at, word): (usize, &str)| match word.split_at_checked(1) {
        Some((first, rest)) if at > 0 => first.to_uppercase() + rest,
        _ => word.to_owned(),
    };
    snake(name).split('_').enumerate().map(capitalised).collect()
}

pub fn text(text: &str) -> String {
    let quote = if text.matches('"').count() > text.matches('\'').count() { '\'' } else { '"' };
    let mut spelled = String::from(quote);
    for letter in text.chars() {
        match letter {
            '\n' => spelled += "\\n",
            '\r' => spelled += "\\r",
            '\t' => spelled += "\\t",
            _ if letter == quote || letter == '\\' => spelled.extend(['\\', letter]),
            ' '..='~' => spelled.push(letter),
            // Others are invisible, or easily taken for something else.
            '\u{c0}'..='\u{17f}' | '\u{4e00}'..='\u{9fff}' | '\u{1f300}'..='\u{1f64f}' => spelled.push(letter),
            ..='\u{ffff}' => spelled += &format!("\\u{:04x}", u32::from(letter)),
            _ => spelled += &format!("\\u{{{:x}}}", u32::from(letter)),
        }
    }
    spelled.push(quote);
    spelled
}

pub fn number(number: f64) -> String {
    match number.abs() {
        size if size.is_nan() => "NaN".to_owned(),
        f64::INFINITY => if number < 0.0 { "-Infinity" } else { "Infinity" }.to_owned(),
        0.0 | 1e-6..1e21 => number.to_string(),
        _ => format!("{number:e}"),
    }
}

/// In an object literal. Only a computed `__proto__` makes a property.
pub fn key(name: &str) -> String {
    match name {
        "__proto__" => format!("[{}]", text(name)),
        _ if is_name(name) => name.to_owned(),
        _ => text(name),
    }
}

pub fn member(owner: &str, name: &str) -> String {
    if is_name(name) { format!("{owner}.{name}") } else { format!("{owner}[{}]", text(name)) }
}

/// A regular expression that matches this text.
pub fn pattern(words: &str) -> String {
    let escaped = |letter: char| match letter {
        _ if "\\^$.*+?()[]{}|/".contains(letter) => format!("\\{letter}"),
        ' '..='~' => letter.to_string(),
        _ => ".+".to_owned(),
    };
    format!("/{}/", if words.is_empty() { "^".to_owned() } else { words.chars().map(escaped).collect() })
}

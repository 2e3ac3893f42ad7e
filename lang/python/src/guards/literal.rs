//! Numbers, text and bytes as Python literals that lose nothing.

use num_bigint::BigInt;
use num_traits::Signed;

/// Python refuses decimal literals of more than 4,300 digits.
const MOST_DECIMAL_BITS: u64 = 14_000;
/// Two more than the default tolerance of `approx` can tell apart.
const APPROXIMATE_DIGITS: usize = 8;
/// The formatter never breaks a literal, so longer ones are written in pieces.
const LONGEST_LITERAL: usize = 68;
const LONGEST_PIECE: usize = 62;

pub fn integer(number: &BigInt) -> String {
    let sign = if number.is_negative() { "-" } else { "" };
    let size = number.magnitude();
    if size.bits() > MOST_DECIMAL_BITS {
        return format!("{sign}0x{size:X}");
    }
    let digits = size.to_string();
    if digits.len() > 10 && digits.trim_end_matches('0') == "1" {
        return format!("{sign}10**{}", digits.len() - 1);
    }
    if size.bits() > 30 && size.count_ones() == 1 {
        return format!("{sign}2**{}", size.bits() - 1);
    }
    if !(7..=30).contains(&digits.len()) {
        return format!("{sign}{digits}");
    }
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    format!("{sign}{}", groups.join("_"))
}

pub fn float(number: f64) -> String {
    if number.is_finite() { format!("{number:?}") } else { format!("float(\"{}\")", number.to_string().to_lowercase()) }
}

/// A short float to compare approximately, if this one has the many digits of a computed result.
pub fn shortened(number: f64) -> Option<f64> {
    let short: f64 = format!("{number:.*e}", APPROXIMATE_DIGITS - 1).parse().ok()?;
    (short.is_finite() && short != number).then_some(short)
}

/// With `wrap`, long text is a parenthesised run of literals.
pub fn text(text: &str, wrap: bool) -> String {
    quoted("", text.chars().collect(), wrap, |letter| match u32::from(letter) {
        _ if is_legible(letter) => letter.to_string(),
        code @ ..0x100 => format!("\\x{code:02x}"),
        code @ ..0x1_0000 => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    })
}

pub fn bytes(bytes: &[u8], wrap: bool) -> String {
    quoted("b", bytes.iter().copied().map(char::from).collect(), wrap, |byte| format!("\\x{:02x}", u32::from(byte)))
}

/// Beyond ASCII, only what shows as itself and looks like nothing else.
fn is_legible(letter: char) -> bool {
    let known = matches!(letter, '£' | '¥' | '€' | '°' | 'À'..='ž' | '\u{4e00}'..='\u{9fa5}');
    known && !"×İıĲĳĸĿŀŉ一丨丶丿".contains(letter)
}

fn quoted(prefix: &str, letters: Vec<char>, wrap: bool, beyond_ascii: impl Fn(char) -> String) -> String {
    let count = |quote| letters.iter().filter(|letter| **letter == quote).count();
    let quote = if count('"') > count('\'') { '\'' } else { '"' };
    let spell = |letter: &char| match *letter {
        '\n' => "\\n".to_owned(),
        '\r' => "\\r".to_owned(),
        '\t' => "\\t".to_owned(),
        letter if letter == '\\' || letter == quote => format!("\\{letter}"),
        letter @ ' '..='~' => letter.to_string(),
        letter => beyond_ascii(letter),
    };
    let spelled: Vec<String> = letters.iter().map(spell).collect();
    let literal = |piece: &[String]| format!("{prefix}{quote}{}{quote}", piece.concat());
    if !wrap || spelled.concat().len() <= LONGEST_LITERAL {
        return literal(&spelled);
    }
    let mut pieces = Vec::new();
    let mut rest = spelled.as_slice();
    while !rest.is_empty() {
        let (piece, after) = rest.split_at(piece_length(rest));
        pieces.push(literal(piece));
        rest = after;
    }
    format!("({})", pieces.join(" "))
}

/// A piece ends with its line, or else at the last space that fits.
fn piece_length(spelled: &[String]) -> usize {
    let mut width = 0;
    let fits = |letter: &&String| {
        width += letter.len();
        width <= LONGEST_PIECE
    };
    let fitting = &spelled[..spelled.iter().take_while(fits).count()];
    let line_end = fitting.iter().position(|letter| letter == "\\n");
    let space = || fitting.iter().rposition(|letter| letter == " ").filter(|_| fitting.len() < spelled.len());
    line_end.or_else(space).map_or(fitting.len(), |last| last + 1)
}

/// Whether `name` can stand in source as it is. Python normalises other letters, which could change the name.
pub fn is_plain_name(name: &str) -> bool {
    name.is_ascii() && name != "__debug__" && ruff_python_stdlib::identifiers::is_identifier(name)
}

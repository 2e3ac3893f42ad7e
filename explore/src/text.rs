//! Fresh and varied text, built from what the code is known to look for.

use std::ops::Range;

use ecg_evidence::Value;

use crate::Generator;
use crate::dictionary::pick;

const LONGEST: usize = 1200;
const WORDS: &[&str] = &["a", "b", "c", "a", "b", "x", "ab", "abc", "foo", "bar", "name", "key", "Hello", "test", "A"];
/// Formats that code everywhere takes as text.
#[rustfmt::skip]
const FORMS: &[&str] = &[
    "hello world", "Hello World", "foo_bar", "fooBar", "foo-bar", "FOO", "0", "1", "42", "-1", "1.5", "1,000", "1e3",
    "1.2.3", "2020-01-15", "2020-01-15T10:30:00", "10:30", "user@example.com", "https://example.com/a?b=1", "example.com",
    "192.0.2.1", "2001:db8::1", "a/b.txt", "a,b,c", "a=1", "a: b", "a.b", "[1, 2]", "{\"a\": 1}", "<a>b</a>", "'a'", "\"a\"",
    "(a)", "true", "utf-8", "en", "%s", "{}", " a ", "a\nb", "a\n\nb\n", "café", "123e4567-e89b-12d3-a456-426614174000",
];
const SEPARATORS: &[&str] =
    &["", "", "", " ", " ", " ", "\n", "\n", ",", ".", "-", ":", "_", "/", "=", "\n  ", "\n    "];
const ODD: &[char] =
    &['\t', '\r', '\0', 'é', 'ß', 'İ', '²', '٣', '中', '😀', '\u{a0}', '\u{301}', '\u{2028}', '\u{1b}'];

impl Generator<'_> {
    fn letter(&mut self) -> char {
        match self.rng.u8(..32) {
            0..=7 => self.rng.char('a'..='e'),
            8..=10 => self.rng.alphabetic(),
            11..=16 => self.rng.digit(10),
            17..=19 => ' ',
            20..=21 => '\n',
            22 => *pick(&mut self.rng, ODD),
            _ => char::from(*pick(&mut self.rng, br##"!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~"##)),
        }
    }

    fn matching(&mut self) -> Option<String> {
        let local = self.local.patterns.pick(&mut self.rng).filter(|_| self.rng.u8(..4) > 0);
        let pattern = local.or_else(|| self.shared.patterns.pick(&mut self.rng))?;
        self.patterns.sample(pattern, &mut self.rng)
    }

    fn token(&mut self) -> String {
        let found = match self.rng.u8(..16) {
            0..=4 => self.local.texts.pick(&mut self.rng).cloned(),
            5..=7 => self.shared.texts.pick(&mut self.rng).cloned(),
            8..=9 => self.matching(),
            10 => self.integer(None, None).as_integer().map(|number| number.to_string()),
            11..=12 => Some(self.letter().to_string()),
            _ => None,
        };
        found.unwrap_or_else(|| (*pick(&mut self.rng, WORDS)).to_owned())
    }

    /// Text that has been through the code: an accepted input, an output, or a piece of the docs.
    fn real_text(&mut self) -> Option<String> {
        let samples = &self.index.catalog.samples;
        if samples.is_empty() || self.rng.u8(..3) > 0 {
            return self.real.pick(&mut self.rng).cloned();
        }
        let sample = pick(&mut self.rng, samples);
        if sample.len() < LONGEST / 2 && self.rng.bool() {
            return Some(sample.clone());
        }
        let lines: Vec<&str> = sample.split_inclusive('\n').collect();
        let first = self.rng.usize(..lines.len().max(1));
        Some(lines.iter().skip(first).take(self.rng.usize(1..6)).copied().collect())
    }

    pub(crate) fn text(&mut self) -> String {
        let found = match self.rng.u8(..24) {
            0 => Some(String::new()),
            1..=3 => Some((*pick(&mut self.rng, FORMS)).to_owned()),
            4..=6 => self.matching(),
            7..=9 => self.real_text(),
            10..=11 => Some((0..self.rng.usize(1..8)).map(|_| self.letter()).collect()),
            12 => {
                let alphabet = *pick(&mut self.rng, &["ab", "abc", "0123456789", "0123456789ABCDEF", "ABCXYZ019"]);
                Some(
                    (0..self.rng.usize(2..18)).map(|_| char::from(*pick(&mut self.rng, alphabet.as_bytes()))).collect(),
                )
            }
            13..=15 => {
                let (mut text, mut separator) = (self.token(), *pick(&mut self.rng, SEPARATORS));
                for _ in 0..self.rng.usize(1..5) {
                    text = text + separator + &self.token();
                    if self.rng.bool() {
                        separator = *pick(&mut self.rng, SEPARATORS);
                    }
                }
                Some(text)
            }
            16..=18 => Some((*pick(&mut self.rng, WORDS)).to_owned()),
            _ => None,
        };
        found.unwrap_or_else(|| self.token())
    }

    pub(crate) fn key(&mut self) -> Value {
        let known = self.local.texts.pick(&mut self.rng).filter(|_| self.rng.u8(..3) == 0);
        Value::text(known.map_or(*pick(&mut self.rng, WORDS), String::as_str))
    }

    pub(crate) fn place(&mut self, text: &str) -> usize {
        match self.rng.u8(..8) {
            0 => 0,
            1..=2 => text.len(),
            _ => text.floor_char_boundary(self.rng.usize(..=text.len())),
        }
    }

    /// A letter, a word, a line or a stretch.
    fn piece(&mut self, text: &str) -> Range<usize> {
        let at = text.floor_char_boundary(self.rng.usize(..text.len().max(1)));
        let around = |inside: &dyn Fn(char) -> bool| {
            text[..at].trim_end_matches(inside).len()..text.len() - text[at..].trim_start_matches(inside).len()
        };
        let piece = match self.rng.u8(..8) {
            0..=2 => at..at,
            3..=4 => around(&|letter| letter.is_alphanumeric()),
            5 if text.contains('\n') => {
                let line = around(&|letter| letter != '\n');
                line.start..(line.end + 1).min(text.len())
            }
            _ => at..text.ceil_char_boundary((at + self.rng.usize(1..=text.len() / 2 + 2)).min(text.len())),
        };
        if piece.is_empty() { at..text.ceil_char_boundary((at + 1).min(text.len())) } else { piece }
    }

    pub(crate) fn vary_text(&mut self, text: &mut String) {
        let (at, piece) = (self.place(text), self.piece(text));
        match self.rng.u8(..24) {
            0..=3 => text.replace_range(piece, ""),
            4..=5 => text.insert(at, self.letter()),
            6..=7 => text.replace_range(piece, self.letter().encode_utf8(&mut [0; 4])),
            8..=10 => text.insert_str(at, &self.token()),
            11..=12 => text.replace_range(piece, &self.token()),
            13 => *text = format!("{text}{}{}", pick(&mut self.rng, SEPARATORS), self.token()),
            14 => {
                // A long run of one short piece, with a wrong end, is what makes a pattern backtrack.
                if piece.len() <= 3 && text.len() < 40 && self.rng.u32(..16 * 1024) < self.boldness {
                    return text.insert_str(piece.end, &(text[piece.clone()].repeat(36) + "!"));
                }
                let copy = text[piece.clone()].repeat(*pick(&mut self.rng, &[1, 1, 1, 2, 3]));
                text.insert_str(if self.rng.bool() { piece.start } else { at }, &copy);
            }
            15 => drop(if self.rng.u8(..3) > 0 { text.drain(at..) } else { text.drain(..at) }),
            16..=17 => {
                let other = self.real_text().unwrap_or_else(|| self.text());
                let part = self.piece(&other);
                match self.rng.u8(..4) {
                    0 => text.replace_range(at.., &other[part.start..]),
                    1 => text.replace_range(piece, &other[part]),
                    2 => text.insert_str(at, &other),
                    _ => *text = format!("{text}{}{other}", pick(&mut self.rng, SEPARATORS)),
                }
            }
            18 => {
                let part = &text[piece.clone()];
                let changed =
                    if part.chars().any(char::is_lowercase) { part.to_uppercase() } else { part.to_lowercase() };
                text.replace_range(piece, &changed);
            }
            19..=20 => self.vary_number_in(text, piece.start),
            21 => {
                let (open, close) =
                    *pick(&mut self.rng, &[('(', ')'), ('[', ']'), ('{', '}'), ('"', '"'), ('\'', '\''), (' ', ' ')]);
                let piece = if self.rng.bool() { piece } else { 0..text.len() };
                text.insert(piece.end, close);
                text.insert(piece.start, open);
            }
            22 => {
                // Line-based formats nest by what their lines start with.
                let start = text[..at].rfind('\n').map_or(0, |end| end + 1);
                let prefix = if self.rng.bool() { " ".repeat(self.rng.usize(1..=4)) } else { self.token() + " " };
                text.insert_str(start, &prefix);
            }
            _ => text.insert_str(at, pick::<&str>(&mut self.rng, SEPARATORS)),
        }
        text.truncate(text.floor_char_boundary(LONGEST));
    }

    fn vary_number_in(&mut self, text: &mut String, from: usize) {
        let is_digit = |letter: char| letter.is_ascii_digit();
        let Some(start) = text[from..].find(is_digit).map(|at| at + from).or_else(|| text.find(is_digit)) else {
            return text.insert(from, self.rng.digit(10));
        };
        let digits = start..text.len() - text[start..].trim_start_matches(is_digit).len();
        let number = self.vary_integer(&Value::Int(text[digits.clone()].parse().unwrap_or(0)), None, None);
        let number = number.as_integer().unwrap_or_default();
        let width = digits.len();
        let new = match self.rng.u8(..6) {
            0 => format!("{}.0", &text[digits.clone()]),
            1 => self.rng.digit(10).to_string() + &text[digits.start + 1..digits.end],
            2..=3 => format!("{number:0width$}"),
            _ => number.to_string(),
        };
        text.replace_range(digits, &new);
    }

    pub(crate) fn vary_bytes(&mut self, bytes: &mut Vec<u8>) {
        if let Ok(mut text) = String::from_utf8(bytes.clone())
            && self.rng.u8(..3) > 0
        {
            self.vary_text(&mut text);
            *bytes = text.into_bytes();
            return;
        }
        let at = self.rng.usize(..=bytes.len());
        let end = (at + self.rng.usize(0..2)).min(bytes.len());
        let known = self.local.others.pick(&mut self.rng).or_else(|| self.shared.others.pick(&mut self.rng));
        let new = match (known, self.rng.u8(..5)) {
            (Some(Value::Bytes(known)), 0..=1) => known.clone(),
            (_, 2) => Vec::new(),
            (_, 3) => vec![*pick(&mut self.rng, &[0, 1, 0x7f, 0x80, 0xe9, 0xff])],
            _ => vec![self.rng.u8(..)],
        };
        bytes.splice(at..end, new);
    }
}

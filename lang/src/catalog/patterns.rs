//! Regular expressions of the usual backtracking kind, in the `regex` crate's syntax.
//!
//! Patterns only suggest text, so what has no equivalent is dropped: look-arounds, back-references, conditions.

const IGNORECASE: u32 = 2;
const MULTILINE: u32 = 8;
const DOTALL: u32 = 16;
const VERBOSE: u32 = 64;
const LONGEST: usize = 4000;

/// The value of a flag, by its letter or its name in capitals.
pub fn flag(name: &str) -> u32 {
    match name {
        "I" | "IGNORECASE" => IGNORECASE,
        "M" | "MULTILINE" => MULTILINE,
        "S" | "DOTALL" => DOTALL,
        "X" | "VERBOSE" => VERBOSE,
        _ => 0,
    }
}

pub fn translate(pattern: &str, flags: u32) -> Option<String> {
    let mut translator = Translator { rest: pattern, flags };
    let body = translator.group(0)?;
    let letters = [(IGNORECASE, 'i'), (MULTILINE, 'm'), (DOTALL, 's')];
    let letters: String = letters.iter().filter(|(flag, _)| translator.flags & flag != 0).map(|flag| flag.1).collect();
    let whole = if letters.is_empty() { body.clone() } else { format!("(?{letters}){body}") };
    // Syntax only: resolving Unicode classes would cost more than the rest of the catalog.
    let valid = || regex_syntax::ast::parse::Parser::new().parse(&whole).is_ok();
    (!body.is_empty() && body.len() <= LONGEST && valid()).then_some(whole)
}

struct Translator<'a> {
    rest: &'a str,
    flags: u32,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let letter = self.rest.chars().next()?;
        self.rest = &self.rest[letter.len_utf8()..];
        Some(letter)
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn until(&mut self, end: char) -> &'a str {
        let (taken, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        self.rest = rest;
        taken
    }

    fn take(&mut self, most: usize, test: impl Fn(char) -> bool) -> &'a str {
        let length = self.rest.chars().take(most).take_while(|letter| test(*letter)).count();
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    /// Up to the end of the group that is open, or of the pattern at depth 0.
    fn group(&mut self, depth: u32) -> Option<String> {
        let mut out = String::new();
        while let Some(letter) = self.next() {
            let verbose = self.flags & VERBOSE != 0;
            match letter {
                ')' => return (depth > 0).then_some(out),
                '(' if depth < 60 => out += &self.opening(depth + 1)?,
                '(' => return None,
                '[' => out += &self.class()?,
                '\\' => out += &self.escape(false)?,
                '#' if verbose => drop(self.until('\n')),
                space if verbose && space.is_ascii_whitespace() => {}
                '{' => out += &self.braces(),
                '*' | '+' | '?' => {
                    self.eat("+");
                    out.push(letter);
                }
                '}' | ']' => out += &escaped(letter),
                _ => out.push(letter),
            }
        }
        (depth == 0).then_some(out)
    }

    fn opening(&mut self, depth: u32) -> Option<String> {
        if ["?=", "?!", "?<=", "?<!", "?P="].iter().any(|start| self.eat(start)) {
            return self.group(depth).map(|_| "(?:)".to_owned());
        } else if self.eat("?#") {
            self.until(')');
            return Some(String::new());
        } else if self.eat("?P<") {
            self.until('>');
        } else if self.eat("?(") {
            self.until(')');
            return Some(format!("(?:{})?", self.group(depth)?));
        } else if self.eat("?") {
            let letters = self.take(12, |letter| letter.is_ascii_alphabetic() || letter == '-');
            let set = letters.split('-').next().unwrap_or_default();
            self.flags |= set.chars().map(|letter| flag(&letter.to_uppercase().to_string())).sum::<u32>();
            return if self.next()? == ')' { Some(String::new()) } else { Some(format!("(?:{})", self.group(depth)?)) };
        }
        Some(format!("({})", self.group(depth)?))
    }

    /// A brace that opens no count is a plain character.
    fn braces(&mut self) -> String {
        let inside = self.rest.split_once('}').map(|(inside, _)| inside).unwrap_or_default();
        if inside.is_empty() || !inside.splitn(2, ',').all(|count| count.bytes().all(|byte| byte.is_ascii_digit())) {
            return escaped('{');
        }
        self.until('}');
        self.eat("+");
        format!("{{{}{inside}}}", if inside.starts_with(',') { "0" } else { "" })
    }

    fn class(&mut self) -> Option<String> {
        let mut out = String::from(if self.eat("^") { "[^" } else { "[" });
        let start = out.len();
        while out.len() == start || !self.eat("]") {
            let low = self.member()?;
            out += &low;
            if !self.rest.starts_with("-]") && !is_category(&low) && self.eat("-") {
                let high = self.member()?;
                out += if is_category(&high) { r"\-" } else { "-" };
                out += &high;
            }
        }
        Some(out + "]")
    }

    fn member(&mut self) -> Option<String> {
        match self.next()? {
            '\\' => self.escape(true),
            letter => Some(escaped(letter)),
        }
    }

    fn escape(&mut self, in_class: bool) -> Option<String> {
        // A surrogate cannot stand in text here, so a range that ends at one ends just before.
        let coded = |code: u32| escaped(char::from_u32(code).unwrap_or('\u{d7ff}'));
        let is_octal = |letter: char| letter.is_digit(8);
        if self.rest.starts_with('0') || self.rest.chars().take(3).filter(|letter| is_octal(*letter)).count() == 3 {
            return u32::from_str_radix(self.take(3, is_octal), 8).ok().map(coded);
        }
        Some(match self.next()? {
            'b' if in_class => coded(8),
            kind @ ('p' | 'P') if self.eat("{") => format!("\\{kind}{{{}}}", self.until('}')),
            'Z' | 'z' => r"\z".to_owned(),
            '1'..='9' => {
                self.take(1, |letter| letter.is_ascii_digit());
                if in_class { coded(1) } else { "(?:)".to_owned() }
            }
            kind @ ('x' | 'u' | 'U') => {
                let digits = [('x', 2), ('u', 4), ('U', 8)].into_iter().find(|(letter, _)| *letter == kind)?.1;
                coded(u32::from_str_radix(self.take(digits, |letter| letter.is_ascii_hexdigit()), 16).ok()?)
            }
            letter if "AbBdDsSwWafnrtv".contains(letter) => format!("\\{letter}"),
            letter if letter.is_ascii_alphabetic() => return None,
            letter => escaped(letter),
        })
    }
}

fn is_category(member: &str) -> bool {
    matches!(member.get(..2), Some(r"\d" | r"\D" | r"\s" | r"\S" | r"\w" | r"\W" | r"\p" | r"\P"))
}

fn escaped(letter: char) -> String {
    regex::escape(letter.encode_utf8(&mut [0; 4]))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn foreign_syntax_is_rewritten_or_dropped() {
        let table = [
            (r"(?P<year>\d{4})\Z", 0, r"(\d{4})\z"),
            ("a b  # comment (\n [ #]c", VERBOSE | IGNORECASE, r"(?i)ab[ \#]c"),
            (r"(?<![0-9])x(?=y(z))", 0, "(?:)x(?:)"),
            (r"(?x) a{,3} {name} \< \ ", 0, r"a{0,3}\{name\}< "),
            (r"[]\w-.[&&a-z-]", 0, r"[\]\w\-\.\[\&\&a-z\-]"),
            (r#"(['"]).*+\1\101"#, 0, r#"(['"]).*(?:)A"#),
        ];
        for (pattern, flags, expected) in table {
            assert_eq!(translate(pattern, flags).as_deref(), Some(expected), "{pattern}");
        }
        assert_eq!(translate("(unclosed", 0), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn whatever_is_translated_is_a_valid_pattern(pattern in r"[\\()\[\]{}?*+|^$<>=!,#P0-3a-dxé -]{0,12}") {
            if let Some(translated) = translate(&pattern, 0) {
                prop_assert!(regex_syntax::parse(&translated).is_ok(), "{translated}");
            }
        }
    }
}

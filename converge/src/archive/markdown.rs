//! Markdown in which text from the code under test stays text.

use std::fmt::Write;

/// A document, built block by block.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// `markdown` must be made of this module's [`prose`] and [`code`], and of our own words.
    pub fn block(&mut self, markdown: impl AsRef<str>) -> &mut Self {
        let gap = if self.0.is_empty() { "" } else { "\n" };
        let _ = writeln!(self.0, "{gap}{}", markdown.as_ref());
        self
    }

    pub fn section(&mut self, heading: &str) -> &mut Self {
        self.block(format!("## {heading}"))
    }

    pub fn list(&mut self, items: impl IntoIterator<Item = String>) -> &mut Self {
        let lines: Vec<String> = items.into_iter().map(|item| format!("- {item}")).collect();
        if lines.is_empty() { self } else { self.block(lines.join("\n")) }
    }

    pub fn fenced(&mut self, language: &str, text: &str) -> &mut Self {
        let fence = "`".repeat(longest_ticks(text).max(2) + 1);
        self.block(format!("{fence}{language}\n{}{fence}", lines(text)))
    }

    pub fn finish(self) -> String {
        self.0
    }
}

/// One line, with an escape in place of whatever would steer a terminal or reorder the text around it.
pub fn printable(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for letter in text.chars() {
        if letter.is_control() || matches!(letter, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(letter.escape_default());
        } else {
            line.push(letter);
        }
    }
    line
}

/// Printable lines, each with its line end. Tabs stay, because they may be the code's indentation.
pub fn lines(text: &str) -> String {
    text.lines().map(|line| line.split('\t').map(printable).collect::<Vec<_>>().join("\t") + "\n").collect()
}

pub fn code(text: &str) -> String {
    let text = printable(text);
    let ticks = "`".repeat(longest_ticks(&text) + 1);
    let pad = if text.is_empty() || text.starts_with(['`', ' ']) || text.ends_with(['`', ' ']) { " " } else { "" };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

/// A sentence. Pairs of backticks in it mark code, and nothing else has a meaning.
pub fn prose(text: &str) -> String {
    let text = printable(text.trim());
    let parts: Vec<&str> = text.split('`').collect();
    let paired = parts.len() % 2 == 1 && !text.contains("``");
    let mut markdown = if paired {
        let part = |(index, part): (usize, &&str)| if index % 2 == 1 { code(part) } else { escaped(part) };
        parts.iter().enumerate().map(part).collect()
    } else {
        escaped(&text)
    };
    // At the start of a line, these would open a list.
    let digits = markdown.bytes().take_while(u8::is_ascii_digit).count();
    if markdown[digits..].starts_with(if digits == 0 { ['-', '+'] } else { ['.', ')'] }) {
        markdown.insert(digits, '\\');
    }
    markdown
}

fn escaped(text: &str) -> String {
    let letters: Vec<char> = text.chars().collect();
    let mut markdown = String::new();
    for (at, letter) in letters.iter().enumerate() {
        let in_word = || {
            at > 0
                && letters[at - 1].is_alphanumeric()
                && letters.get(at + 1).is_some_and(|next| next.is_alphanumeric())
        };
        if "\\`*[]<>&#~|$".contains(*letter) || *letter == '_' && !in_word() {
            markdown.push('\\');
        }
        markdown.push(*letter);
    }
    markdown
}

fn longest_ticks(text: &str) -> usize {
    text.split(|letter| letter != '`').map(str::len).max().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// The text that a reader sees. It panics at any structure but one paragraph or one block of code.
    fn rendered(markdown: &str) -> String {
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_MATH;
        let events = Parser::new_ext(markdown, options).enumerate().map(|(index, event)| match event {
            Event::Text(text) | Event::Code(text) => text.into_string(),
            Event::Start(Tag::Paragraph | Tag::CodeBlock(_)) if index == 0 => String::new(),
            Event::End(_) => String::new(),
            other => panic!("{other:?} in {markdown:?}"),
        });
        events.collect()
    }

    fn hostile() -> impl Strategy<Value = String> {
        let marks = "`|``|```|*|_|a|b_c| |\n|\r|\t|<b>|[x](y)|&lt;|\\|#|-|+|1|.|)|>|~~|$|!|=|\x1b|\u{202e}|é|    ";
        prop::collection::vec(prop::sample::select(Vec::from_iter(marks.split('|'))), 0..10)
            .prop_map(|marks| marks.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn text_stays_text(text in hostile()) {
            let bare = |text: &str| text.replace(['`', ' '], "");
            prop_assert_eq!(bare(&rendered(&prose(&text))), bare(&printable(text.trim())));
            prop_assert_eq!(rendered(&code(&text)).trim().to_owned(), printable(&text).trim().to_owned());

            let mut page = Page::default();
            page.fenced("text", &text);
            prop_assert_eq!(rendered(&page.finish()), lines(&text));
        }
    }
}

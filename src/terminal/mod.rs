//! All that reaches the terminal goes through here, so no text from the code under test can steer it.
//!
//! Data goes to stdout and the rest to stderr. Colour only repeats what the words say.

pub mod card;
pub mod change;
pub mod check;
pub mod finding;
pub mod inject;
pub mod interface;
pub mod progress;
pub mod prove;
pub mod targets;
pub mod vet;

use std::fmt::Write as _;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anstyle::{AnsiColor, Style};
use ecg_converge::archive::printable;
use serde::Serialize;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Padding};
use textwrap::core::display_width;
use textwrap::{Options, WordSplitter};

use crate::failure::{Exit, Failure, Result};

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARY: Style = AnsiColor::Yellow.on_default().bold();
pub const GOOD: Style = AnsiColor::Green.on_default().bold();

/// The first error on stdout, other than a reader that has seen enough.
static UNDELIVERED: OnceLock<io::Error> = OnceLock::new();

/// Lines to print together.
#[derive(Default)]
pub struct Text(String);

impl Text {
    /// One line, never wrapped.
    pub fn line(&mut self, style: Style, text: &str) -> &mut Self {
        self.parts(&[(style, text)])
    }

    pub fn parts(&mut self, parts: &[(Style, &str)]) -> &mut Self {
        for (style, text) in parts {
            let _ = write!(self.0, "{style}{}{style:#}", printable(&text.replace('\t', "    ")));
        }
        self.0.push('\n');
        self
    }

    /// Sentences after a label, wrapped to the terminal. A line of `text` that is indented is code, and stays whole.
    pub fn labelled(&mut self, style: Style, label: &str, text: &str) -> &mut Self {
        let indent = " ".repeat(display_width(label));
        let options = wrapping(width().saturating_sub(indent.len()).max(20));
        let mut margin = label;
        for line in text.trim_end().split('\n').map(|line| printable(&line.trim_end().replace('\t', "    "))) {
            let pieces =
                if line.starts_with("    ") { vec![line.as_str().into()] } else { textwrap::wrap(&line, &options) };
            for piece in pieces {
                self.parts(&[(style, if piece.is_empty() { margin.trim_end() } else { margin }), (PLAIN, &piece)]);
                margin = &indent;
            }
        }
        self
    }

    pub fn paragraph(&mut self, text: &str) -> &mut Self {
        self.labelled(PLAIN, "", text)
    }

    pub fn heading(&mut self, text: &str) -> &mut Self {
        for line in textwrap::wrap(&printable(text), wrapping(width())) {
            self.line(STRONG, &line);
        }
        self
    }

    /// A command to type, kept on one line so that it can be copied.
    pub fn next(&mut self, command: &str) -> &mut Self {
        self.parts(&[(PLAIN, "next: "), (STRONG, command)])
    }

    /// Aligned columns. Those from `numbers` on are aligned to the right.
    pub fn table(&mut self, rows: Vec<(Style, Vec<String>)>, numbers: usize) -> &mut Self {
        let cells = rows.iter().map(|(_, row)| row.iter().map(|cell| printable(cell)));
        let mut table = Builder::from_iter(cells).build();
        table.with(tabled::settings::Style::empty()).with(Padding::new(0, 2, 0, 0));
        table.modify(Columns::new(numbers..), Alignment::right());
        for ((style, _), line) in rows.iter().zip(table.to_string().lines()) {
            self.line(*style, line.trim_end());
        }
        self
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) -> &mut Self {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self
    }

    pub fn print(&self) {
        deliver(anstream::stdout().lock(), &self.0);
    }

    pub fn eprint(&self) {
        // With stderr gone there is nowhere to say so.
        let _ = anstream::stderr().lock().write_all(self.0.as_bytes());
    }

    #[cfg(test)]
    pub fn plain(&self) -> String {
        anstream::adapter::strip_str(&self.0).to_string()
    }
}

/// Names and paths stay whole, so that they can be copied.
fn wrapping(columns: usize) -> Options<'static> {
    Options::new(columns).break_words(false).word_splitter(WordSplitter::NoHyphenation)
}

pub fn print_json(data: &impl Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(data)
        .map_err(|error| Failure::new(Exit::Broken, "cannot write the result as JSON").cause(error))?;
    // JSON leaves the control characters beyond ASCII as they are.
    let mut escaped = String::with_capacity(json.len() + 1);
    for letter in json.chars() {
        if letter > '~' && printable(&letter.to_string()).starts_with('\\') {
            let _ = write!(escaped, "\\u{:04x}", u32::from(letter));
        } else {
            escaped.push(letter);
        }
    }
    deliver(io::stdout().lock(), &(escaped + "\n"));
    Ok(())
}

/// Text that holds nothing of the project's, as it is.
pub fn print_own(text: &str) {
    deliver(io::stdout().lock(), text);
}

fn deliver(mut stdout: impl Write, text: &str) {
    if let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
        && error.kind() != ErrorKind::BrokenPipe
    {
        let _ = UNDELIVERED.set(error);
    }
}

/// Fails if output was lost, as on a full disk. The work goes on until then, because its evidence is kept.
pub fn delivered() -> Result<()> {
    UNDELIVERED.get().map_or(Ok(()), |error| Err(Failure::new(Exit::Broken, "cannot write to stdout").cause(error)))
}

/// Columns to fill: the terminal's within reason, and 80 in a file or a pipe.
pub fn width() -> usize {
    static WIDTH: OnceLock<usize> = OnceLock::new();
    let terminal = || terminal_size::terminal_size_of(io::stdout()).filter(|_| !cfg!(test));
    *WIDTH.get_or_init(|| terminal().map_or(80, |(columns, _)| usize::from(columns.0).clamp(60, 120)))
}

/// At most `most` columns of a text, with dots in place of its middle.
pub fn clip(text: &str, most: usize) -> String {
    let text = printable(text);
    if display_width(&text) <= most {
        return text;
    }
    let fitting = |letters: &mut dyn Iterator<Item = char>, mut room: usize| -> Vec<char> {
        let fits =
            |letter: &char| room.checked_sub(display_width(&letter.to_string())).map(|left| room = left).is_some();
        letters.take_while(fits).collect()
    };
    let room = most.saturating_sub(3);
    let (head, tail) = (fitting(&mut text.chars(), room - room / 2), fitting(&mut text.chars().rev(), room / 2));
    head.into_iter().chain("...".chars()).chain(tail.into_iter().rev()).collect()
}

/// The first few names, and how many follow.
pub fn some_of(names: &[String]) -> String {
    const MOST: usize = 6;
    match names.split_at_checked(MOST) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

/// `1 bug`, `12,000 cases`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{} {noun}{}", indicatif::HumanCount(number), if number == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn no_control_character_gets_through(letters: Vec<char>, most in 3..40usize) {
            let theirs: String = letters.into_iter().collect();
            let mut text = Text::default();
            text.line(PLAIN, &theirs).paragraph(&theirs).table(vec![(PLAIN, vec![theirs.clone(); 2])], 1);
            let steers = |letter: char| letter.is_control() && letter != '\n' || letter == '\u{202e}';
            prop_assert!(!text.0.contains(steers));
            prop_assert!(display_width(&clip(&theirs, most)) <= most);
        }
    }
}

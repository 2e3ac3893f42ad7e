//! A package's own Markdown, section by section, so that the page says what `ecg show` says.

use ecg_converge::archive::lines;
use maud::{Markup, html};

use super::{diagram, text};
pub use crate::markdown::Block;
use crate::markdown::{Part, parts};

/// The sections that have not been shown yet, by their headings.
pub struct Sections(Vec<(String, Vec<Block>)>);

impl Sections {
    /// What comes before the first section is under the empty heading.
    pub fn of(markdown: &str) -> Self {
        let (mut sections, mut heading, mut blocks) = (Vec::new(), String::new(), Vec::new());
        for part in parts(markdown) {
            match part {
                Part::Title(_) => {}
                Part::Heading(next) => {
                    sections.push((std::mem::replace(&mut heading, next), std::mem::take(&mut blocks)))
                }
                Part::Block(block) => blocks.push(block),
            }
        }
        sections.push((heading, blocks));
        Self(sections)
    }

    pub fn take(&mut self, heading: &str) -> Vec<Block> {
        self.0.extract_if(.., |section| section.0 == heading).flat_map(|section| section.1).collect()
    }

    /// That section under its heading, if there is one.
    pub fn show(&mut self, heading: &str) -> Markup {
        let blocks = self.take(heading);
        html! { @if !blocks.is_empty() { h2 { (heading) } (render(&blocks)) } }
    }

    /// A card for each section that is left.
    pub fn rest(self) -> Markup {
        html! {
            @for (heading, blocks) in self.0.iter().filter(|section| !section.0.is_empty()) {
                section.card { h2 { (text::prose(heading)) } (render(blocks)) }
            }
        }
    }
}

pub fn render(blocks: &[Block]) -> Markup {
    // The page shows the package's other files itself.
    let is_pointer = |words: &str| words.starts_with("traces/") || words.starts_with("counterexamples/");
    html! {
        @for block in blocks {
            @match block {
                Block::Paragraph(words) => @if !is_pointer(words) { p { (text::prose(&words.replace(" in reproduce.md", ""))) } },
                Block::List(items) => ul { @for item in items { li { (text::prose(item)) } } },
                Block::Code { language, text } => (code(language, text)),
            }
        }
    }
}

pub fn code(language: &str, text: &str) -> Markup {
    if language == "mermaid" {
        return diagram::render(text);
    }
    let class = |line: &str| match (language, line.chars().next()) {
        ("diff", Some('-')) if !line.starts_with("--- ") => Some("removed"),
        ("diff", Some('+')) if !line.starts_with("+++ ") => Some("added"),
        ("text", Some('>')) => Some("removed"),
        _ => None,
    };
    html! {
        pre.marked tabindex="0" { code { @for line in lines(&text::bounded(text)).lines() { span class=[class(line)] { (line) "\n" } } } }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn foreign_markdown_stays_text() {
        let markdown = "## <i>A</i>\n\n[a](javascript:x) ![b](//c/d) <img src=e> \u{202e}\n\n<script>f</script>\n";
        let page = super::Sections::of(markdown).rest().into_string();
        let body = r"<p>a b &lt;img src=e&gt; \u{202e}</p><p>&lt;script&gt;f&lt;/script&gt;\n</p>";
        assert_eq!(page, format!(r#"<section class="card"><h2>&lt;i&gt;A&lt;/i&gt;</h2>{body}</section>"#));
    }
}

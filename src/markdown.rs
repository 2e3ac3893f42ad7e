//! Reads a package's own Markdown, for the terminal and the page.
//!
//! An imported package may hold any Markdown. Only headings, paragraphs, lists and code are kept: no link, image or HTML.

use std::mem::take;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Parser, Tag, TagEnd};

pub enum Part {
    Title(String),
    Heading(String),
    Block(Block),
}

/// In sentences, backticks mark code and nothing else has a meaning.
pub enum Block {
    Paragraph(String),
    List(Vec<String>),
    Code { language: String, text: String },
}

pub fn parts(markdown: &str) -> Vec<Part> {
    let (mut parts, mut words, mut items, mut language) = (Vec::new(), String::new(), Vec::new(), String::new());
    for event in Parser::new(markdown) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => words.push_str(&text),
            Event::Code(code) => words.extend(["`", &code, "`"]),
            Event::SoftBreak | Event::HardBreak => words.push(' '),
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(name))) => language = name.into_string(),
            Event::End(TagEnd::Heading(HeadingLevel::H1)) => parts.push(Part::Title(take(&mut words))),
            Event::End(TagEnd::Heading(_)) => parts.push(Part::Heading(take(&mut words))),
            Event::End(TagEnd::Paragraph | TagEnd::HtmlBlock) => {
                parts.push(Part::Block(Block::Paragraph(take(&mut words))))
            }
            Event::End(TagEnd::Item) => items.push(take(&mut words)),
            Event::End(TagEnd::List(_)) => parts.push(Part::Block(Block::List(take(&mut items)))),
            Event::End(TagEnd::CodeBlock) => {
                parts.push(Part::Block(Block::Code { language: take(&mut language), text: take(&mut words) }));
            }
            _ => {}
        }
    }
    parts
}

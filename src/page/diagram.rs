//! A package's Mermaid text, drawn. As an image, it can run nothing and load nothing.

use base64::prelude::{BASE64_STANDARD, Engine};
use ecg_converge::archive::lines;
use maud::{Markup, html};
use mermaid_rs_renderer::{LayoutConfig, Theme, compute_layout, parse_mermaid, render_svg};

use super::text;

/// The layout of a larger one takes long, and nobody could read it.
const MOST_LINES: usize = 100;
const MOST_BYTES: usize = 12_000;
/// The start of the characters for private use.
const HIDDEN: u32 = 0xe000;

pub fn render(mermaid: &str) -> Markup {
    let is_small = mermaid.lines().count() <= MOST_LINES && mermaid.len() <= MOST_BYTES;
    let svg = is_small.then(|| std::panic::catch_unwind(|| draw(mermaid)).ok()?).flatten();
    html! {
        @if let Some(svg) = &svg {
            div.diagram tabindex="0" {
                img src={ "data:image/svg+xml;base64," (BASE64_STANDARD.encode(svg)) } alt="A diagram. Its text follows.";
            }
        }
        details open[svg.is_none()] { summary { "The diagram as text" } (text::code(&unescaped(mermaid, |it| it))) }
    }
}

fn draw(mermaid: &str) -> Option<String> {
    // The renderer does not know Mermaid's escapes, so they pass its parser as characters that mean nothing to it.
    let hide = |it: char| char::from_u32(HIDDEN + u32::from(it)).filter(|_| it.is_ascii()).unwrap_or(it);
    let show =
        |it: char| u32::from(it).checked_sub(HIDDEN).and_then(char::from_u32).filter(char::is_ascii).unwrap_or(it);
    let mermaid: String = unescaped(mermaid, hide).lines().map(|line| without_cross(line) + "\n").collect();
    let mut graph = parse_mermaid(&mermaid).ok()?.graph;
    // The renderer skips a line that it cannot read, and a diagram that lacks an arrow would mislead.
    if graph.edges.len() != mermaid.lines().filter(|line| line.contains("->")).count() {
        return None;
    }
    let of_edges = graph.edges.iter_mut().filter_map(|edge| edge.label.as_mut());
    for label in graph.nodes.values_mut().map(|node| &mut node.label).chain(of_edges) {
        *label = lines(&label.chars().map(show).collect::<String>()).trim_end().to_owned();
    }
    let (theme, config) = (Theme::modern(), LayoutConfig { fast_text_metrics: true, ..LayoutConfig::default() });
    Some(render_svg(&compute_layout(&graph, &theme, &config), &theme, &config))
}

/// The renderer has no arrow that ends in a cross, so the label gets the cross.
fn without_cross(line: &str) -> String {
    match line.split_once(": ") {
        Some((arrow, label)) if arrow.contains("-x") => format!("{}: × {label}", arrow.replacen("-x", "->>", 1)),
        _ => line.to_owned(),
    }
}

/// `#58;` is a colon.
fn unescaped(text: &str, spell: impl Fn(char) -> char) -> String {
    let mut parts = text.split('#');
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |plain, part| {
        let letter = part.split_once(';').and_then(|(code, rest)| Some((char::from_u32(code.parse().ok()?)?, rest)));
        plain + &letter.map_or_else(|| format!("#{part}"), |(letter, rest)| format!("{}{rest}", spell(letter)))
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_label_is_drawn_as_the_text_that_it_escapes() {
        let svg = super::draw("stateDiagram-v2\n    s1 : #123;#58;open, #60;b#62;#125;\n    [*] --> s1 : start\n");
        let svg = svg.unwrap();
        assert!(svg.contains("{:open, &lt;b&gt;}"), "{svg}");
    }

    #[test]
    fn a_lost_message_is_drawn() {
        let svg = super::draw("sequenceDiagram\n    shop-xbank: dropped\n    bank--xshop: lost\n").unwrap();
        assert!(svg.contains("× dropped") && svg.contains("× lost"));
    }
}

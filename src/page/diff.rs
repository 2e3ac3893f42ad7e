//! Two results side by side, with what differs marked.

use std::time::Duration;

use maud::{Markup, html};
use similar::{DiffTag, TextDiff};

use super::text;

/// Between texts that share less, marks would cover nearly everything.
const LEAST_ALIKE: f32 = 0.4;

pub fn side_by_side(labels: [&str; 2], sides: [&str; 2]) -> Markup {
    let sides = sides.map(|side| ecg_converge::archive::lines(&text::bounded(side)));
    let words = [words(sides[0].trim_end()), words(sides[1].trim_end())];
    let diff = TextDiff::configure().timeout(Duration::from_millis(100)).diff_slices(&words[0], &words[1]);
    let is_alike = diff.ratio() >= LEAST_ALIKE;
    html! {
        div.sides {
            @for (side, class) in ["old", "new"].into_iter().enumerate() {
                div class=(class) {
                    h3 { (text::line(labels[side])) }
                    pre {
                        @for (tag, old, new) in diff.ops().iter().map(|it| it.as_tag_tuple()) {
                            @let part = words[side][if side == 0 { old } else { new }].concat();
                            @if is_alike && tag != DiffTag::Equal && !part.is_empty() { mark { (part) } } @else { (part) }
                        }
                    }
                }
            }
        }
    }
}

/// Each run of letters and digits, and each other character with the spaces after it.
fn words(text: &str) -> Vec<&str> {
    let (mut words, mut start, mut in_word) = (Vec::new(), 0, false);
    for (at, letter) in text.char_indices() {
        if at > 0 && letter != ' ' && !(in_word && letter.is_alphanumeric()) {
            words.push(&text[std::mem::replace(&mut start, at)..at]);
        }
        in_word = letter.is_alphanumeric();
    }
    words.push(&text[start..]);
    words
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_differs_is_marked() {
        let page = super::side_by_side(["before", "after"], ["['<b>', 10, 3]", "['<b>', 12, 3]"]).into_string();
        assert!(page.contains("['&lt;b&gt;', <mark>10</mark>, 3]") && page.contains("<mark>12</mark>"), "{page}");
    }
}

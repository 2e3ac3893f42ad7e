//! Rewrites of the source that change nothing a user could rely on.

use std::fmt;

/// One harmless change, which may span files.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rewrite {
    /// Wherever the project's own code uses it.
    PrivateName(String),
    Locals,
    ErrorWording,
    DefinitionOrder,
}

impl fmt::Display for Rewrite {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PrivateName(name) => write!(f, "the private name `{name}` is renamed"),
            Self::Locals => write!(f, "local variables are renamed"),
            Self::ErrorWording => write!(f, "errors are reworded"),
            Self::DefinitionOrder => write!(f, "independent definitions are reordered"),
        }
    }
}

/// What a renamed name ends in.
pub const RENAMED: &str = "_renamed";

/// Spells each plain word backwards. Escapes and placeholders stay, and so do the names that any wording would keep.
pub fn reword(text: &str, is_name: impl Fn(&str) -> bool) -> String {
    let (mut open, mut after_percent) = (0, false);
    let piece = |piece: &str| {
        let (word, rest) = piece.split_at(piece.find(|it: char| !it.is_ascii_alphabetic()).unwrap_or(piece.len()));
        let is_plain = !is_name(word) && open <= 0 && !after_percent && rest.chars().all(|it| ".,:;!?".contains(it));
        open += piece.matches('{').count() as isize - piece.matches('}').count() as isize;
        after_percent = piece.ends_with('%') || piece.contains("%(") && !piece.contains(')');
        if is_plain { word.chars().rev().chain(rest.chars()).collect() } else { piece.to_owned() }
    };
    text.split(' ').map(piece).collect::<Vec<String>>().join(" ")
}

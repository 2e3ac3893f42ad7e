//! What a JSDoc comment says of types, errors and privacy.

use std::sync::LazyLock;

use regex::Regex;

use super::types::{Callable, Generic, Lower, Slot, Type};

struct Tag<'d> {
    name: &'d str,
    /// What is in its braces.
    kind: Option<&'d str>,
    rest: &'d str,
}

/// Without the stars in the margin.
pub fn text(comment: &str) -> String {
    let line = |line: &'_ str| {
        let line = line.trim_start().trim_start_matches('*');
        line.strip_prefix(' ').unwrap_or(line).trim_end().to_owned()
    };
    comment.lines().map(line).collect::<Vec<_>>().join("\n").trim().to_owned()
}

fn tags(doc: &str) -> Vec<Tag<'_>> {
    static START: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"(?:^|\s)@([a-z]+)").expect("a valid pattern"));
    let starts: Vec<_> = START.captures_iter(doc).filter_map(|it| it.get(1)).collect();
    let ends = starts.iter().skip(1).map(|it| it.start() - 1).chain([doc.len()]);
    let tag = |(name, end): (&regex::Match, usize)| {
        let (name, rest) = (&doc[name.range()], doc[name.end()..end].trim());
        match rest.starts_with('{').then(|| closing(rest)).flatten() {
            Some(end) => Tag { name, kind: Some(rest[1..end].trim()), rest: rest[end + 1..].trim() },
            None => Tag { name, kind: None, rest },
        }
    };
    starts.iter().zip(ends).map(tag).collect()
}

/// Where the bracket that `text` begins with is closed.
fn closing(text: &str) -> Option<usize> {
    let mut depth = 0;
    text.bytes().position(|letter| {
        depth += i32::from(b"{[(".contains(&letter)) - i32::from(b"}])".contains(&letter));
        depth == 0
    })
}

pub fn is_private(doc: &str) -> bool {
    let is_private = |tag: &Tag| match tag.name {
        "api" | "access" => tag.rest.starts_with("private"),
        name => ["private", "internal", "protected"].contains(&name),
    };
    doc.contains('@') && tags(doc).iter().any(is_private)
}

pub fn raises(doc: &str) -> Vec<String> {
    let thrown = tags(doc).into_iter().filter(|tag| ["throws", "throw", "exception"].contains(&tag.name));
    let names = |tag: Tag| -> Vec<String> {
        let words = tag.kind.unwrap_or(tag.rest).split(|it: char| !it.is_alphanumeric());
        words.filter(|it| it.ends_with("Error") || it.ends_with("Exception")).map(str::to_owned).collect()
    };
    // Every error descends from `Error`, so that name would excuse any accident.
    thrown.flat_map(names).filter(|it| it != "Error").collect()
}

/// Closure's spellings become TypeScript's.
fn kind(lower: &Lower, written: &str) -> Type {
    static SPELLINGS: LazyLock<[(Regex, &str); 6]> = LazyLock::new(|| {
        [
            (r"\.<", "<"),
            (r"\*|\b[Mm]ixed\b", "any"),
            (r"\bfunction\b(\s*\((?:[^()]|\([^()]*\))*\)(\s*:\s*[\w.?!]+(<[^<>]*>)?(\[\])?)?)?", "Function"),
            (r"!", ""),
            (r"(^|[<(|,:]\s*)\?([\w({])", "${1}null|$2"),
            (r"([\w\]>)])\?$", "$1|null"),
        ]
        .map(|(pattern, with)| (Regex::new(pattern).expect("a valid pattern"), with))
    });
    lower.text(
        &SPELLINGS.iter().fold(written.to_owned(), |text, (pattern, with)| pattern.replace_all(&text, *with).into()),
    )
}

fn slot(lower: &Lower, tag: &Tag) -> Slot {
    let bracketed = tag.rest.starts_with('[').then(|| closing(tag.rest)).flatten().map(|end| &tag.rest[1..end]);
    let name = bracketed.unwrap_or(tag.rest).trim().split(|it: char| it.is_whitespace() || "=,:".contains(it)).next();
    let (name, written) = (name.unwrap_or_default(), tag.kind.unwrap_or("any"));
    let rest = written.starts_with("...") || name.starts_with("...");
    let item = kind(lower, written.trim_start_matches("...").trim_end_matches('='));
    let words = tag.rest.to_lowercase();
    let is_said = words.split(|it: char| !it.is_alphabetic()).take(6).any(|it| it == "optional");
    let optional = rest || bracketed.is_some() || written.ends_with('=') || name.ends_with('?') || is_said;
    let kind = if rest && (written.starts_with("...") || !matches!(item, Type::Array(_))) {
        Type::Array(Box::new(item))
    } else {
        item
    };
    Slot { rest, ..Slot::new(name.trim_matches(['.', '?', '`']), kind, optional) }
}

/// `options.depth` and `rows[].name` become members of the slot that they follow.
fn nest(flat: &[Slot], prefix: &str) -> Vec<Slot> {
    let level = |it: &Slot| {
        let name = it.name.strip_prefix(prefix).filter(|name| !name.contains('.'))?;
        let (members, items) = (nest(flat, &format!("{}.", it.name)), nest(flat, &format!("{}[].", it.name)));
        let kind = match (members.is_empty(), items.is_empty()) {
            (false, _) => Type::object(members),
            (_, false) => Type::Array(Box::new(Type::object(items))),
            _ => it.kind.clone(),
        };
        Some(Slot { name: name.to_owned(), kind, ..it.clone() })
    };
    flat.iter().filter_map(level).collect()
}

fn slots(lower: &Lower, tags: &[Tag], names: &[&str]) -> Vec<Slot> {
    nest(&Vec::from_iter(tags.iter().filter(|tag| names.contains(&tag.name)).map(|tag| slot(lower, tag))), "")
}

fn generics(lower: &Lower, tags: &[Tag]) -> Vec<Generic> {
    let declared = |tag: &Tag| -> Vec<Generic> {
        let names =
            tag.rest.split(',').filter_map(|it| it.split(|it: char| !it.is_alphanumeric()).find(|it| !it.is_empty()));
        let constraint = tag.kind.map(|it| kind(lower, it));
        names.map(|name| Generic { name: name.to_owned(), constraint: constraint.clone(), default: None }).collect()
    };
    tags.iter().filter(|tag| tag.name == "template").flat_map(declared).collect()
}

fn signature(lower: &Lower, tags: &[Tag]) -> Callable {
    let returned = tags.iter().find(|tag| tag.name.starts_with("return")).and_then(|tag| tag.kind);
    Callable {
        generics: generics(lower, tags),
        parameters: slots(lower, tags, &["param", "arg", "argument"]),
        returns: returned.map_or(Type::Any, |it| kind(lower, it)),
        doc: String::new(),
    }
}

/// The type of the function that `doc` describes.
pub fn function(lower: &Lower, doc: &str) -> Type {
    let mut tags = tags(doc);
    tags.truncate(tags.iter().position(defines).unwrap_or(tags.len()));
    let whole = tags.iter().find(|tag| tag.name == "type").and_then(|tag| tag.kind);
    whole.map_or_else(|| Type::function(signature(lower, &tags)), |it| kind(lower, it))
}

fn defines(tag: &Tag) -> bool {
    tag.name == "typedef" || tag.name == "callback"
}

pub fn typedefs(lower: &Lower, doc: &str) -> Vec<(String, Vec<Generic>, Type)> {
    let tags = tags(doc);
    let typedef = |group: &[Tag]| {
        let first = group.first().filter(|it| defines(it))?;
        let members = slots(lower, group, &["property", "prop"]);
        let defined = match first.kind {
            _ if first.name == "callback" => Type::function(signature(lower, group)),
            Some(written) if members.is_empty() => kind(lower, written),
            _ => Type::object(members),
        };
        Some((first.rest.split_whitespace().next()?.to_owned(), generics(lower, &tags), defined))
    };
    tags.chunk_by(|_, next| !defines(next)).filter_map(typedef).collect()
}

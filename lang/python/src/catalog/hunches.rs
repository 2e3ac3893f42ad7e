//! What a parameter's name suggests.

use ecg_evidence::Shape;
pub use ecg_lang::catalog::hunches::texts_for;

use super::callables;
use super::standard::{instance, path_text};

pub fn of_name(name: &str) -> Option<Shape> {
    ecg_lang::catalog::hunches::of_name(name, of_word)
}

fn of_word(word: &str) -> Option<Shape> {
    Some(match word {
        "pred" | "predicate" => Shape::OneOf(callables::predicates()),
        "cls" | "klass" | "class" => Shape::OneOf(callables::types()),
        "date" | "today" | "birthday" => instance("datetime:date"),
        "dt" | "datetime" | "when" | "now" | "moment" => instance("datetime:datetime"),
        "td" | "delta" | "timedelta" | "duration" => instance("datetime:timedelta"),
        "tz" | "tzinfo" | "timezone" => instance("datetime:tzinfo"),
        "path" | "filename" | "filepath" | "fname" | "dir" | "directory" | "folder" => path_text(),
        "fp" | "fh" | "stream" | "fileobj" | "file" => instance("io:IOBase"),
        "exc" | "exception" | "error" => instance("builtins:Exception"),
        _ => return None,
    })
}

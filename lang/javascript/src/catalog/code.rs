//! Ties each function that is loaded to its definition in the source.

use std::collections::HashMap;
use std::ops::Deref;
use std::path::PathBuf;

use ecg_evidence::Location;

use super::definitions::{Definition, File};
use super::facts::{self, Facts, Id};
use super::jsdoc;
use crate::Layout;

/// The project's files that are loaded.
pub struct Code {
    files: Vec<File>,
    entry: Option<PathBuf>,
    /// By function: its file and its definition.
    found: Vec<Option<(usize, usize)>>,
}

#[derive(Clone, Copy)]
pub struct Found<'c> {
    pub file: &'c File,
    pub at: usize,
}

impl Code {
    pub fn of(facts: &Facts, layout: &Layout, module: &str) -> Self {
        let own = layout.own_files(module);
        let files: Vec<_> = own.iter().filter(|it| facts.files.contains(&it.file)).cloned().map(File::of).collect();
        let find = |function: &facts::Function| {
            let file = files.iter().position(|it| Some(&it.source.file) == function.file.as_ref())?;
            Some((file, likest(&files[file], function)?))
        };
        let found = facts.functions.iter().map(find).collect();
        Self { files, entry: layout.entry(module).map(|it| it.file.clone()), found }
    }

    pub fn entry(&self) -> Option<&File> {
        self.files.iter().find(|it| Some(&it.source.file) == self.entry.as_ref())
    }

    pub fn function(&self, id: Id) -> Option<Found<'_>> {
        self.found[id].map(|(file, at)| Found { file: &self.files[file], at })
    }

    /// What was handed to a wrapper, such as a memoizer, whose result is exported under `name`.
    pub fn wrapped(&self, name: &str) -> Option<Found<'_>> {
        self.entry()?.all().find(|it| it.wrapped_as.as_deref() == Some(name))
    }

    pub fn all(&self) -> impl Iterator<Item = Found<'_>> {
        self.files.iter().flat_map(File::all)
    }

    /// The comment on a variable of this name.
    pub fn doc(&self, name: &str) -> Option<&str> {
        self.entry()?.docs.get(name).map(String::as_str)
    }
}

/// Stripping types, adding probes and printing anew all keep a function's identifiers, and their order.
fn likest(file: &File, function: &facts::Function) -> Option<usize> {
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    let words = function.text.split(|it: char| !it.is_alphanumeric() && it != '_' && it != '$');
    words.enumerate().for_each(|(at, word)| places.entry(word).or_default().push(at));
    let is_class = function.text.starts_with("class")
        && !function.text[5..].trim_start().starts_with('(')
        && !function.text[5..].starts_with(char::is_alphanumeric);
    let name = function.name.rsplit(' ').next().unwrap_or_default();
    let score = |it: &Found| {
        let (mut next, mut matched, mut missed) = (0, 0, 0);
        for word in &it.words {
            match places.get(word.as_str()).and_then(|all| all.get(all.partition_point(|at| *at < next))) {
                Some(at) => (next, matched) = (at + 1, matched + 1),
                None if missed > 8 => break,
                None => missed += 1,
            }
        }
        let is_named = it.is_named(name);
        // A decorator or a long head can put the first line a little off.
        let nearness = match file.source.line(it.span.start).abs_diff(function.line) {
            0 => 500,
            1..=3 if is_named => 500,
            _ => 0,
        };
        nearness + 20 * i32::from(is_named) + matched - 4 * missed
    };
    let candidates: Vec<_> = file.all().filter(|it| it.callable.is_none() == is_class).collect();
    let is_near = |it: &&Found| file.source.line(it.span.start).abs_diff(function.line) <= 3 || it.is_named(name);
    let near = candidates.iter().filter(is_near).rev().max_by_key(|it| score(it));
    near.or_else(|| candidates.iter().rev().max_by_key(|it| score(it)).filter(|it| score(it) > 2)).map(|it| it.at)
}

impl File {
    pub fn all(&self) -> impl Iterator<Item = Found<'_>> {
        (0..self.definitions.len()).map(|at| Found { file: self, at })
    }
}

impl Deref for Found<'_> {
    type Target = Definition;

    fn deref(&self) -> &Definition {
        &self.file.definitions[self.at]
    }
}

impl<'c> Found<'c> {
    pub fn location(self) -> Location {
        self.file.source.location(self.span.start)
    }

    pub fn is_named(self, name: &str) -> bool {
        self.names.iter().any(|it| it == name)
    }

    pub fn is_hidden(self) -> bool {
        self.is_private || jsdoc::is_private(&self.doc)
    }

    /// The definitions directly inside it.
    pub fn children(self) -> impl Iterator<Item = Found<'c>> {
        let inside = self.file.all().skip(self.at + 1).take_while(move |it| it.span.start < self.span.end);
        inside.filter(move |it| it.parent == Some(self.at))
    }

    /// Of a class. An old-style one is its own.
    pub fn constructor(self) -> Option<Self> {
        if self.callable.is_some() { Some(self) } else { self.children().find(|it| it.is_named("constructor")) }
    }
}

//! Mutants: small faults, as edits of source text.

mod operators;

use ecg_evidence::{Location, Mutant};
pub use ecg_lang::edit::tidy;
use ecg_lang::edit::unified_diff;
use ecg_lang::mutants::MutantIds;
use ruff_text_size::{TextRange, TextSize};

use super::instrument::{Mode, Outermost, instrument};
use super::source::Source;
pub use operators::{is_log, negation, of_expression, of_handler, of_setting, of_statement};

#[derive(Clone, Debug)]
pub struct Edit {
    pub range: TextRange,
    pub text: String,
    /// What a person is shown, where `text` keeps dead code so that the function's closure stays the same.
    shown: Option<&'static str>,
    /// The function or class that it belongs to, for an edit that acts on import.
    pub owner: Option<String>,
}

fn edit(range: TextRange, text: impl Into<String>) -> Edit {
    Edit { range, text: text.into(), shown: None, owner: None }
}

/// In the order of `function.edits`.
pub fn mutants(function: &Outermost, source: &Source) -> Vec<Mutant> {
    let name = [function.classes.as_slice(), std::slice::from_ref(&function.name)].concat().join(".");
    let mut ids = MutantIds::default();
    let describe = |(edit, probe): &(Edit, u32)| {
        let name = edit.owner.as_ref().unwrap_or(&name);
        let line = source.line(edit.range.start());
        let lines = TextRange::new(source.line_start(line), source.line_start(source.line(edit.range.end()) + 1));
        let before = tidy(&source.text[lines]);
        let after = tidy(&apply(&source.text, lines, edit, edit.shown.unwrap_or(&edit.text)));
        let location = Location { path: source.path.clone(), line };
        let (id, on_import) = (String::new(), function.is_import());
        ids.identify(Mutant { id, location, function: name.clone(), before, after, probe: *probe, on_import })
    };
    function.edits.iter().map(describe).collect()
}

/// A unified diff of `real`, the text of the mutant's file as it is on disk.
pub fn patch(mutant: &Mutant, real: &str) -> Option<String> {
    let (path, bare) = (&mutant.location.path, real.trim_start_matches('\u{feff}'));
    let source = Source::parse(path, bare.replace("\r\n", "\n"), 0);
    let (edit, _) = source.probed().functions.iter().find_map(|function| {
        function.edits.get(mutants(function, &source).iter().position(|it| it.id == mutant.id)?)
    })?;
    // Even as dead code, these decide what kind of function it is, and which names are its own.
    let old = &source.text[edit.range];
    let new = edit.shown.filter(|_| !old.contains("yield") && !old.contains(":=")).unwrap_or(&edit.text);
    let mut text = apply(&source.text, TextRange::up_to(TextSize::of(&source.text)), edit, new);
    if bare.contains("\r\n") {
        text = text.replace('\n', "\r\n");
    }
    text.insert_str(0, &real[..real.len() - bare.len()]);
    Some(unified_diff(path, real, &text))
}

fn apply(text: &str, within: TextRange, edit: &Edit, replacement: &str) -> String {
    let before = &text[TextRange::new(within.start(), edit.range.start())];
    format!("{before}{replacement}{}", &text[TextRange::new(edit.range.end(), within.end())])
}

fn with_fuel(text: String, source: &Source) -> String {
    instrument(&Source::parse(&source.path, text, source.index), Mode::Probes).text
}

/// The mutated function alone. A method keeps its class around it, for private names and `super()`.
pub fn function_text(function: &Outermost, edit: &Edit, source: &Source) -> String {
    if function.is_import() {
        // No live function has its name, so the worker asks for the whole file.
        return String::new();
    }
    let within = TextRange::new(source.line_start(function.line), function.range.end());
    let text = apply(&source.text, within, edit, &edit.text);
    let head = match function.classes.last() {
        Some(class) => format!("class {class}:\n"),
        None if text.starts_with([' ', '\t']) => "if 1:\n".to_owned(),
        None => String::new(),
    };
    with_fuel(format!("{head}{text}\n"), source)
}

pub fn file_text(edit: &Edit, source: &Source) -> String {
    with_fuel(apply(&source.text, TextRange::up_to(TextSize::of(&source.text)), edit, &edit.text), source)
}

//! A whole guard file: a new one, or an existing one to which guards are added.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use ecg_evidence::Side;
use ruff_python_ast::{Expr, Stmt};
use ruff_text_size::Ranged;

use super::dialect::{self, Dialect};
use super::function::Function;
use super::imports::{self, Import, Imports};
use super::parameters::Parameters;
use super::style::Style;
use super::{classes, header, table};
use ecg_lang::{Claim, Draft, Guard, Test};

/// What a file holds before guards are added.
#[derive(Default)]
pub struct Existing {
    pub imports: Imports,
    /// The first run of import statements, as whole lines, and what they import.
    block: Range<usize>,
    in_block: BTreeMap<Import, String>,
}

/// For which runner a file is written.
#[derive(Clone, Copy)]
pub struct Manner {
    pub dialect: Dialect,
    pub django: bool,
}

impl Manner {
    fn tests(self, functions: &[Function], imports: &mut Imports, mark: Option<&str>) -> (Vec<String>, Vec<Test>) {
        match self.dialect {
            Dialect::Pytest => table::tests(functions, imports, mark, self.django),
            Dialect::Unittest => classes::tests(functions, imports, self.django),
        }
    }
}

pub fn draft(
    text: Option<&str>,
    guards: &[Guard],
    failing: bool,
    style: &Style,
    parameters: &Parameters,
    manner: Manner,
) -> Result<Draft, String> {
    let is_pytest = manner.dialect == Dialect::Pytest;
    let retired = text.and_then(|text| without_outdated(text, guards, style, parameters, manner));
    let text = retired.as_deref().or(text).filter(|text| !text.trim().is_empty());
    let existing = text.map(Existing::read).transpose()?.unwrap_or_default();
    let write = |imports: &mut Imports| -> Vec<Function> {
        guards.iter().map(|guard| Function::new(*guard, imports, parameters, failing, style)).collect()
    };
    // Variables must avoid the imports of later tests too, and helpers need their modules under their own names.
    let mut needed = existing.imports.clone();
    let first = write(&mut needed);
    if !is_pytest {
        manner.tests(&first, &mut needed, None);
    }
    let mut imports = existing.imports.clone();
    let mut needed: Vec<_> = needed.locals.into_keys().collect();
    needed.sort_by_key(|(module, member)| {
        (member.is_some(), !guards.iter().any(|g| g.evidence.target.module() == module))
    });
    needed.into_iter().for_each(|import| _ = imports.import(import));
    let functions = write(&mut imports);

    let marker = format!("{}.mark.guard", imports.module("pytest"));
    let is_marked = text.is_none() || existing.imports.bound.contains("pytestmark");
    let (sources, tests) =
        manner.tests(&functions, &mut imports, (!is_marked).then(|| format!("@{marker}")).as_deref());
    let helpers: BTreeSet<_> = functions.iter().flat_map(|function| function.helpers.iter().copied()).collect();
    let helpers = helpers.into_iter().filter(|helper| !existing.imports.bound.contains(helper.name()));
    let helpers = helpers.map(|it| if is_pytest { it.source().to_owned() } else { classes::helper(it.source()) });
    let body = helpers.chain(sources).collect::<Vec<_>>().join("\n\n");
    if !is_pytest {
        imports.locals.remove(&("pytest".to_owned(), None));
        if body.contains("unittest.SkipTest") {
            imports.module("unittest");
        }
    }
    let entries = header::entries(guards, style.width(), &super::IDIOM);
    let mut added = imports.locals;
    added.retain(|import, _| !existing.imports.locals.contains_key(import));

    let text = match text {
        Some(text) => existing.extend(text, &entries, added, &style.format(&body), style),
        None => {
            let preamble = header::preamble(guards.first().map_or("", |guard| guard.evidence.target.module()));
            let docstring = format!("\"\"\"{preamble}\"\"\"\n\n# {}\n", header::INTRODUCTION);
            let imports = imports::render(&added, style);
            let mark = if is_pytest { format!("pytestmark = {marker}\n") } else { String::new() };
            style.format(&format!("{docstring}{entries}\n{imports}\n{mark}\n\n{body}"))
        }
    };
    Ok(Draft { text, tests })
}

/// The file without the guards of old behaviour that accepted changes replace. One that a person edited stays.
fn without_outdated(
    text: &str,
    guards: &[Guard],
    style: &Style,
    parameters: &Parameters,
    manner: Manner,
) -> Option<String> {
    let (existing, mut left) = (Existing::read(text).ok()?, text.to_owned());
    for guard in guards {
        let Claim::Change(change, Side::New) = guard.claim else { continue };
        let old = Guard { claim: Claim::Change(change, Side::Old), ..*guard };
        let source = |failing| {
            let mut imports = existing.imports.clone();
            let function = Function::new(old, &mut imports, parameters, failing, style);
            // Its own name must not count as taken.
            imports.bound.retain(|name| !name.starts_with("test_"));
            let test = style.format(&manner.tests(&[function], &mut imports, None).0.pop().unwrap_or_default());
            match manner.dialect {
                Dialect::Pytest => format!("\n\n{test}"),
                // Each change has a class to itself only if its target had no other guard.
                Dialect::Unittest => test.split_once('\n').map_or(test.as_str(), |(_, method)| method).to_owned(),
            }
        };
        let place = |source: String| {
            let start = left.find(&source)?;
            let rest = left[start + source.len()..].trim_start_matches('\n');
            let goes_on = if manner.dialect == Dialect::Pytest { " " } else { "     " };
            (!rest.starts_with(goes_on) && !rest.starts_with('\t')).then(|| start..start + source.len())
        };
        if let Some(place) = [false, true].into_iter().map(source).find_map(place) {
            left.replace_range(place, "");
            left = header::without(&left, &guard.evidence.id);
        }
    }
    (left != text).then(|| classes::without_empty(&left))
}

impl Existing {
    pub fn read(text: &str) -> Result<Self, String> {
        let parsed = ruff_python_parser::parse_module(text).map_err(|error| {
            let line = text[..error.location.start().to_usize()].matches('\n').count() + 1;
            format!("line {line} does not parse ({})", error.error)
        })?;
        let body = parsed.into_syntax().body;
        let mut existing = Self::default();
        body.iter().for_each(|statement| note(statement, &mut existing.imports));

        let is_import = |statement: &&Stmt| matches!(statement, Stmt::Import(_) | Stmt::ImportFrom(_));
        let line_end = |statement: &Stmt| {
            let end = statement.end().to_usize();
            text[end..].find('\n').map_or(text.len(), |length| end + length + 1)
        };
        let docstring =
            body.first().filter(|first| matches!(first, Stmt::Expr(first) if first.value.is_string_literal_expr()));
        let run: Vec<_> = body.iter().skip(usize::from(docstring.is_some())).take_while(is_import).collect();
        let mut in_block = Imports::default();
        run.iter().for_each(|statement| note(statement, &mut in_block));
        existing.in_block = in_block.locals;
        let end = run.last().copied().or(docstring).map_or(0, line_end);
        existing.block = run.first().map_or(end, |first| first.start().to_usize())..end;
        Ok(existing)
    }

    /// The text with those of `wanted` that it does not import yet.
    pub fn importing(text: &str, wanted: Imports, style: &Style) -> String {
        let Ok(existing) = Self::read(text) else { return text.to_owned() };
        let mut added = wanted.locals;
        added.retain(|import, _| !existing.imports.locals.contains_key(import));
        if added.is_empty() { text.to_owned() } else { existing.import(text, added, style) }
    }

    fn import(self, text: &str, added: BTreeMap<Import, String>, style: &Style) -> String {
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let native = |text: &str| text.replace('\n', newline);
        let render = |locals: &_| native(&style.format(&imports::render(locals, style)));
        let mut text = text.to_owned();
        if !text.ends_with('\n') {
            text += newline;
        }
        if text[self.block.clone()] == render(&self.in_block) {
            // Nobody has put anything of their own here, so it can stay sorted.
            text.replace_range(self.block, &render(&self.in_block.into_iter().chain(added).collect()));
        } else {
            let end = if text[..self.block.end].ends_with('\n') { self.block.end } else { text.len() };
            text.insert_str(end, &render(&added));
        }
        text
    }

    fn extend(self, text: &str, entries: &str, added: BTreeMap<Import, String>, body: &str, style: &Style) -> String {
        let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
        let native = |text: &str| text.replace('\n', newline);
        let mut text = self.import(text, added, style);
        let blank_lines = text.lines().rev().take_while(|line| line.trim().is_empty()).count();
        text += &newline.repeat(2_usize.saturating_sub(blank_lines));
        match header::end_of_entries(&text) {
            Some(end) => text.insert_str(end, &native(entries)),
            None => text += &native(entries),
        }
        text + &native(body)
    }
}

/// Notes what a top-level statement imports or defines.
fn note(statement: &Stmt, imports: &mut Imports) {
    let name_of = |target: &Expr| target.as_name_expr().map(|name| name.id.to_string());
    let mut import = |module: &str, member: Option<&str>, local: &str| {
        imports.locals.insert((module.to_owned(), member.map(str::to_owned)), local.to_owned());
        imports::top_level(local).to_owned()
    };
    let bound: Vec<String> = match statement {
        Stmt::Import(statement) => {
            let names = statement.names.iter();
            names.map(|alias| import(&alias.name, None, alias.asname.as_ref().unwrap_or(&alias.name))).collect()
        }
        Stmt::ImportFrom(statement) => {
            let module =
                ".".repeat(statement.level as usize) + statement.module.as_ref().map_or("", |name| name.as_str());
            let names = statement.names.iter();
            names
                .map(|alias| import(&module, Some(&alias.name), alias.asname.as_ref().unwrap_or(&alias.name)))
                .collect()
        }
        Stmt::FunctionDef(function) => vec![function.name.to_string()],
        // A test's name is its own in all of the file.
        Stmt::ClassDef(class) => {
            let methods =
                class.body.iter().filter_map(Stmt::as_function_def_stmt).map(|method| method.name.to_string());
            let tests = methods.filter(|name| name.starts_with("test") && dialect::is_test_case(class));
            tests.chain([class.name.to_string()]).collect()
        }
        Stmt::Assign(assignment) => assignment.targets.iter().filter_map(name_of).collect(),
        Stmt::AnnAssign(assignment) => name_of(&assignment.target).into_iter().collect(),
        _ => Vec::new(),
    };
    imports.bound.extend(bound);
}

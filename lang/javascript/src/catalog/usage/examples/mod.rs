//! Real calls, from docs, comments and tests. They are read, not run, so only what is written out is followed.

mod learn;
mod read;
mod values;

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use ecg_evidence::Catalog;
use ecg_lang::catalog::Pool;
use ecg_lang::catalog::examples::{HEAVIEST, MOST_FOR_SIGNATURE, Traced, case_for};
use oxc::allocator::Allocator;
use oxc::ast_visit::Visit;

use super::literals::Literals;
use crate::layout::{Format, Layout};
use crate::source::Source;
use read::{Reader, Thing};

const MOST_DOCUMENTS: usize = 12;
const MOST_TEST_FILES: usize = 8;
const LARGEST_FILE: usize = 400_000;

/// Pieces of code that share their names.
struct Script {
    file: PathBuf,
    pieces: Vec<String>,
}

pub fn install(
    catalog: &mut Catalog,
    pool: &mut Pool,
    layout: &Layout,
    module: &str,
    sources: &[&Source],
    suggested: Option<&str>,
) {
    let Some(entry) = sources.first() else { return };
    let text = |file: PathBuf| Some((fs::read_to_string(&file).ok().filter(|it| it.len() <= LARGEST_FILE)?, file));
    let comments = sources.iter().map(|it| Script { file: it.file.clone(), pieces: tagged(&it.text) });
    let pages = layout.documents(module).into_iter().filter_map(text).take(MOST_DOCUMENTS);
    let pages = pages.map(|(text, file)| Script { file, pieces: blocks(&text) });
    let mut tests: Vec<_> = layout.test_files(module).into_iter().filter_map(text).collect();
    let names: HashSet<&str> = catalog.targets.iter().map(|target| target.name()).collect();
    let words = |text: &str| text.split(|it: char| !it.is_alphanumeric()).filter(|it| names.contains(it)).count();
    tests.sort_by_cached_key(|(text, _)| std::cmp::Reverse(words(text)));
    let tests = tests.into_iter().take(MOST_TEST_FILES).map(|(text, file)| Script { file, pieces: vec![text] });

    let mut read = |script: Script, events: &mut Vec<Traced>| {
        let import = |specifier: &str| match layout.resolve(&script.file, specifier, Format::CommonJs) {
            _ if specifier == module || specifier.trim_start_matches("./") == module => Some(Thing::root()),
            Ok(Some(file)) if file == entry.file => Some(Thing::root()),
            // The project's main file offers the module's names too, but has another default.
            Ok(Some(file)) if is_main(&file) && layout.module_at(&file, module).is_some() => Some(Thing::Barrel),
            Err(_) => Some(Thing::Barrel),
            Ok(_) => None,
        };
        let (mut names, count, mut texts) = (HashMap::new(), events.len(), Pool::default());
        for piece in &script.pieces {
            let source = Source::new("", Path::new("example.ts"), piece, 0);
            let allocator = Allocator::default();
            let program = source.parse(&allocator).program;
            Reader::new(catalog, module, &source.text, &import, &mut names, events).visit_program(&program);
            let mut literals = Literals::default();
            literals.visit_program(&program);
            literals.pour(&mut texts);
        }
        // The arguments come first: a test's other text is mostly titles.
        let passed = events[count..].iter().flat_map(|event| event.step.values());
        let mut arguments = Pool::default();
        passed.for_each(|value| value.walk(&mut |inner| arguments.constant(inner)));
        pool.sample_from(arguments);
        if script.pieces.len() > 1 {
            pool.sample_from(texts);
        }
    };
    let (mut events, mut given) = (Vec::new(), Vec::new());
    pages.chain(comments).chain(tests).filter(|it| !it.pieces.is_empty()).for_each(|it| read(it, &mut events));
    if let Some(code) = suggested {
        read(Script { file: entry.file.clone(), pieces: vec![code.to_owned()] }, &mut given);
    }

    learn::shapes(catalog, &events);
    let ends = |events: &[Traced]| Vec::from_iter((0..events.len()).filter(|at| events[*at].step.signature.is_some()));
    catalog.given.extend(ends(&given).into_iter().filter_map(|at| case_for(at, &given)));
    let (mut seen, mut by_signature) = (HashSet::new(), std::collections::BTreeMap::<_, Vec<_>>::new());
    for case in ends(&events).into_iter().filter_map(|at| case_for(at, &events)) {
        if case.weight() <= HEAVIEST && seen.insert(case.clone()) {
            by_signature.entry(case.subject()).or_default().push(case);
        }
    }
    // Tests that stand together are alike, so they are taken from all over.
    for cases in by_signature.into_values() {
        let stride = cases.len().div_ceil(4 * MOST_FOR_SIGNATURE);
        catalog.examples.extend(cases.into_iter().step_by(stride));
    }
}

fn is_main(file: &Path) -> bool {
    file.file_stem().is_some_and(|stem| stem == "index")
}

/// The fenced and indented blocks of a page. Not all of them need be code.
fn blocks(text: &str) -> Vec<String> {
    let (mut found, mut block, mut is_fenced) = (Vec::new(), String::new(), false);
    for line in text.lines().chain(["```"]) {
        let is_fence = line.trim_start().starts_with("```");
        if !is_fence && (is_fenced || line.starts_with("    ") || line.starts_with('\t')) {
            block += line.trim_start().strip_prefix("> ").unwrap_or(line);
            block.push('\n');
        } else if !block.is_empty() && (is_fence || !line.trim().is_empty()) {
            found.extend(mended(std::mem::take(&mut block)));
        }
        is_fenced ^= is_fence;
    }
    found
}

/// Docs mix code with its output and with gaps. A block that does not parse is taken line by line.
fn mended(block: String) -> Vec<String> {
    let source = Source::new("", Path::new("example.ts"), &block, 0);
    let is_lost = source.parse(&Allocator::default()).program.body.is_empty();
    if is_lost {
        block.lines().filter(|line| line.contains('(') || line.contains("import")).map(str::to_owned).collect()
    } else {
        vec![block]
    }
}

/// The code under `@example`, or between fences, in a file's doc comments.
fn tagged(text: &str) -> Vec<String> {
    let mut found = Vec::new();
    for comment in text.split("/**").skip(1).filter_map(|rest| Some(rest.split_once("*/")?.0)) {
        let lines: Vec<&str> = comment.lines().map(|line| line.trim_start().trim_start_matches('*')).collect();
        let comment = lines.join("\n");
        if comment.contains("```") {
            found.extend(blocks(&comment));
        } else {
            let examples = comment.split("@example").skip(1);
            found.extend(examples.flat_map(|it| mended(it.split("\n @").next().unwrap_or_default().to_owned())));
        }
    }
    found
}

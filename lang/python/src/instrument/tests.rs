//! The interpreter compiles whatever is spliced or mutated. None of it is run.

use std::io::Write;
use std::process::{Command, Stdio};

use super::{Mode, instrument};
use crate::mutate;
use crate::source::Source;

const COMPILE: &str = "
import json, sys
for name, text in json.load(sys.stdin.buffer):
    try:
        compile(text, name, 'exec')
    except SyntaxError as error:
        print(error, (error.text or '').strip())
";

const READ_LIBRARY: &str = "
import importlib.util, json, tokenize
names = 'argparse asyncio.tasks contextlib dataclasses difflib enum fractions functools statistics tokenize typing'
print(json.dumps([(name, tokenize.open(importlib.util.find_spec(name).origin).read()) for name in names.split()]))
";

fn python(script: &str, input: &[u8]) -> String {
    let mut command = Command::new("python3");
    command.args(["-I", "-W", "ignore", "-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

/// Both builds of the file, and every `stride`th mutant of each function.
fn assert_compiles(source: &Source, stride: usize) {
    let mut texts = Vec::new();
    for mode in [Mode::Probes, Mode::Traced] {
        let text = instrument(source, mode).text;
        assert!(text.len() > source.text.len(), "{} was left alone", source.path);
        let added = if source.probed().functions.iter().any(|it| it.is_import()) { 2 } else { 0 };
        assert_eq!(text.lines().count(), source.text.lines().count() + added, "{}", source.path);
        texts.push((source.path.clone(), text));
    }
    for function in &source.probed().functions {
        for (edit, _) in function.edits.iter().step_by(stride) {
            let name = format!("a mutant of {}:{}", source.path, source.line(edit.range.start()));
            let whole = function.is_import().then(|| mutate::file_text(edit, source));
            texts.push((name, whole.unwrap_or_else(|| mutate::function_text(function, edit, source))));
        }
    }
    assert!(texts.len() > 2, "{} has no mutant", source.path);
    assert_eq!(python(COMPILE, &serde_json::to_vec(&texts).unwrap()), "");
}

#[test]
fn awkward_syntax_and_all_its_mutants_compile() {
    let text = include_str!("../../tests/engine/fixtures/awkward.py");
    assert_compiles(&Source::parse("awkward", text.to_owned(), 0), 1);
}

#[test]
fn files_of_the_standard_library_and_their_mutants_compile() {
    let files: Vec<(String, String)> = serde_json::from_str(&python(READ_LIBRARY, b"")).unwrap();
    for (name, text) in files {
        assert_compiles(&Source::parse(&name, text, 0), 7);
    }
}

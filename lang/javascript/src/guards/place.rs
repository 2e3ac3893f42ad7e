//! Where guards go and what they are called, so that the project's runner finds them.

use std::collections::BTreeSet;
use std::path::Path;

use ecg_sandbox::Snapshot;
use oxc::allocator::Allocator;
use oxc::ast::ast::{ArrayExpressionElement, Expression, ObjectProperty};
use oxc::ast_visit::{Visit, walk};
use regex::Regex;

use crate::Runner;
use crate::source::Source;

const FOLDER: &str = "tests/guard";
const SUFFIXES: [&str; 4] = [".guard.test", ".guard.spec", ".guard-test", ".guard_test"];

/// What the runner's settings say of test files, as far as that can be read without running them.
#[derive(Default)]
pub struct Place {
    pub folder: String,
    pub suffix: &'static str,
    roots: Vec<String>,
    patterns: Vec<Regex>,
}

/// All that tells a runner which tests to run and how, with `overlay` in the place of files.
pub fn settings(snapshot: &Snapshot, overlay: &[(String, String)]) -> String {
    const WORDS: [&str; 7] = ["jest.", "vitest.", "vite.config.", "setupTests.", "setup.", "babel.config.", ".babelrc"];
    let files = snapshot.files().iter().map(|path| path.to_string_lossy().into_owned());
    let mut all = String::new();
    for path in files.chain(overlay.iter().map(|(path, _)| path.clone())).collect::<BTreeSet<_>>() {
        let name = path.rsplit('/').next().unwrap_or_default();
        if name == "package.json" || WORDS.iter().any(|it| name.starts_with(it)) || path.contains("__mocks__/") {
            let text = overlay.iter().find(|(it, _)| *it == path).map(|(_, text)| text.clone());
            let text = text.or_else(|| std::fs::read_to_string(snapshot.root().join(&path)).ok()).unwrap_or_default();
            all += &path;
            all += &match serde_json::from_str::<serde_json::Value>(&text) {
                Ok(it) if name == "package.json" => format!("{}{}{}", it["jest"], it["scripts"]["test"], it["type"]),
                _ => text.replace("\r\n", "\n"),
            };
        }
    }
    all
}

impl Place {
    pub fn of(root: &Path, runner: Runner) -> Self {
        let settings = Settings::read(root, runner);
        let inside = |path: &str| {
            let parts = path.split('/').filter(|part| !["", ".", "<rootDir>"].contains(part));
            parts.collect::<Vec<_>>().join("/")
        };
        let base = settings.get(&["rootDir", "root", "test.root", "test.dir"]).next().map(inside).unwrap_or_default();
        let based = |path: &str| inside(&format!("{base}/{path}"));
        let mut roots: Vec<_> = settings.get(&["roots"]).map(based).collect();
        roots.extend(roots.is_empty().then(|| base.clone()));
        let globs = settings.get(&["testMatch", "test.include"]).filter(|glob| !glob.starts_with('!'));
        let globs: Vec<_> =
            globs.map(|glob| if glob.starts_with("**") { glob.to_owned() } else { based(glob) }).collect();
        let patterns = globs.iter().map(|glob| translated(glob)).chain(settings.get(&["testRegex"]).map(str::to_owned));
        let patterns = patterns.filter_map(|it| Regex::new(&it).ok()).collect();
        let place = Self { folder: FOLDER.to_owned(), suffix: SUFFIXES[0], roots, patterns };

        let fixed = |glob: &String| {
            let folders = glob.rsplit_once('/').map_or("", |(folders, _)| folders).split('/');
            folders.take_while(|part| !part.contains(['*', '{', '(', '['])).collect::<Vec<_>>().join("/")
        };
        let homes: Vec<_> =
            [String::new()].into_iter().chain(globs.iter().map(fixed)).chain(place.roots.clone()).collect();
        let folders = homes.iter().flat_map(|home| {
            let own = if home.contains("test") || home.contains("spec") { "guard" } else { FOLDER };
            [own, "test/guard", "__tests__/guard", ""].map(|within| inside(&format!("{home}/{within}")))
        });
        let mut choices =
            folders.filter(|it| !it.is_empty()).flat_map(|it| SUFFIXES.map(|suffix| (it.clone(), suffix)));
        let is_found = |(folder, suffix): &(String, &str)| {
            ["js", "ts", "mjs"].iter().any(|ending| place.finds(&format!("{folder}/any{suffix}.{ending}")))
        };
        match choices.find(is_found) {
            Some((folder, suffix)) => Self { folder, suffix, ..place },
            None => place,
        }
    }

    fn finds(&self, path: &str) -> bool {
        self.roots.iter().any(|root| Path::new(path).starts_with(root))
            && (self.patterns.is_empty() || self.patterns.iter().any(|it| it.is_match(&format!("/{path}"))))
    }

    pub fn takes(&self, ending: &str) -> bool {
        self.finds(&format!("{}/any{}.{ending}", self.folder, self.suffix))
    }
}

/// A glob, with the extensions of micromatch, as a regular expression.
fn translated(glob: &str) -> String {
    let (mut out, mut closers, mut rest) = ("^/".to_owned(), Vec::new(), glob);
    while let Some(letter) = rest.chars().next() {
        let (length, text) = match letter {
            '*' if rest.starts_with("**/") => (3, "(?:.*/)?".to_owned()),
            '*' if rest == "**" => (2, ".*".to_owned()),
            '?' | '*' | '+' | '@' if rest[1..].starts_with('(') => {
                closers.push(format!("){letter}").replace('@', ""));
                (2, "(?:".to_owned())
            }
            '(' | '{' => {
                closers.push(")".to_owned());
                (1, "(?:".to_owned())
            }
            ')' | '}' => (1, closers.pop().unwrap_or_default()),
            ',' | '|' => (1, "|".to_owned()),
            '*' => (1, "[^/]*".to_owned()),
            '?' => (1, "[^/]".to_owned()),
            '[' | ']' => (1, letter.to_string()),
            _ => (letter.len_utf8(), regex::escape(&letter.to_string())),
        };
        out += &text;
        rest = &rest[length..];
    }
    out + "$"
}

/// Each text in the settings, under the dotted path of its keys.
#[derive(Default)]
struct Settings {
    keys: Vec<String>,
    texts: Vec<(String, String)>,
}

impl Settings {
    fn read(root: &Path, runner: Runner) -> Self {
        let stems = match runner {
            Runner::Jest => &["jest.config", "package"][..],
            Runner::Vitest => &["vitest.config", "vite.config"],
            Runner::Node => &[],
        };
        let endings = ["js", "ts", "mjs", "cjs", "mts", "cts", "json"];
        let mut names = stems.iter().flat_map(|stem| endings.map(|ending| format!("{stem}.{ending}")));
        let mut settings = Self::default();
        let Some((text, name)) = names.find_map(|name| Some((std::fs::read_to_string(root.join(&name)).ok()?, name)))
        else {
            return settings;
        };
        let text = match serde_json::from_str::<serde_json::Value>(&text) {
            Ok(all) => format!("({})", if name == "package.json" { &all["jest"] } else { &all }),
            Err(_) => text,
        };
        let (source, allocator) = (Source::new(&name, Path::new("settings.ts"), &text, 0), Allocator::default());
        settings.visit_program(&source.parse(&allocator).program);
        settings
    }

    fn get<'a>(&'a self, keys: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.texts.iter().filter(|(key, _)| keys.contains(&key.as_str())).map(|(_, text)| text.as_str())
    }
}

impl<'a> Visit<'a> for Settings {
    fn visit_object_property(&mut self, property: &ObjectProperty<'a>) {
        self.keys.push(property.key.static_name().unwrap_or_default().into_owned());
        let values = match &property.value {
            Expression::ArrayExpression(list) => {
                list.elements.iter().filter_map(ArrayExpressionElement::as_expression).collect()
            }
            value => vec![value],
        };
        for value in values {
            if let Expression::StringLiteral(text) = value {
                self.texts.push((self.keys.join("."), text.value.to_string()));
            }
        }
        walk::walk_object_property(self, property);
        self.keys.pop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_go_where_the_runner_looks() {
        for (name, text, wanted) in [
            ("package.json", r#"{"jest": {}}"#, "tests/guard .guard.test"),
            (
                "package.json",
                r#"{"jest": {"rootDir": "src", "testRegex": ".*\\.spec\\.ts$"}}"#,
                "src/tests/guard .guard.spec",
            ),
            ("jest.config.js", "module.exports = { roots: ['<rootDir>/test'] }", "test/guard .guard.test"),
            (
                "jest.config.js",
                "exports.a = { testMatch: ['**/__tests__/**/?(*.)+(spec).[jt]s?(x)'] }",
                "__tests__/guard .guard.spec",
            ),
            (
                "vite.config.ts",
                "export default f({ test: { include: ['spec/**/*.test.{js,ts}'], coverage: { include: ['**'] } } })",
                "spec/guard .guard.test",
            ),
        ] {
            let root = tempfile::tempdir().unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
            let place = Place::of(root.path(), if name.starts_with("vite") { Runner::Vitest } else { Runner::Jest });
            assert_eq!(format!("{} {}", place.folder, place.suffix), wanted, "{text}");
        }
    }
}

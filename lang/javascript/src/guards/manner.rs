//! The runner, language and module system of a file of guards, and what is known of the modules that it imports.

use std::sync::LazyLock;

use ecg_lang::Guards;
use ecg_lang::writing::words::is_class_name;
use regex::Regex;

use super::Tests;
use super::declared::Declared;
use super::literal;
use crate::Runner;
use crate::layout::Format;
use crate::layout::kinds::is_typescript;

#[derive(Clone, Copy, Debug)]
pub struct Manner {
    pub runner: Runner,
    pub format: Format,
    pub is_typed: bool,
    pub ending: &'static str,
}

/// A module, as a guard meets it.
pub struct Module {
    pub specifier: String,
    pub format: Format,
    pub is_own: bool,
    /// For all of it.
    pub name: String,
    /// For its default export.
    pub default_name: String,
    /// For CommonJS: whether it sets `exports.default`, and whether it replaces `module.exports`.
    pub sets_default: bool,
    pub sets_whole: bool,
    /// Whether it may give objects of another realm.
    pub gives_clones: bool,
    pub declared: Declared,
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

static ESM: LazyLock<Regex> = LazyLock::new(|| regex(r"(?m)^(?:export|import)[ {*]"));
static DEFAULT: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"\.default\s*=[^=]|\[["']default["']\]\s*=|exports,\s*["']default["']|\bdefault:\s*\(\)|exports\s*=\s*require\("#,
    )
});
static WHOLE: LazyLock<Regex> = LazyLock::new(|| regex(r"\.exports\s*=[^=]"));
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"(?:export default|\.exports\s*=|exports\.default\s*=)\s*(?:async )?(?:abstract )?(?:(?:function\*?|class)\s+([\w$]+)|([\w$]+)\s*(?:;|\n|$))|([\w$]+) as default",
    )
});

/// A module's path without what says nothing about it.
pub fn stem(module: &str) -> &str {
    let is_ending = |ending: &str| ["js", "jsx", "ts", "tsx"].contains(&ending.trim_start_matches(['m', 'c']));
    let stem = module.rsplit_once('.').filter(|(_, ending)| is_ending(ending)).map_or(module, |(stem, _)| stem);
    stem.trim_start_matches("src/").trim_start_matches('@').trim_end_matches("/index")
}

impl Tests {
    /// For a new file.
    pub(super) fn manner(&self, module: &str) -> Manner {
        let (runner, root) = (self.layout.runner(), self.layout.snapshot().root());
        let is_module = self.layout.system() == Format::Module;
        let has_imports =
            self.layout.entry(module).is_some_and(|entry| self.layout.format(&entry.file) == Format::Module);
        let format =
            if is_module || has_imports || runner == Runner::Vitest { Format::Module } else { Format::CommonJs };
        let endings = match (runner, format) {
            _ if is_typescript(module) => ["ts", "js"],
            (Runner::Node, Format::CommonJs) if !root.join("package.json").exists() => ["cjs", "js"],
            (Runner::Jest, _) if is_module || !module.ends_with(".mjs") => ["js", "ts"],
            (_, Format::Module) if !is_module => ["mjs", "js"],
            _ => ["js", "ts"],
        };
        let mut choices = endings.into_iter().chain(["ts", "mjs"]);
        let ending = choices.find(|it| self.place().takes(it)).unwrap_or(endings[0]);
        let format = if ["ts", "mjs"].contains(&ending) { Format::Module } else { format };
        Manner { runner, format, is_typed: ending == "ts", ending }
    }

    pub(super) fn read_module(&self, module: &str) -> Module {
        let (entry, files) = (self.layout.entry(module), self.layout.own_files(module));
        let text = entry.as_ref().map_or("", |entry| &entry.text);
        let mentions = |words: &[&str]| files.iter().any(|file| words.iter().any(|it| file.text.contains(it)));
        let last = stem(module).rsplit('/').next().unwrap_or_default();
        let name =
            Some(literal::camel(last)).filter(|it| literal::is_variable(it)).unwrap_or_else(|| "subject".to_owned());
        let declared_as = NAMED.captures_iter(text).filter_map(|it| Some(it.iter().skip(1).flatten().next()?.as_str()));
        // What a minifier or a compiler named says less than the module's name.
        let is_telling =
            |it: &&str| literal::is_variable(it) && it.len() > 2 && (is_class_name(it) || !it.starts_with('_'));
        let own_name = declared_as.filter(is_telling).last();
        let is_module = entry.as_ref().is_none_or(|it| self.layout.format(&it.file) == Format::Module);
        Module {
            specifier: self.layout.specifier(module, &self.path(module)),
            format: if is_module { Format::Module } else { Format::CommonJs },
            is_own: self.layout.own_path(module).is_some(),
            default_name: own_name.map_or_else(|| name.clone(), str::to_owned),
            name,
            sets_default: DEFAULT.is_match(text),
            sets_whole: WHOLE.is_match(text),
            gives_clones: mentions(&["structuredClone", "deserialize("]),
            declared: Declared::read(files.iter().chain(&entry).filter(|it| is_typescript(&it.path)).map(|it| &**it)),
        }
    }
}

impl Manner {
    /// A file goes on as it began.
    pub fn within(self, text: &str) -> Self {
        let imports = |name: &str| ['"', '\''].iter().any(|quote| text.contains(&format!("{quote}{name}{quote}")));
        let runners = [("node:test", Runner::Node), ("vitest", Runner::Vitest), ("@jest/globals", Runner::Jest)];
        let runner = runners.into_iter().find(|(name, _)| imports(name)).map_or(self.runner, |(_, runner)| runner);
        let format = match (ESM.is_match(text), text.contains("require(")) {
            (true, _) => Format::Module,
            (_, true) => Format::CommonJs,
            _ => self.format,
        };
        Self { runner, format, ..self }
    }
}

//! What the worker's loader asks for: where a module is, and the code to run for a file.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use ecg_lang::Build;
use serde::Deserialize;
use serde_json::{Value as Json, json};

use crate::compile::compile;
use crate::layout::{Format, Layout};
use crate::privacy::private_members;
use crate::source::Source;

/// The code, the lines and the private members of a text.
type Ready = (String, Json, Vec<[String; 2]>);

/// Each text is compiled once for all workers.
static COMPILED: LazyLock<Mutex<HashMap<blake3::Hash, Arc<Ready>>>> = LazyLock::new(Mutex::default);

#[derive(Deserialize)]
enum Question {
    Entry(String),
    Resolve { from: PathBuf, specifier: String, is_import: bool },
    Source { file: PathBuf, text: Option<String> },
}

pub struct Supply<'a> {
    pub layout: &'a Layout,
    pub build: Build,
    /// The loaded module, and the files that count as the project for it.
    pub module: String,
    pub own: HashMap<PathBuf, Arc<Source>>,
    /// Texts that take the place of files, by their path in a `Location`.
    pub overlay: HashMap<String, String>,
}

impl Supply<'_> {
    pub fn respond(&self, question: Json) -> Json {
        json!(serde_json::from_value(question).map_err(|error| error.to_string()).and_then(|it| self.answer(it)))
    }

    fn answer(&self, question: Question) -> Result<Json, String> {
        match question {
            Question::Entry(module) => Ok(json!(self.layout.entry(&module).map(|source| source.file.clone()))),
            Question::Resolve { from, specifier, is_import } => {
                let by = if is_import { Format::Module } else { Format::CommonJs };
                self.layout.resolve(&from, &specifier, by).map(|file| json!(file))
            }
            Question::Source { file, text } => match (self.own.get(&file), text) {
                (Some(source), _) => self.code(&file, self.text(source)),
                (None, Some(text)) => self.code(&file, &text),
                (None, None) if runs_as_it_is(&file) => Ok(Json::Null),
                (None, None) => Ok(json!("unread")),
            },
        }
    }

    /// One build serves every pass, so that a traced case meets the state of the fast pass.
    fn text<'s>(&'s self, source: &'s Source) -> &'s str {
        match self.build {
            Build::Instrumented => &source.instrumented().full,
            Build::Plain => self.overlay.get(&source.path).unwrap_or(&source.text),
        }
    }

    fn code(&self, file: &Path, text: &str) -> Result<Json, String> {
        let key = blake3::Hasher::new().update(file.as_os_str().as_encoded_bytes()).update(text.as_bytes()).finalize();
        let all = || COMPILED.lock().expect("no panic holds this lock");
        let known = all().get(&key).cloned();
        let compiled = match known {
            Some(compiled) => compiled,
            None => {
                let written = self.own.get(file).map_or(text, |source| &source.text);
                let compiled = compile(self.layout, file, text)?;
                Arc::new((compiled.code, json!(compiled.lines), self.private_members(file, written)))
            }
        };
        all().insert(key, compiled.clone());
        let (module, format) = (self.layout.module_at(file, &self.module), self.layout.format(file));
        let (code, lines, private) = &*compiled;
        Ok(json!({ "code": code, "lines": lines, "private": private, "format": format, "module": module }))
    }

    /// Built code says it only in its declarations.
    fn private_members(&self, file: &Path, text: &str) -> Vec<[String; 2]> {
        let module = self.layout.module_at(file, &self.module).filter(|_| self.own.contains_key(file));
        let declared = module.and_then(|it| self.layout.declarations(&it));
        let declared = declared.and_then(|it| Some(private_members(&it, &std::fs::read_to_string(&it).ok()?)));
        [private_members(file, text), declared.unwrap_or_default()].concat()
    }
}

fn runs_as_it_is(file: &Path) -> bool {
    let is_installed = file.components().any(|part| part.as_os_str() == "node_modules");
    is_installed
        && !file.extension().is_some_and(|it| ["ts", "tsx", "mts", "cts", "jsx"].iter().any(|ending| it == *ending))
}

//! What worker/reflect.cjs reports of the loaded modules.

use std::path::PathBuf;
use std::time::Duration;

use ecg_evidence::Symbol;
use ecg_lang::LangError;
use serde::Deserialize;
use serde_json::json;

use super::Ask;

const DEADLINE: Duration = Duration::from_secs(20);

/// A place in `Facts::functions`. Two names for one function share it.
pub type Id = usize;

#[derive(Deserialize)]
pub struct Facts {
    pub functions: Vec<Function>,
    pub exports: Vec<Export>,
    /// Also those that no module exports.
    pub classes: Vec<Class>,
    /// All that is loaded.
    pub files: Vec<PathBuf>,
    /// The modules that could not be imported, each with its error.
    pub broken: Vec<(String, String)>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Function {
    pub name: String,
    pub length: usize,
    /// What its instances would be observed as, if it is named like a class.
    pub symbol: Option<Symbol>,
    /// `None` outside the project.
    pub file: Option<PathBuf>,
    pub line: u32,
    /// As it runs: without types, and perhaps with probes.
    pub text: String,
}

#[derive(Deserialize)]
pub struct Export {
    pub module: String,
    pub path: String,
    /// `None` for data.
    pub function: Option<Id>,
}

#[derive(Clone, Deserialize)]
pub struct Class {
    pub function: Id,
    pub symbol: Symbol,
    pub is_importable: bool,
    pub ancestors: Vec<Symbol>,
    /// Inherited ones too.
    pub members: Vec<Member>,
}

#[derive(Clone, Deserialize)]
pub struct Member {
    pub name: String,
    pub role: Role,
    pub function: Id,
    pub definer: Id,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Role {
    Method,
    Getter,
    Setter,
    Iterator,
}

impl Facts {
    /// The first module is the one that is worked on.
    pub fn of(worker: &mut dyn Ask, modules: &[String], sought: &[&str]) -> Result<Self, LangError> {
        let answer = worker.ask("reflect", json!({ "modules": modules, "sought": sought }), DEADLINE)?;
        let facts: Self = serde_json::from_value(answer)
            .map_err(|error| LangError::Worker(format!("its report cannot be read: {error}")))?;
        match facts.broken.iter().find(|(module, _)| *module == modules[0] || super::rules::is_props(module)) {
            None => Ok(facts),
            Some((module, error)) => Err(LangError::Blocked {
                reason: format!("reading the exports of `{module}` throws {error}"),
                hint: Some("mend that file, or move it away".to_owned()),
            }),
        }
    }

    pub fn export_of(&self, function: Id) -> Option<&Export> {
        self.exports.iter().find(|it| it.function == Some(function))
    }
}

impl Export {
    pub fn symbol(&self) -> Symbol {
        Symbol::new(&self.module, &self.path)
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('.').next().unwrap_or_default()
    }
}

//! Guards of code that uses SQLAlchemy. They run on the same throw-away database as the cases did.

use ecg_evidence::{Effect, Name, Symbol};

use super::literal;
use super::support::FOLDER;
use super::writer::{Code, Writer};
use ecg_lang::Guard;

/// The worker's name for the support file.
pub const THROWAWAY: &str = "_ecg.alchemy_database";
/// Ends the symbol that saves a row of the model before it.
pub const SAVED: &str = ".<saved>";
pub const LIBRARY: &str = "sqlalchemy";
const SOURCE: &str = include_str!("../worker/alchemy_database.py");

/// Even a case that makes no query today may make one after a change.
pub fn is_needed(guard: &Guard) -> bool {
    let loads = |package: &str| guard.evidence.world.dependencies.keys().any(|it| it.eq_ignore_ascii_case(package));
    loads(LIBRARY) || !loads("django") && guard.claim.observations().any(|it| it.effects.contains(&Effect::Database))
}

/// It must come before the project's imports, which may connect. Where it fails, they are never reached.
pub fn import(local: &str) -> String {
    let renamed = if local == "throwaway" { String::new() } else { format!(" as {local}") };
    format!("from . import throwaway{renamed}  # isort: split\n")
}

pub fn support() -> (String, &'static str) {
    (format!("{FOLDER}/throwaway.py"), SOURCE)
}

impl Writer<'_> {
    pub fn throwaway(&mut self, function: &str) -> String {
        self.imports.symbol(Symbol::new(THROWAWAY, function))
    }

    pub fn saved(&mut self, maker: Symbol, fields: &str) -> Code {
        let model = self.imports.symbol(maker.as_str().trim_end_matches(SAVED).into());
        Code::call(&self.throwaway("saved"), format!("{model}, {fields}").trim_end_matches([',', ' ']))
    }

    /// A list of the model's rows, each a dict of these fields.
    pub fn stored(&mut self, model: Symbol, fields: &[Name]) -> Code {
        let names = fields.iter().map(|name| literal::text(name, false));
        let arguments: Vec<_> = [self.imports.symbol(model)].into_iter().chain(names).collect();
        Code::call(&self.throwaway("stored"), &arguments.join(", "))
    }
}

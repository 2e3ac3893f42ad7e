//! The names that the source gives to parameters. They only name variables, so a miss costs nothing else.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, Mutex, PoisonError};

use ecg_evidence::{Action, Step, Symbol};
use ruff_python_ast::{Stmt, StmtClassDef, StmtFunctionDef};

use crate::Layout;

/// By path in a module: `parse`, `Cart` and `Cart.add`. Receivers are left out.
type Signatures = HashMap<String, Vec<String>>;

#[derive(Default)]
pub struct Parameters {
    layout: Option<Arc<Layout>>,
    known: Mutex<HashMap<Symbol, Vec<String>>>,
    files: Mutex<HashMap<String, Signatures>>,
    sources: Mutex<HashMap<String, String>>,
}

impl Parameters {
    pub fn new(layout: Arc<Layout>) -> Self {
        Self { layout: Some(layout), ..Self::default() }
    }

    /// The name of the parameter that takes a step's positional argument.
    pub fn name(&self, step: &Step, index: usize) -> Option<String> {
        let (symbol, position) = match step.action {
            Action::Call(symbol) => (symbol, index),
            Action::Method(_) | Action::Invoke => (step.signature?, index.checked_sub(1)?),
            _ => return None,
        };
        let mut known = self.known.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(symbol).or_insert_with(|| self.find(symbol).unwrap_or_default()).get(position).cloned()
    }

    /// The text of a module's own file, or none.
    pub fn source(&self, module: &str) -> String {
        let read = || {
            let own = module.replace('.', "/");
            let is_own = |path: &str| [".py", "/__init__.py"].iter().any(|it| path.ends_with(&format!("{own}{it}")));
            let files = self.layout.as_ref()?.own_files(module).into_iter().filter(|(path, _)| is_own(path));
            fs::read_to_string(files.min_by_key(|(path, _)| path.len())?.1).ok()
        };
        let mut sources = self.sources.lock().unwrap_or_else(PoisonError::into_inner);
        sources.entry(module.to_owned()).or_insert_with(|| read().unwrap_or_default()).clone()
    }

    /// Looks in the symbol's own module first, then in those that it may have been imported from.
    fn find(&self, symbol: Symbol) -> Option<Vec<String>> {
        let mut files = self.layout.as_ref()?.own_files(symbol.module());
        let own = symbol.module().replace('.', "/");
        files.sort_by_key(|(path, _)| (!path.ends_with(&format!("{own}.py")), !path.contains(&own)));
        let top = symbol.path().split('.').next()?;
        let mut parsed = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        files.into_iter().find_map(|(path, file)| {
            if !parsed.contains_key(&path) {
                let text = fs::read_to_string(file).ok()?;
                ["def", "class"].iter().find(|word| text.contains(&format!("{word} {top}")))?;
                parsed.insert(path.clone(), signatures(&text));
            }
            parsed[&path].get(symbol.path()).cloned()
        })
    }
}

fn signatures(text: &str) -> Signatures {
    let mut found = Signatures::new();
    for statement in &crate::source::statements(text).unwrap_or_default() {
        match statement {
            Stmt::FunctionDef(function) => _ = found.insert(function.name.to_string(), positional(function)),
            Stmt::ClassDef(class) => add_class(class, &mut found),
            _ => {}
        }
    }
    found
}

fn add_class(class: &StmtClassDef, found: &mut Signatures) {
    let field = |statement: &Stmt| Some(statement.as_ann_assign_stmt()?.target.as_name_expr()?.id.to_string());
    // A dataclass takes its fields in order, after those of its bases.
    if class.arguments.is_none() {
        found.insert(class.name.to_string(), class.body.iter().filter_map(field).collect());
    }
    for method in class.body.iter().filter_map(Stmt::as_function_def_stmt) {
        let mut names = positional(method);
        names.retain(|name| name != "self" && name != "cls");
        match method.name.as_str() {
            "__init__" | "__new__" => found.insert(class.name.to_string(), names),
            name => found.insert(format!("{}.{name}", class.name), names),
        };
    }
}

fn positional(function: &StmtFunctionDef) -> Vec<String> {
    let all = function.parameters.posonlyargs.iter().chain(&function.parameters.args);
    all.map(|parameter| parameter.name().to_string()).collect()
}

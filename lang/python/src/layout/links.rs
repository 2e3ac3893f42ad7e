//! What a file may import or read, from its syntax.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use ecg_lang::inputs::{Linked, Links, Reach, Role};
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt};

use super::{Layout, modules};

/// The parts of the standard library that open no file of the project. Any other import might.
#[rustfmt::skip]
const SELF_CONTAINED: &[&str] = &[
    "__future__", "abc", "array", "base64", "binascii", "bisect", "calendar", "cmath", "collections", "contextlib",
    "contextvars", "copy", "csv", "dataclasses", "datetime", "decimal", "difflib", "enum", "fnmatch", "fractions",
    "functools", "graphlib", "hashlib", "heapq", "hmac", "html", "ipaddress", "itertools", "json", "keyword", "math",
    "numbers", "operator", "pprint", "queue", "random", "re", "secrets", "statistics", "string", "struct", "sys",
    "textwrap", "threading", "time", "types", "typing", "typing_extensions", "unicodedata", "uuid", "warnings",
    "weakref", "zlib",
];
/// Names that load or run code which no import statement spells.
#[rustfmt::skip]
const LOADERS: &[&str] = &[
    "SourceFileLoader", "__import__", "__path__", "autodiscover_tasks", "dictConfig", "entry_points", "fileConfig",
    "find_spec", "import_module", "import_object", "import_string", "load_module", "load_source", "pickle", "pkgutil",
    "pluggy", "pydoc", "runpy", "spec_from_file_location", "subprocess", "venusian",
];

/// Positions among a layout's modules.
#[derive(Default)]
pub struct Directory {
    pub by_name: HashMap<String, Vec<usize>>,
    by_file: HashMap<PathBuf, usize>,
    /// A file has a name from each root above it: `rates` and `src.rates`.
    by_any_name: HashMap<String, Vec<usize>>,
}

struct Reader<'a> {
    layout: &'a Layout,
    /// What a relative import starts from.
    package: &'a str,
    links: Links,
}

impl Layout {
    pub(super) fn directory(&self) -> &Directory {
        self.directory.get_or_init(|| {
            let mut directory = Directory::default();
            let names = |path: &str| -> Vec<String> {
                self.roots.iter().filter_map(|root| Some(modules::below(path, root)?.replace('/', "."))).collect()
            };
            for (at, module) in self.modules.iter().enumerate().filter(|(_, it)| !it.name.is_empty()) {
                for name in names(module.path.trim_end_matches(".py").trim_end_matches("/__init__")) {
                    directory.by_any_name.entry(name).or_default().push(at);
                }
                directory.by_name.entry(module.name.clone()).or_default().push(at);
                directory.by_file.insert(module.file.clone(), at);
            }
            directory
        })
    }
}

impl Reader<'_> {
    /// Links a module and the packages above it. Says whether the project has any of them.
    fn link(&mut self, name: &str) -> bool {
        let ends = name.match_indices('.').map(|(at, _)| at).chain([name.len()]);
        let directory = self.layout.directory();
        let found = ends.filter_map(|end| directory.by_any_name.get(&name[..end])).flatten();
        let before = self.links.files.len();
        self.links.files.extend(found.map(|at| self.layout.modules[*at].file.clone()));
        self.links.files.len() > before
    }

    fn import(&mut self, name: &str) {
        name.split('.').for_each(|part| self.mention(part));
        // Behind a link to a folder, files have names that the layout does not know.
        let (path, layout) = (PathBuf::from_iter(name.split('.')), self.layout);
        let is_link = |folder: &Path| layout.roots.iter().any(|it| layout.home().join(it).join(folder).is_symlink());
        if path.ancestors().any(is_link) {
            self.widen(Reach::Everything);
        }
        if !self.link(name) && !SELF_CONTAINED.contains(&name.split('.').next().unwrap_or_default()) {
            self.widen(Reach::Data);
        }
    }

    fn mention(&mut self, name: &str) {
        if LOADERS.contains(&name) {
            self.widen(Reach::Everything);
        }
    }

    fn widen(&mut self, reach: Reach) {
        self.links.reach = self.links.reach.max(reach);
    }
}

impl Visitor<'_> for Reader<'_> {
    fn visit_stmt(&mut self, stmt: &Stmt) {
        match stmt {
            Stmt::Import(import) => import.names.iter().for_each(|alias| self.import(&alias.name)),
            Stmt::ImportFrom(import) => {
                let mut base: Vec<&str> = self.package.split('.').filter(|_| import.level > 0).collect();
                base.truncate((base.len() + 1).saturating_sub(import.level as usize));
                base.extend(import.module.as_ref().map(|it| it.as_str()));
                let base = base.join(".");
                import.names.iter().for_each(|alias| self.import(&format!("{base}.{}", alias.name)));
            }
            _ => visitor::walk_stmt(self, stmt),
        }
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Name(name) if matches!(name.id.as_str(), "exec" | "eval") => self.widen(Reach::Everything),
            Expr::Name(name) if matches!(name.id.as_str(), "open" | "__file__") => self.widen(Reach::Data),
            Expr::Name(name) => self.mention(&name.id),
            Expr::Attribute(member) => {
                self.mention(&member.attr);
                // What is put on the search path is imported under a name that the layout does not know.
                if member.attr.as_str() == "path" && member.value.as_name_expr().is_some_and(|it| it.id == "sys") {
                    self.widen(Reach::Everything);
                }
            }
            // A library may import what a string names, and so does `__all__`.
            Expr::StringLiteral(text) if text.value.len() < 200 => {
                let name = text.value.to_str().split(':').next().unwrap_or_default();
                self.link(name);
                self.link(&format!("{}.{}", self.package, name.trim_start_matches('.')));
            }
            _ => {}
        }
        visitor::walk_expr(self, expr);
    }
}

fn defined(stmt: &Stmt) -> Option<&str> {
    match stmt {
        Stmt::FunctionDef(it) => Some(it.name.as_str()),
        Stmt::ClassDef(it) => Some(it.name.as_str()),
        Stmt::Assign(it) => Some(it.targets.first()?.as_name_expr()?.id.as_str()),
        _ => None,
    }
}

impl Linked for Layout {
    fn top(&self) -> &Path {
        self.snapshot.top()
    }

    fn role(&self, path: &str) -> Role {
        match path.rsplit_once('.').map_or("", |it| it.1) {
            "py" if modules::is_props(path) => Role::Rules,
            "py" if path.ends_with("conftest.py") => Role::Settings,
            "py" if modules::is_test(path) => Role::Test,
            "py" => Role::Code,
            "so" | "pyd" => Role::Settings,
            "md" | "rst" => Role::Page,
            _ if path.starts_with("README") => Role::Page,
            _ => Role::Data,
        }
    }

    fn links(&self, file: &Path) -> Links {
        // Rules of another package, which this one does not import.
        let Some(module) = self.directory().by_file.get(file).map(|at| &self.modules[*at]) else {
            return Links::default();
        };
        let text = String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned();
        let Some(body) = crate::source::statements(&text) else {
            return Links { reach: Reach::Everything, ..Links::default() };
        };
        let above = module.name.rsplit_once('.').map_or("", |it| it.0);
        let package = if file.ends_with("__init__.py") { &module.name } else { above };
        let names = body.iter().filter_map(defined).filter(|it| !it.starts_with("__")).map(str::to_owned);
        let links = Links { module: module.name.clone(), names: names.collect(), ..Links::default() };
        let mut reader = Reader { layout: self, package, links };
        reader.link(&module.name);
        reader.visit_body(&body);
        reader.links.files.sort();
        reader.links.files.dedup();
        reader.links
    }

    fn environment(&self) -> String {
        // These change without a new version.
        let beside = self.siblings.iter().flat_map(|folder| {
            let code = modules::files_under(folder, "").into_iter().filter(|it| it.ends_with(".py"));
            code.map(|it| (blake3::hash(&fs::read(folder.join(&it)).unwrap_or_default()), it))
        });
        format!("{:?}", (self.runtime(), self.distributions(), &self.roots, beside.collect::<Vec<_>>()))
    }
}

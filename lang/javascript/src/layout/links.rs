//! What a file may import or read, from its syntax.

use std::path::Path;

use ecg_lang::Project;
use ecg_lang::inputs::{Linked, Links, Reach, Role};
use ecg_lang::paths::file_name;

use super::imports::words;
use super::{Layout, kinds, read, text_of};

/// The parts of Node that open no file of the project. Any other import might.
const SELF_CONTAINED: [&str; 9] =
    ["assert", "buffer", "crypto", "events", "path", "querystring", "stream", "url", "util"];
/// Words that load or run code which no import spells.
const LOADERS: [&str; 6] = ["createRequire", "eval", "child_process", "worker_threads", "vm", "getBuiltinModule"];
const DEFINERS: [&str; 7] = ["function", "class", "const", "let", "var", "exports", "enum"];
const LOCKS: [&str; 4] = ["package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"];

impl Linked for Layout {
    fn top(&self) -> &Path {
        self.snapshot.top()
    }

    fn role(&self, path: &str) -> Role {
        let name = file_name(Path::new(path));
        let is_settings = name == "package.json" || name.contains("config") && name.ends_with(".json");
        match path {
            _ if is_settings || LOCKS.contains(&name) || kinds::is_declaration(path) => Role::Settings,
            _ if kinds::is_props(path) => Role::Rules,
            _ if kinds::is_code(path) && kinds::is_test(path) => Role::Test,
            _ if kinds::is_code(path) => Role::Code,
            _ if [".md", ".mdx", ".markdown"].iter().any(|it| name.ends_with(it)) => Role::Page,
            _ => Role::Data,
        }
    }

    fn links(&self, file: &Path) -> Links {
        if !kinds::is_code(text_of(file)) {
            return Links::default();
        }
        let (text, imports) = (read(file), self.imports(file));
        let mut links = Links { module: self.module_at(file, "").unwrap_or_default(), ..Links::default() };
        for (_, specifier, by) in &imports.all {
            let found = self.resolve(file, specifier, *by).ok().flatten().filter(|it| self.is_in_workspace(it));
            // A file of another kind may have been replaced by a stub.
            let is_code = found.as_ref().is_some_and(|it| kinds::is_code(text_of(it)));
            if !is_code && !SELF_CONTAINED.contains(&specifier.trim_start_matches("node:")) {
                links.reach = Reach::Data;
            }
            links.files.extend(found);
        }
        let is_passed_on = text.matches("require").count() > text.matches("require(").count()
            && ["= require;", "(require)", "(require,", ", require)", ".require("].iter().any(|it| text.contains(it));
        let loads = is_passed_on || text.contains("import.meta.glob") || words(&text).any(|it| LOADERS.contains(&it));
        if imports.is_dynamic || loads {
            links.reach = Reach::Everything;
        }
        let outermost = text.lines().filter(|line| !line.starts_with([' ', '\t']));
        let defined = outermost.filter_map(|line| words(line).skip_while(|it| !DEFINERS.contains(it)).nth(1));
        links.names = defined.chain(words(kinds::stem(file_name(file)))).map(str::to_owned).collect();
        links
    }

    fn environment(&self) -> String {
        let packages: Vec<_> = self.packages().into_iter().map(|it| (it.name, it.version)).collect();
        format!("{:?}", (self.node_version(), packages))
    }
}

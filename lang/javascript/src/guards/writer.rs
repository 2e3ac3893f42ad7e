//! Lines of code, with the variables, imports and helpers that they need.

use std::collections::BTreeSet;

use ecg_evidence::Symbol;
use ecg_lang::writing::words::is_class_name;

use super::Tests;
use super::helpers;
use super::imports::{Binding, Imports};
use super::literal;
use super::manner::Manner;
use super::wrap::WIDTH;
use crate::Runner;
use crate::layout::Format;

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Display,
    Program,
    Test,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// It can be used again and again.
    Name,
    /// It can stand before a dot.
    Tight,
    Loose,
}

/// What TypeScript takes an expression for.
#[derive(Clone, PartialEq)]
pub enum Typing {
    Any,
    /// An instance of this class of this module.
    Class(&'static str, String),
    Unknown,
}

#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub form: Form,
    pub typing: Typing,
}

pub struct Writer<'a> {
    pub tests: &'a Tests,
    pub manner: Manner,
    pub purpose: Purpose,
    pub imports: &'a mut Imports,
    /// Whether a name may be missing from its module, which must not keep the file from loading.
    pub is_wary: bool,
    /// Whether values may come from another realm, which Jest's strict equality rejects.
    pub meets_clones: bool,
    pub lines: Vec<String>,
    pub results: Vec<Code>,
    pub helpers: BTreeSet<&'static str>,
    variables: BTreeSet<String>,
}

impl Code {
    pub fn new(form: Form, text: impl Into<String>) -> Self {
        Self { text: text.into(), form, typing: Typing::Unknown }
    }

    pub fn call(callee: &str, arguments: &str) -> Self {
        Self::new(Form::Tight, format!("{callee}({arguments})"))
    }

    pub fn nothing() -> Self {
        Self::new(Form::Name, "undefined")
    }

    pub fn tight(&self) -> String {
        if self.form == Form::Loose { format!("({})", self.text) } else { self.text.clone() }
    }

    pub fn typed(self, typing: Typing) -> Self {
        Self { typing, ..self }
    }

    pub fn awaited(self) -> Self {
        Self { text: format!("await {}", self.tight()), form: Form::Loose, ..self }
    }
}

/// Whether there is an `await` outside quotes.
pub fn awaits(line: &str) -> bool {
    let (mut quote, mut letters) = (None, line.char_indices());
    while let Some((at, letter)) = letters.next() {
        match (letter, quote) {
            ('\\', _) => _ = letters.next(),
            ('"' | '\'', None) => quote = Some(letter),
            (_, Some(open)) if letter == open => quote = None,
            ('a', None) if line[at..].starts_with("await ") => return true,
            _ => {}
        }
    }
    false
}

/// The head of a function that holds these lines.
pub fn arrow(lines: &[String]) -> &'static str {
    if lines.iter().any(|line| awaits(line)) { "async () =>" } else { "() =>" }
}

impl<'a> Writer<'a> {
    pub fn new(tests: &'a Tests, manner: Manner, purpose: Purpose, imports: &'a mut Imports) -> Self {
        let (lines, results, helpers, variables) = Default::default();
        Self {
            tests,
            manner,
            purpose,
            imports,
            is_wary: false,
            meets_clones: false,
            lines,
            results,
            helpers,
            variables,
        }
    }

    pub fn fresh(&mut self, wanted: &str) -> String {
        let wanted =
            Some(literal::camel(wanted)).filter(|it| literal::is_name(it)).unwrap_or_else(|| "value".to_owned());
        let names = [wanted.clone(), literal::camel(&format!("the {wanted}"))];
        let names = names.into_iter().take(if self.variables.contains(&wanted) { 0 } else { 2 });
        let mut names = names.chain((2..).map(|number| format!("{wanted}{number}")));
        let name = names.find(|name| self.imports.is_free(name) && !self.variables.contains(name)).unwrap_or_default();
        self.variables.insert(name.clone());
        name
    }

    /// Gives it a name, unless it has one.
    pub fn bind(&mut self, code: Code, wanted: &str) -> Code {
        if code.form == Form::Name {
            return code;
        }
        let (name, is_open) = (self.fresh(wanted), self.manner.is_typed && code.typing == Typing::Unknown);
        self.lines.push(format!("const {name}{} = {};", if is_open { ": any" } else { "" }, code.text));
        Code::new(Form::Name, name).typed(if is_open { Typing::Any } else { code.typing })
    }

    /// In a form on which TypeScript allows anything.
    pub fn open(&self, code: &Code) -> Code {
        if !self.manner.is_typed || code.typing == Typing::Any {
            return code.clone();
        }
        Code::new(Form::Tight, format!("({} as any)", code.tight())).typed(Typing::Any)
    }

    pub fn statement(&mut self, code: &Code) {
        let is_block = ["{", "function", "class"].iter().any(|start| code.text.starts_with(start));
        self.lines.push(format!("{};", if is_block { code.tight() } else { code.text.clone() }));
    }

    /// Indents the lines from `start` on, between two more.
    pub fn enclose(&mut self, start: usize, head: String, tail: &str) {
        self.lines[start..].iter_mut().for_each(|line| line.insert_str(0, "  "));
        self.lines.insert(start, head);
        self.lines.extend(tail.lines().map(str::to_owned));
    }

    /// Makes the lines from `start` on the function that goes between `head` and `tail`.
    pub fn pass(&mut self, start: usize, head: &str, arrow: &str, tail: &str) {
        // An assertion of an error reads best around one expression, however long.
        let room = if head.ends_with(", ") { WIDTH.saturating_sub(head.len() + arrow.len() + 4) } else { usize::MAX };
        let is_expression =
            |line: &str| !["const ", "if ", "for ", "return", "//"].iter().any(|it| line.starts_with(it));
        match &mut self.lines[start..] {
            [only] if only.len() <= room && is_expression(only) => {
                let body = only.trim_end_matches(';');
                let bare = body.strip_prefix("await ").filter(|rest| !awaits(rest));
                let arrow = if bare.is_some() { "() =>" } else { arrow };
                *only = format!("{head}{arrow} {}{tail}", bare.unwrap_or(body));
            }
            _ => self.enclose(start, format!("{head}{arrow} {{"), &format!("}}{tail}")),
        }
    }

    /// Has a helper run the lines from `start` on.
    pub fn within(&mut self, start: usize, helper: &'static str, arguments: &str) {
        let head = format!("await {}({arguments}{}", self.helper(helper), if arguments.is_empty() { "" } else { ", " });
        self.pass(start, &head, arrow(&self.lines[start..]), ");");
    }

    pub fn helper(&mut self, name: &'static str) -> &'static str {
        let source = helpers::source(name, self.manner);
        for (module, need) in helpers::NEEDS.into_iter().filter(|(_, need)| source.contains(need)) {
            self.built_in(module, need);
        }
        if source.contains("assert.") {
            self.assert();
        }
        for tool in ["jest", "vi", "mock"].into_iter().filter(|tool| source.contains(&format!(" {tool}."))) {
            self.of_runner(tool);
        }
        self.helpers.insert(name);
        name
    }

    pub fn built_in(&mut self, module: &str, name: &'static str) -> &'static str {
        self.imports.tool(module, Binding::Named(name.to_owned()), name);
        name
    }

    pub fn assert(&mut self) -> &'static str {
        match (self.manner.format, self.manner.is_typed) {
            // It needs no `esModuleInterop`.
            (_, true) => self.imports.tool("node:assert", Binding::Named("strict".to_owned()), "assert"),
            (Format::Module, _) => self.imports.tool("node:assert/strict", Binding::Default, "assert"),
            (Format::CommonJs, _) => self.imports.tool("node:assert/strict", Binding::Whole, "assert"),
        }
        "assert"
    }

    pub fn of_runner(&mut self, name: &'static str) -> &'static str {
        match self.manner.runner {
            // CommonJS is handed `jest` as a parameter, which it cannot declare again.
            Runner::Jest if self.manner.format == Format::CommonJs && name == "jest" => name,
            Runner::Jest if self.manner.is_typed && self.tests.layout.installed("@jest/globals").is_none() => name,
            Runner::Jest => self.built_in("@jest/globals", name),
            Runner::Vitest => self.built_in("vitest", name),
            Runner::Node => self.built_in("node:test", name),
        }
    }

    pub fn symbol(&mut self, symbol: Symbol) -> String {
        let path = symbol.path().strip_suffix(".new").unwrap_or(symbol.path());
        if symbol.module() == "globalThis" {
            return path.to_owned();
        }
        let (first, rest) =
            path.split_once('.').map_or((path, Vec::new()), |(first, rest)| (first, rest.split('.').collect()));
        let head = if symbol.module().starts_with("node:") {
            self.imports.import(symbol.module(), Binding::Named(first.to_owned()), first)
        } else {
            self.export(symbol.module(), first, symbol.path() == "default.new")
        };
        rest.into_iter().fold(head, |owner, name| literal::member(&owner, name))
    }

    fn export(&mut self, module: &str, name: &str, is_class: bool) -> String {
        let module = self.tests.module(module);
        let mut wanted = if name == "default" { module.default_name.clone() } else { name.to_owned() };
        if is_class && !is_class_name(&wanted) {
            wanted[..1].make_ascii_uppercase();
        }
        let (is_plain, format) = (module.format == Format::CommonJs, self.manner.format);
        // Node finds only some of the names of CommonJS, and knows nothing of `__esModule`.
        let is_whole =
            is_plain && (format == Format::CommonJs || self.manner.runner == Runner::Node || !module.sets_default);
        let whole = if format == Format::Module && is_whole { Binding::Default } else { Binding::Whole };
        let is_by_name = if format == Format::Module { !is_whole && !self.is_wary } else { module.is_own };
        let mut import = |binding, wanted: &str| self.imports.import(&module.specifier, binding, wanted);
        match name {
            "" => import(whole, &module.name),
            "default" if is_whole && !module.sets_default => import(whole, &wanted),
            "default" if format == Format::CommonJs && (module.sets_whole || self.is_wary) => {
                import(Binding::Either, &wanted)
            }
            "default" if format == Format::CommonJs || !is_whole => import(Binding::Default, &wanted),
            "default" if module.sets_whole => format!("({0}.default ?? {0})", import(whole, &module.name)),
            _ if is_by_name => import(Binding::Named(name.to_owned()), name),
            _ => {
                let owner = import(whole, &module.name);
                literal::member(
                    &if self.is_wary && self.manner.is_typed { format!("({owner} as any)") } else { owner },
                    name,
                )
            }
        }
    }
}

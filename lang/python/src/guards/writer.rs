//! The state of one function being written: its lines, its variables and the literals that a table could vary.

use std::collections::BTreeSet;

use super::imports::Imports;
use super::literal;
use super::parameters::Parameters;
use super::support::Helper;

/// Encloses the index of a hole. Literals escape every control character, so none holds it.
const HOLE: char = '\u{1}';

#[derive(Clone, Debug)]
pub struct Code {
    pub text: String,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A variable, or a way into one that can be repeated freely.
    Path,
    /// Can stand as a statement.
    Call,
    /// Likewise, but needs parentheses before a dot.
    Await,
    Atom,
    /// Needs parentheses inside any other operation.
    Loose,
}

/// A literal that a table may replace with a parameter.
#[derive(Clone, Debug)]
pub struct Hole {
    pub literal: String,
    /// What to call that parameter.
    pub name: String,
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    taken: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Test,
    /// Runs without pytest.
    Program,
    /// For a person to read: nothing is wrapped or added for a linter's sake.
    Display,
}

pub struct Writer<'a> {
    pub imports: &'a mut Imports,
    pub parameters: &'a Parameters,
    pub purpose: Purpose,
    pub lines: Vec<String>,
    pub scope: Scope,
    /// What stands for each earlier step's result.
    pub results: Vec<Code>,
    pub holes: Vec<Hole>,
    /// Those that the lines call.
    pub helpers: BTreeSet<Helper>,
    /// Those that get a stand-in, even if the case does not call them.
    pub libraries: BTreeSet<ecg_evidence::Name>,
    /// Whether literals become holes.
    pub tabular: bool,
    /// What a line of the body holds.
    pub room: usize,
    /// Whether the lines go inside a coroutine.
    pub in_coroutine: bool,
    /// Conditions, each with the line from which the rest applies only if it holds.
    pub assumed: Vec<(usize, String)>,
}

impl Code {
    pub fn new(form: Form, text: impl Into<String>) -> Self {
        Self { text: text.into(), form }
    }

    pub fn call(function: &str, arguments: &str) -> Self {
        Self::new(Form::Call, format!("{function}({arguments})"))
    }

    /// As an operand.
    pub fn tight(&self) -> String {
        if matches!(self.form, Form::Loose | Form::Await) { format!("({})", self.text) } else { self.text.clone() }
    }

    /// As one side of a comparison.
    pub fn compared(&self) -> String {
        if self.form == Form::Await { self.text.clone() } else { self.tight() }
    }

    pub fn is_variable(&self) -> bool {
        self.form == Form::Path && literal::is_plain_name(&self.text)
    }
}

impl Scope {
    pub fn fresh(&mut self, wanted: &str, imports: &Imports) -> String {
        let is_usable = |name: &String| literal::is_plain_name(name) && imports.is_free(name);
        let mut plain = [wanted.to_owned(), format!("{wanted}_"), "value".to_owned()].into_iter();
        let first = plain.find(is_usable).unwrap_or_else(|| "the_value".to_owned());
        let stem = first.trim_end_matches('_').to_owned();
        let worded = [first, format!("other_{stem}"), format!("third_{stem}")];
        let mut choices = worded.into_iter().chain((4..).map(|number| format!("{stem}_{number}")));
        let name = choices.find(|name| is_usable(name) && !self.taken.contains(name)).unwrap_or_default();
        self.taken.insert(name.clone());
        name
    }
}

impl<'a> Writer<'a> {
    pub fn new(imports: &'a mut Imports, parameters: &'a Parameters, purpose: Purpose) -> Self {
        let (lines, scope, results, holes, helpers) = Default::default();
        Self {
            imports,
            parameters,
            purpose,
            lines,
            scope,
            results,
            holes,
            helpers,
            libraries: BTreeSet::new(),
            tabular: false,
            room: usize::MAX,
            in_coroutine: false,
            assumed: Vec::new(),
        }
    }

    pub fn fresh(&mut self, wanted: &str) -> String {
        self.scope.fresh(wanted, self.imports)
    }

    /// Puts a value in a new variable.
    pub fn assign(&mut self, code: &Code, wanted: &str) -> Code {
        let name = self.fresh(wanted);
        self.lines.push(format!("{name} = {}", code.text));
        Code::new(Form::Path, name)
    }

    /// Puts a value in a variable, unless it is one.
    pub fn bind(&mut self, code: Code, wanted: &str) -> Code {
        if code.is_variable() { code } else { self.assign(&code, wanted) }
    }

    /// Evaluates a value that nothing uses.
    pub fn discard(&mut self, code: Code) {
        match code.form {
            Form::Path => {}
            Form::Atom | Form::Loose if self.purpose != Purpose::Display => {
                self.lines.push(format!("_ = {}", code.text));
            }
            _ => self.lines.push(code.text),
        }
    }

    /// Makes the lines from `start` on the body of a compound statement.
    pub fn enclose(&mut self, start: usize, head: &str) {
        let body = self.lines.split_off(start);
        self.lines.push(format!("{head}\n{}", indented(&body.join("\n"))));
    }

    /// The literal that `write` gives, as a hole if a table could vary it.
    pub fn hole(&mut self, name: &str, write: impl FnOnce(&mut Self) -> Code) -> Code {
        let code = self.verbatim(write);
        if !self.tabular {
            return code;
        }
        self.holes.push(Hole { literal: code.text, name: name.to_owned() });
        Code::new(Form::Atom, format!("{HOLE}{}{HOLE}", self.holes.len() - 1))
    }

    /// What `write` gives, with no holes.
    pub fn verbatim<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let tabular = std::mem::replace(&mut self.tabular, false);
        let written = write(self);
        self.tabular = tabular;
        written
    }
}

pub fn indented(text: &str) -> String {
    let lines = text.lines().map(|line| if line.is_empty() { String::new() } else { format!("    {line}") });
    if text.is_empty() { "    pass".to_owned() } else { lines.collect::<Vec<_>>().join("\n") }
}

/// Removes the line that only puts a hole in a variable, and gives that variable: a parameter can be it.
pub fn take_variable(template: &mut String, hole: usize) -> Option<String> {
    let ending = format!(" = {HOLE}{hole}{HOLE}");
    let mut lines: Vec<_> = template.lines().collect();
    let at = lines.iter().position(|line| line.strip_suffix(&ending).is_some_and(literal::is_plain_name))?;
    let variable = lines.remove(at).strip_suffix(&ending)?.to_owned();
    *template = lines.join("\n");
    Some(variable)
}

/// Puts the text at each hole's index in its place.
pub fn fill(template: &str, texts: &[String]) -> String {
    let text_of = |index: &str| index.parse().ok().and_then(|index: usize| texts.get(index)).map_or("", String::as_str);
    template.split(HOLE).enumerate().map(|(at, part)| if at % 2 == 0 { part } else { text_of(part) }).collect()
}

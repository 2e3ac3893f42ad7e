//! Reads a stack against the source: what class of error it is, and what raised it. worker/raised.ex describes it.

use std::sync::{Arc, LazyLock};

use ecg_evidence::{Category, Failure, Frame, Location, Observation, Origin, Shape, Symbol, Value, Wanted};
use ecg_lang::RawFrame;
use regex::Regex;
use serde::Deserialize;

use crate::Layout;
use crate::source::Source;
use crate::tree::Module;

pub type Report = ecg_lang::Report<Raised, Sought>;

#[derive(Deserialize)]
pub enum Sought {
    Value(Value),
    Part(Value),
    Pattern(String),
}

#[derive(Deserialize)]
pub struct Raised {
    /// `Module:Module` for an exception, or else `Kernel:exit` or `Kernel:throw`.
    class: Symbol,
    /// With the class of the error behind an exit first.
    lineage: Vec<String>,
    message: String,
    /// The runtime's word for an error of its own, such as `badarg`.
    tag: Option<String>,
    /// Outermost first. A function is `Module:name/arity`.
    frames: Vec<RawFrame>,
    /// The function that the step called, if the error arose in that process.
    called: Option<Symbol>,
    /// Whether it took a server down.
    in_server: bool,
    /// Whether what was turned away or not found is one of that call's arguments.
    is_given: bool,
    /// Whether the function that failed was given only numbers.
    has_numbers: bool,
}

/// These refuse only a value of another type.
#[rustfmt::skip]
const TYPED: &[&str] = &[
    "length", "byte_size", "bit_size", "tuple_size", "map_size", "atom_to_binary", "atom_to_list", "integer_to_binary",
    "integer_to_list", "float_to_binary", "tuple_to_list", "list_to_tuple", "iolist_to_binary", "++", "--", "not", "abs",
    "round", "trunc", "floor", "ceil", "apply", "size", "run", "reverse", "keyfind", "member", "characters_to_binary",
];

struct Places<'a> {
    layout: &'a Layout,
    /// The loaded one, which counts as the project even if it has no source.
    module: &'a str,
}

impl Places<'_> {
    fn source(&self, module: &str, file: &str) -> Option<Arc<Source>> {
        let own = self.layout.own_files();
        let is_there = |source: &Arc<Source>| source.file.ends_with(file);
        if file.ends_with(".exs") {
            return self.layout.props(self.module).into_iter().find(is_there);
        }
        match self.layout.source_of(module) {
            Some(source) => {
                let is_own = module == self.module || own.iter().any(|it| Arc::ptr_eq(it, &source));
                Some(source).filter(|source| is_own && (file.is_empty() || is_there(source)))
            }
            // A protocol's implementation has a name that its file never spells.
            None => own.iter().find(|it| module.contains('.') && !file.is_empty() && is_there(it)).cloned(),
        }
    }

    /// Line 0 stands for the function's first clause.
    fn frame(&self, (file, line, function): &RawFrame) -> Option<Frame> {
        let (module, name) = function.split_once(':')?;
        let Some(source) = self.source(module, file) else {
            let location = Location { path: if file.is_empty() { module } else { file }.to_owned(), line: *line };
            let is_bare = module == self.module && self.layout.source_of(module).is_none();
            return is_bare.then(|| Frame { location, function: function.clone(), statement: name.to_owned() });
        };
        let bare = name.rsplit_once('/').map_or(name, |it| it.0);
        let defines = |text: &str| {
            let mut words = text.split([' ', '(', ',']).filter(|word| !word.is_empty());
            words.next().is_some_and(|word| word.starts_with("def")) && words.next() == Some(bare)
        };
        let at = (*line as usize).checked_sub(1).or_else(|| source.text.lines().position(defines)).unwrap_or_default();
        let statement = source.text.lines().nth(at).unwrap_or_default().trim().to_owned();
        let location = Location { path: source.path.clone(), line: at as u32 + 1 };
        Some(Frame { location, function: function.clone(), statement })
    }

    fn frames(&self, raw: &[RawFrame]) -> Vec<Frame> {
        let mut frames: Vec<Frame> = raw.iter().filter_map(|frame| self.frame(frame)).collect();
        frames.dedup();
        frames
    }

    /// Whether the call's own arguments were passed on to a function of the project whose guard turned them away.
    fn is_guarded(&self, raised: &Raised) -> bool {
        let is_refused = raised.tag.as_deref() == Some("function_clause") && raised.is_given && !raised.in_server;
        let Some((file, _, function)) = raised.frames.last().filter(|_| is_refused) else { return false };
        let Some((module, title)) = function.split_once(':') else { return false };
        self.source(module, file).is_some_and(|source| {
            let modules = Module::all(&source);
            let mut clauses = modules.iter().filter(|it| it.name == module).flat_map(|it| &it.clauses);
            clauses.rfind(|it| it.title() == title).is_some_and(|it| it.guard.is_some())
        })
    }

    fn failure(&self, raised: Raised) -> Failure {
        let mut frames = self.frames(&raised.frames);
        let is_own = raised.frames.last().is_some_and(|top| self.frame(top).is_some());
        // A call in tail position leaves no frame.
        if let Some(called) = raised.called.filter(|_| frames.is_empty()) {
            frames.extend(self.frame(&(String::new(), 0, called.to_string())));
        }
        let origin = if self.is_guarded(&raised) { Origin::Precondition } else { raised.origin(is_own, &frames) };
        let in_a_rule = frames.last().is_some_and(|frame| frame.location.path.ends_with("_props.exs"));
        let fails_a_rule = in_a_rule && is_own && (origin == Origin::Raise || raised.is("MatchError"));
        let category = if fails_a_rule { Category::Assertion } else { raised.category() };
        static ADDRESS: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"#(PID|Reference|Port|Function)<[^>]*>").expect("it is valid"));
        let message = ADDRESS.replace_all(&raised.message, "#$1<...>").into_owned();
        Failure { class: raised.class, lineage: raised.lineage, message, frames, category, origin }
    }
}

fn name_of(function: &str) -> &str {
    function.rsplit_once('/').map_or(function, |it| it.0)
}

impl Raised {
    fn is(&self, class: &str) -> bool {
        self.lineage.iter().any(|name| name == class)
    }

    /// The innermost function, without its module and arity.
    fn top(&self) -> &str {
        self.frames.last().and_then(|top| name_of(&top.2).split_once(':')).map_or("", |it| it.1)
    }

    fn category(&self) -> Category {
        let says = |words| self.message.contains(words);
        match self.tag.as_deref().unwrap_or_default() {
            "halt" => Category::Exit,
            "killed" => Category::Memory,
            "system_limit" => Category::Overflow,
            "noproc" | "refused" => Category::Environment,
            // The case passed its own pid where a server's is wanted.
            "calling_self" if !self.in_server => Category::Environment,
            "badarith" if !self.has_numbers => Category::Type,
            "badarith" if ["+", "-", "*", "pow", "exp", "float"].contains(&self.top()) => Category::Overflow,
            "badarith" => Category::Arithmetic,
            "undef" if self.is_given || says("nil.") => Category::Type,
            "undef" if says("is not available") => Category::Environment,
            "undef" => Category::Unbound,
            "function_clause" | "badmap" | "badfun" | "badarity" | "badstruct" | "badbool" | "bad_generator" => {
                Category::Type
            }
            "badarg" if says("ETS table") || says("persistent term") => Category::Environment,
            "badarg" if self.has_numbers && says("float") && says("out of range") => Category::Overflow,
            "badarg" if self.top() == "make_tuple" && says("out of range") => Category::Overflow,
            "badarg" if says("out of range") || ["hd", "tl"].contains(&self.top()) => Category::Lookup,
            "badarg" if TYPED.contains(&self.top()) || says("construction of binary") => Category::Type,
            "badarg" if says(": not a") && !says("textual") => Category::Type,
            "badkey" if !says("in: %") => Category::Type,
            "badarg" | "badmatch" | "case_clause" | "with_clause" | "try_clause" | "cond_clause" => Category::Value,
            _ if self.is("KeyError") || self.is("Enum.OutOfBoundsError") => Category::Lookup,
            _ if self.is("Protocol.UndefinedError") => Category::Type,
            _ if self.is("ExUnit.AssertionError") => Category::Assertion,
            _ if self.lineage.iter().any(|it| it.starts_with("File.") || it.ends_with(".OwnershipError")) => {
                Category::Environment
            }
            _ if self.is("System.EnvError") || self.is("Mox.UnexpectedCallError") => Category::Environment,
            _ if ["could not lookup Ecto repo", "could not fetch application environment", "unknown registry"]
                .into_iter()
                .any(says) =>
            {
                Category::Environment
            }
            _ if self.is("ArgumentError") || self.is("Enum.EmptyError") => Category::Value,
            _ => Category::Other,
        }
    }

    /// `is_own` if the innermost frame is the project's.
    pub(crate) fn origin(&self, is_own: bool, frames: &[Frame]) -> Origin {
        let category = self.category();
        // An Erlang library raises a reason of its own where an Elixir one would raise an exception.
        let is_deliberate = self.is("ErlangError") && category == Category::Other && !is_own;
        let tag = self.tag.as_deref().filter(|_| !is_deliberate);
        let called = self.called.map(|it| name_of(it.as_str()));
        let is_in_head = called.is_some() && self.frames.last().map(|top| name_of(&top.2)) == called;
        let is_alone = frames.iter().all(|frame| Some(name_of(&frame.function)) == called);
        // By custom, a name that ends so says that the function raises where its twin returns an error.
        let raises = |function: &str| name_of(function).ends_with('!');
        let beyond = self.frames.iter().rev().take_while(|raw| frames.iter().all(|it| it.function != raw.2));
        let converts = self.top().starts_with("binary_to_") || self.top().starts_with("list_to_");
        if frames.is_empty() && self.called.is_some() || tag == Some("undef") && is_in_head {
            Origin::Caller
        } else if tag == Some("function_clause") && is_in_head && is_alone {
            Origin::Precondition
        } else if tag.is_none() && is_own || called.is_some_and(raises) && category != Category::Type {
            Origin::Raise
        } else if self.in_server {
            Origin::Server
        } else if self.is_given && (converts || self.is("KeyError")) {
            Origin::Conversion
        } else if tag.is_none() && category != Category::Type {
            let asked_for_it =
                called.is_some() && !self.is("KeyError") && beyond.last().is_some_and(|it| raises(&it.2));
            if asked_for_it { Origin::Conversion } else { Origin::Dependency }
        } else {
            Origin::Accident
        }
    }
}

pub fn observation(report: Report, layout: &Layout, module: &str) -> Observation {
    let places = Places { layout, module };
    let wanted = |sought| match sought {
        Sought::Value(value) => Some(Wanted::Value(value)),
        Sought::Part(value) => Some(Wanted::Part(value)),
        Sought::Pattern(source) => Regex::new(&source).ok().map(|_| Wanted::Shape(Shape::Pattern(source))),
    };
    report.observation(|raised| places.failure(raised), |raw| places.frames(raw), wanted)
}

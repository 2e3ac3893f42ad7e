//! Reads a traceback against the source: what class of error it is, and what raised it.

use std::sync::Arc;

use ecg_evidence::{Category, Failure, Frame, Location, Origin, Symbol};
use ecg_lang::RawFrame;
use ruff_python_ast::visitor::{self, Visitor};
use ruff_python_ast::{Expr, Stmt, StmtFunctionDef};
use ruff_text_size::{Ranged, TextRange};
use serde::Deserialize;

use super::mutate::tidy;
use super::source::Source;

pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<Arc<Source>>;

#[derive(Deserialize)]
pub struct Raised {
    class: Symbol,
    lineage: Vec<String>,
    message: String,
    frames: Vec<RawFrame>,
    /// Whether the innermost frame was at a `raise` or an `assert`.
    on_purpose: bool,
    /// Whether a library tells of an outside call that went wrong.
    #[serde(default)]
    outside: bool,
}

const CATEGORIES: &[(&str, Category)] = &[
    ("TypeError", Category::Type),
    ("AttributeError", Category::Type),
    ("LookupError", Category::Lookup),
    ("StopIteration", Category::Lookup),
    ("OverflowError", Category::Overflow),
    ("Overflow", Category::Overflow),
    ("ArithmeticError", Category::Arithmetic),
    ("NameError", Category::Unbound),
    ("RecursionError", Category::Recursion),
    ("MemoryError", Category::Memory),
    ("AssertionError", Category::Assertion),
    ("OSError", Category::Environment),
    ("ImportError", Category::Environment),
    ("SystemExit", Category::Exit),
    ("KeyboardInterrupt", Category::Exit),
    ("ValueError", Category::Value),
];

/// How the runtime words a failed conversion of text.
const CONVERSIONS: &[&str] = &[
    "invalid literal for",
    "could not convert string to",
    "ConversionSyntax",
    "Invalid literal for",
    "does not match format",
    "unconverted data remains",
    "Invalid isoformat string",
    "non-hexadecimal number found",
    "badly formed hexadecimal UUID",
    "unknown encoding",
    // The language refuses to mix these, and so does any function that compares its arguments.
    "offset-naive and offset-aware",
    "can't compare datetime",
    "'in <string>' requires string as left operand",
    "not supported between instances of 'str'",
    "not supported between instances of 'bytes'",
    "not supported between instances of 'int' and 'str'",
    "not supported between instances of 'float' and 'str'",
];

/// A `ValueError` is how the runtime's functions turn a value away, unless it tells of a slip in the caller.
#[rustfmt::skip]
const SLIPS: &[&str] = &[
    "values to unpack", "empty sequence", "is empty", "math domain", "expected a positive", "expected a nonnegative",
    "Unknown format code", "Format specifier", "substring not found", "not in list", "zip()", "NaN",
    "negative shift", "day is out of range",
];

/// How libraries say that no row is as was asked for.
const ABSENT_ROWS: &[&str] = &["ObjectDoesNotExist", "Http404", "NoResultFound"];

/// How it words a number that it cannot hold.
const OVERFLOWS: &[&str] =
    &["Exceeds the limit", "year ", "value out of range", "Too many decimal digits", "precision too big"];

/// The innermost statement at a line, and what encloses it.
struct Place<'a> {
    source: &'a Source,
    line: u32,
    statement: Option<&'a Stmt>,
    function: Option<&'a StmtFunctionDef>,
    scopes: Vec<&'a str>,
}

impl<'a> Visitor<'a> for Place<'a> {
    fn visit_stmt(&mut self, stmt: &'a Stmt) {
        if (self.source.line(stmt.start())..=self.source.line(stmt.end())).contains(&self.line) {
            self.statement = Some(stmt);
            match stmt {
                Stmt::FunctionDef(def) => {
                    self.function = Some(def);
                    self.scopes.push(def.name.as_str());
                }
                Stmt::ClassDef(class) => self.scopes.push(class.name.as_str()),
                _ => {}
            }
            visitor::walk_stmt(self, stmt);
        }
    }

    fn visit_expr(&mut self, _: &'a Expr) {}
}

impl<'a> Place<'a> {
    fn find(source: &'a Source, line: u32) -> Self {
        let mut place = Self { source, line, statement: None, function: None, scopes: Vec::new() };
        place.visit_body(&source.body);
        place
    }

    /// The statement without its body.
    fn head(&self) -> TextRange {
        let whole_line =
            TextRange::new(self.source.line_start(self.line), self.source.line_start(self.line.saturating_add(1)));
        match self.statement {
            Some(Stmt::If(_) | Stmt::For(_) | Stmt::While(_) | Stmt::With(_) | Stmt::Try(_) | Stmt::Match(_))
            | Some(Stmt::FunctionDef(_) | Stmt::ClassDef(_))
            | None => whole_line,
            Some(stmt) => stmt.range(),
        }
    }

    fn frame(&self) -> Frame {
        let module = self.source.path.trim_end_matches(".py").trim_end_matches("/__init__").replace('/', ".");
        Frame {
            location: Location { path: self.source.path.clone(), line: self.line },
            function: format!("{}:{}", module.trim_start_matches("src."), self.scopes.join(".")),
            statement: tidy(&self.source.text[self.head()]).chars().take(300).collect(),
        }
    }

    fn expressions(&self) -> Vec<&'a Expr> {
        struct All<'a>(Vec<&'a Expr>);
        impl<'a> Visitor<'a> for All<'a> {
            fn visit_expr(&mut self, expr: &'a Expr) {
                self.0.push(expr);
                visitor::walk_expr(self, expr);
            }
        }
        let mut all = All(Vec::new());
        self.function.iter().for_each(|def| all.visit_body(&def.body));
        all.0
    }

    /// Whether `expr` is a parameter that nothing has been assigned to yet.
    fn is_given(&self, expr: &Expr) -> bool {
        if let Expr::Call(call) = expr
            && let [_, cast] = &*call.arguments.args
            && call.func.as_name_expr().is_some_and(|name| name.id == "cast")
        {
            return self.is_given(cast);
        }
        let (Some(def), Expr::Name(name)) = (self.function, expr) else { return false };
        let stored =
            |other: &&Expr| other.as_name_expr().is_some_and(|other| other.id == name.id && other.ctx.is_store());
        def.parameters.includes(&name.id)
            && !self.expressions().into_iter().filter(stored).any(|at| at.end() < self.head().start())
    }

    /// An assertion that comes before any loop has run states what the caller must supply.
    fn is_precondition(&self) -> bool {
        let head = self.head();
        let mentions_argument = self.expressions().iter().any(|expr| {
            let named = expr.as_name_expr().zip(self.function);
            head.contains_range(expr.range()) && named.is_some_and(|(name, def)| def.parameters.includes(&name.id))
        });
        let looped = |stmt: &Stmt| matches!(stmt, Stmt::For(_) | Stmt::While(_)) && stmt.end() < head.start();
        mentions_argument && !self.function.is_some_and(|def| def.body.iter().any(looped))
    }

    fn looks_up_argument(&self) -> bool {
        self.expressions().into_iter().any(|expr| self.head().contains_range(expr.range()) && self.is_given(expr))
    }

    /// Whether the statement uses the command line, which no case supplies, or a variable that was taken from it.
    fn reads_command_line(&self) -> bool {
        let is_it = |expr: &Expr| match expr {
            Expr::Attribute(field) => {
                field.attr.as_str() == "argv" && field.value.as_name_expr().is_some_and(|it| it.id == "sys")
            }
            Expr::Name(name) => name.id == "argv" && !self.function.is_some_and(|def| def.parameters.includes("argv")),
            _ => false,
        };
        let all = self.expressions();
        let within = |range: TextRange| all.iter().copied().filter(move |it| range.contains_range(it.range()));
        let assigned = self.function.iter().flat_map(|def| &def.body).filter_map(Stmt::as_assign_stmt);
        let taken = assigned.filter(|it| within(it.value.range()).any(is_it)).flat_map(|it| &it.targets);
        let taken: Vec<_> = taken.filter_map(Expr::as_name_expr).map(|it| &it.id).collect();
        within(self.head()).any(|it| is_it(it) || it.as_name_expr().is_some_and(|name| taken.contains(&&name.id)))
    }

    fn spreads_arguments(&self) -> bool {
        let spreads = |expr: &Expr| {
            let Expr::Call(call) = expr else { return false };
            call.arguments.args.iter().any(Expr::is_starred_expr)
                || call.arguments.keywords.iter().any(|it| it.arg.is_none())
        };
        self.expressions().into_iter().any(|expr| self.head().contains_range(expr.range()) && spreads(expr))
    }

    /// Whether the statement fills in a template that is no literal of the project's.
    fn fills_given_template(&self, message: &str) -> bool {
        let head = self.head();
        self.expressions().into_iter().filter(|expr| head.contains_range(expr.range())).any(|expr| match expr {
            Expr::BinOp(fill) => fill.op.is_mod() && !fill.left.is_literal_expr() && message.contains("format"),
            Expr::Call(call) if call.func.as_name_expr().is_some_and(|name| name.id == "format") => {
                message.to_lowercase().contains("format")
                    && call.arguments.args.get(1).is_some_and(|it| self.is_given(it))
            }
            Expr::Attribute(method) => method.attr.starts_with("format") && self.is_given(&method.value),
            _ => false,
        })
    }

    /// Whether the statement hands an argument, as given, to a lookup or a conversion.
    fn converts_argument(&self, category: Category) -> bool {
        const CONVERTERS: &[&str] = &["int", "float", "complex", "Decimal", "Fraction", "chr", "ord", "bytes", "round"];
        const LOOKUPS: &[&str] = &["index", "remove", "pop"];
        let head = self.head();
        self.expressions().into_iter().filter(|expr| head.contains_range(expr.range())).any(|expr| match expr {
            Expr::Subscript(item) => category == Category::Lookup && self.is_given(&item.slice),
            Expr::BinOp(quotient) if category == Category::Arithmetic => self.is_given(&quotient.right),
            Expr::Attribute(method) if ["decode", "encode"].contains(&method.attr.as_str()) => {
                category == Category::Value && self.is_given(&method.value)
            }
            Expr::Call(call) if call.arguments.args.first().is_some_and(|first| self.is_given(first)) => {
                match &*call.func {
                    Expr::Name(name) if name.id == "divmod" => call.arguments.args.iter().all(|it| self.is_given(it)),
                    Expr::Name(name) => category != Category::Lookup && CONVERTERS.contains(&name.id.as_str()),
                    Expr::Attribute(method) => category != Category::Type && LOOKUPS.contains(&method.attr.as_str()),
                    _ => false,
                }
            }
            _ => false,
        })
    }
}

impl Raised {
    /// The columns that the code asked a data frame for in vain.
    pub fn missing_columns(&self) -> Vec<&str> {
        let in_pandas =
            self.frames.last().is_some_and(|(file, ..)| file.contains("/pandas/") || file.starts_with("pandas/"));
        super::tables::missing_columns(self.class.name(), &self.message, in_pandas)
    }
}

pub fn frames(raw: &[RawFrame], lookup: Lookup) -> Vec<Frame> {
    let mut frames: Vec<Frame> = raw
        .iter()
        .filter_map(|(file, line, _)| lookup(file).map(|source| Place::find(&source, *line).frame()))
        .collect();
    // A comprehension has a frame of its own in some versions only.
    frames.dedup();
    frames
}

pub fn failure(raised: Raised, lookup: Lookup) -> Failure {
    let of = |name: &String| CATEGORIES.iter().find(|(known, _)| known == name).map(|(_, category)| *category);
    let mut category = raised.lineage.iter().find_map(of).unwrap_or(Category::Other);
    if category == Category::Value && OVERFLOWS.iter().any(|words| raised.message.contains(words)) {
        category = Category::Overflow;
    }
    let frames = frames(&raised.frames, lookup);
    let origin = origin(&raised, category, frames.len(), lookup);
    Failure { class: raised.class, lineage: raised.lineage, message: raised.message, frames, category, origin }
}

/// Django has its shortcuts raise these for the project, and turns them into a response or a form's message.
fn is_an_answer(raised: &Raised) -> bool {
    const ANSWERS: [&str; 4] = ["Http404", "ObjectDoesNotExist", "SuspiciousOperation", "APIException"];
    let is_djangos = raised.class.module().starts_with("django.");
    raised.lineage.iter().any(|name| {
        ANSWERS.contains(&name.as_str())
            || is_djangos && ["ValidationError", "PermissionDenied"].contains(&name.as_str())
    })
}

fn origin(raised: &Raised, category: Category, depth: usize, lookup: Lookup) -> Origin {
    let own = raised.frames.iter().enumerate().rev().find_map(|(at, frame)| Some((at, lookup(&frame.0)?, frame.1)));
    let Some((at, source, line)) = own else { return Origin::Caller };
    let beyond = &raised.frames[at + 1..];
    let place = Place::find(&source, line);
    let says = |phrases: &[&str]| phrases.iter().any(|words| raised.message.contains(words));
    let entered = raised.frames.first().map_or("", |frame| frame.2.as_str());
    // What a built-in's own operator or format would say of such an operand.
    let as_built_in = entered.starts_with("__")
        && says(&["unsupported operand", "can't multiply", "can only concatenate", "not supported between", "format"]);
    // Text that does not fit the caller's encoding is the caller's to mend, but not if the code assumes ASCII.
    let assumes_ascii = says(&["'ascii' codec can't decode"]) && source.text[place.head()].contains("ascii");
    // Native code has no `raise` to show, but a library does not reach an error class of its own by accident.
    let is_a_librarys = category == Category::Other && !beyond.is_empty() && raised.class.module() != "builtins";
    let in_tables = beyond.iter().any(|(file, ..)| file.contains("/pandas/") || file.contains("/numpy/"));
    // A request that was made for the call has no application, session or body behind it.
    let is_of_the_request = |file: &str| {
        file.ends_with("starlette/requests.py")
            || file.ends_with("starlette/datastructures.py") && says(&["'State' object"])
    };
    if beyond.iter().any(|(file, ..)| file == "<case>" || is_of_the_request(file))
        || !raised.missing_columns().is_empty()
        || matches!(category, Category::Lookup | Category::Value) && !raised.on_purpose && place.reads_command_line()
    {
        Origin::Caller
    } else if in_tables && says(super::tables::SLIPS) {
        Origin::Accident
    } else if in_tables && category == Category::Value {
        Origin::Dependency
    } else if raised.outside {
        Origin::Outside
    } else if is_an_answer(raised) {
        Origin::Raise
    } else if beyond.is_empty() && raised.on_purpose {
        match place.statement {
            Some(Stmt::Assert(_)) if place.is_precondition() => Origin::Precondition,
            Some(Stmt::Assert(_)) => Origin::Accident,
            _ => Origin::Raise,
        }
    } else if as_built_in
        || raised.frames.iter().any(|frame| frame.2 == "__format__") && says(&["format code", "format specifier"])
        || category != Category::Other
            && beyond.iter().any(|(file, ..)| file == "<string>")
            && source.text[place.head()].contains("eval(")
        || says(CONVERSIONS)
        || depth == 1 && place.converts_argument(category)
        || raised.lineage.iter().any(|name| ABSENT_ROWS.contains(&name.as_str())) && place.looks_up_argument()
        || place.fills_given_template(&raised.message)
        || place.spreads_arguments() && says(&["required", "unexpected keyword", " takes "])
    {
        Origin::Conversion
    } else if raised.on_purpose || is_a_librarys || category == Category::Value && !says(SLIPS) && !assumes_ascii {
        Origin::Dependency
    } else {
        Origin::Accident
    }
}

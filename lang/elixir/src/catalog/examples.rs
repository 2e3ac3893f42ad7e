//! Real calls from doctests, documents and tests, read without running them, and the module's constants.

use std::collections::HashMap;
use std::path::Path;

use ecg_evidence::{Basis, Case, Catalog, Known, Step, Value};
use ecg_lang::catalog::examples::{HEAVIEST, MOST_FOR_SIGNATURE};
use ecg_lang::catalog::{Pool, add, patterns};

use super::built_ins;
use super::module::Module;
use super::term::{Scope, Term, alias};
use super::types::Types;
use crate::source::Source;

/// With more test files than this, only those that are named after the module are read.
const FEW_FILES: usize = 40;
const MOST_OBSERVED: usize = 6;
const IN_LAMBDAS: &[&str] =
    &["fn", "and", "or", "not", "in", "rem", "div", "abs", "min", "max", "elem", "length", "byte_size", "to_string"];

struct Reader<'a> {
    types: &'a Types<'a>,
    catalog: &'a Catalog,
    module: &'a Module,
    bound: HashMap<String, Value>,
    cases: Vec<Case>,
}

/// The code after the prompts.
fn doctests(text: &str) -> String {
    let code = |line: &str| {
        let (prompt, code) = line.trim_start().split_once('>')?;
        (prompt.starts_with("iex") || prompt.starts_with("...")).then(|| format!("{code}\n"))
    };
    text.lines().filter_map(code).collect()
}

pub fn parse(scope: &Scope, text: &str) -> Term {
    let source = Source::new("", Path::new(""), text, 0);
    let mut scope = scope.clone();
    let first = scope.read(&source, source.root());
    if !text.contains("alias ") {
        return first;
    }
    first.walk(&mut |it| {
        if let Some(("alias", arguments)) = it.local() {
            scope.add_alias(arguments);
        }
    });
    scope.read(&source, source.root())
}

/// The code of the docs and tests that may call a module.
pub fn read(types: &Types, module: &Module) -> Vec<Term> {
    let short = module.name.rsplit('.').next().unwrap_or_default();
    let docs = [&module.doc].into_iter().chain(module.functions.iter().map(|it| &it.doc));
    let mut texts: Vec<String> = docs.map(|it| doctests(it)).collect();
    let root = types.layout.snapshot().root();
    let read =
        |path: &std::path::PathBuf| std::fs::read_to_string(root.join(path)).ok().filter(|it| it.contains(short));
    let tests = types.layout.test_files();
    let is_near = |path: &&std::path::PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().replace('_', "");
        tests.len() <= FEW_FILES || name.starts_with(&short.to_lowercase())
    };
    texts.extend(types.layout.documents().iter().filter_map(read).map(|it| doctests(&it)));
    texts.extend(tests.iter().filter(is_near).filter_map(read));
    texts.iter().filter(|it| !it.is_empty()).map(|it| parse(&module.scope, it)).collect()
}

pub fn install(catalog: &mut Catalog, types: &Types, module: &Module, suggested: Option<&str>) {
    let terms = read(types, module);
    let calls = |terms: &[Term]| {
        let mut reader = Reader { types, catalog, module, bound: HashMap::new(), cases: Vec::new() };
        terms.iter().for_each(|it| drop(reader.run(it)));
        reader.cases
    };
    let (examples, given) = (calls(&terms), calls(&Vec::from_iter(suggested.map(|it| parse(&module.scope, it)))));
    catalog.given = given;
    let mut counts = HashMap::new();
    for case in examples.into_iter().filter(|it| it.weight() < HEAVIEST) {
        let count = counts.entry(case.subject()).or_insert(0);
        if *count < MOST_FOR_SIGNATURE && !catalog.examples.contains(&case) {
            *count += 1;
            observe(catalog, &case.steps[0]);
            catalog.examples.push(case);
        }
    }
    constants(catalog, module, &terms);
}

fn observe(catalog: &mut Catalog, step: &Step) {
    let Some(signature) = step.signature.and_then(|it| catalog.signatures.get_mut(&it)) else { return };
    for (parameter, value) in signature.parameters.iter_mut().zip(step.values()) {
        if parameter.shapes.iter().filter(|it| it.basis == Basis::Observed).count() < MOST_OBSERVED {
            add(&mut parameter.shapes, Known::new(built_ins::like(value), Basis::Observed));
            parameter.shapes.sort_by_key(|it| it.basis);
        }
    }
}

fn constants(catalog: &mut Catalog, module: &Module, examples: &[Term]) {
    let (mut pool, mut shown, mut found) = (Pool::default(), Pool::default(), Vec::new());
    let note = |pool: &mut Pool, term: &Term| match term {
        Term::Literal(Value::Code(_)) => {}
        Term::Literal(value)
            if value.as_atom().is_none_or(|it| !it.starts_with("Elixir.") && !["do", "else"].contains(&it)) =>
        {
            pool.constant(value);
        }
        _ => {}
    };
    let clauses = module.functions.iter().flat_map(|it| &it.clauses);
    for term in clauses.flat_map(|it| it.patterns.iter().chain([&it.guard, &it.body])) {
        term.walk(&mut |it| match it.local() {
            Some(("~r" | "~R", [Term::Literal(Value::Text(pattern)), Term::Literal(Value::Text(flags))])) => {
                let flags = flags.to_uppercase().chars().fold(0, |all, it| all | patterns::flag(&it.to_string()));
                found.extend(patterns::translate(pattern, flags));
            }
            _ => note(&mut pool, it),
        });
    }
    examples.iter().for_each(|term| term.walk(&mut |it| note(&mut shown, it)));
    pool.sample_from(shown);
    pool.fill(catalog, found.into_iter());
}

/// Whether a lambda means the same anywhere.
fn stands_alone(text: &str, lambda: &Term) -> bool {
    let (mut own, mut alone) = (Vec::new(), !text.contains(['\n', '@', '%']) && text.len() < 80);
    lambda.walk(&mut |term| match term {
        Term::Call(None, name, parts) if name == "->" => parts[0].walk(&mut |it| own.extend(super::module::bound(it))),
        Term::Call(None, name, _) => {
            alone &= !name.starts_with(char::is_alphabetic)
                || name.starts_with("is_")
                || IN_LAMBDAS.contains(&name.as_str());
        }
        Term::Call(Some(module), ..) => {
            alone &= ["String", "Enum", "Map", "Integer", "Kernel"].contains(&module.as_str())
        }
        Term::Variable(name) => alone &= own.contains(&name.as_str()),
        _ => alone &= term.atom().is_none_or(|it| !it.starts_with("Elixir.")),
    });
    alone
}

impl Reader<'_> {
    /// Notes the calls in a term, and gives its value if a case can spell that out.
    fn run(&mut self, term: &Term) -> Option<Value> {
        match term.local() {
            Some(("=", [pattern, right])) => {
                let value = self.run(right);
                pattern.walk(&mut |it| drop(super::module::bound(it).map(|it| self.bound.remove(it))));
                if let (Term::Variable(name), Some(value)) =
                    (pattern, value.as_ref().filter(|it| it.weight() < HEAVIEST))
                {
                    self.bound.insert(name.clone(), value.clone());
                }
                return value;
            }
            Some(("fn", [Term::Literal(code @ Value::Code(text)), ..])) => {
                return stands_alone(text, term).then(|| code.clone());
            }
            // What these pass is meant to be turned away.
            Some(("assert_raise" | "catch_error" | "catch_exit", _)) => return None,
            Some(("test", _)) => self.bound.clear(),
            _ => {}
        }
        let parts: Vec<_> = term.parts().into_iter().map(|it| self.run(it)).collect();
        let mut parts: Vec<Value> = parts.into_iter().collect::<Option<_>>()?;
        match term {
            Term::Literal(value) => Some(value.clone()),
            Term::Variable(name) => self.bound.get(name).cloned(),
            Term::List(_) => Some(Value::List(parts)),
            Term::Tuple(_) => Some(Value::Tuple(parts)),
            Term::Map(module, _) => {
                let mut pairs: Vec<_> = parts.chunks(2).map(|it| (it[0].clone(), it[1].clone())).collect();
                if let Some(name) = module {
                    for (key, default) in &self.types.own(name)?.fields {
                        if pairs.iter().all(|it| it.0.as_atom() != Some(*key)) {
                            pairs.push((Value::atom(key), default.value()?));
                        }
                    }
                    pairs.insert(0, (Value::atom("__struct__"), alias(name)));
                }
                Some(Value::Map(pairs))
            }
            Term::Call(home, name, _) => match (home.as_deref(), name.as_str(), &parts[..]) {
                (None, "..", [Value::Int(low), Value::Int(high)]) => {
                    parts.push(Value::Int(if low <= high { 1 } else { -1 }));
                    built_ins::built("Range", parts)
                }
                (None, _, [text, flags]) if name.starts_with('~') && *flags == Value::text("") => {
                    built_ins::built(name, vec![text.clone()])
                }
                (Some("MapSet"), "new", [Value::List(items)]) => Some(Value::Set(items.clone())),
                _ if home.as_ref().is_some_and(|it| *it != self.module.name) => None,
                _ => {
                    let symbol = self.module.symbol(self.module.function(name, parts.len())?);
                    let signature = self.catalog.signatures.get(&symbol).filter(|it| it.owner.is_none())?;
                    signature.parameters[parts.len().min(signature.parameters.len())..]
                        .iter()
                        .all(|it| !it.required)
                        .then_some(())?;
                    let step = Step { signature: Some(symbol), ..Step::new(signature.action.clone(), parts) };
                    self.cases.extend(self.catalog.targets.contains(&symbol).then(|| Case::of(step.clone())));
                    Some(Value::make(step))
                }
            },
            Term::Other(_) => None,
        }
    }
}

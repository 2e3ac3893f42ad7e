//! A function's signature, from all that is known of it.

use ecg_evidence::{Action, Basis, Known, Parameter, Passing, Shape, Signature, Symbol, Value};
use ecg_lang::catalog::{add, hunches, parts};

use super::built_ins::{self, either};
use super::module::{Clause, Function, Module, bound};
use super::patterns::guarded;
use super::term::{TRUE, Term};
use super::types::{Types, Way};
use super::usage::Usage;

/// What a function gives up with when its name ends in `!`, or its docs say that it raises and not what.
const REFUSALS: &[&str] = &[
    "ArgumentError",
    "ArithmeticError",
    "BadMapError",
    "CaseClauseError",
    "FunctionClauseError",
    "KeyError",
    "MatchError",
    "WithClauseError",
];
const MOST_CLAUSES: usize = 60;

pub fn by_name(name: &str) -> Option<Shape> {
    hunches::of_name(name, |word| match word {
        "opts" | "options" | "keywords" => built_ins::local("keyword", &[], Way::In),
        "enum" | "enumerable" => Some(Shape::list(Shape::Any)),
        "atom" => Some(built_ins::atoms()),
        "binary" | "bin" => Some(Shape::Text),
        "fun" | "f" | "func" | "callback" => Some(built_ins::functions(1, &Shape::Any)),
        "date" => built_ins::remote("Date", "t", &[], Way::In),
        _ => None,
    })
}

impl Types<'_> {
    /// All that is known of what a function takes, a private one too: its spec, its clauses, its use and its names.
    pub fn parameters(&self, module: &str, name: &str, arity: usize) -> Vec<Parameter> {
        let module = self.module(module);
        let found = module.as_deref().and_then(|module| Some((module, module.function(name, arity)?)));
        let all = found.map(|(module, function)| self.signature(module, function).parameters).unwrap_or_default();
        all.into_iter().take(arity).collect()
    }

    pub(super) fn signature(&self, module: &Module, function: &Function) -> Signature {
        let results = module.specs_of(function).iter().map(|it| self.declared(module, it, &it.body, Way::Out));
        let returns = either(results).filter(|it| !parts(it).contains(&Shape::Any));
        let parameters: Vec<_> = (0..function.arity()).map(|at| self.parameter(module, function, at)).collect();
        let mut raises = raises(function);
        // Nothing says which values its options take, and this is how a wrong one is turned away.
        let any_options = built_ins::local("keyword", &[], Way::In);
        if parameters.iter().flat_map(|it| &it.shapes).any(|it| Some(&it.shape) == any_options.as_ref()) {
            add(&mut raises, "ArgumentError".to_owned());
        }
        Signature {
            symbol: module.symbol(function),
            action: Action::Call(Symbol::new(&module.name, &function.name)),
            parameters,
            receiver: None,
            owner: None,
            returns: returns.map(|it| Known::new(it, Basis::Declared)),
            raises,
            doc: function.doc.clone(),
            location: function.location.clone(),
        }
    }

    fn parameter(&self, module: &Module, function: &Function, at: usize) -> Parameter {
        let name = function.names[at].clone().unwrap_or_else(|| format!("arg{}", at + 1));
        let clauses = || function.clauses.iter().take(MOST_CLAUSES);
        let mut usage = Usage::default();
        for clause in clauses() {
            bound(&clause.patterns[at]).into_iter().for_each(|it| self.usage(module, it, &clause.body, 0, &mut usage));
        }
        let mut shapes = Vec::new();
        let mut know = |shape: Option<Shape>, basis: Basis| {
            let is_new = |it: &Shape| *it != Shape::Any && shapes.iter().all(|known: &Known| known.shape != *it);
            if let Some(shape) = shape.filter(is_new) {
                shapes.push(Known::new(shape, basis));
            }
        };
        know(self.by_name.get(&name).map(|it| Shape::Made(*it)), Basis::Declared);

        let specs = module.specs_of(function);
        // Each of several specs is about its own arguments, and a mix of them may be within none.
        let differing =
            (0..function.arity()).filter(|at| specs.iter().any(|it| it.parameters[*at] != specs[0].parameters[*at]));
        let basis = if differing.count() > 1 { Basis::Guessed } else { Basis::Declared };
        let declared = either(specs.iter().map(|it| self.declared(module, it, &it.parameters[at], Way::In)));
        // `map()` seldom means any map.
        let is_vague =
            |it: &Shape| matches!(it, Shape::Map(_, item) if **item == Shape::Any) && !usage.needed.is_empty();
        let declared = declared.filter(|it| !is_vague(it));
        let is_declared = declared.as_ref().is_some_and(|it| *it != Shape::Any);
        know(declared, basis);

        let over_clauses = |shape: &dyn Fn(&Clause) -> Shape| {
            let all: Vec<_> = clauses().map(shape).collect();
            either(all.iter().flat_map(parts).filter(|it| **it != Shape::Any && !is_vague(it)).cloned())
        };
        let matched = over_clauses(&|it| self.matching(&it.patterns[at], &|name| guarded(module, name, &it.guard)));
        let default = function.defaults[at].as_ref().and_then(Term::value);
        if !is_declared {
            know(matched.clone().filter(|it| !is_built_up(it)), Basis::Documented);
            know(default.as_ref().map(built_ins::like), Basis::Observed);
        }
        know(usage.keyed(), Basis::Guessed);
        if !is_declared {
            know(
                over_clauses(&|it| {
                    self.matching(&it.patterns[at], &|name| self.guess(module, name, &it.guard, &it.body))
                }),
                Basis::Guessed,
            );
            usage.shapes.iter().take(3).for_each(|it| know(Some(it.clone()), Basis::Guessed));
        }
        shapes.sort_by_key(|it| it.basis);

        // An empty default is left out: nothing can change it here, so the rule about that has no use.
        let mut values = Vec::from_iter(
            default.filter(|it| !matches!(it, Value::List(_) | Value::Map(_)) || !it.children().is_empty()),
        );
        let listed =
            matched.iter().flat_map(parts).flat_map(|it| if let Shape::OneOf(values) = it { &values[..] } else { &[] });
        let listed = listed.chain(&usage.compared).filter(|it| !matches!(it, Value::List(items) if items.is_empty()));
        listed.cloned().chain(hunches::texts_for(&name)).take(40).for_each(|it| add(&mut values, it));
        let is_optional = |at: usize| function.defaults[at..].iter().all(Option::is_some);
        let required = !is_optional(at) || (0..at).any(|it| function.defaults[it].is_some() && !is_optional(it));
        Parameter { name: name.as_str().into(), passing: Passing::Position, required, shapes, values }
    }

    /// Whether the spec lists cases for one parameter, and the clauses do nothing but tell those apart.
    pub(super) fn is_exhaustive(&self, module: &Module, function: &Function, signature: &Signature) -> bool {
        let is_matched = |at: &usize| function.clauses.iter().any(|it| !matches!(it.patterns[*at], Term::Variable(_)));
        let [at] = (0..function.arity()).filter(is_matched).collect::<Vec<_>>()[..] else { return false };
        let is_tag = |it: &Shape| matches!(it, Shape::OneOf(values) if values.iter().all(|it| it.as_atom().is_some()));
        let is_case = |it: &Shape| is_tag(it) || matches!(it, Shape::Tuple(items) if items.first().is_some_and(is_tag));
        let only_tells = |it: &Clause| {
            let mut names = Vec::new();
            it.patterns.iter().for_each(|it| it.walk(&mut |it| names.extend(bound(it).filter(|it| *it != "_"))));
            let is_plain = it.patterns[at].parts().iter().skip(1).all(|it| matches!(it, Term::Variable(_)));
            it.guard == TRUE && is_plain && names.iter().enumerate().all(|(at, it)| !names[..at].contains(it))
        };
        let first = signature.parameters[at].shapes.first().filter(|it| it.basis == Basis::Declared);
        module.specs_of(function).len() == 1
            && function.clauses.len() > 1
            && function.clauses.iter().all(only_tells)
            && first.is_some_and(|it| parts(&it.shape).iter().all(is_case))
    }
}

/// Whether it holds a struct whose fields were put together by ecg. No pattern vouches for that.
fn is_built_up(shape: &Shape) -> bool {
    parts(shape).iter().any(|it| matches!(it, Shape::Record(fields) if fields.iter().any(|it| it.name == "__struct__")))
}

fn raises(function: &Function) -> Vec<String> {
    let words = function.doc.split(|it: char| !it.is_alphanumeric());
    let mut raises: Vec<String> = words.filter(|it| it.ends_with("Error")).map(str::to_owned).collect();
    let doc = function.doc.to_lowercase();
    if function.name.ends_with('!') || raises.is_empty() && doc.contains("raise") && !doc.contains("never raise") {
        raises.extend(REFUSALS.iter().map(|it| (*it).to_owned()));
    }
    // An atom that is called as a module has to be one.
    for clause in &function.clauses {
        clause.body.walk(&mut |term| {
            if matches!(term.local(), Some(("apply", [Term::Variable(_), _, _]))) {
                add(&mut raises, "UndefinedFunctionError".to_owned());
            }
        });
    }
    raises
}

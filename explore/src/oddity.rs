//! Inputs that a user would hardly pass. After shrinking, a case holds such a thing only if it needs it.

use ecg_evidence::{Action, Basis, Case, Category, Passing, Shape, Step, Value};

use crate::Index;
use crate::fit::Fit;
use crate::rules::words;

const PLACES: &[&str] = &[
    "i", "index", "indices", "indexes", "idx", "pos", "position", "offset", "start", "end", "line", "row", "col",
    "column",
];

/// How much there is to hold against a failing case. The search keeps looking for one with less.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    pub odd: bool,
    pub defiant: bool,
    pub basis: Basis,
}

impl Doubt {
    pub const NONE: Self = Self { odd: false, defiant: false, basis: Basis::Declared };
    pub const MOST: Self = Self { odd: true, defiant: true, basis: Basis::Guessed };

    /// `None` for a case outside a declared shape.
    pub fn of(index: &Index, case: &Case) -> Option<Self> {
        let basis = index.basis(case)?;
        let odd = oddity(index, case).is_some()
            || carelessness(index, case, Some(Category::Other)).is_some()
            || index.is_backstage(case);
        Some(Self { odd, defiant: basis == Basis::Guessed && index.defies_what_is_known(case), basis })
    }

    /// Whether such a finding is likely to be confirmed.
    pub fn is_slight(self) -> bool {
        !self.odd && self.basis < Basis::Guessed
    }
}

impl Index<'_> {
    pub fn is_backstage(&self, case: &Case) -> bool {
        any_step(case, |step| step.signature.is_some_and(|it| self.catalog.backstage.contains(&it)))
    }

    /// Whether the docs or an example hold this text. The source alone has many literals that are no option.
    fn is_shown(&self, value: &Value) -> bool {
        let Value::Text(text) = value else { return false };
        let quoted = ['"', '\'', '`'].map(|quote| format!("{quote}{text}{quote}"));
        // What a colon follows is a key.
        let is_value_in =
            |doc: &str, quoted: &str| doc.split(quoted).skip(1).any(|it| !it.trim_start().starts_with(':'));
        !text.is_empty()
            && self.catalog.constants.contains(value)
            && (self.catalog.examples.iter().any(|example| has(example, |it| it == value))
                || self.catalog.signatures.values().any(|it| quoted.iter().any(|quoted| is_value_in(&it.doc, quoted))))
    }

    /// Whether something, if only a guess, points to the type of each argument.
    pub fn suggests_its_types(&self, case: &Case) -> bool {
        let is_blind = |step: &Step| {
            step.values().enumerate().any(|(at, value)| {
                let is_data =
                    |it: &ecg_evidence::Known| it.shape != Shape::Any && self.fit(value, &it.shape) != Fit::No;
                let suggested = self
                    .parameter(step, at)
                    .map_or(step.action != Action::Invoke, |(_, it)| it.shapes.iter().any(is_data));
                !suggested && !matches!(value, Value::Result(_))
            })
        };
        self.misfits(case.base()).is_empty() && !case.base().steps.last().is_some_and(is_blind)
    }

    /// Whether some argument is unlike all that is known, and not only guessed, of its parameter.
    pub fn defies_what_is_known(&self, case: &Case) -> bool {
        let base = case.base();
        self.misfits(base).into_iter().any(|(at, place)| {
            let firm = |it: &ecg_evidence::Known| it.basis < Basis::Guessed && it.shape != Shape::Null;
            let is_nested = matches!(base.steps[at].arguments[place].value, Value::Make(_));
            is_nested
                || self
                    .parameter(&base.steps[at], place)
                    .is_some_and(|(_, parameter)| parameter.shapes.iter().any(firm))
        })
    }
}

/// A pair that should give back every value has to stand floats that are written with an exponent.
fn stores_a_float(case: &Case) -> bool {
    let is_beyond = |value: &Value| match value {
        Value::Float(number) => number.0 != 0.0 && !(1e-40..1e40).contains(&number.0.abs()),
        _ => value.as_number().is_some_and(|number| number.abs() > 1e11),
    };
    case.derivation().is_some_and(|it| it.rule.name.as_str() == "read-back") && !has(case, is_beyond)
}

fn has(case: &Case, test: impl Fn(&Value) -> bool) -> bool {
    case.base().values().any(|value| value.any(&test))
}

fn has_number(case: &Case, test: impl Fn(f64) -> bool) -> bool {
    has(case, |value| value.as_number().is_some_and(&test))
}

/// Small enough that no honest job on it takes seconds.
pub fn is_small(case: &Case) -> bool {
    let spells_much =
        |text: &str| text.split(|it: char| !it.is_ascii_digit()).any(|digits| digits.len() > 4 && digits.len() < 20);
    case.weight() < 500
        && !has_number(case, |number| number != 0.0 && !(0.01..=3000.0).contains(&number.abs()))
        && !has(case, |value| matches!(value, Value::Text(text) if spells_much(text)))
}

fn any_step(case: &Case, test: impl Fn(&Step) -> bool) -> bool {
    // A valid row is nothing odd.
    let test = |step: &Step| !step.is_about_rows() && test(step);
    case.base().steps.iter().any(test) || has(case, |value| matches!(value, Value::Make(step) if test(step)))
}

/// Why the case is far from ordinary, if it is.
pub fn oddity(index: &Index, case: &Case) -> Option<&'static str> {
    let unusual =
        |letter: char| letter.is_control() && !letter.is_whitespace() || letter.is_numeric() && !letter.is_ascii();
    let is_accent = |letter: char| ('\u{300}'..='\u{36f}').contains(&letter);
    let spells_no_number = |value: &Value| matches!(value, Value::Text(text) if words(&text.replace(|it: char| !it.is_alphabetic(), "_")).iter().any(|word| word == "nan" || word == "inf"));
    let passes_code = |step: &Step| {
        (0..step.arguments.len()).any(|at| {
            let wanted = index
                .parameter(step, at)
                .is_some_and(|(_, it)| it.shapes.iter().any(|it| matches!(it.shape, Shape::Callback(_))));
            let is_supplied = |value: &Value| {
                matches!(value, Value::Code(_) | Value::Callback(_)) || index.catalog.callables.contains(value)
            };
            let value = &step.arguments[at].value;
            value.any(&is_supplied) || wanted && matches!(value, Value::Named(_) | Value::Make(_))
        })
    };
    // Made up from the few members that the code was seen to use.
    let is_made_up = |step: &Step| {
        let of_members =
            step.signature.is_some_and(|it| it.module() == "made") && step.arguments.iter().all(|it| it.name.is_some());
        of_members || matches!(step.action, Action::StandIn(_))
    };
    if has_number(case, |number| !number.is_finite()) || has(case, spells_no_number) {
        Some("it needs an infinity or a NaN")
    } else if has_number(case, |number| number.abs() > 1e11 || number != 0.0 && number.abs() < 1e-11)
        && !stores_a_float(case)
    {
        Some("it needs an extreme number")
    } else if has(
        case,
        |value| matches!(value, Value::Text(text) if text.contains(unusual) || text.starts_with(is_accent)),
    ) {
        Some("it needs a very unusual character")
    } else if any_step(case, passes_code) {
        Some("it needs a callable that ecg made up, which may not keep to what the target expects of it")
    } else if any_step(case, is_made_up) {
        Some("it needs an object that ecg made up, which may not keep to what the target expects of it")
    } else {
        crate::tables::oddity(case)
    }
}

/// Why an error on this case is more likely the caller's fault than the target's, if it is.
pub fn carelessness(index: &Index, case: &Case, error: Option<Category>) -> Option<&'static str> {
    let passes_none = |step: &Step| {
        let rest =
            index.signature_of(step).and_then(|it| it.parameters.iter().position(|it| it.passing == Passing::Rest));
        rest.is_some_and(|rest| step.arguments.iter().filter(|it| it.name.is_none()).count() <= rest)
    };
    let any_argument = |test: &dyn Fn(&ecg_evidence::Parameter, &Value) -> bool| {
        any_step(case, |step| {
            step.values()
                .enumerate()
                .any(|(at, value)| index.parameter(step, at).is_some_and(|(_, it)| test(it, value)))
        })
    };
    let is_place = |it: &ecg_evidence::Parameter, value: &Value| {
        value.any(&|it| matches!(it, Value::Int(_)))
            && words(&it.name).iter().any(|word| PLACES.contains(&word.as_str()))
    };
    let is_unknown_option = |it: &ecg_evidence::Parameter, value: &Value| {
        let has_default = matches!(it.values.first(), Some(Value::Text(text)) if !text.is_empty());
        // A table that an option is looked up in may have keys that hold something else.
        let listed =
            if error == Some(Category::Type) { it.values.get(..1).unwrap_or_default() } else { &it.values[..] };
        let is_known = listed.contains(value) || index.is_shown(value);
        let is_blank = matches!(value, Value::Bytes(bytes) if bytes.is_empty())
            || error.is_some()
                && *value == Value::text("")
                && !is_known
                && it.values.first().is_some_and(|it| *it != Value::Null);
        !it.required && (is_blank || has_default && matches!(value, Value::Text(_)) && !is_known)
    };
    // A base class alone lacks what its subclasses set up.
    let builds_a_base = |step: &Step| {
        let Action::Call(class) = step.action else { return false };
        let is_named_so =
            words(class.name()).iter().any(|word| ["base", "mixin", "interface", "abstract"].contains(&word.as_str()));
        index.class(class).is_some()
            && (is_named_so
                || index.own_classes.iter().any(|other| *other != class && index.descends(*other, class))
                    && step.arguments.is_empty())
    };
    let is_a_prop = |step: &Step| {
        let is_foreign = index.signature_of(step).is_some_and(|it| it.location.is_none());
        let is_plain = |it| index.catalog.comparable.contains(it) || index.catalog.ordinary.contains(it);
        is_foreign && !matches!(&step.action, Action::Call(class) if is_plain(class))
    };
    let has_empty_row = |value: &Value| {
        let is_empty = |row: &Value| matches!(row, Value::List(cells) | Value::Tuple(cells) if cells.is_empty());
        matches!(value, Value::List(rows) | Value::Tuple(rows) if rows.iter().any(is_empty))
    };
    let is_undeclared = || index.basis(case) != Some(Basis::Declared);
    // Such a value may be of another type than it was taken for.
    let is_taken_on_trust = |value: &Value| match value {
        Value::Make(step) => index.signature_of(step).is_some_and(|it| it.location.is_some() && it.owner.is_none()),
        Value::Named(_) if value.as_atom().is_some() => false,
        Value::Named(name) => is_undeclared() || index.class(*name).is_some(),
        _ => false,
    };
    let is_bare = |step: &Step| {
        step.arguments.is_empty()
            && index
                .signature_of(step)
                .is_some_and(|it| !it.parameters.is_empty() || it.owner.is_some_and(|owner| owner != it.symbol))
    };
    let looks_up = |step: &Step| {
        let is_getter = |word: &String| ["lookup", "get", "resolve", "fetch"].contains(&word.as_str());
        let holds_data = matches!(step.values().next(), Some(Value::List(_) | Value::Tuple(_) | Value::Map(_)));
        holds_data
            && step.arguments.len() > 1
            && step.signature.is_some_and(|it| words(it.name()).iter().any(is_getter))
    };
    if any_argument(&is_unknown_option) {
        Some("it needs a value for an option that neither the code nor its docs know")
    } else if error.is_none() {
        None
    } else if let Some(guess) = error.and_then(|error| crate::tables::guess(index, case, error)) {
        Some(guess)
    } else if error == Some(Category::Type) && any_step(case, builds_a_base) {
        Some("it uses a base class by itself")
    } else if (error == Some(Category::Type)
        || error == Some(Category::Lookup) && index.basis(case) == Some(Basis::Guessed))
        && has(case, |value| matches!(value, Value::Bytes(_)))
    {
        Some("it mixes bytes with text")
    } else if error == Some(Category::Type) && has(case, is_taken_on_trust) {
        Some("it puts together values that may each be fine, but that nothing shows to belong together")
    } else if error == Some(Category::Type) && case.base().steps.last().is_some_and(is_bare) {
        Some("it passes no argument at all, where the target probably needs one or a subclass")
    } else if matches!(error, Some(Category::Lookup | Category::Type)) && case.base().steps.last().is_some_and(looks_up)
    {
        Some("it looks up what the caller's own data lacks")
    } else if has(case, has_empty_row) && is_undeclared() {
        Some("it needs a row with nothing in it")
    } else if any_step(case, is_a_prop) {
        Some("it needs a file, a stream or a like object, which ecg may have filled with the wrong thing")
    } else if matches!(error, Some(Category::Lookup | Category::Type)) && any_argument(&is_place) {
        Some("it needs a position that is out of range")
    } else if has_number(case, |number| number < 0.0) {
        Some("it needs a negative number, where a count or a size is probably meant")
    } else if case.base().steps.last().is_some_and(passes_none)
        && case.base().values().all(|it| matches!(it, Value::Result(_) | Value::Named(_)))
    {
        Some("it passes nothing to a target that takes any number of arguments")
    } else {
        None
    }
}

//! What goes out must come back: pairs found by their names, copies, normalisers and validators.

use ecg_evidence::Operation::*;
use ecg_evidence::{Action, Argument, Case, Operation, Oracle, Rule, Signature, Step, Symbol, Value};

use super::draft::{Draft, has, made_class, member, method, on_objects, operated, tried, words};
use super::{Footing, Offer, Template};
use crate::Index;

/// (writes, reads, whether every value should come back, or only those that the reader itself gives)
const PAIRS: &[(&str, &str, bool)] = &[
    ("dumps", "loads", true),
    ("dump", "load", true),
    ("encode", "decode", true),
    ("serialize", "deserialize", true),
    ("serialise", "deserialise", true),
    ("marshal", "unmarshal", true),
    ("pack", "unpack", true),
    ("packb", "unpackb", true),
    ("escape", "unescape", true),
    ("quote", "unquote", true),
    ("compress", "decompress", true),
    ("encrypt", "decrypt", true),
    ("to", "from", true),
    ("as", "from", false),
    ("format", "parse", false),
    ("unparse", "parse", false),
    ("compose", "parse", false),
    ("stringify", "parse", false),
];
const NORMALISING: &[&str] = &["normal", "canonical", "sanitiz", "sanitis", "slugify", "dedup", "uniq"];
const LOSS: &str = "Data that is stored or sent this way comes back changed, or not at all.";

macro_rules! copying {
    ($name:literal, $operation:expr, $rule:literal) => {
        Template {
            name: $name,
            oracle: Oracle::RoundTrip,
            footing: Footing::Required,
            rule: $rule,
            ground: "The class defines equality, and takes part in copying.",
            risk: LOSS,
            offer: |index, it| on_objects(it, false, |class| has(index, class, Equal) && takes_part(index, class)),
            derive: |index, rule, draft| copy(index, rule, draft, $operation),
        }
    };
}

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "read-back",
        oracle: Oracle::RoundTrip,
        footing: Footing::Promised,
        rule: "`{1}` gives back what `{0}` was given.",
        ground: "Their names promise it, if it holds for nearly all inputs of these types.",
        risk: LOSS,
        offer: |index, it| partners(index, it, |other| reads(other, it) == Some(true)),
        derive: |index, rule, mut draft| {
            let (given, written) =
                (only_argument(index, &draft).filter(|_| draft.is_comparable(index))?, draft.result());
            let read = draft.must(index.signature(rule.partner?)?.action.clone(), [&written]);
            draft.equal(&read, &given)
        },
    },
    Template {
        name: "write-back",
        oracle: Oracle::RoundTrip,
        footing: Footing::Promised,
        rule: "What `{0}` gives is the same after going through `{1}` and `{0}` again.",
        ground: "Their names promise it, if it holds for nearly all inputs.",
        risk: LOSS,
        offer: |index, it| partners(index, it, |other| reads(it, other).is_some()),
        derive: |index, rule, mut draft| {
            only_argument(index, &draft)?;
            let (reader, read) = (draft.case.steps.last()?.action.clone(), draft.result());
            // It may hold a NaN, or have no equality of its own.
            let second = draft.resume(draft.case.steps.last()?.clone());
            draft.assume(&operated(Equal, [&read, &second]));
            let written = draft.hold(&tried(index.signature(rule.partner?)?.action.clone(), [&read]));
            let again = draft.must(reader, [&written]);
            draft.equal(&again, &read)
        },
    },
    copying!("copy", Copy, "A copy of a `{0}` is equal to it."),
    copying!("deep-copy", DeepCopy, "A deep copy of a `{0}` is equal to it."),
    copying!("reload", Reload, "A `{0}` is equal to itself after the language has serialised and loaded it."),
    Template {
        name: "rebuild",
        oracle: Oracle::RoundTrip,
        footing: Footing::Customary,
        rule: "Evaluating the `repr` of a `{0}` gives an equal object.",
        ground: "It reads as a call of the constructor, and by custom such text can be evaluated.",
        risk: "What is copied from a log or a debugger builds another object, or none.",
        offer: |index, it| {
            let shown = on_objects(it, false, |class| has(index, class, Equal) && has(index, class, Repr));
            shown.into_iter().filter(|offer| offer.on_result && it.action == Action::Call(offer.about)).collect()
        },
        derive: |index, _, mut draft| {
            // What is shown to people may round a number, and leave out an option.
            let has_fraction = draft.case.values().any(|value| value.any(&|it| matches!(it, Value::Float(_))));
            let last = draft.case.steps.last()?;
            let is_bare = (0..last.arguments.len()).all(|at| index.parameter(last, at).is_some_and(|it| it.1.required));
            let object = (is_bare && !has_fraction && draft.is_comparable(index)).then(|| draft.result())?;
            let rebuilt = draft.must(Action::Operate(Rebuild), [&object]);
            draft.equal(&rebuilt, &object)
        },
    },
    Template {
        name: "copy-works",
        oracle: Oracle::RoundTrip,
        footing: Footing::Required,
        rule: "What can be done with a `{0}` can be done with a deep copy of it.",
        ground: "The class takes part in copying.",
        risk: "A copy looks whole, and fails later.",
        offer: |index, it| {
            on_objects(it, false, |class| takes_part(index, class)).into_iter().filter(|it| !it.on_result).collect()
        },
        derive: |index, rule, mut draft| {
            let first = index.signature_of(draft.case.steps.first()?).and_then(made_class);
            let applies = first.is_some_and(|class| takes_part(index, class) && index.descends(class, rule.about));
            let mut again =
                Some(draft.case.clone()).filter(|case| applies && case.uses(0) && draft.is_comparable(index))?;
            let (first, start) = (again.steps[0].clone(), draft.case.steps.len());
            again.steps[0] = Step::new(Action::Operate(DeepCopy), [Value::make(first)]);
            draft.case.append(again);
            draft.from = start + 1;
            Some(draft)
        },
    },
    Template {
        name: "idempotent",
        oracle: Oracle::Idempotence,
        footing: Footing::Promised,
        rule: "`{0}` leaves its own result as it is.",
        ground: "Its name says that it gives a normal form, which counts if it holds for nearly all inputs.",
        risk: "Two values that should match differ, according to how often each was normalised.",
        offer: |_, it| {
            let normalises = words(it.symbol.name())
                .first()
                .is_some_and(|word| NORMALISING.iter().any(|stem| word.starts_with(stem)));
            Vec::from_iter((normalises && matches!(it.action, Action::Call(_))).then(|| Offer::on(it)))
        },
        derive: |index, _, draft| {
            only_argument(index, &draft).filter(|_| draft.is_comparable(index))?;
            let (action, once) = (draft.case.steps.last()?.action.clone(), draft.result());
            draft.equal(&tried(action, [&once]), &once)
        },
    },
    Template {
        name: "valid-parses",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "What `{0}` accepts, `{1}` can read.",
        ground: "One is named as the validator of the other, which counts if they agree on nearly all inputs.",
        risk: "A caller that checks its input first still gets an error.",
        offer: |index, it| partners(index, it, |other| validates(it, other)),
        derive: |index, rule, mut draft| {
            let (given, verdict) = (only_argument(index, &draft)?, draft.result());
            draft.assume(&verdict);
            draft.must(index.signature(rule.partner?)?.action.clone(), [&given]);
            Some(draft)
        },
    },
];

/// If a writer has taken a float, its pair on those that runtimes write with an exponent. Chance seldom gives one.
pub fn with_exponents(index: &Index, rules: &[Rule], case: &Case) -> Vec<Case> {
    let is_float = |value: &Value| value.any(&|it| matches!(it, Value::Float(_)));
    let ([call], Some(rule)) = (&case.steps[..], rules.iter().find(|it| it.name.as_str() == "read-back")) else {
        return Vec::new();
    };
    let with = |number| Case::of(Step { arguments: vec![Argument::positional(Value::float(number))], ..call.clone() });
    let numbers = [1e-7, 1e21].into_iter().filter(|_| call.values().next().is_some_and(is_float));
    numbers.filter_map(|number| super::derive(index, rule, &with(number))).collect()
}

pub fn takes_part(index: &Index, class: Symbol) -> bool {
    [Copy, DeepCopy, Reload].into_iter().any(|it| has(index, class, it))
        || member(index, class, &method("copy")).is_some()
}

fn copy(index: &Index, rule: &Rule, mut draft: Draft, operation: Operation) -> Option<Draft> {
    let object = draft.object(index, rule).filter(|_| draft.is_comparable(index))?;
    let copy = draft.hold(&operated(operation, [&object]));
    draft.equal(&copy, &object)
}

/// Options may change what a pair promises, so a rule applies only to a call with none.
fn only_argument(index: &Index, draft: &Draft) -> Option<Value> {
    let last = draft.case.steps.last().filter(|last| last.arguments.len() == 1)?;
    index.parameter(last, 0).filter(|(at, _)| *at == 0).map(|_| last.arguments[0].value.clone())
}

fn takes_one(signature: &Signature) -> bool {
    !signature.parameters.is_empty() && signature.parameters.iter().skip(1).all(|parameter| !parameter.required)
}

fn partners(index: &Index, signature: &Signature, test: impl Fn(&Signature) -> bool) -> Vec<Offer> {
    let others = index
        .catalog
        .signatures
        .values()
        .filter(|other| other.location.is_some() && takes_one(signature) && takes_one(other));
    others
        .filter(|other| test(other))
        .map(|other| Offer { partner: Some(other.symbol), ..Offer::on(signature) })
        .collect()
}

/// If `reader` reads what `writer` writes: whether it should give back every value.
fn reads(reader: &Signature, writer: &Signature) -> Option<bool> {
    let made = made_class(reader).or(reader.owner);
    let is_its_method = writer.receiver == Some(0) && writer.owner == made;
    let is_its_sibling =
        writer.receiver.is_none() && writer.owner == reader.owner && writer.symbol.module() == reader.symbol.module();
    if reader.receiver.is_some() || !is_its_method && !is_its_sibling || reader.symbol == writer.symbol {
        return None;
    }
    let (read, written) = (words(reader.symbol.name()), words(writer.symbol.name()));
    if writer.action == Action::Operate(Text) {
        let takes_text = reader.parameters[0].shapes.iter().any(|known| known.shape == ecg_evidence::Shape::Text);
        let is_constructor =
            reader.owner.is_some_and(|class| reader.action == Action::Call(class)) && reader.parameters[0].required;
        return (read == ["parse"] || read == ["from", "string"] || is_constructor && takes_text).then_some(false);
    }
    let renamed = |(writes, reads, _): &&(&str, &str, bool)| {
        written.iter().any(|word| word == writes)
            && written.iter().map(|word| if word == writes { reads } else { word.as_str() }).eq(&read)
    };
    let converts_back = written.len() == 3 && written[1] == "to" && written.iter().rev().eq(&read);
    PAIRS.iter().find(renamed).map(|pair| pair.2).or(converts_back.then_some(false))
}

fn validates(validator: &Signature, parser: &Signature) -> bool {
    let checked = words(validator.symbol.name()).concat();
    let parsed = words(parser.symbol.name()).concat();
    let siblings = validator.owner == parser.owner && validator.receiver.is_none() && parser.receiver.is_none();
    siblings && checked.strip_prefix("isvalid").is_some_and(|thing| parsed.strip_prefix("parse") == Some(thing))
}

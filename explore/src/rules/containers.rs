//! Laws of containers: length, iteration, membership and indexing agree, and a built-in is the reference.

use ecg_evidence::Operation::*;
use ecg_evidence::{Action, Oracle, Reference, Rule, Signature, Step, Symbol, Value};

use super::draft::{Draft, has, member, method, on_objects, operated, tried};
use super::{Footing, Offer, Template};
use crate::Index;

const RISK: &str = "Callers that look at the container in different ways see different contents.";

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "length",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "The length of a `{0}` is the number of items that iterating it gives.",
        ground: "That is what length means for every built-in container.",
        risk: RISK,
        offer: |index, it| on_objects(it, false, |class| is_container(index, class) && has(index, class, Length)),
        derive: |index, rule, draft| {
            let object = draft.object(index, rule)?;
            draft.equal(&operated(Length, [&object]), &operated(Length, [&operated(Iterate, [&object])]))
        },
    },
    Template {
        name: "membership",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "A `{0}` contains each item that iterating it gives.",
        ground: "That is what membership means for every built-in container.",
        risk: RISK,
        offer: |index, it| on_objects(it, true, |class| is_container(index, class) && has(index, class, Contains)),
        derive: |index, rule, mut draft| {
            let (object, _, item) = an_item(index, rule, &mut draft)?;
            draft.holds(&operated(Contains, [&object, &item]))
        },
    },
    Template {
        name: "indexing",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "Indexing a `{0}` gives the item that iterating it gives at that place.",
        ground: "That is what indexing means for every built-in sequence.",
        risk: RISK,
        offer: |index, it| {
            on_objects(it, true, |class| {
                is_container(index, class) && has(index, class, Index) && !is_keyed(index, class)
            })
        },
        derive: |index, rule, mut draft| {
            // Counting from the end is optional, and some sequences treat a missing part as absent.
            let (object, _, item) = an_item(index, rule, &mut draft).filter(|_| rule.item >= 0)?;
            draft.assume(&operated(Unequal, [&item, &Value::Null]));
            let actual = draft.must(Action::Operate(Index), [&object, &Value::Int(rule.item)]);
            draft.equal(&actual, &item)
        },
    },
    Template {
        name: "keys",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "Each key that iterating a `{0}` gives can be looked up in it.",
        ground: "That holds for every built-in mapping.",
        risk: RISK,
        offer: |index, it| {
            on_objects(it, true, |class| {
                is_container(index, class) && has(index, class, Index) && is_keyed(index, class)
            })
        },
        derive: |index, rule, mut draft| {
            let (object, _, key) = an_item(index, rule, &mut draft)?;
            let actual = draft.must(Action::Operate(Index), [&object, &key]);
            draft.equal(&actual, &tried(method("get"), [&object, &key]))
        },
    },
    Template {
        name: "position",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "`{0}.index` gives the place at which iterating gives the item.",
        ground: "That is what the built-in list's method of that name does.",
        risk: "A caller that uses the position gets another item, or none.",
        offer: |index, it| {
            on_objects(it, true, |class| is_container(index, class) && member(index, class, &method("index")).is_some())
        },
        derive: |index, rule, mut draft| {
            let (object, items, item) = an_item(index, rule, &mut draft)?;
            let actual = draft.must(method("index"), [&object, &item]);
            draft.equal(&actual, &tried(method("index"), [&items, &item]))
        },
    },
    Template {
        name: "reversal",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "Iterating a `{0}` backwards gives its items in reverse.",
        ground: "That holds for every built-in container that has an order.",
        risk: RISK,
        offer: |index, it| on_objects(it, false, |class| is_container(index, class) && has(index, class, Reverse)),
        derive: |index, rule, draft| {
            let object = draft.object(index, rule).filter(|_| draft.is_comparable(index))?;
            draft.equal(&operated(Reverse, [&object]), &operated(Reverse, [&operated(Iterate, [&object])]))
        },
    },
    Template {
        name: "reference",
        oracle: Oracle::Reference,
        footing: Footing::Promised,
        rule: "`{0}` does what it does on the built-in `{1}`.",
        ground: "The class declares itself to be such a container, and agrees with the built-in on nearly all inputs.",
        risk: "Code written for the built-in container goes wrong when it is given this one.",
        offer: |index, it| {
            let found =
                reference(index, it).map(|reference| Offer { partner: Some(reference.built_in), ..Offer::on(it) });
            Vec::from_iter(found)
        },
        derive: |index, rule, mut draft| {
            let object =
                draft.object(index, &Rule { on_result: false, ..*rule }).filter(|_| draft.is_comparable(index))?;
            let last = draft.pop().filter(|last| last.arguments.iter().all(|it| it.name.is_none()))?;
            let reference = reference(index, index.signature_of(&last)?)?;
            let contents = || tried(Action::Call(reference.built_in), [&object]);
            let model = draft.hold(&contents());
            let mirrored =
                Step::new(last.action.clone(), [model.clone()].into_iter().chain(last.values().skip(1).cloned()));
            let expected = draft.resume(mirrored);
            let answers = reference.answering.contains(&last.action);
            let actual = draft.resume(last);
            if answers {
                draft = draft.equal(&actual, &expected)?;
            }
            draft.equal(&contents(), &model)
        },
    },
];

/// One that can be iterated again and again.
fn is_container(index: &Index, class: Symbol) -> bool {
    has(index, class, Iterate) && !has(index, class, Next)
}

fn is_keyed(index: &Index, class: Symbol) -> bool {
    let claims = |it: &Reference| it.keyed && it.claims.iter().any(|claim| index.descends(class, *claim));
    index.catalog.references.iter().any(claims)
        || ["keys", "items"].iter().any(|name| member(index, class, &method(name)).is_some())
}

/// The object, its items and one of them.
fn an_item(index: &Index, rule: &Rule, draft: &mut Draft) -> Option<(Value, Value, Value)> {
    let object = draft.object(index, rule).filter(|_| draft.is_comparable(index))?;
    let items = draft.hold(&operated(Iterate, [&object]));
    let item = draft.hold(&operated(Index, [&items, &Value::Int(rule.item)]));
    Some((object, items, item))
}

fn reference<'c>(index: &Index<'c>, signature: &Signature) -> Option<&'c Reference> {
    let class = signature.owner.filter(|_| signature.receiver == Some(0))?;
    index.catalog.references.iter().find(|it| {
        let shared = it.answering.contains(&signature.action) || it.changing.contains(&signature.action);
        shared && it.claims.iter().any(|claim| index.descends(class, *claim))
    })
}

//! Laws between two objects: equality and hashing, ordering, and the forms of an operator.

use ecg_evidence::Operation::*;
use ecg_evidence::{Action, Operation, Oracle, Signature, Value};

use super::draft::{Draft, has, operated};
use super::{Footing, Offer, Template};
use crate::Index;

const IN_PLACE: [(Operation, Operation); 6] = [
    (AddInPlace, Add),
    (SubtractInPlace, Subtract),
    (MultiplyInPlace, Multiply),
    (AndInPlace, And),
    (OrInPlace, Or),
    (XorInPlace, Xor),
];

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "equal-hash",
        oracle: Oracle::Law,
        footing: Footing::Required,
        rule: "Two `{0}` objects that are equal have the same hash.",
        ground: "The language requires it of everything that can be hashed.",
        risk: "A set holds both of two equal objects, and a lookup in a map misses an equal key.",
        offer: |index, it| on(index, it, Equal, &[Hash]),
        derive: |index, _, mut draft| {
            let (a, b) = pair(index, &mut draft)?;
            draft.assume(&operated(Equal, [&a, &b]));
            draft.equal(&operated(Hash, [&a]), &operated(Hash, [&b]))
        },
    },
    Template {
        name: "equal-symmetric",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "Equality of two `{0}` objects does not depend on their order.",
        ground: "Containers and tests compare in either order.",
        risk: "Whether an object is found depends on which side it stands on.",
        offer: |index, it| on(index, it, Equal, &[]),
        derive: |index, _, mut draft| {
            let (a, b) = pair(index, &mut draft)?;
            draft.assume(&operated(Equal, [&a, &b]));
            draft.holds(&operated(Equal, [&b, &a]))
        },
    },
    Template {
        name: "equal-unequal",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "Two `{0}` objects are never both equal and unequal.",
        ground: "One operator is the negation of the other.",
        risk: "Two spellings of one test give different answers.",
        offer: |index, it| on(index, it, Equal, &[]),
        derive: |index, _, mut draft| {
            let (a, b) = pair(index, &mut draft)?;
            draft.holds(&operated(Unequal, [&operated(Equal, [&a, &b]), &operated(Unequal, [&a, &b])]))
        },
    },
    Template {
        name: "order-strict",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "If one `{0}` is less than another, the other is not less than it.",
        ground: "Sorting and searching rely on it.",
        risk: "The result of a sort depends on the order of its input.",
        offer: |index, it| on(index, it, Less, &[]),
        derive: |index, _, mut draft| {
            let (a, b) = pair(index, &mut draft)?;
            draft.assume(&operated(Less, [&a, &b]));
            draft.equal(&operated(Less, [&b, &a]), &Value::Bool(false))
        },
    },
    Template {
        name: "order-agrees",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "If one `{0}` is less than another, it is also less or equal, not equal, and the other is greater.",
        ground: "The comparison operators describe one ordering.",
        risk: "Two spellings of one test give different answers.",
        offer: |index, it| on(index, it, Less, &[Equal]),
        derive: |index, _, mut draft| {
            let (a, b) = pair(index, &mut draft)?;
            draft.assume(&operated(Less, [&a, &b]));
            let others = [operated(Equal, [&a, &b]), operated(Greater, [&b, &a]), operated(LessOrEqual, [&a, &b])];
            draft.equal(&Value::Tuple(others.into()), &Value::Tuple([false, true, true].map(Value::Bool).into()))
        },
    },
    Template {
        name: "in-place",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "`{0}` gives what its plain form gives.",
        ground: "An in-place operator is a shorthand for the plain one.",
        risk: "A harmless-looking rewrite of a caller changes its result.",
        offer: |_, it| Vec::from_iter(plain_form(&it.action).map(|_| Offer::on(it))),
        derive: |index, _, mut draft| {
            let comparable = draft.is_comparable(index);
            let last = draft.pop().filter(|_| comparable)?;
            let (a, b) = (&last.arguments.first()?.value, &last.arguments.get(1)?.value);
            let expected = draft.hold(&operated(plain_form(&last.action)?, [a, b]));
            let actual = draft.resume(last);
            draft.equal(&actual, &expected)
        },
    },
    Template {
        name: "reflected",
        oracle: Oracle::Law,
        footing: Footing::Promised,
        rule: "`{0}` gives the same with the number on either side.",
        ground: "Adding or multiplying by a number does not depend on the order.",
        risk: "A harmless-looking rewrite of a caller changes its result.",
        offer: |_, it| {
            let commutes = it.receiver == Some(1) && matches!(it.action, Action::Operate(Add | Multiply));
            Vec::from_iter(commutes.then(|| Offer::on(it)))
        },
        derive: |index, _, draft| {
            let last = draft.case.steps.last().filter(|_| draft.is_comparable(index))?.clone();
            let (number, object) = (&last.arguments.first()?.value, &last.arguments.get(1)?.value);
            let (Action::Operate(operation), Value::Int(_)) = (&last.action, number) else { return None };
            let actual = draft.result();
            draft.equal(&actual, &operated(*operation, [object, number]))
        },
    },
];

fn plain_form(action: &Action) -> Option<Operation> {
    IN_PLACE.iter().find(|(in_place, _)| *action == Action::Operate(*in_place)).map(|(_, plain)| *plain)
}

fn on(index: &Index, signature: &Signature, operation: Operation, needed: &[Operation]) -> Vec<Offer> {
    let class = signature.owner.filter(|_| signature.action == Action::Operate(operation));
    let class = class.filter(|class| needed.iter().all(|needed| has(index, *class, *needed)));
    Vec::from_iter(class.map(|about| Offer { about, ..Offer::on(signature) }))
}

/// The operands of the base's last step, if both are objects of one class.
fn pair(index: &Index, draft: &mut Draft) -> Option<(Value, Value)> {
    let last = draft.pop()?;
    let (a, b) = (&last.arguments.first()?.value, &last.arguments.get(1)?.value);
    let class = ecg_evidence::Shape::Instance(index.signature_of(&last)?.owner?);
    let alike = matches!(b, Value::Make(_)) && index.fit(b, &class) == crate::fit::Fit::Exactly;
    let has_nan = |value: &Value| value.any(&|it| it.as_number().is_some_and(f64::is_nan));
    (alike && !has_nan(b) && !draft.case.values().any(has_nan)).then(|| (a.clone(), draft.hold(b)))
}

//! What the docs show or state of a result.

use ecg_evidence::Operation::{LessOrEqual, Unequal};
use ecg_evidence::{Action, Basis, Case, Check, Oracle, Rule, Shape, Signature, Symbol, Value};

use super::draft::{Draft, operated};
use super::{Footing, Offer, Template};
use crate::Index;

const NAME: &str = "docs-example";

pub const TEMPLATES: &[Template] = &[
    // It is about one case only, so it is neither offered on others nor shrunk.
    Template {
        name: NAME,
        oracle: Oracle::Docs,
        footing: Footing::Written,
        rule: "`{0}` gives what its example shows.",
        ground: "The docs show this call and its result.",
        risk: "Either the code or its docs are wrong, and callers go by the docs.",
        offer: |_, _| Vec::new(),
        derive: |_, _, _| None,
    },
    // The fast pass sees only a result's type. This makes it stop at one that the return type's oracle should judge.
    Template {
        name: "stated-range",
        oracle: Oracle::ReturnType,
        footing: Footing::Required,
        rule: "`{0}` keeps to its stated range.",
        ground: "Its docs or its annotation state the range.",
        risk: "Callers rely on the range without checking it.",
        offer: |_, it| Vec::from_iter(range(it).map(|_| Offer::on(it))),
        derive: |index, rule, mut draft| {
            let ((low, high), result) = (range(index.signature(rule.about)?)?, draft.result());
            draft.assume(&operated(Unequal, [&result, &Value::Null]));
            let above = operated(LessOrEqual, [&low, &result]);
            let Some(high) = high else { return draft.holds(&above) };
            draft.must(Action::Check(Check::True), [&above]);
            draft.holds(&operated(LessOrEqual, [&result, &high]))
        },
    },
];

fn range(signature: &Signature) -> Option<(Value, Option<Value>)> {
    let shape = &signature.returns.as_ref().filter(|known| known.basis <= Basis::Documented)?.shape;
    let parts = if let Shape::Union(parts) = shape { &parts[..] } else { std::slice::from_ref(shape) };
    parts.iter().find_map(|part| match part {
        Shape::Int { min, max: None } if parts.len() == 1 => Some((Value::Int((*min)?), None)),
        Shape::Int { min, max } => Some((Value::Int((*min)?), Some(Value::Int((*max)?)))),
        Shape::Float { min, max } => Some((Value::Float((*min)?), Some(Value::Float((*max)?)))),
        _ => None,
    })
}

/// Tells whether the docs have been edited.
fn edition(index: &Index, home: Symbol) -> Option<i64> {
    let mix = |hash: u32, byte: u8| (hash ^ u32::from(byte)).wrapping_mul(0x100_0193);
    Some(index.signature(home)?.doc.bytes().fold(0x811c_9dc5, mix).into())
}

/// The examples that gave something else than they show, each with its check.
pub fn contradicted(index: &Index) -> Vec<Case> {
    let checked = index.catalog.contradicted.iter().filter_map(|(base, shown, home)| {
        let (about, item) = (base.subject()?, edition(index, *home)?);
        let rule = Rule { name: NAME.into(), about, partner: Some(*home), on_result: true, item };
        let draft = Draft::of(base);
        let result = draft.result();
        Some(draft.equal(&result, shown)?.finish(rule, base))
    });
    checked.collect()
}

/// Mending the docs is a fix too. If they are still wrong, the search meets their example again.
pub fn is_withdrawn(index: &Index, case: &Case) -> bool {
    let rule = case.derivation().map(|it| it.rule).filter(|rule| rule.name == NAME);
    rule.is_some_and(|rule| rule.partner.and_then(|home| edition(index, home)) != Some(rule.item))
}

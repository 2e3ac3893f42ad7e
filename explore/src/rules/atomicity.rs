//! A call that fails should leave no half of a change behind.

use ecg_evidence::Operation::{DeepCopy, Equal};
use ecg_evidence::{Action, Fault, Oracle, Rule, Signature, Surroundings, Symbol, Twist, Value};

use super::draft::{Draft, operated, tried};
use super::{Footing, Offer, Template};
use crate::Index;

const PROMISES: &[&str] = &["atomically", "is atomic", "all or nothing", "all-or-nothing", "rolled back", "rolls back"];
const RULE: &str = "`{0}` changes nothing when it fails.";
const RISK: &str = "A caller that handles the error goes on with an object that is half changed.";

pub const TEMPLATES: &[Template] = &[
    Template {
        name: "atomic",
        oracle: Oracle::Purity,
        footing: Footing::Written,
        rule: RULE,
        ground: "Its docs promise all or nothing.",
        risk: RISK,
        offer: |index, it| offer(index, it, true),
        derive: unchanged,
    },
    Template {
        name: "half-change",
        oracle: Oracle::Purity,
        footing: Footing::Customary,
        rule: RULE,
        ground: "It relies on a collaborator that can fail, and callers expect to be able to try again.",
        risk: RISK,
        offer: |index, it| offer(index, it, false),
        derive: unchanged,
    },
];

fn surroundings<'c>(index: &Index<'c>, member: &Signature) -> Option<&'c Surroundings> {
    index.catalog.surroundings.get(&member.owner?).filter(|around| !around.state.is_empty())
}

fn refusals(around: &Surroundings, member: Symbol) -> Vec<&Fault> {
    let reachable = around.faults.iter().filter(|fault| fault.passed.is_none_or(|(to, _)| to == member));
    reachable.filter(|fault| matches!(fault.mishap, ecg_evidence::Mishap::Raises(_))).collect()
}

fn offer(index: &Index, member: &Signature, promised: bool) -> Vec<Offer> {
    let Some(around) = surroundings(index, member).filter(|_| matches!(member.action, Action::Method(_))) else {
        return Vec::new();
    };
    let doc = member.doc.to_lowercase();
    let promises = PROMISES.iter().any(|words| doc.contains(words)) && !doc.contains("not atomic");
    let itemwise = !refusals(around, member.symbol).is_empty();
    let applies = promises == promised && (promises || itemwise);
    Vec::from_iter(applies.then(|| Offer { on_result: false, itemwise, ..Offer::on(member) }))
}

/// The rule's item chooses the fault: none, or that of the first collaborator or of the last.
fn unchanged(index: &Index, rule: &Rule, mut draft: Draft) -> Option<Draft> {
    let around = surroundings(index, index.signature(rule.about)?)?;
    let object = draft.object(index, rule)?;
    let mut call = draft.pop()?;
    let fault = match rule.item {
        0 => None,
        1 => Some((*refusals(around, rule.about).first()?).clone()),
        _ => Some((*refusals(around, rule.about).last()?).clone()),
    };
    if fault.as_ref().is_some_and(|fault| !fault.suits(&call)) {
        return None;
    }
    call.set_twist(Twist { fault, must_fail: true, ..Twist::default() });
    let state = match around.state.iter().map(|name| tried(Action::Read(*name), [&object])).collect::<Vec<_>>() {
        mut one if one.len() == 1 => one.remove(0),
        all => Value::List(all),
    };
    let before = draft.hold(&operated(DeepCopy, [&state]));
    draft.assume(&operated(Equal, [&state, &before]));
    draft.resume(call);
    draft.equal(&state, &before)
}

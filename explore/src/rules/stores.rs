//! Classes that hold things under keys, and say so only by the names of their members.

use ecg_evidence::Operation::{Equal, GreaterOrEqual, Next, Subtract};
use ecg_evidence::{Action, Case, Oracle, Signature, Step, Symbol, Value};

use super::draft::{Draft, member, method, operated, tried};
use super::{Footing, Offer, Template, words};
use crate::Index;

const ADDING: [&str; 4] = ["set", "put", "add", "insert"];
const REMOVING: [&str; 3] = ["delete", "remove", "del"];
const ASKING: [&str; 2] = ["has", "contains"];
const KEYS: [&str; 2] = ["j", "k"];
const COUNTS: [&str; 3] = ["size", "length", "count"];
/// Words for what is held now, as against what has ever happened.
const MEASURES: [&str; 6] = ["size", "length", "weight", "bytes", "sum", "cost"];

pub const TEMPLATES: &[Template] = &[Template {
    name: "undo",
    oracle: Oracle::Law,
    footing: Footing::Required,
    rule: "`{1}` is as it was once a new key from `{0}` has been removed again.",
    ground: "Its name says that it measures what is held, and the same is held again.",
    risk: "The measure drifts, and limits that rest on it stop working.",
    offer: |index, it| {
        let adds = ADDING.iter().any(|name| it.action == method(name));
        let Some(class) = it.owner.filter(|class| adds && is_store(index, *class)) else { return Vec::new() };
        let members = index.class(class).into_iter().flat_map(|it| &it.members).filter_map(|it| index.signature(*it));
        let is_measure = |it: &&Signature| {
            let words = words(it.symbol.name());
            matches!(it.action, Action::Read(_))
                && words.last().is_some_and(|word| MEASURES.contains(&word.as_str()))
                && !words.iter().any(|word| ["max", "min", "peak"].contains(&word.as_str()))
        };
        members.filter(is_measure).map(|measure| Offer { partner: Some(measure.symbol), ..Offer::on(it) }).collect()
    },
    derive: |index, rule, mut draft| {
        let (class, measure) = (index.signature(rule.about)?.owner?, &index.signature(rule.partner?)?.action);
        // Sums of fractions are rounded.
        let is_exact = !draft.case.values().any(|value| value.any(&|it| matches!(it, Value::Float(_) | Value::Big(_))));
        let adding = is_exact.then(|| draft.pop())??;
        let (object, key) = (receiver(&adding)?, Value::text(KEYS[1]));
        // Removing the last key often resets everything.
        draft.resume(under(&adding, KEYS[0]));
        let (asks, counts) = (named(index, class, &ASKING)?, count(index, class)?);
        let was_there = draft.hold(&tried(asks.clone(), [&object, &key]));
        let (counted, before) =
            (draft.hold(&tried(counts.clone(), [&object])), draft.hold(&tried(measure.clone(), [&object])));
        draft.resume(under(&adding, KEYS[1]));
        // Else the key was known or refused, it took another's place, or the measure is not kept.
        let grown = operated(Subtract, [&tried(counts, [&object]), &counted]);
        let state = Value::List(vec![was_there, grown, operated(GreaterOrEqual, [&before, &Value::Int(0)])]);
        let usual = Value::List(vec![Value::Bool(false), Value::Int(1), Value::Bool(true)]);
        draft.assume(&operated(Equal, [&state, &usual]));
        draft.hold(&tried(named(index, class, &REMOVING)?, [&object, &key]));
        draft.equal(&tried(measure.clone(), [&object]), &before)
    },
}];

fn named(index: &Index, class: Symbol, names: &[&str]) -> Option<Action> {
    names.iter().map(|name| method(name)).find(|action| member(index, class, action).is_some())
}

fn count(index: &Index, class: Symbol) -> Option<Action> {
    COUNTS.iter().map(|name| Action::Read((*name).into())).find(|action| member(index, class, action).is_some())
}

pub(crate) fn is_store(index: &Index, class: Symbol) -> bool {
    [&ADDING[..], &REMOVING, &ASKING].iter().all(|names| named(index, class, names).is_some())
}

pub(crate) fn walks_keys(member: &str) -> bool {
    member.to_lowercase().ends_with("keys")
}

/// Of a step that adds under a key.
fn receiver(adding: &Step) -> Option<Value> {
    adding.values().next().filter(|it| matches!(it, Value::Result(_)) && adding.arguments.len() > 1).cloned()
}

fn under(adding: &Step, key: &str) -> Step {
    let mut step = adding.clone();
    step.arguments[1].value = Value::text(key);
    step
}

/// Cases that empty a store while walking its keys, which the built-in ones allow. Each ends in what is left of a walk.
pub(crate) struct Emptying<'a> {
    base: &'a Case,
    adding: &'a Step,
    object: Value,
    removing: &'a Signature,
    /// The store's ways to walk its keys. There is at least one.
    pub walks: Vec<&'a Signature>,
}

impl<'a> Emptying<'a> {
    /// If the case ends by adding to a store.
    pub fn after(index: &'a Index, base: &'a Case) -> Option<Self> {
        let adding = base.steps.last().filter(|it| ADDING.iter().any(|name| it.action == method(name)))?;
        let class = index.signature_of(adding)?.owner.filter(|class| is_store(index, *class))?;
        let object = receiver(adding)?;
        let removing = member(index, class, &named(index, class, &REMOVING)?)?;
        let members = index.class(class)?.members.iter().filter_map(|it| index.signature(*it));
        let walks: Vec<_> =
            members.filter(|it| matches!(it.action, Action::Method(name) if walks_keys(&name))).collect();
        (!walks.is_empty()).then_some(Self { base, adding, object, removing, walks })
    }

    pub fn case(&self, walking: &Signature) -> Case {
        let mut filled = self.base.clone();
        filled.steps.pop();
        filled.steps.extend(KEYS.map(|key| under(self.adding, key)));
        let added = filled.steps.iter().filter(|step| step.action == self.adding.action).count();
        let signed =
            |it: &Signature, values| Step { signature: Some(it.symbol), ..Step::new(it.action.clone(), values) };
        let mut draft = Draft::of(&filled);
        let keys = draft.push(signed(walking, vec![self.object.clone()]));
        for _ in 0..added {
            let key = draft.must(Action::Operate(Next), [&keys]);
            draft.push(signed(self.removing, vec![self.object.clone(), key]));
        }
        draft.must(Action::Hold, [&keys]);
        draft.case
    }
}

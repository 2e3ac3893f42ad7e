//! Calls that were recorded in real use. They show shapes, and they and their dirty variants are seeds.

mod dirty;
mod secrets;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use ecg_evidence::{Argument, Basis, Case, Catalog, Field, Known, Name, Shape, Signature, Step, Symbol, Value};
use ecg_explore::{Generator, Index};
use serde::Deserialize;
use serde_json::Value as Json;

/// For each target. A log repeats itself.
const MOST_CALLS: usize = 200;
const MOST_SOILED: usize = 12;

/// One line of a corpus file. It has no `Debug`, because it may still hold secrets.
#[derive(Clone, Deserialize)]
pub struct RecordedCall {
    pub target: Symbol,
    #[serde(default)]
    args: Vec<Json>,
    #[serde(default)]
    kwargs: serde_json::Map<String, Json>,
    /// Known once its target is loaded. Clones share it.
    #[serde(skip)]
    suits: Arc<OnceLock<bool>>,
}

impl RecordedCall {
    pub(crate) fn digest(&self) -> String {
        blake3::hash(format!("{:?}", (self.target, &self.args, &self.kwargs)).as_bytes()).to_string()
    }

    /// The call without its values, if the run found that its target cannot take it.
    pub fn misfit(&self) -> Option<String> {
        let named = self.kwargs.keys().map(|name| format!("{name}=_"));
        let arguments: Vec<_> = self.args.iter().map(|_| "_".to_owned()).chain(named).collect();
        (self.suits.get() == Some(&false)).then(|| format!("{}({})", self.target, arguments.join(", ")))
    }

    /// A method's receiver is left as the result of a first step. `None` if the arguments do not suit the signature.
    fn step(&self, signature: &Signature) -> Option<Step> {
        let mut arguments = Vec::from_iter(signature.receiver.map(|_| Argument::positional(Value::Result(0))));
        let (mut taken, skipped) = (Vec::from_iter(signature.receiver), arguments.len());
        let positional = self.args.iter().map(|json| (None, json));
        let named = self.kwargs.iter().map(|(name, json)| (Some(Name::from(name)), json));
        let mut labelled = Vec::new();
        for (position, (name, json)) in positional.chain(named).enumerate() {
            let at = signature.parameter(skipped + position, name)?;
            taken.push(at);
            labelled.push((name.unwrap_or(signature.parameters[at].name).as_str(), json.clone()));
            arguments.push(Argument { name, value: Value::Null });
        }
        secrets::replace(&mut labelled);
        arguments[skipped..].iter_mut().zip(&labelled).for_each(|(argument, (_, json))| argument.value = value(json));
        let is_whole = signature.parameters.iter().enumerate().all(|(at, it)| !it.required || taken.contains(&at));
        let step = Step { arguments, signature: Some(signature.symbol), ..Step::new(signature.action.clone(), []) };
        (is_whole && signature.receiver.is_none_or(|at| at == 0)).then_some(step)
    }
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(number) => match number.as_i128() {
            Some(whole) => Value::integer(whole.into()),
            None => Value::float(number.as_f64().unwrap_or_default()),
        },
        Json::String(text) => Value::text(text),
        Json::Array(items) => Value::List(items.iter().map(value).collect()),
        Json::Object(fields) => Value::Map(fields.iter().map(|(key, item)| (Value::text(key), value(item))).collect()),
    }
}

/// The shape that all these values have. A field that each of them has is required.
fn shape(values: &[&Value]) -> Shape {
    let of_kind = |is: fn(&Value) -> bool| values.iter().copied().filter(|value| is(value)).collect::<Vec<_>>();
    let (lists, maps) = (of_kind(|it| matches!(it, Value::List(_))), of_kind(|it| matches!(it, Value::Map(_))));
    let mut shapes: Vec<_> =
        of_kind(|it| !matches!(it, Value::List(_) | Value::Map(_))).into_iter().map(Shape::of).collect();
    if !lists.is_empty() {
        shapes.push(Shape::list(shape(&lists.iter().flat_map(|list| list.children()).collect::<Vec<_>>())));
    }
    let mut fields = BTreeMap::<&str, Vec<&Value>>::new();
    for pair in maps.iter().flat_map(|map| map.children()).collect::<Vec<_>>().chunks(2) {
        if let [Value::Text(key), item] = pair {
            fields.entry(key).or_default().push(item);
        }
    }
    // Keys that never come again are data, such as ids.
    if fields.len() > 40 || maps.len() > 2 && fields.values().all(|seen| seen.len() == 1) {
        shapes.push(Shape::map(Shape::Text, shape(&fields.into_values().flatten().collect::<Vec<_>>())));
    } else if !maps.is_empty() {
        let field = |(name, seen): (&&str, &Vec<&Value>)| Field {
            name: Name::from(name),
            shape: shape(seen),
            required: seen.len() == maps.len(),
            is_atom: false,
        };
        shapes.push(Shape::Record(fields.iter().map(field).collect()));
    }
    Shape::union(shapes)
}

/// Gives the catalog the shapes that the calls show. Returns them as steps, with their secrets replaced.
pub fn learn(catalog: &mut Catalog, calls: &[RecordedCall]) -> Vec<Step> {
    let mut all = Vec::new();
    for target in calls.iter().map(|call| call.target).collect::<BTreeSet<_>>() {
        let Some(signature) = catalog.signatures.get_mut(&target) else { continue };
        let mut seen = rustc_hash::FxHashSet::default();
        let steps = calls.iter().filter(|call| call.target == target).filter_map(|call| {
            let step = call.step(signature);
            call.suits.get_or_init(|| step.is_some());
            step
        });
        let steps: Vec<Step> = steps.filter(|step| seen.insert(step.clone())).collect();
        let mut passed = BTreeMap::<usize, Vec<&Value>>::new();
        for (position, argument) in steps.iter().flat_map(|step| step.arguments.iter().enumerate()) {
            let at = signature.parameter(position, argument.name).filter(|at| Some(*at) != signature.receiver);
            at.into_iter().for_each(|at| passed.entry(at).or_default().push(&argument.value));
        }
        for (at, values) in passed {
            let shapes = &mut signature.parameters[at].shapes;
            let place = shapes.partition_point(|known| known.basis < Basis::Observed);
            shapes.insert(place, Known::new(shape(&values), Basis::Observed));
        }
        all.extend(steps.iter().step_by(steps.len().div_ceil(MOST_CALLS).max(1)).cloned());
    }
    all
}

/// The calls as cases, and then the dirty variants of the first few of each target.
pub fn seeds(index: &Index, steps: &[Step], seed: u64) -> Vec<Case> {
    let mut generator = Generator::new(index, seed);
    let mut case = |step: &Step| {
        let signature = index.signature_of(step)?;
        let mut case = Case::default();
        if signature.receiver.is_some() {
            case = generator.case(signature).filter(|made| made.steps.len() > 1)?;
            case.steps.truncate(1);
        }
        case.steps.push(step.clone());
        Some(case)
    };
    let mut cases: Vec<Case> = steps.iter().filter_map(&mut case).collect();
    let first = steps.chunk_by(|a, b| a.signature == b.signature).flat_map(|same| same.iter().take(MOST_SOILED));
    cases.extend(first.flat_map(dirty::variants).filter_map(|step| case(&step)));
    cases
}

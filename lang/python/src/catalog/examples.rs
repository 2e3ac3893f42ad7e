//! From the calls that worker/record.py saw to cases, and to the shapes that they show.

use std::collections::{HashMap, HashSet};

use ecg_evidence::{Action, Argument, Basis, Case, Catalog, Known, Passing, Shape, Signature, Step, Symbol, Value};
use ecg_lang::catalog::examples::{HEAVIEST, MOST_FOR_SIGNATURE, Traced, case_for};
use serde::Deserialize;

use super::facts::Facts;
use super::parameters::parts;
use super::usage::{add, shape_of};

const MOST_OBSERVED_SHAPES: usize = 8;

/// One thing that an example did. A `Value::Result` among its arguments is the result of an earlier event.
#[derive(Deserialize)]
pub struct Event {
    action: Action,
    arguments: Vec<Argument>,
    /// The class and ancestors of each of the first two arguments.
    classes: Vec<Vec<Symbol>>,
    /// The same of its result.
    gave: Vec<Symbol>,
    returned: bool,
    /// Earlier events that changed its arguments.
    after: Vec<usize>,
    /// If it is a doctest that shows another result: its first line, and that result.
    shown: Option<(String, Value)>,
}

/// Tests bind arguments with `partial` to share them. Alone, a case reads better as the plain call.
fn unbind(events: &mut [Event]) {
    for at in 0..events.len() {
        let (earlier, [event, ..]) = events.split_at_mut(at) else { continue };
        let (Action::Invoke, Some((first, own))) = (&event.action, event.arguments.split_first()) else { continue };
        let Value::Result(source) = first.value else { continue };
        let bound = earlier.get(source).filter(|it| it.action == Action::Call(Symbol::new("functools", "partial")));
        let Some((Argument { value: Value::Named(callee), .. }, bound)) =
            bound.and_then(|it| it.arguments.split_first())
        else {
            continue;
        };
        let kept = bound.iter().filter(|it| it.name.is_none() || own.iter().all(|other| other.name != it.name));
        let mut arguments: Vec<Argument> = kept.chain(own).cloned().collect();
        arguments.sort_by_key(|argument| argument.name.is_some());
        (event.action, event.arguments, event.classes) = (Action::Call(*callee), arguments, Vec::new());
        event.after.extend(&earlier[source].after);
    }
}

pub fn absorb(catalog: &mut Catalog, facts: &Facts, mut events: Vec<Event>, is_given: bool) {
    unbind(&mut events);
    let events = &events[..];
    let mut calls = HashMap::new();
    for signature in
        catalog.signatures.values().filter(|signature| signature.receiver.is_none() && signature.location.is_some())
    {
        if let Action::Call(callee) = signature.action {
            calls.entry(callee).or_insert(signature.symbol);
        }
    }
    let matched: Vec<Option<Symbol>> = events.iter().map(|event| signature_of(event, catalog, &calls)).collect();
    let trace = |(event, signature): (&Event, &Option<Symbol>)| Traced {
        step: Step { arguments: event.arguments.clone(), signature: *signature, ..Step::new(event.action.clone(), []) },
        after: event.after.clone(),
    };
    let traced: Vec<Traced> = events.iter().zip(&matched).map(trace).collect();
    let mut counts = HashMap::<Symbol, usize>::new();
    let mut seen: HashSet<Case> = catalog.examples.iter().cloned().collect();
    for (index, symbol) in matched.iter().enumerate().filter_map(|(index, symbol)| Some((index, (*symbol)?))) {
        let event = &events[index];
        // A call that raised may have been given a wrong type on purpose.
        if event.returned {
            let shapes: Vec<Shape> =
                event.arguments.iter().map(|argument| observed(&argument.value, events, catalog, facts)).collect();
            catalog.signatures.get_mut(&symbol).into_iter().for_each(|signature| learn(signature, event, &shapes));
        }
        let count = counts.entry(symbol).or_default();
        let case = case_for(index, &traced);
        if is_given {
            catalog.given.extend(case);
            continue;
        }
        let case = case.filter(|case| case.weight() <= HEAVIEST);
        if let Some((case, (line, shown))) = case.as_ref().zip(event.shown.as_ref()) {
            let homes = catalog.signatures.get(&symbol).into_iter().chain(catalog.signatures.values());
            let home = homes.into_iter().find(|it| it.doc.contains(line)).map(|it| it.symbol);
            catalog.contradicted.extend(home.map(|home| (case.clone(), shown.clone(), home)));
        }
        if let Some(case) = case.filter(|case| *count < MOST_FOR_SIGNATURE && seen.insert(case.clone())) {
            *count += 1;
            catalog.examples.push(case);
        }
    }
}

fn signature_of(event: &Event, catalog: &Catalog, calls: &HashMap<Symbol, Symbol>) -> Option<Symbol> {
    let member = |place: usize| {
        let class = event.classes.get(place)?.iter().find_map(|class| catalog.classes.get(class))?;
        let mut members = class.members.iter().filter_map(|member| catalog.signatures.get(member));
        members.find(|member| member.receiver == Some(place) && member.action == event.action && takes(member, event))
    };
    let function = match event.action {
        Action::Call(callee) => calls.get(&callee).and_then(|symbol| catalog.signatures.get(symbol)),
        _ => None,
    };
    function
        .filter(|function| takes(function, event))
        .or_else(|| member(0))
        .or_else(|| member(1))
        .map(|found| found.symbol)
}

fn takes(signature: &Signature, event: &Event) -> bool {
    let taken =
        event.arguments.iter().enumerate().map(|(position, argument)| signature.parameter(position, argument.name));
    let Some(taken) = taken.collect::<Option<Vec<usize>>>() else { return false };
    signature.parameters.iter().enumerate().all(|(index, parameter)| !parameter.required || taken.contains(&index))
}

fn observed(value: &Value, events: &[Event], catalog: &Catalog, facts: &Facts) -> Shape {
    match value {
        Value::Result(index) => {
            let class = events[*index].gave.iter().find(|class| catalog.classes.contains_key(class));
            class.map_or(Shape::Any, |class| Shape::Instance(*class))
        }
        Value::List(items) if value.any(&|inner| matches!(inner, Value::Result(_))) => {
            Shape::list(Shape::union(items.iter().map(|item| observed(item, events, catalog, facts))))
        }
        _ if value.any(&|inner| matches!(inner, Value::Result(_))) => Shape::Any,
        _ => shape_of(value, facts),
    }
}

fn learn(signature: &mut Signature, event: &Event, shapes: &[Shape]) {
    for (position, (argument, shape)) in event.arguments.iter().zip(shapes).enumerate() {
        let Some(index) =
            signature.parameter(position, argument.name).filter(|index| Some(*index) != signature.receiver)
        else {
            continue;
        };
        let parameter = &mut signature.parameters[index];
        if let Some(name) = argument.name.filter(|_| parameter.passing == Passing::NamedRest) {
            add(&mut parameter.values, Value::text(name.as_str()));
        }
        super::tables::learn(parameter, shape);
        let is_known = |known: &Known| known.basis <= Basis::Observed && parts(&known.shape).contains(shape);
        let room =
            parameter.shapes.iter().filter(|known| known.basis == Basis::Observed).count() < MOST_OBSERVED_SHAPES;
        let is_new = room && !is_hollow(shape) && !parameter.shapes.iter().any(is_known);
        let listed = parameter.shapes.iter_mut().find_map(|known| match (&mut known.shape, known.basis) {
            (Shape::OneOf(values), Basis::Observed) => Some(values),
            _ => None,
        });
        match (shape, listed) {
            (Shape::OneOf(new), Some(values)) => new.iter().for_each(|value| add(values, value.clone())),
            _ if is_new => {
                parameter.shapes.retain(|known| known.shape != *shape);
                parameter.shapes.push(Known::new(shape.clone(), Basis::Observed));
                parameter.shapes.sort_by_key(|known| known.basis);
            }
            _ => {}
        }
    }
}

/// An empty list shows nothing of what a list may hold.
fn is_hollow(shape: &Shape) -> bool {
    match shape {
        Shape::Any => true,
        Shape::List(item) | Shape::Set(item) | Shape::Repeated(item) | Shape::Map(item, _) => **item == Shape::Any,
        _ => false,
    }
}

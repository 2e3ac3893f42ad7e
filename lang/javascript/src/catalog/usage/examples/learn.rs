//! The shapes that real calls show.

use std::collections::BTreeMap;

use ecg_evidence::{Action, Basis, Catalog, Field, Known, Parameter, Shape, Symbol, Value};
use ecg_lang::catalog::examples::Traced;
use ecg_lang::catalog::{add, parts};

use super::super::standard::number;
use super::super::syntax::undefined;

const DEEPEST: u32 = 3;
const MOST_LISTED: usize = 12;

type Pairs<'v> = &'v [(Value, Value)];

pub fn shapes(catalog: &mut Catalog, events: &[Traced]) {
    let mut passed = BTreeMap::<(Symbol, usize), Vec<&Value>>::new();
    let mut results = Vec::new();
    for Traced { step, .. } in events {
        let signature = step.signature.and_then(|symbol| catalog.signatures.get_mut(&symbol));
        results.push(signature.as_ref().and_then(|it| it.returns.clone()).map(|known| known.shape));
        let Some(signature) = signature else { continue };
        let left_out = signature.parameters.iter_mut().skip(step.arguments.len());
        left_out.filter(|it| !is_declared(it)).for_each(|it| it.required = false);
        for (at, value) in step.values().enumerate().filter(|(at, _)| Some(*at) != signature.receiver) {
            passed.entry((signature.symbol, signature.parameter(at, None).unwrap_or(at))).or_default().push(value);
        }
    }
    for ((symbol, at), values) in passed {
        let parameter = catalog.signatures.get_mut(&symbol).and_then(|it| it.parameters.get_mut(at));
        parameter.into_iter().filter(|it| !is_declared(it)).for_each(|it| Seen(&results).teach(it, values.clone()));
    }
}

fn is_declared(parameter: &Parameter) -> bool {
    parameter.shapes.iter().any(|known| known.basis == Basis::Declared && known.shape != Shape::Any)
}

fn maps<'v>(values: &[&'v Value]) -> Vec<Pairs<'v>> {
    values.iter().filter_map(|it| if let Value::Map(pairs) = it { Some(&pairs[..]) } else { None }).collect()
}

/// Each key, with what it held.
fn columns<'v>(maps: &[Pairs<'v>]) -> BTreeMap<&'v str, Vec<&'v Value>> {
    let mut columns = BTreeMap::<_, Vec<_>>::new();
    for (key, value) in maps.iter().copied().flatten() {
        if let Value::Text(key) = key {
            columns.entry(key.as_str()).or_default().push(value);
        }
    }
    columns
}

/// With the shape of each event's result.
struct Seen<'s>(&'s [Option<Shape>]);

impl Seen<'_> {
    fn teach(&self, parameter: &mut Parameter, mut values: Vec<&Value>) {
        let maps = maps(&values);
        let columns = columns(&maps);
        let is_read = |known: &&mut Known| match &known.shape {
            Shape::Record(fields) => {
                fields.iter().filter(|it| columns.contains_key(&*it.name)).count() * 2 > columns.len()
            }
            _ => false,
        };
        // A record lets any other key pass, so what the calls show goes into the one that the code reads.
        if let Some(Known { shape: Shape::Record(fields), basis }) = parameter.shapes.iter_mut().find(is_read) {
            *basis = Basis::Observed.min(*basis);
            fields.iter_mut().for_each(|it| it.required &= columns.get(&*it.name).map(Vec::len) == Some(maps.len()));
            columns.iter().for_each(|(name, held)| self.teach_field(fields, name, held));
            values.retain(|value| !matches!(value, Value::Map(_)));
        }
        for shape in parts(&self.shape(&values, 0)).iter().filter(|shape| **shape != Shape::Any) {
            if !parameter.shapes.iter().any(|it| it.basis <= Basis::Observed && parts(&it.shape).contains(shape)) {
                parameter.shapes.retain(|known| known.shape != *shape);
                parameter.shapes.push(Known::new(shape.clone(), Basis::Observed));
            }
        }
        parameter.shapes.retain(|known| known.shape != Shape::Any || known.basis == Basis::Declared);
        parameter.shapes.sort_by_key(|known| known.basis);
    }

    fn teach_field(&self, fields: &mut Vec<Field>, name: &str, held: &[&Value]) {
        let at = fields.iter().position(|field| field.name == name).unwrap_or_else(|| {
            fields.push(Field { name: name.into(), shape: Shape::Any, required: false, is_atom: false });
            fields.len() - 1
        });
        let mut shapes: Vec<Shape> = parts(&fields[at].shape).iter().filter(|it| **it != Shape::Any).cloned().collect();
        let mut listed = Vec::new();
        for value in held.iter().copied().filter(|it| !it.any(&|it| matches!(it, Value::Result(_)))) {
            match value {
                Value::Bool(_) => shapes.push(Shape::Bool),
                _ if listed.len() < MOST_LISTED => add(&mut listed, value.clone()),
                _ => {}
            }
        }
        fields[at].shape = Shape::union(shapes.into_iter().chain((!listed.is_empty()).then_some(Shape::OneOf(listed))));
    }

    /// One shape for all of them: lists of what any list held, and likewise for objects.
    fn shape(&self, values: &[&Value], depth: u32) -> Shape {
        let (mut shapes, mut listed, mut items) = (Vec::new(), Vec::new(), Vec::new());
        for value in values {
            match value {
                Value::List(inner) => items.extend(inner),
                Value::Map(_) => {}
                // It is often passed for "nothing", where no other text would do.
                Value::Text(text) if text.is_empty() && depth == 0 => add(&mut listed, (*value).clone()),
                Value::Float(_) => shapes.push(number()),
                Value::Result(event) => shapes.extend(self.0[*event].clone().filter(|it| *it != Shape::Any)),
                Value::Make(step) => {
                    if let Action::Call(callee) = step.action {
                        shapes.push(Shape::Instance(callee.as_str().trim_end_matches(".new").into()));
                    }
                }
                Value::Code(_) if listed.len() < MOST_LISTED => add(&mut listed, (*value).clone()),
                Value::Named(_) if depth > 0 => add(&mut listed, undefined()),
                Value::Code(_) | Value::Named(_) => {}
                plain => shapes.push(Shape::of(plain)),
            }
        }
        let maps = maps(values);
        let columns = columns(&maps);
        if depth < DEEPEST && !items.is_empty() {
            shapes.push(Shape::list(self.shape(&items, depth + 1)));
        }
        if depth < DEEPEST && !columns.is_empty() {
            let is_record = maps.len() > 1 && columns.values().all(|held| held.len() == maps.len());
            let field = |(name, held): (&&str, &Vec<&Value>)| Field {
                name: (*name).into(),
                shape: self.shape(held, depth + 1),
                required: true,
                is_atom: false,
            };
            shapes.push(match is_record {
                true => Shape::Record(columns.iter().map(field).collect()),
                false => {
                    Shape::map(Shape::Text, self.shape(&columns.into_values().flatten().collect::<Vec<_>>(), depth + 1))
                }
            });
        }
        Shape::union(shapes.into_iter().chain((!listed.is_empty()).then_some(Shape::OneOf(listed))))
    }
}

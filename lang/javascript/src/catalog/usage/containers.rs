//! What lists, objects and callbacks hold.

use ecg_evidence::{Basis, Field, Known, Name, Shape, Value};
use ecg_lang::catalog::{add, parts};

use super::graph::{Origin, Use, item};
use super::infer::{Findings, Inference, Subject};
use super::standard;
use super::syntax::is_nothing;
use super::trace::Place;

const DEEPEST: u32 = 3;
const MOST_FIELDS: usize = 48;

impl Inference<'_> {
    /// Fills in what a container holds. That is a guess, even if the container is not.
    pub fn refine(&self, subject: &Subject, shape: Shape, basis: Basis, into: &mut Vec<Known>) {
        let mut give = |shape, basis| into.push(Known::new(shape, basis));
        let inner = |places: &[Place]| {
            self.part(places, Vec::new(), subject.name.strip_suffix('s').unwrap_or(""), subject.depth).0
        };
        let items = subject.reads.iter().find(|(name, _)| *name == item()).map_or(&[][..], |(_, places)| places);
        let mut container = |wrap: fn(Shape) -> Shape| {
            if basis < Basis::Guessed && subject.depth == 0 {
                give(wrap(Shape::Any), basis);
            }
            give(wrap(inner(items)), if subject.depth == 0 { Basis::Guessed } else { basis });
        };
        match shape {
            Shape::List(it) if *it == Shape::Any => {
                container(Shape::list);
                let slots =
                    subject.uses.all().filter_map(|(_, it)| if let Use::Slot(at, _) = it { Some(*at) } else { None });
                if let Some(last) = slots.max().filter(|last| *last > 0) {
                    let slot =
                        |at| {
                            inner(&subject.uses.partners(|it| {
                                if let Use::Slot(it, id) = it { (*it == at).then_some(*id) } else { None }
                            }))
                        };
                    give(Shape::Tuple((0..=last).map(slot).collect()), Basis::Guessed);
                }
            }
            Shape::Map(..) => {
                let (fields, is_firm) = self.fields(subject);
                if fields.is_empty() || subject.uses.has(&Use::Enumerated) && !is_firm {
                    container(|value| Shape::map(Shape::Text, value));
                }
                if !fields.is_empty() {
                    give(Shape::Record(fields), if is_firm { basis.min(Basis::Observed) } else { Basis::Guessed });
                }
            }
            Shape::Callback(_) => {
                let results = subject.uses.partners(|it| if let Use::Called(id) = it { Some(*id) } else { None });
                let result = self.part(&results, Vec::new(), "", subject.depth + 1).0;
                // Tests further on say what may get there, not what this function may give.
                let is_plain = parts(&result).iter().all(|it| {
                    matches!(
                        it,
                        Shape::Bool | Shape::Text | Shape::Pattern(_) | Shape::Int { .. } | Shape::Float { .. }
                    )
                });
                give(if is_plain { Shape::Callback(Box::new(result)) } else { standard::callback() }, basis);
            }
            shape => give(shape, basis),
        }
    }

    /// The fields, and whether they are options: none is needed, and the code tests for or has defaults for most.
    fn fields(&self, subject: &Subject) -> (Vec<Field>, bool) {
        let is_built_in = |name: &Name| {
            let is_called = subject.uses.has(&Use::Method(*name)) && standard::owners(name).next().is_some();
            *name == item()
                || standard::is_universal(name)
                || name.starts_with('_')
                || is_called
                || name == "length" && subject.reads.iter().any(|(name, _)| *name == item())
        };
        let mut reads: Vec<_> = subject.reads.iter().filter(|(name, _)| !is_built_in(name)).cloned().collect();
        let tables: Vec<Place> = subject
            .defaults
            .iter()
            .flat_map(|(at, field)| self.graph.origins(*at, *field))
            .filter(|(_, origin)| matches!(origin, Origin::Object))
            .map(|(at, _)| at)
            .collect();
        for key in tables.iter().flat_map(|table| self.graph.keys(*table)) {
            if !reads.iter().any(|(name, _)| *name == key) && !is_built_in(&key) {
                reads.push((key, Vec::new()));
            }
        }
        let is_options = standard::is_options(subject.name) || !tables.is_empty();
        let mut firm = 0;
        let field = |(name, places): (Name, Vec<Place>)| {
            let defaults = tables.iter().map(|table| (*table, Some(name))).collect();
            let (shape, found) = self.part(&places, defaults, &name, subject.depth);
            let is_flag = shape == Shape::Bool;
            firm += usize::from(is_flag || found.shapes.first().is_some_and(|known| known.basis < Basis::Guessed));
            // A flag that is given is mostly given to turn it from its default.
            let turned = Shape::OneOf(vec![Value::Bool(!found.defaults.contains(&Value::Bool(true)))]);
            let shape = if is_flag { Shape::Union(vec![shape, turned]) } else { shape };
            Field { name, shape, required: !is_options && !found.is_optional && !is_flag, is_atom: false }
        };
        let fields: Vec<Field> = reads.into_iter().take(MOST_FIELDS).map(field).collect();
        let is_firm = firm * 2 >= fields.len().max(1) && fields.iter().all(|field| !field.required);
        (fields, is_firm)
    }

    /// One shape for a part of a value.
    fn part(
        &self,
        places: &[Place],
        defaults: Vec<(Place, Option<Name>)>,
        name: &str,
        depth: u32,
    ) -> (Shape, Findings) {
        if depth >= DEEPEST || depth > 0 && self.fuel.get() == 0 {
            return (Shape::Any, Findings::default());
        }
        let found = self.of(places, defaults, name, depth + 1);
        let is_firm = found.shapes.first().is_some_and(|known| known.basis < Basis::Guessed);
        let is_demanded = |shape: &Shape| match shape {
            Shape::Text | Shape::Pattern(_) => found.demanded.contains(&Shape::Text),
            _ => matches!(shape, Shape::List(_)) && found.demanded.first() == Some(&Shape::list(Shape::Any)),
        };
        let counted = found.shapes.iter().filter(|it| !is_firm || it.basis < Basis::Guessed || is_demanded(&it.shape));
        let mut shapes: Vec<Shape> = counted.take(10).flat_map(|known| parts(&known.shape)).cloned().collect();
        shapes.retain(|shape| !found.is_called || *shape != standard::object() && *shape != Shape::list(Shape::Any));
        let mut values = Vec::new();
        found
            .defaults
            .iter()
            .chain(&found.choices)
            .filter(|it| !is_nothing(it))
            .for_each(|it| add(&mut values, it.clone()));
        // A field that is held against several words takes no others.
        let words =
            |values: &[Value]| values.iter().filter(|it| matches!(it, Value::Text(text) if !text.is_empty())).count();
        if !name.is_empty() && words(&found.choices) > 0 && words(&values) > 1 && values.iter().all(is_word) {
            shapes.retain(|shape| !matches!(shape, Shape::Text | Shape::Pattern(_)));
        }
        if values.iter().any(|value| matches!(value, Value::Int(0..)))
            && !values.iter().any(|it| it.as_number() < Some(0.0) && it.as_number().is_some())
        {
            shapes.retain(|shape| *shape != Shape::FLOAT || values.iter().any(|it| matches!(it, Value::Float(_))));
            shapes
                .iter_mut()
                .filter(|it| **it == Shape::INT)
                .for_each(|it| *it = Shape::Int { min: Some(0), max: None });
        }
        values.retain(|value| !matches!(value, Value::Bool(_)));
        shapes.extend((!values.is_empty()).then_some(Shape::OneOf(values)));
        shapes.extend((found.takes_null && !shapes.is_empty() && !found.is_called).then_some(Shape::Null));
        (Shape::union(shapes), found)
    }
}

/// Whether it is not a piece of punctuation, such as a separator, for which any other would do.
fn is_word(value: &Value) -> bool {
    !matches!(value, Value::Text(text) if !text.is_empty() && !text.contains(char::is_alphanumeric))
}

//! From what is done to a value, the shapes that would bear it.

use std::cell::Cell;

use ecg_evidence::{Basis, Field, Known, Name, Shape, Symbol, Value};
use ecg_lang::catalog::{add, parts};

use super::graph::{Graph, Origin, Use, item};
use super::standard::{self, number};
use super::syntax::is_nothing;
use super::trace::{Place, Uses};

const DEEPEST: u32 = 3;
const MOST_FIELDS: usize = 48;
const MOST_CHOICES: usize = 64;
/// Steps of search for one parameter.
const FUEL: usize = 25_000;

pub struct Inference<'a> {
    graph: &'a Graph,
    /// The project's classes, with their functions and members.
    classes: &'a [(Symbol, usize, Vec<Name>)],
    fuel: Cell<usize>,
}

/// All that is known of a value.
#[derive(Default)]
pub struct Findings {
    pub shapes: Vec<Known>,
    pub defaults: Vec<Value>,
    pub choices: Vec<Value>,
    pub is_optional: bool,
    pub takes_null: bool,
}

/// A value's uses, and what they are about.
struct Subject<'a> {
    uses: Uses<'a>,
    reads: Vec<(Name, Vec<Place>)>,
    /// The values that stand in for it.
    defaults: Vec<(Place, Option<Name>)>,
    name: &'a str,
    depth: u32,
}

impl<'a> Inference<'a> {
    pub fn new(graph: &'a Graph, classes: &'a [(Symbol, usize, Vec<Name>)]) -> Self {
        Self { graph, classes, fuel: Cell::new(FUEL) }
    }

    pub fn of(&self, start: &[Place], defaults: Vec<(Place, Option<Name>)>, name: &str, depth: u32) -> Findings {
        let (places, cost) = self.graph.reach(start);
        self.fuel.set(self.fuel.get().saturating_sub(cost));
        let uses = Uses { graph: self.graph, places };
        let mut subject = Subject { reads: uses.reads(), uses, defaults, name, depth };
        // A helper may take more than its caller can cope with, so only tests before any other use are promises.
        let is_demand = |it: &Use| matches!(it, Use::Method(_) | Use::Likely(_) | Use::Called(_) | Use::Iterated);
        let demands = subject.uses.all().filter(|(_, it)| is_demand(it)).map(|(place, _)| place);
        let read = subject.reads.iter().flat_map(|(_, places)| places.iter().copied());
        let near = demands.chain(read).map(Place::depth).min().unwrap_or(usize::MAX);
        let mut found = Findings::default();
        let mut shapes = Vec::new();
        for (place, it) in subject.uses.all() {
            let basis = if place.depth() <= near { Basis::Documented } else { Basis::Guessed };
            match it {
                Use::Is(Shape::Null) => found.takes_null |= place.depth() <= near,
                Use::Is(shape) => add(&mut shapes, (shape.clone(), basis)),
                Use::InstanceOf(class) => {
                    let functions = self.graph.functions_at(*class);
                    let own = self.classes.iter().filter(|(_, function, _)| functions.contains(function));
                    own.for_each(|(class, ..)| add(&mut shapes, (Shape::Instance(*class), basis)));
                }
                Use::Asked => found.is_optional |= place.depth() <= near,
                Use::Default(other) if subject.defaults.len() < 12 => subject.defaults.push((place.at(*other), None)),
                _ => {}
            }
        }
        for (place, field) in &subject.defaults {
            let basis = if place.depth() <= near || field.is_some() { Basis::Observed } else { Basis::Guessed };
            for (_, origin) in self.graph.origins(*place, *field).into_iter().take(6) {
                if let Origin::Value(value) = origin {
                    add(&mut found.defaults, value.clone());
                }
                kind(origin).into_iter().for_each(|shape| add(&mut shapes, (shape, basis)));
            }
        }
        found.choices = self.choices(&subject.uses);
        self.guess(&subject, &found.choices, shapes.is_empty())
            .into_iter()
            .for_each(|it| shapes.push((it, Basis::Guessed)));
        shapes.sort_by_key(|(_, basis)| *basis);
        let mut seen = Vec::new();
        for (shape, basis) in shapes {
            if !seen.contains(&shape) {
                seen.extend(parts(&shape).iter().cloned().chain([shape.clone()]));
                self.refine(&subject, shape, basis, &mut found.shapes);
            }
        }
        found.shapes.sort_by_key(|known| known.basis);
        found
    }

    fn choices(&self, uses: &Uses) -> Vec<Value> {
        let mut choices = Vec::new();
        let is_choice = |it: &Use| matches!(it, Use::Compared(_) | Use::Among(_) | Use::KeyOf(_));
        for (place, it) in uses.all().filter(|(_, it)| is_choice(it)).take(80) {
            let found = match it {
                Use::Compared(other) => self.graph.literals(place.at(*other), None),
                Use::Among(list) => self.graph.literals(place.at(*list), Some(item())),
                Use::KeyOf(table) => self.graph.keys(place.at(*table)).iter().map(|it| Value::text(&**it)).collect(),
                _ => Vec::new(),
            };
            found.into_iter().filter(|value| !is_nothing(value)).for_each(|value| add(&mut choices, value));
        }
        choices.truncate(MOST_CHOICES);
        choices
    }

    /// The kinds of value that its uses suggest, the likeliest first.
    fn guess(&self, subject: &Subject, choices: &[Value], is_unknown: bool) -> Vec<Shape> {
        let Subject { uses, name, .. } = subject;
        let mut shapes = self.by_members(subject);
        let mut patterns = Vec::new();
        let mut combined = Vec::new();
        for (place, it) in uses.all() {
            match it {
                Use::Likely(shape) => add(&mut shapes, shape.clone()),
                Use::Called(_) => add(&mut shapes, standard::callback()),
                Use::Enumerated => add(&mut shapes, standard::object()),
                Use::Iterated | Use::Slot(..) if shapes != [Shape::Text] => add(&mut shapes, Shape::list(Shape::Any)),
                Use::Matched(pattern) if patterns.len() < 6 => {
                    for (_, origin) in self.graph.origins(place.at(*pattern), None) {
                        if let Origin::Pattern(pattern) = origin {
                            add(&mut patterns, Shape::Pattern(pattern.clone()));
                        }
                    }
                    add(&mut shapes, Shape::Text);
                }
                Use::Combined(other) if combined.len() < 8 => combined.push(place.at(*other)),
                _ => {}
            }
        }
        choices.iter().filter_map(|it| kind(&Origin::Value(it.clone()))).for_each(|shape| add(&mut shapes, shape));
        if shapes.is_empty() && is_unknown {
            let peers = combined.iter().flat_map(|other| self.graph.origins(*other, None));
            shapes.extend(standard::hunch(name));
            peers.filter_map(|(_, origin)| kind(origin)).take(2).for_each(|shape| add(&mut shapes, shape));
            if shapes.is_empty() && !combined.is_empty() {
                shapes.extend([number(), Shape::Text]);
            } else if shapes.is_empty() && uses.all().any(|(_, it)| matches!(it, Use::Indexed(..))) {
                shapes.extend([standard::object(), Shape::list(Shape::Any)]);
            } else if uses.has(&Use::Truth) && uses.all().all(|(_, it)| matches!(it, Use::Truth | Use::Asked)) {
                shapes.insert(0, Shape::Bool);
            }
        }
        shapes.extend(patterns.into_iter().take(6));
        shapes
    }

    fn by_members(&self, subject: &Subject) -> Vec<Shape> {
        let names = subject.reads.iter().map(|(name, _)| *name);
        let names: Vec<Name> = names.filter(|name| *name != item() && !standard::is_universal(name)).collect();
        let is_method = |name: &Name| subject.uses.has(&Use::Method(*name));
        let mut classes: Vec<(&str, usize)> = Vec::new();
        for class in names.iter().filter(|it| is_method(it) || *it == "length").flat_map(|it| standard::owners(it)) {
            match classes.iter_mut().find(|(known, _)| *known == class) {
                Some((_, score)) => *score += 1,
                None => classes.push((class, 1)),
            }
        }
        classes.sort_by_key(|(_, score)| std::cmp::Reverse(*score));
        // A type is worth trying if it explains a member that the better ones do not, or does as well as the best.
        let (mut shapes, mut left) = (Vec::new(), names.clone());
        for (class, score) in &classes {
            let count = left.len();
            left.retain(|name| !standard::has_member(class, name));
            if left.len() < count || *score == classes[0].1 && matches!(*class, "Array" | "Set") {
                shapes.extend(standard::class(class));
            }
        }
        let score = |members: &[Name]| names.iter().filter(|name| members.contains(name)).count();
        let best = self.classes.iter().map(|(.., members)| score(members)).max().unwrap_or_default();
        let calls_own = left.iter().any(is_method);
        if !left.is_empty() && best * 2 > names.len() && !standard::is_options(subject.name) {
            let own = self.classes.iter().filter(|(.., members)| score(members) == best);
            own.take(2).for_each(|(class, ..)| shapes.insert(0, Shape::Instance(*class)));
            if calls_own {
                return shapes;
            }
        }
        if !left.is_empty() {
            shapes.insert(if left.len() * 2 >= names.len() { 0 } else { shapes.len() }, standard::object());
        }
        shapes
    }

    /// Fills in what a container holds. That is a guess, even if the container is not.
    fn refine(&self, subject: &Subject, shape: Shape, basis: Basis, into: &mut Vec<Known>) {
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
                give(Shape::Callback(Box::new(self.part(&results, Vec::new(), "", subject.depth + 1).0)), basis);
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
            Field { name, shape, required: !is_options && !found.is_optional && !is_flag }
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
        let counted = found.shapes.iter().filter(|known| !is_firm || known.basis < Basis::Guessed);
        let mut shapes: Vec<Shape> = counted.take(6).flat_map(|known| parts(&known.shape)).cloned().collect();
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
        shapes.extend((found.takes_null && !shapes.is_empty()).then_some(Shape::Null));
        (Shape::union(shapes), found)
    }
}

/// Whether it is not a piece of punctuation, such as a separator, for which any other would do.
fn is_word(value: &Value) -> bool {
    !matches!(value, Value::Text(text) if !text.is_empty() && !text.contains(char::is_alphanumeric))
}

fn kind(origin: &Origin) -> Option<Shape> {
    Some(match origin {
        Origin::Value(value) if is_nothing(value) => return None,
        Origin::Value(Value::Float(_)) => number(),
        Origin::Value(value) => Shape::of(value),
        Origin::Pattern(_) => standard::instance("RegExp"),
        Origin::Function(_) => standard::callback(),
        Origin::Object => standard::object(),
        Origin::Array => Shape::list(Shape::Any),
        Origin::Key(_) | Origin::TypeOf(_) => Shape::Text,
        Origin::Shape(shape) => shape.clone(),
    })
}

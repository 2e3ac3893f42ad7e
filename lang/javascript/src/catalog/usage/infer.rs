//! From what is done to a value, the shapes that would bear it.

use std::cell::Cell;

use ecg_evidence::{Basis, Known, Name, Shape, Symbol, Value};
use ecg_lang::catalog::{add, parts};

use super::graph::{Graph, Origin, Use, item};
use super::standard::{self, number};
use super::syntax::is_nothing;
use super::trace::{Place, Uses};

const MOST_CHOICES: usize = 64;
/// Steps of search for one parameter.
const FUEL: usize = 25_000;

pub struct Inference<'a> {
    pub graph: &'a Graph,
    /// The project's classes, with their functions and members.
    classes: &'a [(Symbol, usize, Vec<Name>)],
    pub fuel: Cell<usize>,
}

/// All that is known of a value.
#[derive(Default)]
pub struct Findings {
    pub shapes: Vec<Known>,
    pub defaults: Vec<Value>,
    pub choices: Vec<Value>,
    pub is_optional: bool,
    pub takes_null: bool,
    pub is_called: bool,
    /// The types that have the members which it is asked for.
    pub demanded: Vec<Shape>,
}

/// A value's uses, and what they are about.
pub struct Subject<'a> {
    pub uses: Uses<'a>,
    pub reads: Vec<(Name, Vec<Place>)>,
    /// The values that stand in for it.
    pub defaults: Vec<(Place, Option<Name>)>,
    pub name: &'a str,
    pub depth: u32,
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
        let is_needed = |it: &Use| matches!(it, Use::Read | Use::Called(_) | Use::Iterated | Use::Enumerated);
        let first = subject.uses.all().find(|(_, it)| is_needed(it) || **it == Use::Asked);
        let mut found = Findings {
            is_optional: first.is_some_and(|(place, it)| *it == Use::Asked && place.depth() <= near),
            is_called: subject.uses.all().any(|(_, it)| matches!(it, Use::Called(_))),
            demanded: self.by_members(&subject),
            ..Findings::default()
        };
        let mut shapes = Vec::new();
        for (place, it) in subject.uses.all() {
            let basis = if place.depth() <= near { Basis::Documented } else { Basis::Guessed };
            match it {
                Use::Is(Shape::Null) => found.takes_null |= place.depth() <= near && found.is_optional,
                Use::Is(shape) => add(&mut shapes, (shape.clone(), basis)),
                Use::InstanceOf(class) => {
                    let functions = self.graph.functions_at(*class);
                    let own = self.classes.iter().filter(|(_, function, _)| functions.contains(function));
                    own.for_each(|(class, ..)| add(&mut shapes, (Shape::Instance(*class), basis)));
                }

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
        self.guess(&subject, &found, shapes.is_empty()).into_iter().for_each(|it| shapes.push((it, Basis::Guessed)));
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
    fn guess(&self, subject: &Subject, found: &Findings, is_unknown: bool) -> Vec<Shape> {
        let Subject { uses, name, .. } = subject;
        let mut shapes = found.demanded.clone();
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
        found
            .choices
            .iter()
            .filter_map(|it| kind(&Origin::Value(it.clone())))
            .for_each(|shape| add(&mut shapes, shape));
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

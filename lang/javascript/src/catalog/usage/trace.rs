//! Searches of the graph: on to a value's uses, and back to its origins.
//!
//! A search remembers the calls that it entered and the fields that it was stored in, so a helper's result goes only
//! to the caller that passed the value.

use ecg_evidence::{Name, Value};
use ecg_lang::catalog::add;
use rustc_hash::FxHashSet;

use super::graph::{Edge, Graph, Id, Origin, Site, Use, item};

const MOST_FORWARD: usize = 700;
const MOST_BACKWARD: usize = 250;
/// Functions that are passed around are found only once the calls that pass them are.
const ROUNDS: usize = 3;
const MOST_CALLEES: usize = 4;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Stack<T: Copy> {
    items: [T; 5],
    length: usize,
}

impl<T: Copy + Default + PartialEq> Stack<T> {
    fn push(mut self, top: T, most: usize) -> Option<Self> {
        *self.items[..most].get_mut(self.length)? = top;
        self.length += 1;
        Some(self)
    }

    fn pop(mut self, test: impl Fn(T) -> bool) -> Option<Self> {
        self.length = self.length.checked_sub(1)?;
        test(std::mem::take(&mut self.items[self.length])).then_some(self)
    }

    fn enter(self, top: T) -> Option<Self> {
        self.push(top, self.items.len()).filter(|_| !self.items[..self.length].contains(&top))
    }
}

/// A node, within the calls that led to it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Place {
    pub id: Id,
    calls: Stack<Site>,
}

type State = (Place, Stack<Name>);

impl Place {
    pub fn of(id: Id) -> Self {
        Self { id, calls: Stack::default() }
    }

    pub fn at(self, id: Id) -> Self {
        Self { id, ..self }
    }

    pub fn depth(self) -> usize {
        self.calls.length
    }
}

/// Breadth first. Gives the places that were reached with no field left to open, and how many steps that took.
fn search(
    start: impl Iterator<Item = State>,
    most: usize,
    next: impl Fn(State, &mut dyn FnMut(Option<State>)),
) -> (Vec<Place>, usize) {
    let mut seen = FxHashSet::default();
    let mut states: Vec<State> = start.filter(|state| seen.insert(*state)).collect();
    let mut at = 0;
    while at < states.len() && states.len() < most {
        next(states[at], &mut |state| states.extend(state.filter(|state| seen.insert(*state))));
        at += 1;
    }
    (states.iter().filter(|(_, fields)| fields.length == 0).map(|(place, _)| *place).collect(), states.len())
}

impl Graph {
    /// Everywhere that a value gets to, the nearest first, and the cost of finding out.
    pub fn reach(&self, start: &[Place]) -> (Vec<Place>, usize) {
        search(start.iter().map(|place| (*place, Stack::default())), MOST_FORWARD, |(place, fields), visit| {
            for (edge, id) in self.node(place.id).out.iter().copied() {
                let within = |calls| (Place { id, calls }, fields);
                visit(match edge {
                    Edge::Flow => Some(within(place.calls)),
                    Edge::Store(name) => fields.push(name, 2).map(|fields| (place.at(id), fields)),
                    Edge::Load(name) => fields.pop(|top| top == name).map(|fields| (place.at(id), fields)),
                    Edge::Enter(site) => place.calls.enter(site).map(within),
                    Edge::Leave(site) => place.calls.pop(|top| top == site).map(within),
                });
            }
        })
    }

    /// Everywhere that a value, or its `field`, comes from. If `open`, that may be any caller.
    fn sources(&self, start: Place, field: Option<Name>, open: bool) -> Vec<Place> {
        let fields = field.and_then(|name| Stack::default().push(name, 1)).unwrap_or_default();
        let next = |(place, fields): State, visit: &mut dyn FnMut(Option<State>)| {
            for (edge, id) in self.node(place.id).into.iter().copied() {
                let within = |calls| (Place { id, calls }, fields);
                visit(match edge {
                    Edge::Flow => Some(within(place.calls)),
                    Edge::Load(name) => fields.push(name, 3).map(|fields| (place.at(id), fields)),
                    Edge::Store(name) => {
                        fields.pop(|top| top == name || top == item()).map(|fields| (place.at(id), fields))
                    }
                    Edge::Leave(site) => place.calls.enter(site).map(within),
                    Edge::Enter(_) if open && place.depth() == 0 => Some(within(place.calls)),
                    Edge::Enter(site) => place.calls.pop(|top| top == site).map(within),
                });
            }
        };
        search(std::iter::once((start, fields)), MOST_BACKWARD, next).0
    }

    pub fn origins(&self, start: Place, field: Option<Name>) -> Vec<(Place, &Origin)> {
        let sources = self.sources(start, field, false).into_iter();
        sources.filter_map(|place| Some((place, self.node(place.id).origin.as_ref()?))).collect()
    }

    /// The literals that a value, or its `field`, may be.
    pub fn literals(&self, start: Place, field: Option<Name>) -> Vec<Value> {
        let mut found = Vec::new();
        for (place, origin) in self.origins(start, field) {
            match origin {
                Origin::Value(value) => add(&mut found, value.clone()),
                Origin::Key(table) => found.extend(self.keys(place.at(*table)).iter().map(|key| Value::text(&**key))),
                _ => {}
            }
        }
        found
    }

    /// The names under which anything is stored in an object.
    pub fn keys(&self, object: Place) -> Vec<Name> {
        let edges = self.sources(object, None, false).into_iter().flat_map(|place| &self.node(place.id).into);
        let names = edges.filter_map(|(edge, _)| if let Edge::Store(name) = edge { Some(*name) } else { None });
        let mut keys = Vec::new();
        names.filter(|name| *name != item() && name != "__proto__").take(200).for_each(|name| add(&mut keys, name));
        keys
    }

    pub fn functions_at(&self, id: Id) -> Vec<usize> {
        let mut found = Vec::new();
        for place in self.sources(Place::of(id), None, true) {
            if let Some(Origin::Function(function)) = self.node(place.id).origin {
                add(&mut found, function);
            }
        }
        found
    }

    /// Joins each call to the functions that it may be of.
    pub fn link(&mut self) {
        let mut pending: Vec<usize> = (0..self.sites.len()).collect();
        for _ in 0..ROUNDS {
            pending.retain(|site| {
                let found = self.functions_at(self.sites[*site].callee);
                found.iter().take(MOST_CALLEES).for_each(|function| self.connect(*site, *function));
                found.is_empty()
            });
        }
    }

    /// The function that runs when a class is constructed.
    pub fn constructor(&self, mut function: usize) -> usize {
        for _ in 0..8 {
            match self.functions[function].base.and_then(|base| self.functions_at(base).first().copied()) {
                Some(base) => function = base,
                None => break,
            }
        }
        function
    }

    fn connect(&mut self, site: usize, named: usize) {
        let function = self.constructor(named);
        let (call, callee) = (&self.sites[site], &self.functions[function]);
        let receivers = callee.parameters.iter().chain(callee.rest.iter().cycle()).map(|parameter| parameter.node);
        let pairs: Vec<(Id, Id)> = call.arguments.iter().copied().zip(receivers).collect();
        let (result, within, given) = (call.result, call.within, callee.result);
        if call.is_new {
            self.flow(self.functions[named].this, result);
        }
        self.join(given, Edge::Leave(site as Site), result);
        pairs.into_iter().for_each(|(argument, receiver)| self.join(argument, Edge::Enter(site as Site), receiver));
        if let Some(caller) = within {
            add(&mut self.functions[caller].callees, function);
        }
    }
}

/// A value and all that it flows into.
pub struct Uses<'a> {
    pub graph: &'a Graph,
    pub places: Vec<Place>,
}

impl<'a> Uses<'a> {
    pub fn all(&self) -> impl Iterator<Item = (Place, &'a Use)> {
        self.places.iter().flat_map(|place| self.graph.node(place.id).uses.iter().map(|it| (*place, it)))
    }

    pub fn has(&self, mark: &Use) -> bool {
        self.all().any(|(_, it)| it == mark)
    }

    /// The other node of each use that `pick` chooses.
    pub fn partners(&self, pick: impl Fn(&Use) -> Option<Id>) -> Vec<Place> {
        self.all().filter_map(|(place, it)| Some(place.at(pick(it)?))).take(40).collect()
    }

    /// What is read from it, by name.
    pub fn reads(&self) -> Vec<(Name, Vec<Place>)> {
        let mut found: Vec<(Name, Vec<Place>)> = Vec::new();
        let mut note = |name, place| match found.iter_mut().find(|(known, _)| *known == name) {
            Some((_, places)) => places.push(place),
            None => found.push((name, vec![place])),
        };
        for place in &self.places {
            for (edge, id) in &self.graph.node(place.id).out {
                if let Edge::Load(name) = edge {
                    note(*name, place.at(*id));
                }
            }
        }
        let keyed = self
            .all()
            .filter_map(|(at, it)| if let Use::Indexed(key, read) = it { Some((at, key, read)) } else { None });
        for (place, key, read) in keyed.take(24) {
            for literal in self.graph.literals(place.at(*key), None) {
                if let Value::Text(name) = literal {
                    note(name.as_str().into(), place.at(*read));
                }
            }
        }
        found
    }
}

//! What the code does with each value, as a graph.
//!
//! A node is a value: a parameter, a field of `self`, or a part of another node. A value that is passed on or
//! stored *flows* into the node that receives it, and so inherits what is done to that.

mod calls;
mod statements;
mod walk;

use std::collections::{BTreeMap, HashMap, HashSet};

use ecg_evidence::{Name, Shape, Symbol, Value};
pub use ecg_lang::catalog::add;
use ruff_python_ast::StmtFunctionDef;

use super::code::{Code, Definition};
use super::facts::Facts;
pub use walk::shape_of;

pub type Id = usize;

/// Flows fan out quickly, and the nearest say the most.
const MOST_FLOWS: usize = 48;

#[derive(Default)]
pub struct Node {
    /// The shapes of what it meets: operands, stand-in values, the parameters of library functions.
    pub likely: Vec<Shape>,
    /// The shapes of the literals that callers pass.
    pub passed: Vec<Shape>,
    /// Classes that it is tested for, and whether the code then goes on with it.
    pub tested: Vec<(Symbol, bool)>,
    /// Annotations and defaults on the helpers' parameters, as source text and as shapes.
    pub annotation: Option<String>,
    pub default: Option<Shape>,
    pub values: Vec<Value>,
    pub traits: Vec<Trait>,
    pub parts: Vec<(Part, Id)>,
    flows: Vec<Id>,
    /// The values that it is added to or compared with.
    pub peers: Vec<Id>,
    /// The reverse of the flows into a parameter.
    pub callers: Vec<Id>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Attribute(Name),
    /// What iteration gives.
    Item,
    /// A constant key, and whether it must be there.
    Field(Name, bool),
    /// What any other index gives.
    Element,
    /// What it is indexed by.
    Key,
    /// One of a fixed number of items.
    Slot {
        index: usize,
        of: usize,
    },
    /// What a call with this many arguments gives.
    Result(Option<usize>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trait {
    Number,
    Whole,
    /// Added or ordered, as numbers, text and dates all are.
    Combined,
    Sized,
    /// Sliced, or indexed by a number.
    Sequence,
    Mapping,
    Iterator,
    Class,
    Dataclass,
    Awaited,
    /// A field that some method sets.
    Stored,
}

/// What a function returns.
#[derive(Clone, PartialEq)]
pub enum Given {
    Shape(Shape),
    /// An instance of its own class.
    Own,
    /// Whatever another function returns.
    Like(Key),
}

/// A function, by the address of its syntax.
pub type Key = usize;

#[derive(Default)]
pub struct Usage {
    nodes: Vec<Node>,
    parameters: HashMap<(Key, Name), Id>,
    fields: BTreeMap<(Symbol, Name), Id>,
    gives: HashMap<Key, Vec<Given>>,
    /// The names that each function reads from `self`.
    pub own_names: HashMap<Key, Vec<Name>>,
    /// Families with a method that changes its instance after construction.
    pub mutable: HashSet<Symbol>,
    /// Regular expressions written in function bodies, with their flags.
    pub patterns: Vec<(String, u32)>,
}

pub fn key(function: &StmtFunctionDef) -> Key {
    std::ptr::from_ref(function) as usize
}

impl Usage {
    pub fn of(facts: &Facts, code: &Code) -> Self {
        let mut usage = Self::default();
        let mut walked = HashSet::new();
        for definition in facts.reached.iter().filter_map(|place| code.function(place)) {
            if walked.insert(key(definition.node)) {
                walk::Walker::new(&mut usage, facts, code, definition).function();
            }
        }
        usage
    }

    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id]
    }

    pub fn parameter(&self, function: Definition, name: Name) -> Option<Id> {
        self.parameters.get(&(key(function.node), name)).copied()
    }

    pub fn field(&self, family: Symbol, name: Name) -> Option<Id> {
        self.fields.get(&(family, name)).copied()
    }

    /// A family's fields, and whether any method sets each.
    pub fn fields(&self, family: Symbol) -> impl Iterator<Item = (Name, Id, bool)> {
        let own = self.fields.range((family, Name::default())..).take_while(move |((owner, _), _)| *owner == family);
        own.map(|((_, name), id)| (*name, *id, self.nodes[*id].traits.contains(&Trait::Stored)))
    }

    /// Wherever an attribute of this name is read, as data, from a value of unknown class.
    pub fn attributes_named(&self, name: Name) -> impl Iterator<Item = Id> {
        let parts = self.nodes.iter().flat_map(|node| &node.parts);
        let is_called = |id: &Id| self.nodes[*id].parts.iter().any(|(part, _)| matches!(part, Part::Result(_)));
        let named = parts.filter(move |(part, _)| *part == Part::Attribute(name)).map(|(_, id)| *id);
        named.filter(move |id| !is_called(id)).take(8)
    }

    /// `start`, then all that it flows into, the nearest first.
    pub fn reach(&self, start: &[Id]) -> Vec<&Node> {
        let mut ids = Vec::new();
        start.iter().for_each(|id| add(&mut ids, *id));
        let mut next = 0;
        while next < ids.len() && ids.len() < MOST_FLOWS {
            self.nodes[ids[next]].flows.iter().for_each(|id| add(&mut ids, *id));
            next += 1;
        }
        ids.into_iter().map(|id| &self.nodes[id]).collect()
    }

    /// The shapes that a function is seen to return.
    pub fn gives(&self, function: Key, owner: Option<Symbol>, depth: u32) -> Vec<Shape> {
        let shapes = |given: &Given| match given {
            Given::Shape(shape) => vec![shape.clone()],
            Given::Own => Vec::from_iter(owner.map(Shape::Instance)),
            Given::Like(other) if depth < 3 => self.gives(*other, owner, depth + 1),
            Given::Like(_) => Vec::new(),
        };
        self.gives.get(&function).into_iter().flatten().flat_map(shapes).collect()
    }

    fn fresh(&mut self) -> Id {
        self.nodes.push(Node::default());
        self.nodes.len() - 1
    }

    fn parameter_node(&mut self, function: &StmtFunctionDef, name: &str) -> Id {
        let next = self.nodes.len();
        let id = *self.parameters.entry((key(function), name.into())).or_insert(next);
        if id == next { self.fresh() } else { id }
    }

    fn field_node(&mut self, family: Symbol, name: &str) -> Id {
        let next = self.nodes.len();
        let id = *self.fields.entry((family, name.into())).or_insert(next);
        if id == next { self.fresh() } else { id }
    }

    fn part(&mut self, of: Id, part: Part) -> Id {
        if let Some((_, id)) = self.nodes[of].parts.iter().find(|(known, _)| *known == part) {
            return *id;
        }
        let id = self.fresh();
        self.nodes[of].parts.push((part, id));
        id
    }

    /// A new value whose items are `item`.
    fn list_of(&mut self, item: Id) -> Id {
        let list = self.fresh();
        self.nodes[list].parts = vec![(Part::Item, item), (Part::Element, item)];
        list
    }

    /// A new value whose items are tuples of `slots`.
    fn rows_of(&mut self, slots: &[Option<Id>]) -> Id {
        let row = self.fresh();
        let known =
            slots.iter().enumerate().filter_map(|(index, id)| Some((Part::Slot { index, of: slots.len() }, (*id)?)));
        self.nodes[row].parts = known.collect();
        self.list_of(row)
    }

    fn mark(&mut self, id: Id, mark: Trait) {
        add(&mut self.nodes[id].traits, mark);
    }

    fn expect(&mut self, id: Id, shape: Shape) {
        if !matches!(shape, Shape::Any | Shape::Null) {
            add(&mut self.nodes[id].likely, shape);
        }
    }

    fn pair(&mut self, left: Option<Id>, right: Option<Id>) {
        if let Some((left, right)) = left.zip(right) {
            add(&mut self.nodes[left].peers, right);
            add(&mut self.nodes[right].peers, left);
        }
    }

    fn flow(&mut self, from: Id, to: Id) {
        add(&mut self.nodes[from].flows, to);
    }
}

//! Where values go, and what is done to them there.
//!
//! A node is a variable or the value of an expression. The graph holds no syntax, so it spans files.

use ecg_evidence::{Name, Shape, Value};
use ecg_lang::catalog::add;
use rustc_hash::FxHashMap;

pub type Id = u32;
/// A call, by its place in `Graph::sites`.
pub type Site = u32;

/// What iteration or a computed key gives, as if it were a field.
pub fn item() -> Name {
    static ITEM: std::sync::LazyLock<Name> = std::sync::LazyLock::new(|| "[]".into());
    *ITEM
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Edge {
    Flow,
    /// From a value to the object that holds it.
    Store(Name),
    /// From an object to what is read from it.
    Load(Name),
    Enter(Site),
    Leave(Site),
}

#[derive(Clone, PartialEq)]
pub enum Use {
    /// The code tests for this type, and goes on with it.
    Is(Shape),
    /// Likewise, for the class that a node holds.
    InstanceOf(Id),
    Likely(Shape),
    /// What is taken in its place.
    Default(Id),
    Compared(Id),
    /// Added to or ordered against another value, as numbers and text both are.
    Combined(Id),
    KeyOf(Id),
    Among(Id),
    Matched(Id),
    /// With the node of the key, and of what is read.
    Indexed(Id, Id),
    Slot(usize, Id),
    /// Any member is read, so it must be there.
    Read,
    Method(Name),
    /// With the node of the result.
    Called(Id),
    Iterated,
    /// Its keys are listed.
    Enumerated,
    /// The code asks whether it is there.
    Asked,
    Truth,
}

#[derive(Clone)]
pub enum Origin {
    Value(Value),
    Pattern(String),
    Function(usize),
    Object,
    Array,
    /// One of the keys of what a node holds.
    Key(Id),
    /// The name of the type of what a node holds.
    TypeOf(Id),
    /// Computed: only its type is known.
    Shape(Shape),
}

#[derive(Default)]
pub struct Node {
    pub origin: Option<Origin>,
    pub uses: Vec<Use>,
    pub out: Vec<(Edge, Id)>,
    pub into: Vec<(Edge, Id)>,
}

pub struct Parameter {
    pub name: Option<Name>,
    pub node: Id,
    pub is_optional: bool,
}

pub struct Function {
    pub file: u32,
    /// From the start of its declaration to that of its body.
    pub head: (u32, u32),
    pub start: u32,
    pub name: Option<Name>,
    pub parameters: Vec<Parameter>,
    /// Its node stands for each further argument.
    pub rest: Option<Parameter>,
    pub this: Id,
    pub result: Id,
    /// For a class with no constructor of its own.
    pub base: Option<Id>,
    /// The functions that it calls, or makes.
    pub callees: Vec<usize>,
}

pub struct Call {
    pub callee: Id,
    pub arguments: Vec<Id>,
    pub result: Id,
    pub is_new: bool,
    pub within: Option<usize>,
}

#[derive(Default)]
pub struct Graph {
    nodes: Vec<Node>,
    parts: FxHashMap<(Id, Name), Id>,
    pub functions: Vec<Function>,
    pub sites: Vec<Call>,
}

impl Graph {
    pub fn node(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }

    pub fn fresh(&mut self) -> Id {
        self.nodes.push(Node::default());
        self.nodes.len() as Id - 1
    }

    pub fn born(&mut self, origin: Origin) -> Id {
        let id = self.fresh();
        self.nodes[id as usize].origin = Some(origin);
        id
    }

    pub fn join(&mut self, from: Id, edge: Edge, to: Id) {
        self.nodes[from as usize].out.push((edge, to));
        self.nodes[to as usize].into.push((edge, from));
    }

    pub fn flow(&mut self, from: Id, to: Id) {
        if from != to {
            self.join(from, Edge::Flow, to);
        }
    }

    /// Makes two nodes names for one object.
    pub fn alias(&mut self, one: Id, other: Id) {
        self.flow(one, other);
        self.flow(other, one);
    }

    pub fn store(&mut self, value: Id, name: Name, object: Id) {
        self.join(value, Edge::Store(name), object);
    }

    /// A node that any of `values` may be.
    pub fn either(&mut self, values: &[Id]) -> Id {
        let id = self.fresh();
        values.iter().for_each(|value| self.flow(*value, id));
        id
    }

    pub fn list_of(&mut self, value: Id) -> Id {
        let list = self.born(Origin::Array);
        self.store(value, item(), list);
        list
    }

    pub fn part(&mut self, of: Id, name: Name) -> Id {
        self.known_part(of, name).unwrap_or_else(|| {
            let id = self.fresh();
            self.parts.insert((of, name), id);
            self.join(of, Edge::Load(name), id);
            id
        })
    }

    pub fn known_part(&self, of: Id, name: Name) -> Option<Id> {
        self.parts.get(&(of, name)).copied()
    }

    pub fn mark(&mut self, id: Id, mark: Use) {
        let uses = &mut self.nodes[id as usize].uses;
        if uses.len() < 64 {
            add(uses, mark);
        }
    }

    pub fn expect(&mut self, id: Id, shape: Shape) {
        self.mark(id, Use::Likely(shape));
    }

    /// The value whose type a node names, as `typeof a` does, and a variable that was set to that.
    pub fn type_of(&self, id: Id) -> Option<Id> {
        let mut near = std::iter::once(id).chain(self.node(id).into.iter().take(2).map(|(_, from)| *from));
        near.find_map(|id| if let Some(Origin::TypeOf(of)) = self.node(id).origin { Some(of) } else { None })
    }

    pub fn text(&self, id: Id) -> Option<&str> {
        if let Some(Origin::Value(Value::Text(text))) = &self.node(id).origin { Some(text) } else { None }
    }
}

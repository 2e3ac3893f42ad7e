//! Types as TypeScript and JSDoc write them, apart from the syntax tree. Names are resolved only when asked for.

mod declare;
mod evaluate;
mod lower;
mod names;

use std::path::Path;
use std::rc::Rc;

use ecg_evidence::{Shape, Symbol, Value};

pub use evaluate::parts;
pub use lower::Lower;
pub use names::{Place, Types};

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Also what could not be resolved.
    Any,
    /// A type parameter without a constraint.
    Free,
    Never,
    /// `void`, whose value means nothing.
    Void,
    Plain(Shape),
    Literal(Value),
    /// A member of an enum: its value, and its name if a test can import it.
    Member(Value, Option<Symbol>),
    Name(Rc<Reference>, Vec<Type>),
    /// `typeof name`
    Query(Rc<Reference>),
    /// A name that the project does not declare.
    Global(String, Vec<Type>),
    /// An instance of a class that is declared there, with its members.
    Instance(Place, Box<Type>),
    This,
    Array(Box<Type>),
    Tuple(Vec<Slot>),
    Union(Vec<Type>),
    Intersection(Vec<Type>),
    Object(Rc<Body>),
    Template(Vec<Type>),
    Keys(Box<Type>),
    Index(Box<Type>, Box<Type>),
    /// `{ [key in keys]: value }`, and whether that makes each optional.
    Mapped(String, Box<Type>, Box<Type>, bool),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub file: Rc<Path>,
    /// The namespace that it is written in.
    pub within: String,
    /// The specifier of `import("x").Name`.
    pub from: Option<String>,
    pub path: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Body {
    /// Methods too. Overloads repeat a name.
    pub members: Vec<Slot>,
    pub index: Option<(Type, Type)>,
    pub calls: Vec<Callable>,
    pub constructs: Vec<Callable>,
}

/// A parameter, a member, or an item of a tuple.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub name: String,
    pub kind: Type,
    pub optional: bool,
    /// Then `kind` is the type of all the rest together.
    pub rest: bool,
    pub private: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Callable {
    pub generics: Vec<Generic>,
    pub parameters: Vec<Slot>,
    pub returns: Type,
    pub doc: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    pub name: String,
    pub constraint: Option<Type>,
    pub default: Option<Type>,
}

type Bindings<'a> = [(&'a str, Type)];

impl Slot {
    pub fn new(name: &str, kind: Type, optional: bool) -> Self {
        Self { name: name.to_owned(), kind, optional, rest: false, private: false }
    }

    /// What reading it gives.
    pub fn read(self) -> Type {
        if self.optional { Type::Union(vec![self.kind, Type::Void]) } else { self.kind }
    }

    fn with(&self, bindings: &Bindings) -> Self {
        Self { kind: self.kind.with(bindings), ..self.clone() }
    }
}

impl Type {
    pub fn object(members: Vec<Slot>) -> Self {
        Self::Object(Rc::new(Body { members, ..Body::default() }))
    }

    pub fn function(callable: Callable) -> Self {
        Self::Object(Rc::new(Body { calls: vec![callable], ..Body::default() }))
    }

    pub fn dictionary(key: Self, value: Self) -> Self {
        Self::Object(Rc::new(Body { index: Some((key, value)), ..Body::default() }))
    }

    /// With types in the place of type parameters.
    fn with(&self, bindings: &Bindings) -> Self {
        if bindings.is_empty() {
            return self.clone();
        }
        let one = |it: &Self| Box::new(it.with(bindings));
        let all = |items: &[Self]| items.iter().map(|it| it.with(bindings)).collect();
        let slots = |items: &[Slot]| items.iter().map(|it| it.with(bindings)).collect();
        let callables = |items: &[Callable]| items.iter().map(|it| it.with(bindings)).collect();
        match self {
            Self::Name(name, arguments) => match bindings.iter().find(|(bound, _)| *bound == name.path) {
                Some((_, bound)) => bound.clone(),
                None => Self::Name(name.clone(), all(arguments)),
            },
            Self::Global(name, arguments) => Self::Global(name.clone(), all(arguments)),
            Self::Array(item) => Self::Array(one(item)),
            Self::Tuple(items) => Self::Tuple(slots(items)),
            Self::Union(parts) => Self::Union(all(parts)),
            Self::Intersection(parts) => Self::Intersection(all(parts)),
            Self::Template(parts) => Self::Template(all(parts)),
            Self::Keys(of) => Self::Keys(one(of)),
            Self::Index(of, key) => Self::Index(one(of), one(key)),
            Self::Mapped(key, keys, value, optional) => Self::Mapped(key.clone(), one(keys), one(value), *optional),
            Self::Object(body) => Self::Object(Rc::new(Body {
                members: slots(&body.members),
                index: body.index.as_ref().map(|(key, value)| (key.with(bindings), value.with(bindings))),
                calls: callables(&body.calls),
                constructs: callables(&body.constructs),
            })),
            _ => self.clone(),
        }
    }
}

/// A type parameter with no argument is its default, or else whatever its constraint allows.
fn bind<'a>(generics: &'a [Generic], arguments: &[Type]) -> Vec<(&'a str, Type)> {
    let mut bindings: Vec<_> = generics.iter().map(|it| (it.name.as_str(), Type::Free)).collect();
    for (at, generic) in generics.iter().enumerate() {
        let written = || Some(generic.default.as_ref().or(generic.constraint.as_ref())?.with(&bindings));
        bindings[at].1 = arguments.get(at).cloned().or_else(written).unwrap_or(Type::Free);
    }
    bindings
}

impl Callable {
    fn with(&self, bindings: &Bindings) -> Self {
        let is_shadowed = |name: &str| self.generics.iter().any(|it| it.name == name);
        let outer: Vec<_> = bindings.iter().filter(|(name, _)| !is_shadowed(name)).cloned().collect();
        let generic = |it: &Generic| Generic {
            name: it.name.clone(),
            constraint: it.constraint.as_ref().map(|it| it.with(&outer)),
            default: it.default.as_ref().map(|it| it.with(&outer)),
        };
        Self {
            generics: self.generics.iter().map(generic).collect(),
            parameters: self.parameters.iter().map(|it| it.with(&outer)).collect(),
            returns: self.returns.with(&outer),
            doc: self.doc.clone(),
        }
    }

    /// Without type parameters. A caller's arguments decide those, so a constraint counts before a default.
    pub fn closed(&self) -> Self {
        let open = |it: &Generic| Generic { default: None, ..it.clone() };
        let generics: Vec<_> = self.generics.iter().map(open).collect();
        Self { generics: Vec::new(), ..self.clone() }.with(&bind(&generics, &[]))
    }
}

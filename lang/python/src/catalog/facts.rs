//! What worker/reflect.py reports of a loaded module.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ecg_evidence::{Name, Passing, Symbol, Value};
use serde::Deserialize;

use super::models::ModelFacts;

#[derive(Deserialize)]
pub struct Facts {
    pub file: Option<PathBuf>,
    pub exports: Vec<Export>,
    /// The users' `make_*` functions.
    pub makers: Vec<Export>,
    /// Props modules that could not be imported, and why.
    pub broken: Vec<(String, String)>,
    pub classes: Vec<ClassFacts>,
    pub models: Vec<ModelFacts>,
    /// The project's functions that the exports lead to, the nearest first.
    pub reached: Vec<Place>,
    /// By file: what the global names that those functions use stand for. A name may be dotted.
    pub scopes: BTreeMap<PathBuf, Scope>,
}

pub type Scope = BTreeMap<String, Thing>;

#[derive(Deserialize)]
pub struct Export {
    pub name: String,
    /// Its public import.
    pub symbol: Symbol,
    pub class: Option<Symbol>,
    pub instance_of: Option<Symbol>,
    pub function: Option<Function>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
pub struct Place {
    pub file: PathBuf,
    pub line: u32,
    pub name: String,
}

#[derive(Deserialize)]
pub struct Function {
    pub code: Option<Place>,
    pub doc: String,
    /// A decorator stands between the caller and this signature.
    pub wrapped: bool,
    /// A constructor that the class did not write out, such as a dataclass's.
    #[serde(default)]
    pub generated: bool,
    /// Unknown for native code.
    pub parameters: Option<Vec<ParameterFacts>>,
    pub returns: Option<Type>,
}

#[derive(Deserialize)]
pub struct ParameterFacts {
    pub name: Name,
    #[serde(with = "PassingFacts")]
    pub passing: Passing,
    pub optional: bool,
    pub default: Option<Value>,
    pub default_class: Option<Symbol>,
    pub hint: Option<Type>,
}

#[derive(Deserialize)]
#[serde(remote = "Passing")]
enum PassingFacts {
    Position,
    Either,
    Name,
    Rest,
    NamedRest,
}

/// An annotation, or a type from a docstring.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Type {
    /// A class's symbol, or a special form such as `Union`.
    pub of: String,
    pub arguments: Vec<Type>,
    pub values: Vec<Value>,
    pub fields: Vec<(Name, Type, bool)>,
    /// `Null` stands for a bound that is no plain number or text.
    pub bounds: BTreeMap<String, Value>,
    /// The name of a NewType or a TypedDict.
    pub alias: Option<String>,
    /// `Required` or `NotRequired`, on a field.
    pub mark: Option<String>,
}

#[derive(Deserialize)]
pub struct ClassFacts {
    pub symbol: Symbol,
    /// Where it is defined, which may not be where it is imported from.
    pub module: Name,
    pub public: bool,
    /// `None` outside the project.
    pub file: Option<PathBuf>,
    pub doc: String,
    pub ancestors: Vec<Symbol>,
    /// Its furthest ancestor in the project. A family shares what is known of `self`.
    pub family: Symbol,
    #[serde(rename = "abstract")]
    pub missing: Vec<Name>,
    pub protocol: bool,
    /// A model, or what queries one. It has no constructor.
    pub from_rows: bool,
    pub attributes: Vec<Name>,
    pub members: Vec<Member>,
    pub scope: Scope,
    /// A protocol's data members.
    #[serde(default)]
    pub fields: Vec<(Name, Type)>,
    /// An enum's members.
    pub choices: Option<Vec<Value>>,
    pub constructor: Option<Function>,
}

#[derive(Deserialize)]
pub struct Member {
    pub name: Name,
    pub definer: Symbol,
    pub role: Role,
    pub function: Function,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Role {
    Method,
    Static,
    Class,
    Property,
    Setter,
}

#[derive(Deserialize)]
pub enum Thing {
    /// The project's own.
    Function(Place),
    Foreign(Symbol),
    Class(Symbol),
    Classes(Vec<Symbol>),
    Instance(Symbol),
    Value(Value),
    /// Its source and flags.
    Pattern(String, u32),
    Table {
        keys: Vec<Value>,
        inner: Vec<Value>,
        patterns: Vec<(String, u32)>,
    },
    Other,
}

impl Facts {
    pub fn class(&self, symbol: Symbol) -> Option<&ClassFacts> {
        self.classes.iter().find(|class| class.symbol == symbol)
    }
}

impl ClassFacts {
    pub fn descends_from(&self, ancestor: &str) -> bool {
        self.ancestors.iter().any(|symbol| symbol.as_str() == ancestor)
    }
}

impl Type {
    pub fn named(of: &str) -> Self {
        Self::applied(of, Vec::new())
    }

    pub fn applied(of: &str, arguments: Vec<Self>) -> Self {
        Self { of: of.to_owned(), arguments, ..Self::default() }
    }

    /// The bare name of a special form, or of a class in the modules that containers come from.
    pub fn built_in(&self) -> &str {
        match self.of.split_once(':') {
            None => &self.of,
            Some(("builtins" | "collections" | "collections.abc" | "typing" | "numbers" | "os", name)) => name,
            Some(_) => "",
        }
    }
}

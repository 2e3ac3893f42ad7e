//! What happened when a case ran. Facts only: nothing here is a verdict.

use serde::{Deserialize, Serialize};

use crate::{Location, Rows, Shape, Symbol, Value};

/// A place in instrumented code.
pub type Probe = u32;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observation {
    /// One for each step that began. Only the last can be other than `Returned`.
    pub outcomes: Vec<Outcome>,
    /// The steps whose result had to be awaited.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub awaited: Vec<usize>,
    /// The steps that failed without ending the case, each with the class of its error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub survived: Vec<(usize, Symbol)>,
    /// The last step's mutable arguments, its receiver included, as it left them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<(usize, Value)>,
    /// Each table that the case wrote, as the last step left it, if that returned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rows: Vec<Rows>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
    /// The calls that a stand-in took, in order.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub outside: Vec<crate::OutsideCall>,
    /// The abstract state of the case's server after each step, for as long as it ran. It is private: no fact.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub traffic: Option<Box<crate::Traffic>>,
    #[serde(skip_serializing)]
    pub probes: Vec<Probe>,
    #[serde(skip_serializing)]
    pub hints: Vec<Hint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Returned(Value),
    Raised(Box<Failure>),
    /// A check did not hold. These were its arguments.
    Broken(Vec<Value>),
    /// An assumption did not hold, or an argument could not be built. The case says nothing.
    Discarded,
    /// `yielding` if it was an iterator that kept giving items.
    OutOfFuel {
        frames: Vec<Frame>,
        yielding: bool,
    },
    /// The deadline passed.
    Stalled,
    Died(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// The error's class, or its nearest ancestor that a test can import.
    pub class: Symbol,
    /// Bare names of the class and its ancestors, nearest first.
    pub lineage: Vec<String>,
    pub message: String,
    /// The project's frames, outermost first.
    pub frames: Vec<Frame>,
    pub category: Category,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Frame {
    pub location: Location,
    pub function: String,
    /// The text of the statement there, or of its head if it has a body.
    pub statement: String,
}

/// The classes of error that every language has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Category {
    /// A value of the wrong type, or a missing member.
    Type,
    /// A missing key or an index out of range.
    Lookup,
    Value,
    Arithmetic,
    /// A name that was never bound: no input excuses it.
    Unbound,
    /// A number or a size beyond what the runtime holds.
    Overflow,
    Recursion,
    Memory,
    Assertion,
    /// The operating system refused, or a module is missing.
    Environment,
    /// A request to end the process.
    Exit,
    Other,
}

/// What raised an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    /// The project, on purpose.
    Raise,
    /// An assertion about the function's arguments.
    Precondition,
    /// Converting an argument as given, or looking it up as given.
    Conversion,
    /// A dependency or the standard library, on purpose.
    Dependency,
    /// A library, because an outside call went wrong.
    Outside,
    /// The call itself, or a callable that the case passed in.
    Caller,
    /// Any other statement of the project.
    Accident,
    /// Any but a `Raise`, in a server that was handling a message of its interface. The server went down.
    Server,
}

/// A side effect that was attempted, even if its error was swallowed, or a read of the surroundings.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Effect {
    Network(String),
    Program(String),
    /// A program that the settings allow. The case counts, but no guard may start it.
    AllowedProgram(String),
    Stdin,
    /// A write outside the scratch folder.
    Write(String),
    /// A look at a path that the sandbox hides.
    Hidden(String),
    /// A signal, an exit, or another change to the process itself.
    Process(String),
    /// A file in the working folder, which is scratch.
    Scratch,
    /// An environment variable, and the value that it had.
    Variable(String, Option<String>),
    Clock,
    Sleep,
    Random,
    Warning,
    Lapse(crate::Lapse),
    /// The throw-away database. A guard uses the test database in its place.
    Database,
    /// A server that the code calls by name, which this signature started for the case. A guard starts it too.
    Collaborator(Symbol),
    /// A timer was set that would soon fire. The case holds it back, but a guard would race with it.
    Race,
}

/// The code compared `seen` with something that the search may want to try in its place.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Hint {
    pub seen: Value,
    pub wanted: Wanted,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Wanted {
    Value(Value),
    /// Text that `seen` should contain, or a key or an item that it should hold.
    Part(Value),
    Shape(Shape),
}

impl Effect {
    /// Whether a guard that did this outside the sandbox could do harm, or depend on its machine.
    pub fn is_blocked(&self) -> bool {
        use Effect::*;
        matches!(self, Network(_) | Program(_) | AllowedProgram(_) | Stdin | Write(_) | Hidden(_) | Process(_))
    }
}

impl std::fmt::Display for Effect {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Network(address) => write!(f, "uses the network ({address})"),
            Self::Program(program) | Self::AllowedProgram(program) => write!(f, "starts a program ({program})"),
            Self::Stdin => write!(f, "reads standard input"),
            Self::Write(path) => write!(f, "writes outside its scratch folder ({path})"),
            Self::Hidden(path) => write!(f, "looks for a path that the sandbox hides ({path})"),
            Self::Process(change) => write!(f, "acts on its own process ({change})"),
            Self::Scratch => write!(f, "uses files in the working folder"),
            Self::Variable(name, _) => write!(f, "reads the variable {name}"),
            Self::Clock => write!(f, "reads the clock"),
            Self::Sleep => write!(f, "sleeps"),
            Self::Random => write!(f, "uses randomness"),
            Self::Warning => write!(f, "gives a warning"),
            Self::Lapse(lapse) => lapse.fmt(f),
            Self::Database => write!(f, "uses the database"),
            Self::Collaborator(start) => write!(f, "needs {} to be running", start.module()),
            Self::Race => write!(f, "sets a timer that would soon fire"),
        }
    }
}

impl Observation {
    /// The outcome that ended the case.
    pub fn end(&self) -> &Outcome {
        self.outcomes.last().unwrap_or(&Outcome::Discarded)
    }

    pub fn returned(&self) -> Option<&Value> {
        if let Outcome::Returned(value) = self.end() { Some(value) } else { None }
    }

    pub fn failure(&self) -> Option<&Failure> {
        if let Outcome::Raised(failure) = self.end() { Some(failure) } else { None }
    }

    pub fn rows_of(&self, model: Symbol) -> Option<&Rows> {
        self.rows.iter().find(|rows| rows.model == model)
    }

    pub fn hangs(&self) -> bool {
        matches!(self.end(), Outcome::OutOfFuel { .. } | Outcome::Stalled)
    }

    /// The gravest.
    pub fn lapse(&self) -> Option<&crate::Lapse> {
        self.effects.iter().filter_map(|it| if let Effect::Lapse(lapse) = it { Some(lapse) } else { None }).min()
    }

    pub fn blocked(&self) -> Option<&Effect> {
        self.effects.iter().find(|effect| effect.is_blocked())
    }
}

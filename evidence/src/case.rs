//! A case: a straight-line program of steps.

use serde::{Deserialize, Serialize};

use crate::{Name, Shape, Symbol, Twist, Value};

/// It stops at the first step that does not return.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Case {
    pub steps: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Step {
    pub action: Action,
    /// Positional arguments come before named ones. A receiver is the first.
    #[serde(default)]
    pub arguments: Vec<Argument>,
    /// The catalog's signature that these arguments answer to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Symbol>,
    /// Only on the last step of a case that tests a rule.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub derivation: Option<Box<Derivation>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub twist: Option<Box<Twist>>,
}

/// How a case that tests a rule came from an ordinary one.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Derivation {
    pub rule: Rule,
    pub base: Case,
    /// A failure of an earlier step than this does not break the rule.
    pub from: usize,
}

/// A template, and what it is applied to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Rule {
    pub name: Name,
    /// A class or a signature.
    pub about: Symbol,
    pub partner: Option<Symbol>,
    /// Whether it concerns the base's result, or its receiver.
    pub on_result: bool,
    /// The place of the item that it looks at, in a container.
    pub item: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Argument {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    pub value: Value,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    /// Calls an importable function or class.
    Call(Symbol),
    /// Calls a method of the first argument.
    Method(Name),
    /// Reads an attribute of the first argument.
    Read(Name),
    /// Sets an attribute of the first argument to the second.
    Write(Name),
    /// Calls the first argument with the rest.
    Invoke,
    Operate(Operation),
    Check(Check),
    /// Builds an instance of a new subclass. Positional arguments go to the constructor. Named ones become
    /// members: a `Callback` as a method, anything else as a class attribute.
    StandIn(Symbol),
    /// Writes a file in the scratch folder and returns its relative path as text: (name, text or bytes).
    File,
    /// Gives its argument a name, so that later steps can share it.
    Hold,
    /// Its first argument, with the named ones set as its attributes.
    Amend,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    Equal,
    Unequal,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    FloorDivide,
    Remainder,
    Power,
    MatrixMultiply,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    AddInPlace,
    SubtractInPlace,
    MultiplyInPlace,
    AndInPlace,
    OrInPlace,
    XorInPlace,
    Negate,
    Positive,
    Invert,
    Absolute,
    Hash,
    Length,
    Truth,
    Text,
    Repr,
    ToInt,
    ToFloat,
    /// Everything that iteration yields, as a list.
    Iterate,
    /// The same, backwards.
    Reverse,
    Next,
    /// (container, key)
    Index,
    /// (container, key, value)
    SetIndex,
    /// (container, key)
    DeleteIndex,
    /// (container, item)
    Contains,
    Copy,
    DeepCopy,
    /// Through the language's own serialiser and back.
    Reload,
    /// Evaluates its `Repr`. The case is discarded unless that reads as a call of its class.
    Rebuild,
    /// (function, tuple of arguments, limit): how often the call re-enters a function that is running, up to the limit.
    Recursions,
    /// Enters a context and leaves it at once; returns what entering gave.
    Enter,
}

/// An assertion. Workers evaluate it and guards render it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Check {
    /// (actual, expected)
    Equal,
    True,
    /// The rest of the case applies only if the argument is true.
    Assume,
    /// Judged from the observed value, not by the worker.
    Fits(Box<Shape>),
    /// A user's function, which is called on the first step's result after every step. It is the last step of its
    /// case, and in such a case a step that fails does not end it.
    Invariant(Symbol),
    /// About a service's responses. It has no arguments.
    Answers(Box<crate::Expectation>),
}

impl Argument {
    pub fn positional(value: Value) -> Self {
        Self { name: None, value }
    }
}

impl Step {
    pub fn new(action: Action, values: impl IntoIterator<Item = Value>) -> Self {
        Self {
            action,
            arguments: values.into_iter().map(Argument::positional).collect(),
            signature: None,
            derivation: None,
            twist: None,
        }
    }

    pub fn twist(&self) -> &Twist {
        static NONE: Twist = Twist {
            start: None,
            wait: 0,
            fault: None,
            overlap: None,
            must_fail: false,
            replies: Vec::new(),
            sending: None,
        };
        self.twist.as_deref().unwrap_or(&NONE)
    }

    pub fn set_twist(&mut self, twist: Twist) {
        self.twist = (twist != Twist::default()).then(|| Box::new(twist));
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.arguments.iter().map(|argument| &argument.value)
    }
}

impl Case {
    pub fn of(step: Step) -> Self {
        Self { steps: vec![step] }
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        self.steps.iter().flat_map(Step::values)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.steps.iter_mut().flat_map(|step| step.arguments.iter_mut().map(|argument| &mut argument.value))
    }

    /// See [`Value::weight`].
    pub fn weight(&self) -> u64 {
        let (base, item) = (self.base(), self.derivation().map_or(0, |it| it.rule.item));
        let steps = base.steps.iter().map(|step| 20 + step.twist().weight()).sum::<u64>();
        steps + base.values().map(|value| 6 + value.weight()).sum::<u64>() + u64::from(item != 0)
    }

    pub fn invariant(&self) -> Option<Symbol> {
        if let Action::Check(Check::Invariant(rule)) = self.steps.last()?.action { Some(rule) } else { None }
    }

    /// Whether it is more than one step after another.
    pub fn is_scenario(&self) -> bool {
        self.invariant().is_some() || self.steps.iter().any(|step| step.twist().is_staged())
    }

    pub fn derivation(&self) -> Option<&Derivation> {
        self.steps.last()?.derivation.as_deref()
    }

    /// The ordinary case that this one was derived from, or itself.
    pub fn base(&self) -> &Case {
        self.derivation().map_or(self, |derivation| &derivation.base)
    }

    /// The signature of the last step that has one: what the case is about.
    pub fn subject(&self) -> Option<Symbol> {
        self.base().steps.iter().rev().find_map(|step| step.signature)
    }

    /// Whether any step uses the result of step `index`.
    pub fn uses(&self, index: usize) -> bool {
        self.values().any(|value| value.any(&|inner| *inner == Value::Result(index)))
    }

    /// Removes a step whose result nothing uses.
    pub fn remove(&mut self, index: usize) {
        self.steps.remove(index);
        self.renumber(|step| if step > index { step - 1 } else { step });
    }

    pub fn insert(&mut self, index: usize, step: Step) {
        self.renumber(|step| if step >= index { step + 1 } else { step });
        self.steps.insert(index, step);
    }

    /// Runs `next` after this case.
    pub fn append(&mut self, mut next: Case) {
        next.renumber(|step| step + self.steps.len());
        self.steps.append(&mut next.steps);
    }

    pub fn renumber(&mut self, new: impl Fn(usize) -> usize) {
        for value in self.values_mut() {
            value.walk_mut(&mut |inner| {
                if let Value::Result(step) = inner {
                    *step = new(*step);
                }
            });
        }
    }
}

//! Cases for running services.
//!
//! A request is a step whose action is `Call(operation)`, where an operation is `service:METHOD /path/{template}`. Its
//! arguments are named `path:NAME`, `query:NAME`, `header:NAME`, `cookie:NAME` or `body`, and hold plain JSON values
//! or a [`Value::pick`]. Its outcome is `Returned` with its status, and its [`Response`] is in the [`Traffic`]. A rule is
//! a last step of `Check::Answers`.

use serde::{Deserialize, Serialize};

use crate::{Action, Name, Step, Symbol, Value};

/// How a request is sent.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Sending {
    /// `None` is nobody.
    pub identity: Option<Name>,
    /// Whether it is sent at the same moment as the step before.
    pub together: bool,
    /// It lasts for this request.
    pub fault: Option<Interference>,
    /// This service or dependency is restarted first, and keeps its data.
    pub restart: Option<Name>,
    /// The identity does this first, and goes on with the credentials that it had.
    pub after: Option<Turn>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Turn {
    Logout,
    /// It loses its role.
    Demotion,
}

/// What the proxy does to one call between services.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Interference {
    /// The service that is called.
    pub callee: Name,
    /// Which of its calls during the request, from 1.
    pub call: u8,
    pub trouble: Trouble,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Trouble {
    /// By this many milliseconds.
    Delay(u32),
    /// The connection is closed before the callee hears of it.
    Drop,
    Duplicate,
    /// The proxy answers 503 itself.
    Fail,
    /// The callee does the work, and the connection is closed in place of its answer.
    LoseAnswer,
}

/// What must hold of the responses. The numbers are places of earlier steps.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Expectation {
    /// It was answered, with a status below 500.
    NoServerError(usize),
    /// Its status, content type and body are as documented. This is the part that was not.
    Fits(usize, Misfit),
    Succeeds(usize),
    /// With a status from 400 to 499.
    Refused(usize),
    /// With 404 or 410, and it is sent again for a bounded time until it is.
    Gone(usize),
    /// The two have the same status, and the same at each of these pointers into their bodies.
    Same(usize, usize, Vec<String>),
    /// A user's invariant in CEL, with the step whose body each variable stands for.
    Holds {
        name: String,
        rule: String,
        variables: Vec<(Name, usize)>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Misfit {
    /// The documented statuses, such as `200` and `4XX`.
    Status(Vec<String>),
    ContentType(Vec<String>),
    NotJson,
    /// The part at the pointer, where `*` is every item, breaks this keyword of JSON Schema with this value, as JSON.
    Body {
        pointer: String,
        keyword: String,
        value: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Response {
    /// The path and query as they were sent.
    pub sent: String,
    /// Whether that path belongs to another operation, or to none. Such a response is not judged by the schema.
    pub is_astray: bool,
    /// 0 if no answer came. `text` then says why.
    pub status: u16,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub text: String,
    /// Whether the body went on past the limit of size or time.
    pub is_cut: bool,
    /// What passed the proxies meanwhile.
    pub calls: Vec<InnerCall>,
    /// Outside hosts that the sandbox refused meanwhile.
    pub blocked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct InnerCall {
    pub caller: Name,
    pub callee: Name,
    /// Its method and path.
    pub request: String,
    pub status: u16,
    pub trouble: Option<Trouble>,
}

/// What a case met in running services, beside its steps' outcomes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Traffic {
    /// One for each request that was sent, at its step's place.
    pub responses: Vec<Response>,
    /// What each service printed meanwhile.
    pub logs: Vec<(Name, String)>,
    /// For a race: in how many runs it showed, and of how many.
    pub rate: Option<(u32, u32)>,
}

impl Value {
    /// The part of an earlier step's body at a JSON pointer. If there is none, the case is `Discarded`.
    pub fn pick(step: usize, pointer: &str) -> Self {
        Self::make(Step::new(Action::Read(pointer.into()), [Self::Result(step)]))
    }

    pub fn as_pick(&self) -> Option<(usize, &'static str)> {
        let Self::Make(step) = self else { return None };
        match (&step.action, step.values().next()?) {
            (Action::Read(pointer), Self::Result(at)) => Some((*at, pointer.as_str())),
            _ => None,
        }
    }
}

impl Symbol {
    /// The method and the path's template, if it is an operation.
    pub fn operation(self) -> Option<(&'static str, &'static str)> {
        let is_method = |word: &str| word.bytes().all(|it| it.is_ascii_uppercase());
        self.path().split_once(' ').filter(|(method, path)| is_method(method) && path.starts_with('/'))
    }

    /// As users name it: an operation goes without its service.
    pub fn label(self) -> &'static str {
        if self.operation().is_some() { self.path() } else { self.as_str() }
    }
}

impl Response {
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

//! Calls that would leave the sandbox, and the replies that a stand-in gives them.

use serde::{Deserialize, Serialize};

use crate::{Case, Name, Observation, Twist, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reply {
    /// A body that is text is sent as it is, and any other as JSON. Mail and tasks are simply accepted.
    Answers {
        status: u16,
        body: Value,
    },
    Fails,
    TimesOut,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideCall {
    /// What made it, as the language names that.
    pub library: Name,
    /// Whether it gets a status and a body.
    pub is_request: bool,
    pub sent: Value,
}

/// What a case that lists no reply gives.
static USUAL: Reply = Reply::ok(Value::Map(Vec::new()));

impl Reply {
    pub const fn ok(body: Value) -> Self {
        Self::Answers { status: 200, body }
    }

    pub fn usual() -> Self {
        USUAL.clone()
    }

    pub fn body(&self) -> Option<&Value> {
        if let Self::Answers { body, .. } = self { Some(body) } else { None }
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Answers { status: ..400, .. })
    }

    /// As a worker and a guard take it.
    pub fn as_value(&self) -> Value {
        match self {
            Self::Answers { status, body } => Value::Tuple(vec![Value::Int((*status).into()), body.clone()]),
            Self::Fails => Value::text("failure"),
            Self::TimesOut => Value::text("timeout"),
        }
    }

    /// See [`Value::weight`].
    pub fn weight(&self) -> u64 {
        match self {
            Self::Answers { status: 200, body } => 4 + body.weight(),
            Self::Answers { status, body } => 14 + u64::from(*status != 500) + body.weight(),
            Self::Fails => 16,
            Self::TimesOut => 17,
        }
    }
}

impl Case {
    /// For its outside calls, in turn. The last also serves all later calls.
    pub fn replies(&self) -> &[Reply] {
        self.steps.iter().map(|step| &step.twist().replies[..]).find(|it| !it.is_empty()).unwrap_or_default()
    }

    pub fn reply(&self, call: usize) -> &Reply {
        self.replies().get(call).or(self.replies().last()).unwrap_or(&USUAL)
    }

    /// The same case with other replies, written as briefly as they can be.
    pub fn replying(&self, mut replies: Vec<Reply>) -> Self {
        while matches!(&replies[..], [.., before, last] if before == last) {
            replies.pop();
        }
        if replies.len() == 1 && replies[0] == USUAL {
            replies.clear();
        }
        let mut case = self.clone();
        for step in &mut case.steps {
            step.set_twist(Twist { replies: std::mem::take(&mut replies), ..step.twist().clone() });
        }
        case
    }
}

impl Observation {
    /// What its outside calls sent, as a list.
    pub fn sent(&self) -> Value {
        Value::List(self.outside.iter().map(|call| call.sent.clone()).collect())
    }
}

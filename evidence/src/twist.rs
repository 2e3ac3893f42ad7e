//! What a case arranges around a step: the time, a collaborator's fault, and other steps that are still running.

use serde::{Deserialize, Serialize};

use crate::{Name, Reply, Step, Symbol};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Twist {
    /// On the first step: the clock stands here, and only waits move it.
    pub start: Option<Moment>,
    /// Seconds that pass before the step.
    pub wait: u32,
    /// It lasts for this step and those that overlap it.
    pub fault: Option<Fault>,
    /// The step runs together with the one before, and starts after this many turns of the scheduler.
    pub overlap: Option<u8>,
    /// The case goes on only if the step fails.
    pub must_fail: bool,
    /// For the whole case: see [`crate::Case::replies`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub replies: Vec<Reply>,
    /// For a request to a service.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sending: Option<crate::Sending>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Moment {
    /// In ISO 8601, with its offset.
    pub at: Name,
    /// A POSIX `TZ` string.
    pub zone: Name,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fault {
    /// Where `path` starts: a module, or else the step's receiver.
    pub module: Option<Name>,
    /// For a collaborator that is passed in: the member, and the place of the argument that starts `path`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed: Option<(Symbol, usize)>,
    /// Attributes, of which the last is what gets called.
    pub path: Vec<Name>,
    /// Which of its calls it strikes, from 1.
    pub call: u8,
    pub mishap: Mishap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Mishap {
    /// This error comes in place of the work.
    Raises(Symbol),
    /// The work is done, but this error comes in place of the answer.
    TimesOut(Symbol),
    /// The answer comes this many turns of the scheduler late.
    Late(u8),
}

/// What the instances of a class depend on, beside their arguments.
#[derive(Clone, Debug, Default)]
pub struct Surroundings {
    /// What could plausibly go wrong with their collaborators.
    pub faults: Vec<Fault>,
    /// The members that have to be awaited.
    pub coroutines: Vec<Symbol>,
    pub reads_clock: bool,
    /// The public attributes that hold their own state.
    pub state: Vec<Name>,
    /// Whether the constructor only stores what it is given.
    pub is_record: bool,
}

impl Twist {
    /// Whether it arranges more than replies, which any case can have.
    pub fn is_staged(&self) -> bool {
        self.start.is_some() || self.wait > 0 || self.fault.is_some() || self.overlap.is_some() || self.must_fail
    }

    /// See [`crate::Value::weight`].
    pub fn weight(&self) -> u64 {
        let fault = self.fault.as_ref().map_or(0, |fault| {
            let mishap = match fault.mishap {
                Mishap::Raises(_) => 0,
                Mishap::TimesOut(_) => 1,
                Mishap::Late(turns) => turns,
            };
            60 + u64::from(fault.call) + u64::from(mishap)
        });
        let start = self.start.map_or(0, |moment| 20 + moment.zone.len() as u64);
        let wait = self.wait.checked_ilog2().map_or(0, |bits| 20 + u64::from(bits));
        let replies: u64 = self.replies.iter().map(Reply::weight).sum();
        fault + start + wait + replies + self.overlap.map_or(0, |turns| 40 + u64::from(turns))
    }
}

impl Fault {
    /// Whether the step can reach the collaborator.
    pub fn suits(&self, step: &Step) -> bool {
        self.passed.is_none_or(|(member, at)| {
            let is_it = |given: &crate::Argument| given.name.is_none_or(|name| name == self.path[0]);
            step.signature == Some(member) && step.arguments.get(at).is_some_and(is_it)
        })
    }

    pub fn is_late(&self) -> bool {
        matches!(self.mishap, Mishap::Late(_))
    }
}

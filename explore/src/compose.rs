//! Whole cases: a receiver, what happened to it before, and what is done with a result.

use ecg_evidence::{Action, Argument, Case, Signature, Step, Symbol, Value};

use crate::Generator;
use crate::dictionary::pick;

const MOST_STEPS: usize = 8;

/// What a further step could do with the result of a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Yield {
    Instance(Symbol),
    Callable,
}

/// The step whose result the last step acts on.
fn receiver_of(case: &Case) -> Option<usize> {
    case.steps.last()?.values().find_map(|value| if let Value::Result(step) = value { Some(*step) } else { None })
}

impl Generator<'_> {
    /// `None` if the target needs a receiver that nothing is known to make.
    pub fn case(&mut self, target: &Signature) -> Option<Case> {
        let mut case = self.fresh_case(target)?;
        self.furnish(&mut case);
        Some(self.answered(case))
    }

    fn fresh_case(&mut self, target: &Signature) -> Option<Case> {
        if matches!(target.action, Action::Check(_)) {
            return self.scenario(target);
        }
        let (Some(_), Some(owner)) = (target.receiver, target.owner) else {
            return Some(Case::of(self.step(target, None, 0)));
        };
        let mut case = match self.instance(owner, 0)? {
            Value::Make(step) => Case::of(*step),
            named => return Some(Case::of(self.step(target, Some(named), 0))),
        };
        if self.index.server_of(target).is_some() {
            return self.converse(&case, target);
        }
        for _ in 0..*pick(&mut self.rng, &[0, 0, 0, 0, 1, 1, 2, 3]) {
            self.add_member(&mut case, owner, 0, false);
        }
        self.add_call(&mut case, target, 0);
        Some(case)
    }

    fn add_call(&mut self, case: &mut Case, member: &Signature, receiver: usize) {
        case.steps.push(self.step(member, Some(Value::Result(receiver)), 0));
        if self.rng.u8(..3) == 0 {
            self.borrow(case, case.steps.len() - 1);
        }
    }

    fn add_member(&mut self, case: &mut Case, class: Symbol, receiver: usize, last: bool) {
        let Some(class) = self.index.class(class).filter(|class| !class.members.is_empty()) else { return };
        let mut members = (0..3).filter_map(|_| self.index.signature(*pick(&mut self.rng, &class.members)));
        // An earlier step is there to change something, which a read seldom does.
        let member =
            members.find(|member| last || member.parameters.len() > 1 || matches!(member.action, Action::Method(_)));
        if let Some(member) = member.filter(|member| member.receiver.is_some()) {
            self.add_call(case, member, receiver);
        }
    }

    /// Calls `target` on the receiver of an earlier case, in place of its last step or after it.
    pub(crate) fn continue_with(&mut self, earlier: &Case, gives: Option<Yield>, target: &Signature) -> Option<Case> {
        let mut case = earlier.clone();
        if matches!(target.action, Action::Check(_)) {
            let is_alike =
                case.invariant().is_some() && self.index.signature_of(case.steps.last()?)?.owner == target.owner;
            *case.steps.last_mut().filter(|_| is_alike)? = self.step(target, Some(Value::Result(0)), 0);
            return Some(self.rearranged(&case));
        }
        let owner = target.owner.filter(|_| target.receiver.is_some())?;
        let gives_owner = matches!(gives, Some(Yield::Instance(class)) if self.index.descends(class, owner));
        let acts_on_owner = self.index.signature_of(case.steps.last()?).is_some_and(|last| last.owner == target.owner);
        let receiver = match receiver_of(&case).filter(|_| acts_on_owner) {
            Some(receiver) if !gives_owner || self.rng.bool() => {
                if case.steps.len() >= MOST_STEPS || self.rng.bool() {
                    case.steps.pop();
                }
                receiver
            }
            _ if gives_owner && case.steps.len() < MOST_STEPS => case.steps.len() - 1,
            _ => return None,
        };
        self.add_call(&mut case, target, receiver);
        Some(case)
    }

    /// Adds a step on the result.
    pub(crate) fn follow(&mut self, case: &mut Case, gives: Yield) {
        let last = case.steps.len() - 1;
        match gives {
            _ if last + 1 >= MOST_STEPS => {}
            Yield::Instance(class) => self.add_member(case, class, last, true),
            Yield::Callable => {
                let mut call = Step::new(Action::Invoke, [Value::Result(last)]);
                for _ in 0..*pick(&mut self.rng, &[0, 1, 1, 1, 1, 2, 2, 3]) {
                    call.arguments.push(Argument::positional(self.anything(0)));
                }
                case.steps.push(call);
            }
        }
    }

    /// Adds, repeats, drops or reorders the steps between the receiver's making and the last one.
    pub fn reorder(&mut self, case: &mut Case) {
        let Some(receiver) = receiver_of(case) else { return };
        let last = case.steps.len() - 1;
        let at = self.rng.usize(receiver + 1..=last);
        match self.rng.u8(..6) {
            0..=1 if at < last && !case.uses(at) => case.remove(at),
            _ if case.steps.len() >= MOST_STEPS => {}
            2 => {
                let mut again = case.steps[at].clone();
                if self.rng.bool() {
                    self.vary_step(&mut again, 0);
                }
                case.insert(self.rng.usize(at..=last), again);
            }
            _ => {
                let Some(owner) = self.index.signature_of(&case.steps[last]).and_then(|last| last.owner) else {
                    return;
                };
                let mut longer = case.clone();
                self.add_member(&mut longer, owner, receiver, false);
                if let Some(step) = longer.steps.drain(last + 1..).next() {
                    case.insert(at, step);
                }
            }
        }
    }

    /// A case near `case`, with the same last call.
    pub fn neighbour(&mut self, case: &Case) -> Case {
        if case.invariant().is_some() {
            let near = self.rearranged(case);
            return self.answered(near);
        }
        let mut near = case.clone();
        if self.refurnish(&mut near) {
            return self.answered(near);
        }
        let reordered = near.steps.len() > 1 && self.rng.u8(..4) == 0;
        if reordered {
            self.reorder(&mut near);
        }
        if !reordered || self.rng.u8(..3) == 0 {
            self.vary(&mut near);
        }
        self.answered(near)
    }
}

//! Cases that start a server and send it one message after another. Its faults sit a few messages deep.

use ecg_evidence::{Action, Case, Shape, Signature, Value};

use crate::dictionary::pick;
use crate::fit::Fit;
use crate::{Generator, Index};

/// Of an earlier conversation.
const MOST_KEPT: usize = 10;

impl Generator<'_> {
    /// Goes on from where `earlier` left its server, and ends on `target`.
    pub(crate) fn converse(&mut self, earlier: &Case, target: &Signature) -> Option<Case> {
        let index = self.index;
        let server = index.server_of(target)?;
        let members = &index.class(index.server_in(earlier).filter(|it| *it == server)?)?.members;
        // What is no member, such as a stop, ends a conversation.
        let goes_on = earlier.steps[1..].iter().take_while(|it| it.signature.is_some_and(|it| members.contains(&it)));
        let kept = (1 + goes_on.count()).min(self.rng.usize(MOST_KEPT / 2..MOST_KEPT));
        let mut case = Case { steps: earlier.steps[..kept].to_vec() };
        let more = *pick(&mut self.rng, if kept == 1 { &[0, 4, 8, 14, 20, 20] } else { &[0, 0, 1, 2, 3, 4] });
        for _ in 0..more {
            // What fills a server up is the same message again.
            let again = self.rng.choice(&case.steps[1..]).filter(|_| self.rng.u8(..3) == 0);
            let member = again.and_then(|it| it.signature).or_else(|| self.rng.choice(members).copied());
            if let Some(member) = member.and_then(|it| index.signature(it)) {
                self.say(&mut case, member);
            }
        }
        // An invariant is checked after each step, and is no step forward itself.
        let member = self.rng.choice(members).and_then(|it| index.signature(*it));
        if let (Action::Check(_), Some(member)) = (&target.action, member) {
            self.say(&mut case, member);
        }
        self.say(&mut case, target);
        Some(case)
    }

    fn say(&mut self, case: &mut Case, member: &Signature) {
        case.steps.push(self.step(member, Some(Value::Result(0)), 0));
        let last = case.steps.len() - 1;
        // Tickets count from one, and small amounts are there to be had.
        for (argument, parameter) in case.steps[last].arguments.iter_mut().zip(&member.parameters) {
            let small = Value::Int(*pick(&mut self.rng, &[1, 1, 2, 3]));
            let fits = parameter.shapes.first().is_some_and(|it| self.index.fit(&small, &it.shape) == Fit::Exactly);
            if fits && matches!(argument.value, Value::Int(_) | Value::Big(_)) && self.rng.u8(..4) > 0 {
                argument.value = small;
            }
        }
        self.relate(case, last);
        // A message that is spelled out speaks of earlier ones in the parts after its tag.
        let (earlier, [step]) = case.steps.split_at_mut(last) else { return };
        let Some(Value::Tuple(parts)) = step.arguments.get_mut(1).map(|it| &mut it.value) else { return };
        let Some(Shape::Tuple(shapes)) = member.parameters[1].shapes.first().map(|it| &it.shape) else { return };
        let said = earlier.iter().flat_map(|it| it.values().skip(1));
        let said: Vec<&Value> = said.flat_map(|it| it.children().into_iter().skip(1).chain([it])).collect();
        for (part, shape) in parts.iter_mut().zip(shapes).skip(1) {
            if let Some(value) = self.rng.choice(&said).filter(|it| self.index.fit(it, shape) != Fit::No) {
                *part = (*value).clone();
            }
        }
    }
}

/// Adds the shorter cases that dropping one step at a time does not lead to.
pub(crate) fn shorten(index: &Index, case: &Case, cases: &mut Vec<Case>) {
    let Some(server) = index.server_in(case).and_then(|it| index.class(it)) else { return };
    let last = case.steps.len() - 1;
    let without = |case: &Case, at: usize| {
        let mut shorter = (!case.uses(at)).then(|| case.clone())?;
        shorter.remove(at);
        Some(shorter)
    };
    for at in 1..last {
        let Some(shorter) = without(case, at) else { continue };
        // Messages that undo each other go together.
        cases.extend((1..at).filter_map(|other| without(&shorter, other)));
        // Another message takes on its amount, or needs less without it, or the server starts with a lower limit.
        for (place, node) in crate::shrink::nodes(&shorter).into_iter().enumerate() {
            let Value::Int(number) = node else { continue };
            let amounts = case.steps[at].values().filter_map(|it| if let Value::Int(n) = it { Some(*n) } else { None });
            let changes = amounts.chain([1]).flat_map(|it| [number.checked_add(it), number.checked_sub(it)]);
            cases.extend(changes.flatten().map(|it| crate::shrink::replaced(&shorter, place, Value::Int(it))));
        }
        // One message does the work of two.
        for member in server.members.iter().filter_map(|it| index.signature(*it)).filter(|_| at > 1) {
            if member.parameters.len() == 1 && !shorter.uses(at - 1) {
                let mut other = shorter.clone();
                let step = &mut other.steps[at - 1];
                (step.action, step.signature) = (member.action.clone(), Some(member.symbol));
                step.arguments.truncate(1);
                cases.push(other);
            }
        }
    }
}

//! Cases that put one object through calls, repeats, faults, races and waits, and then check its invariant.
//!
//! The first step makes the object and the last is the invariant, which the worker checks after every step.

use ecg_evidence::{Action, Case, Fault, Mishap, Moment, Signature, Step, Surroundings, Symbol, Twist, Value};

use crate::dictionary::pick;
use crate::{Generator, Index};

const MOST_STEPS: usize = 12;
const MOST_TOGETHER: usize = 3;
const HOUR: u32 = 3600;
/// Half an hour from a start is where the month, or summer time, ends.
const WAITS: [u32; 7] = [1, 60, HOUR / 2, HOUR, 24 * HOUR, 7 * 24 * HOUR, 31 * 24 * HOUR];
const NEW_YORK: &str = "EST5EDT,M3.2.0,M11.1.0";
/// An ordinary noon, the ends of a month and of a year, and the nights on which summer time starts and ends.
const STARTS: [(&str, &str); 5] = [
    ("2030-06-12T12:00:00+00:00", "UTC"),
    ("2030-01-31T23:30:00+00:00", "UTC"),
    ("2030-12-31T23:30:00+00:00", "UTC"),
    ("2030-03-10T01:30:00-05:00", NEW_YORK),
    ("2030-11-03T01:30:00-04:00", NEW_YORK),
];
static PLAIN: Surroundings = Surroundings {
    faults: Vec::new(),
    coroutines: Vec::new(),
    reads_clock: false,
    state: Vec::new(),
    is_record: false,
};

fn moment((at, zone): (&str, &str)) -> Moment {
    Moment { at: at.into(), zone: zone.into() }
}

/// The class that a scenario's first step makes, which may descend from the one that its invariant names.
fn class_of(index: &Index, case: &Case) -> Option<Symbol> {
    let named = index.signature_of(case.steps.last()?)?.owner?;
    let made = index.signature_of(&case.steps[0]).and_then(|maker| maker.owner);
    made.filter(|made| index.descends(*made, named)).or(Some(named))
}

pub(crate) fn surroundings<'c>(index: &Index<'c>, case: &Case) -> &'c Surroundings {
    class_of(index, case).and_then(|class| index.catalog.surroundings.get(&class)).unwrap_or(&PLAIN)
}

/// Whether a step's argument takes what an earlier one gives, such as the id of what it created.
fn takes_result(index: &Index, step: &Step, argument: usize, earlier: &Step) -> bool {
    let gives = index.signature_of(earlier).and_then(|signature| signature.returns.as_ref());
    let takes = index.parameter(step, argument).map_or(&[][..], |(_, parameter)| &parameter.shapes);
    gives.is_some_and(|gives| takes.iter().any(|known| known.shape == gives.shape))
}

/// Whether the steps still make sense together, after a change to one of them.
fn is_sound(index: &Index, case: &Case) -> bool {
    let around = surroundings(index, case);
    let is_coroutine = |step: &Step| step.signature.is_some_and(|member| around.coroutines.contains(&member));
    let overlaps = |at: usize| case.steps.get(at).is_some_and(|step| step.twist().overlap.is_some());
    let is_fit = |(at, step): (usize, &Step)| {
        let (twist, receiver) = (step.twist(), index.signature_of(step).and_then(|signature| signature.receiver));
        let passes = step.values().enumerate().all(|(place, value)| match value {
            _ if Some(place) == receiver => *value == Value::Result(0),
            Value::Result(earlier) => {
                (1..at).contains(earlier) && takes_result(index, step, place, &case.steps[*earlier])
            }
            _ => true,
        });
        let joins = at > 1 && is_coroutine(step) && is_coroutine(&case.steps[at - 1]) && twist.fault.is_none();
        passes
            && (!overlaps(at) || joins && twist.wait == 0 && !(at..at + MOST_TOGETHER).all(overlaps))
            && (twist.wait == 0 || case.steps[0].twist().start.is_some())
            && twist
                .fault
                .as_ref()
                .is_none_or(|fault| receiver == Some(0) && fault.suits(step) && (!fault.is_late() || overlaps(at + 1)))
    };
    let failures = case.steps.iter().filter(|step| step.twist().fault.as_ref().is_some_and(|it| !it.is_late()));
    case.steps.len() <= MOST_STEPS && failures.count() <= 1 && case.steps.iter().enumerate().skip(1).all(is_fit)
}

/// Adds the cases with a milder twist to those that are simpler in other ways, and drops any that make no sense.
pub(crate) fn simplify(index: &Index, case: &Case, cases: &mut Vec<Case>) {
    if case.invariant().is_none() {
        return;
    }
    // Amounts often have to shrink together.
    for small in [1, 2] {
        let mut level = case.clone();
        level
            .values_mut()
            .filter(|value| matches!(value, Value::Int(1..)))
            .for_each(|value| *value = Value::Int(small));
        cases.push(level);
    }
    for (at, step) in case.steps.iter().enumerate() {
        let twist = step.twist();
        let with_fault = |fault: Fault| Twist { fault: Some(fault), ..twist.clone() };
        let mut milder = vec![Twist { fault: None, ..twist.clone() }, Twist { overlap: None, ..twist.clone() }];
        milder.extend([0].iter().chain(&WAITS).map(|wait| Twist { wait: *wait, ..twist.clone() }));
        milder.extend((0..twist.overlap.unwrap_or(0)).map(|turns| Twist { overlap: Some(turns), ..twist.clone() }));
        milder.extend(
            twist
                .start
                .iter()
                .flat_map(|_| [None, Some(moment(STARTS[0]))])
                .map(|start| Twist { start, ..twist.clone() }),
        );
        if let Some(fault) = &twist.fault {
            milder.push(with_fault(Fault { call: 1, ..fault.clone() }));
            if let Mishap::Late(turns) = fault.mishap {
                milder
                    .extend((1..turns).map(|turns| with_fault(Fault { mishap: Mishap::Late(turns), ..fault.clone() })));
            }
        }
        for milder in milder.into_iter().filter(|milder| milder.weight() < twist.weight()) {
            let mut other = case.clone();
            other.steps[at].set_twist(milder);
            cases.push(other);
        }
        // A step that is only there for its twist can leave that to the next.
        if at > 0 && at + 2 < case.steps.len() && step.twist.is_some() && !case.uses(at) {
            let mut other = case.clone();
            let wait = twist.wait.saturating_add(case.steps[at + 1].twist().wait);
            other.steps[at + 1].set_twist(Twist { wait, ..twist.clone() });
            other.remove(at);
            cases.push(other);
        }
    }
    cases.retain(|case| is_sound(index, case));
}

impl Generator<'_> {
    pub(crate) fn scenario(&mut self, invariant: &Signature) -> Option<Case> {
        let Value::Make(making) = self.instance(invariant.owner?, 0)? else { return None };
        let mut case = Case { steps: vec![*making, self.step(invariant, Some(Value::Result(0)), 0)] };
        for _ in 0..*pick(&mut self.rng, &[1, 2, 2, 3, 3, 4, 5, 7]) {
            let end = case.steps.len() - 1;
            self.attempt(&mut case, |this, case| this.add_step(case, end));
        }
        for _ in 0..*pick(&mut self.rng, &[0, 0, 1, 1, 1, 2, 3]) {
            self.attempt(&mut case, Self::add_twist);
        }
        Some(case)
    }

    /// A scenario near this one.
    pub(crate) fn rearranged(&mut self, case: &Case) -> Case {
        let mut near = case.clone();
        for _ in 0..*pick(&mut self.rng, &[1, 1, 2, 2, 3, 4]) {
            self.attempt(&mut near, Self::rearrange);
        }
        near
    }

    /// Keeps a change only if the case still makes sense.
    fn attempt(&mut self, case: &mut Case, change: impl FnOnce(&mut Self, &mut Case) -> Option<()>) {
        let mut changed = case.clone();
        if change(self, &mut changed).is_some() && is_sound(self.index, &changed) {
            *case = changed;
        }
    }

    fn rearrange(&mut self, case: &mut Case) -> Option<()> {
        let last = case.steps.len() - 1;
        let at = self.rng.usize(1..=last);
        match self.rng.u8(..12) {
            0..=2 => self.add_step(case, last)?,
            3 => self.add_step(case, at)?,
            4 if at < last && !case.uses(at) => case.remove(at),
            5 if at + 1 < last => {
                case.steps.swap(at, at + 1);
                case.renumber(|step| if step == at { at + 1 } else { step - usize::from(step == at + 1) });
            }
            6 => case.steps[at].twist = None,
            7..=8 => self.add_twist(case)?,
            9 if at < last => self.relate(case, at),
            _ => self.vary_step(&mut case.steps[at - 1], 0),
        }
        Some(())
    }

    /// Puts a new call at `at`, or one of the earlier ones again.
    fn add_step(&mut self, case: &mut Case, at: usize) -> Option<()> {
        if at > 1 && self.rng.u8(..3) == 0 {
            let mut again = Step { twist: None, ..case.steps[self.rng.usize(1..at)].clone() };
            if self.rng.u8(..3) == 0 {
                self.vary_step(&mut again, 0);
            }
            case.insert(at, again);
            return Some(());
        }
        let members = &self.index.class(class_of(self.index, case)?)?.members;
        let mut drawn = (0..4).filter_map(|_| self.index.signature(*self.rng.choice(members)?));
        // A read seldom changes anything.
        let member = drawn.find(|member| member.parameters.len() > 1 || matches!(member.action, Action::Method(_)))?;
        let step = self.step(member, Some(Value::Result(0)), 0);
        case.insert(at, step);
        self.relate(case, at);
        Some(())
    }

    /// Makes a step speak of what earlier ones did: it takes their results, or their arguments of the same name.
    pub(crate) fn relate(&mut self, case: &mut Case, at: usize) {
        let index = self.index;
        for place in 0..case.steps[at].arguments.len() {
            let step = &case.steps[at];
            let Some((_, parameter)) = index.parameter(step, place) else { continue };
            let mut choices = Vec::new();
            for (before, earlier) in case.steps[..at].iter().enumerate() {
                let passes = before > 0 && case.invariant().is_some() && takes_result(index, step, place, earlier);
                choices.extend(passes.then_some(Value::Result(before)));
                for (other, value) in earlier.values().enumerate() {
                    let Some((_, theirs)) = index.parameter(earlier, other) else { continue };
                    let weight = if theirs.name == parameter.name { 4 } else { 1 };
                    if theirs.shapes.first() == parameter.shapes.first() && *value != Value::Result(0) {
                        choices.extend(std::iter::repeat_n(value.clone(), weight));
                    }
                }
            }
            if step.arguments[place].value != Value::Result(0)
                && self.rng.u8(..3) > 0
                && let Some(value) = self.rng.choice(choices)
            {
                case.steps[at].arguments[place].value = value;
            }
        }
    }

    fn add_twist(&mut self, case: &mut Case) -> Option<()> {
        let around = surroundings(self.index, case);
        let at = self.rng.choice(1..case.steps.len() - 1)?;
        let offered = [!around.faults.is_empty(), !around.coroutines.is_empty(), around.reads_clock];
        let kind = self.rng.choice((0..3).filter(|kind| offered[*kind]).collect::<Vec<_>>())?;
        let mut twist = case.steps[at].twist().clone();
        let again = Step { twist: None, ..case.steps[at].clone() };
        if kind == 2 {
            let numbers = self.index.catalog.constants.iter().chain(case.steps[..at].iter().flat_map(Step::values));
            let spans = numbers.filter_map(Value::as_number).filter(|span| (1.0..4e7).contains(span));
            let span = self.rng.choice(spans.collect::<Vec<_>>()).filter(|_| self.rng.bool());
            twist.wait = span.map_or(*pick(&mut self.rng, &WAITS), |span| span as u32 + self.rng.u32(..2));
            if case.steps[0].twist().start.is_none() || self.rng.bool() {
                let first = case.steps[0].twist().clone();
                let start = Some(moment(*pick(&mut self.rng, &STARTS)));
                case.steps[0].set_twist(Twist { start, ..first });
            }
        } else {
            let faults: Vec<&Fault> =
                around.faults.iter().filter(|it| it.is_late() == (kind == 1) && it.suits(&again)).collect();
            if let Some(fault) = self.rng.choice(faults).filter(|_| kind == 0 || self.rng.bool()) {
                let mishap = if fault.is_late() { Mishap::Late(self.rng.u8(1..6)) } else { fault.mishap };
                twist.fault =
                    Some(Fault { mishap, call: *pick(&mut self.rng, &[1, 1, 1, 1, 2, 2, 3]), ..fault.clone() });
            }
            // The same call again is a retry, or its own rival.
            if at + 2 == case.steps.len() || self.rng.bool() {
                case.insert(at + 1, again);
            }
        }
        if kind == 1 {
            let overlap = Some(*pick(&mut self.rng, &[0, 0, 0, 1, 1, 2, 3, 5]));
            case.steps[at + 1].set_twist(Twist { overlap, ..Twist::default() });
        }
        case.steps[at].set_twist(twist);
        Some(())
    }
}

//! What the languages' encoders of cases share.

use ecg_evidence::{Action, Case, Check, Name, Step, Symbol, Value};

/// The steps that a worker runs. Whether a result fits is judged by ecg from its description, which is whole only for
/// the last step.
pub fn steps_to_run(case: &Case) -> &[Step] {
    match case.steps.as_slice() {
        [earlier @ .., Step { action: Action::Check(Check::Fits(_)), .. }] => earlier,
        all => all,
    }
}

/// What a case calls, if it is a lone call on data that the worker's decoder builds by itself.
pub fn lone_callee(case: &Case, is_plain: impl Fn(&Value) -> bool) -> Option<Symbol> {
    match case.steps.as_slice() {
        [step @ Step { action: Action::Call(callee), twist: None, .. }] if step.values().all(is_plain) => Some(*callee),
        _ => None,
    }
}

/// Numbers what the cases of a batch are about, so that each name is sent once.
#[derive(Default)]
pub struct Subjects(Vec<Subject>);

#[derive(Clone, Copy, PartialEq)]
struct Subject {
    target: Option<Symbol>,
    callee: Option<Symbol>,
    rule: Option<Name>,
}

impl Subjects {
    pub fn number(&mut self, case: &Case, callee: Option<Symbol>) -> usize {
        let subject = Subject { target: case.subject(), callee, rule: case.derivation().map(|it| it.rule.name) };
        self.0.iter().rposition(|known| *known == subject).unwrap_or_else(|| {
            self.0.push(subject);
            self.0.len() - 1
        })
    }

    /// Each one's name and callee, by its number. A worker tells failures under a rule apart by this name, and knows
    /// them by the space in it.
    pub fn named(self) -> impl ExactSizeIterator<Item = (String, Option<Symbol>)> {
        self.0.into_iter().map(|Subject { target, callee, rule }| {
            let name = target.map_or("", Symbol::as_str);
            (rule.map_or_else(|| name.to_owned(), |rule| format!("{name} {rule}")), callee)
        })
    }
}

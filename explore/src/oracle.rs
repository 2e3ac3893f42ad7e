//! Judges one observation: did a rule break, and which?

use ecg_evidence::{
    Action, Basis, Case, Category, Cause, Check, Derivation, Effect, Failure, Frame, Observation, Operation, Oracle,
    Origin, Outcome, Rule, Step, Symbol, Value,
};

use crate::fit::Fit;
use crate::{Index, hunger, rules};

pub enum Judgement {
    Fine,
    /// The target turned the input away, as it means to. With the reason for thinking so.
    Expected(&'static str),
    /// The case says nothing about the target: the sandbox, the machine or the case itself is to blame.
    Noise,
    Breach(Box<Breach>),
}

#[derive(Clone, Debug)]
pub struct Breach {
    pub cause: Cause,
    /// Cut or extended so that its last step is the one that fails.
    pub case: Case,
    pub site: Option<Frame>,
}

impl Judgement {
    pub fn breach(self) -> Option<Breach> {
        if let Self::Breach(breach) = self { Some(*breach) } else { None }
    }
}

/// The steps that ran. A failure while a returned iterator was consumed becomes a step of its own.
fn as_run(case: &Case, observation: &Observation) -> Case {
    let mut ran = Case { steps: case.steps.iter().take(observation.outcomes.len()).cloned().collect() };
    if matches!(observation.end(), Outcome::Stalled | Outcome::Died(_)) {
        ran = case.clone();
    } else if observation.outcomes.len() > case.steps.len() {
        ran = hunger::consumed(case);
    }
    ran
}

fn breach(oracle: Oracle, case: Case, site: Option<&Frame>, error: &str) -> Judgement {
    let subject = || case.subject().map(|subject| subject.to_string()).unwrap_or_default();
    let cause = Cause {
        oracle,
        function: site.map_or_else(subject, |site| site.function.clone()),
        statement: site.map(|site| site.statement.clone()).unwrap_or_default(),
        error: error.to_owned(),
    };
    Judgement::Breach(Box::new(Breach { cause, case, site: site.cloned() }))
}

pub fn judge(index: &Index, case: &Case, observation: &Observation) -> Judgement {
    crate::outside::temper(case, observation, at_face_value(index, case, observation))
}

fn at_face_value(index: &Index, case: &Case, observation: &Observation) -> Judgement {
    if observation.effects.iter().any(|it| it.is_blocked() && !matches!(it, Effect::AllowedProgram(_))) {
        return Judgement::Noise;
    }
    if !meets_its_receivers(index, case, observation) {
        return Judgement::Noise;
    }
    if rules::documented::is_withdrawn(index, case) {
        return Judgement::Fine;
    }
    if rules::template_of(case).is_some_and(|it| it.oracle == Oracle::ReturnType) {
        let is_beyond = matches!(observation.end(), Outcome::Broken(_));
        return if is_beyond { return_type(index, case.base().clone(), observation) } else { Judgement::Noise };
    }
    if let Some(derivation) = case.derivation() {
        return under_rule(index, case, derivation, observation);
    }
    if let Some(judgement) = crate::written::judge(index, case, observation) {
        return judgement;
    }
    if let Some(judgement) = crate::lapses::judge(index, case, observation) {
        return judgement;
    }
    let ran = as_run(case, observation);
    match observation.end() {
        Outcome::Returned(_) => return_type(index, ran, observation),
        Outcome::Raised(failure) => crash(index, ran, failure),
        // Where fuel runs out within a loop is chance, so the cause is the outermost function that was running.
        Outcome::OutOfFuel { yielding: true, .. } if !hunger::has_an_end(index, &ran) => Judgement::Noise,
        // Native code burns no fuel. What stalls on a little text is a pattern that backtracks.
        Outcome::Stalled if hunger::is_only_text(&ran) => breach(Oracle::Hang, ran, None, ""),
        Outcome::OutOfFuel { frames, .. } if !frames.is_empty() => {
            let mut judgement = breach(Oracle::Hang, ran, frames.last(), "");
            if let Judgement::Breach(breach) = &mut judgement {
                (breach.cause.function, breach.cause.statement) = (frames[0].function.clone(), String::new());
            }
            judgement
        }
        _ => Judgement::Noise,
    }
}

/// A maker may give another class than was hoped for, and then a member's signature says nothing of the call.
fn meets_its_receivers(index: &Index, case: &Case, observation: &Observation) -> bool {
    case.steps.iter().take(observation.outcomes.len()).all(|step| {
        let Some(signature) = index.signature_of(step) else { return true };
        let Some((Value::Result(made), owner)) =
            signature.receiver.and_then(|at| step.values().nth(at)).zip(signature.owner)
        else {
            return true;
        };
        match observation.outcomes.get(*made) {
            Some(Outcome::Returned(Value::Object(object))) => {
                index.class(object.class).is_none() || index.descends(object.class, owner)
            }
            _ => false,
        }
    })
}

fn under_rule(index: &Index, case: &Case, derivation: &Derivation, observation: &Observation) -> Judgement {
    let Some(template) = rules::template(&derivation.rule) else { return Judgement::Noise };
    let is_its_step = (derivation.from + 1..=case.steps.len()).contains(&observation.outcomes.len());
    let site = match observation.end() {
        Outcome::Returned(_) => return Judgement::Fine,
        Outcome::Broken(_) => None,
        Outcome::Raised(failure) if is_its_step && !is_the_machines(failure.category) => failure.frames.last().cloned(),
        _ => return Judgement::Noise,
    };
    if let Some((site, failure)) = site.as_ref().zip(observation.failure()) {
        return breach(template.oracle, case.clone(), Some(site), failure.class.name());
    }
    let Rule { about, partner, on_result, .. } = derivation.rule;
    // Both directions of a pair share their faults, as do the several names that a class may have for each.
    if let Some(partner) = partner.filter(|_| template.oracle == Oracle::RoundTrip) {
        let owner = |symbol: Symbol| index.signature(symbol)?.owner;
        let function = owner(partner).or(owner(about)).unwrap_or(about.min(partner)).to_string();
        // Numbers are written and read by other code than text is.
        let loses_a_number =
            matches!(observation.end(), Outcome::Broken(it) if it.len() == 2 && loses_a_number(&it[0], &it[1]));
        let statement = if loses_a_number { "pair, on numbers" } else { "pair" }.to_owned();
        let cause = Cause { oracle: template.oracle, function, statement, error: String::new() };
        return Judgement::Breach(Box::new(Breach { cause, case: case.clone(), site }));
    }
    // So do the ways of copying.
    let name = if template.name.contains("copy") || template.name == "reload" { "copy" } else { template.name };
    let mut statement = partner.map_or(name.to_owned(), |partner| format!("{name} {partner}"));
    if let Some(member) = case.subject().filter(|_| template.oracle == Oracle::Law && !on_result) {
        statement += &format!("{AFTER}{}", member.name());
    }
    let cause = Cause { oracle: template.oracle, function: about.to_string(), statement, error: String::new() };
    Judgement::Breach(Box::new(Breach { cause, case: case.clone(), site }))
}

/// Whether the first thing that differs was a number.
fn loses_a_number(actual: &Value, expected: &Value) -> bool {
    let mut inner = actual.children().into_iter().zip(expected.children());
    match inner.find(|(actual, expected)| actual != expected) {
        Some((actual, expected)) => loses_a_number(actual, expected),
        None => expected.as_number().is_some(),
    }
}

/// A container that contradicts itself was left so by one of its members, and each may have a fault of its own.
/// Which it was is known only after shrinking, so until then causes are compared without it.
pub fn family(cause: &Cause) -> Cause {
    let statement = cause.statement.split(AFTER).next().filter(|_| cause.oracle == Oracle::Law);
    Cause { statement: statement.unwrap_or(&cause.statement).to_owned(), ..cause.clone() }
}

const AFTER: &str = " after ";

fn is_the_machines(category: Category) -> bool {
    matches!(category, Category::Environment | Category::Exit | Category::Memory | Category::Overflow)
}

pub(crate) fn crash(index: &Index, case: Case, failure: &Failure) -> Judgement {
    let documented = case.steps.iter().rev().find_map(|step| index.signature_of(step)).is_some_and(|signature| {
        signature.raises.iter().any(|raised| failure.lineage.iter().any(|name| raised.rsplit('.').next() == Some(name)))
    });
    match (failure.origin, failure.category) {
        (Origin::Outside, _) => Judgement::Expected("an outside call went wrong, and the library's error says so"),
        (origin, category) if origin == Origin::Caller || is_the_machines(category) => Judgement::Noise,
        (Origin::Dependency | Origin::Accident, _) if crate::tables::is_misuse(index, &case, failure) => {
            Judgement::Noise
        }
        // What would be a fair refusal from a function costs a server's other callers its state.
        (Origin::Server, _) if !documented => breach(Oracle::Crash, case, failure.frames.last(), failure.class.name()),
        // The case called a result that is no callable, or not such a one.
        (_, Category::Type)
            if failure.frames.is_empty() && case.steps.last().is_some_and(|it| it.action == Action::Invoke) =>
        {
            Judgement::Noise
        }
        (Origin::Raise, _) => Judgement::Expected("the project raises it on purpose"),
        (Origin::Precondition, _) if !documented && is_promised(index, &case) => {
            breach(Oracle::Crash, case, failure.frames.last(), failure.class.name())
        }
        (Origin::Precondition, _) => Judgement::Expected("it comes from an assertion on the arguments"),
        // What a wrong type does to a conversion is no behaviour to pin.
        (Origin::Conversion, Category::Type) => Judgement::Noise,
        (Origin::Conversion, _) if !documented && is_predicate(index, &case) => {
            breach(Oracle::Crash, case, failure.frames.last(), failure.class.name())
        }
        (Origin::Conversion, _) => Judgement::Expected("it comes from converting an argument as given"),
        (_, Category::Lookup) if names_an_argument(&case, &failure.message) => {
            Judgement::Expected("it comes from looking up an argument as given")
        }
        (_, Category::Type) if documented => Judgement::Noise,
        _ if documented => Judgement::Expected("the docs say that it is raised"),
        _ if case.steps.last().is_some_and(|step| built_in_raises(&step.action, failure.category)) => {
            Judgement::Expected("the built-in of the same name raises it too")
        }
        (_, Category::Arithmetic) if case.subject().is_some_and(|it| it.name().contains("divmod")) => {
            Judgement::Expected("the built-in of the same name raises it too")
        }
        (_, Category::Recursion) => {
            let deepest = failure.frames.iter().rev().take(20).min_by_key(|frame| (&frame.function, &frame.statement));
            breach(Oracle::Crash, case, deepest, failure.class.name())
        }
        _ => breach(Oracle::Crash, case, failure.frames.last(), failure.class.name()),
    }
}

/// Whether the target's declared shapes list this among the cases that it handles.
fn is_promised(index: &Index, case: &Case) -> bool {
    case.subject().is_some_and(|it| index.catalog.exhaustive.contains(&it))
        && index.basis(case) == Some(Basis::Declared)
}

/// A question about some text should answer no, not raise.
fn is_predicate(index: &Index, case: &Case) -> bool {
    let asks = |name: &str| {
        rules::words(name).first().is_some_and(|word| ["is", "isvalid", "has", "looks"].contains(&word.as_str()))
    };
    let last = case
        .steps
        .last()
        .filter(|last| matches!(last.arguments.as_slice(), [only] if matches!(only.value, Value::Text(_))));
    last.and_then(|last| index.signature_of(last)).is_some_and(|signature| asks(signature.symbol.name()))
}

/// Whether the missing key is just what the case passed.
fn names_an_argument(case: &Case, message: &str) -> bool {
    let unquoted = message.strip_prefix(['\'', '"']).and_then(|rest| rest.strip_suffix(['\'', '"'])).unwrap_or(message);
    let letters = |text: &str| text.to_lowercase().replace("\\n", "").replace(|it: char| !it.is_alphanumeric(), "");
    let key = unquoted.trim();
    let is_key = |value: &Value| match value {
        Value::Text(text) => {
            unquoted != message
                && (text.trim().eq_ignore_ascii_case(&key.replace("\\\\", "\\"))
                    || letters(text).is_empty() && letters(key).is_empty())
        }
        Value::Int(number) => number.to_string() == key,
        _ => false,
    };
    case.values().any(|value| value.any(&is_key))
}

fn built_in_raises(action: &Action, category: Category) -> bool {
    use Operation::*;
    const TAKING: &[&str] = &["pop", "remove", "index", "peek", "del", "move_to_end"];
    let missing = matches!(category, Category::Lookup | Category::Value);
    match action {
        Action::Method(name) => missing && TAKING.iter().any(|taking| name.starts_with(taking)),
        Action::Operate(Index | SetIndex | DeleteIndex | Next) => missing,
        Action::Operate(Divide | FloorDivide | Remainder | Power) => category == Category::Arithmetic,
        _ => false,
    }
}

fn return_type(index: &Index, mut case: Case, observation: &Observation) -> Judgement {
    if matches!(case.steps.last().map(|step| &step.action), Some(Action::Check(Check::Fits(_)))) {
        case.steps.pop();
    }
    let last = case.steps.len() - 1;
    let promised = index.signature_of(&case.steps[last]).and_then(|signature| signature.returns.as_ref());
    let (Some(promised), Outcome::Returned(result)) = (promised, &observation.outcomes[last]) else {
        return Judgement::Fine;
    };
    // A decorator that is given its options gives the decorator proper, and few annotations say so.
    let is_deferred = matches!(result, Value::Object(object) if object.callable && index.class(object.class).is_none());
    if is_deferred || promised.basis > Basis::Documented || index.fit(result, &promised.shape) != Fit::No {
        return Judgement::Fine;
    }
    case.steps.push(Step::new(Action::Check(Check::Fits(Box::new(promised.shape.clone()))), [Value::Result(last)]));
    breach(Oracle::ReturnType, case, None, "")
}

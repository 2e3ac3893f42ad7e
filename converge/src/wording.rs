//! Says a breach in words: the rule, its ground, the risk, expected and actual.

use ecg_evidence::{Action, Basis, Bug, Case, Check, Frame, Observation, Oracle, Origin, Outcome, Shape};
use ecg_explore::{Breach, template_of};
use ecg_lang::Syntax;

use crate::job::Module;

pub fn outcome(module: &Module, observation: &Observation) -> String {
    ending(module.lab.language.syntax(&module.selection.module), observation.end())
}

pub fn ending(syntax: &dyn Syntax, outcome: &Outcome) -> String {
    match outcome {
        Outcome::Returned(value) => format!("it returns {}", syntax.value(value)),
        Outcome::Raised(failure) if failure.message.is_empty() => format!("it raises {}", failure.class.name()),
        Outcome::Raised(failure) => format!("it raises {}: {}", failure.class.name(), failure.message),
        Outcome::Broken(values) => match values.as_slice() {
            [actual, expected] => format!("it gives {}, not {}", syntax.value(actual), syntax.value(expected)),
            _ => "the check does not hold".to_owned(),
        },
        Outcome::Discarded => "its arguments cannot be built".to_owned(),
        Outcome::OutOfFuel { .. } | Outcome::Stalled => "it does not end".to_owned(),
        Outcome::Died(how) => format!("it {how}"),
    }
}

fn shape(wanted: &Shape) -> String {
    match wanted {
        Shape::Any | Shape::Made(_) => "anything".to_owned(),
        Shape::Null => "nothing".to_owned(),
        Shape::Bool => "a boolean".to_owned(),
        Shape::Int { min: None, max: None } => "an integer".to_owned(),
        Shape::Float { min: None, max: None } => "a number".to_owned(),
        Shape::Int { .. } | Shape::Float { .. } => "a number in its stated range".to_owned(),
        Shape::Text | Shape::Pattern(_) => "text".to_owned(),
        Shape::Bytes => "bytes".to_owned(),
        Shape::List(item) => format!("a list, each item {}", shape(item)),
        Shape::Set(item) => format!("a set, each item {}", shape(item)),
        Shape::Repeated(item) => format!("a tuple, each item {}", shape(item)),
        Shape::Tuple(items) => format!("a tuple of ({})", items.iter().map(shape).collect::<Vec<_>>().join(", ")),
        Shape::Map(key, item) => format!("a map from {} to {}", shape(key), shape(item)),
        Shape::Table(_) => "an array or a table".to_owned(),
        Shape::Record(_) => "a map with its stated fields".to_owned(),
        Shape::Union(shapes) => shapes.iter().map(shape).collect::<Vec<_>>().join(" or "),
        Shape::OneOf(values) if values.iter().all(|it| it.as_atom().is_some()) => {
            values.iter().filter_map(|it| Some(format!("`:{}`", it.as_atom()?))).collect::<Vec<_>>().join(" or ")
        }
        Shape::OneOf(_) => "one of its stated values".to_owned(),
        Shape::Instance(class) if class.path() == "atom" => "an atom".to_owned(),
        Shape::Instance(class) => format!("an instance of {}", class.path()),
        Shape::Callback(_) => "a callable".to_owned(),
    }
}

/// The rule, its ground, the risk and what was expected.
fn under_rule(
    module: &Module,
    case: &Case,
    observation: &Observation,
    actual: &mut String,
) -> (String, String, &'static str, String) {
    let Some((template, derivation)) = template_of(case).zip(case.derivation()) else { return Default::default() };
    let partner = derivation.rule.partner.map_or("", |partner| partner.path());
    let rule = template.rule.replace("{0}", derivation.rule.about.path()).replace("{1}", partner);
    let mut expected = "the rule holds".to_owned();
    if let Outcome::Broken(values) = observation.end()
        && let [given, wanted] = values.as_slice()
    {
        let syntax = module.lab.language.syntax(&module.selection.module);
        (*actual, expected) = (format!("it gives {}", syntax.value(given)), syntax.value(wanted));
    }
    if template.oracle == Oracle::Growth {
        "it goes past that limit".clone_into(actual);
    }
    (rule, template.ground.to_owned(), template.risk, expected)
}

/// The rule, its ground and the risk.
fn of_lapse(oracle: Oracle) -> [&'static str; 3] {
    match oracle {
        Oracle::Unhandled => [
            "passes its errors to its caller",
            "The runtime ends the program on an error that nothing handles.",
            "One such call takes the whole process down, and no caller can prevent it.",
        ],
        Oracle::Unsettled => [
            "delivers a result or an error",
            "No timer, input or other work is left that could deliver one.",
            "A caller waits for ever, with no error to show why.",
        ],
        Oracle::Leak => [
            "ends the processes that the server started",
            "The process is not linked to the server, does not watch it and has no supervisor.",
            "Each restart of the server leaves one more process behind, with all that it holds.",
        ],
        Oracle::Pollution => [
            "leaves the runtime's own objects alone",
            "Every object of the program inherits from them.",
            "Whoever supplies the input can change how unrelated code behaves.",
        ],
        _ => [
            "gives a proper result for finite, defined inputs",
            "The inputs are of the stated types, the docs name no such result, and inputs like them give none.",
            "The value spreads without an error, and turns up in stored data or on a screen.",
        ],
    }
}

pub fn bug(module: &Module, breach: Breach, original: Case, mut observation: Observation) -> Bug {
    let Breach { cause, case, mut site } = breach;
    let signature = case.subject().and_then(|subject| module.index.signature(subject));
    let name = signature.map_or("the call", |signature| signature.symbol.path());
    let basis = module.index.basis(&case).unwrap_or(Basis::Guessed);
    let mut actual = outcome(module, &observation);
    let (rule, ground, risk, expected) = match cause.oracle {
        Oracle::Crash if observation.failure().is_some_and(|it| it.origin == Origin::Server) => (
            format!("The server outlives `{name}`."),
            "Each message is one of the server's own interface, or one that any process may be sent, and no statement of the project raises the error.".to_owned(),
            "The server loses its state, and every caller that waits for it exits.",
            "the server goes on running".to_owned(),
        ),
        Oracle::Crash => (
            format!("`{name}` returns a result, or turns its input away on purpose."),
            format!("The {} escapes by accident: no statement of the project raises it, and the docs do not mention it.", cause.error),
            "A caller that passes such an input gets an error that it has no reason to handle.",
            "a result, or an error that the project raises on purpose".to_owned(),
        ),
        Oracle::Hang => (
            format!("`{name}` ends on a small input."),
            "The input is small, yet the call used up 100 times the usual fuel and then passed a deadline without instrumentation.".to_owned(),
            "One such input blocks its thread for good, and may use up the memory.",
            "a result or an error, at once".to_owned(),
        ),
        Oracle::Property => (
            format!("The assertions of `{name}` hold."),
            "A user wrote this rule.".to_owned(),
            "The code does not do what its owners say that it does.",
            "its assertions hold".to_owned(),
        ),
        Oracle::Invariant => (
            format!("`{name}` holds {}.", cause.statement),
            "A user wrote this rule, for every state of the object.".to_owned(),
            "The object reaches a state that its owners say it never has.",
            format!("it holds {}", cause.statement.replace('`', "")),
        ),
        Oracle::ReturnType => {
            let promised = match case.steps.last().map(|step| &step.action) {
                Some(Action::Check(Check::Fits(promised))) => shape(promised),
                _ => shape(&Shape::Any),
            };
            let declared = signature.and_then(|it| it.returns.as_ref()).is_some_and(|it| it.basis == Basis::Declared);
            observation.outcomes.truncate(case.steps.len() - 1);
            actual = outcome(module, &observation);
            (
                format!("`{name}` returns {promised}."),
                format!("Its own {} so.", if declared { "return annotation says" } else { "docs say" }),
                "Callers and type checkers rely on the stated type, so the failure comes later and elsewhere.",
                promised,
            )
        }
        Oracle::Unhandled | Oracle::Unsettled | Oracle::Pollution | Oracle::Nonsense | Oracle::Leak => {
            actual = observation.lapse().map_or(actual, |lapse| format!("it {lapse}"));
            let [rule, ground, risk] = of_lapse(cause.oracle);
            (format!("`{name}` {rule}."), ground.to_owned(), risk, format!("it {rule}"))
        }
        _ => under_rule(module, &case, &observation, &mut actual),
    };
    if site.is_none()
        && let Some(location) = signature.and_then(|signature| signature.location.clone())
    {
        let source = module.lab.language.project().source(&location.path).unwrap_or_default();
        let statement =
            source.lines().nth(location.line.saturating_sub(1) as usize).unwrap_or_default().trim().to_owned();
        site = Some(Frame { location, function: cause.function.clone(), statement });
    }
    let rank = 40 * basis as u32 + (case.weight() / 4).min(200) as u32;
    Bug {
        cause,
        rule,
        ground,
        risk: risk.to_owned(),
        expected,
        actual,
        case,
        observation,
        original,
        basis,
        site,
        rank,
        flake: None,
        broke_in: None,
        libraries: Vec::new(),
        label: None,
    }
}

pub fn summary(bug: &Bug) -> String {
    let actual = bug.actual.strip_prefix("it ").unwrap_or(&bug.actual).lines().next().unwrap_or_default();
    let line = match bug.cause.oracle {
        Oracle::ReturnType => format!("{actual}, not {}", bug.expected),
        Oracle::Crash | Oracle::Hang => actual.to_owned(),
        _ if bug.observation.lapse().is_some_and(|it| it.oracle() == bug.cause.oracle) => actual.to_owned(),
        _ => format!("breaks the rule: {}", bug.rule.replace('`', "")),
    };
    shortened(line)
}

pub fn shortened(line: String) -> String {
    if line.chars().count() <= 110 {
        return line;
    }
    let start: String = line.chars().take(109).collect();
    format!("{}…", start.rsplit_once(' ').filter(|(_, cut)| cut.len() < 20).map_or(start.as_str(), |(words, _)| words))
}

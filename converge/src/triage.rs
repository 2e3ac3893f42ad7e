//! Would a maintainer believe it? Is the input one that a user could pass, and has the rule a ground?

use std::mem::discriminant;

use ecg_evidence::{Basis, Bug, Case, Category, Oracle, Origin, Value, Verdict};
use ecg_explore::Generator;
use ecg_lang::{Ending, LangError};

use crate::job::Module;
use crate::worlds::Worlds;

const NEIGHBOURS: usize = 80;

pub fn is_small(case: &Case) -> bool {
    let is_large = |value: &Value| {
        value.as_number().is_some_and(|number| number != 0.0 && !(0.01..=3000.0).contains(&number.abs()))
    };
    case.weight() < 400 && !case.values().any(|value| value.any(&is_large))
}

/// What is far from anything that a user would pass, if the case holds such a thing.
fn oddity(case: &Case) -> Option<&'static str> {
    let has = |test: &dyn Fn(&Value) -> bool| case.values().any(|value| value.any(&test));
    let number = |test: fn(f64) -> bool| has(&|value| value.as_number().is_some_and(test));
    let letter = |test: fn(char) -> bool| has(&|value| matches!(value, Value::Text(text) if text.contains(test)));
    if number(|number| !number.is_finite()) {
        Some("it needs an infinity or a NaN")
    } else if number(|number| number.abs() > 1e15 || number != 0.0 && number.abs() < 1e-15) {
        Some("it needs an extreme number")
    } else if letter(|letter| {
        letter.is_control() && !letter.is_whitespace() || letter.is_numeric() && !letter.is_ascii()
    }) {
        Some("it needs a very unusual character")
    } else {
        None
    }
}

/// Whether two values are of the same types throughout. An empty container is of any.
fn same_types(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Make(a), Value::Make(b)) => a.action == b.action && same_arguments(a, b),
        (Value::Named(_) | Value::Code(_), _) => a == b,
        _ => {
            let others = b.children();
            discriminant(a) == discriminant(b)
                && a.children().iter().all(|child| others.iter().any(|other| same_types(child, other)))
        }
    }
}

fn same_arguments(a: &ecg_evidence::Step, b: &ecg_evidence::Step) -> bool {
    let mut pairs = a.arguments.iter().zip(&b.arguments);
    a.arguments.len() == b.arguments.len() && pairs.all(|(a, b)| a.name == b.name && same_types(&a.value, &b.value))
}

/// How the target takes other inputs of the same types.
#[derive(Default)]
struct Neighbours {
    returned: usize,
    refused: usize,
    raised: usize,
}

fn neighbours(worlds: &mut Worlds, generator: &mut Generator, case: &Case) -> Result<Neighbours, LangError> {
    let mut near: Vec<Case> = Vec::new();
    for _ in 0..10 * NEIGHBOURS {
        let mut other = generator.rng().choice(&near).filter(|_| !near.len().is_multiple_of(3)).unwrap_or(case).clone();
        generator.vary(&mut other);
        let alike = case.steps.iter().zip(&other.steps).all(|(a, b)| same_arguments(a, b));
        if alike
            && other != *case
            && near.len() < NEIGHBOURS
            && oddity(&other).is_none()
            && generator.allows(&other)
            && !near.contains(&other)
        {
            near.push(other);
        }
    }
    let mut tally = Neighbours::default();
    for digest in worlds.probed.digest(&near.iter().collect::<Vec<_>>())? {
        match digest.ending {
            Ending::Returned => tally.returned += 1,
            Ending::Refused => tally.refused += 1,
            Ending::Raised => tally.raised += 1,
            Ending::Failed => {}
        }
    }
    Ok(tally)
}

/// Also sets the bug's rank.
pub fn triage(
    _module: &Module,
    worlds: &mut Worlds,
    generator: &mut Generator,
    bug: &mut Bug,
) -> Result<(Verdict, String), LangError> {
    let near = neighbours(worlds, generator, &bug.case)?;
    let failure = bug.observation.failure();
    let category = failure.map(|failure| failure.category);
    let usual = near.returned > 0 && near.raised <= near.returned + near.refused;
    let doubt = if let Some(oddity) = oddity(&bug.case) {
        Some(oddity)
    } else if bug.basis == Basis::Guessed
        && (near.returned == 0 || category == Some(Category::Type) || bug.cause.oracle != Oracle::Crash)
    {
        Some("nothing shows that the target is meant to take inputs of these types")
    } else if category == Some(Category::Overflow) || category == Some(Category::Recursion) && !is_small(&bug.case) {
        Some("the input is beyond what the runtime can hold")
    } else if failure.is_some_and(|failure| failure.origin == Origin::Dependency) {
        Some("a library turns the value away on purpose")
    } else if bug.basis >= Basis::Observed && bug.cause.oracle == Oracle::Crash && !usual {
        Some("most inputs like it fail too, so the target probably needs more than is known of its arguments")
    } else {
        None
    };
    bug.rank += if usual { 0 } else { 60 };
    Ok(match doubt {
        Some(doubt) => (Verdict::Suspect, doubt.to_owned()),
        None => (
            Verdict::Confirmed,
            "a user could pass this input, the rule has a ground, and it fails the same way every time".to_owned(),
        ),
    })
}

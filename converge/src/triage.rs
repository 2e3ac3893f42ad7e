//! Would a maintainer believe it? Is the input one that a user could pass, and has the rule a ground?

mod sight;

use ecg_evidence::{Action, Basis, Bug, Category, Failure, Oracle, Origin, Value, Verdict};
use ecg_explore::{Footing, Generator, Index, template_of};
use ecg_lang::LangError;

use crate::job::Module;
use crate::outside::{Blame, blame};
use crate::property::{Fates, Sample, sample};
use crate::worlds::Worlds;
use sight::at_sight;

/// A rule that only names promise may break on this share of ordinary inputs at most.
const MOSTLY_HOLDS: f64 = 0.3;
const UNKNOWN_TYPES: &str = "nothing shows that the target is meant to take inputs of these types";

/// Also sets the bug's rank.
pub fn triage(
    module: &Module,
    worlds: &mut Worlds,
    generator: &mut Generator,
    bug: &mut Bug,
) -> Result<(Verdict, String), LangError> {
    let index = module.index;
    let footing = template_of(&bug.case).map(|template| template.footing);
    let written = footing == Some(Footing::Written)
        || matches!(bug.cause.oracle, Oracle::Property | Oracle::Invariant | Oracle::Docs);
    let mut doubt = if written { of_written(index, bug) } else { at_sight(index, bug, footing) };
    let blame = blame(index, worlds, bug)?;
    match blame {
        Blame::MadeUpAnswer => {
            doubt = Some("it follows an answer that a stand-in made up, which the real service may never give")
        }
        Blame::Handling => doubt = None,
        Blame::Elsewhere => {}
    }
    if doubt.is_none() && matches!(blame, Blame::Elsewhere) && !written && bug.cause.oracle != Oracle::Hang {
        let sample = sample(module, worlds, generator, bug)?;
        doubt = match (footing, bug.observation.failure()) {
            // A stated promise to change nothing is no less broken for being broken always.
            (Some(Footing::Required), _) if bug.cause.oracle == Oracle::Purity => None,
            (Some(footing), _) => of_rule(footing, &sample),
            (None, Some(failure)) if failure.origin == Origin::Server => of_server(bug, &sample),
            (None, Some(failure)) => of_crash(module, bug, failure, &sample),
            (None, None) if bug.cause.oracle == Oracle::Nonsense => of_nonsense(index, bug, &sample),
            (None, None) => None,
        };
        bug.rank += (40.0 * sample.near.share_broken().unwrap_or(0.5)) as u32;
    }
    bug.rank += match footing {
        _ if written => 0,
        None | Some(Footing::Written | Footing::Required) => 20,
        Some(Footing::Promised) => 40,
        Some(Footing::Customary) => 80,
    };
    Ok(match doubt {
        Some(doubt) => (Verdict::Suspect, doubt.to_owned()),
        None => (
            Verdict::Confirmed,
            "a user could pass this input, the rule has a ground, and it fails the same way every time".to_owned(),
        ),
    })
}

fn of_written(index: &Index, bug: &Bug) -> Option<&'static str> {
    (bug.basis == Basis::Guessed && !index.misfits(bug.case.base()).is_empty()).then_some(UNKNOWN_TYPES)
}

/// The arguments that are to blame, in that no ordinary value fails in their place.
fn culprits(sample: &Sample) -> impl Iterator<Item = &Value> {
    let cures = |fates: &Fates| fates.broke == 0 && fates.held > 0;
    sample.arguments.iter().filter(move |(_, fates)| cures(fates)).map(|(value, _)| value)
}

/// Data comes from outside, so a target must stand any. Its other arguments come from a programmer, who passes what
/// the docs show.
fn blames_the_setting(index: &Index, bug: &Bug, sample: &Sample) -> bool {
    let steps = &bug.case.base().steps;
    sample.arguments.iter().zip(&sample.places).any(|((value, fates), (at, place))| {
        let step = &steps[*at];
        let (Some(signature), Some((position, parameter))) = (index.signature_of(step), index.parameter(step, *place))
        else {
            return false;
        };
        let is_first = position == usize::from(signature.receiver == Some(0));
        let is_main = is_first && (*at + 1 == steps.len() || parameter.required && step.arguments.len() <= 3);
        let is_scalar = matches!(value, Value::Text(_)) || value.as_number().is_some();
        let is_declared = parameter.shapes.iter().any(|it| it.basis == Basis::Declared);
        let is_shown = parameter.values.contains(value)
            || matches!(value, Value::Named(_))
            || sets_stated_options(parameter, value);
        let is_small_count = matches!(value, Value::Int(0..=2));
        let is_blamed = fates.share_broken().is_some_and(|share| share <= 0.5);
        let sets_up = signature.receiver.is_some() && *at + 1 < steps.len() && matches!(value, Value::Text(_));
        let is_data = parameter.required && is_declared && is_scalar && !sets_up;
        is_blamed && !(is_main || is_shown || is_small_count || is_data)
    })
}

/// Whether it is an object of options, each a flag or one of the choices that the code lists.
fn sets_stated_options(parameter: &ecg_evidence::Parameter, value: &Value) -> bool {
    use ecg_evidence::{Field, Shape};
    use ecg_lang::catalog::parts;
    let Value::Map(pairs) = value else { return false };
    let is_stated = |field: &Field, (key, value): &(Value, Value)| {
        *key == field.key()
            && parts(&field.shape).iter().any(|shape| match shape {
                Shape::OneOf(choices) => choices.contains(value),
                _ => *shape == Shape::Bool && matches!(value, Value::Bool(_)),
            })
    };
    let mut firm = parameter.shapes.iter().filter(|it| it.basis < Basis::Guessed).flat_map(|it| parts(&it.shape));
    let states_all = |fields: &[Field]| pairs.iter().all(|pair| fields.iter().any(|field| is_stated(field, pair)));
    !pairs.is_empty() && firm.any(|shape| matches!(shape, Shape::Record(fields) if states_all(fields)))
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Text(text) => text.is_empty(),
        Value::Bytes(bytes) => bytes.is_empty(),
        Value::List(_) | Value::Tuple(_) | Value::Set(_) | Value::Map(_) => value.children().is_empty(),
        _ => false,
    }
}

/// The keys of a map name its parts, and have no format to get wrong.
fn is_text(value: &Value) -> bool {
    match value {
        Value::Text(_) | Value::Bytes(_) => true,
        Value::Map(pairs) => pairs.iter().any(|(_, it)| is_text(it)),
        _ => value.children().into_iter().any(is_text),
    }
}

fn of_nonsense(index: &Index, bug: &Bug, sample: &Sample) -> Option<&'static str> {
    let is_rare = |fates: &Fates| fates.held > 0 && fates.share_broken().is_some_and(|share| share <= 0.1);
    if !is_rare(&sample.near) && !sample.arguments.iter().any(|(_, fates)| is_rare(fates)) {
        Some("many inputs like it give such a result, so that is probably how the target says no")
    } else if bug.basis > Basis::Documented || blames_the_setting(index, bug, sample) {
        Some("nothing shows that the target is meant to take such a value")
    } else {
        None
    }
}

fn of_rule(footing: Footing, sample: &Sample) -> Option<&'static str> {
    let broken = sample.general.share_broken();
    if footing == Footing::Required {
        return broken
            .is_some_and(|share| share > 0.9)
            .then_some("the rule fails for nearly all inputs, so it is probably not meant to hold");
    }
    let by_type = !sample.arguments.is_empty()
        && sample.arguments.iter().all(|(_, fates)| fates.held == 0)
        && sample.near.held == 0;
    match broken {
        None => Some("too few other inputs could be judged to tell whether the rule is meant to hold"),
        Some(share) if share > MOSTLY_HOLDS => Some("the rule fails for many inputs, so it is probably the wrong rule"),
        Some(_) => {
            by_type.then_some("the rule fails for every input of these types, so it is probably not meant for them")
        }
    }
}

/// Where types are guessed, a crash counts if no choice of values explains it, or a rare one does.
fn of_server(bug: &Bug, sample: &Sample) -> Option<&'static str> {
    let is_telling = |fates: &Fates| fates.share_broken().is_none_or(|share| share <= 0.25 || share >= 0.9);
    let is_explained = sample.arguments.iter().all(|(_, fates)| is_telling(fates));
    (bug.basis == Basis::Guessed && !is_explained).then_some(UNKNOWN_TYPES)
}

fn of_crash(module: &Module, bug: &Bug, failure: &Failure, sample: &Sample) -> Option<&'static str> {
    let validates = sample.near.refused > 0 || sample.arguments.iter().any(|(_, fates)| fates.refused > 0);
    let cured = |at: usize| sample.arguments[at].1.held + sample.arguments[at].1.refused > 0;
    let ever_held = sample.near.held > 0 || sample.arguments.iter().any(|(_, fates)| fates.held > 0);
    let rare = sample.arguments.iter().any(|(_, fates)| fates.share_broken().is_some_and(|share| share <= 0.25));
    // Recorded calls show the format.
    let is_recorded = module.lab.settings.recorded.iter().any(|call| Some(call.target) == bug.case.subject());
    let has_format =
        !rare && !is_recorded && (0..sample.arguments.len()).any(|at| is_text(&sample.arguments[at].0) && !cured(at));
    // A sequence of the wrong length, where nothing says what the right one is.
    let misshapen = failure.category == Category::Value && failure.message.contains("unpack");
    let last = bug.case.steps.iter().rfind(|step| step.signature.is_some()).or(bug.case.steps.last())?;
    let is_member = matches!(last.action, Action::Method(_) | Action::Read(_));
    let is_own = |step: &ecg_evidence::Step| module.index.signature_of(step).is_some_and(|it| it.location.is_some());
    let has_object =
        |value: &Value| value.any(&|it| matches!(it, Value::Make(step) if is_own(step) && !step.is_about_rows()));
    let passes_only_objects =
        is_member && last.values().any(has_object) && !last.values().any(|it| matches!(it, Value::Text(_)));
    let is_lookup = failure.category == Category::Lookup;
    // If it takes an option to fail, the target accepts the rest of the call.
    let needs_option =
        (0..last.arguments.len()).any(|at| module.index.parameter(last, at).is_some_and(|(_, it)| !it.required));
    let is_vouched_for = bug.basis == Basis::Declared || validates || needs_option || is_recorded;
    // Where the types are guessed, nothing says which positions there are.
    let misplaced = is_lookup && bug.case.values().any(|value| value.any(&|it| matches!(it, Value::Int(_))));
    if bug.basis == Basis::Guessed && (misshapen || misplaced || !(ever_held && rare)) {
        Some(UNKNOWN_TYPES)
    } else if failure.category == Category::Arithmetic && culprits(sample).any(|it| it.as_number() == Some(0.0)) {
        Some("it divides by a zero that the caller gave")
    } else if is_lookup && !is_vouched_for && culprits(sample).any(is_empty) {
        Some("it needs an empty value, and nothing shows that the target is meant to take one")
    } else if is_member && !ever_held && !validates && (is_lookup || failure.category == Category::Type) {
        Some("no call like it works, so the object probably has to be set up or filled first")
    } else if failure.category == Category::Type && !ever_held && passes_only_objects {
        Some("no call with such arguments works, so its stated types are probably wider than it means")
    } else if !is_recorded && failure.category != Category::Unbound && blames_the_setting(module.index, bug, sample) {
        Some("it needs a particular value beside the main input, and callers choose those themselves")
    } else if has_format && !validates && failure.category != Category::Unbound {
        Some("most text fails here, so the target expects a format that it does not check")
    } else if bug.basis == Basis::Observed && !ever_held {
        Some("every input like it fails too, so the target probably needs more than is known of its arguments")
    } else {
        None
    }
}

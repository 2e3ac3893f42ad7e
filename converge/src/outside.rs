//! Is a bug that a stand-in took part in the code's fault, or the stand-in's?

use ecg_evidence::{Basis, Bug, Category, Oracle, Origin, Reply, Value};
use ecg_explore::{Index, ends_on_made_up_answer, mentions_null, oddity};
use ecg_lang::{LangError, Run};

use crate::bugs::run_once;
use crate::worlds::Worlds;

pub enum Blame {
    /// It may need an answer that the real service never gives.
    MadeUpAnswer,
    /// It is an accident in how the code handles a call that went wrong.
    Handling,
    /// It is judged as any other.
    Elsewhere,
}

pub fn blame(index: &Index, worlds: &mut Worlds, bug: &Bug) -> Result<Blame, LangError> {
    let (case, seen) = (&bug.case, &bug.observation);
    let is_written = matches!(bug.cause.oracle, Oracle::Property | Oracle::Invariant);
    let replies = || (0..seen.outside.len()).map(|call| case.reply(call));
    let was_answered = seen.outside.iter().zip(replies()).any(|(call, it)| call.is_request && it.body().is_some());
    let unneeded = if was_answered { Blame::MadeUpAnswer } else { Blame::Elsewhere };
    if replies().all(Reply::is_success) || !is_written && ends_on_made_up_answer(case, seen) {
        return Ok(unneeded);
    }
    // The same case, with every call going well.
    let some_body = case.replies().iter().find_map(Reply::body);
    let heal = |reply: &Reply| reply.body().or(some_body).cloned().map_or_else(Reply::usual, Reply::ok);
    let healed = case.replying(case.replies().iter().map(heal).collect());
    let control = run_once(&mut *worlds.probed, &healed, Run::APART)?;
    let Some(failure) = seen.failure() else { return Ok(Blame::Elsewhere) };
    let is_same = control.failure().is_some_and(|it| {
        it.class == failure.class && it.frames == failure.frames && (is_written || it.message == failure.message)
    });
    // A step that only failed for want of a proper body is no proof that the fault was not needed.
    if is_same && control.survived.is_empty() {
        return Ok(unneeded);
    }
    let passes_null = case.values().any(|value| value.any(&|it| *it == Value::Null));
    let is_any_inputs = failure.category == Category::Unbound || mentions_null(&failure.message) && !passes_null;
    let is_plain = is_any_inputs || bug.basis == Basis::Declared && oddity(index, case).is_none();
    let is_accident = bug.cause.oracle == Oracle::Crash && failure.origin == Origin::Accident;
    Ok(if is_accident && is_plain { Blame::Handling } else { Blame::Elsewhere })
}

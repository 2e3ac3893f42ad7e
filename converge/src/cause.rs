//! Which conditions make a result vary.

use ecg_evidence::{Condition, Conditions};

use crate::bisect;

/// The conditions of `unsteady` that `steady` must take on for the result to differ. `differs` must hold for
/// `unsteady`, and is asked once at most about any mix. None are needed if it differs under `steady` too.
pub fn of<E>(
    steady: &Conditions,
    unsteady: &Conditions,
    mut differs: impl FnMut(&Conditions) -> Result<bool, E>,
) -> Result<Vec<Condition>, E> {
    let apart: Vec<Condition> =
        Condition::ALL.into_iter().filter(|it| steady.with(unsteady, &[*it]) != *steady).collect();
    let mut known: Vec<(Vec<Condition>, bool)> = Vec::new();
    bisect::needed(&apart, |which| {
        if let Some((_, answer)) = known.iter().find(|(asked, _)| asked == which) {
            return Ok(*answer);
        }
        let answer = differs(&steady.with(unsteady, which))?;
        known.push((which.to_vec(), answer));
        Ok(answer)
    })
}

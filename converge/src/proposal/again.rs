//! Kept proposals run again with their code laid over the project.

use std::collections::BTreeMap;

use ecg_evidence::{Evidence, ProposedFile, Verdict};

use super::{Flaw, Judged, TurnedAway, test};
use crate::{Lab, LabError, Replay};

impl Lab<'_> {
    /// A rule that was promoted is in the project, and is treated as any other.
    pub(crate) fn needs_overlay(&self, evidence: &Evidence) -> bool {
        let is_absent = |file: &ProposedFile| !self.is_trial() && self.language.project().source(&file.path).is_none();
        evidence.proposed_file().is_some_and(|file| !file.states_rules || is_absent(file))
    }

    /// Tests are vetted again. `work` does what is to be done with the packages of a props file.
    pub(crate) fn revisit<'e>(
        &self,
        packages: impl Iterator<Item = &'e Evidence>,
        work: impl Fn(&Lab, &[Evidence]) -> Result<(), LabError>,
    ) -> Result<(), LabError> {
        let mut by_file = BTreeMap::<_, Vec<&Evidence>>::new();
        for evidence in packages.filter(|it| self.needs_overlay(it)) {
            by_file.entry(evidence.proposed_file().map(|file| &file.path)).or_default().push(evidence);
        }
        for packages in by_file.into_values() {
            self.on_trial(packages[0].proposed_file(), |trial| {
                if let Some(vetted) = vet_again(trial, packages[0])? {
                    let evidence = vetted.unwrap_or_else(|it| refuted(trial, packages[0], it));
                    return self.keep(trial, evidence).map(drop);
                }
                let adopted: Vec<_> = packages.iter().map(|it| trial.adopted(self, (*it).clone())).collect();
                adopted.iter().try_for_each(|it| trial.record(it.clone()))?;
                work(trial, &adopted)?;
                for old in &adopted {
                    trial.store.get(&old.id)?.map(|now| self.keep(trial, now)).transpose()?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub(crate) fn replay_proposed(&self, evidence: &Evidence) -> Result<Replay, LabError> {
        self.on_trial(evidence.proposed_file(), |trial| match vet_again(trial, evidence)? {
            None => trial.replay(evidence),
            Some(Ok(_)) => Ok(Replay::Reproduced),
            Some(Err(TurnedAway { flaw: Flaw::NotMeasured, reason })) => Ok(Replay::Blocked { reason }),
            Some(Err(TurnedAway { reason, .. })) => Ok(Replay::Changed { now: reason }),
        })
    }
}

/// Nothing unless the package stands for a file of tests.
fn vet_again(trial: &Lab, old: &Evidence) -> Result<Option<Result<Evidence, TurnedAway>>, LabError> {
    let Some((file, proposed)) = old.proposed_test().zip(old.proposed.as_ref()) else { return Ok(None) };
    Ok(match test::vetted(trial, old.target, file, &proposed.by).or_else(|it| Judged::of_error(it).map(Err))? {
        Ok(evidence) => Some(Ok(evidence)),
        Err(judged) => judged.turned_away.map(Err),
    })
}

fn refuted(trial: &Lab, old: &Evidence, TurnedAway { flaw, reason }: TurnedAway) -> Evidence {
    let verdict = match flaw {
        Flaw::Flaky => Verdict::Flaky,
        Flaw::OverBound => Verdict::OverBound,
        Flaw::NotMeasured => Verdict::Pending,
        _ => Verdict::Unreproducible,
    };
    Evidence { verdict, reason, world: trial.language.project().world(old.target.module()), ..old.clone() }
}

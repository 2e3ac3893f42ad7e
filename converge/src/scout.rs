//! A search from start to end. Spare cores run further ones on the same module, each with its own seed.

use std::time::{Duration, Instant};

use ecg_evidence::{Case, Event, Selection};
use ecg_explore::{Effort, Explorer, Finding, Generator, Index, TargetState};
use ecg_lang::{Function, LangError};

use crate::worlds::Worlds;
use crate::{Lab, LabError};

#[derive(Default)]
pub struct Searched {
    pub corpus: Vec<Case>,
    /// Those that were not dealt with on the way.
    pub findings: Vec<Finding>,
    pub targets: Vec<TargetState>,
    pub first_finding: Option<Duration>,
    /// Whether it ended for want of news.
    pub is_dry: bool,
}

/// `urgent` may deal with a finding at once, or hand it back for later.
pub fn search<'w>(
    lab: &Lab,
    module: &str,
    worlds: &mut Worlds<'w>,
    explorer: &mut Explorer,
    effort: Effort,
    mut urgent: impl FnMut(&mut Worlds<'w>, &mut Generator, Finding) -> Result<Option<Finding>, LabError>,
) -> Result<Searched, LabError> {
    let (mut findings, started, mut first_finding, mut is_dry) = (Vec::new(), Instant::now(), None, false);
    while !lab.stop.load(std::sync::atomic::Ordering::Relaxed) {
        let progress = match explorer.advance(&mut *worlds.probed, effort) {
            Err(LangError::OutOfTime) => break,
            progress => progress?,
        };
        (lab.events)(Event::Cases(progress.cases));
        if let Some(reached) = progress.branches {
            (lab.events)(Event::Branches { module: module.to_owned(), reached });
        }
        if progress.findings.iter().any(|it| it.doubt.is_slight()) {
            first_finding.get_or_insert(started.elapsed());
        }
        for finding in progress.findings {
            findings.extend(urgent(worlds, explorer.generator(), finding)?);
        }
        if progress.finished {
            is_dry = explorer.is_dry();
            break;
        }
    }
    Ok(Searched { corpus: explorer.corpus(), findings, targets: explorer.targets().to_vec(), first_finding, is_dry })
}

pub fn scout(
    lab: &Lab,
    selection: &Selection,
    index: &Index,
    functions: &[Function],
    (seed, seeds): (u64, &[Case]),
    effort: Effort,
) -> Result<Searched, LabError> {
    let mut worlds = Worlds::start(lab, lab.until())?;
    worlds.load(selection)?;
    let mut explorer = Explorer::new(index, functions, seed, seeds);
    search(lab, &selection.module, &mut worlds, &mut explorer, effort, |_, _, finding| Ok(Some(finding)))
}

impl Searched {
    pub fn join(&mut self, other: Self) {
        self.corpus.extend(other.corpus);
        self.findings.extend(other.findings);
        for (own, other) in self.targets.iter_mut().zip(other.targets) {
            own.spent.cases += other.spent.cases;
            own.returned |= other.returned;
            own.refused |= other.refused;
        }
    }
}

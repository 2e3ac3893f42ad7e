//! A shard's package that was gathered in this very world is kept as it is, once it replays. To capture it again would
//! give other guards than one run gives.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::Ordering;

use ecg_evidence::{Evidence, World};
use ecg_lang::LangError;

use crate::jobs::{in_parallel, lock};
use crate::worlds::Worlds;
use crate::{Lab, LabError, Replay, job, service};

impl Lab<'_> {
    /// Returns the packages that are still out of date.
    pub(crate) fn adopt(&self, stale: Vec<Evidence>) -> Result<Vec<Evidence>, LabError> {
        let (mut by_module, mut rest) = (BTreeMap::<&str, Vec<Evidence>>::new(), Vec::new());
        for evidence in stale {
            let module = evidence.target.module();
            let is_same = evidence.world.digest_elsewhere() == Some(&self.language.project().world(module).digest);
            let is_plain = evidence.survives() && !evidence.imported && !self.needs_overlay(&evidence);
            if is_same && is_plain { by_module.entry(module).or_default() } else { &mut rest }.push(evidence);
        }
        let (systems, libraries) = self.by_system(by_module.into_values(), |it| it[0].target.module());
        for (services, packages) in systems {
            match service::replayer(self, services) {
                Ok(replay) => rest.extend(self.adopt_each(packages.concat(), replay)?),
                Err(_) => rest.extend(packages.concat()),
            }
        }
        let queue = Mutex::new(libraries.into_iter());
        let next = || lock(&queue).next();
        let work = || {
            let (mut worlds, mut rest) = (None, Vec::new());
            while let Some(packages) = next() {
                let worlds = match &mut worlds {
                    Some(worlds) => worlds,
                    None => worlds.insert(Worlds::start(self, self.until())?),
                };
                rest.extend(self.adopt_each(packages, |it| job::replay(self, worlds, it))?);
            }
            Ok(rest)
        };
        rest.extend(in_parallel(self.settings.jobs.max(1), work)?.concat());
        Ok(rest)
    }

    /// Whatever stops a replay is met again by convergence, which reports it.
    fn adopt_each(
        &self,
        packages: Vec<Evidence>,
        mut replay: impl FnMut(&Evidence) -> Result<Replay, LangError>,
    ) -> Result<Vec<Evidence>, LabError> {
        let mut rest = Vec::new();
        for evidence in packages {
            if !self.stop.load(Ordering::Relaxed) && matches!(replay(&evidence), Ok(Replay::Reproduced)) {
                let digest = self.language.project().world(evidence.target.module()).digest;
                self.record(Evidence { world: World { digest, ..evidence.world }, ..evidence })?;
            } else {
                rest.push(evidence);
            }
        }
        Ok(rest)
    }
}

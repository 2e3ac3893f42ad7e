//! A lab whose evidence is thrown away, and which may hold proposed code.

use std::sync::atomic::{AtomicUsize, Ordering};

use ecg_evidence::{Event, Evidence, ProposedFile, Store, Verdict};

use crate::{Lab, LabError};

impl Lab<'_> {
    pub(crate) fn is_trial(&self) -> bool {
        self.overlay.is_none()
    }

    pub(super) fn on_trial<T>(
        &self,
        file: Option<&ProposedFile>,
        work: impl FnOnce(&Lab) -> Result<T, LabError>,
    ) -> Result<T, LabError> {
        static TRIALS: AtomicUsize = AtomicUsize::new(0);
        let lay = |(file, overlay): (&ProposedFile, &dyn super::Overlay)| {
            overlay.lay(&[(file.path.clone(), file.text.clone())])
        };
        let laid = file.zip(self.overlay).map(lay).transpose()?;
        let (language, sandbox) = laid.as_ref().map_or((self.language, self.sandbox), |it| (&*it.0, &it.1));
        let name = format!("trial-{}-{}", std::process::id(), TRIALS.fetch_add(1, Ordering::Relaxed));
        let folder = self.store.cache_folder(&name)?;
        let store = Store::open(&folder);
        let events = |event: Event| {
            if matches!(event, Event::Cases(_)) {
                (self.events)(event);
            }
        };
        let settings = self.settings.clone();
        let result = work(&Lab {
            language,
            sandbox,
            store: &store,
            events: &events,
            settings,
            overlay: None,
            rivals: Default::default(),
            ..*self
        });
        // What is left is a cache, which `clean` removes.
        _ = std::fs::remove_dir_all(folder);
        result
    }

    /// Stores what a trial found. Its world is named as the project's own, which tells when it is stale.
    pub(super) fn keep(&self, trial: &Lab, evidence: Evidence) -> Result<String, LabError> {
        let id = evidence.id.clone();
        Lab { language: trial.language, settings: self.settings.clone(), rivals: Default::default(), ..*self }
            .record(self.adopted(trial, evidence))?;
        Ok(id)
    }

    /// The same evidence, as fresh or as stale here as it is in `other`.
    pub(super) fn adopted(&self, other: &Lab, mut evidence: Evidence) -> Evidence {
        if !other.is_stale(&evidence) {
            evidence.world.digest = self.language.project().world(evidence.target.module()).digest;
        }
        evidence
    }

    pub(super) fn is_new_bug(&self, bug: &Evidence) -> Result<bool, LabError> {
        Ok(self.store.get(&bug.id)?.is_none_or(|it| !it.survives() && it.verdict != Verdict::Rejected))
    }
}

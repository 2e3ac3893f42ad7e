//! The last report for each request, which holds while nothing that the tests can see has changed.

use std::collections::BTreeSet;
use std::fs;

use ecg_evidence::StoreError;

use super::{Report, Request, obstacle, runs};
use crate::Lab;

pub struct Slot {
    name: String,
    content: String,
}

impl Slot {
    pub fn of(lab: &Lab, request: &Request) -> Self {
        let asked = blake3::hash(format!("{:?}{}", request.tests, request.changed.is_some()).as_bytes());
        let mut content = blake3::Hasher::new();
        let (policy, project) = (lab.sandbox.policy(), lab.language.project());
        let worlds: Vec<_> = request.targets.iter().map(|it| project.world(&it.module).digest).collect();
        let build = std::env::current_exe().and_then(fs::metadata).and_then(|it| it.modified()).ok();
        // The usual world has today's date.
        let day = runs::now() / 86_400;
        let effort = if let crate::Limit::Cases(cases) = lab.settings.limit { cases } else { 0 };
        let (sandbox, seed) = (lab.sandbox.describe(), lab.settings.seed);
        let facts = (request, worlds, &policy.readable, sandbox, seed, effort, build, day);
        let withheld: BTreeSet<String> = obstacle::withheld(policy).collect();
        content.update(format!("{facts:?}{withheld:?}").as_bytes());
        for file in policy.snapshot.files() {
            let bytes = fs::read(policy.snapshot.root().join(file)).unwrap_or_default();
            content.update(format!("{file:?}{}", bytes.len()).as_bytes()).update(&bytes);
        }
        Self { name: format!("vet-{}.json", &asked.to_hex()[..16]), content: content.finalize().to_hex().to_string() }
    }

    pub fn read(&self, lab: &Lab) -> Option<Report> {
        let (content, report): (String, Report) = serde_json::from_str(&lab.store.cached(&self.name)?).ok()?;
        let offered: BTreeSet<_> = report.mutants.list.iter().flat_map(|it| &it.evidence).collect();
        let holds = content == self.content && offered.iter().all(|id| matches!(lab.store.get(id), Ok(Some(_))));
        holds.then_some(Report { cached: true, ..report })
    }

    pub fn write(&self, lab: &Lab, report: &Report) -> Result<(), StoreError> {
        serde_json::to_string(&(&self.content, report)).map_or(Ok(()), |text| lab.store.cache(&self.name, &text))
    }
}

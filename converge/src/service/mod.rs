//! The job for running services. They form one system, so all of them are searched and converged together.

mod bugs;
mod changes;
mod diff;
pub mod facts;
mod job;
mod pins;
mod rig;
mod shrink;

use ecg_evidence::{Body, Conditions, Evidence, Observation, Symbol, Verdict};
use ecg_lang::{Build, LangError, Services};

use crate::{Lab, LabError, Replay};
pub use diff::diff;
pub use job::work;
use rig::Rig;

/// How many runs must agree.
const RUNS: u32 = 3;

/// The items of each system, and the rest.
pub type Sorted<'a, T> = (Vec<(&'a dyn Services, Vec<T>)>, Vec<T>);

impl<'a> Lab<'a> {
    pub fn is_service(&self, module: &str) -> bool {
        self.language.services(module).is_some()
    }

    pub(crate) fn by_system<T>(&self, items: impl IntoIterator<Item = T>, module: fn(&T) -> &str) -> Sorted<'a, T> {
        let (mut systems, mut rest): Sorted<T> = Default::default();
        for item in items {
            let Some(services) = self.language.services(module(&item)) else {
                rest.push(item);
                continue;
            };
            match systems.iter_mut().find(|it| std::ptr::addr_eq(it.0, services)) {
                Some((_, own)) => own.push(item),
                None => systems.push((services, vec![item])),
            }
        }
        (systems, rest)
    }
}

fn package(
    lab: &Lab,
    id: String,
    target: Symbol,
    summary: String,
    judged: (Verdict, String),
    runs: u32,
    body: Body,
) -> Evidence {
    let world = lab.language.project().world(target.module());
    let steady_under = vec![Conditions::baseline(); runs as usize];
    Evidence { steady_under, ..Evidence::new(id, target, summary, judged, world, body) }
}

fn statuses(seen: &Observation) -> String {
    let all: Vec<String> = facts::responses(seen).iter().map(|it| it.status.to_string()).collect();
    if all.is_empty() { "its case no longer applies".to_owned() } else { format!("it answers {}", all.join(", ")) }
}

pub fn replay<'a>(lab: &Lab<'a>, services: &'a dyn Services, evidence: &Evidence) -> Result<Replay, LangError> {
    replayer(lab, services)?(evidence)
}

/// Starts the services once, for any number of replays.
pub fn replayer<'a>(
    lab: &Lab<'a>,
    services: &'a dyn Services,
) -> Result<impl FnMut(&Evidence) -> Result<Replay, LangError>, LangError> {
    let mut rig = Rig::start(lab, services, Build::Plain)?;
    Ok(move |evidence: &Evidence| match &evidence.body {
        Body::Bug(bug) => bugs::replay(&mut rig, evidence, bug),
        Body::Change(change) => changes::replay(&mut rig, change),
        Body::Pin(pinned) => pins::replay(&mut rig, pinned),
    })
}

/// Runs each pin by itself, if that has not been done.
pub fn prove_pins<'a>(lab: &Lab<'a>, services: &'a dyn Services, packages: &[Evidence]) -> Result<(), LabError> {
    let due: Vec<_> = packages.iter().filter(|it| !pins::is_proven(it)).collect();
    if due.is_empty() {
        return Ok(());
    }
    let rig = &mut Rig::start(lab, services, Build::Plain)?;
    due.into_iter().try_for_each(|it| pins::prove(lab, rig, it))
}

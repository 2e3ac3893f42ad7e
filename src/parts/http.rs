//! The services in ecg.ron, as one more part.

use std::sync::Arc;

use ecg_http::Http;
use ecg_http::probes::Prober;
use ecg_lang::workspace::Part;
use ecg_lang::{Language, Linux, Needs};
use ecg_sandbox::Snapshot;

use super::{Kind, Place, Runtime, python};
use crate::config::Config;
use crate::failure::Result;

static PROBERS: [Prober; 2] = [
    {
        use ecg_python::served::{HOOKS, VARIABLE, is_source, probed};
        Prober { is_source, probed, hooks: HOOKS, variable: VARIABLE }
    },
    {
        use ecg_javascript::served::{HOOKS, VARIABLE, is_source, probed};
        Prober { is_source, probed, hooks: HOOKS, variable: VARIABLE }
    },
];

/// The runtime whose runner gets the guards.
pub enum Host {
    /// By its place among the project's.
    Own(usize),
    /// The machine has none, so services can be explored, but their guards cannot run.
    Absent(Box<dyn Runtime>),
}

/// The project's own runtime if it can host guards, or else Python, which is added.
pub fn host(place: &Place, runtimes: &mut Vec<(Vec<String>, Box<dyn Runtime>)>) -> Result<Host> {
    let root = vec![String::new()];
    if let Some(at) = runtimes.iter().position(|(folders, it)| it.hosts_services() && folders.contains(&root[0])) {
        return Ok(Host::Own(at));
    }
    if let Ok(runtime) = python::Kind.open(place, &root) {
        runtimes.push((root, runtime));
        return Ok(Host::Own(runtimes.len() - 1));
    }
    // With an image, nothing is looked for on the machine.
    let linux = &Linux { image: Some(""), ..*place.linux };
    Ok(Host::Absent(python::Kind.open(&Place { linux, named: None, ..*place }, &root)?))
}

pub fn part(parts: &[Part], host: Box<dyn Language>, snapshot: &Snapshot, config: &Config) -> Part {
    let (mut runtimes, mut installed) = (Needs::default(), String::new());
    for project in parts.iter().map(|part| part.language.project()) {
        let Needs { readable, programs, variables, .. } = project.needs();
        runtimes.readable.extend(readable);
        runtimes.programs.extend(programs);
        runtimes.variables.extend(variables);
        installed.extend(project.packages().iter().map(|it| format!("{} {}\n", it.name, it.version)));
    }
    let snapshot = Arc::new(snapshot.clone());
    let mut http = Http::new(config.services.clone(), snapshot.clone(), runtimes, installed, host);
    http.probers = &PROBERS;
    Part { folder: String::new(), snapshot, language: Box::new(http) }
}

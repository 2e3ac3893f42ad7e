//! What the worker is to run, on which ports and in which order.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ecg_lang::{Build, LangError};
use serde::{Deserialize, Serialize};

use super::programs;
use crate::Http;
use crate::probes::Kit;
use crate::settings::{Kind, Service, Settings};

/// PostgreSQL's user and database.
pub const OWNER: &str = "ecg";
/// Below the ports that the kernel hands out. The network is private, so all are free.
const FIRST_PORT: u16 = 18000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub settings: Settings,
    /// The snapshot, and the project's folder from there.
    pub top: PathBuf,
    pub inner: PathBuf,
    /// The folders that lead PATH.
    pub path: Vec<PathBuf>,
    pub ports: BTreeMap<String, u16>,
    /// For each service without an image, what takes the place of its command's first word.
    pub heads: BTreeMap<String, Vec<String>>,
    pub probes: Kit,
}

/// A service's command and variables, without placeholders.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<String>,
    pub variables: BTreeMap<String, String>,
}

impl Plan {
    pub fn of(http: &Http, build: Build) -> Result<Self, LangError> {
        let Http { settings, snapshot, .. } = http;
        let (mut ports, mut services) = (BTreeMap::new(), Vec::from_iter(&settings.services));
        // Those that cannot be told their port choose first.
        services.sort_by_key(|it| {
            it.port.is_none() || it.command.iter().chain(it.variables.values()).any(|text| text.contains("{port}"))
        });
        for service in services {
            let usual = match service.kind {
                Kind::Http => None,
                Kind::Postgres => Some(5432),
                Kind::Redis => Some(6379),
            };
            let wanted = service.port.filter(|&port| port != 0).into_iter().chain(usual);
            let free = wanted.chain(FIRST_PORT..u16::MAX).find(|port| !ports.values().any(|it| it == port));
            ports.extend(free.map(|port| (service.name.clone(), port)));
        }
        let local = settings.services.iter().filter(|service| service.image.is_none());
        let heads = local.map(|service| Ok((service.name.clone(), programs::head(http, service)?)));
        let has_command = settings.services.iter().any(|it| it.kind == Kind::Http && it.image.is_none());
        let is_probed = has_command && matches!(build, Build::Instrumented);
        Ok(Self {
            probes: if is_probed { Kit::of(http.probers, snapshot) } else { Kit::default() },
            settings: settings.clone(),
            top: snapshot.top().to_owned(),
            inner: snapshot.root().strip_prefix(snapshot.top()).map(PathBuf::from).unwrap_or_default(),
            path: programs::folders(http),
            ports,
            heads: heads.collect::<Result<_, LangError>>()?,
        })
    }

    /// The places of the services, in groups that can start together. Those that need each other share one.
    pub fn waves(&self) -> Vec<Vec<usize>> {
        let services = &self.settings.services;
        let (stores, mut left): (Vec<_>, Vec<_>) = (0..services.len()).partition(|&at| services[at].kind != Kind::Http);
        let mut waves = vec![stores];
        while !left.is_empty() {
            let waits = |&at: &usize| left.iter().any(|&other| services[at].needs.contains(&services[other].name));
            let (waiting, free): (Vec<_>, Vec<_>) = left.iter().copied().partition(waits);
            let (wave, rest) = if free.is_empty() { (waiting, free) } else { (free, waiting) };
            waves.push(wave);
            left = rest;
        }
        waves
    }

    /// Whether a reset can leave every service running.
    pub fn resets_in_place(&self) -> bool {
        self.settings.services.iter().all(|it| it.kind != Kind::Http || it.stateless || it.reset.is_some())
    }

    /// `reached` holds the ports at which the service finds those that it needs.
    pub fn launch(&self, service: &Service, data: &str, reached: &[(&Service, u16)]) -> Launch {
        let own = [("{port}".to_owned(), self.ports[&service.name].to_string()), ("{data}".into(), data.into())];
        let others = reached.iter().flat_map(|(Service { name, kind, .. }, port)| {
            [(format!("{{{name}.port}}"), port.to_string()), (format!("{{{name}.url}}"), url(*kind, *port))]
        });
        let pairs: Vec<_> = own.into_iter().chain(others).collect();
        let fill = |text: &String| pairs.iter().fold(text.clone(), |text, (from, to)| text.replace(from, to));
        Launch {
            command: service.command.iter().map(fill).collect(),
            variables: service.variables.iter().map(|(name, value)| (name.clone(), fill(value))).collect(),
        }
    }
}

fn url(kind: Kind, port: u16) -> String {
    match kind {
        Kind::Http => format!("http://127.0.0.1:{port}"),
        Kind::Postgres => format!("postgresql://{OWNER}@127.0.0.1:{port}/{OWNER}"),
        Kind::Redis => format!("redis://127.0.0.1:{port}/0"),
    }
}

/// The arguments of a dependency's server. Nothing has to survive a crash, and nothing may happen in the background.
pub fn server_arguments(kind: Kind, port: u16) -> Vec<String> {
    let words = match kind {
        Kind::Http => String::new(),
        Kind::Postgres => format!(
            "--port={port} --listen_addresses=127.0.0.1 --fsync=off --synchronous_commit=off --full_page_writes=off \
             --wal_level=minimal --max_wal_senders=0 --min_wal_size=32MB --max_wal_size=32MB --shared_buffers=16MB \
             --max_worker_processes=0 --dynamic_shared_memory_type=mmap --autovacuum=off --jit=off --timezone=UTC \
             --log_checkpoints=off --log_line_prefix="
        ),
        Kind::Redis => format!("--port {port} --bind 127.0.0.1 --maxclients 512"),
    };
    words.split_whitespace().map(String::from).collect()
}

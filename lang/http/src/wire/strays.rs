//! Finds outside calls that went around the proxy, by the services' logs and the kernel's counters.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, LazyLock};

use regex::Regex;

const MOST_READ: u64 = 64 << 10;
const UNNAMED: &str = "an outside host";

/// The first is how the languages' hooks tell of an error that the service may swallow.
static NAMED: LazyLock<Regex> = LazyLock::new(|| {
    let before = "the sandbox has no way to|ENOTFOUND|EAI_AGAIN|ENETUNREACH|UnknownHostException:|dial tcp: lookup";
    Regex::new(&format!(r"(?:{before}) ([A-Za-z0-9_.-]{{1,253}})")).expect("a fixed pattern")
});
const PHRASES: [&str; 8] = [
    "failure in name resolution",
    "Name or service not known",
    "Name does not resolve",
    "failed to lookup address",
    "Could not resolve host",
    "UnresolvedAddressException",
    "etwork is unreachable",
    "Network unreachable",
];

#[derive(Default)]
pub(super) struct Strays {
    /// Each with its size when the request began.
    logs: Vec<(Arc<File>, u64)>,
    dead_ends: u64,
}

/// Packets of the private network that had no route, or asked a name server that is not there. No runtime hides them.
fn dead_ends() -> u64 {
    let text = std::fs::read_to_string("/proc/net/snmp").unwrap_or_default();
    let rows: Vec<&str> = text.lines().collect();
    let counters = rows.chunks_exact(2).flat_map(|pair| pair[0].split(' ').zip(pair[1].split(' ')));
    counters.filter(|(name, _)| ["OutNoRoutes", "NoPorts"].contains(name)).flat_map(|it| it.1.parse::<u64>()).sum()
}

fn size(log: &File) -> u64 {
    log.metadata().map_or(0, |meta| meta.len())
}

impl Strays {
    pub fn add(&mut self, log: Arc<File>) {
        self.logs.push((log, 0));
    }

    pub fn begin(&mut self) {
        self.logs.iter_mut().for_each(|(log, from)| *from = size(log));
        self.dead_ends = if self.logs.is_empty() { 0 } else { dead_ends() };
    }

    /// The hosts that were sought since `begin`.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts = Vec::new();
        for (log, from) in &self.logs {
            let size = size(log);
            // A long log is emptied now and then.
            let from = if size < *from { 0 } else { *from };
            let mut bytes = vec![0; (size - from).min(MOST_READ) as usize];
            if bytes.is_empty() || log.read_exact_at(&mut bytes, from).is_err() {
                continue;
            }
            let text = String::from_utf8_lossy(&bytes);
            let named = NAMED.captures(&text).map(|it| it[1].to_ascii_lowercase());
            hosts.extend(named.or_else(|| PHRASES.iter().any(|it| text.contains(it)).then(|| UNNAMED.into())));
        }
        if hosts.is_empty() && !self.logs.is_empty() && dead_ends() > self.dead_ends {
            hosts.push(UNNAMED.into());
        }
        hosts
    }
}

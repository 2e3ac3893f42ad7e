//! Finds outside calls that went around the proxy, by what the resolver or the kernel said of them in a log.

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

/// The services' logs, each with its size when the request began.
#[derive(Default)]
pub(super) struct Strays(Vec<(Arc<File>, u64)>);

fn size(log: &File) -> u64 {
    log.metadata().map_or(0, |meta| meta.len())
}

impl Strays {
    pub fn add(&mut self, log: Arc<File>) {
        self.0.push((log, 0));
    }

    pub fn begin(&mut self) {
        self.0.iter_mut().for_each(|(log, from)| *from = size(log));
    }

    /// The hosts that were sought since `begin`.
    pub fn hosts(&self) -> Vec<String> {
        let mut hosts = Vec::new();
        for (log, from) in &self.0 {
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
        hosts
    }
}

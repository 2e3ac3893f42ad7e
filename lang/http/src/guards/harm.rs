//! Settings that are safe in the sandbox, but under which a guard could reach something real.

use std::sync::LazyLock;

use regex::Regex;

use crate::settings::{Kind, Settings};

static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([A-Za-z][\w+]*)://(?:[^@/\s]*@)?(\[[^\]]*\]|[^:/\s?,]+)(?::([^/\s?,]+))?").expect("a fixed pattern")
});

pub fn objection(settings: &Settings) -> Option<String> {
    let is_started = |port: &str| settings.services.iter().any(|it| it.port.is_some_and(|own| own.to_string() == port));
    for service in &settings.services {
        let name = &service.name;
        if service.kind == Kind::Http && service.command.is_empty() {
            return Some(format!(
                "a guard cannot start `{name}`, which has only an image: give it a command in ecg.ron"
            ));
        }
        for found in service.command.iter().chain(service.variables.values()).flat_map(|it| ADDRESS.captures_iter(it)) {
            let (scheme, host, port) = (&found[1], &found[2], found.get(3).map_or("", |it| it.as_str()));
            let is_safe = if ["localhost", "127.0.0.1", "0.0.0.0", "[::1]"].contains(&host) {
                port.starts_with('{') || is_started(port)
            } else {
                // Calls over HTTP go to the guards' refusing proxy.
                ["http", "https", "file"].contains(&scheme) || scheme.starts_with("sqlite") || host == "{data}"
            };
            if !is_safe {
                return Some(format!(
                    "`{name}` is given a {scheme} address at {host}, which guards do not start and would reach \
                     outside the sandbox: make it a service in ecg.ron, and pass `{{NAME.url}}`"
                ));
            }
        }
    }
    None
}

//! What can be wrong with the services in ecg.ron.

use std::path::Path;
use std::sync::LazyLock;

use ecg_evidence::{Symbol, nearest};
use regex::Regex;

use crate::schema::inside;
use crate::settings::{Kind, Request, Service, Settings};

static PLACEHOLDER: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\{([\w-]+)\.(url|port)\}").expect("it is valid"));

#[derive(Debug)]
pub struct Mistake {
    /// The quoted text in the file at which to point.
    pub at: String,
    pub message: String,
    pub hint: String,
}

type Checked = Result<(), Mistake>;

fn mistake(at: &str, message: String, hint: impl Into<String>) -> Checked {
    Err(Mistake { at: at.to_owned(), message, hint: hint.into() })
}

fn known(name: &str, what: &str, names: Vec<&str>) -> Checked {
    let hint = match nearest(name, names.iter().copied()) {
        _ if names.contains(&name) => return Ok(()),
        Some(near) => format!("did you mean `{near}`?"),
        None if names.is_empty() => "add it to ecg.ron".to_owned(),
        None => format!("there is `{}`", names.join("`, `")),
    };
    mistake(name, format!("there is no {what} `{name}`"), hint)
}

fn distinct<'a>(what: &str, names: impl Iterator<Item = &'a String>) -> Checked {
    let mut seen = Vec::new();
    for name in names {
        if name.is_empty() {
            return mistake(name, format!("one {what} has no name"), r#"give it one: `name: "main"`"#);
        }
        if seen.contains(&name) {
            return mistake(name, format!("more than one {what} is named `{name}`"), "rename one");
        }
        seen.push(name);
    }
    Ok(())
}

impl Service {
    /// Whether its schema is a path that it answers, and no file.
    pub fn serves_schema(&self) -> bool {
        self.openapi.as_ref().is_some_and(|it| it.starts_with('/'))
    }

    fn texts(&self) -> impl Iterator<Item = &String> {
        self.command.iter().chain(self.variables.values())
    }
}

impl Settings {
    pub fn check(&self, project: &Path) -> Checked {
        distinct("service", self.services.iter().map(|it| &it.name))?;
        distinct("identity", self.identities.iter().map(|it| &it.name))?;
        distinct("invariant", self.invariants.iter().map(|it| &it.name))?;
        if *self != Self::default() && self.services.iter().all(|it| it.kind != Kind::Http) {
            let hint = r#"add one: `services: [(name: "shop", command: ["./shop", "{port}"], openapi: "shop.yaml")]`"#;
            return mistake("", "no service speaks HTTP".into(), hint);
        }
        for service in &self.services {
            self.check_running(service)?;
            self.check_needs(service)?;
            check_files(service, project)?;
        }
        self.services.iter().try_for_each(|it| self.check_cycle(&mut vec![&it.name]))?;
        let turns = self.identities.iter().flat_map(|it| it.login.iter().chain(&it.logout).chain(&it.demote));
        let reads = self.invariants.iter().flat_map(|it| it.read.values());
        let resets = self.services.iter().flat_map(|it| &it.reset);
        turns.chain(reads).chain(resets).try_for_each(|it| self.check_request(it))?;
        for invariant in &self.invariants {
            let (name, rule) = (&invariant.name, &invariant.holds);
            let hint =
                r#"it looks like `read: {"items": (send: "GET /items")}, holds: "items.all(it, it.stock >= 0)"`"#;
            if invariant.read.is_empty() || rule.trim().is_empty() {
                return mistake(name, format!("the invariant `{name}` needs `read` and `holds`"), hint);
            }
            let program = match cel::Program::compile(rule) {
                Ok(program) => program,
                Err(errors) => {
                    let why = errors.to_string().lines().next().unwrap_or_default().replace("ERROR: <input>:", "at ");
                    let why = why.split(" expecting {").next().unwrap_or_default();
                    return mistake(rule, format!("the invariant `{name}` is not CEL: {why}"), hint);
                }
            };
            let references = program.references();
            let is_bound = |it: &str| {
                let bound = Regex::new(&format!(r"\(\s*(\w+\s*,\s*)?{}\s*,", regex::escape(it)));
                let types = "int uint double bool string bytes list map type null_type math optional google";
                it.starts_with(['@', '_'])
                    || types.split(' ').any(|name| name == it)
                    || bound.is_ok_and(|it| it.is_match(rule))
            };
            let unread =
                references.variables().into_iter().filter(|it| !invariant.read.contains_key(*it) && !is_bound(it));
            if let Some(variable) = unread.min() {
                return mistake(
                    rule,
                    format!("the invariant `{name}` uses `{variable}`, which it does not `read`"),
                    hint,
                );
            }
        }
        match self.outside.iter().find(|it| it.host.is_empty() || it.host.contains('/')) {
            Some(it) => mistake(
                &it.host,
                format!("`{}` is not a host", it.host),
                r#"give only its name: `host: "pay.example.com"`"#,
            ),
            None => Ok(()),
        }
    }

    fn check_running(&self, service: &Service) -> Checked {
        let name = &service.name;
        if !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it)) {
            return mistake(name, format!("`{name}` cannot name a service"), "use letters, digits, `-` and `_`");
        }
        if service.kind == Kind::Http && service.command.is_empty() && service.image.is_none() {
            let hint = "give it a `command` or an `image`, or `kind: postgres` or `kind: redis`";
            return mistake(name, format!("nothing says how to start `{name}`"), hint);
        }
        if service.kind == Kind::Http && service.image.is_some() && service.seed.is_some() {
            let hint = "put the data in the image, or in a dependency's `seed`";
            return mistake(name, format!("`{name}` has an image, into which no `seed` can be copied"), hint);
        }
        let is_told = service.texts().any(|it| it.contains("{port}"));
        if service.kind == Kind::Http && !is_told && service.port.is_none_or(|it| it == 0) {
            let hint = "put `{port}` in its command or a variable, or name the one that it listens on: `port: 8000`";
            return mistake(name, format!("the service `{name}` has no port"), hint);
        }
        let first = self.services.iter().find(|it| it.port.is_some() && it.port == service.port);
        if let Some(other) =
            first.filter(|it| it.name != *name && !is_told && !it.texts().any(|it| it.contains("{port}")))
        {
            let hint = "services share one network, so give each its own, or use `{port}`";
            return mistake(name, format!("`{}` and `{name}` have the same port", other.name), hint);
        }
        match service.ready.as_ref().filter(|it| !it.starts_with('/')) {
            Some(ready) => mistake(ready, format!("`{ready}` is not a path"), r#"it looks like `ready: "/health"`"#),
            None => Ok(()),
        }
    }

    fn check_needs(&self, service: &Service) -> Checked {
        let names = || self.services.iter().map(|it| it.name.as_str()).collect();
        service.needs.iter().try_for_each(|need| known(need, "service", names()))?;
        for text in service.texts() {
            for (whole, [other, _]) in PLACEHOLDER.captures_iter(text).map(|it| it.extract()) {
                known(other, "service", names()).map_err(|it| Mistake { at: text.clone(), ..it })?;
                if other != service.name && !service.needs.iter().any(|it| it == other) {
                    let message = format!("`{}` uses `{whole}`, but does not need `{other}`", service.name);
                    return mistake(text, message, format!(r#"add it: `needs: ["{other}"]`"#));
                }
            }
        }
        Ok(())
    }

    fn check_cycle<'a>(&'a self, chain: &mut Vec<&'a str>) -> Checked {
        let last = chain.last().copied();
        for need in self.services.iter().filter(|it| Some(&*it.name) == last).flat_map(|it| &it.needs) {
            if let Some(start) = chain.iter().position(|it| it == need) {
                let message = format!("services need each other: {} -> {need}", chain[start..].join(" -> "));
                return mistake(need, message, "each starts after those that it needs, so take one out of `needs`");
            }
            chain.push(need);
            self.check_cycle(chain)?;
            chain.pop();
        }
        Ok(())
    }

    fn check_request(&self, request: &Request) -> Checked {
        if Symbol::new("", &request.send).operation().is_none_or(|(method, _)| method.is_empty()) {
            let hint = r#"give a method and a path, with no host: `send: "POST /login"`"#;
            return mistake(&request.send, format!("`{}` is not a request", request.send), hint);
        }
        let services = || self.services.iter().filter(|it| it.kind == Kind::Http).map(|it| &*it.name).collect();
        request.service.iter().try_for_each(|it| known(it, "HTTP service", services()))?;
        request
            .identity
            .iter()
            .try_for_each(|it| known(it, "identity", self.identities.iter().map(|it| &*it.name).collect()))
    }
}

fn check_files(service: &Service, project: &Path) -> Checked {
    let schema = service.openapi.as_ref().filter(|_| !service.serves_schema());
    for path in schema.into_iter().chain(&service.har).chain(&service.seed).chain(&service.folder) {
        if path.contains("://") {
            let hint =
                "save it in the project; `openapi` also takes a path that the service answers, such as `/openapi.json`";
            return mistake(path, format!("ecg does not fetch `{path}`"), hint);
        }
        if inside(Path::new(path)).is_none_or(|it| !project.join(it).exists()) {
            return mistake(
                path,
                format!("cannot find `{path}` in the project"),
                "give a path from the project's folder",
            );
        }
    }
    Ok(())
}

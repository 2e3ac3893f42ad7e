//! What ecg.ron says about services.
//!
//! In a command or a variable, `{port}` is the service's own port, `{data}` its throw-away folder, and `{NAME.url}` and
//! `{NAME.port}` reach a service that it needs, through the proxy if that one speaks HTTP.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub services: Vec<Service>,
    pub identities: Vec<Identity>,
    pub invariants: Vec<Invariant>,
    pub outside: Vec<Canned>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    pub name: String,
    /// Run in a throw-away copy of the project, in `folder`.
    pub command: Vec<String>,
    pub folder: Option<String>,
    pub image: Option<String>,
    /// With no command or image, the machine's own server is run.
    pub kind: Kind,
    pub port: Option<u16>,
    /// A path that answers below 500 once it is ready. Without one, any answer will do.
    pub ready: Option<String>,
    pub ready_seconds: Option<u32>,
    pub variables: BTreeMap<String, String>,
    pub needs: Vec<String>,
    /// A file of SQL or of Redis commands for a dependency; for a service, a file or folder that is copied to `{data}`.
    pub seed: Option<String>,
    /// A request that returns it to its seed data. Without one, it is restarted on fresh data.
    pub reset: Option<Request>,
    /// Whether all its state is in its dependencies, so that it needs no reset.
    pub stateless: bool,
    /// A file of the project, or a path that the service answers.
    pub openapi: Option<String>,
    pub har: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[default]
    Http,
    Postgres,
    Redis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Request {
    /// `METHOD /path`, to the first service that speaks HTTP unless `service` names another.
    pub send: String,
    pub service: Option<String>,
    pub headers: BTreeMap<String, String>,
    /// JSON, unless `headers` gives another content type.
    pub body: Option<String>,
    pub identity: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Identity {
    pub name: String,
    pub role: Option<String>,
    /// Sent with each request. `{/pointer}` is that part of the login's answer, whose cookies are sent too.
    pub headers: BTreeMap<String, String>,
    /// Sent in order, such as a sign-up and then the login. Only the last has to succeed.
    pub login: Vec<Request>,
    pub logout: Option<Request>,
    /// Takes its role away.
    pub demote: Option<Request>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Invariant {
    pub name: String,
    /// Each variable is the body of a response.
    pub read: BTreeMap<String, Request>,
    /// In CEL.
    pub holds: String,
}

/// A canned answer for an outside host.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Canned {
    pub host: String,
    /// `METHOD /path`, where the path is a glob. Without it, every request.
    pub when: Option<String>,
    pub status: Option<u16>,
    pub body: String,
}

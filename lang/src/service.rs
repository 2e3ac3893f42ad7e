//! Running services, as the engine sees them. `ecg_evidence::Sending` says how their cases are written.

use std::sync::Arc;
use std::time::Instant;

use ecg_evidence::{Case, Catalog, Misfit, Name, Observation, Response, Step, Symbol, Turn};
use ecg_sandbox::Sandbox;

use crate::{Build, LangError};

pub trait Services: Sync {
    /// Starts the services on a private network, with throw-away data. The first use waits until all are ready, and is
    /// `Blocked` with the log of one that is not.
    fn start<'a>(&'a self, sandbox: &'a Sandbox, build: Build) -> Result<Box<dyn System + 'a>, LangError>;
}

pub trait System: Send {
    /// From then on, waiting ends in `OutOfTime`.
    fn give_up_at(&mut self, until: Option<Instant>);

    /// That of all the services together. A schema that a service serves itself is fetched once.
    fn api(&mut self) -> Result<Arc<dyn Api>, LangError>;

    /// Returns to the seed data.
    fn reset(&mut self) -> Result<(), LangError>;

    /// Runs cases one after another in the present state, in one round trip. Each observation has its `traffic`, and
    /// the probes that no earlier case reached. A last `Check::Answers` is `Returned(Null)` or `Broken`.
    /// A batch ends early when its time is up or a service has died, which the next call starts again.
    fn run(&mut self, cases: &[&Case], with_logs: bool) -> Result<Vec<Observation>, LangError>;
}

/// What the services offer and promise.
pub trait Api: Send + Sync {
    /// Each operation is a target, whose parameters are passed by name. A recording gives `examples`.
    fn catalog(&self) -> &Catalog;

    fn operation(&self, symbol: Symbol) -> Option<&Endpoint>;

    /// Operations that cannot be used, each with the reason.
    fn broken(&self) -> &[(Symbol, String)];

    fn cast(&self) -> &Cast;

    /// Whether the schema allows a request. A pick counts as valid.
    fn allows(&self, request: &Step) -> bool;

    fn misfit(&self, operation: Symbol, response: &Response) -> Option<Misfit>;
}

#[derive(Clone, Debug, Default)]
pub struct Endpoint {
    /// Whether its schema asks for credentials. `None` if it does not say.
    pub is_secured: Option<bool>,
    /// Its documented statuses, such as `200`, `4XX` and `default`.
    pub statuses: Vec<String>,
    /// Documented links: a pointer into its body feeds this argument of that operation.
    pub links: Vec<(String, Symbol, Name)>,
    /// Whether ecg.ron uses it to log in or out, to demote or to reset, so that the search must leave it alone.
    pub is_reserved: bool,
}

/// Who and what takes part, from ecg.ron.
#[derive(Clone, Debug, Default)]
pub struct Cast {
    pub identities: Vec<Identity>,
    pub invariants: Vec<Invariant>,
    /// Each caller and callee with a proxy between them.
    pub proxied: Vec<(Name, Name)>,
    /// All services and dependencies.
    pub restartable: Vec<Name>,
}

#[derive(Clone, Debug)]
pub struct Identity {
    pub name: Name,
    /// Those of one role are peers, who must not reach each other's private resources.
    pub role: Option<Name>,
    pub turns: Vec<Turn>,
}

#[derive(Clone, Debug)]
pub struct Invariant {
    pub name: String,
    pub rule: String,
    /// Each variable, and the request whose body it stands for.
    pub reads: Vec<(Name, Step)>,
}

//! What ecg and the worker say to each other. Each order gets one `Result<_, String>`, in JSON.

use std::time::Duration;

use ecg_evidence::{Case, Observation, Probe};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::plan::Plan;
use crate::schema::Routes;

/// The variable that makes ecg's executable play the worker.
pub const ROLE: &str = "ECG_SERVICES_WORKER";

/// A number is a service's place in the settings.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// The first order. Gives a `Launch` for each service.
    Open(Box<Plan>),
    /// Ends the services that speak HTTP, and puts back the project's files.
    Clear,
    /// Starts it on fresh data, unless it is a dependency that runs already, or has an image.
    Start(usize),
    /// Waits a little, and gives its `Readiness`.
    Await(usize),
    /// Gives a dependency its seed data.
    Seed(usize),
    /// Gives the end of what it has printed.
    Log(usize),
    /// Gives the text without the identities' secrets.
    Redact(String),
    /// Notes the dependencies' data as the services' start has left it.
    Mark,
    /// Returns to that data, and sends the requests that reset. Gives false if a fresh start is needed instead.
    Restore,
    /// Gives the `Response` at a path.
    Fetch(usize, String),
    /// Also tries every login.
    Routes(Routes),
    /// Gives a `Batch`.
    Run { cases: Vec<Case>, with_logs: bool, within: Option<Duration> },
}

#[derive(Serialize, Deserialize)]
pub enum Readiness {
    Ready,
    /// With what it answered, if anything.
    Waiting(Option<u16>),
    Ended(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Batch {
    pub observations: Vec<Observation>,
    /// For each of those, which leave their own out when they are written.
    pub probes: Vec<Vec<Probe>>,
    /// Whether it stopped because the next case needs a reset.
    pub is_spent: bool,
    /// Whether it stopped because one message holds no more.
    pub is_full: bool,
    /// Whether a service with an image has stopped answering.
    pub lost_image: bool,
}

/// Values in cases nest deeper than the parser's usual limit.
pub fn decode<T: DeserializeOwned>(frame: &[u8]) -> serde_json::Result<T> {
    let mut reader = serde_json::Deserializer::from_slice(frame);
    reader.disable_recursion_limit();
    T::deserialize(&mut reader)
}

//! Chooses an enforcer, and starts workers under it.

use std::fmt;
use std::str::FromStr;
use std::sync::RwLock;

use serde::{Deserialize, Serialize};

use crate::error::Promise;
use crate::view::View;
use crate::{Command, Companion, Image, Policy, Refusal, SandboxError, Worker, docker};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Choice {
    #[default]
    Auto,
    Docker,
    Local,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "docker" => Ok(Self::Docker),
            "local" => Ok(Self::Local),
            _ => Err(format!("`{text}` is not one of auto, docker and local")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Enforcer {
    Docker,
    Local,
}

impl fmt::Display for Enforcer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Docker => "docker",
            Self::Local => "local",
        })
    }
}

/// An enforcer that has passed its trial.
pub(crate) trait Backend: Send + Sync {
    fn spawn(&self, policy: &Policy, command: &Command) -> Result<Worker, Refusal>;
    fn accompany(&self, _: &Policy, _: &Worker, _: &Image) -> Result<Companion, Refusal> {
        Err(Promise { to: "run an image", hint: "start Docker, and use `--sandbox docker`" }.broken("only Docker does"))
    }
    fn has_lost_engine(&self) -> bool {
        false
    }
    /// Returns once every worker has ended.
    fn shutdown(&self);
}

/// The ways to enforce a policy, in order of preference.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SetUp {
    Docker,
    Namespaces,
    Landlock,
}

impl SetUp {
    pub const ALL: [Self; 3] = [Self::Docker, Self::Namespaces, Self::Landlock];

    pub fn enforcer(self) -> Enforcer {
        if self == Self::Docker { Enforcer::Docker } else { Enforcer::Local }
    }

    pub fn describe(self) -> String {
        match self {
            Self::Docker => docker::engine::host().map_or("docker".into(), |host| format!("docker ({host})")),
            Self::Namespaces => "local (namespaces, Landlock, seccomp)".into(),
            Self::Landlock => "local (Landlock, seccomp)".into(),
        }
    }

    /// Runs the trial. The outer error is a fault in the policy, which no other set-up would mend.
    pub fn open(self, policy: &Policy) -> Result<Result<Box<dyn Backend>, Refusal>, SandboxError> {
        const IMAGE: Promise = Promise { to: "use an image", hint: "remove `image` from ecg.ron" };
        let view = if policy.image.is_some() { View::of_files(policy)? } else { View::of_host(policy)? };
        Ok(match self {
            Self::Docker => docker::open(policy, &view),
            _ if policy.image.is_some() => Err(IMAGE.broken("only Docker runs images")),
            #[cfg(target_os = "linux")]
            _ => crate::local::open(policy, view, self == Self::Namespaces),
            #[cfg(not(target_os = "linux"))]
            _ => Err(Promise { to: "confine a process", hint: "run ecg on Linux" }.broken("this is not Linux")),
        })
    }
}

pub struct Sandbox {
    backend: Box<dyn Backend>,
    set_up: SetUp,
    description: String,
    policy: Policy,
    /// Spawns hold this for reading, so that a shutdown misses no worker that is still starting.
    is_open: RwLock<bool>,
}

impl Sandbox {
    /// Takes the first set-up that `choice` allows and that passes a real trial of this policy.
    pub fn open(choice: Choice, policy: Policy) -> Result<Sandbox, SandboxError> {
        let mut refusals = Vec::new();
        for set_up in SetUp::ALL {
            if let (Choice::Docker, Enforcer::Local) | (Choice::Local, Enforcer::Docker) = (choice, set_up.enforcer()) {
                continue;
            }
            let description = set_up.describe();
            match set_up.open(&policy)? {
                Ok(backend) => return Ok(Sandbox { backend, set_up, description, policy, is_open: RwLock::new(true) }),
                Err(refusal) => refusals.push((description, refusal)),
            }
        }
        Err(SandboxError::Unavailable(refusals))
    }

    pub fn enforcer(&self) -> Enforcer {
        self.set_up.enforcer()
    }

    /// For example `docker (unix:///var/run/docker.sock)` or `local (namespaces, Landlock, seccomp)`.
    pub fn describe(&self) -> String {
        self.description.clone()
    }

    /// Whether each worker has a network of its own, with nothing but a loopback.
    pub fn has_loopback(&self) -> bool {
        self.set_up != SetUp::Landlock
    }

    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    /// Starts a worker. Several threads may do so at once, and a worker may outlive the thread that started it.
    pub fn spawn(&self, command: &Command) -> Result<Worker, SandboxError> {
        self.policy.admit(command)?;
        let _open = self.is_open.read().ok().filter(|open| **open).ok_or(SandboxError::ShutDown)?;
        self.backend.spawn(&self.policy, command).map_err(|refusal| self.refused(refusal))
    }

    /// Starts an image on the worker's loopback, with caps of its own.
    pub fn accompany(&self, worker: &Worker, image: &Image) -> Result<Companion, SandboxError> {
        let _open = self.is_open.read().ok().filter(|open| **open).ok_or(SandboxError::ShutDown)?;
        self.backend.accompany(&self.policy, worker, image).map_err(|refusal| self.refused(refusal))
    }

    fn refused(&self, refusal: Refusal) -> SandboxError {
        if self.backend.has_lost_engine() { SandboxError::EngineLost } else { SandboxError::Spawn(refusal) }
    }

    /// Ends every worker now, from any thread. Calls that wait on one return `WorkerError::Ended`.
    pub fn shutdown(&self) {
        if let Ok(mut open) = self.is_open.write()
            && std::mem::replace(&mut *open, false)
        {
            self.backend.shutdown();
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.shutdown();
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Sandbox").field(&self.description).finish()
    }
}

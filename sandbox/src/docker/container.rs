//! One worker's container, and the stream attached to it.

use std::future::poll_fn;
use std::io::IoSlice;
use std::task::Poll;
use std::time::{Duration, Instant};

use bollard::Docker;
use bollard::container::{AttachContainerResults, LogOutput};
use bollard::models::{ContainerCreateBody, HealthConfig, HostConfig, HostConfigLogConfig};
use bollard::models::{Mount, MountBindOptions, MountType, ResourcesUlimits};
use bollard::query_parameters::AttachContainerOptions;
use futures_util::StreamExt;
use tokio::runtime::Runtime;

use super::Share;
use super::engine::{self, Labels};
use crate::error::{Promise, with_causes};
use crate::policy::{SCRATCH, USER};
use crate::worker::{Channel, Ending, Progress, Tail};
use crate::{Limits, Refusal};

const EXIT_GRACE: Duration = Duration::from_secs(5);
/// The container's init reports a death by signal as this plus the signal's number.
const SIGNALLED: i32 = 128;
pub(super) const START: Promise = Promise { to: "start a container", hint: "check that `docker run` works" };
pub(super) const CAP: Promise =
    Promise { to: "cap memory and processes", hint: "give the engine the `memory` and `pids` cgroup controllers" };

/// The policy, as the engine takes it. Each container adds its command.
pub(super) fn template(
    image: String,
    mounts: &[Share],
    limits: Limits,
    uid: u32,
    labels: Labels,
) -> ContainerCreateBody {
    let signed = |cap: u64| Some(i64::try_from(cap).unwrap_or(i64::MAX));
    let ulimit =
        |(name, cap): (&str, u64)| ResourcesUlimits { name: Some(name.into()), soft: signed(cap), hard: signed(cap) };
    let mount = |share: &Share| Mount {
        typ: Some(MountType::BIND),
        source: Some(share.source.to_string_lossy().into()),
        target: Some(share.target.to_string_lossy().into()),
        read_only: Some(true),
        // Engines before 25 would leave a mount below this one writable.
        bind_options: Some(MountBindOptions { non_recursive: Some(true), ..Default::default() }),
        ..Default::default()
    };
    let disk = limits.disk.max(1);
    let scratch = format!("size={disk},nr_inodes={},uid={uid},gid={uid},mode=700", disk / 4096 + 16);
    let host_config = HostConfig {
        network_mode: Some("none".into()),
        readonly_rootfs: Some(true),
        mounts: Some(mounts.iter().map(mount).collect()),
        tmpfs: Some([(SCRATCH.into(), scratch)].into()),
        shm_size: signed(limits.shared_memory()),
        cap_drop: Some(vec!["ALL".into()]),
        security_opt: Some(vec!["no-new-privileges".into()]),
        memory: signed(limits.memory),
        memory_swap: signed(limits.memory),
        // Process 1 ignores most signals, even its own, so the worker must not be it.
        init: Some(true),
        pids_limit: Some(i64::from(limits.processes) + 1),
        ulimits: Some([("nofile", limits.open_files), ("fsize", limits.disk), ("core", 0)].map(ulimit).into()),
        log_config: Some(HostConfigLogConfig { typ: Some("none".into()), config: None }),
        ..Default::default()
    };
    ContainerCreateBody {
        image: Some(image),
        labels: Some(labels),
        user: Some(format!("{uid}:{uid}")),
        hostname: Some(USER.into()),
        working_dir: Some(SCRATCH.into()),
        healthcheck: Some(HealthConfig { test: Some(vec!["NONE".into()]), ..Default::default() }),
        open_stdin: Some(true),
        stdin_once: Some(true),
        host_config: Some(host_config),
        ..Default::default()
    }
}

pub(super) struct Container {
    streams: AttachContainerResults,
    runtime: Runtime,
    handle: Handle,
    tail: Tail,
    memory_cap: u64,
    /// Whether stderr goes where stdout does.
    has_one_stream: bool,
}

/// Removes the container when dropped.
struct Handle {
    docker: Docker,
    id: String,
}

impl Drop for Handle {
    /// Removal is slow, so nobody waits for it but the sandbox's shutdown.
    fn drop(&mut self) {
        let (docker, id) = (self.docker.clone(), std::mem::take(&mut self.id));
        let remove = move || engine::runtime().map(|runtime| runtime.block_on(engine::remove_container(&docker, &id)));
        let _ = std::thread::Builder::new().spawn(remove);
    }
}

impl Container {
    pub fn start(docker: &Docker, body: ContainerCreateBody, limits: Limits) -> Result<Self, Refusal> {
        let runtime = engine::runtime()?;
        let failed = |error: bollard::errors::Error| START.broken(with_causes(&error));
        let (handle, streams) = runtime.block_on(async {
            let created = docker.create_container(None, body).await.map_err(failed)?;
            let handle = Handle { docker: docker.clone(), id: created.id };
            // An engine that cannot apply a cap only warns.
            if let Some(warning) = created.warnings.iter().find(|warning| warning.contains("discarded")) {
                return Err(CAP.broken(warning));
            }
            let options =
                AttachContainerOptions { stream: true, stdin: true, stdout: true, stderr: true, ..Default::default() };
            let streams = docker.attach_container(&handle.id, Some(options)).await.map_err(failed)?;
            docker.start_container(&handle.id, None).await.map_err(failed)?;
            Ok((handle, streams))
        })?;
        Ok(Self { streams, runtime, handle, tail: Tail::default(), memory_cap: limits.memory, has_one_stream: false })
    }

    pub fn with_one_stream(self) -> Self {
        Self { has_one_stream: true, ..self }
    }

    async fn ending(&self) -> Option<Ending> {
        let Handle { docker, id } = &self.handle;
        tokio::time::timeout(EXIT_GRACE, std::pin::pin!(docker.wait_container(id, None)).next()).await.ok()?;
        let state = docker.inspect_container(id, None).await.ok()?.state?;
        let status = i32::try_from(state.exit_code?).ok()?;
        Some(match status - SIGNALLED {
            libc::SIGKILL if state.oom_killed == Some(true) => Ending::MemoryCap(self.memory_cap),
            signal @ 1..32 => Ending::Signalled(signal),
            _ => Ending::Exited(status),
        })
    }
}

impl Channel for Container {
    fn exchange(&mut self, outgoing: &[IoSlice<'_>], mut inbox: Option<&mut Vec<u8>>, until: Instant) -> Progress {
        let Self { streams, tail, runtime, has_one_stream, .. } = self;
        let progress = poll_fn(|context| {
            let mut is_broken = false;
            if !outgoing.is_empty() {
                match streams.input.as_mut().poll_write_vectored(context, outgoing) {
                    Poll::Ready(Ok(written @ 1..)) => return Poll::Ready(Progress::Moved(written)),
                    Poll::Ready(_) => is_broken = true,
                    Poll::Pending => {}
                }
            }
            let Some(inbox) = &mut inbox else {
                return if is_broken { Poll::Ready(Progress::Closed) } else { Poll::Pending };
            };
            loop {
                match std::task::ready!(streams.output.poll_next_unpin(context)) {
                    Some(Ok(LogOutput::StdErr { message })) if !*has_one_stream => tail.push(&message),
                    Some(Ok(output)) => {
                        inbox.extend_from_slice(output.as_ref());
                        return Poll::Ready(Progress::Moved(0));
                    }
                    Some(Err(_)) | None => return Poll::Ready(Progress::Closed),
                }
                if Instant::now() >= until {
                    return Poll::Ready(Progress::TimedOut);
                }
            }
        });
        runtime.block_on(async { tokio::time::timeout_at(until.into(), progress).await }).unwrap_or(Progress::TimedOut)
    }

    fn has_lost_engine(&self) -> bool {
        !self.runtime.block_on(engine::answers(&self.handle.docker))
    }

    fn container(&self) -> Option<&str> {
        Some(&self.handle.id)
    }

    fn last_words(&mut self) -> String {
        self.tail.followed_by(&self.runtime.block_on(self.ending()).unwrap_or(Ending::Stopped))
    }
}

//! The Docker enforcer: one container for each worker, so that each has its own caps and scratch folder.

mod companion;
mod container;
pub(crate) mod engine;
mod image;
#[cfg(target_os = "linux")]
pub(crate) mod launcher;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use bollard::Docker;
use bollard::models::{ContainerCreateBody, ImageConfig};
use tokio::runtime::Runtime;

use crate::error::{Promise, with_causes};
use crate::janitor::{Chore, Janitor};
use crate::policy::{HOSTS, NOBODY, SCRATCH};
use crate::sandbox::Backend;
use crate::view::View;
use crate::{Command, Companion, Image, Policy, Refusal, Worker};
use container::{Container, START};
use engine::{Labels, RUN_LABEL};

const IMAGE: Promise = Promise {
    to: "prepare the image",
    hint: "check that the engine has room, and run `docker pull` on the image if ecg.ron names one",
};

/// A file or folder of the host, and where a container sees it.
#[derive(Clone, PartialEq)]
struct Share {
    source: PathBuf,
    target: PathBuf,
}

/// How a container comes to run its command.
enum Start {
    /// The pull-free image starts the launcher.
    #[cfg(target_os = "linux")]
    Launcher,
    /// The user's image, with its own settings, starts the command itself.
    Direct(Box<ImageConfig>),
}

struct Containers {
    run: Run,
    start: Start,
    template: ContainerCreateBody,
    /// The trial's container, until a worker takes it over.
    spare: Mutex<Option<Worker>>,
}

/// What one sandbox has in the engine.
struct Run {
    docker: Docker,
    runtime: Runtime,
    labels: Labels,
    _janitor: Janitor,
}

impl Run {
    fn remove(&self) {
        self.runtime.block_on(engine::remove_own(&self.docker, &self.labels[RUN_LABEL]));
    }
}

pub(crate) fn open(policy: &Policy, view: &View) -> Result<Box<dyn Backend>, Refusal> {
    let (host, runtime) = (engine::host()?, engine::runtime()?);
    let docker = runtime.block_on(engine::connect(&host))?;
    let labels = engine::new_labels(policy.snapshot.run_folder());
    let chore = Chore::Containers { host, run: labels[RUN_LABEL].clone() };
    let janitor = Janitor::hire(&chore).map_err(|error| START.broken(error))?;
    let run = Run { docker, runtime, labels, _janitor: janitor };
    let (start, (template, spare)) = find_a_way(&run, policy, view).inspect_err(|_| run.remove())?;
    Ok(Box::new(Containers { run, start, template, spare: Mutex::new(spare) }))
}

/// Tries to mount everything; then to copy the run's own files in; then readable paths: those that the engine
/// does not find, and at last all of them.
fn find_a_way(run: &Run, policy: &Policy, view: &View) -> Result<(Start, Passed), Refusal> {
    let uid = Some(rustix::process::geteuid().as_raw()).filter(|&uid| uid != 0).unwrap_or(NOBODY);
    let (start, base, shares) = run.runtime.block_on(prepare(run, policy, view, uid)).map_err(image_failed)?;
    let trial = Trial { run, policy, start: &start, base, uid };
    let run_folder = policy.snapshot.run_folder();
    let (own, others): (Vec<_>, Vec<_>) = shares.iter().cloned().partition(|s| s.source.starts_with(run_folder));
    let (system, named): (Vec<_>, Vec<_>) = others.iter().cloned().partition(|s| view.system.contains(&s.source));
    let passed = match trial.with(view, &shares, &[]) {
        Err(refusal) if refusal.promise != container::CAP.to => trial.with(view, &others, &own).or_else(|_| {
            // An environment can take gigabytes, so first see that nothing else stands in the way.
            trial.with(&view.system_and(run_folder), &system, &own)?;
            let (found, missing): (Vec<_>, Vec<_>) = named.iter().cloned().partition(|share| trial.finds(share));
            (trial.with(view, &[&system[..], &found].concat(), &[&own[..], &missing].concat()))
                .or_else(|_| trial.with(view, &system, &[own, named].concat()))
        }),
        outcome => outcome,
    }?;
    Ok((start, passed))
}

struct Trial<'a> {
    run: &'a Run,
    policy: &'a Policy,
    start: &'a Start,
    base: String,
    uid: u32,
}

/// What a container that passed the trial was made from, and the container if a worker can take it over.
type Passed = (ContainerCreateBody, Option<Worker>);

impl Trial<'_> {
    /// Whether the engine accepts this mount. The container may still be unable to read it.
    fn finds(&self, share: &Share) -> bool {
        let &Self { run, policy, uid, .. } = self;
        let mounts = std::slice::from_ref(share);
        let mut body = container::template(self.base.clone(), mounts, policy.limits, uid, run.labels.clone());
        body.cmd = Some(vec!["none".into()]);
        run.runtime.block_on(async {
            let Ok(created) = run.docker.create_container(None, body).await else { return false };
            engine::remove_container(&run.docker, &created.id).await;
            true
        })
    }

    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only the launcher checks the view"))]
    fn with(&self, view: &View, mounts: &[Share], copies: &[Share]) -> Result<Passed, Refusal> {
        let &Self { run, policy, uid, .. } = self;
        let mut image = self.base.clone();
        if !copies.is_empty() {
            let copying = image::with_copies(&run.docker, &self.base, copies, &run.labels);
            image = run.runtime.block_on(copying).map_err(image_failed)?;
        }
        let mut template = container::template(image, mounts, policy.limits, uid, run.labels.clone());
        // Skipping the engine's network set-up saves time and keeps the loopback, but needs /etc/hosts mounted.
        template.network_disabled = Some(copies.is_empty());
        match self.start {
            #[cfg(target_os = "linux")]
            Start::Launcher => {
                launcher::configure(&mut template, view, policy.snapshot.root())?;
                Ok((template.clone(), Some(start_launcher(run, template, policy)?)))
            }
            Start::Direct(config) => {
                // The engine would give the image's volumes to each container, writable and uncapped.
                let volumes = config.volumes.iter().flatten().filter(|path| *path != SCRATCH);
                let tmpfs = template.host_config.get_or_insert_default().tmpfs.get_or_insert_default();
                tmpfs.extend(volumes.map(|path| (path.clone(), "ro".into())));
                // Entering the snapshot proves that it can be read. The program then hardly matters.
                let program = policy.programs.first().cloned().unwrap_or("none".into());
                let mut body = with_command(&template, config, policy, &Command { program, ..Command::default() });
                body.working_dir = Some(policy.snapshot.root().to_string_lossy().into());
                Container::start(&run.docker, body, policy.limits)?;
                Ok((template, None))
            }
        }
    }
}

/// The image to start from, and what must be added to it.
async fn prepare(run: &Run, policy: &Policy, view: &View, uid: u32) -> image::Outcome<(Start, String, Vec<Share>)> {
    let mut shares: Vec<_> =
        view.mounts.iter().map(|path| Share { source: path.clone(), target: path.clone() }).collect();
    // The engine hides the image's own file behind an empty one.
    let hosts = Share { source: policy.snapshot.run_folder().join("hosts"), target: "/etc/hosts".into() };
    fs::write(&hosts.source, HOSTS)?;
    fs::set_permissions(&hosts.source, Permissions::from_mode(0o644))?;
    if !view.mounts.contains(&hosts.target) {
        shares.push(hosts);
    }
    match &policy.image {
        Some(image) => {
            // The host's links would replace parts of the image, so a path that uses one is shared twice.
            for path in &policy.readable {
                let share = Share { source: path.canonicalize()?, target: std::path::absolute(path)? };
                if view.mounts.contains(&share.source) && !shares.iter().any(|s| share.target.starts_with(&s.target)) {
                    shares.push(share);
                }
            }
            let (image, config) = image::restricted(&run.docker, image, &policy.programs, uid, &run.labels).await?;
            Ok((Start::Direct(Box::new(config)), image, shares))
        }
        #[cfg(target_os = "linux")]
        None => {
            shares.push(launcher::share(policy.snapshot.run_folder())?);
            Ok((Start::Launcher, image::pull_free(&run.docker, &view.links, uid).await?, shares))
        }
        #[cfg(not(target_os = "linux"))]
        None => Err("this system's runtime cannot run in a container, so ecg.ron must name an `image`".into()),
    }
}

fn image_failed(error: Box<dyn std::error::Error>) -> Refusal {
    IMAGE.broken(with_causes(&*error))
}

#[cfg(target_os = "linux")]
fn start_launcher(run: &Run, body: ContainerCreateBody, policy: &Policy) -> Result<Worker, Refusal> {
    let mut worker = Worker::new(Box::new(Container::start(&run.docker, body, policy.limits)?), policy.limits.output);
    launcher::await_ready(&mut worker).map(|()| worker)
}

fn with_command(
    template: &ContainerCreateBody,
    config: &ImageConfig,
    policy: &Policy,
    command: &Command,
) -> ContainerCreateBody {
    let Command { program, args, mut variables } = policy.complete(command, Path::new(SCRATCH));
    let inherited: Vec<_> = config.env.iter().flatten().filter_map(|pair| pair.split_once('=')).collect();
    if let (Some(ours), Some((_, theirs))) = (variables.get_mut("PATH"), inherited.iter().find(|pair| pair.0 == "PATH"))
    {
        *ours = format!("{ours}:{theirs}").trim_start_matches(':').into();
    }
    // A name with no `=` unsets what the image or the engine would set.
    let unset = inherited.iter().map(|pair| pair.0).chain(["HOSTNAME"]).filter(|name| !variables.contains_key(*name));
    let set = variables.iter().map(|(name, value)| format!("{name}={value}"));
    ContainerCreateBody {
        entrypoint: Some([program.to_string_lossy().into()].into_iter().chain(args).collect()),
        env: Some(unset.map(String::from).chain(set).collect()),
        ..template.clone()
    }
}

impl Containers {
    fn take_spare(&self) -> Option<Worker> {
        self.spare.lock().ok()?.take()
    }
}

impl Backend for Containers {
    fn spawn(&self, policy: &Policy, command: &Command) -> Result<Worker, Refusal> {
        match &self.start {
            #[cfg(target_os = "linux")]
            Start::Launcher => {
                let fresh = || start_launcher(&self.run, self.template.clone(), policy);
                let mut worker = self.take_spare().map_or_else(fresh, Ok)?;
                launcher::launch(&mut worker, &policy.complete(command, Path::new(SCRATCH))).map(|()| worker)
            }
            Start::Direct(config) => {
                let body = with_command(&self.template, config, policy, command);
                Ok(Worker::new(
                    Box::new(Container::start(&self.run.docker, body, policy.limits)?),
                    policy.limits.output,
                ))
            }
        }
    }

    fn accompany(&self, policy: &Policy, worker: &Worker, image: &Image) -> Result<Companion, Refusal> {
        let worker = worker.container().ok_or_else(|| START.broken("its worker has ended"))?;
        let container = companion::start(&self.run, &self.template, worker, image, policy.limits)?;
        Ok(Companion { channel: Box::new(container), ending: None })
    }

    fn has_lost_engine(&self) -> bool {
        // Any thread may ask, so it does not share the run's runtime.
        engine::runtime().is_ok_and(|runtime| !runtime.block_on(engine::answers(&self.run.docker)))
    }

    fn shutdown(&self) {
        self.run.remove();
        self.take_spare();
    }
}

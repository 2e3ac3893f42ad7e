//! Finds the engine, and removes what runs have left in it.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use bollard::Docker;
use bollard::query_parameters::{ListContainersOptions, ListImagesOptions, RemoveContainerOptions, RemoveImageOptions};
use futures_util::future::join_all;
use tokio::runtime::Runtime;

use crate::error::{Promise, with_causes};
use crate::{Cleaned, Refusal, folder};

const DEFAULT_HOST: &str = "unix:///var/run/docker.sock";
const ANSWER_DEADLINE: Duration = Duration::from_secs(10);
const REMOVAL_ROUNDS: u32 = 200;
const REACH: Promise = Promise {
    to: "reach a container engine",
    hint: "install and start Docker, and check that `docker ps` works for this user",
};
const TRANSPORT: Promise = Promise {
    to: "reach an engine over TLS or SSH",
    hint: "forward the engine's socket with `ssh -L`, and name that in DOCKER_HOST",
};

pub(super) const RUN_LABEL: &str = "ecg.run";
const OWNER_LABEL: &str = "ecg.owner";
const FOLDER_LABEL: &str = "ecg.folder";

pub(super) type Labels = HashMap<String, String>;

/// The engine that the `docker` command would use: DOCKER_HOST, or else the current context.
pub(crate) fn host() -> Result<String, Refusal> {
    bollard::context::resolve_host(DEFAULT_HOST).map_err(|error| REACH.broken(with_causes(&error)))
}

/// Runs on the thread that waits for it, so no helper thread stands between a worker and its caller.
pub(super) fn runtime() -> Result<Runtime, Refusal> {
    tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(|error| REACH.broken(error))
}

/// The client keeps no connection between requests, so it serves any runtime.
pub(super) async fn connect(host: &str) -> Result<Docker, Refusal> {
    // Without its TLS feature, the client would ignore the variable and talk in the clear.
    let wants_tls =
        host.starts_with("tcp://") && std::env::var_os("DOCKER_TLS_VERIFY").is_some_and(|on| !on.is_empty());
    if wants_tls || host.starts_with("ssh://") || host.starts_with("https://") {
        return Err(TRANSPORT.broken("ecg speaks to Unix sockets and plain TCP only"));
    }
    let docker = Docker::connect_with_host(host).map_err(|error| REACH.broken(with_causes(&error)))?;
    match tokio::time::timeout(ANSWER_DEADLINE, docker.negotiate_version()).await {
        Ok(answer) => answer.map_err(|error| REACH.broken(with_causes(&error))),
        Err(_) => Err(REACH.broken("it does not answer")),
    }
}

pub(super) async fn answers(docker: &Docker) -> bool {
    matches!(tokio::time::timeout(ANSWER_DEADLINE, docker.ping()).await, Ok(Ok(_)))
}

/// The labels of a new sandbox's containers and images.
pub(super) fn new_labels(run_folder: &Path) -> Labels {
    static SANDBOXES: AtomicU64 = AtomicU64::new(0);
    let name = run_folder.file_name().unwrap_or_default().to_string_lossy();
    let run = format!("{name}-{}", SANDBOXES.fetch_add(1, Ordering::Relaxed));
    let labels = [(RUN_LABEL, run), (OWNER_LABEL, owner()), (FOLDER_LABEL, run_folder.to_string_lossy().into())];
    labels.map(|(name, value)| (name.to_owned(), value)).into()
}

/// An engine may serve many machines and users. Only those who see the same temp folders can tell a dead run.
fn owner() -> String {
    let machine = rustix::system::uname();
    let mounts = std::fs::read_link("/proc/self/ns/mnt").unwrap_or_default();
    format!("{} {} {}", machine.nodename().to_string_lossy(), rustix::process::geteuid().as_raw(), mounts.display())
}

pub(super) async fn remove_container(docker: &Docker, id: &str) -> bool {
    let options = RemoveContainerOptions { force: true, v: true, ..Default::default() };
    docker.remove_container(id, Some(options)).await.is_ok()
}

/// Removes the containers and images of each run whose labels `doomed` picks.
async fn remove_where(docker: &Docker, doomed: impl Fn(&Labels) -> bool) -> Cleaned {
    let filters = Some(HashMap::from([("label".to_owned(), vec![RUN_LABEL.to_owned()])]));
    // A cached image has this label too, but empty.
    let doomed = |labels: &Labels| labels.get(RUN_LABEL).is_some_and(|run| !run.is_empty()) && doomed(labels);
    let mut cleaned = Cleaned::default();
    // A container that is already being removed refuses us, and stays listed a little longer.
    for _ in 0..REMOVAL_ROUNDS {
        let options = ListContainersOptions { all: true, filters: filters.clone(), ..Default::default() };
        let listed = docker.list_containers(Some(options)).await.unwrap_or_default();
        let ids = listed.iter().filter(|found| found.labels.as_ref().is_some_and(doomed));
        let removed = join_all(ids.filter_map(|found| Some(remove_container(docker, found.id.as_deref()?)))).await;
        cleaned.containers += removed.iter().filter(|&&removed| removed).count();
        if !removed.contains(&false) {
            break;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    let images = docker.list_images(Some(ListImagesOptions { filters, ..Default::default() })).await;
    for image in images.unwrap_or_default().iter().filter(|image| doomed(&image.labels)) {
        let options = RemoveImageOptions { force: true, noprune: true, ..Default::default() };
        cleaned.images += usize::from(docker.remove_image(&image.id, Some(options), None).await.is_ok());
    }
    cleaned
}

pub(super) async fn remove_own(docker: &Docker, run: &str) {
    remove_where(docker, |labels| labels[RUN_LABEL] == run).await;
}

/// Removes what this run left in the engine.
pub(crate) fn remove_run(host: &str, run: &str) -> Result<(), Refusal> {
    runtime()?.block_on(async {
        remove_own(&connect(host).await?, run).await;
        Ok(())
    })
}

/// Removes what dead runs left in the engine.
pub(crate) fn remove_dead_runs(host: &str) -> Result<Cleaned, Refusal> {
    let owner = owner();
    let is_dead = |labels: &Labels| {
        let run_folder = labels.get(FOLDER_LABEL).map(PathBuf::from);
        labels.get(OWNER_LABEL) == Some(&owner) && run_folder.is_some_and(|path| !folder::is_live(&path))
    };
    runtime()?.block_on(async { Ok(remove_where(&connect(host).await?, is_dead).await) })
}

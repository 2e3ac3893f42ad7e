//! Starts the user's image on a worker's network.

use std::collections::HashMap;

use bollard::models::ContainerCreateBody;

use super::container::{self, Container};
use super::{Run, Share, image, image_failed};
use crate::policy::{NOBODY, SCRATCH};
use crate::{Image, Limits, Refusal};

const HOSTS: &str = "/etc/hosts";

/// `worker` is a container's id, and `template` what that was made from.
pub(super) fn start(
    run: &Run,
    template: &ContainerCreateBody,
    worker: &str,
    wanted: &Image,
    limits: Limits,
) -> Result<Container, Refusal> {
    let found = run.runtime.block_on(image::present(&run.docker, &wanted.name)).map_err(image_failed)?;
    let config = found.config.unwrap_or_default();
    let mounts = template.host_config.iter().flat_map(|host| host.mounts.iter().flatten());
    let hosts = mounts.filter(|mount| mount.target.as_deref() == Some(HOSTS));
    let hosts: Vec<_> =
        hosts.filter_map(|mount| Some(Share { source: mount.source.clone()?.into(), target: HOSTS.into() })).collect();
    let mut body = container::template(wanted.name.clone(), &hosts, limits, NOBODY, run.labels.clone());
    let own = config.user.filter(|user| !matches!(user.split(':').next(), Some("" | "0" | "root")));
    body.user = own.or(wanted.user.clone()).or(body.user);
    // The engine refuses a host name on another container's network.
    (body.hostname, body.working_dir) = (None, None);
    body.cmd = Some(wanted.command.clone()).filter(|command| !command.is_empty());
    body.env = Some(wanted.variables.iter().map(|(name, value)| format!("{name}={value}")).collect());
    let host = body.host_config.get_or_insert_default();
    host.network_mode = Some(format!("container:{worker}"));
    let folders = config.volumes.iter().flatten().chain(&wanted.writable).map(String::as_str);
    let options = format!("size={},mode=1777", limits.disk.max(1));
    let folders = folders.chain([SCRATCH, "/tmp", "/run"]).map(|path| (path.to_owned(), options.clone()));
    host.tmpfs = Some(folders.collect::<HashMap<_, _>>());
    Ok(Container::start(&run.docker, body, limits)?.with_one_stream())
}

//! The images that workers start from, made without a Dockerfile and cached by their content.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use bollard::Docker;
use bollard::models::{ContainerConfig, ContainerCreateBody, ImageConfig, ImageInspect};
use bollard::query_parameters::{
    CommitContainerOptions, CreateImageOptions, InspectImageOptions, UploadToContainerOptions,
};
use bytes::Bytes;
use futures_util::{TryStreamExt, stream};
use tar::{Builder, EntryType, Header};

use super::Share;
use super::engine::{self, Labels, RUN_LABEL};
use crate::policy::identity_files;
use crate::snapshot::is_native_library;
use crate::{folder, view};

const REPOSITORY: &str = "ecg-sandbox";

pub(super) type Outcome<T> = Result<T, Box<dyn Error>>;

/// An image of nothing but links and a password entry. The host's libraries are mounted into it.
#[cfg(target_os = "linux")]
pub(super) async fn pull_free(docker: &Docker, links: &BTreeMap<PathBuf, PathBuf>, uid: u32) -> Outcome<String> {
    let mut archive = with_identity(Vec::new(), uid)?;
    for (link, target) in links {
        archive.append_link(&mut header(EntryType::Symlink, 0o777, 0), relative(link), target)?;
    }
    let archive = archive.into_inner()?;
    let name = cached_name(&archive);
    if inspect(docker, &name).await.is_err() {
        let options = CreateImageOptions { from_src: Some("-".into()), repo: Some(name.clone()), ..Default::default() };
        let body = bollard::body_full(archive.into());
        docker.create_image(Some(options), Some(body), None).try_collect::<Vec<_>>().await?;
    }
    Ok(name)
}

/// Pulls the image if it is missing.
pub(super) async fn present(docker: &Docker, image: &str) -> Outcome<ImageInspect> {
    if let Ok(found) = inspect(docker, image).await {
        return Ok(found);
    }
    let options = CreateImageOptions { from_image: Some(with_tag(image)), ..Default::default() };
    docker.create_image(Some(options), None, None).try_collect::<Vec<_>>().await?;
    Ok(inspect(docker, image).await?)
}

/// The user's image with a password entry and without the programs that are not allowed.
pub(super) async fn restricted(
    docker: &Docker,
    image: &str,
    programs: &[PathBuf],
    uid: u32,
    labels: &Labels,
) -> Outcome<(String, ImageConfig)> {
    let found = present(docker, image).await?;
    let name = cached_name(format!("{:?} {programs:?} {:?}", found.id, identity_files(uid)).as_bytes());
    if inspect(docker, &name).await.is_err() {
        let container = workbench(docker, image, labels).await?;
        let mut content = tempfile::tempfile()?;
        let mut chunks = std::pin::pin!(docker.export_container(&container));
        while let Some(chunk) = chunks.try_next().await? {
            content.write_all(&chunk)?;
        }
        content.rewind()?;
        let mut archive = with_identity(tempfile::tempfile()?, uid)?;
        for program in forbidden_programs(content, programs)? {
            archive.append_data(&mut header(EntryType::Regular, 0, 0), relative(&program), io::empty())?;
        }
        let of_no_run = Labels::from([(RUN_LABEL.into(), String::new())]);
        commit(docker, &container, archive, &name, of_no_run).await?;
    }
    Ok((name, found.config.unwrap_or_default()))
}

/// `base` with copies of what the engine cannot mount. It belongs to this run, and goes with it.
pub(super) async fn with_copies(docker: &Docker, base: &str, shares: &[Share], labels: &Labels) -> Outcome<String> {
    static COPIES: AtomicU64 = AtomicU64::new(0);
    let mut archive = Builder::new(tempfile::tempfile()?);
    for share in shares {
        let mut entries = Vec::new();
        folder::visit(&share.source, |path, meta| entries.push((path.to_owned(), meta.clone())));
        for (path, meta) in entries {
            let target: PathBuf = relative(&share.target).iter().chain(path.strip_prefix(&share.source)?).collect();
            // Workers may run as another user than the owner.
            let mode = if meta.mode() & 0o100 == 0 { 0o644 } else { 0o755 };
            if meta.is_symlink() {
                archive.append_link(&mut header(EntryType::Symlink, mode, 0), target, fs::read_link(path)?)?;
            } else if meta.is_dir() {
                archive.append_data(&mut header(EntryType::Directory, mode, 0), target, io::empty())?;
            } else if meta.is_file() {
                let mut header = header(EntryType::Regular, mode, meta.len());
                // Runtimes check their compiled caches against this.
                header.set_mtime(meta.mtime().try_into().unwrap_or_default());
                archive.append_data(&mut header, target, File::open(path)?)?;
            }
        }
    }
    let name = format!("{REPOSITORY}:{}-{}", labels[RUN_LABEL], COPIES.fetch_add(1, Ordering::Relaxed));
    commit(docker, &workbench(docker, base, labels).await?, archive, &name, labels.clone()).await?;
    Ok(name)
}

async fn inspect(docker: &Docker, image: &str) -> Result<ImageInspect, bollard::errors::Error> {
    docker.inspect_image(image, None::<InspectImageOptions>).await
}

/// A container that is never started: only its files are used.
async fn workbench(docker: &Docker, image: &str, labels: &Labels) -> Outcome<String> {
    let body = ContainerCreateBody {
        image: Some(image.into()),
        cmd: Some(vec!["none".into()]),
        labels: Some(labels.clone()),
        ..Default::default()
    };
    Ok(docker.create_container(None, body).await?.id)
}

async fn commit(docker: &Docker, container: &str, archive: Builder<File>, name: &str, labels: Labels) -> Outcome<()> {
    let mut file = archive.into_inner()?;
    file.rewind()?;
    let chunks = std::iter::from_fn(move || {
        let mut chunk = Vec::new();
        let read = (&file).take(1 << 20).read_to_end(&mut chunk);
        read.map(|count| (count > 0).then(|| Bytes::from(chunk))).transpose()
    });
    let options = UploadToContainerOptions { path: "/".into(), ..Default::default() };
    docker.upload_to_container(container, Some(options), bollard::body_try_stream(stream::iter(chunks))).await?;
    let options =
        CommitContainerOptions { container: Some(container.into()), repo: Some(name.into()), ..Default::default() };
    docker.commit_container(options, ContainerConfig { labels: Some(labels), ..Default::default() }).await?;
    engine::remove_container(docker, container).await;
    Ok(())
}

/// The native programs in an exported file system that are not allowed. Scripts cannot run without one of them.
fn forbidden_programs(content: File, allowed: &[PathBuf]) -> Outcome<BTreeSet<PathBuf>> {
    let (mut programs, mut links) = (BTreeSet::new(), BTreeMap::new());
    for entry in tar::Archive::new(content).entries_with_seek()? {
        let mut entry = entry?;
        let path = Path::new("/").join(entry.path()?);
        let target = entry.link_name()?.map(|target| target.into_owned());
        let mut magic = [0; 4];
        let is_program = match (entry.header().entry_type(), target) {
            (EntryType::Symlink, Some(target)) => {
                links.insert(path, target);
                continue;
            }
            (EntryType::Link, Some(target)) => programs.contains(&Path::new("/").join(target)),
            _ => entry.header().mode()? & 0o111 != 0 && entry.read_exact(&mut magic).is_ok() && &magic == b"\x7fELF",
        };
        if is_program && !is_native_library(&path.to_string_lossy()) {
            programs.insert(path);
        }
    }
    // A bare name allows the program of that name wherever the image keeps it.
    let is_named = |path: &&PathBuf| allowed.iter().any(|name| path.file_name() == Some(name.as_os_str()));
    let named = programs.iter().chain(links.keys()).filter(is_named).chain(allowed);
    let kept: BTreeSet<_> = named.map(|path| view::resolve(path, |link| links.get(link).cloned())).collect();
    Ok(&programs - &kept)
}

fn with_identity<W: Write>(writer: W, uid: u32) -> io::Result<Builder<W>> {
    let mut archive = Builder::new(writer);
    for (path, text) in identity_files(uid) {
        archive.append_data(&mut header(EntryType::Regular, 0o644, text.len() as u64), path, text.as_bytes())?;
    }
    Ok(archive)
}

fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header
}

fn relative(path: &Path) -> &Path {
    path.strip_prefix("/").unwrap_or(path)
}

fn cached_name(content: &[u8]) -> String {
    format!("{REPOSITORY}:{}", &blake3::hash(content).to_hex()[..16])
}

/// Without a tag or a digest, the engine would pull every tag of the repository.
fn with_tag(image: &str) -> String {
    let has_tag = image.rsplit('/').next().is_some_and(|name| name.contains(':'));
    if has_tag { image.into() } else { format!("{image}:latest") }
}

#[cfg(test)]
mod tests {
    use super::with_tag;

    #[test]
    fn only_one_tag_is_pulled() {
        assert_eq!(with_tag("registry:5000/app"), "registry:5000/app:latest");
        assert_eq!(with_tag("app:3"), "app:3");
        assert_eq!(with_tag("app@sha256:00"), "app@sha256:00");
    }
}

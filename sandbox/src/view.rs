//! The part of the host's file system that a policy shows.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Permissions};
use std::io::Read;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{Policy, SandboxError, role};

/// Libraries and their public data. No folder of programs, and of /etc only what holds no secret.
#[rustfmt::skip]
const SYSTEM: &[&str] = &[
    "/usr/lib", "/usr/lib64", "/usr/share", "/usr/local/lib", "/usr/local/lib64", "/usr/local/share", "/lib", "/lib64",
    "/etc/ld.so.cache", "/etc/alternatives", "/etc/localtime", "/etc/os-release", "/etc/mime.types", "/etc/protocols",
    "/etc/services", "/etc/ssl/certs", "/etc/ssl/openssl.cnf", "/etc/pki/tls/certs", "/etc/pki/ca-trust",
    "/etc/crypto-policies",
];
/// A runtime from the system names one of these as its home. SYSTEM has what it needs, without /usr/src/app.
const SYSTEM_PREFIXES: &[&str] = &["/", "/usr", "/usr/local"];
const MOST_LINKS: u32 = 40;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct View {
    /// Real paths of files and folders, none inside another.
    pub mounts: BTreeSet<PathBuf>,
    /// Which mounts hold the system's libraries.
    #[serde(skip)]
    pub system: BTreeSet<PathBuf>,
    /// The links outside the mounts that lead to them, and what each holds.
    pub links: BTreeMap<PathBuf, PathBuf>,
    /// Real paths of the allowed programs and their dynamic loaders.
    pub executable: BTreeSet<PathBuf>,
}

impl View {
    /// Everything that a worker needs from this host.
    pub fn of_host(policy: &Policy) -> Result<Self, SandboxError> {
        let mut view = Self::default();
        for path in SYSTEM.iter().map(Path::new).filter(|path| path.exists()) {
            view.show(path)?;
        }
        // A container's launcher is this executable.
        if let Some(loader) = loader_of(Path::new(role::EXECUTABLE)) {
            view.show(&loader)?;
        }
        view.system = view.mounts.clone();
        for program in &policy.programs {
            view.allow(program)?;
        }
        view.with_files_of(policy)
    }

    /// Only the snapshot and the readable paths, for an image that brings its own system.
    pub fn of_files(policy: &Policy) -> Result<Self, SandboxError> {
        Self::default().with_files_of(policy)
    }

    fn with_files_of(mut self, policy: &Policy) -> Result<Self, SandboxError> {
        let snapshot = &policy.snapshot;
        self.show(snapshot.top())?;
        for path in &policy.readable {
            let real = path.canonicalize().map_err(SandboxError::file("read", path))?;
            if !SYSTEM_PREFIXES.iter().any(|prefix| real == Path::new(prefix)) {
                self.show(path)?;
            }
        }
        if let Some(mount) = self.mounts.iter().find(|mount| snapshot.project().starts_with(mount))
            && !snapshot.hidden().is_empty()
        {
            return Err(SandboxError::ExposesProject(mount.clone()));
        }
        for program in policy.programs.iter().filter(|program| program.starts_with(snapshot.root())) {
            fs::set_permissions(program, Permissions::from_mode(0o755))
                .map_err(SandboxError::file("allow", program))?;
        }
        let all = self.mounts.clone();
        let covered = |path: &Path| path.ancestors().skip(1).any(|parent| all.contains(parent));
        self.mounts.retain(|path| !covered(path));
        self.links.retain(|path, _| !covered(path));
        Ok(self)
    }

    fn allow(&mut self, program: &Path) -> Result<(), SandboxError> {
        let real = self.show(program)?;
        if let Some(loader) = loader_of(&real).filter(|loader| loader.exists()) {
            let loader = self.show(&loader)?;
            self.executable.insert(loader);
        }
        for file in settings_of(&real) {
            self.show(&file)?;
        }
        self.executable.insert(real);
        Ok(())
    }

    /// Only the system's libraries and what is below `folder`.
    pub fn system_and(&self, folder: &Path) -> Self {
        let is_kept = |path: &PathBuf| path.starts_with(folder) || path.ancestors().any(|up| self.system.contains(up));
        let mut view = self.clone();
        view.mounts.retain(is_kept);
        view.executable.retain(is_kept);
        view
    }

    /// Makes `path` work in the sandbox as it does on the host, and returns where it leads.
    fn show(&mut self, path: &Path) -> Result<PathBuf, SandboxError> {
        let absolute = fs::metadata(path).and(std::path::absolute(path)).map_err(SandboxError::file("read", path))?;
        let real = resolve(&absolute, |link| {
            let target = fs::read_link(link).ok()?;
            self.links.insert(link.to_owned(), target.clone());
            Some(target)
        });
        self.mounts.insert(real.clone());
        Ok(real)
    }
}

/// Debian moves a runtime's settings to /etc, and leaves links in /usr/lib/NAME. These are the public ones.
fn settings_of(program: &Path) -> Vec<PathBuf> {
    let library = program.strip_prefix("/usr/bin").map(|name| Path::new("/usr/lib").join(name));
    let is_public = |path: &PathBuf| fs::metadata(path).is_ok_and(|meta| meta.is_file() && meta.mode() & 0o004 != 0);
    (library.into_iter().flat_map(fs::read_dir).flatten().flatten())
        .filter_map(|entry| fs::read_link(entry.path()).ok())
        .filter(|target| target.starts_with("/etc") && is_public(target))
        .collect()
}

/// Follows the links in an absolute path, in whichever file system `read_link` describes.
pub(crate) fn resolve(path: &Path, mut read_link: impl FnMut(&Path) -> Option<PathBuf>) -> PathBuf {
    let (mut real, mut rest, mut followed) = (PathBuf::from("/"), path.to_owned(), 0);
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else { return real };
        let mut next = parts.as_path().to_owned();
        match part {
            Component::CurDir => {}
            Component::ParentDir => drop(real.pop()),
            _ => real.push(part),
        }
        if let Some(target) = read_link(&real).filter(|_| followed < MOST_LINKS) {
            followed += 1;
            real.pop();
            next = target.join(next);
        }
        rest = next;
    }
}

/// The dynamic loader that a 64-bit little-endian ELF program names. The kernel executes it too.
fn loader_of(program: &Path) -> Option<PathBuf> {
    const PT_INTERP: u64 = 3;
    let mut file = fs::File::open(program).ok()?;
    let mut magic = [0; 6];
    file.read_exact(&mut magic).ok().filter(|()| &magic == b"\x7fELF\x02\x01")?;
    let number = |at: u64, width: usize| {
        let mut bytes = [0; 8];
        file.read_exact_at(&mut bytes[..width], at).ok().map(|()| u64::from_le_bytes(bytes))
    };
    let (table, entry_size, entries) = (number(32, 8)?, number(54, 2)?, number(56, 2)?);
    let mut headers = (0..entries).filter_map(|index| table.checked_add(index * entry_size));
    let header = headers.find(|&header| number(header, 4) == Some(PT_INTERP))?;
    let mut name = vec![0; number(header + 32, 8)?.min(4096) as usize];
    file.read_exact_at(&mut name, number(header + 8, 8)?).ok()?;
    Some(std::ffi::CStr::from_bytes_until_nul(&name).ok()?.to_str().ok()?.into())
}

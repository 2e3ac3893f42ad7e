//! An environment that was made on macOS or Windows, and its Linux twin in the cache. The first is only read.
//!
//! The twin has the same versions: Linux wheels for the native packages, and links to the rest. What only Linux
//! requires is added, at the version in the lock file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, Linux, usage};

use super::installer::{self, Wheels};
use super::packages::Distribution;
use super::requirement::{self, Requirement};
use super::upgrade::{Draft, link, unwritable};
use super::{Environment, configured, folder_of, locate, minor_version, real, sites_under};

/// Where macOS keeps interpreters.
const HOMES: [&str; 6] =
    ["/opt/homebrew/", "/usr/local/Cellar/", "/usr/local/opt/", "/Library/", "/Applications/", "/Users/"];
/// In a twin: the packages that it has no Linux wheel of.
const LACKING: &str = "lacking.txt";

/// Any environment, read as files.
struct Original {
    folder: PathBuf,
    sites: Vec<PathBuf>,
    minor: Option<(u32, u32)>,
}

impl Environment {
    /// As [`Self::within`], but one that was made for another system gives way to its twin.
    pub fn for_linux(top: &Path, project: &Path, named: Option<&Path>, linux: &Linux) -> Result<Self, LangError> {
        let (top, project, in_image) = (real(top), real(project), linux.image.is_some());
        let Some(original) = Original::find(&top, &project, named).filter(|it| it.is_foreign(in_image)) else {
            return Self::within(&top, &project, named, in_image);
        };
        let host = Self { project: top.clone(), ..original.interpreter(&top, &project, in_image)? };
        let own = host.version.as_deref().and_then(minor_version);
        let tagged = |image: &str| minor_version(image.rsplit_once("python:")?.1.split(['-', '@']).next()?);
        let minor = linux.image.and_then(|image| tagged(image).or(original.minor)).or(own).unwrap_or(super::OLDEST);
        let shown = original.folder.display();
        if let Some((a, b)) = original.minor.filter(|it| *it != minor) {
            (linux.say)(&format!("`{shown}` is for Python {a}.{b}, and runs under {}.{}", minor.0, minor.1));
        }

        let wheels = Wheels { minor, is_musl: linux.is_musl(), is_for_host: !in_image };
        let locked = requirement::locked(&top, &project);
        let listing: Vec<_> = original.sites.iter().flat_map(|site| entries(site)).collect();
        let key = blake3::hash(format!("{:?}", (&host.interpreter, &wheels, listing, &locked)).as_bytes()).to_hex();
        let cache = linux.folder()?;
        let twin = cache.join(format!("linux-{}", &key[..12]));
        if !twin.is_dir() {
            (linux.say)(&format!("`{shown}` was made for another system: fetching its native packages for Linux"));
            let draft = Draft::within(&cache);
            original.copy(&host, &wheels, &locked, &draft.0)?;
            draft.keep_as(&twin)?;
        }
        if let Some(lacking) = fs::read_to_string(twin.join(LACKING)).ok().filter(|it| !it.is_empty()) {
            (linux.say)(&format!(
                "there is no Linux wheel of {lacking}, so its native code cannot be imported; \
                 to build it, make an environment on Linux and name that with `--env`"
            ));
        }
        let mut environment = Self::within(&top, &project, Some(&twin), in_image)?;
        environment.prefixes.extend(original.sites);
        Ok(Self { origin: "the Linux twin of the environment", ..environment })
    }

    /// The official image that fits the project's environment.
    pub fn image(top: &Path, project: &Path, named: Option<&Path>) -> String {
        let minor = Original::find(top, project, named).and_then(|it| it.minor);
        match minor.or_else(|| minor_version(&crate::install::version(project))) {
            Some((major, minor)) => format!("python:{major}.{minor}-slim"),
            None => "python:3-slim".to_owned(),
        }
    }
}

impl Original {
    fn find(top: &Path, project: &Path, named: Option<&Path>) -> Option<Self> {
        let folder = folder_of(&named.map(Path::to_owned).or_else(|| Some(locate::environment(top, project)?.0))?);
        let mut sites = sites_under(&folder, None);
        sites.extend(Some(folder.join("Lib/site-packages")).filter(|site| site.is_dir()));
        let version = ["version_info", "version"].iter().find_map(|key| configured(&folder, key));
        let of_site = |site: &PathBuf| minor_version(file_name(site.parent()?).strip_prefix("python")?);
        let minor = version.as_deref().and_then(minor_version).or_else(|| sites.iter().find_map(of_site));
        Some(Self { folder, sites, minor })
    }

    /// An image brings its own interpreter, so there only the packages matter.
    fn is_foreign(&self, in_image: bool) -> bool {
        let is_from_mac =
            || configured(&self.folder, "home").is_some_and(|it| HOMES.iter().any(|at| it.starts_with(at)));
        !self.folder.join("bin/python").is_file()
            && (self.folder.join("Scripts").is_dir() || !in_image && is_from_mac())
            || self.sites.iter().flat_map(|site| entries(site)).any(|it| is_for_another_system(&it))
    }

    /// One that runs here, of the same version if there is one.
    fn interpreter(&self, top: &Path, project: &Path, in_image: bool) -> Result<Environment, LangError> {
        let own = Some(real(&self.folder.join("bin/python3"))).filter(|it| in_image && !it.starts_with(top));
        let same = self.minor.and_then(|(major, minor)| installer::program(&format!("python{major}.{minor}"), top));
        let same = same.filter(|it| !it.parent().is_some_and(|folder| folder.ends_with("shims")));
        let any = locate::on_path(project).filter(|it| !real(it).starts_with(top));
        [own, same, any].iter().flatten().find_map(|it| Environment::installation(it).ok()).ok_or_else(|| {
            let message =
                format!("`{}` was made for another system, and this one has no Python", self.folder.display());
            usage(message, "install Python 3.9 or later here, and ecg makes a Linux twin of the environment")
        })
    }

    fn copy(
        &self,
        host: &Environment,
        wheels: &Wheels,
        locked: &BTreeMap<String, String>,
        twin: &Path,
    ) -> Result<(), LangError> {
        let (major, minor) = wheels.minor;
        let site = twin.join(format!("lib/python{major}.{minor}/site-packages"));
        let version = if wheels.is_for_host { host.version.clone() } else { Some(format!("{major}.{minor}")) };
        Environment { version, ..host.clone() }.outline(twin, &site, &[]).map_err(unwritable)?;

        let installed = Distribution::all(&self.sites);
        let mut known: BTreeSet<_> = installed.iter().map(|it| it.name.clone()).collect();
        let mut unmet = |requirements: Vec<Requirement>| -> Vec<String> {
            let new = requirements.into_iter().filter(|it| it.holds(wheels.minor) && known.insert(it.name.clone()));
            new.map(|it| format!("{}{}", it.name, locked.get(&it.name).unwrap_or(&it.versions))).collect()
        };
        let (mut wanted, mut lacking) = (Vec::new(), Vec::new());
        for native in installed.iter().filter(|it| is_for_another_system(&it.folder)) {
            let pin = format!("{}=={}", native.name, native.version);
            // The index may have a stranger's package by the name of one that came from a folder or an address.
            let is_indexed = !native.folder.join("direct_url.json").exists() && Requirement::parse(&pin).is_some();
            if is_indexed { &mut wanted } else { &mut lacking }.push(pin);
        }
        wanted.extend(unmet(installed.iter().flat_map(Requirement::of).filter(|it| it.depends_on_system()).collect()));

        let (fetched, mut pending) = (twin.join("fetched"), Vec::from_iter((!wanted.is_empty()).then_some(wanted)));
        let uv_made_it = configured(&self.folder, "uv").is_some();
        while let Some(batch) = pending.pop() {
            if installer::unpack(host, uv_made_it, wheels, &batch, &fetched)? {
                let arrived = Distribution::all(std::slice::from_ref(&fetched));
                let further = unmet(arrived.iter().flat_map(Requirement::of).collect());
                pending.extend((!further.is_empty()).then_some(further));
                merge(&fetched, &site).and_then(|()| fs::remove_dir_all(&fetched)).map_err(unwritable)?;
            } else if batch.len() == 1 {
                lacking.extend(batch);
            } else {
                pending.extend(batch.chunks(batch.len().div_ceil(2)).map(<[_]>::to_vec));
            }
        }

        let arrived = Distribution::all(std::slice::from_ref(&site));
        let replaced = installed.iter().filter(|old| arrived.iter().any(|new| new.name == old.name));
        let replaced = replaced.flat_map(Distribution::paths).collect();
        self.sites.iter().try_for_each(|from| link(from, &site, Path::new(""), &replaced)).map_err(unwritable)?;
        lacking.sort();
        fs::write(twin.join(LACKING), lacking.join(", ")).map_err(unwritable)
    }
}

/// By the tags in a metadata folder.
fn is_for_another_system(folder: &Path) -> bool {
    let wheel = fs::read_to_string(folder.join("WHEEL")).unwrap_or_default();
    let mut systems = wheel.lines().filter_map(|line| line.strip_prefix("Tag:")?.rsplit('-').next()).peekable();
    systems.peek().is_some() && systems.all(|system| system.starts_with("macosx") || system.starts_with("win"))
}

/// Packages may share a folder, and installers do not add to one in a `--target`.
fn merge(from: &Path, to: &Path) -> io::Result<()> {
    entries(from).iter().try_for_each(|entry| {
        let place = to.join(entry.file_name().unwrap_or_default());
        if place.is_dir() { merge(entry, &place) } else { fs::rename(entry, place) }
    })
}

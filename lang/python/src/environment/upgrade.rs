//! A second environment with one package at another version. The first is only read.
//!
//! The installer sees a virtual environment that holds nothing but the first one's metadata, so it fetches only what
//! must change, and there is no package code for its interpreter to run. The rest is linked in afterwards.

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{fs, io};

use ecg_evidence::nearest;
use ecg_lang::paths::{entries, file_name};

use super::packages::{Distribution, normal};
use super::{Environment, installer, minor_version, prefix_of, real};
use ecg_lang::{LangError, usage};

/// In the metadata folder of a package that is not really there.
const STUB: &str = "STUB";

impl Environment {
    /// Whether any version of `NAME@VERSION` is installed.
    pub fn has(&self, wanted: &str) -> bool {
        parse(wanted).is_ok_and(|(name, _)| self.distributions().iter().any(|it| it.name == name))
    }

    /// `wanted` is `NAME@VERSION`. `starting` is called if it has to be fetched, and is not yet in `cache`.
    pub fn upgraded(&self, wanted: &str, cache: &Path, starting: impl FnOnce()) -> Result<Self, LangError> {
        let (name, version) = parse(wanted)?;
        let Some((major, minor)) = self.version.as_deref().and_then(minor_version) else {
            let hint = "make the second environment yourself, and compare with `--base-env OLD --env NEW`";
            return Err(usage("`--upgrade` cannot tell which wheels fit this environment's Python".to_owned(), hint));
        };
        let installed = self.distributions();
        let Some(current) = installed.iter().find(|it| it.name == name) else {
            let hint = match nearest(&name, installed.iter().map(|it| it.name.as_str())) {
                Some(near) => format!("did you mean `{near}`?"),
                None => "give the name that it is installed by; `--env DIR` names the environment".to_owned(),
            };
            return Err(usage(format!("`{name}` is not installed, so there is nothing to upgrade"), hint));
        };
        let unchanged = || usage(format!("{name} {} is installed already", current.version), "name another version");
        if current.version == version {
            return Err(unchanged());
        }

        let listing: Vec<_> = self.sites.iter().flat_map(|site| entries(site)).collect();
        let key = blake3::hash(format!("{:?}", (real(&self.interpreter), &self.version, listing)).as_bytes()).to_hex();
        let folder = cache.join(format!("{name}-{version}-{}", &key[..12]));
        if !folder.is_dir() {
            starting();
            let draft = Draft::within(cache);
            let threading = if file_name(&real(&self.interpreter)).ends_with('t') { "t" } else { "" };
            let site = draft.0.join(format!("lib/python{major}.{minor}{threading}/site-packages"));
            self.outline(&draft.0, &site, &installed).map_err(unwritable)?;
            installer::install(self, &draft.0, &name, version)?;
            if stub(&site, current).join(STUB).exists() {
                return Err(unchanged());
            }
            self.fill(&site, &installed).map_err(unwritable)?;
            draft.keep_as(&folder)?;
        }
        let mut upgraded = Self::find(&self.project, Some(&folder), false)?;
        upgraded.prefixes.extend(self.prefixes.iter().chain(&self.sites).cloned());
        Ok(Self { origin: "--upgrade", ..upgraded })
    }

    /// A value in its pyvenv.cfg.
    pub(super) fn configured(&self, key: &str) -> Option<String> {
        super::configured(prefix_of(&self.interpreter), key)
    }

    pub(super) fn outline(&self, folder: &Path, site: &Path, installed: &[Distribution]) -> io::Result<()> {
        let _ = fs::remove_dir_all(folder);
        let (program, version) = (real(&self.interpreter), self.version.as_deref().unwrap_or_default());
        let home = self.configured("home").map_or_else(|| prefix_of(&program).join("bin"), PathBuf::from);
        fs::create_dir_all(site)?;
        fs::create_dir_all(folder.join("bin"))?;
        symlink("lib", folder.join("lib64"))?;
        ["bin/python", "bin/python3"].iter().try_for_each(|name| symlink(&program, folder.join(name)))?;
        let config = format!("home = {}\ninclude-system-site-packages = false\nversion = {version}\n", home.display());
        fs::write(folder.join("pyvenv.cfg"), config)?;
        if let Ok(settings) = fs::read(prefix_of(&self.interpreter).join("pip.conf")) {
            fs::write(folder.join("pip.conf"), settings)?;
        }
        for distribution in installed {
            let stub = stub(site, distribution);
            let record = ["METADATA", "RECORD", STUB].map(|file| format!("{}/{file},,\n", file_name(&stub))).concat();
            fs::create_dir_all(&stub)?;
            for (file, text) in [("METADATA", distribution.metadata.as_str()), ("RECORD", &record), (STUB, "")] {
                fs::write(stub.join(file), text)?;
            }
        }
        Ok(())
    }

    /// Links in all that the installer did not replace.
    fn fill(&self, site: &Path, installed: &[Distribution]) -> io::Result<()> {
        let mut replaced = BTreeSet::new();
        for distribution in installed {
            let stub = stub(site, distribution);
            if stub.join(STUB).exists() {
                fs::remove_dir_all(stub)?;
            } else {
                replaced.extend(distribution.paths());
            }
        }
        self.sites.iter().try_for_each(|from| link(from, site, Path::new(""), &replaced))
    }
}

pub(super) fn link(from: &Path, site: &Path, within: &Path, replaced: &BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in entries(&from.join(within)) {
        let relative = within.join(entry.file_name().unwrap_or_default());
        let place = site.join(&relative);
        if replaced.contains(&relative) || file_name(&entry) == "__pycache__" || place.is_symlink() {
            continue;
        }
        let is_shared = replaced.range(relative.clone()..).next().is_some_and(|it| it.starts_with(&relative));
        if entry.is_dir() && (is_shared || place.is_dir()) {
            link(from, site, &relative, replaced)?;
        } else if !place.exists() {
            fs::create_dir_all(site.join(within))?;
            symlink(&entry, place)?;
        }
    }
    Ok(())
}

fn stub(site: &Path, Distribution { name, version, .. }: &Distribution) -> PathBuf {
    site.join(format!("{}-{}.dist-info", name.replace(['-', '/'], "_"), version.replace(['-', '/'], "_")))
}

/// Nothing passes that an installer could take for an option, a path or an address.
fn parse(wanted: &str) -> Result<(String, &str), LangError> {
    let is_word = |text: &str, marks: &str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|letter| letter.is_ascii_alphanumeric() || marks.contains(letter))
    };
    let is_numbered = |version: &str| version.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    match wanted.split_once('@').or_else(|| wanted.split_once("==")) {
        Some((name, version)) if is_word(name, "-_.") && is_word(version, "-_.+!") && is_numbered(version) => {
            Ok((normal(name), version))
        }
        _ => Err(usage(format!("`{wanted}` is not a package and a version"), "write it as `--upgrade semver@3.0.2`")),
    }
}

/// A folder that goes unless it was renamed.
pub(super) struct Draft(pub PathBuf);

impl Draft {
    pub fn within(cache: &Path) -> Self {
        Self(cache.join(format!("draft-{}", std::process::id())))
    }

    /// Another run may have made the same one meanwhile.
    pub fn keep_as(self, folder: &Path) -> Result<(), LangError> {
        fs::rename(&self.0, folder).or_else(|it| folder.is_dir().then_some(()).ok_or(it)).map_err(unwritable)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}

pub(super) fn unwritable(error: io::Error) -> LangError {
    usage(format!("cannot write an environment in the cache: {error}"), "check the space and the rights in `.ecg`")
}

//! The interpreter and the installed packages, found without running project or package code.

mod editable;
mod foreign;
mod installer;
mod locate;
mod packages;
mod requirement;
mod upgrade;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, Needs};

const OLDEST: (u32, u32) = (3, 9);

#[derive(Clone, Debug)]
pub struct Environment {
    pub(super) interpreter: PathBuf,
    /// Unknown when the interpreter is an image's.
    pub(super) version: Option<String>,
    /// The folders that packages are installed in.
    pub(super) sites: Vec<PathBuf>,
    /// The folders that editable installs import from.
    pub(super) editable: Vec<PathBuf>,
    /// What led to this environment, for people.
    pub(super) origin: &'static str,
    pub(super) in_image: bool,
    /// The virtual environment, and the installation under it.
    prefixes: Vec<PathBuf>,
    user_base: Option<PathBuf>,
    /// What the snapshot holds.
    project: PathBuf,
}

impl Environment {
    /// With `in_image`, the interpreter is the image's `python3`, and only a virtual environment's packages
    /// come from this machine.
    pub fn find(project: &Path, named: Option<&Path>, in_image: bool) -> Result<Self, LangError> {
        Self::within(project, project, named, in_image)
    }

    /// That of one package in a workspace.
    pub fn within(workspace: &Path, project: &Path, named: Option<&Path>, in_image: bool) -> Result<Self, LangError> {
        let (workspace, project) = (real(workspace), real(project));
        let found = match named {
            Some(path) => Some((path.to_owned(), "--env")),
            None => locate::environment(&workspace, &project),
        };
        let mut environment = match found {
            Some((path, origin)) => Self { origin, ..Self::at(&path, in_image)? },
            None if in_image => Self::bare("the image"),
            None => Self::installation(&locate::on_path(&project).ok_or_else(no_python)?)?,
        };
        if in_image {
            environment = Self { sites: environment.sites, in_image, ..Self::bare("the image") };
        }
        environment.sites.retain(|site| site.is_dir());
        environment.editable = environment.sites.iter().flat_map(|site| editable::folders(site)).collect();
        environment.project = workspace;
        environment.check_version()?;
        Ok(environment)
    }

    pub fn needs(&self) -> Needs {
        let mut readable: Vec<PathBuf> = self.prefixes.iter().flat_map(|prefix| self.mounts(prefix)).collect();
        readable.extend(self.sites.iter().cloned());
        let outside = self.editable.iter().filter(|folder| !folder.starts_with(&self.project));
        readable.extend(outside.flat_map(|folder| editable::packages(folder)));
        readable.retain(|path| path.exists() && !self.project.starts_with(real(path)));
        readable.sort();
        readable.dedup_by(|inner, outer| inner.starts_with(outer) && !inner.is_symlink());

        let mut programs = vec![self.interpreter.clone(), real(&self.interpreter)];
        programs.dedup();
        let mut variables = BTreeMap::new();
        if let Some(base) = &self.user_base {
            variables.insert("PYTHONUSERBASE".to_owned(), base.display().to_string());
        }
        Needs { readable, programs, variables, ..Needs::default() }
    }

    /// A prefix that holds the project, or is someone's home, holds their secrets too.
    fn mounts(&self, prefix: &Path) -> Vec<PathBuf> {
        let personal = std::env::home_dir().is_some_and(|home| prefix == home || prefix == home.join(".local"));
        if personal || self.project.starts_with(real(prefix)) {
            ["bin", "lib", "lib64", "pyvenv.cfg"].map(|part| prefix.join(part)).into()
        } else {
            vec![prefix.to_owned()]
        }
    }

    fn bare(origin: &'static str) -> Self {
        Self {
            interpreter: "python3".into(),
            version: None,
            sites: Vec::new(),
            editable: Vec::new(),
            origin,
            in_image: false,
            prefixes: Vec::new(),
            user_base: None,
            project: PathBuf::new(),
        }
    }

    /// An environment's folder, or the interpreter in one.
    fn at(path: &Path, in_image: bool) -> Result<Self, LangError> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let folder = folder_of(&path);
        let interpreter =
            ["bin/python3", "bin/python"].map(|name| folder.join(name)).into_iter().find(|file| file.is_file());
        match (folder.join("pyvenv.cfg").is_file(), interpreter) {
            (true, Some(interpreter)) => Ok(Self::virtual_environment(folder, interpreter)),
            _ if in_image && folder.is_dir() => Ok(Self { sites: sites_under(&folder, None), ..Self::bare("") }),
            (true, None) => Err(LangError::Usage {
                message: format!("the virtual environment `{}` has no working bin/python", folder.display()),
                hint: Some("its interpreter may have been moved or removed: create the environment again".to_owned()),
            }),
            (false, _) if path.is_file() => Self::installation(&path),
            (false, Some(interpreter)) => Self::installation(&interpreter),
            (false, None) => Err(LangError::Usage {
                message: format!("`{}` is not a Python environment: it has no bin/python", path.display()),
                hint: Some("give `--env` the folder that `python3 -m venv`, uv, Poetry or conda made".to_owned()),
            }),
        }
    }

    fn virtual_environment(folder: PathBuf, interpreter: PathBuf) -> Self {
        let setting = |key| configured(&folder, key);
        let version = setting("version_info").or_else(|| setting("version"));
        let version = version.map(|text| text.split('.').take(3).collect::<Vec<_>>().join("."));
        let minor = version.as_deref().and_then(minor_version);
        let base = prefix_of(&real(&interpreter)).to_owned();
        let mut sites = sites_under(&folder, minor);
        if setting("include-system-site-packages").is_some_and(|it| it == "true") {
            sites.extend(sites_under(&base, minor));
        }
        // The interpreter is a link, and may pass through another name for the installation.
        let home = setting("home").and_then(|home| Path::new(&home).parent().map(Path::to_owned));
        let prefixes = [Some(folder), Some(base), home].into_iter().flatten().collect();
        Self { interpreter, version, sites, prefixes, ..Self::bare("") }
    }

    /// `-I -S` keeps out the current folder, `sitecustomize` and every `.pth` file.
    fn installation(program: &Path) -> Result<Self, LangError> {
        const ASK: &str = "import sys; print(sys.executable, sys.prefix, '%d.%d.%d' % sys.version_info[:3], sep='\\n')";
        let output = Command::new(program).args(["-I", "-S", "-c", ASK]).stdin(Stdio::null()).output();
        let unusable = |cause: &str| LangError::Usage {
            message: format!("`{}` does not run as Python 3.9 or later: {cause}", program.display()),
            hint: Some("name a working environment with `--env DIR`".to_owned()),
        };
        let output = output.map_err(|error| unusable(&error.to_string()))?;
        let answer = String::from_utf8_lossy(&output.stdout);
        let [executable, prefix, version] = answer.lines().collect::<Vec<_>>()[..] else {
            return Err(unusable(
                String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it gave no version"),
            ));
        };
        let (prefix, minor) = (real(Path::new(prefix)), minor_version(version));
        let mut sites = sites_under(&prefix, minor);
        let mut user_base = std::env::home_dir().map(|home| home.join(".local"));
        let user_sites = user_base.as_deref().map(|base| sites_under(base, minor)).unwrap_or_default();
        user_base = user_base.filter(|_| !user_sites.is_empty());
        sites.splice(0..0, user_sites);
        Ok(Self {
            interpreter: real(Path::new(executable)),
            version: Some(version.to_owned()),
            sites,
            prefixes: vec![prefix],
            user_base,
            ..Self::bare("PATH")
        })
    }

    fn check_version(&self) -> Result<(), LangError> {
        match &self.version {
            Some(version) if minor_version(version).is_some_and(|minor| minor < OLDEST) => Err(LangError::Usage {
                message: format!("`{}` is Python {version}, and ecg needs 3.9 or later", self.interpreter.display()),
                hint: Some("name a newer environment with `--env DIR`".to_owned()),
            }),
            _ => Ok(()),
        }
    }
}

fn no_python() -> LangError {
    LangError::Usage {
        message: "no Python was found: the project has no virtual environment, and python3 is not on PATH".to_owned(),
        hint: Some("install Python 3.9 or later, or name an environment with `--env DIR`".to_owned()),
    }
}

/// The package folders under a prefix, Debian's included.
fn sites_under(prefix: &Path, minor: Option<(u32, u32)>) -> Vec<PathBuf> {
    let wanted = minor.map(|(major, minor)| format!("{major}.{minor}"));
    let fits = |name: &str| {
        let version = name.trim_start_matches("python").trim_start_matches("pypy").trim_end_matches('t');
        version != name && wanted.as_ref().is_none_or(|wanted| version == wanted || version == "3")
    };
    let mut sites = Vec::new();
    for library in ["local/lib", "lib", "lib64"].iter().flat_map(|library| entries(&prefix.join(library))) {
        if fits(file_name(&library)) {
            for site in ["site-packages", "dist-packages"].map(|name| real(&library.join(name))) {
                if site.is_dir() && !sites.contains(&site) {
                    sites.push(site);
                }
            }
        }
    }
    sites
}

fn minor_version(version: &str) -> Option<(u32, u32)> {
    let mut parts = version.split('.').map(str::parse);
    Some((parts.next()?.ok()?, parts.next()?.ok()?))
}

/// An environment's real folder, from that or the interpreter in it.
fn folder_of(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    real(if path.is_file() { prefix_of(&path) } else { &path })
}

/// A value in a virtual environment's pyvenv.cfg.
fn configured(folder: &Path, key: &str) -> Option<String> {
    let config = fs::read_to_string(folder.join("pyvenv.cfg")).ok()?;
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    settings.find(|(name, _)| name.trim() == key).map(|(_, value)| value.trim().to_owned())
}

fn prefix_of(interpreter: &Path) -> &Path {
    interpreter.ancestors().nth(2).unwrap_or(interpreter)
}

pub(super) fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// The project's pyproject.toml. One that is missing or malformed is for its own tools to report.
pub(super) fn pyproject(folder: &Path) -> Option<toml::Value> {
    toml::from_str(&fs::read_to_string(folder.join("pyproject.toml")).ok()?).ok()
}

pub(super) fn setting<'a>(table: &'a toml::Value, dotted: &str) -> Option<&'a toml::Value> {
    dotted.split('.').try_fold(table, |table, key| table.get(key))
}

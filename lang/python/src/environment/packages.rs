//! The installed distributions, from their metadata alone.

use std::fs;
use std::path::{Path, PathBuf};

use super::Environment;
use ecg_lang::Package;
use ecg_lang::paths::{entries, file_name};

pub(super) struct Distribution {
    pub name: String,
    pub version: String,
    pub metadata: String,
    pub folder: PathBuf,
}

/// The one spelling of a name that installers compare.
pub(super) fn normal(name: &str) -> String {
    name.to_lowercase().split(['-', '_', '.']).filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-")
}

impl Distribution {
    /// Of two with one name, the one that an import finds.
    pub fn all(sites: &[PathBuf]) -> Vec<Self> {
        let mut all: Vec<_> = sites.iter().flat_map(|site| entries(site)).filter_map(Self::at).collect();
        all.sort_by(|a, b| a.name.cmp(&b.name));
        all.dedup_by(|later, first| later.name == first.name);
        all
    }

    fn at(folder: PathBuf) -> Option<Self> {
        let files = match file_name(&folder).rsplit_once('.')?.1 {
            "dist-info" => vec![folder.join("METADATA")],
            "egg-info" => vec![folder.join("PKG-INFO"), folder.clone()],
            _ => return None,
        };
        let metadata = String::from_utf8_lossy(&files.iter().find_map(|file| fs::read(file).ok())?).into_owned();
        let field = |key| Some(metadata.lines().find_map(|line| line.strip_prefix(key))?.trim().to_owned());
        Some(Self { name: normal(&field("Name:")?), version: field("Version:")?, metadata, folder })
    }

    /// What it put in its site, relative to that. Without a record, only the top names are known.
    pub fn files(&self) -> Vec<String> {
        let read = |name| fs::read_to_string(self.folder.join(name));
        match read("RECORD") {
            Ok(record) => {
                let paths = record.lines().filter_map(|line| line.rsplitn(3, ',').nth(2));
                paths.map(|path| path.trim_matches('"').to_owned()).filter(|path| !path.starts_with("..")).collect()
            }
            Err(_) => {
                let tops = read("top_level.txt").unwrap_or_default();
                tops.lines().flat_map(|top| [top.to_owned(), format!("{top}.py")]).collect()
            }
        }
    }

    /// Its files and its metadata folder.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files().into_iter().map(PathBuf::from).chain([file_name(&self.folder).into()])
    }

    /// Its outermost public modules. In a namespace that it shares, those are its own packages there.
    fn modules(&self) -> Vec<String> {
        let site = self.folder.parent().unwrap_or(Path::new(""));
        let outermost = |file: &String| {
            let folders = file.match_indices('/').map(|(at, _)| &file[..at]).chain([file.as_str()]);
            let package = folders.into_iter().find(|folder| site.join(folder).join("__init__.py").is_file());
            Some(package.or(file.strip_suffix(".py").filter(|_| site.join(file).is_file()))?.replace('/', "."))
        };
        let mut modules: Vec<_> = self.files().iter().filter_map(outermost).collect();
        modules.retain(|module| !module.starts_with('_') && !matches!(module.as_str(), "test" | "tests"));
        modules.sort();
        modules.dedup();
        modules
    }
}

impl Environment {
    pub(super) fn distributions(&self) -> Vec<Distribution> {
        Distribution::all(&self.sites)
    }

    pub(crate) fn packages(&self) -> Vec<Package> {
        let package = |it: Distribution| Package { modules: it.modules(), name: it.name, version: it.version };
        self.distributions().into_iter().map(package).collect()
    }
}

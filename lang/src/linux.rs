//! The sandbox is always Linux, whichever system installed the project's packages.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::LangError;

/// The system that packages must fit, and the means to make an environment for it.
pub struct Linux<'a> {
    /// Without one, it is this machine.
    pub image: Option<&'a str>,
    /// Makes a folder in the project's cache.
    pub cache: &'a dyn Fn() -> Option<PathBuf>,
    /// Tells the user.
    pub say: &'a dyn Fn(&str),
}

impl Linux<'_> {
    pub fn is_musl(&self) -> bool {
        self.image.map_or_else(|| Path::new("/etc/alpine-release").exists(), |image| image.contains("alpine"))
    }

    pub fn folder(&self) -> Result<PathBuf, LangError> {
        (self.cache)().ok_or_else(|| LangError::Usage {
            message: "the packages were not installed for Linux, and `.ecg/cache` cannot hold ones that are".to_owned(),
            hint: Some("check the space and the rights in `.ecg`".to_owned()),
        })
    }
}

/// Whether a file is native code for macOS or Windows.
pub fn is_foreign_binary(file: &Path) -> bool {
    let mut magic = [0; 4];
    File::open(file).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && matches!(magic, [0xcf, 0xfa, 0xed, 0xfe] | [0xca, 0xfe, 0xba, 0xbe] | [b'M', b'Z', ..])
}

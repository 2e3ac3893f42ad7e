//! The manifests that `init --kubernetes` writes.

use std::path::PathBuf;

pub fn draft() -> (PathBuf, String) {
    ("ecg-kubernetes.yaml".into(), include_str!("kubernetes.yaml").to_owned())
}

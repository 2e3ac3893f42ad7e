//! What a snapshot keeps and what it hides.

mod common;

use std::fs::{self, File};
use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;

use common::*;
use ecg_sandbox::Snapshot;

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.to_str().unwrap()).collect::<Vec<_>>().join(" ")
}

#[test]
fn secrets_history_and_caches_are_left_out() {
    let kept = ".env.example .gitignore app/_version.py app/credentials.py app/secrets.py ca.pem id_rsa.pub";
    let hidden = ".env .env.local .npmrc app/prod.env credentials.json id_ed25519 tls.key";
    let in_hidden = ".ecg/x .git/HEAD app/__pycache__/x build/CACHEDIR.TAG deps/x venv/pyvenv.cfg";
    let project = Project::with(&[("server.pem", "-----BEGIN PRIVATE KEY-----")]);
    [kept, hidden, in_hidden]
        .iter()
        .flat_map(|list| list.split(' '))
        .for_each(|path| project.write(path, "_version.py"));
    let _socket = UnixListener::bind(project.join("socket")).unwrap();

    let snapshot = Snapshot::take(project.path(), &[project.join("deps")]).unwrap();
    assert_eq!(names(snapshot.files()), kept);
    assert_eq!(
        names(snapshot.hidden()),
        ".ecg .env .env.local .git .npmrc app/__pycache__ app/prod.env build credentials.json deps id_ed25519 \
         server.pem socket tls.key venv"
    );
    assert!(snapshot.hidden().iter().all(|path| !snapshot.root().join(path).exists()));
}

#[test]
fn a_link_is_kept_only_if_its_target_is() {
    let (project, outside) = (Project::new(), Project::new());
    project.write("lib/code", "code");
    let links = [("file", project.join("app.txt")), ("folder", "lib".into()), ("out", outside.join("app.txt"))];
    let bad =
        ["secret", "history", "dangling", "loop"].into_iter().zip([".env", ".git", "none", "loop"].map(Into::into));
    links.into_iter().chain(bad).for_each(|(link, target)| symlink(target, project.join(link)).unwrap());

    let snapshot = Snapshot::take(project.path(), &[]).unwrap();
    project.write("app.txt", "edited later");
    assert_eq!(names(snapshot.hidden()), ".env .git dangling history loop out secret");
    assert_eq!(fs::read_to_string(snapshot.root().join("file")).unwrap(), "source");
    assert_eq!(fs::read_to_string(snapshot.root().join("folder/code")).unwrap(), "code");
}

#[test]
fn large_data_is_left_out_but_large_native_code_is_not() {
    let project = Project::with(&[]);
    for name in ["table.csv", "fast.abi3.so"] {
        File::create(project.join(name)).unwrap().set_len(17 * MIB).unwrap();
    }
    let snapshot = Snapshot::take(project.path(), &[]).unwrap();
    assert_eq!([names(snapshot.files()), names(snapshot.hidden())], ["fast.abi3.so", "table.csv"]);
}

#[test]
fn a_missing_project_is_named() {
    let missing = Project::with(&[]).join("none");
    let error = Snapshot::take(&missing, &[]).unwrap_err();
    assert_eq!(error.to_string(), format!("cannot read the project `{}`", missing.display()));
}

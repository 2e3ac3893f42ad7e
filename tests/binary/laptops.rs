//! Environments that were installed on macOS or Windows, and guards that will run there.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Command;

use base64::prelude::*;
use serde_json::json;
use sha2::{Digest, Sha512};

use crate::bases::{marking, publish, unpack};
use crate::harness::{Output, Project, files_in};
use crate::javascript_project::{install, use_registry};

const EXPLORE: &str = "explore --cases 5 --jobs 1 --json";
const FETCHING: &str = "fetching its native packages for Linux";
const FOREIGN: &str = "raise ImportError('this is for another system')\n";

fn assert_explored(project: &Project, target: &str) -> Output {
    let output = project.ecg(EXPLORE).exits(0);
    assert_eq!(output.target(target)["status"], "explored", "{}{}", output.stdout, output.stderr);
    output
}

fn a_virtual_environment_gets_a_twin(site: &str, programs: &str, tag: &str, natives: &[&str]) -> Output {
    let app = "import fast, plain\n\nassert fast.WATCHER == 2\n\ndef fee(n: int):\n    return n + plain.FEE\n";
    let lock = "[[package]]\nname = 'watcher'\nversion = '2.0'\n";
    let mut project = Project::with(&[("app.py", app), ("uv.lock", lock), (".venv/pyvenv.cfg", "version = 3.11.4\n")]);
    let (site, index) = (project.root().join(".venv").join(site), project.beside("index"));
    [&index, &project.root().join(".venv").join(programs)].iter().for_each(|it| fs::create_dir(it).unwrap());
    let requires = "Requires-Dist: watcher; sys_platform == 'linux'\nRequires-Dist: absent; os_name == 'nt'\n";
    unpack(&site, "plain", "1.0", "", &[("plain.py", "FEE = 1\n"), ("plain.pth", &marking(&project))]);
    for name in natives {
        unpack(&site, name, "1.0", requires, &[(&format!("{name}.py"), FOREIGN)]);
        fs::write(site.join(format!("{name}-1.0.dist-info/WHEEL")), format!("Tag: cp311-cp311-{tag}\r\n")).unwrap();
    }
    for (name, version, code) in [
        ("fast", "1.0", "from watcher import WATCHER\n"),
        ("fast", "2.0", FOREIGN),
        ("watcher", "2.0", "WATCHER = 2\n"),
        ("watcher", "3.0", "WATCHER = 3\n"),
    ] {
        let folder = project.beside(&format!("{name}-{version}"));
        unpack(&folder, name, version, "", &[(&format!("{name}.py"), code), ("mark.pth", &marking(&project))]);
        publish(&project, &folder, &format!("{name}-{version}-py3-none-any.whl"));
    }
    project.environment = project.root().join(".venv");
    let settings = [("PIP_FIND_LINKS", index.to_str().unwrap()), ("PIP_NO_INDEX", "1")];
    project.variables.extend(settings.map(|(name, value)| (name.to_owned(), value.to_owned())));

    let before = project.files(".venv");
    assert_explored(&project, "app:fee").says(FETCHING);
    assert!(!index.join("ran").exists(), "a package's code ran outside the sandbox");
    assert_eq!(project.files(".venv"), before);
    fs::remove_dir_all(index).unwrap();
    let again = assert_explored(&project, "app:fee");
    assert!(!again.stderr.contains(FETCHING));
    again
}

#[test]
fn a_virtual_environment_from_macos_gets_a_twin() {
    a_virtual_environment_gets_a_twin("lib/python3.11/site-packages", "bin", "macosx_11_0_arm64", &["fast"]);
}

#[test]
fn a_virtual_environment_from_windows_gets_a_twin() {
    a_virtual_environment_gets_a_twin("Lib/site-packages", "Scripts", "win_amd64", &["fast", "winonly"])
        .says("there is no Linux wheel of winonly==1.0, so");
}

#[test]
fn node_modules_from_macos_gets_a_twin() {
    let code = "const { twice } = require('fast');\nexports.four = () => twice(2);\n";
    let mut project = Project::with(&[("package.json", r#"{"dependencies": {"fast": "2"}}"#), ("index.js", code)]);
    project.environment = project.beside("none");
    let linux = format!("fast-linux-{}", if cfg!(target_arch = "aarch64") { "arm64" } else { "x64" });
    // As pnpm lays it out.
    let (store, shelf) = (project.root().join("node_modules"), "node_modules/.pnpm/fast@2.0.0/node_modules");
    let optional = json!({ "fast-darwin-arm64": "2.0.0", &linux: "2.0.0", format!("{linux}-musl"): "2.0.0" });
    for (path, text) in [
        ("fast/package.json", json!({ "name": "fast", "optionalDependencies": optional }).to_string()),
        ("fast/index.js", "module.exports = require(`fast-${process.platform}-${process.arch}`);\n".to_owned()),
        ("fast-darwin-arm64/package.json", json!({ "name": "fast-darwin-arm64", "os": ["darwin"] }).to_string()),
        ("built/build/Release/built.node", "MZ for Windows".to_owned()),
    ] {
        project.write(&format!("{shelf}/{path}"), &text);
    }
    symlink(".pnpm/fast@2.0.0/node_modules/fast", store.join("fast")).unwrap();

    let marker = project.beside("ran");
    let scripts = json!({ "postinstall": format!("touch {}", marker.display()) });
    let mut manifest = json!({ "name": linux, "version": "2.0.0", "scripts": scripts });
    install(&project.beside("package"), &linux, "2.0.0", "exports.twice = (n) => n * 2;\n");
    fs::write(project.beside("package/package.json"), manifest.to_string()).unwrap();
    let archive = Command::new("tar").args(["cz", "package"]).current_dir(project.beside("")).output().unwrap();
    manifest["dist"]["integrity"] =
        json!(format!("sha512-{}", BASE64_STANDARD.encode(Sha512::digest(&archive.stdout))));
    use_registry(&mut project, manifest, archive.stdout);

    project.write("pnpm-lock.yaml", &format!("  {linux}@2.0.0:\n    resolution: {{integrity: sha512-other}}\n"));
    project.ecg(EXPLORE).exits(2).says("does not have the checksum that pnpm-lock.yaml holds");
    fs::remove_file(project.root().join("pnpm-lock.yaml")).unwrap();

    let before = files_in(&store);
    assert_explored(&project, "index.js:four").says(FETCHING).says("`built` was compiled for another system");
    assert!(!marker.exists(), "an install script ran");
    assert_eq!(files_in(&store), before);
    assert!(!assert_explored(&project, "index.js:four").stderr.contains(FETCHING));
}

#[test]
fn only_a_pin_that_holds_a_joined_path_is_skipped_on_windows() {
    let code = "import os\n\ndef log(day: bool) -> str:\n    return os.path.join('logs', 'day' if day else 'night')\n\n\
                def hours(day: bool) -> int:\n    return 16 if day else 8\n";
    let project = Project::with(&[("places.py", code)]);
    project.ecg("run --cases 10 --jobs 1").exits(0);
    for runner in ["pytest", "unittest"] {
        project.ecg(&format!("promote --all --runner {runner}")).exits(0);
        assert!(!project.pytest("tests/guard").exits(0).stdout.contains("skipped"));
        let file = project.files("tests/guard").into_keys().find(|it| it.starts_with("test_places")).unwrap();
        project.edit(&format!("tests/guard/{file}"), "os.name == \"nt\"", "True");
        let report = project.pytest("-vv tests/guard").exits(0).stdout;
        for (target, ending) in [("log", "SKIPPED"), ("hours", "PASSED")] {
            let lines: Vec<_> = report.lines().filter(|it| it.contains("::") && it.contains(target)).collect();
            assert!(!lines.is_empty() && lines.iter().all(|it| it.contains(ending)), "{report}");
        }
        fs::remove_dir_all(project.root().join("tests")).unwrap();
        fs::remove_file(project.root().join("ecg.lock")).unwrap();
    }
}

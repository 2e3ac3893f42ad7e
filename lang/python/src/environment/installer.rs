//! Fetches and unpacks wheels with the tool that made the environment, so that the user's index settings apply.
//! Nothing is built, so no package code runs.

use std::env::consts::ARCH;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Environment, minor_version};
use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, usage};

/// Runs pip from its wheel. `--only-binary` does not cover a dependency that is given by its address, so the hook does.
const PIP: &str = "\
import runpy, sys
def refuse_builds(event, details):
    if event == 'subprocess.Popen' and any(it in str(details[1]) for it in ('_in_process', 'setup.py', 'pip-runner')):
        raise SystemExit('ERROR: one of its dependencies would have to be built from source')
sys.addaudithook(refuse_builds)
sys.path.insert(0, sys.argv.pop(1))
runpy.run_module('pip', run_name='__main__', alter_sys=True)";

/// These would send the install elsewhere, or hold the old version.
#[rustfmt::skip]
const UNWANTED: &[&str] = &[
    "PIP_PYTHON", "PIP_ROOT", "PIP_CONSTRAINT", "PIP_REQUIREMENT", "PIP_NO_BINARY", "UV_SYSTEM_PYTHON", "UV_CONSTRAINT",
    "UV_OVERRIDE", "PYTHONPATH",
];
const MOST_LINES: usize = 6;
/// The minor version of the C library that an image is taken to have: that of Debian 11.
const GLIBC: u32 = 31;

/// Which wheels fit.
#[derive(Debug)]
pub struct Wheels {
    pub minor: (u32, u32),
    pub is_musl: bool,
    /// Whether they are for the interpreter that fetches them.
    pub is_for_host: bool,
}

/// `folder` is a virtual environment with no code in it.
pub fn install(of: &Environment, folder: &Path, name: &str, version: &str) -> Result<(), LangError> {
    let by_hand = "make the second environment yourself, and compare with `--base-env OLD --env NEW`";
    let Some((mut command, is_uv)) = tool(of, &folder.join("bin/python3"), &[], of.configured("uv").is_some()) else {
        let message = "`--upgrade` needs uv, or the pip that comes with Python".to_owned();
        return Err(usage(message, format!("install uv, or {by_hand}")));
    };
    if is_uv {
        command.arg("--inexact");
    } else {
        command.args(["--target=", "--prefix"]).arg(folder);
    }
    run(command.arg(format!("{name}=={version}"))).map_err(|said| {
        let hint = format!(
            "check that this version exists and that the index can be reached. If it has no wheel for this Python, \
             {by_hand}: building one would run its code outside the sandbox"
        );
        usage(format!("cannot get a wheel of {name} {version}\n{}", last_lines(&said)), hint)
    })
}

/// Unpacks these requirements alone into `target`. False means that the index has no fitting wheel for one of them.
pub fn unpack(
    host: &Environment,
    prefers_uv: bool,
    wheels: &Wheels,
    wanted: &[String],
    target: &Path,
) -> Result<bool, LangError> {
    let by_hand = "make an environment on Linux and name that with `--env`";
    let Some((mut command, is_uv)) = tool(host, &host.interpreter, &["-S"], prefers_uv) else {
        let message = "fetching Linux wheels needs uv, or the pip that comes with Python".to_owned();
        return Err(usage(message, format!("install uv or python3-venv, or {by_hand}")));
    };
    command.args(["--no-deps", "--target"]).arg(target).args(wanted);
    if !wheels.is_for_host {
        command.arg(format!("--python-version={}.{}", wheels.minor.0, wheels.minor.1));
        let pip_for = |system: String| format!("--platform={system}_{ARCH}");
        match (is_uv, wheels.is_musl) {
            (true, true) => command.arg(format!("--python-platform={ARCH}-unknown-linux-musl")),
            (true, false) => command.arg(format!("--python-platform={ARCH}-manylinux_2_{GLIBC}")),
            (false, true) => command.args([2, 1].map(|it| pip_for(format!("musllinux_1_{it}")))),
            (false, false) => {
                let numbered = (5..=GLIBC).rev().map(|it| format!("manylinux_2_{it}"));
                command.args(numbered.chain(["manylinux2014".to_owned()]).map(pip_for))
            }
        };
    }
    let Err(said) = run(&mut command) else { return Ok(true) };
    let says = |words: &[&str]| words.iter().any(|it| said.contains(it));
    // Both tools also find nothing when they cannot ask.
    if says(&["No matching distribution", "No solution found"]) && !says(&["Retrying", "not fetch", "network", "401"]) {
        return Ok(false);
    }
    let message = format!("cannot get Linux wheels of {}\n{}", wanted.join(", "), last_lines(&said));
    Err(usage(message, format!("check that the index can be reached, or {by_hand}")))
}

/// A command that installs wheels only, and whether it is uv's. `flags` are for an interpreter that runs pip.
fn tool(of: &Environment, python: &Path, flags: &[&str], prefers_uv: bool) -> Option<(Command, bool)> {
    let uv = program("uv", &of.project).map(|uv| {
        let mut command = Command::new(uv);
        command.args(["pip", "install", "--no-compile-bytecode", "--color=never", "--python"]).arg(python);
        (command, true)
    });
    let pip = bundled_pip(of).map(|wheel| {
        let mut command = Command::new(python);
        command.args(flags).args(["-I", "-B", "-c", PIP]).arg(wheel);
        command.args(["install", "--no-input", "--no-compile", "--no-user", "--disable-pip-version-check"]);
        (command, false)
    });
    let (mut command, is_uv) = if prefers_uv { uv.or(pip) } else { pip.or(uv) }?;
    command.args(["--quiet", "--only-binary", ":all:"]).current_dir(&of.project).stdin(Stdio::null());
    UNWANTED.iter().for_each(|variable| _ = command.env_remove(variable));
    Some((command, is_uv))
}

/// The error is what it said.
fn run(command: &mut Command) -> Result<(), String> {
    let output = command.output().map_err(|error| error.to_string())?;
    if output.status.success() { Ok(()) } else { Err(String::from_utf8_lossy(&output.stderr).into_owned()) }
}

fn last_lines(said: &str) -> String {
    let lines: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    lines[lines.len().saturating_sub(MOST_LINES)..].join("\n")
}

/// The pip that came with the interpreter. The one in the environment is a package like any other.
fn bundled_pip(of: &Environment) -> Option<PathBuf> {
    let (major, minor) = minor_version(of.version.as_deref()?)?;
    let bundles = of.prefixes.iter().map(|prefix| prefix.join(format!("lib/python{major}.{minor}/ensurepip/_bundled")));
    let mut wheels = bundles.chain(["/usr/share/python-wheels".into()]).flat_map(|folder| entries(&folder));
    wheels.find(|wheel| file_name(wheel).starts_with("pip-") && file_name(wheel).ends_with(".whl"))
}

pub fn program(name: &str, project: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !folder.starts_with(project));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

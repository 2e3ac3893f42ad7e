//! Fetches and unpacks wheels with the tool that made the environment, so that the user's index settings apply.
//! Nothing is built, so no package code runs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::upgrade::usage;
use super::{Environment, entries, file_name, minor_version};
use ecg_lang::LangError;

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

/// `folder` is a virtual environment with no code in it.
pub fn install(of: &Environment, folder: &Path, name: &str, version: &str) -> Result<(), LangError> {
    let python = folder.join("bin/python3");
    let uv = program("uv", &of.project).map(|uv| {
        let mut command = Command::new(uv);
        command
            .args(["pip", "install", "--inexact", "--no-compile-bytecode", "--color=never", "--python"])
            .arg(&python);
        command
    });
    let pip = bundled_pip(of).map(|wheel| {
        let mut command = Command::new(&python);
        command.args(["-I", "-B", "-c", PIP]).arg(wheel).args(["install", "--no-input", "--no-compile", "--no-user"]);
        command.args(["--disable-pip-version-check", "--target=", "--prefix"]).arg(folder);
        command
    });
    let by_hand = "make the second environment yourself, and compare with `--base-env OLD --env NEW`";
    let command = if of.configured("uv").is_some() { uv.or(pip) } else { pip.or(uv) };
    let mut command = command.ok_or_else(|| {
        usage(
            "`--upgrade` needs uv, or the pip that comes with Python".to_owned(),
            &format!("install uv, or {by_hand}"),
        )
    })?;
    command.args(["--quiet", "--only-binary", ":all:", &format!("{name}=={version}")]);
    UNWANTED.iter().for_each(|variable| _ = command.env_remove(variable));
    let said = match command.current_dir(&of.project).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).into_owned(),
        Err(error) => error.to_string(),
    };
    let lines: Vec<_> = said.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    let said = lines[lines.len().saturating_sub(MOST_LINES)..].join("\n");
    let hint = format!(
        "check that this version exists and that the index can be reached. If it has no wheel for this Python, {by_hand}: \
         building one would run its code outside the sandbox"
    );
    Err(usage(format!("cannot get a wheel of {name} {version}\n{said}"), &hint))
}

/// The pip that came with the interpreter. The one in the environment is a package like any other.
fn bundled_pip(of: &Environment) -> Option<PathBuf> {
    let (major, minor) = minor_version(of.version.as_deref()?)?;
    let bundles = of.prefixes.iter().map(|prefix| prefix.join(format!("lib/python{major}.{minor}/ensurepip/_bundled")));
    let mut wheels = bundles.chain(["/usr/share/python-wheels".into()]).flat_map(|folder| entries(&folder));
    wheels.find(|wheel| file_name(wheel).starts_with("pip-") && file_name(wheel).ends_with(".whl"))
}

fn program(name: &str, project: &Path) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    let folders = std::env::split_paths(&path).filter(|folder| folder.is_absolute() && !folder.starts_with(project));
    folders.map(|folder| folder.join(name)).find(|file| file.is_file())
}

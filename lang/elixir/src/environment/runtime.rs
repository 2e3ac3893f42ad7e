//! Which Erlang and Elixir run the project. Their folders say all that is needed, so no program is run.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use ecg_lang::paths::{entries, file_name};
use ecg_lang::{LangError, usage};
use ecg_sandbox::Command;

use super::read;

const OLDEST: [u32; 2] = [1, 14];
/// Few threads, no busy waiting, a small table of ports, and no terminal.
const LEAN: &str = "+SDcpu 1:1 +SDio 1 +A 1 +sbwt none +sbwtdcpu none +sbwtdio none +Q 1024 +fnu \
                    -boot no_dot_erlang -noinput";

#[derive(Clone, Debug)]
pub struct Runtime {
    /// Erlang's root, and the folder of its programs. `None` when they are an image's.
    erlang: Option<(PathBuf, PathBuf)>,
    /// The folder of Elixir's own applications.
    elixir: PathBuf,
    /// As in `Elixir 1.14.0 on OTP 25.2.3`.
    pub name: String,
}

impl Runtime {
    pub fn of_image() -> Self {
        Self { erlang: None, elixir: "/usr/local/lib/elixir/lib".into(), name: "Elixir (the image's)".to_owned() }
    }

    pub fn find(top: &Path, project: &Path) -> Result<Self, LangError> {
        let hint = "put Elixir 1.14 or later on PATH, or set `image` in ecg.ron to one that has it";
        let missing = |name| usage(format!("there is no `{name}` on PATH"), hint);
        let elixir = around("elixir", "elixir", top, project, &["lib", "lib/elixir/lib"], |it| {
            it.join("elixir/ebin/elixir.app").is_file()
        });
        let elixir = elixir.ok_or_else(|| missing("elixir"))?;
        let root =
            around("erl", "erlang", top, project, &["", "lib/erlang", "lib64/erlang"], |it| system(it).is_some());
        let erlang = root.and_then(|root| Some((root.clone(), system(&root)?))).ok_or_else(|| missing("erl"))?;
        let application = read(&elixir.join("elixir/ebin/elixir.app"));
        let version = application.split_once("{vsn").and_then(|it| it.1.split('"').nth(1)).unwrap_or_default();
        if numbers(version)[..] < OLDEST[..] {
            return Err(usage(format!("`{}` holds Elixir {version}, which is too old", elixir.display()), hint));
        }
        let releases = entries(&erlang.0.join("releases")).into_iter().map(|it| read(&it.join("OTP_VERSION")));
        let otp = releases.max_by_key(|it| numbers(it.trim())).unwrap_or_default();
        Ok(Self { name: format!("Elixir {version} on OTP {}", otp.trim()), erlang: Some(erlang), elixir })
    }

    pub fn folders(&self) -> Vec<PathBuf> {
        self.erlang.iter().flat_map(|(root, _)| [root.clone(), self.elixir.clone()]).collect()
    }

    /// The first is the one to start. The `elixir` and `erl` commands are shell scripts around it.
    pub fn programs(&self) -> Vec<PathBuf> {
        let Some((_, folder)) = &self.erlang else { return vec!["erl".into()] };
        // A VM looks its own host's name up as it starts, and waits 8 s if the last of these cannot run.
        ["erlexec", "beam.smp", "erl_child_setup", "inet_gethost"].map(|it| folder.join(it)).into()
    }

    /// Whether one of Erlang's or Elixir's own applications has a module, given as its atom.
    pub fn has(&self, atom: &str) -> bool {
        let libraries = self.erlang.iter().map(|it| it.0.join("lib")).chain([self.elixir.clone()]);
        libraries.flat_map(|it| entries(&it)).any(|it| it.join(format!("ebin/{atom}.beam")).is_file())
    }

    /// A VM that evaluates an Erlang expression.
    pub fn command(&self, eval: &str, schedulers: usize) -> Command {
        let text = |path: &Path| path.display().to_string();
        let fixed = [("EMU", "beam"), ("PROGNAME", "erl"), ("ERL_CRASH_DUMP_SECONDS", "0"), ("MIX_ENV", "test")];
        let mut variables = BTreeMap::from(fixed.map(|(name, value)| (name.to_owned(), value.to_owned())));
        variables.insert("ERL_LIBS".to_owned(), text(&self.elixir));
        if let Some((root, programs)) = &self.erlang {
            variables.extend([("ROOTDIR".to_owned(), text(root)), ("BINDIR".to_owned(), text(programs))]);
        }
        let count = format!("{schedulers}:{schedulers}");
        let args = ["+S", &count].into_iter().chain(LEAN.split_whitespace()).chain(["-eval", eval]);
        Command { program: self.programs().remove(0), args: args.map(str::to_owned).collect(), variables }
    }
}

/// The folder of the newest runtime system's programs.
fn system(root: &Path) -> Option<PathBuf> {
    let version = |it: &PathBuf| file_name(it).strip_prefix("erts-").map(numbers);
    let all = entries(root).into_iter().filter(|it| version(it).is_some() && it.join("bin/erlexec").is_file());
    Some(all.max_by_key(version)?.join("bin"))
}

/// The first of `places` that fits, under the prefix of a program on PATH. One inside the workspace is project code.
fn around(
    program: &str,
    tool: &str,
    top: &Path,
    project: &Path,
    places: &[&str],
    fits: fn(&Path) -> bool,
) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    let is_home = env::home_dir().is_some_and(|home| home.starts_with(top));
    let folders = env::split_paths(&path).filter(|it| it.is_absolute() && it.join(program).is_file());
    let programs = folders.filter_map(|it| behind(&it, tool, project)?.join(program).canonicalize().ok());
    programs.filter(|it| is_home || !it.starts_with(top)).find_map(|program| {
        let prefixes = program.ancestors().skip(2).take(2);
        let all = prefixes.flat_map(|prefix| places.iter().map(|it| prefix.join(it).components().collect()));
        all.into_iter().find(|it: &PathBuf| fits(it))
    })
}

/// A folder of PATH, or the one that asdf's or mise's shims there would use. `None` leaves it to the next.
fn behind(folder: &Path, tool: &str, project: &Path) -> Option<PathBuf> {
    if !folder.ends_with("shims") {
        return Some(folder.to_owned());
    }
    let wanted = wanted(project, tool).or_else(|| wanted(&env::home_dir()?, tool)).unwrap_or_default();
    let mut versions = entries(&folder.parent().filter(|_| wanted != "system")?.join("installs").join(tool));
    versions.retain(|it| it.join("bin").is_dir());
    let rank = |it: &PathBuf| {
        let version = numbers(file_name(it));
        (file_name(it) == wanted, version.starts_with(&numbers(&wanted)), version)
    };
    Some(versions.into_iter().max_by_key(rank)?.join("bin"))
}

/// The version of `elixir` or `erlang` that the project's files name.
pub fn wanted(project: &Path, tool: &str) -> Option<String> {
    let files =
        project.ancestors().flat_map(|it| [".tool-versions", "mise.toml", ".mise.toml"].map(|file| it.join(file)));
    files.into_iter().find_map(|file| {
        read(&file).lines().find_map(|line| {
            let mut words = line.split([' ', '\t', '=', '"', '\'']).filter(|word| !word.is_empty());
            words.next().filter(|it| *it == tool).and(words.next()).map(str::to_owned)
        })
    })
}

fn numbers(version: &str) -> Vec<u32> {
    version.split(['.', '-']).map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_shim_means_the_version_that_the_project_names() {
        let root = tempfile::tempdir().unwrap();
        let folder = |version: &str| root.path().join(format!("installs/elixir/{version}/bin"));
        for version in ["1.17.3-otp-26", "1.17.3-otp-27", "1.18.1"] {
            fs::create_dir_all(folder(version)).unwrap();
        }
        for (wanted, found) in [("1.17.3-otp-26", Some("1.17.3-otp-26")), ("1.18", Some("1.18.1")), ("system", None)] {
            fs::write(root.path().join(".tool-versions"), format!("erlang 27\nelixir {wanted}\n")).unwrap();
            assert_eq!(behind(&root.path().join("shims"), "elixir", root.path()), found.map(folder));
        }
    }
}

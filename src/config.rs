//! ecg.ron: the project's optional settings.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use ecg_evidence::nearest;
use ecg_guard::Policy;
use ecg_http::settings::{Canned, Identity, Invariant, Service, Settings};
use ecg_python::{Django, Setup};
use ecg_sandbox::Limits;
use globset::{Glob, GlobSet, GlobSetBuilder};
use ron::error::SpannedError;
use ron::extensions::Extensions;
use serde::Deserialize;

use crate::failure::{Failure, Result};

pub const FILE: &str = "ecg.ron";
const MOST_MIB: u64 = 4;
/// Of a line that is shown, on each side of a mistake.
const MOST_SHOWN: usize = 200;
pub const TEMPLATE: &str = include_str!("template.ron");

/// The settings, checked and ready to use.
#[derive(Debug, Default)]
pub struct Config {
    pub excluded_paths: GlobSet,
    pub excluded_symbols: GlobSet,
    pub excluded_mutants: GlobSet,
    pub image: Option<String>,
    pub setup: Setup,
    pub variables: BTreeMap<String, String>,
    pub data: Vec<PathBuf>,
    pub programs: Vec<PathBuf>,
    pub limits: Limits,
    pub policy: Policy,
    pub services: Settings,
    pub model: Option<crate::model::Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Written {
    exclude: Exclude,
    image: Option<String>,
    setup: Option<String>,
    django: Django,
    sandbox: Sandbox,
    policy: Policy,
    services: Vec<Service>,
    identities: Vec<Identity>,
    invariants: Vec<Invariant>,
    outside: Vec<Canned>,
    model: Option<crate::model::Named>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Exclude {
    paths: Vec<String>,
    symbols: Vec<String>,
    mutants: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Sandbox {
    variables: BTreeMap<String, String>,
    data: Vec<String>,
    programs: Vec<String>,
    limits: Caps,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Caps {
    memory_mb: Option<NonZeroU32>,
    disk_mb: Option<NonZeroU32>,
    output_mb: Option<NonZeroU32>,
    processes: Option<NonZeroU32>,
    open_files: Option<NonZeroU32>,
}

impl Config {
    pub fn load(project: &Path) -> Result<Self> {
        let config = match ecg_lang::text::read(&project.join(FILE), MOST_MIB) {
            Ok(text) => Source(&normalised(&text)).parse(project)?,
            Err(error) if error.kind() == ErrorKind::NotFound => Self::default(),
            Err(error) => {
                let hint = "it must be a text file that you can read, saved as UTF-8";
                return Err(Failure::usage(format!("cannot read `{FILE}`")).cause(error).hint(hint));
            }
        };
        let policy = config.policy.with_code_owners(project, &|path| fs::read_to_string(project.join(path)).ok());
        Ok(Self { policy, ..config })
    }

    /// The policy alone, as in another revision. `read` takes a path from the project, which may start with `../`.
    pub fn policy_in(project: &Path, read: &dyn Fn(&str) -> Option<String>) -> Result<Policy> {
        let text = normalised(&read(FILE).unwrap_or_default());
        Ok(Source(&text).written()?.policy.with_code_owners(project, read))
    }
}

/// To RON, a comment that ends in a bare CR runs on to the end of the file.
fn normalised(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl Caps {
    fn limits(&self) -> Limits {
        let usual = Limits::default();
        let bytes = |megabytes: Option<NonZeroU32>, usual| megabytes.map_or(usual, |size| u64::from(size.get()) << 20);
        Limits {
            memory: bytes(self.memory_mb, usual.memory),
            disk: bytes(self.disk_mb, usual.disk),
            output: bytes(self.output_mb, usual.output),
            processes: self.processes.map_or(usual.processes, NonZeroU32::get),
            open_files: self.open_files.map_or(usual.open_files, |count| count.get().into()),
        }
    }
}

/// The file's text, which knows where a mistake is.
#[derive(Clone, Copy)]
struct Source<'a>(&'a str);

impl Source<'_> {
    fn written(self) -> Result<Written> {
        if self.0.lines().map(str::trim).all(|line| line.is_empty() || line.starts_with("//")) {
            return Ok(Written::default());
        }
        let options = ron::Options::default().with_default_extension(Extensions::IMPLICIT_SOME);
        options.from_str(self.0).map_err(|error| self.misread(error))
    }

    fn parse(self, project: &Path) -> Result<Config> {
        let Written {
            exclude,
            image,
            setup,
            django,
            sandbox,
            policy,
            services,
            identities,
            invariants,
            outside,
            model,
        } = self.written()?;
        let services = Settings { services, identities, invariants, outside };
        services.check(project).map_err(|it| self.at_text(&it.at, it.message).hint(it.hint))?;
        if let Some(setup) = setup.as_ref().filter(|setup| !setup.contains(':')) {
            let hint = r#"give its module too: `setup: "tests.prepare:start"`"#;
            return Err(self.at_text(setup, format!("`{setup}` does not name a function")).hint(hint));
        }
        let path = |path: &str| vec![path.trim_start_matches("./").trim_end_matches('/').to_owned()];
        // A class stands for its members too, and a module for all that it holds.
        let symbol = |symbol: &str| ["", ".*", ":*"].map(|rest| format!("{symbol}{rest}")).into();
        let program = |name: &String| if image.is_some() { Ok(name.into()) } else { self.program(project, name) };
        Ok(Config {
            excluded_paths: self.globs(&exclude.paths, path)?,
            excluded_symbols: self.globs(&exclude.symbols, symbol)?,
            excluded_mutants: self.globs(&exclude.mutants, |mutant| vec![mutant.to_owned()])?,
            data: sandbox.data.iter().map(|path| self.existing(project, path)).collect::<Result<_>>()?,
            programs: sandbox.programs.iter().map(program).collect::<Result<_>>()?,
            limits: sandbox.limits.limits(),
            setup: Setup { django, function: setup, variables: sandbox.variables.clone(), in_image: image.is_some() },
            variables: sandbox.variables,
            image,
            policy,
            services,
            model,
        })
    }

    fn globs(self, written: &[String], expand: impl Fn(&str) -> Vec<String>) -> Result<GlobSet> {
        let mut set = GlobSetBuilder::new();
        for pattern in written {
            let mistake = |error: globset::Error| {
                let hint = "`*` stands for any text, and `[[]` for a bracket";
                self.at_text(pattern, format!("`{pattern}` is not a pattern")).cause(error.kind()).hint(hint)
            };
            for glob in expand(pattern) {
                set.add(Glob::new(&glob).map_err(mistake)?);
            }
        }
        set.build().map_err(|error| Failure::usage(format!("cannot use the patterns in `{FILE}`")).cause(error))
    }

    fn existing(self, project: &Path, written: &str) -> Result<PathBuf> {
        project.join(written).canonicalize().map_err(|error| {
            let hint = "give a path from the project's folder, or from `/`";
            self.at_text(written, format!("cannot find `{written}`")).cause(error).hint(hint)
        })
    }

    fn program(self, project: &Path, name: &str) -> Result<PathBuf> {
        if name.contains('/') {
            return self.existing(project, name).map(|_| project.join(name));
        }
        let path = std::env::var_os("PATH").unwrap_or_default();
        let mut places = std::env::split_paths(&path).map(|folder| folder.join(name));
        places.find(|place| place.is_absolute() && place.is_file()).ok_or_else(|| {
            self.at_text(name, format!("there is no program `{name}` on PATH")).hint("install it, or give its path")
        })
    }

    fn misread(self, SpannedError { code, span }: SpannedError) -> Failure {
        use ron::Error;
        let usual = r#"settings look like `(exclude: (paths: ["vendor"]))`"#;
        let is_about = |key: &str| self.0.lines().nth(span.end.line - 1).is_some_and(|line| line.contains(key));
        let (message, hint) = match code {
            Error::NoSuchStructField { expected, found, .. } => {
                let hint = match nearest(&found, expected.iter().copied()) {
                    Some(key) => format!("did you mean `{key}`?"),
                    None => format!("the keys here are `{}`", expected.join("`, `")),
                };
                (format!("there is no setting `{found}` here"), hint)
            }
            Error::DuplicateStructField { field, .. } => (format!("`{field}` is set twice"), "join the two".into()),
            Error::NoSuchEnumVariant { expected, found, .. } => {
                (format!("there is no kind `{found}`"), format!("the kinds are `{}`", expected.join("`, `")))
            }
            Error::Message(message) => (message, r#"a rule looks like `("src/billing", 0.8)`"#.into()),
            Error::ExpectedArray if is_about("command:") => {
                ("expected a list of words".into(), r#"a command looks like `["python3", "app.py"]`"#.into())
            }
            Error::ExceededRecursionLimit => ("it nests too deep".into(), usual.into()),
            Error::ExpectedAttribute => ("unexpected `#`".into(), "a comment starts with `//`".into()),
            Error::ExpectedInteger | Error::IntegerOutOfBounds | Error::InvalidValueForType { .. }
                if is_about("port:") =>
            {
                ("expected a whole number up to 65535".into(), "a port has no quotes: `port: 8000`".into())
            }
            Error::ExpectedInteger | Error::IntegerOutOfBounds | Error::InvalidValueForType { .. } => {
                ("expected a whole number above 0".into(), "a limit has no quotes and no unit: `disk_mb: 512`".into())
            }
            Error::ExpectedNamedStructLike(_) | Error::ExpectedDifferentStructName { .. } => {
                ("expected `(`".into(), usual.into())
            }
            other => (other.to_string().replace("Expected", "expected").replace("Unexp", "unexp"), usual.into()),
        };
        // A span starts at the last thing that was read well, which may be lines before the mistake.
        let column = if span.start.line == span.end.line { span.start.col } else { span.end.col };
        self.at(span.end.line, column, message).hint(hint)
    }

    /// A mistake in a quoted text.
    fn at_text(self, text: &str, message: String) -> Failure {
        let quoted = format!("{text:?}");
        let mut lines = (1..).zip(self.0.lines()).filter(|(_, line)| !line.trim_start().starts_with("//"));
        match lines.find_map(|(number, line)| Some((number, line.split_once(&quoted)?.0.chars().count() + 1))) {
            Some((line, column)) => self.at(line, column, message),
            None => Failure::usage(format!("{FILE}: {message}")),
        }
    }

    fn at(self, line: usize, column: usize, message: String) -> Failure {
        let text = self.0.lines().nth(line - 1).unwrap_or_default().replace('\t', " ");
        let skipped = column.saturating_sub(MOST_SHOWN);
        let (text, place) = (String::from_iter(text.chars().skip(skipped).take(2 * MOST_SHOWN)), column - skipped);
        let margin = " ".repeat(line.to_string().len());
        let excerpt = vec![format!("  {line} | {text}"), format!("  {margin} | {:>place$}", "^")];
        Failure { excerpt, ..Failure::usage(format!("{FILE}:{line}:{column}: {message}")) }
    }
}

#[cfg(test)]
mod tests {
    use insta::assert_snapshot;

    use super::*;

    fn load(text: &str) -> Result<Config> {
        let project = tempfile::tempdir().unwrap();
        fs::write(project.path().join(FILE), text).unwrap();
        Config::load(project.path())
    }

    fn mistake(text: &str) -> String {
        let plain = load(text).unwrap_err().text("error").plain();
        let from_windows = load(&format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap_err().text("error").plain();
        assert_eq!(plain, from_windows);
        assert_eq!(plain, load(&text.replace('\n', "\r")).unwrap_err().text("error").plain());
        plain
    }

    #[test]
    fn the_template_and_an_empty_file_change_nothing() {
        let usual = format!("{:?}", Config::default());
        let limits_spelled_out = TEMPLATE.replace("            // ", "");
        for text in [TEMPLATE, &limits_spelled_out, "", "// later\n", "()"] {
            assert_eq!(format!("{:?}", load(text).unwrap()), usual);
        }
    }

    #[test]
    fn a_file_saved_on_windows_reads_the_same() {
        let text = "\u{feff}// ours\r\n(\r\n  image: \"slim\",\r\n  sandbox: (limits: (memory_mb: 2)),\r\n)\r\n";
        let config = load(text).unwrap();
        assert_eq!((config.image.as_deref(), config.limits.memory), (Some("slim"), 2 << 20));
    }

    #[test]
    fn an_excluded_symbol_takes_its_members_with_it() {
        let excluded = load(r#"(exclude: (symbols: ["shop.cart:Cart", "shop.debug"]))"#).unwrap().excluded_symbols;
        let symbols =
            ["shop.cart:Cart", "shop.cart:Cart.add", "shop.debug:dump", "shop.cart:Carton", "shop.debugger:f"];
        assert_eq!(symbols.map(|symbol| excluded.is_match(symbol)), [true, true, true, false, false]);
    }

    #[test]
    fn a_mistake_is_shown_at_its_line() {
        assert_snapshot!(mistake("(\n  exclude: (\n    symbol: [],\n  ),\n)"), @r"
        error: ecg.ron:3:5: there is no setting `symbol` here
          3 |     symbol: [],
            |     ^

        hint: did you mean `symbols`?
        ");
        assert_snapshot!(mistake("(\n  colour: true,\n)"), @r"
        error: ecg.ron:2:3: there is no setting `colour` here
          2 |   colour: true,
            |   ^

        hint: the keys here are `exclude`, `image`, `setup`, `django`, `sandbox`,
              `policy`, `services`, `identities`, `invariants`, `outside`, `model`
        ");
        assert_snapshot!(mistake("(\n  exclude: (paths: \"vendor\"),\n)"), @r#"
        error: ecg.ron:2:19: expected opening `[`
          2 |   exclude: (paths: "vendor"),
            |                   ^

        hint: settings look like `(exclude: (paths: ["vendor"]))`
        "#);
        assert_snapshot!(mistake("(\n  image: \"slim\"\n  exclude: (),\n)"), @r#"
        error: ecg.ron:3:3: expected comma
          3 |   exclude: (),
            |   ^

        hint: settings look like `(exclude: (paths: ["vendor"]))`
        "#);
        assert_snapshot!(mistake("(\n  exclude: (paths: [\"a[\"]),\n)"), @r#"
        error: ecg.ron:2:21: `a[` is not a pattern
          cause: unclosed character class; missing ']'
          2 |   exclude: (paths: ["a["]),
            |                     ^

        hint: `*` stands for any text, and `[[]` for a bracket
        "#);
        assert_snapshot!(mistake("(\n  sandbox: (limits: (memory_mb: 0)),\n)"), @r"
        error: ecg.ron:2:33: expected a whole number above 0
          2 |   sandbox: (limits: (memory_mb: 0)),
            |                                 ^

        hint: a limit has no quotes and no unit: `disk_mb: 512`
        ");
        assert_snapshot!(mistake("(\n  sandbox: (data: [\"rates\"]),\n)"), @r#"
        error: ecg.ron:2:20: cannot find `rates`
          cause: No such file or directory (os error 2)
          2 |   sandbox: (data: ["rates"]),
            |                    ^

        hint: give a path from the project's folder, or from `/`
        "#);
        assert_snapshot!(mistake("# ours\nimage = \"slim\"\n"), @r"
        error: ecg.ron:1:2: unexpected `#`
          1 | # ours
            |  ^

        hint: a comment starts with `//`
        ");
    }
}

//! How the package's `test` script starts its runner, as far as that decides which tests there are and how they load.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::Runner;

const LOADING: [&str; 8] =
    ["--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions", "-C", "--env-file"];

#[derive(Debug, Default, PartialEq, Serialize)]
pub struct Script {
    pub config: Option<String>,
    /// For Node itself.
    pub flags: Vec<String>,
    pub variables: BTreeMap<String, String>,
    /// The files, folders or patterns that `node --test` is given.
    pub patterns: Vec<String>,
}

fn words(command: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for letter in command.chars() {
        match (letter, quote) {
            ('\'' | '"', None) => quote = Some(letter),
            (_, Some(open)) if open == letter => quote = None,
            (' ', None) => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(letter)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

impl Script {
    pub fn of(manifest: &str, runner: Runner) -> Self {
        let manifest: serde_json::Value = serde_json::from_str(manifest).unwrap_or_default();
        let mut scripts: Vec<_> = manifest["scripts"].as_object().into_iter().flatten().collect();
        scripts.retain(|(name, _)| name.contains("test") || *name == "unit");
        scripts.sort_by_key(|(name, _)| (*name != "test", !name.contains("unit"), name.len()));
        let starts = |word: &String| match runner {
            Runner::Jest => word == "jest" || word.ends_with("/jest") || word.ends_with("/jest.js"),
            Runner::Vitest => word == "vitest",
            Runner::Node => word == "--test",
        };
        let commands = scripts.iter().filter_map(|(_, it)| it.as_str()).flat_map(|it| it.split(['&', ';', '|']));
        commands
            .map(words)
            .find(|words| words.iter().any(starts))
            .map_or_else(Self::default, |it| Self::read(it, runner))
    }

    fn read(words: Vec<String>, runner: Runner) -> Self {
        let (mut script, mut words, mut is_past) = (Self::default(), words.into_iter(), false);
        while let Some(word) = words.next() {
            let (name, value) = word.split_once('=').map_or((&*word, None), |(name, value)| (name, Some(value)));
            let mut value_or_next = || value.map(str::to_owned).or_else(|| words.next());
            match name {
                "--config" | "-c" => script.config = value_or_next(),
                "--test" => is_past = true,
                "tsx" => script.flags.extend(["--import", "tsx"].map(String::from)),
                // The sandbox hides such files.
                "--env-file" => drop(value_or_next()),
                _ if LOADING.contains(&name) => {
                    script.flags.extend([name.to_owned()].into_iter().chain(value_or_next()))
                }
                _ if name.starts_with("--test-") && !matches!(name, "--test-only" | "--test-force-exit") => {
                    drop(value_or_next());
                }
                _ if name.starts_with("--experimental-") && !name.contains("coverage") || name == "--expose-gc" => {
                    script.flags.push(word.clone());
                }
                _ if name.starts_with('-') => {}
                _ if value.is_some() => script.variables.extend(value.map(|value| (name.to_owned(), value.to_owned()))),
                _ if is_past && runner == Runner::Node => {
                    script.patterns.push(word.trim_start_matches("./").to_owned())
                }
                _ => {}
            }
        }
        script
    }

    /// Whether `node --test` would run a file of code.
    pub fn runs(&self, path: &str) -> bool {
        let stem = path.rsplit('/').next().and_then(|name| name.rsplit_once('.')).map_or("", |(stem, _)| stem);
        let is_usual = path.split('/').any(|part| part == "test")
            || stem == "test"
            || stem.starts_with("test-")
            || [".test", "-test", "_test"].iter().any(|end| stem.ends_with(end));
        let matches = |pattern: &String| {
            let glob = globset::GlobBuilder::new(pattern).literal_separator(true).build();
            glob.is_ok_and(|glob| glob.compile_matcher().is_match(path))
                || std::path::Path::new(path).starts_with(pattern)
        };
        if self.patterns.is_empty() { is_usual } else { self.patterns.iter().any(matches) }
    }
}

//! Feedback from inside a service. A language's hook loads instrumented texts in place of the project's files, and
//! appends each probe's first hit to a file. A runtime that ignores the hook runs the files as they are.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Command;

use ecg_evidence::Probe;
use ecg_sandbox::Snapshot;
use serde::{Deserialize, Serialize};

const LARGEST_FILE: u64 = 256 << 10;
/// All the texts travel in one message.
const MOST_TEXT: usize = 8 << 20;

/// What a language offers for services that are written in it.
pub struct Prober {
    pub is_source: fn(&str) -> bool,
    /// From a file's path, its text, and a number that keeps its probes apart.
    pub probed: fn(&str, &str, u32) -> String,
    /// Files by name. Beside them they find `hits`, and under `texts` each file's text, a zero, and its probed text.
    pub hooks: &'static [(&'static str, &'static str)],
    /// A variable that loads the hooks, and what goes before its value. `{}` is their folder.
    pub variable: (&'static str, &'static str),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Kit {
    /// By their path from the snapshot's top.
    texts: Vec<(PathBuf, String)>,
    hooks: Vec<(String, String)>,
    variables: Vec<(String, String)>,
}

/// The worker's end.
pub struct Hits {
    variables: Vec<(String, String)>,
    file: File,
    known: HashSet<Probe>,
}

impl Kit {
    pub fn of(probers: &[Prober], snapshot: &Snapshot) -> Self {
        let (mut kit, mut size) = (Self::default(), 0);
        for prober in probers {
            let before = kit.texts.len();
            for path in snapshot.files().iter().filter_map(|it| it.to_str()).filter(|it| (prober.is_source)(it)) {
                let file = snapshot.root().join(path);
                let fits = size < MOST_TEXT && file.metadata().is_ok_and(|it| it.len() <= LARGEST_FILE);
                let text = fits.then(|| fs::read_to_string(&file).ok()).flatten().filter(|it| !it.contains('\0'));
                let (Some(text), Ok(inner)) = (text, file.strip_prefix(snapshot.top())) else { continue };
                let both = format!("{text}\0{}", (prober.probed)(path, &text, kit.texts.len() as u32 + 1));
                size += both.len();
                kit.texts.push((inner.to_owned(), both));
            }
            if kit.texts.len() > before {
                kit.hooks.extend(prober.hooks.iter().map(|&(name, text)| (name.into(), text.into())));
                kit.variables.push((prober.variable.0.into(), prober.variable.1.into()));
            }
        }
        kit
    }

    /// `copy` is where the services find the snapshot.
    pub fn install(self, folder: &Path, copy: &Path) -> io::Result<Hits> {
        let texts = folder.join("texts").join(copy.strip_prefix("/").unwrap_or(copy));
        let hooks = self.hooks.into_iter().map(|(name, text)| (folder.join(name), text));
        fs::create_dir_all(folder)?;
        for (file, text) in self.texts.into_iter().map(|(path, text)| (texts.join(path), text)).chain(hooks) {
            fs::create_dir_all(file.parent().unwrap_or(folder))?;
            fs::write(file, text)?;
        }
        let variables =
            self.variables.into_iter().map(|(name, it)| (name, it.replace("{}", &folder.to_string_lossy())));
        let file = File::options().create(true).read(true).append(true).open(folder.join("hits"))?;
        Ok(Hits { variables: variables.collect(), file, known: HashSet::new() })
    }
}

impl Hits {
    /// Keeps what the command's variables hold already.
    pub fn hook(&self, command: &mut Command) {
        for (name, start) in &self.variables {
            let own = command.get_envs().find(|it| it.0 == name.as_str()).and_then(|it| it.1).map(OsString::from);
            let value = match own.or_else(|| std::env::var_os(name)).filter(|it| !it.is_empty()) {
                Some(rest) => format!("{start}{}", rest.to_string_lossy()),
                None => start.trim_end_matches([':', ' ']).to_owned(),
            };
            command.env(name, value);
        }
    }

    /// Those that were reached since the last call, and never before.
    pub fn news(&mut self) -> Vec<Probe> {
        let mut bytes = Vec::new();
        if self.variables.is_empty() || self.file.read_to_end(&mut bytes).is_err() || bytes.is_empty() {
            return Vec::new();
        }
        // Each start of a service tells of its probes again.
        if self.file.stream_position().is_ok_and(|at| at > LARGEST_FILE) {
            let _ = self.file.set_len(0).and_then(|()| self.file.rewind());
        }
        let probes = bytes.chunks_exact(4).map(|it| Probe::from_le_bytes([it[0], it[1], it[2], it[3]]));
        probes.filter(|probe| self.known.insert(*probe)).collect()
    }
}

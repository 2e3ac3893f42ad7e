//! The code under the guards: its mutants, and digests that tell whether it changed.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use ecg_evidence::{Mutant, Probe, Selection, Symbol};
use ecg_lang::{Function, Project, SourceFile};

use crate::Seal;

pub(crate) fn digest<'a>(parts: impl IntoIterator<Item = &'a str>) -> String {
    let mut hasher = blake3::Hasher::new();
    parts.into_iter().for_each(|part| _ = hasher.update(part.as_bytes()).update(b"\0"));
    hasher.finalize().to_hex()[..6].to_owned()
}

/// The source files that count as the project, for each module that has a guard.
pub(crate) struct Sources(BTreeMap<&'static str, Vec<SourceFile>>);

impl Sources {
    pub fn of(project: &dyn Project, targets: impl Iterator<Item = Symbol>) -> Self {
        let modules: BTreeSet<_> = targets.map(Symbol::module).collect();
        Self(modules.into_iter().map(|module| (module, project.files(module))).collect())
    }

    /// By path.
    pub fn all(&self) -> BTreeMap<&str, &SourceFile> {
        self.0.values().flatten().filter(|file| !file.states_rules).map(|file| (file.path.as_str(), file)).collect()
    }

    pub fn selections(&self) -> Vec<Selection> {
        let whole = |file: &SourceFile| Selection {
            module: file.module.clone(),
            symbols: Vec::new(),
            siblings: Default::default(),
            size: 0,
        };
        self.all().into_values().map(whole).collect()
    }

    pub fn path(&self, target: Symbol) -> Option<&str> {
        Some(&self.0.get(target.module())?.iter().find(|file| file.module == target.module())?.path)
    }
}

#[derive(Default)]
pub(crate) struct Code {
    pub mutants: BTreeMap<String, Mutant>,
    /// By the probe at its entry, a digest of each function and of what its file holds outside functions.
    functions: HashMap<Probe, String>,
    /// By module, `Seal::constants` and `Seal::project`.
    projects: HashMap<&'static str, (String, String)>,
}

impl Code {
    pub fn new(project: &dyn Project, sources: &Sources, functions: Vec<Function>) -> Self {
        let mut code = Self::default();
        let mut files = HashMap::new();
        for path in sources.all().into_keys() {
            let text = project.source(path).unwrap_or_default();
            let lines: Vec<_> = text.lines().collect();
            let is_import = |function: &Function| function.mutants.first().is_some_and(|it| it.on_import);
            let own: Vec<_> = functions.iter().filter(|it| it.location.path == path && !is_import(it)).collect();
            let span = |it: &Function| it.location.line as usize - 1..lines.len().min(it.last_line as usize);
            let mut outside = lines.clone();
            own.iter().for_each(|it| outside.get_mut(span(it)).unwrap_or_default().fill(""));
            let outside = words(&outside);
            for function in own {
                let text = words(lines.get(span(function)).unwrap_or_default());
                code.functions.insert(function.entry, digest([text.as_str(), &outside]));
            }
            files.insert(path, (outside, words(&lines)));
        }
        for (module, own) in &sources.0 {
            let own: BTreeSet<_> = own.iter().filter_map(|file| files.get(file.path.as_str())).collect();
            let digests = (digest(own.iter().map(|it| it.0.as_str())), digest(own.iter().map(|it| it.1.as_str())));
            code.projects.insert(module, digests);
        }
        code.mutants = functions.into_iter().flat_map(|it| it.mutants).map(|it| (it.id.clone(), it)).collect();
        code
    }

    pub fn seal(&self, target: Symbol, setting: String, probes: impl Iterator<Item = Probe>) -> Seal {
        let entered: BTreeSet<_> = probes.filter_map(|probe| self.functions.get(&probe)).map(String::as_str).collect();
        let (constants, project) = self.projects.get(target.module()).cloned().unwrap_or_default();
        Seal { setting, reach: digest(entered), constants, project }
    }
}

/// Blind to empty lines and to the kind of line end.
fn words(lines: &[&str]) -> String {
    digest(lines.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()))
}

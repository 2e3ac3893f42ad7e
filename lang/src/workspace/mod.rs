//! Several packages or languages as one project. Each part sees only its own folder, so paths gain that folder on
//! their way out and lose it on their way in.

mod guards;
mod project;
mod session;
mod suite;
mod survey;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use ecg_evidence::{Conditions, Location, Mutant, Parameter, Signature};
use ecg_sandbox::{Sandbox, Snapshot};
use globset::GlobSet;

pub use survey::*;

use crate::{Build, Guards, LangError, Language, Project, Session, Suite, SuitePlan, Syntax};

/// One language in one package.
pub struct Part {
    /// Relative to the project, and empty for the project itself.
    pub folder: String,
    pub snapshot: Arc<Snapshot>,
    pub language: Box<dyn Language>,
}

pub struct Workspace {
    /// The outermost first.
    parts: Vec<Part>,
    /// Each module's part. Of two that have a module of one name, the first.
    owners: Mutex<HashMap<String, usize>>,
}

impl Workspace {
    /// `parts` must not be empty.
    pub fn of(mut parts: Vec<Part>) -> Box<dyn Language> {
        if parts.len() == 1 && parts[0].folder.is_empty() {
            return parts.remove(0).language;
        }
        parts.sort_by(|a, b| a.folder.cmp(&b.folder));
        let mut owners = HashMap::new();
        for (at, part) in parts.iter().enumerate() {
            for file in part.project().files("").into_iter().filter(|_| !part.has_services()) {
                owners.entry(file.module).or_insert(at);
            }
        }
        Box::new(Self { parts, owners: Mutex::new(owners) })
    }

    /// The part that runs this service. Its name comes before a module's.
    fn runner(&self, service: &str) -> Option<usize> {
        self.parts.iter().position(|part| part.language.services(service).is_some())
    }

    fn owner(&self, module: &str) -> usize {
        if self.parts.len() == 1 {
            return 0;
        }
        if let Some(at) = self.runner(module).filter(|_| !module.is_empty()) {
            return at;
        }
        let mut owners = self.owners.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(at) = owners.get(module) {
            return *at;
        }
        let has = |part: &Part| part.project().select(&[module.to_owned()], &GlobSet::empty()).is_ok();
        let mut around = module.rmatch_indices('.').map(|(end, _)| &module[..end]);
        let at = self.parts.iter().position(has).or_else(|| around.find_map(|outer| owners.get(outer).copied()));
        *owners.entry(module.to_owned()).or_insert(at.unwrap_or_default())
    }

    fn part(&self, module: &str) -> &Part {
        &self.parts[self.owner(module)]
    }

    /// The innermost part that a file is code of, and the file's path there.
    fn holder<'a>(&self, path: &'a str) -> Option<(usize, &'a str)> {
        let mut inside = self.parts.iter().enumerate().rev().filter_map(|(at, part)| Some((at, part.below(path)?)));
        inside.find(|(at, inner)| self.parts[*at].project().is_code(inner))
    }

    /// The parts that a typed path concerns, each with what it is called there. The empty path is the whole part.
    /// What follows a `:` stays as it is.
    fn concerned(&self, typed: &str) -> Vec<(usize, String)> {
        let (path, rest) = typed.split_at(typed.find(':').unwrap_or(typed.len()));
        let first = &self.parts[0];
        let project = first.snapshot.project().ancestors().nth(Path::new(&first.folder).iter().count());
        let project = project.unwrap_or(first.snapshot.project());
        let Ok(real) = project.join(path).canonicalize() else {
            return Vec::from_iter(self.holder(path).map(|(at, inner)| (at, format!("{inner}{rest}"))));
        };
        let Some(path) = real.strip_prefix(project).ok().and_then(Path::to_str) else { return Vec::new() };
        if real.is_file() {
            return Vec::from_iter(self.holder(path).map(|(at, inner)| (at, format!("{inner}{rest}"))));
        }
        let within = |(at, part): (usize, &Part)| {
            if Path::new(&part.folder).starts_with(path) {
                return Some((at, String::new()));
            }
            let inner = part.below(path)?;
            let is_its =
                |file: &std::path::PathBuf| file.starts_with(inner) && part.project().is_code(&file.to_string_lossy());
            part.snapshot.files().iter().any(is_its).then(|| (at, format!("./{inner}{rest}")))
        };
        self.parts.iter().enumerate().filter_map(within).collect()
    }
}

impl Part {
    fn project(&self) -> &dyn Project {
        self.language.project()
    }

    fn has_services(&self) -> bool {
        self.language.services("").is_some()
    }

    fn below<'a>(&self, path: &'a str) -> Option<&'a str> {
        if self.folder.is_empty() { Some(path) } else { path.strip_prefix(&self.folder)?.strip_prefix('/') }
    }

    fn inward<'a>(&self, path: &'a str) -> &'a str {
        self.below(path).unwrap_or(path)
    }

    fn joined(&self, path: &str) -> String {
        Path::new(&self.folder).join(path).to_string_lossy().into_owned()
    }

    /// The path of an installed file is relative to its environment, and stays so.
    fn outward(&self, path: &str) -> String {
        let is_own = self.snapshot.files().binary_search_by(|file| file.as_path().cmp(Path::new(path))).is_ok();
        if is_own { self.joined(path) } else { path.to_owned() }
    }

    fn place(&self, location: &mut Location) {
        location.path = self.outward(&location.path);
    }

    fn mutant(&self, mutant: &Mutant) -> Mutant {
        let path = self.inward(&mutant.location.path).to_owned();
        Mutant { location: Location { path, line: mutant.location.line }, ..mutant.clone() }
    }

    fn function(&self, mut function: crate::Function) -> crate::Function {
        self.place(&mut function.location);
        function.mutants.iter_mut().for_each(|mutant| self.place(&mut mutant.location));
        function
    }

    /// Texts by path, as the part names them. Those of installed files have no folder, and so go to every part.
    fn texts(&self, texts: &[(String, String)], whole: &Workspace) -> Vec<(String, String)> {
        let is_its = |path: &str| match whole.holder(path) {
            Some((at, _)) => std::ptr::eq(&whole.parts[at], self),
            None => true,
        };
        let own = texts.iter().filter(|(path, _)| is_its(path));
        own.map(|(path, text)| (self.inward(path).to_owned(), text.clone())).collect()
    }
}

impl Language for Workspace {
    fn project(&self) -> &dyn Project {
        self
    }

    fn syntax(&self, module: &str) -> &dyn Syntax {
        self.part(module).language.syntax(module)
    }

    fn guards(&self) -> &dyn Guards {
        self
    }

    fn maker(&self, signature: &Signature, parameter: &Parameter) -> String {
        self.part(signature.symbol.module()).language.maker(signature, parameter)
    }

    fn services(&self, module: &str) -> Option<&dyn crate::Services> {
        self.parts.iter().find_map(|part| part.language.services(module))
    }

    fn try_out(&self, sandbox: &Sandbox) -> Result<(), LangError> {
        self.parts.iter().try_for_each(|part| part.language.try_out(sandbox))
    }

    fn start<'a>(
        &'a self,
        sandbox: &'a Sandbox,
        conditions: &Conditions,
        build: Build,
    ) -> Result<Box<dyn Session + 'a>, LangError> {
        Ok(Box::new(session::Roaming::new(self, sandbox, conditions, build)))
    }

    fn suite<'a>(&'a self, sandbox: &'a Sandbox, plan: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
        Ok(Box::new(suite::Suites::open(self, sandbox, plan)?))
    }
}

/// Gives each part its items at once, and puts the answers back in the items' order.
fn by_part<T, A>(
    items: impl IntoIterator<Item = (usize, T)>,
    mut answer: impl FnMut(usize, Vec<T>) -> Result<Vec<A>, LangError>,
) -> Result<Vec<A>, LangError> {
    let mut shares = std::collections::BTreeMap::<_, (Vec<_>, Vec<_>)>::new();
    for (index, (at, item)) in items.into_iter().enumerate() {
        shares.entry(at).or_default().extend([(index, item)]);
    }
    let mut answers = Vec::new();
    for (at, (indices, items)) in shares {
        answers.extend(indices.into_iter().zip(answer(at, items)?));
    }
    answers.sort_by_key(|(index, _)| *index);
    Ok(answers.into_iter().map(|(_, answer)| answer).collect())
}

//! What a language knows of a project without running any of it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use ecg_evidence::{Mutant, Selection, World};
use globset::GlobSet;

use crate::{LangError, Rewrite};

pub trait Project {
    /// What the sandbox must hold for the runtime to work.
    fn needs(&self) -> Needs;

    /// Whether a path is that of a source or test file in this language, by its name alone.
    fn is_code(&self, path: &str) -> bool;

    /// The modules that the command line's targets name; with none, the whole project. `excluded` matches
    /// paths relative to the project.
    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError>;

    /// What the project's own tests are about: its modules, or if it holds only tests, the packages that they import.
    fn tested(&self) -> Result<Vec<Selection>, LangError>;

    /// The world that `module` is in now, without the dependencies that only loading it reveals.
    fn world(&self, module: &str) -> World;

    /// Changes with any file or package that can change what a search of it finds. Nothing if that cannot be known.
    fn inputs(&self, _selection: &Selection) -> Option<String> {
        None
    }

    /// The source files that count as the project for `module`, without tests, and those that state rules.
    fn files(&self, module: &str) -> Vec<SourceFile>;

    /// The text of a file, by the path in a `Location`.
    fn source(&self, path: &str) -> Option<String>;

    /// The files that count as the project for `module`: the path as in a `Location`, the module, and its outline.
    fn outlines(&self, module: &str) -> Vec<(String, String, crate::Outline)>;

    /// The probes that a session which holds `module` has in one of those files.
    fn probes(&self, module: &str, path: &str) -> crate::ProbeMap;

    /// A unified diff that makes the real file behave as the mutant does.
    fn patch(&self, mutant: &Mutant) -> Option<String>;

    /// The harmless rewrites that the targets' own code allows. A private target that is named keeps its name.
    fn rewrites(&self, targets: &[Selection]) -> Vec<Rewrite>;

    /// The files that some of those rewrites change: the path as in a `Location`, and the new text.
    fn rewrite(&self, targets: &[Selection], rewrites: &[Rewrite]) -> Vec<(String, String)>;

    /// What the environment has installed.
    fn packages(&self) -> Vec<crate::Package>;

    /// For each symbol of another package, where the project and its tests use it. An empty path stands for the module.
    fn uses(&self, symbols: &[ecg_evidence::Symbol]) -> Vec<Vec<crate::Use>>;

    /// Labelled facts for `ecg doctor`.
    fn describe(&self) -> Vec<(String, String)>;
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    /// As in a `Location`.
    pub path: String,
    pub module: String,
    pub states_rules: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Needs {
    /// The runtime and the environment. They are mounted, so the snapshot leaves them out.
    pub readable: Vec<PathBuf>,
    pub programs: Vec<PathBuf>,
    pub variables: BTreeMap<String, String>,
    /// Whether a worker runs a database server for itself.
    pub has_server: bool,
    /// What the user should know of how the project will be run.
    pub notes: Vec<String>,
}

//! Which modules a project has, where they are imported from, and which files count as its own.

mod links;
mod modules;
mod props;
mod runner;
mod select;
mod tested;
mod workspace;

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ecg_evidence::{Mutant, Selection, World};
use ecg_lang::paths::{entries, file_name};
use ecg_sandbox::Snapshot;
use globset::GlobSet;

use super::application::{Application, Setup};
use super::environment::{Environment, real};
use ecg_lang::{LangError, Needs, Project, Rewrite};
use modules::Module;
pub(super) use modules::is_props;
pub(crate) use modules::is_test;
pub(super) use props::is_rule;
pub use workspace::{packages, workspace};

const MOST_PAGES: usize = 200;

pub struct Layout {
    pub(super) compiled: super::link::Compiled,
    root: PathBuf,
    environment: Environment,
    snapshot: Arc<Snapshot>,
    /// Every file of the snapshot, relative and sorted.
    files: Vec<String>,
    /// The folders that the project is imported from, relative to it.
    roots: Vec<String>,
    modules: Vec<Module>,
    /// The folders outside the package that it imports source from. Those of its workspace are the snapshot's.
    siblings: Vec<PathBuf>,
    /// By top-level package.
    installed: Mutex<HashMap<String, Arc<Vec<Module>>>>,
    digests: Mutex<HashMap<Option<String>, String>>,
    distributions: OnceLock<Vec<String>>,
    plans: super::rewrite::Plans,
    application: OnceLock<Application>,
    directory: OnceLock<links::Directory>,
    inputs: ecg_lang::inputs::Inputs,
    pub(super) vocabulary: super::catalog::Vocabulary,
}

impl Layout {
    pub fn new(project: &Path, environment: Environment, snapshot: Arc<Snapshot>) -> Self {
        let root = real(project);
        let visible = |file: &&str| !file.split('/').any(|part| part.starts_with('.') || part == "node_modules");
        let files = snapshot.files().iter().filter_map(|file| file.to_str()).filter(visible);
        let mut files: Vec<String> = files.map(str::to_owned).collect();
        files.sort();
        let editable = environment.editable.iter().filter_map(|folder| folder.strip_prefix(&root).ok());
        let roots = modules::roots(snapshot.root(), &files, editable);
        let modules = modules::of_files(snapshot.root(), &files, &roots);
        let is_alone = snapshot.workspace() == root && !snapshot.has_parts();
        let declared = if is_alone { Vec::new() } else { workspace::siblings(snapshot.workspace(), &root) };
        let is_own = |folder: &&PathBuf| {
            let holds_code = |inner: &Path| files.iter().any(|file| Path::new(file).starts_with(inner));
            folder.strip_prefix(&root).is_ok_and(holds_code)
        };
        let outside = environment.editable.iter().chain(&declared).filter(|folder| !is_own(folder));
        let siblings = outside.map(|folder| snapshot.copy_of(folder).unwrap_or_else(|| folder.clone())).collect();
        let (installed, digests, distributions) = Default::default();
        Self {
            compiled: Default::default(),
            plans: Default::default(),
            application: OnceLock::new(),
            directory: OnceLock::new(),
            inputs: Default::default(),
            vocabulary: Default::default(),
            root,
            environment,
            snapshot,
            files,
            roots,
            modules,
            siblings,
            installed,
            digests,
            distributions,
        }
    }

    pub fn interpreter(&self) -> &Path {
        &self.environment.interpreter
    }

    /// The real project, which the sandbox does not hold.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Has no effect once `application` has been asked for.
    pub(super) fn set_up(&self, setup: Setup) {
        self.application.get_or_init(|| Application::find(self, setup));
    }

    pub fn application(&self) -> &Application {
        self.application.get_or_init(|| Application::find(self, Setup::default()))
    }

    /// The package's folder in the snapshot.
    pub fn home(&self) -> &Path {
        self.snapshot.root()
    }

    pub fn snapshot(&self) -> &Snapshot {
        &self.snapshot
    }

    /// To be put first on `sys.path` in the sandbox.
    pub fn search_path(&self) -> Vec<PathBuf> {
        let roots = self.roots.iter().map(|root| self.snapshot.root().join(root).components().collect());
        // An image's interpreter does not know of this machine's environment.
        let sites = self.environment.sites.iter().filter(|_| self.environment.in_image).cloned();
        let siblings = self.siblings.iter().filter(|folder| folder.starts_with(self.snapshot.top())).cloned();
        roots.chain(siblings).chain(sites).collect()
    }

    /// The code that counts as the project for `module`: each file's `Location` path, and where it is in the
    /// sandbox. Sorted.
    pub fn own_files(&self, module: &str) -> Vec<(String, PathBuf)> {
        let installed = self.installed_for(module);
        let modules = installed.as_deref().unwrap_or(&self.modules);
        let own = modules.iter().filter(|own| own.name == module || !(is_test(&own.path) || is_props(&own.path)));
        own.map(|own| (own.path.clone(), own.file.clone())).collect()
    }

    /// The name of the module at a `Location` path, among the files that count as the project for `beside`.
    pub(super) fn module_at(&self, path: &str, beside: &str) -> Option<String> {
        let installed = self.installed_for(beside);
        let modules = installed.as_deref().unwrap_or(&self.modules);
        modules.iter().find(|own| own.path == path).map(|own| own.name.clone())
    }

    /// The tests that came with `module`, by their own module's name. Guards are ours, so they are left out.
    pub(super) fn test_files(&self, module: &str) -> Vec<(String, PathBuf)> {
        let installed = self.installed_for(module);
        let tests = installed.iter().flat_map(|package| package.iter()).chain(&self.modules);
        let tests =
            tests.filter(|test| is_test(&test.path) && !is_props(&test.path) && !test.path.contains("tests/guard/"));
        tests.map(|test| (test.name.clone(), test.file.clone())).collect()
    }

    /// The READMEs and other pages that came with `module`, the uppermost first.
    pub(super) fn documents(&self, module: &str) -> Vec<PathBuf> {
        if self.installed_for(module).is_none() {
            let is_page =
                |file: &&String| file.ends_with(".md") || file.ends_with(".rst") || file.starts_with("README");
            let mut pages: Vec<_> = self.files.iter().filter(is_page).collect();
            pages.sort_by_key(|page| (page.matches('/').count(), !page.contains("README")));
            return pages.into_iter().take(MOST_PAGES).map(|page| self.snapshot.root().join(page)).collect();
        }
        let top = module.split('.').next().unwrap_or_default();
        let provides = |folder: &PathBuf| {
            let record = fs::read_to_string(folder.join("RECORD")).unwrap_or_default();
            record.lines().any(|line| {
                line.strip_prefix(top).is_some_and(|rest| rest.starts_with('/') || rest.starts_with(".py,"))
            })
        };
        let folders = self.environment.sites.iter().flat_map(|site| entries(site));
        let mut folders: Vec<_> = folders.filter(|folder| file_name(folder).ends_with(".dist-info")).collect();
        folders.sort_by_key(|folder| !file_name(folder).to_lowercase().contains(top));
        Vec::from_iter(folders.into_iter().find(provides).map(|folder| folder.join("METADATA")))
    }

    /// The props modules that define a `make_*` function and speak of `module`'s package or of nothing in the project.
    pub(super) fn props_with_makers(&self, module: &str) -> Vec<&str> {
        let applies = |props: &&Module| {
            let text = fs::read_to_string(&props.file).unwrap_or_default();
            let mentions = |module: &str| text.contains(module.split('.').next().unwrap_or_default());
            let others = || select::by_default(&self.modules, &self.files).any(|other| mentions(&other.name));
            text.contains("def make_")
                && (mentions(module) || props.name.split('.').next() == module.split('.').next() || !others())
        };
        let props = self.modules.iter().filter(|props| is_props(&props.path) && !props.name.is_empty());
        props.filter(applies).map(|props| props.name.as_str()).collect()
    }

    /// The installed package that `module` is in, unless the project itself has that module.
    fn installed_for(&self, module: &str) -> Option<Arc<Vec<Module>>> {
        if self.directory().by_name.contains_key(module)
            || self.modules.iter().any(|own| modules::within(&own.name, module))
        {
            return None;
        }
        let (base, top) = self.import_folders().find_map(|base| Some((base, modules::top_level(base, module)?)))?;
        let mut installed = self.installed.lock().unwrap_or_else(PoisonError::into_inner);
        let package = installed.entry(top.clone()).or_insert_with(|| {
            let files = if top.ends_with(".py") { vec![top] } else { modules::files_under(base, &top) };
            Arc::new(modules::of_files(base, &files, &[String::new()]))
        });
        Some(Arc::clone(package))
    }

    /// Where the environment imports from, outside the project's own source.
    fn import_folders(&self) -> impl Iterator<Item = &Path> {
        self.environment.sites.iter().chain(&self.siblings).map(PathBuf::as_path)
    }

    /// Each installed distribution's name and version, as its metadata folder spells them.
    pub(super) fn distributions(&self) -> &[String] {
        self.distributions.get_or_init(|| {
            let all = self.environment.sites.iter().flat_map(|site| entries(site));
            let names = all.map(|path| file_name(&path).to_owned());
            names.filter(|name| name.ends_with(".dist-info") || name.ends_with(".egg-info")).collect()
        })
    }

    fn runtime(&self) -> String {
        self.environment
            .version
            .as_ref()
            .map_or("Python (the image's)".to_owned(), |version| format!("Python {version}"))
    }

    fn digest(&self, modules: &[Module]) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.runtime().as_bytes());
        for distribution in self.distributions() {
            hasher.update(distribution.as_bytes());
        }
        for folder in self.siblings.iter().filter(|folder| folder.starts_with(self.snapshot.top())) {
            for file in modules::files_under(folder, "").iter().filter(|file| self.is_code(file) && !is_test(file)) {
                hasher.update(blake3::hash(&fs::read(folder.join(file)).unwrap_or_default()).as_bytes());
            }
        }
        // A props file states rules, so evidence depends on it wherever it lies.
        let props = self.modules.iter().filter(|module| is_props(&module.path));
        for module in modules.iter().filter(|module| !is_test(&module.path)).chain(props) {
            hasher.update(module.path.as_bytes());
            hasher.update(blake3::hash(&fs::read(&module.file).unwrap_or_default()).as_bytes());
        }
        hasher.finalize().to_hex()[..16].to_owned()
    }
}

impl Project for Layout {
    fn needs(&self) -> Needs {
        self.application().added_to(self.environment.needs())
    }

    fn is_code(&self, path: &str) -> bool {
        path.ends_with(".py")
    }

    fn select(&self, targets: &[String], excluded: &GlobSet) -> Result<Vec<Selection>, LangError> {
        select::select(self, targets, excluded)
    }

    fn tested(&self) -> Result<Vec<Selection>, LangError> {
        self.under_test()
    }

    fn world(&self, module: &str) -> World {
        let installed = self.installed_for(module);
        let key = installed.as_ref().and_then(|package| package.first()).map(|first| first.path.clone());
        let mut digests = self.digests.lock().unwrap_or_else(PoisonError::into_inner);
        let digest = digests.entry(key).or_insert_with(|| self.digest(installed.as_deref().unwrap_or(&self.modules)));
        World { digest: digest.clone(), runtime: self.runtime(), ..World::default() }
    }

    fn inputs(&self, selection: &Selection) -> Option<String> {
        let own = self.directory().by_name.get(&selection.module).map(|found| &*self.modules[found[0]].file);
        // An application's set-up imports whatever its settings name.
        let digest = self.inputs.digest(self, selection, own.filter(|_| !self.application().has_setup()));
        Some(if own.is_some() { digest } else { digest + &self.world(&selection.module).digest })
    }

    fn files(&self, module: &str) -> Vec<ecg_lang::SourceFile> {
        let installed = Some(module).filter(|it| !it.is_empty()).and_then(|it| self.installed_for(it));
        let code = installed.as_deref().unwrap_or(&self.modules).iter();
        let code = code.filter(|it| !is_test(&it.path) && !is_props(&it.path));
        let file = |it: &Module| ecg_lang::SourceFile {
            path: it.path.clone(),
            module: it.name.clone(),
            states_rules: is_props(&it.path),
        };
        code.chain(self.modules.iter().filter(|it| is_props(&it.path))).map(file).collect()
    }

    fn source(&self, path: &str) -> Option<String> {
        let mut bases = std::iter::once(self.snapshot.root()).chain(self.import_folders());
        bases.find_map(|base| fs::read_to_string(base.join(path)).ok())
    }

    fn outlines(&self, module: &str) -> Vec<(String, String, ecg_lang::Outline)> {
        super::changes::outlines(self, module)
    }

    fn probes(&self, module: &str, path: &str) -> ecg_lang::ProbeMap {
        super::changes::probes(self, module, path)
    }

    fn patch(&self, mutant: &Mutant) -> Option<String> {
        super::mutate::patch(mutant, &self.source(&mutant.location.path)?)
    }

    fn rewrites(&self, targets: &[Selection]) -> Vec<Rewrite> {
        self.plans.get(self, targets).rewrites()
    }

    fn rewrite(&self, targets: &[Selection], rewrites: &[Rewrite]) -> Vec<(String, String)> {
        self.plans.get(self, targets).rewrite(rewrites)
    }

    fn packages(&self) -> Vec<ecg_lang::Package> {
        self.environment.packages()
    }

    fn uses(&self, symbols: &[ecg_evidence::Symbol]) -> Vec<Vec<ecg_lang::Use>> {
        let files = self.modules.iter().filter_map(|it| Some((it.path.clone(), fs::read_to_string(&it.file).ok()?)));
        super::uses::uses(files, symbols)
    }

    fn describe(&self) -> Vec<(String, String)> {
        let roots: Vec<_> = self.roots.iter().map(|root| if root.is_empty() { "." } else { root }).collect();
        let selected = select::by_default(&self.modules, &self.files).count();
        let facts = [
            ("runtime", self.runtime()),
            ("interpreter", format!("{} (from {})", self.interpreter().display(), self.environment.origin)),
            ("installed packages", self.distributions().len().to_string()),
            ("import roots", roots.join(", ")),
            ("modules", selected.to_string()),
        ];
        facts.into_iter().chain(self.application().describe()).map(|(label, fact)| (label.to_owned(), fact)).collect()
    }
}

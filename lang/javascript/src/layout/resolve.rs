//! From a specifier to a file, as the project's own tools would have it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ecg_lang::paths::file_name;
use oxc_resolver::{ResolveError, ResolveOptions, Resolver, TsConfig, TsconfigDiscovery};

use super::kinds::{self, EXTENSIONS, is_typescript};
use super::{Format, Layout, aliases, entries, text_of};
use crate::environment::{MODULES, STUBS, find_package};
use crate::install;
use crate::manifest::{self, Manifest};

const STYLES: [&str; 7] = ["css", "scss", "sass", "less", "styl", "pcss", "postcss"];
#[rustfmt::skip]
const ASSETS: &[&str] = &[
    "svg", "png", "jpg", "jpeg", "gif", "webp", "avif", "ico", "bmp", "woff", "woff2", "ttf", "otf", "eot", "mp3", "mp4",
    "wav", "webm", "ogg", "pdf",
];
/// What a specifier says, and the source that it may mean.
const SOURCES: [(&str, &str); 6] =
    [(".js", ".ts"), (".js", ".tsx"), (".js", ".jsx"), (".jsx", ".tsx"), (".mjs", ".mts"), (".cjs", ".cts")];

pub struct Resolvers {
    /// For `import` and for `require`: first as Node does, then with source for a file that is not there.
    code: [[Resolver; 2]; 2],
    types: [Resolver; 2],
    settings: Resolver,
}

impl Resolvers {
    pub fn new() -> Self {
        let strings = |items: &[&str]| items.iter().map(|it| it.to_string()).collect::<Vec<_>>();
        let plain = |conditions: &[&str]| ResolveOptions {
            condition_names: strings(conditions),
            extensions: strings(&[&[".js", ".json", ".node"][..], &EXTENSIONS[1..]].concat()),
            builtin_modules: true,
            node_path: false,
            yarn_pnp: false,
            ..ResolveOptions::default()
        };
        let meanings = |said: &str| SOURCES.iter().filter(|it| it.0 == said).map(|it| it.1.to_owned()).collect();
        let extension_alias = Vec::from([".js", ".jsx", ".mjs", ".cjs"].map(|said| (said.to_owned(), meanings(said))));
        let first = Resolver::new(plain(&[]));
        let code = ["import", "require"].map(|by| {
            let lenient = ResolveOptions { extension_alias: extension_alias.clone(), ..plain(&["node", by]) };
            [plain(&["node", by]), lenient].map(|options| first.clone_with_options(options))
        });
        Self {
            code,
            types: ["import", "require"].map(|by| first.clone_with_options(plain(&["types", "node", by]))),
            settings: Resolver::new(ResolveOptions { tsconfig: Some(TsconfigDiscovery::Auto), ..plain(&["node"]) }),
        }
    }

    fn find(&self, folder: &Path, specifier: &str, by: Format) -> Result<PathBuf, ResolveError> {
        let [exact, lenient] = &self.code[usize::from(by == Format::CommonJs)];
        let found = exact.resolve(folder, specifier).or_else(|error| lenient.resolve(folder, specifier).or(Err(error)));
        found.map(|it| it.into_path_buf())
    }
}

impl Layout {
    /// The file that a specifier means in `from`. Nothing for a built-in module. `Err` says what is missing.
    /// A stylesheet or another asset gives a CommonJS stub.
    pub fn resolve(&self, from: &Path, specifier: &str, by: Format) -> Result<Option<PathBuf>, String> {
        let folder = from.parent().unwrap_or(from);
        let find = |specifier: &str| self.resolvers.find(folder, specifier, by);
        let stub = self.stub(specifier);
        let mut meanings = if stub.is_some() { Vec::new() } else { self.meanings(from, specifier) }.into_iter();
        let found = meanings.find_map(|it| find(&it).ok()).map_or_else(|| find(specifier), Ok);
        let file = match (found, stub) {
            (Err(ResolveError::Builtin { .. }), _) => return Ok(None),
            (Ok(file), _) if kinds::is_code(file_name(&file)) && !specifier.contains('?') => file,
            (_, Some(stub)) => stub,
            (Ok(file), None) => self.stub(file_name(&file)).unwrap_or(file),
            (Err(_), None) if specifier.starts_with("node:") => return Ok(None),
            (Err(error), None) => {
                self.unbuilt(folder, specifier).ok_or_else(|| self.missing(from, specifier, &error))?
            }
        };
        // What is installed sees the upgrade too.
        if self.environment.replaced.iter().any(|(old, _)| file.starts_with(old) && !from.starts_with(old))
            && let Ok(new) = self.resolvers.find(self.snapshot.root(), specifier, by)
        {
            return Ok(Some(new));
        }
        let file = self.in_snapshot(file);
        let is_compiled = is_typescript(file_name(from)) && self.is_in_workspace(&file);
        let stale = file.to_str().filter(|_| is_compiled).and_then(|file| {
            let sources =
                SOURCES.iter().filter_map(|(said, meant)| Some(format!("{}{meant}", file.strip_suffix(said)?)));
            sources.map(PathBuf::from).find(|source| source.is_file())
        });
        Ok(Some(stale.unwrap_or(file)))
    }

    /// Likewise, but the file that holds its types: a `.d.ts` beside it or under `@types`, or TypeScript source.
    pub fn resolve_types(&self, from: &Path, specifier: &str) -> Option<PathBuf> {
        let has_types = |file: &PathBuf| is_typescript(file_name(file));
        let find = |specifier: &str| {
            let mut found = self.resolvers.types.iter().filter_map(|it| it.resolve_dts(from, specifier).ok());
            found.find_map(|it| Some(it.into_path_buf()).filter(has_types))
        };
        (self.meanings(from, specifier).iter().find_map(|it| find(it)).or_else(|| find(specifier)))
            .or_else(|| self.resolve(from, specifier, Format::Module).ok()?.filter(has_types))
            .map(|file| self.in_snapshot(file))
    }

    /// The tsconfig.json or jsconfig.json that governs a file of the workspace, with what it extends.
    pub fn tsconfig(&self, file: &Path) -> Option<Arc<TsConfig>> {
        let settings = Some(&self.resolvers.settings).filter(|_| self.is_in_workspace(file))?;
        let owner = settings.find_tsconfig(file).ok().flatten();
        owner.filter(|it| it.path().starts_with(self.snapshot.top())).or_else(|| {
            let folders = file.ancestors().skip(1).take_while(|it| it.starts_with(self.snapshot.top()));
            let mut files = folders.flat_map(|it| ["tsconfig.json", "jsconfig.json"].map(|name| it.join(name)));
            settings.resolve_tsconfig(files.find(|it| it.is_file())?).ok()
        })
    }

    /// Whether a file is in the snapshot, and not installed.
    pub fn is_in_workspace(&self, file: &Path) -> bool {
        file.strip_prefix(self.snapshot.top()).is_ok_and(|inner| !inner.iter().any(|part| part == MODULES))
    }

    /// An installed package finds the workspace's own packages at their real places.
    fn in_snapshot(&self, file: PathBuf) -> PathBuf {
        let is_real = !file.starts_with(self.snapshot.top()) && self.environment.is_own(&file);
        self.snapshot.copy_of(&file).filter(|_| is_real).unwrap_or(file)
    }

    /// What the settings of the runner and of the compiler make of a specifier.
    fn meanings(&self, from: &Path, specifier: &str) -> Vec<String> {
        if !self.is_in_workspace(from) {
            return Vec::new();
        }
        let aliases = self.aliases.get_or_init(|| self.homes().flat_map(aliases::read).collect());
        let is_bare = !specifier.starts_with(['.', '/']);
        let settings = is_bare.then(|| self.tsconfig(from)).flatten();
        let paths = settings.iter().flat_map(|it| it.resolve_path_alias_or_base_url(specifier));
        aliases.iter().flat_map(|alias| alias.apply(specifier)).chain(paths.map(|it| text_of(&it).to_owned())).collect()
    }

    fn stub(&self, specifier: &str) -> Option<PathBuf> {
        let (path, query) = specifier.split_once('?').unwrap_or((specifier, ""));
        let extension = path.rsplit_once('.').unwrap_or_default().1;
        let is_asset = ASSETS.contains(&extension) || matches!(query, "raw" | "url" | "inline");
        let (name, _) = if is_asset { STUBS[1] } else { STYLES.contains(&extension).then_some(STUBS[0])? };
        Some(self.snapshot.top().join(MODULES).join(name))
    }

    /// The source of a package of the workspace that names only its build output.
    fn unbuilt(&self, folder: &Path, specifier: &str) -> Option<PathBuf> {
        let (name, rest) = manifest::split(Some(specifier).filter(|it| !it.starts_with(['.', '/']))?);
        let own = (self.manifest.name() == Some(name)).then(|| self.snapshot.root().to_owned());
        let package = own.or_else(|| find_package(folder, name)).filter(|it| self.is_in_workspace(it))?;
        let (manifest, subpath) = (Manifest::of(&package), format!("./{rest}"));
        let entries = manifest.entries().into_iter().filter(|it| it.0 == subpath.trim_end_matches('/'));
        let mut named = entries.flat_map(|it| it.1).chain([rest]).flat_map(entries::sources_of);
        named.find_map(|it| Some(package.join(it)).filter(|it| it.is_file()))
    }

    fn missing(&self, from: &Path, specifier: &str, error: &ResolveError) -> String {
        let (name, _) = manifest::split(specifier);
        let place = self.path_of(from).unwrap_or_else(|| file_name(from).to_owned());
        let is_package = !specifier.starts_with(['.', '/', '#', '~']) && !specifier.starts_with("@/");
        if specifier.ends_with(".node") {
            format!("`{place}` needs the native add-on `{specifier}`, which is not built: run `npm rebuild`")
        } else if is_package && find_package(from, name).is_none() {
            let install = install::advice(self.snapshot.project(), self.snapshot.workspace());
            let is_declared = self.homes().any(|home| Manifest::of(home).depends_on(name));
            let step = if is_declared { format!("run `{install}`") } else { "add it to package.json".to_owned() };
            format!(
                "`{place}` imports `{name}`, which is not installed: {step}, or name a folder that has it with `--env`"
            )
        } else if matches!(error, ResolveError::NotFound(_)) {
            format!("`{place}` imports `{specifier}`, which is not there: correct the path, or build what makes it")
        } else {
            let error = error.to_string().replace(&format!("{}/", self.snapshot.top().display()), "");
            format!("`{place}` cannot import `{specifier}`: {error}")
        }
    }
}

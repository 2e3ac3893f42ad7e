//! Services as a part of the project: each is a module, and its operations are the targets.

use std::path::{Path, PathBuf};

use ecg_evidence::{Conditions, Mutant, Parameter, Selection, Signature, Symbol, World, nearest};
use ecg_lang::{
    Api, Build, Guards, LangError, Language, Needs, Outline, Package, ProbeMap, Project, Rewrite, Services, Session,
    SourceFile, Suite, SuitePlan, Syntax, Use,
};
use ecg_sandbox::Sandbox;
use globset::GlobSet;

use crate::Http;
use crate::settings::{Kind, Service};

impl Http {
    /// Those that have operations to explore.
    fn offering(&self) -> impl Iterator<Item = &Service> {
        let is_described = |it: &Service| it.openapi.is_some() || it.har.is_some();
        let is_any = self.settings.services.iter().any(is_described);
        self.settings.services.iter().filter(move |it| it.kind == Kind::Http && (is_described(it) || !is_any))
    }

    /// The files that its command runs, by their path or their dotted name.
    fn scripts(&self, service: &Service) -> Vec<&PathBuf> {
        let folder = Path::new(service.folder.as_deref().unwrap_or_default());
        let words = service.command.iter().flat_map(|it| it.split_whitespace());
        let named = words.flat_map(|word| [word.to_owned(), word.replace('.', "/")]);
        let named: Vec<_> = named.filter_map(|it| crate::schema::inside(&folder.join(it))).collect();
        let is_named = |file: &&PathBuf| named.contains(file) || named.contains(&file.with_extension(""));
        self.snapshot.files().iter().filter(is_named).collect()
    }

    /// The services that a target names, each with the operation if it names one.
    fn named(&self, target: &str) -> Result<Vec<(&Service, Option<String>)>, LangError> {
        let usage = |message, hint| Err(LangError::Usage { message, hint: Some(hint) });
        let (name, operation) = match target.split_once(':') {
            _ if Symbol::new("", target).operation().is_some() => (None, Some(target)),
            Some((name, operation)) => (Some(name), Some(operation)),
            None => (Some(target), None),
        };
        let mut services: Vec<_> = self.offering().filter(|it| name.is_none_or(|name| it.name == name)).collect();
        if services.is_empty() {
            let names: Vec<_> = self.offering().map(|it| it.name.as_str()).collect();
            return usage(
                format!("there is no service `{target}` with operations"),
                format!("try `{}`", names.join("`, `")),
            );
        }
        if let Some(operation) = operation {
            let schemas = self.stored_schemas()?;
            let known: Vec<_> =
                schemas.catalog().targets.iter().chain(schemas.broken().iter().map(|it| &it.0)).collect();
            services.retain(|it| it.serves_schema() || known.contains(&&Symbol::new(&it.name, operation)));
            if services.is_empty() {
                let hint = match nearest(operation, known.iter().map(|it| it.label())) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "name it as its schema does, such as `GET /orders/{id}`".to_owned(),
                };
                return usage(format!("there is no operation `{target}`"), hint);
            }
        }
        Ok(services.into_iter().map(|it| (it, operation.map(str::to_owned))).collect())
    }

    /// A service may read any file, but for guards and documents.
    fn digest(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&serde_json::to_vec(&self.settings).unwrap_or_default());
        hasher.update(self.installed.as_bytes());
        let scripts: Vec<_> = self.settings.services.iter().flat_map(|it| self.scripts(it)).collect();
        let is_idle = |file: &Path| {
            ["tests", "test", "ecg.lock", "ecg.ron"].iter().any(|it| file.starts_with(it))
                || file.extension().is_some_and(|it| it == "md" || it == "patch")
        };
        let named = self.settings.services.iter().flat_map(|it| [&it.seed, &it.openapi, &it.har]).flatten();
        let is_used = |file: &PathBuf| scripts.contains(&file) || named.clone().any(|it| file.starts_with(it));
        for file in self.snapshot.files().iter().filter(|it| !is_idle(it) || is_used(it)) {
            hasher.update(file.as_os_str().as_encoded_bytes());
            hasher.update(blake3::hash(&std::fs::read(self.snapshot.root().join(file)).unwrap_or_default()).as_bytes());
        }
        hasher.finalize().to_hex()[..16].to_owned()
    }
}

impl Project for Http {
    fn needs(&self) -> Needs {
        crate::network::needs(self)
    }

    /// Its guards belong to the language that runs them.
    fn is_code(&self, _: &str) -> bool {
        false
    }

    fn select(&self, targets: &[String], _: &GlobSet) -> Result<Vec<Selection>, LangError> {
        let mut named: Vec<_> = self.offering().filter(|_| targets.is_empty()).map(|it| (it, None)).collect();
        for target in targets {
            named.extend(self.named(target)?);
        }
        let selection = |service: &Service| {
            let own: Vec<_> = named.iter().filter(|it| it.0.name == service.name).map(|it| it.1.clone()).collect();
            let size = self.scripts(service).iter().filter_map(|it| self.read(it)).map(|it| it.len() as u64).sum();
            (!own.is_empty()).then(|| Selection {
                symbols: own.into_iter().collect::<Option<_>>().unwrap_or_default(),
                size: u64::max(size, USUAL_SIZE),
                ..Selection::module(&service.name)
            })
        };
        Ok(self.offering().filter_map(selection).collect())
    }

    fn tested(&self) -> Result<Vec<Selection>, LangError> {
        Ok(Vec::new())
    }

    fn world(&self, _: &str) -> World {
        World { digest: self.digest.get_or_init(|| self.digest()).clone(), runtime: "HTTP".into(), ..World::default() }
    }

    fn files(&self, module: &str) -> Vec<SourceFile> {
        let of = |service: &Service| {
            let file = |path: &PathBuf| SourceFile {
                path: path.to_string_lossy().into_owned(),
                module: service.name.clone(),
                states_rules: false,
            };
            self.scripts(service).into_iter().map(file).collect::<Vec<_>>()
        };
        self.settings.services.iter().filter(|it| module.is_empty() || it.name == module).flat_map(of).collect()
    }

    fn source(&self, path: &str) -> Option<String> {
        self.read(Path::new(path))
    }

    fn outlines(&self, _: &str) -> Vec<(String, String, Outline)> {
        Vec::new()
    }

    fn probes(&self, _: &str, _: &str) -> ProbeMap {
        ProbeMap::default()
    }

    fn patch(&self, _: &Mutant) -> Option<String> {
        None
    }

    fn rewrites(&self, _: &[Selection]) -> Vec<Rewrite> {
        Vec::new()
    }

    fn rewrite(&self, _: &[Selection], _: &[Rewrite]) -> Vec<(String, String)> {
        Vec::new()
    }

    fn packages(&self) -> Vec<Package> {
        Vec::new()
    }

    fn uses(&self, symbols: &[Symbol]) -> Vec<Vec<Use>> {
        vec![Vec::new(); symbols.len()]
    }

    fn describe(&self) -> Vec<(String, String)> {
        let schemas = self.stored_schemas();
        let of = |service: &Service| {
            let runs = service.image.clone().unwrap_or_else(|| match service.kind {
                _ if !service.command.is_empty() => service.command.join(" "),
                Kind::Redis => "this machine's Redis".into(),
                _ => "this machine's PostgreSQL".into(),
            });
            let offers = match (&schemas, &service.openapi) {
                (_, Some(path)) if service.serves_schema() => format!("; operations from {path}"),
                (Ok(schemas), _) if service.openapi.is_some() || service.har.is_some() => {
                    let usable = schemas.catalog().targets.iter().filter(|it| it.module() == service.name).count();
                    let broken = schemas.broken().iter().filter(|it| it.0.module() == service.name).count();
                    format!("; operations: {usable} usable, {broken} broken")
                }
                _ => String::new(),
            };
            (format!("service {}", service.name), runs + &offers)
        };
        self.settings.services.iter().map(of).collect()
    }
}

/// Most of a service's code is out of sight, so it counts as a module of this many bytes at least.
const USUAL_SIZE: u64 = 40_000;

fn only_requests() -> LangError {
    LangError::Blocked {
        reason: "a service takes only requests".into(),
        hint: Some("explore it with `ecg run`".into()),
    }
}

impl Language for Http {
    fn project(&self) -> &dyn Project {
        self
    }

    fn syntax(&self, _: &str) -> &dyn Syntax {
        &self.guards
    }

    fn guards(&self) -> &dyn Guards {
        &self.guards
    }

    fn maker(&self, signature: &Signature, parameter: &Parameter) -> String {
        format!("an `example` for `{}` in the schema of `{}`", parameter.name, signature.symbol.label())
    }

    fn services(&self, module: &str) -> Option<&dyn Services> {
        (module.is_empty() || self.offering().any(|it| it.name == module)).then_some(self)
    }

    fn try_out(&self, sandbox: &Sandbox) -> Result<(), LangError> {
        self.services("").map_or(Ok(()), |it| it.start(sandbox, Build::Plain)?.api().map(drop))
    }

    fn start<'a>(&'a self, _: &'a Sandbox, _: &Conditions, _: Build) -> Result<Box<dyn Session + 'a>, LangError> {
        Err(only_requests())
    }

    fn suite<'a>(&'a self, _: &'a Sandbox, _: &SuitePlan) -> Result<Box<dyn Suite + 'a>, LangError> {
        Err(only_requests())
    }
}

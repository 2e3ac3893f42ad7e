//! All the services' operations together, with those who call them.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use ecg_evidence::{Action, Argument, Case, Catalog, Misfit, Name, Response, Sending, Step, Symbol, Turn, Twist};
use ecg_lang::{Api, Cast, Endpoint, Identity, Invariant, LangError};
use ecg_sandbox::Snapshot;
use serde_json::Value as Json;

use super::document::{Document, inside, parse};
use super::operation::Operation;
use super::{Routes, bind, har, openapi, shape, value_of};
use crate::Http;
use crate::settings::{Kind, Request, Service, Settings};

const MOST_EXAMPLES: usize = 8;

/// Gives the body with which a service answers a path.
pub type Fetch<'a> = &'a mut dyn FnMut(&Service, &str) -> Result<String, LangError>;

#[derive(Default)]
pub struct Schemas {
    pub routes: Routes,
    catalog: Catalog,
    operations: HashMap<Symbol, Operation>,
    broken: Vec<(Symbol, String)>,
    cast: Cast,
}

impl Http {
    /// `fetch` is asked for each schema that is no file of the project.
    pub fn schemas(&self, fetch: Fetch) -> Result<Schemas, LangError> {
        Schemas::load(&self.settings, &|path| self.read(path), fetch)
    }

    /// What is known without starting anything: the schemas that services serve are left out.
    pub fn stored_schemas(&self) -> Result<Schemas, LangError> {
        Schemas::stored(&self.settings, &self.snapshot)
    }

    pub(crate) fn read(&self, path: &Path) -> Option<String> {
        text_in(&self.snapshot, path)
    }
}

fn text_in(snapshot: &Snapshot, path: &Path) -> Option<String> {
    let real = snapshot.root().join(inside(path)?).canonicalize().ok()?;
    let bytes = real.starts_with(snapshot.top().canonicalize().ok()?).then(|| std::fs::read(real).ok())??;
    Some(ecg_lang::text::decode(&bytes).0.into_owned())
}

impl Schemas {
    pub(crate) fn stored(settings: &Settings, snapshot: &Snapshot) -> Result<Self, LangError> {
        Self::load(settings, &|path| text_in(snapshot, path), &mut |_, _| Ok(r#"{"openapi": "3.1.0"}"#.to_owned()))
    }

    /// `read` gives a file of the project.
    pub fn load(settings: &Settings, read: &dyn Fn(&Path) -> Option<String>, fetch: Fetch) -> Result<Self, LangError> {
        let mut all = Self::default();
        for service in &settings.services {
            let unreadable = |place: &str, why: String| LangError::Usage {
                message: format!("cannot read the operations of `{}` from `{place}`: {why}", service.name),
                hint: Some(
                    "`openapi` takes OpenAPI 3 or Swagger 2, in JSON or YAML, and `har` takes a recording".into(),
                ),
            };
            let file = |place: &str| {
                let why = "the sandbox hides it, or it is over the limit of 16 MiB (256 MiB for a `.har` file)";
                read(Path::new(place)).ok_or_else(|| unreadable(place, why.into()))
            };
            if let Some(place) = &service.openapi {
                let text = if service.serves_schema() { fetch(service, place)? } else { file(place)? };
                let root = parse(&text).map_err(|why| unreadable(place, why))?;
                let document = Document::bundled(root, Path::new(place), read);
                for (symbol, operation) in
                    openapi::read(&service.name, &document).map_err(|why| unreadable(place, why))?
                {
                    match operation {
                        Ok(operation) => all.add(symbol, operation),
                        Err(why) => all.broken.push((symbol, why)),
                    }
                }
            }
            if let Some(place) = &service.har {
                let recorded = parse(&file(place)?).and_then(|it| har::read(&service.name, &it, &all.routes));
                all.add_recording(&recorded.map_err(|why| unreadable(place, why))?);
            }
        }
        all.add_cast(settings);
        Ok(all)
    }

    fn add(&mut self, symbol: Symbol, operation: Operation) {
        let mut constants = Vec::new();
        operation.inputs.iter().for_each(|input| shape::constants(&input.schema.json, &mut constants));
        for constant in constants.iter().map(value_of) {
            if !self.catalog.constants.contains(&constant) {
                self.catalog.constants.push(constant);
            }
        }
        self.catalog.targets.push(symbol);
        self.catalog.signatures.insert(symbol, operation.signature(symbol));
        self.routes.operations.insert(symbol.to_string(), operation.route.clone());
        self.operations.insert(symbol, operation);
    }

    fn add_recording(&mut self, recorded: &[har::Recorded]) {
        let mut by_operation = BTreeMap::<_, Vec<_>>::new();
        recorded.iter().for_each(|it| by_operation.entry(it.operation).or_default().push(it));
        for (symbol, requests) in by_operation {
            if !self.operations.contains_key(&symbol) {
                self.add(symbol, har::operation(&requests));
            }
            let Some(signature) = self.catalog.signatures.get_mut(&symbol) else { continue };
            for request in requests.iter().take(MOST_EXAMPLES) {
                let mut arguments = Vec::new();
                for parameter in &mut signature.parameters {
                    let given = request.arguments.iter().find(|it| it.0.eq_ignore_ascii_case(&parameter.name));
                    arguments.extend(given.map(|it| (parameter.name, it.1.clone())));
                    parameter.values.extend(given.map(|it| value_of(&it.1)));
                }
                self.catalog.examples.push(Case::of(step(symbol, &arguments)));
            }
        }
        for request in recorded {
            for (from, pointer, argument) in &request.fed {
                let link = (pointer.clone(), request.operation, *argument);
                let links = self.operations.get_mut(from).map(|it| &mut it.endpoint.links);
                links.filter(|links| !links.contains(&link)).into_iter().for_each(|links| links.push(link.clone()));
            }
        }
    }

    fn add_cast(&mut self, settings: &Settings) {
        let name = |text: &String| Name::from(text.as_str());
        let mut reserved = Vec::new();
        for service in &settings.services {
            let is_http =
                |need: &&String| settings.services.iter().any(|it| it.name == **need && it.kind == Kind::Http);
            self.cast
                .proxied
                .extend(service.needs.iter().filter(is_http).map(|need| (name(&service.name), name(need))));
            // A container's data would not outlive it.
            self.cast.restartable.extend(service.image.is_none().then(|| name(&service.name)));
            reserved.extend(service.reset.iter().map(|it| self.step_of(it, &service.name)));
        }
        let first = settings.services.iter().find(|it| it.kind == Kind::Http).map_or("", |it| &it.name);
        for identity in &settings.identities {
            let turns = [(&identity.logout, Turn::Logout), (&identity.demote, Turn::Demotion)];
            let requests = identity.login.iter().chain(&identity.logout).chain(&identity.demote);
            reserved.extend(requests.map(|it| self.step_of(it, first)));
            self.cast.identities.push(Identity {
                name: name(&identity.name),
                role: identity.role.as_ref().map(name),
                turns: turns.iter().filter(|it| it.0.is_some()).map(|it| it.1).collect(),
            });
        }
        for invariant in &settings.invariants {
            let reads = invariant.read.iter().map(|(variable, it)| (name(variable), self.step_of(it, first))).collect();
            self.cast.invariants.push(Invariant { name: invariant.name.clone(), rule: invariant.holds.clone(), reads });
        }
        for symbol in reserved.iter().filter_map(|step| step.signature) {
            self.operations.entry(symbol).and_modify(|it| it.endpoint.is_reserved = true);
        }
    }

    /// A request in ecg.ron, whose path is whole, as a step of the operation that answers it.
    fn step_of(&self, request: &Request, usual_service: &str) -> Step {
        let service = request.service.as_deref().unwrap_or(usual_service);
        let (method, target) = request.send.split_once(' ').unwrap_or(("GET", &request.send));
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let symbol = self.routes.operation_at(service, method, path);
        let symbol = symbol.unwrap_or_else(|| Symbol::new(service, &format!("{method} {path}")));
        let prefix = self.routes.operations.get(symbol.as_str()).map_or(0, |route| route.prefix.len());
        let bound =
            symbol.operation().and_then(|(_, template)| bind(template, path.get(prefix..)?)).unwrap_or_default();
        let mut arguments = Vec::new();
        let mut add = |name: String, value: Json| arguments.push((Name::from(name.as_str()), value));
        for (name, text) in bound {
            add(format!("path:{name}"), percent_encoding::percent_decode_str(text).decode_utf8_lossy().into());
        }
        form_urlencoded::parse(query.as_bytes()).for_each(|(name, text)| add(format!("query:{name}"), text.into()));
        request.headers.iter().for_each(|(name, text)| add(format!("header:{name}"), text.as_str().into()));
        if let Some(body) = &request.body {
            add("body".into(), serde_json::from_str(body).unwrap_or_else(|_| body.as_str().into()));
        }
        let mut step = step(symbol, &arguments);
        let sending = request.identity.as_deref().map(|it| Sending { identity: Some(it.into()), ..Sending::default() });
        step.set_twist(Twist { sending, ..Twist::default() });
        step
    }
}

fn step(operation: Symbol, arguments: &[(Name, Json)]) -> Step {
    let arguments =
        arguments.iter().map(|(name, json)| Argument { name: Some(*name), value: value_of(json) }).collect();
    Step { arguments, signature: Some(operation), ..Step::new(Action::Call(operation), []) }
}

impl Api for Schemas {
    fn catalog(&self) -> &Catalog {
        &self.catalog
    }

    fn operation(&self, symbol: Symbol) -> Option<&Endpoint> {
        self.operations.get(&symbol).map(|it| &it.endpoint)
    }

    fn broken(&self) -> &[(Symbol, String)] {
        &self.broken
    }

    fn cast(&self) -> &Cast {
        &self.cast
    }

    fn allows(&self, request: &Step) -> bool {
        let Action::Call(symbol) = &request.action else { return true };
        self.operations.get(symbol).is_none_or(|it| it.allows(request))
    }

    fn misfit(&self, operation: Symbol, response: &Response) -> Option<Misfit> {
        self.operations.get(&operation)?.misfit(operation.operation()?.0, response)
    }
}

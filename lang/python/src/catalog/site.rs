//! Django's views, forms and admin, called as Django calls them.

use std::collections::{BTreeMap, BTreeSet};

use ecg_evidence::{
    Action, Basis, Catalog, Field, Known, Name, Parameter, Passing, ROWS, Shape, Signature, Symbol, Value,
};
use regex::Regex;
use serde::Deserialize;

use super::code::Files;
use super::facts::{ClassFacts, Facts, Thing};
use super::parameters::{parts, receiver};
use super::standard::{between, call, instance, keyword, optional, required, signature, texts};

const REQUEST: &str = "django.http:HttpRequest";
const MOST_KEYS: usize = 24;

/// What worker/django_site.py reports.
#[derive(Deserialize)]
pub struct Site {
    user: Option<Symbol>,
    routes: Vec<Route>,
    /// The class of each field, by form.
    forms: BTreeMap<Symbol, BTreeMap<Name, String>>,
    /// The model of each admin.
    admins: BTreeMap<Symbol, Symbol>,
}

#[derive(Deserialize)]
struct Route {
    view: Symbol,
    /// The class of each part's converter.
    parts: BTreeMap<Name, String>,
}

impl Site {
    pub fn install(&self, catalog: &mut Catalog, facts: &Facts, files: &Files) {
        let text = facts.file.as_ref().and_then(|file| files.get(file)).map_or("", |source| &source.text);
        self.requests(catalog, facts, text);
        let uses_django = |path: &str| files.values().any(|it| it.path == path && it.text.contains("django"));
        for signature in catalog.signatures.values_mut() {
            if signature.location.as_ref().is_some_and(|at| uses_django(&at.path)) {
                self.conventions(signature);
            }
        }
        for class in facts.classes.iter().filter(|class| class.file.is_some()) {
            self.class(catalog, class);
        }
    }

    /// A request as the usual middleware hands it on, with the keys that the module's code and forms read.
    fn requests(&self, catalog: &mut Catalog, facts: &Facts, text: &str) {
        let factory = || required("factory", Shape::OneOf(vec![call("django.test:RequestFactory", [])]));
        let forms = facts.classes.iter().filter_map(|class| self.forms.get(&class.symbol));
        let posted: BTreeMap<_, _> = forms.flatten().map(|(name, kind)| (*name, entered(kind))).collect();
        let mut plain = Vec::new();
        for (method, mut keys) in [("get", BTreeMap::new()), ("post", posted)] {
            let from = format!("(?:{}|data|query_params)", method.to_uppercase());
            let read = format!(r#"\.{from}(?:\.get\(|\.getlist\(|\[)["']([^"']+)|["']([^"']+)["'] in \S*\.{from}\b"#);
            for found in Regex::new(&read).expect("a valid pattern").captures_iter(text) {
                let key = found.get(1).or(found.get(2)).map_or("", |key| key.as_str());
                keys.entry(key.into()).or_insert_with(|| Shape::Union(vec![Shape::Text, entered("IntegerField")]));
            }
            let data = (!keys.is_empty()).then(|| optional(required("data", record(keys))));
            let parameters = [factory(), required("path", texts(&["/"]))].into_iter().chain(data).collect();
            let made = signature(Symbol::new(ROWS, method), Action::Method(method.into()), parameters);
            plain.push(Shape::Made(made.symbol));
            catalog.signatures.insert(made.symbol, made);
        }
        let storage = call("django.contrib.messages.storage.cookie:CookieStorage", [call(REQUEST, [])]);
        let session = call("django.contrib.sessions.backends.signed_cookies:SessionStore", []);
        let mut parameters = vec![required("request", Shape::Union(plain))];
        if let Some(user) = self.user {
            let mut user = keyword("user", Shape::Instance(user));
            // Where the module itself does not ask, its URLs or a middleware may keep strangers out.
            if ["is_authenticated", "is_anonymous"].iter().any(|word| text.contains(word)) {
                let stranger = call("django.contrib.auth.models:AnonymousUser", []);
                user.shapes.push(Known::new(Shape::OneOf(vec![stranger]), Basis::Guessed));
            }
            parameters.push(user);
        }
        let added = [("messages", "_messages", storage), ("session", "session", session)];
        let added = added.into_iter().filter(|(word, ..)| text.contains(word));
        parameters.extend(added.map(|(_, name, value)| keyword(name, Shape::OneOf(vec![value]))));
        let returns = Some(Known::new(instance(REQUEST), Basis::Observed));
        let made = Signature { returns, ..signature(Symbol::new(ROWS, "request"), Action::Amend, parameters) };
        for class in [REQUEST, "django.core.handlers.wsgi:WSGIRequest"] {
            catalog.classes.entry(class.into()).or_default().makers = vec![made.symbol];
        }
        catalog.signatures.insert(made.symbol, made);
    }

    /// What a parameter's name, or its place in a URL, says of it.
    fn conventions(&self, signature: &mut Signature) {
        let view = if let Action::Call(view) = signature.action { Some(view) } else { None };
        let routes: Vec<_> = self.routes.iter().filter(|route| Some(route.view) == view).collect();
        let model = signature.owner.and_then(|owner| self.admins.get(&owner));
        for parameter in &mut signature.parameters {
            let part = routes.iter().find_map(|route| route.parts.get(&parameter.name));
            parameter.required |= part.is_some() && routes.iter().all(|it| it.parts.contains_key(&parameter.name));
            let shape = match parameter.name.as_str() {
                _ if parameter.shapes.first().is_some_and(|known| known.basis == Basis::Declared) => None,
                "request" => Some(instance(REQUEST)),
                "user" => self.user.map(Shape::Instance),
                "obj" => model.copied().map(Shape::Instance),
                "queryset" => model.map(|model| Shape::OneOf(vec![call(&format!("{model}.objects.all"), [])])),
                _ => part.map(|converter| converted(converter)),
            };
            if let Some(shape) = shape {
                // A row's key, where one was found, gets further than a number would.
                let known = parameter.shapes.iter().flat_map(|known| parts(&known.shape)).cloned();
                let keys = known.filter(|shape| part.is_some() && matches!(shape, Shape::Made(_)));
                parameter.shapes = vec![Known::new(Shape::union(keys.chain([shape])), Basis::Observed)];
                parameter.values.retain(|_| part.is_some_and(|converter| converter != "IntConverter"));
            }
        }
    }

    fn class(&self, catalog: &mut Catalog, class: &ClassFacts) {
        let is_a = |name: &str| class.ancestors.iter().any(|it| it.module().starts_with("django") && it.name() == name);
        let is_its = |target: &Symbol| catalog.signatures[target].owner == Some(class.symbol);
        let targets: BTreeSet<_> = catalog.targets.iter().copied().filter(is_its).collect();
        let constructor = super::surroundings::constructor(class.symbol, catalog).map(|it| it.symbol);
        let Some(constructor) = constructor else { return };
        let is_inherited = class.constructor.as_ref().is_none_or(|it| it.code.is_none());
        let first = targets.iter().filter(|it| **it != constructor || !is_inherited);
        let location = first.filter_map(|it| catalog.signatures[it].location.clone()).min();
        let queried: BTreeSet<_> = targets.iter().filter_map(|it| catalog.queried.get(it)).flatten().copied().collect();
        let entry = |name: &str, action, parameters| Signature {
            location: location.clone(),
            ..signature(format!("{constructor}.{name}").as_str().into(), action, parameters)
        };
        // Django calls these members itself, in an order and a state that only its own entry point gives them.
        let (entry, is_hook): (_, fn(&str) -> bool) = if is_a("AppConfig") {
            (None, |_| true)
        } else if is_a("View") && !class.attributes.iter().any(|name| *name == "get_extra_actions") {
            (Some(entry("as_view", Action::Invoke, self.of_view(catalog, class, constructor))), |_| true)
        } else if let Some(fields) = self.forms.get(&class.symbol) {
            let data = record(fields.iter().map(|(name, kind)| (*name, entered(kind))).collect());
            let parameters = &mut catalog.signatures.get_mut(&constructor).expect("it was just found").parameters;
            parameters.retain(|it| !is_inherited && !matches!(it.passing, Passing::Rest | Passing::NamedRest));
            parameters.retain(|it| it.name != "data");
            parameters.push(keyword("data", data));
            let valid = entry("is_valid", Action::Method("is_valid".into()), vec![receiver(class.symbol)]);
            (Some(Signature { receiver: Some(0), owner: Some(class.symbol), ..valid }), |it| it.starts_with("clean"))
        } else if let Some(model) = self.admins.get(&class.symbol) {
            let given = [("model", *model), ("admin_site", "django.contrib.admin:site".into())];
            let given = given.map(|(name, symbol)| required(name, Shape::OneOf(vec![Value::Named(symbol)])));
            catalog.signatures.entry(constructor).and_modify(|it| it.parameters = given.into());
            (None, |_| false)
        } else if is_a("BaseCommand") || is_a("InlineModelAdmin") {
            catalog.signatures.entry(constructor).and_modify(|it| it.parameters.retain(|it| it.required));
            (None, |it| it == "add_arguments")
        } else {
            return;
        };
        let is_dropped = |it: &Symbol| is_hook(it.name()) || *it == constructor && is_inherited;
        catalog.targets.retain(|it| !(targets.contains(it) && is_dropped(it)));
        let known = catalog.classes.entry(class.symbol).or_default();
        known.members.retain(|it| !is_hook(it.name()));
        known.makers = vec![constructor];
        if let Some(entry) = entry.filter(|it| it.location.is_some() && !catalog.signatures.contains_key(&it.symbol)) {
            known.members.extend(entry.receiver.map(|_| entry.symbol));
            catalog.queried.insert(entry.symbol, queried.into_iter().collect());
            catalog.targets.push(entry.symbol);
            catalog.signatures.insert(entry.symbol, entry);
        }
    }

    fn of_view(&self, catalog: &mut Catalog, class: &ClassFacts, callee: Symbol) -> Vec<Parameter> {
        let view = required("view", Shape::OneOf(vec![call(&format!("{callee}.as_view"), [])]));
        let mut request = required("request", instance(REQUEST));
        let route = self.routes.iter().find(|route| route.view == class.symbol);
        if route.is_none() {
            // It may be a base for others, or take parts of a URL that is not known.
            request.shapes[0].basis = Basis::Guessed;
        }
        let mut parameters = vec![view, request];
        for (name, converter) in route.into_iter().flat_map(|route| &route.parts) {
            let mut shapes = vec![converted(converter)];
            if let (Some(Thing::Class(model)), "pk" | "slug") = (class.scope.get("model"), name.as_str()) {
                let key = Symbol::new(ROWS, &format!("{callee}.{name}").replace(':', "."));
                let row = required("row", Shape::Instance(*model));
                catalog.signatures.insert(key, signature(key, Action::Read(*name), vec![row]));
                shapes.insert(0, Shape::Made(key));
            }
            parameters.push(keyword(name, Shape::union(shapes)));
        }
        parameters
    }
}

fn record(keys: BTreeMap<Name, Shape>) -> Shape {
    let fields =
        keys.into_iter().take(MOST_KEYS).map(|(name, shape)| Field { name, shape, required: false, is_atom: false });
    Shape::Record(fields.collect())
}

/// What a part of a URL gives its view.
fn converted(converter: &str) -> Shape {
    match converter {
        "IntConverter" => between(1, 3),
        "UUIDConverter" => instance("uuid:UUID"),
        "SlugConverter" | "StringConverter" | "PathConverter" => Shape::Pattern("^[a-z][a-z0-9-]{0,11}$".to_owned()),
        _ => Shape::Pattern("^[1-3]$".to_owned()),
    }
}

/// What a browser sends for a form's field of this class.
fn entered(field: &str) -> Shape {
    let pattern = match field {
        "BooleanField" => "^on$",
        "IntegerField" => "^([1-3]|-?[0-9]{1,4})$",
        "ModelChoiceField" | "ModelMultipleChoiceField" => "^[1-3]$",
        "DecimalField" | "FloatField" => r"^-?[0-9]{1,4}(\.[0-9]{2})?$",
        "DateField" | "DateTimeField" => "^20[01][0-9]-0[1-9]-[12][0-8]$",
        "EmailField" => r"^[a-z]{1,6}@example\.com$",
        "URLField" => r"^https://example\.com/[a-z]{0,6}$",
        _ => return Shape::Text,
    };
    Shape::Pattern(pattern.to_owned())
}

//! Exported functions, and what factories among them return.

use ecg_evidence::{Action, Basis, Class, Known, Shape, Signature, Symbol};

use super::built_ins::required;
use super::code::Found;
use super::definitions::Returned;
use super::facts::{Export, Member, Role};
use super::parameters::Described;
use super::types::{Place, Slot, Type};
use super::{Builder, is_private_name, jsdoc};

impl<'a> Builder<'a> {
    /// The file that declares a module's exports.
    pub(super) fn root(&self, module: &str) -> Option<Place> {
        let typed = self.layout.entry(module).filter(|it| it.source_type().is_typescript());
        typed.map(|it| it.file.clone()).or_else(|| self.layout.declarations(module)).map(|file| Place::module(&file))
    }

    /// Where to look for an export's types. One file often declares all that a package's entry passes on.
    fn homes(&self, export: &Export) -> Vec<(Place, String)> {
        if let Some(root) = self.root(&export.module) {
            return vec![(root, export.path.clone())];
        }
        let main = self.facts.exports.iter().find(|it| it.module == export.module && it.path == "default");
        let name = main.and_then(|it| it.function).map_or("", |it| self.facts.functions[it].name.as_str());
        let path = export.path.strip_prefix("default").map_or(export.path.clone(), |rest| format!("{name}{rest}"));
        let roots = self.package.entries.iter().filter(|_| !path.is_empty()).filter_map(|it| self.root(it));
        roots.filter(|it| !it.is_source()).map(|root| (root, path.clone())).collect()
    }

    pub(super) fn declared_at(&self, export: &Export) -> Option<Place> {
        self.homes(export).iter().find_map(|(root, path)| self.types.at(root, path))
    }

    pub(super) fn declaration(&self, export: &Export) -> Option<Slot> {
        self.homes(export).iter().find_map(|(root, path)| self.types.export(root, path))
    }

    pub(super) fn is_in_sibling(&self, found: Found) -> bool {
        self.is_sibling(self.layout.module_at(&found.file.source.file, &self.selection.module))
    }

    fn is_sibling(&self, module: Option<String>) -> bool {
        module.is_some_and(|it| it != self.selection.module && self.selection.siblings.contains(&it))
    }

    /// Whether it is this module's to explore. A re-export is left to the sibling that defines it.
    pub(super) fn is_ours(&self, export: &Export, found: Option<Found>) -> bool {
        let is_asked_for = !self.selection.symbols.is_empty();
        let outermost = export.path.split('.').next().unwrap_or_default();
        let is_passed_on = || {
            let entry = self.code.entry().map(|it| Place::module(&it.source.file));
            let declared = entry.and_then(|it| self.types.at(&it, outermost));
            // What a sibling's factory made here is not the sibling's.
            let is_theirs = |it: Found| {
                self.is_in_sibling(it) && it.parent.is_none_or(|at| it.file.definitions[at].callable.is_none())
            };
            self.is_sibling(declared.and_then(|it| self.types.module_of(&it))) || found.is_some_and(is_theirs)
        };
        let is_hidden = export.path.split('.').any(is_private_name)
            || export.path != "default" && found.is_some_and(Found::is_hidden);
        export.module == self.selection.module
            && (is_asked_for && self.is_named(export.symbol()) || !is_hidden && (is_asked_for || !is_passed_on()))
    }

    pub(super) fn described(&self, export: &Export) -> Option<Described<'a>> {
        let (id, code) = (export.function?, self.code);
        let (own, wrapped) = (code.function(id), code.wrapped(export.name()));
        let found = own.or(wrapped.filter(|_| export.module == self.selection.module))?;
        let variable = code.doc(if export.path == "default" { "exports" } else { export.name() });
        let is_made = !found.is_named(export.name()) && found.parent.is_some();
        let doc = variable.filter(|_| is_made || found.doc.is_empty()).unwrap_or(&found.doc).to_owned();
        let holder = export.path.rsplit_once('.').and_then(|(holder, _)| {
            self.classes.iter().find(|it| it.export.is_some_and(|it| it.module == export.module && it.path == holder))
        });
        let overloads = self.calls(self.declaration(export).as_ref());
        let length = self.facts.functions[id].length;
        Some(Described { found: Some(found), overloads, doc, owner: holder.map(|it| it.facts.symbol), length })
    }

    pub(super) fn function(&mut self, export: &Export) {
        let is_class = self.classes.iter().any(|it| Some(it.facts.function) == export.function);
        let Some(described) = self.described(export).filter(|_| !is_class) else { return };
        let (symbol, declared) = (export.symbol(), self.declaration(export));
        let is_hidden = declared.as_ref().is_some_and(|it| it.private)
            || export.path != "default" && jsdoc::is_private(&described.doc);
        let is_target = self.is_ours(export, described.found) && (!is_hidden || self.is_named(symbol));
        // Of the other modules, only what may make an argument is needed.
        let is_private =
            is_hidden || export.path.split('.').any(is_private_name) || described.found.is_some_and(|it| it.is_private);
        if !is_target && (is_private || export.module != self.selection.module && described.owner.is_none()) {
            return;
        }
        if declared.is_none()
            && self.root(&export.module).is_some_and(|it| !it.is_source() && !self.types.exports(&it).is_empty())
        {
            self.catalog.backstage.push(symbol);
        }
        let mut signature = self.signature(symbol, Action::Call(symbol), &described);
        if let Some(found) = described.found.filter(|it| is_target && !it.is_async && signature.returns.is_none()) {
            let returned = self.overloads(&described).0.first().map_or(Type::Any, |it| it.returns.clone());
            self.returned_function(symbol, found, &returned);
            signature.returns = self
                .returned_object(symbol, found, &returned)
                .map(|it| Known::new(Shape::Instance(it), Basis::Observed));
        }
        self.add(signature, is_target);
    }

    fn returned_function(&mut self, factory: Symbol, found: Found<'a>, declared: &Type) {
        let inner = found.returns.iter().find_map(|returned| match returned {
            Returned::Function(start) => found.children().find(|it| it.span.start == *start),
            Returned::Name(name) => found.children().find(|it| it.callable.is_some() && it.is_named(name)),
            _ => None,
        });
        let Some(inner) = inner.filter(|it| !it.fills_this) else { return };
        let overloads = self.calls(Some(&Slot::new("", declared.clone(), false)));
        let described = Described { found: Some(inner), overloads, doc: inner.doc.clone(), ..Described::default() };
        let mut signature = self.signature(format!("{factory}.result").as_str().into(), Action::Invoke, &described);
        signature.parameters.insert(0, required(factory.name(), Shape::Made(factory)));
        self.add(Signature { returns: None, ..signature }, true);
    }

    /// An object of closures is a class in all but name. `createStore` makes a `Store`.
    fn returned_object(&mut self, factory: Symbol, found: Found<'a>, declared: &Type) -> Option<Symbol> {
        let body = self.types.body(declared).filter(|it| it.calls.is_empty());
        let written = found.returns.iter().flat_map(|it| if let Returned::Object(keys) = it { &keys[..] } else { &[] });
        let names = written.chain(body.iter().flat_map(|it| &it.members).filter(|it| !it.optional).map(|it| &it.name));
        let inner = |name: &String| {
            Some((name.clone(), found.children().find(|it| it.callable.is_some() && it.is_named(name))?))
        };
        let members: Vec<_> =
            names.filter(|it| !is_private_name(it)).filter_map(inner).filter(|(_, it)| !it.is_hidden()).collect();
        let own_name = found
            .names
            .iter()
            .find(|it| !["default", "exports"].contains(&it.as_str()))
            .map_or("result", String::as_str);
        let stem = ["create", "make", "build"]
            .iter()
            .find_map(|it| own_name.strip_prefix(it))
            .filter(|it| !it.is_empty())
            .unwrap_or(own_name);
        let name = match declared {
            Type::Name(name, _) => name.path.rsplit('.').next().unwrap_or_default().to_owned(),
            _ => stem.chars().take(1).flat_map(char::to_uppercase).chain(stem.chars().skip(1)).collect(),
        };
        let symbol = Symbol::new(factory.module(), &name);
        if members.is_empty()
            || self.catalog.classes.contains_key(&symbol)
            || self.facts.exports.iter().any(|it| it.symbol() == symbol)
        {
            return None;
        }
        let mut class = Class { makers: vec![factory], ..Class::default() };
        for (name, inner) in members {
            let member = Symbol::from(format!("{symbol}.{name}").as_str());
            if !class.members.contains(&member) {
                let declared = self.types.member(declared, &name);
                let signature = self.member(
                    member,
                    symbol,
                    &Member { name, role: Role::Method, function: 0, definer: 0 },
                    inner,
                    declared,
                );
                class.members.push(member);
                self.add(signature, true);
            }
        }
        self.catalog.classes.insert(symbol, class);
        Some(symbol)
    }
}

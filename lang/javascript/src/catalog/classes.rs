//! A class in the catalog: how to get an instance, and what can be done with one.

use ecg_evidence::{Action, Basis, Class, Known, Operation, Shape, Signature, Symbol};

use super::built_ins::required;
use super::code::Found;
use super::facts::{self, Export, Member, Role};
use super::parameters::Described;
use super::types::{Callable, Place, Slot, Type};
use super::{Builder, is_private_name};

#[derive(Clone)]
pub struct Kind<'a> {
    pub facts: facts::Class,
    pub found: Found<'a>,
    pub export: Option<&'a Export>,
    pub names: Vec<String>,
    /// Where its types are declared.
    pub places: Vec<Place>,
}

impl<'a> Builder<'a> {
    pub(super) fn find_classes(&mut self) {
        let (facts, code) = (self.facts, self.code);
        // A constructor with nothing on its prototype shows itself by its name and by what it does.
        let bare = facts.exports.iter().filter_map(|export| {
            let function = export.function.filter(|id| code.function(*id).is_some_and(|it| it.fills_this))?;
            let symbol = facts.functions[function].symbol?;
            Some(facts::Class { function, symbol, is_importable: true, ancestors: Vec::new(), members: Vec::new() })
        });
        for class in facts.classes.iter().cloned().chain(bare) {
            let is_new =
                self.classes.iter().all(|it| it.facts.function != class.function && it.facts.symbol != class.symbol);
            let Some(found) = code.function(class.function).filter(|_| is_new) else { continue };
            let export = facts.export_of(class.function);
            let mut names = found.names.clone();
            names.extend(
                [facts.functions[class.function].name.clone()].into_iter().chain(export.map(|it| it.name().to_owned())),
            );
            names.retain(|it| !["default", "exports", ""].contains(&it.as_str()));
            let mut places = Vec::from_iter(export.and_then(|it| self.declared_at(it)));
            if found.file.source.source_type().is_typescript() {
                places.extend(
                    names.first().map(|name| Place { name: name.clone(), ..Place::module(&found.file.source.file) }),
                );
            } else if export.is_none() {
                places.extend(self.declared_class(&class, &names));
            }
            self.class_names.extend(names.iter().map(|name| (name.as_str().into(), class.symbol)));
            self.classes.push(Kind { facts: class, found, export, names, places });
        }
    }

    /// The declaration of a class that is not exported: by its name, or in minified code by what a factory that makes it returns.
    fn declared_class(&self, class: &facts::Class, names: &[String]) -> Option<Place> {
        let root = self.root(&self.selection.module)?;
        let spellings = names.iter().flat_map(|name| [name.clone(), format!("default.{name}")]);
        let by_result = |export: &Export| {
            let calls = self.calls(self.declaration(export).as_ref());
            let Type::Name(name, _) = &calls.first()?.returns else { return None };
            let body = self.types.body(&calls[0].returns).filter(|it| it.members.len() > 2)?;
            let shared = body.members.iter().filter(|it| class.members.iter().any(|own| own.name == it.name)).count();
            self.types.find(name).filter(|_| 2 * shared > body.members.len())
        };
        let by_name =
            spellings.filter_map(|it| self.types.at(&root, &it)).find(|it| self.types.as_type(it, &[]).is_some());
        by_name.or_else(|| self.facts.exports.iter().take(20).find_map(by_result))
    }

    pub(super) fn class_named(&self, name: &str) -> Option<Symbol> {
        let is_named =
            |it: &&Kind| it.names.iter().any(|it| it == name) || it.places.iter().any(|it| it.last_name() == name);
        self.classes.iter().find(is_named).map(|it| it.facts.symbol)
    }

    fn statics(&self, kind: &Kind) -> Option<Type> {
        kind.places.iter().find_map(|place| self.types.as_value(place))
    }

    fn instance_type(&self, kind: &Kind) -> Option<Type> {
        let constructed = || Some(self.types.body(&self.statics(kind)?)?.constructs.first()?.closed().returns);
        kind.places.iter().find_map(|place| self.types.as_type(place, &[])).or_else(constructed)
    }

    /// Its own, or else the nearest ancestor's.
    fn constructor(&self, kind: &Kind<'a>) -> Described<'a> {
        let ancestors =
            kind.facts.ancestors.iter().filter_map(|it| self.classes.iter().find(|kind| kind.facts.symbol == *it));
        let own = |it: &Kind<'a>| {
            let body = self.statics(it).and_then(|it| self.types.body(&it));
            let overloads = body.map_or(Vec::new(), |it| [&it.constructs[..], &it.calls[..]].concat());
            let found = it.found.constructor();
            let doc = found.map(|it| it.doc.clone()).filter(|it| !it.is_empty()).unwrap_or(it.found.doc.clone());
            (found.is_some() || !overloads.is_empty()).then(|| Described {
                found,
                overloads,
                doc,
                ..Described::default()
            })
        };
        Described {
            owner: Some(kind.facts.symbol),
            ..[kind].into_iter().chain(ancestors).find_map(own).unwrap_or_default()
        }
    }

    pub(super) fn class(&mut self, kind: &Kind<'a>) {
        let symbol = kind.facts.symbol;
        let declared_name = kind.places.first().map(Place::last_name);
        let prefix = match (kind.export, declared_name.or(kind.names.first().map(String::as_str))) {
            (Some(export), _) => export.symbol(),
            (None, Some(name)) if !kind.facts.is_importable => Symbol::new(&self.selection.module, name),
            _ => symbol,
        };
        let is_ours = match kind.export {
            Some(export) => self.is_ours(export, Some(kind.found)),
            None => !kind.facts.is_importable && !self.is_in_sibling(kind.found),
        };
        let mut class = Class { ancestors: kind.facts.ancestors.clone(), ..Class::default() };
        let described = self.constructor(kind);
        let is_closed = described.found.is_some_and(|it| it.is_private)
            || self.statics(kind).and_then(|it| self.types.member(&it, "new")).is_some_and(|it| it.private);
        if (kind.export.is_some() || kind.facts.is_importable) && !kind.found.is_abstract && !is_closed {
            let signature = self.signature(prefix, Action::Call(format!("{prefix}.new").as_str().into()), &described);
            let location = Some(kind.found.constructor().unwrap_or(kind.found).location());
            let returns = Some(Known::new(Shape::Instance(symbol), Basis::Observed));
            class.makers.push(prefix);
            self.add(Signature { location, returns, ..signature }, is_ours && kind.found.constructor().is_some());
        }
        let instance = self.instance_type(kind);
        let code = self.code;
        let fields = kind.found.children().chain(kind.found.constructor().into_iter().flat_map(Found::children));
        let field = |it: Found<'a>| {
            let (name, function) = (it.names.first().filter(|_| it.is_field)?.clone(), kind.facts.function);
            Some((Member { name, role: Role::Method, function, definer: function }, it))
        };
        let shared = kind.facts.members.iter().filter_map(|it| Some((it.clone(), code.function(it.function)?)));
        for (member, found) in shared.chain(fields.filter_map(field)) {
            let suffix = if member.role == Role::Setter { ".setter" } else { "" };
            let mut symbol = Symbol::from(format!("{prefix}.{}{suffix}", member.name).as_str());
            // A static of the same name keeps the plain symbol.
            if self.facts.exports.iter().any(|it| it.function.is_some() && it.symbol() == symbol) {
                symbol = format!("{prefix}.prototype.{}{suffix}", member.name).as_str().into();
            }
            let declared = instance.as_ref().and_then(|it| self.types.member(it, &member.name));
            let is_hidden =
                is_private_name(&member.name) || found.is_hidden() || declared.as_ref().is_some_and(|it| it.private);
            if class.members.contains(&symbol) || is_hidden && !self.is_named(symbol) {
                continue;
            }
            let is_undeclared =
                instance.is_some() && declared.is_none() && member.role != Role::Iterator && !self.is_typescript(found);
            if is_undeclared {
                self.catalog.backstage.push(symbol);
            }
            let signature = self.member(symbol, kind.facts.symbol, &member, found, declared);
            let is_left_to_base = member.definer != kind.facts.function
                && self
                    .classes
                    .iter()
                    .any(|it| it.facts.function == member.definer && (it.export.is_some() || it.facts.is_importable));
            class.members.push(symbol);
            self.add(signature, is_ours && (!is_left_to_base || self.is_named(symbol)));
        }
        if instance.is_none() {
            self.complete_untyped(kind, prefix, &mut class);
        }
        self.catalog.classes.insert(symbol, class);
    }

    pub(super) fn member(
        &mut self,
        symbol: Symbol,
        class: Symbol,
        member: &Member,
        found: Found,
        declared: Option<Slot>,
    ) -> Signature {
        let name = member.name.as_str().into();
        let accessor = |parameters, returns| Callable { generics: Vec::new(), parameters, returns, doc: String::new() };
        let declared = declared.filter(|_| member.role == Role::Method || !self.is_typescript(found));
        let (action, overloads) = match member.role {
            Role::Method => (Action::Method(name), self.calls(declared.as_ref())),
            Role::Iterator => (Action::Operate(Operation::Iterate), Vec::new()),
            Role::Getter => (Action::Read(name), Vec::from_iter(declared.map(|it| accessor(Vec::new(), it.read())))),
            Role::Setter => (Action::Write(name), Vec::from_iter(declared.map(|it| accessor(vec![it], Type::Any)))),
        };
        let described =
            Described { found: Some(found), overloads, doc: found.doc.clone(), owner: Some(class), length: 0 };
        let mut signature = self.signature(symbol, action, &described);
        match member.role {
            Role::Method => {}
            Role::Getter => signature.parameters.clear(),
            Role::Iterator => (signature.parameters, signature.returns) = (Vec::new(), None),
            Role::Setter => {
                signature.parameters.resize(1, required("value", Shape::Any));
                (signature.parameters[0].required, signature.returns) = (true, None);
            }
        }
        signature.parameters.insert(0, required("this", Shape::Instance(class)));
        Signature { receiver: Some(0), ..signature }
    }

    fn is_typescript(&self, found: Found) -> bool {
        found.file.source.source_type().is_typescript()
    }

    /// Gives each class the functions that return it, and the makers of its descendants.
    pub(super) fn link_makers(&mut self) {
        let catalog = &mut self.catalog;
        for by_member in [false, true] {
            for signature in
                catalog.signatures.values().filter(|it| it.location.is_some() && it.receiver.is_some() == by_member)
            {
                let Some(made @ Shape::Instance(class)) = signature.returns.as_ref().map(|it| &it.shape) else {
                    continue;
                };
                let needs_one = signature
                    .parameters
                    .iter()
                    .any(|it| it.required && it.shapes.first().is_some_and(|it| it.shape == *made));
                let is_own = class.module() != "globalThis";
                // A class that nothing builds directly may still come out of another object.
                if let Some(class) = catalog
                    .classes
                    .get_mut(class)
                    .filter(|it| is_own && !needs_one && (!by_member || it.makers.is_empty()))
                    && !class.makers.contains(&signature.symbol)
                {
                    class.makers.push(signature.symbol);
                }
            }
        }
        for class in catalog.classes.values().cloned().collect::<Vec<_>>() {
            for ancestor in class.ancestors.iter().filter(|it| it.module() != "globalThis") {
                catalog.classes.get_mut(ancestor).into_iter().for_each(|it| it.makers.extend(&class.makers));
            }
        }
        // What no caller can get hold of is no part of the interface.
        let hidden = self.classes.iter().filter(|it| it.export.is_none()).map(|it| &catalog.classes[&it.facts.symbol]);
        let beyond_reach: Vec<_> = hidden.filter(|it| it.makers.is_empty()).flat_map(|it| &it.members).collect();
        catalog.targets.retain(|it| !beyond_reach.contains(&it));
    }
}

//! Follows a name through namespaces, imports and exports to its declaration.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use oxc::allocator::Allocator;

use super::declare::{Declared, Scope};
use super::{Lower, Reference, Type, bind};
use crate::Layout;
use crate::source::Source;

/// Re-exports can go round in a circle.
const MOST_HOPS: u32 = 12;

pub struct Types<'l> {
    layout: &'l Layout,
    module: &'l str,
    scopes: RefCell<HashMap<PathBuf, Rc<Scope>>>,
    resolved: RefCell<HashMap<Import, Option<Rc<Path>>>>,
}

/// A declaration. With no name, the module as a whole.
/// A file, and a specifier in it.
type Import = (Rc<Path>, String);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub file: Rc<Path>,
    pub name: String,
}

impl Place {
    pub fn module(file: &Path) -> Self {
        Self { file: file.into(), name: String::new() }
    }

    pub fn last_name(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }

    pub fn is_source(&self) -> bool {
        !self.file.file_name().is_some_and(|it| it.to_string_lossy().contains(".d."))
    }

    fn named(&self, name: String) -> Self {
        Self { file: self.file.clone(), name }
    }
}

impl<'l> Types<'l> {
    pub fn new(layout: &'l Layout, module: &'l str) -> Self {
        Self { layout, module, scopes: RefCell::default(), resolved: RefCell::default() }
    }

    fn scope(&self, file: &Path) -> Rc<Scope> {
        let read = || {
            let source = Source::new("", file, &std::fs::read_to_string(file).unwrap_or_default(), 0);
            let allocator = Allocator::default();
            let program = source.parse(&allocator).program;
            let module = self.module_of(&Place::module(file));
            Rc::new(Scope::of(&Lower::new(file, &program), &program, module))
        };
        self.scopes.borrow_mut().entry(file.to_owned()).or_insert_with(read).clone()
    }

    pub fn module_of(&self, place: &Place) -> Option<String> {
        self.layout.module_at(&place.file, self.module).filter(|_| place.is_source())
    }

    fn imported(&self, from: &Rc<Path>, specifier: &str) -> Option<Place> {
        let resolve = || {
            let code = || self.layout.resolve(from, specifier, self.layout.format(from)).ok().flatten();
            self.layout.resolve_types(from, specifier).or_else(code).map(Rc::from)
        };
        let file =
            self.resolved.borrow_mut().entry((from.clone(), specifier.to_owned())).or_insert_with(resolve).clone();
        Some(Place { file: file?, name: String::new() })
    }

    /// Past any import.
    fn follow(&self, place: Place, hops: u32) -> Option<Place> {
        let scope = self.scope(&place.file);
        let Declared::Import(specifier, name) = scope.names.get(&place.name)?.first()? else { return Some(place) };
        let module = self.imported(&place.file, specifier)?;
        match name {
            Some(name) => self.inside(&module, name, hops + 1),
            None => self.exported(&module, "=", hops + 1).or(Some(module)),
        }
    }

    fn exported(&self, module: &Place, name: &str, hops: u32) -> Option<Place> {
        let local = self.scope(&module.file).exports.get(name).filter(|_| hops < MOST_HOPS)?.clone();
        self.follow(module.named(local), hops)
    }

    fn inside(&self, outer: &Place, name: &str, hops: u32) -> Option<Place> {
        if hops > MOST_HOPS {
            return None;
        }
        if !outer.name.is_empty() {
            return self.follow(outer.named(format!("{}.{name}", outer.name)), hops);
        }
        let scope = self.scope(&outer.file);
        let assigned = || {
            let whole = self.exported(outer, "=", hops)?;
            if name == "default" { Some(whole) } else { self.inside(&whole, name, hops + 1) }
        };
        let starred = |specifier: &String| self.inside(&self.imported(&outer.file, specifier)?, name, hops + 3);
        (self.exported(outer, name, hops).or_else(assigned))
            .or_else(|| scope.stars.iter().find_map(starred))
            // A file of declarations exports them all.
            .or_else(|| self.follow(outer.named(name.to_owned()), hops).filter(|_| !outer.is_source()))
    }

    /// What a dotted path leads to.
    pub fn at(&self, outer: &Place, path: &str) -> Option<Place> {
        path.split('.').filter(|it| !it.is_empty()).try_fold(outer.clone(), |place, name| self.inside(&place, name, 0))
    }

    pub fn find(&self, reference: &Reference) -> Option<Place> {
        if let Some(specifier) = &reference.from {
            return self.at(&self.imported(&reference.file, specifier)?, &reference.path);
        }
        let (first, rest) = reference.path.split_once('.').unwrap_or((&reference.path, ""));
        let ends = reference.within.rmatch_indices('.').map(|(at, _)| at + 1).chain([0]);
        let mut places = ends
            .map(|end| Place { file: reference.file.clone(), name: format!("{}{first}", &reference.within[..end]) });
        places.find_map(|place| self.at(&self.follow(place, 0)?, rest))
    }

    /// What the name means as a type.
    pub fn as_type(&self, place: &Place, arguments: &[Type]) -> Option<Type> {
        let scope = self.scope(&place.file);
        let (mut parts, mut is_class) = (Vec::new(), false);
        for declared in scope.names.get(&place.name)? {
            if let Declared::Type(generics, kind) | Declared::Class(generics, kind, _) = declared {
                parts.push(kind.with(&bind(generics, arguments)));
                is_class |= matches!(declared, Declared::Class(..));
            }
        }
        let whole = if parts.len() > 1 { Type::Intersection(parts) } else { parts.pop()? };
        Some(if is_class { Type::Instance(place.clone(), Box::new(whole)) } else { whole })
    }

    /// The type of what the name means as a value.
    pub fn as_value(&self, place: &Place) -> Option<Type> {
        let value = |declared: &Declared| match declared {
            Declared::Value(kind) | Declared::Class(_, _, kind) => Some(kind.clone()),
            _ => None,
        };
        let mut parts: Vec<_> = self.scope(&place.file).names.get(&place.name)?.iter().filter_map(value).collect();
        if parts.len() > 1 { Some(Type::Intersection(parts)) } else { parts.pop() }
    }

    /// All that a module exports, through the modules that it passes on whole too.
    pub fn exports(&self, module: &Place) -> Vec<Place> {
        let (mut found, mut modules, mut at) = (Vec::new(), vec![module.clone()], 0);
        while let Some(module) = modules.get(at).cloned() {
            let scope = self.scope(&module.file);
            let named = scope.exports.keys().filter_map(|name| self.exported(&module, name, 0));
            for place in named.chain(scope.stars.iter().filter_map(|it| self.imported(&module.file, it))) {
                let list = if place.name.is_empty() { &mut modules } else { &mut found };
                if !list.contains(&place) {
                    list.push(place);
                }
            }
            at += 1;
        }
        found
    }
}

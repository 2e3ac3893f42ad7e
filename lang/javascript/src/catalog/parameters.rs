//! One function's signature, from all that is known of it: declarations, JSDoc and use.

use ecg_evidence::{Action, Basis, Known, Parameter, Passing, Shape, Signature, Symbol};

use super::built_ins::{self, lone_surrogates, undefined};
use super::code::Found;
use super::definitions::Returned;
use super::shapes::{Walk, whole_if_counted};
use super::types::{Callable, Slot, Type, parts};
use super::{Builder, jsdoc, usage};

/// Code that names one of these may take text apart by code unit.
const CODE_UNITS: [&str; 4] = ["encodeURI", "codePointAt", "fromCodePoint", "0xD800"];

/// What the sources say of one function.
#[derive(Clone, Default)]
pub struct Described<'c> {
    pub found: Option<Found<'c>>,
    /// From its declaration, which may be in another file.
    pub overloads: Vec<Callable>,
    pub doc: String,
    pub owner: Option<Symbol>,
    /// How many parameters it has, for want of anything better.
    pub length: usize,
}

impl Builder<'_> {
    pub(super) fn calls(&self, declared: Option<&Slot>) -> Vec<Callable> {
        let parts = declared.into_iter().flat_map(|it| parts(self.types.head(&it.kind)));
        parts.filter_map(|it| self.types.body(&it)).flat_map(|it| it.calls.clone()).collect()
    }

    /// Its overloads without type parameters, and how far they are trusted.
    pub(super) fn overloads(&self, it: &Described) -> (Vec<Callable>, Basis) {
        let closed = |calls: &[Callable]| calls.iter().map(Callable::closed).collect();
        let Some((found, written)) = it
            .found
            .as_ref()
            .and_then(|found| Some((found, found.callable.as_ref()?)))
            .filter(|_| it.overloads.is_empty())
        else {
            return (closed(&it.overloads), Basis::Declared);
        };
        if found.file.source.source_type().is_typescript() {
            return (vec![written.closed()], Basis::Declared);
        }
        let documented = Slot::new("", jsdoc::function(&found.file.lower, &it.doc), false);
        let documented = self.calls(Some(&documented)).first().map(Callable::closed);
        (vec![documented.map_or(written.clone(), |it| aligned(written, it))], Basis::Documented)
    }

    pub(super) fn signature(&mut self, symbol: Symbol, action: Action, it: &Described) -> Signature {
        let (mut overloads, basis) = self.overloads(it);
        let returns = self.returns(it, &overloads, basis);
        overloads.iter_mut().for_each(|call| self.spread(call));
        let mut parameters = self.parameters(it, &overloads, basis);
        if it.found.is_none() && overloads.is_empty() {
            parameters =
                (0..it.length).map(|at| built_ins::required(&format!("argument{}", at + 1), Shape::Any)).collect();
        }
        let declared_doc = it.overloads.iter().map(|it| it.doc.as_str()).find(|doc| !doc.is_empty() && *doc != it.doc);
        let doc = [it.doc.as_str(), declared_doc.unwrap_or_default()].join("\n").trim().to_owned();
        let (raises, location) = (jsdoc::raises(&doc), it.found.map(Found::location));
        Signature { symbol, action, parameters, receiver: None, owner: it.owner, returns, raises, doc, location }
    }

    /// `...all: [a, b]` is two parameters.
    fn spread(&self, call: &mut Callable) {
        if let Some(Type::Tuple(items)) =
            call.parameters.last().filter(|it| it.rest).map(|it| self.types.head(&it.kind))
        {
            call.parameters.pop();
            call.parameters.extend(items);
        }
    }

    fn parameters(&mut self, it: &Described, overloads: &[Callable], basis: Basis) -> Vec<Parameter> {
        let used =
            it.found.map_or(Vec::new(), |it| self.usage.parameters(&it.file.source, it.span.start, &self.class_names));
        let needs = |call: &Callable| call.parameters.iter().rposition(|it| !it.optional).map_or(0, |at| at + 1);
        let main = overloads.iter().min_by_key(|call| (needs(call), std::cmp::Reverse(call.parameters.len())));
        let most = overloads.iter().map(|it| it.parameters.len()).max().unwrap_or(0);
        let count = if basis == Basis::Declared && main.is_some() { most } else { most.max(used.len()) };
        let mut columns = Vec::new();
        for at in 0..count {
            let slots = overloads.iter().map(|call| call.parameters.get(at));
            columns.push(slots.map(|slot| slot.and_then(|slot| self.known(slot, basis, it.owner))).collect::<Vec<_>>());
        }
        // Where overloads differ in several places, a mix of them is no call that any allows.
        let are_tied = columns.iter().filter(|column| column.iter().any(|it| *it != column[0])).count() > 1;
        let main_at = overloads.iter().position(|it| Some(it) == main);
        let mut parameters: Vec<Parameter> = Vec::new();
        for (at, column) in columns.into_iter().enumerate() {
            let slot = main.into_iter().chain(overloads).find_map(|call| call.parameters.get(at));
            let is_rest = slot.map_or_else(|| used[at].is_rest, |it| it.rest);
            let used = used.get(at).filter(|it| it.is_rest == is_rest);
            let mut shapes = Vec::new();
            for (overload, mut known) in column.into_iter().enumerate().filter_map(|(at, it)| Some((at, it?))) {
                if are_tied {
                    known.basis =
                        known.basis.max(if Some(overload) == main_at { Basis::Documented } else { Basis::Guessed });
                }
                shapes.push(known);
            }
            let is_needed = main.is_some_and(|call| at < needs(call));
            let required = match basis {
                Basis::Declared if main.is_some() => is_needed,
                _ => !is_rest && slot.is_none_or(|it| !it.optional) && used.is_none_or(|it| it.required),
            };
            let name = slot.map(|it| it.name.as_str()).filter(|it| !it.is_empty()).or(used.map(|it| it.name.as_str()));
            let name = name.filter(|it| !it.is_empty()).unwrap_or("options");
            let mut parameter = Parameter { required, shapes, ..built_ins::required(name, Shape::Any) };
            if !is_rest && at + 1 < count && slot.is_some_and(|it| it.optional) {
                let first = parameter.shapes.first_mut().into_iter();
                first.for_each(|it| it.shape = Shape::union([it.shape.clone(), Shape::OneOf(vec![undefined()])]));
            }
            self.complete(&mut parameter, used, it.found);
            parameters
                .push(Parameter { passing: if is_rest { Passing::Rest } else { Passing::Position }, ..parameter });
            if is_rest {
                break;
            }
        }
        let needed = parameters.iter().rposition(|it| it.required).unwrap_or(0);
        parameters[..needed].iter_mut().for_each(|it| it.required = true);
        parameters
    }

    fn known(&mut self, slot: &Slot, basis: Basis, this: Option<Symbol>) -> Option<Known> {
        let mut walk = Walk::default();
        walk.this = this;
        let kind = if slot.rest { self.item_of(&slot.kind) } else { slot.kind.clone() };
        let shape = whole_if_counted(&slot.name, self.shape(&kind, &mut walk).filter(|it| *it != Shape::Any)?);
        // `object` is written for whatever is no primitive, and says nothing of what it must hold.
        let is_vague = walk.is_vague || shape == Shape::map(Shape::Text, Shape::Any);
        Some(Known::new(shape, if is_vague { Basis::Guessed } else { basis }))
    }

    fn complete(&self, parameter: &mut Parameter, used: Option<&usage::Facts>, found: Option<Found>) {
        let mut shapes = std::mem::take(&mut parameter.shapes);
        let is_typed = shapes.iter().any(|it| it.basis < Basis::Guessed);
        let made = self.user_names.iter().find(|(name, _)| !is_typed && name.eq_ignore_ascii_case(&parameter.name));
        let supplied = made.map(|(_, maker)| Known::new(Shape::Made(*maker), Basis::Declared));
        let splits_text = || {
            found.is_some_and(|it| {
                CODE_UNITS.iter().any(|word| it.span.source_text(&it.file.source.text).contains(word))
            })
        };
        if let Some(text) = shapes.first().filter(|it| it.shape == Shape::Text && splits_text()) {
            shapes.push(Known::new(Shape::Union(vec![Shape::Text, lone_surrogates()]), text.basis));
        }
        let (firm, vague): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|it| it.basis < Basis::Guessed);
        for known in supplied.into_iter().chain(firm).chain(used.iter().flat_map(|it| it.shapes.clone())).chain(vague) {
            if parameter.shapes.iter().all(|it| it.shape != known.shape) {
                parameter.shapes.push(known);
            }
        }
        parameter.shapes.sort_by_key(|it| it.basis);
        parameter.values = used.map_or(Vec::new(), |it| it.values.clone());
    }

    fn returns(&mut self, it: &Described, overloads: &[Callable], basis: Basis) -> Option<Known> {
        let kind = self.types.awaited(&Type::Union(overloads.iter().map(|it| it.returns.clone()).collect()), 0);
        // A comment is often loose about null, and a third party's declarations are no promise of the project's.
        if let Some(shape) = self.promised(&kind, 0) {
            return Some(Known::new(
                shape,
                if basis == Basis::Declared && self.owns_its_types { basis } else { Basis::Observed },
            ));
        }
        let mut walk = Walk::default();
        walk.this = it.owner;
        let written = overloads.iter().flat_map(|it| parts(it.returns.clone())).chain(parts(kind));
        let named =
            written.filter(|it| matches!(it, Type::Name(..) | Type::Instance(..) | Type::Global(..) | Type::This));
        let declared = named
            .collect::<Vec<_>>()
            .iter()
            .find_map(|it| self.shape(it, &mut walk).filter(|it| matches!(it, Shape::Instance(_))));
        let shape = declared.or_else(|| self.built_by(it.found?, it.owner, 0).map(Shape::Instance))?;
        Some(Known::new(shape, Basis::Observed))
    }

    /// The class that a function is seen to return a new instance of.
    fn built_by(&self, found: Found, this: Option<Symbol>, depth: u32) -> Option<Symbol> {
        found.returns.iter().find_map(|returned| match returned {
            Returned::New(name) if name == "this" => this,
            Returned::New(name) => self.class_named(name),
            Returned::Call(name) if depth < 2 => {
                self.built_by(found.file.all().find(|it| it.is_named(name))?, this, depth + 1)
            }
            _ => None,
        })
    }
}

/// JSDoc may leave parameters out, or name some that only `arguments` holds.
fn aligned(written: &Callable, documented: Callable) -> Callable {
    let is_written = |name: &str| written.parameters.iter().any(|it| it.name == name);
    let slot = |(at, own): (usize, &Slot)| {
        let by_place = || documented.parameters.get(at).filter(|it| !is_written(&it.name));
        match documented.parameters.iter().find(|it| it.name == own.name).or_else(by_place) {
            Some(it) => Slot { optional: it.optional || own.optional, rest: it.rest || own.rest, ..it.clone() },
            None => own.clone(),
        }
    };
    let further = documented
        .parameters
        .iter()
        .skip(written.parameters.len())
        .filter(|it| it.kind != Type::Any && !is_written(&it.name));
    let parameters = written.parameters.iter().enumerate().map(slot).chain(further.cloned()).collect();
    Callable { parameters, ..documented }
}

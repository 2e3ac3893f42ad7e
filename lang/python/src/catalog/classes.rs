//! A class in the catalog: how to get an instance, and what can be done with one.

use ecg_evidence::{Action, Basis, Class, Known, Operation, Parameter, Passing, Shape, Signature, Step, Symbol, Value};

use super::Builder;
use super::facts::{ClassFacts, Export, Member, Role, Thing};
use super::operators::operator;
use super::parameters::{parts, receiver};
use super::standard::{self, keyword, optional, required};
use super::usage::{self, add};

impl Builder<'_> {
    /// `export` is given if the selected module offers the class.
    pub(super) fn class(&mut self, facts: &ClassFacts, export: Option<&Export>) {
        let prefix = export.map_or(facts.symbol, |export| Symbol::new(&self.selection.module, &export.name));
        let callee = export.map(|export| export.symbol).or(facts.public.then_some(facts.symbol));
        let mut class = Class { ancestors: facts.ancestors.clone(), instances: instances(facts), ..Class::default() };
        if let Some((function, callee)) = facts.constructor.as_ref().zip(callee) {
            let mut constructor =
                self.signature(prefix, Action::Call(callee), function, Some(facts.symbol), Some(&facts.doc));
            if function.parameters.is_none() {
                constructor.parameters = native_parameters(facts);
            }
            constructor.location = constructor.location.or(self.code.class(facts).map(|(location, _)| location));
            class.makers.extend(self.stand_in(facts, callee, &constructor));
            if facts.missing.is_empty() && !facts.protocol {
                let has_work =
                    function.code.is_some() || (function.parameters.is_some() && !constructor.parameters.is_empty());
                class.makers.insert(0, prefix);
                self.add(constructor, export.is_some() && has_work);
            }
        }
        for member in &facts.members {
            let suffix = if member.role == Role::Setter { ".setter" } else { "" };
            let symbol = Symbol::from(format!("{prefix}.{}{suffix}", member.name).as_str());
            let is_placeholder = member
                .function
                .code
                .as_ref()
                .and_then(|place| self.code.function(place))
                .is_some_and(|found| found.is_placeholder());
            if facts.missing.contains(&member.name) || facts.protocol || is_placeholder {
                continue;
            }
            let Some(signature) = self.member_signature(symbol, facts, member, callee) else { continue };
            if signature.receiver.is_some() {
                class.members.push(symbol);
            }
            let is_target = export.is_some() && (self.is_own_work(facts, member) || self.is_named(symbol));
            self.add(signature, is_target);
        }
        self.inherit_container(facts, prefix, &mut class);
        self.catalog.classes.insert(facts.symbol, class);
    }

    fn is_named(&self, symbol: Symbol) -> bool {
        self.selection.symbols.iter().any(|path| path == symbol.path())
    }

    /// An inherited member is left to a public ancestor, unless only this class can show what it does.
    fn is_own_work(&self, facts: &ClassFacts, member: &Member) -> bool {
        let Some(place) = &member.function.code else { return false };
        if member.definer == facts.symbol || self.facts.class(member.definer).is_none() {
            return member.definer == facts.symbol;
        }
        let place_in = |class: &ClassFacts, name: &str| match class.scope.get(name) {
            Some(Thing::Function(place)) => Some(place.clone()),
            _ => None,
        };
        let used = self.code.function(place).and_then(|found| self.usage.own_names.get(&usage::key(found.node)));
        let shows_the_same = |ancestor: &ClassFacts| {
            let is_concrete = ancestor.missing.is_empty() && !ancestor.protocol;
            (ancestor.symbol == member.definer || is_concrete && ancestor.ancestors.contains(&member.definer))
                && used.into_iter().flatten().all(|name| place_in(facts, name) == place_in(ancestor, name))
        };
        !facts.ancestors.iter().filter_map(|it| self.facts.class(*it)).any(|it| it.public && shows_the_same(it))
    }

    fn member_signature(
        &mut self,
        symbol: Symbol,
        class: &ClassFacts,
        member: &Member,
        callee: Option<Symbol>,
    ) -> Option<Signature> {
        let (name, owner) = (member.name, Some(class.symbol));
        let is_special = name.starts_with("__") && name.ends_with("__");
        let action = match member.role {
            Role::Method if is_special => return self.special(symbol, class, member),
            _ if is_special => return None,
            Role::Static | Role::Class => Action::Call(format!("{}.{name}", callee?).as_str().into()),
            Role::Method => Action::Method(name),
            Role::Property => Action::Read(name),
            Role::Setter => Action::Write(name),
        };
        let mut signature = self.signature(symbol, action, &member.function, owner, None);
        match member.role {
            Role::Static | Role::Class => return Some(signature),
            Role::Property => signature.parameters.clear(),
            Role::Setter => {
                signature.parameters = by_position(signature.parameters, 1);
                signature.returns = None;
            }
            Role::Method => {}
        }
        signature.parameters.insert(0, receiver(class.symbol));
        Some(Signature { receiver: Some(0), ..signature })
    }

    fn special(&mut self, symbol: Symbol, class: &ClassFacts, member: &Member) -> Option<Signature> {
        if matches!(member.name.as_str(), "__get__" | "__set__") {
            return Some(self.descriptor(symbol, class, member));
        }
        let operator = operator(&member.name)?;
        let mut signature = self.signature(symbol, operator.action, &member.function, Some(class.symbol), None);
        if let Some(arity) = operator.arity {
            signature.parameters = by_position(signature.parameters, arity);
        } else if signature.action != Action::Invoke {
            signature.parameters.iter_mut().for_each(|parameter| parameter.passing = Passing::Position);
        }
        if let Some(other) = signature.parameters.first_mut().filter(|_| operator.symmetric) {
            let own = Shape::Instance(class.symbol);
            let is_equality = matches!(signature.action, Action::Operate(Operation::Equal | Operation::Unequal));
            let is_declared = other.shapes.first().is_some_and(|known| known.basis == Basis::Declared);
            if !other.shapes.iter().any(|known| known.basis < Basis::Guessed && parts(&known.shape).contains(&own))
                && (is_equality || !is_declared)
            {
                other.shapes.retain(|known| known.shape != own);
                other.shapes.insert(0, Known::new(own, if is_equality { Basis::Documented } else { Basis::Guessed }));
                other.shapes.sort_by_key(|known| known.basis);
            }
        }
        // The operator's result is not always the method's: the other operand may answer, or a list is drawn.
        if !matches!(signature.action, Action::Invoke | Action::Operate(Operation::Index | Operation::Next)) {
            let is_kept = |known: &Known| {
                !matches!(signature.action, Action::Operate(Operation::Iterate | Operation::Reverse))
                    && known.shape != Shape::Null
            };
            signature.returns =
                signature.returns.clone().filter(is_kept).map(|known| Known::new(known.shape, Basis::Guessed));
        }
        let place = usize::from(operator.reflected);
        signature.parameters.insert(place, receiver(class.symbol));
        Some(Signature { receiver: Some(place), ..signature })
    }

    /// A descriptor only acts as the attribute of some class.
    fn descriptor(&mut self, symbol: Symbol, class: &ClassFacts, member: &Member) -> Signature {
        let attribute = vec![keyword("value", Shape::Instance(class.symbol))];
        let holder = required("holder", self.made("holder", Action::StandIn("builtins:object".into()), attribute));
        let is_read = member.name == "__get__";
        let action = if is_read { Action::Read("value".into()) } else { Action::Write("value".into()) };
        let signature = self.signature(symbol, action, &member.function, Some(class.symbol), None);
        let written = by_position(signature.parameters.clone(), 2).pop().filter(|_| !is_read);
        Signature { parameters: [holder].into_iter().chain(written).collect(), returns: None, ..signature }
    }

    /// A subclass that supplies what an abstract class, a protocol or a mixin leaves open.
    fn stand_in(&mut self, class: &ClassFacts, callee: Symbol, constructor: &Signature) -> Option<Symbol> {
        let mut members = Vec::new();
        for member in class.members.iter().filter(|member| member.role != Role::Setter) {
            let definition = member.function.code.as_ref().and_then(|place| self.code.function(place));
            if class.protocol
                || class.missing.contains(&member.name)
                || definition.is_some_and(|found| found.is_placeholder())
            {
                let declared = member.function.returns.as_ref().map(|hint| self.shape(hint, None));
                let field = Vec::from_iter(self.usage.field(class.family, member.name));
                let result = declared.or_else(|| special_result(&member.name)).unwrap_or_else(|| match member.role {
                    Role::Property => self.infer_part(&field, &member.name, 1),
                    _ => super::hunches::of_name(&member.name).unwrap_or(Shape::Any),
                });
                let result =
                    if definition.is_some_and(|it| it.node.is_async) { self.awaitable(result) } else { result };
                let shape = if member.role == Role::Property { result } else { Shape::Callback(Box::new(result)) };
                members.push(keyword(&member.name, shape));
            }
        }
        members.extend(class.fields.iter().map(|(name, hint)| keyword(name, self.shape(hint, None))));
        let name = class.symbol.name();
        if !members.is_empty() || name.contains("Mixin") || name.contains("Base") {
            let wanted = self.usage.fields(class.family).filter(|(name, _, stored)| {
                !stored && !name.starts_with("__") && !class.attributes.contains(name) && self.reads(class, name)
            });
            let wanted: Vec<_> = wanted.take(8).collect();
            members.extend(wanted.into_iter().map(|(name, id, _)| keyword(&name, self.member(&[id], &name, 1))));
        }
        let unlisted = class.missing.iter().filter(|name| !members.iter().any(|member| member.name == **name));
        let unlisted: Vec<_> = unlisted.map(|name| keyword(name, Shape::Callback(Box::new(Shape::Any)))).collect();
        members.extend(unlisted);
        // Named arguments become members, so the constructor's can only go by position.
        let needs_name = |parameter: &Parameter| parameter.required && parameter.passing == Passing::Name;
        if (members.is_empty() && !class.protocol) || constructor.parameters.iter().any(needs_name) {
            return None;
        }
        let positional = constructor
            .parameters
            .iter()
            .filter(|parameter| matches!(parameter.passing, Passing::Position | Passing::Either));
        let positional = positional.map(|parameter| Parameter { passing: Passing::Position, ..parameter.clone() });
        let symbol = Symbol::from(format!("{}.<stand-in>", class.symbol).as_str());
        let plain = standard::signature(symbol, Action::StandIn(callee), positional.chain(members).collect());
        self.add(Signature { owner: Some(class.symbol), returns: constructor.returns.clone(), ..plain }, false);
        Some(symbol)
    }

    /// Whether one of the class's own methods reads this name from its instance.
    fn reads(&self, class: &ClassFacts, name: &str) -> bool {
        let places = class
            .scope
            .values()
            .filter_map(|thing| if let Thing::Function(place) = thing { Some(place) } else { None });
        let mut used =
            places.filter_map(|place| self.usage.own_names.get(&usage::key(self.code.function(place)?.node)));
        used.any(|names| names.iter().any(|used| *used == name))
    }

    /// A subclass of a built-in container is filled through members that the project did not write.
    fn inherit_container(&mut self, facts: &ClassFacts, prefix: Symbol, class: &mut Class) {
        let (key, value) =
            (required("key", Shape::Union(vec![Shape::Text, Shape::INT])), required("value", Shape::Any));
        let inherited = [
            ("builtins:dict", "__setitem__", Action::Operate(Operation::SetIndex), vec![key, value.clone()]),
            ("builtins:list", "append", Action::Method("append".into()), vec![value.clone()]),
            ("builtins:set", "add", Action::Method("add".into()), vec![value]),
        ];
        for (base, name, action, parameters) in inherited {
            let symbol = Symbol::from(format!("{prefix}.{name}").as_str());
            if facts.file.is_some() && facts.descends_from(base) && !class.members.contains(&symbol) {
                let plain = standard::signature(symbol, action, [vec![receiver(facts.symbol)], parameters].concat());
                self.add(Signature { receiver: Some(0), owner: Some(facts.symbol), ..plain }, false);
                class.members.push(symbol);
            }
        }
    }

    /// Gives each class the functions that return it, and then the makers and instances of its descendants.
    pub(super) fn link_makers(&mut self) {
        let catalog = &mut self.catalog;
        for signature in
            catalog.signatures.values().filter(|signature| signature.location.is_some() && signature.receiver.is_none())
        {
            let returned = signature.returns.iter().flat_map(|known| parts(&known.shape));
            for shape in returned {
                let needs_one = |parameter: &Parameter| {
                    parameter.required && parameter.shapes.first().is_some_and(|known| known.shape == *shape)
                };
                if let Shape::Instance(class) = shape
                    && self.facts.class(*class).is_some_and(|class| class.choices.is_none())
                    && !signature.parameters.iter().any(needs_one)
                {
                    add(&mut catalog.classes.entry(*class).or_default().makers, signature.symbol);
                }
            }
        }
        // A class that nothing builds directly may still come out of another object.
        for signature in catalog.signatures.values().filter(|signature| signature.receiver.is_some()) {
            for shape in signature.returns.iter().flat_map(|known| parts(&known.shape)) {
                if let Shape::Instance(class) = shape
                    && signature.owner != Some(*class)
                    && let Some(class) = catalog
                        .classes
                        .get_mut(class)
                        .filter(|class| class.makers.is_empty() && class.instances.is_empty())
                {
                    class.makers.push(signature.symbol);
                }
            }
        }
        for facts in &self.facts.classes {
            let Class { makers, instances, .. } = catalog.classes.get(&facts.symbol).cloned().unwrap_or_default();
            for ancestor in facts
                .ancestors
                .iter()
                .filter(|ancestor| ancestor.module() != "builtins" || ancestor.name() == "Exception")
            {
                let Some(ancestor) = catalog.classes.get_mut(ancestor) else { continue };
                makers.iter().for_each(|maker| add(&mut ancestor.makers, *maker));
                instances.iter().for_each(|instance| add(&mut ancestor.instances, instance.clone()));
            }
        }
    }
}

/// An enum's members, and for flags some that are joined.
fn instances(class: &ClassFacts) -> Vec<Value> {
    let mut values = Vec::new();
    class.choices.iter().flatten().for_each(|choice| add(&mut values, choice.clone()));
    if class.descends_from("enum:Flag") {
        let single = &values[..values.len().min(6)];
        let pairs =
            single.iter().enumerate().flat_map(|(at, left)| single[at + 1..].iter().map(move |right| [left, right]));
        let joined = pairs.map(|pair| Value::make(Step::new(Action::Operate(Operation::Or), pair.map(Value::clone))));
        values.extend(joined.collect::<Vec<_>>());
    }
    values
}

/// Exactly `count` parameters, as an operator passes them.
fn by_position(mut parameters: Vec<Parameter>, count: usize) -> Vec<Parameter> {
    parameters.resize(count, required("other", Shape::Any));
    parameters
        .into_iter()
        .map(|parameter| Parameter { passing: Passing::Position, required: true, ..parameter })
        .collect()
}

/// What the constructor of a native base class takes.
fn native_parameters(class: &ClassFacts) -> Vec<Parameter> {
    let shape = class.ancestors.iter().find_map(|ancestor| match ancestor.as_str() {
        "builtins:BaseException" | "builtins:str" => Some(Shape::Text),
        "builtins:int" => Some(Shape::INT),
        "builtins:float" => Some(Shape::FLOAT),
        "builtins:bytes" => Some(Shape::Bytes),
        "builtins:dict" => Some(Shape::map(Shape::Text, Shape::Any)),
        "builtins:list" | "builtins:tuple" | "builtins:set" | "builtins:frozenset" => Some(Shape::list(Shape::Any)),
        _ => None,
    });
    Vec::from_iter(shape.map(|shape| optional(required("value", shape))))
}

/// What the interpreter demands of a special method's result.
fn special_result(name: &str) -> Option<Shape> {
    match name {
        "__len__" | "__hash__" => Some(standard::between(0, 5)),
        "__str__" | "__repr__" => Some(Shape::Text),
        "__bool__" | "__contains__" => Some(Shape::Bool),
        _ => None,
    }
}

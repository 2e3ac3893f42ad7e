//! One function's signature: each parameter's shapes from every source, the firmest first.

use ecg_evidence::{Action, Basis, Known, Name, Parameter, Passing, Shape, Signature, Symbol, Value};
pub use ecg_lang::catalog::parts;

use super::docs::{self, Docs, Entry};
use super::facts::{Function, ParameterFacts, Type};
use super::usage::{self, Id, Part, add, shape_of};
use super::{Builder, callables, doc_types, hunches, ranges, standard};

const MOST_VALUES: usize = 48;

/// What is known of one parameter.
struct Clues<'c> {
    facts: &'c ParameterFacts,
    nodes: Vec<Id>,
    entry: Option<&'c Entry>,
    owner: Option<Symbol>,
    /// The name of its function, which tends to speak of the first parameter.
    subject: &'c str,
}

impl Builder<'_> {
    /// `class_doc` is given for a constructor, whose parameters are often described there.
    pub(super) fn signature(
        &mut self,
        symbol: Symbol,
        action: Action,
        function: &Function,
        owner: Option<Symbol>,
        class_doc: Option<&str>,
    ) -> Signature {
        let doc = [class_doc.unwrap_or_default(), &function.doc].join("\n\n").trim().to_owned();
        let docs = Docs::parse(&doc);
        let definition = function.code.as_ref().and_then(|place| self.code.function(place));
        let family = owner.and_then(|owner| self.facts.class(owner)).map(|class| class.family);
        let mut parameters = Vec::new();
        for facts in function.parameters.iter().flatten() {
            let field = family.filter(|_| function.generated).and_then(|family| self.usage.field(family, facts.name));
            let mut nodes =
                Vec::from_iter(field.or(definition.and_then(|found| self.usage.parameter(found, facts.name))));
            // What the docs say of `*args` or `**kwargs` is most often said of the whole tuple or dict.
            let is_variadic = matches!(facts.passing, Passing::Rest | Passing::NamedRest);
            let entry = docs.parameters.get(facts.name.as_str()).filter(|_| !is_variadic);
            if facts.passing == Passing::NamedRest {
                parameters.extend(self.keywords(function, &nodes, &docs, owner));
            }
            if function.generated {
                nodes.extend(self.usage.attributes_named(facts.name));
            }
            if is_variadic {
                let each = if facts.passing == Passing::Rest { Part::Item } else { Part::Element };
                nodes = self.uses(&nodes).ids(|part| part == each || part == Part::Element);
            }
            let subject = if parameters.is_empty() { symbol.name() } else { "" };
            let mut parameter = self.parameter(&Clues { facts, nodes, entry, owner, subject });
            ranges::bound_parameter(&mut parameter, entry.map_or("", |entry| &entry.text));
            parameters.push(parameter);
        }
        self.infer_tables(definition, owner.filter(|_| class_doc.is_some()), &mut parameters);
        let returns = match class_doc {
            Some(_) => owner.map(|class| Known::new(Shape::Instance(class), Basis::Observed)),
            None => self
                .returns(function, &docs.returns, owner)
                .map(|it| ranges::bound_result(it, &docs.returns.text, &doc)),
        };
        let location = definition.map(|found| found.location());
        Signature { symbol, action, parameters, receiver: None, owner, returns, raises: docs.raises, doc, location }
    }

    /// The names that a function takes out of its `**kwargs`, or hands on with them.
    fn keywords(&mut self, function: &Function, nodes: &[Id], docs: &Docs, owner: Option<Symbol>) -> Vec<Parameter> {
        let is_taken = |name: &Name| function.parameters.iter().flatten().any(|parameter| parameter.name == *name);
        let usable = |name: &Name| !is_taken(name) && ruff_python_stdlib::identifiers::is_identifier(name);
        let keyword = |(name, nodes): (Name, Vec<Id>)| {
            let (default, default_class, hint) = Default::default();
            let facts = ParameterFacts { name, passing: Passing::Name, optional: true, default, default_class, hint };
            (facts, nodes)
        };
        let found = self.uses(nodes).fields().into_iter().filter(|(name, _)| usable(name) && !name.starts_with('_'));
        let parameter = |(facts, nodes): (ParameterFacts, Vec<Id>)| {
            self.parameter(&Clues {
                facts: &facts,
                nodes,
                entry: docs.parameters.get(facts.name.as_str()),
                owner,
                subject: "",
            })
        };
        found.map(keyword).map(parameter).collect()
    }

    fn parameter(&mut self, clues: &Clues) -> Parameter {
        let Clues { facts, nodes, entry, owner, .. } = clues;
        let is_variadic = matches!(facts.passing, Passing::Rest | Passing::NamedRest);
        let declared = facts.hint.as_ref().map(|hint| self.accepted(hint, *owner, Basis::Declared));
        let mut shapes = Vec::from_iter(declared.filter(|known| known.shape != Shape::Any));
        let is_settled = shapes.first().is_some_and(|known| !is_vague(&known.shape));
        let uses = self.uses(nodes);
        if let Some(default) = facts.default.as_ref().filter(|default| !is_settled || **default == Value::Null) {
            shapes.push(Known::new(shape_of(default, self.facts), Basis::Observed));
        }
        if is_settled {
            let takes_text = parts(&shapes[0].shape).contains(&Shape::Text);
            shapes.extend(
                uses.patterns().filter(|_| takes_text).take(4).map(|shape| Known::new(shape.clone(), Basis::Guessed)),
            );
        } else {
            let is_declared = !shapes.is_empty() && shapes[0].basis == Basis::Declared;
            let found = self.undeclared(clues);
            // Beside an annotation, the rest can only refine it.
            shapes.extend(
                found
                    .into_iter()
                    .map(|known| Known { basis: if is_declared { Basis::Guessed } else { known.basis }, ..known }),
            );
        }
        if let Some(arity) = facts.hint.as_ref().and_then(arity_of) {
            let arity = arity.or(uses.arities().into_iter().flatten().next());
            shapes.push(Known::new(Shape::OneOf(callables::taking(arity)), Basis::Guessed));
        }
        if shapes.iter().all(|known| known.shape == Shape::Null) && !shapes.is_empty() && !is_settled {
            shapes.push(Known::new(Shape::Any, Basis::Guessed));
        }
        shapes.sort_by_key(|known| known.basis);
        let mut distinct: Vec<Known> = Vec::new();
        for known in shapes {
            if !distinct.iter().any(|firmer| parts(&firmer.shape).contains(&known.shape) || firmer.shape == known.shape)
            {
                distinct.push(known);
            }
        }

        let takes_text = distinct.is_empty() || distinct.iter().any(|known| parts(&known.shape).contains(&Shape::Text));
        let mut values = Vec::new();
        let realistic =
            [hunches::texts_for(&facts.name), hunches::texts_for(clues.subject.trim_start_matches("format"))].concat();
        let quoted = entry.map(Entry::choices).unwrap_or_default();
        let candidates = facts.default.iter().cloned().chain(quoted).chain(uses.values().cloned()).chain(realistic);
        candidates
            .filter(|value| takes_text || !matches!(value, Value::Text(_)))
            .for_each(|value| add(&mut values, value));
        values.truncate(if facts.passing == Passing::NamedRest { 0 } else { MOST_VALUES });
        values.extend(combined_flags(&values));
        let required = !facts.optional && !is_variadic;
        Parameter { name: facts.name, passing: facts.passing, required, shapes: distinct, values }
    }

    fn undeclared(&mut self, clues: &Clues) -> Vec<Known> {
        let Clues { facts, nodes, entry, owner, .. } = clues;
        let uses = self.uses(nodes);
        let mut shapes = Vec::new();
        if let Some(entry) = entry {
            let hint = doc_types::parse(&entry.kind, self.facts);
            let stated = self.shape(&hint, *owner);
            shapes.extend(parts(&stated).iter().map(|shape| Known::new(shape.clone(), Basis::Documented)));
        }
        let own_class = facts.default_class.filter(|class| self.facts.class(*class).is_some_and(|class| class.public));
        shapes.extend(own_class.map(|class| Known::new(Shape::Instance(class), Basis::Observed)));
        for node in nodes.iter().map(|id| self.usage.node(*id)).collect::<Vec<_>>() {
            for (class, _) in node.tested.iter().filter(|(_, handled)| *handled) {
                let shape = self.shape(&Type::named(class.as_str()), None);
                let shape = if class.name() == "float" { Shape::FLOAT } else { shape };
                shapes.push(Known::new(shape, Basis::Documented));
            }
            shapes.extend(node.passed.iter().map(|shape| Known::new(shape.clone(), Basis::Observed)));
        }
        let mut guessed = self.infer(nodes, 0);
        if guessed.is_empty() {
            let callers: Vec<Id> = nodes.iter().flat_map(|id| self.usage.node(*id).callers.clone()).collect();
            guessed = self.infer(&callers, 0);
        }
        if let Some(entry) =
            entry.filter(|_| guessed.is_empty() && shapes.iter().all(|known| known.shape == Shape::Any))
        {
            let mentioned = docs::words(&entry.text).take(6).find_map(|word| doc_types::common(&word.to_lowercase()));
            guessed.extend(mentioned.filter(|hint| hint.of != "None").map(|hint| self.shape(&hint, *owner)));
        }
        let is_stated = shapes.iter().any(|known| known.shape != Shape::Any)
            || facts.default.as_ref().is_some_and(|default| *default != Value::Null);
        let named =
            hunches::of_name(&facts.name).filter(|_| facts.passing != Passing::NamedRest && facts.name != "args");
        let named = named.map(|shape| match shape {
            Shape::List(item) if facts.passing == Passing::Rest => *item,
            shape => shape,
        });
        let is_called = !uses.arities().is_empty();
        let is_plain =
            |shape: &Shape| matches!(shape, Shape::Int { .. } | Shape::Float { .. } | Shape::List(_) | Shape::Text);
        // A name may narrow or add to what the body shows, unless the body shows something particular.
        if !is_stated && (guessed.iter().all(is_plain) || matches!(named, Some(Shape::OneOf(_)))) {
            guessed.extend(named);
        }
        if !is_called
            && guessed
                .iter()
                .chain(shapes.iter().map(|known| &known.shape))
                .any(|shape| matches!(shape, Shape::Callback(_)))
        {
            guessed.push(Shape::OneOf(callables::taking(None)));
        }
        shapes.extend(guessed.into_iter().map(|shape| Known::new(shape, Basis::Guessed)));
        shapes.retain(|known| known.shape != Shape::Any);
        shapes
    }

    fn returns(&mut self, function: &Function, entry: &Entry, owner: Option<Symbol>) -> Option<Known> {
        let firm = |basis| if function.wrapped { Basis::Guessed } else { basis };
        if let Some(known) =
            function.returns.as_ref().and_then(|hint| self.promised(hint, owner, firm(Basis::Declared)))
        {
            return Some(known);
        }
        let mut hint = doc_types::parse(&entry.kind, self.facts);
        if docs::words(&entry.text).any(|word| word == "None") {
            hint = Type::applied("Union", vec![hint, Type::named("None")]);
        }
        // Prose says `list` for any sequence and `float` for any number, and often names only the usual case.
        let is_plain = |hint: &Type| matches!(hint.built_in(), "bool" | "int" | "str" | "bytes" | "None");
        let is_exact = is_plain(&hint) || (hint.of == "Union" && hint.arguments.iter().all(is_plain));
        let is_hedged = docs::words(&entry.text).any(|word| matches!(word, "if" | "or" | "otherwise" | "unless"));
        let is_exact = is_exact && function.returns.is_none() && (!is_hedged || hint.built_in() == "bool");
        let documented = self.promised(&hint, owner, firm(if is_exact { Basis::Documented } else { Basis::Guessed }));
        documented.or_else(|| {
            let definition = self.code.function(function.code.as_ref()?)?;
            let seen = self.usage.gives(usage::key(definition.node), owner, 0);
            seen.iter()
                .any(|shape| matches!(shape, Shape::Instance(_) | Shape::Callback(_) | Shape::Text))
                .then(|| Known::new(Shape::union(seen), Basis::Guessed))
        })
    }
}

/// Whether the body may know more than this shape says.
fn is_vague(shape: &Shape) -> bool {
    match shape {
        Shape::Any => true,
        Shape::List(item) | Shape::Set(item) | Shape::Repeated(item) | Shape::Map(_, item) | Shape::Callback(item) => {
            is_vague(item)
        }
        Shape::Union(parts) | Shape::Tuple(parts) => parts.iter().any(is_vague),
        _ => false,
    }
}

/// For a callable type, how many arguments it takes, if it says.
fn arity_of(hint: &Type) -> Option<Option<usize>> {
    match hint.built_in() {
        "Callable" => Some(hint.arguments.first().filter(|first| first.of != "...").map(|_| hint.arguments.len() - 1)),
        "Union" => hint.arguments.iter().find_map(arity_of),
        _ => None,
    }
}

/// Bits that the code tests one by one are also passed together.
fn combined_flags(values: &[Value]) -> Vec<Value> {
    let bit = |value: &Value| {
        if let Value::Int(bit) = value { u64::try_from(*bit).ok().filter(|bit| bit.is_power_of_two()) } else { None }
    };
    let bits: Vec<u64> = values.iter().filter_map(bit).take(6).collect();
    if bits.len() < 2
        || values.iter().any(|value| matches!(value, Value::Int(n) if *n != 0) && bit(value).is_none())
        || bits.iter().all(|bit| *bit < 4)
    {
        return Vec::new();
    }
    let masks =
        (1u32..1 << bits.len()).filter(|mask| (2..=3).contains(&mask.count_ones()) || *mask + 1 == 1 << bits.len());
    let union =
        |mask: u32| bits.iter().enumerate().filter(|(at, _)| mask >> at & 1 == 1).fold(0, |all, (_, bit)| all | bit);
    masks.map(|mask| Value::Int(union(mask) as i64)).collect()
}

/// The instance that a member acts on.
pub fn receiver(class: Symbol) -> Parameter {
    standard::required("self", Shape::Instance(class))
}

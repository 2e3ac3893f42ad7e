//! What a function wants of the database: the parameters that stand for rows, and the models that its code names.

use std::collections::BTreeSet;

use ecg_evidence::{Basis, Known, Parameter, Passing, Shape, Signature, Symbol, Value};
use ruff_text_size::Ranged;

use super::Builder;
use super::code::{Code, Definition};
use super::models::{Kind, ModelFacts};
use super::parameters::parts;
use super::usage::add;

/// How many calls deep the code of a target is read.
const DEEPEST: usize = 3;

fn is_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

/// Each word of some code, with all that follows it.
fn words(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let starts = text.char_indices().filter(|(at, it)| is_letter(*it) && !text[..*at].ends_with(is_letter));
    starts.map(|(at, _)| text[at..].split_at(text[at..].find(|it| !is_letter(it)).unwrap_or(text.len() - at)))
}

fn body(definition: Definition<'_>) -> &str {
    let start = definition.node.body.first().map_or(definition.node.end(), Ranged::start);
    &definition.source.text[start.to_usize()..definition.node.end().to_usize()]
}

pub fn snake(name: &str) -> String {
    let mut snake = String::new();
    for (at, letter) in name.char_indices() {
        snake.extend((letter.is_uppercase() && name[..at].ends_with(char::is_lowercase)).then_some('_'));
        snake.extend(letter.to_lowercase());
    }
    snake
}

/// (field, text), wherever the code says `field="text"` or `field == "text"`.
pub fn compared_texts<'a>(code: &Code<'a>) -> Vec<(&'a str, &'a str)> {
    let compared = |(word, rest): (&'a str, &'a str)| {
        let rest = rest.trim_start().strip_prefix(['=', '!'])?.trim_start_matches(['=', ' ']);
        let (text, _) = rest.strip_prefix(['"', '\''])?.split_once(['"', '\''])?;
        Some(word.split("__").map(move |field| (field, text)))
    };
    code.functions().flat_map(|it| words(body(it))).filter_map(compared).flatten().collect()
}

impl ModelFacts {
    /// Whether a parameter of this name is one of its rows: `order`, or `parent_order`.
    fn is_called(&self, name: &str) -> bool {
        let own = snake(self.symbol.name());
        let fits = |own: &String| name.strip_suffix(own.as_str()).is_some_and(|it| it.is_empty() || it.ends_with('_'));
        self.aliases.iter().chain([&own]).any(fits)
    }

    fn is_called_many(&self, name: &str) -> bool {
        let endings = [("s", ""), ("es", ""), ("ies", "y")];
        endings
            .iter()
            .any(|(many, one)| name.strip_suffix(many).is_some_and(|it| self.is_called(&format!("{it}{one}"))))
    }
}

impl<'a> Builder<'a> {
    pub(super) fn queries(&mut self) {
        let (facts, code) = (self.facts, self.code);
        let own = self.catalog.signatures.values().filter(|it| it.location.is_some() && !facts.models.is_empty());
        let definitions: Vec<_> = code.functions().map(|it| (it.location(), it)).collect();
        for mut signature in own.cloned().collect::<Vec<Signature>>() {
            let Some((_, definition)) = definitions.iter().find(|it| Some(&it.0) == signature.location.as_ref()) else {
                continue;
            };
            let mentioned = self.mentioned(*definition);
            let mut queried = Vec::new();
            for parameter in &mut signature.parameters {
                queried.extend(self.stand_for_rows(parameter, *definition, &mentioned).map(ModelFacts::creating));
            }
            for model in &facts.models {
                let is_named = |name: &Option<String>| name.as_deref().is_some_and(|name| mentioned.contains(name));
                let mut ways = model.managers.iter().chain(&model.collections);
                if mentioned.contains(model.symbol.name())
                    || model.fields.iter().any(|field| is_named(&field.back))
                    || ways.any(|(class, _)| Some(*class) == signature.owner)
                {
                    add(&mut queried, model.creating());
                }
                let links = model.links.iter().filter(|it| mentioned.contains(it.name.as_str()) || is_named(&it.back));
                queried.extend(links.map(|link| model.linking(link)));
            }
            // What an override such as `save` hands on is for the library to judge.
            if signature.owner.is_some_and(|owner| facts.class(owner).is_some_and(|class| class.from_rows)) {
                signature.parameters.retain(|it| !matches!(it.passing, Passing::Rest | Passing::NamedRest));
            }
            self.catalog.queried.insert(signature.symbol, queried);
            self.catalog.signatures.insert(signature.symbol, signature);
        }
    }

    /// The words of a function and of those that it names, but for classes that it only builds or takes constants of.
    fn mentioned(&self, definition: Definition<'a>) -> BTreeSet<&'a str> {
        let is_read = |(_, rest): &(&str, &str)| {
            let member = rest.strip_prefix('.').unwrap_or_default();
            let creates = member.trim_start_matches(is_letter).starts_with(".create(");
            !member.starts_with(char::is_uppercase) && !creates
        };
        let (mut found, mut level) = (BTreeSet::new(), vec![definition]);
        for _ in 0..DEEPEST {
            let all = level.iter().flat_map(|it| words(body(*it))).filter(is_read);
            let all = all.filter(|(word, rest)| !(word.starts_with(char::is_uppercase) && rest.starts_with('(')));
            let new: BTreeSet<&str> = all.flat_map(|it| it.0.split("__")).filter(|word| found.insert(*word)).collect();
            level = self.code.functions().filter(|it| new.contains(it.node.name.as_str())).collect();
        }
        found
    }

    /// Reshapes a parameter that stands for a row, its key or a query. Gives the model of a query.
    fn stand_for_rows(
        &mut self,
        parameter: &mut Parameter,
        definition: Definition,
        mentioned: &BTreeSet<&str>,
    ) -> Option<&'a ModelFacts> {
        let (models, name) = (&self.facts.models, parameter.name.as_str());
        let firm = parameter.shapes.iter().find(|it| it.basis < Basis::Guessed && it.shape != Shape::Null).cloned();
        let stated = firm.as_ref().map_or(&[][..], |known| parts(&known.shape));
        let named = |test: &dyn Fn(&ModelFacts) -> bool| {
            models
                .iter()
                .filter(|it| test(it))
                .max_by_key(|it| (it.symbol.name().len(), mentioned.contains(it.symbol.name())))
        };
        let mut reshape = |shapes: Vec<Shape>| {
            let null = stated.iter().filter(|shape| **shape == Shape::Null).cloned();
            let known = Known::new(
                Shape::Union(shapes.into_iter().chain(null).collect()),
                firm.as_ref().map_or(Basis::Guessed, |known| known.basis),
            );
            parameter.shapes.retain(|known| known.shape == Shape::Null);
            parameter.shapes.push(known);
            parameter.shapes.sort_by_key(|known| known.basis);
            parameter.values.retain(|value| *value == Value::Null);
        };
        if name == "self" || matches!(parameter.passing, Passing::Rest | Passing::NamedRest) {
            return None;
        }

        let all_of = |model: &ModelFacts| -> Option<Symbol> {
            let is_stated = |class: Symbol| stated.is_empty() || stated.contains(&Shape::Instance(class));
            model.collections.iter().find(|(class, _)| is_stated(*class)).map(|(_, all)| *all)
        };
        let annotation = definition.node.parameters.find(name).and_then(|it| it.annotation());
        let annotation = annotation.map_or("", |it| &definition.source.text[it.range()]);
        let queries = || models.iter().filter(|model| all_of(model).is_some());
        let is_query = !stated.is_empty() || ["queryset", "qs"].contains(&name);
        let used = |model: &&ModelFacts| model.fields.iter().filter(|it| mentioned.contains(it.name.as_str())).count();
        let queried = (queries().find(|model| words(annotation).any(|(word, _)| word == model.symbol.name())))
            .or_else(|| named(&|model| all_of(model).is_some() && model.is_called_many(name)))
            .or_else(|| queries().filter(|_| is_query).max_by_key(used));
        if let Some((model, all)) = queried.and_then(|model| Some((model, all_of(model)?))) {
            let list = (!is_query).then(|| Shape::list(Shape::Instance(model.symbol)));
            reshape([Shape::Made(self.collection(all))].into_iter().chain(list).collect());
            return Some(model);
        }

        let keyed = match name.rsplit_once('_') {
            Some((stem, "id" | "pk")) => named(&|model| model.is_called(stem)),
            None if name == "id" || name == "pk" => named(&|model| mentioned.contains(model.symbol.name())),
            _ => None,
        };
        let takes = |kind: Kind| {
            stated.is_empty()
                || stated.iter().any(|shape| match shape {
                    Shape::Int { .. } => kind == Kind::Int,
                    Shape::Text => kind == Kind::Text,
                    Shape::Instance(class) => kind == Kind::Uuid && class.name() == "UUID",
                    _ => false,
                })
        };
        if let Some(model) = keyed.filter(|model| takes(model.key.kind)) {
            let key = self.attribute(model, &model.key);
            // Any other number might be a row's id in a test's database.
            let absent = match model.key.kind {
                Kind::Int => Some(Shape::OneOf(vec![Value::Int(0)])),
                Kind::Text => Some(Shape::Text),
                Kind::Uuid => Some(Shape::Instance("uuid:UUID".into())),
                _ => None,
            };
            reshape(vec![key; 4].into_iter().chain(absent).collect());
        } else if let Some(model) = named(&|model| model.is_called(name)).filter(|_| stated.is_empty()) {
            // `order` may yet be a way to sort.
            let is_plain = |known: &Known| matches!(known.shape, Shape::Null | Shape::Text | Shape::Int { .. });
            parameter.shapes.retain(is_plain);
            let at = parameter.shapes.iter().take_while(|known| known.basis < Basis::Guessed).count();
            parameter.shapes.insert(at, Known::new(Shape::Instance(model.symbol), Basis::Guessed));
        }
        None
    }
}

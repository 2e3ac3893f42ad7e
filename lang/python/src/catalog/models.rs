//! Models as shapes: the signatures that create their rows. worker/rows.py describes them, whatever the library.

use ecg_evidence::{Action, Basis, Known, Model, Name, Parameter, ROWS, Real, Shape, Signature, Symbol, Value};
use serde::Deserialize;

use super::standard::{self, between, instance, keyword, required};
use super::usage::add;
use super::{Builder, patterns, queries};

/// What a column can hold is no amount that its users would store.
const LARGEST: f64 = 10_000.0;

#[derive(Deserialize)]
pub struct ModelFacts {
    pub symbol: Symbol,
    maker: Symbol,
    pub key: FieldFacts,
    pub fields: Vec<FieldFacts>,
    pub links: Vec<FieldFacts>,
    pub aliases: Vec<String>,
    bases: Vec<Symbol>,
    pub collections: Vec<(Symbol, Symbol)>,
    pub managers: Vec<(Symbol, Symbol)>,
}

#[derive(Deserialize)]
pub struct FieldFacts {
    pub name: Name,
    pub kind: Kind,
    null: bool,
    optional: bool,
    unique: bool,
    least: Option<f64>,
    most: Option<f64>,
    places: usize,
    pattern: Option<String>,
    choices: Vec<Value>,
    pub to: Option<Symbol>,
    pub back: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum Kind {
    Int,
    Float,
    Decimal,
    Text,
    Bytes,
    Bool,
    Date,
    Moment,
    AwareMoment,
    Time,
    Span,
    Uuid,
    Json,
    Row,
    Other,
}

/// The symbol of a signature that only serves to fill or reach the database.
fn about_rows(symbol: Symbol, part: &str) -> Symbol {
    Symbol::new(ROWS, &format!("{}.{}{part}", symbol.module(), symbol.path()))
}

impl ModelFacts {
    pub fn creating(&self) -> Symbol {
        about_rows(self.symbol, "")
    }

    pub fn linking(&self, link: &FieldFacts) -> Symbol {
        about_rows(self.symbol, &format!(".{}.add", link.name))
    }
}

impl Builder<'_> {
    pub(super) fn models(&mut self) {
        let models = &self.facts.models;
        let compared = if models.is_empty() { Vec::new() } else { queries::compared_texts(self.code) };
        for model in models {
            self.model(model, &compared);
        }
        for model in models {
            let references = model.fields.iter().filter_map(|field| Some((field.to?, model.creating())));
            let ends = |link: &FieldFacts| [Some(model.symbol), link.to].map(|end| Some((end?, model.linking(link))));
            for (to, dependent) in references.chain(model.links.iter().flat_map(ends).flatten()) {
                if let Some(to) = self.catalog.models.get_mut(&to) {
                    add(&mut to.dependents, dependent);
                }
            }
        }
        self.queries();
    }

    fn model(&mut self, model: &ModelFacts, compared: &[(&str, &str)]) {
        let mut parameters = Vec::new();
        for field in model.fields.iter().filter(|field| field.kind != Kind::Other || !field.optional) {
            let shape = self.column(field);
            let shape = if field.null && field.kind != Kind::Row { Shape::union([shape, Shape::Null]) } else { shape };
            let is_free = field.kind == Kind::Text && field.choices.is_empty();
            let mut values = Vec::new();
            for (_, text) in compared.iter().filter(|(name, _)| is_free && field.name == *name) {
                add(&mut values, Value::text(*text));
            }
            parameters.push(Parameter { required: !field.optional, values, ..keyword(&field.name, shape) });
        }
        let (maker, row) = (model.creating(), Shape::Instance(model.symbol));
        let returns = Some(Known::new(row.clone(), Basis::Observed));
        let plain = standard::signature(maker, Action::Call(model.maker), parameters);
        self.add(Signature { owner: Some(model.symbol), returns, ..plain }, false);
        self.catalog.models.insert(model.symbol, Model { maker, dependents: Vec::new() });

        let class = self.catalog.classes.entry(model.symbol).or_default();
        class.makers.insert(0, maker);
        model.bases.iter().for_each(|base| add(&mut class.ancestors, *base));
        for base in &model.bases {
            self.catalog.classes.entry(*base).and_modify(|base| add(&mut base.makers, maker));
        }
        for (link, to) in model.links.iter().filter_map(|link| Some((link, link.to?))) {
            let parameters = vec![required("links", self.attribute(model, link)), required("row", Shape::Instance(to))];
            self.add(standard::signature(model.linking(link), Action::Method("add".into()), parameters), false);
        }
        let facts = self.facts;
        let is_own = |(class, _): &&(Symbol, Symbol)| facts.class(*class).is_some_and(|class| class.file.is_some());
        for (class, manager) in model.managers.iter().filter(is_own) {
            self.catalog.classes.entry(*class).or_default().instances.push(Value::Named(*manager));
        }
        for (class, all) in model.collections.iter().filter(is_own) {
            let all = self.collection(*all);
            self.catalog.classes.entry(*class).or_default().makers.push(all);
        }
    }

    /// One field of a row that exists.
    pub(super) fn attribute(&mut self, model: &ModelFacts, field: &FieldFacts) -> Shape {
        let symbol = about_rows(model.symbol, &format!(".{}", field.name));
        let row = required(&queries::snake(model.symbol.name()), Shape::Instance(model.symbol));
        self.add(standard::signature(symbol, Action::Read(field.name), vec![row]), false);
        Shape::Made(symbol)
    }

    pub(super) fn collection(&mut self, all: Symbol) -> Symbol {
        let symbol = about_rows(all, "");
        self.add(standard::signature(symbol, Action::Call(all), Vec::new()), false);
        symbol
    }

    fn column(&mut self, field: &FieldFacts) -> Shape {
        let choices: Vec<Value> = field.choices.iter().filter(|choice| choice.is_literal()).cloned().collect();
        let least = field.least.unwrap_or(f64::MIN).max(field.most.unwrap_or(0.0).min(0.0) - LARGEST);
        let most = field.most.unwrap_or(f64::MAX).min(least.max(0.0) + LARGEST);
        match field.kind {
            _ if !choices.is_empty() => Shape::OneOf(choices),
            Kind::Int => between(least.ceil() as i64, most.floor() as i64),
            Kind::Float => Shape::Float { min: Some(Real(least)), max: Some(Real(most)) },
            Kind::Decimal => {
                let digits = required("value", Shape::Pattern(decimal(least, most, field.places)));
                self.made("decimal", Action::Call("decimal:Decimal".into()), vec![digits])
            }
            Kind::Text => text(field),
            Kind::Bytes => Shape::Bytes,
            Kind::Bool => Shape::Bool,
            Kind::Moment | Kind::AwareMoment => {
                let parts = [("year", 2016, 2020), ("month", 1, 12), ("day", 1, 28), ("hour", 0, 23)];
                let mut parameters = Vec::from(parts.map(|(name, min, max)| required(name, between(min, max))));
                let zone = keyword("tzinfo", Shape::OneOf(standard::named(&["datetime:timezone.utc"])));
                parameters.extend((field.kind == Kind::AwareMoment).then_some(zone));
                self.made("moment", Action::Call("datetime:datetime".into()), parameters)
            }
            Kind::Date => instance("datetime:date"),
            Kind::Time => instance("datetime:time"),
            Kind::Span => instance("datetime:timedelta"),
            Kind::Uuid => instance("uuid:UUID"),
            Kind::Json => Shape::map(Shape::Text, Shape::Union(vec![Shape::Text, between(0, 100), Shape::Bool])),
            Kind::Row => field.to.map_or(Shape::Null, Shape::Instance),
            Kind::Other => Shape::Any,
        }
    }
}

/// The digits of a number that is mostly within the bounds. The worker turns the rest away.
fn decimal(least: f64, most: f64, places: usize) -> String {
    let sign = if least < 0.0 { "(-|||||)" } else { "" };
    let whole = match most.max(1.0).log10().ceil() as usize {
        0 => "0".to_owned(),
        digits => format!("(0|[1-9][0-9]{{0,{}}})", digits - 1),
    };
    let fraction = if places == 0 { String::new() } else { format!(r"\.[0-9]{{{}}}", places.min(4)) };
    format!("^{sign}{whole}{fraction}$")
}

fn text(field: &FieldFacts) -> Shape {
    if let Some(pattern) = field.pattern.as_ref().and_then(|pattern| patterns::translate(pattern, 0)) {
        return Shape::Pattern(pattern);
    }
    let (least, most) = (field.least.unwrap_or(0.0) as usize, field.most.map_or(usize::MAX, |most| most as usize));
    let word = Shape::Pattern(format!("^[a-z]{{{},{}}}$", least.max(1), most.min(least + 7).max(least.max(1))));
    // Free text would too often be too long, too short or taken.
    if field.unique || least > 1 || most < 20 { word } else { Shape::Union(vec![word, Shape::Text]) }
}

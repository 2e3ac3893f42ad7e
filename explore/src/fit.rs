//! Whether a value has a shape, and so whether a case is one that a user could pass.

use ecg_evidence::{Action, Basis, Case, Parameter, Passing, Real, Shape, Step, Symbol, TableForm, Value};

use crate::Index;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    No,
    /// Only because some part of the shape is unknown.
    Loosely,
    Exactly,
}

fn all(fits: impl Iterator<Item = Fit>) -> Fit {
    fits.min().unwrap_or(Fit::Exactly)
}

impl From<bool> for Fit {
    fn from(fits: bool) -> Self {
        if fits { Self::Exactly } else { Self::No }
    }
}

impl Index<'_> {
    /// It serves both the values that a case passes and those that a target returned.
    pub fn fit(&self, value: &Value, shape: &Shape) -> Fit {
        let each = |items: &[Value], shape: &Shape| all(items.iter().map(|item| self.fit(item, shape)));
        match (shape, value) {
            (Shape::Any, _) | (_, Value::Result(_)) => Fit::Loosely,
            (Shape::Union(shapes), _) => shapes.iter().map(|shape| self.fit(value, shape)).max().unwrap_or(Fit::No),
            (Shape::OneOf(values), _) if values.contains(value) => Fit::Exactly,
            _ if self.catalog.is_strict && self.is_another_kind(value, shape) => Fit::No,
            (Shape::Instance(class), Value::Named(_)) if self.holds_atoms(*class) => Fit::Exactly,
            (Shape::Map(..) | Shape::Record(_), Value::Object(_)) if self.catalog.is_strict => Fit::Loosely,
            (Shape::Instance(class), Value::Object(object)) => {
                let descends = object.class == *class || object.ancestors.contains(class);
                if descends || object.is_data() && object.views.is_empty() { Fit::Exactly } else { Fit::No }
            }
            (Shape::Callback(_), Value::Object(object)) => object.callable.into(),
            (Shape::Null, _) => (*value == Value::Null).into(),
            (_, Value::Object(object)) if object.is_data() || matches!(shape, Shape::Made(_)) => Fit::Loosely,
            (Shape::Bool, Value::Bool(_)) | (Shape::Text, Value::Text(_)) | (Shape::Bytes, Value::Bytes(_)) => {
                Fit::Exactly
            }
            (Shape::Pattern(_), Value::Text(_)) => Fit::Loosely,
            (Shape::Table(shape), Value::Table(table)) => crate::tables::fit(table, shape),
            // An array passes for a list, and its cell for a plain value.
            (Shape::List(_) | Shape::Repeated(_), Value::Table(it)) if matches!(it.form, TableForm::Array(_)) => {
                Fit::Loosely
            }
            (Shape::Bool | Shape::Int { .. } | Shape::Float { .. }, Value::Table(it))
                if it.form == TableForm::Scalar =>
            {
                Fit::Loosely
            }
            (Shape::Int { .. } | Shape::Float { .. }, Value::Bool(_)) => Fit::Loosely,
            (Shape::Int { min, max }, Value::Int(number)) => {
                (min.is_none_or(|min| *number >= min) && max.is_none_or(|max| *number <= max)).into()
            }
            (Shape::Int { min, max }, Value::Big(_)) => {
                if value.as_number() > Some(0.0) { max.is_none() } else { min.is_none() }.into()
            }
            (Shape::Float { min, max }, Value::Float(_) | Value::Int(_) | Value::Big(_)) => {
                let number = value.as_number().unwrap_or(f64::NAN);
                (min.is_none_or(|Real(min)| number >= min) && max.is_none_or(|Real(max)| number <= max)).into()
            }
            (Shape::List(item), Value::List(items))
            | (Shape::Set(item), Value::Set(items))
            | (Shape::Repeated(item), Value::Tuple(items)) => each(items, item),
            (Shape::Tuple(shapes), Value::Tuple(items)) if shapes.len() == items.len() => {
                all(items.iter().zip(shapes).map(|(item, shape)| self.fit(item, shape)))
            }
            (Shape::Map(key, item), Value::Map(pairs)) => {
                all(pairs.iter().map(|pair| self.fit(&pair.0, key).min(self.fit(&pair.1, item))))
            }
            (Shape::Record(fields), Value::Map(pairs)) => all(fields.iter().map(|field| {
                let found = pairs.iter().find(|(key, _)| match key {
                    Value::Text(key) => !field.is_atom && *key == *field.name,
                    _ => field.is_atom && key.as_atom() == Some(field.name.as_str()),
                });
                found.map_or((!field.required).into(), |(_, item)| self.fit(item, &field.shape))
            })),
            (Shape::Callback(result), Value::Callback(given)) => self.fit(given, result),
            (Shape::Callback(_), Value::Code(_) | Value::Named(_) | Value::Make(_)) => Fit::Loosely,
            (Shape::Instance(class), _) => self.is_instance(value, *class),
            (Shape::Made(maker), Value::Make(step)) if step.signature == Some(*maker) => Fit::Exactly,
            // What a project's function returns is known only by its word.
            (_, Value::Make(step)) => match self.signature_of(step).and_then(|maker| maker.returns.as_ref()) {
                Some(returns) if returns.shape == *shape => Fit::Exactly,
                _ => Fit::No,
            },
            (_, Value::Named(_)) if !matches!(shape, Shape::OneOf(_) | Shape::Made(_)) => Fit::Loosely,
            _ => Fit::No,
        }
    }

    fn holds_atoms(&self, class: Symbol) -> bool {
        self.class(class).is_some_and(|it| it.instances.first().is_some_and(|it| it.as_atom().is_some()))
    }

    fn is_another_kind(&self, value: &Value, shape: &Shape) -> bool {
        match (shape, value) {
            (Shape::Instance(class), _) if self.holds_atoms(*class) => value.as_atom().is_none(),
            (Shape::Instance(_), _) => !matches!(value, Value::Make(_) | Value::Object(_)),
            (Shape::Float { .. }, Value::Int(_) | Value::Big(_)) => true,
            (Shape::Int { .. } | Shape::Float { .. }, Value::Bool(_)) => true,
            _ => value.as_atom().is_some(),
        }
    }

    fn is_instance(&self, value: &Value, wanted: Symbol) -> Fit {
        let Some(class) = self.class(wanted) else { return Fit::Loosely };
        match value {
            Value::Make(step) => {
                let built =
                    matches!(step.action, Action::Call(made) | Action::StandIn(made) if self.descends(made, wanted));
                let listed = step.signature.is_some_and(|maker| class.makers.contains(&maker));
                if built || listed {
                    Fit::Exactly
                } else if step.signature.is_none() {
                    Fit::Loosely
                } else {
                    Fit::No
                }
            }
            Value::Named(_) if class.instances.contains(value) => Fit::Exactly,
            Value::Named(_) => Fit::Loosely,
            // The worker describes some of the standard library's containers as plain data.
            _ if !self.own_classes.contains(&wanted) && class.instances.is_empty() && !value.children().is_empty() => {
                Fit::Loosely
            }
            Value::Map(_) | Value::Set(_) | Value::Bytes(_) if !self.own_classes.contains(&wanted) => Fit::Loosely,
            _ => Fit::No,
        }
    }

    /// The weakest basis among a case's inputs, or `None` if one is outside its declared shape.
    pub fn basis(&self, case: &Case) -> Option<Basis> {
        self.with_rows_in_place(case.base())
            .steps
            .iter()
            .try_fold(Basis::Declared, |weakest, step| Some(weakest.max(self.step_basis(step)?)))
    }

    /// The arguments, by step and place, that fit none of the shapes known for them.
    pub fn misfits(&self, case: &Case) -> Vec<(usize, usize)> {
        let mut found = Vec::new();
        for (at, step) in case.steps.iter().enumerate() {
            for (place, value) in step.values().enumerate() {
                let strange = |step: &Step, place: usize| {
                    let value = &step.arguments[place].value;
                    let shapes = self.parameter(step, place).map_or(&[][..], |(_, parameter)| &parameter.shapes);
                    // A guess counts only where nothing firmer is known.
                    let firm = shapes.iter().any(|known| known.basis < Basis::Guessed && known.shape != Shape::Null);
                    let mut counted = shapes.iter().filter(|known| !firm || known.basis < Basis::Guessed).peekable();
                    counted.peek().is_some() && counted.all(|known| self.fit(value, &known.shape) == Fit::No)
                };
                let inside = |value: &Value| matches!(value, Value::Make(inner) if (0..inner.arguments.len()).any(|it| strange(inner, it)));
                if strange(step, place) || value.any(&inside) {
                    found.push((at, place));
                }
            }
        }
        found
    }

    /// Whether the last step passes an empty list, and only values that are known to fit, whatever was guessed before.
    pub(crate) fn ends_on_a_fitting_edge(&self, case: &Case) -> bool {
        let is_empty = |value: &Value| matches!(value, Value::List(items) if items.is_empty());
        case.steps.last().is_some_and(|step| {
            step.values().any(|value| value.any(&is_empty))
                && self.step_basis(step).is_some_and(|it| it < Basis::Guessed)
        })
    }

    fn step_basis(&self, step: &Step) -> Option<Basis> {
        let mut weakest = Basis::Declared;
        let receiver = self.signature_of(step).and_then(|signature| signature.receiver);
        for (at, value) in step.values().enumerate() {
            weakest = weakest.max(match self.parameter(step, at) {
                Some(_) if Some(at) == receiver && matches!(value, Value::Result(_)) => Basis::Declared,
                // A scenario passes a result on only where its shape is wanted.
                Some(_) if matches!(value, Value::Result(_)) && !self.catalog.properties.is_empty() => Basis::Declared,
                Some((_, parameter)) => match self.value_basis(value, parameter, step.arguments[at].name.is_some())? {
                    Basis::Guessed if self.docs_bear_out(step, parameter, value) => Basis::Documented,
                    basis => basis,
                },
                None if step.signature.is_some() => return None,
                None if step.action == Action::Invoke && at > 0 => Basis::Guessed,
                None => Basis::Declared,
            });
            weakest = weakest.max(self.nested_basis(value)?);
        }
        // The worker holds a row against its model, but a model says nothing of what a document in it holds.
        let is_checked = step.is_about_rows() && !step.values().any(|it| it.any(&|it| matches!(it, Value::Map(_))));
        Some(if is_checked { Basis::Declared } else { weakest })
    }

    /// Whether the body's use suggests this value's class, and the docs name it too.
    fn docs_bear_out(&self, step: &Step, parameter: &Parameter, value: &Value) -> bool {
        let Value::Make(made) = value else { return false };
        let (Action::Call(class), Some(signature)) = (&made.action, self.signature_of(step)) else { return false };
        // An example names the class to make the receiver, and the last lines name it for the result.
        let prose =
            signature.doc.lines().take_while(|line| ![">>>", ":return", ":rtype"].iter().any(|it| line.contains(it)));
        let mut words = prose.flat_map(|line| line.split(|it: char| !it.is_alphanumeric()));
        let is_named = self.class(*class).is_some() && words.any(|word| word == class.name());
        is_named && parameter.shapes.iter().any(|known| self.fit(value, &known.shape) == Fit::Exactly)
    }

    fn nested_basis(&self, value: &Value) -> Option<Basis> {
        match value {
            Value::Make(step) => self.step_basis(step),
            _ => value
                .children()
                .into_iter()
                .try_fold(Basis::Declared, |weakest, child| Some(weakest.max(self.nested_basis(child)?))),
        }
    }

    fn value_basis(&self, value: &Value, parameter: &Parameter, named: bool) -> Option<Basis> {
        if named && parameter.passing == Passing::NamedRest {
            return Some(Basis::Guessed);
        }
        let mut declared = None;
        for known in &parameter.shapes {
            let fit = self.fit(value, &known.shape);
            if known.basis == Basis::Declared {
                declared = declared.max(Some(fit));
            }
            // A default of null may be passed, but an observed value does not widen a declared shape.
            if fit == Fit::Exactly && (declared != Some(Fit::No) || *value == Value::Null && !parameter.required) {
                return Some(known.basis);
            }
        }
        (declared != Some(Fit::No)).then_some(Basis::Guessed)
    }
}

/// The part of `shape` that is of the same kind as `value`, whatever they hold.
pub fn narrow<'s>(index: &Index, shape: &'s Shape, value: &Value) -> Option<&'s Shape> {
    let same_kind = match (shape, value) {
        (Shape::Union(shapes), _) => {
            let mut alike = shapes.iter().filter_map(|shape| narrow(index, shape, value));
            let first = alike.next()?;
            return Some(alike.fold(first, |best, next| if index.fit(value, best) == Fit::No { next } else { best }));
        }
        (Shape::OneOf(values), _) => values.contains(value),
        (Shape::Table(shape), Value::Table(table)) => shape.is_kind_of(&table.form),
        (Shape::Tuple(shapes), Value::Tuple(items)) => shapes.len() == items.len(),
        (Shape::Made(maker), Value::Make(step)) => step.signature == Some(*maker),
        (Shape::Any, _)
        | (Shape::Null, Value::Null)
        | (Shape::Bool, Value::Bool(_))
        | (Shape::Int { .. }, Value::Int(_) | Value::Big(_))
        | (Shape::Float { .. }, Value::Float(_) | Value::Int(_))
        | (Shape::Text | Shape::Pattern(_), Value::Text(_))
        | (Shape::Bytes, Value::Bytes(_))
        | (Shape::List(_), Value::List(_))
        | (Shape::Set(_), Value::Set(_))
        | (Shape::Repeated(_), Value::Tuple(_))
        | (Shape::Map(..) | Shape::Record(_), Value::Map(_))
        | (Shape::Instance(_), Value::Make(_) | Value::Named(_))
        | (Shape::Callback(_), Value::Callback(_) | Value::Code(_)) => true,
        _ => false,
    };
    same_kind.then_some(shape)
}

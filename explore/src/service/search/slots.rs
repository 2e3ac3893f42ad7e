//! The places in a request that hold a value.

use ecg_evidence::{Name, Step, Value};

/// An argument, and the keys and positions that lead into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slot {
    pub argument: Name,
    pub path: Vec<String>,
}

fn parts(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::List(items) => items.iter().take(2).enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Value::Map(pairs) => pairs
            .iter()
            .filter_map(|(key, item)| if let Value::Text(key) = key { Some((key.clone(), item)) } else { None })
            .collect(),
        _ => Vec::new(),
    }
}

fn part<'v>(value: &'v mut Value, key: &str) -> Option<&'v mut Value> {
    match value {
        Value::List(items) => items.get_mut(key.parse::<usize>().ok()?),
        Value::Map(pairs) => {
            pairs.iter_mut().find(|pair| matches!(&pair.0, Value::Text(it) if it == key)).map(|pair| &mut pair.1)
        }
        _ => None,
    }
}

impl Slot {
    pub fn of(argument: Name) -> Self {
        Self { argument, path: Vec::new() }
    }

    /// Parents come first.
    pub fn all(step: &Step) -> Vec<Self> {
        fn visit(slot: Slot, value: &Value, found: &mut Vec<Slot>) {
            found.push(slot.clone());
            for (key, item) in parts(value) {
                let mut inner = slot.clone();
                inner.path.push(key);
                visit(inner, item, found);
            }
        }
        let mut found = Vec::new();
        for argument in &step.arguments {
            argument.name.into_iter().for_each(|name| visit(Self::of(name), &argument.value, &mut found));
        }
        found
    }

    pub fn is_in_path(&self) -> bool {
        self.argument.starts_with("path:")
    }

    /// The name of its parameter or field.
    pub fn word(&self) -> &str {
        let key = self.path.iter().rev().find(|key| key.parse::<usize>().is_err());
        key.map_or_else(|| self.argument.split_once(':').map_or("", |it| it.1), String::as_str)
    }

    pub fn get<'s>(&self, step: &'s mut Step) -> Option<&'s mut Value> {
        let argument = step.arguments.iter_mut().find(|it| it.name == Some(self.argument))?;
        self.path.iter().try_fold(&mut argument.value, |value, key| part(value, key))
    }

    pub fn set(&self, step: &mut Step, value: Value) {
        if let Some(place) = self.get(step) {
            *place = value;
        }
    }

    pub fn remove(&self, step: &mut Step) {
        let Some((last, path)) = self.path.split_last() else {
            return step.arguments.retain(|it| it.name != Some(self.argument));
        };
        match (Self { argument: self.argument, path: path.to_vec() }).get(step) {
            Some(Value::Map(pairs)) => pairs.retain(|pair| !matches!(&pair.0, Value::Text(key) if key == last)),
            Some(Value::List(items)) => items.clear(),
            _ => {}
        }
    }
}

/// The arguments that fill an operation's path, each with the template before it, in which they are all `{}`.
pub fn path_slots(template: &str) -> Vec<(Name, String)> {
    let (mut found, mut before, mut rest) = (Vec::new(), String::new(), template);
    while let Some((text, (name, after))) = rest.split_once('{').and_then(|(a, b)| Some((a, b.split_once('}')?))) {
        before += text;
        found.push((Name::from(&format!("path:{name}")), before.trim_end_matches('/').to_owned()));
        before += "{}";
        rest = after;
    }
    found
}

/// A template without the names of its parameters.
pub fn outline(template: &str) -> String {
    let pieces: Vec<&str> = template.split('{').map(|piece| piece.split_once('}').map_or(piece, |it| it.1)).collect();
    pieces.join("{}").trim_end_matches('/').to_owned()
}

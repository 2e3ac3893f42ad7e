//! One operation, whatever it was read from.

use ecg_evidence::{Action, Basis, Known, Name, Parameter, Passing, Signature, Symbol};
use ecg_lang::Endpoint;
use serde_json::Value as Json;

use super::validate::Schema;
use super::{Route, shape, value_of};

#[derive(Default)]
pub struct Operation {
    pub route: Route,
    pub endpoint: Endpoint,
    pub inputs: Vec<Input>,
    /// For each documented status: its media types, each with its schema.
    pub answers: Vec<(String, Vec<(String, Schema)>)>,
    pub doc: String,
    /// Whether all that is known of it comes from a recording.
    pub is_recorded: bool,
}

pub struct Input {
    /// Such as `query:limit` or `body`.
    pub name: Name,
    pub required: bool,
    pub schema: Schema,
    pub examples: Vec<Json>,
}

impl Input {
    pub fn new(name: &str, required: bool, schema: Json) -> Self {
        Self { name: name.into(), required, examples: shape::examples(&schema), schema: Schema::new(schema) }
    }
}

impl Operation {
    pub fn signature(&self, symbol: Symbol) -> Signature {
        let basis = if self.is_recorded { Basis::Observed } else { Basis::Declared };
        let parameter = |input: &Input| Parameter {
            name: input.name,
            passing: Passing::Name,
            required: input.required,
            shapes: vec![Known::new(shape::of(&input.schema.json), basis)],
            values: input.examples.iter().map(value_of).collect(),
        };
        let successes = self.answers.iter().filter(|(status, _)| status.starts_with('2'));
        let mut schemas = successes.flat_map(|(_, bodies)| bodies).map(|(_, schema)| schema);
        Signature {
            symbol,
            action: Action::Call(symbol),
            parameters: self.inputs.iter().map(parameter).collect(),
            receiver: None,
            owner: None,
            returns: schemas.find(|it| !it.is_empty()).map(|it| Known::new(shape::of(&it.json), basis)),
            raises: Vec::new(),
            doc: self.doc.clone(),
            location: None,
        }
    }
}

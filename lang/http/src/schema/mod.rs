//! What services offer: their operations, from OpenAPI, Swagger or a recording.

mod api;
mod document;
mod har;
mod openapi;
mod operation;
mod routes;
mod secrets;
mod shape;
mod validate;
mod value;

pub use api::*;
pub(crate) use document::inside;
pub use routes::*;
pub use value::*;

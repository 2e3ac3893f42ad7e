//! What services offer: their operations, from OpenAPI, Swagger or a recording.

mod routes;

pub use routes::*;

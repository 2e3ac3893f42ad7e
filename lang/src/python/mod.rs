//! Python.

mod environment;
mod layout;

pub use environment::Environment;
pub use layout::Layout;

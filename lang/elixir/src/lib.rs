//! Elixir: discovery, instrumentation, the worker, GenServers, and guards for ExUnit.

mod catalog;
mod instrument;
mod layout;
mod source;
mod suite;

pub use layout::Layout;

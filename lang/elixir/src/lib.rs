//! Elixir: discovery, instrumentation, the worker, GenServers, and guards for ExUnit.

mod catalog;
mod instrument;
mod layout;
mod outline;
mod rewrite;
mod source;
mod suite;
mod tree;
mod uses;

pub use layout::Layout;

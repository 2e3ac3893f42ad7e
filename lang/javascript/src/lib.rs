//! JavaScript and TypeScript: discovery, instrumentation, the worker, and guards for Jest, Vitest and node:test.

mod catalog;
mod instrument;
mod layout;
mod source;

pub use layout::{Layout, Runner};

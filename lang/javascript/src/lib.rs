//! JavaScript and TypeScript: discovery, instrumentation, the worker, and guards for Jest, Vitest and node:test.

mod catalog;
mod failure;
mod instrument;
mod layout;
mod names;
mod places;
mod source;

pub use layout::{Layout, Runner};

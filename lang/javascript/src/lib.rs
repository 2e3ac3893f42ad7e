//! JavaScript and TypeScript: discovery, instrumentation, the worker, and guards for Jest, Vitest and node:test.

mod catalog;
mod codec;
mod compile;
mod failure;
mod instrument;
mod layout;
mod link;
mod names;
mod places;
mod report;
mod session;
mod source;
mod supply;

pub use layout::{Layout, Runner};

//! JavaScript and TypeScript: discovery, instrumentation, the worker, and guards for Jest, Vitest and node:test.

mod catalog;
mod failure;
mod instrument;
mod layout;
mod names;
mod places;
mod codec;
mod compile;
mod link;
mod report;
mod session;
mod supply;
mod source;

pub use layout::{Layout, Runner};

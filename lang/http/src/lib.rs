//! HTTP services in any language: their schemas, their private network, and guards that start them.

pub mod settings;

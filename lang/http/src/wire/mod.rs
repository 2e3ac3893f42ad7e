//! Inside the worker: sends a case's requests, stands between services, and evaluates expectations.
//! All of it runs in one tokio runtime.

mod caller;
mod client;
mod expectation;
mod identity;
mod outside;
mod player;
mod proxy;
mod request;
mod strays;

pub use client::fetch;
pub use player::{Player, Supervise};
pub use proxy::Proxies;

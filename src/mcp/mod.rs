//! `ecg mcp`: the tools that an agent may call. They hold no testing logic, and none of them approves anything.

mod allowance;
mod audit;
mod claim;
mod desk;
mod evidence;
mod leases;
mod propose;
mod search;
mod server;
mod session;
mod snippet;
mod targets;
mod tool;

use std::num::NonZeroU32;
use std::time::Duration;

pub use server::serve;
use tool::Tool;

pub const GUIDE: &str = include_str!("guide.md");

#[derive(clap::Args, Clone)]
pub struct Options {
    /// Who the agent is, in evidence, leases and the audit log [default: what its client calls itself]
    #[arg(long, value_name = "NAME")]
    pub name: Option<String>,
    /// The most tool calls. `--budget` bounds their time [default: 1h]
    #[arg(long, value_name = "N", default_value = "2000")]
    pub calls: NonZeroU32,
    /// How long a lease outlasts the agent's last call
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = crate::args::budget)]
    pub lease: Duration,
}

/// In the order of an agent's loop.
fn tools() -> Vec<Tool> {
    let tools =
        [targets::tools(), claim::tools(), search::tools(), snippet::tools(), propose::tools(), evidence::tools()];
    tools.into_iter().flatten().collect()
}

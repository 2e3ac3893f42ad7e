//! The `ecg` binary: commands, settings and terminal output. It holds no testing logic.

mod args;
mod base;
mod ci;
mod commands;
mod config;
mod corpus;
mod failure;
mod git;
mod history;
mod interrupt;
mod mcp;
mod model;
mod page;
mod parts;
mod serve;
mod served;
mod terminal;
mod workbench;

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    ecg_converge::context::command::play();
    let started = Instant::now();
    // SAFETY: no other thread has started.
    unsafe { model::take_key() };
    let args::Args { flags, command } = args::Args::parse();
    if flags.served {
        served::begin();
    }
    let exit = workbench::Context::new(flags, command.targets(), started)
        .and_then(|context| commands::dispatch(&context, command));
    let exit = exit.and_then(|exit| terminal::delivered().map(|()| exit)).unwrap_or_else(|failure| {
        served::failure(&failure);
        failure.text("error").eprint();
        failure.exit
    });
    ExitCode::from(exit as u8)
}

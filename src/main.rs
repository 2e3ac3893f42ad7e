//! The `ecg` binary: commands, settings and terminal output. It holds no testing logic.

mod args;
mod base;
mod ci;
mod circumstances;
mod commands;
mod config;
mod corpus;
mod examples;
mod failure;
mod git;
mod history;
mod interrupt;
mod markdown;
mod mcp;
mod model;
mod page;
mod parts;
mod serve;
mod served;
mod shard;
mod terminal;
mod turns;
mod workbench;

use std::process::ExitCode;
use std::time::Instant;

use clap::{CommandFactory, FromArgMatches};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Of every thread: room to walk the deepest source that is read. Only the part that is used takes memory.
const STACK: usize = 256 << 20;

fn main() -> ExitCode {
    ecg_converge::context::command::play();
    let started = Instant::now();
    // SAFETY: no other thread has started.
    unsafe {
        model::take_key();
        std::env::set_var("RUST_MIN_STACK", STACK.to_string());
    }
    // The first thread's stack is the system's to choose.
    std::thread::spawn(move || run(started)).join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn run(started: Instant) -> ExitCode {
    let typed = examples::attach(args::Args::command()).get_matches();
    let args::Args { flags, command } = args::Args::from_arg_matches(&typed).unwrap_or_else(|error| error.exit());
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

//! `guard check`: whether the guards still pass, and still kill what they killed.

use crate::args::GuardCheck;
use crate::failure::{Exit, Failure, Result};
use crate::workbench::Context;

pub fn check(context: &Context, asked: &GuardCheck) -> Result<Exit> {
    let lock = ecg_guard::Lock::read(&context.project)?;
    let base = asked.base.as_deref().unwrap_or("the lock");
    Err(Failure::new(Exit::Broken, format!("cannot yet check {} guards against {base}", lock.guards.len())))
}

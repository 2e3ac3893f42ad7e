//! Starts this executable again to play a supporting role.
//!
//! Some work needs a process with one thread, or one that outlives ecg. A fork of a threaded program can do
//! almost nothing safely, so we execute ourselves, and a constructor takes over before `main`. That works in every
//! binary that links this crate, tests included.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub(crate) const VARIABLE: &str = "ECG_SANDBOX_ROLE";
/// On Linux. It still works after an upgrade has replaced the file.
pub(crate) const EXECUTABLE: &str = "/proc/self/exe";

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = play;

extern "C" fn play() {
    let Ok(role) = std::env::var(VARIABLE) else { return };
    let status = match role.as_str() {
        crate::janitor::ROLE => crate::janitor::main(),
        #[cfg(target_os = "linux")]
        crate::local::keeper::ROLE => crate::local::keeper::main(),
        #[cfg(target_os = "linux")]
        crate::docker::launcher::ROLE => crate::docker::launcher::main(),
        _ => return,
    };
    exit(status)
}

/// Leaves without running exit handlers: their constructors may not have run.
pub(crate) fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// The command for a role, in a process group of its own so that Ctrl-C does not cut its clean-up short.
pub(crate) fn command(role: &str) -> io::Result<Command> {
    let program = if cfg!(target_os = "linux") { EXECUTABLE.into() } else { std::env::current_exe()? };
    let mut command = Command::new(program);
    command.arg0(format!("sandbox-{role}")).env(VARIABLE, role).process_group(0);
    Ok(command)
}

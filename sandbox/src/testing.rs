//! Gives tests the conditions of a locked-down machine, for real.

use crate::local::seccomp;

/// Runs `body` on a thread where the kernel refuses new namespaces, as it does in most CI containers.
///
/// Threads and programs that `body` starts inherit the ban, so it also serves tests that run the ecg binary.
pub fn without_namespaces<T: Send>(body: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        let thread = std::thread::Builder::new().name(name).spawn_scoped(scope, || {
            seccomp::forbid_namespaces().expect("the kernel takes seccomp filters");
            body()
        });
        thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

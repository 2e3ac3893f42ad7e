//! Measures what the sandbox costs: `cargo run -p ecg-sandbox --example costs -- /usr/bin/python3`.

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ecg_sandbox::{Choice, Command, Policy, Sandbox, Snapshot};

const WORKER: &str = r#"
import os, sys
while header := sys.stdin.buffer.read(4):
    frame = sys.stdin.buffer.read(int.from_bytes(header, "little"))
    if frame == b"fork":
        os.waitpid(os.fork() or os._exit(0), 0)
    sys.stdout.buffer.write(header + frame)
    sys.stdout.buffer.flush()
"#;

fn main() -> Result<(), Box<dyn Error>> {
    let python = PathBuf::from(std::env::args_os().nth(1).ok_or("name a Python interpreter")?).canonicalize()?;
    let project = tempfile::tempdir()?;
    let policy = Policy {
        readable: python.ancestors().nth(2).map(Into::into).into_iter().collect(),
        programs: vec![python],
        ..Policy::new(Arc::new(Snapshot::take(project.path(), &[])?))
    };
    measure(Choice::Docker, &policy)?;
    measure(Choice::Local, &policy)?;
    #[cfg(target_os = "linux")]
    ecg_sandbox::testing::without_namespaces(|| measure(Choice::Local, &policy).map_err(|error| error.to_string()))?;
    Ok(())
}

fn measure(choice: Choice, policy: &Policy) -> Result<(), Box<dyn Error>> {
    let args = ["-S", "-c", WORKER].map(String::from).into();
    let command = Command { program: policy.programs[0].clone(), args, ..Command::default() };
    let start = Instant::now();
    let sandbox = Sandbox::open(choice, policy.clone())?;
    let mut worker = sandbox.spawn(&command)?;
    println!("{}\n  open and first spawn {:.1?}", sandbox.describe(), start.elapsed());

    let start = Instant::now();
    let others = (0..7).map(|_| sandbox.spawn(&command)).collect::<Result<Vec<_>, _>>()?;
    println!("  each further spawn {:.1?}", start.elapsed() / others.len() as u32);

    for (name, frame, rounds) in [("empty", &b""[..], 5000), ("1 MiB", &[0; 1 << 20], 100), ("fork", b"fork", 1000)] {
        let start = Instant::now();
        for _ in 0..rounds {
            worker.send(frame)?;
            worker.receive(Duration::from_secs(10))?;
        }
        println!("  round trip, {name} {:.1?}", start.elapsed() / rounds);
    }

    let start = Instant::now();
    sandbox.shutdown();
    println!("  shutdown of 8 workers {:.1?}", start.elapsed());
    Ok(())
}

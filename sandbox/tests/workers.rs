//! Frames, deadlines and the ways that a worker ends, under every set-up.
#![cfg(target_os = "linux")]

mod common;

use std::time::Duration;

use common::*;
use ecg_sandbox::{Command, Limits, Policy, Sandbox, SandboxError, WorkerError};

under_every_set_up!(
    frames_arrive_whole_and_in_order,
    a_slow_answer_can_be_waited_for_again,
    sending_to_a_deaf_worker_times_out,
    an_oversized_frame_is_refused,
    an_ended_worker_says_why,
    endless_stderr_does_not_outlast_the_deadline,
    a_worker_outlives_its_thread_and_dies_whole_on_drop,
    shutdown_wakes_a_waiting_caller,
    arguments_stay_text,
);

const ECHO: &str = "while True: send(receive())";
const MOMENT: Duration = Duration::from_millis(200);

fn open(set_up: SetUp) -> Sandbox {
    set_up.open(Project::new().policy())
}

fn frames_arrive_whole_and_in_order(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut worker = start(&sandbox, ECHO);
    let frame = |size: usize| {
        let mut bytes = vec![0; size];
        blake3::Hasher::new().update(&size.to_le_bytes()).finalize_xof().fill(&mut bytes);
        bytes
    };
    // All are sent before any is received, which is more than the pipes hold. 16 and 17 are Docker's detach keys.
    let mut frames = [0, 1, 3, 4, 5, 65_532, 65_536, 5 << 20, 0, 3 << 20, 4 << 20].map(frame).to_vec();
    frames.extend([vec![16, 17, 16], vec![16]]);
    frames.iter().for_each(|frame| worker.send(frame).unwrap());
    for frame in frames {
        assert!(worker.receive(PATIENCE).unwrap() == frame, "a frame of {} bytes changed", frame.len());
    }
}

fn a_slow_answer_can_be_waited_for_again(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut worker = start(&sandbox, r"os.write(1, b'\x04\0\0\0ha'); receive(); os.write(1, b'lf')");
    assert!(matches!(worker.receive(MOMENT), Err(WorkerError::TimedOut)));
    worker.send(b"").unwrap();
    assert_eq!(hear(&mut worker), "half");
}

fn sending_to_a_deaf_worker_times_out(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut worker = start(&sandbox, "time.sleep(100)");
    assert!(matches!(worker.send_within(&vec![0; 32 << 20], MOMENT), Err(WorkerError::TimedOut)));
    assert!(matches!(worker.receive(PATIENCE), Err(WorkerError::Ended { .. })));
}

fn an_oversized_frame_is_refused(set_up: SetUp) {
    let sandbox =
        set_up.open(Policy { limits: Limits { output: 1000, ..Limits::default() }, ..Project::new().policy() });
    let mut worker = start(&sandbox, "send(bytes(1000)); send(bytes(1001))");
    assert_eq!(worker.receive(PATIENCE).unwrap().len(), 1000);
    assert!(matches!(worker.receive(PATIENCE), Err(WorkerError::Oversized { size: 1001, limit: 1000 })));
}

fn an_ended_worker_says_why(set_up: SetUp) {
    let sandbox = open(set_up);
    let last_words = |code: &str| {
        let mut worker = start(&sandbox, &format!("say('last')\n{code}"));
        assert_eq!(hear(&mut worker), "last");
        let Err(WorkerError::Ended { stderr }) = worker.receive(PATIENCE) else { panic!("{code} did not end") };
        assert!(matches!(worker.send(b"more"), Err(WorkerError::Ended { .. })));
        stderr
    };
    assert_eq!(last_words("os.abort()"), "killed by signal 6");
    assert_eq!(last_words("os.fork() or time.sleep(100)\nos._exit(3)"), "exit status 3");
    let flood = last_words("sys.exit('x' * 5_000_000 + 'the end')");
    assert!(flood.ends_with("xthe end\nexit status 1") && flood.len() < 10_000, "{} bytes", flood.len());
}

fn endless_stderr_does_not_outlast_the_deadline(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut worker = start(&sandbox, "say()\nwhile True: os.write(2, bytes(65536))");
    hear(&mut worker);
    assert!(matches!(worker.receive(MOMENT), Err(WorkerError::TimedOut)));
}

fn a_worker_outlives_its_thread_and_dies_whole_on_drop(set_up: SetUp) {
    let sandbox = open(set_up);
    let root = sandbox.policy().snapshot.root().to_str().unwrap();
    let code = format!("{DAEMON}\n{ECHO}");
    let mut worker = std::thread::scope(|scope| scope.spawn(|| start(&sandbox, &code)).join().unwrap());
    worker.send(b"alive").unwrap();
    assert_eq!(hear(&mut worker), "alive");
    assert!(processes_with(root) >= 2);
    drop(worker);
    eventually("the tree is gone", || processes_with(root) == 0);
}

fn shutdown_wakes_a_waiting_caller(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut worker = start(&sandbox, "say()\nwhile True: pass");
    hear(&mut worker);
    let waiting = std::thread::spawn(move || worker.receive(PATIENCE));
    sandbox.shutdown();
    assert_eq!(processes_with(sandbox.policy().snapshot.root().to_str().unwrap()), 0);
    assert!(matches!(waiting.join().unwrap(), Err(WorkerError::Ended { .. })));
    assert!(matches!(sandbox.spawn(&python(&sandbox, "")), Err(SandboxError::ShutDown)));
}

fn arguments_stay_text(set_up: SetUp) {
    let sandbox = open(set_up);
    let mut command = python(&sandbox, "say(sys.argv[2:])");
    command.args.extend(["", "$HOME `x` \"é\"\n"].map(String::from));
    assert_eq!(hear(&mut sandbox.spawn(&command).unwrap()), r#"['', '$HOME `x` "é"\n']"#);
    let command = Command { variables: [("A=B".into(), String::new())].into(), ..command };
    assert!(matches!(sandbox.spawn(&command), Err(SandboxError::BadVariable(_))));
}

//! What a service that does not start tells its user, and leaves behind.

use crate::harness::{Project, SetUp};

fn a_service_that_is_never_ready_shows_its_log_and_leaves_nothing(set_up: SetUp) {
    let settings = r#"(services: [
        (name: "app", command: ["python3", "app.py", "{port}"], ready_seconds: 1, openapi: "/openapi.json"),
    ])"#;
    let app = "import os, time\nprint('loading')\nif os.fork():\n    print('waiting for a licence')\ntime.sleep(999)\n";
    let project = Project::with(&[("ecg.ron", settings), ("app.py", app)]).under(set_up);
    // The mark goes into the command line of each of the service's processes.
    let mark = project.beside("mark").display().to_string();
    project.edit("ecg.ron", r#""{port}"]"#, &format!(r#""{{port}}", "{mark}"]"#));

    let output = project.ecg("run --cases 5").exits(2);
    output.says(if set_up == SetUp::Landlock { "need a private network" } else { "| loading | waiting for a licence" });

    let processes = std::fs::read_dir("/proc").unwrap().flatten();
    let mut commands = processes.filter_map(|process| std::fs::read_to_string(process.path().join("cmdline")).ok());
    assert_eq!(commands.find(|command| command.contains(&mark)), None);
    assert_eq!((project.containers(), project.leftovers()), (0, Vec::new()));
}

under_every_set_up!(a_service_that_is_never_ready_shows_its_log_and_leaves_nothing);

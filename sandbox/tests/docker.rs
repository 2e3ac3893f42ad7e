//! What only the Docker enforcer has: contexts, images, and engines that cannot see our files.
#![cfg(target_os = "linux")]

mod common;

use std::process;

use common::*;
use ecg_sandbox::{Choice, Command, Policy, Sandbox};

#[test]
fn the_engine_keeps_no_log_of_a_worker() {
    let sandbox = SetUp::Docker.open(Project::new().policy());
    let _worker = start(&sandbox, "receive()");
    let id = listed("ps", sandbox.policy().snapshot.root());
    assert_eq!(docker(&["inspect", "--format", "{{.HostConfig.LogConfig.Type}}", &id]), "none");
}

#[test]
fn a_worker_is_a_named_user_at_home_in_its_scratch_folder() {
    let code = "import pwd; user = pwd.getpwuid(os.getuid()); say(user.pw_uid != 0, user.pw_name, user.pw_dir)";
    assert_eq!(ask(&SetUp::Docker.open(Project::new().policy()), code), "True ecg /scratch");
}

#[test]
fn the_current_context_names_the_engine() {
    if is_child() {
        return println!("{}", SetUp::Docker.open(Project::new().policy()).describe());
    }
    let config = Project::with(&[]);
    std::os::unix::fs::symlink(engine_host().trim_start_matches("unix://"), config.join("other.sock")).unwrap();
    let host = format!("unix://{}", config.join("other.sock").display());
    let configured = |mut command: process::Command| {
        command.env("DOCKER_CONFIG", config.path()).env_remove("DOCKER_HOST").env_remove("DOCKER_CONTEXT");
        command
    };
    let client = || configured(process::Command::new("docker"));
    output_of(client().args(["context", "create", "other", "--docker", &format!("host={host}")]));
    output_of(client().args(["context", "use", "other"]));
    assert!(passes(&mut configured(again(this_binary()))).contains(&format!("docker ({host})")));
}

/// Runs the current test again with a temp folder that only it can see.
fn again_out_of_the_engines_sight(variables: &[(&str, &str)]) {
    let temp = Project::with(&[]);
    let mut unshare = process::Command::new("unshare");
    unshare.args(["--map-root-user", "--mount", "sh", "-c", r#"mount -t tmpfs none "$TMPDIR" && exec "$@""#, "sh"]);
    unshare.arg(std::env::current_exe().unwrap()).env("TMPDIR", temp.path()).envs(variables.iter().copied());
    passes(&mut again(unshare));
}

#[test]
fn what_the_engine_cannot_mount_is_copied_in() {
    if !is_child() {
        return again_out_of_the_engines_sight(&[]);
    }
    let project = Project::new();
    let (mut policy, data) = (project.policy(), Project::with(&[("table.txt", "data")]));
    assert_eq!(ask(&SetUp::Docker.open(policy.clone()), "say(os.listdir(sys.argv[1]))"), "['app.txt']");
    policy.readable.push(data.path().into());
    let sandbox = SetUp::Docker.open(policy);
    assert_eq!(ask(&sandbox, &format!("say(open({:?}).read())", data.join("table.txt"))), "data");
    let root = sandbox.policy().snapshot.root().to_owned();
    let code = "path = sys.argv[1] + '/app.txt'; say(open(path).read(), attempt(open, path, 'w'))";
    assert_eq!(ask(&sandbox, code), "source refused");
    assert_eq!(ask(&sandbox, "say(socket.gethostbyname('localhost'))"), "127.0.0.1");
    assert_ne!(listed("images", &root), "");
    drop(sandbox);
    assert_eq!(listed("images", &root), "");
}

#[test]
fn a_folder_that_only_its_owner_can_read_is_readable() {
    let data = Project::with(&[("table.txt", "data")]);
    std::fs::set_permissions(data.path(), std::os::unix::fs::PermissionsExt::from_mode(0o700)).unwrap();
    let policy =
        Policy { readable: vec![data.path().into()], programs: vec!["/bin/sh".into()], ..Project::new().policy() };
    let script = r#"read -r text < "$0"; echo "$text" >&2"#;
    let args = vec!["-c".into(), script.into(), data.join("table.txt").display().to_string()];
    let sandbox = SetUp::Docker.open(policy);
    let mut worker = sandbox.spawn(&Command { program: "/bin/sh".into(), args, ..Command::default() }).unwrap();
    assert_eq!(worker.receive(PATIENCE).unwrap_err().to_string(), "the worker ended: data\nexit status 0");
}

#[test]
fn an_image_brings_its_own_system_and_keeps_the_policy() {
    if is_child() {
        return check_image(std::env::var("IMAGE").unwrap());
    }
    let image = format!("ecg-test-shell:{}", process::id());
    let import = r#"
        programs="/bin/sh /bin/ls /usr/bin/env"
        tar -ch --hard-dereference $programs $(ldd $programs | grep -o '/[^ ]*\.so[^ ]*' | sort -u) |
            docker import -c 'ENV BAKED=in' -c 'ENTRYPOINT ["/bin/ls"]' -c 'CMD ["extra"]' -c 'VOLUME /data' - "$0""#;
    output_of(process::Command::new("sh").args(["-c", import, &image]));
    check_image(image.clone());
    again_out_of_the_engines_sight(&[("IMAGE", &image)]);
    let derived = docker(&["images", "-q", "--filter", &format!("since={image}"), "--filter", "label=ecg.run="]);
    let is_ours = |id: &&str| docker(&["inspect", "--format", "{{.Config.Env}}", id]).contains("BAKED");
    let derived: Vec<_> = derived.lines().filter(is_ours).collect();
    assert!(!derived.is_empty(), "the restricted image is cached");
    docker(&[&["rmi", "--force", &image], &derived[..]].concat());
}

fn check_image(image: String) {
    let data = Project::with(&[("table.txt", "data")]);
    let (programs, readable) = (vec!["/bin/sh".into(), "env".into()], vec![data.path().into()]);
    let policy = Policy { image: Some(image), programs, readable, ..Project::new().policy() };
    assert!(Sandbox::open(Choice::Local, policy.clone()).is_err());
    let sandbox = SetUp::Docker.open(policy);
    let script = r#"
        exec >&2
        read -r source < "$0/app.txt"; read -r data < "$1/table.txt"; read -r user < /etc/passwd
        echo "$source $data ${user%%:*} ${BAKED-unset} $#"
        /bin/ls 2>/dev/null || echo "no ls"
        /usr/bin/env > /dev/null && echo "env"
        (: > /data/file) 2>/dev/null || echo "no volume"
        [ -e /usr/share ] || echo "no host""#;
    let [root, data] = [sandbox.policy().snapshot.root(), data.path()].map(|path| path.display().to_string());
    let args = vec!["-c".into(), script.into(), root, data];
    let mut worker = sandbox.spawn(&Command { program: "/bin/sh".into(), args, ..Command::default() }).unwrap();
    assert_eq!(
        worker.receive(PATIENCE).unwrap_err().to_string(),
        "the worker ended: source data ecg unset 1\nno ls\nenv\nno volume\nno host\nexit status 0"
    );
}

//! JavaScript that misbehaves costs only its own target, under every enforcer.

use crate::harness::{Project, SetUp};

const SOURCE: &str = r#"
const fs = require("node:fs");
new MessageChannel().port1.onmessage = () => {};

exports.exits = () => process.exit(7);
exports.serves = () => require("node:http").createServer().listen(0);
exports.asks = () => fs.readFileSync(0, "utf8");
exports.eats = () => {
  const held = [];
  for (;;) held.push(Buffer.alloc(1e7, 1));
};
exports.prints = () => fs.writeSync(1, "not a frame");
/** @param {number} n */
exports.double = async (n) => 2 * n;
"#;

under_every_set_up!(a_function_that_misbehaves_costs_only_itself);

fn a_function_that_misbehaves_costs_only_itself(set_up: SetUp) {
    let caps = "(sandbox: (limits: (memory_mb: 300)))";
    let project = Project::with(&[("package.json", "{}"), ("mixed.js", SOURCE), ("ecg.ron", caps)]).under(set_up);
    let run = project.ecg("run --cases 3 --jobs 1 --json");
    assert!(matches!(run.status, Some(0 | 1)), "{}", run.stderr);
    for name in ["double", "prints"] {
        assert_ne!(run.target(&format!("mixed.js:{name}"))["pins"], 0, "{name}");
    }
    for name in ["exits", "serves", "asks", "eats"] {
        let target = run.target(&format!("mixed.js:{name}"));
        assert!(target["pins"] == 0 && target["reason"].is_string(), "{target}");
    }
}

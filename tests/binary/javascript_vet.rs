//! `ecg vet` under real Jest, Vitest and node:test.

use std::collections::BTreeMap;

use crate::harness::{Project, SetUp, text};

const FEES: &str = r#"
const LIMIT = 1000;

function fee(cents) {
  if (cents < 0) throw new RangeError("cents must not be negative");
  return Math.floor((cents * (cents >= LIMIT ? 2 : 5)) / 100);
}

function digits(cents) {
  let count = 0;
  for (let rest = cents; rest >= 1; rest /= 10) count += 1;
  return count;
}
"#;

const TESTS: &str = r#"
let visits = 0;

describe("fee", () => {
  test("good", () => {
    assert.equal(fee(200), 10);
    assert.equal(fee(1000), 20);
    assert.equal(fee(999), 49);
  });
  test("bound", () => assert.throws(() => fee(-1), /cents must not be negative/));
  test("empty", () => {
    fee(300)
    assert.ok(true)
  });
  const noCrash = (action) => void action();
  test("guard", () => noCrash(() => fee(300)));
});

describe("world", () => {
  let ready;
  beforeEach(() => void (ready = 100));
  test("loop", async () => assert.equal(digits(await ready), 3));
  test("zone", () => assert.equal(new Date(0).getTimezoneOffset(), 0));
  test("first", () => assert.equal(digits(++visits), 1));
  test("second", () => assert.equal(visits, 1));
});
"#;

fn vets(set_up: SetUp, files: &[(&str, &str)], tests: &str, [head, foot]: [&str; 2]) {
    let project = Project::with(files).with_node().under(set_up);
    project.write("src/fees.js", &format!("{FEES}{foot}"));
    project.write("test/fees.test.js", &format!("{head}{TESTS}{tests}"));
    project.write("test/broken.test.js", "throw new Error('no such fixture');");
    let before = project.files("");
    let output = project.ecg("vet --json --cases 1 --jobs 2").exits(1).says(set_up.name());
    let report = output.json();
    let entries = report["tests"].as_array().unwrap().iter();
    let verdicts: BTreeMap<_, _> =
        entries.map(|it| (text(&it["test"]), (text(&it["verdict"]), it["cause"].to_string()))).collect();
    for (title, verdict, cause) in [
        ("fee > good", "keep", ""),
        ("fee > bound", "over-bound", ""),
        ("fee > empty", "asserts-nothing", ""),
        ("fee > guard", "keep", "kills"),
        ("world > loop", "keep", ""),
        ("world > zone", "flaky", "time zone"),
        ("world > second", "flaky", "needs test/fees.test.js::world > first"),
        ("own", "keep", ""),
    ] {
        let found = verdicts.get(&*format!("test/fees.test.js::{title}"));
        assert!(found.is_some_and(|it| it.0 == verdict && it.1.contains(cause)), "{title}: {verdicts:#?}");
    }
    assert!(output.stdout.contains("no such fixture"), "{}", output.stdout);
    // One acts on import, and one never ends.
    for line in [2, 11] {
        let mutants = report["mutants"]["list"].as_array().unwrap();
        let is_killed = |it: &serde_json::Value| it["line"] == line && it["status"] == "killed";
        assert!(mutants.iter().any(is_killed), "{mutants:#?}");
    }
    let mut after = project.files("");
    after.retain(|path, _| !path.starts_with(".ecg"));
    assert_eq!(before, after);
}

const IMPORTS: &str = "import assert from 'node:assert/strict'; import { fee, digits } from '../src/fees.js';";

#[test]
fn jest_runs_with_its_config_and_without_its_coverage_threshold() {
    let config = r#"{"jest": {"setupFiles": ["./test/setup.js"], "collectCoverage": true, "coverageThreshold": {"global": {"lines": 100}}}}"#;
    vets(
        SetUp::Namespaces,
        &[("package.json", config), ("test/setup.js", "globalThis.FREE = 0;")],
        "test('own', () => expect(fee(FREE)).toMatchInlineSnapshot(`0`));",
        [
            "const assert = require('node:assert/strict'); const { fee, digits } = require('../src/fees.js');",
            "module.exports = { fee, digits };",
        ],
    );
}

#[test]
fn vitest_can_write_beside_its_config_in_docker() {
    let config = "export default { test: { globals: true, watch: true }, define: { FREE: '0' } };";
    vets(
        SetUp::Docker,
        &[("package.json", r#"{"type": "module", "scripts": {"test": "vitest"}}"#), ("vitest.config.ts", config)],
        "test('own', () => expect(fee(FREE)).toMatchInlineSnapshot(`0`));",
        [IMPORTS, "export { fee, digits };"],
    );
}

#[test]
fn node_test_needs_no_namespaces() {
    ecg_sandbox::testing::without_namespaces(|| {
        vets(
            SetUp::Landlock,
            &[("package.json", r#"{"type": "module", "scripts": {"test": "node --test"}}"#)],
            "test('own', (t) => t.test('inner', () => assert.equal(fee(0), 0)));",
            [
                &format!("import {{ beforeEach, describe, test }} from 'node:test'; {IMPORTS}"),
                "export { fee, digits };",
            ],
        );
    });
}

#[test]
fn under_ts_jest_code_that_needs_the_whole_program_does_not_fail() {
    let test = "import { fee } from './fee'; declare const test: any, expect: any;
test('flat', () => expect(fee()).toBe(3));";
    let project = Project::with(&[
        ("package.json", r#"{"jest": {"preset": "ts-jest"}}"#),
        ("tsconfig.json", r#"{"compilerOptions": {"lib": ["es5"], "types": []}}"#),
        ("rates.d.ts", "declare const enum Rate { Flat = 3 }"),
        ("fee.ts", "/// <reference path='./rates.d.ts' />\nexport function fee(): number {\n  return Rate.Flat;\n}\n"),
        ("fee.test.ts", test),
    ])
    .with_node();
    let guard =
        "version 1\nguard fee.test.ts::flat pin-00000000 fee.ts:fee reviewed=no print=00000000 claims=0 seal=0.0.0.0\n";
    project.write("ecg.lock", guard);
    let report = project.ecg("inject fee.ts:3 --with return(Rate.Flat+1); --json").exits(0).json();
    assert_eq!(report["guards"][0]["status"], "turned-red", "{report:#}");
}

#[test]
fn under_node_test_a_rejection_that_outlives_its_test_fails_that_test() {
    let tests = "const { test } = require('node:test');
test('late', () => void setImmediate(() => Promise.reject(new Error('too late'))));
test('next', () => new Promise((resolve) => setTimeout(resolve, 5)));";
    let files = [("package.json", r#"{"scripts": {"test": "node --test"}}"#), ("one.js", "exports.one = () => 1;")];
    let project = Project::with(&files).with_node();
    project.write("one.test.js", tests);
    let report = project.ecg("vet --json --cases 1").exits(1).json();
    let tests = report["tests"].as_array().unwrap().iter();
    let failing: Vec<_> = tests.filter(|it| it["verdict"] == "fails").map(|it| text(&it["test"])).collect();
    assert_eq!(failing, ["one.test.js::late"], "{report:#}");
}

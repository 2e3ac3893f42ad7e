//! Guards under real Jest, Vitest and node:test: written, green outside the sandbox, defended and kept in step.

use std::process::Command;

use crate::harness::{Output, Project, SetUp};

const KIT: &str = include_str!("fixtures/javascript_guards/kit.js");
const ORDERS: &str = include_str!("fixtures/javascript_guards/orders.ts");
const GUARDS: &str = "tests/guard/kit.guard.test.js";

const JEST: (&str, &str) = (r#"{"jest": {}}"#, "node_modules/jest/bin/jest.js --no-cache");
const VITEST: (&str, &str) =
    (r#"{"type": "module", "devDependencies": {"vitest": "3"}}"#, "node_modules/vitest/vitest.mjs run --no-cache");
const NODE: (&str, &str) = (r#"{"type": "module"}"#, "--test tests/guard");

fn promoted(files: &[(&str, &str)], set_up: SetUp) -> Project {
    let project = Project::with(files).with_node().under(set_up);
    project.ecg("run --cases 150").exits(1);
    project.ecg("promote --all").exits(0);
    std::os::unix::fs::symlink(project.environment.join("node_modules"), project.root().join("node_modules")).unwrap();
    project
}

/// Outside any sandbox.
fn node(project: &Project, arguments: &str) -> Output {
    Output::of(Command::new("node").args(arguments.split(' ')).current_dir(project.root()))
}

fn guards_live_with((manifest, runner): (&str, &str), kit: &str, set_up: SetUp) {
    let project = promoted(&[("package.json", manifest), ("src/kit.js", kit)], set_up);
    let guards = project.read(GUARDS);
    for title in [
        "withTax returns object",
        "initial avoids TypeError",
        "pad finishes",
        "snapshot returns object",
        "bare returns object",
        "greetLater returns",
        "whenReady settles",
        "notify leaves no error unhandled",
        "mark leaves prototypes alone",
        "region returns nowhere",
        "Counter.add",
        "failLater returns",
    ] {
        assert!(guards.contains(&format!("\"{title}")), "no test `{title}` in:\n{guards}");
    }
    node(&project, runner).exits(0);
    project.ecg("guard check").exits(0);

    // Each of these waits for its limit in every run that follows.
    for target in ["pad", "whenReady", "notify"] {
        project
            .ecg(&format!("guard retire {} --why slow", project.id("bug", &format!("src/kit.js:{target}"))))
            .exits(0);
    }

    // A change of behaviour, a fix that throws an error of the crash's class on purpose, and a target that goes.
    project.edit("src/kit.js", "1.19", "1.2");
    project.edit("src/kit.js", "return name[0]", "if (!name) throw new TypeError(\"no name\");\n  return name[0]");
    project.edit("src/kit.js", "region", "area");
    node(&project, runner).exits(1);
    project.ecg("guard check").exits(1);
    project.ecg("guard sync --accept").exits(0).says("fixed").says("retired");
    let synced = project.read(GUARDS);
    assert!(!synced.contains("region()") && !synced.contains("withVariables"), "{synced}");
    node(&project, runner).exits(0);
    project.ecg("guard check").exits(0);
}

#[test]
fn guards_live_with_jest() {
    let names = KIT
        .lines()
        .filter_map(|line| line.strip_prefix("export ")?.split(['(', '{']).next()?.trim().rsplit(' ').next());
    let kit =
        format!("{}\nmodule.exports = {{ {} }};\n", KIT.replace("export ", ""), names.collect::<Vec<_>>().join(", "));
    guards_live_with(JEST, &kit, SetUp::Namespaces);
}

#[test]
fn guards_live_with_vitest() {
    guards_live_with(VITEST, KIT, SetUp::Namespaces);
}

#[test]
fn guards_live_with_node() {
    guards_live_with(NODE, KIT, SetUp::Namespaces);
}

#[test]
fn each_runner_tries_guards_in_docker() {
    for ((manifest, runner), export) in
        [(JEST, "exports.first ="), (VITEST, "export const first ="), (NODE, "export const first =")]
    {
        let source = format!("/** @param {{string}} name */\n{export} (name) => name[0].trim();\n");
        let project = promoted(&[("package.json", manifest), ("src/kit.js", &source)], SetUp::Docker);
        assert!(project.read(GUARDS).contains("first avoids TypeError"));
        node(&project, runner).exits(0);
    }
}

#[test]
fn guards_pin_no_private_state_and_seed_chance() {
    let source = "export class Order {
  private lines: string[] = [];
  /** @internal */ edits = 0;
  size = 0;
  constructor(protected readonly owner: string) {}
  add(sku: string): this {
    this.size = this.lines.push(this.owner + sku);
    this.edits++;
    return this;
  }
}
export const roll = (bonus: number): number => Math.floor(Math.random() * 6) + bonus;

export const width = ({ keys }: { keys: string[] }): number => keys[0].length;
";
    let project = promoted(&[("package.json", VITEST.0), ("src/order.ts", source)], SetUp::Namespaces);
    let guards = project.read("tests/guard/order.guard.test.ts");
    assert!([".size", "seededRandom", "width avoids TypeError"].iter().all(|it| guards.contains(it)), "{guards}");
    assert!(![".lines", ".edits", ".owner"].iter().any(|it| guards.contains(it)), "{guards}");
    node(&project, VITEST.1).exits(0);
}

#[test]
fn no_pin_touches_the_users_own_files() {
    let source = r#"const [fs, os, path] = [require("fs"), require("os"), require("path")];
const remove = (folder) => (fs.rmSync(folder, { recursive: true, force: true }), 1);
const OUT = path.resolve("out");
exports.clearOut = () => remove(OUT);
exports.clearHome = () => remove(path.join(os.homedir(), ".kit"));
exports.clearStage = () => remove(path.join(os.tmpdir(), "kit"));
exports.clearAll = () => fs.readdirSync(os.tmpdir()).map((name) => remove(path.join(os.tmpdir(), name)));
exports.tidy = () => remove(fs.mkdtempSync(path.join(os.tmpdir(), "kit-"))) + remove("out");
"#;
    let project = Project::with(&[("package.json", JEST.0), ("src/kit.js", source)]).with_node();
    project.ecg("run --cases 20").exits(0).says("1 pin");
    project.id("pin", "src/kit.js:tidy");
}

#[test]
fn the_example_gives_its_four_faults_and_guards_for_them() {
    let example = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/ts-cart");
    let paths = ["package.json", "tsconfig.json", "src/cart.ts", "src/settings.ts", "src/stock.ts"];
    let texts = paths.map(|path| std::fs::read_to_string(example.join(path)).unwrap());
    let files: Vec<_> = paths.into_iter().zip(texts.iter().map(String::as_str)).collect();
    let project = Project::with(&files).with_node();
    project.ecg("run --cases 3000").exits(1).says("4 open bugs");
    for target in ["cart.ts:dearest", "cart.ts:greeting", "settings.ts:applyChoices", "stock.ts:reserve"] {
        project.id("bug", &format!("src/{target}"));
    }
    std::os::unix::fs::symlink(project.environment.join("node_modules"), project.root().join("node_modules")).unwrap();
    for (flags, status) in [("", 0), (" --failing --kind bug", 1)] {
        project.ecg(&format!("promote --all{flags}")).exits(0);
        let tests = node(&project, &format!("{} --reporter=json", VITEST.1));
        tests.exits(status).says(&format!("\"numFailedTests\":{},", 4 * status));
        std::fs::remove_dir_all(project.root().join("tests")).unwrap();
        std::fs::remove_file(project.root().join("ecg.lock")).unwrap();
    }
}

#[test]
fn typescript_guards_pass_a_strict_compiler_and_keep_edits() {
    const FILE: &str = "tests/guard/orders.guard.test.ts";
    let project = Project::with(&[("package.json", VITEST.0), ("src/orders.ts", ORDERS)]).with_node();
    project.ecg("run --cases 150").exits(1);
    project.ecg("promote --all --kind pin").exits(0);
    let own = "\ntest(\"a person's own\", () => expect(units([])).toBe(0));\n";
    project.write(FILE, &(project.read(FILE) + own));
    project.ecg("promote --all").exits(0);
    let guards = project.read(FILE);
    assert!(guards.contains(own) && guards.contains("test.fails(\"firstSku avoids TypeError"), "{guards}");

    std::os::unix::fs::symlink(project.environment.join("node_modules"), project.root().join("node_modules")).unwrap();
    let settings = "--strict --noEmit --skipLibCheck --target es2022 --moduleResolution bundler --types node";
    node(&project, &format!("node_modules/typescript/bin/tsc {settings} {FILE}")).exits(0);
    node(&project, VITEST.1).exits(0);

    project.ecg(&format!("guard retire {} --why unwanted", project.id("bug", "src/orders.ts:firstSku"))).exits(0);
    let left = project.read(FILE);
    assert!(left.contains(own) && !left.contains("noCrash"), "{left}");
}

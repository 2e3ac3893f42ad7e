//! How JavaScript projects are laid out, installed and compiled.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::harness::{Output, Project, SetUp, text};

under_every_set_up!(a_package_of_a_workspace_reaches_its_siblings_and_the_files_above_it);

const EXPLORE: &str = "explore --cases 30 --jobs 1 --json";
const TWICE: &str = "/** @param {number} n */\nexports.twice = (n) => n * 2;\n";

/// One that finds its own node_modules.
fn project(files: &[(&str, &str)]) -> Project {
    let mut project = Project::with(files);
    project.environment = project.beside("none");
    project
}

pub fn install(folder: &Path, name: &str, version: &str, code: &str) {
    fs::create_dir_all(folder).unwrap();
    fs::write(folder.join("package.json"), json!({ "name": name, "version": version }).to_string()).unwrap();
    fs::write(folder.join("index.js"), code).unwrap();
}

/// `status target` for each target, sorted.
fn statuses(output: &Output) -> Vec<String> {
    let line = |it: &serde_json::Value| format!("{} {}", text(&it["status"]), text(&it["target"]));
    let mut all: Vec<_> = output.json()["targets"].as_array().unwrap().iter().map(line).collect();
    all.sort();
    all
}

#[track_caller]
fn assert_explored(output: &Output, targets: &[&str]) {
    let expected: Vec<_> = targets.iter().map(|target| format!("explored {target}")).collect();
    assert_eq!(statuses(output), expected, "{}", output.stdout);
}

fn changes(project: &Project) -> Vec<String> {
    let confirmed = project.evidence().into_iter().filter(|it| it["kind"] == "change" && it["verdict"] == "confirmed");
    let mut targets: Vec<_> = confirmed.map(|it| text(&it["target"]).to_owned()).collect();
    targets.dedup();
    targets
}

fn a_package_of_a_workspace_reaches_its_siblings_and_the_files_above_it(set_up: SetUp) {
    let cart = "const { rate } = require('@shop/tax');\nconst { twice } = require('twice');\n\
        const fee = Number(require('fs').readFileSync(`${__dirname}/../../fee.txt`, 'utf8'));\n\
        /** @param {boolean} isGift */\nexports.total = (isGift) => (isGift ? 0 : twice(rate()) + fee);\n";
    let project = project(&[
        ("package.json", r#"{"workspaces": ["packages/*"]}"#),
        (".gitignore", "node_modules\n"),
        ("fee.txt", "3"),
        ("packages/cart/package.json", r#"{"name": "@shop/cart", "dependencies": {"@shop/tax": "*"}}"#),
        ("packages/cart/index.js", cart),
        ("packages/tax/package.json", r#"{"name": "@shop/tax"}"#),
        ("packages/tax/index.js", "exports.rate = () => 20;\n"),
    ])
    .under(set_up);
    // As pnpm has it: a link to a store at the top, and one to the sibling.
    let own = project.root().join("packages/cart/node_modules");
    install(&project.root().join("node_modules/.pnpm/twice@1/node_modules/twice"), "twice", "1.0.0", TWICE);
    fs::create_dir_all(own.join("@shop")).unwrap();
    symlink("../../../node_modules/.pnpm/twice@1/node_modules/twice", own.join("twice")).unwrap();
    symlink("../../../tax", own.join("@shop/tax")).unwrap();
    assert_explored(&project.ecg(&format!("-C packages/cart {EXPLORE}")).exits(0), &["index.js:total"]);

    project.git("init -q");
    project.git("add .");
    project.git("-c user.name=a -c user.email=a@example.com commit -qm first");
    project.edit("packages/tax/index.js", "20", "21");
    project.ecg("diff packages/cart/index.js --base HEAD --cases 30 --jobs 1").exits(1);
    assert_eq!(changes(&project), ["packages/cart/index.js:total"]);
}

#[test]
fn plug_and_play_needs_no_node_modules_and_no_install() {
    let root = json!({ "packageLocation": "./", "packageDependencies": [["twice", "npm:1.0.0"]] });
    let twice = json!({ "packageLocation": "./.yarn/cache/twice.zip/node_modules/twice/", "packageDependencies": [] });
    let state = json!({
        "dependencyTreeRoots": [{ "name": "app", "reference": "workspace:." }],
        "enableTopLevelFallback": true, "ignorePatternData": null, "fallbackExclusionList": [], "fallbackPool": [],
        "packageRegistryData": [[null, [[null, root]]], ["app", [["workspace:.", root]]], ["twice", [["npm:1.0.0", twice]]]],
    });
    let project = project(&[
        ("package.json", r#"{"name": "app", "dependencies": {"twice": "1"}}"#),
        (".pnp.cjs", &format!("const RAW_RUNTIME_STATE =\n'{state}';\nthrow new Error('this is never run');\n")),
        (".yarn/cache/.gitignore", ""),
        ("index.js", "const four = require('twice').twice(2);\nexports.four = () => four;\n"),
    ]);
    install(&project.beside("node_modules/twice"), "twice", "1.0.0", TWICE);
    let mut zip = Command::new("python3");
    zip.args(["-m", "zipfile", "-c", "project/.yarn/cache/twice.zip", "node_modules"]).current_dir(project.beside(""));
    Output::of(&mut zip).exits(0);
    fs::remove_dir_all(project.beside("node_modules")).unwrap();

    assert_explored(&project.ecg(EXPLORE).exits(0), &["index.js:four"]);
    let doctor = project.ecg("doctor").exits(0).says("1 (from Yarn Plug'n'Play)");
    assert!(!doctor.stdout.contains("not installed"), "{}", doctor.stdout);
}

#[test]
fn typescript_needs_no_build_and_keeps_its_decorators_metadata_and_lines() {
    let settings = r##"{ // with comments
        "compilerOptions": { "experimentalDecorators": true, "emitDecoratorMetadata": true, "target": "ES2021",
        "jsx": "react", "jsxFactory": "h", "paths": { "#app/*": ["./src/*"] } } }"##;
    let meta = "export const seen: Record<string, unknown> = {};\n\
        (Reflect as any).metadata = (key: string, value: unknown) => () => void (seen[key] = value);\n";
    let till = "import { seen } from './meta.js';\nimport { Size } from '#app/size';\n\n\
        const service = (_: unknown) => {};\nnamespace Fees { export const flat = 2; }\n\n\
        @service\nclass Till {\n  unset?: number;\n  constructor(public name: string, public size: Size) {}\n}\n\
        const [first] = seen['design:paramtypes'] as unknown[];\n\
        if (first !== String || Object.keys(new Till('a', Size.Large)).length !== Fees.flat) throw new Error('miscompiled');\n\n\
        export function initial(names: string[]): string {\n  return names[0].charAt(0);\n}\n";
    let view = "const h = (tag: string) => tag;\nexport const tag = (): string => <b />;\n";
    let project = project(&[
        ("package.json", r#"{"name": "till", "main": "dist/till.js"}"#),
        ("tsconfig.json", settings),
        ("src/meta.ts", meta),
        ("src/size.ts", "export enum Size { Small, Large }\n"),
        ("src/till.ts", till),
        ("src/view.tsx", view),
    ]);
    let run = project.ecg("run src/till.ts src/view.tsx --cases 100 --jobs 1 --json").exits(1);
    assert_explored(&run, &["src/till.ts:initial", "src/view.tsx:tag"]);
    project.ecg(&format!("show {}", project.id("bug", "src/till.ts:initial"))).says("src/till.ts:16");
    project.ecg("doctor").exits(0).says("entry points src/till.ts");
}

#[test]
fn stylesheets_and_the_aliases_of_jest_and_vite_are_followed() {
    let price = "import './page.css';\nimport styles from './price.module.scss';\nimport logo from './logo.svg';\n\
        import { twice } from '~/lib/twice';\nimport { twice as again } from '@lib/twice';\n\
        const label = `${styles.big.trim()} ${logo.trim()} ${twice(again(1))}`;\nexport const price = () => label;\n";
    let vite = "import { fileURLToPath } from 'node:url';\n\
        export default { resolve: { alias: { '~': fileURLToPath(new URL('./src', import.meta.url)) } } };\n";
    let project = project(&[
        ("package.json", r#"{"jest": {"moduleNameMapper": {"^@lib/(.*)$": "<rootDir>/src/lib/$1"}}}"#),
        ("vite.config.mjs", vite),
        ("src/page.css", "b { color: red }\n"),
        ("src/lib/twice.js", TWICE),
        ("src/price.js", price),
    ]);
    assert_explored(&project.ecg(&format!("{EXPLORE} src/price.js")).exits(0), &["src/price.js:price"]);
}

#[test]
fn only_source_is_selected_and_bad_input_costs_its_own_target() {
    let project = project(&[
        ("package.json", r#"{"name": "app", "dependencies": {"left-out": "1"}}"#),
        ("pnpm-lock.yaml", ""),
        (".nvmrc", "v22\n"),
        (".gitignore", "lib\n"),
        ("src/good.js", TWICE),
        ("src/missing.js", "exports.pad = require('left-out');\n"),
        ("src/broken.ts", "export const a = 1;\nexport function (\n"),
        ("src/native.js", "module.exports = require('./addon.node');\n"),
        ("src/addon.node", "not a library"),
        ("src/standard.ts", "const mark = () => {};\n@mark\nexport class Marked {}\n"),
        ("src/good.test.js", TWICE),
        ("src/schema.js", &format!("// @generated\n{TWICE}")),
        ("src/vendor/old.js", TWICE),
        ("dist/good.js", TWICE),
        ("lib/good.js", TWICE),
        ("webpack.config.js", TWICE),
        ("scripts/release.py", "def release(version: str):\n    return version\n"),
    ]);
    let run = project.ecg(EXPLORE).exits(0);
    let reasons = [
        ("src/broken.ts", "syntax error at src/broken.ts:2"),
        ("src/missing.js", "`left-out`, which is not installed"),
        ("src/native.js", "native add-on"),
        ("src/standard.ts", "the decorator at src/standard.ts:2 needs a build step"),
    ];
    let blocked = reasons.iter().map(|(module, _)| format!("blocked {module}"));
    assert_eq!(statuses(&run), blocked.chain(["explored src/good.js:twice".to_owned()]).collect::<Vec<_>>());
    for (module, reason) in reasons {
        assert!(text(&run.target(module)["reason"]).contains(reason), "{}", run.target(module));
    }
    assert!(text(&run.target("src/missing.js")["hint"]).contains("run `pnpm install`"));
    project.ecg("explore src/god.js").exits(2).says("did you mean `src/good.js`?");
    project.ecg("doctor").exits(0).says("left-out: run `pnpm install`");
    project.ecg("init --ci").exits(0);
    let workflow = project.read(".github/workflows/ecg.yml");
    assert!(workflow.contains("node-version: \"22\"") && workflow.contains("pnpm install --frozen-lockfile"));
    assert!(!workflow.contains("python"), "{workflow}");
}

#[test]
fn python_and_javascript_run_as_one_but_a_stray_script_makes_no_language() {
    let project = Project::with(&[
        ("shop/__init__.py", ""),
        ("shop/words.py", "def initial(name: str) -> str:\n    return name[0]\n"),
        ("package.json", r#"{"devDependencies": {"prettier": "3"}}"#),
        ("shop/widget.js", TWICE),
        ("shop/static/app.js", TWICE),
    ]);
    let alone = Output::of(project.command(EXPLORE).env("PATH", ""));
    assert_explored(&alone, &["shop.words:initial"]);
    assert!(!alone.stderr.contains("JavaScript"), "{}", alone.stderr);

    fs::remove_file(project.root().join("package.json")).unwrap();
    project.write("web/package.json", r#"{"name": "web"}"#);
    project.write("web/words.ts", "export const initial = (names: string[]): string => names[0].charAt(0);\n");
    project.ecg("run --cases 100 --jobs 1").exits(1);
    assert_eq!(project.bugs("confirmed"), ["crash shop.words:initial", "crash web/words.ts:initial"]);
    project.ecg("promote --all --kind bug --runner node").exits(0);
    assert!(project.files("tests/guard").keys().any(|name| name.ends_with(".py")));
    Output::of(project.command(EXPLORE).env("PATH", "")).says("JavaScript is left out: there is no `node` on PATH");
}

#[test]
fn an_installed_package_is_compared_across_environments_and_upgrades_without_python() {
    let mut project = project(&[]);
    let thrice = TWICE.replace("* 2", "* 3");
    install(&project.beside("old/node_modules/twice"), "twice", "1.0.0", TWICE);
    install(&project.beside("new/node_modules/twice"), "twice", "2.0.0", &thrice);
    let node = Output::of(Command::new("node").args(["-p", "process.execPath"])).exits(0).stdout;
    fs::create_dir(project.beside("bin")).unwrap();
    symlink(node.trim(), project.beside("bin/node")).unwrap();
    let mut diff = project.command("diff twice --env ../new --base-env ../old --cases 30 --jobs 1");
    Output::of(diff.env("PATH", project.beside("bin"))).exits(1);
    assert_eq!(changes(&project), ["twice:twice"]);

    let marker = project.beside("ran");
    install(&project.beside("package"), "twice", "2.0.0", &thrice);
    let scripts = json!({ "postinstall": format!("touch {}", marker.display()) });
    let manifest = json!({ "name": "twice", "version": "2.0.0", "scripts": scripts });
    fs::write(project.beside("package/package.json"), manifest.to_string()).unwrap();
    Output::of(Command::new("tar").args(["czf", "twice.tgz", "package"]).current_dir(project.beside(""))).exits(0);
    let archive = fs::read(project.beside("twice.tgz")).unwrap();
    use_registry(&mut project, manifest, archive);
    fs::remove_dir_all(project.root().join(".ecg")).unwrap();
    project.write("package.json", r#"{"dependencies": {"twice": "1"}}"#);
    project.write("index.js", "const { twice } = require('twice');\nexports.four = () => twice(2);\n");
    project.ecg("diff index.js --env ../old --upgrade twice@2.0.0 --cases 30 --jobs 1").exits(1);
    assert_eq!(changes(&project), ["index.js:four"]);
    assert!(!marker.exists(), "an install script ran");
    project.ecg("diff --env ../old --upgrade twice@9.0.0").exits(2).says("cannot get twice@9.0.0");
    project.ecg("diff --env ../old --upgrade twice@file:../package").exits(2).says("is not a package and a version");
}

pub fn use_registry(project: &mut Project, manifest: serde_json::Value, archive: Vec<u8>) {
    let cache = project.beside("npm").display().to_string();
    let settings = [
        ("npm_config_registry", serve(manifest, archive)),
        ("npm_config_cache", cache),
        ("npm_config_noproxy", "127.0.0.1".into()),
    ];
    for (name, value) in settings {
        project.variables.extend([(name.to_uppercase(), value.clone()), (name.to_owned(), value)]);
    }
}

/// A registry of one version of one package, until the tests end.
fn serve(mut manifest: serde_json::Value, archive: Vec<u8>) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    manifest["dist"]["tarball"] = json!(format!("{address}/twice.tgz"));
    let listing = json!({ "name": manifest["name"], "versions": { "2.0.0": manifest } }).to_string();
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
            let body =
                if head.first().is_some_and(|it| it.contains(".tgz")) { &archive[..] } else { listing.as_bytes() };
            let _ = write!(stream, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(body);
        }
    });
    address
}

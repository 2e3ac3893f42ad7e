//! How JavaScript modules load, what their cases may do, and what their errors mean.

use crate::harness::{Project, text};

const MANIFEST: (&str, &str) = ("package.json", r#"{"name": "sample", "type": "module"}"#);

#[test]
fn a_module_that_cannot_load_costs_only_itself() {
    let mixed = r#"
import "./look.css";
import rates from "./rates.json";
import legacy, { half } from "./legacy.cjs";
import { count, bump } from "./cycle.js";
export const base = await new Promise((done) => setTimeout(done, 60_000, 40));
export async function total() {
  bump();
  return base + count + half(rates.tax) + legacy.half(2) + (await import("./cycle.js")).again();
}
"#;
    let cycle = "import { base } from './mixed.js';\nexport let count = 0;\n\
        export const bump = () => { count = 1; };\nexport const again = () => base;\n";
    let project = Project::with(&[
        MANIFEST,
        ("mixed.js", mixed),
        ("cycle.js", cycle),
        ("look.css", "p { color: red }"),
        ("rates.json", r#"{"tax": 8}"#),
        ("legacy.cjs", "exports.half = (n) => n / 2;"),
        ("page.js", "export const width = window.innerWidth;"),
        ("lacking.js", "export { thing } from 'not-installed';"),
        ("broken.js", "export function f( {"),
        ("program.js", "export function f() {}\nprocess.exit(1);"),
        ("addon.cjs", "module.exports = require('./fast.node');"),
        ("fast.node", "not a library"),
    ]);
    let run = project.ecg("run mixed.js page.js lacking.js broken.js program.js addon.cjs --cases 2 --json").exits(0);
    let targets = run.json()["targets"].as_array().unwrap().clone();
    for (file, words) in [
        ("page.js", "needs a browser"),
        ("lacking.js", "not-installed"),
        ("broken.js", "syntax error"),
        ("program.js", "ends the process"),
        ("addon.cjs", "native add-on"),
    ] {
        let target = targets.iter().find(|it| text(&it["target"]).starts_with(file)).expect(file);
        assert!(target["status"] == "blocked" && text(&target["reason"]).contains(words), "{target}");
    }
    project.ecg(&format!("show {}", project.id("pin", "mixed.js:total"))).says("86");
}

#[test]
fn swallowed_effects_are_never_pinned_and_flakiness_is_named() {
    let source = r#"
import { execSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
const quietly = (work) => { try { work(); } catch {} return 1; };
export const dials = () => quietly(() => connect("own.sock"));
export const starts = () => quietly(() => execSync("true"));
export const writes = () => quietly(() => writeFileSync(new URL("./out.txt", import.meta.url), ""));
export const listens = () => quietly(() => readFileSync(0));
export const exits = () => quietly(() => process.exit(0));
const [drawn, user] = [Math.random(), process.env.USER];
export const byChance = () => drawn;
export const byClock = () => Date.now();
export const byZone = () => new Date(0).getHours();
export const byLocale = () => (1.5).toLocaleString();
export const byFolder = () => process.cwd().at(-1);
export const byEnvironment = () => user ?? "nobody";
export const loud = () => { console.log("noise"); process.stdout.write("noise"); return 2; };
export const patient = async () => sleep(3_600_000, 3);
"#;
    let project = Project::with(&[MANIFEST, ("world.js", source)]);
    let run = project.ecg("run --cases 3 --json").exits(0);
    let reason = |name: &str| run.target(&format!("world.js:{name}"))["reason"].to_string();
    for (name, words) in [
        ("dials", "uses the network"),
        ("starts", "starts a program"),
        ("writes", "writes outside"),
        ("listens", "standard input"),
        ("exits", "its own process"),
        ("byChance", "vary with the random seed"),
        ("byClock", "vary with the clock"),
        ("byZone", "vary with the time zone"),
        ("byLocale", "vary with the locale"),
        ("byFolder", "vary with the folder"),
        ("byEnvironment", "vary with the environment"),
    ] {
        assert!(reason(name).contains(words), "{name}: {}", reason(name));
    }
    let evidence = project.evidence();
    let mut pinned: Vec<_> =
        evidence.iter().filter(|it| it["verdict"] == "confirmed").map(|it| text(&it["target"])).collect();
    pinned.sort_unstable();
    assert_eq!(pinned, ["world.js:loud", "world.js:patient"]);
}

#[test]
fn only_an_accident_is_a_bug() {
    let source = r#"import assert from "node:assert";
interface Row {
  cells: number[];
}
function invariant(holds: boolean, why: string) {
  if (!holds) throw new TypeError(why);
}
const refusal = (what: string) => Object.assign(new TypeError(`${what} is not a function`), { code: "ERR_BAD" });
const read = (text: string) => JSON.parse(text);
export function direct(n: number) { if (n > 3) throw new TypeError(`${n} is not iterable`); }
export function helped(n: number) { invariant(n < 3, "Cannot read that"); }
export function made(n: number) { if (n > 3) throw refusal("n"); }
export function worded(n: number) { if (n > 3) throw "too many"; }
export function asserted(n: number) { assert(n < 3); }
export function parsed(text: string) { read(text); }
export function pattern(text: string) { new RegExp(text); }
export function big(text: string) { BigInt(text); }
export function address(text: string) { new URL(text); }
export function decoded(text: string) { decodeURIComponent(text.trim()); }
export function huge(n: number) { new Array(n); }
export function inPage() { return document.title; }
export function first(at: number): number {
  return ([{ cells: [1] }] as Row[])[at === 7 ? 1 : 0].cells.length;
}
"#;
    let project = Project::with(&[MANIFEST, ("errors.ts", source)]);
    project.ecg("run --cases 200").exits(1);
    let evidence = project.evidence();
    let is_open = |it: &&serde_json::Value| it["kind"] == "bug" && it["verdict"] != "expected";
    let open: Vec<_> = evidence.iter().filter(is_open).map(|it| (text(&it["target"]), text(&it["verdict"]))).collect();
    assert_eq!(open, [("errors.ts:first", "confirmed")]);
    project.ecg(&format!("show {}", project.id("bug", "errors.ts:first"))).says("errors.ts:23");
}

#[test]
fn an_invariant_breaks_after_a_wait_and_when_calls_overlap() {
    let source = r#"
export class Seats {
  left = 1;
  async book(): Promise<void> {
    if (this.left < 1) return;
    await null;
    this.left -= 1;
  }
}
export class Lease {
  open = 0;
  closed = 0;
  #since = 0;
  take(): void {
    if (this.open === 0) [this.open, this.#since] = [1, Date.now()];
    else if (Date.now() - this.#since > 60_000) this.closed = -1;
  }
}
"#;
    let rules = r#"
import type { Lease, Seats } from "./hall";
export function invariant_never_oversold(seats: Seats) {
  if (seats.left < 0) throw new Error("oversold");
}
export function invariant_counts_up(lease: Lease) {
  if (lease.closed < 0) throw new Error("negative");
}
"#;
    let project = Project::with(&[MANIFEST, ("hall.ts", source), ("hall.props.ts", rules)]);
    project.ecg("run --cases 400").exits(1).says("when calls overlap").says("once time has passed");
    assert_eq!(project.bugs("confirmed").len(), 2);
}

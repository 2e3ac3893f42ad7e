//! Which JavaScript is a target, and what its types say of its inputs.

use crate::harness::{Project, text};

const MONEY: &str = r#"
export class Money {
  constructor(readonly cents: number, readonly unit: "eur" | "usd") {}
}
export function helper(rows: string[]): number {
  return rows[0].length;
}
"#;

const ORDERS: &str = r#"
import type { Money } from "./money.js";
export enum Level { Low = "low", High = "high" }
interface Base { id: string; level: Level }
interface Order<T = Money> extends Base { price: T; parts?: readonly Order[] }

export function label(order: Omit<Order, "id">, at: Date, seen: Map<string, number>): string {
  const isRare = order.level === Level.High && order.price.unit === "usd" && at.getTime() >= 0 && seen.size > 0;
  return isRare ? (null as never) : "plain";
}
export function createCounter(start: number) {
  let count = start;
  function add(by: number) {
    return (count += by);
  }
  return { add };
}
export class Stack<T> {
  private items: T[] = [];
  push(item: T): void { this.items.push(item); }
  get size(): number { return this.items.length; }
  peek = (): T | undefined => this.items[0];
  private grow() {}
  /** @internal */
  dump() {}
  _raw() {}
}
"#;

const RULES: &str = r#"
import assert from "node:assert";
import { Stack } from "./orders.js";
export function make_stack(): Stack<number> { return new Stack(); }
export function invariant_small(stack: Stack<number>) { assert(stack.size < 3); }
export function prop_short(n: number) { assert(!(n > 100)); }
"#;

const OLD: &str = r#"
function Tally() {
  this.total = 0;
}
Tally.prototype = {
  /** @param {Array.<string>} keys */
  add: function (keys) {
    return (this.total += keys[0].length);
  },
};
class Inner {
  shout() { return "HEY"; }
}
module.exports = function make() { return new Inner(); };
module.exports.Tally = Tally;
"#;

const DECLARED: &str = r#"
import { Missing } from "nowhere";
declare namespace pick { type Mode = "keep" | "drop" }
declare function pick(mode: pick.Mode, extra?: Missing): string;
export = pick;
"#;

fn targets(project: &Project, arguments: &str) -> Vec<String> {
    let run = project.ecg(&format!("run {arguments} --cases 200 --jobs 1 --json")).exits(1).json();
    let mut names: Vec<_> =
        run["targets"].as_array().unwrap().iter().map(|it| text(&it["target"]).to_owned()).collect();
    names.sort();
    names
}

#[test]
fn typescript_gives_targets_inputs_and_rules() {
    let project = Project::with(&[
        ("package.json", r#"{"name": "orders", "type": "module", "exports": "./dist/index.js"}"#),
        ("tsconfig.json", r#"{"compilerOptions": {"strict": true}}"#),
        ("src/index.ts", "export * from './orders.js';\nexport { Money } from './money.js';\n"),
        ("src/money.ts", MONEY),
        ("src/orders.ts", ORDERS),
        ("src/orders.props.ts", RULES),
    ]);
    let found = targets(&project, "");
    assert_eq!(
        found.iter().map(|it| it.split_once(':').unwrap().1).collect::<Vec<_>>().join(" "),
        "Money helper invariant_small prop_short Counter.add Stack.peek Stack.push Stack.size createCounter label"
    );
    let confirmed = [
        "invariant src/orders.props.ts:invariant_small",
        "property src/orders.props.ts:prop_short",
        "return-type src/orders.ts:label",
    ];
    assert_eq!(project.bugs("confirmed"), confirmed);
    assert!(project.bugs("suspect").contains(&"crash src/money.ts:helper".to_owned()));
}

#[test]
fn commonjs_is_read_with_its_jsdoc_and_declarations() {
    let pick = "module.exports = (mode) => (mode.length === 4 && mode[0] === 'd' ? 1 : 'kept');";
    let project = Project::with(&[("package.json", "{}"), ("old.js", OLD), ("pick.js", pick), ("pick.d.ts", DECLARED)]);
    assert_eq!(
        targets(&project, ""),
        ["old.js:Inner.shout", "old.js:default", "old.js:default.Tally", "old.js:default.Tally.add", "pick.js:default"]
    );
    assert_eq!(project.bugs("confirmed"), ["crash old.js:default.Tally.add", "return-type pick.js:default"]);
    assert_eq!(targets(&project, "old.js:Tally.add"), ["old.js:default.Tally.add"]);
    project.ecg("run old.js:Tally.ad").exits(2).says("did you mean `old.js:default.Tally.add`?");
}

use std::sync::Arc;

use ecg_evidence::Symbol;
use ecg_javascript::{Plan, outline, uses};
use ecg_lang::Rewrite;

use crate::source;

fn digests(text: &str) -> Vec<(String, u64)> {
    let definitions = outline(&source("a.ts", text), |_, _| None).definitions;
    definitions.into_iter().map(|it| (it.name, it.digest)).collect()
}

#[test]
fn an_outline_sees_behaviour_and_not_spelling() {
    let old = "(function () { const RATE = 2; exports.fee = function (a, b) { const c = a - b; if (c) return { c }; return 'x' }
        class Till { add(n) { return n * RATE } } })()";
    let tidied = "(function () {\n const RATE = 2\n /** Doc. */ exports.fee = function (x: number, y) {
        let rest = (x as number) - y\n if (rest) { return { c: rest } }\n return \"x\"; }
        class Till { add(count) { return count * RATE } } })()";
    assert_eq!(digests(old), digests(tidied));
    for (from, to, name) in [
        ("a - b", "b - a", "fee"),
        ("{ c }", "{ d: c }", "fee"),
        ("= 2", "= 3", "RATE"),
        ("add(", "async add(", "Till.add"),
    ] {
        let changed = digests(&old.replace(from, to)).into_iter().filter(|it| !digests(old).contains(it));
        assert_eq!(changed.map(|it| it.0).collect::<Vec<_>>(), [name]);
    }
}

#[test]
fn rewrites_leave_what_others_may_know() {
    let code = "import { Writable } from 'stream'
        export class Till { #n = 0; constructor(private _rate) { this._told = this._keyed = this._unread = 1 }
          add(cents) { const fee = cents * this._rate, kept = this._told + this._keyed + this['_keyed']
            if (!fee) throw new Error(`cents must exceed ${this.#n} today`)
            return { kept } } }
        class Sink extends Writable { _hook() { this._hook() } }";
    let plan = Plan::of(vec![Arc::new(source("a.ts", code))], &["Read `_told` to see it.".to_owned()]);
    let private = |name: &str| Rewrite::PrivateName(name.to_owned());
    assert_eq!(plan.rewrites(), [private("#n"), private("_rate"), Rewrite::Locals, Rewrite::ErrorWording]);
    let renamed =
        ["#n", "_rate", "fee"].iter().fold(code.to_owned(), |code, it| code.replace(it, &format!("{it}_renamed")));
    assert_eq!(
        plan.rewrite(&plan.rewrites())[0].1,
        renamed.replace("must exceed", "tsum deecxe").replace("today", "yadot")
    );
}

#[test]
fn uses_follow_imports_and_requires() {
    let code = "import qs, { parse as read } from 'qs'\nconst { Cache } = require('lru')\nread('a')\nqs.stringify({})\nnew Cache().peek(1)";
    let symbols = [("qs", "parse"), ("qs", "stringify"), ("qs", "formats"), ("lru", "Cache.peek")]
        .map(|(module, path)| Symbol::new(module, path));
    let found = uses([source("a.js", code)], &symbols);
    let lines: Vec<Vec<_>> =
        found.iter().map(|all| all.iter().map(|it| (it.location.line, it.is_certain)).collect()).collect();
    assert_eq!(lines, [vec![(1, true), (3, true)], vec![(4, true)], vec![], vec![(5, false)]]);
}

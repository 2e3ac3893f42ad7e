//! Fresh state, lapses, deaths and mutants.

use ecg_evidence::{Lapse, Outcome, Value};
use ecg_lang::{Build, Reached, Run, Switch, Trial};

use crate::module::{Module, PATH, call, observe};

const SOURCE: &str = r#"
import vm from "node:vm";
const LIMIT = 10;
let calls = 0;
export const count = () => ++calls;
export function isSmall(n) { return n < LIMIT; }
export const later = (value) => new Promise((done) => setTimeout(() => done(value), 1e7));
export const never = () => new Promise(() => {});
export function loose() { Promise.reject(new TypeError("lost")); }
export const handed = () => [Promise.reject(new TypeError("yours"))];
export function pollute(key) { ({}).__proto__[key] = 1; }
export const isClean = () => ({}).extra === undefined && typeof ({}).valueOf === "function";
export const greet = (person) => `Hello ${person.name}`;
export function listen() { new MessageChannel().port1.onmessage = () => {}; }
export const stray = () => vm.runInNewContext(`(${isSmall})(1)`);
export function spin() { for (;;); }
export const stall = () => /^(a+)+$/.test("a".repeat(60) + "!");
export function leave() { process.reallyExit(7); }
export function crash() { process._kill(process.pid, 9); }
export function eat() { const held = []; for (;;) held.push(Buffer.alloc(1e7, 1)); }
"#;

#[test]
fn lapses_are_reported_and_undone() {
    let module = Module::new(SOURCE);
    let mut session = module.load(Build::Instrumented);
    let polluted = || Some(Lapse::Polluted("Object.prototype".into()));
    let (cases, lapses): (Vec<_>, Vec<_>) = [
        (call("listen", []), None),
        (call("never", []), Some(Lapse::Unsettled)),
        (call("later", [Value::Int(1)]), None),
        (call("loose", []), Some(Lapse::Unhandled("TypeError".into()))),
        (call("handed", []), None),
        (call("greet", [Value::Map(Vec::new())]), Some(Lapse::Nonsense("undefined".into()))),
        (call("greet", [Value::Map(vec![(Value::text("name"), Value::text("undefined"))])]), None),
        (call("pollute", [Value::text("extra")]), polluted()),
        (call("pollute", [Value::text("valueOf")]), polluted()),
        (call("isClean", []), None),
    ]
    .into_iter()
    .unzip();
    let seen = observe(&mut *session, &cases);
    assert_eq!(seen.iter().map(|it| it.lapse().cloned()).collect::<Vec<_>>(), lapses);
    assert_eq!((seen[2].returned(), &seen[2].awaited[..]), (Some(&Value::Int(1)), &[0][..]));
    assert_eq!(seen[9].returned(), Some(&Value::Bool(true)));

    // The quick look misses a member that is replaced, but only once.
    session.begin(&Reached::default());
    session.sweep(&cases).unwrap();
    let failed: Vec<_> = session.sweep(&cases).unwrap().failed.iter().map(|(at, _)| *at).collect();
    assert_eq!(failed, [1, 3, 5, 7, 8]);
}

#[test]
fn a_case_that_ends_its_worker_costs_only_itself() {
    let module = Module::new(SOURCE);
    let mut session = module.load(Build::Instrumented);
    for (name, word) in [("leave", "7"), ("crash", "signal 9"), ("eat", "memory cap")] {
        let seen = observe(&mut *session, &["count", "count", name, "count"].map(|it| call(it, [])));
        assert!(matches!(seen[2].end(), Outcome::Died(why) if why.contains(word)), "{seen:?}");
        assert_eq!([0, 1, 3].map(|at| seen[at].returned().cloned()), [1, 2, 1].map(|it| Some(Value::Int(it))));
    }
    let [count, spin, stall, stray] = ["count", "spin", "stall", "stray"].map(|it| call(it, []));
    let seen = session.observe(&[&spin, &stall, &stray, &count, &count], Run::APART).unwrap();
    assert!(matches!(seen[0].end(), Outcome::OutOfFuel { .. }) && *seen[1].end() == Outcome::Stalled, "{seen:?}");
    assert!(*seen[2].end() == Outcome::Discarded && seen[2].blocked().is_some(), "{seen:?}");
    assert_eq!(seen[4].returned(), Some(&Value::Int(1)));

    session.begin(&Reached::default());
    let sweep = session.sweep(&[count.clone(), spin, stall, count]).unwrap();
    assert_eq!((sweep.ran, sweep.news, sweep.costly, sweep.died), (3, vec![0, 1], vec![1], Some(2)));
}

#[test]
fn mutants_switch_on_in_a_warm_worker_and_on_import() {
    let module = Module::new(SOURCE);
    let mut session = module.load(Build::Instrumented);
    let cases = [3, 9, 10].map(|n| call("isSmall", [Value::Int(n)]));
    let digests = session.digest(&cases.each_ref()).unwrap();
    let expected: Vec<_> = cases.iter().zip(&digests).map(|(case, it)| (case, it.digest)).collect();
    let mutants: Vec<_> = session.functions(PATH).into_iter().flat_map(|it| it.mutants).collect();
    let boundary = mutants.iter().find(|it| it.after.contains("<=")).unwrap();
    let constant = mutants.iter().find(|it| it.on_import && it.location.line == 3).unwrap();
    for (mutant, switch) in [(boundary, Switch::Shared), (constant, Switch::Import), (boundary, Switch::Fresh)] {
        let found = session.differ(mutant, &expected, Trial { switch, most: 3, observe: true }).unwrap();
        let found: Vec<_> = found.iter().map(|(at, seen)| (*at, seen.returned())).collect();
        assert_eq!(found, [(2, Some(&Value::Bool(true)))], "{mutant:?}");
    }
    assert_eq!(session.digest(&[&cases[2]]).unwrap()[0].digest, digests[2].digest);
    let hints = &session.trace(&[&cases[0]]).unwrap()[0].hints;
    assert!(hints.iter().any(|hint| hint.wanted == ecg_evidence::Wanted::Value(Value::Int(10))), "{hints:?}");
}

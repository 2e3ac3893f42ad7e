//! Instrumented code does what the plain code does, on the same lines.

use ecg_evidence::{Case, Outcome, Selection, Value};
use ecg_lang::{Build, Reached, Switch, Trial};
use regex::Regex;

use crate::module::{Module, PATH, call, observe};

const AWKWARD: &str = include_str!("fixtures/awkward.py");

fn awkward_cases() -> Vec<Case> {
    let public = Regex::new(r"(?m)^(?:async )?def ([a-z]\w*)").unwrap();
    let mut cases = Vec::new();
    for function in public.captures_iter(AWKWARD) {
        for (number, text) in (0..4).flat_map(|number| ["", "a", "b", "ab", "xyz"].map(|text| (number, text))) {
            cases.push(call(&function[1], [Value::Int(number), Value::text(text)]));
        }
    }
    cases
}

/// How each case ends, once that is known to be the same plain, probed and traced.
fn agreed(source: impl AsRef<[u8]>, cases: &[Case]) -> Vec<Outcome> {
    let module = Module::new(source);
    let plain = observe(&mut *module.load(Build::Plain), cases);
    let mut session = module.load(Build::Instrumented);
    let probed = observe(&mut *session, cases);
    session.begin(&Reached::default());
    let traced = session.trace(&cases.iter().collect::<Vec<_>>()).unwrap();
    for (at, case) in cases.iter().enumerate() {
        assert_eq!(probed[at].outcomes, plain[at].outcomes, "probed: {case:?}");
        assert_eq!(traced[at].outcomes, plain[at].outcomes, "traced: {case:?}");
        assert!(plain[at].probes.is_empty() && !probed[at].probes.is_empty(), "{case:?}");
    }
    assert!(traced.iter().any(|observation| !observation.hints.is_empty()));
    plain.iter().map(|observation| observation.end().clone()).collect()
}

#[test]
fn awkward_syntax_behaves_the_same_in_every_build() {
    let cases = awkward_cases();
    for (case, outcome) in cases.iter().zip(agreed(AWKWARD, &cases)) {
        let may_fail = matches!(outcome, Outcome::Raised(ref it) if it.frames[0].function == "shop:fails");
        assert!(matches!(outcome, Outcome::Returned(_)) || may_fail, "{case:?}: {outcome:?}");
    }
}

#[test]
fn tabs_line_ends_and_encodings_keep_text_and_line_numbers() {
    let source = "def pick(word):\n\tif word == 'é':\n\t\treturn '''ü\n''' + word\n\x0c\n\treturn word[9]\n";
    let headed = |head: &str| format!("{head}\n{source}");
    let files: [Vec<u8>; 6] = [
        headed("# plain").into(),
        headed("# no last line end").trim_end().into(),
        headed("# CRLF").replace('\n', "\r\n").into(),
        headed("# CR").replace('\n', "\r").into(),
        headed("\u{feff}# BOM").into(),
        headed("# coding: latin-1").chars().map(|letter| u8::try_from(letter).unwrap()).collect(),
    ];
    for file in files {
        let outcomes = agreed(&file, &["é", "e"].map(|word| call("pick", [Value::text(word)])));
        let [Outcome::Returned(value), Outcome::Raised(failure)] = &outcomes[..] else { panic!("{outcomes:?}") };
        assert_eq!(*value, Value::text("ü\né"));
        assert_eq!((failure.frames[0].location.line, &*failure.frames[0].statement), (7, "return word[9]"));
    }
}

#[test]
fn every_mutant_of_awkward_syntax_can_be_switched_on_and_off() {
    let (module, cases) = (Module::new(AWKWARD), awkward_cases());
    let mut session = module.load(Build::Instrumented);
    let on_import = session.load(&Selection::module("shop")).unwrap().probes;
    let digests = session.digest(&cases.iter().collect::<Vec<_>>()).unwrap();
    let mut survivors = Vec::new();
    for mutant in session.functions(PATH).into_iter().flat_map(|function| function.mutants) {
        let switch = if on_import.contains(&mutant.probe) { Switch::Import } else { Switch::Shared };
        let meeting = cases.iter().zip(&digests);
        let meeting = meeting.filter(|(_, digest)| switch == Switch::Import || digest.probes.contains(&mutant.probe));
        let meeting: Vec<_> = meeting.map(|(case, digest)| (case, digest.digest)).collect();
        let trial = Trial { switch, most: 1, observe: true };
        match session.differ(&mutant, &meeting, trial).unwrap().first() {
            Some((_, killed)) => assert!(!matches!(killed.end(), Outcome::Died(_)), "{mutant:?}: {killed:?}"),
            None => survivors.push(format!("{}: {}", mutant.function, mutant.after)),
        }
    }
    // Each of these gives the original's results on the cases above.
    insta::assert_snapshot!(survivors.join("\n"), @r"
    walrus: if (m := n * 2) > 3:
    walrus: while m := m - 1 if m > 1 else None:
    waiting: if await asyncio.sleep(1, tick) == 1: break
    truth_is_asked_once: if (not (truth and n)):
    truth_is_asked_once: if truth or n:
    ");
}

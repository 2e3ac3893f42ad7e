use std::process::Command;

use ecg_evidence::Mutant;
use ecg_javascript::{mutated, patch};
use ecg_lang::mutants::IMPORT;
use oxc::allocator::Allocator;

use crate::source;

const AWKWARD: &str = include_str!("awkward.cjs");

/// What each text logs or throws under its mutant, all in one process.
fn run(texts: &[(&str, u32)]) -> Vec<String> {
    const SCRIPT: &str = r#"
        const probes = require(process.argv[1]);
        (async () => {
          const all = [];
          for (const [text, mutant] of require(process.argv[2])) {
            let said = "";
            probes.hooks.mutant = mutant;
            probes.refuel(5000);
            probes.trace(true);
            const code = require("vm").compileFunction(text, ["console", "exports"], { filename: "file" });
            try { code({ log: (it) => (said += it) }, {}); } catch (error) { said = `throws ${error?.name}`; }
            await new Promise(setImmediate);
            probes.takeHints();
            all.push(probes.dry() ? "hangs" : said);
          }
          console.log(JSON.stringify(all));
        })();
        process.on("unhandledRejection", () => {});"#;
    let file = tempfile::Builder::new().suffix(".json").tempfile().unwrap();
    std::fs::write(&file, serde_json::to_vec(texts).unwrap()).unwrap();
    let probes = concat!(env!("CARGO_MANIFEST_DIR"), "/src/worker/probes.cjs");
    let output = Command::new("node").args(["-e", SCRIPT, probes]).arg(file.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    serde_json::from_slice(&output.stdout).unwrap()
}

#[test]
fn awkward_code_behaves_as_the_original_and_each_switch_as_its_patch() {
    let original = source("awkward.cjs", AWKWARD);
    let code = original.instrumented();
    let full = code.full.as_str();
    let said = run(&[(AWKWARD, 0), (full, 0)]);
    assert!(said[0].starts_with("[true,false,"), "{said:?}");
    assert_eq!(said[1], said[0]);

    // The fixture prints a line's number, which the removal of a longer statement moves.
    let all = code.functions.iter().flat_map(|it| &it.mutants).map(|it| (it, mutated(it, &original).unwrap()));
    let (mutants, texts): (Vec<&Mutant>, Vec<String>) =
        all.filter(|it| it.1.lines().count() == AWKWARD.lines().count()).unzip();
    // With fuel, since some of them do not end.
    let texts: Vec<_> = texts.iter().map(|it| source("a.cjs", it)).collect();
    let real = run(&texts.iter().map(|it| (it.instrumented().full.as_str(), 0)).collect::<Vec<_>>());
    let switched = run(&mutants.iter().map(|it| (full, code.switch(&it.id).unwrap())).collect::<Vec<_>>());
    for ((mutant, switched), real) in mutants.iter().zip(&switched).zip(&real) {
        assert_eq!(switched, real, "{}", mutant.after);
    }
    let differing = switched.iter().filter(|it| **it != said[0]).count();
    assert!(differing > 100 && differing * 3 > mutants.len() * 2, "{differing} of {}", mutants.len());
}

#[test]
fn a_catch_cannot_swallow_the_end_of_the_fuel() {
    let code = source("a.js", "function f() { for (;;) try { for (;;); } catch {} finally { continue } }\nf()");
    assert_eq!(run(&[(&code.instrumented().full, 0)]), ["hangs"]);
}

#[test]
fn mutants_belong_to_the_functions_that_a_user_would_name() {
    let code = "(function (factory) { typeof exports === 'object' && factory(exports) })(function (exports) {
        var RATE = 2
        function Cart() { console.log(1 + 2) }
        Cart.prototype.total = function () { return [1].map(it => it) } // pragma: no mutate
        exports.tools = { half: n => n / RATE }
        // Stryker disable next-line all
        class Till { #sum = 0
          get sum() { return this.#sum } }
    })";
    let code = source("a.js", code);
    let functions = &code.instrumented().functions;
    let mutants = functions.iter().flat_map(|it| &it.mutants);
    let mutants: Vec<_> = mutants.map(|it| (it.function.as_str(), it.location.line, it.on_import)).collect();
    assert_eq!(
        mutants,
        [("tools.half", 5, false), ("tools.half", 5, false), ("Till.sum", 8, false), (IMPORT, 2, true)]
    );
    assert_eq!(functions.iter().map(|it| it.left_out).collect::<Vec<_>>(), [4, 3, 0, 0, 0]);
    let patch = patch(&functions[4].mutants[0], &code).unwrap();
    assert!(patch.contains("\n-        var RATE = 2\n+        var RATE = 3\n"), "{patch}");
}

#[test]
fn types_and_markup_still_parse() {
    let code = "enum Size { Small = 1 << 1 }
        declare const LIMIT = 3
        export function pick<T>(a: T): T
        export function pick<T>(a: T | -1, { b }: { b?: 1 } = {}) { return (a as any)!.b?.c! > 1 ? (b) : <p id='x'>{b && 2}</p> }
        export abstract class A { abstract f(): void; declare x: 1; @mark(1) y?: number = 1
          constructor(private n = 2) { (this.n as number) += 1 } }";
    let code = source("a.tsx", code);
    let text = &code.instrumented().full;
    assert!(text.contains("__ecg.turn") && text.starts_with("enum Size { Small = 1 << 1 }"));
    assert!(source("a.tsx", text).parse(&Allocator::default()).diagnostics.is_empty(), "{text}");
}

//! Which mutants are offered.

use ecg_lang::{Build, Function};

use crate::module::{Module, PATH};

const FEE: &str = "\
def fee(weights, express):
    total = 0
    for weight in weights:
        if weight >= 20 and not express:
            raise ValueError('over by ' + str(weight - 20))
        log.debug('weight %d', weight + 1)
        total += weight * 2
    spare = total + 7  # pragma: no mutate
    return total if express else -total
";

fn function(source: &str) -> Function {
    Module::new(source).load(Build::Instrumented).functions(PATH).remove(0)
}

#[test]
fn logs_error_messages_and_marked_lines_are_not_mutated() {
    let function = function(FEE);
    let lines: Vec<_> = function.mutants.iter().map(|it| format!("{}: {}", it.location.line, it.after)).collect();
    insta::assert_snapshot!(lines.join("\n"), @r"
    2: total = 1
    4: if (not (weight >= 20 and not express)):
    4: if weight >= 20 or not express:
    4: if weight > 20 and not express:
    4: if weight >= (20 - 1) and not express:
    4: if weight >= 21 and not express:
    4: if weight >= 20 and express:
    5: pass
    5: raise RuntimeError('over by ' + str(weight - 20))
    7: total -= weight * 2
    7: total += weight // 2
    7: total += weight * 3
    9: return None
    9: return total if (not (express)) else -total
    9: return total if express else +total
    ");
    // Three in the log call and two on the marked line.
    assert_eq!(function.left_out, 5);
}

#[test]
fn ids_are_distinct_and_outlast_edits_elsewhere() {
    let ids = |source: &str| function(source).mutants.into_iter().map(|mutant| mutant.id).collect::<Vec<_>>();
    let source = "def twice(n):\n    n += 1\n    n += 1\n    return n\n";
    let before = ids(source);
    assert_eq!(before.iter().collect::<std::collections::HashSet<_>>().len(), 5);
    assert_eq!(ids(&format!("import os\n\n{source}")), before);
}

const TARIFF: &str = "\
LIMIT = 20
__version__ = '1'
class Tariff:
    unit = 'kg'
    @cached
    async def price(self, zone, weight=1):
        self.last = zone
        try:
            del self.seen[zone]
        except KeyError:
            return 'new'
        if zone == 'eu':
            return await rate(zone, weight)
if __name__ == '__main__':
    main(1)
";

#[test]
fn statements_texts_errors_and_the_code_of_an_import_are_mutated() {
    let source = format!("cached = lambda it: it\n{TARIFF}");
    let functions = Module::new(source).load(Build::Instrumented).functions(PATH);
    let mutants = functions.iter().flat_map(|function| &function.mutants);
    let lines: Vec<_> = mutants.map(|it| format!("{} {}: {}", it.on_import, it.function, it.after)).collect();
    insta::assert_snapshot!(lines.join("\n"), @r"
    false Tariff.price: pass
    false Tariff.price: pass
    false Tariff.price: except ():
    false Tariff.price: return 'XXnew'
    false Tariff.price: if zone != 'eu':
    false Tariff.price: if zone == 'XXeu':
    false Tariff.price: return None
    false Tariff.price: return await rate(weight, zone)
    true <module>: LIMIT = 21
    true Tariff: unit = 'XXkg'
    true Tariff.price: async def price(self, zone, weight=2):
    ");
}

#[test]
fn a_large_table_gives_few_mutants() {
    let numbers: Vec<String> = (0..500).map(|number| number.to_string()).collect();
    assert_eq!(function(&format!("TABLE = [{}]\n", numbers.join(", "))).mutants.len(), 4);
}

#[test]
fn every_patch_applies_to_the_real_file() {
    for source in [FEE.to_owned(), format!("\u{feff}{}", FEE.trim_end().replace('\n', "\r\n"))] {
        let (module, folder) = (Module::new(&source), tempfile::tempdir().unwrap());
        for mutant in module.load(Build::Instrumented).functions(PATH).remove(0).mutants {
            std::fs::write(folder.path().join(PATH), &source).unwrap();
            std::fs::write(folder.path().join("patch"), module.project().patch(&mutant).unwrap()).unwrap();
            let git = std::process::Command::new("git").args(["apply", "patch"]).current_dir(&folder).output().unwrap();
            assert!(git.status.success(), "{git:?}");
            let patched = std::fs::read_to_string(folder.path().join(PATH)).unwrap();
            assert_eq!(patched.lines().nth(mutant.location.line as usize - 1).unwrap().trim(), mutant.after);
        }
    }
}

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

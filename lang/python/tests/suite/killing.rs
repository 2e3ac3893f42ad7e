//! Each way in which a warm process could give another verdict than a fresh one.

use ecg_lang::{Attack, Build, TestEnd};

use crate::project::{Project, name, run_all};

const SHOP: &str = r#"
import functools
def plain(n): return n + 1
def unchecked(n): return n + 2
@functools.lru_cache
def cached(n): return n + 3
MEMO = {}
def work(n): return n + 4
def memo(n):
    if n not in MEMO: MEMO[n] = work(n)
    return MEMO[n]
def key(n): return n + 5
TABLE = {key(1): "one"}
def entry(n): return n + 6
ENTRY = entry(1)
def shared(n): return n + 7
def count(n):
    while n != 100: n = n + 10
    return n
LEVEL = [0]
def enter(): LEVEL[0] = LEVEL[0] + 8
def leave(): LEVEL[0] -= 8
def after(n): return n + 9 + LEVEL[0]
def ordered(n): return n + 11
LIMIT = 12
SIZES = [13]
def padded(n=14): return n
UNUSED = 15
"#;

const TESTS: &str = r#"
import pytest, shop
READY = []
@pytest.fixture(scope="session")
def eight(): return shop.shared(1)
@pytest.mark.parametrize("n", [1])
def test_plain(n): assert shop.plain(n) == 2
def test_unchecked(): assert shop.unchecked(1)
def test_fills(eight): shop.cached(1), shop.memo(1)
def test_cached(): assert shop.cached(1) == 4
def test_memo(): assert shop.memo(1) == 5
def test_key(): assert shop.TABLE[shop.key(1)] == "one"
def test_entry(): assert shop.ENTRY == 7
def test_shared(eight): assert eight == 8
def test_count(): assert shop.count(0) == 100
def test_level():
    shop.enter(), shop.leave()
    assert shop.LEVEL == [0]
def test_after(): assert shop.after(20) > 0 and shop.LEVEL == [0]
def test_limit(): assert shop.LIMIT < 13
@pytest.mark.parametrize("size", shop.SIZES)
def test_size(size): assert size == 13
def test_default(): assert shop.padded() == 14
def test_prepares(): READY.append(1)
def test_ordered(): assert READY.pop() and shop.ordered(1)
"#;

#[test]
fn verdicts_are_those_of_a_fresh_process() {
    let project = Project::with_pytest(&[("shop.py", SHOP), ("test_shop.py", TESTS)]);
    let mut suite = project.open(&project.plan(Build::Instrumented));
    let runs = run_all(&mut *suite);
    assert!(runs.iter().all(|run| run.end == TestEnd::Passed), "{runs:?}");
    let expected = [
        ("return n - 1", Some("test_plain[1]")),
        ("return n - 2", None),
        ("return n - 3", Some("test_cached")),
        ("return n - 4", Some("test_memo")),
        ("return n - 5", None),
        ("return n - 6", Some("test_entry")),
        ("return n - 7", Some("test_shared")),
        ("n = n - 10", Some("test_count")),
        ("LEVEL[0] - 8", Some("test_level")),
        ("n - 9 + LEVEL[0]", None),
        ("return n - 11", None),
        ("LIMIT = 13", Some("test_limit")),
        ("SIZES = [14]", Some("test_size[13]")),
        ("(n=15): return n", Some("test_default")),
        ("UNUSED = 16", None),
    ];
    let mutants: Vec<_> = suite.functions().into_iter().flat_map(|function| function.mutants).collect();
    let chosen = expected.map(|(after, _)| mutants.iter().find(|it| it.after.ends_with(after)).expect(after));
    let tests = chosen.map(|mutant| {
        let on_import = suite.collection().probes.contains(&mutant.probe);
        Vec::from_iter((0..runs.len()).filter(|test| on_import || runs[*test].probes.contains(&mutant.probe)))
    });
    assert!(tests.iter().all(|tests| !tests.is_empty()));
    let attacks: Vec<_> = chosen.iter().zip(&tests).map(|(mutant, tests)| Attack { mutant, tests }).collect();
    for most in [1, 3] {
        for (killers, (after, killer)) in suite.kill(&attacks, most).unwrap().iter().zip(expected) {
            assert_eq!(killers.first().map(|test| name(&*suite, *test)).as_deref(), killer, "{after}");
        }
    }
    assert!(run_all(&mut *suite).iter().all(|run| run.end == TestEnd::Passed));
}

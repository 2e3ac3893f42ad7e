use std::time::Duration;

use ecg_evidence::{Conditions, Effect};
use ecg_lang::{Build, SuitePlan, TestEnd};

use crate::project::{Project, name, run_all};

const SHOP: (&str, &str) = ("shop.py", "def double(n):\n    return n * 2\n");

#[test]
fn ordinary_tests_pass_as_under_plain_pytest_and_again() {
    let tests = r#"
import asyncio, logging, os, pathlib, signal, threading, time, unittest, uuid, warnings
from unittest import mock
import pytest, shop
SEEN = set()

@pytest.mark.parametrize("n", [1, 2])
def test_table(n, base):
    assert shop.double(n) == n * base
    assert (made := uuid.uuid4()) not in SEEN
    SEEN.add(made)

def test_files(tmp_path, monkeypatch):
    assert pathlib.Path("data.txt").read_text() == "old" and not os.path.exists("new.txt")
    pathlib.Path("data.txt").write_text("changed")
    pathlib.Path("new.txt").write_text("")
    monkeypatch.chdir(tmp_path)
    pathlib.Path("here").write_text("")
    assert os.listdir(tmp_path) == ["here"]

def test_time():
    started, done = time.time(), []
    threading.Timer(0.01, done.append, [1]).start()
    while not done:
        time.sleep(0.02)
    asyncio.run(asyncio.sleep(0.001))
    assert time.time() - started >= 0.01
    with mock.patch("time.time", return_value=5):
        assert time.time() == 5

def test_captures(caplog, capsys, capfd_free=None):
    logging.getLogger().warning("careful")
    print("out")
    assert "careful" in caplog.text and capsys.readouterr().out == "out\n"
    with pytest.warns(UserWarning):
        warnings.warn("old")

def test_signals():
    got = []
    signal.signal(signal.SIGUSR1, lambda *_: got.append(1))
    signal.raise_signal(signal.SIGUSR1)
    assert got

class TestOld(unittest.TestCase):
    def test_method(self):
        self.assertEqual(shop.double(1), 2)
"#;
    let conftest = "import pytest\n@pytest.fixture(scope='session')\ndef base():\n    return 2\n";
    let project = Project::with_pytest(&[
        SHOP,
        ("tests/test_shop.py", tests),
        ("tests/conftest.py", conftest),
        ("data.txt", "old"),
        ("pytest.ini", "[pytest]\naddopts = -x\nfilterwarnings = error\n"),
    ]);
    for (build, conditions) in [(Build::Plain, Conditions::varied(2)), (Build::Instrumented, Conditions::baseline())] {
        let mut suite = project.open(&SuitePlan { conditions, ..project.plan(build) });
        let first = &suite.collection().tests[0];
        assert_eq!((&*first.id, first.location.line, first.last_line), ("tests/test_shop.py::test_table[1]", 7, 11));
        for order in [[0, 1, 2, 3, 4, 5, 6], [6, 5, 4, 2, 1, 0, 0]] {
            let ends: Vec<_> = suite.run(&order).unwrap().into_iter().map(|run| run.end).collect();
            assert_eq!(ends, vec![TestEnd::Passed; 7]);
        }
    }
}

#[test]
fn a_bad_test_or_file_costs_only_itself() {
    let tests = r#"
import os, pytest, shop
def test_wrong(): assert shop.double(2) == 5
def test_hangs():
    while True: pass
def test_exits(): os._exit(3)
def test_stops(): pytest.exit("enough")
def test_skips(): pytest.skip("later")
@pytest.mark.xfail
def test_known(): assert 0
def test_starts_a_program(): os.system("true")
def test_fine(): pass
"#;
    let project = Project::with_pytest(&[
        SHOP,
        ("test_a.py", "import os\nos._exit(1)\n"),
        ("test_b.py", "import missing\n"),
        ("test_c.py", "raise SystemExit(2)\n"),
        ("test_shop.py", tests),
    ]);
    let mut suite = project.open(&project.plan(Build::Plain));
    suite.wait_at_most(Duration::from_secs(1));
    let mut broken: Vec<_> = suite.collection().broken.iter().map(|(id, _)| id.as_str()).collect();
    broken.sort();
    assert_eq!(broken, ["test_a.py", "test_b.py", "test_c.py"]);
    let runs = run_all(&mut *suite);
    let ends: Vec<_> = runs.iter().map(|run| &run.end).collect();
    use TestEnd::*;
    assert!(
        matches!(ends[..], [Failed(why), Hung, Died(_), Failed(_), Skipped(_), ExpectedFailure, Failed(_), Passed]
            if why.starts_with("assert 4 == 5")),
        "{ends:?}"
    );
    assert_eq!(runs[6].effects, [Effect::Program("sh".to_owned())]);
    assert_eq!(runs[7].effects, []);

    let tests = ["./test_shop.py::test_fine", "test_shop.py::test_nothing"].map(String::from).into();
    let suite = project.open(&SuitePlan { tests, ..project.plan(Build::Plain) });
    assert_eq!(suite.collection().tests.len(), 1);
    assert_eq!(suite.collection().broken[0].0, "test_shop.py::test_nothing");
}

#[test]
fn only_a_check_that_could_fail_counts_as_asserted() {
    let tests = r#"
import pytest, shop
def same(a, b): assert a == b
def test_yes_plain(): assert(shop.double(1))
def test_yes_helper(): same(shop.double(1), 2)
def test_yes_raises():
    with pytest.raises(TypeError): shop.double(None)
def test_yes_by_hand():
    if shop.double(1) != 2: raise AssertionError
def test_no_call(): shop.double(1)
def test_no_constant(): assert 1 == 1
def test_no_loop():
    for n in []: assert shop.double(n)
"#;
    let project = Project::with_pytest(&[SHOP, ("test_shop.py", tests)]);
    let mut suite = project.open(&project.plan(Build::Instrumented));
    let runs = run_all(&mut *suite);
    assert_eq!(runs.len(), 7);
    for (test, run) in runs.iter().enumerate() {
        let name = name(&*suite, test);
        assert_eq!((&run.end, run.asserted), (&TestEnd::Passed, name.contains("yes")), "{name}");
    }
}

#[test]
fn unittest_runs_the_tests_of_an_installed_package_under_an_overlay() {
    let tests = r#"
import unittest, shop
class Good(unittest.TestCase):
    @classmethod
    def setUpClass(cls): cls.four = shop.double(2)
    def test_a(self): self.assertEqual(self.four, 4)
    def test_b(self): self.assertGreater(self.four, 0)
class Unready(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no")
    def test_c(self): pass
    def test_d(self): pass
"#;
    let project = Project::without_pytest(&[("site/shop.py", SHOP.1), ("tests/test_shop.py", tests)]);
    let plan = project.plan(Build::Instrumented);
    let mut suite = project.open(&plan);
    assert_eq!(suite.collection().tests[0].id, "test_shop.Good.test_a");
    let runs = run_all(&mut *suite);
    assert_eq!(runs.iter().map(|run| run.end.is_red()).collect::<Vec<_>>(), [false, false, true, true]);
    assert!(runs[1].asserted && !runs[1].probes.is_empty());

    let overlay = vec![("shop.py".to_owned(), "def double(n):\n    return n * 3\n".to_owned())];
    let runs = run_all(&mut *project.open(&SuitePlan { overlay, build: Build::Plain, ..plan }));
    assert_eq!(runs[0].end, TestEnd::Failed("AssertionError: 6 != 4".to_owned()));
    assert_eq!(runs[1].end, TestEnd::Passed);
}

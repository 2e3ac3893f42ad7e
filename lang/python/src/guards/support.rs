//! The little code that guards need besides their cases: a few helpers and a conftest.py.

use super::{literal, scenario};

pub const FOLDER: &str = "tests/guard";

/// Written into each file that uses it, so that a file can be moved or run alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Helper {
    NoCrash,
    TimeLimit,
    Failing,
    AnsweringLate,
    AfterTurns,
    FakeClock,
    Recursions,
    StandIns,
    /// A function of worker/stand_ins.py.
    Shared(&'static str),
}

impl Helper {
    pub fn name(self) -> &'static str {
        match self {
            Self::NoCrash => "no_crash",
            Self::TimeLimit => "time_limit",
            Self::Failing => "failing",
            Self::AnsweringLate => "answering_late",
            Self::AfterTurns => "after_turns",
            Self::FakeClock => "fake_clock",
            Self::Recursions => "recursions",
            Self::StandIns => "stand_ins",
            Self::Shared(name) => name,
        }
    }

    /// As symbols.
    pub fn imports(self) -> &'static [&'static str] {
        match self {
            Self::NoCrash => &["contextlib:", "dis:"],
            Self::TimeLimit => &["contextlib:", "signal:", "tracemalloc:"],
            Self::Failing => &["inspect:", "itertools:", "unittest:mock"],
            Self::AnsweringLate => &["asyncio:", "itertools:", "unittest:mock"],
            Self::AfterTurns => &["asyncio:"],
            Self::StandIns => &["contextlib:", "unittest:mock"],
            Self::Shared(_) => &[],
            Self::Recursions => &["contextlib:", "sys:"],
            Self::FakeClock => &["contextlib:", "inspect:", "sys:", "unittest:mock"],
        }
    }

    pub fn source(self) -> &'static str {
        match self {
            Self::NoCrash => NO_CRASH,
            Self::TimeLimit => TIME_LIMIT,
            Self::Failing => scenario::FAILING,
            Self::AnsweringLate => scenario::ANSWERING_LATE,
            Self::AfterTurns => scenario::AFTER_TURNS,
            Self::FakeClock => scenario::FAKE_CLOCK,
            Self::Recursions => RECURSIONS,
            Self::StandIns => super::outside::STAND_INS,
            Self::Shared(name) => super::outside::source(name),
        }
    }
}

const NO_CRASH: &str = r#"@contextlib.contextmanager
def no_crash(error_class, unless_raised_by=()):
    """Fail on this error, unless one of these packages raises it on purpose."""
    try:
        yield
    except Exception as error:
        last = error.__traceback__
        while last.tb_next:
            last = last.tb_next
        package = last.tb_frame.f_globals.get("__name__", "").partition(".")[0]
        operation = dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]]
        on_purpose = operation == "RAISE_VARARGS" and package in unless_raised_by
        if isinstance(error, error_class) and not on_purpose:
            raise
"#;

// The alarm raises a BaseException, which the code under test does not catch along with its own errors. It is set
// anew each time, so that it cannot go off again while the block is being left.
const TIME_LIMIT: &str = r#"@contextlib.contextmanager
def time_limit(seconds=1, megabytes=100):
    """Fail unless the block ends within these limits. It may reject its input."""
    if not hasattr(signal, "setitimer"):
        pytest.skip("needs an interval timer")
    ticks = iter(range(seconds * 100))

    def check(*_):
        used = tracemalloc.get_traced_memory()[0]
        is_over = next(ticks, None) is None or used > megabytes * 2**20
        signal.setitimer(signal.ITIMER_REAL, 1 if is_over else 0.01)
        if is_over:
            pytest.fail("over the limit")

    handler = signal.signal(signal.SIGALRM, check)
    timer = signal.setitimer(signal.ITIMER_REAL, 0.01)
    tracemalloc.start()
    try:
        yield
    except pytest.fail.Exception:
        raise TimeoutError("it did not finish") from None
    except Exception as error:
        if isinstance(error, (AssertionError, MemoryError)):
            raise
    finally:
        signal.setitimer(signal.ITIMER_REAL, *timer)
        signal.signal(signal.SIGALRM, handler)
        tracemalloc.stop()
"#;

const RECURSIONS: &str = r#"def recursions(function, arguments, limit):
    """Count how often a call re-enters a running function of its package."""
    package, running, count = function.__module__.partition(".")[0], [], 0

    class Enough(BaseException):
        pass

    def watch(frame, event, _):
        nonlocal count
        is_own = frame.f_globals.get("__name__", "").partition(".")[0] == package
        if is_own and event == "return":
            running.pop()
        elif is_own and event == "call":
            count += frame.f_code in running
            running.append(frame.f_code)
            if count >= limit:
                raise Enough

    profiler = sys.getprofile()
    with contextlib.suppress(Exception, Enough):
        sys.setprofile(watch)
        function(*arguments)
    sys.setprofile(profiler)
    return count
"#;

pub const PLAIN_PACKAGE: &str = "\"\"\"Tests of observed behaviour. Select them with `pytest -m guard`.\"\"\"\n";

pub const REGISTER_MARKER: &str = r#"def pytest_configure(config):
    config.addinivalue_line("markers", "guard: pins behaviour that was observed")
"#;

const QUIET_IMPORTS: &str = r#"@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    """Let guards import code that warns on import, even where warnings are errors."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield
"#;

/// `roots` are the folders that the project is imported from, relative to it.
pub fn conftest(roots: &[String]) -> String {
    let imports =
        if roots.is_empty() { "import warnings\n" } else { "import sys\nimport warnings\nfrom pathlib import Path\n" };
    let head = with_paths(&format!("{imports}\nimport pytest\n"), roots);
    format!("{head}\n\n{REGISTER_MARKER}\n\n{QUIET_IMPORTS}")
}

/// The `__init__.py` of guards for unittest, which has no conftest.py.
pub fn package(roots: &[String]) -> String {
    with_paths(if roots.is_empty() { "" } else { "import sys\nfrom pathlib import Path\n" }, roots)
}

fn with_paths(imports: &str, roots: &[String]) -> String {
    let mut text = format!("\"\"\"Set-up for the guards in this folder.\"\"\"\n\n{imports}\n");
    if !roots.is_empty() {
        text += "# So that the project can be imported without being installed.\n";
        text += "PROJECT = Path(__file__).resolve().parent.parent.parent\n";
    }
    text.extend(roots.iter().rev().map(|root| path_line(root)));
    text
}

fn path_line(root: &str) -> String {
    let within = if root.is_empty() { String::new() } else { format!(" / {}", literal::text(root, false)) };
    format!("sys.path.insert(0, str(PROJECT{within}))\n")
}

/// A conftest.py with the roots that have come since it was written, such as that of a new props file.
pub fn with_roots(text: &str, roots: &[String]) -> Option<String> {
    let at = text.find("sys.path.insert(0, str(PROJECT")?;
    let unquoted = |text: &str| text.replace(['"', '\''], "");
    let lines = roots.iter().rev().map(|root| path_line(root));
    let missing: String = lines.filter(|line| !unquoted(text).contains(unquoted(line).trim_end())).collect();
    (!missing.is_empty()).then(|| [&text[..at], &missing, &text[at..]].concat())
}

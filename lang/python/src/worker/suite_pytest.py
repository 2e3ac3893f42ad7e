"""A suite under the project's own pytest, whose loop over the tests is taken over."""

from __future__ import annotations

import importlib
import inspect
import io
import sys
import warnings
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any

from . import channel, effects, probes, suite_world
from .runner import brief, calm_plugins, path_of, starts_services

pytest: Any = importlib.import_module("pytest")
wrapper: Callable[[Callable[..., Any]], Any] = pytest.hookimpl(hookwrapper=True, tryfirst=True)
first: Callable[[Callable[..., Any]], Any] = pytest.hookimpl(tryfirst=True)

# pytest imports these as it starts, which it does again for each mutant that acts on import.
for _name in [f"_pytest.{name}" for name in getattr(sys.modules["_pytest.config"], "default_plugins", ())] + ["pdb"]:
    with suppress(ImportError):
        importlib.import_module(_name)

_AROUND_A_TEST = ("runtest_protocol", "runtest_setup", "runtest_call", "runtest_teardown", "runtest_makereport")
# Their hooks do nothing to a plain function without marks or fixtures.
_HARMLESS = ("_pytest", "_ecg", "pytest_cov", "xdist", "anyio", "pytest_asyncio", "pytest_timeout")


def _end(reports: list[Any]) -> Any:
    for report in reports:
        if report.failed:
            text = getattr(getattr(report.longrepr, "reprcrash", None), "message", None) or str(report.longrepr)
            return {"Failed": suite_world.tidy(text if report.when == "call" else f"in {report.when}: {text}")}
    for report in reports:
        # A subtest's own skip says nothing of the test.
        if report.skipped and not hasattr(report, "context"):
            if hasattr(report, "wasxfail"):
                return "ExpectedFailure"
            reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
            return {"Skipped": suite_world.tidy(reason.removeprefix("Skipped: "))}
    return "Passed" if reports else {"Skipped": "pytest did not run it"}


def _same(old: Any, new: Any) -> bool:
    """Whether a value from one import of the tests can stand for that from another."""
    if old is new or type(old) is not type(new):
        return old is new
    if isinstance(old, dict):
        return _same(list(old.items()), list(new.items()))
    if isinstance(old, (list, tuple, set, frozenset, range)):
        return len(old) == len(new) and all(map(_same, old, new))
    return type(old) in (str, bytes, int, float) and repr(old) == repr(new)


def _marks(*owners: Any) -> list[Any]:
    found = [getattr(owner, "pytestmark", []) for owner in owners]
    marks = [mark for some in found for mark in (some if isinstance(some, list) else [some])]
    return [(mark.name, mark.args, mark.kwargs) for mark in marks]


def _row(item: Any) -> int | None:
    """Several tables count as one, in which the first changes slowest."""
    row = None
    with suppress(Exception):
        for mark in reversed(item.own_markers):
            if mark.name == "parametrize":
                given = {**dict(zip(("argnames", "argvalues"), mark.args)), **mark.kwargs}
                names, entries = given["argnames"], given["argvalues"]
                is_text = isinstance(names, str)
                names = names.replace(",", " ").split() if is_text else names
                cells = [id(item.callspec.params[name]) for name in names]
                rows = (
                    entry.values if hasattr(entry, "marks") else [entry] if is_text and len(names) == 1 else entry
                    for entry in entries
                )
                at = next(at for at, entry in enumerate(rows) if list(map(id, entry)) == cells)
                row = (row or 0) * len(entries) + at
    return row


class Plugin:
    def __init__(self, request: Any, ready: Callable[[Any], None]) -> None:
        self.request, self.ready = request, ready
        self.reports: list[Any] = []
        # The probes of each fixture that outlasts a test.
        self.fixtures: dict[str, dict[int, None]] = {}
        self.bare: dict[int, bool] = {}
        # The module or class that holds each test, after another import.
        self.owners: dict[Any, Any] = {}

    @wrapper
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Generator[None]:
        calm_plugins(early_config, args)
        yield

    @first
    def pytest_make_collect_report(self, collector: Any) -> Any:
        if collector.nodeid in self.request["ignored"]:
            return sys.modules["_pytest.reports"].CollectReport(collector.nodeid, "passed", None, [])
        channel.progress[channel.BEAT] += 1
        channel.send("Part", {"Entered": collector.nodeid})
        return None

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            channel.send("Part", {"Broken": [report.nodeid, brief(str(report.longrepr))]})

    @first
    def pytest_collection_modifyitems(self) -> None:
        channel.send("Part", {"Entered": ""})

    @wrapper
    def pytest_fixture_setup(self, fixturedef: Any) -> Generator[None]:
        if fixturedef.scope == "function":
            yield
            return
        before = dict(probes.hit)
        probes.hit.clear()
        yield
        self.fixtures.setdefault(fixturedef.argname, {}).update(probes.hit)
        probes.hit.update(before)

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.reports.append(report)

    @first
    def pytest_runtestloop(self, session: Any) -> None:
        self.session, self.items, config = session, session.items, session.config
        self.ids = [item.nodeid.encode(errors="replace").decode() for item in self.items]
        hooks = [getattr(config.hook, f"pytest_{name}") for name in (*_AROUND_A_TEST, "pyfunc_call", "generate_tests")]
        homes = {str(hook.function.__module__) for caller in hooks for hook in caller.get_hookimpls()}
        filters = [*config.getini("filterwarnings"), *(config.getoption("pythonwarnings", None) or ())]
        self.is_plain = all(home.partition(".")[0] in _HARMLESS for home in homes) and not any(
            entry.lstrip().startswith("e") for entry in filters
        )
        if self.request["switching"]:
            self.rebindable()  # Found once here, not in every fork.
        self.ready(self)

    def place(self, test: int) -> tuple[str, int, int | None]:
        item = self.items[test]
        code = getattr(inspect.unwrap(getattr(item, "function", None)), "__code__", None)  # type: ignore[arg-type]
        if code and code.co_filename.startswith(suite_world.view):
            return suite_world.tidy(code.co_filename), code.co_firstlineno, _row(item)
        return suite_world.tidy(str(path_of(item))), max(item.location[1] or 0, 0) + 1, None

    def is_bare(self, test: int) -> bool:
        """Whether calling its function is all that pytest would do."""
        if test not in self.bare:
            item = self.items[test]
            given = getattr(getattr(item, "callspec", None), "params", {})
            self.bare[test] = (
                self.is_plain
                and type(item) is pytest.Function
                and not inspect.iscoroutinefunction(item.obj)
                and all(mark.name == "parametrize" and not mark.kwargs.get("indirect") for mark in item.iter_markers())
                and set(item.fixturenames) == set(given) == set(item._fixtureinfo.argnames)
                and all(
                    item._fixtureinfo.name2fixturedefs[name][-1].func.__module__ == "_pytest.python" for name in given
                )
            )
        return self.bare[test]

    def rebind(self) -> list[int]:
        owners: dict[Any, Any] = {}
        for item in self.rebindable():
            key = item.parent, item.originalname
            if key not in owners:
                owners[key] = None
                with suppress(Exception):
                    module = sys.modules[item.module.__name__]
                    owner = getattr(module, item.cls.__name__) if item.cls else module
                    marks = _marks(module, owner, getattr(owner, item.originalname))
                    if _same(_marks(item.module, item.cls or item.module, item.obj), marks):
                        owners[key] = owner
            self.owners[item] = owners[key]
        return [test for test, item in enumerate(self.items) if self.owners.get(item)]

    def rebindable(self) -> list[Any]:
        return [item for test, item in enumerate(self.items) if self.is_bare(test)]

    def call(self, item: Any) -> Any:
        owner = self.owners.get(item, item.cls)
        with warnings.catch_warnings(record=True):
            try:
                function = getattr(owner() if item.cls else owner, item.originalname) if owner else item.obj
                function(**(item.callspec.params if item.fixturenames else {}))
            except BaseException as error:
                skips = isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception))
                return {"Skipped" if skips or type(error).__name__ == "SkipTest" else "Failed": ""}
        return "Passed"

    def run(self, test: int, later: Iterator[int], hurry: bool) -> Any:
        if starts_services(self.items[test]):
            with effects.unwatched():
                return self.run_item(test, iter(()), hurry)
        return self.run_item(test, later, hurry)

    def run_item(self, test: int, later: Iterator[int], hurry: bool) -> Any:
        item = self.items[test]
        if hurry and self.is_bare(test):
            return self.call(item)
        after: Any = next((self.items[other] for other in later if not (hurry and self.is_bare(other))), None)
        if hurry:
            # Wording a failure costs more than most tests do.
            item._repr_failure_py = lambda *_, **__: "failed"
        examples = getattr(item, "dtest", None)
        names = dict(examples.globs) if examples else {}
        self.reports = []
        try:
            item.ihook.pytest_runtest_protocol(item=item, nextitem=item.parent if after is item else after)
        except BaseException as error:
            self.close()
            return {"Failed": suite_world.tidy(f"it stopped pytest: {type(error).__name__}: {error}")}
        if examples:
            examples.globs.update(names)  # A run clears them.
            probes.hit[probes.ASSERTED] = None
        for name in getattr(item, "fixturenames", ()):
            probes.hit.update(self.fixtures.get(name, ()))
        return _end(self.reports)

    def close(self) -> None:
        state = self.session._setupstate
        if state.stack:
            with suppress(BaseException):
                state.teardown_all() if hasattr(state, "teardown_all") else state.teardown_exact(None)


def collect(request: Any, ready: Callable[[Any], None]) -> str:
    """Returns why pytest did not get as far as its tests."""
    flags = ["--tb=no", "-qq", "--maxfail=0", "--continue-on-collection-errors"]
    # So that ids are paths from the project's folder, wherever its settings lie.
    flags.append(f"--rootdir={suite_world.view}")
    if request["instrumented"]:
        flags.append("--assert=plain")
    sys.stderr = errors = io.StringIO()
    try:
        pytest.main([*flags, *request["paths"]], plugins=[Plugin(request, ready)])
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
    return brief(errors.getvalue()) if errors.getvalue() else "it stops pytest"

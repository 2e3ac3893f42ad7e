"""Drives a `runner.Session` with unittest's tests, which it shows as pytest would. So one judge serves both."""

from __future__ import annotations

import copy
import os
import traceback
import unittest
import warnings
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import effects, suite_unittest


def _raised(error: BaseException) -> Any:
    words = "".join(traceback.format_exception_only(type(error), error))
    return SimpleNamespace(type=type(error), value=error, exconly=lambda: words)


class Result(unittest.TestResult):
    """One report, of the first thing that went wrong."""

    def __init__(self) -> None:
        super().__init__()
        self.reports: list[tuple[Any, Any]] = []

    def note(self, test: Any, outcome: str, error: BaseException | None = None, **more: Any) -> None:
        ends = {name: name == outcome for name in ("passed", "failed", "skipped")}
        when = "call" if isinstance(test, unittest.TestCase) else "setup"
        if not self.reports or self.reports[0][0].passed:
            self.reports[:] = [(SimpleNamespace(when=when, **ends, **more), None if error is None else _raised(error))]

    def addSuccess(self, test: Any) -> None:
        self.note(test, "passed")

    def addError(self, test: Any, err: Any) -> None:
        self.note(test, "failed", err[1])

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        self.note(test, "skipped", unittest.SkipTest(reason))

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.note(test, "skipped", err[1], wasxfail="")

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.note(test, "failed")


class Item:
    # Warnings are always recorded here, so no mark has to be added for that.
    own_markers = (SimpleNamespace(name="filterwarnings"),)

    def __init__(self, case: Any, path: Path, session: Any) -> None:
        self.case, self.path, self.session, self.ihook = case, path, session, self
        self.originalname = case._testMethodName
        self.name = f"{type(case).__name__}::{self.originalname}"

    def get_closest_marker(self, name: str) -> bool:
        return name == "xfail" and hasattr(getattr(self.case, self.originalname), "__unittest_expecting_failure__")

    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> None:
        result, case = Result(), copy.copy(self.case)
        with warnings.catch_warnings(record=True) as given:
            warnings.simplefilter("always")
            getattr(self.session, "pytest_runtest_call", lambda: None)()
            unittest.TestSuite([case]).run(result)
            effects._watching = False
        self.session.reports, self.session.warned = result.reports, bool(given)


def _discover(session: Any) -> None:
    """As plain `python -m unittest` does, to show what the guards' packages do to the project's own tests."""
    with suppress(Exception):
        for case in suite_unittest.flat(unittest.TestLoader().discover(os.getcwd())):
            if type(case).__name__ == "_FailedTest":
                why = str(case._exception).strip().rpartition("\n")[2]
                session.emit({"broken": [f"{case._testMethodName.replace('.', '/')}.py", why]})


def main(session: Any, paths: list[str]) -> None:
    session.emit({"started": True})
    items = []
    for path in paths:
        try:
            cases = suite_unittest.cases_in(os.getcwd(), path)
        except BaseException as error:
            session.emit({"broken": [path, f"{type(error).__name__}: {error}".partition("\n")[0][:200]]})
        else:
            items += [Item(case, Path.cwd() / path, session) for case in cases]
            session.emit({})
    if session.whole:
        _discover(session)
    session.pytest_runtestloop(SimpleNamespace(items=items))

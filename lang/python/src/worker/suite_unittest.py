"""A suite under plain `unittest` or Django's runner, for a project that does not use pytest."""

from __future__ import annotations

import copy
import importlib
import inspect
import os
import sys
import unittest
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import channel, django_runner, probes, suite_world


def _words(error: BaseException) -> str:
    return suite_world.tidy(f"{type(error).__name__}: {error}")


class Result(unittest.TestResult):
    def __init__(self) -> None:
        super().__init__()
        # So that a suite of one test leaves its class and module set up.
        self._testRunEntered = True
        self.end: Any = None
        # The probes that setting up a class or a module reached, by module.
        self.fixtures: dict[str, dict[int, None]] = {}

    def startTest(self, test: Any) -> None:
        probes.hit.update(shared := self.fixtures.setdefault(type(test).__module__, {}))
        shared.update(probes.hit)
        self.end = "Passed"

    def addError(self, test: Any, err: Any) -> None:
        self.end = {"Failed": _words(err[1])}

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err:
            self.addError(test, err)

    def addSkip(self, test: Any, reason: str) -> None:
        if not hasattr(test, "test_case"):
            self.end = {"Skipped": suite_world.tidy(str(reason))}

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.end = "ExpectedFailure"

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.end = {"Failed": "it is marked as failing, but passed (XPASS)"}


class Tests:
    def __init__(self, cases: list[tuple[Any, str]], guards: str) -> None:
        self.cases = cases
        # The lock names a guard by its file, and alike under every runner.
        self.ids = [
            f"{path}::{type(case).__name__}::{case._testMethodName}" if path.startswith(f"{guards}/") else case.id()
            for case, path in cases
        ]
        self.result = Result()

    def place(self, test: int) -> tuple[str, int, None]:
        case, path = self.cases[test]
        code = getattr(inspect.unwrap(getattr(case, case._testMethodName)), "__code__", None)
        if code and code.co_filename.startswith(suite_world.view):
            return suite_world.tidy(code.co_filename), code.co_firstlineno, None
        return path, 1, None

    def run(self, test: int, later: Iterator[int], hurry: bool) -> Any:
        case = copy.copy(self.cases[test][0])
        examples = getattr(case, "_dt_test", None)
        names = dict(examples.globs) if examples else {}
        # After a class fails to set up, its other tests report nothing, and so share the end of the first.
        try:
            with warnings.catch_warnings(record=True):
                warnings.simplefilter("default")
                unittest.TestSuite([case]).run(self.result)
        except BaseException as error:
            return {"Failed": _words(error)}
        if examples:
            examples.globs.update(names)  # A run clears them.
            probes.hit[probes.ASSERTED] = None
        end = self.result.end or {"Skipped": "unittest did not run it"}
        after = next(later, None)
        if after is None or type(self.cases[after][0]).__module__ != type(case).__module__:
            self.result.end = None
            end = self.close() or end
        return end

    def rebind(self) -> list[int]:
        return []  # Collecting costs little more than importing.

    def close(self) -> Any:
        result, self.result = self.result, Result()
        result._testRunEntered = False
        with suppress(BaseException):
            unittest.TestSuite().run(result)
        return result.end


def flat(suite: Any) -> list[Any]:
    return [case for inner in suite for case in flat(inner)] if isinstance(suite, unittest.TestSuite) else [suite]


def cases_in(view: str, path: str) -> list[Any]:
    base, name = os.path.split(f"{view}/{path[:-3]}")
    while base != view and os.path.exists(f"{base}/__init__.py"):
        base, package = os.path.split(base)
        name = f"{package}.{name}"
    if base not in sys.path:
        sys.path.insert(0, base)
    return flat(unittest.TestLoader().loadTestsFromModule(importlib.import_module(name)))


def collect(request: Any, ready: Callable[[Any], None]) -> str:
    try:
        django_runner.start()
    except Exception as error:
        return _words(error)
    cases = []
    for path in request["files"]:
        if path in request["ignored"]:
            continue
        channel.progress[channel.BEAT] += 1
        channel.send("Part", {"Entered": path})
        try:
            cases += [(case, path) for case in cases_in(suite_world.view, path)]
        except unittest.SkipTest:
            continue
        except BaseException as error:
            channel.send("Part", {"Broken": [path, _words(error)]})
    ready(Tests(cases, request["guards"]))
    return ""

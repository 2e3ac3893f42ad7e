"""Runs examples and tests for the calls that they make. Whether they pass is of no interest."""

from __future__ import annotations

import ast
import builtins
import importlib
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from types import CoroutineType, FunctionType, GeneratorType
from typing import Any

from . import channel, effects, probes, steps
from .record_log import Log
from .record_rewrite import RECORDER, Rewriter

FUEL, STATEMENT_SECONDS, MOST_ROWS = 200, 0.4, 80
# What examples use without importing it.
_USUAL = ("datetime", "decimal", "fractions", "collections", "functools", "itertools", "operator", "io", "pathlib")
_MODULES = (*_USUAL, "re", "math", "json", "string", "os", "sys", "time", "random", "copy")


class Overdue(BaseException):
    pass


class Lenient(dict[str, Any]):
    """Globals in which a missing name is looked for where its writer would have had it."""

    def __init__(self, module: str, preset: dict[str, Any]) -> None:
        super().__init__(preset)
        parts = module.split(".")
        self.homes = [sys.modules[".".join(parts[:length])] for length in range(len(parts), 0, -1)]

    def __missing__(self, name: str) -> Any:
        for home in (*self.homes, builtins):
            if name in vars(home):
                return vars(home)[name]
        if name == self.homes[-1].__name__ or name in _MODULES:
            return importlib.import_module(name)
        for home in map(importlib.import_module, _USUAL):
            if not name.startswith("_") and name in vars(home):
                return vars(home)[name]
        raise KeyError(name)


def _overdue(*_: Any) -> None:
    raise Overdue


class Runner:
    def __init__(self, request: dict[str, Any]) -> None:
        self.module, self.log = request["module"], Log(request["known"])
        # The other clocks are virtual here.
        self.until = os.times().elapsed + request["seconds"]
        with effects.unwatched():
            signal.signal(signal.SIGALRM, _overdue)

    def has_time(self) -> bool:
        return os.times().elapsed < self.until

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> None:
        channel.progress[channel.BEAT] += 1
        probes.allowance = FUEL
        effects.seen.clear()
        try:
            # It repeats, since an example may catch it.
            signal.setitimer(signal.ITIMER_REAL, STATEMENT_SECONDS, STATEMENT_SECONDS / 4)
            try:
                if self.has_time():
                    result = action(*arguments)
                    if type(result) is CoroutineType:
                        steps.wait(result)
            finally:
                signal.setitimer(signal.ITIMER_REAL, 0)
        except BaseException:
            return

    def script(self, pieces: list[str], test: tuple[str, str] | None) -> None:
        preset = {RECORDER: self.log, "__name__": "__example__"}
        if test:
            preset.update(__package__=test[0].rpartition(".")[0], __file__=test[1])
            sys.path.append(os.path.dirname(test[1]))
        scope = Lenient(self.module, preset)
        for piece in itertools.takewhile(lambda _: self.has_time(), pieces):
            try:
                statements = ast.parse(piece).body
            except (SyntaxError, ValueError):
                continue
            for statement in statements:
                self.attempt(_execute, statement, scope)
        for name, value in list(scope.items()) if test else ():
            if isinstance(value, type) and value.__module__ == "__example__":
                for method in (method for method in dir(value) if method.startswith("test")):
                    self.test(getattr(value, method), scope, value)
            elif name.startswith("test"):
                self.test(value, scope, None)

    def test(self, function: Any, scope: Lenient, owner: type | None) -> None:
        if type(function) is FunctionType:
            for row in itertools.islice(_rows([*_marks(function), *_marks(owner)]), MOST_ROWS):
                self.attempt(_run_test, function, row, scope, owner)


def _execute(statement: ast.stmt, scope: Lenient) -> Any:
    tree = ast.fix_missing_locations(ast.Module([Rewriter().visit(statement)], []))
    return eval(compile(tree, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), scope)


def _marks(holder: Any) -> list[Any]:
    marks = getattr(holder, "pytestmark", [])
    return [mark for mark in marks if mark.name == "parametrize"] if isinstance(marks, list) else []


def _rows(marks: list[Any]) -> Iterator[dict[str, Any]]:
    """Each combination of the arguments that `pytest.mark.parametrize` lists."""
    tables = []
    for mark in marks:
        given = {**dict(zip(("argnames", "argvalues"), mark.args)), **mark.kwargs}
        columns = given["argnames"].replace(",", " ").split() if isinstance(given["argnames"], str) else given["argnames"]
        rows = list(itertools.islice(given["argvalues"], 20 * MOST_ROWS))
        alone = len(columns) == 1 and isinstance(given["argnames"], str)
        cells = [row.values if type(row).__name__ == "ParameterSet" else [row] if alone else row for row in rows]
        tables.append([dict(zip(columns, row)) for row in cells[:: len(cells) // MOST_ROWS + 1]])
    for combination in itertools.product(*tables):
        yield {name: value for row in combination for name, value in row.items()}


def _call(function: Any, given: dict[str, Any], scope: Lenient, instance: Any) -> Any:
    """Calls a test or a fixture. Fixtures come from the same file, and one that is not there is `None`."""
    while hasattr(function, "__wrapped__") and "fixture" in f"{type(function)}{vars(function)}".lower():
        function = function.__wrapped__
    code = function.__code__
    arguments = []
    for name in code.co_varnames[: code.co_argcount - len(function.__defaults__ or ())]:
        if name not in given:
            given[name] = instance if name == "self" else None
            fixture = getattr(type(instance), name, None) or scope.get(name)
            if hasattr(fixture, "__wrapped__"):
                value = _call(fixture, given, scope, instance)
                given[name] = next(value) if type(value) is GeneratorType else value
        arguments.append(given[name])
    return function(*arguments)


def _run_test(function: FunctionType, row: dict[str, Any], scope: Lenient, owner: Any) -> Any:
    instance = None
    if owner:
        instance = owner(function.__name__) if hasattr(owner, "setUp") else owner()
        for name in ("setUpClass", "setUp", "setup_method"):
            prepare = getattr(instance, name, None)
            if prepare:
                prepare(*[function][: prepare.__code__.co_argcount - 1])
    return _call(function, row, scope, instance)


def handle(request: dict[str, Any]) -> Any:
    importlib.import_module(request["module"])
    runner = Runner(request)
    for script in request["scripts"]:
        try:
            runner.script(script["pieces"], script["test"])
        except BaseException:
            continue  # A test file that is past our understanding costs only itself.
    effects.wipe()
    return runner.log.events

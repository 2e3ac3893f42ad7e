"""Runs examples and tests for the calls that they make. Only doctests are held to their results."""

from __future__ import annotations

import ast
import builtins
import importlib
import itertools
import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from types import CoroutineType, FunctionType, GeneratorType
from typing import Any

from . import channel, effects, probes, steps
from .record_log import Log
from .record_pytest import FIXTURE, TABLES, Pytest
from .record_rewrite import RECORDER, Rewriter
from .record_shown import contradicts, is_plain, shown_in
from .values import describe

FUEL, MOST_ROWS = 200, 80
_FAILED = object()
# For one statement. Processor time, so that a busy machine changes nothing; wall time catches one that only waits.
_TIMERS = {signal.ITIMER_PROF: 0.25, signal.ITIMER_REAL: 1.0}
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
        self.until: float = os.times().elapsed + request["seconds"]
        with effects.unwatched():
            signal.signal(signal.SIGALRM, _overdue)
            signal.signal(signal.SIGPROF, _overdue)

    def has_time(self) -> bool:
        return os.times().elapsed < self.until

    def attempt(self, action: Callable[..., Any], *arguments: Any) -> Any:
        """Its result, or `_FAILED`."""
        channel.progress[channel.BEAT] += 1
        probes.allowance = FUEL
        effects.seen.clear()
        with suppress(BaseException):
            try:
                # They repeat, since an example may catch the error.
                for timer, seconds in _TIMERS.items():
                    signal.setitimer(timer, seconds, seconds / 4)
                result = action(*arguments) if self.has_time() else _FAILED
                return steps.wait(result) if type(result) is CoroutineType else result
            finally:
                for timer in _TIMERS:
                    signal.setitimer(timer, 0)
        return _FAILED

    def check(self, piece: str, statement: ast.Expr, shown: Any, scope: Lenient) -> bool:
        """Runs a doctest, and marks its event if it steadily gives something else. Returns whether it agreed."""
        log, logged = self.log, len(self.log.events)
        result = self.attempt(_evaluate, statement, scope)
        if result is _FAILED or not is_plain(result) or result == shown:
            return result is not _FAILED
        is_its_call = len(log.events) > logged and log.last_result is result and log.events[-1]["returned"]
        if is_its_call and isinstance(statement.value, (ast.Call, ast.Attribute)) and contradicts(result, shown):
            event, again = log.events[-1], self.attempt(_evaluate, ast.parse(piece).body[0], scope)
            if log.is_pure and not effects.seen and is_plain(again) and again == result:
                event["shown"] = piece.partition("\n")[0], describe(shown)
        return False

    def script(self, pieces: list[str], test: tuple[str, str] | None, doc: str) -> None:
        preset = {RECORDER: self.log, "__name__": "__example__"}
        if test:
            preset.update(__package__=test[0].rpartition(".")[0], __file__=test[1])
            sys.path.append(os.path.dirname(test[1]))
        scope = Lenient(self.module, preset)
        # It is emptied once a line fails, or does something that a case would not repeat.
        shown, self.log.is_pure = shown_in(doc), True
        for piece in itertools.takewhile(lambda _: self.has_time(), pieces):
            try:
                statements = ast.parse(piece).body
            except (SyntaxError, ValueError):
                shown.clear()
                continue
            for statement in statements:
                if piece in shown and len(statements) == 1 and isinstance(statement, ast.Expr):
                    is_sound = self.check(piece, statement, shown[piece], scope)
                else:
                    is_sound = _only_binds(statement) & (self.attempt(_execute, statement, scope) is not _FAILED)
                if not is_sound or effects.seen or "doctest:" in piece:
                    shown.clear()
        for name, value in list(scope.items()) if test else ():
            if isinstance(value, type) and value.__module__ == "__example__":
                for method in (method for method in dir(value) if method.startswith("test")):
                    self.test(getattr(value, method), scope, value)
            elif name.startswith("test"):
                self.test(value, scope, None)

    def test(self, function: Any, scope: Lenient, owner: type | None) -> None:
        if type(function) is FunctionType:
            for row in itertools.islice(_rows((function, owner)), MOST_ROWS):
                self.attempt(_run_test, function, row, scope, owner)


def _execute(statement: ast.stmt, scope: Lenient) -> Any:
    tree = ast.fix_missing_locations(ast.Module([Rewriter().visit(statement)], []))
    return eval(compile(tree, "<example>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), scope)


def _evaluate(statement: ast.Expr, scope: Lenient) -> Any:
    tree = ast.fix_missing_locations(ast.Expression(Rewriter().visit(statement.value)))
    return eval(compile(tree, "<example>", "eval", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True), scope)


def _only_binds(statement: ast.stmt) -> bool:
    """Whether it leaves the project's shared state alone, as far as its syntax shows."""
    if isinstance(statement, ast.Assign):
        return all(isinstance(target, ast.Name) for target in statement.targets)
    return isinstance(statement, (ast.Import, ast.ImportFrom, ast.FunctionDef))


def _rows(holders: tuple[Any, ...]) -> Iterator[dict[str, Any]]:
    """Each combination of the arguments that `parametrize` lists."""
    tables = [table for holder in holders for table in getattr(holder, TABLES, ())]
    for combination in itertools.product(*(table[:: len(table) // MOST_ROWS + 1] for table in tables)):
        yield {name: value for row in combination for name, value in row.items()}


def _call(function: Any, given: dict[str, Any], scope: Lenient, instance: Any) -> Any:
    """Calls a test or a fixture. Fixtures come from the same file, and one that is not there is `None`."""
    code = function.__code__
    wanted = code.co_varnames[: code.co_argcount - len(function.__defaults__ or ())]
    for name in (name for name in wanted if name not in given):
        given[name] = instance if name == "self" else None
        fixture = getattr(type(instance), name, None) or scope.get(name)
        if type(fixture) is FunctionType and hasattr(fixture, FIXTURE):
            value = _call(fixture, given, scope, instance)
            given[name] = next(value) if type(value) is GeneratorType else value
    return function(*(given[name] for name in wanted))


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
    sys.modules["pytest"] = Pytest("pytest")
    runner = Runner(request)
    for script in request["scripts"]:
        # A test file that is past our understanding costs only itself.
        with suppress(BaseException):
            runner.script(script["pieces"], script["test"], script["doc"])
    effects.wipe()
    return runner.log.events

"""As much of pytest as it takes for tests to make their calls. The real one is slow to import, or missing."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from types import FunctionType, ModuleType
from typing import Any

TABLES, FIXTURE = "__tables__", "__fixture__"
_MOST_ROWS = 2000


class _Row(tuple[Any, ...]):
    """What `pytest.param` gives."""


class _Anything:
    """A mark or a helper that makes no difference to the calls."""

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        decorates = len(arguments) == 1 and isinstance(arguments[0], (type, FunctionType)) and not named
        return arguments[0] if decorates else self

    def __getattr__(self, name: str) -> Any:
        return _parametrize if name == "parametrize" else self


def _parametrize(argnames: Any, argvalues: Any, *_: Any, **__: Any) -> Callable[[Any], Any]:
    columns = argnames.replace(",", " ").split() if isinstance(argnames, str) else argnames
    alone = len(columns) == 1 and isinstance(argnames, str)
    rows = [[row] if alone and type(row) is not _Row else row for row in islice(argvalues, _MOST_ROWS)]

    def mark(test: Any) -> Any:
        setattr(test, TABLES, [*getattr(test, TABLES, ()), [dict(zip(columns, row)) for row in rows]])
        return test

    return mark


class Pytest(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return _Anything()

    def param(self, *values: Any, **_: Any) -> _Row:
        return _Row(values)

    def fixture(self, function: Any = None, **_: Any) -> Any:
        if function is None:
            return self.fixture
        setattr(function, FIXTURE, True)
        return function

    def raises(self, *_: Any, **__: Any) -> Any:
        return suppress(Exception)

    warns = deprecated_call = raises

    def importorskip(self, name: str, *_: Any, **__: Any) -> ModuleType:
        return importlib.import_module(name)

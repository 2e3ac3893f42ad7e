"""What the names in the project's code stand for, in the serde form of `Thing` in catalog/facts.rs."""

from __future__ import annotations

import enum
import functools
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from . import names
from .reflect_hints import is_a, literal, text

MOST_KEYS, LONGEST = 64, 300
_CONTAINERS = (list, tuple, set, frozenset)
_MISSING = object()


def is_unready(value: Any) -> bool:
    """Whether it is a lazy proxy that cannot make its object."""
    try:
        isinstance(value, tuple)
    except Exception:
        return True
    return False


def static(holder: Any, name: str) -> Any:
    """An attribute, without running a property or `__getattr__`."""
    if is_unready(holder):
        return _MISSING
    if isinstance(holder, tuple) and name in getattr(type(holder), "_fields", ()):
        return getattr(holder, name)
    if isinstance(holder, enum.EnumMeta):
        return holder.__members__.get(name, vars(holder).get(name, _MISSING))
    for layer in holder.__mro__ if isinstance(holder, type) else (holder,):
        try:
            return object.__getattribute__(layer, "__dict__")[name]
        except (AttributeError, KeyError):
            continue
    return _MISSING


def layers(thing: Any, name: str = "") -> list[Any]:
    """A callable, then each one that it wraps."""
    found = [thing]
    while len(found) < 10 and not is_unready(thing):
        inner = static(thing, "__wrapped__")
        if is_a(thing, (staticmethod, classmethod, MethodType)):
            inner = thing.__func__
        elif is_a(thing, property):
            inner = thing.fget
        elif inner is _MISSING and is_a(thing, FunctionType):
            # A decorator that does not say what it wraps still holds it.
            held = (cell.cell_contents for cell in thing.__closure__ or () if "empty" not in repr(cell))
            inner = next((it for it in held if is_a(it, FunctionType) and it.__name__ == name), _MISSING)
        elif is_a(thing, functools.partial):
            inner = thing.func
        elif inner is _MISSING and not is_a(thing, (type, ModuleType)) and hasattr(type(thing), "__get__"):
            held = (static(thing, attribute) for attribute in ("func", "fget", "function", "method", "fn"))
            inner = next((it for it in held if is_a(it, FunctionType)), _MISSING)
        if inner is _MISSING or inner is None or any(inner is outer for outer in found):
            break
        found.append(thing := inner)
    return found


def own_function(thing: Any, name: str = "") -> FunctionType | None:
    """The innermost function of the project in a callable."""
    functions = [layer for layer in layers(thing, name) if type(layer) is FunctionType]
    return next((function for function in functions[::-1] if names.is_own(function.__code__.co_filename)), None)


def place(function: FunctionType) -> dict[str, Any]:
    code = function.__code__
    return {"file": code.co_filename, "line": code.co_firstlineno, "name": code.co_name}


def names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from names_in(constant)


class Looker:
    """Describes things, and tells `found` of each function and class that it meets."""

    def __init__(self, found: Callable[[Any], object]) -> None:
        self.found = found

    def bind(self, scope: dict[str, Any], dotted: str, value: Any, used: list[str]) -> None:
        if dotted not in scope:
            scope[dotted] = self.thing(value, dotted.rpartition(".")[2])
        if dotted.count(".") < 2 and type(value) not in (FunctionType, str, int, dict, list):
            for name in used:
                attribute = static(value, name)
                if attribute is not _MISSING and not name.startswith("__"):
                    self.bind(scope, f"{dotted}.{name}", attribute, used)

    def thing(self, value: Any, name: str) -> Any:
        kind = type(value)
        if is_unready(value):
            return "Other"
        if issubclass(kind, type):
            self.found(value)
            return {"Class": names.symbol_of(value)}
        if kind is re.Pattern:
            return {"Pattern": _pattern(value)}
        if kind in _CONTAINERS and value and all(is_a(item, type) for item in value):
            return {"Classes": sorted(self.thing(item, "")["Class"] for item in value)}
        if kind is ModuleType or value is sys.modules:
            return "Other"
        if issubclass(kind, (*_CONTAINERS, dict)) or kind.__name__ == "mappingproxy":
            return {"Table": self.table(value)}
        function = own_function(value, name)
        if function:
            self.found(function)
            return {"Function": place(function)}
        if kind.__name__ == "builtin_function_or_method" and isinstance(value.__self__, re.Pattern):
            return {"Pattern": _pattern(value.__self__)}
        if kind is FunctionType or kind.__module__ == "builtins" and callable(value):
            return {
                "Foreign": f"{getattr(value, '__module__', None) or 'builtins'}:{getattr(value, '__qualname__', name)}"
            }
        described = _small(value)
        if described is None or issubclass(kind, enum.Enum):
            self.found(kind)
        return {"Instance": names.symbol_of(kind)} if described is None else {"Value": described}

    def table(self, table: Any) -> dict[str, Any]:
        keys = [key for key in map(_small, _sample(table)) if key]
        inner: list[Any] = []
        patterns, pending = [], [(table, 0)]
        for container, depth in pending:
            items = _sample(container)
            for item in items + [container[key] for key in items if isinstance(container, Mapping)]:
                if is_a(item, (*_CONTAINERS, dict)):
                    pending += [(item, depth + 1)] if depth < 2 and len(pending) < MOST_KEYS else []
                elif is_a(item, re.Pattern):
                    patterns.append(_pattern(item))
                elif type(item) is FunctionType:
                    self.thing(item, "")
                elif len(inner) < 2 * MOST_KEYS:
                    inner += filter(None, [_small(item)])
        return {"keys": keys, "inner": inner, "patterns": patterns}


def _sample(container: Any) -> list[Any]:
    """Items from all along a container, in an order that no hash seed changes."""
    base = next((base for base in (*_CONTAINERS, dict) if isinstance(container, base)), type(container))
    items = list(islice(base.__iter__(container), 5000))
    if base in (set, frozenset):
        items = sorted((item for item in items if is_a(item, (str, bytes, int, float, enum.Enum))), key=repr)
    return items[:: len(items) // MOST_KEYS + 1]


def _small(value: Any) -> Any:
    kind = type(value)
    if kind in (str, bytes):
        return literal(value) if len(value) <= LONGEST else None
    if kind is tuple:
        return literal(value) if len(value) < 4 and all(type(item) in (str, int) for item in value) else None
    plain = value is None or kind in (bool, int, float) or kind.__module__ in ("datetime", "decimal", "fractions")
    return literal(value) if plain or issubclass(kind, enum.Enum) else None


def _pattern(pattern: re.Pattern[Any]) -> tuple[str, int]:
    source = pattern.pattern
    return text(source if isinstance(source, str) else source.decode("latin-1")), pattern.flags

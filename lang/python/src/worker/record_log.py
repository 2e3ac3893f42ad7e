"""The log of what examples do, in the serde form of `Event` in catalog/examples.rs."""

from __future__ import annotations

import enum
import pickle
import sys
import zlib
from collections import Counter
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

from . import effects, names
from .reflect_hints import literal
from .steps import OPERATIONS

MOST_EVENTS, MOST_ALIKE, MOST_ITEMS, DEEPEST = 6000, 200, 60, 6
LARGEST_STATE = 50_000
_SCALARS = (type(None), bool, int, float, str, bytes)
_SEQUENCES: dict[type, str] = {list: "List", tuple: "Tuple", set: "Set"}
_BUILT_IN = {"len": "Length", "str": "Text", "repr": "Repr", "list": "Iterate", "hash": "Hash", "bool": "Truth"}
_BUILT_IN.update(abs="Absolute", int="ToInt", float="ToFloat", next="Next")
_STEADY = ("Clock", "Sleep", "Random", "Warning")
# Calls into these build values and do nothing else.
_HARMLESS = ("builtins", "collections", "functools", "io", "itertools", "operator", "re", "types", "zoneinfo")


class Unspellable(Exception):
    pass


def _is_own(kind: type) -> bool:
    return names.is_own(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")


def _is_test(symbol: str) -> bool:
    return any(part.startswith(("test", "conftest")) for part in symbol.partition(":")[0].split("."))


def _lineage(value: Any) -> list[str]:
    return [names.symbol_of(kind) for kind in type(value).__mro__[:-1]]


def _identity(thing: Any) -> object:
    """A bound method is a new object each time it is read."""
    return (id(thing.__self__), id(thing.__func__)) if type(thing) is MethodType else id(thing)


class _Digest:
    """A file that keeps only a checksum, and gives up on a large object."""

    sum = size = 0

    def write(self, data: bytes) -> None:
        self.sum, self.size = zlib.crc32(data, self.sum), self.size + len(data)
        if self.size > LARGEST_STATE:
            raise Unspellable


def _state(thing: Any) -> object:
    """Equal before and after a step that changed nothing."""
    digest = _Digest()
    try:
        pickle.dump(thing if isinstance(thing, (list, dict, set)) else vars(thing), digest)
        return digest.sum
    except Exception:
        return object()


class Log:
    def __init__(self, known: list[str]) -> None:
        self.events: list[Any] = []
        # By identity. Each entry holds its object too, so that no identity is used again.
        self.known = {_identity(thing): (thing, symbol) for symbol in known for thing in [names.resolve(symbol)]}
        self.made: dict[int, tuple[Any, int]] = {}
        self.sources: dict[int, tuple[Any, str]] = {}
        self.changes: dict[int, list[int]] = {}
        self.counts: Counter[str] = Counter()
        # What the last event returned, and whether any step has read its surroundings since this was set.
        self.last_result: Any = None
        self.is_pure = True

    def spelled(self, source: str | None) -> Callable[[Any], Any]:
        def note(function: Any) -> Any:
            if source:
                self.sources[id(function)] = function, source
            return function

        return note

    def call(self, function: Any, /, *arguments: Any, **named: Any) -> Any:
        action, operands = self.action(function, arguments)
        return self.step(action, operands, named, lambda: function(*arguments, **named))

    def action(self, function: Any, arguments: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
        if _identity(function) in self.known:
            return {"Call": self.known[_identity(function)][1]}, arguments
        if type(function) is MethodType and self.is_followed(function.__self__):
            return {"Method": function.__name__}, (function.__self__, *arguments)
        if self.is_followed(function):
            return "Invoke", (function, *arguments)
        if not isinstance(function, (type, FunctionType, BuiltinFunctionType)) or not names.is_importable(function):
            return None, ()
        symbol = names.symbol_of(function)
        module, _, name = symbol.partition(":")
        if module == "builtins" and name in _BUILT_IN and len(arguments) == 1 and self.is_followed(arguments[0]):
            return {"Operate": _BUILT_IN[name]}, arguments
        is_own = names.is_own(getattr(sys.modules.get(function.__module__), "__file__", None) or "")
        return {"Call": symbol} if is_own or module in _HARMLESS and name != "open" else None, arguments

    def method(self, holder: Any, name: str, /, *arguments: Any, **named: Any) -> Any:
        function = getattr(holder, name)
        if not self.is_followed(holder) or name.startswith("_") or _identity(function) in self.known:
            return self.call(function, *arguments, **named)
        return self.step({"Method": name}, (holder, *arguments), named, lambda: function(*arguments, **named))

    def read(self, holder: Any, name: str) -> Any:
        action = {"Read": name} if self.is_followed(holder) else None
        return self.step(action, (holder,), {}, lambda: getattr(holder, name))

    def write(self, holder: Any, name: str, value: Any) -> None:
        action = {"Write": name} if id(holder) in self.made else None
        self.step(action, (holder, value), {}, lambda: setattr(holder, name, value))

    def operate(self, name: str, *operands: Any) -> Any:
        action = {"Operate": name} if any(map(self.is_followed, operands[:2])) else None
        return self.step(action, operands, {}, lambda: OPERATIONS[name](*operands))

    def is_followed(self, value: Any) -> bool:
        return id(value) in self.made or id(value) in self.known and _is_own(type(value))

    def step(self, action: Any, operands: tuple[Any, ...], named: dict[str, Any], run: Callable[[], Any]) -> Any:
        event = action and self.event(action, operands, named)
        subject = operands[0] if action and "Call" not in action and id(operands[0]) in self.made else None
        before = subject is not None and _state(subject)
        noted = len(effects.seen)
        try:
            result = run()
        except Exception:
            self.keep(event, noted)
            raise
        index = self.keep(event and {**event, "returned": True, "gave": _lineage(result)}, noted)
        if subject is not None and "Read" not in action and _state(subject) != before:
            if index is None:
                self.made.pop(id(subject), None)  # Its recipe no longer gives this object.
            else:
                self.changes.setdefault(id(subject), []).append(index)
        self.last_result = self if index is None else result
        if index is not None and self.needs_recipe(result):
            self.made.setdefault(id(result), (result, index))
        return result

    def needs_recipe(self, value: Any) -> bool:
        kind = type(value)
        if kind in _SCALARS or kind in _SEQUENCES or kind is dict or isinstance(value, (type, enum.Enum, ModuleType)):
            return False
        # Described, these would lose their class.
        is_blurred = kind in (frozenset, bytearray) or kind.__module__ == "collections"
        return id(value) not in self.known and (is_blurred or _is_own(kind) or literal(value) is None)

    def event(self, action: Any, operands: tuple[Any, ...], named: dict[str, Any]) -> Any:
        kind = f"{action}{type(operands[0]) if operands else ''}"
        self.counts[kind] += 1
        if len(self.events) >= MOST_EVENTS or self.counts[kind] > MOST_ALIKE:
            return None
        after: list[int] = []
        try:
            arguments = [{"value": self.encode(value, after, 0)} for value in operands]
            arguments += [{"name": name, "value": self.encode(value, after, 0)} for name, value in named.items()]
        except Unspellable:
            return None
        classes = [_lineage(operand) for operand in operands[:2]]
        event = {"action": action, "arguments": arguments, "classes": classes, "after": after}
        return {**event, "returned": False, "gave": []}

    def keep(self, event: Any, noted: int) -> int | None:
        """A step that used files relies on the example's own set-up, which a case would lack."""
        harmless = all(effect in _STEADY or "Variable" in effect for effect in effects.seen[noted:])
        self.is_pure &= len(effects.seen) == noted
        del effects.seen[noted:]
        if not event or not harmless:
            return None
        self.events.append(event)
        return len(self.events) - 1

    def encode(self, value: Any, after: list[int], depth: int) -> Any:
        kind = type(value)
        if id(value) in self.made:
            after += self.changes.get(id(value), ())
            return {"Result": self.made[id(value)][1]}
        if id(value) in self.sources:
            return {"Code": self.sources[id(value)][1]}
        if _identity(value) in self.known:
            return {"Named": self.known[_identity(value)][1]}
        if kind is dict or kind in _SEQUENCES:
            if len(value) > MOST_ITEMS or depth > DEEPEST:
                raise Unspellable
            if kind is dict:
                return {"Map": [[self.encode(part, after, depth + 1) for part in pair] for pair in value.items()]}
            items = [self.encode(item, after, depth + 1) for item in value]
            return {_SEQUENCES[kind]: sorted(items, key=repr) if kind is set else items}
        if kind.__name__ == "method_descriptor" and value.__objclass__.__module__ == "builtins":
            return {"Code": value.__qualname__}
        described = None if _is_own(kind) and not isinstance(value, (enum.Enum, type)) else literal(value)
        if described is None or "Named" in described and _is_test(described["Named"]):
            raise Unspellable
        return described

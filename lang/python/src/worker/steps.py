"""Runs the steps of a case. The encoding is described in codec.rs."""

from __future__ import annotations

import io
import operator
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from itertools import islice
from types import AsyncGeneratorType, CoroutineType
from typing import Any

from . import effects, outside, tables
from .names import resolve
from .probes import OutOfFuel

MOST_ITEMS = 200
_loop: Any = None


class Discarded(BaseException):
    """An argument could not be built, or an assumption did not hold."""


class Broken(BaseException):
    """A check did not hold. Its arguments are the exception's."""


class _Enough(BaseException):
    """Ends a call that has been counted for long enough."""


class Drained:
    """What an iterator gave."""

    def __init__(self, source: object, items: list[Any]) -> None:
        self.source, self.items = source, items


def _enter(context: Any) -> Any:
    with context as entered:
        return entered


def _iterate(value: Any) -> list[Any]:
    items: list[Any] = []
    try:
        items.extend(value)
    except OutOfFuel as error:
        error.args = ("yielding",) if len(items) > MOST_ITEMS else ()
        raise
    return items


def _rebuild(value: Any) -> Any:
    text = repr(value)
    # Dots and angle brackets stand for what is left out.
    if not (text.startswith(f"{type(value).__name__}(") and text.endswith(")")) or "..." in text or "<" in text:
        raise Discarded
    try:
        return eval(text, vars(sys.modules[value.__module__]))
    except (NameError, AttributeError):
        raise Discarded from None  # It needs other imports than its own module has.


def _recursions(function: Any, arguments: tuple[Any, ...], limit: int) -> int:
    """guards/support.rs writes the same for a test."""
    package, count = function.__module__.partition(".")[0], 0
    running: list[Any] = []

    def watch(frame: Any, event: str, _: Any) -> None:
        nonlocal count
        if event in ("call", "return") and frame.f_globals.get("__name__", "").partition(".")[0] == package:
            if event == "return":
                running.pop()
                return
            count += frame.f_code in running
            running.append(frame.f_code)
            if count >= limit:
                raise _Enough

    sys.setprofile(watch)
    try:
        with suppress(Exception, _Enough):  # A text that is turned away costs work too.
            function(*arguments)
    finally:
        sys.setprofile(None)
    return count


def _from_module(module: str, function: Callable[[Any, Any], Any]) -> Callable[[Any], Any]:
    return lambda value: function(resolve(f"{module}:"), value)


# fmt: off
_OPERATORS = {
    "Equal": "eq", "Unequal": "ne", "Less": "lt", "LessOrEqual": "le", "Greater": "gt", "GreaterOrEqual": "ge",
    "Add": "add", "Subtract": "sub", "Multiply": "mul", "Divide": "truediv", "FloorDivide": "floordiv",
    "Remainder": "mod", "Power": "pow", "MatrixMultiply": "matmul", "And": "and_", "Or": "or_", "Xor": "xor",
    "ShiftLeft": "lshift", "ShiftRight": "rshift", "AddInPlace": "iadd", "SubtractInPlace": "isub",
    "MultiplyInPlace": "imul", "AndInPlace": "iand", "OrInPlace": "ior", "XorInPlace": "ixor", "Negate": "neg",
    "Positive": "pos", "Invert": "invert", "Absolute": "abs", "Truth": "truth", "Index": "getitem",
    "SetIndex": "setitem", "DeleteIndex": "delitem", "Contains": "contains",
}
# fmt: on
OPERATIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(operator, function) for name, function in _OPERATORS.items()},
    "Hash": hash,
    "Length": len,
    "Text": str,
    "Repr": repr,
    "ToInt": int,
    "ToFloat": float,
    "Next": next,
    "Iterate": _iterate,
    "Reverse": lambda value: list(reversed(value)),
    "Copy": _from_module("copy", lambda copy, value: copy.copy(value)),
    "DeepCopy": _from_module("copy", lambda copy, value: copy.deepcopy(value)),
    "Reload": _from_module("pickle", lambda pickle, value: pickle.loads(pickle.dumps(value))),
    "Enter": _enter,
    "Rebuild": _rebuild,
    "Recursions": _recursions,
}


def _check(kind: str, *values: Any) -> None:
    if kind == "Equal" and not tables.is_equal(*values) or kind == "True" and not values[0]:
        raise Broken(*values)
    # Some classes answer a comparison with a query object, which is true whatever it says.
    if kind == "Assume" and values[0] is not True:
        raise Discarded


def _stand_in(base: str, /, *arguments: Any, **members: Any) -> Any:
    parent = resolve(base)
    return type(parent)("StandIn", (parent,), members)(*arguments)


def _file(_: None, name: str, content: str | bytes) -> str:
    with open(name, "wb") as file:
        file.write(content.encode() if isinstance(content, str) else content)
    return name


def _amend(thing: Any, attributes: dict[str, Any]) -> Any:
    for name, value in attributes.items():
        setattr(thing, name, value)
    return thing


ACTIONS: list[Callable[..., Any]] = [
    lambda symbol, /, *arguments, **named: resolve(symbol)(*arguments, **named),
    lambda name, receiver, /, *arguments, **named: getattr(receiver, name)(*arguments, **named),
    lambda name, *arguments: getattr(arguments[0], name),
    lambda name, *arguments: setattr(arguments[0], name, arguments[1]),
    lambda _, function, /, *arguments, **named: function(*arguments, **named),
    lambda name, *arguments: OPERATIONS[name](*arguments),
    _check,
    _stand_in,
    _file,
    lambda _, *values: values[0],
    lambda _, *things, **attributes: _amend(things[0], attributes),
]
_code: dict[str, Any] = {}


def build(value: Any, results: list[Any]) -> Any:
    if type(value) is not tuple or not value or value[0] is not ...:
        return value
    _, kind, inner = value
    if kind == "result":
        return results[inner]
    if kind == "make":
        arguments, named = prepare(inner, results)
        return ACTIONS[inner[0]](inner[1], *arguments, **named)
    if kind == "named":
        return resolve(inner)
    if kind == "code":
        return eval(_code.get(inner) or _code.setdefault(inner, compile(inner, "<case>", "eval")), {})
    items = [build(item, results) for item in inner]
    if kind == "callback" and type(items[0]) is CoroutineType:
        items[0].close()  # It can be awaited only once, so each call needs its own.
        return lambda *args, **kwargs: build(inner[0], results)
    if kind == "callback":
        return lambda *args, **kwargs: items[0]
    if kind == "map":
        return dict(zip(items[::2], items[1::2]))
    return items if kind == "list" else tuple(items) if kind == "tuple" else set(items)


def prepare(step: Any, results: list[Any]) -> tuple[list[Any], dict[str, Any]]:
    if step[3] and "" in step[3]:
        outside.expect(step[3][""])
    try:
        arguments = [build(value, results) for value in step[2]]
        return arguments, {name: build(value, results) for name, value in step[3].items() if name} if step[3] else {}
    except Exception as error:
        raise Discarded from error


def wait(awaitable: Coroutine[Any, Any, Any]) -> Any:
    global _loop
    if _loop is None:
        with effects.unwatched():
            _loop = resolve("asyncio:new_event_loop")()
            resolve("asyncio:set_event_loop")(_loop)
    try:
        return _loop.run_until_complete(awaitable)
    finally:
        # Left-over tasks and threads would act during later cases.
        if len(sys._current_frames()) > 1 or _loop._ready or _loop._scheduled or _loop.is_closed():
            with effects.unwatched():
                if _loop._default_executor:
                    _loop._default_executor.shutdown()
                _loop.close()
            _loop = None


def run(case: list[Any]) -> Any:
    results: list[Any] = []
    for step in case:
        arguments, named = prepare(step, results)
        result = ACTIONS[step[0]](step[1], *arguments, **named)
        results.append(wait(result) if type(result) is CoroutineType else result)
    return results[-1]


async def _collect(source: Any) -> list[Any]:
    items = []
    async for item in source:
        items.append(item)
        if len(items) > MOST_ITEMS:
            break
    return items


def drain(result: Any) -> Any:
    """An iterator does its work only when it is consumed."""
    if type(result) is AsyncGeneratorType:
        return Drained(result, wait(_collect(result)))
    if hasattr(type(result), "__next__") and hasattr(type(result), "__iter__") and not isinstance(result, io.IOBase):
        return Drained(result, list(islice(result, MOST_ITEMS + 1)))
    return result

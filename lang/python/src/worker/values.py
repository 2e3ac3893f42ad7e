"""Describes a Python value in the serde form of `Value`, through its public interface only."""

from __future__ import annotations

import datetime
import enum
import functools
import io
import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from types import BuiltinFunctionType, FunctionType
from typing import Any

from . import effects, names, rows, tables
from .steps import MOST_ITEMS, Drained

MOST_VALUES, MOST_TEXT, MOST_BITS, DEEPEST, DEEPEST_OBJECT = 600, 20_000, 4_000, 10, 3
# Stands among an object's ancestors if it also is, or passes for, a built-in value. See `Object::is_data`.
DATA = ":data"
# Everything; blurred where an assertion cannot tell values apart, for digests; or objects by their class alone.
FULL, ROUNDED, OUTLINE = range(3)
_BUILT_IN = (str, bytes, int, float, list, tuple, dict, set, frozenset)
_UNSTEADY = re.compile(r" at 0x[0-9a-fA-F]{6}|[\ud800-\udfff]")
_SEQUENCES: dict[type, str] = {list: "List", tuple: "Tuple", set: "Set", frozenset: "Set"}
_classes: dict[type, tuple[dict[str, Any], list[str]]] = {}


def _make(symbol: str, *positional: Any, **named: Any) -> Any:
    arguments = [{"value": value} for value in positional] + [{"name": k, "value": v} for k, v in named.items()]
    return {"Make": {"action": {"Call": symbol}, "arguments": arguments}}


def _numbers(*numbers: int, least: int) -> list[Any]:
    while len(numbers) > least and not numbers[-1]:
        numbers = numbers[:-1]
    return [{"Int": number} for number in numbers]


def _timedelta(span: datetime.timedelta) -> Any:
    parts = {"days": span.days, "seconds": span.seconds, "microseconds": span.microseconds}
    return _make("datetime:timedelta", **{name: {"Int": number} for name, number in parts.items() if number})


def _zone(zone: datetime.tzinfo) -> Any:
    offset = zone.utcoffset(None)
    return _make("datetime:timezone", _timedelta(offset)) if offset else {"Named": "datetime:timezone.utc"}


def _moment(value: Any) -> Any:
    if value.tzinfo is not None and type(value.tzinfo) is not datetime.timezone:
        return None
    zone = {"tzinfo": _zone(value.tzinfo)} if value.tzinfo else {}
    time = (value.hour, value.minute, value.second, value.microsecond)
    if isinstance(value, datetime.time):
        return _make("datetime:time", *_numbers(*time, least=2), **zone)
    return _make("datetime:datetime", *_numbers(value.year, value.month, value.day, *time, least=3), **zone)


def _from_text(symbol: str) -> Callable[[Any], Any]:
    return lambda value: _make(symbol, describe(str(value)))


# By name, so that none of these modules has to be imported.
_SPELLED: dict[str, Callable[[Any], Any]] = {
    "datetime:date": lambda value: _make("datetime:date", *_numbers(value.year, value.month, value.day, least=3)),
    "datetime:datetime": _moment,
    "datetime:time": _moment,
    "datetime:timedelta": _timedelta,
    "datetime:timezone": _zone,
    "decimal:Decimal": lambda value: None if value.is_nan() else _from_text("decimal:Decimal")(value),
    "fractions:Fraction": lambda v: _make("fractions:Fraction", describe(v.numerator), describe(v.denominator)),
    "builtins:complex": lambda value: _make("builtins:complex", describe(value.real), describe(value.imag)),
    "builtins:range": lambda v: _make("builtins:range", *map(describe, (v.start, v.stop, v.step)[: 2 + (v.step != 1)])),
    "builtins:bytearray": lambda value: describe(bytes(value)),
    "uuid:UUID": _from_text("uuid:UUID"),
    "pathlib:PosixPath": _from_text("pathlib:Path"),
    "pathlib:PurePosixPath": _from_text("pathlib:PurePosixPath"),
}


def _defines(kind: type, name: str) -> bool:
    """Whether the project wrote this member."""
    member = getattr(kind, name, None)
    for inner in ("fget", "func", "__wrapped__"):
        member = getattr(member, inner, member)
    return isinstance(member, FunctionType) and names.is_own(member.__code__.co_filename)


def _class(kind: type) -> tuple[dict[str, Any], list[str]]:
    """What all instances share: their header, and the attributes that the class itself gives them."""
    if kind not in _classes:
        ancestors = [names.symbol_of(ancestor) for ancestor in kind.__mro__[1:-1]]
        if issubclass(kind, _BUILT_IN) or kind.__module__.partition(".")[0] in ("numpy", "decimal", "fractions"):
            ancestors.append(DATA)
        members = {name: member for base in kind.__mro__[-2::-1] for name, member in vars(base).items()}
        stored = [name for name, member in members.items() if type(member).__name__ in _STORED]
        computed = [name for name, member in members.items() if hasattr(type(member), "__get__")]
        computed = [name for name in computed if not callable(members[name]) and _defines(kind, name)]
        computed = [name for name in computed if not isinstance(members[name], (classmethod, staticmethod))]
        # How a callable was put together is no behaviour, and the virtual clock's functions are made this way.
        public = names.is_importable(kind) and kind is not functools.partial
        header = {"class": names.symbol_of(kind), "public": public, "ancestors": ancestors}
        _classes[kind] = header, [name for name in stored + computed if not name.startswith("_")]
    return _classes[kind]


_STORED = ("member_descriptor", "_tuplegetter")


class _Describer:
    def __init__(self, detail: int) -> None:
        self.rounded, self.outline, self.left = detail == ROUNDED, detail == OUTLINE, MOST_VALUES
        self.open: list[int] = []

    def value(self, value: Any, depth: int) -> Any:
        kind = type(value)
        self.left -= 1
        if rows.libraries and kind in (int, str) and rows.holds_key(value):
            pass  # Another database gives out other keys.
        elif kind is str:
            steady = len(value) <= MOST_TEXT and not _UNSTEADY.search(value)
            if steady and ("/" not in value or not any(path in value for path in effects.private_paths)):
                return {"Text": value}
        elif kind is int:
            if -(2**63) <= value < 2**63:
                return {"Int": value}
            if value.bit_length() <= MOST_BITS:
                return {"Big": str(value)}
        elif value is None:
            return "Null"
        elif kind is bool:
            return {"Bool": value}
        elif kind is float:
            if self.rounded:
                return {"Int": int(value)} if value.is_integer() else {"Float": f"{value:.5g}"}
            return {"Float": repr(value)}
        elif kind is bytes:
            if len(value) <= MOST_TEXT:
                return {"Bytes": list(value)}
        elif self.left > 0 and depth < DEEPEST and id(value) not in self.open:
            self.open.append(id(value))
            try:
                described = self.compound(value, depth + 1)
            except Exception:  # A lazy proxy may fail at any look, which is no failure of the call that gave it.
                described = None
            self.open.pop()
            if described:
                return described
        return {"Object": {"class": names.symbol_of(kind), "ancestors": [DATA]}}

    def compound(self, value: Any, depth: int) -> Any:
        kind = type(value)
        if kind in _SEQUENCES or kind is dict or kind.__module__ == "collections" and isinstance(value, dict):
            if len(value) > self.left:
                return None
            if isinstance(value, dict):
                return {"Map": [[self.value(k, depth), self.value(v, depth)] for k, v in list(value.items())]}
            items = [self.value(item, depth) for item in tuple(value)]
            return {_SEQUENCES[kind]: sorted(items, key=repr) if _SEQUENCES[kind] == "Set" else items}
        if kind is Drained:
            more = len(value.items) > MOST_ITEMS
            view = [{"First": 5} if more else "Drain", self.value(value.items[:5] if more else value.items, depth)]
            return {"Object": {**_class(type(value.source))[0], "public": False, "views": [view]}}
        if isinstance(value, enum.Enum) and names.is_importable(kind) and value.name in kind.__members__:
            return {"Named": f"{names.symbol_of(kind)}.{value.name}"}
        if isinstance(value, (type, FunctionType, BuiltinFunctionType)) and names.is_importable(value):
            return {"Named": names.symbol_of(value)}
        if tables.is_theirs(kind) and (table := tables.spelled(value, functools.partial(self.cell, depth=depth))):
            return table
        header, attributes = _class(kind)
        spelled = _SPELLED[header["class"]](value) if header["class"] in _SPELLED else self.record(value, depth)
        if spelled:
            return spelled
        shown = not self.outline and len(self.open) <= 2 * DEEPEST_OBJECT
        views = list(self.views(value, attributes, depth)) if shown else []
        return {"Object": {**header, "callable": callable(value), "views": views}}

    def cell(self, value: Any, depth: int) -> Any:
        """A table has a limit of its own."""
        self.left += 1
        return self.value(value, depth)

    def record(self, value: Any, depth: int) -> Any:
        """A plain dataclass, as the call that builds an equal one."""
        kind = type(value)
        fields = getattr(kind, "__dataclass_fields__", None)
        if not fields or len(fields) > 5 or not kind.__dataclass_params__.eq or not _class(kind)[0]["public"]:
            return None
        if any(_defines(kind, name) for name in ("__init__", "__post_init__", "__eq__")):
            return None
        parts = {name: getattr(value, name, value) for name in fields if not name.startswith("_")}
        exact = all(part is None or isinstance(part, (str, int, enum.Enum)) for part in parts.values())
        if exact and all(field.init and field.compare and field.name in parts for field in fields.values()):
            return _make(names.symbol_of(kind), **{name: self.value(part, depth) for name, part in parts.items()})
        return None

    def views(self, value: Any, attributes: list[str], depth: int) -> Iterator[Any]:
        for access, read in _readers(value, attributes):
            if self.left <= 0:
                return
            noted = len(effects.seen)
            try:
                view = read()
            except Exception:
                view = value
            # A view that reads the clock or does anything else is no safe thing to assert.
            if len(effects.seen) > noted:
                effects.seen[noted:] = [effect for effect in effects.seen[noted:] if effect == "dry"]
            elif view is not value and not isinstance(view, Iterator):
                yield [access, self.value(view, depth)]


def _bounded(items: Any) -> list[Any]:
    taken = list(islice(items, MOST_ITEMS + 1))
    if len(taken) > MOST_ITEMS:
        raise OverflowError
    return taken


def _readers(value: Any, attributes: list[str]) -> Iterator[tuple[Any, Callable[[], Any]]]:
    kind = type(value)
    if isinstance(value, (type, FunctionType, functools.partial, io.IOBase, BaseException)):
        return  # An error's wording is not behaviour to pin.
    if (of_rows := rows.readers(value)) is not None:
        yield from of_rows
        yield from (({"Attribute": name}, functools.partial(getattr, value, name)) for name in attributes)
        yield from [("Text", lambda: str(value))] if _defines(kind, "__str__") else ()
        return
    if tables.is_theirs(kind):
        yield from tables.readers(value)
        return
    if kind is re.Pattern:
        attributes = ["pattern", "flags"]
    elif kind is re.Match:
        yield {"Index": 0}, lambda: value[0]
    elif isinstance(value, Mapping):
        yield "Pairs", lambda: dict(_bounded(value.items()))
    elif isinstance(value, str):
        yield "Text", lambda: str(value)
    elif hasattr(kind, "__iter__") and not hasattr(kind, "__next__"):
        yield "Items", lambda: _bounded(value)
    if _defines(kind, "__str__") or kind.__module__ in ("datetime", "decimal", "ipaddress", "pathlib"):
        yield "Text", lambda: str(value)
    stored = [name for name in getattr(value, "__dict__", ()) if isinstance(name, str) and name.isidentifier()]
    for name in dict.fromkeys([name for name in stored if not name.startswith("_")] + attributes):
        yield {"Attribute": name}, functools.partial(getattr, value, name)
    if _defines(kind, "__len__"):
        yield "Length", lambda: len(value)
    if _defines(kind, "__repr__"):
        yield "Repr", lambda: repr(value)


def describe(value: object, detail: int = FULL) -> Any:
    return _Describer(detail).value(value, 0)

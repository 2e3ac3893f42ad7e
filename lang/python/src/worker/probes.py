"""What instrumented code calls: probes, fuel, and the operands of comparisons."""

from __future__ import annotations

import builtins
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice, repeat
from typing import Any, NoReturn

from . import channel, effects

_SEARCHED = (dict, set, frozenset, list, tuple)
# Iterating any other container could run the project's code.
_PLAIN = ("builtins", "collections")
TANK = 500
MOST_HINTS = 120
# The probe that every assertion of a suite hits.
ASSERTED = 0
# Ordered, so that the newest probes can be taken back out.
hit: dict[int, None] = {}
# In tanks. It is renewed whenever the case or the request changes.
allowance = used = 0
_case = -1, -1
# (how, left, right, site) of each comparison in a traced case.
operands: list[tuple[str, Any, Any, int]] = []
_lefts: list[Any] = []
_budget: dict[int, int] = {}
_told: dict[int, int] = {}


class OutOfFuel(BaseException):
    pass


def _run_dry(_: object) -> NoReturn:
    if "dry" not in effects.seen:
        effects.seen.append("dry")  # The target may swallow the exception.
    raise OutOfFuel


def _tank() -> Iterator[None]:
    # Burning fuel is one call into C. Only a change of tank runs this code, which threads may enter together.
    global _case, used
    now = channel.progress[channel.CASE], channel.progress[channel.BEAT]
    _case, used = now, used + 1 if now == _case else 0
    return repeat(None, TANK) if used <= allowance else map(_run_dry, (0,))


def refuel() -> None:
    global used
    used = 0
    vars(builtins)["__ecg_fuel__"] = chain.from_iterable(iter(_tank, None)).__next__


def _left(value: Any) -> Any:
    _lefts.append(value)
    return value


def _right(value: Any, how: str, site: int) -> Any:
    left = _lefts.pop() if _lefts else None
    # A loop must not crowd out the comparisons that come after it.
    spent = _budget[site] = _budget.get(site, 0) + 1
    if spent <= 4 and len(operands) < 1000:
        operands.append((how, left, value, site))
    return value


def take_hints() -> list[tuple[Any, str, Any]]:
    """(seen, kind, wanted) for the operands since the last call."""
    # Describing is the dear part, so the sites that have been told of least go first.
    hints: dict[object, tuple[Any, str, Any]] = {}
    operands.reverse()  # Among equals, the latest: it is where the case got to.
    for how, left, right, site in sorted(operands, key=lambda operand: _told.get(operand[3], 0)):
        if len(hints) < MOST_HINTS:
            _told[site] = _told.get(site, 0) + 1
            # Even `isinstance` runs a lazy proxy's code.
            with suppress(Exception, OutOfFuel):
                hints.update(((id(hint[0]), hint[1], id(hint[2])), hint) for hint in _hints(how, left, right))
    for kept in (operands, _lefts, _budget):
        kept.clear()
    return list(hints.values())


def _some(members: Any, most: int) -> Any:
    """An even sample, and another one each time."""
    stride = len(members) // most + 1
    return members[sum(_told.values()) % stride :: stride]


def _hints(how: str, left: Any, right: Any) -> Iterator[tuple[Any, str, Any]]:
    if how == "compare":
        yield left, "Value", right
        yield right, "Value", left
    elif how == "isinstance":
        for kind in right if isinstance(right, tuple) else getattr(right, "__args__", (right,)):
            yield left, "Class", kind
    elif how == "regex" or isinstance(left, re.Pattern) and how != "in":
        if isinstance(left, str):
            yield right, "Pattern", (left, 0)
        elif isinstance(left, re.Pattern) and isinstance(left.pattern, str):
            yield right, "Pattern", (left.pattern, left.flags)
    else:
        item, container = (left, right) if how == "in" else (right, left)
        if isinstance(container, (str, bytes)) and how != "index":
            for part in item if isinstance(item, tuple) else (item,):
                if type(part) is type(container):
                    yield container, "Part", part
            if how == "in" and isinstance(container, str):
                yield from ((item, "Value", letter) for letter in _some(container, 10))
        elif container is sys.modules:
            return  # It names the worker's own, which are not there when a guard runs.
        elif isinstance(container, _SEARCHED if how == "in" else dict) and type(container).__module__ in _PLAIN:
            yield from ((item, "Value", member) for member in _some(list(islice(container, 2000)), 16))
            yield container, "Part", item


def install() -> None:
    refuel()
    probe = hit.setdefault
    vars(builtins).update(
        __ecg_hit__=probe,
        __ecg_chain__=chain,
        __ecg_filter__=filter,
        __ecg_left__=_left,
        __ecg_right__=_right,
    )

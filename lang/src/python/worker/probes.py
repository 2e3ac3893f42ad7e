"""What instrumented code calls: probes, fuel, and the operands of comparisons."""

from __future__ import annotations

import builtins
import re
from collections.abc import Iterator
from itertools import chain, islice, repeat
from typing import Any, NoReturn

from . import channel, effects

TANK = 500
# Ordered, so that the newest probes can be taken back out.
hit: dict[int, None] = {}
# In tanks. It is renewed whenever the case or the request changes.
allowance = 0
# (how, left, right) of each comparison in a traced case.
operands: list[tuple[str, Any, Any]] = []
_lefts: list[Any] = []
_budget: dict[int, int] = {}


class OutOfFuel(BaseException):
    pass


def _run_dry(_: object) -> NoReturn:
    if "dry" not in effects.seen:
        effects.seen.append("dry")  # The target may swallow the exception.
    raise OutOfFuel


def _tanks() -> Iterator[Iterator[None]]:
    # Burning fuel is one call into C. Only a change of tank runs this code.
    case, used = None, 0
    while True:
        now = channel.progress[channel.CASE], channel.progress[channel.BEAT]
        case, used = now, used + 1 if now == case else 0
        yield repeat(None, TANK) if used <= allowance else map(_run_dry, (0,))


def _left(value: Any) -> Any:
    _lefts.append(value)
    return value


def _right(value: Any, how: str, site: int) -> Any:
    left = _lefts.pop() if _lefts else None
    # A loop must not crowd out the comparisons that come after it.
    spent = _budget[site] = _budget.get(site, 0) + 1
    if spent <= 6 and len(operands) < 600:
        operands.append((how, left, value))
    return value


def take_hints() -> list[tuple[Any, str, Any]]:
    """(seen, kind, wanted) for the operands since the last call."""
    hints = [hint for operand in operands for hint in _hints(*operand)]
    for used in (operands, _lefts, _budget):
        used.clear()
    return hints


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
                yield from ((item, "Value", letter) for letter in container[:: len(container) // 12 + 1])
        elif type(container).__module__ in ("builtins", "collections"):
            if isinstance(container, dict) or how == "in" and isinstance(container, (set, frozenset, list, tuple)):
                members = list(islice(container, 2000))
                yield from ((item, "Value", member) for member in members[:: len(members) // 24 + 1])
                yield container, "Part", item


def install() -> None:
    probe = hit.setdefault
    vars(builtins).update(
        __ecg_hit__=probe,
        __ecg_fuel__=chain.from_iterable(_tanks()).__next__,
        __ecg_chain__=chain,
        __ecg_filter__=filter,
        __ecg_left__=_left,
        __ecg_right__=_right,
    )

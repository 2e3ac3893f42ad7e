"""Runs a case whose steps have twists, or that ends in an invariant. guards/scenario.rs writes the same as a test."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Awaitable, Iterator
from contextlib import ExitStack, contextmanager
from functools import reduce
from itertools import count
from types import CoroutineType
from typing import Any

from . import clock, effects, names
from .steps import ACTIONS, Discarded, prepare, wait

_INVARIANT = 10
_NO_RESULT = object()
# What tells apart the ways in which the last case could have broken its invariant.
way = ""


@contextmanager
def _patched(owner: Any, name: str, new: Any) -> Iterator[None]:
    is_its_own, old = name in getattr(owner, "__dict__", (name,)), getattr(owner, name)
    setattr(owner, name, new)
    try:
        yield
    finally:
        setattr(owner, name, old) if is_its_own else delattr(owner, name)


async def _turns(turns: int) -> None:
    for _ in range(turns):
        await sys.modules["asyncio"].sleep(0)


async def _after(turns: int, step: Awaitable[Any]) -> Any:
    await _turns(turns)
    return await step


async def _together(steps: list[tuple[Any, int]]) -> None:
    started = [_after(turns, step) if turns else step for step, turns in steps]
    await names.resolve("asyncio:gather")(*started, return_exceptions=True)


def _fault(root: Any, module: str, path: list[str], call: int, mishap: str, detail: Any) -> Any:
    owner = reduce(getattr, path[:-1], names.resolve(f"{module}:") if module else root)
    real, calls = getattr(owner, path[-1]), count(1)

    async def finish(pending: Awaitable[Any]) -> Any:
        result = await pending
        if mishap != "Late":
            raise names.resolve(detail)
        await _turns(detail)
        return result

    def stand_in(*arguments: Any, **named: Any) -> Any:
        if next(calls) != call:
            return real(*arguments, **named)
        if mishap != "Raises":
            result = real(*arguments, **named)
            if isinstance(result, Awaitable):
                return finish(result)
            if mishap == "Late":
                return result
        raise names.resolve(detail)

    return _patched(owner, path[-1], stand_in)


def _prompt(sleep: Any) -> Any:
    """Sleeping takes one turn however long it is, as in a guard."""

    def prompt(delay: float, result: Any = None) -> Any:
        if delay:
            effects.note("Sleep")
        return sleep(0, result)

    return prompt


class Scenario:
    def __init__(self, case: list[Any]) -> None:
        self.invariant = names.resolve(case[-1][1]) if case[-1][0] == _INVARIANT else None
        self.steps = case[:-1] if self.invariant else case
        self.results: list[Any] = []
        self.awaited: list[int] = []
        self.survived: list[tuple[int, type]] = []
        self.faults = ExitStack()
        self.is_checking = self.awaits_invariant = False

    def begin(self, step: Any) -> Any:
        arguments, named = prepare(step, self.results)
        if any(value is _NO_RESULT for value in (*arguments, *named.values())):
            raise Discarded
        if "fault" in step[4]:
            module, path, *details = step[4]["fault"]
            root = [*arguments, *named.values()][step[4].get("passed", 0)]
            try:
                self.faults.enter_context(_fault(root, module, path["passed" in step[4] :], *details))
            except Exception:
                raise Discarded from None
        return ACTIONS[step[0]](step[1], *arguments, **named)

    def alone(self, step: Any) -> None:
        at, must_fail = len(self.results), step[4].get("must_fail")
        try:
            result = self.begin(step)
            if type(result) is CoroutineType:
                self.awaited.append(at)
                result = wait(result)
        except Exception as error:
            if not must_fail and not self.invariant:
                raise
            if at == 0 or isinstance(error, (MemoryError, RecursionError)):
                raise Discarded from None
            self.survived.append((at, type(error)))
            result = _NO_RESULT
        if must_fail and result is not _NO_RESULT:
            raise Discarded
        self.results.append(result)

    def together(self, group: list[Any]) -> None:
        self.awaited += range(len(self.results), len(self.results) + len(group))
        self.results += [_NO_RESULT] * len(group)
        try:
            wait(_together([(self.begin(step), step[4].get("overlap", 0)) for step in group]))
        except Exception:
            raise Discarded from None

    def advance(self) -> None:
        """Runs the next step, and those that overlap it."""
        start = end = len(self.results)
        while end + 1 < len(self.steps) and "overlap" in self.steps[end + 1][4]:
            end += 1
        first = self.steps[start]
        if "wait" in first[4]:
            clock.jump(first[4]["wait"])
        with self.faults:
            self.together(self.steps[start : end + 1]) if end > start else self.alone(first)

    def play(self) -> None:
        with ExitStack() as stack:
            if "start" in self.steps[0][4]:
                stack.enter_context(clock.stopped(*self.steps[0][4]["start"]))
            if "asyncio" in sys.modules:
                stack.enter_context(_patched(sys.modules["asyncio"], "sleep", _prompt(sys.modules["asyncio"].sleep)))
            while len(self.results) < len(self.steps):
                self.advance()
                if self.invariant:
                    self.is_checking = True
                    if type(checking := self.invariant(self.results[0])) is CoroutineType:
                        self.awaits_invariant = True
                        wait(checking)
                    self.is_checking = False


def _kinds(twist: dict[str, Any]) -> dict[str, str]:
    """The kind of each part of a twist. A late answer is part of the schedule."""
    kinds: dict[str, str] = {part: part for part in ("fault", "overlap", "wait") if part in twist}
    return {**kinds, "fault": "overlap"} if "fault" in twist and twist["fault"][3] == "Late" else kinds


def _breaks_without(kind: str, sealed: bytes, length: int) -> bool:
    case = marshal.loads(sealed)
    for step in case:
        for part in [part for part, its_kind in _kinds(step[4]).items() if its_kind == kind]:
            del step[4][part]
    try:
        Scenario([*case[:length], case[-1]]).play()
    except Discarded:
        return False
    except Exception:
        return True
    return False


def run(case: list[Any], seen: dict[str, list[Any]] | None = None) -> Any:
    """Fills `seen` with the parts of an observation, however the case ends."""
    global way
    way, sealed, scenario = "", marshal.dumps(case), Scenario(case)
    try:
        scenario.play()
    except Exception:
        ran = case[: len(scenario.results)]
        if scenario.is_checking:
            kinds = sorted({kind for step in ran for kind in _kinds(step[4]).values()})
            # A twist that the break does not need would pass for a cause of its own.
            if any(_breaks_without(kind, sealed, len(ran)) for kind in kinds):
                raise Discarded from None
            way = repr((ran[-1][1], kinds, [step[4]["fault"][1] for step in ran if "fault" in step[4]]))
        raise
    finally:
        if seen is not None:
            classes = [names.symbol_of(type(result)) for result in scenario.results]
            seen["outcomes"] += [{"Returned": {"Object": {"class": name, "ancestors": [":data"]}}} for name in classes]
            seen["awaited"] += scenario.awaited
            seen["awaited"] += [len(classes)] * scenario.awaits_invariant
            for at, kind in scenario.survived:
                seen["survived"].append((at, names.symbol_of(next(filter(names.is_importable, kind.__mro__)))))
    if seen is not None:
        seen["outcomes"][len(case) - 1 :] = [{"Returned": "Null"}]

"""The ways of running a batch of cases: fast, in full, as digests, and under a mutant."""

from __future__ import annotations

import dis
import marshal
import re
import zlib
from contextlib import nullcontext
from functools import partial
from types import CodeType, CoroutineType, TracebackType
from typing import Any

from . import channel, clock, database, effects, names, outside, probes, rows, scenario, steps, switch
from .channel import BEAT, CASE
from .probes import OutOfFuel, hit
from .steps import Broken, Discarded, Drained
from .values import FULL, OUTLINE, ROUNDED, describe

FUEL = 60
MOST_COSTLY = 2
_SCALARS = {type(None), bool, int, float, str, bytes}
_HARMLESS = ("Scratch", "Clock", "Sleep", "Random", "Warning", "Database")
_RAISE = dis.opmap["RAISE_VARARGS"]
_DEEDS = ("Network", "Program", "AllowedProgram", "Stdin", "Write", "Process", "Scratch", "Warning")
# Where a class is defined, and what it descends from.
_PLACES = re.compile(r"'class': '[^']*', 'public': False|'class': '[^':]*|'ancestors': \[[^]]*]")
_HASH = (5, "Hash")
_failing: set[int] = set()
_scalars: dict[str, set[type]] = {}
_kinds: set[object] = set()
_keys: dict[object, int] = {}


def begin(returning: list[int], failing: list[int]) -> None:
    hit.clear()
    hit.update(dict.fromkeys(returning))
    _failing.update(failing)


def _innermost(trace: TracebackType | None) -> TracebackType | None:
    found = None
    while trace:
        if trace.tb_frame.f_code.co_filename in names.own_files:
            found = trace
        trace = trace.tb_next
    return found


def _key(way: object) -> int:
    """The same number in every process, so that ecg can remember it."""
    if way not in _keys:
        parts = way if isinstance(way, tuple) else (way,)
        steady = [(part.co_name, part.co_firstlineno) if isinstance(part, CodeType) else part for part in parts]
        _keys[way] = zlib.crc32(ascii(steady).encode())
    return _keys[way]


def _kind(result: Any) -> object:
    kind = type(result)
    if kind is Drained:
        return type(result.source), frozenset(map(type, result.items)), len(result.items) > steps.MOST_ITEMS
    if kind is dict:
        return kind, frozenset(map(type, result)), frozenset(map(type, result.values()))
    if kind in (list, tuple, set):
        kinds = frozenset(map(type, result))
        return kind, kinds if len(kinds) < 3 else None in result
    return result if kind is bool else kind.__qualname__


def settle() -> list[Any]:
    """Takes a case's effects, and undoes them for the next."""
    database.rollback()
    seen = effects.seen[:]
    effects.seen.clear()
    if outside.MARK in seen:
        seen.remove(outside.MARK)
        outside.reset()
    if "Scratch" in seen:
        effects.wipe()
    clock.reset()
    return seen


def _is_blocked(seen: list[Any]) -> bool:
    return any(effect not in _HARMLESS and "Variable" not in effect for effect in seen)


def sweep(subjects: list[tuple[str, str]], cases: list[Any]) -> Any:
    functions: list[Any] = [callee and names.resolve(callee) for _, callee in subjects]
    scalars = [_scalars.setdefault(subject, set()) for subject, _ in subjects]
    news: list[int] = []
    failed: list[tuple[int, int]] = []
    costly: list[int] = []
    long: list[int] = []
    progress, noted, run = channel.progress, effects.seen, steps.run
    probes.allowance = FUEL
    known, index = len(hit), -1
    for subject, arguments, named in cases:
        progress[CASE] = index = index + 1
        try:
            if named is None:
                result = functions[subject](*arguments)
            elif named:
                result = functions[subject](*arguments, **named)
            else:
                result = run(arguments) if len(arguments[0]) == 4 else scenario.run(arguments)
            if type(result) in scalars[subject] and len(hit) == known and not noted:
                continue
            # Each answer of a predicate is news of its own, since it may take no other branch to get there.
            if type(result) in _SCALARS and (type(result) is not bool or (subjects[subject][0], not result) in _kinds):
                scalars[subject].add(type(result))
            elif type(result) is CoroutineType:
                result = steps.wait(result)
            result = steps.drain(result)
            if type(result) is Drained and len(result.items) > steps.MOST_ITEMS:
                long.append(index)
            kind: object = subjects[subject][0], _kind(result)
            way: object = None
        except BaseException as error:
            trace = _innermost(error.__traceback__)
            way = (type(error), trace.tb_frame.f_code, trace.tb_lineno) if trace else type(error)
            if named is False and len(arguments[0]) > 4 and isinstance(way, tuple):
                way = (*way, scenario.way)
            if isinstance(error, (MemoryError, RecursionError)):
                way = type(error)
                costly.append(index)
        if noted:
            if outside.MARK in noted:
                if way is None:
                    kind = kind, outside.way
                else:
                    way = (*way, outside.way) if isinstance(way, tuple) else way
            seen = settle()
            if "dry" in seen:
                way = "dry"
                costly.append(index)
            elif _is_blocked(seen):
                way = "blocked"
        if way is None:
            if len(hit) > known or kind not in _kinds:
                _kinds.add(kind)
                news.append(index)
                known = len(hit)
            continue
        name = subjects[subject][0]
        failed.append((index, _key(way) ^ _key(name) if " " in name else _key(way)))
        if len(hit) > known:
            fresh = [hit.popitem()[0] for _ in range(len(hit) - known)]
            if not _failing.issuperset(fresh):
                _failing.update(fresh)
                news.append(index)
        if len(costly) >= MOST_COSTLY:
            break
    return {"ran": index + 1, "news": news, "failed": failed, "costly": costly, "long": long}


def _frames(trace: TracebackType | None) -> list[tuple[str, int, str]]:
    frames = []
    while trace:
        code = trace.tb_frame.f_code
        if not code.co_filename.startswith("<_ecg"):
            frames.append((code.co_filename, trace.tb_lineno or 0, code.co_name))
        trace = trace.tb_next
    return frames if len(frames) <= 60 else frames[:20] + frames[-40:]


def _raised(error: BaseException, brief: bool) -> Any:
    lineage = type(error).__mro__[:-1]
    symbol = names.symbol_of(next(kind for kind in lineage if names.is_importable(kind)))
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    on_purpose = bool(last and last.tb_frame.f_code.co_code[last.tb_lasti] == _RAISE)
    if brief:
        return {"Raised": symbol, "refused": on_purpose and last is _innermost(error.__traceback__)}
    try:
        message = str(error)[:500].encode(errors="replace").decode()
    except Exception:
        message = ""
    raised: dict[str, Any] = {"class": symbol, "lineage": [kind.__name__ for kind in lineage], "message": message}
    raised["outside"] = bool(last and outside.is_its_error(error, last.tb_frame.f_code.co_filename))
    return {"Raised": {**raised, "frames": _frames(error.__traceback__), "on_purpose": on_purpose}}


def _observe(case: list[Any], detail: int = FULL) -> tuple[dict[str, Any], list[int]]:
    brief = detail == ROUNDED  # Then it holds only what a guard could assert.
    hit.clear()
    results: list[Any] = []
    outcomes: list[Any] = []
    awaited: list[int] = []
    after = []
    observation: dict[str, Any] = {"outcomes": outcomes, "awaited": awaited, "survived": []}
    reached = None
    rows.watch()
    before: list[Any] = []
    try:
        if len(case[0]) > 4:
            scenario.run(case, observation)
            case, plain, arguments, named = [], True, list[Any](), dict[str, Any]()
        for step in case:
            arguments, named = steps.prepare(step, results)
            if detail == FULL and rows.libraries and step is case[-1]:
                before = rows.observe(describe)
            result = steps.ACTIONS[step[0]](step[1], *arguments, **named)
            if type(result) is CoroutineType:
                awaited.append(len(results))
                result = steps.wait(result)
            results.append(result)
            # Looking into an object could change it for the later steps, so only the last is looked into.
            plain = type(result) in _SCALARS
            unseen = {"Object": {"class": names.symbol_of(type(result)), "ancestors": [":data"]}} if not plain else None
            outcomes.append({"Returned": unseen or describe(result, detail)})
        if not plain:
            result = steps.drain(result)
        reached = list(hit)
        outside.close()
        if rows.libraries and case and detail != OUTLINE:
            observation["rows"] = rows.observe(partial(describe, detail=detail), before)
        if not plain:
            outcomes[-1] = {"Returned": describe(result, detail)}
        for position, argument in enumerate([*arguments, *named.values()] if detail != OUTLINE else ()):
            if type(argument) not in _SCALARS and not callable(argument) or position == 0 and step[0] in (1, 3):
                after.append((position, describe(argument, detail)))
    except Discarded:
        outcomes.append("Discarded")
    except Broken as broken:
        outcomes.append({"Broken": _described(broken.args)})
    except OutOfFuel as error:
        outcomes.append({"OutOfFuel": [[] if brief else _frames(error.__traceback__), bool(error.args)]})
    except BaseException as error:
        outcomes.append(_raised(error, brief))
    if outside.MARK in effects.seen:
        outside.close()
        observation["outside"] = outside.calls(lambda what: (_described((what,), detail) or ["Null"])[0])
    outside.close(False)
    seen = settle() if effects.seen else []
    if "dry" in seen:
        seen.remove("dry")
        if "OutOfFuel" not in outcomes[-1]:
            outcomes[-1] = {"OutOfFuel": [[], False]}
    observation.update(after=after, effects=seen)
    return observation, list(hit) if reached is None else reached


def _described(values: tuple[Any, ...], detail: int = FULL) -> list[Any]:
    try:
        return [describe(value, detail) for value in values]
    except OutOfFuel:
        return []


def _hint(seen: Any, kind: str, wanted: Any) -> Any:
    if kind == "Pattern":
        wanted = wanted if "Text" in describe(wanted[0]) else None
    elif kind == "Class":
        wanted = names.symbol_of(wanted) if issubclass(type(wanted), type) else None
    else:
        wanted = _small(wanted)
    # What cannot be described cheaply cannot be found in the case either, but what was wanted still helps.
    seen = _small(seen) or {"Tuple": ["Null"]}
    return None if wanted is None or seen == wanted else [seen, {kind: wanted}]


def _small(value: Any) -> Any:
    """A description, if it is cheap and runs none of the project's code."""
    if type(value) in (list, tuple, set, dict):
        simple = len(value) <= 8 and all(type(item) in _SCALARS for item in value)
        simple = simple and (type(value) is not dict or all(type(item) in _SCALARS for item in value.values()))
    else:
        simple = len(value) < 2000 if type(value) in (str, bytes) else type(value) in _SCALARS
        simple = simple or hasattr(type(value), "__members__") or type(value).__module__ in ("datetime", "decimal")
    described = describe(value) if simple else None
    return None if described is None or "Object" in described else described


def observe(cases: list[bytes], fuel: int, tracing: bool, outline: bool) -> list[Any]:
    before, answers = dict(hit), []
    probes.allowance = FUEL * fuel
    with switch.traced() if tracing else nullcontext():
        for index, case in enumerate(cases):
            channel.progress[CASE] = index
            switch.clear_caches()
            clock.reset()
            observation, observation["probes"] = _observe(marshal.loads(case), OUTLINE if outline else FULL)
            if tracing:
                observation["hints"] = [hint for found in probes.take_hints() if (hint := _hint(*found))]
                effects.seen.clear()
            answers.append(observation)
    hit.clear()
    hit.update(before)
    return answers


def _digest(case: bytes) -> tuple[int, str, list[int]]:
    switch.clear_caches()
    clock.reset()
    decoded, unseedable = marshal.loads(case), clock.unseedable
    observation, reached = _observe(decoded, ROUNDED)
    end, seen = observation["outcomes"][-1], observation["effects"]
    ending = "Returned" if "Returned" in end else "Failed"
    if "Raised" in end and len(observation["outcomes"]) == len(decoded):
        ending = "Refused" if end["refused"] else "Raised"
    if seen and (_is_blocked(seen) or "Random" in seen and clock.unseedable > unseedable):
        ending = "Failed"
    shown = observation["outcomes"], observation.get("outside"), observation["after"], observation.get("rows") or None
    return zlib.crc32(ascii(shown).encode()), ending, reached


def digest(cases: list[bytes]) -> list[Any]:
    probes.allowance = FUEL // 3  # A pin must be cheap, and leave a slower mutant room to finish.
    answers = []
    for index, case in enumerate(cases):
        channel.progress[CASE] = index
        answers.append(_digest(case))
    return answers


def glance(cases: list[bytes], watched: list[int]) -> list[Any]:
    probes.allowance = FUEL
    answers: list[Any] = []
    is_watched, costly = set(watched).__contains__, 0
    for index, case in enumerate(cases):
        channel.progress[CASE] = index
        switch.clear_caches()
        clock.reset()
        decoded = marshal.loads(case)
        observation, _ = _observe(decoded, ROUNDED)
        outcomes, seen = observation["outcomes"], observation["effects"]
        end = outcomes[-1]
        ending = "Returned" if "Returned" in end else "Failed"
        if "Raised" in end:
            refused = end.pop("refused")
            ending = "Failed" if len(outcomes) < len(decoded) else "Refused" if refused else "Raised"
            end["Raised"] = end["Raised"].partition(":")[2]
        if len(decoded) > 1:
            outcomes = [it for it, step in zip(outcomes, decoded) if tuple(step[:2]) != _HASH or "Returned" not in it]
        deeds = seen and [deed for deed in _DEEDS if any(deed in effect for effect in seen)]
        text = ascii((outcomes, observation.get("outside"), observation["after"], observation.get("rows"), deeds))
        number = zlib.crc32((_PLACES.sub("", text) if "'class'" in text else text).encode()) or 1
        if "OutOfFuel" in end:
            number, costly = 0, costly + 1
        answers.append((number, ending, list(filter(is_watched, hit))))
        if costly > 2 * MOST_COSTLY:
            break
    return answers


def differ(mutant: tuple[str, str, int, str] | None, cases: list[tuple[bytes, int]], most: int, full: bool) -> Any:
    """With no `mutant`, it was set before the import."""
    swap = switch.mutated(*mutant) if mutant else nullcontext()
    if swap is None:
        return {"live": False}
    probes.allowance = FUEL
    found: list[tuple[int, Any]] = []
    with swap, rows.unchecked():
        for index, (case, expected) in enumerate(cases):
            channel.progress[CASE] = index
            if _digest(case)[0] != expected:
                channel.progress[BEAT] += 1
                switch.clear_caches()
                clock.reset()
                found.append((index, _observe(marshal.loads(case))[0] if full else {}))
                if len(found) >= most:
                    break
    # If the original no longer gives its own answer, some mutant has left its mark on shared state.
    channel.progress[BEAT] += 1
    marked = bool(mutant and found) and _digest(cases[found[0][0]][0])[0] != cases[found[0][0]][1]
    return {"live": True, "marked": marked, "found": found}

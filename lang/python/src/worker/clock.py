"""A virtual clock and seeded randomness, so that a case depends only on its world's conditions."""

from __future__ import annotations

import datetime
import gc
import os
import random
import selectors
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from . import effects, schedule

_start = _tick = _now = _slept = 0.0
_seed = _shared_seed = 0
_held = False
# How often randomness was used that `random.seed` does not govern.
unseedable = 0
_zone = os.environ.get("TZ", "UTC")
_entropy = random.Random()
# Whether a generator has been drawn from since it was seeded.
_drawn = True


def configure(settings: dict[str, Any]) -> None:
    global _start, _tick, _seed, _shared_seed, _held
    conditions = settings["conditions"]
    _start, _tick, _held = conditions["clock"], conditions["tick"] / 1e6, conditions["held"]
    _seed = _shared_seed = conditions["random_seed"]


def reset() -> None:
    global _now, _drawn
    _now = _start
    if _drawn:
        _drawn = False
        _real_seed(_shared_seed)
        _entropy.seed(_seed + 1_000_003)


@contextmanager
def stopped(start: str, zone: str) -> Iterator[None]:
    """Within it, only sleeps and jumps move the clock, whatever the world's conditions are."""
    global _now, _tick, _slept
    before = _now, _tick, _slept
    _now, _tick = datetime.datetime.fromisoformat(start).timestamp(), 0.0
    _set_zone(zone)
    try:
        yield
    finally:
        _now, _tick, _slept = before
        _set_zone(_zone)


def _set_zone(zone: str) -> None:
    with effects.unwatched():
        os.putenv("TZ", zone)
        time.tzset()


def jump(seconds: float) -> None:
    global _now, _slept
    _now += seconds
    _slept += seconds


def _read() -> float:
    global _now
    effects.note("Clock")
    _now += _tick
    return _now


def _sleep(seconds: float) -> None:
    if not 0 <= seconds < 1e9:
        _real_sleep(seconds)  # For its error.
    effects.note("Sleep")
    jump(seconds)
    if len(sys._current_frames()) > 1:
        _real_sleep(min(seconds, 0.001))
        if seconds:
            schedule.catch_up()


def _draw(seedable: bool = False) -> None:
    global _drawn, unseedable
    _drawn = True
    # A fresh UUID always shows in a result that depends on it. Other randomness may show only rarely.
    # SQLAlchemy draws the names of its subqueries, which show in no result.
    caller = sys._getframe(2)
    if caller.f_code.co_name != "uuid4" and caller.f_globals.get("__name__") != "sqlalchemy.sql.selectable":
        effects.note("Random")
        unseedable += not seedable


def _urandom(size: int) -> bytes:
    _draw()
    return _entropy.randbytes(size)


def _steady(real: Callable[[], float]) -> Callable[[], float]:
    """Timeouts in threads need a clock that really runs."""

    def read() -> float:
        effects.note("Clock")
        return real() + _slept

    return read


def _or_now(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda seconds=None: function(_read() if seconds is None else seconds)


def _select(selector: Any, timeout: float | None = None) -> Any:
    if timeout and timeout > 0 and effects._watching and len(sys._current_frames()) == 1:
        _sleep(timeout)
        timeout = 0
    return _real_select(selector, timeout)


def _seed_instance(generator: random.Random, a: Any = None, version: int = 2) -> None:
    _real_seed_instance(generator, _urandom(8) if a is None else a, version)


_real_sleep, _real_select = time.sleep, selectors.DefaultSelector.select
_real_seed, _real_seed_instance = random.seed, random.Random.seed


def install() -> None:
    global _shared_seed, _drawn
    strftime, asctime, localtime = time.strftime, time.asctime, _or_now(time.localtime)
    replacements: dict[str, Callable[..., Any]] = {
        "time": _read,
        "time_ns": lambda: int(_read() * 1e9),
        "sleep": _sleep,
        "localtime": localtime,
        "gmtime": _or_now(time.gmtime),
        "ctime": _or_now(time.ctime),
        "asctime": lambda moment=None: asctime(moment or localtime()),
        "strftime": lambda form, moment=None: strftime(form, moment or localtime()),
    }
    for name in ("monotonic", "perf_counter"):
        replacements[name] = _steady(getattr(time, name))
    # Callable objects, because a plain function stored on a class would turn into a method.
    vars(time).update({name: partial(function) for name, function in replacements.items()})
    selectors.DefaultSelector.select = _select  # type: ignore[method-assign,assignment]

    # A subclass would break `type(x) is datetime`, so the built-in types' own tables are edited.
    dates, datetimes = (gc.get_referents(vars(kind))[0] for kind in (datetime.date, datetime.datetime))
    dates["today"] = classmethod(lambda cls: cls.fromtimestamp(_read()))
    datetimes["now"] = classmethod(lambda cls, tz=None: cls.fromtimestamp(_read(), tz))
    datetimes["utcnow"] = classmethod(lambda cls: cls.now(datetime.timezone.utc).replace(tzinfo=None))
    sys._clear_type_cache()

    vars(os)["urandom"] = vars(random)["_urandom"] = _urandom
    random.Random.seed = _seed_instance  # type: ignore[method-assign,assignment]
    # A fork would seed the shared generator afresh, from the system.
    states: list[Any] = []
    get_state, set_state = random.getstate, random.setstate
    os.register_at_fork(
        before=lambda: states.append(get_state()),
        after_in_parent=states.pop,
        after_in_child=lambda: set_state(states.pop()),
    )
    for name in random.__all__:
        if name in ("seed", "getstate", "setstate"):
            effects.before(random, name, lambda *_: _draw())
        elif name.islower():
            effects.before(random, name, lambda *_: _draw(True))
    reset()
    if _held:
        # A guard seeds the shared generator for its case, but not for the import.
        _shared_seed, _drawn = 0, True

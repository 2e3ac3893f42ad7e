"""Varies the order of threads and tasks, but only where nothing promises one."""

from __future__ import annotations

import itertools
import selectors
import sys
import threading
from collections.abc import Iterable, Iterator
from time import monotonic, sleep
from typing import Any
from weakref import WeakKeyDictionary

_seed = 0
# When each delayed thread goes on.
_due: list[float] = []
_ranks: WeakKeyDictionary[Any, int] = WeakKeyDictionary()
_count = itertools.count()


def _delay(*_: object) -> None:
    """Runs first in each new thread. One that starts while others wait overtakes them."""
    sys.setprofile(None)
    now = monotonic()
    _due[:] = [due for due in _due if due > now]
    # Longer than a busy machine takes to start the next thread.
    delay = (0.03, 0.04, 0.05)[_seed % 3] / 4 ** min(len(_due), 8)
    _due.append(now + delay)
    sleep(delay)


def catch_up() -> None:
    """A sleep takes no real time, yet it would have been long enough for any thread to start."""
    left = max(_due, default=0) - monotonic()
    if left > 0:
        sleep(left + 0.002)


def _rank(item: object) -> int:
    try:
        return _ranks.setdefault(item, next(_count))
    except TypeError:
        return 0


class _Tasks(set[Any]):
    """`asyncio.wait` and `as_completed` keep their tasks in sets, which are ordered by address."""

    def __init__(self, items: Iterable[Any] = ()) -> None:
        super().__init__(sorted(items, key=_rank))

    def __iter__(self) -> Iterator[Any]:
        return iter(sorted(super().__iter__(), key=_rank, reverse=_seed % 3 != 0))


def install(seed: int) -> None:
    global _seed
    _seed = seed
    if seed:
        sys.setswitchinterval((1e-3, 1e-5, 1e-4)[seed % 3])
        threading.setprofile(_delay)
    start = selectors.DefaultSelector.__init__

    # Each event loop makes a selector, so asyncio need not be imported for those that never use it.
    def starting(selector: Any) -> None:
        if "asyncio.tasks" in sys.modules:
            vars(sys.modules["asyncio.tasks"])["set"] = _Tasks
        start(selector)

    selectors.DefaultSelector.__init__ = starting  # type: ignore[method-assign,assignment]

"""A project's own tests, held warm. The forks stack up: the world, then the collected tests, then one run."""

from __future__ import annotations

import gc
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import closing, nullcontext
from time import perf_counter
from typing import Any, NoReturn, Protocol

from . import application, channel, effects, loader, names, probes, serve, suite_world, switch
from .channel import BEAT, CASE, DEADLINE

_UNLIMITED = 1 << 60


class Runner(Protocol):
    """A test framework that has collected its tests."""

    ids: list[str]

    def place(self, test: int) -> tuple[str, int, int | None]:
        """Its file, its line and its row in a table."""

    def run(self, test: int, later: Iterator[int], hurry: bool) -> Any:
        """Gives a `TestEnd`. Fixtures stay for the `later` tests. In a `hurry`, the framework may be passed by."""

    def rebind(self) -> list[int]:
        """After the project was imported anew: the tests that can be hurried there without collecting them again."""

    def close(self) -> None:
        """Tears all fixtures down."""


_runner: Runner
_framework: Any
# The fuel and milliseconds that a test may take under a mutant.
Limit = tuple[int, int]


def _forget_project() -> list[str]:
    """Gives the modules that the next import will load anew."""
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    packages = {name.partition(".")[0] for name, file in files.items() if file and names.is_own(file)}
    stale = [name for name in files if name.partition(".")[0] in packages]
    for name in stale:
        del sys.modules[name]
    return stale


def prepare(request: Any) -> str:
    global _framework
    gc.disable()
    suite_world.enter(request)
    probes.allowance = _UNLIMITED
    application.prepare(runner=True)
    name = "pytest" if importlib.util.find_spec("pytest") and not request["managed"] else "unittest"
    # pytest may import the project itself, as it does Pygments. It keeps that copy, and the tests get one with probes.
    own = names.own_files.copy()
    names.own_files.clear()
    with effects.unwatched():
        _framework = importlib.import_module(f"_ecg.suite_{name}")
    names.own_files.update(own)
    if not names.is_own(getattr(sys.modules.get("_pytest"), "__file__", "")):
        _forget_project()
    gc.freeze()
    return suite_world.view


def _before_import(mutated: Any) -> None:
    if mutated:
        path, text, probes.allowance = mutated
        loader.mutate(os.path.join(suite_world.view, path), text)
    suite_world.seed_for("")


def collect(request: Any) -> Any:
    """Answers from inside the framework, and takes the next requests there. Returns only if it cannot start."""
    suite_world.start_over()
    _before_import(request["mutated"])

    def ready(runner: Runner) -> NoReturn:
        global _runner
        _runner = runner
        if request["switching"]:
            switch.index()
        suite_world.keep()
        gc.freeze()
        gc.enable()
        places = [] if request["mutated"] else [runner.place(test) for test in range(len(runner.ids))]
        found = {"ids": runner.ids, "places": places, "probes": list(probes.hit), "fuel": probes.used}
        serve.stay({"Ok": {**found, "threads": len(sys._current_frames()) > 1}})

    return {"Err": suite_world.tidy(_framework.collect(request, ready))}


def fork(_: Any) -> None:
    suite_world.put_back()


def reimport(request: Any) -> list[int] | None:
    """Imports the project and its tests anew, which is far quicker than collecting. Nothing, if that fails."""
    stale = _forget_project()
    _before_import(request["mutated"])
    try:
        for name in stale:
            importlib.import_module(name)
    except BaseException:
        return None
    return _runner.rebind()


def _each(order: list[int], limits: list[Limit], hurry: bool, first: int = 0) -> Any:
    """Runs the tests one by one, and gives the end of each."""
    try:
        for at, test in enumerate(order):
            channel.progress[CASE] = first + at
            channel.progress[BEAT] += 1
            probes.allowance, channel.progress[DEADLINE] = limits[at]
            probes.refuel()
            probes.hit.clear()
            effects.seen.clear()
            if not hurry or not at:  # Seeding costs more than a small test does.
                suite_world.seed_for(_runner.ids[test])
            end = _runner.run(test, map(order.__getitem__, range(at + 1, len(order))), hurry)
            yield "Hung" if "dry" in effects.seen else end
    finally:
        channel.progress[CASE] = first + len(order)
        probes.refuel()
        _runner.close()


def _is_red(end: Any) -> bool:
    return end == "Hung" or isinstance(end, dict) and "Failed" in end


def run(request: Any) -> None:
    order = request["order"]
    started = perf_counter()
    for end in _each(order, [(_UNLIMITED, request["patience"])] * len(order), hurry=False):
        ran = {"end": end, "probes": sorted(probes.hit), "effects": suite_world.blocked(), "fuel": probes.used}
        channel.send("Part", {**ran, "seconds": perf_counter() - started})
        started = perf_counter()


def survey(request: Any) -> Any:
    """Runs tests twice, to find those that cannot be hurried or repeated, and code whose result is kept."""
    order, reached, fussy = request["order"], [], set()
    for _ in range(2):
        for at, end in enumerate(_each(order, request["limits"], hurry=True)):
            reached.append(set(probes.hit))
            if _is_red(end):
                fussy.add(order[at])
    kept = {probe for first, second in zip(reached, reached[len(order) :]) for probe in first - second}
    return [sorted(fussy), sorted(kept)]


def attack(request: Any) -> str:
    """Sends the position of each test that turns red, and says whether the process can be trusted afterwards."""
    order, limits, hurry = request["order"], request["limits"], request["hurry"]
    swap = nullcontext()
    if request["function"]:
        path, name, line, text = request["function"]
        swap = switch.mutated(os.path.join(suite_world.view, path), name, line, text, clear=False)
        if swap is None:
            return "NotLive"
    red: list[int] = []
    with swap, closing(_each(order, limits, hurry)) as ends:
        for at, end in enumerate(ends):
            if _is_red(end):
                red.append(at)
                channel.send("Part", at)
                if len(red) >= request["most"]:
                    break
    if request["control"]:
        suite_world.put_back()
        again = _each([order[at] for at in red], [limits[at] for at in red], hurry, first=len(order))
        if any([_is_red(end) for end in again]):  # noqa: C419 - The fixtures are torn down at its end.
            return "Spoiled"
    return "Clean"


def handle(request: Any) -> Any:
    steps = {step.__name__: step for step in (prepare, collect, fork, reimport, run, survey, attack)}
    return steps[request["step"]](request)

"""Where a suite runs: a writable copy of the project, with the world's conditions and few of a case's limits."""

from __future__ import annotations

import mmap
import os
import pathlib  # noqa: F401 - Older ones keep functions of `os` on a class, so they must see the real ones.
import random
import selectors
import shutil
import signal
import sys
import time
import warnings
from collections import Counter
from contextlib import suppress
from functools import partial
from importlib.machinery import SourceFileLoader
from typing import Any

from . import clock, effects, file_times, loader, names, workspace

# Larger files are linked, and so are those that come after this much in all.
_LARGEST_COPY, _ALL_COPIES = 1 << 20, 64 << 20
_BLOCKED = ("Network", "Program", "AllowedProgram", "Write", "Hidden")
# What a case may not do, but a test that tidies up after itself may.
_ALLOWED = ("os.chdir", "os.kill", "signal.pthread_kill", "resource.setrlimit", "os.putenv", "os.unsetenv")
# Watching or faking these would only slow a test, or fail it.
_LEFT_REAL: list[tuple[Any, tuple[str, ...]]] = [
    (os, ("stat", "lstat", "access", "readlink", "getcwd", "read")),
    (signal, ("signal", "alarm", "setitimer", "raise_signal")),
    (type(os.environ), ("__getitem__", "__iter__")),
    (time, ("sleep", "monotonic", "perf_counter")),
    (selectors.DefaultSelector, ("select",)),
]

view = ""
_snapshot = ""
_overlay: dict[str, str] = {}
# Shared by all forks: whether a file was written since the folders were last put back.
_written = mmap.mmap(-1, 1)
# What the folders hold when they are put back. Each stage of the forks has its own.
_kept: dict[str, tuple[int, int] | None] = {}
_seeded = False
_repeats: Counter[str] = Counter()
_touch_outside, _monotonic, _getcwd, _seed = effects._touch, time.monotonic, os.getcwd, random.seed


def _copy(path: str) -> None:
    if path in _overlay:
        with open(f"{view}/{path}", "wb") as file:
            file.write(_overlay[path].encode())
    else:
        shutil.copyfile(f"{_snapshot}/{path}", f"{view}/{path}")
        if os.access(f"{_snapshot}/{path}", os.X_OK):
            os.chmod(f"{view}/{path}", 0o755)


def _build_view() -> None:
    room, folders = _ALL_COPIES, [""]
    for folder in folders:
        os.makedirs(f"{view}/{folder}", exist_ok=True)
        for entry in list(os.scandir(f"{_snapshot}/{folder}")):
            path = folder + entry.name
            if path in _overlay:
                continue
            if entry.is_symlink():
                os.symlink(os.readlink(entry), f"{view}/{path}")
            elif entry.is_dir():
                folders.append(f"{path}/")
            elif (size := entry.stat().st_size) <= min(_LARGEST_COPY, room) or path.endswith(".py"):
                room -= size
                _copy(path)
            else:
                os.symlink(entry.path, f"{view}/{path}")
    for path in _overlay:
        os.makedirs(os.path.dirname(f"{view}/{path}"), exist_ok=True)
        _copy(path)


def _listing() -> dict[str, tuple[int, int] | None]:
    """Each path in the scratch folder, after its parent. A file has its time and size."""
    found: dict[str, tuple[int, int] | None] = {}
    folders = [effects.scratch]
    for folder in folders:
        with suppress(OSError):
            for entry in list(os.scandir(folder)):
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
                    found[entry.path] = None
                else:
                    status = entry.stat(follow_symlinks=False)
                    found[entry.path] = status.st_mtime_ns, status.st_size
    return found


def keep() -> None:
    global _kept
    if _written[0] or not _kept:
        with effects.unwatched():
            _kept = _listing()


def put_back() -> None:
    """Removes the files that tests left, and restores the project's own."""
    if not _written[0]:
        return
    with effects.unwatched():
        now = _listing()
        for path in now.keys() - _kept.keys():
            with suppress(OSError):
                os.remove(path) if now[path] else shutil.rmtree(path)
        for path, was in _kept.items():
            with suppress(OSError):
                if was is None:
                    os.makedirs(path, exist_ok=True)
                elif now.get(path) != was and path.startswith(f"{view}/"):
                    _copy(path[len(view) + 1 :])
                    file_times.real_utime(path, ns=(was[0], was[0]))
    _written[0] = 0


def start_over() -> None:
    """Puts back what an earlier collection wrote too."""
    _written[0] = 1
    put_back()


def _touch(path: Any, writes: bool) -> None:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return
    full = os.fsdecode(path)
    with suppress(OSError):
        full = os.path.normpath(full if full.startswith("/") else f"{_getcwd()}/{full}")
    if full.startswith("/") and not f"{full}/".startswith(f"{effects.scratch}/"):
        _touch_outside(full, writes)
    elif writes:
        _written[0] = 1
    elif full.startswith(f"{view}/") and f"{_snapshot}{full[len(view) :]}/".startswith(effects._hidden):
        effects.note({"Hidden": full[len(view) + 1 :]})


def _let_the_clock_run() -> None:
    """The clock starts where the conditions say, but a test may time things, so it runs at its real speed."""
    offset = clock._start - _monotonic()

    def read() -> float:
        return _monotonic() + offset

    if abs(ahead := round(read() - time.clock_gettime(time.CLOCK_REALTIME))) > 1:
        file_times.shift(ahead)
    clock._read = read
    vars(time)["time"] = partial(read)


def _note_seeding(*_: Any) -> None:
    global _seeded
    _seeded = True


def _see_through_detours() -> None:
    """Tests often put `tests/..` on the search path."""
    get_code = SourceFileLoader.get_code

    def direct(self: SourceFileLoader, name: str) -> Any:
        if names.is_own(path := os.path.abspath(self.path)):
            self.path = path
        return get_code(self, name)

    SourceFileLoader.get_code = direct  # type: ignore[method-assign,assignment]


def enter(request: Any) -> None:
    global view, _snapshot, _overlay
    _snapshot, _overlay = request["root"], dict(request["overlay"])
    view = workspace.place(f"{effects.scratch}/project-{os.path.basename(effects.work)}", _snapshot, request["name"])
    _build_view()
    for at, entry in enumerate(sys.path):
        if f"{entry}/".startswith(f"{_snapshot}/"):
            sys.path[at] = view + entry[len(_snapshot) :]
    real = [(owner, name, getattr(owner, name)) for owner, listed in _LEFT_REAL for name in listed]
    with warnings.catch_warnings():
        loader.prepare([os.path.join(view, path) for path in request["own"]], request["build"])
    for owner, name, function in real:
        setattr(owner, name, function)
    for event in _ALLOWED:
        effects._EVENTS.pop(event, None)
    effects._touch, effects.wipe = _touch, put_back
    effects.before(random, "seed", _note_seeding)
    _let_the_clock_run()
    _see_through_detours()
    os.chdir(view)
    keep()


def seed_for(test: str) -> None:
    """What a test draws depends on the conditions and not on the order, unless the project seeds for itself."""
    _repeats[test] += 1
    seed = f"{clock._seed} {_repeats[test]} {test}".encode(errors="replace")
    clock._entropy.seed(seed + b".")
    if not _seeded:
        _seed(seed)


def blocked() -> list[Any]:
    return [effect for effect in effects.seen if isinstance(effect, dict) and next(iter(effect)) in _BLOCKED]


def tidy(text: str) -> str:
    """Without the sandbox's paths, which differ from run to run."""
    text = text.replace(f"{view}/", "").replace(view, ".").replace(effects.scratch, "")
    return text[:2000].encode(errors="replace").decode()

"""The request loop. A request may ask for a fork, so the processes form a stack and only its top reads."""

from __future__ import annotations

import importlib
import json
import marshal
import os
import signal
import time
from select import select
from typing import Any, NoReturn

from . import application, channel, clock, conditions, effects, loader, names, passes
from .channel import BEAT, CASE, DEADLINE

HERE, FORK_ONCE, FORK_AND_STAY, LEAVE = range(4)
_fork, _kill, _exit, _waitpid, _now = os.fork, os.kill, os._exit, os.waitpid, time.monotonic
# This process's depth, and the pipe that tells its parent that it left when asked.
_place = 0, -1


def ask(module: str, request: str) -> object:
    with effects.unwatched():
        handler = importlib.import_module(f"_ecg.{module}")
    return handler.handle(json.loads(request))


HANDLERS: dict[str, Any] = {
    "ask": ask,
    "ground": loader.ground,
    "load": loader.load,
    "begin": passes.begin,
    "sweep": passes.sweep,
    "observe": passes.observe,
    "digest": passes.digest,
    "glance": passes.glance,
    "differ": passes.differ,
}


def answer(frame: bytes) -> None:
    deadline, first_load, name, arguments = marshal.loads(memoryview(frame)[2:])
    try:
        if first_load:
            loader.load(*first_load)
        channel.progress[BEAT] += 1
        channel.progress[DEADLINE] = deadline
        kind, body = "Done", HANDLERS[name](*arguments)
    except loader.Lacking as error:
        kind, body = "Lacking", error.args
    except loader.Unloadable as error:
        kind, body = "Unloadable", str(error)
    except BaseException:
        import traceback

        kind, body = "Broken", traceback.format_exc()
    channel.progress[DEADLINE] = 0
    channel.send(kind, body)


def watch(child: int, ended: int, progress: memoryview) -> str | None:
    """Waits for a child. Returns why it died, or nothing if it left when asked."""
    # Processor time, so that a busy machine stops no case. Wall time catches a case that only waits.
    processor = (~child << 3) | 2
    seen, since = None, (0.0, 0.0)
    while not select([ended], [], [], 0.03)[0]:
        now = (time.clock_gettime(processor), _now())
        deadline = progress[DEADLINE] / 1000
        if not deadline or seen != progress.tolist():
            seen, since = progress.tolist(), now
        elif now[0] - since[0] > deadline or now[1] - since[1] > deadline + min(4 * deadline, 1):
            _kill(child, signal.SIGKILL)
            _waitpid(child, 0)
            return "stalled" if now[0] - since[0] > deadline / 8 else "waits without end"
    left = os.read(ended, 1)
    code = os.waitstatus_to_exitcode(_waitpid(child, 0)[1])
    if left:
        return None
    if code == -signal.SIGKILL:
        return "was killed, most likely at the memory cap"
    return f"crashed the interpreter ({signal.strsignal(-code)})" if code < 0 else f"ended its process (status {code})"


def stay(body: object) -> NoReturn:
    """Answers the request that made this fork without returning from it, and takes the following ones."""
    channel.progress[DEADLINE] = 0
    channel.send("Done", body)
    serve(*_place)


def serve(depth: int, alive: int) -> NoReturn:
    global _place
    while True:
        frame = channel.receive()
        if frame[0] != depth:
            continue  # Meant for a child that has died since.
        if frame[1] == LEAVE:
            leave(alive)
        if frame[1] == HERE:
            answer(frame)
            continue
        if not depth:
            loader.before_fork(*marshal.loads(memoryview(frame)[2:])[1:])
        progress = channel.row(depth + 1)
        progress[CASE] = progress[DEADLINE] = 0
        ended, childs_end = os.pipe()
        with effects.unwatched():
            child = _fork()
        if not child:
            os.close(ended)
            if depth:
                os.close(alive)
            channel.progress, _place = progress, (depth + 1, childs_end)
            channel.silence(2)
            answer(frame)
            serve(depth + 1, childs_end) if frame[1] == FORK_AND_STAY else leave(childs_end)
        os.close(childs_end)
        with effects.unwatched():
            why = watch(child, ended, progress)
        os.close(ended)
        if why:
            if depth:
                effects.wipe()
            channel.send("Died", {"why": why, "case": progress[CASE], "depth": depth})


def leave(alive: int) -> NoReturn:
    os.write(alive, b".")
    _exit(0)


def main(settings_json: str) -> None:
    settings = json.loads(settings_json)
    channel.silence(0, 1)
    names.configure(settings)
    application.configure(settings)
    effects.configure(settings)
    clock.configure(settings)
    conditions.install(settings["conditions"], settings["granted"])
    serve(0, -1)

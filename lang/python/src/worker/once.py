"""Slow preparations, which one worker makes for all the others."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from . import channel, effects, probes

# Milliseconds without an import.
_PATIENCE = 300_000


class Failed(Exception):
    """Its message is a whole reason for people."""


@contextmanager
def patiently() -> Iterator[None]:
    deadline, channel.progress[channel.DEADLINE] = channel.progress[channel.DEADLINE], _PATIENCE
    try:
        with effects.unwatched():
            yield
    finally:
        channel.progress[channel.DEADLINE] = deadline


def made(key: str, make: Callable[[], bytes]) -> bytes:
    """`make` runs in a fork, so that the worker which made it is no different from those which were given it."""
    with patiently():
        channel.send("Code", [key, "made"])
        if kept := channel.receive():
            return kept
        data = apart(make, "migrating the database")
        channel.keep(key, "made", data)
        return data


def apart(work: Callable[[], bytes], doing: str) -> bytes:
    reading, writing = os.pipe()
    child = os.fork()
    if not child:
        try:
            probes.allowance *= 100
            with open(writing, "wb") as pipe:
                pipe.write(_outcome(work, doing))
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as answer:
        worked, data = answer.read(1) == b"+", answer.read()
    os.waitpid(child, 0)
    if not worked:
        raise Failed(data.decode() or f"{doing} ends its process")
    return data


def _outcome(work: Callable[[], bytes], doing: str) -> bytes:
    try:
        return b"+" + work()
    except Failed as error:
        reason = str(error)
    except BaseException as error:
        reason = f"{doing} raises {type(error).__name__}: " + str(error).partition("\n")[0][:300]
    return b"-" + reason.encode(errors="replace")

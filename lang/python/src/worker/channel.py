"""Frames to and from ecg, on descriptors that the target's stdin and stdout do not reach."""

from __future__ import annotations

import json
import marshal
import mmap
import os
from types import CodeType

_incoming, _outgoing = os.dup(0), os.dup(1)
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_read, _write = os.read, os.write

# Shared with the parent, which watches for a stuck case and names it after a death. One row for each depth.
_rows = memoryview(mmap.mmap(-1, 8 * 4 * 8)).cast("q")
CASE, BEAT, DEADLINE = range(3)
progress = _rows[:4]


def row(depth: int) -> memoryview:
    return _rows[4 * depth : 4 * depth + 4]


def silence(*descriptors: int) -> None:
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in descriptors:
        os.dup2(null, descriptor)
    os.close(null)


def _exactly(size: int) -> bytes:
    # Unbuffered, because the next frame may be meant for another process.
    parts = []
    while size:
        part = _read(_incoming, size)
        if not part:
            os._exit(0)
        parts.append(part)
        size -= len(part)
    return b"".join(parts)


def receive() -> bytes:
    return _exactly(int.from_bytes(_exactly(4), "little"))


def send(kind: str, body: object) -> None:
    _send(_encode({kind: body}).encode())


def share(path: str, build: str, code: CodeType) -> None:
    keep(path, build, marshal.dumps(code))


def keep(name: str, kind: str, data: bytes) -> None:
    send("Compiled", [name, kind])
    _send(data)


def _send(data: bytes) -> None:
    rest = memoryview(len(data).to_bytes(4, "little") + data)
    while rest:
        rest = rest[_write(_outgoing, rest) :]

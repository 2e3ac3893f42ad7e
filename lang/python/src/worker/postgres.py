"""A worker's own PostgreSQL server. Its files and its socket are in the scratch folder, and it ends with the worker."""

from __future__ import annotations

import marshal
import os
import shutil
import signal
import socket
import struct
import subprocess
from collections.abc import Callable
from select import select
from typing import Any

from . import application, effects, once

USER = "ecg"
PORT = 5432
_NOBODY = 65534
# Nothing has to survive a crash, and nothing may happen in the background.
_SETTINGS = f"""
listen_addresses = ''
port = {PORT}
fsync = off
synchronous_commit = off
full_page_writes = off
wal_level = minimal
max_wal_senders = 0
min_wal_size = 2MB
max_wal_size = 16MB
shared_buffers = 16MB
max_connections = 20
max_worker_processes = 0
dynamic_shared_memory_type = mmap
autovacuum = off
jit = off
timezone = 'UTC'
log_min_messages = fatal
log_min_error_statement = panic
"""
_made = 0


def folder() -> str:
    return f"{effects.scratch}/postgres"


def _data() -> str:
    return f"{folder()}/data"


def _connect() -> socket.socket:
    """A session, once the server is ready for its first statement."""
    session = socket.socket(socket.AF_UNIX)
    try:
        session.connect(f"{folder()}/.s.PGSQL.{PORT}")
        hello = struct.pack("!i", 3 << 16) + f"user\0{USER}\0database\0postgres\0\0".encode()
        session.sendall(struct.pack("!i", len(hello) + 4) + hello)
        _await_ready(session)
    except BaseException:
        session.close()
        raise
    return session


def _await_ready(session: socket.socket) -> None:
    with session.makefile("rb") as replies:
        while head := replies.read(5):
            body = replies.read(int.from_bytes(head[1:], "big") - 4)
            if head[:1] == b"E":
                raise OSError(next(field[1:] for field in body.split(b"\0") if field[:1] == b"M").decode())
            if head[:1] == b"Z":
                return
    raise OSError("the server hung up")


def _run(*statements: str) -> None:
    """The project's driver may be any of several, so this speaks the protocol itself."""
    with _connect() as session:
        for statement in statements:
            session.sendall(b"Q" + struct.pack("!i", len(statement.encode()) + 5) + statement.encode() + b"\0")
            _await_ready(session)


def _is_ready() -> bool:
    try:
        _run()
    except OSError:
        return False
    return True


def _as_owner(work: Callable[[], bytes | None]) -> bytes:
    """PostgreSQL refuses to run as root. Where the worker is root, the sandbox lets it become nobody."""
    if not application.settings["postgres"]:
        raise once.Failed("it needs PostgreSQL, whose server ecg did not find")
    os.makedirs(folder(), exist_ok=True)
    os.chmod(folder(), 0o777)

    def owned() -> bytes:
        if os.geteuid() == 0:
            os.setuid(_NOBODY)
        return work() or b""

    return once.apart(owned, "starting PostgreSQL")


def _program(name: str, *arguments: str) -> subprocess.Popen[bytes]:
    words = [f"{application.settings['postgres']}/{name}", "-D", _data(), *arguments]
    with open(f"{folder()}/log", "wb") as log:
        return subprocess.Popen(words, stdout=log, stderr=log, cwd=folder(), env={"TZ": "UTC"}, start_new_session=True)


def _failure() -> once.Failed:
    with open(f"{folder()}/log", errors="replace") as log:
        lines = log.read().strip().splitlines() or ["it gave no reason"]
    line = next((line for line in lines if "FATAL" in line or "error" in line), lines[-1])
    return once.Failed(f"PostgreSQL does not start: {line.rpartition('FATAL:')[2].strip()[:200]}")


def _initialise() -> bytes:
    flags = ["--auth=trust", "--encoding=UTF8", "--locale=C.UTF-8", "--no-sync", "--wal-segsize=1"]
    if _program("initdb", f"--username={USER}", *flags).wait():
        raise _failure()
    with open(f"{_data()}/postgresql.conf", "a") as file:
        file.write(_SETTINGS)
    return _take()


def _stop() -> None:
    lock = f"{_data()}/postmaster.pid"
    if _is_ready():
        with open(lock) as file:
            os.kill(int(file.readline()), signal.SIGINT)
        while os.path.exists(lock):
            select([], [], [], 0.005)


def _take() -> bytes:
    """Ends the server, and gives its files. Most come several times, and are held once."""
    _stop()
    files: dict[str, bytes | None] = {}
    distinct: dict[bytes, bytes] = {}
    for place, _, inside in os.walk(_data()):
        files[place[len(_data()) :]] = None
        for name in inside:
            with open(f"{place}/{name}", "rb") as file:
                content = file.read()
            files[f"{place[len(_data()) :]}/{name}"] = distinct.setdefault(content, content)
    shutil.rmtree(_data())
    return marshal.dumps(files)


def _launch(image: bytes) -> None:
    _stop()
    shutil.rmtree(_data(), ignore_errors=True)
    for path, content in marshal.loads(image).items():
        if content is None:
            os.mkdir(_data() + path, 0o700)
        else:
            with open(_data() + path, "wb") as file:
                file.write(content)
    server = _program("postgres", "-k", folder())
    while not _is_ready():
        if server.poll() is not None:
            raise _failure()
        select([], [], [], 0.005)


def start() -> None:
    with once.patiently():
        if not _is_ready():
            image = once.made("postgres", lambda: _as_owner(_initialise))
            _as_owner(lambda: _launch(image))


def _renew(name: str, template: str = "template1") -> None:
    _run(f'DROP DATABASE IF EXISTS "{name}" WITH (FORCE)', f'CREATE DATABASE "{name}" TEMPLATE "{template}"')


def fresh() -> dict[str, Any]:
    """The names come round again after each import, so that the databases of earlier ones take no room."""
    global _made
    _made += 1
    start()
    with once.patiently():
        _renew(f"fresh_{_made}")
    return {"host": folder(), "port": PORT, "user": USER, "dbname": f"fresh_{_made}"}


def filled(key: str, names: list[str], fill: Callable[[], None]) -> list[str]:
    """Copies of the databases `names` as `fill` leaves them, which it does once for the whole run."""

    def make() -> bytes:
        start()
        for name in names:
            _renew(name)
        fill()
        return _as_owner(_take)

    def copy() -> list[str]:
        for name in names:
            _renew(f"{name}_copy", name)
        return [f"{name}_copy" for name in names]

    with once.patiently():
        mark = f"{folder()}/filled"
        if not (os.path.exists(mark) and _is_ready()):
            image = once.made(f"postgres {key}", make)
            _as_owner(lambda: _launch(image))
            os.makedirs(mark, exist_ok=True)
        return copy()


def restart_of_sequences(cursor: Any) -> str | None:
    """A statement that puts the sequences back where they are now, which a rollback does not."""
    cursor.execute(
        "SELECT quote_literal(format('%I.%I', schemaname, sequencename)), coalesce(last_value, start_value),"
        " last_value IS NOT NULL FROM pg_sequences"
    )
    rows = ", ".join(f"({name}::regclass, {value}, {used})" for name, value, used in cursor.fetchall())
    moved = "pg_sequence_last_value(name) IS DISTINCT FROM CASE WHEN used THEN value END"
    return f"SELECT setval(name, value, used) FROM (VALUES {rows}) s(name, value, used) WHERE {moved}" if rows else None

"""The throw-away databases of a worker. A case's first use opens a transaction, and its end rolls that back."""

from __future__ import annotations

import importlib
import os
from typing import Any, Protocol

from . import effects


class Database(Protocol):
    def begin(self) -> None:
        """A case is about to use a database for the first time."""

    def rollback(self) -> None:
        """That case is over, however it ended."""

    def after_fork(self) -> None:
        """This is a new process, which must leave its parent's connections to a server alone."""


_databases: list[Database] = []
_begun = False


def register(database: Database) -> None:
    _databases.append(database)
    os.register_at_fork(after_in_child=database.after_fork)


def touched() -> None:
    """To be called before each use. What an import or the `setup` function writes stays for all cases."""
    global _begun
    if effects.importing:
        return
    if "Database" not in effects.seen:
        effects.seen.append("Database")
    if not _begun:
        _begun = True
        with effects.unwatched():
            for database in _databases:
                database.begin()


def rollback() -> None:
    global _begun
    if _begun:
        # Rolling back uses the database too, which is no effect of the next case.
        seen = effects.seen[:]
        with effects.unwatched():
            for database in _databases:
                database.rollback()
        effects.seen[:], _begun = seen, False


def postgres() -> dict[str, Any]:
    """`host` (a socket's folder), `port`, `user` and `dbname` of a fresh database in this worker's own server."""
    terms: dict[str, Any] = importlib.import_module("_ecg.postgres").fresh()
    return terms

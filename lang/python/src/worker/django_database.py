"""Django's throw-away databases: migrated once for the whole run, and rolled back after every case."""

from __future__ import annotations

import importlib
import marshal
import os
import sys
from collections.abc import Callable
from contextlib import closing
from types import SimpleNamespace
from typing import Any

from . import application, channel, database, effects, names, once

_SQLITE = "django.db.backends.sqlite3"
_installed = False


def _is_postgres(given: dict[str, Any]) -> bool:
    return "postg" in given.get("ENGINE", "") and bool(application.settings["postgres"])


def redirected(databases: dict[str, Any]) -> dict[str, Any]:
    """Of the project's own terms, only the kind of database is kept."""
    found = {}
    for alias, given in databases.items():
        terms: dict[str, Any] = {"ENGINE": _SQLITE, "NAME": ":memory:"}
        if _is_postgres(given):
            postgres = importlib.import_module("_ecg.postgres")
            engine = given["ENGINE"] if given["ENGINE"].endswith("postgis") else "django.db.backends.postgresql"
            if application.under_runner:
                postgres.start()
            terms = {"ENGINE": engine, "NAME": f"django_{alias}", "HOST": postgres.folder(), "USER": postgres.USER}
        found[alias] = given and {**terms, "TEST": {"MIRROR": given.get("TEST", {}).get("MIRROR")}}
    return found


def _migrate(connection: Any) -> None:
    migrate = names.resolve("django.core.management:call_command")
    migrate("migrate", database=connection.alias, run_syncdb=True, interactive=False, verbosity=0, skip_checks=True)


def _sqlite_images(connections: list[Any], path: str) -> bytes:
    images = {}
    for connection in connections:
        try:
            _migrate(connection)
        except Exception as error:
            if application.settings["wants_postgres"] and not application.settings["postgres"]:
                reason = f"its migrations fail on SQLite ({type(error).__name__})"
                raise once.Failed(f"{reason}: it needs PostgreSQL, whose server ecg did not find") from error
            raise
        with closing(names.resolve("sqlite3:connect")(path)) as copy:
            connection.connection.backup(copy)
        with open(path, "rb") as file:
            images[connection.alias] = file.read()
        os.remove(path)
    return marshal.dumps(images)


def _fill_sqlite(connections: list[Any], key: str) -> None:
    """In memory, so that each fork has a copy of its own."""
    path = f"{effects.scratch}/migrated.sqlite3"
    images = marshal.loads(once.made(f"sqlite {key}", lambda: _sqlite_images(connections, path)))
    for connection in connections:
        with open(path, "wb") as file:
            file.write(images[connection.alias])
        connection.ensure_connection()
        with closing(names.resolve("sqlite3:connect")(path)) as copy:
            copy.backup(connection.connection)
        os.remove(path)


def _fill_postgres(connections: list[Any], key: str) -> None:
    def migrate() -> None:
        for connection in connections:
            _migrate(connection)
            connection.close()

    wanted = [connection.settings_dict["NAME"] for connection in connections]
    copies = importlib.import_module("_ecg.postgres").filled(key, wanted, migrate)
    for connection, name in zip(connections, copies):
        connection.settings_dict["NAME"] = name


class _Connection:
    """One alias, held in a transaction as Django's own `TestCase` does."""

    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.on_server = connection.vendor == "postgresql"
        self.block = names.resolve("django.db.transaction:atomic")(using=connection.alias)
        self.block._from_testcase = True
        self.restart: str | None = None
        # Closing one, even by dropping it, would close it for the parent too.
        self.inherited: list[Any] = []

    def settle(self) -> None:
        """The import is over, so the sequences are where every case starts."""
        if self.on_server:
            with self.connection.cursor() as cursor:
                self.restart = importlib.import_module("_ecg.postgres").restart_of_sequences(cursor)
            self.connection.close()

    def begin(self) -> None:
        self.block.__enter__()
        if self.restart:
            self.connection.connection.cursor().execute(self.restart)
        channel.progress[channel.BEAT] += self.on_server

    def rollback(self) -> None:
        connection = self.connection
        # A case that ran out of fuel may have left blocks of its own open.
        connection.savepoint_ids, connection.atomic_blocks = [], [self.block]
        connection.in_atomic_block = connection.commit_on_exit = connection.needs_rollback = True
        self.block.__exit__(None, None, None)
        if content_types := sys.modules.get("django.contrib.contenttypes.models"):
            content_types.ContentType.objects.clear_cache()
        if sites := sys.modules.get("django.contrib.sites.models"):
            sites.SITE_CACHE.clear()

    def after_fork(self) -> None:
        if self.on_server:
            self.inherited.append(self.connection.connection)
            self.connection.connection = None


class _Caches:
    """Django's caches are emptied with the rows."""

    def begin(self) -> None:
        pass

    after_fork = begin

    def rollback(self) -> None:
        local = sys.modules.get("django.core.cache.backends.locmem")
        for store in (*local._caches.values(), *local._expire_info.values()) if local else ():
            store.clear()


def _watch(owner: Any, name: str, quiet: bool = False) -> None:
    original: Callable[..., Any] = getattr(owner, name)

    def watched(*arguments: Any, **named: Any) -> Any:
        database.touched()
        if not quiet:
            return original(*arguments, **named)
        with effects.unwatched():
            return original(*arguments, **named)

    setattr(owner, name, watched)


def install() -> None:
    """Comes once the apps are loaded."""
    global _installed
    if _installed:
        return
    _installed = True
    handler = names.resolve("django.db:connections")
    # Threads and coroutines must see the case's rows, so all share one connection.
    handler._connections = SimpleNamespace()
    mirrors = {alias: handler[alias].settings_dict["TEST"]["MIRROR"] for alias in handler}
    connections = [handler[alias] for alias in handler if not mirrors[alias] and handler[alias].vendor != "unknown"]
    for alias in filter(mirrors.get, mirrors):
        handler[alias] = handler[mirrors[alias]]
    key = " ".join(app.name for app in names.resolve("django.apps:apps").get_app_configs())
    for vendor, fill in (("sqlite", _fill_sqlite), ("postgresql", _fill_postgres)):
        if some := [connection for connection in connections if connection.vendor == vendor]:
            fill(some, key)
    importlib.import_module("_ecg.django_rows").install(connections)
    for connection in connections:
        connection.inc_thread_sharing()
        held = _Connection(connection)
        database.register(held)
        application.when_loaded.append(held.settle)
        _watch(connection, "ensure_connection")
        _watch(connection, "connect", quiet=True)
    database.register(_Caches())
    _watch(importlib.import_module("django.db.transaction"), "get_connection")
    application.when_imported("django.core.cache.backends.locmem", lambda it: _watch(it.LocMemCache, "make_key"))

"""SQLAlchemy in a worker: the database that guards use too, emptied after every case, and the rows in it."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import alchemy_database as throwaway
from . import alchemy_models, alchemy_postgres, application, database, effects, names, rows
from .alchemy_database import orm, scratch, sqlalchemy
from .steps import Discarded

_UNFIT = {"Hidden": "a database feature that SQLite lacks"}
_REFUSED = {"Hidden": "a statement or a value that the throw-away PostgreSQL refuses"}
_ERRORS = ("OperationalError", "ProgrammingError", "InterfaceError", "DataError", "NotSupportedError")


class Alchemy:
    name = "sqlalchemy"

    def __init__(self) -> None:
        self.changes = 0

    def begin(self) -> None:
        if alchemy_postgres.is_serving():
            alchemy_postgres.begin()

    def rollback(self) -> None:
        scratch.reset()

    def after_fork(self) -> None:
        """A database in memory is copied with its process."""
        if alchemy_postgres.is_serving():
            alchemy_postgres.after_fork()

    def models(self) -> list[rows.Model]:
        return alchemy_models.models()

    def builds(self, kind: type) -> bool:
        return any(mapper.class_ is kind for mapper in alchemy_models.mappers())

    def watch(self) -> None:
        self.changes = scratch.live.total_changes
        _written.clear()

    def written(self) -> list[rows.Table]:
        if scratch.live.total_changes == self.changes and not alchemy_postgres.is_serving():
            return []
        tables = []
        for mapper in alchemy_models.mappers():
            if _written.intersection(table.name for table in mapper.tables):
                fields, symbol = alchemy_models.steady(mapper), names.symbol_of(mapper.class_)
                try:
                    found = [tuple(row.values()) for row in throwaway.stored(mapper.class_, *fields)]
                except Exception:  # noqa: S112
                    continue  # It holds what its own types cannot read.
                tables.append(rows.Table(symbol, symbol, [], False, fields, found))
        return tables

    def readers(self, value: Any) -> rows.Readers | None:
        kind = type(value)
        mapper = getattr(vars(kind).get("_sa_class_manager"), "mapper", None)
        if mapper:
            fields = [column.key for column in mapper.primary_key if column.key in mapper.attrs]
            fields = [name for name in fields if type(vars(value).get(name)) is int] + alchemy_models.steady(mapper)
            # Only what is loaded: reading anything else would need the session.
            return [({"Attribute": it}, functools.partial(getattr, value, it)) for it in fields if it in vars(value)]
        if isinstance(value, (orm.Query, orm.Session)) or kind.__module__.startswith(_OPAQUE):
            return []
        return None


_OPAQUE = ("sqlalchemy.", "sqlmodel.", "starlette.requests")
_written: set[str] = set()


def _in_own_import() -> bool:
    codes = (frame.f_code for frame, _ in traceback.walk_stack(None))
    return any(code.co_name == "<module>" and names.is_own(code.co_filename) for code in codes)


def _noting(execute: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(cursor: Any, statement: str, *more: Any, **named: Any) -> Any:
        if not statement.startswith("SELECT"):
            _written.update(table.name for table in scratch.tables if table.name in statement)
        if effects.importing and statement.lstrip()[:6].upper() == "INSERT" and _in_own_import():
            # If a guard imported it first, the project's own tests would lack these rows.
            effects.note({"Write": "rows of the database"})
        try:
            return execute(cursor, statement, *more, **named)
        except Exception as error:
            # psycopg2 refuses a text with a null character by a ValueError.
            if any(kind.__name__ in (*_ERRORS, "ValueError") for kind in type(error).__mro__):
                effects.note(_REFUSED if alchemy_postgres.is_serving() else _UNFIT)
            raise

    return wrapper


def _touching(function: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(*arguments: Any, **named: Any) -> Any:
        database.touched()
        return function(*arguments, **named)

    return wrapper


def _saved(model: type, /, **fields: Any) -> Any:
    try:
        return throwaway.saved(model, **fields)
    except Exception as error:
        raise Discarded from error


def _take_over() -> bool:
    # Making the tables is no case's use of them.
    importing, effects.importing = effects.importing, True
    try:
        return alchemy_postgres.take_over()
    finally:
        effects.importing = importing


def _note_statements(wrap: Callable[[Any], Any]) -> None:
    dialect = scratch.engine.dialect
    for name in ("do_execute", "do_executemany", "do_execute_no_params"):
        setattr(dialect, name, wrap(getattr(dialect, name)))


def _loaded() -> None:
    """Does once what every fork would otherwise do for itself."""
    with effects.unwatched():
        for mapper in alchemy_models.mappers():
            names.provide(alchemy_models.maker(mapper), functools.partial(_saved, mapper.class_))
        if _take_over():
            _note_statements(lambda execute: _noting(throwaway.awaiting(execute)))
        scratch.enter(scratch.engine)
        with suppress(sqlalchemy.exc.SQLAlchemyError):
            orm.configure_mappers()
        scratch.reset()


def install() -> None:
    scratch.active = True
    alchemy = Alchemy()
    database.register(alchemy)
    rows.libraries.append(alchemy)
    application.when_loaded.append(_loaded)
    _note_statements(_noting)
    sqlalchemy.pool.Pool.connect = _touching(sqlalchemy.pool.Pool.connect)
    sqlalchemy.pool.SingletonThreadPool.connect = _touching(sqlalchemy.pool.SingletonThreadPool.connect)
    vars(throwaway)["session"] = _touching(throwaway.session)
    sqlalchemy.event.listen(orm.Session, "after_attach", lambda *_: database.touched())

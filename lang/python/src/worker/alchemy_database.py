"""A throw-away database for code that uses SQLAlchemy.

Inside `database()`, and while a file of this folder imports the project,
every engine reaches one SQLite database in memory, whatever its URL says.
It has the tables of the project's models, and each use starts with no rows.
Other tests keep their engines as they are. If an import here called
`create_all`, that is made up for when one of them first uses the engine.
"""

from __future__ import annotations

import contextlib
import datetime
import functools
import importlib
import os
import sqlite3
import sys
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

sqlalchemy: Any = importlib.import_module("sqlalchemy")
orm: Any = importlib.import_module("sqlalchemy.orm")

# SQLite takes any name for a type, but SQLAlchemy will not spell another's.
FOREIGN_TYPES = ("JSONB", "ARRAY", "UUID", "INET", "CIDR", "CITEXT", "TSVECTOR")


class Scratch:
    """The database, and what has to be put back after it was used."""

    def __init__(self) -> None:
        self.active = False
        self.undo: list[Callable[[], object]] = []
        self.session: Any = None
        self.tables: list[Any] = []
        self.created = 0
        self.owed: dict[Any, list[Callable[[], object]]] = {}
        self.refusal: BaseException | None = None
        self.empty = sqlite3.connect(":memory:", check_same_thread=False)
        self.live = sqlite3.connect(":memory:", check_same_thread=False)
        self.live.execute("PRAGMA foreign_keys = ON")
        # So that the database reads the same clock as the code.
        self.live.create_function("current_timestamp", 0, now)
        self.live.create_function("now", 0, now)
        self.engine = sqlalchemy.create_engine(
            "sqlite://", creator=lambda: self.live, poolclass=sqlalchemy.pool.StaticPool
        )
        self.engine.connect().close()
        sqlalchemy.event.listen(self.engine, "handle_error", self.note)
        dialect = self.engine.dialect
        for name in FOREIGN_TYPES:
            setattr(dialect.type_compiler, f"visit_{name}", lambda *_, **__: "TEXT")
        for name in ("do_execute", "do_executemany", "do_execute_no_params"):
            setattr(dialect, name, awaiting(getattr(dialect, name)))

    def note(self, context: Any) -> None:
        unfit = (sqlite3.OperationalError, sqlite3.ProgrammingError, sqlite3.InterfaceError)
        if isinstance(context.original_exception, unfit):
            self.refusal = context.original_exception

    def is_wanted(self) -> bool:
        frame: FrameType | None = sys._getframe()
        while frame and not self.active:
            folder = os.path.dirname(frame.f_code.co_filename)
            if frame.f_code.co_name == "<module>" and folder == os.path.dirname(__file__):
                return True
            frame = frame.f_back
        return self.active

    def enter(self, engine: Any) -> None:
        """Has an engine speak SQLite, and creates the tables that are new."""
        if engine.dialect is not self.engine.dialect:
            self.undo.append(functools.partial(setattr, engine, "dialect", engine.dialect))
            engine.dialect = self.engine.dialect
        while self.created < len(self.tables):
            self.created += 1
            self.create(self.tables[self.created - 1])

    def create(self, table: Any) -> None:
        schema, dialect = sqlalchemy.schema, self.engine.dialect
        unique = [index for index in table.indexes if index.unique]
        for part in [schema.CreateTable(table), *map(schema.CreateIndex, unique)]:
            # What SQLite cannot hold fails only the code that uses it.
            with contextlib.suppress(sqlalchemy.exc.SQLAlchemyError, sqlite3.Error):
                statement = str(part.compile(dialect=dialect))
                self.empty.execute(statement)
                self.live.execute(statement)

    def reset(self) -> None:
        """Closes what was left open, and forgets all that was committed."""
        self.session = None
        while self.undo:
            with contextlib.suppress(Exception):
                self.undo.pop()()
        self.live.rollback()
        self.empty.backup(self.live)


def now() -> str:
    return f"{datetime.datetime.now(datetime.timezone(datetime.timedelta(0))):%F %T}"


async def nothing() -> None:
    pass


def awaiting(execute: Callable[..., Any]) -> Callable[..., Any]:
    """An asynchronous engine insists that its driver awaits something."""

    def wrapper(*arguments: Any, **named: Any) -> Any:
        greenlet = sys.modules.get("greenlet")
        if greenlet and type(greenlet.getcurrent()).__name__ == "_AsyncIoGreenlet":
            sqlalchemy.util.await_only(nothing())
        return execute(*arguments, **named)

    return wrapper


def redirect() -> None:
    """Every connection comes out of a pool, so none can pass this by."""
    connect, start = sqlalchemy.pool.Pool.connect, sqlalchemy.engine.Connection.__init__

    def connect_to_scratch(pool: Any) -> Any:
        return connect(scratch.engine.pool if scratch.is_wanted() else pool)

    def start_on_scratch(connection: Any, /, engine: Any, *more: Any, **named: Any) -> None:
        if not scratch.is_wanted():
            for create in scratch.owed.pop(engine, ()):
                create()
            start(connection, engine, *more, **named)
            return
        if named.get("connection") and engine is scratch.engine:
            start(connection, engine, *more, **named)  # The dialect's first look.
            return
        done = len(scratch.undo)
        scratch.enter(engine)
        start(connection, engine, *more, **named)
        if scratch.active:
            scratch.undo.append(connection.close)
        while not scratch.active and len(scratch.undo) > done:
            scratch.undo.pop()()

    execute = sqlalchemy.engine.Connection._execute_context

    def execute_on_scratch(connection: Any, *more: Any, **named: Any) -> Any:
        if connection.dialect is not scratch.engine.dialect and scratch.is_wanted():
            raise RuntimeError("this connection to a real database was opened before the test")
        return execute(connection, *more, **named)

    create_all = sqlalchemy.MetaData.create_all

    def create_now_and_later(metadata: Any, bind: Any = None, *more: Any, **named: Any) -> None:
        """A module is imported only once, and other tests may count on its tables."""
        if bind is not None and not scratch.active and scratch.is_wanted():
            later = functools.partial(create_all, metadata, bind.engine, *more[:1] or [named.get("tables")])
            scratch.owed.setdefault(bind.engine, []).append(later)
        create_all(metadata, bind, *more, **named)

    def close_later(used: Any, *_: Any) -> None:
        if scratch.active and used.close not in scratch.undo:
            scratch.undo.append(used.close)

    sqlalchemy.MetaData.create_all = create_now_and_later
    sqlalchemy.pool.Pool.connect = connect_to_scratch
    sqlalchemy.pool.SingletonThreadPool.connect = functools.partialmethod(
        either, connect_to_scratch, sqlalchemy.pool.SingletonThreadPool.connect
    )
    sqlalchemy.engine.Connection.__init__ = start_on_scratch
    sqlalchemy.engine.Connection._execute_context = execute_on_scratch
    for event in ("after_begin", "after_attach"):
        sqlalchemy.event.listen(orm.Session, event, close_later)
    sqlalchemy.event.listen(sqlalchemy.Table, "after_parent_attach", lambda table, _: scratch.tables.append(table))
    for registry in list(orm.mapperlib._mapper_registries):
        scratch.tables += registry.metadata.tables.values()


def either(pool: Any, wanted: Callable[[Any], Any], usual: Callable[[Any], Any]) -> Any:
    return wanted(pool) if scratch.is_wanted() else usual(pool)


@contextlib.contextmanager
def database() -> Iterator[None]:
    """Nothing that happens inside reaches the project's database, or lasts."""
    scratch.reset()
    scratch.active, scratch.refusal = True, None
    try:
        yield
    finally:
        scratch.reset()
        scratch.active = False
        if scratch.refusal:
            raise RuntimeError(f"guards run on SQLite, which cannot run this: {scratch.refusal}")


def session() -> Any:
    """The test's session."""
    if scratch.session is None:
        kind = getattr(sys.modules.get("sqlmodel"), "Session", orm.Session)
        # SQLModel's own versions of these warn.
        plain = {"execute": orm.Session.execute, "query": orm.Session.query}
        kind = kind if kind is orm.Session else type("Session", (kind,), plain)
        scratch.session = kind(scratch.engine, expire_on_commit=False)
    return scratch.session


def async_session() -> Any:
    """The same session, for code that awaits."""
    module = sys.modules.get("sqlmodel.ext.asyncio.session")
    kind = (module or importlib.import_module("sqlalchemy.ext.asyncio")).AsyncSession
    return kind(sync_session_class=lambda **_: session())


def saved(model: Any, /, **fields: Any) -> Any:
    """Commits a row. Another row may stand for its key, or for a list of one."""
    mapper = sqlalchemy.inspect(model)
    for name, value in fields.items():
        other = sqlalchemy.inspect(value, raiseerr=False)
        if isinstance(other, orm.state.InstanceState) and name in mapper.columns:
            column = next(iter(mapper.columns[name].foreign_keys)).column
            fields[name] = getattr(value, other.mapper.get_property_by_column(column).key)
        elif name in mapper.relationships and mapper.relationships[name].uselist:
            is_set = mapper.relationships[name].collection_class is set
            fields[name] = {value} if is_set else [value]
    row = model(**fields)
    session().add(row)
    session().commit()
    session().refresh(row)
    return row


def stored(model: Any, *fields: str) -> list[dict[str, Any]]:
    """These fields of a model's rows, in the order of their keys."""
    keys = sqlalchemy.inspect(model).primary_key
    query = sqlalchemy.select(*(getattr(model, name) for name in fields), *keys)
    rows = orm.Session(scratch.engine).execute(query.select_from(model).order_by(*keys))
    return [dict(zip(fields, row)) for row in rows]


scratch = Scratch()
redirect()

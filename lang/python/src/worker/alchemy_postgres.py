"""For a project that speaks of PostgreSQL, the worker's own server takes SQLite's place once the import is over."""

from __future__ import annotations

from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from . import application, database, once
from .alchemy_database import Scratch, scratch, sqlalchemy

_DRIVERS = ("psycopg2", "psycopg", "pg8000")
# Truncating also restores the order in which rows are found.
_EMPTY = """DO $$ DECLARE used text; BEGIN
SELECT string_agg(oid::regclass::text, ',') INTO used FROM pg_class
WHERE oid >= 16384 AND relkind = 'r' AND pg_relation_size(oid) > 0;
IF used IS NOT NULL THEN EXECUTE 'TRUNCATE ' || used || ' CASCADE'; END IF;
PERFORM setval(seqrelid, seqstart, false) FROM pg_sequence WHERE pg_sequence_last_value(seqrelid) IS NOT NULL;
END $$"""
# To close an inherited connection would end the parent's session.
_inherited: list[Any] = []


class Served(Scratch):
    def create(self, table: Any) -> None:
        """Tables refer to each other, so all that one registry has are created together."""
        if table.schema in ("pg_catalog", "information_schema"):
            return
        with self.engine.connect() as connection:
            if table.schema:
                with connection.begin():
                    name = self.engine.dialect.identifier_preparer.quote_schema(table.schema)
                    connection.exec_driver_sql(f"CREATE SCHEMA IF NOT EXISTS {name}")
            if table is not [it for it in self.tables if it.metadata is table.metadata][-1]:
                return
            with suppress(sqlalchemy.exc.SQLAlchemyError), connection.begin():
                table.metadata.create_all(connection)
                return
            # What the server cannot hold fails only the code that uses it.
            with suppress(sqlalchemy.exc.SQLAlchemyError):
                for each in table.metadata.sorted_tables:
                    with suppress(sqlalchemy.exc.SQLAlchemyError), connection.begin():
                        each.create(connection, checkfirst=True)

    def reset(self) -> None:
        if self.undo:
            super().reset()
        self.session = None


def _execute(statement: str) -> None:
    connection = scratch.engine.raw_connection()
    try:
        connection.rollback()
        connection.cursor().execute(statement)
        connection.commit()
    finally:
        connection.close()


def is_serving() -> bool:
    return isinstance(scratch, Served)


def begin() -> None:
    """Before a case rather than after it, since the last one's process may have been ended."""
    with once.patiently():
        _execute(_EMPTY)


def after_fork() -> None:
    _inherited.append(scratch.engine.pool)
    scratch.engine.pool = scratch.engine.pool.recreate()


def take_over() -> bool:
    """False where there is no server, or no driver that works without awaiting."""
    driver = next(filter(find_spec, _DRIVERS), None) if application.settings["postgres"] else None
    if not driver:
        return False
    terms = database.postgres()
    place = {"host": terms["host"], "port": terms["port"]}
    scratch.reset()
    scratch.engine = sqlalchemy.create_engine(
        f"postgresql+{driver}://{terms['user']}@/{terms['dbname']}",
        connect_args={"unix_sock": "{host}/.s.PGSQL.{port}".format(**place)} if driver == "pg8000" else place,
        poolclass=sqlalchemy.pool.StaticPool,
    )
    scratch.__class__, scratch.created = Served, len(scratch.tables)
    with once.patiently():
        for table in scratch.tables:
            scratch.create(table)
    return True

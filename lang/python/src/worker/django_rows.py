"""Django's side of `rows.Library`: which tables a case wrote, and what they hold."""

from __future__ import annotations

import enum
import functools
import re
from collections.abc import Callable
from typing import Any

from . import application, django_models, effects, names, rows
from .django_models import is_automatic, kind_of, plain_manager

_WRITE = re.compile(r'\s*(?:INSERT(?: OR \w+)? INTO|UPDATE|DELETE FROM)\s+"?([^\s"(]+)', re.IGNORECASE)
_KEYS_FOR_EACH = 1000


def _is_shown(field: Any) -> bool:
    kind = kind_of(field)
    is_drawn = callable(field.default) and field.has_default() and kind in ("Moment", "Date", "Time", "Uuid")
    return not (field.is_relation or is_automatic(field) or is_drawn or field.name == "password")


def _label(relation: Any) -> str | None:
    """A related row goes by a text of its own, since its id depends on the database."""
    texts = [it for it in relation.related_model._meta.concrete_fields if kind_of(it) == "Text" and _is_shown(it)]
    best = min(texts, key=lambda field: (not field.unique, field.blank or field.has_default()), default=None)
    return best and f"{relation.name}__{best.name}"


@functools.cache
def _columns(model: Any) -> list[str]:
    fields = [field for field in model._meta.local_concrete_fields if not is_automatic(field)]
    columns = (_label(field) if field.is_relation else _is_shown(field) and field.name for field in fields)
    return [column for column in columns if column]


def _symbol(model: Any) -> str | None:
    """The table behind a many-to-many field is reached through that field."""
    owner = model._meta.auto_created
    if not owner:
        return names.symbol_of(model) if names.is_importable(model) else None
    name = next((it.name for it in owner._meta.local_many_to_many if it.remote_field.through is model), None)
    return f"{names.symbol_of(owner)}.{name}.through" if name and names.is_importable(owner) else None


class Django:
    name = "django"

    def __init__(self, connections: list[Any]) -> None:
        self.connections = connections
        self.row, self.query = names.resolve("django.db.models:Model"), names.resolve("django.db.models:QuerySet")
        self.manager = names.resolve("django.db.models.manager:BaseManager")
        self.tables: dict[str, Any] = {}
        self.seeded: dict[Any, list[Any]] = {}
        self.writes: set[str] = set()

    def settle(self) -> None:
        """Notes the rows that every case starts with, and moves the automatic keys to where they can be told."""
        models = names.resolve("django.apps:apps").get_models(include_auto_created=True)
        router = names.resolve("django.db:router")
        for connection in self.connections:
            present = set(connection.introspection.table_names())
            own = [it for it in models if it._meta.db_table in present and not it._meta.proxy and it._meta.managed]
            for at, model in enumerate(it for it in own if router.db_for_write(it) == connection.alias):
                self.tables[model._meta.db_table] = model
                self.seeded[model] = list(model._base_manager.values_list("pk", flat=True))
                _move_keys(connection, model, rows.KEYS[at * _KEYS_FOR_EACH % len(rows.KEYS)])
            connection.execute_wrappers.append(self.note)

    def note(self, execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        if write := isinstance(sql, str) and _WRITE.match(sql):
            self.writes.add(write[1])
        return execute(sql, *rest)

    def models(self) -> list[rows.Model]:
        models = names.resolve("django.apps:apps").get_models()
        return [django_models.model(it) for it in models if it._meta.db_table in self.tables and _symbol(it)]

    def builds(self, kind: type) -> bool:
        return issubclass(kind, (self.row, self.query, self.manager))

    def watch(self) -> None:
        self.writes.clear()

    def written(self) -> list[rows.Table]:
        found = []
        # After an error that the code swallowed, nothing can be read, in a test either.
        is_broken = any(connection.needs_rollback for connection in self.connections)
        for model in () if is_broken else filter(None, map(self.tables.get, self.writes)):
            if symbol := _symbol(model):
                manager, seeded, columns = plain_manager(model), self.seeded[model], _columns(model)
                with effects.unwatched():
                    query = getattr(model, manager)
                    query = query.exclude(pk__in=seeded) if seeded else query
                    held = list(query.order_by("pk").values_list(*columns, "pk"))
                found.append(rows.Table(symbol, f"{symbol}.{manager}", ["pk"], bool(seeded), columns, held))
        return found

    def readers(self, value: Any) -> rows.Readers | None:
        kind = type(value)
        if issubclass(kind, self.row):
            shown = [field.name for field in value._meta.concrete_fields if _is_shown(field)]
            return [({"Attribute": name}, functools.partial(_stored, value, name)) for name in shown]
        if issubclass(kind, self.query):
            # Rows come in any order unless the query gives one. A copy is read, since reading fills its cache.
            items: rows.Readers = [("Items", lambda: _in_order(value.all()))]
            return [*items, ("Length", lambda: len(value.all()))]
        return [] if issubclass(kind, self.manager) else None


def _stored(row: Any, name: str) -> Any:
    """A choice is a member of its enum only until the row is read again."""
    value = getattr(row, name)
    return value.value if isinstance(value, enum.Enum) and isinstance(value, (str, int)) else value


def _in_order(query: Any) -> list[Any]:
    if len(query) > (rows.MOST_ROWS if query.ordered else 1):
        raise OverflowError
    return list(query)


def _move_keys(connection: Any, model: Any, start: int) -> None:
    key, table = model._meta.auto_field, model._meta.db_table
    if not key or key.model is not model or key.get_internal_type() == "SmallAutoField":
        return
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
            cursor.execute("INSERT INTO sqlite_sequence VALUES (%s, %s)", [table, start])
        else:
            sequence = [connection.ops.quote_name(table), key.column, start]
            cursor.execute("SELECT setval(pg_get_serial_sequence(%s, %s), %s)", sequence)


def install(connections: list[Any]) -> None:
    library = Django(connections)
    rows.libraries.append(library)
    names.adapters.append(django_models.checked)
    application.when_loaded.append(library.settle)

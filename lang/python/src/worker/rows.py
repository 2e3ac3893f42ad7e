"""Models and their rows, whatever the library. `Model` and `Field` are the serde form of catalog/models.rs."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

# Automatic keys start here, so that one is known wherever it turns up. A test's database gives out others.
FIRST_KEY = 731_000_000
KEYS = range(FIRST_KEY, FIRST_KEY + 1_000_000)
KEY_IN_TEXT = re.compile(r"731\d{6}")
MOST_ROWS = 50


@dataclass
class Field:
    name: str
    # Int, Float, Decimal, Text, Bytes, Bool, Date, Moment, AwareMoment, Time, Span, Uuid, Json, Row or Other.
    kind: str
    null: bool = False
    optional: bool = False  # It has a default.
    unique: bool = False
    # Inclusive bounds: of a number, or of the length of a text.
    least: float | None = None
    most: float | None = None
    places: int = 0
    pattern: str | None = None
    choices: list[Any] = field(default_factory=list)  # As `values.describe` gives them.
    # For a Row: its model, and the name by which that model's rows lead back.
    to: str | None = None
    back: str | None = None


@dataclass
class Model:
    symbol: str
    # Called with fields by name, it gives a row. It must raise `steps.Discarded` for one that is not valid.
    maker: str
    key: Field
    fields: list[Field]
    # Many-to-many relations, which `row.name.add(other)` fills.
    links: list[Field] = field(default_factory=list)
    # What parameters call it, beside its own name.
    aliases: list[str] = field(default_factory=list)
    bases: list[str] = field(default_factory=list)
    # (class, callable): calling it gives all the rows, as an instance of that class.
    collections: list[tuple[str, str]] = field(default_factory=list)
    # (class, instance): the objects through which it is queried.
    managers: list[tuple[str, str]] = field(default_factory=list)


@dataclass
class Table:
    """The rows that a case made or left. See `Rows` and `Query` in evidence/src/rows.rs."""

    model: str
    source: str
    order: list[str]
    seeded: bool
    fields: list[str]
    rows: list[tuple[Any, ...]]


Readers = list[tuple[Any, Callable[[], Any]]]


class Library(Protocol):
    name: str

    def models(self) -> list[Model]:
        """Every model that rows can be made of."""

    def builds(self, kind: type) -> bool:
        """Whether instances come only from what `models` tells, and never from the class's constructor."""

    def watch(self) -> None:
        """A case begins that will be observed: forget what was written, and note what is."""

    def written(self) -> list[Table]:
        """The tables written since `watch`, as they are now, without fields that vary between databases."""

    def readers(self, value: Any) -> Readers | None:
        """For a row or a query: the views that stand in place of its items and stored attributes."""


libraries: list[Library] = []
# A guard creates its rows unchecked, so a mutant must not be caught by a check that only the worker makes.
checking = True


@contextmanager
def unchecked() -> Iterator[None]:
    global checking
    checking = False
    try:
        yield
    finally:
        checking = True


def models() -> list[dict[str, Any]]:
    return [asdict(model) for library in libraries for model in library.models()]


def builds(kind: type) -> bool:
    return any(library.builds(kind) for library in libraries)


def watch() -> None:
    for library in libraries:
        library.watch()


def holds_key(value: int | str) -> bool:
    return value in KEYS if isinstance(value, int) else bool(KEY_IN_TEXT.search(value))


def readers(value: Any) -> Readers | None:
    return next((found for library in libraries if (found := library.readers(value)) is not None), None)


def observe(describe: Callable[[Any], Any], before: list[Any] | None = None) -> list[Any]:
    """The serde form of `Observation::rows`. `before` is what this gave before the last step."""
    earlier = {rows["model"]: (rows["count"], rows["columns"]) for rows in before or ()}
    found = []
    for library in libraries:
        for table in sorted(library.written(), key=lambda table: table.model):
            shown = enumerate(table.fields if len(table.rows) <= MOST_ROWS else ())
            columns = [(name, [describe(row[at]) for row in table.rows]) for at, name in shown]
            query = {"library": library.name, "source": table.source, "order": table.order, "seeded": table.seeded}
            rows = {"model": table.model, "query": query, "count": len(table.rows), "columns": columns}
            found.append({**rows, "before": earlier.get(table.model, (0, []))})
    return found

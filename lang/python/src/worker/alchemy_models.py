"""SQLAlchemy's and SQLModel's mapped classes, in the words of rows.py."""

from __future__ import annotations

import enum
from contextlib import suppress
from typing import Any

from . import names, rows
from .alchemy_database import orm, sqlalchemy
from .values import describe

_KINDS = {
    "int": "Int",
    "float": "Float",
    "Decimal": "Decimal",
    "str": "Text",
    "bytes": "Bytes",
    "bool": "Bool",
    "date": "Date",
    "datetime": "Moment",
    "time": "Time",
    "timedelta": "Span",
    "UUID": "Uuid",
    "dict": "Json",
    "list": "Json",
}
_VARYING = ("Moment", "AwareMoment", "Date", "Time", "Uuid")
_EMAIL = r"^[a-z]{1,8}@example\.com$"


def mappers() -> list[Any]:
    found = [mapper for registry in list(orm.mapperlib._mapper_registries) for mapper in registry.mappers]
    return sorted((it for it in found if names.is_importable(it.class_)), key=lambda it: names.symbol_of(it.class_))


def maker(mapper: Any) -> str:
    """guards/alchemy.rs knows this ending."""
    return f"{names.symbol_of(mapper.class_)}.<saved>"


def _kind(column: Any) -> str:
    if type(column.type).__name__ == "GUID":
        return "Uuid"
    if isinstance(column.type, sqlalchemy.JSON):
        return "Json"
    for layer in (column.type, getattr(column.type, "impl", None)):
        with suppress(NotImplementedError, AttributeError, KeyError):
            kind = _KINDS[layer.python_type.__name__]  # type: ignore[union-attr]
            return "AwareMoment" if kind == "Moment" and getattr(layer, "timezone", False) else kind
    return "Other"


def _declared(mapper: Any, name: str) -> Any:
    """SQLModel's own account of a field."""
    return (getattr(mapper.class_, "model_fields", None) or getattr(mapper.class_, "__fields__", {})).get(name)


def _has_default(mapper: Any, name: str, column: Any) -> bool:
    declared = _declared(mapper, name)
    is_given = getattr(declared, "default_factory", None) or isinstance(getattr(declared, "default", 0), (list, dict))
    return bool(is_given) or column.default is not None or column.server_default is not None


def _columns(mapper: Any) -> list[tuple[str, Any]]:
    pairs = ((name, column) for name, column in mapper.columns.items() if not name.startswith("_"))
    return [(name, column) for name, column in pairs if isinstance(column, sqlalchemy.Column)]


def steady(mapper: Any) -> list[str]:
    """The fields that are the same whenever a case runs."""

    def varies(name: str, column: Any) -> bool:
        is_automatic = _has_default(mapper, name, column) or column.onupdate is not None or column.foreign_keys
        is_key = column.primary_key and not column.foreign_keys and _kind(column) == "Int"
        return bool(is_key or is_automatic and _kind(column) in _VARYING)

    return [name for name, column in _columns(mapper) if not varies(name, column)]


def _field(mapper: Any, name: str, column: Any) -> rows.Field:
    kind, declared = _kind(column), _declared(mapper, name)
    optional = _has_default(mapper, name, column) or bool(column.nullable)
    field = rows.Field(name, kind, bool(column.nullable), optional, bool(column.unique or column.primary_key))
    hint = str(getattr(declared, "outer_type_", None) or getattr(declared, "annotation", ""))
    hint = hint or str(getattr(mapper.class_, "__annotations__", {}).get(name, ""))
    if hint and "Optional" not in hint and "None" not in hint and not getattr(declared, "allow_none", False):
        # The code may count on the annotation, whatever the column would allow.
        field.null, field.optional = False, _has_default(mapper, name, column)
    if isinstance(column.type, sqlalchemy.Enum):
        field.kind, field.choices = "Text", [describe(it) for it in column.type.enum_class or column.type.enums]
    elif isinstance(getattr(declared, "type_", None), enum.EnumMeta):
        field.choices = [describe(member) for member in declared.type_]
    elif kind == "Json":
        # Nothing says what else it may hold.
        is_list = "list[" in hint.lower().partition("dict[")[0] or isinstance(column.type, sqlalchemy.ARRAY)
        field.choices, field.null = [describe([] if is_list else {})], False
        field.optional = _has_default(mapper, name, column)
    elif kind == "Text":
        field.most, field.pattern = getattr(column.type, "length", None), _EMAIL if name == "email" else None
    elif kind == "Decimal":
        field.places = getattr(column.type, "scale", None) or 0
        field.most = 10 ** ((getattr(column.type, "precision", None) or 12) - field.places) - 1
        field.least = -field.most
    return field


def _model(mapper: Any, owners: dict[Any, Any]) -> rows.Model:
    fields, key = [], rows.Field("id", "Other")
    relations = [it for it in mapper.relationships if not it.viewonly and names.is_importable(it.mapper.class_)]
    for name, column in _columns(mapper):
        field = _field(mapper, name, column)
        parent = next((owners.get(it.column.table) for it in column.foreign_keys), None)
        if column is mapper.polymorphic_on or column.computed is not None:
            continue
        if parent and not (mapper.inherits and column.primary_key):
            leads = (it.key for it in relations if it.direction.name == "MANYTOONE" and it.local_columns == {column})
            to = names.symbol_of(parent.class_)
            fields.append(rows.Field(next(leads, name), "Row", field.null, bool(column.nullable), field.unique, to=to))
        elif column.primary_key and (field.optional or field.kind == "Int" and len(mapper.primary_key) == 1):
            key = field
        else:
            key = field if column.primary_key and len(mapper.primary_key) == 1 else key
            fields.append(field)
    for link in (it for it in relations if it.direction.name == "MANYTOMANY"):
        fields.append(rows.Field(link.key, "Row", optional=True, to=names.symbol_of(link.mapper.class_)))
    return rows.Model(names.symbol_of(mapper.class_), maker(mapper), key, fields)


def models() -> list[rows.Model]:
    found, owners = [], {it.local_table: it for it in mappers() if not it.single}
    for mapper in mappers():
        # One that refers to a class which nothing has imported cannot be used by the code either.
        with suppress(sqlalchemy.exc.SQLAlchemyError):
            found.append(_model(mapper, owners))
    return found

"""Describes Django's models as `rows.Model`, and lets only valid rows be created."""

from __future__ import annotations

import functools
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from . import names, rows
from .rows import Field, Model
from .steps import Discarded
from .values import describe

# By Django's class, of which the nearest counts.
_KINDS = {
    "BooleanField": "Bool",
    "IntegerField": "Int",
    "FloatField": "Float",
    "DecimalField": "Decimal",
    "CharField": "Text",
    "TextField": "Text",
    "FileField": "Text",
    "GenericIPAddressField": "Text",
    "BinaryField": "Bytes",
    "DateTimeField": "Moment",
    "DateField": "Date",
    "TimeField": "Time",
    "DurationField": "Span",
    "UUIDField": "Uuid",
    "JSONField": "Json",
    "ForeignKey": "Row",
    "ManyToManyField": "Row",
}
_PATTERNS = {
    "EmailField": r"^[a-z]{1,6}@example\.com$",
    "URLField": r"^https://example\.com/[a-z]{0,6}$",
    "SlugField": r"^[a-z][a-z0-9]{0,5}$",
    "FileField": r"^[a-z]{1,6}\.txt$",
    "GenericIPAddressField": r"^192\.0\.2\.[1-9][0-9]?$",
}
_LIMITS = {"MinValueValidator": "gte", "MaxValueValidator": "lte", "MinLengthValidator": "gte"}


def _nearest(thing: Any, table: dict[str, str]) -> str | None:
    return next((table[base.__name__] for base in type(thing).__mro__ if base.__name__ in table), None)


def kind_of(field: Any) -> str:
    return _nearest(field, _KINDS) or "Other"


def is_automatic(field: Any) -> bool:
    """Whether Django or the database fills it in."""
    flags = ("auto_now", "auto_now_add", "generated")
    is_key = field is field.model._meta.auto_field or getattr(field.remote_field, "parent_link", False)
    return bool(is_key or any(getattr(field, flag, False) for flag in flags))


def _is_djangos(thing: Any, name: str) -> bool:
    return str(getattr(thing, name).__module__).startswith("django.")


def plain_manager(model: Any) -> str:
    """The name of a manager that hides no rows and creates them as given."""
    for manager in model._meta.managers:
        if _is_djangos(manager, "get_queryset") and _is_djangos(manager, "create"):
            return str(manager.name)
    return "_base_manager"


def _limits(field: Any) -> Iterator[tuple[str, Any]]:
    for validator in field.validators:
        if sense := _nearest(validator, _LIMITS):
            yield sense, validator.limit_value
    if field.get_internal_type().startswith("Positive"):
        yield "gte", 0
    for constraint in field.model._meta.constraints:
        # Any other check is left to the database, which turns the row away.
        check = vars(constraint).get("condition", vars(constraint).get("check"))
        if type(constraint).__name__ == "CheckConstraint" and getattr(check, "connector", "") == "AND":
            for term in check.children if check and not check.negated else ():
                if isinstance(term, tuple) and term[0].rpartition("__")[0] == field.name:
                    yield term[0].rpartition("__")[2], term[1]


def _may_be_empty(relation: Any) -> bool:
    """Forms demand one that is not `blank`, so only a deletion or a circle of relations leaves it empty."""
    reached = [relation.related_model]
    for model in reached:
        reached += {it.related_model for it in model._meta.fields if it.is_relation and not it.blank} - set(reached)
    is_kept = getattr(relation.remote_field.on_delete, "__name__", "") in ("CASCADE", "PROTECT", "RESTRICT")
    return relation.blank or not relation.editable or not is_kept or relation.model in reached


def _field(field: Any) -> Field:
    kind = kind_of(field)
    found = Field(field.name, kind, null=field.null, unique=field.unique)
    if kind == "Row":
        found.to, found.back = names.symbol_of(field.related_model), field.remote_field.get_accessor_name()
        found.optional = field.null and _may_be_empty(field)
        return found
    has_default = field.has_default() or "NOT_PROVIDED" not in repr(getattr(field, "db_default", "NOT_PROVIDED"))
    is_blank = field.blank and field.empty_strings_allowed
    # A key that is drawn at random would differ from run to run.
    found.optional = (has_default or field.null or is_blank or not field.editable) and not (
        kind == "Uuid" and has_default
    )
    found.null = field.null and has_default
    found.choices = [describe(getattr(value, "value", value)) for value, _ in field.flatchoices[:50]]
    limits = [(sense, float(limit)) for sense, limit in _limits(field) if isinstance(limit, (int, float, Decimal))]
    found.least = max((limit + (sense == "gt") for sense, limit in limits if sense in ("gt", "gte")), default=None)
    found.most = min((limit - (sense == "lt") for sense, limit in limits if sense in ("lt", "lte")), default=None)
    if kind == "Text":
        found.least, found.most = found.least or int(not field.blank), field.max_length
        written = (it for it in field._validators if type(it).__name__ == "RegexValidator" and not it.inverse_match)
        found.pattern = next((it.regex.pattern for it in written), None) or _nearest(field, _PATTERNS)
    elif kind == "Decimal" and field.max_digits:
        found.places = field.decimal_places
        found.most = min(10.0 ** (field.max_digits - found.places) - 1, found.most or float("inf"))
    elif kind == "Moment" and names.resolve("django.conf:settings").USE_TZ:
        found.kind = "AwareMoment"
    return found


def model(kind: Any) -> Model:
    meta, symbol = kind._meta, names.symbol_of(kind)
    is_user = meta.label == getattr(names.resolve("django.conf:settings"), "AUTH_USER_MODEL", None)
    given = [it for it in meta.concrete_fields if not is_automatic(it) and not (is_user and it.name == "password")]
    manager = plain_manager(kind)
    found = Model(symbol, f"{symbol}.{manager}.create", Field("pk", kind_of(meta.pk)), list(map(_field, given)))
    found.links = [
        _field(it) for it in meta.many_to_many if getattr(it.remote_field, "through", None) and _is_plain(it)
    ]
    found.aliases = ["user"] if is_user else []
    found.bases = [names.symbol_of(base) for base in kind.__mro__[1:-1]]
    for each in meta.managers:
        path = f"{symbol}.{each.name}"
        found.managers += [(names.symbol_of(base), path) for base in type(each).__mro__[:-1]]
        found.collections += [(names.symbol_of(base), f"{path}.all") for base in each._queryset_class.__mro__[:-1]]
    return found


def _is_plain(link: Any) -> bool:
    return bool(link.remote_field.through._meta.auto_created) and kind_of(link) == "Row"


def checked(found: Any) -> Any:
    """A manager's `create`, which a case calls, turns away what the model's own rules do. Django's leaves that out."""
    manager = getattr(found, "__self__", None)
    if getattr(found, "__name__", "") != "create" or not hasattr(manager, "_queryset_class"):
        return found
    kind: Any = getattr(manager, "model", None)
    fields = {field.name: field for field in kind._meta.concrete_fields if not field.is_relation}
    refusals = names.resolve("django.core.exceptions:ValidationError"), names.resolve("django.db:Error")
    has_rules = not _is_djangos(kind, "clean")

    @functools.wraps(found)
    def create(**given: Any) -> Any:
        if not rows.checking:
            return found(**given)
        try:
            for name, value in given.items():
                if name in fields and value is not None:
                    fields[name].clean(value, None)
                    # PostgreSQL cannot hold it, and no form lets it through.
                    if type(value) is str and "\0" in value:
                        raise Discarded
            if has_rules:
                kind(**given).clean()
        except Exception:
            raise Discarded from None
        try:
            return found(**given)
        except refusals:
            raise Discarded from None

    return create if _is_djangos(manager, "create") else found

"""Which parameters take a SQLAlchemy session."""

from __future__ import annotations

import inspect
import sys
from types import FunctionType, ModuleType
from typing import Any

from . import names
from .reflect_hints import ANY, is_a
from .reflect_scope import names_in, static

DEEPEST = 3
_NAMES = ("db", "session", "db_session", "dbsession", "sess")
# An HTTP session has none of these.
_MEMBERS = {"commit", "query", "execute", "exec", "scalars", "scalar", "add", "add_all", "flush", "merge"}
_CLASSES = {"Session": "Session", "scoped_session": "Session", "AsyncSession": "AsyncSession"}


def _words(function: Any) -> set[str]:
    """The names that a function and those that it calls use. To name a mapped class counts as `add`."""
    words: set[str] = set()
    pending = [(function, 0)] if isinstance(function, FunctionType) else []
    for caller, depth in pending:
        used = set(names_in(caller.__code__))
        things = [caller.__globals__[name] for name in used if name in caller.__globals__]
        for thing in things + [static(it, name) for it in things if is_a(it, ModuleType) for name in used]:
            if is_a(thing, type) and "_sa_class_manager" in vars(thing):
                words.add("add")
            elif type(thing) is FunctionType and names.is_own(thing.__code__.co_filename):
                pending += [(thing, depth + 1)] if depth < DEEPEST and all(thing is not it for it, _ in pending) else []
        words |= used
    return words


def _known(hint: Any) -> Any:
    module, _, name = hint["of"].partition(":")
    return {"of": _CLASSES[name]} if name in _CLASSES and module.startswith(("sqlalchemy.", "sqlmodel")) else hint


def amend(report: dict[str, Any], function: Any) -> None:
    """Gives such a parameter a type that catalog/alchemy.rs knows."""
    if "sqlalchemy.orm" not in sys.modules:
        return
    hint = report.get("hint", ANY)
    if hint["of"] == "Union":
        hint["arguments"] = list(map(_known, hint["arguments"]))
    elif hint["of"] != "Any":
        report["hint"] = _known(hint)
    elif report["name"] in _NAMES and _MEMBERS & (words := _words(function)):
        awaits = inspect.iscoroutinefunction(function) and "query" not in words
        report["hint"] = {"of": "AsyncSession" if awaits and "sqlalchemy.ext.asyncio" in sys.modules else "Session"}

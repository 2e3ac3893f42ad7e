"""Lists a loaded module's public names, in the serde form of `Listing` in interface.rs."""

from __future__ import annotations

import enum
import importlib
import inspect
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from . import effects, names

_PASSING = ("Position", "Either", "Rest", "Name", "NamedRest")
_AS_TEXT: dict[str, Any] = {"annotation_format": 4} if sys.version_info >= (3, 14) else {}
_ABSENT = object()


def _get(holder: Any, name: str) -> Any:
    try:
        return getattr(holder, name)
    except Exception:
        return _ABSENT


def _is_own(module: Any) -> bool:
    return isinstance(module, str) and names.is_own(
        getattr(sys.modules.get(module), "__dict__", {}).get("__file__", "")
    )


def _shown(value: Any) -> str:
    """Without addresses, the order of a set, or where this copy of the code lies."""
    kind = type(value)
    if isinstance(value, enum.Enum):
        return f"{kind.__name__}.{value.name}"
    if kind in (set, frozenset) and value:
        return "{" + ", ".join(sorted(map(_shown, value))) + "}"
    if kind in (list, tuple):
        return ("[{}]" if kind is list else "({})").format(", ".join(map(_shown, value)))
    if kind is dict:
        return "{" + ", ".join(f"{_shown(key)}: {_shown(item)}" for key, item in value.items()) + "}"
    if kind is str:
        for folder in sorted([*sys.path, os.getcwd()], key=len, reverse=True):
            value = value.replace(folder, "...") if len(folder) > 1 else value
    if kind in (str, bytes, int, float, complex, bool, type(None)) or kind.__module__ in ("decimal", "fractions"):
        return repr(value)
    name = _get(value, "__name__")
    return name if isinstance(name, str) and not name.startswith(("_", "<")) else "..."


def _slots(thing: Any, skip: int) -> Any:
    try:
        parameters = list(inspect.signature(thing, **_AS_TEXT).parameters.values())
        if parameters and parameters[0].kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
            del parameters[:skip]
        return [(p.name, _PASSING[p.kind], None if p.default is p.empty else _shown(p.default)) for p in parameters]
    except Exception:
        return None


def _entry(path: str, value: Any, skip: int = 0) -> dict[str, Any]:
    module, name = _get(value, "__module__"), _get(value, "__qualname__")
    if not callable(value) or not isinstance(module, str) or not isinstance(name, str):
        return {"path": path}
    return {"path": path, "home": [module, name], "own": _is_own(module), "slots": _slots(value, skip)}


def _members(path: str, kind: type) -> Iterator[dict[str, Any]]:
    stored = {name: (base, value) for base in kind.__mro__[::-1] for name, value in vars(base).items()}
    for name, (base, raw) in stored.items():
        if not name.startswith("_") and base is not object:
            skip = not isinstance(raw, (staticmethod, classmethod, type))
            own = _is_own(base.__module__) and (callable(raw) or hasattr(raw, "__get__") or isinstance(raw, enum.Enum))
            home = [base.__module__, f"{base.__qualname__}.{name}"]
            yield {**_entry(f"{path}.{name}", _get(kind, name), skip), "home": home, "own": own}


def _may_have(holder: Any, name: str) -> bool:
    if not isinstance(holder, type):
        return _get(holder, name) is not _ABSENT
    # An instance may get what its class lacks.
    for base in holder.__mro__:
        stored = vars(base)
        sets = getattr(getattr(inspect.unwrap(stored.get("__init__", len)), "__code__", None), "co_names", ())
        if "__getattr__" in stored or name in sets or name in stored.get("__dataclass_fields__", ()):
            return True
    return _get(holder, name) is not _ABSENT


def handle(request: dict[str, Any]) -> Any:
    module = importlib.import_module(request["module"])
    with effects.unwatched():
        listed = _get(module, "__all__")
        listed = [name for name in listed if isinstance(name, str)] if isinstance(listed, (list, tuple)) else None
        entries = []
        sought = [path.partition(".") for path in request["sought"]]
        for name in dict.fromkeys([*vars(module), *(listed or ()), *(top for top, _, _ in sought)]):
            value: Any = _ABSENT if name.startswith("_") else _get(module, name)
            if value is not _ABSENT and not issubclass(type(value), ModuleType):
                entries.append(_entry(name, value))
                if issubclass(type(value), type):
                    entries += _members(name, value)
        known = {entry["path"] for entry in entries}
        for top, _, member in sought:
            if top in known and member and f"{top}.{member}" not in known and _may_have(_get(module, top), member):
                entries.append({"path": f"{top}.{member}"})
    return {"file": vars(module).get("__file__"), "listed": listed, "entries": entries}

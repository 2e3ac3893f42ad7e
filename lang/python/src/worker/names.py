"""Symbols: from `module:path` to an object, and from an object to its public import."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from typing import Any

# The files that count as the project, for the loaded module.
own_files: set[str] = set()
# Modules and symbols that the user named, which count as public whatever they are called.
named: set[str] = set()
# Each may put something in the place of what a symbol names.
adapters: list[Callable[[Any], Any]] = []
_resolved: dict[str, Any] = {}
_symbols: dict[int, tuple[object, str]] = {}


def configure(settings: dict[str, Any]) -> None:
    sys.path[:0] = settings["search_path"]
    sys.dont_write_bytecode = True
    sys.argv[:] = ["program"]


def is_own(filename: str) -> bool:
    return filename in own_files


def resolve(symbol: str) -> Any:
    try:
        return _resolved[symbol]
    except KeyError:
        module, _, path = symbol.partition(":")
        found: Any = importlib.import_module(module)
        for part in filter(None, path.split(".")):
            found = getattr(found, part)
        for adapt in adapters:
            found = adapt(found)
        _resolved[symbol] = found
        return found


def provide(symbol: str, thing: object) -> None:
    """Gives a meaning to a symbol that no module holds."""
    _resolved[symbol] = thing


def _exports(module: str, path: str, thing: object) -> bool:
    found: Any = sys.modules.get(module)
    for part in path.split("."):
        found = getattr(found, "__dict__", {}).get(part)
    return found is thing


def _is_private(dotted: str) -> bool:
    return any(part.startswith(("_", "<")) for part in dotted.split("."))


def symbol_of(thing: Any) -> str:
    """The shortest public import that yields this class or function, else where it is defined."""
    if id(thing) not in _symbols:
        home = str(getattr(thing, "__module__", None) or "builtins")
        path = str(getattr(thing, "__qualname__", None) or getattr(thing, "__name__", type(thing).__qualname__))
        parts = home.split(".")
        places = [".".join(parts[:length]) for length in range(1, len(parts) + 1)]
        if _is_private(home):
            # A private module is often re-exported by a sibling, or by its namesake (`_decimal`).
            package = parts[0].lstrip("_")
            places += sorted((name for name in sys.modules if name.partition(".")[0] == package), key=_by_length)
        public = (place for place in places if not _is_private(place) and _exports(place, path, thing))
        _symbols[id(thing)] = thing, f"{next(public, home)}:{path}"
    return _symbols[id(thing)][1]


def _by_length(name: str) -> tuple[int, str]:
    return len(name), name


def is_public(symbol: str) -> bool:
    module, _, path = symbol.partition(":")
    return (module in named or not _is_private(module)) and (symbol in named or not _is_private(path))


def is_importable(thing: object) -> bool:
    """Whether a test may import this class or function by its symbol."""
    symbol = symbol_of(thing)
    module, _, path = symbol.partition(":")
    return is_public(symbol) and _exports(module, path, thing)

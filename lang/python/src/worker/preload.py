"""Some libraries are slow to import, so the first process imports them once for all the modules that it will fork."""

from __future__ import annotations

import importlib
import os
import re
import sys
import warnings
from collections.abc import Iterable
from contextlib import suppress

from . import effects

_IMPORT = re.compile(rb"^(?:import|from) (numpy|pandas|fastapi)\b", re.MULTILINE)
# What pandas imports only when it is first used, which would be anew in each fork.
_LATE = {
    "fastapi": ("fastapi",),
    "numpy": ("numpy",),
    "pandas": ("pandas", "numpy.rec", "numpy.ma", "pandas.core.reshape.reshape"),
}
# What they import, which must get its probes when it is the target.
_BENEATH = ("dateutil", "pytz", "six", "starlette", "pydantic", "anyio")
_tried: set[str] = set()
_modules: set[str] = set()


def _imported_by(files: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in files:
        with effects.unwatched(), suppress(OSError), open(path, "rb") as file:
            found.update(name.decode() for name in _IMPORT.findall(file.read()))
    return found


def libraries(module: str, own: list[str]) -> None:
    """Only if the module itself, or a package above it, imports them."""
    parts = module.split(".")
    homes = ["/" + "/".join(parts[:length]) for length in range(1, len(parts) + 1)]
    endings = (f"{homes[-1]}.py", *(f"{home}/__init__.py" for home in homes))
    wanted = _imported_by(path for path in own if path.endswith(endings)) - _tried
    # Project code must not run here, and might under a name that the libraries import.
    roots = tuple(f"{entry}/" for entry in sys.path if entry and not entry.endswith("-packages"))
    for library in sorted(wanted if parts[0] not in (*_LATE, *_BENEATH) else ()):
        _tried.add(library)
        before, path = set(sys.modules), sys.path[:]
        sys.path[:] = [it for it in path if not any(file.startswith(f"{it}/") for file in own) or f"{it}/" not in roots]
        # The module's own import will say what is wrong.
        with effects.unwatched(), warnings.catch_warnings(), suppress(Exception):
            for name in _LATE[library]:
                importlib.import_module(name)
        sys.path[:] = path
        _modules.update(sys.modules.keys() - before)


def reseed() -> None:
    """The shared generator was seeded before the world's conditions applied."""
    if "numpy.random" in _modules:
        with effects.unwatched():
            sys.modules["numpy.random"].seed(list(os.urandom(8)))


def used_by(files: Iterable[str]) -> set[str]:
    """The preloaded modules, if an import of these files would have brought them in."""
    return _modules if _modules and _imported_by(files) else set()

"""Imports a module, with the project's files as ecg instrumented them."""

from __future__ import annotations

import gc
import importlib
import marshal
import os
import sys
import warnings
from collections.abc import Callable
from importlib.machinery import SourceFileLoader
from importlib.util import cache_from_source, decode_source
from types import CodeType
from typing import Any

from . import application, channel, clock, conditions, effects, names, obstacles, once, outside, preload, probes

IMPORT_FUEL = 20_000
_COROUTINE = 0x80
# The code of each instrumented file, by path.
loaded: dict[str, CodeType] = {}
_build = "plain"
_mutated: tuple[str, str] | None = None
# The modules from before the project's first import, and why its framework could not be set up.
_before: set[str] | None = None
_unready: Exception | None = None
_real_get_code = SourceFileLoader.get_code


class Unloadable(Exception):
    pass


class Lacking(Exception):
    """Its arguments are the variables that an import needs."""


def compiled(text: str, path: str, flags: int = 0) -> CodeType:
    with effects.unwatched(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        code: CodeType = compile(text, path, "exec", flags, dont_inherit=True)
        return code


def code_of(path: str, build: str) -> CodeType:
    """A file's code. ecg keeps it, so that no other import or worker has to compile it again."""
    deadline, channel.progress[channel.DEADLINE] = channel.progress[channel.DEADLINE], 0
    try:
        channel.send("Code", [path, build])
        if kept := channel.receive():
            code: CodeType = marshal.loads(kept)
            return code
        with effects.unwatched(), open(path, "rb") as file:
            text = decode_source(file.read())
        if names.is_own(path):
            channel.send("Source", {"path": path, "text": text, "build": build})
            text = channel.receive().decode() or text
        code = compiled(text, path)
        channel.share(path, build, code)
        return code
    finally:
        channel.progress[channel.DEADLINE] = deadline


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    path = loader.path
    if names.is_own(path):
        loaded[path] = compiled(_mutated[1], path) if _mutated and _mutated[0] == path else code_of(path, _build)
        return loaded[path]
    with effects.unwatched():
        uncompiled = type(loader) is SourceFileLoader and not os.path.exists(cache_from_source(path))
    # Two threads must not use the channel at once.
    if uncompiled and not path.startswith(effects.scratch) and len(sys._current_frames()) == 1:
        return code_of(path, "plain")
    return _real_get_code(loader, name)


def _explain(error: BaseException) -> str:
    for effect in effects.seen:
        if effect == "dry":
            return "it does not finish importing"
    if isinstance(error, SystemExit):
        return "it exits on import"
    if isinstance(error, SyntaxError):
        place = f" (line {error.lineno})" if error.lineno else ""
        return f"{os.path.basename(error.filename or 'it')} does not parse: {error.msg}{place}"
    if "Stdin" in effects.seen:
        return "it reads standard input on import"
    tried = [next(iter(effect.items())) for effect in effects.seen if isinstance(effect, dict)]
    words = {"Network": "uses the network", "Program": "starts a program", "Write": "writes outside the sandbox"}
    for kind, what in tried:
        if kind in words and isinstance(error, OSError):
            return f"it {words[kind]} on import ({what})"
    message = str(error).partition("\n")[0][:300].encode(errors="replace").decode()
    return f"its import raises {type(error).__name__}" + (f": {message}" if message else "")


def _dependencies(before: set[str]) -> dict[str, str]:
    """Versions of the installed packages that the import brought in."""
    packages = {name.partition(".")[0].lower() for name in sys.modules.keys() - before}
    found = {}
    for folder in (entry for entry in sys.path if entry.endswith("-packages") and os.path.isdir(entry)):
        for entry in (entry for entry in os.listdir(folder) if entry.endswith(".dist-info")):
            name, _, version = entry[: -len(".dist-info")].partition("-")
            provided = {name.lower()}
            if os.path.exists(f"{folder}/{entry}/top_level.txt"):
                with open(f"{folder}/{entry}/top_level.txt") as file:
                    provided.update(file.read().lower().split())
            if provided & packages:
                found[name] = version
    return found


def _has_coroutine(code: CodeType) -> bool:
    inner = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return bool(code.co_flags & _COROUTINE) or any(map(_has_coroutine, inner))


def prepare(own: list[str], build: str) -> None:
    """From here on, imports are instrumented and the world's conditions apply."""
    global _build
    _build = build
    names.own_files.update(own)
    SourceFileLoader.get_code = _get_code  # type: ignore[method-assign,assignment]
    probes.install()
    clock.install()
    effects.install()


def before_fork(first_load: Any, request: str, arguments: Any) -> None:
    """What the first process does once for all its forks."""
    if first_load or request in ("load", "ground"):
        SourceFileLoader.get_code = _get_code  # type: ignore[method-assign,assignment]
        preload.libraries(*(first_load or arguments)[:2])
        SourceFileLoader.get_code = _real_get_code  # type: ignore[method-assign]


def mutate(path: str, text: str) -> None:
    global _mutated
    _mutated = path, text


def _obstacle(error: BaseException, again: Callable[[], object], subject: str = "its import") -> Exception:
    if isinstance(error, once.Failed):
        return Unloadable(str(error))
    reason = _explain(error)
    if missing := obstacles.missing_variables(error, again):
        return Lacking(*missing)
    return Unloadable(reason if subject == "its import" else f"{subject} {reason.removeprefix('its import ')}")


def _set_up(own: list[str], build: str) -> None:
    """All that comes before a module's import, unless the process that this is a fork of has done it."""
    global _before, _unready
    # A cold start imports before the deadline of its own request applies.
    channel.progress[channel.DEADLINE] = channel.progress[channel.DEADLINE] or 10_000
    if _before is not None:
        return
    _before = set(sys.modules)
    prepare(own, build)
    probes.allowance = IMPORT_FUEL
    preload.reseed()
    effects.importing = True
    application.prepare()
    outside.install()
    try:
        application.start_framework()
    except BaseException as error:
        _unready = _obstacle(error, application.start_framework, "Django cannot be set up:")
        if isinstance(_unready, Lacking) or application.settings["setup"]:
            raise _unready from None
        # A module that does without Django can still be worked on.
        for name, module in list(sys.modules.items()):
            if name.partition(".")[0] == "django" or names.is_own(vars(module).get("__file__") or ""):
                del sys.modules[name]
        for kept in (loaded, probes.hit, effects.seen, application.when_loaded):
            kept.clear()
        return
    try:
        application.call_setup()
    except BaseException as error:
        raise _obstacle(error, application.call_setup, "the `setup` function fails:") from None
    application.settle()


def _freeze(tracing: bool) -> None:
    from . import switch

    switch.index()
    if tracing:
        switch.traced()  # Paired once here, not in every fork.
    # Frozen objects are never traversed, so forks share their pages.
    gc.freeze()
    gc.set_threshold(20_000, 20, 100)


def ground(_module: str, own: list[str], _named: list[str], build: str, _mutated: None, _tracing: bool) -> Any:
    """Sets the application up, for forks that each `load` a module."""
    _set_up(own, build)
    if not _unready:
        application.warm_up()
    _freeze(False)
    return {"files": list(loaded), "threads": len(sys._current_frames()) > 1}


def load(
    module: str, own: list[str], named: list[str], build: str, mutated: tuple[str, str] | None, tracing: bool
) -> Any:
    if mutated:
        mutate(*mutated)
    names.named.update(named)
    _set_up(own, build)
    try:
        imported = importlib.import_module(module)
        application.settle()
    except BaseException as error:
        if _unready and "django" in sys.modules:
            raise _unready from None
        raise _obstacle(error, lambda: importlib.import_module(module)) from None
    if _unready and "django" in sys.modules:
        raise _unready
    effects.importing = False
    conditions.imported()
    with effects.unwatched():
        report = {
            "file": getattr(imported, "__file__", None),
            "effects": [effect for effect in effects.seen if effect != "dry"],
            "probes": list(probes.hit),
            "dependencies": _dependencies((_before or set()) - preload.used_by(loaded)),
            "threads": len(sys._current_frames()) > 1,
        }
        # Or else every fork that awaits something would import it for itself.
        if any(map(_has_coroutine, loaded.values())):
            importlib.import_module("asyncio")
    effects.seen.clear()
    _freeze(tracing)
    return report

"""What an application needs before any of its modules can be imported."""

from __future__ import annotations

import importlib
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from . import effects, names

# `Application` of application.rs.
settings: dict[str, Any] = {}
# Whether a test runner will make the databases and set the framework up.
under_runner = False
# Called once the module has been imported, before any case.
when_loaded: list[Callable[[], None]] = []
_waiting: dict[str, list[Callable[[Any], None]]] = {}


def configure(given: dict[str, Any]) -> None:
    settings.update(given["application"])


class _Watcher:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        callbacks = _waiting.pop(name, None)
        if callbacks is None:
            return None
        try:
            spec = find_spec(name)
        finally:
            _waiting[name] = callbacks
        if spec and spec.loader:
            run = spec.loader.exec_module

            def exec_module(module: ModuleType) -> None:
                run(module)
                # One loader may serve many modules.
                with effects.unwatched():
                    for callback in _waiting.pop(module.__name__, ()):
                        callback(module)

            spec.loader.exec_module = exec_module  # type: ignore[method-assign]
        return spec


_watcher = _Watcher()


def when_imported(name: str, callback: Callable[[Any], None]) -> None:
    """Calls back with a library's module, top-level or not, as soon as it has been imported."""
    if name in sys.modules:
        callback(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(callback)
    if _watcher not in sys.meta_path:
        sys.meta_path.insert(0, _watcher)


def _adapter(name: str) -> Any:
    with effects.unwatched():
        return importlib.import_module(f"_ecg.{name}")


def prepare(runner: bool = False) -> None:
    """Comes before the project's first import, and runs none of its code.

    With `runner`, the settings are made harmless, but the test runner sets Django up and makes its test databases.
    """
    global under_runner
    under_runner = runner
    when_imported("django.conf", lambda module: _adapter("django_settings").install(module))
    if not runner:
        when_imported("sqlalchemy", lambda _: _adapter("alchemy").install())


def start_framework() -> None:
    if settings["django"]:
        _adapter("django_settings").start()


def call_setup() -> None:
    if settings["setup"]:
        names.resolve(settings["setup"])()


def start() -> None:
    """Runs the project's own set-up: Django's apps, then the `setup` function."""
    start_framework()
    call_setup()


def warm_up() -> None:
    if settings["django"]:
        _adapter("django_settings").warm_up()


def settle() -> None:
    with effects.unwatched():
        while when_loaded:
            when_loaded.pop(0)()

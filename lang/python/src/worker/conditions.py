"""The environment, locale and listing order of a world. Time and chance are in clock.py."""

from __future__ import annotations

import locale
import os
import random
from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import Any

from . import effects, schedule

# What `localeconv` gives, by category. Few machines have these locales installed, so they are imitated.
_CONVENTIONS: dict[str, dict[int, dict[str, Any]]] = {
    "en_US.UTF-8": {
        locale.LC_NUMERIC: {"decimal_point": ".", "thousands_sep": ",", "grouping": [3, 3, 0]},
        locale.LC_MONETARY: {"currency_symbol": "$", "mon_decimal_point": ".", "mon_thousands_sep": ","},
    },
    "de_DE.UTF-8": {
        locale.LC_NUMERIC: {"decimal_point": ",", "thousands_sep": ".", "grouping": [3, 3, 0]},
        locale.LC_MONETARY: {"currency_symbol": "€", "mon_decimal_point": ",", "mon_thousands_sep": "."},
    },
}
_Random = random.Random
# The variables that were varied, each with its usual value.
_held: dict[str, str | None] = {}


def install(conditions: dict[str, Any], granted: list[str]) -> None:
    variables = dict(conditions["environment"])
    if conditions["locale"] != "C.UTF-8":
        variables["LANG"] = conditions["locale"]
    for name, value in variables.items():
        # One that the settings pass in stays as it is.
        if name not in granted:
            if conditions["held"]:
                _held[name] = os.environ.get(name)
            os.environ[name] = value
    if conditions["locale"] in _CONVENTIONS:
        _imitate(conditions["locale"])
    _order_listings(conditions["listing"])
    schedule.install(conditions["schedule"])


def imported() -> None:
    """A guard sets the variables that its case reads, but not those that an import does."""
    with effects.unwatched():
        for name, usual in _held.items():
            if usual is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = usual


def _imitate(name: str) -> None:
    """As on a real machine, only the character type applies until the program asks for the user's locale."""
    module = vars(locale)
    real_set, real_conventions = module["_setlocale"], module["_localeconv"]
    adopted, told = {locale.LC_CTYPE}, set()
    every = {value for key, value in module.items() if key.startswith("LC_")}

    def set_locale(category: int, wanted: str | None = None) -> Any:
        categories = every if category == locale.LC_ALL else {category}
        # Code that asks for it by name wants the real one, unless it only puts back what it was told.
        if wanted == "" or wanted in told:
            adopted.update(categories)
        elif wanted is not None:
            real_set(category, wanted)
            adopted.difference_update(categories)
            if category == locale.LC_ALL and "=" in wanted:
                adopted.add(locale.LC_CTYPE)
        if category not in adopted:
            return real_set(category)
        told.add(name)
        return name

    def conventions() -> Any:
        found = real_conventions()
        for category in adopted:
            found.update(_CONVENTIONS[name].get(category, {}))
        return found

    module.update(_setlocale=set_locale, _localeconv=conventions)
    module["getpreferredencoding"] = lambda do_setlocale=True: "UTF-8"


class _Entries:
    """Stands in for what `os.scandir` gives."""

    def __init__(self, entries: list[Any]) -> None:
        self._left = iter(entries)

    def __iter__(self) -> Any:
        return self

    __enter__ = __iter__

    def __next__(self) -> Any:
        return next(self._left)

    def close(self, *_: object) -> None:
        self._left = iter(())

    __exit__ = close


def _order_listings(listing: int) -> None:
    listdir, scandir = os.listdir, os.scandir

    def ordered(entries: Any, key: Callable[[Any], Any] | None = None) -> list[Any]:
        found = sorted(entries, key=key, reverse=listing == 1)
        if listing > 1:
            _Random(listing).shuffle(found)
        return found

    # Callable objects, because a plain function stored on a class would turn into a method.
    vars(os)["listdir"] = partial(lambda path=None: ordered(listdir(path)))
    vars(os)["scandir"] = partial(lambda path=None: _Entries(ordered(scandir(path), attrgetter("name"))))
    for name in ("listdir", "scandir"):
        vars(os)[name].__name__ = name
        os.supports_fd.add(vars(os)[name])

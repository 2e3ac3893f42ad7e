"""Reports what Django knows of the project's views, forms and admin, in the serde form of `Site` in catalog/site.rs."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from . import effects, names


def user_model() -> Any:
    apps = getattr(sys.modules.get("django.apps"), "apps", None)
    if apps and apps.ready and apps.is_installed("django.contrib.auth"):
        return names.resolve("django.contrib.auth:get_user_model")()
    return None


def _routes(patterns: Any, outer: dict[str, str]) -> Iterator[Any]:
    for entry in patterns:
        converters = entry.pattern.converters
        parts = {**outer, **{name: type(converters.get(name)).__name__ for name in entry.pattern.regex.groupindex}}
        if hasattr(entry, "url_patterns"):
            yield from _routes(entry.url_patterns, parts)
        else:
            view = getattr(entry.callback, "view_class", entry.callback)
            yield {"view": names.symbol_of(view), "parts": parts}


def _heirs(kind: type) -> Iterator[Any]:
    heirs: list[type] = type.__subclasses__(kind)
    for heir in heirs:
        yield heir
        yield from _heirs(heir)


def _admins() -> Iterator[tuple[str, str]]:
    if admin := sys.modules.get("django.contrib.admin"):
        for model, manager in admin.site._registry.items():
            yield names.symbol_of(type(manager)), names.symbol_of(model)


def handle(_: object) -> Any:
    routes = []
    with effects.unwatched():
        # A project need have no URLs, or none that can be imported here.
        with suppress(Exception):
            routes = list(_routes(names.resolve("django.urls:get_resolver")().url_patterns, {}))
        forms = {
            names.symbol_of(form): {name: type(field).__name__ for name, field in form.base_fields.items()}
            for form in _heirs(names.resolve("django.forms:BaseForm"))
            if not form.__module__.startswith("django.") and hasattr(form, "base_fields")
        }
        user = user_model()
        return {"user": user and names.symbol_of(user), "routes": routes, "forms": forms, "admins": dict(_admins())}

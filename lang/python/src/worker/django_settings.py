"""Loads Django's settings, and points all that they name outside the process at something harmless."""

from __future__ import annotations

import importlib
import os
from contextlib import suppress
from typing import Any

from . import application, effects, names

SQLITE = "django.db.backends.sqlite3"
_TEMPLATES = "django.template.backends.django.DjangoTemplates"


def _for_apps(given: dict[str, Any]) -> dict[str, Any]:
    """The settings of a new project with these apps in it."""
    usual = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles", "sites", "humanize")
    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    return {
        "SECRET_KEY": "stand-in",
        "INSTALLED_APPS": list(dict.fromkeys([*(f"django.contrib.{name}" for name in usual), *given["apps"]])),
        "DATABASES": {"default": {"ENGINE": SQLITE, "NAME": ":memory:"}},
        "TEMPLATES": [{"BACKEND": _TEMPLATES, "APP_DIRS": True, "OPTIONS": {"context_processors": processors}}],
        "ROOT_URLCONF": (),
        "SITE_ID": 1,
        "STATIC_URL": "/static/",
        "USE_TZ": True,
    }


def _tame(settings: Any) -> None:
    """As Django's test runner does, and more: no server, file or real database is reached."""
    with effects.unwatched():
        settings.DEBUG = False
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, "testserver"]
        settings.EMAIL_BACKEND = "django.core.mail.backends.locmem.EmailBackend"
        settings.LOGGING = {}
        settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher", *settings.PASSWORD_HASHERS]
        settings.CACHES = {
            alias: cache
            if cache.get("BACKEND", "").endswith("DummyCache")
            else {"BACKEND": "django.core.cache.backends.locmem.LocMemCache", "LOCATION": alias}
            for alias, cache in settings.CACHES.items()
        }
        settings.MEDIA_ROOT = f"{effects.work or os.getcwd()}/media"
        if hasattr(settings, "STORAGES"):
            files = {"BACKEND": "django.core.files.storage.FileSystemStorage"}
            static = {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"}
            settings.STORAGES = {**dict.fromkeys([*settings.STORAGES, "default"], files), "staticfiles": static}
        settings.DATABASES = importlib.import_module("_ecg.django_database").redirected(settings.DATABASES)


def _if_allowed(mkdir: Any) -> Any:
    """Settings often make a folder for logs or uploads, which will not be used."""

    def attempt(*arguments: Any, **named: Any) -> None:
        with suppress(PermissionError):
            mkdir(*arguments, **named)

    return attempt


def install(conf: Any) -> None:
    """Whoever loads the process's settings and apps, ecg or the project, they are tamed first.

    Settings that code builds for itself stay as they are, since a guard will see them so.
    """
    django: Any = importlib.import_module("django")
    load, setup = conf.LazySettings._setup, django.setup

    def loaded(settings: Any, *arguments: Any, **named: Any) -> None:
        # The test runner loads them whatever a guard does, so what they look for is not held against it.
        seen, mkdir, os.mkdir = effects.seen[:], os.mkdir, _if_allowed(os.mkdir)
        try:
            load(settings, *arguments, **named)
        finally:
            os.mkdir = mkdir
        effects.seen[:] = seen

    def taming(plain: Any, own: Any) -> Any:
        def fill(settings: Any, *arguments: Any, **named: Any) -> None:
            if settings is not conf.settings:
                plain(settings, *arguments, **named)
                return
            own(settings, *arguments, **named)
            filled, settings._wrapped = settings._wrapped, conf.empty
            _tame(filled)
            settings._wrapped = filled

        return fill

    def set_up(*arguments: Any, **named: Any) -> None:
        setup(*arguments, **named)
        if not application.under_runner:
            with effects.unwatched():
                importlib.import_module("_ecg.django_database").install()

    lazy = conf.LazySettings
    lazy._setup, lazy.configure = taming(load, loaded), taming(lazy.configure, lazy.configure)
    django.setup = set_up


def start() -> None:
    given = application.settings["django"]
    settings = importlib.import_module("django.conf").settings
    if not given["settings"] and not settings.configured:
        settings.configure(**_for_apps(given))
    importlib.import_module("django").setup()
    if not given["settings"] and given["urls"]:
        urls = importlib.import_module("django.urls")
        settings.ROOT_URLCONF = (urls.path("", urls.include(given["urls"])),)


def warm_up() -> None:
    """Does once what the first request, query or template of every fork would do."""
    for step in (
        lambda: names.resolve("django.test:RequestFactory")().post("/"),
        lambda: names.resolve("django.db.models.sql.compiler:"),
        lambda: names.resolve("django.utils.translation:gettext")("yes"),
        lambda: names.resolve("django.urls:get_resolver")().reverse_dict,
        lambda: names.resolve("django.template:engines").all(),
    ):
        with effects.unwatched(), suppress(Exception):
            step()  # type: ignore[no-untyped-call]

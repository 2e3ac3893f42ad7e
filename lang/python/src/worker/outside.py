"""Puts the stand-ins in place as their libraries are imported, and keeps the calls of the running case."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from . import application, effects, names, stand_ins

# Among the effects, it says that there is something to reset here.
MARK = "outside"
# Code that goes on for as long as the reply tells it to says nothing of itself.
MOST_CALLS = 30
_USUAL: list[Any] = [(200, {})]
_FAKES = {
    "requests": "requests",
    "httpx": "httpx",
    "urllib.request": "urllib",
    "smtplib": "smtplib",
    "django.core.mail": "django_mail",
    "celery": "celery",
    "rq": "rq",
    "dramatiq": "dramatiq",
}
_REQUESTS = ("requests", "httpx", "urllib")
_ERRORS = ("requests", "httpx", "urllib", "smtplib", "kombu", "redis", "dramatiq")
# These look for proxies and certificates, which no stand-in uses.
_QUIET = {
    "httpx": ("httpx:Client", "httpx:AsyncClient", "httpx:HTTPTransport", "httpx:AsyncHTTPTransport"),
    "urllib": ("urllib.request:ProxyHandler", "urllib.request:HTTPSHandler"),
}
_replies = list(_USUAL)
_sent: list[Any] = []
_libraries: list[str] = []
_reply: Callable[..., Any] = vars(stand_ins)["replying"](_replies, _sent)
_is_closed = False
# How the last request of the last case went. It tells failures at one line apart.
way: object = None


def reset() -> None:
    _replies[:] = _USUAL
    _sent.clear()
    _libraries.clear()


def _mark() -> None:
    if MARK not in effects.seen:
        effects.seen.append(MARK)


def expect(replies: list[Any]) -> None:
    reset()
    _replies[:] = replies
    _mark()


def close(is_closed: bool = True) -> None:
    """Looking into a result must send nothing."""
    global _is_closed
    _is_closed = is_closed


def calls(describe: Callable[[Any], Any]) -> list[Any]:
    pairs = zip(_libraries, _sent)
    return [{"library": name, "is_request": name in _REQUESTS, "sent": describe(what)} for name, what in pairs]


def is_its_error(error: BaseException, filename: str) -> bool:
    """Whether a library tells of an outside call that went wrong. `filename` is where it was raised."""
    is_the_librarys = type(error).__module__.partition(".")[0] in _ERRORS
    is_a_timeout = isinstance(error, OSError) and filename == _reply.__code__.co_filename
    return bool(_sent) and not names.is_own(filename) and (is_the_librarys or is_a_timeout)


def _caller(library: str) -> Callable[..., Any]:
    def call(what: dict[str, Any], *errors: Exception) -> Any:
        global way
        thread = threading.current_thread()
        # A guard's stand-in does not cover an import, or a thread that may outlive it.
        is_covered = thread is threading.main_thread() or thread.name.startswith("asyncio")
        if effects.importing or not is_covered or _is_closed:
            if not _is_closed or not is_covered:
                effects.note({"Network": ascii(what.get("url", library))[:80]})
            raise PermissionError(1, "not allowed in the sandbox")
        _mark()
        if len(_sent) >= MOST_CALLS:
            raise names.resolve(f"{__package__}.steps:Discarded")
        reply = _replies[min(len(_sent), len(_replies) - 1)]
        way = isinstance(reply, str) or reply[0] // 400 + 2
        _libraries.append(library)
        return _reply(what, *errors)

    return call


def _quieten(kind: Any) -> None:
    real, context = kind.__init__, names.resolve("ssl:SSLContext")

    def start(*arguments: Any, **named: Any) -> None:
        loaders = {name: getattr(context, name) for name in ("load_verify_locations", "load_default_certs")}
        # Reading the certificates would take most of a case's time.
        for name in loaders:
            setattr(context, name, lambda *_, **__: None)
        try:
            with effects.unwatched():
                real(*arguments, **named)
        finally:
            for name, loader in loaders.items():
                setattr(context, name, loader)

    kind.__init__ = start


def _stand_in(module: Any) -> None:
    library = _FAKES[module.__name__]
    if names.is_own(getattr(module, "__file__", "")):
        return
    # A namesake, or a version that is built otherwise, stays blocked.
    with suppress(ImportError, AttributeError), effects.unwatched():
        for owner, members in vars(stand_ins)[f"fake_{library}"](_caller(library)).items():
            for name, member in members.items():
                setattr(owner, name, member)
        for symbol in _QUIET.get(library, ()):
            _quieten(names.resolve(symbol))


def install() -> None:
    for module in _FAKES:
        application.when_imported(module, _stand_in)

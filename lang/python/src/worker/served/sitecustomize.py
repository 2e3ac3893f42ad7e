"""Runs first in a service's interpreter: loads the project's files with probes, and notes each probe's first hit."""

from __future__ import annotations

import builtins
import errno
import os
import socket
import sys
from contextlib import suppress
from importlib.machinery import PathFinder, SourceFileLoader
from itertools import chain, repeat
from types import CodeType
from typing import Any

HOME = os.path.dirname(os.path.abspath(__file__))
_real_get_code = SourceFileLoader.get_code
# The service may replace these, as green threads do.
_open, _write, _close = os.open, os.write, os.close


class Hits(dict[int, None]):
    def __missing__(self, probe: int) -> None:
        self[probe] = None
        try:
            file = _open(f"{HOME}/hits", os.O_WRONLY | os.O_APPEND)
            try:
                _write(file, probe.to_bytes(4, "little"))
            finally:
                _close(file)
        except OSError:
            pass


def probed(path: str) -> CodeType | None:
    """None unless the file is still as ecg saw it."""
    try:
        with open(f"{HOME}/texts{os.path.abspath(path)}", "rb") as kept, open(path, "rb") as real:
            original, _, text = kept.read().partition(b"\0")
            if original != real.read():
                return None
        code: CodeType = compile(text, path, "exec", dont_inherit=True)
        return code
    except (OSError, SyntaxError, ValueError):
        return None


def _get_code(loader: SourceFileLoader, name: str) -> CodeType | None:
    return probed(loader.path) or _real_get_code(loader, name)


def _run_script(event: str, arguments: tuple[Any, ...]) -> None:
    # A script is read by no loader, and this event is the only step in between.
    if event == "cpython.run_file" and (code := probed(arguments[0])):
        main = vars(sys.modules["__main__"])
        main.update(__file__=arguments[0], __cached__=None, __loader__=SourceFileLoader("__main__", arguments[0]))
        exec(code, main)  # noqa: S102
        raise SystemExit


def _tell_of_failures(owner: Any, name: str) -> None:
    """The service may swallow the error of an outside call, so the log is told."""
    real = getattr(owner, name)

    def telling(*given: Any, **named: Any) -> Any:
        try:
            return real(*given, **named)
        except OSError as error:
            if isinstance(error, socket.gaierror) or error.errno == errno.ENETUNREACH:
                host = given[-1][0] if name == "connect" else given[0] if given else named.get("host")
                with suppress(OSError):
                    _write(2, f"[the sandbox has no way to {host}]\n".encode(errors="replace"))
            raise

    setattr(owner, name, telling)


def _run_hidden_namesake() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if os.path.abspath(entry) != HOME])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        sys.modules["sitecustomize"] = module = module_from_spec(spec)
        spec.loader.exec_module(module)


vars(builtins).update(
    __ecg_hit__=Hits().__getitem__, __ecg_fuel__=repeat(None).__next__, __ecg_chain__=chain, __ecg_filter__=filter
)
SourceFileLoader.get_code = _get_code  # type: ignore[method-assign,assignment]
_tell_of_failures(socket, "getaddrinfo")
_tell_of_failures(socket, "gethostbyname")
_tell_of_failures(socket.socket, "connect")
if os.path.isfile(f"{HOME}/texts{os.path.abspath(getattr(sys, 'argv', [''])[0])}"):
    sys.addaudithook(_run_script)
_run_hidden_namesake()

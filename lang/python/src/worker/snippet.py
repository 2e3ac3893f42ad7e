"""Runs a piece of code in a fork of the imported module, and gives what it printed and its last value."""

from __future__ import annotations

import ast
import importlib
import inspect
import io
import linecache
import signal
import sys
import traceback
from typing import Any

from . import effects, passes, steps

FILE = "<snippet>"


class TimedOut(BaseException):
    pass


class Capped(io.StringIO):
    def __init__(self, room: int) -> None:
        super().__init__()
        self.room = room

    def write(self, text: str) -> int:
        super().write(text[: max(self.room - self.tell(), 0)])
        return len(text)


def _stop(*_: object) -> None:
    raise TimedOut


def _evaluate(code: str, scope: dict[str, Any]) -> object:
    linecache.cache[FILE] = (len(code), None, code.splitlines(keepends=True), FILE)
    tree: Any = compile(code, FILE, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
    parts = [(tree, "exec")]
    if tree.body and isinstance(tree.body[-1], ast.Expr):
        parts.append((ast.Expression(tree.body.pop().value), "eval"))
    value = None
    for part, mode in parts:
        compiled = compile(part, FILE, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        value = eval(compiled, scope)
        if compiled.co_flags & inspect.CO_COROUTINE:
            value = steps.wait(value)
    return value


def _described(error: BaseException) -> str:
    told = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in told.stack if not frame.filename.startswith("<_ecg")]
    told.stack = traceback.StackSummary.from_list(frames[-8:])
    return "".join(told.format()).rstrip()


def handle(request: Any) -> Any:
    module, snippet = request
    scope = dict(vars(importlib.import_module(module))) if snippet["opens"] else {}
    scope["__name__"] = "__main__"
    sys.stdout, sys.stderr = out, err = Capped(snippet["room"]), Capped(snippet["room"])
    texts, timed_out = {}, False
    effects.seen.clear()
    with effects.unwatched():
        signal.signal(signal.SIGALRM, _stop)
        signal.setitimer(signal.ITIMER_REAL, snippet["milliseconds"] / 1000)
    try:
        try:
            value = _evaluate(snippet["code"], scope)
            if value is not None:
                texts["value"] = repr(value)[: snippet["room"]]
        finally:
            with effects.unwatched():
                signal.setitimer(signal.ITIMER_REAL, 0)
    except TimedOut:
        timed_out = True
    except BaseException as error:
        with effects.unwatched():
            texts["error"] = _described(error)[-snippet["room"] :]
    texts.update({name: kept.getvalue() for name, kept in (("stdout", out), ("stderr", err)) if not kept.closed})
    # A lone surrogate is not JSON that ecg can read.
    texts = {name: text.encode(errors="backslashreplace").decode() for name, text in texts.items()}
    return {**texts, "timed_out": timed_out, "effects": [effect for effect in passes.settle() if effect != "dry"]}

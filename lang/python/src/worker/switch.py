"""Swaps the code of live functions: for tracing, and for one mutant at a time."""

from __future__ import annotations
import __future__

import functools
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import Any

from . import loader, names

Swaps = list[tuple[FunctionType, CodeType, CodeType]]
_functions: dict[int, list[FunctionType]] = {}
_caches: list[Any] = []
_indexed = 0
_traced: dict[str, Swaps] = {}
_CACHE = type(functools.lru_cache(lambda: None))


def index() -> None:
    """Finds the project's functions and caches. Objects frozen since the last call are not seen again."""
    global _indexed
    if _indexed == len(loader.loaded):
        return
    _indexed = len(loader.loaded)
    for thing in gc.get_objects():
        if type(thing) is FunctionType and names.is_own(thing.__code__.co_filename):
            _functions.setdefault(id(thing.__code__), []).append(thing)
        elif type(thing) is _CACHE:
            code = getattr(getattr(thing, "__wrapped__", None), "__code__", None)
            if code and names.is_own(code.co_filename):
                _caches.append(thing)


def clear_caches() -> None:
    for cache in _caches:
        cache.cache_clear()


def _inner(code: CodeType) -> list[CodeType]:
    return [constant for constant in code.co_consts if isinstance(constant, CodeType)]


def _within(code: CodeType) -> Iterator[CodeType]:
    for inner in _inner(code):
        yield inner
        yield from _within(inner)


def _pair(old: CodeType, new: CodeType) -> Swaps:
    fits = old.co_freevars == new.co_freevars
    swaps = [(function, old, new) for function in _functions.get(id(old), ()) if fits]
    olds, news = _inner(old), _inner(new)
    if [code.co_name for code in olds] == [code.co_name for code in news]:
        for pair in zip(olds, news):
            swaps += _pair(*pair)
    return swaps


@contextmanager
def _swapped(swaps: Swaps, clear: bool = True) -> Iterator[None]:
    for function, _, new in swaps:
        function.__code__ = new
    if clear:
        clear_caches()
    try:
        yield
    finally:
        for function, old, _ in swaps:
            function.__code__ = old
        if clear:
            clear_caches()


def traced() -> Any:
    index()
    for path, code in loader.loaded.items():
        if path not in _traced:
            _traced[path] = _pair(code, loader.code_of(path, "traced"))
    return _swapped([swap for swaps in _traced.values() for swap in swaps])


def mutated(path: str, name: str, line: int, text: str, clear: bool = True) -> Any:
    """`text` holds the function that starts at `line`, mutated. Returns nothing if it is not live yet."""
    index()
    module = loader.loaded.get(path)
    old = next((c for c in _within(module) if c.co_name == name and c.co_firstlineno == line), None) if module else None
    if old is None:
        return None
    snippet = loader.compiled(text, path, old.co_flags & __future__.annotations.compiler_flag)
    swaps = _pair(old, next(code for code in _within(snippet) if code.co_name == name))
    return _swapped(swaps, clear) if swaps else None

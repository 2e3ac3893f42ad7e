"""Moves the times of files with the imitated clock, so that a test may compare the two."""

from __future__ import annotations

import os
from functools import partial
from typing import Any

_TIMES = ("st_atime", "st_mtime", "st_ctime")
real_utime = os.utime


def shift(seconds: int) -> None:
    def stat(real: Any, *arguments: Any, **named: Any) -> os.stat_result:
        fields, extra = real(*arguments, **named).__reduce__()[1]
        for name in _TIMES:
            extra[name] += seconds
            extra[f"{name}_ns"] += seconds * 10**9
        return os.stat_result((*fields[:7], *(moment + seconds for moment in fields[7:])), extra)

    def utime(real: Any, path: Any, times: Any = None, **named: Any) -> None:
        if "ns" in named:
            named["ns"] = tuple(moment - seconds * 10**9 for moment in named["ns"])
        real(path, times and tuple(moment - seconds for moment in times), **named)

    for name in ("stat", "lstat", "fstat", "utime"):
        real = getattr(os, name)
        vars(os)[name] = shifted = partial(utime if name == "utime" else stat, real)
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            supported.update([shifted] if real in supported else [])

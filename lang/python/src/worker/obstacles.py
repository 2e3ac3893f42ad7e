"""Which variables an import lacks."""

from __future__ import annotations

import os
import re
from collections.abc import Callable

from . import effects

_MOST_ROUNDS = 40
_WORDS = re.compile(r"environment|\benv|variable|not set|must be set|is required", re.IGNORECASE)


def _of_pydantic(error: BaseException) -> list[str]:
    trace, prefix = error.__traceback__, None
    while trace:
        for value in trace.tb_frame.f_locals.values() if trace.tb_frame.f_code.co_name == "__init__" else ():
            if any(kind.__name__ == "BaseSettings" for kind in type(value).__mro__):
                prefix = getattr(value, "model_config", {}).get("env_prefix", "")
        trace = trace.tb_next
    if prefix is None or not hasattr(error, "errors"):
        return []
    return [f"{prefix}{it['loc'][0]}".upper() for it in error.errors() if "missing" in it["type"] and it["loc"]]


def _named(error: BaseException) -> list[str]:
    if found := _of_pydantic(error):
        return found
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    if isinstance(error, KeyError):
        is_environment = trace and trace.tb_frame.f_locals.get("self") is os.environ
        return [error.args[0]] if is_environment else []
    # A word in capitals is a variable if the message says so, or if the code has just looked for it.
    sought = [it["Variable"][0] for it in effects.seen if isinstance(it, dict) and "Variable" in it]
    words = re.findall(r"\b[A-Z][A-Z0-9_]{2,}\b", str(error))
    named = [word for word in words if word in sought or "_" in word and _WORDS.search(str(error))]
    return [] if "DJANGO_SETTINGS_MODULE" in words else named


def missing_variables(error: BaseException, again: Callable[[], object]) -> list[str]:
    """Each error names only the first, so those found are set and the import is tried `again`."""
    missing: list[str] = []
    for _ in range(_MOST_ROUNDS):
        found = [name for name in dict.fromkeys(_named(error)) if name not in os.environ]
        if not found:
            break
        missing += found
        os.environ.update({name: "sqlite://" if name.endswith(("URL", "URI")) else "1" for name in found})
        effects.seen.clear()
        try:
            again()
            break
        except BaseException as later:
            error = later
    return missing

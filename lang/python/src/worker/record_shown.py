"""The results that doctests show, where they leave no doubt."""

from __future__ import annotations

import ast
import math
import re
from typing import Any

_EXAMPLE = re.compile(r"^ *>>> ?(.*(?:\n *\.\.\.(?: .*)?$)*)((?:\n(?! *>>>| *```) *\S.*)*)", re.MULTILINE)
_MORE = re.compile(r"\n *\.\.\. ?")
# A directive, a remark, an ellipsis, or an escape that the docstring may have eaten.
_DOUBTFUL = ("#", "...", "\\", "<BLANKLINE>")
_SCALARS = (type(None), bool, int, float, str, bytes)


def shown_in(doc: str) -> dict[str, Any]:
    """By the source of each example. One that comes twice depends on state, and is left out."""
    examples = [(_MORE.sub("\n", source), shown.strip()) for source, shown in _EXAMPLE.findall(doc)]
    sources = [source for source, _ in examples]
    found = {}
    for source, shown in examples:
        if shown and sources.count(source) == 1 and not any(mark in source + shown for mark in _DOUBTFUL):
            try:
                found[source] = ast.literal_eval(shown)
            except (SyntaxError, ValueError, TypeError):
                continue
    return found


def is_plain(value: Any) -> bool:
    if type(value) is dict:
        return all(map(is_plain, value.items()))
    return all(map(is_plain, value)) if type(value) in (list, tuple, set) else type(value) in _SCALARS


def contradicts(value: Any, shown: Any) -> bool:
    """Docs round their floats, list things in any order, and may be older than the split of text from bytes."""
    kinds = {type(value), type(shown)}
    if value == shown:
        return False
    if float in kinds and kinds <= {int, float}:
        digits = len(repr(shown).partition(".")[2])
        return not math.isclose(value, shown, rel_tol=1e-6, abs_tol=max(0.51 * 10.0**-digits, 1e-9))
    if len(kinds) > 1:
        return bytes not in kinds and kinds <= set(_SCALARS) and str(value) != str(shown)
    if type(value) is dict and value.keys() == shown.keys():
        return any(contradicts(value[key], shown[key]) for key in value)
    if type(value) in (list, tuple) and len(value) == len(shown):
        return any(map(contradicts, value, shown))
    return not isinstance(value, str) or value.split() != shown.split()

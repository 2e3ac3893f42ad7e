"""numpy's and pandas' values, in the serde form of `Table`. Neither is imported unless the project imports it."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator
from typing import Any

MOST_CELLS = 6000
LIBRARIES = ("numpy", "pandas")
_ELEMENTS = {"b": "Bool", "i": "Int", "u": "Int", "f": "Float", "U": "Text", "M": "Moment"}
_USUAL = ("bool", "int64", "float64")
_PLAIN = (type(None), bool, int, float, str)
Describe = Callable[[Any], Any]


class _Unspellable(Exception):
    pass


def is_theirs(kind: type) -> bool:
    return str(kind.__module__).partition(".")[0] in LIBRARIES


@functools.cache
def _inferred(sample: str) -> str:
    """The type that this version of pandas gives to text, or to dates."""
    pandas = sys.modules["pandas"]
    return str((pandas.Index(["a"]) if sample == "text" else pandas.to_datetime(["2000-01-01"])).dtype)


def _moments(cells: list[Any]) -> list[Any]:
    texts = [None if str(cell) == "NaT" else str(cell).replace("T", " ") for cell in cells]
    return [text and text.removesuffix(" 00:00:00") for text in texts]


def _column(name: Any, data: Any, describe: Describe) -> Any:
    dtype = data.dtype
    storage: str | None = str(dtype)
    is_array = not hasattr(data, "isna")
    cells = list(data.ravel()) if is_array and dtype.kind in "Mm" else (data.ravel() if is_array else data).tolist()
    element = _ELEMENTS.get(dtype.kind, "Mixed")
    if storage == "object":
        is_text = not is_array and _inferred("text") == "object" and any(type(cell) is str for cell in cells)
        is_text = is_text and all(cell is None or type(cell) is str for cell in cells)
        element, storage = "Text" if is_text else "Mixed", None
    elif dtype.kind == "M" or dtype.kind == "m" and not is_array or str(dtype).startswith("period"):
        cells, element = _moments(cells), "Moment" if dtype.kind == "M" else "Text"
        if not is_array and storage == _inferred("dates") and any(cells) and all(len(it or "") < 20 for it in cells):
            storage = None
    elif isinstance(dtype, sys.modules["numpy"].dtype):
        if element == "Mixed":
            raise _Unspellable
        cells = [None if type(cell) is float and math.isnan(cell) else cell for cell in cells]
        storage = None if storage in _USUAL or element == "Text" else storage
    else:
        cells = [None if missing else cell for cell, missing in zip(cells, data.isna().tolist())]
        element = "Text" if str(dtype).startswith("str") else element
        storage = None if storage == _inferred("text") else storage
        # Text alone is inferred alike whatever its categories are.
        if storage == "category" and not all(type(cell) in _PLAIN for cell in cells):
            raise _Unspellable
    column = {"name": describe(name), "element": element, "cells": [describe(cell) for cell in cells]}
    # A table inside a cell, or a value that cannot be written down.
    if any(type(it) is dict and ("Object" in it or "Table" in it) for it in [column["name"], *column["cells"]]):
        raise _Unspellable
    return {**column, "storage": storage}


def _labels(index: Any, describe: Describe) -> list[Any]:
    if index.nlevels > 1:
        if not len(index):
            raise _Unspellable
        return [_column(name, index.get_level_values(at), describe) for at, name in enumerate(index.names)]
    is_numbered = index.name is None and index.dtype == "int64" and index.tolist() == list(range(len(index)))
    return [] if is_numbered else [_column(index.name, index, describe)]


def _table(value: Any, describe: Describe) -> Any:
    numpy, pandas = sys.modules["numpy"], sys.modules.get("pandas")
    if type(value) is numpy.ndarray and value.ndim and all(value.shape[1:]):
        return {"form": {"Array": value.shape[1:]}, "columns": [_column(None, value, describe)]}
    if pandas and type(value) is pandas.Series:
        columns = [_column(value.name, value, describe)]
        return {"form": "Series", "columns": columns, "labels": _labels(value.index, describe)}
    if pandas and isinstance(value, pandas.Index) and value.nlevels == 1:
        return {"form": "Labels", "columns": [_column(value.name, value, describe)]}
    if pandas and type(value) is pandas.DataFrame:
        names = value.columns
        is_inferred = not len(names) or names.dtype == pandas.Index(names.tolist()).dtype
        has_heading = names.nlevels == 1 and type(names.name) is str
        if names.is_unique and is_inferred and (has_heading or all(name is None for name in names.names)):
            columns = [_column(name, column, describe) for name, column in value.items()]
            labels = _labels(value.index, describe)
            if columns or labels or not len(value):
                return {"form": "Frame", "columns": columns, "labels": labels, "heading": names.name}
    raise _Unspellable


def spelled(value: Any, describe: Describe) -> Any:
    """Nothing if no call that is worth reading would build it."""
    numpy, name = sys.modules["numpy"], type(value).__name__
    if isinstance(value, numpy.bool_):
        return {"Table": {"form": "Scalar", "columns": [_column(None, numpy.asarray(value), describe)]}}
    # These are equal to the built-in values, so an assertion need not tell them apart.
    if isinstance(value, numpy.generic) and value.dtype.kind in "iufU" and type(value.item()) in _PLAIN:
        return describe(value.item())
    if name in ("NaTType", "NAType"):
        return {"Named": f"pandas:{name.removesuffix('Type')}"}
    if name in ("Timestamp", "Timedelta"):
        text = str(value).removesuffix(" 00:00:00")
        return {"Make": {"action": {"Call": f"pandas:{name}"}, "arguments": [{"value": {"Text": text}}]}}
    try:
        return {"Table": _table(value, describe)} if _is_table(value) and value.size <= MOST_CELLS else None
    except _Unspellable:
        return None


def _is_table(value: Any) -> bool:
    kind = type(value)
    return is_theirs(kind) and hasattr(kind, "shape") and hasattr(kind, "__len__")


def readers(value: Any) -> Iterator[tuple[Any, Callable[[], Any]]]:
    """The views of what cannot be spelled."""
    if _is_table(value):
        yield {"Attribute": "shape"}, lambda: value.shape
        if hasattr(type(value), "to_numpy"):
            yield {"Attribute": "values"}, lambda: value.values if type(value.values).__name__ == "ndarray" else value
    elif type(value).__name__ in ("Period", "Interval", "datetime64", "timedelta64"):
        yield "Text", lambda: str(value)


def is_equal(first: Any, second: Any) -> Any:
    """`==`, but with a single answer for tables, and as the libraries' testing functions give it."""
    if not _is_table(first) and not _is_table(second):
        return first == second
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(first, pandas.DataFrame):
            pandas.testing.assert_frame_equal(first, second, check_freq=False)
        elif pandas and isinstance(first, pandas.Series):
            pandas.testing.assert_series_equal(first, second, check_freq=False)
        else:
            numpy = sys.modules["numpy"]
            gaps = all(numpy.asarray(it).dtype.kind == "f" for it in (first, second))
            return numpy.array_equal(first, second, equal_nan=gaps)
    except AssertionError:
        return False
    return True

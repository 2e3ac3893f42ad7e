"""What FastAPI would pass to a route or a dependency, so that it can be called directly."""

from __future__ import annotations

import inspect
import sys
from typing import Any

from .reflect_hints import ANY, Namespace, Reader, bounds, literal

_YIELDING = ("Generator", "AsyncGenerator", "Iterator", "AsyncIterator", "Iterable", "AsyncIterable")
_SCHEMES = ("OAuth2", "APIKeyBase", "OpenIdConnect")


def _is(thing: Any, *classes: str) -> bool:
    return any(base.__name__ in classes and base.__module__.startswith("fastapi.") for base in type(thing).__mro__)


def is_route(function: Any) -> bool:
    """Its annotation then names what the response is turned into, not what it returns."""
    if "fastapi" not in sys.modules:
        return False
    routers = [it for it in getattr(function, "__globals__", {}).values() if _is(it, "FastAPI", "APIRouter")]
    routes = (route for router in routers for route in router.routes)
    return any(inspect.unwrap(getattr(route, "endpoint", len)) is function for route in routes)


def _provided(dependency: Any, reader: Reader) -> Any:
    """The type of what a dependency gives."""
    if _is(dependency, *_SCHEMES):
        return {"of": "builtins:str"}
    if isinstance(dependency, type):
        return reader.read(dependency)
    hint = getattr(dependency, "__annotations__", {}).get("return", Any)
    found = Reader(Namespace(dependency), reader.mention).read(hint)
    return (found.get("arguments") or [ANY])[0] if found["of"].rpartition(":")[2] in _YIELDING else found


def amend(report: dict[str, Any], parameter: inspect.Parameter, reader: Reader) -> None:
    """`Depends(..)` or `Query(..)` only stands where a default would, so the argument must always be given."""
    marker = parameter.default
    if _is(marker, "Depends"):
        report.update(optional=False, default=None, default_class=None)
        if report.get("hint", ANY) == ANY:
            report["hint"] = _provided(marker.dependency, reader)
    elif _is(marker, "Param", "Body"):
        default = marker.default
        is_absent = default is ... or "Undefined" in type(default).__name__
        report.update(optional=False, default=None if is_absent else literal(default), default_class=None)
        hint = report.get("hint", {"of": "builtins:str"})
        report["hint"] = {**hint, "bounds": {**hint.get("bounds", {}), **bounds([marker])}}
    hint = report.get("hint", ANY)
    if hint["of"] == "Union" and hint.get("bounds"):
        # The bounds of an optional value are those of the value.
        limits = hint.pop("bounds")
        hint["arguments"] = [part if part["of"] == "None" else {**part, "bounds": limits} for part in hint["arguments"]]

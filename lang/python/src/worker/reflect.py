"""Reports what a loaded module holds, in the serde form of `Facts` in catalog/facts.rs."""

from __future__ import annotations

import enum
import functools
import heapq
import importlib
import inspect
import sys
from collections.abc import Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any

from . import django_site, effects, names, reflect_routes, reflect_sessions, rows
from .reflect_hints import Namespace, Reader, bounds, hints_of, is_a, literal, text
from .reflect_scope import Looker, is_unready, layers, names_in, own_function, place

# Depth counts the calls and mentions between a target and what it leads to.
DEEPEST_CODE, DEEPEST_CLASS, MOST_CODE, MOST_CLASSES = 5, 3, 700, 60
_PASSING = ("Position", "Either", "Rest", "Name", "NamedRest")
_AS_TEXT: dict[str, Any] = {"annotation_format": 4} if sys.version_info >= (3, 14) else {}
# What comes from these modules is known by name.
_PLAIN = ("builtins", "typing", "collections", "collections.abc", "numbers")
_CONSTRUCTORS = ("__init__", "__new__", "__post_init__", "__attrs_post_init__", "model_post_init")
_HOOKS = (
    "validators",
    "field_validators",
    "root_validators",
    "model_validators",
    "field_serializers",
    "model_serializers",
)


def _file(kind: type) -> str | None:
    """Where the project defines a class, if it does."""
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file if file and names.is_own(file) else None


def _doc(thing: Any) -> str:
    return inspect.cleandoc(text(getattr(thing, "__doc__", None)))


def _validators(kind: type) -> set[str]:
    """Only pydantic calls these, and only with what it has already checked."""
    found: set[str] = set()
    for base in kind.__mro__:
        marked = vars(base).get("__pydantic_decorators__")
        for group in _HOOKS:
            found.update(getattr(marked, group, ()))
        for name, value in vars(base).items():
            # Version 1 marks the method itself.
            if is_a(value, classmethod) and any(key.endswith("validator_config__") for key in vars(value)):
                found.add(name)
    return found


class Reflection:
    def __init__(self, spelled: list[str]) -> None:
        self.spelled = set(spelled)
        self.depth = 0
        self.pending: list[tuple[int, int, Any]] = []
        self.pushed = 0
        self.done: set[int] = set()
        self.classes: list[Any] = []
        self.reached: list[Any] = []
        self.scopes: dict[str, dict[str, Any]] = {}
        self.looker = Looker(self.meet)

    def push(self, thing: Any, depth: int) -> None:
        self.pushed += 1
        heapq.heappush(self.pending, (depth, self.pushed, thing))

    def meet(self, thing: Any) -> None:
        if not is_a(thing, type) or _file(thing) or issubclass(thing, enum.Enum) and thing.__module__ != "re":
            self.push(thing, self.depth + 1)

    def mention(self, kind: type) -> None:
        """An annotation names this class, so a case may have to build one, whoever defines it."""
        if kind.__module__ not in _PLAIN and names.symbol_of(kind) not in self.spelled:
            self.push_family(kind, self.depth + 1)

    def push_family(self, kind: type, depth: int) -> None:
        self.push(kind, depth)
        heirs: list[type] = type.__subclasses__(kind)
        for heir in filter(_file, heirs) if depth < DEEPEST_CLASS else ():
            self.push_family(heir, depth + 1)

    def follow(self) -> None:
        room = len(self.pending) + MOST_CLASSES
        while self.pending:
            self.depth, _, thing = heapq.heappop(self.pending)
            if id(thing) in self.done:
                continue
            self.done.add(id(thing))
            if not is_a(thing, type):
                if self.depth <= 1 or self.depth <= DEEPEST_CODE and len(self.reached) < MOST_CODE:
                    self.code(thing)
            elif self.depth <= DEEPEST_CLASS and len(self.classes) < room:
                self.classes.append(self.kind(thing))

    def code(self, function: FunctionType) -> None:
        self.reached.append(place(function))
        scope = self.scopes.setdefault(function.__code__.co_filename, {})
        used = list(dict.fromkeys(names_in(function.__code__)))
        for name in used:
            if name in function.__globals__:
                self.looker.bind(scope, name, function.__globals__[name], used)

    def function(self, thing: Any, name: str, owner: type | None = None, bound: bool = False) -> Any:
        """With `bound`, the first parameter is filled by the call itself."""
        stack = layers(thing, name)
        own = own_function(thing, name)
        for layer in stack:
            if type(layer) is FunctionType and names.is_own(layer.__code__.co_filename):
                self.push(layer, self.depth)
        inner = thing if is_a(thing, (type, functools.partial, MethodType)) else own or stack[-1]
        homes = [*([own] if own else []), *(owner.__mro__[:-1] if owner else ())]
        reader = Reader(Namespace(*homes or [inner]), self.mention)
        report: dict[str, Any] = {"code": own and place(own), "doc": _doc(own) if own else ""}
        # Any other wrapper may change the arguments or the result.
        plain = (staticmethod, classmethod, property, functools.cached_property, type(functools.lru_cache(len)))
        report["wrapped"] = any(not is_a(layer, (*plain, MethodType, functools.partial)) for layer in stack[:-1])
        try:
            signature = inspect.signature(inner, **_AS_TEXT)
        except (TypeError, ValueError):
            return report
        parameters = list(signature.parameters.values())
        if bound and parameters and parameters[0].kind <= inspect.Parameter.POSITIONAL_OR_KEYWORD:
            del parameters[0]
        report["parameters"] = [self.parameter(parameter, reader) for parameter in parameters]
        for found, parameter in zip(report["parameters"], parameters):
            reflect_routes.amend(found, parameter, reader)
            reflect_sessions.amend(found, own)
        if signature.return_annotation is not signature.empty and not reflect_routes.is_route(own):
            report["returns"] = reader.read(signature.return_annotation)
        return report

    def parameter(self, parameter: inspect.Parameter, reader: Reader) -> Any:
        default = parameter.default
        optional = default is not parameter.empty
        report = {"name": parameter.name, "passing": _PASSING[parameter.kind], "optional": optional}
        if optional:
            kind = type(default)
            report["default"] = None if _file(kind) and not is_a(default, enum.Enum) else literal(default)
            report["default_class"] = names.symbol_of(kind)
            self.meet(kind)
        if parameter.annotation is not parameter.empty:
            hint = reader.read(parameter.annotation)
            report["hint"] = {**hint, "bounds": bounds([default])} if type(default).__name__ == "FieldInfo" else hint
        return report

    def kind(self, kind: Any) -> Any:
        file = _file(kind)
        lineage = kind.__mro__[:-1]
        attributes = {name: (base, value) for base in lineage[::-1] for name, value in vars(base).items()}
        own = {name: value for name, (base, value) in attributes.items() if _file(base)}
        protocol = bool(vars(kind).get("_is_protocol"))
        report = {
            "symbol": names.symbol_of(kind),
            "module": kind.__module__,
            "public": names.is_importable(kind),
            "file": file,
            "doc": _doc(kind) if file else "",
            "ancestors": [names.symbol_of(base) for base in lineage[1:]],
            "family": names.symbol_of(next((base for base in lineage[::-1] if _file(base)), kind)),
            "abstract": sorted(getattr(kind, "__abstractmethods__", ())),
            "protocol": protocol,
            "from_rows": rows.builds(kind),
            "attributes": sorted({*attributes, *(name for base in lineage for name in hints_of(base))}),
            "members": list(self.members(kind, attributes)) if file or protocol or inspect.isabstract(kind) else [],
        }
        self.depth -= 1  # A class's own methods are as near as it is.
        stored = {name: value for name, value in own.items() if name[:2] != "__" or callable(value)}
        report["scope"] = {name: self.looker.thing(value, name) for name, value in stored.items()}
        self.depth += 1
        if protocol:
            reader = Reader(Namespace(kind), self.mention)
            report["fields"] = [(name, reader.read(hint)) for name, hint in hints_of(kind).items()]
        if issubclass(kind, enum.Enum):
            report["choices"] = list(filter(None, map(literal, list(kind.__members__.values())[:200])))
        elif not report["from_rows"]:
            report["constructor"] = self.constructor(kind, own)
        for base in filter(_file, lineage[1:]):
            self.push(base, self.depth + 1)
        return report

    def constructor(self, kind: Any, own: dict[str, Any]) -> Any:
        written = [name for name in _CONSTRUCTORS if name in own and own_function(own[name], name)]
        if written[:1] in (["__init__"], ["__new__"]):
            return self.function(own[written[0]], written[0], kind, bound=True)
        if isinstance(kind.__init__, FunctionType) and not hasattr(kind, "__signature__"):
            report = self.function(kind.__init__, "__init__", kind, bound=True)
        else:
            report = self.function(kind, "", kind)
        after = own_function(own[written[0]]) if written else None
        return {**report, "code": after and place(after), "generated": True}

    def members(self, kind: type, attributes: dict[str, tuple[type, Any]]) -> Iterator[Any]:
        hooks = _validators(kind)
        for name, (base, value) in attributes.items():
            if name in hooks:
                continue
            special = name.startswith("__") and name.endswith("__")
            wanted = name in getattr(kind, "__abstractmethods__", ())
            hidden = name.startswith("_") and not special and f"{names.symbol_of(kind)}.{name}" not in names.named
            mixed_in = base.__module__ in ("collections.abc", "collections") and is_a(value, FunctionType)
            if name in _CONSTRUCTORS or not wanted and (hidden or not (mixed_in or own_function(value, name))):
                continue
            if is_a(value, (staticmethod, classmethod)):
                role = "Static" if is_a(value, staticmethod) else "Class"
            elif callable(value) and not hasattr(value, "fget") or type(value).__name__.endswith("method"):
                role = "Method"
            else:
                role = "Property"
            common = {"name": name, "definer": names.symbol_of(base)}
            yield {**common, "role": role, "function": self.function(value, name, base, bound=role != "Static")}
            if is_a(value, property) and value.fset:
                yield {**common, "role": "Setter", "function": self.function(value.fset, name, base, bound=True)}

    def export(self, module: str, name: str, value: Any) -> Any:
        known = is_a(value, (type, FunctionType)) or own_function(value, name) and hasattr(value, "__qualname__")
        symbol = names.symbol_of(value) if known and names.is_importable(value) else f"{module}:{name}"
        report = {"name": name, "symbol": symbol}
        if is_a(value, type):
            self.push_family(value, 0)
            return {**report, "class": names.symbol_of(value)}
        if own_function(value, name) or is_a(value, FunctionType):
            return {**report, "function": self.function(value, name)}
        self.push(type(value), 1)
        call = next((vars(base)["__call__"] for base in type(value).__mro__ if "__call__" in vars(base)), None)
        function = self.function(call, "__call__", type(value), bound=True) if own_function(call) else None
        return {**report, "instance_of": names.symbol_of(type(value)), "function": function}


def _home(name: str, value: Any, module: str) -> str | None:
    """The module that defines a value, if it is the project's code or an instance of it."""
    if is_unready(value):
        return None
    if is_a(value, type):
        return value.__module__ if _file(value) else None
    function = own_function(value, name)
    if function and (is_a(value, (functools.partial, MethodType)) or "<" in function.__qualname__):
        homes = (module, function.__module__)
        return homes[vars(sys.modules.get(function.__module__, sys)).get(name) is value]
    if function:
        return function.__module__
    if _file(type(value)) and not is_a(value, (enum.Enum, ModuleType)):
        home = type(value).__module__
        return home if vars(sys.modules[home]).get(name) is value else module
    return None


def _exported(module: ModuleType, request: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    here, listed = module.__name__, vars(module).get("__all__")
    asked = {symbol.partition(".")[0] for symbol in request["symbols"]}
    seen: set[int] = set()
    # A thing with several names goes by its own.
    items = sorted(vars(module).items(), key=lambda item: item[0] not in asked and _name(item[1]) != item[0])
    for name, value in items:
        home = None if name.startswith("_") and name not in asked else _home(name, value, here)
        if home is None or id(value) in seen:
            continue
        if home != here and name not in asked:
            offered = name in listed if listed is not None else hasattr(module, "__path__")
            nearest = names.symbol_of(value).partition(":")[0] if _name(value) else home
            private = not names.is_public(f"{home}:")
            if not offered or home in request["siblings"] or private and nearest in request["siblings"]:
                continue
        seen.add(id(value))
        yield name, value
        for inner, nested in vars(value).items() if is_a(value, type) else ():
            if is_a(nested, type) and inner[0] != "_" and nested.__qualname__ == f"{name}.{inner}":
                yield nested.__qualname__, nested


def _name(value: Any) -> str | None:
    return value.__name__ if issubclass(type(value), (type, FunctionType)) else None


def handle(request: dict[str, Any]) -> Any:
    name = request["module"]
    module = importlib.import_module(name)
    # A module may put a proxy in its own place, to warn of old names.
    module = next((it for it in vars(module).values() if type(it) is ModuleType and it.__name__ == name), module)
    names.named.update([name, *(f"{name}:{symbol}" for symbol in request["symbols"])])
    reflection = Reflection(request["spelled"])
    with effects.unwatched():
        exports = [reflection.export(name, *item) for item in _exported(module, request)]
        makers, broken = [], []
        for props in request["props"]:
            try:
                functions = vars(importlib.import_module(props)).items()
            except Exception as error:
                broken.append((props, text(f"{type(error).__name__}: {error}")))
                continue
            makers += [reflection.export(props, *item) for item in functions if (_name(item[1]) or "")[:5] == "make_"]
        if user := django_site.user_model():
            reflection.push(user, 1)
        reflection.follow()
        models = rows.models()
    return {
        "file": vars(module).get("__file__"),
        "exports": exports,
        "makers": makers,
        "broken": broken,
        "classes": reflection.classes,
        "models": models,
        "reached": reflection.reached,
        "scopes": reflection.scopes,
    }

"""Annotations as plain data, in the serde form of `Type` in catalog/facts.rs."""

from __future__ import annotations

import ast
import builtins
import collections.abc
import re
import sys
import textwrap
import typing
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from . import names, tables
from .values import describe

DEEPEST, MOST_PARTS = 8, 200
ANY = {"of": "Any"}
_BOUNDS = ("ge", "gt", "le", "lt", "min_length", "max_length", "pattern", "multiple_of", "func")
_TRANSPARENT = ("Final", "ClassVar", "Required", "NotRequired", "ReadOnly")
_CHECKING = re.compile(r"^if [\w.]*(?:TYPE_CHECKING|MYPY|False)\b.*:.*\n((?:[ \t].*\n|\n)+)", re.MULTILINE)
_checking: dict[str, list[ast.stmt]] = {}


def is_a(value: object, kinds: Any) -> bool:
    """`isinstance` for the project's values: a lazy proxy that cannot make its object raises at the question."""
    try:
        return isinstance(value, kinds)
    except Exception:
        return False


def literal(value: object) -> Any:
    """The value as a case can spell it, if it can."""
    if type(value).__name__ == "FieldInfo" or is_a(value, Iterator):
        return None
    described = describe(value)
    return None if "'Object': {" in repr(described) else described


def text(value: object) -> str:
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def _guarded(module: str) -> list[ast.stmt]:
    """The statements that a module keeps for type checkers."""
    if module not in _checking:
        with open(sys.modules[module].__file__ or "", encoding="utf-8") as file:
            blocks = [ast.parse(textwrap.dedent(block)) for block in _CHECKING.findall(file.read())]
        kinds = (ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign, ast.ClassDef)
        _checking[module] = [node for block in blocks for node in ast.walk(block) if isinstance(node, kinds)]
    return _checking[module]


def _binds(statement: Any, name: str) -> bool:
    if isinstance(statement, (ast.Import, ast.ImportFrom)):
        return any((alias.asname or alias.name.partition(".")[0]) == name for alias in statement.names)
    targets = getattr(statement, "targets", None) or [getattr(statement, "target", None)]
    return getattr(statement, "name", None) == name or any(getattr(to, "id", None) == name for to in targets)


class Namespace(dict[str, Any]):
    """Where an annotation's names are looked up. One that cannot be found stands for anything."""

    def __init__(self, *homes: Any) -> None:
        super().__init__(__union__=typing.Union)
        self.modules = [home.__module__ for home in homes if getattr(home, "__module__", None) in sys.modules]
        for home in homes:
            self.update({variable.__name__: variable for variable in getattr(home, "__type_params__", ())})
        self.classes = [home for home in homes if isinstance(home, type)]

    def __missing__(self, name: str) -> Any:
        nested = [{kind.__name__: kind, **vars(kind)} for kind in self.classes]
        nested = [scope for scope in nested if isinstance(scope.get(name), type)]
        for scope in [*(vars(sys.modules[module]) for module in self.modules), *nested, vars(builtins)]:
            if name in scope:
                return scope[name]
        self[name] = getattr(typing, name, Any)
        for module in self.modules:
            # Type checkers may import what is not installed.
            with suppress(Exception):
                for statement in (statement for statement in _guarded(module) if _binds(statement, name)):
                    self.run(statement, module, name)
        return self[name]

    def run(self, statement: ast.stmt, module: str, name: str) -> None:
        if isinstance(statement, (ast.Assign, ast.AnnAssign)) and statement.value:
            self[name] = self.evaluate(ast.unparse(statement.value))
        else:
            scope = dict(vars(sys.modules[module]))
            exec(compile(ast.Module([statement], []), "<annotation>", "exec"), scope)  # noqa: S102
            self[name] = scope[name]

    def evaluate(self, source: str) -> Any:
        source = re.sub(r"\b(pd|pandas)\.Series\[[\w.]+\]", r"\1.Series", source)  # Only its stubs are generic.
        try:
            return eval(f"({source})", {}, self)
        except TypeError:
            tree = ast.fix_missing_locations(_Unions().visit(ast.parse(f"({source})", mode="eval")))
            return eval(compile(tree, "<annotation>", "eval"), {}, self)


class _Unions(ast.NodeTransformer):
    """`X | Y` is an error before 3.10, and wherever one side is quoted."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        sides = ast.Tuple([self.visit(node.left), self.visit(node.right)], ast.Load())
        return ast.Subscript(ast.Name("__union__", ast.Load()), sides, ast.Load())


def bounds(metadata: Any) -> dict[str, Any]:
    """What annotated-types, pydantic and msgspec ask of a value."""
    found: dict[str, Any] = {}
    for item in metadata:
        inner = getattr(item, "metadata", None)
        found.update(bounds(inner) if isinstance(inner, list) else {})
        for name in _BOUNDS:
            bound = getattr(item, name, None)
            if bound is not None:
                bound = getattr(bound, "pattern", bound)
                found[name] = describe(bound) if type(bound) in (int, float, str) else "Null"
    return found


class Reader:
    def __init__(self, namespace: Namespace, mention: Callable[[type], object]) -> None:
        self.namespace, self.mention = namespace, mention
        self.inside: list[Any] = []
        self.parts = 0

    def read(self, hint: Any) -> dict[str, Any]:
        # Types that refer to one another unfold without end.
        self.parts = self.parts + 1 if self.inside else 0
        if self.parts > MOST_PARTS or len(self.inside) > DEEPEST or any(hint is outer for outer in self.inside):
            return ANY
        namespace = self.namespace
        self.inside.append(hint)
        try:
            return self.convert(hint)
        except Exception:
            return ANY  # An annotation that cannot be read costs only itself.
        finally:
            self.inside.pop()
            self.namespace = namespace

    def convert(self, hint: Any) -> dict[str, Any]:
        kind, origin, arguments = type(hint).__name__, typing.get_origin(hint), typing.get_args(hint)
        special = getattr(origin or hint, "_name", None)
        if hint is None or hint is type(None):
            return {"of": "None"}
        if isinstance(hint, str) or kind == "ForwardRef":
            return self.read(self.namespace.evaluate(getattr(hint, "__forward_arg__", hint)))
        if hint is Any or hint is ...:
            return ANY if hint is Any else {"of": "..."}
        if hasattr(hint, "__metadata__"):
            return {**self.read(hint.__origin__), "bounds": bounds(hint.__metadata__)}
        if hasattr(hint, "__supertype__"):
            return {**self.read(hint.__supertype__), "alias": hint.__name__}
        if kind in ("InitVar", "TypeAliasType") or type(origin).__name__ == "TypeAliasType":
            return self.read(hint.type if kind == "InitVar" else (origin or hint).__value__)
        if kind == "TypeVar":
            return self.union(hint.__constraints__ or [hint.__bound__ or Any])
        if origin is typing.Union or kind == "UnionType":
            return self.union(arguments)
        if special == "Literal":
            return {"of": "Literal", "values": [describe(value) for value in arguments]}
        if special in _TRANSPARENT:
            return {**self.read(arguments[0]), "mark": special}
        if special in ("Self", "NoReturn", "Never", "LiteralString", "TypeGuard", "TypeIs"):
            return {"of": special}
        if origin is collections.abc.Callable and arguments:
            taken = arguments[0] if isinstance(arguments[0], list) else [...]
            arguments = (*taken, arguments[1])
        base = origin or hint
        if not isinstance(base, type):
            return ANY
        if issubclass(base, dict) and hasattr(base, "__total__"):
            return self.record(base)
        if not tables.is_theirs(base):
            self.mention(base)
        return {"of": names.symbol_of(base), "arguments": [self.read(argument) for argument in arguments]}

    def union(self, parts: Any) -> dict[str, Any]:
        return {"of": "Union", "arguments": [self.read(part) for part in parts]}

    def record(self, base: Any) -> dict[str, Any]:
        self.namespace = Namespace(base)
        fields = [(name, self.read(hint), name in base.__required_keys__) for name, hint in hints_of(base).items()]
        return {"of": "Record", "alias": base.__name__, "fields": fields}


def hints_of(kind: type) -> dict[str, Any]:
    try:
        return dict(getattr(kind, "__annotations__", {}))
    except NameError:
        return {}  # From 3.14, reading them evaluates them.

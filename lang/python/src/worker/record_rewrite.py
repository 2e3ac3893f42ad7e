"""Rewrites an example so that each call, operator and attribute goes through the recorder."""

from __future__ import annotations

import ast
import builtins
from typing import Any

RECORDER = "__recorder__"
_OPERATIONS = {
    "Add": "Add",
    "Sub": "Subtract",
    "Mult": "Multiply",
    "Div": "Divide",
    "FloorDiv": "FloorDivide",
    "Mod": "Remainder",
    "Pow": "Power",
    "BitAnd": "And",
    "BitOr": "Or",
    "BitXor": "Xor",
    "MatMult": "MatrixMultiply",
    "LShift": "ShiftLeft",
    "RShift": "ShiftRight",
    "Eq": "Equal",
    "NotEq": "Unequal",
    "Lt": "Less",
    "Gt": "Greater",
    "LtE": "LessOrEqual",
    "GtE": "GreaterOrEqual",
    "USub": "Negate",
    "UAdd": "Positive",
    "Invert": "Invert",
}
# These look at the frame that calls them.
_FRAME_BOUND = ("super", "locals", "globals", "vars", "dir", "eval", "exec", "namedtuple")
_LONGEST_LAMBDA = 70


def _through(method: str, *arguments: Any, keywords: Any = ()) -> ast.Call:
    function = ast.Attribute(ast.Name(RECORDER, ast.Load()), method, ast.Load())
    nodes = [argument if isinstance(argument, ast.AST) else ast.Constant(argument) for argument in arguments]
    return ast.Call(function, nodes, list(keywords))  # type: ignore[arg-type]


def _spelling(parameters: ast.arguments, body: ast.expr) -> str | None:
    """A short lambda's source, if it needs nothing but built-ins and a linter would pass it."""
    function = ast.Lambda(parameters, body)
    nodes = list(ast.walk(function))
    bound = {node.arg for node in nodes if isinstance(node, ast.arg)}
    bound |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    free = {node.id for node in nodes if isinstance(node, ast.Name)} - bound
    unfit = free - vars(builtins).keys() | free & {"print", "open", "input", "id"} | bound & {"l", "O", "I"}
    source = ast.unparse(function)
    annotated = any(isinstance(node, ast.arg) and node.annotation for node in nodes)
    return (
        None
        if unfit or annotated or len(source) > _LONGEST_LAMBDA or "yield" in source or "await" in source
        else source
    )


class Rewriter(ast.NodeTransformer):
    def visit_Call(self, node: ast.Call) -> Any:
        callee = node.func
        arguments = [self.visit(argument) for argument in node.args]
        keywords = [self.visit(keyword) for keyword in node.keywords]
        if isinstance(callee, ast.Attribute) and not callee.attr.startswith("__"):
            return _through("method", self.visit(callee.value), callee.attr, *arguments, keywords=keywords)
        if isinstance(callee, ast.Name) and callee.id in _FRAME_BOUND:
            return ast.Call(callee, arguments, keywords)
        return _through("call", self.visit(callee), *arguments, keywords=keywords)

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        if isinstance(node.ctx, ast.Load) and not node.attr.startswith("_"):
            return _through("read", self.visit(node.value), node.attr)
        return self.generic_visit(node)

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        if isinstance(node.ctx, ast.Load) and not isinstance(node.slice, ast.Tuple):
            return _through("operate", "Index", self.visit(node.value), self.visit(node.slice))
        return self.generic_visit(node)

    def visit_Slice(self, node: ast.Slice) -> Any:
        bounds = [bound and self.visit(bound) for bound in (node.lower, node.upper, node.step)]
        return _through("call", ast.Name("slice", ast.Load()), *bounds[: 3 if node.step else 2])

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        return _through("operate", _OPERATIONS[type(node.op).__name__], self.visit(node.left), self.visit(node.right))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not) or isinstance(node.operand, ast.Constant):
            return self.generic_visit(node)
        return _through("operate", _OPERATIONS[type(node.op).__name__], self.visit(node.operand))

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        kind = type(node.ops[0]).__name__ if len(node.ops) == 1 else ""
        if kind == "In":
            return _through("operate", "Contains", node.comparators[0], node.left)
        return _through("operate", _OPERATIONS[kind], node.left, node.comparators[0]) if kind in _OPERATIONS else node

    def visit_Assign(self, node: ast.Assign) -> Any:
        target = node.targets[0] if len(node.targets) == 1 else None
        if isinstance(target, ast.Attribute) and not target.attr.startswith("_"):
            return ast.Expr(_through("write", self.visit(target.value), target.attr, self.visit(node.value)))
        if isinstance(target, ast.Subscript):
            operands = map(self.visit, (target.value, target.slice, node.value))
            return ast.Expr(_through("operate", "SetIndex", *operands))
        return self.generic_visit(node)

    def visit_Delete(self, node: ast.Delete) -> Any:
        target = node.targets[0]
        if len(node.targets) == 1 and isinstance(target, ast.Subscript):
            return ast.Expr(_through("operate", "DeleteIndex", self.visit(target.value), self.visit(target.slice)))
        return node

    def visit_Assert(self, node: ast.Assert) -> Any:
        # Whether a test passes is not the point, and the calls after a failure are as real.
        return ast.Expr(self.visit(node.test))

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        return ast.Call(_through("spelled", _spelling(node.args, node.body)), [node], [])

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        last = node.body[-1]
        is_short = len(node.body) == 1 + (ast.get_docstring(node) is not None) and not node.decorator_list
        source = _spelling(node.args, last.value) if is_short and isinstance(last, ast.Return) and last.value else None
        if source:
            node.decorator_list = [_through("spelled", source)]
            return node
        return self.generic_visit(node)

    def visit_match_case(self, node: Any) -> Any:
        node.body = [self.visit(statement) for statement in node.body]
        return node

    def visit_arg(self, node: ast.arg) -> Any:
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.value = node.value and self.visit(node.value)
        return node

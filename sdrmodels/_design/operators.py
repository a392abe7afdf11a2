"""Compiles an expression so that its operators act on columns as R's do."""

import ast
import operator
from functools import lru_cache, reduce
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from .._core.spelling import composed
from .columns import Labels, label_of

# As Python's words, & and | bind more loosely than comparisons, which is how R reads them. The
# plus after % and // marks them as R's, which bind more tightly than * and /.
SPELLINGS = {
    "%in%": " in ",
    "%%": "%+",
    "%/%": "//+",
    "^": "**",
    "!": " not ",
    "&": " and ",
    "|": " or ",
}


def labels_as_series(labels: Labels) -> pd.Series:
    levels = pd.Index(list(map(composed, labels.levels)), tupleize_cols=False)
    values = pd.Categorical.from_codes(labels.codes, levels, ordered=labels.ordered)
    return pd.Series(values if labels.declared else np.asarray(values))


def _number(value: Any) -> Any:
    """Arithmetic counts True as 1, where numpy would add booleans with `or`."""
    dtype = getattr(value, "dtype", None)
    kind = getattr(dtype, "kind", None)
    if (kind == "O" and not isinstance(dtype, pd.CategoricalDtype)) or isinstance(value, str):
        raise TypeError("arithmetic needs numbers, not text")
    return value * 1.0 if kind in ("b", "i", "u") else value


def _truth(value: Any) -> Any:
    """pandas' nullable booleans have R's three-valued logic."""
    nullable = pd.api.types.is_extension_array_dtype(getattr(value, "dtype", None))
    return value.astype("boolean") if nullable else np.asarray(value, dtype=bool)


def _like(constant: Any, column: Any) -> Any:
    """As in R, 2 equals "2"."""
    if not isinstance(column, pd.Series) or not isinstance(constant, str | int | float):
        return constant
    kind = getattr(column.dtype, "categories", column).dtype.kind
    if kind in "fiu":
        return float(constant)
    return label_of(constant) if kind in "OU" else constant


def _operand(value: Any) -> Any:
    return labels_as_series(value) if isinstance(value, Labels) else value


def _compare(name: str, left: Any, right: Any) -> Any:
    left, right = _operand(left), _operand(right)
    if name in ("In", "NotIn"):
        left = pd.Series(left)
        found = left.isin([_like(one, left) for one in np.ravel(np.array(right, dtype=object))])
        return found if name == "In" else ~found
    compare = getattr(operator, {"NotEq": "ne", "LtE": "le", "GtE": "ge"}.get(name, name.lower()))
    result = compare(_like(left, right), _like(right, left))
    for side in (left, right):
        if isinstance(side, pd.Series) and side.hasnans:
            result = result.astype("boolean").mask(side.isna())
    return result


HELPERS: dict[str, Any] = {
    "_number": _number,
    "_compare": _compare,
    "_range": lambda first, last: np.arange(first, min(last, first + 10**6) + 1),
    "_Pow": np.float_power,
    "_And": lambda *values: reduce(operator.and_, map(_truth, values)),
    "_Or": lambda *values: reduce(operator.or_, map(_truth, values)),
    "_Not": lambda value: ~_truth(value),
}


class _Vectorize(ast.NodeTransformer):
    """Also routes each call through `_call`, with a number for its state and the names in it."""

    def __init__(self) -> None:
        self.sites = 0

    def visit(self, node: ast.AST) -> Any:
        node = self.generic_visit(_tightened(node))
        if isinstance(node, ast.Call):
            self.sites += 1
            names = {one.id for one in ast.walk(node) if isinstance(one, ast.Name)}
            head = ast.Constant(self.sites), ast.Constant(" ".join(names)), node.func
            return _helper("_call", *head, *node.args, keywords=node.keywords)
        if isinstance(node, ast.BinOp):
            node.left, node.right = _helper("_number", node.left), _helper("_number", node.right)
            return _helper("_Pow", node.left, node.right) if isinstance(node.op, ast.Pow) else node
        if isinstance(node, ast.BoolOp):
            return _helper("_" + type(node.op).__name__, *node.values)
        if isinstance(node, ast.UnaryOp):
            if isinstance(node.op, ast.Not | ast.Invert):
                return _helper("_Not", node.operand)
            node.operand = _helper("_number", node.operand)
        if isinstance(node, ast.Compare):
            pairs = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
            tests = []
            for op, left, right in pairs:
                tests.append(_helper("_compare", ast.Constant(type(op).__name__), left, right))
            return _helper("_And", *tests)
        return node


def _tightened(node: Any) -> Any:
    """Regroup a * b %% c, which Python has read from the left, as a * (b %% c)."""
    match node:
        case ast.BinOp(ast.BinOp() as left, ast.Mod() | ast.FloorDiv(), ast.UnaryOp(ast.UAdd())):
            # A bracket would lie between the starts of the two.
            bracketed = left.col_offset != node.col_offset
            left = _tightened(left)
            if isinstance(left.op, ast.Mult | ast.Div) and not bracketed:
                inner = ast.BinOp(left.right, node.op, node.right, col_offset=-1)
                return ast.BinOp(left.left, left.op, inner, col_offset=node.col_offset)
    return node


def _helper(name: str, *args: ast.expr, keywords: Any = ()) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), list(keywords))


@lru_cache(maxsize=1024)
def compiled(source: str) -> CodeType:
    tree = _Vectorize().visit(ast.parse(source, mode="eval"))
    for node in ast.walk(tree):
        vars(node).update(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
    code: CodeType = compile(tree, "<formula>", "eval")
    return code

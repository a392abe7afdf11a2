"""Compiles a translated expression: R's precedence, and a helper for each operator and call."""

import ast
from functools import lru_cache
from types import CodeType
from typing import Any

BUILTIN_SLOT = "_f"
# Marks R's m[, j], which counts from 1.
R_COLUMNS = "_columns"

# R binds these more tightly than * and /, and the colon most tightly. Each is spelled as a name
# between two of Python's @, and the products that Python then reads are grouped anew.
_TIERS = (
    {":": "Range"},
    {"%in%": "Among", "%%": "Mod", "%/%": "FloorDiv", "%*%": "MatMult"},
)
# As Python's words, & and | bind more loosely than comparisons, which is how R reads them.
SPELLINGS = {
    **{symbol: f" @{name}@ " for tier in _TIERS for symbol, name in tier.items()},
    **dict.fromkeys(("&", "&&"), " and "),
    **dict.fromkeys(("|", "||"), " or "),
    **{"^": "**", "\n": " "},
}
_TIER_OF = {name: rank for rank, tier in enumerate(_TIERS) for name in tier.values()}
_PRODUCTS = ast.Mult | ast.Div | ast.Mod | ast.FloorDiv | ast.MatMult


class _Vectorize(ast.NodeTransformer):
    def __init__(self) -> None:
        self.sites = 0

    def visit_Call(self, node: ast.Call) -> ast.expr:
        """Through `_call`, with a number for its state, its function and the names in it."""
        function = ast.unparse(node.func)
        names = " ".join({one.id for one in ast.walk(node) if isinstance(one, ast.Name)})
        self.generic_visit(node)
        self.sites += 1
        head = ast.Constant(self.sites), ast.Constant(function), ast.Constant(names), node.func
        return _helper("_call", *head, *node.args, keywords=node.keywords)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        if not isinstance(node.op, _PRODUCTS):
            return _binary(type(node.op).__name__, self.visit(node.left), self.visit(node.right))
        operands, operators = _factors(node)
        operands = list(map(self.visit, operands))
        for tier in range(len(_TIERS) + 1):
            while tier in (ranks := [rank for rank, _ in operators]):
                k = ranks.index(tier)
                operands[k : k + 2] = [_binary(operators.pop(k)[1], *operands[k : k + 2])]
        return operands[0]

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        return _helper("_" + type(node.op).__name__, self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return _helper("_" + type(node.op).__name__, *map(self.visit, node.values))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        pairs = zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
        tests = [_helper("_compare", ast.Constant(type(op).__name__), a, b) for op, a, b in pairs]
        return tests[0] if len(tests) == 1 else _helper("_And", *tests)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return ast.Attribute(_helper("_plain", self.visit(node.value)), node.attr, ast.Load())

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        callee = getattr(getattr(node.value, "func", None), "id", "")
        of_builtin = ast.Constant(callee.startswith(BUILTIN_SLOT))
        key = ast.Subscript(ast.Name("_key", ast.Load()), self.visit(node.slice), ast.Load())
        return _helper("_subscript", self.visit(node.value), key, of_builtin)


def _factors(node: ast.BinOp) -> tuple[list[ast.expr], list[tuple[int, str]]]:
    """A product's operands from the left, and between them each operator's tier and name."""
    operands: list[ast.expr] = []
    operators: list[tuple[int, str]] = []
    rest: ast.expr = node
    # A bracket would lie between the starts of the two.
    while (
        isinstance(rest, ast.BinOp)
        and isinstance(rest.op, _PRODUCTS)
        and rest.col_offset == node.col_offset
    ):
        if isinstance(rest.right, ast.Name) and rest.right.id in _TIER_OF:
            operators[-1] = _TIER_OF[rest.right.id], rest.right.id
        else:
            operands.append(rest.right)
            operators.append((len(_TIERS), type(rest.op).__name__))
        rest = rest.left
    return [rest, *operands[::-1]], operators[::-1]


def _binary(name: str, left: ast.expr, right: ast.expr) -> ast.expr:
    if name in ("Range", "Among"):
        return _helper("_" + name, left, right)
    return _helper("_arithmetic", ast.Constant(name), left, right)


def _helper(name: str, *args: ast.expr, keywords: Any = ()) -> ast.Call:
    return ast.Call(ast.Name(name, ast.Load()), list(args), list(keywords))


@lru_cache(maxsize=1024)
def compiled(source: str) -> CodeType:
    tree = _Vectorize().visit(ast.parse(source, mode="eval"))
    for node in ast.walk(tree):
        vars(node).update(lineno=1, col_offset=0, end_lineno=1, end_col_offset=0)
    code: CodeType = compile(tree, "<formula>", "eval")
    return code

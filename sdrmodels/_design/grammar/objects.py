"""The text of a formula that is given as a `formulaic.Formula`."""

import ast
import re

from formulaic import Formula, SimpleFormula
from formulaic.parser.types import Factor

from ..._core.errors import SDRError
from .tokens import Operand, tokens_of
from .variables import STRING, quoted

type FormulaLike = str | Formula


def formula_text(formula: FormulaLike) -> str:
    if isinstance(formula, str):
        return formula
    if not isinstance(formula, Formula):
        raise SDRError(
            "The formula must be text such as 'y ~ x1 + x2', or a formulaic.Formula, not "
            f"{type(formula).__name__}."
        )
    if isinstance(formula, SimpleFormula):
        return f"~ {_side(formula)}"
    sides = [getattr(formula, name, None) for name in ("lhs", "rhs")]
    if not all(isinstance(side, SimpleFormula) for side in sides):
        raise SDRError(
            "The Formula must have one part on each side of its tilde. For separate groups pass "
            "groups='name'."
        )
    return " ~ ".join(map(_side, sides))


def _side(terms: SimpleFormula) -> str:
    spelled = [":".join(map(_factor, term.factors)) for term in terms]
    return " + ".join(term for term in spelled if term != "1") or "1"


def _factor(factor: Factor) -> str:
    text: str = factor.expr
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        if "`" in text:
            raise SDRError(f"A Formula cannot name the column {text!r}: rename it, or use 'y ~ .'.")
        return quoted(text)
    if factor.eval_method is Factor.EvalMethod.LITERAL:
        return text
    _check_unchanged(text)
    # The braces of {a * b} are gone too.
    tokens = tokens_of(text)
    return text if len(tokens) == 1 and isinstance(tokens[0], Operand) else f"{{{text}}}"


def _check_unchanged(code: str) -> None:
    """A Formula drops the brackets that Python does not need, where R's precedence needs them.

    I((x + 1)^2) has become I(x + 1 ^ 2), and I((a & b) == 0) has become I(a & b == 0).
    """
    try:
        nodes = ast.walk(ast.parse(re.sub(STRING, "_", code), mode="eval"))
    except SyntaxError:
        raise SDRError(
            f"Cannot read {code[:200]} in the Formula. Pass the formula as text."
        ) from None
    for node in nodes:
        advice = None
        if isinstance(node, ast.BitXor):
            advice = "write ** for a power"
        elif isinstance(node, ast.Compare) and any(map(_is_logic, [node.left, *node.comparators])):
            advice = "put each comparison in brackets, as in (x > 0) & (z < 1)"
        if advice:
            raise SDRError(
                f"A formulaic.Formula has rewritten {code[:200]} by Python's rules, which differ "
                f"from R's for ^, & and |. Pass the formula as text, or {advice}."
            )


def _is_logic(node: ast.expr) -> bool:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.BitAnd | ast.BitOr)

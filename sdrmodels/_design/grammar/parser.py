"""From a formula's text to its responses and the tree of its predictors."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Any

from formulaic.parser.types import FormulaParser, Token

from ..._core.errors import SDRError
from ..._core.spelling import composed
from .algebra import Expansion, Resolver, check_interactions
from .tokens import Operand, checked, depths, masked, tokens_of, without_comments
from .variables import NAME, Terms, Variable, read_variable

_ARGUMENT_NAME = re.compile(rf"\s*{NAME}\s*=(?!=)")


class _Parser(FormulaParser):
    def get_tokens_from_formula(self, formula: str, *, context: Any) -> list[Token]:
        """Without `sanitize_tokens`, which would read I((x + 1)^2) as Python and drop a bracket."""
        return tokens_of(formula)


_PARSER = _Parser(Resolver())


@dataclass(frozen=True)
class Formula:
    responses: tuple[Variable, ...]
    tree: Any
    has_dot: bool

    def terms(self, dot: Callable[[], Terms]) -> tuple[Terms, list[Variable]]:
        """The terms in the order written, and the variables that were subtracted in vain."""
        return self._expand(dot) if self.has_dot else self._written_out

    @cached_property
    def _written_out(self) -> tuple[Terms, list[Variable]]:
        return self._expand(None)

    def _expand(self, dot: Callable[[], Terms] | None) -> tuple[Terms, list[Variable]]:
        expansion = Expansion(dot)
        terms = self.tree.to_terms(context={"expansion": expansion})
        check_interactions(terms)
        return terms, expansion.absent


@lru_cache(maxsize=64)
def parse(text: str, sides: int = 2) -> Formula:
    """Parse `y ~ terms`; or, with `sides=1`, terms with an optional leading tilde."""
    text = without_comments(composed(text))
    tokens = _PARSER.get_tokens_from_formula(text, context={})
    tilde = tokens.index("~") if "~" in tokens else -1
    responses: tuple[Variable, ...] = ()
    if sides == 2:
        if tilde < 1:
            raise SDRError(
                f"The formula needs a response and a tilde, as in 'y ~ x1 + x2': {text[:80]!r}."
            )
        responses = _responses(tokens[:tilde], text[: tokens[tilde].source_start].strip())
    right = checked(tokens[tilde + 1 :] if sides == 2 or tilde == 0 else tokens, text)
    return Formula(responses, _PARSER.get_ast_from_tokens(right, context={}), "." in right)


def _responses(tokens: list[Token], text: str) -> tuple[Variable, ...]:
    """Those of `y1 + y2` or `cbind(y1, y2)`. In brackets, a sum could be meant as arithmetic."""
    if tokens[::2] == ["(", ")"]:
        tokens = tokens[1:-1]
    operands, signs = tokens[::2], tokens[1::2]
    named = all(isinstance(one, Operand) and one.token[0] not in "'\"" for one in operands)
    if not named or signs != ["+"] * (len(operands) - 1):
        raise SDRError(
            f"Cannot read the response {text[:60]!r}. For arithmetic write I({text[:60]}); for "
            "several responses, cbind(y1, y2); for a name with spaces or symbols, `backticks`."
        )
    return tuple(dict.fromkeys(one for operand in operands for one in _unbound(operand)))


def _unbound(operand: Operand) -> Iterator[Variable]:
    """The arguments of cbind(...), or the operand itself."""
    text, mask = operand.token, masked(operand.token)
    call = re.match(r"cbind\s*\(", text)
    inside = list(depths(mask))
    if not call or inside.index(0, call.end() - 1) < len(text) - 1:
        yield operand.variable
        return
    commas = [k for k, depth in enumerate(inside) if depth == 1 and mask[k] == ","]
    for before, stop in pairwise([call.end() - 1, *commas, len(text) - 1]):
        # In cbind(name = y), the response keeps its own name.
        name = _ARGUMENT_NAME.match(mask, before + 1, stop)
        argument = text[name.end() if name else before + 1 : stop].strip()
        if not argument:
            raise SDRError(f"A response is missing in {text[:60]}.")
        yield read_variable(argument)

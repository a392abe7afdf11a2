"""A formula's tokens: formulaic's, with each variable as it was written.

formulaic's tokenizer counts the brackets inside quotes, and knows neither comments nor R's
`package::name`. It is given a mask of the same length, and the text is read back by position.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

from formulaic.errors import FormulaSyntaxError
from formulaic.parser.algos import tokenize
from formulaic.parser.types import Token

from ..._core.errors import SDRError
from .variables import COMMENT, NAME_CHARACTER, NUMBER, STRING, Terms, Variable, read_variable

MAX_DEPTH = 50
MAX_LENGTH = 2_000_000

_QUOTE_OR_COMMENT = re.compile(rf"({STRING})|{COMMENT}", re.DOTALL)
_WITHIN_A_NAME = re.compile(rf"(?<={NAME_CHARACTER})(::(?={NAME_CHARACTER})|\s+(?=[(\[]))")
_PERCENT = re.compile(r"(%in%)|%")
_WORD = re.compile(NAME_CHARACTER)
_BRACKET = re.compile(r"[()\[\]{}]")
# formulaic runs adjacent symbols into one token, but parts only a run of signs reliably.
_SYMBOL = re.compile(r"[+-](?:\s*[+-])*|\*\*|\S")
_BINARY = {"*", "/", ":", "in", "^", "**"}

_MISSING = "A term or a closing bracket is missing."
_ADVICE = {
    "|": "For rows that are correlated within id, as in (1 | id), pass cluster='id'. For "
    "directions within each of a few groups, pass groups='name'. For a logical or, write I(a | b).",
    "$": "Write the column's name alone, and pass its frame as data.",
    "`": "A backtick is not closed.",
    "'": "A column's name goes in `backticks`, and quotes come in pairs.",
    '"': "A column's name goes in `backticks`, and quotes come in pairs.",
    "~": "A formula has one tilde.",
    ")": "A term or an opening bracket is missing.",
    "": _MISSING,
}


class Operand(Token):
    """A variable or a number."""

    @property
    def is_number(self) -> bool:
        return bool(NUMBER.fullmatch(self.token))

    @property
    def variable(self) -> Variable:
        if self.is_number:
            raise SDRError(
                f"The number {self.token} cannot be a term. Put arithmetic inside I(), and a "
                f"column of that name in backticks: `{self.token}`."
            )
        return read_variable(self.token)

    def to_terms(self, *, context: Any = None) -> Terms:
        # The predictors are centred, so the intercept is no term.
        if self.token in ("0", "1"):
            return {}
        variable = self.variable
        return {variable: (variable,)}


class Order(Token):
    """The 2 of (a + b)^2."""

    def to_terms(self, *, context: Any = None) -> int:
        return int(self.token)


def without_comments(text: str) -> str:
    if "#" not in text:
        return text
    return _QUOTE_OR_COMMENT.sub(lambda match: match[1] or "", text).strip()


def masked(text: str) -> str:
    """With letters in place of what is quoted, and of the gaps in `splines::bs (x)`."""
    for pattern in (_QUOTE_OR_COMMENT, _WITHIN_A_NAME):
        text = pattern.sub(lambda match: "_" * len(match[0]), text)
    # formulaic takes any percent sign to open a quote.
    return _PERCENT.sub(lambda match: match[1] or "?", text)


def depths(brackets: Sequence[str]) -> Iterator[int]:
    return accumulate((one in "([{") - (one in ")]}") for one in brackets)


def tokens_of(text: str) -> list[Token]:
    """`text` has no comments."""
    if len(text) > MAX_LENGTH:
        raise SDRError(f"The formula is longer than {MAX_LENGTH:,} characters: use 'y ~ .'.")
    mask = masked(text)
    if unclosed := re.search("[`'\"]", mask):
        raise unexpected(text, unclosed.start(), unclosed[0])
    if max(depths(_BRACKET.findall(mask)), default=0) > MAX_DEPTH:
        raise SDRError(f"The formula nests brackets more than {MAX_DEPTH} deep.")
    try:
        found = list(tokenize(mask, word_chars=_WORD))
    except FormulaSyntaxError:
        raise unexpected(text, len(text), "") from None
    tokens: list[Token] = []
    for token in found:
        start, stop = token.source_start, token.source_end + 1
        if token.kind is Token.Kind.CONTEXT or (
            token.kind is Token.Kind.OPERATOR and token == "in"
        ):
            tokens.append(token)
        elif token.kind is Token.Kind.OPERATOR or token == ".":
            for match in _SYMBOL.finditer(mask, start, stop):
                symbol = "".join(text[match.start() : match.end()].split())
                tokens.append(Token(symbol, kind="operator", source_start=match.start()))
        else:
            # formulaic leaves out a closing brace, and ends a call before the next `.method`.
            stop += mask[start] == "{" and mask[stop : stop + 1] == "}"
            if mask[start] == "." and tokens and isinstance(tokens[-1], Operand):
                start = tokens.pop().source_start
            tokens.append(Operand(text[start:stop], kind=token.kind, source_start=start))
    return tokens


def checked(tokens: list[Token], text: str) -> list[Token]:
    """Operands and operators must take turns, which formulaic does not always insist on."""
    depth, operand_due, may_be_signed = 0, True, True
    for token in tokens:
        operand = isinstance(token, Operand) or token == "."
        sign = not operand and token.token[0] in "+-"
        if operand_due:
            fits = operand or token == "(" or (sign and may_be_signed)
        else:
            fits = not operand and (sign or token.token in _BINARY or (token == ")" and depth > 0))
        if not fits or token.token[0] in "'\"":
            raise unexpected(text, token.source_start, token.token)
        depth += (token == "(") - (token == ")")
        operand_due, may_be_signed = not (operand or token == ")"), token == "("
    if operand_due or depth:
        raise unexpected(text, len(text), "")
    return _with_orders(tokens)


def _with_orders(tokens: list[Token]) -> list[Token]:
    tokens = list(tokens)
    for k, (before, token) in enumerate(pairwise(tokens)):
        if token.token not in ("^", "**"):
            continue
        order = tokens[k + 2].token
        one_variable = isinstance(before, Operand | Order)
        if one_variable or not re.fullmatch("[1-9][0-9]{0,5}", order):
            raise not_a_crossing(before if one_variable else "x", order if order != "(" else 2)
        tokens[k + 2] = Order(order, kind="value")
    return tokens


def not_a_crossing(base: object, order: object) -> SDRError:
    return SDRError(
        f"In a formula, (a + b)^2 crosses terms. A power goes inside I(), as in I({base}^{order})."
    )


def unexpected(text: str, start: int, token: str) -> SDRError:
    advice = _ADVICE.get(
        token[:1] if token[:1] != "`" else token,
        "Put arithmetic inside I(), and a name with spaces or symbols in `backticks`.",
    )
    found = f"unexpected {token[:40]!r}" if token else "unexpected end"
    near = text[max(0, start - 30) : start + 30]
    return SDRError(f"Cannot read the formula: {found} in {near!r}. {advice}")

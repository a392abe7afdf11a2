"""From a formula's text to its responses and terms.

formulaic's parser reads what is inside a call as Python, takes quadratic time over long sums and
expands any power before its size can be checked, so the term algebra is here.
"""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations
from typing import Any, TypeAlias

from .._core.errors import SDRError
from .._core.spelling import composed

MAX_INTERACTIONS = 100_000
MAX_DEPTH = 50
MAX_LENGTH = 2_000_000

STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
NAME = r"""[^\s()\[\]{}`'"+\-*/^:~|&%,=<>!$@#;?\\]+"""
_TOKEN = re.compile(rf"\s*({STRING}|(?:{NAME}::)?{NAME}|\*\*|%in%|\S)", re.DOTALL)
_NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_BARE = re.compile(NAME)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@dataclass(frozen=True)
class Code:
    """An expression. Two are the same if they differ only in spacing and backticks."""

    key: tuple[str, ...]
    text: str = field(compare=False)

    def __str__(self) -> str:
        return self.text


# A variable is a column's name or an expression, and a term is a product of variables.
Variable: TypeAlias = str | Code
Product: TypeAlias = tuple[Variable, ...]
Terms: TypeAlias = dict[Hashable, Product]
Node: TypeAlias = Any


def key_of(product: Product) -> Hashable:
    return product[0] if len(product) == 1 else frozenset(product)


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    bare = _BARE.fullmatch(name) and not _NUMBER.fullmatch(name) and name != "."
    return name if bare else f"`{name}`"


@dataclass(frozen=True)
class Formula:
    responses: tuple[Variable, ...]
    predictors: Node


@lru_cache(maxsize=64)
def parse(text: str, sides: int = 2) -> Formula:
    """Parse `y ~ terms`; or, with `sides=1`, terms with an optional leading tilde."""
    parser = _Parser(composed(text))
    responses: tuple[Variable, ...] = ()
    if sides == 2:
        if "~" not in parser.tokens or parser.peek() == "~":
            raise SDRError(
                f"The formula needs a response and a tilde, as in 'y ~ x1 + x2': {text[:80]!r}."
            )
        responses = parser.responses()
    else:
        parser.accept("~")
    tree = parser.sum(0)
    if parser.peek():
        raise parser.unexpected()
    return Formula(responses, tree)


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_LENGTH:
            raise SDRError(f"The formula is longer than {MAX_LENGTH:,} characters: use 'y ~ .'.")
        matches = list(_TOKEN.finditer(text.rstrip()))
        self.text, self.at = text, 0
        self.tokens = [match[1] for match in matches] + ["", ""]
        self.spans = [match.span(1) for match in matches] + [(len(text), len(text))]

    def peek(self) -> str:
        return self.tokens[self.at]

    def accept(self, *tokens: str) -> str:
        token = self.peek()
        if token not in tokens:
            return ""
        self.at += 1
        return token

    def unexpected(self) -> SDRError:
        token, start = self.peek(), self.spans[self.at][0]
        advice = {
            "|": "For separate groups pass groups='name'; for a logical or, write I(a | b).",
            "$": "Write the column's name alone, and pass its frame as data.",
            "`": "A backtick is not closed.",
            "~": "A formula has one tilde.",
            "": "A term or a closing bracket is missing.",
        }.get(token, "Put arithmetic inside I(), and a name with spaces or symbols in `backticks`.")
        found = f"unexpected {token!r}" if token else "unexpected end"
        near = self.text[max(0, start - 30) : start + 30]
        return SDRError(f"Cannot read the formula: {found} in {near!r}. {advice}")

    def responses(self) -> tuple[Variable, ...]:
        found: list[Variable] = []
        while not found or self.accept("+"):
            if self.peek() == "cbind" and self.tokens[self.at + 1] == "(":
                self.at += 1
                for start, stop in self.brackets():
                    # In cbind(name = y), the response keeps its own name.
                    if self.tokens[start + 1] == "=" != self.tokens[start + 2]:
                        start += 2
                    found.append(self.variable(start, stop))
            elif isinstance(node := self.primary(0), str | Code):
                found.append(node)
            else:
                break
        if not found or not self.accept("~"):
            left = self.text.split("~")[0].strip()[:60]
            raise SDRError(
                f"Cannot read the response {left!r}. For arithmetic write I({left}); for several "
                "responses, cbind(y1, y2); for a name with spaces or symbols, `backticks`."
            )
        return tuple(dict.fromkeys(found))

    def sum(self, depth: int) -> Node:
        parts: list[Node] = []
        while not parts or self.peek() in ("+", "-"):
            negative = False
            while sign := self.accept("+", "-"):
                negative ^= sign == "-"
            parts.append((negative, self.chain(depth, ("*", "/"))))
        return parts[0][1] if len(parts) == 1 and not parts[0][0] else ("+", parts)

    def chain(self, depth: int, operators: tuple[str, ...]) -> Node:
        tighter = {"*": ("%in%",), "%in%": (":",)}.get(operators[0])
        parts, operator = [], operators[0]
        while operator:
            parts.append((operator, self.chain(depth, tighter) if tighter else self.power(depth)))
            operator = self.accept(*operators)
        return parts[0][1] if len(parts) == 1 else ("chain", parts)

    def power(self, depth: int) -> Node:
        base = self.primary(depth)
        if not self.accept("^", "**"):
            return base
        order = self.peek()
        if isinstance(base, str | Code) or not re.fullmatch("[1-9][0-9]{0,5}", order):
            name = base if isinstance(base, str | Code) else "x"
            raise SDRError(
                f"In a formula, (a + b)^2 crosses terms. For a power, write I({name}^{order})."
            )
        self.at += 1
        return ("^", base, int(order))

    def primary(self, depth: int) -> Node:
        start, token = self.at, self.peek()
        if self.accept("("):
            _check_depth(depth + 1)
            inner = self.sum(depth + 1)
            if not self.accept(")"):
                raise self.unexpected()
            return inner
        if self.accept("."):
            return (".",)
        if self.accept("0", "1"):
            return ("+", [])
        if _NUMBER.fullmatch(token):
            raise SDRError(
                f"The number {token} cannot be a term. Put arithmetic inside I(), and a column "
                f"of that name in backticks: `{token}`."
            )
        if token == "{":
            self.brackets()
        elif (len(token) > 1 and token[0] == "`") or _BARE.fullmatch(token.replace("::", "")):
            self.at += 1
        else:
            raise self.unexpected()
        while self.peek() in ("(", "[") or (len(self.peek()) > 1 and self.peek()[0] == "."):
            if self.peek() in _CLOSERS:
                self.brackets()
            else:
                self.at += 1
        return self.variable(start, self.at)

    def brackets(self) -> list[tuple[int, int]]:
        """Skip to the matching bracket, and give the token spans of the arguments."""
        waiting: list[str] = []
        commas = [self.at]
        while waiting or self.at == commas[0]:
            token = self.peek()
            if token in _CLOSERS:
                waiting.append(_CLOSERS[token])
                _check_depth(len(waiting))
            elif token == waiting[-1]:
                waiting.pop()
            elif token in ("", "`", *_CLOSERS.values()):
                raise self.unexpected()
            elif token == "," and len(waiting) == 1:
                commas.append(self.at)
            self.at += 1
        return [(a + 1, b) for a, b in zip(commas, [*commas[1:], self.at - 1], strict=True)]

    def variable(self, start: int, stop: int) -> Variable:
        key = tuple(t[1:-1] if t[0] == "`" else t for t in self.tokens[start:stop])
        if not key:
            raise self.unexpected()
        if len(key) == 1:
            return key[0]
        if key[:2] == ("Q", "(") and len(key) == 4:
            return key[2][1:-1]
        text = self.text[self.spans[start][0] : self.spans[stop - 1][1]]
        return Code(key, re.sub(r"\s*\n\s*", " ", text))


def _check_depth(depth: int) -> None:
    if depth > MAX_DEPTH:
        raise SDRError(f"The formula nests brackets more than {MAX_DEPTH} deep.")


def expand(node: Node, dot: Callable[[], Terms], removed: Callable[[Variable], object]) -> Terms:
    """The terms, in the order written. `removed` hears of each variable that is subtracted."""
    if not isinstance(node, tuple):
        return {node: (node,)}
    if node[0] == ".":
        return dict(dot())
    terms: Terms = {}
    if node[0] == "+":
        for negative, part in node[1]:
            found = expand(part, dot, removed)
            for key, product in found.items():
                if not negative:
                    terms.setdefault(key, product)
                elif terms.pop(key, None) is None:
                    for variable in product:
                        removed(variable)
            if len(found) > 1000:
                _check_size(sum(len(product) > 1 for product in terms.values()))
        return terms
    if node[0] == "^":
        base = list(expand(node[1], dot, removed).values())
        orders, size = range(1, min(node[2], len(base)) + 1), 0
        for k in orders[1:]:
            _check_size(size := size + math.comb(len(base), k))
        return _collect(sum(some, ()) for k in orders for some in combinations(base, k))
    for position, (operator, part) in enumerate(node[1]):
        found = expand(part, dot, removed)
        terms = _combine(operator, terms, found) if position else found
    return terms


def _combine(operator: str, left: Terms, right: Terms) -> Terms:
    first: Sequence[Product] = list(left.values())
    second: Sequence[Product] = list(right.values())
    if operator == "/":
        first = [tuple(v for product in first for v in product)]
    elif operator == "%in%":
        second = [tuple(v for product in second for v in product)]
    _check_size(len(first) * len(second) + sum(len(product) > 1 for product in first))
    crossed = _collect(a + b for a in first or [()] for b in second or [()] if a or b)
    return {"*": left | right, "/": left}.get(operator, {}) | crossed


def _collect(products: Iterable[Product]) -> Terms:
    terms: Terms = {}
    for product in products:
        distinct = tuple(dict.fromkeys(product))
        if len(distinct) > MAX_DEPTH:
            raise SDRError(f"An interaction has more than {MAX_DEPTH} variables.")
        terms.setdefault(key_of(distinct), distinct)
    return terms


def _check_size(interactions: int) -> None:
    if interactions > MAX_INTERACTIONS:
        raise SDRError(
            f"The formula expands to more than {MAX_INTERACTIONS:,} interaction terms, which is "
            "the limit. Cross fewer variables, or to a lower order."
        )

"""What a formula is made of: variables, their products, and how they are spelled."""

import re
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

STRING = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"""
COMMENT = r"\#[^\n]*"
# Anything but punctuation, since Python's \w leaves out the vowels of Devanagari.
NAME_CHARACTER = r"""[^\s()\[\]{}`'"+\-*/^:~|&%,=<>!$@\#;?\\]"""
NAME = NAME_CHARACTER + "+"
NUMBER = re.compile(r"[0-9]+\.?[0-9]*|\.[0-9]+")
_BARE = re.compile(NAME)
_PIECE = re.compile(rf"{STRING}|{NAME}|\S", re.DOTALL)


@dataclass(frozen=True)
class Code:
    """An expression. Two are the same if they differ only in spacing and the style of quotes."""

    key: tuple[str, ...]
    text: str = field(compare=False)

    def __str__(self) -> str:
        return self.text


# A variable is a column's name or an expression, and a term is a product of variables.
type Variable = str | Code
type Product = tuple[Variable, ...]
type Terms = dict[Hashable, Product]


def key_of(product: Product) -> Hashable:
    """The same for a:b and b:a."""
    return product[0] if len(product) == 1 else frozenset(product)


def collected(products: Iterable[Product]) -> Terms:
    """Each term once, as it was first written."""
    terms: Terms = {}
    for product in products:
        terms.setdefault(key_of(product), product)
    return terms


def read_variable(text: str) -> Variable:
    if _BARE.fullmatch(text):
        return text
    key = tuple(map(_unquoted, _PIECE.findall(text)))
    if len(key) == 1:
        return key[0]
    if key[:2] == ("Q", "(") and len(key) == 4 and key[2][0] == "'":
        return key[2][1:-1]
    return Code(key, re.sub(r"\s*\n\s*", " ", text))


def _unquoted(piece: str) -> str:
    return {"`": piece[1:-1], '"': f"'{piece[1:-1]}'"}.get(piece[0], piece)


def quoted(name: str) -> str:
    """A column's name as a formula must spell it."""
    bare = _BARE.fullmatch(name) and not NUMBER.fullmatch(name) and name != "."
    return name if bare else f"`{name}`"


def spelled(product: Product) -> str:
    """A term as a formula must spell it."""
    return ":".join(quoted(one) if isinstance(one, str) else str(one) for one in product)

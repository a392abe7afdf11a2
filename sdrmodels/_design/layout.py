"""The terms' columns: which a factor gets in an interaction, and what they are called."""

import math
from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from itertools import product as all_choices
from typing import NamedTuple

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.spelling import composed
from .columns import MatrixColumn
from .encoding import Coding, Factor
from .grammar.variables import Product, Variable, key_of, quoted

MAX_COLUMNS = 1_000_000


class Term(NamedTuple):
    label: str
    product: Product
    width: int = 1
    # For each variable, whether a factor gets a column for every level.
    full: tuple[bool, ...] = (False,)
    smallest_level: float = math.inf
    # Which of the products of the variables' columns it has, if not all.
    kept: Array | None = None
    # The terms that hold a part of what it would span alone, as x:f holds the x of x:g.
    leans_on: frozenset[Hashable] = frozenset()


def lay_out_terms(
    products: Sequence[Product],
    codings: Mapping[Variable, Coding],
    matrices: Mapping[Variable, MatrixColumn],
) -> tuple[list[Term], list[str]]:
    """The terms and their columns' names.

    A term spans its product and every margin of it over its factors: x:f spans x too. Taken by
    degree and then as written, each gets the columns that the constant and the terms before it do
    not span. So, as in R, a factor gets contrasts if the term without it is spanned already.
    """
    # Each margin that is spanned, and the term that first spanned it.
    spanned: dict[Hashable, Hashable] = {key_of(()): None}
    terms = [Term(str(product[0]), product) for product in products]
    special = codings.keys() | matrices.keys()
    others = [k for k, one in enumerate(products) if len(one) > 1 or one[0] in special]
    if not others:
        return _distinguished(terms, [term.label for term in terms])
    spanned |= {one[0]: one[0] for one in products if len(one) == 1 and one[0] not in special}
    names, room = [[term.label] for term in terms], MAX_COLUMNS - len(terms) + len(others)
    for k in sorted(others, key=lambda k: len(products[k])):
        terms[k], names[k] = _lay_out(products[k], codings, matrices, spanned, room)
        room -= terms[k].width
    return _distinguished(terms, with_own_labels(list(zip(products, names, strict=True)), matrices))


def _lay_out(
    product: Product,
    codings: Mapping[Variable, Coding],
    matrices: Mapping[Variable, MatrixColumn],
    spanned: dict[Hashable, Hashable],
    room: int,
) -> tuple[Term, list[str]]:
    def margin(without: Sequence[Variable]) -> Hashable:
        return key_of(tuple(one for one in product if one not in without))

    label, key = ":".join(map(str, product)), key_of(product)
    full = tuple(one in codings and margin([one]) not in spanned for one in product)
    parts = [
        [f"{one}{end}" for end in codings[one].suffixes(every)]
        if one in codings
        else column_names(one, matrices)
        for one, every in zip(product, full, strict=True)
    ]
    width = math.prod(map(len, parts))
    if width > room:
        raise SDRError(
            f"The term {label} has {width:,} columns, which takes the design past the limit "
            f"of {MAX_COLUMNS:,}. Cross fewer factors, or merge their levels."
        )
    holders = {
        spanned[margin([one])] for one in product if one in codings and margin([one]) in spanned
    }
    # The cells in which just these factors are at their first level stand for the margin over them.
    every_level = [j for j, every in enumerate(full) if every and len(parts[j]) > 1]
    keep = None
    for firsts in all_choices((False, True), repeat=len(every_level)):
        at_first = dict(zip(every_level, firsts, strict=True))
        over = margin([product[j] for j in every_level if at_first[j]])
        if over in spanned and any(firsts):
            holders.add(spanned[over])
            keep = np.ones(list(map(len, parts)), bool) if keep is None else keep
            cells = {j: 0 if first else slice(1, None) for j, first in at_first.items()}
            keep[tuple(cells.get(j, slice(None)) for j in range(len(product)))] = False
        spanned.setdefault(over, key)
    columns = [":".join(names[::-1]) for names in all_choices(*parts[::-1])]
    kept = None if keep is None else np.flatnonzero(keep.ravel(order="F"))
    columns = columns if kept is None else [columns[j] for j in kept]
    sizes = [coding.smallest for one in product if isinstance(coding := codings.get(one), Factor)]
    smallest = min(sizes, default=math.inf)
    return Term(label, product, len(columns), full, smallest, kept, frozenset(holders)), columns


def column_names(variable: Variable, matrices: Mapping[Variable, MatrixColumn]) -> list[str]:
    """x, or NIR[900], NIR[902], ...; without labels, NIR[1], NIR[2], ..."""
    if variable not in matrices:
        return [str(variable)]
    matrix = matrices[variable]
    return [
        composed(f"{variable}[{one}]") for one in matrix.labels or range(1, matrix.shape[1] + 1)
    ]


def with_own_labels(
    named: Sequence[tuple[Product, list[str]]], matrices: Mapping[Variable, MatrixColumn]
) -> list[str]:
    """All the names. A matrix of the data has its columns' labels alone, unless they clash."""
    own = {
        k: [composed(str(label)) for label in labels]
        for k, ((first, *others), _) in enumerate(named)
        if isinstance(first, str) and not others and first in matrices
        if (labels := matrices[first].labels)
    }
    if own:
        uses = Counter(name for k, (_, names) in enumerate(named) for name in own.get(k, names))
        own = {k: names for k, names in own.items() if all(uses[name] == 1 for name in names)}
    return [name for k, (_, names) in enumerate(named) for name in own.get(k, names)]


def _distinguished(terms: list[Term], columns: list[str]) -> tuple[list[Term], list[str]]:
    """Put backticks on a column whose name, such as 'log(x)', is also another term's label."""
    if len(set(columns)) == len(columns) and len({term.label for term in terms}) == len(terms):
        return terms, columns
    start = 0
    for k, term in enumerate(terms):
        if term.product == (term.label,) and term.width == 1 and columns[start] == term.label:
            terms[k] = term._replace(label=quoted(term.label))
            columns[start] = quoted(term.label)
        start += term.width
    return terms, columns

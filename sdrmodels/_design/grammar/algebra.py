"""The operators on terms. `*`, `/` and `:` are formulaic's, behind a guard on their size.

Sets of terms pass between operators as plain tuples, and become formulaic's `Term` only to be
crossed. That keeps `y ~ .` quick for a spectrum's thousands of columns.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, combinations
from typing import Any

from formulaic.parser import DefaultOperatorResolver
from formulaic.parser.types import Factor, Operator, OrderedSet, Term

from ..._core.errors import SDRError
from .tokens import MAX_DEPTH, not_a_crossing
from .variables import Product, Terms, Variable, collected, spelled

MAX_INTERACTIONS = 100_000
# Products that are formed on the way, and then crossed again or subtracted, cost time too.
_MAX_FORMED = 5 * MAX_INTERACTIONS
# R binds %in% between `:` and `*`. formulaic binds it like `*`.
_NESTING_PRECEDENCE = 250


@dataclass
class Expansion:
    """One evaluation of a formula's tree. Each method may change the terms that it is given."""

    # The terms of the dot, if the formula has one.
    everything: Callable[[], Terms] | None = None
    # The variables of terms that were subtracted without being there, as a misspelt one is.
    absent: list[Variable] = field(default_factory=list)
    _formed: int = 0
    _factors: dict[Variable, Factor] = field(default_factory=dict)

    def dot(self) -> Terms:
        assert self.everything is not None
        return self.everything()

    def plus(self, left: Terms, right: Terms | None = None) -> Terms:
        """In place, since formulaic's copy makes a long sum take quadratic time."""
        for key, product in (right or {}).items():
            left.setdefault(key, product)
        return left

    def minus(self, *operands: Terms) -> Terms:
        left, right = operands if len(operands) == 2 else ({}, *operands)
        for key, product in right.items():
            if left.pop(key, None) is None:
                self.absent += product
        return left

    def power(self, base: Terms, order: int) -> Terms:
        """The terms, then their pairs, and so on. formulaic would form all n^k products."""
        if len(base) < 2 and self.everything is None:
            # R reads x^2, (x + 1)^2 and (x - z)^2 all as x.
            raise not_a_crossing(spelled(next(iter(base.values()), ("x",))), order)
        orders = range(1, min(order, len(base)) + 1)
        count = 0
        for k in orders[1:]:
            check_size(count := count + math.comb(len(base), k))
        self._spend(count)
        return collected(_joined(some) for k in orders for some in combinations(base.values(), k))

    def nested(self, inner: Terms, outer: Terms) -> Terms:
        """a %in% (b + c) is a:b:c. formulaic would add the outer terms."""
        self._spend(len(inner))
        within = _joined(outer.values())
        return collected(_joined((product, within)) for product in inner.values())

    def crossed(self, left: Terms, right: Terms, *, operator: Operator) -> Terms:
        if operator.symbol == "/" and not left:
            # R reads 1/x as no term, and formulaic as x. Neither is what was meant.
            raise SDRError(
                "In a formula, / nests terms, and needs one on its left. For arithmetic write I(), "
                "as in I(1 / x)."
            )
        if not left or not right:
            return left or right
        formed = len(right) * (1 if operator.symbol == "/" else len(left))
        kept = 0 if operator.symbol == ":" else sum(len(one) > 1 for one in left.values())
        check_size(formed + kept)
        self._spend(formed)
        found = operator.to_terms(self._as_terms(left), self._as_terms(right))
        products = ([factor.metadata["variable"] for factor in term.factors] for term in found)
        return collected(_joined([product]) for product in products)

    def _as_terms(self, terms: Terms) -> OrderedSet:
        return OrderedSet(Term(map(self._factor, product)) for product in terms.values())

    def _factor(self, variable: Variable) -> Factor:
        """Factors compare by their text, which would make the column `log(x)` and the call one."""
        if variable not in self._factors:
            tag = str(len(self._factors))
            self._factors[variable] = Factor(tag, metadata={"variable": variable})
        return self._factors[variable]

    def _spend(self, products: int) -> None:
        check_size(products)
        self._formed += products
        check_size(self._formed, _MAX_FORMED)


def _joined(products: Iterable[Iterable[Variable]]) -> Product:
    product = tuple(dict.fromkeys(chain.from_iterable(products)))
    if len(product) > MAX_DEPTH:
        raise SDRError(f"An interaction has more than {MAX_DEPTH} variables.")
    return product


def check_interactions(terms: Terms) -> None:
    if len(terms) > MAX_INTERACTIONS:
        check_size(sum(len(product) > 1 for product in terms.values()))


def check_size(interactions: int, most: int = MAX_INTERACTIONS) -> None:
    if interactions > most:
        raise SDRError(
            f"The formula expands to more than {MAX_INTERACTIONS:,} interaction terms, which is "
            "the limit. Cross fewer variables, or to a lower order."
        )


class _Step(Operator):
    """An operator with the syntax of one of formulaic's, which acts on the `Expansion`."""

    def __init__(self, syntax: Operator, act: Callable[..., Terms]) -> None:
        super().__init__(
            syntax.symbol,
            arity=syntax.arity,
            precedence=_NESTING_PRECEDENCE if syntax.symbol == "in" else syntax.precedence,
            associativity=syntax.associativity,
            fixity=syntax.fixity,
            structural=True,
        )
        self.act = act

    def to_terms(self, *operands: Any, context: Any = None) -> Terms:
        return self.act(context["expansion"], *operands)


_OURS: dict[str, Callable[..., Terms]] = {
    "+": Expansion.plus,
    "-": Expansion.minus,
    "^": Expansion.power,
    "**": Expansion.power,
    "in": Expansion.nested,
    ".": Expansion.dot,
}


class Resolver(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        return [
            _Step(one, _OURS.get(one.symbol) or partial(Expansion.crossed, operator=one))
            for one in super().operators
            if one.symbol not in ("~", "|")
        ]

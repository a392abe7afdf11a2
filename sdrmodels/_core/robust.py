"""Null laws from the rows' influences g on a tested block.

With O = sum g g'/n and d = |g|^2/n, the law is chi-squares weighted by O's eigenvalues. The
traces of O's powers are estimated without the terms that pair a row with itself, which would
bias them upward. No function here holds g for all the rows of a long sample.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .chisq import QuadraticForm
from .errors import SDRError
from .matrix import Array
from .moments import squared_norms
from .sample import Block, MemorySample, Sample

MAX_WIDTH = 6000
_MAX_CELLS = 3 * 10**8

Cumulants = tuple[float, float, float]


@dataclass(frozen=True)
class OuterSums:
    """Over rows: the sums of g g', of |g|^2 g g' and of |g|^6."""

    outer: Array
    weighted: Array
    sixth: float

    @classmethod
    def of(cls, g: Array) -> "OuterSums":
        norms = squared_norms(g)
        stretched = g * np.sqrt(norms)[:, None]
        return cls(g.T @ g, stretched.T @ stretched, float(norms @ norms**2))

    def __add__(self, other: "OuterSums") -> "OuterSums":
        return OuterSums(
            self.outer + other.outer, self.weighted + other.weighted, self.sixth + other.sixth
        )

    def cumulants(self, n: int) -> Cumulants:
        o = self.outer
        traces = o.trace(), np.vdot(o, o), np.vdot(o @ o.T, o)
        mixed = np.vdot(o, self.weighted)
        return off_diagonal(n, traces, self.weighted.trace(), mixed, self.sixth)


def off_diagonal(n: int, traces: Sequence[Any], fourth: Any, mixed: Any, sixth: float) -> Cumulants:
    return traces[0] / n, (traces[1] - fourth) / n**2, (traces[2] - 3 * mixed + 2 * sixth) / n**3


def from_gram(gram: Array) -> Cumulants:
    gram = gram / len(gram)
    s1 = gram.trace()
    np.fill_diagonal(gram, 0)
    return s1, float(np.vdot(gram, gram)), float(np.vdot(gram @ gram.T, gram))


def check_width(width: int, n: int, copies: int = 1) -> None:
    by_columns = width <= MAX_WIDTH and copies * width**2 <= _MAX_CELLS
    if not by_columns and (n > MAX_WIDTH or n * width > _MAX_CELLS):
        raise SDRError(
            f"The robust test would need the covariance of {width:,} moments, above the limit of "
            f"{MAX_WIDTH:,}. Use fewer predictors, or give dimension= and test with "
            "method='classical' or 'permutation'."
        )


def dense_cumulants(
    influences: Sequence[tuple[Sample, Callable[[Block], Array]]], width: int, work: int = 0
) -> Cumulants:
    """Cumulants where each of some disjoint samples has a function that gives its rows' g.

    `work` is how many numbers that makes for a row on the way, if more than g's `width`.
    """
    work = max(work, width)
    n = sum(sample.n for sample, _ in influences)
    local = [(s, g) for s, g in influences if isinstance(s, MemorySample)]
    check_width(width, n if local else MAX_WIDTH + 1)
    if local and (n < width or width > MAX_WIDTH):
        rows = np.vstack([block.weigh(g(block)) for s, g in local for block in s.blocks(work)])
        return from_gram(rows @ rows.T)

    def total(sample: Sample, g: Callable[[Block], Array]) -> OuterSums:
        return sample.reduce(lambda block: OuterSums.of(block.weigh(g(block))), work)

    sums = [total(*pair) for pair in influences]
    return sum(sums[1:], sums[0]).cumulants(n)


def batched_cumulants(
    sample: Sample, influences: Callable[[Block, list[int]], Iterable[Array]], widths: list[int]
) -> list[Cumulants]:
    """Cumulants for many cases, the narrow ones in one pass. `influences` yields their g."""

    def alone(case: int) -> Cumulants:
        def g(block: Block) -> Array:
            return next(iter(influences(block, [case])))

        return dense_cumulants([(sample, g)], widths[case])

    narrow = [k for k, width in enumerate(widths) if width**2 * len(widths) <= 10**7]
    found = {}
    if narrow:
        sums = sample.reduce(
            lambda block: [OuterSums.of(block.weigh(g)) for g in influences(block, narrow)],
            max(widths[k] for k in narrow),
        )
        found = {k: one.cumulants(sample.n) for k, one in zip(narrow, sums, strict=True)}
    return [found.get(case) or alone(case) for case in range(len(widths))]


def quadratic_form(
    block: Array, n: int, cumulants: Cumulants, df: float | None = None
) -> QuadraticForm:
    """n times the squared size of a tested block, with its null law."""
    statistic = n * float(np.vdot(block, block))
    return QuadraticForm(statistic, block.size if df is None else df, *cumulants)

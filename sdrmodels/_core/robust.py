"""Null laws from the rows' influences g on a tested block.

With O = sum g g'/n and d = |g|^2/n, the law is chi-squares weighted by O's eigenvalues. The
traces of O's powers are estimated without the terms that pair a row with itself, which would
bias them upward. No function here holds g for all the rows of a long sample.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .chisq import QuadraticForm
from .matrix import Array
from .moments import squared_norms
from .progress import progress
from .sample import Block, Sample
from .sketch import Probed, probed, sketched_traces
from .subspace import off

# The traces are exact while the rows or the influences' entries are no more than this, and the
# sums hold no more than so many numbers. Beyond, a sketch is both quicker and smaller.
EXACT_SIZE = 1000
EXACT_CELLS = 10**7

Cumulants = tuple[float, float, float]


class Influence(NamedTuple):
    """A sample, and the function that gives its rows' g, which has `width` entries."""

    sample: Sample
    g: Callable[[Block], Array]
    width: int


@dataclass(frozen=True)
class OuterSums:
    """Over rows: the sums of g g', of |g|^2 g g' and of |g|^6."""

    outer: Array
    weighted: Array
    sixth: float

    @classmethod
    def of(cls, g: Array, norms: Array | None = None) -> "OuterSums":
        norms = squared_norms(g) if norms is None else norms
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
    return per_row(n, (traces[0], traces[1] - fourth, traces[2] - 3 * mixed + 2 * sixth))


def per_row(n: int, traces: Sequence[float]) -> Cumulants:
    return traces[0] / n, traces[1] / n**2, traces[2] / n**3


def from_gram(gram: Array) -> Cumulants:
    gram = gram / len(gram)
    s1 = gram.trace()
    np.fill_diagonal(gram, 0)
    return s1, float(np.vdot(gram, gram)), float(np.vdot(gram @ gram.T, gram))


def fits_by_rows(n: int, width: int) -> bool:
    return n <= EXACT_SIZE and n * width <= 3 * EXACT_CELLS


def dense_cumulants(
    sample: Sample, g: Callable[[Block], Array], width: int, work: int = 0
) -> Cumulants:
    """`work` is how many numbers g makes for a row on the way, if more than its `width`."""
    n, work = sample.n, max(work, width)
    if n < width and fits_by_rows(n, width):
        rows = sample.collect(lambda block: block.weigh(g(block)), work)
        return from_gram(rows @ rows.T)
    if width <= EXACT_SIZE:
        return sample.reduce(lambda block: OuterSums.of(block.weigh(g(block))), work).cumulants(n)
    apply = partial(_probed, Influence(sample, g, work), np.empty((width, 0)))
    return per_row(n, sketched_traces(apply, width))


def grouped_cumulants(groups: Sequence[Influence], removed: Array) -> Cumulants:
    """Each group's g fills its own entries of a long vector, taken off the orthonormal `removed`.

    So O is PDP, with D block diagonal and P = I - QQ'. Expanding P leaves traces of one group's
    block at a time, and of the small matrices Q'DQ, Q'DDQ and Q'WQ, where W sums |Pg|^2 g g'.
    """
    n, stops = sum(one.sample.n for one in groups), np.cumsum([one.width for one in groups])[:-1]
    shares = np.split(removed, stops)

    def apply(probes: Array) -> Probed:
        own = np.split(off(removed, probes), stops)
        outer, weighted, sixth, trace = zip(*map(_probed, groups, shares, own), strict=True)
        stacked = [off(removed, np.vstack(one)) for one in (outer, weighted)]
        return Probed(stacked[0], stacked[1], sum(sixth), sum(trace))

    if max(one.width for one in groups) > EXACT_SIZE:
        return per_row(n, sketched_traces(apply, len(removed)))
    total, small = np.zeros(6), np.zeros((3, removed.shape[1], removed.shape[1]))
    for group, q in progress(zip(groups, shares, strict=True), len(groups), "groups"):
        sums = group.sample.reduce(partial(_projected_sums, group.g, q), group.width)
        d, w = sums.outer, sums.weighted
        dq, wq = d @ q, w @ q
        small += q.T @ dq, dq.T @ dq, q.T @ wq
        cubes = np.vdot(d @ d.T, d) - 3 * np.vdot(dq, d @ dq)
        mixed = np.vdot(d, w) - 2 * np.vdot(dq, wq)
        total += np.array([d.trace(), np.vdot(d, d), cubes, w.trace(), mixed, sums.sixth])
    (first, second, third, fourth, mixed, sixth), (qdq, qddq, qwq) = total, small
    traces = (
        first - qdq.trace(),
        second - 2 * qddq.trace() + np.vdot(qdq, qdq),
        third + 3 * np.vdot(qdq, qddq) - np.vdot(qdq @ qdq, qdq),
    )
    return off_diagonal(n, traces, fourth - qwq.trace(), mixed + np.vdot(qdq, qwq), sixth)


def _norms_off(removed: Array, g: Array) -> Array:
    return np.maximum(squared_norms(g) - squared_norms(g @ removed), 0)


def _projected_sums(influence: Callable[[Block], Array], removed: Array, block: Block) -> OuterSums:
    g = block.weigh(influence(block))
    return OuterSums.of(g, _norms_off(removed, g))


def _probed(influence: Influence, removed: Array, probes: Array) -> Probed:
    sample, of_rows, width = influence

    def summarize(block: Block) -> Probed:
        g = block.weigh(of_rows(block))
        return probed(g, probes, _norms_off(removed, g))

    return sample.reduce(summarize, width)


def batched_cumulants(
    sample: Sample, influences: Callable[[Block, list[int]], Iterable[Array]], widths: list[int]
) -> list[Cumulants]:
    """Cumulants for many cases, the narrow ones in few passes. `influences` yields their g."""

    def alone(case: int) -> Cumulants:
        def g(block: Block) -> Array:
            return next(iter(influences(block, [case])))

        return dense_cumulants(sample, g, widths[case])

    def together(cases: list[int]) -> list[Cumulants]:
        sums = sample.reduce(
            lambda block: [OuterSums.of(block.weigh(g)) for g in influences(block, cases)],
            max(widths[k] for k in cases),
        )
        return [one.cumulants(sample.n) for one in sums]

    narrow = [k for k, width in enumerate(widths) if width <= min(EXACT_SIZE, sample.n)]
    wide = sorted(set(range(len(widths))) - set(narrow))
    step = EXACT_CELLS // (2 * max((widths[k] for k in narrow), default=1) ** 2)
    batches = [narrow[start : start + step] for start in range(0, len(narrow), step)]
    found = {case: alone(case) for case in progress(wide, len(wide), "terms")}
    for cases in progress(batches, len(batches), "terms"):
        found.update(zip(cases, together(cases), strict=True))
    return [found[case] for case in range(len(widths))]


def quadratic_form(
    block: Array, n: int, cumulants: Cumulants, df: float | None = None
) -> QuadraticForm:
    """n times the squared size of a tested block, with its null law."""
    statistic = n * float(np.vdot(block, block))
    return QuadraticForm(statistic, block.size if df is None else df, *cumulants)

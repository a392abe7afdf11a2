"""Checks of what the methods assume. Each needs strong evidence and a large effect."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._core.covariance_tests import partial_form
from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.moments import row_squares, squared_norms, with_constant
from .._core.sample import MemorySample
from .._core.subspace import complement, off, orthonormal, trace_correlation
from .._core.whitening import whiten
from .._methods.base import Fit
from .._methods.sliced import SlicedFit, first_response
from .hypotheses import dimension_tests, first_accepted

ALPHA = 0.002
_MOST_ROWS = 20_000
_MOST_DIRECTIONS = 3


class Check(NamedTuple):
    """`where` lists the columns or rows at fault; `size` measures the fault."""

    flagged: bool = False
    size: float = np.nan
    pvalue: float = np.nan
    where: tuple[int, ...] = ()


@dataclass
class Diagnosis:
    fit: Fit
    dimension: int
    _all: MemorySample = field(init=False)

    def __post_init__(self) -> None:
        self._all = self.fit.sample.in_memory("diagnose")

    @cached_property
    def _rows(self) -> MemorySample:
        """Enough rows to see any effect that is large enough to report."""
        share = _MOST_ROWS / self._all.n
        if share >= 1:
            return self._all
        some = [rows[: int(len(rows) * share) + 1] for rows in self.fit.strata]
        return self._all.take(np.concatenate(some))

    @cached_property
    def _space(self) -> tuple[Array, Array, Array] | None:
        """z, its covariance with x, and the whitener; None if there are too few rows."""
        if self._rows.n < 2 * self._rows.p + 10 or self._rows.p > 1000:
            return None
        whitened = whiten(self._rows, first_response)
        return whitened.whitening.z(self._rows.rows), whitened.loadings, whitened.whitening.matrix

    @cached_property
    def _splits(self) -> list[tuple[Array, Array]]:
        """Whitened indices and the directions left over, for a few choices of the indices.

        A broken condition adds a false direction, among whose fellows the fault no longer shows.
        So also take the first direction alone, and the least-squares direction.
        """
        dimension = self.fit.attainable(max(self.dimension, 1))
        if self._space is None or not dimension:
            return []
        z, loadings, _ = self._space
        own, y = loadings.T @ self.fit.basis(dimension), self._rows.rows.y[:, :1]
        trend = z.T @ (y - y.mean()) / (len(z) * max(y.std(), 1e-300))
        choices = [own, own[:, :1]] if dimension > 1 else [own]
        if np.vdot(trend, trend) > 4 * len(trend) / len(z):
            choices.append(trend)
        bases = (np.linalg.qr(one)[0] for one in choices if one.shape[1] < len(one))
        return [(z @ active[:, :_MOST_DIRECTIONS], z @ complement(active)) for active in bases]

    def _association(self, targets: Array, features: Array, given: Array) -> tuple[float, float]:
        """The largest share of a mix of the targets that the features explain, and a p-value."""
        basis = orthonormal(given)
        targets, features = (off(basis, one) for one in (targets, features))
        features = orthonormal(features, 1e-7) * (np.linalg.norm(features) > 1e-7)
        if not features.any() or np.linalg.norm(targets) < 1e-7:
            return 0.0, 1.0
        variables = np.hstack([targets, features * np.sqrt(len(targets)), given])
        stops = np.cumsum([targets.shape[1], features.shape[1]])
        rows = MemorySample.of(replace(self._rows.rows.with_x(variables), cell=None))
        form = partial_form(rows, lambda block: np.split(block.x, stops, axis=1))
        strength = np.linalg.norm(features.T @ targets, 2) / np.linalg.norm(targets, axis=0).max()
        return min(float(strength) ** 2, 1.0), form.test().pvalue

    def linearity(self) -> Check:
        """Do the other directions bend with the indices? `where`: the column that does most."""
        if not self._splits or self._space is None:
            return Check()
        z, loadings, _ = self._space
        found = []
        for active, inactive in self._splits:
            bends = np.hstack([row_squares(_tamed(active)), _tamed(active) ** 3])
            bend_basis = np.linalg.qr(with_constant(active, bends))[0][:, 1 + active.shape[1] :]
            explained = squared_norms(loadings @ (z.T @ bend_basis))
            worst = int(np.argmax(explained / np.maximum(squared_norms(loadings), 1e-300)))
            size, pvalue = self._association(inactive, bends, with_constant(active))
            found.append(Check(False, size, pvalue, (worst,)))
        return _strongest(found, 0.05)

    def curved_pair(self) -> Check:
        """Is one predictor's residual on the others a curved function of another?"""
        if self._space is None or self._space[0].shape[1] < 2:
            return Check()
        z, loadings, whitener = self._space
        kept = np.flatnonzero(whitener.any(axis=1))
        x = _standardized(z @ loadings[kept].T)
        residuals, bends = _standardized(z @ whitener[kept].T), _tamed(x) ** 2
        bends = bends - bends.mean(axis=0) - x * (x * bends).mean(axis=0)
        bends *= bends.std(axis=0) > 1e-6
        correlation = residuals.T @ _standardized(bends) / len(z)
        np.fill_diagonal(correlation, 0)
        target, source = np.unravel_index(np.argmax(np.abs(correlation)), correlation.shape)
        line = with_constant(x[:, [source]])
        size, pvalue = self._association(residuals[:, [target]], bends[:, [source]], line)
        pvalue = min(1.0, pvalue * len(kept) * (len(kept) - 1))
        pair = int(kept[target]), int(kept[source])
        return Check(pvalue < ALPHA and size > 0.1, size, pvalue, pair)

    def constant_variance(self) -> Check:
        """Does the spread of the other directions change with the indices?"""
        found = []
        for active, inactive in self._splits if self.dimension else ():
            # Logarithms of spread keep their power under heavy tails.
            features = np.hstack([_tamed(active), np.log1p(active**2)])
            given = np.ones((len(active), 1))
            for spread in (squared_norms(inactive)[:, None] / inactive.shape[1], inactive**2):
                targets = _standardized(np.log1p(spread))
                found.append(Check(False, *self._association(targets, features, given)))
        return _strongest(found, 0.02) if found else Check()

    def skew(self) -> Check:
        """Positive predictors whose logarithm is far less skewed."""
        x = self._rows.rows.x
        columns = np.flatnonzero((x.min(axis=0) > 0) & ~self.fit.aliased)
        raw, logged = _skewness(x[:, columns]), _skewness(np.log(x[:, columns]))
        found = columns[(raw > max(1, 4 * np.sqrt(6 / len(x)))) & (np.abs(logged) < raw / 2)]
        return Check(len(found) > 0, raw.max(initial=0), np.nan, tuple(found.tolist()))

    def leverage(self) -> Check:
        """Rows much farther out than normal predictors go, that also weigh on a direction."""
        from scipy.special import betaincc

        if self._space is None:
            return Check()
        whitening = whiten(self._all, first_response).whitening
        n, p = self._all.n, whitening.matrix.shape[1]
        radii = self._all.collect(lambda block: squared_norms(whitening.z(block)))
        leverage = np.minimum(radii / n, 1)
        worst = np.argsort(-leverage)[:100]
        pvalues = np.minimum(n * betaincc(p / 2, (n - p - 1) / 2, leverage[worst]), 1)
        found = worst[(pvalues < ALPHA) & (leverage[worst] > max(0.05, 3 * p / n))]
        return Check(len(found) > 0, leverage.max(), pvalues[0], tuple(found.tolist()))

    def ties(self) -> Check:
        """A pile of one value in a response that has many. `where`: -1 lowest, 1 highest."""
        if self._all.layout.classes:
            return Check()
        values, counts = np.unique(self._all.rows.y[:, 0], return_counts=True)
        worst, share = int(np.argmax(counts)), counts.max() / self._all.n
        inside = np.sort(counts)[:-1]
        piled = len(values) > 10 and counts.max() >= max(10, 4 * inside[-1])
        end = -1 if worst == 0 else int(worst == len(values) - 1)
        return Check(bool(piled and share > (0.03 if end else 0.1)), share, np.nan, (end,))

    def slice_count(self) -> Check:
        """Would half or twice the slices change a clear conclusion? `where`: that count."""
        fit = self.fit
        if not isinstance(fit, SlicedFit) or fit.sample.layout.classes:
            return Check()
        own, agreement = dimension_tests(fit), [1.0]
        for count, other in _other_slicings(fit):
            theirs = dimension_tests(other)
            clear, possible = (
                [first_accepted(tests, alpha) for tests in (own, theirs)] for alpha in (1e-4, 0.1)
            )
            if shared := min(clear):
                indices = (fit.index_space() @ one.basis(shared) for one in (fit, other))
                agreement.append(trace_correlation(*indices))
            if max(clear) > min(possible) < other.testable or agreement[-1] < 0.8:
                return Check(True, min(agreement), np.nan, (count, first_accepted(theirs, 0.05)))
        return Check(False, min(agreement))


def _strongest(checks: list[Check], least_size: float) -> Check:
    best = min(checks, key=lambda check: check.pvalue)
    pvalue = min(1.0, best.pvalue * len(checks))
    return best._replace(flagged=pvalue < ALPHA and best.size > least_size, pvalue=pvalue)


def _other_slicings(fit: SlicedFit) -> Iterator[tuple[int, Fit]]:
    groups = len(fit.sample.layout.groups)
    count = len(fit.slice_sizes) // groups
    for other in {max(count // 2, 3), min(2 * count, fit.sample.n // groups // 10)} - {count}:
        try:
            yield other, replace(fit.method, slices=other).fit(fit.sample)
        except SDRError:
            continue


def _standardized(values: Array) -> Array:
    centered = values - values.mean(axis=0)
    return np.asarray(centered / np.maximum(centered.std(axis=0), 1e-300))


def _skewness(values: Array) -> Array:
    return np.mean(_standardized(values) ** 3, axis=0)


def _tamed(values: Array) -> Array:
    """Nearly the same within two standard deviations, and bounded beyond."""
    return np.asarray(3 * np.tanh(values / 3))

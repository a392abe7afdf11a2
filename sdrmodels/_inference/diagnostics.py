"""Checks of what the methods assume. Each needs strong evidence and a large effect."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .._core.errors import SDRError
from .._core.hypothesis import ALPHA
from .._core.matrix import Array
from .._core.moments import row_squares, squared_norms, with_constant
from .._core.sample import MemorySample
from .._core.scaling import standardized
from .._core.subspace import complement, off, orthonormal, trace_correlation
from .._core.whitening import MAX_PREDICTORS, whiten
from .._fits.base import Fit
from .._hypotheses.robust.partial_covariance import partial_form
from .testing import dimension_test, dimension_tests, first_accepted

# The level of each check, so that the few of them together seldom flag clean data.
_LEVEL = 0.002
# The least shares of variance worth reporting: for a bend with the indices, one between two
# predictors (of which there are many pairs), and a change of log spread.
_BEND, _PAIR_BEND, _SPREAD_CHANGE = 0.05, 0.1, 0.02
# The least-squares direction is tried where its squared length is this times that of noise.
_CLEAR_TREND = 4
# Skewness: at least 1, which a histogram shows plainly, and this many standard errors.
_SKEW_ERRORS = 4
# Leverage: three times the mean, the usual rule, and at least this. Where that is near
# or past 1, the leverage of a row five times as far out as usual.
_LEVERAGE_MEANS, _LEAST_LEVERAGE, _TIMES_AS_FAR = 3, 0.05, 5
# Without a covariance: three times the median distance, or so many steps from it to the upper
# quartile on the log scale, where the distances vary widely anyway.
_MEDIAN_DISTANCES, _QUARTILE_STEPS = 3, 5
# A pile of ties: in a response of over ten values, ten rows, four times the next pile, and this
# share of the rows at an end of the range or inside it.
_PILE_ROWS, _PILE_RATIO, _PILE_AT_END, _PILE_INSIDE = 10, 4, 0.03, 0.1
# Slice counts conflict if a dimension is clear by one and ruled out by the other, or if their clear
# directions have a lower trace correlation than this.
_CLEAR_LEVEL, _POSSIBLE_LEVEL, _AGREEMENT = 1e-4, 0.1, 0.8
_LEAST_SLICES, _ROWS_A_SLICE = 3, 10  # in those other counts
_CENTRAL = 0.1, 0.5, 0.9  # the quantiles that give a column's centre and range
_BOUND = 3  # standard deviations, beyond which a value is tamed
_SPARE_ROWS = 10  # beyond the columns, for a covariance to be of any use
_MOST_ROWS, _MOST_COLUMNS, _MOST_DIRECTIONS, _MOST_NAMED = 20_000, 1000, 3, 100


class Check(NamedTuple):
    """`where` lists the columns or rows at fault; `size` measures the fault.

    `skipped` says why the check could not run.
    """

    flagged: bool = False
    size: float = np.nan
    pvalue: float = np.nan
    where: tuple[int, ...] = ()
    skipped: str = ""


@dataclass
class Diagnosis:
    fit: Fit
    dimension: int

    @cached_property
    def _all(self) -> MemorySample:
        return self.fit.sample.in_memory("diagnose")

    @cached_property
    def _rows(self) -> MemorySample:
        """Enough rows to see any effect that is large enough to report."""
        return self.fit.sampling.subsample(_MOST_ROWS)

    @cached_property
    def _columns(self) -> int:
        return int((~self.fit.aliased).sum())

    @cached_property
    def _no_room(self) -> str:
        """Why the predictors' joint distribution cannot be checked, if it cannot."""
        if self._columns > _MOST_COLUMNS or self.fit.sample.p > MAX_PREDICTORS:
            return f"there are more than {_MOST_COLUMNS:,} predictor columns"
        least = 2 * self._columns + _SPARE_ROWS - 1 + len(self.fit.sample.layout.groups)
        if self.fit.sample.n < least:
            return f"{self._columns:,} predictor columns need {least:,} rows"
        return ""

    @cached_property
    def _space(self) -> tuple[Array, Array, Array]:
        """z, its covariance with x, and the whitener."""
        whitened = whiten(self._rows)
        return whitened.whitening.z(self._rows.rows), whitened.loadings, whitened.whitening.matrix

    @cached_property
    def _splits(self) -> list[tuple[Array, Array]]:
        """Whitened indices and the directions left over, for a few choices of the indices.

        A broken condition adds a false direction, among whose fellows the fault no longer shows.
        So also take the first direction alone, and the least-squares direction.
        """
        dimension = self.fit.attainable(max(self.dimension, 1))
        if not dimension:
            return []
        z, loadings, _ = self._space
        own, y = loadings.T @ self.fit.basis(dimension), self._rows.rows.y[:, :1]
        trend = z.T @ (y - y.mean()) / (len(z) * max(y.std(), 1e-300))
        choices = [own, own[:, :1]] if dimension > 1 else [own]
        if np.vdot(trend, trend) > _CLEAR_TREND * len(trend) / len(z):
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
        form = partial_form(self.fit.sampling, rows, lambda block: np.split(block.x, stops, axis=1))
        strength = np.linalg.norm(features.T @ targets, 2) / np.linalg.norm(targets, axis=0).max()
        return min(float(strength) ** 2, 1.0), form.test().pvalue

    def linearity(self) -> Check:
        """Do the other directions bend with the indices? `where`: the column that does most."""
        if self._no_room or not self._splits:
            return Check(skipped=self._no_room)
        z, loadings, _ = self._space
        found = []
        for active, inactive in self._splits:
            bends = np.hstack([row_squares(_tamed(active)), _tamed(active) ** 3])
            bend_basis = np.linalg.qr(with_constant(active, bends))[0][:, 1 + active.shape[1] :]
            explained = squared_norms(loadings @ (z.T @ bend_basis))
            worst = int(np.argmax(explained / np.maximum(squared_norms(loadings), 1e-300)))
            size, pvalue = self._association(inactive, bends, with_constant(active))
            found.append(Check(False, size, pvalue, (worst,)))
        return _strongest(found, _BEND)

    def curved_pair(self) -> Check:
        """Is one predictor's residual on the others a curved function of another?"""
        if self._no_room or self._space[0].shape[1] < 2:
            return Check(skipped=self._no_room)
        z, loadings, whitener = self._space
        kept = np.flatnonzero(whitener.any(axis=1))
        x = standardized(z @ loadings[kept].T)
        residuals, bends = standardized(z @ whitener[kept].T), _tamed(x) ** 2
        bends = bends - bends.mean(axis=0) - x * (x * bends).mean(axis=0)
        bends *= bends.std(axis=0) > 1e-6
        correlation = residuals.T @ standardized(bends) / len(z)
        np.fill_diagonal(correlation, 0)
        target, source = np.unravel_index(np.argmax(np.abs(correlation)), correlation.shape)
        line = with_constant(x[:, [source]])
        size, pvalue = self._association(residuals[:, [target]], bends[:, [source]], line)
        pvalue = min(1.0, pvalue * len(kept) * (len(kept) - 1))
        pair = int(kept[target]), int(kept[source])
        return Check(pvalue < _LEVEL and size > _PAIR_BEND, size, pvalue, pair)

    def constant_variance(self) -> Check:
        """Does the spread of the other directions change with the indices?"""
        if not self.dimension or self._no_room:
            return Check(skipped=self._no_room if self.dimension else "the dimension is 0")
        found = []
        for active, inactive in self._splits:
            # Logarithms of spread keep their power under heavy tails.
            features = np.hstack([_tamed(active), np.log1p(active**2)])
            given = np.ones((len(active), 1))
            for spread in (squared_norms(inactive)[:, None] / inactive.shape[1], inactive**2):
                targets = standardized(np.log1p(spread))
                found.append(Check(False, *self._association(targets, features, given)))
        return _strongest(found, _SPREAD_CHANGE) if found else Check()

    def skew(self) -> Check:
        """Positive predictors whose logarithm is far less skewed."""
        x = self._rows.rows.x
        columns = np.flatnonzero((x.min(axis=0) > 0) & ~self.fit.aliased)
        raw, logged = _skewness(x[:, columns]), _skewness(np.log(x[:, columns]))
        found = columns[
            (raw > max(1, _SKEW_ERRORS * np.sqrt(6 / len(x)))) & (np.abs(logged) < raw / 2)
        ]
        return Check(len(found) > 0, raw.max(initial=0), np.nan, tuple(found.tolist()))

    def leverage(self) -> Check:
        """Rows much farther out than normal predictors go, that also weigh on a direction."""
        from scipy.special import betaincc

        room = self._all.n - self._columns - len(self._all.layout.groups)
        no_covariance = room < _SPARE_ROWS or self._all.p > _MOST_COLUMNS
        # With few rows to spare, most have a leverage near 1, and a far one does not stand out.
        if no_covariance or room < self._columns:
            by_column = self._far_by_column()
            if no_covariance or by_column.flagged:
                return by_column
        whitening = whiten(self._all).whitening
        n, p = self._all.n, whitening.matrix.shape[1]
        radii = self._all.collect(lambda block: squared_norms(whitening.z(block)))
        leverage = np.minimum(radii / n, 1)
        worst = np.argsort(-leverage)[:_MOST_NAMED]
        pvalues = np.minimum(n * betaincc(p / 2, (n - p - 1) / 2, leverage[worst]), 1)
        odds = _TIMES_AS_FAR**2 * p / (n - p)
        limit = max(_LEAST_LEVERAGE, min(_LEVERAGE_MEANS * p / n, odds / (1 + odds)))
        found = worst[(pvalues < _LEVEL) & (leverage[worst] > limit)]
        return Check(len(found) > 0, leverage.max(), pvalues[0], tuple(found.tolist()))

    def _far_by_column(self) -> Check:
        """With too few rows for a covariance, go by each column's median and central range.

        The size is the farthest row's share of the squared distances.
        """
        x = self._all.rows.x
        low, middle, high = np.quantile(x, _CENTRAL, axis=0)
        distance = np.linalg.norm((x - middle) / np.where(high > low, high - low, np.inf), axis=1)
        usual, upper = np.quantile(distance, [0.5, 0.75])
        if not usual:
            return Check(skipped="the rows are too few, and most are alike")
        worst = np.argsort(-distance)[:_MOST_NAMED]
        found = worst[
            distance[worst] > usual * max(_MEDIAN_DISTANCES, (upper / usual) ** _QUARTILE_STEPS)
        ]
        return Check(
            len(found) > 0,
            distance.max() ** 2 / (distance @ distance),
            np.nan,
            tuple(found.tolist()),
        )

    def ties(self) -> Check:
        """A pile of one value in a response with many. `where`: -1 lowest, 1 highest; which one."""
        found = []
        for response, y in enumerate(self._all.rows.y.T):
            values, counts = np.unique(y, return_counts=True)
            worst, share = int(np.argmax(counts)), counts.max() / self._all.n
            piled = len(values) > _PILE_ROWS and counts.max() >= max(
                _PILE_ROWS, _PILE_RATIO * np.sort(counts)[-2]
            )
            end = -1 if worst == 0 else int(worst == len(values) - 1)
            flagged = bool(piled and share > (_PILE_AT_END if end else _PILE_INSIDE))
            found.append(Check(flagged, share, np.nan, (end, response)))
        return max(found, key=lambda check: (check.flagged, check.size))

    def slice_count(self) -> Check:
        """Would half or twice the slices change a clear conclusion? `where`: that count."""
        fit = self.fit
        if not fit.method.dimension_tests:
            return Check(skipped="it compares tests, and this method has none")
        try:
            own = dimension_tests(fit)
        except SDRError:
            return Check(skipped="the dimension cannot be tested")
        others, agreement = list(_other_slicings(fit)), [1.0]
        if not others:
            return Check(skipped="no other count can be fitted")
        for count, other in others:
            theirs = dimension_tests(other)
            clear, possible = (
                [first_accepted(tests, alpha) for tests in (own, theirs)]
                for alpha in (_CLEAR_LEVEL, _POSSIBLE_LEVEL)
            )
            if shared := min(clear):
                indices = (fit.index_space() @ one.basis(shared) for one in (fit, other))
                agreement.append(trace_correlation(*indices))
            if (
                max(clear) > min(possible) < dimension_test(other).testable
                or agreement[-1] < _AGREEMENT
            ):
                return Check(True, min(agreement), np.nan, (count, first_accepted(theirs, ALPHA)))
        return Check(False, min(agreement))


def _strongest(checks: list[Check], least_size: float) -> Check:
    best = min(checks, key=lambda check: check.pvalue)
    pvalue = min(1.0, best.pvalue * len(checks))
    return best._replace(flagged=pvalue < _LEVEL and best.size > least_size, pvalue=pvalue)


def _other_slicings(fit: Any) -> Iterator[tuple[int, Fit]]:
    """Half and twice as many."""
    groups = len(fit.sample.layout.groups)
    count = len(fit.slice_sizes) // groups
    for other in {
        max(count // 2, _LEAST_SLICES),
        min(2 * count, fit.sample.n // groups // _ROWS_A_SLICE),
    } - {count}:
        try:
            yield other, replace(fit.method, slices=other).fit(fit.sample)
        except SDRError:
            continue


def _skewness(values: Array) -> Array:
    return np.mean(standardized(values) ** 3, axis=0)


def _tamed(values: Array) -> Array:
    """Nearly the same within two standard deviations, and bounded beyond."""
    return np.asarray(_BOUND * np.tanh(values / _BOUND))

"""The fitter for the methods built on local linear fits."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from .._core.chisq import Test
from .._core.errors import SDRError, check_choice, warn
from .._core.limits import MAX_HELD_CELLS, check_dense, check_magnitudes
from .._core.local import LocalMoments, Windows
from .._core.matrix import Array
from .._core.moments import is_constant, mean_and_spread, squared_norms, weighted_squares
from .._core.predictors import outcomes
from .._core.progress import progress
from .._core.resampling import Resampling
from .._core.residual_tests import MOST_KNOTS, IndexModel
from .._core.sample import MemorySample, Sample
from .._core.screening import screen
from .._core.slicing import slice_response
from .._core.subspace import complement
from .._core.whitening import whiten
from .base import About, Fit, Hypothesis, Method
from .kernel import WhitenedFit
from .sliced import cumulative_mix, first_response, indicator_table

MAX_PREDICTORS = 50
MAX_DIMENSION = 10
MAX_TARGETS = 200
_MAX_STEPS = 100
_ROUGH_STEPS = 8
_SEARCH_STEPS = 6
_TOLERANCE = 0.1  # times n^(-1/2), the order of the sampling error
RIDGE = 0.05  # in rows' worth of variance: discrete predictors can be constant in a window
_WIDTH = 1.3  # times n^(-1/(d + 4))


class Solution(NamedTuple):
    basis: Array
    converged: bool


@dataclass(frozen=True)
class LocalMethod(Method):
    target: str = "mean"
    # For resamples and folds, whose surplus directions only follow noise and are slow to settle.
    rough: bool = False

    distributed, takes_wide = False, True

    def __post_init__(self) -> None:
        check_choice("target", self.target, ("mean", "central"))

    def _about(self, name: str, title: str) -> About:
        if self.target == "mean":
            estimates = "the central mean subspace"
            blind_to = "effects on the variance alone: try target='central'"
        else:
            estimates = "the central subspace"
            blind_to = "effects too weak or too rough for local linear fits"
        return About(name, title, estimates, "the dependence on the indices is smooth", blind_to)

    @abstractmethod
    def update(self, local: LocalMoments, weights: Array, basis: Array) -> Array:
        """From windows in `basis`: the mean outer product of the gradients, for the next one."""

    def fit(self, sample: Sample) -> "LocalFit":
        return LocalFit(self, sample)


def gradient_products(local: LocalMoments, weights: Array) -> Array:
    p = local.zz.shape[1]
    gradients = np.linalg.solve(local.zz + RIDGE * np.eye(p), local.zt)
    # A window with few more rows than predictors gives a noisy gradient.
    share = weights * np.sqrt(local.mass / (local.mass + 2 * p))
    errors = local.tt - np.einsum("jpq,jpq->j", gradients, local.zt)
    share = by_precision(share, errors / np.maximum(local.mass - p, 1), share, 0.2)
    return np.tensordot(gradients * share[:, None, None], gradients, ((0, 2), (0, 2))) / share.sum()


def by_precision(share: Array, variance: Array, weights: Array, trust: float) -> Array:
    """Divide each window's share by its residual variance, shrunk toward the mean one."""
    variance = np.maximum(variance, 0)
    return share / (trust * variance / (weights @ variance / weights.sum() + 1e-12) + 1 - trust)


def _principal(products: Array) -> tuple[Array, Array]:
    values, vectors = np.linalg.eigh(products)
    return np.maximum(values[::-1], 0), vectors[:, ::-1]


def _search(windows: Windows) -> tuple[Array, Array]:
    """OPG at no fixed dimension, in windows that narrow along the gradients found so far."""
    n, p = len(windows.z), int(windows.z.shape[1])
    wanted = min(max(3.0 * p, float(n**0.6)), n / 3)
    # With many predictors round windows are nearly flat, so lean on the global trend and curvature.
    z, t = windows.z, windows.t * windows.weights[:, None] / n
    trend = z.T @ t
    rests = t - z @ trend * windows.weights[:, None] / n
    curvature = np.hstack(list(weighted_squares(z, rests)))
    values, vectors = _principal(trend @ trend.T + curvature @ curvature.T / 2)
    widths = np.geomspace(0.02, 20, 400)[:, None]
    for _ in progress(range(_SEARCH_STEPS), _SEARCH_STEPS, "search"):
        sharpness = (values / (values[0] + 1e-300)) ** 0.75
        # For normal z, a window's expected weight.
        expected = n * np.prod(1 + 2 * sharpness / widths**2, axis=1) ** -0.5
        width = np.interp(wanted, expected, widths[:, 0])
        local = windows.moments(vectors * np.sqrt(sharpness) / width)
        values, vectors = _principal(gradient_products(local, windows.weights[: windows.anchors]))
    return values, vectors


def refine(method: LocalMethod, windows: Windows, basis: Array) -> Solution:
    """Refit in windows along the basis until the gradients settle, to well within their error."""
    n, (p, d) = len(windows.z), basis.shape
    width, root = _WIDTH * n ** (-1 / (d + 4)), np.zeros((p, p))
    most = _ROUGH_STEPS if method.rough else _MAX_STEPS
    for step in progress(range(most), most, "steps"):
        local = windows.moments(basis / width)
        products = method.update(local, windows.weights[: windows.anchors], basis)
        values, vectors = _principal(products)
        new = vectors[:, :d] * np.sqrt(values[:d]) @ vectors[:, :d].T
        change = np.linalg.norm(new - root) / (np.linalg.norm(new) + 1e-300)
        # Ever shorter steps damp a direction that only follows noise, and so would never settle.
        pace = min(1.0, 8 / (step + 1))
        root = root + pace * (new - root)
        basis = vectors[:, :d] if pace == 1 else _principal(root)[1][:, :d]
        if d == p or pace * change < _TOLERANCE / np.sqrt(n):
            return Solution(basis, True)
    return Solution(basis, False)


class LocalFit(WhitenedFit):
    selection = "cv"
    dimension_kinds = coordinate_kinds = ("bootstrap", "robust")
    tests_need_dimension = True
    usual_dimensions = 3

    sample: MemorySample

    def __init__(self, method: LocalMethod, sample: Sample) -> None:
        local = sample = sample.in_memory(method.about.name)
        check_dense(local)
        if (outputs := local.layout.classes or local.layout.responses) > MAX_TARGETS:
            raise SDRError(
                f"There are {outputs:,} classes or responses; the limit for {method.about.name} "
                f"is {MAX_TARGETS}. Merge some, or use sir for classes and pls for responses."
            )
        targets = _targets(local, method.target)
        center, spread = mean_and_spread(local, lambda block: block.x)
        check_magnitudes(local, spread)
        constant = is_constant(center, spread)
        if constant.all():
            raise SDRError("Every predictor is constant.")
        self.kept = np.flatnonzero(~constant)
        most = min(MAX_PREDICTORS, max(2, int(local.n / np.log(local.n))))
        self.screened = len(self.kept) > most
        if self.screened:
            count = min(most, max(2, int(np.sqrt(local.n))))
            x = local.rows.matrix.read(center)
            x /= np.where(constant, np.inf, spread)
            self.kept = screen(x, targets, local.rows.w, count)
        local = local.columns(self.kept) if len(self.kept) < local.p else local
        whitened = whiten(local, first_response)
        super().__init__(method, sample, whitened.widened(sample, self.kept))
        self.aliased &= constant | np.isin(np.arange(sample.p), self.kept)
        self.max_dimension = min(whitened.rank, MAX_DIMENSION)
        self._targets = targets

    @cached_property
    def windows(self) -> Windows:
        """Copies of a row become one row with their weight; the order makes the anchors random."""
        z, rows = self.sample.collect(self.whitened.whitening.z), self.sample.rows
        (order,) = self.strata
        kept = self.kept
        values = self.sample.collect(lambda block: np.hstack([block.y, block.x[:, kept]]))[order]
        starts = np.flatnonzero(np.append(True, (values[1:] != values[:-1]).any(axis=1)))
        del values
        weights, first = np.add.reduceat(rows.w[order], starts), order[starts]
        # A pass costs anchors times rows times p^2; past 300, more anchors gain little.
        affordable = min(1000, 2e5 / z.shape[1] ** 2, 1e7 / len(first))
        most = min(20 * np.sqrt(len(first)), max(300, affordable))
        anchors = min(len(first), int(most / (1 + self.method.rough)))
        return Windows(z[first], self._targets[first], weights / weights.mean(), anchors)

    @cached_property
    def _start(self) -> tuple[Array, Array]:
        return _search(self.windows)

    @property
    def eigenvalues(self) -> Array:  # type: ignore[override]
        return self._start[0]

    @cached_property
    def stand_in(self) -> Fit | None:
        """The response's own squared error cannot show a direction of its variance."""
        sample = self.sample
        if self.method.target == "mean" or sample.layout.classes:
            return None
        scores = self._targets[:, : 2 * sample.layout.responses]
        rows = replace(sample.rows, y=scores / np.sqrt(sample.rows.w @ scores**2 / sample.n))
        return LocalFit(replace(self.method, target="mean"), MemorySample.of(rows))

    def refit(self, sample: Sample) -> Self:
        return type(self)(replace(self.method, rough=True), sample)

    def solution(self, dimension: int) -> Solution:
        if ("solution", dimension) not in self.memo:
            start = self._start[1][:, :dimension]
            self.memo["solution", dimension] = (
                refine(self.method, self.windows, start) if dimension else Solution(start, True)
            )
        return self.memo["solution", dimension]

    def white_basis(self, dimension: int) -> Array:
        return self.solution(dimension).basis

    def report(self, dimension: int) -> None:
        if not self.solution(dimension).converged:
            warn(self._not_converged(dimension))

    def _not_converged(self, dimension: int) -> str:
        return (
            f"{self.method.about.name} did not converge in {_MAX_STEPS} steps at dimension "
            f"{dimension}. The last direction is poorly determined: try a smaller dimension."
        )

    def details(self) -> list[tuple[str, str]]:
        return [("Target:", self.method.target)]

    def notes(self, dimension: int) -> Iterable[str]:
        if not self.solution(dimension).converged:
            yield self._not_converged(dimension)
        if self.screened:
            yield (
                f"Screening kept {len(self.kept)} of {(~self.aliased).sum():,} predictor columns; "
                "the others have coefficient 0."
            )
        elif len(self._tested_rows) < self.sample.n:
            yield f"The tests use a random {len(self._tested_rows):,} of the rows."

    @property
    def testable(self) -> int:
        return min(self.max_dimension, 6)

    def _index_model(self, z: Array, basis: Array) -> IndexModel:
        if self.screened:
            raise SDRError(
                "Tests are not valid after screening. Choose the dimension by "
                "cross-validation, or fit fewer terms."
            )
        sample, order = self.sample, self._tested_rows
        scored = self.method.target == "central" and not sample.layout.classes
        targets = self._targets[order, : 3 * sample.layout.responses if scored else None]
        return IndexModel(z, targets, sample.rows.w[order], basis)

    @cached_property
    def _tested_rows(self) -> Array:
        """The tests hold a smooth's basis and the predictors' products, for as many rows as fit."""
        p = self.whitened.rank
        return self.strata[0][
            : MAX_HELD_CELLS // (MOST_KNOTS + p * (p + 1) // 2 + len(self._targets.T))
        ]

    @cached_property
    def _z(self) -> Array:
        return self.whitened.whitening.z(self.sample.rows.take(self._tested_rows))

    def dimension_tests(
        self, nulls: Sequence[int], kind: str, resampling: Resampling
    ) -> list[Test]:
        models = (
            self._index_model(self._z, self.white_basis(m))
            for m in progress(nulls, len(nulls), "dimensions")
        )
        return [model.test_inactive(kind == "bootstrap", resampling) for model in models]

    def coordinate_tests(
        self,
        hypotheses: Sequence[Hypothesis],
        dimension: int | None,
        kind: str,
        resampling: Resampling,
    ) -> list[Test]:
        assert dimension is not None
        # Under the null the start is already close; else there is nothing for it to settle on.
        tests, windows, method = [], self.windows, replace(self.method, rough=True)
        for one in progress(hypotheses, len(hypotheses), "terms"):
            tested = np.linalg.qr(self.constraints(one.columns))[0]
            kept = complement(tested)
            basis = np.linalg.svd(kept.T @ self.white_basis(dimension), full_matrices=False)[0]
            if basis.size:
                basis = refine(method, replace(windows, z=windows.z @ kept), basis).basis
            model = self._index_model(self._z @ kept, basis)
            tests.append(model.test_added(self._z @ tested, kind == "bootstrap", resampling))
        return tests


def _targets(sample: MemorySample, target: str) -> Array:
    """Centred functions of the response, of total variance 1, whose means are to be fitted."""
    rows, layout = sample.rows, sample.layout
    if not np.ptp(rows.y, axis=0).any():
        raise SDRError("The response is constant in the rows that are left.")
    if layout.classes or target == "mean":
        values = outcomes(layout.classes, rows)
        if layout.classes:
            # The indicators sum to one, so one combination of them is idle.
            values = values @ complement(np.ones((layout.classes, 1)))
    else:
        parts = []
        for column in rows.y.T:
            if column.min() < column.max():
                single = MemorySample.of(replace(rows, y=column[:, None]))
                cell = slice_response(single, 40)(single.rows).cells
                shares = np.bincount(cell, rows.w) / sample.n
                parts.append((indicator_table(shares) @ cumulative_mix(shares, 6))[cell])
        interleaved = [part[:, k] for k in range(6) for part in parts if k < part.shape[1]]
        values = np.column_stack(interleaved)
    values = values - rows.w @ values / sample.n
    variances = rows.w @ values**2
    if target == "mean" and not layout.classes:
        values = values[:, variances > 0] / np.sqrt(variances[variances > 0])
    return values / np.sqrt(rows.w @ squared_norms(values) / sample.n)

"""The fitter for the methods built on local linear fits."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from ..._core.axes import Axes
from ..._core.caching import remembered
from ..._core.errors import SDRError, check_choice
from ..._core.limits import check_dense, check_scaling
from ..._core.matrix import Array
from ..._core.sample import MemorySample, Sample
from ..._core.scaling import Scaling
from ..._core.whitening import whiten
from ..._fits.base import About, Fit, Method, Visible
from ..._fits.index_models import IndexModels
from ..._fits.whitened import WhitenedFit
from ..._hypotheses.semiparametric.base import has_enough_rows, is_within_limits
from ..._hypotheses.semiparametric.coordinates import (
    SemiparametricCoordinateTest,
    WildBootstrapCoordinateTest,
)
from ..._hypotheses.semiparametric.dimension import (
    SemiparametricDimensionTest,
    WildBootstrapDimensionTest,
)
from ..._inference.selectors.tests import StrictTests
from ..._inference.selectors.validation import CrossValidation
from ..._responses import response_of
from ..._smoothing.index_model.estimation import by_importance
from .gradients import MAX_STEPS, LocalSolution, refine, search
from .screening import screen
from .windows import LocalMoments, Windows

MAX_UNSCREENED = 50  # predictor columns, and n / log n
MAX_DIMENSION = 10
MAX_TARGETS = 200
_USUAL_DIMENSIONS = 3
# Anchors: 20 sqrt(n), up to what is affordable. A pass costs anchors times rows times p^2, and past
# the least of these more anchors gain little.
_ANCHORS, _LEAST_ANCHORS, _MOST_ANCHORS = 20, 300, 1000
_ANCHOR_COLUMNS, _ANCHOR_ROWS = 2e5, 1e7  # anchors times p^2, and times n
_CHOOSING_TARGETS = 2  # of each response's central targets: a trend and a bowl


def _on_scores(fit: "LocalFit") -> Fit | None:
    sample = fit.sample
    if not fit.central:
        return None
    scores = fit.targets[:, : _CHOOSING_TARGETS * sample.layout.responses]
    rows = replace(sample.rows, y=scores / np.sqrt(sample.rows.w @ scores**2 / sample.n))
    return LocalFit(replace(fit.method, target="mean"), MemorySample.of(rows))


class _RobustDimension(SemiparametricDimensionTest):
    """A local method has no moments to test, so its robust tests are the index model's."""

    name = "robust"


class _RobustCoordinate(SemiparametricCoordinateTest):
    name = "robust"


@dataclass(frozen=True)
class LocalMethod(Method):
    target: str = "mean"

    dimension_tests = SemiparametricDimensionTest, _RobustDimension, WildBootstrapDimensionTest
    coordinate_tests = SemiparametricCoordinateTest, _RobustCoordinate, WildBootstrapCoordinateTest
    selectors = StrictTests(), CrossValidation(_USUAL_DIMENSIONS, _on_scores)
    distributed, takes_wide = False, True

    def __post_init__(self) -> None:
        check_choice("target", self.target, ("mean", "central"))

    @property
    def visible(self) -> Visible:
        return Visible(1 if self.target == "mean" else None, crossed=True, squares=True)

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


class LocalFit(WhitenedFit):
    method: LocalMethod
    sample: MemorySample

    def __init__(self, method: LocalMethod, sample: Sample, rough: bool = False) -> None:
        """`rough` is for resamples, whose surplus directions are slow to settle."""
        sample, response = sample.in_memory(method.about.name), response_of(sample)
        check_dense(sample)
        if response.outputs > MAX_TARGETS:
            raise SDRError(
                f"There are {response.outputs:,} classes or responses; the limit for "
                f"{method.about.name} is {MAX_TARGETS}. Merge some, or use sir for classes and pls "
                "for responses."
            )
        self._rough, self.central = rough, method.target == "central" and response.is_numeric
        self.targets = response.targets(self.central)
        scaling = check_scaling(sample, Scaling.of_predictors(sample))
        self._kept = np.flatnonzero(~scaling.constant)
        most = min(MAX_UNSCREENED, max(2, int(sample.n / np.log(sample.n))))
        self._screened = len(self._kept) > most
        if self._screened:
            count = min(most, max(2, int(np.sqrt(sample.n))))
            self._kept = screen(scaling.predictors(sample.rows), self.targets, sample.rows.w, count)
        kept = sample.columns(self._kept) if len(self._kept) < sample.p else sample
        whitened = whiten(kept, response.orientation)
        super().__init__(method, sample, whitened.widened(sample, self._kept))
        self.aliased &= scaling.constant | np.isin(np.arange(sample.p), self._kept)
        self.max_dimension = min(whitened.rank, MAX_DIMENSION)

    @cached_property
    def _is_long(self) -> bool:
        """Then a subsample has the local fits, and the index model brings in the other rows."""
        if self._rough or not self.has_index_model(1):
            return False
        return self.index_models.pilot is not self.index_models

    @cached_property
    def _windows(self) -> Windows:
        """Copies of a row become one row with their weight; the order makes the anchors random."""
        sample, targets = self.sample, self.targets
        if self._is_long:
            # It keeps the canonical order.
            sample = self.index_models.pilot.source.gathered()
            targets = response_of(sample).targets(self.central)
        z, rows, kept = sample.collect(self.whitened.whitening.z), sample.rows, self._kept
        order = np.arange(sample.n) if self._is_long else self.sampling.order
        values = sample.collect(lambda block: np.hstack([block.y, block.x[:, kept]]))[order]
        starts = np.flatnonzero(np.append(True, (values[1:] != values[:-1]).any(axis=1)))
        del values
        weights, first = np.add.reduceat(rows.w[order], starts), order[starts]
        affordable = min(
            _MOST_ANCHORS, _ANCHOR_COLUMNS / z.shape[1] ** 2, _ANCHOR_ROWS / len(first)
        )
        most = min(_ANCHORS * np.sqrt(len(first)), max(_LEAST_ANCHORS, affordable))
        anchors = min(len(first), int(most / (1 + self._rough)))
        return Windows(z[first], targets[first], weights / weights.mean(), anchors)

    @cached_property
    def _start(self) -> Axes:
        return search(self._windows)

    @property
    def eigenvalues(self) -> Array:
        return self._start.values

    def resampled(self, sample: Sample) -> Self:
        return type(self)(self.method, sample, rough=True)

    def has_index_model(self, dimension: int) -> bool:
        if self._screened:
            return False
        return has_enough_rows(self.index_models) and is_within_limits(self.index_models, dimension)

    def _searched(self, dimension: int) -> Array:
        return self._start.vectors[:, :dimension]

    @remembered
    def _solution(self, dimension: int) -> LocalSolution:
        """From the index model's directions: with skewed predictors they are the better start."""
        if not dimension:
            return LocalSolution(np.empty((self.whitened.rank, 0)), True)
        start = self._searched(dimension)
        if not self._rough and self.has_index_model(dimension):
            model = self.index_models.estimated(dimension)
            if self._is_long:
                return LocalSolution(by_importance(model), True)
            start = model.basis
        return refine(self.method.update, self._windows, start, self._rough)

    def white_basis(self, dimension: int) -> Array:
        return self._solution(dimension).basis

    @cached_property
    def index_models(self) -> IndexModels:
        """On rows in the canonical order, in which the wild bootstrap draws its signs."""
        if self._screened:
            raise SDRError(
                "Tests and refine() are not valid after screening. Choose the dimension by "
                "cross-validation, or fit fewer terms."
            )
        ordered = self.sample.take(self.sampling.order)
        return IndexModels(ordered, self.whitened, self.method.visible, self._searched)

    def details(self) -> list[tuple[str, str]]:
        return [("Target:", self.method.target)]

    def troubles(self, dimension: int) -> Iterable[str]:
        if not self._solution(dimension).converged:
            yield (
                f"{self.method.about.name} did not converge in {MAX_STEPS} steps at dimension "
                f"{dimension}. The last direction is poorly determined: try a smaller dimension."
            )

    def notes(self, dimension: int) -> Iterable[str]:
        if self._screened:
            yield (
                f"Screening kept {len(self._kept)} of {(~self.aliased).sum():,} predictor columns; "
                "the others have coefficient 0."
            )

"""The fitter for regression on components. One fit gives every dimension, and every fold's."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..._core.caching import remembered
from ..._core.errors import check_flag
from ..._core.hypothesis import CoordinateTests
from ..._core.limits import MAX_DENSE_CELLS
from ..._core.matrix import Array
from ..._core.sample import Block, Sample, split_by
from ..._fits.base import Fit, Method, Reduction, oriented
from ..._fits.held_out import HeldOut, RowLosses
from ..._hypotheses.components.jackknife import Jackknife, JackknifeTest
from ..._hypotheses.components.randomization import USUAL_COMPONENTS, RandomizationTest
from ..._inference.selectors.tests import SequentialTests
from ..._inference.selectors.validation import CrossValidation
from ..._sampling import Sampling
from ..._sampling.folds import Folds
from ..._smoothing.link import Linear, Link
from .discriminant import for_response
from .distances import Distances
from .equations import (
    Coordinates,
    NormalEquations,
    Sums,
    by_gram,
    systems_by_rows,
)
from .systems import Systems

# A score this small beside its terms has lost too many digits in x'x.
_ACCURATE = 1e-6
# The jackknife leaves out each of up to so many rows. Beyond, it takes as many folds as these many
# numbers hold Gram matrices for: at least enough for a t law near the normal.
_LEAVE_ONE_OUT, _JACKKNIFE_CELLS, _FEWEST_FOLDS, _MOST_FOLDS = 1000, 10**7, 20, 100


class Components(NamedTuple):
    """By training set and component. One beyond the rank is all zeros."""

    vectors: Array  # from centred predictors to scores
    slopes: Array  # of the responses on the scores
    squares: Array  # the scores' sums of squares
    weights: Array
    unsettled: Array  # whether an iteration for the weights stopped short


class FoldFit(NamedTuple):
    x_mean: Array
    y_mean: Array
    vectors: Array
    slopes: Array


@dataclass(frozen=True)
class ComponentMethod(Method):
    scale: bool = False
    # Whether the responses are the indicators of classes.
    classes: bool = field(default=False, kw_only=True)

    dimension_tests = (RandomizationTest,)
    coordinate_tests: ClassVar[CoordinateTests] = (JackknifeTest,)
    selectors = CrossValidation(USUAL_COMPONENTS), SequentialTests()
    takes_wide = True
    # Whether it only ever multiplies the Gram matrix by vectors, so that wide data need none.
    by_products: ClassVar[bool] = False
    # Whether its weights depend on the columns as they stand, and so cannot be found on other axes.
    by_column: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_flag("scale", self.scale)

    @abstractmethod
    def components(self, system: NormalEquations, count: int) -> Components: ...

    @property
    def downdates(self) -> bool:
        """Whether leaving out one row is fastest on the principal axes."""
        return False

    def without_one_row(
        self, whole: NormalEquations
    ) -> Callable[[NormalEquations, int], Components]:
        """`components`, for sets that each lack one row of the `whole` on its principal axes."""
        return self.components

    def least_size(self, system: NormalEquations) -> float:
        """A sum of squares relative to which every component has rounding error."""
        return 0.0

    def listed(self, most: int) -> int:
        """How many components' variances serve as the eigenvalues."""
        return min(most, USUAL_COMPONENTS)

    def most(self, rank: int) -> int:
        """How many components it can give."""
        return rank

    def details(self) -> list[tuple[str, str]]:
        return []

    @property
    def scales_responses(self) -> bool:
        return self.scale or self.classes

    def for_sample(self, sample: Sample) -> Method:
        return for_response(super().for_sample(sample), replace(self, classes=True), sample)

    def systems(self, sample: Sample, by_fold: bool) -> Systems:
        return Systems(sample, self.about.name, self.scale, by_fold)

    def fit(self, sample: Sample) -> ComponentFit:
        return ComponentFit(self, self.systems(sample, by_fold=False))

    def fit_to_select(self, sample: Sample) -> ComponentFit:
        return ComponentFit(self, self.systems(sample, by_fold=True))


class ComponentFit(Fit):
    method: ComponentMethod

    def __init__(self, method: ComponentMethod, systems: Systems) -> None:
        self.method, self.systems, self.sample = method, systems, systems.sample
        self.scaling, self.aliased = systems.scaling, systems.aliased
        self.coordinates = systems.coordinates
        self.y_center, self.y_spread = systems.y_center, systems.y_spread
        self.max_dimension = method.most(min(self.sample.n - 1, int((~self.aliased).sum())))

    @cached_property
    def sampling(self) -> Sampling:
        return self.systems.sampling

    def at(self, dimension: int) -> ComponentFit:
        """The linear model behind a result of this dimension."""
        return self

    def _solve(self, count: int) -> tuple[NormalEquations, Components]:
        all_at_once = self.systems.plain is None and not self.method.by_products
        return self._solved(self.max_dimension if all_at_once else max(count, 1))

    @remembered
    def _solved(self, count: int) -> tuple[NormalEquations, Components]:
        """From x'x if that is accurate enough for so many; else on the principal axes."""
        system = self.systems.plain or (self.systems.wide if self.method.by_products else None)
        if system is not None:
            found = self.method.components(system, count)
            terms = np.square(found.vectors) @ system.diagonal
            size = np.maximum(terms, self.method.least_size(system))
        if system is None or not (
            self.method.by_column or (found.squares > _ACCURATE * size).all()
        ):
            system = self.systems.rotated
            found = self.method.components(system, count)
        return system, Components(*(part[0] for part in found))

    def attainable(self, dimension: int) -> int:
        dimension = min(dimension, self.max_dimension)
        within_rank = self._solve(dimension)[1].squares[:dimension] > 0
        return int(np.logical_and.accumulate(within_rank).sum())

    def _leading(self, dimension: int) -> tuple[Coordinates, Components, Array]:
        """The components and their loadings, unsigned and as they were solved."""
        system, found = self._solve(dimension)
        found = Components(*(part[:dimension] for part in found))
        return system.coordinates, found, system.times(found.vectors) / found.squares[:, None]

    @remembered
    def parts(self, dimension: int) -> tuple[Components, Array]:
        """The components and their loadings, as rows in the scaled predictors' space."""
        coordinates, found, loadings = self._leading(dimension)
        vectors, weights, loadings = map(
            coordinates.unrotate, (found.vectors, found.weights, loadings)
        )
        # Scores rise with the first response that varies, or with the classes' order.
        places, first = np.arange(len(self.y_spread)), np.argmax(self.y_spread > 0)
        mix = places if self.method.classes else (places == first) / (self.y_spread[first] or 1)
        correlation = found.slopes @ mix * np.sqrt(found.squares / self.sample.n)
        signed = oriented(vectors.T, correlation, self.scaling.spread / self.coordinates.scale)
        signs = np.sign(np.vecdot(signed.T, vectors))[:, None]
        slopes, weights = found.slopes * signs, weights * signs * ~self.aliased
        return found._replace(vectors=signed.T, slopes=slopes, weights=weights), loadings * signs

    def basis(self, dimension: int) -> Array:
        return self.parts(dimension)[0].vectors.T / self.coordinates.scale[:, None]

    def reduction(self, dimension: int) -> Reduction:
        return Reduction(self.scaling.center, self.basis(dimension))

    def own_link(self, dimension: int) -> Link:
        return Linear(self.y_center, self.parts(dimension)[0].slopes)

    def coefficients(self, dimension: int) -> Array:
        """The intercepts, then the slopes, in the data's units; a column for each response."""
        slopes = self.basis(dimension) @ self.parts(dimension)[0].slopes
        return np.vstack([self.y_center - self.scaling.center @ slopes, slopes])

    def explained(self, dimension: int) -> tuple[Array, Array]:
        """The variance of x, and of each response, that each component accounts for."""
        _, found, loadings = self._leading(dimension)
        variance = found.squares / self.sample.n
        return variance * np.vecdot(loadings, loadings), variance[:, None] * found.slopes**2

    def response_shares(self, dimension: int) -> tuple[Array, Array]:
        """The share that each component explains: of all the responses, and of each."""
        totals = self.y_spread**2
        each = self.explained(dimension)[1] / np.where(totals > 0, totals, np.inf)
        say = totals > 0 if self.method.scales_responses else totals
        return each @ say / say.sum(), each

    def vip(self, dimension: int) -> Array:
        shares, weights = self.response_shares(dimension)[0], self.parts(dimension)[0].weights
        return np.sqrt((~self.aliased).sum() * shares @ weights**2 / max(shares.sum(), 1e-300))

    @remembered
    def distances(self, dimension: int) -> Distances:
        return Distances(self, dimension)

    def troubles(self, dimension: int) -> Iterator[str]:
        if self.method.by_column and (stopped := self.parts(dimension)[0].unsettled).any():
            yield (
                f"The weights of component {np.argmax(stopped) + 1} did not settle, so its columns "
                "are one choice among several. Try another keep=."
            )

    @cached_property
    def eigenvalues(self) -> Array:
        return self.explained(self.attainable(self.method.listed(self.max_dimension)))[0]

    def details(self) -> list[tuple[str, str]]:
        scaled = "scaled" if self.method.scale else "not scaled"
        return [("Predictors:", f"{(~self.aliased).sum()} ({scaled})"), *self.method.details()]

    def _fold_models(
        self, folds: Folds, count: int
    ) -> Iterator[tuple[NormalEquations, Components, Any]]:
        """Fits without each fold, a few folds at a time, with those folds' sums or rows."""
        downdate = folds.count == self.sample.n and self.method.downdates
        whole = (
            self.systems.rotated
            if downdate or self.systems.plain is None
            else self._solve(count)[0]
        )
        components = self.method.without_one_row(whole) if downdate else self.method.components
        width = len(whole.whole)
        batches: Iterator[tuple[Any, ...]]
        if by_gram(folds, width):
            key = folds, whole is self.systems.plain
            if key not in self.systems.fold_sums:
                self.systems.fold_sums[key] = Sums.of(folds.sample, whole.coordinates, folds.count)
            sums = self.systems.fold_sums[key]
            batches = iter(
                [(NormalEquations.of(whole.coordinates, sums.others(), whole.whole), sums)]
            )
        else:
            length = self.sample.p if self.method.scale or self.method.by_column else width
            batches = systems_by_rows(
                whole, folds, max(max(count, 1) * length, self.sample.p // 16)
            )
        for system, *held_out in batches:
            if self.method.scale:
                system = system.rescaled()
            elif self.method.by_column:
                system = replace(system, stretch=np.ones((len(system.xy), 1)) * ~self.aliased)
            yield system, components(system, count), held_out

    def held_out(self, folds: Folds, top: int) -> HeldOut:
        by_row = []
        for system, found, held_out in self._fold_models(folds, top):
            vectors, slopes = system.inward(found.vectors), found.slopes
            if len(held_out) == 1:
                sums = held_out[0].about(system.x_mean, system.y_mean)
                # What each component takes off the sum of squares, given the earlier ones.
                overlap = vectors @ sums.xx @ vectors.mT
                overlap = np.tril(overlap) + np.tril(overlap, -1)
                gains = slopes * (2 * vectors @ sums.xy - overlap @ slopes)
                losses = np.maximum(sums.yy[:, None] - _accumulated(gains, 1), 0)
                return HeldOut(losses, sums.weight, partial(self.row_losses, folds, top))
            t, y, w = held_out
            errors = _errors(
                t - system.x_mean[:, None], y - system.y_mean[:, None], vectors, slopes
            )
            by_row.append(np.square(errors[w > 0]))
        rows = folds.sample.in_memory("This cross-validation").rows
        order = np.concatenate(split_by(rows.cells, folds.count))
        return HeldOut.of_rows(np.concatenate(by_row), rows.w[order], rows.cells[order], order)

    def fold_fits(self, folds: Folds, top: int) -> tuple[Coordinates, list[FoldFit]]:
        """In these coordinates, the fit without each fold."""
        fits: list[FoldFit] = []
        for system, found, _ in self._fold_models(folds, top):
            parts = system.x_mean, system.y_mean, system.inward(found.vectors)
            fits += map(FoldFit, *parts, found.slopes, strict=True)
        return system.coordinates, fits

    def row_losses(self, folds: Folds, top: int) -> RowLosses:
        coordinates, fits = self.fold_fits(folds, top)

        def losses(block: Block) -> Array:
            t, y = coordinates.read(block)
            errors = np.empty((len(block), top + 1, y.shape[1]))
            for one, rows in zip(fits, split_by(block.cells, len(fits)), strict=True):
                errors[rows] = _errors(
                    t[rows] - one.x_mean, y[rows] - one.y_mean, one.vectors, one.slopes
                )
            return np.square(errors)

        return RowLosses(folds.sample, losses)

    @remembered
    def jackknife(self, dimension: int) -> Jackknife:
        return self.jackknife_over(self._jackknife_folds(), dimension)

    def jackknife_over(self, folds: Folds, dimension: int) -> Jackknife:
        estimate = self.coefficients(dimension)
        replicates, done = np.empty((folds.count, *estimate.shape)), 0
        for system, found, _ in self._fold_models(folds, dimension):
            coordinates, raw = system.coordinates, found.slopes.mT @ found.vectors
            scaled = coordinates.unrotate(raw) if system.stretch is None else system.stretched(raw)
            slopes = scaled / coordinates.scale
            at_center = system.y_mean - np.matvec(system.inward(raw), system.x_mean)
            intercepts = coordinates.y_center + at_center - slopes @ coordinates.center
            batch = replicates[done : done + len(slopes)]
            batch[:, 0], batch[:, 1:] = intercepts, slopes.mT
            done += len(batch)
        return Jackknife.of(estimate, replicates, folds.stratum)

    def _jackknife_folds(self) -> Folds:
        sample = self.sample
        coefficients = sample.p * sample.layout.responses
        if sample.n > _LEAVE_ONE_OUT or sample.n * coefficients > MAX_DENSE_CELLS:
            affordable = _JACKKNIFE_CELLS // int((~self.aliased).sum()) ** 2
            return self.sampling.jackknife_folds(min(max(affordable, _FEWEST_FOLDS), _MOST_FOLDS))
        return self.sampling.leave_one_out()


def _accumulated(steps: Array, axis: int) -> Array:
    return np.cumulative_sum(steps, axis=axis, include_initial=True)


def _errors(t: Array, y: Array, vectors: Array, slopes: Array) -> Array:
    """For centred rows: the errors by row, dimension from 0, and response."""
    return y[..., None, :] - _accumulated((t @ vectors.mT)[..., None] * slopes[..., None, :, :], -2)

"""The fitter for regression on components. One fit gives every dimension, and every fold's."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from .._core.chisq import Test
from .._core.component_tests import Jackknife, randomization_tests
from .._core.errors import SDRError, check_flag
from .._core.held_out import HeldOut, RowLosses, equal_say
from .._core.limits import MAX_DENSE_CELLS, check_dense, check_magnitudes
from .._core.matrix import Array
from .._core.moments import is_constant, mean_and_spread
from .._core.ordering import Folds, make_folds
from .._core.predictors import Linear, Predictor
from .._core.products import Frame, Sums, System, WideSystem, by_gram, systems_by_rows
from .._core.resampling import Resampling
from .._core.sample import Block, Sample, split_by
from .._core.subspace import thin_svd
from .._core.whitening import MAX_PREDICTORS
from .base import Fit, Hypothesis, Method, oriented

# A score this small beside its terms has lost too many digits in x'x.
_ACCURATE = 1e-6
_LEAVE_ONE_OUT = 1000
_WIDE = "A fit with more columns than rows"


class Components(NamedTuple):
    """By training set and component. One beyond the rank is all zeros."""

    vectors: Array  # from centred predictors to scores
    slopes: Array  # of the responses on the scores
    squares: Array  # the scores' sums of squares
    weights: Array


@dataclass(frozen=True)
class ComponentMethod(Method):
    scale: bool = False
    # Cross-validation is sure to follow, so sum by fold from the start and save it a pass.
    by_fold: bool = False

    takes_wide = True
    # Whether it only ever multiplies the Gram matrix by vectors, so that wide data need none.
    by_products: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_flag("scale", self.scale)

    @abstractmethod
    def components(self, system: System, count: int) -> Components: ...

    @property
    def downdates(self) -> bool:
        """Whether leaving out one row is fastest on the principal axes."""
        return False

    def least_size(self, system: System) -> float:
        """A sum of squares relative to which every component has rounding error."""
        return 0.0

    def listed(self, most: int) -> int:
        """How many components' variances serve as the eigenvalues."""
        return min(most, 20)

    def fit(self, sample: Sample) -> "ComponentFit":
        return ComponentFit(self, sample)


class ComponentFit(Fit):
    selection = "cv"
    dimension_kinds, coordinate_kinds = ("randomization",), ("jackknife",)
    tests_need_dimension = True
    usual_dimensions = nulls_at_once = 20

    def __init__(self, method: ComponentMethod, sample: Sample) -> None:
        self.method, self.sample = method, sample
        n, p = sample.n, sample.p
        _check(method.about.name, sample)
        self._plain: System | None = None
        if p < min(n, MAX_PREDICTORS + 1):
            self._sum_products()
        else:
            check_dense(sample.in_memory(_WIDE))
            self._set_frame(*mean_and_spread(sample, lambda block: block.x))
        self.max_dimension = min(n - 1, int((~self.aliased).sum()))

    def _set_frame(self, center: Array, spread: Array) -> None:
        check_magnitudes(self.sample, spread)
        self.center, self.aliased = center, is_constant(center, spread)
        if self.aliased.all():
            raise SDRError("Every predictor is constant.")
        self.spread = np.where(self.aliased, 0, spread)
        self.y_center, y_spread = mean_and_spread(self.sample, lambda block: block.y)
        self.y_spread = np.where(is_constant(self.y_center, y_spread), 0, y_spread)
        scale = np.where(self.aliased, np.inf, spread if self.method.scale else 1)
        self.frame = Frame(center, scale, self.y_center, self.sample.n, None, self.y_spread)

    def _sum_products(self) -> None:
        sample, head, folds = self.sample, self.sample.head(), None
        if self.method.by_fold and sample.n > 40:
            folds = self.memo["folds", 10, 0] = make_folds(sample, 10)
        first = Frame(head.x.mean(axis=0), np.ones(sample.p), head.y.mean(axis=0), sample.n)
        if folds and by_gram(folds, sample.p):
            sums = Sums.of(folds.sample, first, folds.count)
        else:
            sums = Sums.of(sample, first)
        with np.errstate(over="ignore", invalid="ignore"):
            offset = sums.x.sum(axis=0) / sample.n
            variance = sums.xx.diagonal(0, 1, 2).sum(axis=0) / sample.n - offset**2
        self._set_frame(first.center + offset, np.sqrt(np.maximum(variance, 0)))
        frame = replace(first, scale=self.frame.scale, y_spread=self.y_spread)
        sums = sums.scaled(frame.scale)
        self._plain = System.of(frame, sums.total())
        if len(sums.x) > 1:
            self.memo["sums", folds, True] = sums

    @cached_property
    def _wide(self) -> WideSystem:
        return WideSystem.of_rows(self.frame, self.sample.in_memory(_WIDE).rows)

    @cached_property
    def _rotated(self) -> System:
        if self._plain is None:
            rotation = thin_svd(self._wide.whole, 1e-15)[2].T
        else:
            rotation = np.linalg.eigh(self._plain.whole)[1][:, ::-1].copy()
        rotation[self.aliased] = 0
        frame = replace(self.frame, rotation=rotation)
        return System.of(frame, Sums.of(self.sample, frame))

    def _solve(self, count: int) -> tuple[System, Components]:
        """From x'x if that is accurate enough for so many; else on the principal axes."""
        count = max(count, 1)
        if self._plain is None and not self.method.by_products:
            count = self.max_dimension
        if ("solved", count) not in self.memo:
            system = self._plain or (self._wide if self.method.by_products else None)
            if system is not None:
                found = self.method.components(system, count)
                terms = np.square(found.vectors) @ system.diagonal
                size = np.maximum(terms, self.method.least_size(system))
            if system is None or not (found.squares > _ACCURATE * size).all():
                system = self._rotated
                found = self.method.components(system, count)
            self.memo["solved", count] = system, Components(*(part[0] for part in found))
        solved: tuple[System, Components] = self.memo["solved", count]
        return solved

    def attainable(self, dimension: int) -> int:
        dimension = min(dimension, self.max_dimension)
        alive = self._solve(dimension)[1].squares[:dimension] > 0
        return int(np.logical_and.accumulate(alive).sum())

    def parts(self, dimension: int) -> tuple[Components, Array]:
        """The components and their loadings, as rows in the scaled predictors' space."""
        if ("parts", dimension) not in self.memo:
            self.memo["parts", dimension] = self._parts(dimension)
        return self.memo["parts", dimension]

    def _leading(self, dimension: int) -> tuple[Frame, Components, Array]:
        """The same, unsigned and in the coordinates of the frame that they were solved in."""
        system, found = self._solve(dimension)
        found = Components(*(part[:dimension] for part in found))
        return system.frame, found, system.times(found.vectors) / found.squares[:, None]

    def _parts(self, dimension: int) -> tuple[Components, Array]:
        frame, (vectors, slopes, squares, weights), loadings = self._leading(dimension)
        vectors, weights, loadings = map(frame.unrotate, (vectors, weights, loadings))
        first = np.argmax(self.y_spread > 0)
        correlation = slopes[:, first] * np.sqrt(squares / self.sample.n) / self.y_spread[first]
        signed = oriented(vectors.T, correlation, self.spread / self.frame.scale)
        signs = np.sign(np.vecdot(signed.T, vectors))[:, None]
        return Components(signed.T, slopes * signs, squares, weights * signs), loadings * signs

    def basis(self, dimension: int) -> Array:
        return self.parts(dimension)[0].vectors.T / self.frame.scale[:, None]

    def projection(self, dimension: int) -> Array:
        return self.basis(dimension)

    def predictor(self, dimension: int) -> Predictor:
        return Linear(self.y_center, self.parts(dimension)[0].slopes)

    def coefficients(self, dimension: int) -> Array:
        """The intercepts, then the slopes, in the data's units; a column for each response."""
        slopes = self.basis(dimension) @ self.parts(dimension)[0].slopes
        return np.vstack([self.y_center - self.center @ slopes, slopes])

    def explained(self, dimension: int) -> tuple[Array, Array]:
        """The variance of x, and of each response, that each component accounts for."""
        _, found, loadings = self._leading(dimension)
        variance = found.squares / self.sample.n
        return variance * np.vecdot(loadings, loadings), variance[:, None] * found.slopes**2

    @cached_property
    def eigenvalues(self) -> Array:  # type: ignore[override]
        return self.explained(self.attainable(self.method.listed(self.max_dimension)))[0]

    @property
    def testable(self) -> int:
        return self.attainable(self.usual_dimensions)

    def refit(self, sample: Sample) -> Self:
        return type(self)(replace(self.method, by_fold=False), sample)

    def details(self) -> list[tuple[str, str]]:
        scaled = "scaled" if self.method.scale else "not scaled"
        return [("Predictors:", f"{(~self.aliased).sum()} ({scaled})")]

    def _fold_models(self, folds: Folds, count: int) -> Iterator[tuple[System, Components, Any]]:
        """Fits without each fold, a few folds at a time, with those folds' sums or rows."""
        on_axes = self._plain is None or (folds.count == self.sample.n and self.method.downdates)
        whole = self._rotated if on_axes else self._solve(count)[0]
        width = len(whole.whole)
        batches: Iterator[tuple[Any, ...]]
        if by_gram(folds, width):
            key = ("sums", folds, whole is self._plain)
            if key not in self.memo:
                self.memo[key] = Sums.of(folds.sample, whole.frame, folds.count)
            sums = self.memo[key]
            batches = iter([(System.of(whole.frame, sums.others(), whole.whole), sums)])
        else:
            length = self.sample.p if self.method.scale else width
            batches = systems_by_rows(
                whole, folds, max(max(count, 1) * length, self.sample.p // 16)
            )
        for system, *held_out in batches:
            system = system.rescaled() if self.method.scale else system
            yield system, self.method.components(system, count), held_out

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
                return HeldOut(losses, sums.weight, partial(self._row_losses, folds, top))
            t, y, w = held_out
            errors = _errors(
                t - system.x_mean[:, None], y - system.y_mean[:, None], vectors, slopes
            )
            by_row.append(np.square(errors[w > 0]))
        rows = folds.sample.in_memory("This cross-validation").rows
        order = np.concatenate(split_by(rows.cells, folds.count))
        return HeldOut.of_rows(np.concatenate(by_row), rows.w[order], rows.cells[order], order)

    def _row_losses(self, folds: Folds, top: int) -> RowLosses:
        batches = [
            (system.frame, system.x_mean, system.y_mean, system.inward(found.vectors), found.slopes)
            for system, found, _ in self._fold_models(folds, top)
        ]
        (frame, *_), *parts = zip(*batches, strict=True)
        x_mean, y_mean, vectors, slopes = map(np.concatenate, parts)

        def losses(block: Block) -> Array:
            t, y = frame.read(block)
            errors = np.empty((len(block), top + 1, y.shape[1]))
            for k, rows in enumerate(split_by(block.cells, len(vectors))):
                errors[rows] = _errors(
                    t[rows] - x_mean[k], y[rows] - y_mean[k], vectors[k], slopes[k]
                )
            return np.square(errors)

        return RowLosses(folds.sample, losses)

    def dimension_tests(
        self, nulls: Sequence[int], kind: str, resampling: Resampling
    ) -> list[Test]:
        folds, top = self.folds(10), self.attainable(max(self.usual_dimensions, max(nulls) + 1))
        say, compute = equal_say(self.sample), self._row_losses(folds, top).compute
        scoring = self.held_out(folds, top).without_decisive_rows(say).scoring

        def losses(block: Block) -> Array:
            each = compute(block)
            return each @ say * (1 if scoring is None else scoring(block, each)[:, None])

        return randomization_tests(folds.sample, losses, self.row_size(), nulls, resampling)

    def jackknife(self, dimension: int, folds: Folds | None = None) -> Jackknife:
        """By default each row is left out, or above 1,000 rows each of up to 100 folds."""
        if folds is None:
            if ("jackknife", dimension) not in self.memo:
                usual = self._jackknife_folds()
                self.memo["jackknife", dimension] = self.jackknife(dimension, usual)
            known: Jackknife = self.memo["jackknife", dimension]
            return known
        estimate = self.coefficients(dimension)
        replicates, done = np.empty((folds.count, *estimate.shape)), 0
        for system, found, _ in self._fold_models(folds, dimension):
            frame, raw = system.frame, found.slopes.mT @ found.vectors
            scaled = frame.unrotate(raw) if system.stretch is None else system.stretched(raw)
            slopes = scaled / frame.scale
            at_center = system.y_mean - np.matvec(system.inward(raw), system.x_mean)
            intercepts = frame.y_center + at_center - slopes @ frame.center
            batch = replicates[done : done + len(slopes)]
            batch[:, 0], batch[:, 1:] = intercepts, slopes.mT
            done += len(batch)
        return Jackknife.of(estimate, replicates)

    def _jackknife_folds(self) -> Folds:
        sample = self.sample
        coefficients = sample.p * sample.layout.responses
        if sample.n > _LEAVE_ONE_OUT or sample.n * coefficients > MAX_DENSE_CELLS:
            return self.folds(int(np.clip(10**7 // int((~self.aliased).sum()) ** 2, 20, 100)))
        return Folds.labelled(sample.gathered(), np.arange(sample.n))

    def coordinate_tests(
        self,
        hypotheses: Sequence[Hypothesis],
        dimension: int | None,
        kind: str,
        resampling: Resampling,
    ) -> list[Test]:
        assert dimension is not None
        jackknife = self.jackknife(self.attainable(dimension))
        return [jackknife.wald_test(one.columns + 1) for one in hypotheses]


def _check(name: str, sample: Sample) -> None:
    if sample.layout.classes:
        raise SDRError(
            f"{name} needs a numeric response. For classes use sir, or code them as 0 and 1."
        )
    if min(sample.n, sample.p) > MAX_PREDICTORS:
        raise SDRError(
            f"The design has {sample.n:,} rows and {sample.p:,} columns; {name} needs one of "
            f"the two to be at most {MAX_PREDICTORS:,}."
        )


def _accumulated(steps: Array, axis: int) -> Array:
    return np.cumulative_sum(steps, axis=axis, include_initial=True)


def _errors(t: Array, y: Array, vectors: Array, slopes: Array) -> Array:
    """For centred rows: the errors by row, dimension from 0, and response."""
    return y[..., None, :] - _accumulated((t @ vectors.mT)[..., None] * slopes[..., None, :, :], -2)

"""The fitter for methods that decompose a kernel matrix of the whitened predictors."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from .._core.chisq import QuadraticForm, Test
from .._core.coordinate_tests import Probe, coordinate_forms, given_dimension
from .._core.covariance_tests import Part, rank_form
from .._core.errors import SDRError
from .._core.far_rows import steadied
from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.permutation import permuted_coordinate_tests
from .._core.progress import progress
from .._core.resampling import Resampling, permutation_pvalue, usual_count
from .._core.sample import Block, MemorySample, Sample
from .._core.subspace import complement
from .._core.whitening import MAX_PREDICTORS, Whitened
from .base import Fit, Hypothesis, Method, oriented

# Tests on all the predictors' products take n p^3 operations for each null and each term.
MAX_CURVED_PREDICTORS = 200


class WhitenedFit(Fit):
    """A fit whose directions are found among the whitened predictors."""

    def __init__(self, method: Method, sample: Sample, whitened: Whitened) -> None:
        self.method, self.sample, self.whitened = method, sample, whitened
        self.center, self.spread = whitened.center, whitened.spread
        self.aliased = np.count_nonzero(whitened.whitening.matrix, axis=1) == 0

    @abstractmethod
    def white_basis(self, dimension: int) -> Array:
        """An orthonormal basis in z."""

    def basis(self, dimension: int) -> Array:
        white = self.white_basis(dimension)
        correlation = white.T @ self.whitened.trend
        return oriented(self.whitened.whitening.matrix @ white, correlation, self.spread)

    @cached_property
    def rows(self) -> Sample:
        """The sample with z for x."""
        return self.whitened.rows()

    def constraints(self, columns: Array) -> Array:
        """Vectors in z to which a direction is orthogonal when it leaves out these columns."""
        return np.asarray(self.whitened.whitening.matrix[columns].T)

    def index_space(self) -> Array:
        return self.whitened.loadings.T

    def row_size(self) -> Callable[[Block], Array]:
        center, matrix = self.center, self.whitened.whitening.matrix
        return lambda block: squared_norms(block.matrix.read(center) @ matrix)


class KernelFit(WhitenedFit):
    """Directions are the left singular vectors of K, and tests rest on the `parts`' targets.

    The tests here suit a kernel that is the covariance of z with functions of the response.
    A method that also sees curvature overrides `dimension_forms` and `probe`.
    """

    dimension_kinds: ClassVar[tuple[str, ...]] = ("robust", "permutation")
    coordinate_kinds: ClassVar[tuple[str, ...]] = ("robust", "permutation")
    curved: ClassVar[bool] = False
    most_tested: ClassVar[int] = MAX_PREDICTORS  # predictor columns, in the robust tests
    needs_linearity = True
    # Brings the eigenvalues to about SIR's scale, which the ladle and augmentation presume.
    spectrum_unit: ClassVar[float] = 1.0

    _preferred: Array | None = None

    def __init__(self, method: Method, sample: Sample, whitened: Whitened, kernel: Array) -> None:
        super().__init__(method, sample, whitened)
        self.kernel = kernel
        self.vectors, self.spectrum = decompose(kernel)
        self.eigenvalues = self.spectrum
        self.max_dimension = min(kernel.shape)

    def white_basis(self, dimension: int) -> Array:
        return untied(self.vectors, self.eigenvalues, dimension)[:, :dimension]

    @cached_property
    def own_vectors(self) -> Array:
        return np.hstack([self.vectors, complement(self.vectors)])

    @property
    def tested_kernel(self) -> tuple[Array, Array]:
        """The eigenvectors, as a full basis of z, and the eigenvalues that the tests go by."""
        return self.own_vectors, self.spectrum

    @property
    def tested_vectors(self) -> Array:
        """A full basis of z; the test of dimension m takes the first m vectors as active."""
        return self.tested_kernel[0] if self._preferred is None else self._preferred

    @cached_property
    def _reweighted(self) -> Self | None:
        sample = steadied(self.whitened) if self.curved else None
        try:
            refit = sample and self.refit(sample)
        except SDRError:
            # Other weights can leave a slice with one row, or a group's covariance singular.
            return None
        if not refit or (refit.aliased != self.aliased).any():
            return None
        if self.needs_constant_variance:
            # Whitening again has blown up any axis that far rows have to themselves, such as a
            # rare level's. Rank the directions at their earlier scale.
            scale, (vectors, values) = self._z_on(refit), refit.tested_kernel
            ranked, sizes, _ = np.linalg.svd(scale.T @ vectors * np.sqrt(values))
            ranked = untied(ranked, sizes, len(sizes))
            refit._preferred = np.linalg.qr(np.linalg.solve(scale.T, ranked))[0]
        return refit

    @property
    def steady(self) -> Self:
        """The fit that tests of curvature rely on: one that a few far rows have not captured."""
        return self._reweighted or self

    def _z_on(self, other: "KernelFit") -> Array:
        """This fit's z as a linear function of another's."""
        return other.whitened.loadings.T @ self.whitened.whitening.matrix

    def captured(self, dimension: int) -> list[int]:
        if not dimension or (steady := self.steady) is self:
            return []
        indices = self._z_on(steady) @ self.vectors
        variance = squared_norms(indices.T)
        shared = squared_norms(indices.T @ steady.tested_vectors[:, :dimension]) / variance
        # Far rows hold a quarter of the index's variance, and without them it is not found.
        false = (variance < 0.75) & (shared < 0.5)
        passed = (~false).cumsum() < dimension
        return np.flatnonzero(false & passed)[: self.max_dimension - dimension].tolist()

    def own_basis(self, other: "KernelFit", white: Array) -> Array:
        """Vectors in another fit's z, as the start of an orthonormal basis of this one's."""
        if other is self:
            return white
        return np.linalg.qr(other._z_on(self) @ white, "complete")[0]

    @property
    @abstractmethod
    def parts(self) -> list[Part]: ...

    @cached_property
    def effective_n(self) -> float:
        """Kish's sample size, with which classical tests allow for weights."""
        if not self.sample.layout.weighted:
            return self.sample.n
        return self.sample.n**2 / float(self.sample.reduce(lambda block: block.w @ block.w))

    def dimension_tests(
        self, nulls: Sequence[int], kind: str, resampling: Resampling
    ) -> list[Test]:
        if kind == "robust":
            self._check_width()
            return self.referred(self.dimension_forms(nulls))
        if kind == "classical":
            return [self.classical_dimension_test(m) for m in nulls]
        draws = resampling.draws(self.strata, usual_count(self.sample.n), replace=False)
        observed = np.array([self.tail(m) for m in nulls])
        pvalues = permutation_pvalue(observed, self.permuted_tails(nulls, draws))
        return [
            Test(t, self.dimension_df(m), p)
            for t, m, p in zip(observed, nulls, pvalues, strict=True)
        ]

    def _check_width(self) -> None:
        if self.whitened.rank > self.most_tested:
            raise SDRError(
                f"There are {self.whitened.rank:,} predictor columns; the limit for the tests of "
                f"{self.method.about.name} is {self.most_tested:,}. Give dimension=, or use fewer "
                "terms, or sir."
            )

    def independence_test(self, resampling: Resampling) -> Test | None:
        """Permute the predictors against the response, without the weights.

        Sampling that depends on the predictors, or on the response, keeps the two independent.
        Weighted rows would not be exchangeable.
        """
        fit = self.permutable
        if fit is None:
            return None
        if fit.sample.layout.weighted:
            unweighted = fit.sample.map(lambda rows: replace(rows, weights=None), weighted=False)
            fit = fit.refit(unweighted.gathered())
        return fit.dimension_tests([0], "permutation", resampling)[0]

    def referred(self, forms: Iterable[QuadraticForm]) -> list[Test]:
        """These statistics have no natural scale, so give them the one that readers know."""
        return [form.on_chi2_scale().test() for form in forms]

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        return [rank_form(self.parts, m) for m in nulls]

    def classical_dimension_test(self, null: int) -> Test:
        raise NotImplementedError

    def dimension_df(self, null: int) -> float:
        targets = sum(part.cross.shape[1] for part in self.parts)
        return (self.whitened.rank - null) * (targets - null)

    def tail(self, null: int) -> float:
        return self.sample.n * float(self.spectrum[null:].sum())

    def permuted_tails(self, nulls: Sequence[int], draws: Iterable[Array]) -> Array:
        """`tail` after refitting with the inactive directions' rows permuted together."""
        basis = self.tested_vectors
        return np.array(
            [[self.permuted(m, order, basis).tail(m) for m in nulls] for order in draws]
        )

    def permuted(self, null: int, order: Array, basis: Array) -> "KernelFit":
        z = self.local_rows.rows.x @ basis
        z[:, null:] = z[order, null:]
        return self.kernel_fit.refit(self.sample.in_memory("A permutation test").with_x(z))

    @property
    def kernel_fit(self) -> "KernelFit":
        """The fit whose eigenvalues and eigenvectors these are."""
        return self

    @cached_property
    def local_rows(self) -> MemorySample:
        return self.rows.in_memory("A permutation test")

    def probe(self, part: Part, tested: Array) -> Probe:
        return Probe(tested)

    def probes(
        self, part: Part, hypotheses: Sequence[Hypothesis], dimension: int | None
    ) -> list[Probe]:
        probes = [self.probe(part, part.own(self.constraints(one.columns))) for one in hypotheses]
        if dimension is None:
            return probes
        active = part.split(self.tested_vectors[:, dimension:])[0]
        return given_dimension(part, probes, active, self.curved, not self.needs_constant_variance)

    def coordinate_forms(
        self, hypotheses: Sequence[Hypothesis], dimension: int | None
    ) -> list[QuadraticForm]:
        # Groups are independent, so their statistics and cumulants add.
        by_part = [
            coordinate_forms(part, self.probes(part, hypotheses, dimension))
            for part in progress(self.parts, len(self.parts), "groups")
        ]
        return [sum(forms[1:], forms[0]) for forms in zip(*by_part, strict=True)]

    def coordinate_tests(
        self,
        hypotheses: Sequence[Hypothesis],
        dimension: int | None,
        kind: str,
        resampling: Resampling,
    ) -> list[Test]:
        if kind != "classical":
            self._check_width()
        if kind == "robust":
            return self.referred(self.steady.coordinate_forms(hypotheses, dimension))
        if kind == "classical":
            return [self.classical_coordinate_test(one.columns, dimension) for one in hypotheses]
        probes = [self.probes(part, hypotheses, dimension) for part in self.parts]
        rare = [one.rare for one in hypotheses]
        return permuted_coordinate_tests(self.parts, probes, rare, self.strata, resampling)

    def classical_coordinate_test(self, columns: Array, dimension: int | None) -> Test:
        raise NotImplementedError


def untied(vectors: Array, values: Array, count: int) -> Array:
    """Where eigenvalues tie, as in a balanced design, a basis that rounding does not pick."""
    values = values[: vectors.shape[1]]
    tied = np.abs(values[1:] - values[:-1]) <= 1e-10 * np.abs(values[1:]) + 1e-24 * abs(values[0])
    if not tied[:count].any():
        return vectors
    vectors, ruler = vectors.copy(), np.sqrt(np.arange(2, len(vectors) + 2))
    for run in np.split(np.arange(len(values)), np.flatnonzero(~tied) + 1):
        vectors[:, run] @= np.linalg.eigh(vectors[:, run].T * ruler @ vectors[:, run])[1]
    return vectors


def decompose(kernel: Array) -> tuple[Array, Array]:
    """The leading eigenvectors of KK' and all its eigenvalues."""
    p, columns = kernel.shape
    if columns > 2 * p:
        values, vectors = np.linalg.eigh(kernel @ kernel.T)
        return vectors[:, ::-1], np.maximum(values[::-1], 0)
    vectors, values, _ = np.linalg.svd(kernel, full_matrices=False)
    return vectors, np.concatenate([values**2, np.zeros(p - len(values))])

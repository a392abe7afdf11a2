"""Principal Hessian directions (Li 1992; Cook 1998), and for k moments (Yin and Cook 2006)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.chisq import QuadraticForm, Test, chi2_test
from .._core.coordinate_tests import Probe
from .._core.covariance_tests import Part, partial_form
from .._core.errors import TooFewRowsError, check_choice
from .._core.matrix import Array
from .._core.moments import (
    mean_product,
    project,
    regress,
    row_products,
    row_squares,
    squared_norms,
    with_constant,
)
from .._core.progress import progress
from .._core.sample import Block, Sample
from .._core.subspace import complement
from .base import CONSTANT_VARIANCE, About, Method
from .kernel import MAX_CURVED_PREDICTORS
from .powers import PowerFit, PowerMoments, Powers, check_moments, moment_subspace

_LINEAR = "a linear trend: try iht, sir or mave"
_MAX_QUADRATIC = 100
_STEPS = 3
_SECOND_START = 0.2  # the p-value below which one is worth its cost


@dataclass(frozen=True)
class PHD(Method):
    kind: str = "residual"

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, ("residual", "response", "quadratic"))

    @property
    def about(self) -> About:
        return About(
            "phd", "Principal Hessian Directions", moment_subspace(1), CONSTANT_VARIANCE, _LINEAR
        )

    def fit(self, sample: Sample) -> "PHDFit":
        moments = PowerMoments.of(sample, 1, "phd")
        if self.kind == "quadratic":
            hessian, variance = _quadratic_fit(moments)
        else:
            (hessian,) = moments.hessians(self.kind == "residual")
            variance = 1 - np.square(moments.whitened.cross).sum() * (self.kind == "residual")
        # An exact fit leaves only rounding, which must not be scaled up into a signal.
        scale = np.sqrt(max(variance, 1e-13))
        fit = PHDFit(self, sample, moments, hessian / scale)
        values, vectors = np.linalg.eigh(hessian)
        order = np.argsort(-np.abs(values) * (1 + 1e-9 * (values > 0)))
        fit.vectors, fit.eigenvalues = vectors[:, order], values[order] * moments.powers.spread
        return fit


@dataclass(frozen=True)
class PHDK(Method):
    moments: int = 2

    def __post_init__(self) -> None:
        check_moments(self.moments)

    @property
    def about(self) -> About:
        title = "Principal Hessian Directions for k Moments"
        return About("phdk", title, moment_subspace(self.moments), CONSTANT_VARIANCE, _LINEAR)

    def fit(self, sample: Sample) -> "HessianFit":
        moments = PowerMoments.of(sample, self.moments, "phdk")
        return HessianFit(self, sample, moments, np.hstack(list(moments.hessians(residual=False))))


def _quadratic_fit(moments: PowerMoments) -> tuple[Array, float]:
    """The Hessian of the least-squares quadratic, and the variance that it leaves."""
    rows, powers, p = moments.whitened.rows(), moments.powers, moments.whitened.rank
    terms = (p + 1) * (p + 2) // 2
    if terms >= rows.n or p > _MAX_QUADRATIC:
        raise TooFewRowsError(
            f"A full quadratic in {p} predictors has {terms:,} coefficients. It needs more rows "
            f"than that, and at most {_MAX_QUADRATIC} predictors. Use kind='residual'."
        )

    def variables(block: Block) -> tuple[Array, Array]:
        return with_constant(block.x, row_squares(block.x)), powers(block)

    def residuals(block: Block) -> tuple[Array, Array]:
        regressors, response = variables(block)
        return (rest := response - regressors @ coefficients), rest

    coefficients, _ = regress(rows, variables, terms)
    # The last factors allow for the coefficients fitted, and for their collinearity.
    variance = mean_product(rows, residuals, terms).item() * (rows.n / (rows.n - terms)) ** 2
    return _hessian(coefficients[p + 1 :, 0], p), variance


class HessianFit(PowerFit):
    curved = needs_constant_variance = True
    most_tested = MAX_CURVED_PREDICTORS

    def dimension_df(self, null: int) -> float:
        left = self.whitened.rank - null
        return len(self.powers.means) * left * (left + 1) / 2

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        """Is there curvature in the inactive directions, given a quadratic in the active ones?

        Fitting the active directions' products with all of z first takes the signal out of
        the residuals, and makes the error in those directions harmless.
        """
        return list(map(self._dimension_form, progress(nulls, len(nulls), "dimensions")))

    def _dimension_form(self, null: int) -> QuadraticForm:
        steady = self.steady if null else self
        form = self._form_from(steady, steady.tested_vectors, null)
        if null and len(self.powers.means) > 1 and form.test().pvalue < _SECOND_START:
            # Noise in a higher moment can lead away from directions that would satisfy the null.
            of_the_mean = np.linalg.svd(steady.kernel[:, : self.rows.p])[0]
            other = self._form_from(steady, of_the_mean, null)
            return max(form, other, key=lambda one: one.test().pvalue)
        return form

    def _form_from(self, steady: "HessianFit", start: Array, null: int) -> QuadraticForm:
        crossed = null if (null + 1) * self.rows.p < self.rows.n / 2 else 0
        white = _refined(steady.rows, steady.powers, start, null) if crossed else start
        basis = self.own_basis(steady, white)
        variables = partial(_curvature_variables, self.powers, basis, null, crossed)
        # A quadratic misfits the higher moments, most of all at the rows of high leverage.
        power = 0.6 if null and len(self.powers.means) > 1 else 0.5
        return partial_form(self.rows, variables, power) * 0.5

    def probe(self, part: Part, tested: Array) -> Probe:
        p, r = tested.shape
        df = len(self.powers.means) * (r * (p - r + 1) + r * (r + 1) / 2)
        # Scaled so that these many products do not drown u's one linear term.
        return Probe(tested, complement(tested) / p**0.25, 0.5**0.5 / p**0.25, df)


def _curvature_variables(
    powers: Powers, basis: Array, null: int, crossed: int, block: Block
) -> tuple[Array, Array, Array]:
    z = project(block.x, basis)
    damping = _damping(z[:, :null])
    squares = row_squares(z[:, null:] * np.sqrt(damping))
    return powers(block) * damping, squares, _quadratic_terms(z, null, crossed) * damping


def _damping(active: Array) -> Array:
    """Roots of row weights. A quadratic misfits most far out, where heavy tails then mislead.

    A function of the active directions leaves the null as it is.
    """
    return 1 / np.sqrt(1 + squared_norms(active) / max(active.shape[1], 1))[:, None]


def _quadratic_terms(z: Array, null: int, crossed: int) -> Array:
    return with_constant(z, row_squares(z[:, :null]), row_products(z[:, :crossed], z[:, null:]))


def _refined(rows: Sample, powers: Powers, basis: Array, null: int) -> Array:
    """Gauss-Newton steps toward the best quadratic in `null` directions."""

    def variables(basis: Array, block: Block) -> tuple[Array, Array]:
        z = project(block.x, basis)
        damping = _damping(z[:, :null])
        return _quadratic_terms(z, null, null) * damping, powers(block) * damping

    p, own = len(basis), null * (null + 1) // 2
    for _ in range(_STEPS):
        coefficients = regress(rows, partial(variables, basis), (null + 1) * p)[0][1 + p :]
        columns = [
            np.vstack([_hessian(one[:own], null), one[own:].reshape(null, -1).T])
            for one in coefficients.T
        ]
        basis = basis @ np.linalg.svd(np.hstack(columns))[0]
    return basis


def _hessian(coefficients: Array, p: int) -> Array:
    """From the coefficients of `row_squares`."""
    upper = np.diag(coefficients[:p])
    upper[np.triu_indices(p, 1)] = coefficients[p:] * np.sqrt(2)
    return upper + upper.T


class PHDFit(HessianFit):
    dimension_kinds = ("robust", "classical", "permutation")

    def classical_dimension_test(self, null: int) -> Test:
        statistic = (self.effective_n - 1) * self.spectrum[null:].sum() / 2
        return chi2_test(statistic, self.dimension_df(null))

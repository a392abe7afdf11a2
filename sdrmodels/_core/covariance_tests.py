"""Robust tests on a covariance matrix between whitened predictors and functions of the response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .chisq import QuadraticForm
from .errors import SDRError
from .groups import OwnKernel, common_basis
from .limits import MAX_HELD_CELLS
from .matrix import Array
from .moments import mean_product, project, regress, row_products, squared_norms
from .robust import Cumulants, Influence, dense_cumulants, grouped_cumulants, quadratic_form
from .sample import Block, Sample
from .sketch import check_moments
from .sliced_cumulants import Indicators, SliceScores, sliced_cumulants
from .subspace import complement, off


@dataclass(frozen=True)
class Part:
    """Rows that are whitened by themselves: the whole sample, or one group.

    `targets` are centred functions of the response, `cross` is cov(z, targets), and the
    symmetric `turn` takes the pooled z to this part's own.
    """

    rows: Sample
    targets: Callable[[Block], Array]
    cross: Array
    turn: Array
    share: float = 1.0
    means_fitted: int = 1

    def own(self, tested: Array) -> Array:
        """In the part's z, an orthonormal basis of constraints stated in the pooled z."""
        turned = self.turn @ tested
        return turned / np.linalg.norm(turned) if turned.shape[1] == 1 else np.linalg.qr(turned)[0]

    def split(self, inactive: Array) -> tuple[Array, Array]:
        """The part's own bases of the active and the inactive directions."""
        own = self.own(inactive)
        return complement(own), own


def own_kernels(parts: Sequence[Part]) -> list[OwnKernel]:
    return [OwnKernel(np.sqrt(part.share) * part.cross, part.turn) for part in parts]


def rank_form(parts: Sequence[Part], rank: int) -> QuadraticForm:
    """Test that the parts' covariances lie in one subspace of this dimension."""
    if len(parts) > 1:
        return _grouped_rank_form(parts, rank)
    (part,) = parts
    left, _, right = np.linalg.svd(part.cross)
    contrasts, n = right[rank:].T, part.rows.n
    influence = partial(_rank_influence, part.targets, contrasts, None, left, rank, n)
    tested = left[:, rank:].T @ part.cross @ contrasts
    return quadratic_form(tested, n, dense_cumulants(part.rows, influence, tested.size))


def _grouped_rank_form(parts: Sequence[Part], rank: int) -> QuadraticForm:
    """What each group has outside the common subspace, less what moving that could explain."""
    n = sum(part.rows.n for part in parts)
    basis = common_basis(own_kernels(parts), rank)
    inactive = complement(basis)
    moments = inactive.shape[1] * sum(part.cross.shape[1] for part in parts)
    check_moments(moments)
    if (size := moments * inactive.shape[1] * rank) > MAX_HELD_CELLS:
        raise SDRError(
            f"With groups, the test of dimension {rank} holds {size:,} numbers (dimension times "
            f"slices times predictor columns squared); the limit is {MAX_HELD_CELLS:,}. Use fewer "
            "slices, groups or predictors, or pooled=True."
        )
    blocks, tangents, influences = [], [], []
    for part in parts:
        active, own = part.split(inactive)
        root, scale = np.linalg.inv(part.turn), np.sqrt(part.share)
        blocks.append(scale * (part.cross.T @ own).ravel())
        coordinates = np.linalg.lstsq(root @ basis, part.cross)[0]
        tangents.append(scale * np.kron(coordinates.T, own.T @ root @ inactive))
        explained, every = active @ (active.T @ part.cross), np.eye(part.cross.shape[1])
        both = np.hstack([active, own])
        # A part's weights have mean 1 in the part, not in the whole.
        g = partial(_rank_influence, part.targets, every, explained, both, rank, part.rows.n)
        influences.append(
            Influence(part.rows, partial(_times, scale * n / part.rows.n, g), len(blocks[-1]))
        )
    movable = np.linalg.qr(np.vstack(tangents))[0]
    tested = off(movable, np.concatenate(blocks))
    cumulants = grouped_cumulants(influences, movable)
    return quadratic_form(tested, n, cumulants, moments - movable.shape[1])


def _times(factor: float, influence: Callable[[Block], Array], block: Block) -> Array:
    return factor * influence(block)


def _rank_influence(
    targets: Callable[[Block], Array],
    contrasts: Array,
    explained: Array | None,
    basis: Array,
    rank: int,
    n: int,
    block: Block,
) -> Array:
    z = block.x
    inactive = _inactive_rows([rank], n, 1.5, block.with_x(project(z, basis)), 0)
    errors = project(targets(block), contrasts)
    if explained is not None:
        errors -= project(z, explained)
    return row_products(errors, inactive)


def sliced_rank_cumulants(
    rows: Sample, nulls: Sequence[int], scores: Sequence[SliceScores | Indicators], power: float
) -> list[Cumulants]:
    """For several ranks in one pass. The columns of `rows` are the singular vectors' indices."""
    inactive = partial(_inactive_rows, list(nulls), rows.n, power)
    return sliced_cumulants(rows, inactive, [rows.p - m for m in nulls], scores)


def _inactive_rows(nulls: list[int], n: int, power: float, block: Block, case: int) -> Array:
    z, m = block.x, nulls[case]
    return z[:, m:] * unshrink(block, 1 + squared_norms(z[:, :m]), m + 1, n, power)[:, None]


def partial_form(
    rows: Sample, variables: Callable[[Block], Sequence[Array]], power: float = 1
) -> QuadraticForm:
    """Test that targets and features are uncorrelated given regressors, from (those three)."""
    count, features, regressors = (part.shape[1] for part in variables(rows.head().take(slice(1))))

    def stacked(block: Block) -> tuple[Array, Array]:
        targets, tested, given = variables(block)
        return given, np.concatenate([targets.T, tested.T]).T

    coefficients, whitener = regress(rows, stacked, features + regressors)
    n = rows.n

    def residuals(block: Block) -> tuple[Array, Array, Array]:
        given, both = stacked(block)
        both -= project(given, coefficients)
        return both[:, :count], both[:, count:], given

    def influence(block: Block) -> Array:
        targets, tested, given = residuals(block)
        factor = unshrink(block, squared_norms(given @ whitener), whitener.shape[1], n, power)
        return row_products(targets * factor[:, None], tested)

    block = mean_product(rows, lambda block: residuals(block)[:2], features + regressors)
    cumulants = dense_cumulants(rows, influence, block.size)
    if cumulants[0] < 1e-14:
        # Only rounding is left, as when the regressors span the squares of a factor's columns.
        return QuadraticForm(0, block.size, 0, 0, 0)
    return quadratic_form(block, n, cumulants)


def unshrink(block: Block, squared: Array, fitted: int, n: int, power: float = 1) -> Array:
    """The factor that restores what fitting `fitted` regressors took from a row.

    `squared` is n times the row's leverage. On average this is the usual allowance for degrees of
    freedom. A row of high leverage gets a jackknife's, which it needs if its variance is large too.
    `power` is 1 for a product of two residuals; other values were set by the level study.
    """
    own = np.subtract(n, squared if block.weights is None else squared * block.weights)
    np.maximum(own, 0.2 * n, out=own)
    usual = n**power * (1 - min(fitted / n, 0.8)) ** (power - 0.5)
    return np.divide(usual, own if power == 1 else own**power, out=own)

"""Robust tests on a covariance matrix between whitened predictors and functions of the response."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .chisq import QuadraticForm
from .matrix import Array
from .moments import mean_product, project, regress, row_products, squared_norms
from .robust import check_width, dense_cumulants, quadratic_form
from .sample import Block, Sample
from .subspace import complement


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


def side_by_side(parts: Sequence[Part]) -> Array:
    return np.hstack([np.sqrt(part.share) * part.turn @ part.cross for part in parts])


def rank_form(parts: Sequence[Part], rank: int) -> QuadraticForm:
    """Test that the parts' covariances, side by side, have this rank."""
    n = sum(part.rows.n for part in parts)
    kernel = side_by_side(parts)
    left, _, right = np.linalg.svd(kernel)
    inactive, contrasts = left[:, rank:], right[rank:].T
    stops = np.cumsum([part.cross.shape[1] for part in parts])
    influences = []
    for part, own in zip(parts, np.split(contrasts, stops[:-1]), strict=True):
        # A part's weights have mean 1 in the part, not in the whole.
        own = own * np.sqrt(part.share) * n / part.rows.n
        active = part.split(inactive)[0]
        explained = active @ (active.T @ part.cross @ own)
        influence = partial(
            _rank_influence, part.targets, own, explained, part.turn @ inactive, active, part.rows.n
        )
        influences.append((part.rows, influence))
    tested = inactive.T @ kernel @ contrasts
    return quadratic_form(tested, n, dense_cumulants(influences, tested.size))


def _rank_influence(
    targets: Callable[[Block], Array],
    contrasts: Array,
    explained: Array,
    tested: Array,
    active: Array,
    n: int,
    block: Block,
) -> Array:
    z = block.x
    factor = unshrink(block, 1 + squared_norms(z @ active), 1 + active.shape[1], n, 1.5)[:, None]
    return row_products((targets(block) @ contrasts - z @ explained) * factor, project(z, tested))


def partial_form(
    rows: Sample, variables: Callable[[Block], Sequence[Array]], power: float = 1
) -> QuadraticForm:
    """Test that targets and features are uncorrelated given regressors, from (those three)."""
    count, features, regressors = (part.shape[1] for part in variables(rows.head().take(slice(1))))
    check_width(count * features, rows.n)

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
        return row_products(
            targets
            * unshrink(block, squared_norms(given @ whitener), whitener.shape[1], n, power)[
                :, None
            ],
            tested,
        )

    block = mean_product(rows, lambda block: residuals(block)[:2], features + regressors)
    return quadratic_form(block, n, dense_cumulants([(rows, influence)], block.size))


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

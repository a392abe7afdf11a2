"""Tests shared by the methods that compare the slices' second moments.

SAVE and directional regression estimate the same subspace, and one set of tests serves both:
it asks whether the inactive directions' means, spread or shape change with the slice.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from .._core.chisq import QuadraticForm
from .._core.coordinate_tests import Probe
from .._core.covariance_tests import Part, own_kernels, partial_form, rank_form
from .._core.groups import common_basis, pooled_kernel
from .._core.matrix import Array
from .._core.moments import (
    mean_product,
    project,
    row_products,
    row_squares,
    squared_norms,
    with_constant,
)
from .._core.progress import progress
from .._core.robust import quadratic_form
from .._core.sample import Block, Sample
from .._core.sliced_cumulants import Indicators, sliced_cumulants
from .._core.subspace import complement
from .kernel import MAX_CURVED_PREDICTORS, decompose, untied
from .sliced import SlicedFit, SliceMoments


def directional_kernel(slices: SliceMoments) -> Array:
    cross = slices.cross
    between = cross @ cross.T
    excess = slices.side_by_side(slices.seconds - np.eye(len(cross)))
    return np.asarray(np.sqrt(2) * np.hstack([excess, between, np.sqrt(between.trace()) * cross]))


class SecondMomentFit(SlicedFit):
    curved = needs_constant_variance = True
    most_tested = MAX_CURVED_PREDICTORS

    @cached_property
    def tested_kernel(self) -> tuple[Array, Array]:
        """SAVE's own directions are too noisy for the tests where the means differ."""
        kernels = self.own_kernels(lambda one: np.hstack([directional_kernel(one), 2 * one.cross]))
        vectors, values = decompose(pooled_kernel(kernels))
        # A class of fewer rows than predictors has no spread along several axes, which tie.
        return untied(vectors, values, len(values)), values

    def dimension_df(self, null: int) -> float:
        left = self.whitened.rank - null
        return sum(len(one.cells) - 1 for one in self.groups) * left * (left + 1) / 2

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        return [self._dimension_form(m) for m in progress(nulls, len(nulls), "dimensions")]

    def _dimension_form(self, null: int) -> QuadraticForm:
        steady = self.steady if null else self
        inactive = self.own_basis(steady, steady.tested_vectors)[:, null:]
        left, pairs = inactive.shape[1], list(zip(self.groups, self.group_parts, strict=True))
        for _ in range(2 if null else 1):
            augmented = [
                _with_curvature(part, slices, part.split(inactive)[0]) for slices, part in pairs
            ]
            inactive = complement(common_basis(own_kernels(augmented), null))
        # The means have fewer degrees of freedom than the second moments; give them equal say.
        weight = np.sqrt((left + 1) / 2)
        means, forms, overlap = rank_form(augmented, null) * weight, [], 0.0
        for slices, part in progress(pairs, len(pairs), "groups"):
            active, own = part.split(inactive)
            spread = partial(_spread_variables, part.targets, active, own)
            forms.append(partial_form(part.rows, spread))
            if left > 1:
                forms.append(_shape_form(part, slices, own))
            overlap += weight * (len(slices.shares) - 1) * _skewness(part.rows, own)
        return means.plus_correlated(sum(forms[1:], forms[0]), overlap)

    def probe(self, part: Part, tested: Array) -> Probe:
        return Probe(tested, squares=0.5**0.5)

    def tail(self, null: int) -> float:
        return self.sample.n * float(self.tested_kernel[1][null:].sum())


def _with_curvature(part: Part, slices: SliceMoments, active: Array) -> Part:
    """Add a target for each active direction, so that the covariance has that rank at least."""
    if not active.size:
        return part
    excess = active.T @ (slices.seconds - np.eye(len(active))) @ active
    blocks = np.tensordot(slices.table.T * slices.shares, excess, 1).reshape(-1, active.shape[1])
    mix = np.linalg.svd(blocks, full_matrices=False)[0]
    indicators = part.targets

    def raw(block: Block) -> Array:
        e = indicators(block)
        return np.concatenate([e.T, mix.T @ row_products(e, project(block.x, active)).T]).T

    moments = mean_product(part.rows, lambda block: (with_constant(block.x), raw(block)))
    return replace(part, targets=lambda block: raw(block) - moments[0], cross=moments[1:])


def _spread_variables(
    targets: Callable[[Block], Array], active: Array, inactive: Array, block: Block
) -> tuple[Array, Array, Array]:
    # Given the active radius: under multivariate t, the inactive spread is linear in it.
    z = block.x
    w = project(z, inactive)
    spread = squared_norms(w)[:, None] / np.sqrt(2 * w.shape[1])
    return targets(block), spread, with_constant(squared_norms(project(z, active))[:, None])


def _shape_form(part: Part, slices: SliceMoments, inactive: Array) -> QuadraticForm:
    """The inactive second moments less a multiple of the identity, which ellipticity allows."""
    left = inactive.shape[1]
    width = left * (left + 1) // 2
    blocks = inactive.T @ slices.seconds @ inactive
    blocks -= blocks.trace(0, 1, 2)[:, None, None] * np.eye(left) / left
    tested = np.tensordot(slices.table.T * slices.shares, blocks, 1)

    def features(block: Block, case: int) -> Array:
        squares = row_squares(project(block.x, inactive))
        squares[:, :left] -= squares[:, :left].mean(axis=1, keepdims=True)
        return squares

    centered = Indicators(slices.shares, np.sqrt(slices.shares)[:, None])
    (cumulants,) = sliced_cumulants(part.rows, features, [width], [centered])
    return quadratic_form(tested, part.rows.n, cumulants, len(tested) * (width - 1)) * 0.5


def _skewness(rows: Sample, inactive: Array) -> float:
    """The squared size of the third moments, which correlate the means with the second moments."""

    def summarize(block: Block) -> tuple[Array, float]:
        w = project(block.x, inactive)
        return block.weigh(w, 2).T @ row_squares(w), block.w**4 @ squared_norms(w) ** 3

    third, own = rows.reduce(summarize, inactive.shape[1] ** 2 // 2)
    return max(float(np.vdot(third, third) - own), 0) / 2 / rows.n**2

"""Iterative Hessian transformation (Cook and Li 2002), for k moments (Gan and You 2016)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from .._core.chisq import QuadraticForm, Test
from .._core.coordinate_tests import Probe
from .._core.covariance_tests import Part, rank_form, unshrink
from .._core.errors import check_choice
from .._core.matrix import Array
from .._core.moments import mean_product, row_products, squared_norms
from .._core.resampling import Resampling
from .._core.robust import dense_cumulants, quadratic_form
from .._core.sample import Block, MemorySample, Sample
from .._core.subspace import off
from .base import FEW_ROWS, LINEARITY, About, Method
from .powers import PowerFit, PowerMoments, check_moments, moment_subspace

_DEPENDENT = 1e-8


@dataclass(frozen=True)
class IHT(Method):
    moments: int = 1
    kind: str = "residual"

    def __post_init__(self) -> None:
        check_moments(self.moments)
        check_choice("kind", self.kind, ("residual", "response"))

    @property
    def about(self) -> About:
        blind_to = (
            "curvature that no linear trend leads to, such as x2 in y = x1 + x2^2: "
            "try phd, directional or mave"
        )
        title = "Iterative Hessian Transformation"
        return About("iht", title, moment_subspace(self.moments), LINEARITY, blind_to)

    def fit(self, sample: Sample) -> "IHTFit":
        moments = PowerMoments.of(sample, self.moments, "iht")
        hessians = moments.hessians(self.kind == "residual")
        norms = np.maximum(np.abs(np.linalg.eigvalsh(hessians)).max(axis=1), 1)
        hessians /= norms[:, None, None]
        sequences = map(_sequence, hessians, moments.whitened.cross.T)
        fit = IHTFit(self, sample, moments, np.hstack(list(sequences)))
        fit.hessians, fit.norms = hessians, norms
        return fit


def _sequence(hessian: Array, start: Array) -> Array:
    """b, Hb, H^2 b, ... until the next vector depends on the earlier ones to rounding."""
    vectors, basis = [start], np.zeros((len(start), len(start)))
    for k in range(len(start)):
        rest = vectors[k] - (basis @ vectors[k]) @ basis
        rest -= (basis @ rest) @ basis
        length = np.linalg.norm(rest)
        if length <= _DEPENDENT * np.linalg.norm(vectors[k]) + 1e-14:
            break
        basis[k] = rest / length
        vectors.append(hessian @ vectors[k])
    return np.column_stack(vectors[:-1] or vectors)


class IHTFit(PowerFit):
    # Permuting needs independent predictors, and IHT exists for those that are not.
    dimension_kinds = ("robust",)
    curved = True

    hessians: Array
    norms: Array

    def dimension_tests(
        self, nulls: Sequence[int], kind: str, resampling: Resampling
    ) -> list[Test]:
        tests = super().dimension_tests(nulls, kind, resampling)
        if self._permutes_first and nulls[0] == 0:
            tests[:1] = super().dimension_tests([0], "permutation", resampling)
        return tests

    @property
    def _permutes_first(self) -> bool:
        # At dimension 0 permuting is valid for any predictors.
        return self.smallest_slice < FEW_ROWS and isinstance(self.sample, MemorySample)

    def notes(self, dimension: int) -> Iterable[str]:
        if self._permutes_first:
            yield "The response varies in very few rows, so dimension 0 is tested by permutation."

    def leading_vectors(self, depth: int) -> Array:
        """By moment, the first `depth` vectors of its sequence, in rows."""
        vectors = [self.whitened.cross.T]
        for _ in range(depth - 1):
            vectors.append(np.einsum("kij,kj->ki", self.hessians, vectors[-1]))
        return np.stack(vectors, axis=1)

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        """If m + 1 vectors of each sequence span only m dimensions, so do all the later ones."""
        forms = []
        for null in nulls:
            if null == 0:
                forms.append(rank_form(self.parts, 0))
                continue
            vectors = self.leading_vectors(null + 1)
            kernel = vectors.reshape(-1, self.rows.p).T
            left, _, right = np.linalg.svd(kernel)
            inactive, contrasts = left[:, null:], right[null:].T
            tested = inactive.T @ kernel @ contrasts
            # Later vectors and moments are of higher degree in a row, so leverage takes more.
            power = 1 + min(null, 2) * (0.25 if len(vectors) == 1 else 0.4)
            influence = partial(
                _on_block, self.influence(vectors), inactive, contrasts, tested, self.rows.n, power
            )
            forms.append(
                quadratic_form(
                    tested, self.rows.n, dense_cumulants([(self.rows, influence)], tested.size)
                )
            )
        return forms

    def influence(self, vectors: Array) -> Callable[[Block], Array]:
        """Each row's influence on the vectors, as coefficients of z: (vector, p, row)."""
        powers, cross, hessians, norms = self.powers, self.whitened.cross, self.hessians, self.norms
        residual, (k, depth, p) = self.method.kind == "residual", vectors.shape
        inner = vectors[:, :-1].reshape(-1, p).T
        if residual and depth > 1:
            skewness = mean_product(
                self.rows,
                lambda block: (row_products(block.x @ inner, block.x), block.x),
                inner.size,
            ).reshape(k, depth - 1, p, p)

        def compute(block: Block) -> Array:
            z, t = np.ascontiguousarray(block.x.T), powers(block).T
            out = np.empty((k, depth, p, len(block)))
            for j, own in enumerate(vectors):
                along = own @ z
                out[j, 0] = z * (t[j] - along[0])
                for step in range(1, depth):
                    previous = own[step - 1][:, None]
                    product = z * along[step - 1] - previous
                    if residual:
                        change = (t[j] - along[0]) * (product - skewness[j, step - 1] @ z)
                    else:
                        b = cross[:, j : j + 1]
                        change = t[j] * product - z * (b.T @ previous) - b * along[step - 1]
                    out[j, step] = (
                        change / norms[j] - z * along[step] + hessians[j] @ out[j, step - 1]
                    )
            return out.reshape(k * depth, p, -1)

        return compute

    def probe(self, part: Part, tested: Array) -> Probe:
        leading = (self.vectors * np.sqrt(self.spectrum[: self.vectors.shape[1]]))[:, :3]
        return Probe(tested, off(tested, leading) / max(np.linalg.norm(leading), 1))


def _on_block(
    influence: Callable[[Block], Array],
    inactive: Array,
    contrasts: Array,
    tested: Array,
    n: int,
    power: float,
    block: Block,
) -> Array:
    mixed = np.tensordot(contrasts.T, inactive.T @ influence(block), 1).reshape(tested.size, -1)
    g = mixed.T * unshrink(block, 1 + squared_norms(block.x), len(inactive) + 1, n, power)[:, None]
    return np.asarray(g + tested.T.ravel())

"""Iterative Hessian transformation (Cook and Li 2002), for k moments (Gan and You 2016)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._core.chisq import QuadraticForm
from .._core.coordinate_tests import Probe
from .._core.covariance_tests import Part, rank_form
from .._core.errors import check_choice
from .._core.jackknife_tests import LeftOut, jackknife_rank_form
from .._core.matrix import Array
from .._core.moments import weighted_squares
from .._core.sample import Block, Sample
from .._core.subspace import off
from .base import LINEARITY, About, Method
from .powers import PowerFit, PowerMoments, Powers, check_moments, moment_subspace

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
    most_tested = 1000

    hessians: Array
    norms: Array

    def sequences(self, depth: int) -> "Sequences":
        """By moment, the first `depth` vectors."""
        steps = [self.whitened.cross.T]
        for _ in range(depth - 1):
            steps.append(np.matvec(self.hessians, steps[-1]))
        vectors, p, skewness = np.stack(steps, axis=1), self.rows.p, None
        if self.method.kind == "residual":
            inner = vectors[:, :-1].reshape(-1, p).T

            def summarize(block: Block) -> Array:
                z = block.x
                return weighted_squares(z, block.weigh(z @ inner))

            skewness = self.rows.reduce(summarize).reshape(-1, depth - 1, p, p) / self.rows.n
        return Sequences(self.powers, self.rows.n, vectors, self.hessians, self.norms, skewness)

    def dimension_forms(self, nulls: Sequence[int]) -> list[QuadraticForm]:
        """If m + 1 vectors of each sequence span only m dimensions, so do all the later ones."""
        return [self.steady._jackknife_form(m) if m else rank_form(self.parts, 0) for m in nulls]

    def _jackknife_form(self, null: int) -> QuadraticForm:
        sequences = self.sequences(null + 1)
        # Measured, at up to 30 predictors for 200 rows; each step fits the slopes again.
        rate = 1.7 if self.method.kind == "residual" and len(self.hessians) == 1 else 0.9
        return jackknife_rank_form(self.rows, sequences.kernel, sequences.losses, null, rate * null)

    def probe(self, part: Part, tested: Array) -> Probe:
        leading = (self.vectors * np.sqrt(self.spectrum[: self.vectors.shape[1]]))[:, :3]
        return Probe(tested, off(tested, leading) / max(np.linalg.norm(leading), 1))


@dataclass(frozen=True)
class Sequences:
    """The leading vectors by moment and step, and what leaving out a row does to them.

    `skewness` is E(z z' z'v) for each vector v but the last, and None for the response kind.
    """

    powers: Powers
    n: int
    vectors: Array
    hessians: Array
    norms: Array
    skewness: Array | None

    @property
    def kernel(self) -> Array:
        return self.vectors.reshape(-1, self.vectors.shape[2]).T

    def losses(self, block: Block) -> Array:
        """What each vector loses without each row, as coefficients of z: (vector, p, row).

        Exact, but for the other rows' third moments times the square of the loss.
        """
        out = LeftOut.of(block, self.n)
        z, odds = out.z, out.odds
        lost = np.empty((*self.vectors.shape, len(block)))
        for j, (t, vectors) in enumerate(zip(self.powers(block).T, self.vectors, strict=True)):
            index = vectors @ z
            error = t - index[0]
            shift = out.shift(t, error)
            np.multiply(z, shift, out=lost[j, 0])
            for step, previous in enumerate(vectors[:-1]):
                without = previous[:, None] - lost[j, step]
                along = out.along(without)
                if self.skewness is None:
                    cross = vectors[0][:, None] - z * (odds * t)
                    own = np.einsum("ij,ij->j", cross, without) - t * along
                    added = odds * (t * without + z * own + cross * along)
                else:
                    own = (error + shift) * along + shift * out.radius * index[step]
                    added = shift * (without + self.skewness[j, step] @ z) - z * (out.share * own)
                product = self.hessians[j] @ without + added / self.norms[j]
                # Whiten again without the row, by Sherman and Morrison's formula.
                product += z * (out.boost * out.along(product))
                np.subtract(vectors[step + 1][:, None], product, out=lost[j, step + 1])
        return lost.reshape(-1, *z.shape)

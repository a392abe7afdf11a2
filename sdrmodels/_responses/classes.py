"""A response with classes, coded from 0 and perhaps ordered."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
lazy from scipy.special import ndtri

from .._core.errors import SDRError, constant_response
from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.sample import Block, Sample
from .._core.slicing import MOST_BY_DEFAULT, Slices, Slicing, per_response, slice_response
from .._core.subspace import complement
from .._smoothing.classifier import fit_classifier, indicators
from .._smoothing.link import Link, Range, UserClassifier, fit_mean
from .base import Criterion, Loss, Response
from .rank_scores import RankPolynomials


class Classes(Response):
    units = "a class", "classes"
    is_numeric = False
    instead_of_numbers = "For classes, use predict_proba."

    @property
    def outputs(self) -> int:
        return self.sample.layout.classes

    @property
    def class_of(self) -> Callable[[Block], Array]:
        return lambda block: block.y[:, 0].astype(np.intp)

    def require(self, method: str, needs: str) -> None:
        if needs == "numbers":
            raise SDRError(
                f"{method} needs a numeric response. For classes use sir, or code them as 0 and 1."
            )
        if self.outputs > 2 and not (needs == "ranks" and self.sample.layout.ordered):
            kinds = "numeric, ordered" if needs == "ranks" else "numeric"
            raise SDRError(
                f"{method} needs a {kinds} or two-class response. For {self.outputs} classes, "
                "use sir, save or directional."
            )

    def slicing(self, slices: Slices, most: int = MOST_BY_DEFAULT) -> Slicing:
        if isinstance(per_response(slices, 1), list):
            raise SDRError("Cut points need a numeric response; classes are their own slices.")
        return slice_response(self.sample, np.arange(self.outputs - 1.0), unit="classes")

    def fewest_rows(self, slice_sizes: Sequence[Array]) -> int:
        """A class rests on its rows in all the groups."""
        if len(self.sample.layout.groups) == 1:
            return super().fewest_rows(slice_sizes)
        classes = self.outputs
        counts = self.sample.reduce(lambda block: indicators(classes, block).sum(axis=0))
        return int(counts[counts > 0].min())

    def targets(self, central: bool) -> Array:
        rows = self.sample.in_memory("A local fit").rows
        if not np.ptp(rows.y):
            raise constant_response()
        # The indicators sum to one, so one combination of them is idle.
        contrasts = complement(np.ones((self.outputs, 1)))
        return self._normalized(indicators(self.outputs, rows) @ contrasts)

    def functions(self, moments: int | None, degree: int) -> Callable[[Block], Array]:
        if self.sample.layout.ordered:
            return RankPolynomials.of(self.sample, degree)
        return partial(indicators, self.outputs)

    def fit_link(self, indices: Sample, estimator: Any = None) -> Link:
        if indices.p == 0:
            return fit_mean(indices, partial(indicators, self.outputs))
        if estimator is None:
            return fit_classifier(indices, self.outputs, self._scores())
        return UserClassifier.fit(indices, estimator, self.outputs)

    @property
    def ranges(self) -> list[Range]:
        return [Range(0, 1)] * self.outputs

    def _scores(self) -> Array | None:
        """Of ordered classes: the normal quantiles of their mid-ranks."""
        if not self.sample.layout.ordered:
            return None
        classes = self.outputs
        sizes = self.sample.reduce(lambda b: np.bincount(b.y[:, 0].astype(int), b.w, classes))
        return np.asarray(ndtri((sizes.cumsum() - sizes / 2 + 0.5) / (sizes.sum() + 1)))

    def loss(self, new: Sample | None = None) -> Loss:
        return CLASS_LOSS


def _losses(block: Block, probabilities: Array) -> Array:
    wrong = probabilities.argmax(axis=1) != block.y[:, 0]
    brier = squared_norms(indicators(probabilities.shape[1], block) - probabilities)
    return np.column_stack([wrong, brier])


# Brier's score decides: by the error rate, a large majority is too hard to beat.
_WRONG, _BRIER = np.eye(2)
CLASS_LOSS = Loss(
    _losses,
    [Criterion("error_rate", "se", _WRONG), Criterion("brier", "brier_se", _BRIER)],
    squared=False,
)

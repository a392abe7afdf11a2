"""Lasso-SIR (Lin, Zhao and Liu 2019), with its pseudo-responses refined and its estimates relaxed.

A pseudo-response is a score for each slice. Lin, Zhao and Liu take it from the slice means of all
the predictors, which is mostly noise when those are many. Here it starts from the predictors whose
means differ most, and is updated once from the first lasso's index.
"""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from .._core.errors import check_positive, require_extra
from .._core.matrix import Array
from .._core.moments import squared_norms
from .._core.sample import Sample
from .._core.subspace import complement
from .base import About
from .many_predictors import PenalizedFit, Rows
from .sir import SIR
from .sliced import SlicedMethod

_MOST_DIRECTIONS = 6
_PENALTIES = np.geomspace(1, 0.02, 40)


@dataclass(frozen=True)
class SparseSIR(SlicedMethod):
    penalty: float | None = None

    distributed, takes_wide = False, True

    def __post_init__(self) -> None:
        require_extra("sklearn", "sklearn")
        if self.penalty is not None:
            check_positive("penalty", self.penalty)

    @property
    def about(self) -> About:
        about = SIR().about
        assumes = "few predictors matter, and " + about.assumes
        return about._replace(
            name="sparse_sir", title="Sparse Sliced Inverse Regression", assumes=assumes
        )

    def fit(self, sample: Sample) -> "SparseFit":
        return SparseFit(
            self, sample, None if self.penalty is None else [self.penalty] * _MOST_DIRECTIONS
        )


class SparseFit(PenalizedFit):
    def __init__(
        self, method: SparseSIR, sample: Sample, penalties: Sequence[float] | None
    ) -> None:
        super().__init__(method, sample)
        rows = self.rows()
        splits = [] if penalties is not None else list(self.splits(rows, 5))
        self.penalties: list[float] = []
        mixes, found = np.empty((rows.scores.shape[1], 0)), np.empty((sample.p, 0))
        for k in range(
            min(
                _MOST_DIRECTIONS if penalties is None else len(penalties),
                *rows.scores.shape[1:],
                sample.p,
            )
        ):
            free = complement(mixes)
            mix = _scoring(rows, free)
            penalty = _choose(splits, free) if penalties is None else penalties[k]
            coefficients = _relaxed_path(rows.x, rows.scores @ mix, np.array([penalty]))
            widened = np.hstack([found, coefficients])
            if np.linalg.matrix_rank(rows.x @ widened, 1e-8) <= k:
                break
            self.penalties.append(penalty)
            mixes, found = np.column_stack([mixes, mix]), widened
        indices = rows.x @ found
        self.finish(rows, found, squared_norms(indices.T @ rows.scores) / squared_norms(indices.T))

    def refit(self, sample: Sample) -> Self:
        return type(self)(self.method, sample, self.penalties)

    def attainable(self, dimension: int) -> int:
        return min(dimension, len(self.penalties))

    def finish(self, rows: Rows, coefficients: Array, eigenvalues: Array) -> None:
        super().finish(rows, coefficients, eigenvalues)
        self.max_dimension = min(_MOST_DIRECTIONS, rows.scores.shape[1], len(coefficients))

    def details(self) -> list[tuple[str, str]]:
        how = "given" if self.method.penalty else "cross-validation"
        shown = (
            ", ".join(f"{penalty:.2g}" for penalty in dict.fromkeys(self.penalties))
            or "selects nothing"
        )
        return [*super().details(), ("Penalty:", f"{shown} ({how})")]

    def notes(self, dimension: int) -> Iterable[str]:
        yield (
            f"Selected {self.basis(dimension).any(axis=1).sum():,} of {self.sample.p:,} "
            "predictor columns."
        )


def _scoring(rows: Rows, free: Array) -> Array:
    """The mix of slice scores, among the `free` ones, that a few predictors explain best."""
    n, p = rows.x.shape
    cross = rows.x.T @ (rows.scores @ free)
    strongest = cross[np.argsort(-squared_norms(cross))[: max(2, int(np.sqrt(n) / 2))]]
    mix = free @ np.linalg.svd(strongest, full_matrices=False)[2][0]
    # About the largest correlation that noise reaches.
    penalty = np.sqrt(np.log(p + 1) / n)
    index = rows.x @ _relaxed_path(rows.x, rows.scores @ mix, np.array([penalty]))[:, 0]
    update = free @ (free.T @ (rows.scores.T @ index))
    return np.asarray(update / np.linalg.norm(update) if update.any() else mix)


def _choose(splits: list[tuple[Rows, Rows]], free: Array) -> float:
    """The largest penalty whose held-out error is within a standard error of the least."""
    errors = []
    for train, test in splits:
        mix = _scoring(train, free)
        score = test.scores @ mix
        fitted = test.x @ _relaxed_path(train.x, train.scores @ mix, _PENALTIES)
        errors.append(np.square(score[:, None] - fitted).sum(axis=0) / max(score @ score, 1e-300))
    mean = np.mean(errors, axis=0)
    close = mean <= mean.min() + np.std(errors, axis=0, ddof=1)[np.argmin(mean)] / np.sqrt(
        len(errors)
    )
    first = int(np.argmax(close))
    # The middle of the good range: at its upper end the weakest predictor has only just entered.
    return float(_PENALTIES[first and (first + int(np.argmin(mean))) // 2])


def _relaxed_path(x: Array, score: Array, penalties: Array) -> Array:
    """For each penalty, least squares on the predictors that the lasso selects."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import lasso_path

    n = len(x)
    with warnings.catch_warnings():
        # Only the selection is used, and it settles long before the coefficients do.
        warnings.simplefilter("ignore", ConvergenceWarning)
        path = lasso_path(
            np.asfortranarray(x), score, alphas=penalties / n, tol=1e-5, max_iter=2000
        )[1]
    for column in path.T:
        chosen = np.flatnonzero(column)
        if 0 < len(chosen) < n / 3:
            selected = x[:, chosen]
            column[chosen] = np.linalg.solve(
                selected.T @ selected + 1e-10 * np.eye(len(chosen)), selected.T @ score
            )
    return np.asarray(path)

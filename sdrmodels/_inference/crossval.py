"""Cross-validated error at each dimension, and the dimension that it points to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .._core.ordering import Folds, folds_of_clusters
from .._core.predictors import outcomes
from .._core.resampling import Resampling, Seed, progress
from .._methods.base import Fit
from .prediction import Model, refit_without

_CLEAR = 2.3  # standard errors: about the one-sided 2.5% point with ten folds


@dataclass(frozen=True)
class Errors:
    """By dimension: an error, its standard error, and that of its gap to the least error."""

    error: Array
    se: Array
    gap_se: Array

    @classmethod
    def of(cls, losses: Array, weights: Array, root: bool) -> "Errors":
        """From sums by repeat, fold and dimension. Repeating does not shrink a standard error."""
        total, folds = weights.sum(axis=1, keepdims=True), weights.shape[1]
        means = losses.sum(axis=1) / total
        deviations = (losses - weights[:, :, None] * means[:, None]) / total[:, None]
        mean = means.mean(axis=0)
        error = np.sqrt(mean) if root else mean
        best = np.argmin(error)
        se, gap_se = (
            np.sqrt(np.square(one).sum(axis=1).mean(axis=0) * folds / (folds - 1))
            for one in (deviations, deviations - deviations[:, :, [best]])
        )
        if root:
            se, gap_se = se / (2 * error + 1e-300), gap_se / (error + error[best] + 1e-300)
        return cls(error, se, gap_se)


@dataclass(frozen=True)
class Validation:
    """`deciding` is the RMSE, or for classes the Brier score.

    The error rate cannot decide: predicting a large majority's class is too hard to beat.
    """

    deciding: Errors
    error_rate: Errors | None
    by_response: Array
    # Of scores that stand in for the response. They are mostly noise, so that a gap must be
    # judged by its own standard error.
    of_scores: bool

    def choose(self, rule: str = "one_se") -> int:
        error, se, gap_se = self.deciding.error, self.deciding.se, self.deciding.gap_se
        # Differences at the level of rounding, as after an exact fit, are ties.
        gap = error - error.min() - 1e-7 * error[0]
        allowed = 1.5 * gap_se if self.of_scores else se[np.argmin(error)]
        close = gap <= (0 if rule == "min" else allowed)
        # An outlier widens the standard error at every dimension alike, and must not hide a signal.
        close[0] &= gap[0] <= _CLEAR * gap_se[0]
        return int(np.argmax(close))


def resolve_folds(fit: Fit, folds: Any, clusters: Array | None = None, salt: int = 0) -> Folds:
    """`folds` is a count, "loo" or each row's code. Rows of one cluster share a fold."""
    if isinstance(folds, np.ndarray):
        if clusters is not None:
            raise SDRError("Give labels in folds= or in groups=, not in both.")
        return Folds.labelled(fit.sample, folds)
    count = fit.sample.n if isinstance(folds, str) else check_count("folds", folds, 2)
    if clusters is not None:
        order = np.concatenate(fit.strata)
        return Folds.labelled(fit.sample, folds_of_clusters(clusters, count, order, salt))
    return fit.folds(count, salt)


def cross_validate(
    fit: Fit,
    folds: Any = 10,
    most: int | None = None,
    clusters: Array | None = None,
    repeats: int = 1,
    rng: Seed = None,
    smoother: Any = None,
    to_choose: bool = False,
) -> Validation:
    """By default over the method's usual range, extended while the best is at its end.

    If it is `to_choose` the dimension, the fit's `stand_in` is validated.
    """
    of_scores = to_choose and fit.stand_in is not None
    fit = (to_choose and fit.stand_in) or fit
    check_count("repeats", repeats, 1, 1000)
    if repeats > 1 and isinstance(folds, str | np.ndarray):
        raise SDRError("repeats= needs a count of folds: given folds are the same every time.")
    first = 0 if rng is None else int(Resampling(rng=rng).generator().integers(1, 10**4))
    splits = [resolve_folds(fit, folds, clusters, first + k) for k in range(repeats)]
    top, limit = min(fit.usual_dimensions, fit.max_dimension), fit.max_dimension
    if most is not None:
        top = limit = min(check_count("max_dimension", most, 0), limit)
    refits: list[dict[int, Fit]] = [{} for _ in splits]
    known: list[tuple[Array, Array] | None] = [None] * repeats
    while True:
        top = fit.attainable(top)
        for k, split in enumerate(splits):
            fast = fit.fold_losses(split, top) if smoother is None else None
            known[k] = fast or _refitted_losses(fit, split, top, smoother, refits[k], known[k])
        classes = bool(fit.sample.layout.classes)
        found = _summarize([one for one in known if one], classes, of_scores)
        wider = min(top + fit.usual_dimensions // 2, limit)
        inside = found.choose() < top - fit.usual_dimensions // 5
        if wider <= top or inside or fit.attainable(wider) == top:
            return found
        top = wider


def _refitted_losses(
    fit: Fit,
    folds: Folds,
    top: int,
    smoother: Any,
    refits: dict[int, Fit],
    known: tuple[Array, Array] | None,
) -> tuple[Array, Array]:
    """By fold: the summed loss for each dimension and response, and the weight."""
    sample = fit.sample.in_memory("Cross-validating this model")
    fold, start = folds.codes(), 0 if known is None else known[0].shape[1]
    classes = sample.layout.classes
    losses = np.empty((folds.count, top + 1 - start, 2 if classes else sample.layout.responses))
    for k in progress(range(folds.count), folds.count, "folds"):
        refit = refits.get(k) or refit_without(fit, sample, fold == k)
        if folds.count <= 20:
            refits[k] = refit
        rows = np.flatnonzero(fold == k)
        held_out = sample.take(rows)
        for dimension in range(start, top + 1):
            predicted = held_out.collect(Model.of(refit, refit.attainable(dimension), smoother))
            loss = (outcomes(classes, held_out.rows) - predicted) ** 2
            if classes:
                wrong = predicted.argmax(axis=1) != held_out.rows.y[:, 0]
                loss = np.column_stack([loss.sum(axis=1), wrong])
            losses[k, dimension - start] = sample.rows.w[rows] @ loss
    if known is not None:
        losses = np.hstack([known[0], losses])
    return losses, np.bincount(fold, sample.rows.w)


def _summarize(repeats: list[tuple[Array, Array]], classes: bool, of_scores: bool) -> Validation:
    losses, weights = map(np.array, zip(*repeats, strict=True))
    if classes:
        brier, wrong = (Errors.of(losses[..., k], weights, root=False) for k in range(2))
        return Validation(brier, wrong, np.empty((losses.shape[2], 0)), of_scores)
    by_response = np.sqrt(losses.sum(axis=(0, 1)) / weights.sum())
    rmse = Errors.of(losses.mean(axis=3), weights, root=True)
    return Validation(rmse, None, by_response, of_scores)

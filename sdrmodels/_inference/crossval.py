"""Cross-validated error at each dimension, and the dimension that it points to."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import SDRError, check_choice, check_count
from .._core.matrix import Array
from .._core.ordering import Folds, folds_of_clusters
from .._core.resampling import Resampling, Seed, progress
from .._methods.base import Fit
from .prediction import Model, refit_without


@dataclass(frozen=True)
class Validation:
    """By dimension: the error, its standard error, and the error for each response."""

    error: Array
    se: Array
    by_response: Array

    def choose(self, rule: str) -> int:
        check_choice("rule", rule, ("one_se", "min"))
        best = int(np.argmin(self.error))
        # Differences at the level of rounding, as after an exact fit, are ties.
        slack = 1e-7 * self.error[0] + (self.se[best] if rule == "one_se" else 0)
        return int(np.argmax(self.error <= self.error[best] + slack))


def resolve_folds(fit: Fit, folds: Any, clusters: Array | None = None, salt: int = 0) -> Folds:
    """`folds` is a count, "loo" or each row's code. Rows of one cluster share a fold."""
    if isinstance(folds, np.ndarray):
        if clusters is not None:
            raise SDRError("Give labels in folds= or in groups=, not in both.")
        return Folds.labelled(fit.sample, folds)
    count = fit.sample.n if isinstance(folds, str) else check_count("folds", folds, 2)
    if clusters is not None:
        return Folds.labelled(
            fit.sample, folds_of_clusters(clusters, count, np.concatenate(fit.strata), salt)
        )
    return fit.folds(count, salt)


def cross_validate(
    fit: Fit,
    folds: Any = 10,
    most: int | None = None,
    clusters: Array | None = None,
    repeats: int = 1,
    rng: Seed = None,
    smoother: Any = None,
) -> Validation:
    """By default over the method's usual range, extended while the best is at its end."""
    check_count("repeats", repeats, 1, 1000)
    if repeats > 1 and isinstance(folds, str | np.ndarray):
        raise SDRError("repeats= needs a count of folds: given folds are the same every time.")
    first = 0 if rng is None else int(Resampling(rng=rng).generator().integers(1, 10**4))
    splits = [resolve_folds(fit, folds, clusters, first + k) for k in range(repeats)]
    limit = (
        fit.max_dimension
        if most is None
        else min(check_count("max_dimension", most, 0), fit.max_dimension)
    )
    top = min(fit.usual_dimensions, limit) if most is None else limit
    refits: list[dict[int, Fit]] = [{} for _ in splits]
    known: list[tuple[Array, Array] | None] = [None] * repeats
    while True:
        top = fit.attainable(top)
        for k, split in enumerate(splits):
            fast = fit.fold_losses(split, top) if smoother is None else None
            known[k] = fast or _refitted_losses(fit, split, top, smoother, refits[k], known[k])
        found = _summarize([one for one in known if one], bool(fit.sample.layout.classes))
        wider = min(top + fit.usual_dimensions // 2, limit)
        if (
            wider <= top
            or found.choose("one_se") < top - fit.usual_dimensions // 5
            or fit.attainable(wider) == top
        ):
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
    losses = np.empty((folds.count, top + 1 - start, sample.layout.responses))
    for k in progress(range(folds.count), folds.count, "folds"):
        refit = refits.get(k) or refit_without(fit, sample, fold == k)
        if folds.count <= 20:
            refits[k] = refit
        rows = np.flatnonzero(fold == k)
        held_out = sample.take(rows)
        for dimension in range(start, top + 1):
            predicted = held_out.collect(Model.of(refit, refit.attainable(dimension), smoother))
            y = held_out.rows.y
            loss = (
                predicted.argmax(axis=1)[:, None] != y
                if sample.layout.classes
                else (y - predicted) ** 2
            )
            losses[k, dimension - start] = sample.rows.w[rows] @ loss
    return losses if known is None else np.hstack([known[0], losses]), np.bincount(
        fold, sample.rows.w
    )


def _summarize(repeats: list[tuple[Array, Array]], classes: bool) -> Validation:
    """The standard error is that of a mean over folds; repeating does not shrink it."""
    means, variances = [], []
    for losses, weights in repeats:
        means.append(losses.sum(axis=0) / weights.sum())
        deviations = (
            losses.mean(axis=2) - np.outer(weights, means[-1].mean(axis=1))
        ) / weights.sum()
        variances.append(np.square(deviations).sum(axis=0) * len(weights) / (len(weights) - 1))
    by_response, se = np.mean(means, axis=0), np.sqrt(np.mean(variances, axis=0))
    if classes:
        return Validation(by_response[:, 0], se, by_response)
    error = np.sqrt(by_response.mean(axis=1))
    return Validation(error, se / np.maximum(2 * error, 1e-300), np.sqrt(by_response))

"""Cross-validated error at each dimension, and the dimension that it points to."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from .._core.errors import SDRError, check_count
from .._core.held_out import HeldOut, equal_say
from .._core.matrix import Array
from .._core.ordering import Folds, TrainTest, folds_of_clusters
from .._core.predictors import outcomes
from .._core.progress import progress
from .._core.resampling import Resampling, Seed
from .._core.sample import MemorySample
from .._methods.base import Fit
from .prediction import Model, refit_on

_CLEAR = 2.3  # standard errors: about the one-sided 2.5% point with ten folds
_MOST_KEPT_REFITS = 20
_MOST_SEARCHED = 500  # dimensions, unless more are asked for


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

    The error rate cannot decide: predicting a large majority's class is too hard to beat. Nor can
    the RMSE of several responses, which has their units: each is divided by its standard deviation.
    Either of those is then the `reported` error.
    """

    deciding: Errors
    reported: Errors | None
    by_response: Array
    # Of scores that stand in for the response. They are mostly noise, so that a gap must be
    # judged by its own standard error.
    of_scores: bool
    # The positions of the rows that would decide alone, and are left out of these errors.
    unscored: Array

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
    if isinstance(folds, list):
        raise SDRError("The jackknife needs folds that hold out each row once, and fit the rest.")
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

    `folds` can also be a list of `TrainTest`s. If it is `to_choose` the dimension, the fit's
    `stand_in` is validated, and no row that would decide alone is scored.
    """
    of_scores = to_choose and fit.stand_in is not None
    fit = (to_choose and fit.stand_in) or fit
    check_count("repeats", repeats, 1, 1000)
    if repeats > 1 and isinstance(folds, str | np.ndarray | list):
        raise SDRError("repeats= needs a count of folds: given folds are the same every time.")
    first = 0 if rng is None else int(Resampling(rng=rng).generator().integers(1, 10**4))
    splits = [
        folds if isinstance(folds, list) else resolve_folds(fit, folds, clusters, first + k)
        for k in range(repeats)
    ]
    top, limit = (
        min(fit.usual_dimensions, fit.max_dimension),
        min(_MOST_SEARCHED, fit.max_dimension),
    )
    if most is not None:
        top = limit = min(check_count("max_dimension", most, 0), fit.max_dimension)
    refitters, layout = [_Refitter(fit, split, smoother) for split in splits], fit.sample.layout
    say = np.full(layout.responses, 1 / layout.responses) if of_scores else equal_say(fit.sample)
    while True:
        top = fit.attainable(top)
        held_out = [refitter.held_out(top) for refitter in refitters]
        # The losses of classes are bounded.
        if to_choose and not layout.classes:
            held_out = [one.without_decisive_rows(say) for one in held_out]
        found = _summarize(held_out, say, bool(layout.classes), of_scores)
        # Each round repeats the earlier ones' work, so a long search takes long strides.
        wider = min(top + fit.usual_dimensions // 2 if top < 30 else 4 * top + 20, limit)
        inside = found.choose() < top - fit.usual_dimensions // 5
        if wider <= top or inside or fit.attainable(wider) == top:
            return found
        top = wider


@dataclass
class _Refitter:
    """Keeps the refits and their losses, for when more dimensions are asked for."""

    fit: Fit
    folds: Folds | list[TrainTest]
    smoother: Any
    refits: dict[int, Fit] = field(default_factory=dict)
    # By split and dimension: the losses by row and response, or for classes Brier's and the error.
    losses: dict[int, list[Array]] = field(default_factory=dict)

    def held_out(self, top: int) -> HeldOut:
        fit, folds = self.fit, self.folds
        by_own_way = isinstance(folds, Folds) and self.smoother is None
        if by_own_way and (found := fit.held_out(cast(Folds, folds), top)):
            return found
        sample, tests = fit.sample.in_memory("Cross-validating this model"), []
        count = folds.count if isinstance(folds, Folds) else len(folds)
        for k in progress(range(count), count, "folds"):
            train, test = folds.split(k) if isinstance(folds, Folds) else folds[k]
            refit = self.refits.get(k) or refit_on(fit, sample, train)
            if count <= _MOST_KEPT_REFITS:
                self.refits[k] = refit
            known, rows = self.losses.setdefault(k, []), sample.take(test)
            for dimension in range(len(known), top + 1):
                model = Model.of(refit, refit.attainable(dimension), self.smoother)
                known.append(_losses(rows, model))
            tests.append(test)
        losses = np.concatenate([np.stack(one, axis=1) for one in self.losses.values()])
        positions, fold = np.concatenate(tests), np.arange(count).repeat(list(map(len, tests)))
        return HeldOut.of_rows(losses, sample.rows.w[positions], fold, positions)


def _losses(held_out: MemorySample, model: Model) -> Array:
    classes, predicted = held_out.layout.classes, held_out.collect(model)
    squares = (outcomes(classes, held_out.rows) - predicted) ** 2
    if not classes:
        return squares
    return np.column_stack([squares.sum(axis=1), predicted.argmax(axis=1) != held_out.rows.y[:, 0]])


def _summarize(repeats: list[HeldOut], say: Array, classes: bool, of_scores: bool) -> Validation:
    losses = np.array([one.losses for one in repeats])
    weights = np.array([one.weights for one in repeats])
    unscored = np.unique(np.concatenate([one.unscored() for one in repeats]))
    if classes:
        brier, wrong = (Errors.of(losses[..., k], weights, root=False) for k in range(2))
        return Validation(brier, wrong, np.empty((losses.shape[2], 0)), of_scores, unscored)
    by_response = np.sqrt(losses.sum(axis=(0, 1)) / weights.sum())
    several = len(say) > 1 and not of_scores
    pooled = Errors.of(losses.mean(axis=3), weights, root=True) if several else None
    deciding = Errors.of(losses @ say, weights, root=True)
    return Validation(deciding, pooled, by_response, of_scores, unscored)

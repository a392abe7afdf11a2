"""Curves for a log hazard that is not linear within the slices.

Where the predictors are not linearly related, any of them can stand in for a curve that the model
lacks. It then seems to matter, or to make a further direction. So the default tests first add the
curves that the data show: in the indices, and for the tests of terms also in single columns.
"""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..._core.axes import Axes
from ..._core.limits import MAX_DENSE_CELLS
from ..._core.matrix import Array
from ..._sampling.laws import chi2_test
from ..._smoothing.hazard.risk_sets import RIDGE, cox
from .regressions import Curve, HazardRegressions

# A curve too weak to reach this level is too weak to move another test.
_LEVEL = 0.01
_BY_CHANCE = 0.2  # among many columns, the curves that chance may add: each costs a fit
# The knots grow as the fifth root of the events, as a smoother's do.
_KNOTS_POWER, _LEAST_KNOTS, _MOST_KNOTS = 0.2, 2, 8
_EVENTS_A_VARIABLE = 5  # with fewer, a curve costs the tests more than it mends
_DEPENDENT = 1e-4  # of a hinge's variance: what is left of one that other variables already span
_ROUNDING = 1e-20  # the variance that is left of the hinges of a column with two values

# By column, or under None: an orthonormal basis in z of indices in which the hazard may bend.
type Offered = Mapping[Any, Array]


def needed(model: HazardRegressions, offered: Offered) -> Offered:
    """The curves that the model clearly lacks, the clearest first."""
    level = _LEVEL if None in offered else min(_LEVEL, _BY_CHANCE / model.p)
    pvalues = {}
    for column, along in offered.items():
        test = _score_test(model, _hinges(model, along))
        pvalues[column] = test(model.risk.events / model.risk.effective_events)
        # A missing curve of the indices swells the residuals itself, so theirs goes by the weights.
        if column is not None and pvalues[column] < level:
            pvalues[column] = max(pvalues[column], test(model.dispersion))
    ordered = sorted(pvalues, key=pvalues.__getitem__)
    return {key: offered[key] for key in ordered if pvalues[key] < level}


def with_curves(
    model: HazardRegressions, curves: Offered, near: HazardRegressions | None = None
) -> HazardRegressions:
    """With as many of them as there is room for. The fit starts from one that is `near`."""
    if not curves:
        return model
    risk, x, kept = model.risk, model.x, list(model.curves)
    room = min(risk.effective_events / _EVENTS_A_VARIABLE, MAX_DENSE_CELLS / len(risk))
    shares = risk.w / len(risk)
    gram = x * shares @ x.T
    for column, along in curves.items():
        hinges = _hinges(model, along)
        cross = hinges * shares @ x.T
        # Their mixes that x does not span.
        rest = Axes.of(np.eye(len(hinges)) - cross @ np.linalg.solve(gram, cross.T))
        mixes = rest.above(_DEPENDENT).vectors.T
        if len(mixes) and len(x) + len(mixes) <= room:
            kept.append(Curve(slice(len(x), len(x) + len(mixes)), along, column))
            x, cross = np.vstack([x, mixes @ hinges]), mixes @ cross
            gram = np.block([[gram, cross.T], [cross, np.eye(len(mixes))]])
    if x is model.x:
        return model
    near = near or model
    start = np.linalg.solve(gram, x @ (shares * (near.anchor @ near.x)))
    return HazardRegressions(risk, model.edges, x, cox(risk, x, start), kept)


def _hinges(model: HazardRegressions, along: Array) -> Array:
    """Whitened mixes of |v - knot|, for each index v and the sum and the difference of each pair.

    They are taken off their lines on the indices, which are uncorrelated and of variance 1.
    """
    risk, pairs = model.risk, combinations(along.T, 2)
    ridges = np.array(
        [*along.T, *((a + sign * b) / np.sqrt(2) for a, b in pairs for sign in (1, -1))]
    )
    indices = ridges @ model.x[: model.p]
    knots = _knots(indices[:, risk.event > 0], risk.effective_events)
    hinges = np.abs(indices[:, None] - knots[:, :, None]).reshape(-1, len(risk))
    own, shares = indices[: along.shape[1]], risk.w / len(risk)
    hinges -= (hinges @ shares)[:, None] + hinges @ (own * shares).T @ own
    axes = Axes.of(hinges * shares @ hinges.T)
    return np.asarray(axes.above(max(_ROUNDING, _DEPENDENT * axes.values[-1])).whitener.T @ hinges)


def _knots(at_events: Array, events: float) -> Array:
    """Quantiles that reach into the tails, where the outer slices have their events."""
    count = min(max(round(events**_KNOTS_POWER), _LEAST_KNOTS), _MOST_KNOTS)
    levels = (1 - np.cos(np.pi * np.arange(1, count + 1) / (count + 1))) / 2
    places, ordered = (levels * (at_events.shape[1] - 1)).round(6), np.sort(at_events)
    # Halfway between neighbours, so that a change of sign gives the same knots.
    below, above = (ordered[:, one(places).astype(int)] for one in (np.floor, np.ceil))
    return np.asarray((below + above) / 2)


def _score_test(model: HazardRegressions, hinges: Array) -> Callable[[float], float]:
    """From a dispersion to Bonferroni's p-value of two: one curve for all times, or each slice."""
    if not len(hinges):
        return lambda dispersion: 1.0
    risk, h = model.risk, len(model.slices)
    by_slice = zip(*(one.bordered(hinges) for one in model.slices), strict=True)
    # The slices, and then their sum.
    score, cross, own, fitted, shares = (
        np.array([*one, sum(one)]) for one in (*by_slice, model.scores, model.shares)
    )
    explained = cross @ np.array([*model.inverses, model.total_inverse])
    score = score - np.matvec(explained, fitted)
    ridge = RIDGE * risk.events * shares[:, None, None] * np.eye(len(hinges))
    solved = np.linalg.solve(own - explained @ cross.mT + ridge, score[:, :, None])
    statistics = np.vecdot(score, solved[:, :, 0])
    both = (statistics[:h].sum(), h * len(hinges)), (statistics[h], len(hinges))

    def at(dispersion: float) -> float:
        return 2 * min(chi2_test(statistic / dispersion, df).pvalue for statistic, df in both)

    return at

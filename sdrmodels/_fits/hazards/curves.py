"""Curves for a log hazard that is not linear within the slices.

Where the predictors are not linearly related, any of them can stand in for a curve that the model
lacks. It then seems to matter, or to make a further direction. So the default tests first add the
curves that the data show: in the indices, and for the tests of terms also in single columns.
"""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from ..._core.axes import Axes
from ..._core.limits import MAX_DENSE_CELLS
from ..._core.matrix import Array
from ..._core.subspace import unit_columns
from ..._sampling.laws import chi2_test
from ..._smoothing.hazard.risk_sets import RIDGE, cox
from .regressions import Curve, HazardRegressions

# A curve too weak to reach this level is too weak to move another test.
_LEVEL = 0.01
# The knots grow as the fifth root of the events, as a smoother's do.
_KNOTS_POWER, _LEAST_KNOTS, _MOST_KNOTS = 0.2, 2, 8
_EVENTS_A_VARIABLE = 5  # with fewer, a curve costs the tests more than it mends
_DEPENDENT = 1e-4  # of a hinge's variance: what is left of one that other variables already span


def with_curves(model: HazardRegressions, offered: Mapping[Any, Array]) -> HazardRegressions:
    """By column, or under None: a basis in z of indices in which the hazard may bend."""
    columns, candidates = list(offered), list(offered.values())
    events = int(model.risk.event.sum())
    knots = int(np.clip(round(events**_KNOTS_POWER), _LEAST_KNOTS, _MOST_KNOTS))
    room = min(events // _EVENTS_A_VARIABLE, MAX_DENSE_CELLS // len(model.risk))
    pvalues = np.array([_score_test(model, _hinges(model, one, knots)) for one in candidates])
    x, curves = model.x, list(model.curves)
    for k in np.argsort(pvalues)[: np.count_nonzero(pvalues < _LEVEL)]:
        added = _independent_of(x, _hinges(model, candidates[k], knots), model.risk.w)
        if len(added) and len(x) + len(added) <= room:
            curves.append(Curve(slice(len(x), len(x) + len(added)), candidates[k], columns[k]))
            x = np.vstack([x, added])
    if x is model.x:
        return model
    anchor = cox(model.risk, x, np.pad(model.anchor, (0, len(x) - len(model.x))))
    return HazardRegressions(model.risk, model.edges, x, anchor, curves)


def _hinges(model: HazardRegressions, along: Array, knots: int) -> Array:
    """|v - knot| for each index v, and for the sum and the difference of each pair.

    The knots are quantiles among the events. They reach into the tails, where the first and the
    last slices have theirs. Each hinge is taken off its line on the indices, which have variance 1.
    """
    pairs = [
        along[:, j] + sign * along[:, k]
        for j, k in combinations(range(along.shape[1]), 2)
        for sign in (1, -1)
    ]
    indices, risk = (
        unit_columns(np.column_stack([along, *pairs])).T @ model.x[: model.p],
        model.risk,
    )
    at_events = np.sort(indices[:, risk.event > 0])
    places = (
        (1 - np.cos(np.pi * np.arange(1, knots + 1) / (knots + 1))) / 2 * (at_events.shape[1] - 1)
    )
    # Halfway between neighbours, so that a change of sign gives the same knots.
    below, above = (one(places.round(6)).astype(int) for one in (np.floor, np.ceil))
    centers = (at_events[:, below] + at_events[:, above]) / 2
    hinges = np.abs(indices[:, None] - centers[:, :, None]).reshape(-1, len(risk))
    own, shares = indices[: along.shape[1]], risk.w / len(risk)
    hinges -= (hinges @ shares)[:, None] + hinges @ (own * shares).T @ own
    return np.asarray(hinges)


def _independent_of(x: Array, hinges: Array, w: Array) -> Array:
    """Their mixes that x does not span, of variance 1."""
    weighted = hinges * (w / len(w))
    own, cross = weighted @ hinges.T, weighted @ x.T
    rest = own - cross @ np.linalg.solve(x * (w / len(w)) @ x.T, cross.T)
    mixes = Axes.of(rest).above(_DEPENDENT).whitener
    return np.asarray(Axes.of(mixes.T @ own @ mixes).whitener.T @ mixes.T @ hinges)


def _score_test(model: HazardRegressions, hinges: Array) -> float:
    """Bonferroni's p-value of two: for one curve at all times, and for one in each slice."""
    mixes = Axes.of(hinges * model.risk.w @ hinges.T / len(model.risk)).above(_DEPENDENT).whitener
    if not mixes.size:
        return 1.0
    hinges, h = mixes.T @ hinges, len(model.slices)
    by_slice = zip(*(one.bordered(hinges) for one in model.slices), strict=True)
    # The slices, and then their sum.
    score, cross, own, fitted, shares = (
        np.array([*one, sum(one)]) for one in (*by_slice, model.scores, model.shares)
    )
    explained = cross @ np.array([*model.inverses, model.total_inverse])
    score = score - np.matvec(explained, fitted)
    ridge = RIDGE * model.risk.events * shares[:, None, None] * np.eye(len(hinges))
    solved = np.linalg.solve(own - explained @ cross.mT + ridge, score[:, :, None])
    statistics = np.vecdot(score, solved[:, :, 0])
    tests = chi2_test(statistics[:h].sum(), h * len(hinges)), chi2_test(statistics[h], len(hinges))
    return 2 * min(one.pvalue for one in tests)

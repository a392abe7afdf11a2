"""A right-censored time. y has two columns: the time, and 1 for an event or 0 for a censoring."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
lazy from statsmodels.duration.survfunc import SurvfuncRight

from .._core.errors import SDRError
from .._core.matrix import Array, Matrix
from .._core.sample import Block, MemorySample, Sample
from .._core.slicing import Slices, Slicing, slice_response
from .._smoothing.hazard.link import fit_hazard
from .._smoothing.link import Link, Range
from .base import Criterion, Loss, Response
from .concordance import leaving_order, pairs_by_row

# Ten slices were no more accurate, and have less power.
_MOST_SLICES, _EVENTS_A_SLICE = 4, 20
_HORIZON = 0.9  # the events' quantile, past which few rows are left to tell about the curves
_BRIER_TIMES = 40


class Survival(Response):
    units = "a slice", "slices"
    is_numeric = False
    at_dimension_zero = "the Kaplan-Meier curve"
    instead_of_numbers = "For a censored time, use predict_survival, cross_validate or plot."

    @property
    def outputs(self) -> int:
        return 1

    @cached_property
    def _rows(self) -> Block:
        return self.sample.gathered().rows

    @cached_property
    def events(self) -> MemorySample:
        """Their times alone."""
        rows = self._rows
        seen = rows.y[:, 1].nonzero()[0]
        if not len(seen):
            raise SDRError(
                "There are no events: every row is censored. The status must be True or 1 for an "
                "event."
            )
        time, weights = rows.y[:, :1].take(seen, axis=0), rows.weights
        return MemorySample.of(
            Block(Matrix([time]), time, None if weights is None else weights[seen])
        )

    @cached_property
    def horizon(self) -> float:
        """The default end of the restricted mean, and of the Brier score's integral."""
        events = self.events.rows
        # Sums of weights reach a share only up to rounding.
        share = _HORIZON * (1 - 1e-11)
        time = events.y[:, 0]
        horizon = np.quantile(time, share, weights=events.weights, method="inverted_cdf")
        # Every row survives up to the first event, and grouped times can have most events there.
        later = self._rows.y[self._rows.y[:, 0] > horizon, 0] if horizon == time.min() else ()
        return float(np.min(later) if len(later) else horizon)

    @cached_property
    def last_time(self) -> float:
        return float(self._rows.y[:, 0].max())

    def require(self, method: str, needs: str) -> None:
        raise SDRError(
            f"{method} cannot take a censored response. Use sir, without ridge=, which finds the "
            "directions of the event time and not those of the censoring."
        )

    def slicing(self, slices: Slices, most: int = _MOST_SLICES) -> Slicing:
        """Of the event times."""
        usual = min(most, max(2, self.events.n // _EVENTS_A_SLICE))
        return slice_response(self.events, usual if slices is None else slices)

    def edges(self, slices: Slices = None) -> Array:
        """The right-closed cut points. Events at a single time are one slice."""
        return (
            self.slicing(slices).splits[0].edges[0] if np.ptp(self.events.rows.y) else np.empty(0)
        )

    def targets(self, central: bool) -> Array:
        raise NotImplementedError("No function of a censored time is known for every row.")

    def functions(self, moments: int | None, degree: int) -> Callable[[Block], Array]:
        raise NotImplementedError("No function of a censored time is known for every row.")

    def fit_link(self, indices: Sample, estimator: Any = None) -> Link:
        return fit_hazard(indices.gathered(), self.edges(), self.horizon)

    def predictor(self, link: Any) -> Link:
        return partial(link.restricted_mean, self.horizon)

    @property
    def ranges(self) -> list[Range]:
        return [Range(0)]

    def loss(self, new: Sample | None = None) -> Loss:
        """Brier's score decides: where hazards cross, no ordering of the rows is right.

        It weighs each row by one over its chance of being uncensored so far, by Kaplan and Meier's
        curve of the rows that are scored. That assumes a censoring unrelated to the predictors.
        """
        scored = self if new is None else Survival(new)
        horizon = min(self.horizon, scored.last_time)
        if not horizon:
            raise SDRError("No time has passed in which to judge the predictions: all are 0.")
        # Midpoints, since at the last time no row may be left to stand for those censored.
        times = (np.arange(_BRIER_TIMES) + 0.5) * horizon / _BRIER_TIMES
        concordant, comparable, brier = np.eye(3)
        criteria = [
            Criterion("concordance", "se", concordant, pairs=comparable),
            Criterion("brier", "brier_se", brier),
        ]
        compute = partial(_losses, times, *_censoring_curve(scored._rows))
        return Loss(compute, criteria, False, partial(_mean_and_curve, horizon, times))


def kaplan_meier(rows: Block) -> tuple[Array, Array]:
    """The event times, and the curve after each."""
    # It warns of a standard error that is not used.
    with np.errstate(all="ignore"):
        curve = SurvfuncRight(*rows.y.T, freq_weights=rows.w)
    return curve.surv_times, curve.surv_prob


def _censoring_curve(rows: Block) -> tuple[Array, Array]:
    """The censoring times, and the chance of outlasting none, one, two, ... of them."""
    time, event = rows.y.T
    ranks, chances = kaplan_meier(
        replace(rows, y=np.column_stack([leaving_order(rows), 1 - event]))
    )
    return np.unique(time)[ranks.astype(np.intp) // 2], np.append(1, chances)


def _mean_and_curve(horizon: float, times: Array, link: Any) -> Link:
    return lambda v: np.hstack([link.restricted_mean(horizon, v), link.survival(times, v)])


def _losses(
    times: Array, censorings: Array, chances: Array, rows: Block, predicted: Array
) -> Array:
    (time, event), curves = rows.y.T, predicted[:, 1:]
    of_events = event / chances[censorings.searchsorted(time)]
    of_survivors = 1 / chances[censorings.searchsorted(times, side="right")]
    alive = time[:, None] > times
    brier = np.square(alive - curves) * np.where(alive, of_survivors, of_events[:, None])
    return np.column_stack([*pairs_by_row(rows, predicted[:, 0]), brier.mean(axis=1)])

"""Harrell's concordance, by row and in n log n steps."""

import numpy as np

from .._core.matrix import Array
from .._core.sample import Block

_DIGITS = 10  # predictions that agree to so many are tied, whatever rounding did


def leaving_order(rows: Block) -> Array:
    """Ranks of the times, with an event before a censoring at the same time."""
    time, event = rows.y.T
    return np.asarray(2 * np.unique(time, return_inverse=True)[1] + 1 - event)


def pairs_by_row(rows: Block, predicted: Array) -> tuple[Array, Array]:
    """For each row, the weight of the rows that it is concordant with, and comparable with.

    Two rows are comparable if the first to leave had the event. They are concordant if it also
    has the shorter predicted time, and half so if the predictions are tied.
    """
    order, event = leaving_order(rows), rows.y[:, 1]
    rounded = np.round(predicted / (np.abs(predicted).max() or 1), _DIGITS)
    rank = np.unique(rounded, return_inverse=True)[1]
    # A row that has the event, with those after it; any row, with the events before it.
    later = _beyond(order, rank, rows.w)
    earlier = _beyond(-order, rank.max() - rank, rows.w * event)
    comparable, net = event * later + earlier
    return (comparable + net) / 2, comparable


def _beyond(order: Array, rank: Array, w: Array) -> Array:
    """Of the rows later in the order: their weight, and that of higher less that of lower ranks."""
    ahead = np.argsort(-order)
    later = np.append(0, w[ahead].cumsum())[(-order[ahead]).searchsorted(-order)]
    return np.array([later, _higher(order, rank, w) - _higher(order, rank.max() - rank, w)])


def _higher(order: Array, rank: Array, w: Array) -> Array:
    """For each row, the weight of those with both a later order and a higher rank.

    A rank is higher if it has a 1 at the first binary digit that differs. So for each digit, rows
    that agree on the digits before it stand together, latest first, and each 0 sums the 1s ahead.
    """
    rows, found = np.lexsort((rank, -order)), np.zeros(len(w))
    for digit in reversed(range(int(rank.max()).bit_length())):
        before, one = np.divmod(rank[rows] >> digit, 2)
        ahead = np.append(0, (w[rows] * one).cumsum())
        starts = np.append(True, before[1:] != before[:-1]) * np.arange(len(w))
        found[rows] += (1 - one) * (ahead[:-1] - ahead[np.maximum.accumulate(starts)])
        rows = np.append(rows[one == 0], rows[one == 1])
    return found

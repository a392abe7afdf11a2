"""`Surv`, as R's survival package writes a right-censored time."""

from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import SDRError
from ..._core.matrix import Array
from ..columns import MatrixColumn, label_of, listed
from .values import numbers, plain, time_kind

_STATUS = {"0": 0.0, "1": 1.0, "false": 0.0, "true": 1.0}
_MOST_CODES = 10
_ONLY_RIGHT = "only right censoring is supported, as in Surv(time, status)"


def surv(
    time: Any, time2: Any = None, event: Any = None, type: str = "right", origin: Any = 0
) -> MatrixColumn:
    """The time, and 1 for an event. As in R, the status may come second, and is by default 1."""
    if type in ("interval", "interval2", "left"):
        raise SDRError(f"{type.rstrip('2')} censoring cannot be fitted; {_ONLY_RIGHT}")
    if type == "counting" or (time2 is not None and event is not None):
        raise SDRError(
            f"Surv(start, stop, status) has delayed entry, which cannot be fitted; {_ONLY_RIGHT}. "
            "If each row is at risk from its own start, write Surv(stop - start, status)"
        )
    if type != "right":
        raise SDRError(f"type={type!r} cannot be fitted; {_ONLY_RIGHT}")
    status = time2 if event is None else event
    if np.ndim(time) != 1 or np.ndim(status) > 1:
        raise SDRError("the time and the status must each be one column")
    times = _times(time - origin if np.any(origin != 0) else time)
    return MatrixColumn(np.array([times, _events(1 if status is None else status, len(times))]).T)


def _times(time: Any) -> Array:
    if time_kind(time) in ("date", "period"):
        raise SDRError("the time is a date. Subtract the start, as in Surv(exit - entry, status)")
    if pd.api.types.is_bool_dtype(time):
        raise SDRError("the time is True or False. It comes first, as in Surv(time, status)")
    times = np.asarray(numbers(time), dtype=float)
    if negative := int((times < 0).sum()):
        raise SDRError(
            f"the time is negative in {negative:,} row{'s' * (negative > 1)}. It must be the time "
            "since the start, on its own scale: a log would change no direction or test"
        )
    return times


def _events(status: Any, n: int) -> Array:
    """R also reads 1 and 2, but then data in which all are 1 could mean either."""
    values = np.broadcast_to(np.asarray(plain(status)), n)
    if values.dtype.kind in "biuf" and ((values == 0) | (values == 1)).all():
        return values.astype(float)
    codes, levels = pd.factorize(values)
    names = [label_of(level).strip() for level in levels]
    if all(name.lower() in _STATUS for name in names):
        return np.array([*(_STATUS[name.lower()] for name in names), np.nan])[codes]
    coded = values.dtype.kind in "iuf"
    if coded and len(names) > _MOST_CODES:
        raise SDRError(
            f"the status has {len(names):,} values. The time comes first, as in Surv(time, status)"
            ", and an interval of times cannot be fitted"
        )
    raise SDRError(
        "the status must be True or 1 for an event and False or 0 for a censoring, but it has "
        f"{listed(sorted(names))}. Say which is the event, as in Surv(time, status == "
        f"{2 if coded else repr('dead')})"
    )

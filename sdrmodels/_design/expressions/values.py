"""The values inside an expression: from columns, between kinds, and back to a column.

A value is a Series, a constant, `Labels`, a `MatrixColumn`, or whatever a function gave.
"""

import datetime
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import FactorValues

from ..._core.errors import SDRError
from ..._core.spelling import composed
from ..columns import Column, Flags, Labels, MatrixColumn, as_labels, read_column

_DAY = pd.Timedelta(days=1)
_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")
_TIMES = {
    "date": (datetime.date, np.datetime64),
    "period": (pd.Period,),
    "span": (datetime.timedelta, np.timedelta64, pd.DateOffset),
}


class TextError(SDRError):
    """Numbers were needed. Whoever knows the columns looks for numbers that were read as text."""


def _as_integers(method: str) -> Any:
    def call(self: pd.Series, *args: Any, **options: Any) -> Any:
        values = pd.Series(self)
        if values.dtype.kind == "f" and ((values % 1 == 0) & (values.abs() < 2**63)).all():
            values = values.astype("int64" if isinstance(values.dtype, np.dtype) else "Int64")
        return getattr(values, method)(*args, **options)

    return call


class Integers(pd.Series):
    """Held as floats, so that no power overflows, but converted as integers: 1 is not "1.0"."""

    astype, map, apply, tolist, __iter__ = (
        _as_integers(name) for name in ("astype", "map", "apply", "tolist", "__iter__")
    )

    @property
    def _constructor(self) -> type[pd.Series]:
        return Integers


def from_column(column: Column, integers: bool = False, nullable: bool = False) -> Any:
    """A copy, which the user's function is free to change."""
    if isinstance(column, Labels):
        return plain(column)
    if isinstance(column, MatrixColumn):
        return MatrixColumn(column.values.astype(float), column.labels)
    if isinstance(column, Flags):
        return pd.Series(pd.arrays.BooleanArray(column.values, column.missing), copy=True)
    if isinstance(column, pd.Series):
        return column.copy()
    # Codes beyond 2^53 would merge as floats.
    huge = column.dtype.kind in "iu" and max(-int(column.min()), int(column.max())) > 2**53
    if huge or column.dtype == bool:
        return pd.Series(column, copy=True)
    values = column.astype(float)
    held = pd.arrays.FloatingArray(values, np.isnan(values)) if nullable else values
    return (Integers if integers else pd.Series)(held, copy=False)


def to_column(value: Any, n: int) -> Column:
    if isinstance(value, FactorValues):
        categorical = value.__formulaic_metadata__.kind.value == "categorical"
        value = value.__wrapped__
        if categorical and np.ndim(value) == 1:
            value = as_labels(read_column(value), "it")
    if isinstance(value, dict | pd.DataFrame):
        value = MatrixColumn.of_columns(value)
    if np.ndim(value) not in (1, 2) or len(value) != n:
        raise SDRError("it does not give one value for each row")
    if isinstance(value, Labels):
        return value
    if np.ndim(value) == 1:
        return read_column(pd.Series(value))
    values = np.asarray(value, dtype=float)
    return (
        replace(value, values=values) if isinstance(value, MatrixColumn) else MatrixColumn(values)
    )


def labels_of(value: Any) -> list[Any] | None:
    return value.labels if isinstance(value, MatrixColumn) else None


def plain(value: Any) -> Any:
    """As pandas or numpy would hold it."""
    if isinstance(value, MatrixColumn):
        return value.values
    if not isinstance(value, Labels):
        return value
    levels = pd.Index(list(map(composed, value.levels)), tupleize_cols=False)
    values = pd.Categorical.from_codes(value.codes, levels, ordered=value.ordered)
    return pd.Series(values if value.declared and not value.text else np.asarray(values))


def labelled_like(result: Any, *inputs: Any) -> Any:
    """A function of a matrix that has its shape keeps its columns' labels."""
    for one in inputs:
        same = isinstance(one, MatrixColumn) and isinstance(result, np.ndarray)
        if same and result.shape == one.shape:
            # As np.flip does: the same values, in other columns.
            row, before = result[0], one.values[0]
            moved = (row != before).any() and np.array_equal(np.sort(row), np.sort(before))
            return MatrixColumn(result, None if moved else one.labels)
    return result


def is_text(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.dtype.kind == "U" or (value.dtype == object and is_text(value.flat[0]))
    if not isinstance(value, pd.Series):
        return isinstance(value, str | Labels)
    return pd.api.types.infer_dtype(value) in ("string", "categorical")


def time_kind(value: Any) -> str:
    """One of "date", "period" and "span", or "" for anything else."""
    for kind, types in _TIMES.items():
        if isinstance(value, types):
            return kind
    if not isinstance(value, pd.Series | pd.Index) or value.dtype.kind in "fiub":
        return ""
    kind = pd.api.types.infer_dtype(value)
    if value.dtype.kind == "m" or kind.startswith("timedelta"):
        return "span"
    return (
        "date" if value.dtype.kind == "M" or kind.startswith("date") else kind * (kind == "period")
    )


def as_times(value: Any) -> Any:
    """Dates and spans in pandas' own types, and anything else as it is."""
    if isinstance(value, pd.DateOffset) or (kind := time_kind(value)) in ("", "period"):
        return value
    return pd.to_datetime(value) if kind == "date" else pd.to_timedelta(value)


def _as_stamps(value: Any) -> Any:
    """A period is its start."""
    return (
        getattr(value, "dt", value).to_timestamp()
        if time_kind(value) == "period"
        else as_times(value)
    )


def as_date(x: Any, format: str = "ISO8601") -> Any:
    """The day, in its own time zone. Only year-first text is read unasked: 01/02/2020 is two."""
    if time_kind(x) in ("date", "period"):
        dates = _as_stamps(x)
    elif not is_text(x):
        raise SDRError("as.Date reads text or dates")
    else:
        text = pd.Series(plain(x), dtype=object) if np.ndim(x) else x
        dates = pd.to_datetime(text, format=format, errors="coerce")
        if len(unread := np.ravel(text)[np.ravel(pd.isna(dates) & pd.notna(text))]):
            raise SDRError(f"{str(unread[0])!r} needs its format, as in as.Date(day, '%d/%m/%Y')")
    local = getattr(dates, "dt", dates).tz_localize(None)
    return getattr(local, "dt", local).normalize()


def numbers(value: Any) -> Any:
    """A date is its days since 1970, as in R, and a span is its days."""
    if is_text(value):
        raise TextError("it needs numbers, not text or a factor")
    if kind := time_kind(value):
        times = _as_stamps(value)
        days = (times if kind == "span" else pd.to_datetime(times, utc=True) - _EPOCH) / _DAY
        return days.astype(float) if isinstance(days, pd.Series) else days
    return plain(value)

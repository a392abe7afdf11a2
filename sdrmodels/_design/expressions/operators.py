"""The operators, which act on columns as R's do."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import SDRError
from ..._core.matrix import Array
from ..columns import MatrixColumn, label_of, listed
from ..matrices import places_among
from ..text import are_numbers
from .compiler import R_COLUMNS
from .factors import labels_in, paste
from .values import (
    Integers,
    TextError,
    as_times,
    is_text,
    labelled_like,
    labels_of,
    numbers,
    plain,
    time_kind,
)

MAX_SEQUENCE = 10_000_000
# R's allowance for rounding in a sequence's last step.
_FUZZ = 1e-10

_ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **{"Add": operator.add, "Sub": operator.sub, "Mult": operator.mul, "Div": operator.truediv},
    **{"Mod": operator.mod, "FloorDiv": operator.floordiv, "Pow": np.float_power},
    "MatMult": lambda left, right: np.asarray(left) @ np.asarray(right),
}
_COMPARISONS = {
    **{"Eq": operator.eq, "NotEq": operator.ne, "Lt": operator.lt, "LtE": operator.le},
    **{"Gt": operator.gt, "GtE": operator.ge},
}
_BY_COLUMNS = object()
_ON_BITS = "for bits write k %% 2 or np.bitwise_and(k.astype(int), 1)"


def _number(value: Any) -> Any:
    """Arithmetic counts True as 1, where numpy would add booleans with `or`."""
    value = numbers(value)
    return value * 1.0 if getattr(getattr(value, "dtype", None), "kind", "f") in "biu" else value


def _arithmetic(name: str, left: Any, right: Any) -> Any:
    if name not in _ARITHMETIC:
        raise SDRError(f"a formula has no shifts: {_ON_BITS}")
    if name == "Add" and is_text(left) and is_text(right) and not _numbers_as_text(left, right):
        return paste(left, right, sep="")
    if _is_pandas_time(name, left, right):
        return _ARITHMETIC[name](as_times(left), as_times(right))
    operands = _number(left), _number(right)
    if name == "MatMult":
        product = _ARITHMETIC[name](*operands)
        return pd.Series(product) if np.ndim(left) == 2 and np.ndim(product) == 1 else product
    result = _ARITHMETIC[name](*by_rows(*operands))
    whole = name not in ("Div", "Pow") and all(
        isinstance(one, Integers | int) for one in (left, right)
    )
    if isinstance(result, Integers) and not whole:
        return pd.Series(result)
    return labelled_like(result, left, right)


def _is_pandas_time(name: str, left: Any, right: Any) -> bool:
    """Otherwise a date or a span that meets a number counts as its days."""
    kinds = time_kind(left), time_kind(right)
    scaled = (name == "Mult" and "span" in kinds) or (name == "Div" and kinds[0] == "span")
    return all(kinds) or scaled or "period" in kinds


def _numbers_as_text(*operands: Any) -> bool:
    """To join those would hide that they were misread."""
    found = (labels_in(one) for one in operands if not isinstance(one, str))
    return sum(not one.declared and are_numbers(one.levels[:1000]) for one in found) == 2


def by_rows(*values: Any) -> list[Any]:
    """A column meets a matrix row by row, as in R. A Series with other labels is the caller's."""
    if all(np.ndim(one) < 2 for one in values):
        return list(values)

    def shaped(series: pd.Series) -> Array:
        is_column = series.index.equals(pd.RangeIndex(len(series)))
        return series.to_numpy(float).reshape((-1, 1) if is_column else -1)

    return [shaped(one) if isinstance(one, pd.Series) else one for one in values]


def truth(value: Any) -> Any:
    """pandas' nullable booleans have R's three-valued logic."""
    value = numbers(value)
    if pd.api.types.is_extension_array_dtype(getattr(value, "dtype", None)):
        return (value if value.dtype.kind == "b" else value != 0).astype("boolean")
    flags = np.asarray(value, dtype=bool)
    return pd.Series(flags) if isinstance(value, pd.Series) else flags


def _logical(value: Any) -> Any:
    """Of other numbers, R takes all but 0 as true, where pandas works on their bits."""
    value = numbers(value)
    if not pd.api.types.is_bool_dtype(value):
        present = pd.Series(np.ravel(value)).dropna()
        if not present.isin((0, 1)).all():
            raise SDRError(f"&, | and ~ need True and False. Write k != 0; {_ON_BITS}")
    return truth(value)


def _like(constant: Any, column: Any) -> Any:
    """As in R, 2 equals "2"."""
    if not isinstance(column, pd.Series) or not isinstance(constant, str | int | float):
        return constant
    kind = getattr(column.dtype, "categories", column).dtype.kind
    if kind in "fiub" and isinstance(constant, str):
        try:
            number = float({"TRUE": 1, "FALSE": 0, "True": 1, "False": 0}.get(constant, constant))
            return bool(number) if kind == "b" and number in (0, 1) else number
        except ValueError:
            raise SDRError(f"numbers are compared with the text {constant!r}") from None
    return label_of(constant) if kind in "OU" else constant


def _among(values: Any, wanted: Any) -> Any:
    column, wanted = pd.Series(plain(values)), plain(wanted)
    if time_kind(column):
        each = pd.Series(list(wanted) if isinstance(wanted, set) else wanted).tolist()
        return reduce(operator.or_, (_compare("Eq", column, one) for one in each))
    choices = np.ravel(np.array(list(wanted) if isinstance(wanted, set) else wanted, dtype=object))
    found = column.isin([_like(one, column) for one in choices])
    return found if np.ndim(values) else found.iloc[0]


def _compare(name: str, left: Any, right: Any) -> Any:
    if name in ("In", "NotIn"):
        return _among(left, right) if name == "In" else ~_among(left, right)
    if name not in _COMPARISONS:
        raise SDRError("to compare values write == or !=")
    if time_kind(left) or time_kind(right):
        # pandas reads text in the column's own time zone or frequency.
        alike = all(time_kind(one) or isinstance(one, str) for one in (left, right))
        left, right = map(as_times if alike else numbers, (left, right))
    left, right = plain(left), plain(right)
    if (
        name in ("Eq", "NotEq")
        and is_text(left)
        and is_text(right)
        and np.ndim(left)
        and np.ndim(right)
    ):
        # pandas compares two factors only if they have the same levels.
        left, right = pd.Series(left, dtype=object), pd.Series(right, dtype=object)
    try:
        result = _COMPARISONS[name](*by_rows(_like(left, right), _like(right, left)))
    except TypeError:
        if time_kind(left) or time_kind(right):
            raise SDRError(
                "a date is compared with something that is no date in its zone"
            ) from None
        raise TextError(
            "only numbers, text, and an ordered factor with one of its levels can be put in order"
        ) from None
    for side in (left, right):
        if isinstance(side, pd.Series) and side.hasnans:
            result = result.astype("boolean").mask(side.isna())
    return result


def sequence(first: Any, last: Any, step: Any = None) -> Array:
    """R's first:last, which runs down if it must, and seq(first, last, step)."""
    if any(np.ndim(one) or is_text(one) for one in (first, last, step)):
        raise SDRError(
            "inside a call, a colon makes a range from one number to another. To combine factors "
            "write interaction(f, g)"
        )
    step = (1 if last >= first else -1) if step is None else step
    steps = (last - first) / step if step else -1
    if not 0 <= steps < MAX_SEQUENCE:
        raise SDRError(f"a sequence must reach its end within {MAX_SEQUENCE:,} steps")
    values = first + step * np.arange(int(steps + _FUZZ) + 1)
    # Rounding must not carry the last value past the end.
    return values.clip(min(first, last), max(first, last))


def _subscript(value: Any, key: Any, of_builtin: bool) -> Any:
    labels, values = labels_of(value), plain(value)
    if isinstance(key, tuple) and len(key) == 2 and key[0] is _BY_COLUMNS:
        if isinstance(values, pd.DataFrame):
            labels, values = values.columns.tolist(), values.to_numpy()
        return _columns(values, labels, _r_places(key[1], values, labels))
    if labels is not None and not isinstance(key, tuple | slice):
        return _columns(values, labels, _named_places(key, labels))
    of_column = isinstance(values, pd.Series) and values.index.equals(pd.RangeIndex(len(values)))
    counted = (of_builtin and np.asarray(key).dtype != bool) or (of_column and type(key) is int)
    if counted and np.ndim(values) == 1:
        raise SDRError(
            "R counts a subscript from 1 and Python from 0. Ask for the values that you need, as "
            "in quantile(x, 0.25)"
        )
    if (
        labels is not None
        and isinstance(key, tuple)
        and str(key[0]) in (str(slice(None)), str(...))
    ):
        return _columns(values, labels, np.arange(len(labels))[key[1:]])
    return values[key]


def _columns(values: Array, labels: list[Any] | None, places: Array) -> Any:
    if places.ndim == 0:
        return pd.Series(values[:, places])
    return MatrixColumn(values[:, places], [k + 1 if labels is None else labels[k] for k in places])


def _r_places(key: Any, values: Any, labels: list[Any] | None) -> Array:
    """Those of m[, key]: labels, positions from 1, or negative positions to leave out."""
    if np.ndim(values) != 2:
        raise SDRError("[, j] picks the columns of a matrix, and this is not one")
    if is_text(key):
        return _named_places(key, labels or [])
    width, given = values.shape[1], np.asarray(key)
    if given.dtype == bool:
        return np.arange(width)[given.ravel()]
    places = np.abs(given).astype(int) - 1
    if not np.isin(np.abs(given), np.arange(width) + 1).all() or given.min() < 0 < given.max():
        raise SDRError(f"[, j] takes positions from 1 to {width:,}, or negative ones to leave out")
    return np.delete(np.arange(width), places) if given.min() < 0 else np.asarray(places)


def _named_places(key: Any, labels: list[Any]) -> Array:
    wanted = np.ravel(key).tolist()
    places = places_among(labels, wanted)
    if -1 in places:
        known = listed(labels) or "no labels"
        raise SDRError(f"the matrix has no column {wanted[places.index(-1)]!r}, but {known}")
    return np.reshape(places, np.shape(key))


HELPERS: dict[str, Any] = {
    "_arithmetic": _arithmetic,
    "_compare": _compare,
    "_subscript": _subscript,
    "_plain": plain,
    "_key": np.s_,
    R_COLUMNS: _BY_COLUMNS,
    "_Range": sequence,
    "_Among": _among,
    "_UAdd": lambda value: _arithmetic("Add", value, 0),
    "_USub": lambda value: _arithmetic("Mult", value, -1),
    "_And": lambda *values: reduce(operator.and_, map(_logical, values)),
    "_Or": lambda *values: reduce(operator.or_, map(_logical, values)),
    "_Invert": lambda value: ~_logical(value),
    "_Not": lambda value: ~truth(value),
}

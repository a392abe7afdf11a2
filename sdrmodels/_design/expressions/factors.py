"""The functions that make factors and text."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.errors import SDRError, check_flag
from ..columns import Labels, as_labels, crossed, label_of, read_column
from .bases import check_size
from .contrasts import Contrasts, place_of
from .summaries import Learner, Stats
from .values import numbers


def labels_in(values: Any) -> Labels:
    if np.ndim(values) != 1:
        raise SDRError("a factor is made from one column")
    return values if isinstance(values, Labels) else as_labels(read_column(values), "The argument")


def _declared(values: Any, levels: Any = None) -> Labels:
    labels = replace(labels_in(values), declared=True, text=False, contrasts=None)
    if levels is None:
        return labels
    levels = np.atleast_1d(np.asarray(levels, dtype=object)).tolist()
    if len(set(map(label_of, levels))) < len(levels):
        raise SDRError("a level is listed twice")
    return replace(labels, codes=labels.coded_as(levels, "it"), levels=levels, reference=None)


def with_contrasts(
    x: Any, contrasts: Any = None, how_many: Any = None, *, levels: Any = None, **options: Any
) -> Labels:
    """C(), of R and of formulaic."""
    contrasts = options.pop("contr", contrasts)
    given = contrasts is not None or how_many is not None or options
    chosen = Contrasts(contrasts, how_many, options) if given else None
    return replace(_declared(x, levels), contrasts=chosen)


def factor(
    learn: Learner, x: Any, levels: Any = None, labels: Any = None, ordered: bool = False
) -> Labels:
    if labels is not None and levels is None:
        levels = learn.state().setdefault("levels", labels_in(x).compact().levels)
    found = replace(_declared(x, levels), ordered=ordered)
    if labels is None:
        return found
    if isinstance(labels, str):
        labels = [f"{labels}{k + 1}" for k in range(len(levels))]
    if len(labels) != len(levels):
        raise SDRError(f"there are {len(labels)} labels for {len(levels)} levels")
    codes, merged = pd.factorize(np.asarray(labels))
    return replace(found, codes=np.append(codes, -1)[found.codes], levels=merged.tolist())


def relevel(x: Any, ref: Any) -> Labels:
    """The level is looked up once all the levels are known."""
    if np.size(ref) != 1:
        raise SDRError("ref must be one level, or its position")
    labels, level = _declared(x), np.ravel(ref).tolist()[0]
    # A categorical's positions count its unused levels too.
    if isinstance(getattr(x, "dtype", None), pd.CategoricalDtype):
        level = label_of(labels.levels[place_of(level, labels.levels, counted=True)])
    return replace(labels, reference=level)


def interaction(*factors: Any, sep: str = ".", drop: bool = True) -> Labels:
    return crossed([labels_in(one) for one in factors], sep)


def as_character(x: Any) -> Labels:
    return replace(_declared(x), ordered=False, text=True)


def _as_text(value: Any) -> str:
    """As R prints it."""
    if isinstance(value, pd.Timestamp):
        return str(value).removesuffix(" 00:00:00")
    return str(value).upper() if isinstance(value, bool) else label_of(value)


def paste(*parts: Any, sep: str = " ") -> Labels:
    def text(part: Any) -> Any:
        if not np.ndim(part):
            return _as_text(part)
        labels = labels_in(part)
        return pd.Series(
            np.array([*map(_as_text, labels.levels), None])[labels.codes], dtype=object
        )

    joined = text(parts[0])
    for part in parts[1:]:
        joined = joined + sep + text(part)
    return as_character(joined) if np.ndim(joined) else joined


def cut(
    stats: Stats,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    dig_lab: int = 3,
    ordered_result: bool = False,
) -> Any:
    """R's intervals, under pandas' names for them."""
    check_flag("right", right)
    if np.ndim(breaks) == 0:
        breaks = np.linspace(stats.low, stats.high, check_size("breaks", breaks) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * (stats.high - stats.low) / 1000
    ends = np.sort(np.asarray(numbers(breaks), dtype=float))
    if len(ends) < 2 or not (np.diff(ends) > 0).all():
        raise SDRError("the breaks must be two or more different numbers")
    values, count = pd.Series(x).to_numpy(float, na_value=np.nan), len(ends) - 1
    codes = ends.searchsorted(values, side="left" if right else "right") - 1
    if include_lowest:
        codes[values == ends[0 if right else -1]] = 0 if right else count - 1
    codes[codes == count] = -1
    if labels is False:
        return pd.Series(codes + 1.0).mask(codes < 0)
    if labels is None:
        intervals = pd.cut([], ends, right, precision=dig_lab, include_lowest=include_lowest)
        labels = list(map(str, intervals.categories))
        if include_lowest and not right:
            labels[-1] = labels[-1][:-1] + "]"
    if np.shape(labels) != (count,):
        raise SDRError(f"there are {np.size(labels)} labels for {count} intervals")
    places, levels = pd.factorize(np.asarray(labels))
    return Labels(np.append(places, -1)[codes], levels.tolist(), declared=True, ordered=True)

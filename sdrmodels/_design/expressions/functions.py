"""The functions that a formula can call, under R's names and formulaic's."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
lazy from scipy.special import ndtri

from ..._core.errors import SDRError, check_count
from ..._core.matrix import Array
from ..columns import Labels, MatrixColumn, as_numbers, read_column
from . import bases, factors
from .censoring import surv
from .contrasts import SCHEMES
from .operators import MAX_SEQUENCE, by_rows, sequence, truth
from .summaries import Learner, Learning, Quantiles, Stats, with_stats
from .values import as_date, as_times, is_text, numbers, plain, time_kind

_QUARTILES = (0, 0.25, 0.5, 0.75, 1)


def _scale(stats: Stats, x: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> Any:
    origin = stats.mean if center is True else np.asarray(center, dtype=float)
    if scale is True:
        squares = stats.squares + stats.count * (stats.mean - origin) ** 2
        spread = np.sqrt(squares / (stats.count - ddof))
        scale = np.where(stats.high > stats.low, spread, np.inf)
    scaled = (np.asarray(x, dtype=float) - origin) / np.asarray(1 if scale is False else scale)
    return pd.Series(scaled) if scaled.ndim == 1 else scaled


def _standardize(
    stats: Stats, x: Any, center: Any = True, rescale: Any = True, ddof: float = 0
) -> Any:
    return _scale(stats, x, center, rescale, ddof)


def _quantile(
    learn: Learner, x: Any, probs: Any = _QUARTILES, *, na_rm: bool = True, names: bool = False
) -> Any:
    if not np.all((np.asarray(probs) >= 0) & (np.asarray(probs) <= 1)):
        raise SDRError("the probabilities must be from 0 to 1")
    # numpy cannot interpolate between booleans.
    return learn(Quantiles(probs), x * 1.0 if pd.api.types.is_bool_dtype(x) else x)


def _median(learn: Learner, x: Any, *, na_rm: bool = True) -> Any:
    return _quantile(learn, x, 0.5)


def _iqr(learn: Learner, x: Any, *, na_rm: bool = True) -> Any:
    return np.ptp(_quantile(learn, x, (0.25, 0.75)))


def _summary(of: Callable[[Stats], Any]) -> Learning:
    """One number for all the values, even a matrix's, as in R."""

    def apply(learn: Learner, x: Any, *, na_rm: bool = True) -> Any:
        return of(learn(Stats.of, pd.Series(np.ravel(x)) if np.ndim(x) != 1 else x))

    return Learning(apply)


def _extreme(name: str, of: Callable[[Stats], Any]) -> Learning:
    def apply(learn: Learner, x: Any, *more: Any, na_rm: bool = True) -> Any:
        if any(map(np.ndim, more)) or (more and np.ndim(x)):
            raise SDRError(
                f"for each row's {name} write p{name}(a, b), and for that of all the rows "
                f"{name}(c(a, b))"
            )
        return _summary(of).apply(learn, np.array([x, *more]) if more else x)

    return Learning(apply)


def _range(learn: Learner, x: Any, *more: Any, na_rm: bool = True) -> Any:
    """R's, of a column; Python's, of numbers."""
    if np.ndim(x):
        return _summary(lambda stats: np.array([stats.low, stats.high])).apply(learn, x, *more)
    values = range(*map(int, (x, *more)))
    check_count("the length", len(values), 0, MAX_SEQUENCE)
    return np.array(values)


def _length(learn: Learner, x: Any) -> Any:
    return learn(np.size, np.zeros(x.shape if isinstance(x, MatrixColumn) else len(x)))


def _seq(
    from_: Any = 1, to: Any = None, by: Any = None, length_out: Any = None, length: Any = None
) -> Array:
    if any(map(np.ndim, (from_, to, by))):
        raise SDRError("seq runs from one number to another. Add row numbers to the data")
    count = length if length_out is None else length_out
    if count is None:
        return sequence(1, from_) if to is None else sequence(from_, to, by)
    count = check_count("length.out", int(np.ceil(count)), 1, MAX_SEQUENCE)
    if to is None:
        return from_ + np.arange(count) * (1 if by is None else by)
    if by is not None:
        raise SDRError("give two of to, by and length.out")
    return np.linspace(from_, to, count)


def _as_numeric(x: Any) -> Any:
    if time_kind(x) or isinstance(x, MatrixColumn) or not np.ndim(x):
        return float(x) if isinstance(x, str) else numbers(x)
    column = x if isinstance(x, Labels) else read_column(x)
    if isinstance(column, Labels) and column.declared and not column.text:
        raise SDRError(
            "as.numeric of a factor is ambiguous. For the numbers that its levels spell write "
            "as.numeric(as.character(f)); else store the numbers that you mean in a column"
        )
    return pd.Series(as_numbers(column, "it").astype(float))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    choices = [plain(yes), plain(no)]
    if is_text(yes) or is_text(no):
        choices = [np.asarray(one, dtype=object) for one in choices]
    chosen = np.where(*by_rows(truth(test), *choices))
    return pd.Series(chosen) if chosen.ndim == 1 else chosen


def _parallel(choose: Any) -> Callable[..., Any]:
    return lambda x, *more, na_rm=True: reduce(choose, by_rows(x, *more))


def _cbind(*columns: Any, **named: Any) -> Array:
    return np.column_stack([*columns, *map(numbers, named.values())])


def _of_one(function: Any) -> Callable[..., Any]:
    """numpy would take a second argument as the place for the result."""
    return lambda x: function(x)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _normal_quantile(p: Any) -> Any:
    return ndtri(p)


def _refused(reason: str) -> Callable[..., None]:
    def refuse(*args: Any, **options: Any) -> None:
        raise SDRError(reason)

    return refuse


_NUMPY = "log10 log2 log1p exp exp2 expm1 sqrt sin cos tan sinh cosh tanh floor sign trunc"
_INVERSES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")

# These are given their columns as numbers: see `values.numbers`.
ON_NUMBERS: dict[str, Any] = {
    **{name: _of_one(getattr(np, name)) for name in _NUMPY.split()},
    **{"a" + name: _of_one(getattr(np, "arc" + name)) for name in _INVERSES},
    "log": _log,
    "exp10": lambda x: 10.0**x,
    "round": lambda x, digits=0: np.round(x, digits),
    "ceiling": _of_one(np.ceil),
    "qnorm": _normal_quantile,
    "qlogis": lambda p: np.log(p / (1 - p)),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "cbind": _cbind,
    "rowMeans": lambda x: pd.Series(np.mean(x, axis=1)),
    "rowSums": lambda x: pd.Series(np.sum(x, axis=1)),
    "seq": _seq,
    **dict.fromkeys(("poly", "polym"), Learning(bases.poly)),
    **dict.fromkeys(("cr", "cs"), Learning(bases.cr)),
    "cc": Learning(bases.cc),
    "bs": Learning(bases.bs),
    "ns": Learning(bases.ns),
    "cut": with_stats(factors.cut),
    "scale": with_stats(_scale),
    "standardize": with_stats(_standardize),
    "center": with_stats(lambda stats, x: x - stats.mean),
    "median": Learning(_median),
    "quantile": Learning(_quantile),
    "IQR": Learning(_iqr),
    "mean": _summary(lambda stats: stats.mean),
    "sum": _summary(lambda stats: stats.mean * stats.count),
    "sd": _summary(lambda stats: stats.sd()),
    "var": _summary(lambda stats: stats.sd() ** 2),
    "min": _extreme("min", lambda stats: stats.low),
    "max": _extreme("max", lambda stats: stats.high),
    "range": Learning(_range),
}

# These may use a column of numbers as text or as labels.
ON_LABELS: dict[str, Any] = {
    **dict.fromkeys(("factor", "as.factor", "droplevels"), Learning(factors.factor)),
    **dict.fromkeys(("ordered", "as.ordered"), Learning(partial(factors.factor, ordered=True))),
    "C": factors.with_contrasts,
    "relevel": factors.relevel,
    "interaction": factors.interaction,
    "as.character": factors.as_character,
    "paste": factors.paste,
    "paste0": partial(factors.paste, sep=""),
    "as.Date": as_date,
}

FUNCTIONS: dict[str, Any] = {
    **ON_NUMBERS,
    **ON_LABELS,
    **SCHEMES,
    **dict.fromkeys(("I", "as.matrix"), lambda x: x),
    **dict.fromkeys(("as.numeric", "as.double"), _as_numeric),
    **dict.fromkeys(("length", "len"), Learning(_length)),
    **dict.fromkeys(("s", "te", "lo", "pspline"), _refused("for a smooth term, write bs(x, df=5)")),
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "abs": lambda x: np.abs(as_times(x) if time_kind(x) == "span" else numbers(x)),
    "as.logical": truth,
    "c": lambda *values: np.hstack(list(map(plain, values))),
    "ifelse": _ifelse,
    "rank": lambda x: pd.Series(plain(x)).rank(),
    "offset": _refused(
        "there is no linear predictor to offset; subtract it from the response, as in I(y - z)"
    ),
    "is.na": _refused("incomplete rows are dropped first; fill them in the data instead"),
    "lag": _refused("the rows have no order; add the lagged column to the data with shift()"),
    "cluster": _refused("pass its column as cluster=, outside the formula"),
    "frailty": _refused("for tests that allow for it, pass its column as cluster="),
    "strata": _refused(
        "pass its column as strata= for a survey's strata, or else as groups=; with Surv, write "
        "it as a plain factor, whose effect may change with time"
    ),
    "tt": _refused("write the term plainly: with Surv, every effect may change with time"),
    "Surv": surv,
}

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("TRUE", "T"), True),
    **dict.fromkeys(("FALSE", "F"), False),
    **{"NULL": None, "NA": np.nan, "Inf": np.inf, "pi": np.pi, "np": np},
    **{kind.__name__: kind for kind in (float, int, str, bool, list)},
}

"""The functions that a formula can call, under R's names and formulaic's."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms

from .._core.errors import SDRError, check_count
from .._core.limits import MAX_DENSE_CELLS
from .._core.matrix import Array
from .columns import Labels, as_labels, as_numbers, crossed, read_column
from .encoding import Reference
from .summaries import Learner, Learning, Quantiles, Stats, with_stats

MAX_BASIS = 500


def _scale(stats: Stats, x: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> Any:
    origin = stats.mean if center is True else center
    if scale is True:
        squares = stats.squares + stats.count * (stats.mean - origin) ** 2
        spread = np.sqrt(squares / (stats.count - ddof))
        scale = np.where(stats.high > stats.low, spread, np.inf)
    return (np.asarray(x, dtype=float) - origin) / (1 if scale is False else scale)


def _standardize(
    stats: Stats, x: Any, center: Any = True, rescale: Any = True, ddof: float = 0
) -> Any:
    return _scale(stats, x, center, rescale, ddof)


def _quantile(learn: Learner, x: Any, probs: Any, *, na_rm: bool = True) -> Any:
    if not np.all((np.asarray(probs) >= 0) & (np.asarray(probs) <= 1)):
        raise SDRError("the probabilities must be from 0 to 1")
    # numpy cannot interpolate between booleans.
    return learn(Quantiles(probs), x * 1.0 if pd.api.types.is_bool_dtype(x) else x)


def _median(learn: Learner, x: Any, *, na_rm: bool = True) -> Any:
    return _quantile(learn, x, 0.5)


def _check_size(name: str, size: Any) -> int:
    whole = int(size) if isinstance(size, float) and size.is_integer() else size
    return check_count(name, whole, 1, MAX_BASIS)


def _check_basis(x: Any, name: str, size: Any) -> int:
    count = _check_size(name, size)
    if count * len(x) > MAX_DENSE_CELLS:
        raise SDRError(
            f"its {count} columns for {len(x):,} rows pass the limit of {MAX_DENSE_CELLS:,} cells"
        )
    return count


def _least_distinct(count: int, x: Array) -> Counter[float]:
    return Counter(np.unique(x)[:count].tolist())


def _poly(learn: Learner, x: Any, degree: Any = 1, raw: bool = False) -> Any:
    if np.ndim(x) != 1 or np.ndim(degree) or np.ndim(raw):
        raise SDRError("poly takes one variable; cross several as poly(a, 2) * poly(b, 2)")
    degree = _check_basis(x, "the degree", degree)
    x = np.asarray(x, dtype=float)
    if raw:
        return transforms.poly(x, degree, raw=True)
    least = learn(partial(_least_distinct, degree + 1), x)
    if len(least) <= degree:
        raise SDRError("the degree must be less than the number of distinct values")
    # The polynomials ignore a shift, and a large offset would cost the sums their digits.
    x = x - min(least)
    # Stieltjes' recurrence: each polynomial takes two sums over the one before it.
    columns, column = [np.zeros(len(x))], np.ones(len(x))
    for _ in range(degree + 1):
        terms = np.column_stack([column**2, x * column**2])
        squares, moment = learn(partial(np.nansum, axis=0), terms)
        norm = np.sqrt(squares)
        columns.append(column / norm)
        column = (x - moment / squares) * columns[-1] - norm * columns[-2]
    return np.column_stack(columns[2:])


def _finite(x: Any) -> Array:
    """The other rows are counted in an error once the term has been evaluated."""
    values = np.asarray(x, dtype=float)
    return values[np.isfinite(values)]


def _spline_options(learn: Learner, x: Any, knots: Any, options: dict[str, Any]) -> dict[str, Any]:
    """With the knots and both bounds given, formulaic takes nothing from the rows at hand."""
    options = {"extrapolation": "extend"} | options
    if "Boundary_knots" in options:
        options["lower_bound"], options["upper_bound"] = options.pop("Boundary_knots")
    stats = learn(Stats.of, _finite(x))
    for name, end in (("lower_bound", stats.low), ("upper_bound", stats.high)):
        if options.get(name) is None:
            options[name] = float(end)
    return options | {"knots": None if knots is None else sorted(np.atleast_1d(knots))}


def _bs(
    learn: Learner, x: Any, df: Any = None, knots: Any = None, degree: Any = 3, **options: Any
) -> Any:
    intercept = options.setdefault("include_intercept", options.pop("intercept", False))
    degree = _check_basis(x, "the degree", degree)
    options = _spline_options(learn, x, knots, options)
    if df is not None:
        if knots is not None:
            raise SDRError("give df or knots, not both")
        least = degree + bool(intercept)
        inner = _check_basis(x, "df", df) - least
        if inner < 0:
            raise SDRError(f"df must be at least {least} for the degree {degree}")
        values = _finite(x)
        if options["extrapolation"] in ("clip", "na", "zero"):
            values = values[(values >= options["lower_bound"]) & (values <= options["upper_bound"])]
        if inner:
            options["knots"] = learn(Quantiles(np.linspace(0, 1, inner + 2)[1:-1]), values)
    return transforms.basis_spline(x, degree=degree, **options)


def _cubic_basis(
    spline: Any, learn: Learner, x: Any, df: Any, knots: Any, options: dict[str, Any]
) -> Any:
    df = None if df is None else _check_basis(x, "df", df)
    # df puts the knots at quantiles of the distinct values, and "center" takes the basis' mean.
    learns = df is not None or isinstance(options.get("constraints"), str)
    state = learn.state() if learns else {}
    return spline(x, df=df, **_spline_options(learn, x, knots, options), _state=state)


def _ns(learn: Learner, x: Any, df: Any = None, knots: Any = None, **options: Any) -> Any:
    """R's ns: the same span, with inner knots at the quantiles."""
    intercept = options.pop("intercept", False)
    if knots is None:
        probs = np.linspace(0, 1, _check_basis(x, "df", df or 1 + intercept) + 1 - intercept)
        knots = np.unique(learn(Quantiles(probs), _finite(x)))[1:-1]
    if np.size(knots) or "constraints" in options:
        basis = _cubic_basis(transforms.natural_cubic_spline, learn, x, None, knots, options)
    else:
        # Without an inner knot it is a line, on which formulaic's cubic spline fails.
        basis = _bs(learn, x, degree=1, intercept=True, **options)
    return np.column_stack(list(basis.values())[1:])


def _cubic(spline: Any) -> Learning:
    def centered(learn: Learner, x: Any, df: Any = None, knots: Any = None, **options: Any) -> Any:
        basis = _cubic_basis(spline, learn, x, df, knots, options)
        # Unconstrained, the columns sum to one, and the first adds nothing.
        return basis if "constraints" in options else dict(list(basis.items())[1:])

    return Learning(centered)


def _labels(values: Any) -> Labels:
    return values if isinstance(values, Labels) else as_labels(read_column(values), "The argument")


def _factor(values: Any, contrasts: Any = None, *, levels: Any = None) -> Labels:
    labels = replace(_labels(values), declared=True, contrasts=contrasts)
    if levels is None:
        return labels
    levels = np.asarray(levels, dtype=object).tolist()
    return replace(labels, codes=labels.coded_as(levels, "it"), levels=levels)


def _r_factor(
    learn: Learner, values: Any, levels: Any = None, labels: Any = None, ordered: bool = False
) -> Labels:
    if labels is not None and levels is None:
        levels = learn.state().setdefault("levels", _labels(values).compact().levels)
    factor = replace(_factor(values, levels=levels), ordered=ordered)
    if labels is None:
        return factor
    if len(labels) != len(levels):
        raise SDRError(f"there are {len(labels)} labels for {len(levels)} levels")
    codes, merged = pd.factorize(np.asarray(labels))
    return replace(factor, codes=codes[factor.codes], levels=merged.tolist())


def _relevel(values: Any, ref: Any) -> Labels:
    return _factor(values, Reference(ref))


def _interaction(*factors: Any, sep: str = ".", drop: bool = True) -> Labels:
    return crossed([_labels(factor) for factor in factors], sep)


def _cut(
    stats: Stats,
    x: Any,
    breaks: Any,
    labels: Any = None,
    right: bool = True,
    include_lowest: bool = False,
) -> Any:
    if np.ndim(breaks) == 0:
        breaks = np.linspace(stats.low, stats.high, _check_size("breaks", breaks) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * (stats.high - stats.low) / 1000
    bins = np.asarray(breaks, dtype=float)
    cut = pd.cut(x, bins, right=right, labels=labels, include_lowest=include_lowest)
    return cut if labels is not None else pd.Series(cut).cat.rename_categories(str)


def _as_numeric(values: Any) -> Array:
    labels = values if isinstance(values, Labels) else read_column(values)
    if isinstance(labels, Labels) and labels.declared:
        raise SDRError(
            "as.numeric of a factor is ambiguous; store the numbers that you mean in a column"
        )
    return as_numbers(labels, "it").astype(float)


def _log(x: Any, base: Any = None) -> Any:
    return np.log(x) if base is None else np.log(x) / np.log(base)


def _normal_quantile(p: Any) -> Any:
    from scipy.special import ndtri

    return ndtri(p)


def _refused(reason: str) -> Callable[..., None]:
    def refuse(*args: Any, **options: Any) -> None:
        raise SDRError(reason)

    return refuse


_NUMPY = "log10 log2 log1p exp exp2 expm1 sqrt abs sin cos tan sinh cosh tanh floor sign trunc"
_INVERSES = ("sin", "cos", "tan", "sinh", "cosh", "tanh")
_FORMULAIC = ("contr", "Treatment", "Sum", "Helmert", "Diff", "Poly")

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **{name: transforms.TRANSFORMS[name] for name in _FORMULAIC},
    **{"a" + name: getattr(np, "arc" + name) for name in _INVERSES},
    **dict.fromkeys(("factor", "as.factor", "as.character"), Learning(_r_factor)),
    **dict.fromkeys(("ordered", "as.ordered"), Learning(partial(_r_factor, ordered=True))),
    **dict.fromkeys(("as.numeric", "as.double"), _as_numeric),
    **dict.fromkeys(("cr", "cs"), _cubic(transforms.natural_cubic_spline)),
    **dict.fromkeys(("s", "te", "lo"), _refused("for a smooth term, write bs(x, df=5)")),
    "cc": _cubic(transforms.cyclic_cubic_spline),
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "I": lambda x: x,
    "C": _factor,
    "c": lambda *values: np.hstack(values),
    "cbind": lambda *columns, **named: np.column_stack([*columns, *named.values()]),
    "log": _log,
    "exp10": lambda x: 10.0**x,
    "round": lambda x, digits=0: np.round(x, digits),
    "ceiling": np.ceil,
    "qnorm": _normal_quantile,
    "qlogis": lambda p: np.log(p / (1 - p)),
    "plogis": lambda x: 1 / (1 + np.exp(-x)),
    "pmin": lambda *values: np.minimum.reduce(np.broadcast_arrays(*values)),
    "pmax": lambda *values: np.maximum.reduce(np.broadcast_arrays(*values)),
    "ifelse": np.where,
    "relevel": _relevel,
    "interaction": _interaction,
    "poly": Learning(_poly),
    "bs": Learning(_bs),
    "ns": Learning(_ns),
    "median": Learning(_median),
    "quantile": Learning(_quantile),
    "rank": lambda x: pd.Series(x).rank(),
    "cut": with_stats(_cut),
    "scale": with_stats(_scale),
    "standardize": with_stats(_standardize),
    "center": with_stats(lambda stats, x: x - stats.mean),
    "mean": with_stats(lambda stats, x, *, na_rm=True: stats.mean),
    "sum": with_stats(lambda stats, x, *, na_rm=True: stats.mean * stats.count),
    "sd": with_stats(lambda stats, x, *, na_rm=True: stats.sd()),
    "var": with_stats(lambda stats, x, *, na_rm=True: stats.sd() ** 2),
    "min": with_stats(lambda stats, x, *, na_rm=True: stats.low),
    "max": with_stats(lambda stats, x, *, na_rm=True: stats.high),
    "offset": _refused(
        "there is no linear predictor to offset; subtract it from the response, as in I(y - z)"
    ),
    "is.na": _refused("incomplete rows are dropped first; fill them in the data instead"),
    "lag": _refused(
        "rows are taken as independent; add the lagged column to the data with shift()"
    ),
    "Surv": _refused("censored responses are not supported; cbind(status, time) ~ slices on both"),
}

CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("TRUE", "T"), True),
    **dict.fromkeys(("FALSE", "F"), False),
    **{"NULL": None, "Inf": np.inf, "pi": np.pi, "np": np, "float": float, "int": int, "str": str},
}

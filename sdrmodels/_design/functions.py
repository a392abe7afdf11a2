"""The functions that a formula can call, under R's names and formulaic's."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic import transforms

from .._core.errors import SDRError, check_count
from .._core.matrix import Array
from .columns import Labels, as_labels, as_numbers, label_of, read_column

MAX_BASIS = 500
_MAX_CELLS = 3 * 10**8


@dataclass(frozen=True)
class Stats:
    """A column's summary, which merges exactly across partitions."""

    count: int
    mean: Any
    squares: Any
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Any) -> "Stats":
        x = np.asarray(values, dtype=float)
        mean = x.mean(axis=0)
        return cls(len(x), mean, np.square(x - mean).sum(axis=0), x.min(axis=0), x.max(axis=0))

    def __add__(self, other: "Stats") -> "Stats":
        count, gap = self.count + other.count, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.count * other.count / count
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return Stats(count, self.mean + gap * other.count / count, squares, low, high)

    def sd(self, ddof: float = 1) -> Any:
        return np.sqrt(self.squares / (self.count - ddof))


@dataclass(frozen=True)
class Summarized:
    """A function that is given the training `Stats` of its first argument before it."""

    apply: Callable[..., Any]


def _scale(stats: Stats, x: Any, center: Any = True, scale: Any = True, ddof: float = 1) -> Any:
    origin = stats.mean if center is True else center
    if scale is True:
        spread = np.sqrt(
            (stats.squares + stats.count * (stats.mean - origin) ** 2) / (stats.count - ddof)
        )
        scale = np.where(stats.high > stats.low, spread, np.inf)
    return (np.asarray(x, dtype=float) - origin) / (1 if scale is False else scale)


def _check_basis(x: Any, name: str, size: Any) -> int:
    whole = int(size) if isinstance(size, float) and size.is_integer() else size
    return check_count(name, whole, 1, min(MAX_BASIS, _MAX_CELLS // len(x)))


@transforms.stateful_transform
def _poly(x: Any, degree: Any = 1, raw: bool = False, _state: Any = None) -> Any:
    if np.ndim(degree) or np.ndim(raw):
        raise SDRError("poly takes one variable; cross several as poly(a, 2) * poly(b, 2)")
    x, degree = np.asarray(x, dtype=float), _check_basis(x, "the degree", degree)
    if raw:
        return transforms.poly(x, degree, raw=True)
    if not _state and len(np.unique(x)) <= degree:
        raise SDRError("the degree must be less than the number of distinct values")
    return transforms.poly(x, degree, _state=_state)


def _spline_options(x: Any, df: Any, knots: Any, options: dict[str, Any]) -> dict[str, Any]:
    if "Boundary_knots" in options:
        options["lower_bound"], options["upper_bound"] = options.pop("Boundary_knots")
    return {
        "df": None if df is None else _check_basis(x, "df", df),
        "knots": None if knots is None else sorted(np.atleast_1d(knots)),
        "extrapolation": "extend",
    } | options


@transforms.stateful_transform
def _bs(
    x: Any, df: Any = None, knots: Any = None, degree: Any = 3, _state: Any = None, **options: Any
) -> Any:
    options.setdefault("include_intercept", options.pop("intercept", False))
    options["degree"] = _check_basis(x, "the degree", degree)
    return transforms.basis_spline(x, **_spline_options(x, df, knots, options), _state=_state)


@transforms.stateful_transform
def _ns(x: Any, df: Any = None, knots: Any = None, _state: Any = None, **options: Any) -> Any:
    """R's ns: the same span, with inner knots at the quantiles."""
    intercept = options.pop("intercept", False)
    if knots is None:
        inner = np.linspace(0, 1, _check_basis(x, "df", df or 1 + intercept) + 1 - intercept)
        knots = _state.setdefault("inner", np.unique(np.quantile(x, inner))[1:-1])
    options = _spline_options(x, None, knots, options)
    basis = transforms.natural_cubic_spline(x, **options, _state=_state.setdefault("spline", {}))
    return np.column_stack(list(basis.values())[1:])


def _cubic(spline: Any) -> Any:
    @transforms.stateful_transform
    def centered(
        x: Any, df: Any = None, knots: Any = None, _state: Any = None, **options: Any
    ) -> Any:
        basis = spline(x, **_spline_options(x, df, knots, options), _state=_state)
        # Unconstrained, the columns sum to one, and the first adds nothing.
        return basis if "constraints" in options else dict(list(basis.items())[1:])

    return centered


def _labels(values: Any) -> Labels:
    return values if isinstance(values, Labels) else as_labels(read_column(values), "The argument")


def _factor(values: Any, contrasts: Any = None, *, levels: Any = None) -> Labels:
    labels = replace(_labels(values), declared=True, contrasts=contrasts)
    if levels is None:
        return labels
    levels = np.asarray(levels, dtype=object).tolist()
    return replace(labels, codes=labels.coded_as(levels, "it"), levels=levels)


@transforms.stateful_transform
def _r_factor(
    values: Any, levels: Any = None, labels: Any = None, ordered: bool = False, _state: Any = None
) -> Labels:
    if labels is not None and levels is None:
        levels = _state.setdefault("levels", _labels(values).compact().levels)
    factor = replace(_factor(values, levels=levels), ordered=ordered)
    if labels is None:
        return factor
    if len(labels) != len(levels):
        raise SDRError(f"there are {len(labels)} labels for {len(levels)} levels")
    codes, merged = pd.factorize(np.asarray(labels))
    return replace(factor, codes=codes[factor.codes], levels=merged.tolist())


def _relevel(values: Any, ref: Any) -> Labels:
    factor = _factor(values)
    base = next((level for level in factor.levels if label_of(level) == label_of(ref)), ref)
    return replace(factor, contrasts=transforms.ContrastsRegistry.treatment(base=base))


def _interaction(*factors: Any, sep: str = ".", drop: bool = True) -> Labels:
    parts = [_labels(factor) for factor in factors]
    cells, codes = np.unique([part.codes for part in parts], axis=1, return_inverse=True)
    names = [
        sep.join(label_of(part.levels[k]) for part, k in zip(parts, cell, strict=True))
        for cell in cells.T
    ]
    return Labels(codes, names, declared=True)


def _cut(
    stats: Stats,
    x: Any,
    breaks: Any,
    labels: Any = None,
    right: bool = True,
    include_lowest: bool = False,
) -> Any:
    if np.ndim(breaks) == 0:
        breaks = np.linspace(stats.low, stats.high, _check_basis(x, "breaks", breaks) + 1)
        breaks[[0, -1]] += np.array([-1, 1]) * (stats.high - stats.low) / 1000
    cut = pd.cut(x, np.asarray(breaks, dtype=float), right, labels, include_lowest=include_lowest)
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
_FORMULAIC = ("contr", "Treatment", "Sum", "Helmert", "Diff", "Poly")

FUNCTIONS: dict[str, Any] = {
    **{name: getattr(np, name) for name in _NUMPY.split()},
    **{name: transforms.TRANSFORMS[name] for name in _FORMULAIC},
    **{
        "a" + name: getattr(np, "arc" + name)
        for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")
    },
    **dict.fromkeys(("factor", "as.factor", "ordered", "as.ordered", "as.character"), _r_factor),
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
    "poly": _poly,
    "bs": _bs,
    "ns": _ns,
    "median": lambda x, *, na_rm=True: np.median(x),
    "quantile": lambda x, probs, *, na_rm=True: np.quantile(x, probs),
    "rank": lambda x: pd.Series(x).rank(),
    "cut": Summarized(_cut),
    "scale": Summarized(_scale),
    "standardize": Summarized(
        lambda stats, x, center=True, rescale=True, ddof=0: _scale(stats, x, center, rescale, ddof)
    ),
    "center": Summarized(lambda stats, x: x - stats.mean),
    "mean": Summarized(lambda stats, x, *, na_rm=True: stats.mean),
    "sum": Summarized(lambda stats, x, *, na_rm=True: stats.mean * stats.count),
    "sd": Summarized(lambda stats, x, *, na_rm=True: stats.sd()),
    "var": Summarized(lambda stats, x, *, na_rm=True: stats.sd() ** 2),
    "min": Summarized(lambda stats, x, *, na_rm=True: stats.low),
    "max": Summarized(lambda stats, x, *, na_rm=True: stats.high),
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

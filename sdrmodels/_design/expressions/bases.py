"""Polynomials and splines, learnt from summaries that merge across partitions."""

import math
from collections import Counter
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from formulaic import transforms

from ..._core.errors import SDRError, check_count
from ..._core.limits import MAX_DENSE_CELLS
from ..._core.matrix import Array
from ..columns import MatrixColumn
from .summaries import Learner, Quantiles, Stats

MAX_BASIS = 500


def check_size(name: str, size: Any) -> int:
    if np.ndim(size):
        raise SDRError(f"{name} must be one number")
    whole = int(size) if isinstance(size, float) and size.is_integer() else size
    return check_count(name, whole, 1, MAX_BASIS)


def _check_basis(x: Any, name: str, size: Any) -> int:
    count = check_size(name, size)
    if count * len(x) > MAX_DENSE_CELLS:
        raise SDRError(
            f"its {count} columns for {len(x):,} rows pass the limit of {MAX_DENSE_CELLS:,} cells"
        )
    return count


def _least_distinct(count: int, x: Array) -> Counter[float]:
    return Counter(np.unique(x)[:count].tolist())


def poly(learn: Learner, x: Any, *more: Any, degree: Any = None, raw: Any = False) -> Any:
    """Of several variables, the products of their polynomials up to a total degree."""
    given = [np.asarray(one, dtype=float) for one in (x, *more) if np.ndim(one)]
    variables = [column for one in given for column in one.reshape(len(one), -1).T]
    settings = [one for one in more if not np.ndim(one)]
    if len(settings) > (2 if degree is None else 0):
        raise SDRError("give the degree once, as in poly(x, z, degree=2)")
    if degree is None:
        degree = settings[0] if settings else 1
    raw = settings[1] if len(settings) == 2 else raw
    degree = check_size("the degree", degree)
    _check_basis(x, "the number of columns", math.comb(len(variables) + degree, degree) - 1)
    bases = [_polynomials(learn, one, degree, raw) for one in variables]
    if len(bases) == 1:
        return bases[0][:, 1:]
    # One more variable, the constant, takes up what is left of the degree.
    choices = combinations_with_replacement(range(len(bases) + 1), degree)
    powers = [[choice.count(j) for j in range(len(bases))] for choice in choices]
    products = {
        ".".join(map(str, power)): math.prod(one[:, k] for one, k in zip(bases, power, strict=True))
        for power in sorted(powers, key=lambda power: power[::-1])[1:]
    }
    return MatrixColumn.of_columns(products)


def _polynomials(learn: Learner, x: Array, degree: int, raw: bool) -> Array:
    """A column of ones, and then one for each degree."""
    if raw:
        return np.power.outer(x, np.arange(degree + 1))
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
    return np.column_stack([np.ones(len(x)), *columns[2:]])


def _finite(x: Any) -> Array:
    """The other rows are counted in an error once the term has been evaluated."""
    values = np.asarray(x, dtype=float)
    return values[np.isfinite(values)]


def _within(x: Any, options: dict[str, Any]) -> Array:
    values = _finite(x)
    return values[(values >= options["lower_bound"]) & (values <= options["upper_bound"])]


def _spline_options(learn: Learner, x: Any, knots: Any, options: dict[str, Any]) -> dict[str, Any]:
    """With the knots and both bounds given, formulaic takes nothing from the rows at hand."""
    if np.ndim(x) != 1:
        raise SDRError("a spline is of one column; cross several as bs(a, df=4) * bs(b, df=4)")
    options = {"extrapolation": "extend"} | options
    if "Boundary_knots" in options:
        options["lower_bound"], options["upper_bound"] = options.pop("Boundary_knots")
    stats = learn(Stats.of, _finite(x))
    for name, end in (("lower_bound", stats.low), ("upper_bound", stats.high)):
        if options.get(name) is None:
            options[name] = float(end)
    return options | {"knots": None if knots is None else sorted(np.atleast_1d(knots))}


def bs(
    learn: Learner, x: Any, df: Any = None, knots: Any = None, degree: Any = 3, **options: Any
) -> Any:
    intercept = options.setdefault("include_intercept", options.pop("intercept", False))
    degree = _check_basis(x, "the degree", degree)
    # R's knots follow the values within the bounds; formulaic's do unless it extends the basis.
    inside = "Boundary_knots" in options or options.get("extrapolation") in ("clip", "na", "zero")
    options = _spline_options(learn, x, knots, options)
    if df is not None:
        if knots is not None:
            raise SDRError("give df or knots, not both")
        least = degree + bool(intercept)
        inner = _check_basis(x, "df", df) - least
        if inner < 0:
            raise SDRError(f"df must be at least {least} for the degree {degree}")
        values = _within(x, options) if inside else _finite(x)
        if inner:
            options["knots"] = learn(Quantiles(np.linspace(0, 1, inner + 2)[1:-1]), values)
    return MatrixColumn.of_columns(transforms.basis_spline(x, degree=degree, **options))


def _cubic_basis(
    spline: Any, learn: Learner, x: Any, df: Any, knots: Any, options: dict[str, Any]
) -> MatrixColumn:
    if df is not None and knots is not None:
        raise SDRError("give df or knots, not both")
    df = None if df is None else _check_basis(x, "df", df)
    # df puts the knots at quantiles of the distinct values, and "center" takes the basis' mean.
    learns = df is not None or isinstance(options.get("constraints"), str)
    state = learn.state() if learns else {}
    options = _spline_options(learn, x, knots, options)
    return MatrixColumn.of_columns(spline(x, df=df, **options, _state=state))


def _without_first(basis: MatrixColumn) -> MatrixColumn:
    """The columns sum to one, so beside a constant the first adds nothing."""
    first, *rest = basis.labels or [None]
    return MatrixColumn(basis.values[:, 1:], rest, first)


def ns(learn: Learner, x: Any, df: Any = None, knots: Any = None, **options: Any) -> MatrixColumn:
    """R's ns: the same span, with inner knots at the quantiles of the values within the bounds."""
    intercept = options.pop("intercept", False)
    if knots is None:
        count = _check_basis(x, "df", df or 1 + intercept) - intercept
        values = _within(x, _spline_options(learn, x, None, options))
        knots = np.unique(learn(Quantiles(np.linspace(0, 1, count + 1)), values))[1:-1]
    if np.size(knots) or "constraints" in options:
        basis = _cubic_basis(transforms.natural_cubic_spline, learn, x, None, knots, options)
    else:
        # Without an inner knot it is a line, on which formulaic's cubic spline fails.
        basis = bs(learn, x, degree=1, intercept=True, **options)
    return MatrixColumn(basis.values[:, 1:], None, 0 if intercept else None)


def cr(learn: Learner, x: Any, df: Any = None, knots: Any = None, **options: Any) -> Any:
    """formulaic's natural cubic spline, whose df counts the constant unless it is constrained."""
    if df is not None and df + ("constraints" in options) == 2:
        rest = {name: one for name, one in options.items() if name != "constraints"}
        return ns(learn, x, intercept="constraints" not in options, **rest)
    return _cubic(transforms.natural_cubic_spline, learn, x, df, knots, options)


def cc(learn: Learner, x: Any, df: Any = None, knots: Any = None, **options: Any) -> Any:
    """formulaic's cyclic cubic spline."""
    return _cubic(transforms.cyclic_cubic_spline, learn, x, df, knots, options)


def _cubic(
    spline: Any, learn: Learner, x: Any, df: Any, knots: Any, options: dict[str, Any]
) -> MatrixColumn:
    if knots is None and (df or 0) + ("constraints" in options) < 2:
        raise SDRError("give knots, or a df of at least 2")
    basis = _cubic_basis(spline, learn, x, df, knots, options)
    return basis if "constraints" in options else _without_first(basis)

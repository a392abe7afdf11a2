"""Comparing fits, and reweighting rows."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from .._core import subspace
from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.resampling import Resampling, Seed
from .._design.grammar.objects import FormulaLike
from .._design.rows import RowOptions
from .._inference import ellipticity
from .._results.results import Results
from .fitting import read


def _bases(first: Any, second: Any) -> tuple[Array, Array]:
    """Both as arrays with the same rows; for two results, in the metric of the first one's data."""
    given = [one.directions if isinstance(one, Results) else one for one in (first, second)]
    if all(isinstance(one, pd.DataFrame | pd.Series) for one in given):
        larger = max(given, key=len).index
        if not all(one.index.isin(larger).all() for one in given):
            raise SDRError(
                "The two bases are of different predictors; one's must be among the other's."
            )
        given = [one.reindex(larger, fill_value=0) for one in given]
    a, b = (np.asarray(one, dtype=float) for one in given)
    if not all(one.ndim in (1, 2) and np.isfinite(one).all() for one in (a, b)) or len(a) != len(b):
        raise SDRError(
            "Each basis must be finite, with a row for each predictor; the shapes are "
            f"{a.shape} and {b.shape}."
        )
    a, b = (one[:, None] if one.ndim == 1 else one for one in (a, b))
    if isinstance(first, Results) and isinstance(second, Results):
        scores = max(
            (first, second), key=lambda one: one._analysis.fit.sample.p
        )._analysis.fit.index_space()
        return scores @ a, scores @ b
    return a, b


def subspace_angles(first: Any, second: Any) -> Array:
    """The principal angles between two subspaces, in radians, smallest first.

    Parameters
    ----------
    first, second
        Results, or bases with a row for each predictor; frames are matched by their labels.
        Two results are compared by their indices over the data, so the predictors' units do not
        matter. Otherwise the coefficients are compared as they stand.

    Examples
    --------
    >>> np.degrees(sdr.subspace_angles([1, 0], [1, 1])).round()
    array([45.])
    """
    return subspace.principal_angles(*_bases(first, second))


def trace_correlation(first: Any, second: Any) -> float:
    """The root mean squared cosine of `subspace_angles`: 1 for one subspace, 0 for orthogonal ones.

    A dimension that only one of the two has counts as a right angle.

    Examples
    --------
    >>> sdr.trace_correlation(sdr.sir("y ~ x1 + x2 + x3", data), [1, 1, 0]) > 0.99
    True
    """
    return subspace.trace_correlation(*_bases(first, second))


def compare(*fits: Any, **named: Results) -> pd.DataFrame:
    """Several fits side by side, a column for each.

    Parameters
    ----------
    *fits, **named
        Results, a list of them, or a dict from names to results.

    Returns
    -------
    DataFrame
        In two-level rows: the dimension and the number of rows, the trace correlation with each
        fit, and each standardized direction.

    Examples
    --------
    >>> formula = "y ~ x1 + x2 + x3"
    >>> table = sdr.compare(sdr.sir(formula, data), sdr.cume(formula, data))
    >>> table.loc["trace correlation"].round(2)
          sir  cume
    sir   1.0   1.0
    cume  1.0   1.0
    """
    if len(fits) == 1 and isinstance(fits[0], Mapping):
        return compare(**{str(name): fit for name, fit in fits[0].items()}, **named)
    results = list(fits[0] if len(fits) == 1 and isinstance(fits[0], list | tuple) else fits)
    given = [*results, *named.values()]
    if not given or not all(isinstance(one, Results) for one in given):
        raise SDRError("compare takes the results of fits, such as compare(sir(...), save(...)).")
    names = [one._analysis.fit.method.about.name for one in results]
    names = [
        f"{name} {k + 1}" if [*names, *named].count(name) > 1 else name
        for k, name in enumerate(names)
    ]
    every = dict(zip(names, results, strict=True)) | named
    parts = {
        "fit": pd.DataFrame(
            {name: {"dimension": one.dimension, "nobs": one.nobs} for name, one in every.items()}
        ),
        "trace correlation": pd.DataFrame(1.0, list(every), list(every)),
    }
    for a, b in combinations(every, 2):
        similarity = parts["trace correlation"]
        similarity.loc[a, b] = similarity.loc[b, a] = trace_correlation(every[a], every[b])
    directions = {name: one.standardized_directions for name, one in every.items()}
    for column in max(directions.values(), key=lambda frame: frame.shape[1]):
        present = {name: one[column] for name, one in directions.items() if column in one}
        parts[str(column)] = pd.concat(present, axis=1)
    return pd.concat(parts).astype(float)


def elliptical_weights(
    formula: FormulaLike,
    data: Any,
    *,
    subset: Any = None,
    n_resamples: int | None = None,
    rng: Seed = None,
) -> pd.Series:
    """Weights that bring the predictors nearer to an elliptical law (Cook and Nachtsheim 1994).

    Points are drawn from a normal law fitted to the bulk of the predictors, and each row is
    weighted by the number that are nearest to it. Two-valued columns, such as a factor's, take
    no part. It suits up to about ten continuous predictors. The default tests do not need it, and
    lose most of their power under it; `refine()` removes the bias of the directions at less cost.

    Parameters
    ----------
    formula, data, subset
        As for `sir`.
    n_resamples, rng
        The number of points, by default 50 a row up to a million, and their seed.

    Returns
    -------
    Series
        A weight for each row of `data`, to pass as `weights=`; NaN for a row that is not used.

    Examples
    --------
    >>> formula = "y ~ x1 + x2 + x3"
    >>> sdr.sir(formula, data, weights=sdr.elliptical_weights(formula, data)).dimension
    1
    """
    training = read(formula, data, RowOptions(subset=subset))
    sample = training.sample.in_memory("elliptical_weights")
    weights = np.full(len(training.frame), np.nan)
    used = slice(None) if training.rows is None else training.rows
    weights[used] = ellipticity.elliptical_weights(sample, Resampling(n_resamples, rng))
    return pd.Series(weights, training.frame.index, name="weight")

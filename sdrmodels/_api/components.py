"""Regression on components."""

from typing import Any

from .._design.grammar.objects import FormulaLike
from .._design.rows import RowOptions
from .._methods.components.pcr import PCR
from .._methods.components.pls import PLS
from .._results.components import ComponentResults
from .fitting import documented, fit_formula


@documented
def pls(
    formula: FormulaLike,
    data: Any,
    *,
    scale: bool = False,
    dimension: int | None = None,
    weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    subset: Any = None,
    missing: str = "drop",
) -> ComponentResults:
    """Partial least squares regression, for one or several responses and any number of predictors.

    The dimension is the number of components, by default from 10-fold cross-validation and the
    one-standard-error rule.

    Parameters
    ----------
    {data}
    scale
        Divide each predictor and response by its standard deviation first, in every fold too.
        `params` stay in the data's units.
    {rows}

    Examples
    --------
    >>> sdr.pls("y ~ x1 + x2 + x3", data, dimension=3).params.round().abs().tolist()
    [1.0, 1.0, 1.0, 0.0]
    """
    method = PLS(scale)
    options = RowOptions(weights, subset, None, missing, cluster, strata)
    return fit_formula(ComponentResults, method, formula, data, dimension, options)


@documented
def pcr(
    formula: FormulaLike,
    data: Any,
    *,
    scale: bool = False,
    dimension: int | None = None,
    weights: Any = None,
    cluster: Any = None,
    strata: Any = None,
    subset: Any = None,
    missing: str = "drop",
) -> ComponentResults:
    """Principal component regression, for one or several responses and any number of predictors.

    The dimension is chosen as for `pls`.

    Parameters
    ----------
    {data}
    scale
        Divide each predictor and response by its standard deviation first, in every fold too.
        `params` stay in the data's units.
    {rows}

    Examples
    --------
    >>> sdr.pcr("y ~ x1 + x2 + x3", data, dimension=3).params.round().abs().tolist()
    [1.0, 1.0, 1.0, 0.0]
    """
    method = PCR(scale)
    options = RowOptions(weights, subset, None, missing, cluster, strata)
    return fit_formula(ComponentResults, method, formula, data, dimension, options)

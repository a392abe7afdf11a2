"""The result of pcr and pls: a linear model as well as a reduction."""

from numbers import Integral
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import pandas as pd
lazy from scipy.special import stdtr, stdtrit

from .._core.errors import check_count, check_positive
from .._core.matrix import Array
from .._core.pickles import Versioned
from .._design.design import Design
from .._hypotheses.components.jackknife import Jackknife
from .._inference.crossval import resolve_folds
from .._methods.components.fit import ComponentFit
from .._report import plots
from .._report.summary import Summary
from .figures import response_place
from .folds import read_folds
from .frames import direction_names, explained_shares, own_index
from .results import Results
from .summaries import ComponentSummaryWriter

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _labelled(design: Design, values: Array) -> Any:
    """A Series for one response, else a frame with a column for each."""
    slopes = ("`Intercept`" if name == "Intercept" else name for name in design.columns)
    index, columns = own_index(design, ["Intercept", *slopes]), own_index(design, design.responses)
    frame = pd.DataFrame(values, index, columns, copy=True)
    return frame.iloc[:, 0] if frame.shape[1] == 1 else frame


class Coefficients(Versioned):
    """Jackknife inference for the coefficients of `pcr` or `pls`, given the dimension."""

    def __init__(self, design: Design, jackknife: Jackknife) -> None:
        self._design, self._jackknife = design, jackknife

    @property
    def df(self) -> int:
        """The degrees of freedom: one less than the number of refits."""
        return self._jackknife.df

    @property
    def bse(self) -> Any:
        """Standard errors, shaped like `params`."""
        return _labelled(self._design, self._jackknife.se)

    @property
    def tvalues(self) -> Any:
        """Estimates over standard errors; 0 for a coefficient that is always 0."""
        se = self._jackknife.se
        return _labelled(self._design, self._jackknife.estimate / np.where(se > 0, se, np.inf))

    @property
    def pvalues(self) -> Any:
        """Two-sided, from Student's t."""
        return 2 * stdtr(self.df, -self.tvalues.abs())

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """`lower` and `upper` by coefficient; with several responses, by response first."""
        half = stdtrit(self.df, 1 - check_positive("alpha", alpha, 1) / 2) * self._jackknife.se
        ends = (_labelled(self._design, self._jackknife.estimate + step) for step in (-half, half))
        lower, upper = (end if end.ndim == 1 else end.T.stack() for end in ends)
        return pd.DataFrame({"lower": lower, "upper": upper})


class ComponentResults(Results):
    """`Results` with coefficients. `transform` gives the scores, and `predict` is linear.

    Examples
    --------
    >>> fit = sdr.pls("y ~ x1 + x2 + x3", data, dimension=2)
    >>> (fit.pvalues < 0.05).to_dict()
    {'Intercept': True, 'x1': True, 'x2': True, 'x3': False}
    >>> fit.scores.shape, fit.loadings.shape, fit.vip.idxmin()
    ((300, 2), (3, 2), 'x3')
    """

    @property
    def _fit(self) -> ComponentFit:
        return cast(ComponentFit, super()._fit)

    def summary(self, *, max_rows: int | None = 30) -> Summary:
        """The variance explained, the cross-validated errors and the coefficients.

        Examples
        --------
        >>> "Intercept" in str(sdr.pls("y ~ x1 + x2 + x3", data).summary())
        True
        """
        return ComponentSummaryWriter(self._analysis).summary(max_rows)

    @property
    def params(self) -> Any:
        """`Intercept`, then the coefficients in the data's units; a frame for several responses."""
        return _labelled(self._analysis.design, self._fit.coefficients(self.dimension))

    @property
    def scores(self) -> pd.DataFrame:
        """The components' values for the rows of the fit."""
        return self.transform()

    @property
    def loadings(self) -> pd.DataFrame:
        """The regression of the predictors (scaled, if `scale`) on the scores."""
        return self._analysis.by_column(self._fit.parts(self.dimension)[1].T)

    @property
    def y_loadings(self) -> pd.DataFrame:
        """The regression of the responses on the scores."""
        slopes = self._fit.parts(self.dimension)[0].slopes.T
        design = self._analysis.design
        return pd.DataFrame(
            slopes, own_index(design, design.responses), direction_names(self.dimension), copy=True
        )

    @property
    def weights(self) -> pd.DataFrame:
        """The orthonormal loading weights, which act on the deflated predictors."""
        return self._analysis.by_column(self._fit.parts(self.dimension)[0].weights.T)

    @property
    def explained_variance(self) -> pd.DataFrame:
        """The share of the variance of `x` and of `y` that each component explains."""
        return explained_shares(self._fit, self._analysis.design, self.dimension)

    @property
    def vip(self) -> pd.Series:
        """Variable importance in projection. Its mean square over the varying columns is 1."""
        importance = self.explained_variance["y"].to_numpy()
        squares = self.weights**2 @ importance / max(importance.sum(), 1e-300)
        return (((~self._fit.aliased).sum() * squares) ** 0.5).rename("vip")

    def jackknife(self, folds: Any = None, *, groups: Any = None) -> Coefficients:
        """Standard errors, tests and intervals for `params`, conditional on the dimension.

        They concern the coefficients of the model with this many components, which are biased
        for those of least squares. `bse`, `tvalues`, `pvalues` and `conf_int` use the defaults.

        Parameters
        ----------
        folds, groups
            What to leave out, as for `cross_validate`. By default each row, or above 1,000 rows
            each of 20 to 100 folds.

        Examples
        --------
        >>> sdr.pls("y ~ x1 + x2 + x3", data).jackknife(10).df
        9
        """
        if folds is None and groups is None:
            return Coefficients(self._analysis.design, self._fit.jackknife(self.dimension))
        codes = read_folds(self._analysis.training, "loo" if folds is None else folds, groups)
        if isinstance(folds, Integral) and groups is None:
            split = self._fit.sampling.jackknife_folds(check_count("folds", folds, 2))
        else:
            split = resolve_folds(self._fit, *codes)
        found = self._fit.jackknife_over(split, self.dimension)
        return Coefficients(self._analysis.design, found)

    @property
    def bse(self) -> Any:
        """See `jackknife`."""
        return self.jackknife().bse

    @property
    def tvalues(self) -> Any:
        """See `jackknife`."""
        return self.jackknife().tvalues

    @property
    def pvalues(self) -> Any:
        """See `jackknife`."""
        return self.jackknife().pvalues

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Intervals for `params`; see `jackknife`.

        Examples
        --------
        >>> list(sdr.pls("y ~ x1 + x2 + x3", data).conf_int())
        ['lower', 'upper']
        """
        return self.jackknife().conf_int(alpha)

    def plot_validation(self, ax: Any = None, **options: Any) -> "Figure":
        """The cross-validated error with its standard error. Options: see `select_dimension`.

        Examples
        --------
        >>> sdr.pls("y ~ x1 + x2 + x3", data).plot_validation().axes[0].get_xlabel()
        'dimension'
        """
        return self.plot_selection("cv", ax=ax, **options)

    def plot_coefficients(
        self, ax: Any = None, *, response: str | None = None, alpha: float = 0.05
    ) -> "Figure":
        """The coefficients with jackknife intervals; as a curve where the names are numbers.

        Examples
        --------
        >>> sdr.pls("y ~ x1 + x2 + x3", data).plot_coefficients().axes[0].get_title()
        'y'
        """
        values = pd.DataFrame(self.params).iloc[:, response_place(self._analysis.design, response)]
        ends = self.conf_int(alpha)
        ends = ends if len(ends) == len(values) else ends.loc[values.name]
        height = plots.coefficient_height(len(values) if len(values) < 30 else 0)
        figure, (axes,) = plots.panels(ax, 1, height)
        band = f"{100 * (1 - alpha):g}% interval"
        plots.coefficients(axes, values.iloc[1:], ends.iloc[1:], "coefficient", band)
        return figure

    def plot_scores(
        self, first: int = 1, second: int = 2, *, color: str | None = None, ax: Any = None
    ) -> "Figure":
        """Two components' scores; the same as `plot_indices`.

        Examples
        --------
        >>> sdr.pls("y ~ x1 + x2 + x3", data).plot_scores().axes[0].get_xlabel()
        'dir1'
        """
        return self.plot_indices(first, second, color=color, ax=ax)

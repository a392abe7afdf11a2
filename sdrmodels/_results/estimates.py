"""What a result holds, and its estimates and predictions."""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.pickles import Versioned
from .._design.table import is_dask
from .._design.training import Training
from .._inference.dimension import Choice, checked_dimension, default_choice
from .._inference.prediction import Model, Reduction
from .._inference.uncertainty import Uncertainty
from .._methods.base import Fit
from .._methods.sliced import SlicedFit
from .frames import as_columns, as_response, direction_names, for_rows, own_index
from .outputs import Prediction


@dataclass(frozen=True, eq=False, repr=False)
class Estimates(Versioned):
    _fitted: Fit
    _training: Training
    _given: int | None = None
    _smoother: Any = None
    _path: pd.DataFrame | None = None

    @property
    def _fit(self) -> Fit:
        """Every computation starts here, and the user may have written to the data meanwhile."""
        self._training.loan.doubt()
        return self._fitted

    @cached_property
    def _choice(self) -> Choice:
        choice = default_choice(self._fit, self._smoother)
        self._fit.report(choice.dimension)
        return choice

    @cached_property
    def _model(self) -> Model:
        return Model.of(self._fit, self.dimension, self._smoother)

    @cached_property
    def _uncertainty(self) -> Uncertainty:
        return Uncertainty.of(self._fit, self._model, self.dimension, self._smoother)

    def __getstate__(self) -> dict[str, Any]:
        self._training.loan.doubt()
        return vars(self)

    def __repr__(self) -> str:
        shown = self.formula if len(self.formula) <= 60 else self.formula[:57] + "..."
        name = self._fit.method.about.name
        return f"<{name} results: {shown!r}, {self.nobs:,} rows; see .summary()>"

    @property
    def formula(self) -> str:
        """The formula; after `step`, of the terms that stayed."""
        return self._training.design.formula

    @property
    def terms(self) -> list[Any]:
        """The labels of the terms, in the formula's order."""
        design = self._training.design
        return design.labelled(term.label for term in design.terms)

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self._fit.sample.n

    @property
    def dimension(self) -> int:
        """The number of directions: as given, or else chosen on first use."""
        return self._choice.dimension if self._given is None else self._given

    @property
    def eigenvalues(self) -> pd.Series:
        """All the eigenvalues, largest in size first, indexed from 1."""
        values = self._fit.eigenvalues
        index = pd.RangeIndex(1, len(values) + 1, name="direction")
        return pd.Series(values, index, name="eigenvalue", copy=True)

    @property
    def slice_sizes(self) -> pd.Series | None:
        """The rows in each slice, from the lowest response up and by group; None without slices."""
        sizes, design = self._fit.slice_sizes, self._training.design
        if sizes is None:
            return None
        index = pd.Index(design.classes or range(1, len(sizes) + 1), name="slice")
        if design.groups is not None and isinstance(self._fit, SlicedFit):
            group = pd.Series(design.groups, name="group")[self._fit.whitened.group]
            index = pd.MultiIndex.from_arrays(
                [group, group.groupby(level=0).cumcount() + 1], names=["group", "slice"]
            )
        return pd.Series(sizes, index, name="rows", copy=True)

    def _by_column(self, values: Any) -> pd.DataFrame:
        design = self._training.design
        return pd.DataFrame(
            values, own_index(design, design.columns), direction_names(values.shape[1]), copy=True
        )

    @property
    def directions(self) -> pd.DataFrame:
        """A column for each direction, of unit length in the predictors' own units.

        Each index rises with the response (the first, of several; for classes, with their order).
        If the two are uncorrelated, the largest standardized coefficient is positive.
        """
        return self._by_column(self._fit.directions(self.dimension))

    @property
    def standardized_directions(self) -> pd.DataFrame:
        """The directions per standard deviation of each predictor, of unit length. Read these."""
        return self._by_column(self._fit.standardized_directions(self.dimension))

    @property
    def mean(self) -> pd.Series:
        """The predictor columns' means in the fit, weighted if it is."""
        return self._by_column(self._fit.center[:, None]).iloc[:, 0].rename("mean")

    @property
    def projection(self) -> pd.DataFrame:
        """`(X - mean) @ projection` is `transform()`, for the predictor columns X.

        These are the `directions`, except that `pcr` and `pls` keep the scale of their scores.
        """
        return self._by_column(self._fit.projection(self.dimension))

    @property
    def params(self) -> Any:
        """The `directions`."""
        return self.directions

    def with_dimension(self, dimension: int | None) -> Self:
        """A new result with this many directions, or with None the default choice.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).with_dimension(2).directions.shape
        (3, 2)
        """
        given = None if dimension is None else checked_dimension(self._fit, dimension)
        return replace(self, _given=given)

    def with_smoother(self, estimator: Any = "spline") -> Self:
        """A new result that predicts from the indices with `estimator`.

        Parameters
        ----------
        estimator
            "spline", or an object with `fit(X, y)` and `predict(X)`, which is copied. Classes
            reach it as codes from 0.

        Examples
        --------
        >>> from sklearn.neighbors import KNeighborsRegressor
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data).with_smoother(KNeighborsRegressor())
        >>> len(fit.predict(data))
        300
        """
        usable = hasattr(estimator, "fit") and hasattr(estimator, "predict")
        spline = isinstance(estimator, str) and estimator == "spline"
        if isinstance(estimator, type) or not (usable or spline):
            raise SDRError(
                "The smoother must be 'spline' or an instance with fit and predict, not "
                f"{estimator!r}."
            )
        return replace(self, _smoother=deepcopy(estimator))

    def transform(self, data: Any = None) -> pd.DataFrame:
        """The indices: the predictors, less their training means, times the `projection`.

        Parameters
        ----------
        data
            New rows, whose index and order are kept; an incomplete row gets NaN. By default, the
            rows of the fit. A Dask DataFrame gives a lazy one.

        Examples
        --------
        >>> sdr.sir("y ~ x1 + x2 + x3", data).transform(data).shape
        (300, 1)
        """
        finish = partial(as_columns, direction_names(self.dimension))
        reduction = Reduction.of(self._fit, self.dimension)
        frame: pd.DataFrame = for_rows(
            self._training, data, None, reduction, self.dimension, finish, need_groups=False
        )
        return frame

    def predict(self, data: Any = None, *, groups: Any = None) -> Any:
        """The predicted response, or the likeliest class; a frame for several responses.

        Parameters
        ----------
        data
            As for `transform`.
        groups
            The new rows' groups, if the fit's were not a column of the data.

        Examples
        --------
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data)
        >>> fit.predict({"x1": 1.0, "x2": 1.0, "x3": 0.0}).round().item()
        3.0
        """
        lazy = is_dask(self._training.frame if data is None else data)
        model, finish = self._model, partial(as_response, self._training.design, lazy=lazy)
        return for_rows(self._training, data, groups, model, model.outputs, finish)

    def predict_proba(self, data: Any = None, *, groups: Any = None) -> pd.DataFrame:
        """The probability of each class, in a column named after it.

        Examples
        --------
        >>> list(sdr.sir("label ~ x1 + x2 + x3", data).predict_proba(data))
        ['high', 'low']
        """
        classes = self._training.design.classes
        if classes is None:
            raise SDRError(
                "predict_proba needs a response with classes. For numeric codes, write C(y) ~ ..."
            )
        finish = partial(as_columns, classes)
        frame: pd.DataFrame = for_rows(
            self._training, data, groups, self._model, len(classes), finish
        )
        return frame

    def get_prediction(self, data: Any = None, *, groups: Any = None) -> Prediction:
        """Predictions with standard errors, intervals and a flag on extrapolation.

        The directions and the smoother are refitted ten times, once, so the intervals include
        the error of both. They allow a variance that changes with the indices, and skewed errors.
        A row is flagged when its indices lie outside the training rows'.

        Examples
        --------
        >>> fit = sdr.sir("y ~ x1 + x2 + x3", data)
        >>> frame = fit.get_prediction({"x1": [0, 9], "x2": [0, 0], "x3": [0, 0]}).summary_frame()
        >>> frame["extrapolation"].tolist()
        [False, True]
        """
        self._check_numeric("get_prediction")
        if is_dask(data):
            raise SDRError(
                "get_prediction takes rows in memory. Use predict, or data.map_partitions."
            )
        uncertainty, design = self._uncertainty, self._training.design
        responses = design.labelled(design.responses)
        finish = partial(Prediction, uncertainty, responses)
        prediction: Prediction = for_rows(
            self._training, data, groups, uncertainty, 3 * len(responses) + 1, finish
        )
        return prediction

    @property
    def fittedvalues(self) -> Any:
        """`predict` for the rows of the fit."""
        return self.predict()

    @property
    def resid(self) -> Any:
        """The response less `fittedvalues`."""
        self._check_numeric("resid")
        sample = self._fit.sample.in_memory("resid")
        residuals: np.ndarray[Any, Any] = sample.rows.y - sample.collect(self._model)
        return as_response(self._training.design, residuals, self._training.index)

    def _check_numeric(self, what: str) -> None:
        if self._training.design.classes is not None:
            raise SDRError(f"{what} needs a numeric response. For classes, use predict_proba.")

"""What the scikit-learn estimators share: arrays in, the same core, arrays out."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.utils import check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from .._core.errors import SDRError, check_count, warn
from .._core.matrix import Array, Matrix
from .._core.moments import is_constant
from .._core.predictors import Linear, Predictor, fit_predictor
from .._core.sample import Block, MemorySample
from .._inference.dimension import checked_dimension, default_choice
from .._inference.prediction import Reduction
from .._methods.base import Method
from .._methods.pcr import PCR


@dataclass
class _Link:
    """From indices to predictions; fitted on first use, since `transform` often suffices."""

    own: Predictor | None
    indices: MemorySample | None

    @cached_property
    def predictor(self) -> Predictor:
        return self.own or fit_predictor(self.indices)  # type: ignore[arg-type]


class Estimator(ClassNamePrefixFeaturesOutMixin, TransformerMixin, RegressorMixin, BaseEstimator):
    """A reduction that also predicts.

    Numbers in `y` are a numeric response; text, booleans or a pandas categorical are classes.
    scikit-learn's tools take it for a regressor, so for their stratified folds and class scores
    put a classifier after it in a pipeline.
    With `n_components=None` the method's default chooses, but at least one direction is kept.

    Attributes
    ----------
    components_ : array of shape (n_components_, n_features)
        `transform(X)` is `(X - mean_) @ components_.T`. Also named `directions_`.
    n_components_, eigenvalues_, mean_
    dimension_ : int
        The dimension given or chosen, which may be 0.
    coef_, intercept_
        Only for `PCR` and `PLS`.
    classes_ : array
        Only for a response with classes.
    """

    n_components: int | None
    classes_: Array
    # scikit-learn's tag promises any number of responses; slicing takes only a few.
    _any_responses: ClassVar[bool] = False

    def _method(self) -> Method:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to predictors and a response; `sample_weight` are sampling weights."""
        method = self._method()
        if self.n_components is not None:
            check_count("n_components", self.n_components, 1)
        sample = self._sample(X, y, sample_weight)
        before = None
        if sample.n <= sample.p and not method.takes_wide:
            before = self._principal_components(sample, method)
        fit = method.fit(sample if before is None else before.apply(sample))
        self.dimension_ = self.n_components or default_choice(fit).dimension
        self.n_components_ = checked_dimension(fit, max(self.dimension_, 1), "n_components")
        self._n_features_out = self.n_components_
        reduction = Reduction.of(fit, self.n_components_)
        if before is not None:
            reduction = Reduction(before.center, before.projection @ reduction.projection)
        self.mean_, self.components_ = reduction.center, reduction.projection.T
        self.directions_, self.eigenvalues_ = self.components_, fit.eigenvalues
        own = fit.predictor(self.n_components_)
        if isinstance(own, Linear):
            coefficients = (reduction.projection @ own.slopes).T
            intercepts = own.intercept - coefficients @ self.mean_
            self.coef_, self.intercept_ = (
                one[0] if self._flat else one for one in (coefficients, intercepts)
            )
        self._link = _Link(own, None if own else sample.with_x(sample.collect(reduction)))
        return self

    def _principal_components(self, sample: MemorySample, method: Method) -> Reduction:
        components = PCR(scale=True).fit(sample)
        count = components.attainable(max(sample.n // 6, self.n_components or 1))
        warn(
            f"{method.about.name} needs more distinct rows than features, so it is fitted to the "
            f"first {count} principal components. SIR(ridge='cv'), SparseSIR and PLS use all the "
            "features."
        )
        return Reduction.of(components, count)

    def _sample(self, X: Any, y: Any, sample_weight: Any) -> MemorySample:
        categorical = False
        if isinstance(y, pd.Index | pd.api.extensions.ExtensionArray):
            y = pd.Series(y)
        if isinstance(y, pd.DataFrame | pd.Series):
            dtypes = pd.DataFrame(y).dtypes
            categorical = any(
                isinstance(one, pd.CategoricalDtype) or one.kind == "b" for one in dtypes
            )
            if y.isna().any(axis=None):
                raise SDRError("Input y contains NaN. Drop those rows, or fit from a formula.")
            y = y.to_numpy()
        several = self._any_responses or np.asarray(y).shape[1:] > (1,)
        x, y = validate_data(
            self, X, y, dtype=(np.float64, np.float32), multi_output=several, ensure_min_samples=3
        )
        if y.dtype == object and pd.api.types.infer_dtype(y.ravel()) not in ("string", "boolean"):
            y = y.astype(float)
        self._flat, classes = y.ndim == 1, 0
        if hasattr(self, "classes_"):
            del self.classes_
        if categorical or y.dtype.kind not in "fiu":
            if y.size > len(y):
                raise SDRError("Several responses must all be numeric.")
            self.classes_, y = np.unique(y.ravel(), return_inverse=True)
            classes = len(self.classes_)
            if classes > max(20, len(x) / 2):
                raise SDRError(
                    f"y has {classes:,} classes in {len(x):,} rows. If it holds numbers as "
                    "text, convert them."
                )
        rows = Block(Matrix([x]), np.array(y, dtype=float).reshape(len(x), -1))
        if sample_weight is not None:
            rows = _weighted(rows, sample_weight)
        if is_constant(rows.y.max(axis=0), np.ptp(rows.y, axis=0) / 2).all():
            raise SDRError("y is constant (or has one class), so there is nothing to explain.")
        return MemorySample.of(_without_copies(rows), classes)

    def _apply(self, X: Any, link: bool) -> Array:
        check_is_fitted(self, "components_")
        x = validate_data(self, X, dtype=(np.float64, np.float32), reset=False)
        rows = MemorySample.of(Block(Matrix([x]), x[:, :0]))
        reduction = Reduction(self.mean_, self.components_.T)
        if not link:
            return rows.collect(reduction)
        return rows.collect(lambda block: self._link.predictor(reduction(block)))

    def transform(self, X: Any) -> Array:
        """The indices."""
        return self._apply(X, link=False)

    def predict(self, X: Any) -> Array:
        """The response, or the likeliest class, from the indices."""
        values = self._apply(X, link=True)
        if hasattr(self, "classes_"):
            return self.classes_[values.argmax(axis=1)]
        return values[:, 0] if self._flat else values

    @available_if(lambda self: hasattr(self, "classes_"))
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`."""
        return self._apply(X, link=True)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R squared, or for classes the accuracy."""
        if hasattr(self, "classes_"):
            return float(np.average(self.predict(X) == np.ravel(y), weights=sample_weight))
        return float(super().score(X, y, sample_weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = self._any_responses
        return tags


def _weighted(rows: Block, sample_weight: Any) -> Block:
    weights = np.asarray(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(len(rows), weights)
    rows.weights = check_array(weights, ensure_2d=False, ensure_non_negative=True)
    if weights.shape != (len(rows),) or not weights.any():
        raise SDRError("sample_weight must be one number for each row, with some weight not zero.")
    return rows if weights.all() else rows.take(np.flatnonzero(weights))


def _without_copies(rows: Block) -> Block:
    """Where copies of rows hide that there are too few for the features, make them weights."""
    n, p = rows.matrix.shape
    if n > 4 * p or len(np.unique(np.column_stack([rows.y, rows.x[:, 0]]), axis=0)) > min(p, n - 1):
        return rows
    values = np.hstack([rows.y, rows.x])
    _, first, which = np.unique(values, return_index=True, return_inverse=True, axis=0)
    if len(first) > p:
        return rows
    distinct = rows.take(first)
    distinct.weights = np.bincount(which, rows.w)
    return distinct

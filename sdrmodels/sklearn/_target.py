"""An estimator's `y`, read as a formula's response is."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import check_classification_targets

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.slicing import MAX_SLICES
from .._core.spelling import composed, one_spelling, warn_of_twins


@dataclass(frozen=True)
class Target:
    """`values` are for scikit-learn to validate. `order` lists an ordered categorical's levels."""

    values: Any
    has_classes: bool = False
    order: list[Any] | None = None
    censored: bool = False

    @classmethod
    def of(cls, y: Any, linear: bool, classify: bool) -> Target:
        """A table of booleans holds indicators; for a `linear` model, even with one column."""
        if y is None:
            return cls(y)
        if getattr(getattr(y, "dtype", None), "names", None):
            return cls(time_and_status(y), censored=True)
        dtypes = list(y.dtypes) if isinstance(y, pd.DataFrame) else [getattr(y, "dtype", None)]
        factors = [one for one in dtypes if isinstance(one, pd.CategoricalDtype)]
        # A list of text and NaN would become all text.
        values = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        if values.dtype == object and pd.isna(values).any():
            raise SDRError("Input y contains NaN or None. Drop those rows, or fit from a formula.")
        kind = pd.api.types.infer_dtype(values.ravel())
        several = values.shape[1:] > (1,)
        indicators = several or (linear and values.ndim == 2)
        if classify and not factors and kind not in ("string", "bytes"):
            check_classification_targets(np.array(values.tolist()))
        if (
            classify
            or factors
            or kind in ("string", "bytes")
            or (kind == "boolean" and not indicators)
        ):
            if several:
                raise SDRError("Several responses must all be numeric.")
            order = factors[0].categories.tolist() if factors and factors[0].ordered else None
            listed = isinstance(y, list | tuple) or kind in ("boolean", "integer")
            return cls(np.array(values.tolist()) if listed else values, True, order)
        if values.dtype.kind in "mM":
            raise SDRError("y holds dates or times. Convert it to a number, such as days.")
        return cls(values.astype(float) if values.dtype.kind in "Ob" else values)

    def coded(self, y: Array) -> tuple[Array, Array, Array]:
        """The sorted classes, each one's code, and each row's. Codes follow the `order`."""
        found, rows = np.unique(y.ravel(), return_inverse=True)
        spelled = one_spelling(found.tolist())
        classes = np.array(sorted(spelled.values()), dtype=found.dtype)
        if len(classes) > min(MAX_SLICES, max(20, len(y) / 2)):
            raise SDRError(
                f"y has {len(classes):,} classes in {len(y):,} rows; the limit is {MAX_SLICES:,}, "
                "and one for every two rows. If it holds numbers as text, convert them."
            )
        warn_of_twins(classes.tolist(), "y")
        levels = dict.fromkeys(map(composed, self.order or classes.tolist()))
        code = {key: k for k, key in enumerate(key for key in levels if key in spelled)}
        of_classes, of_found = (
            np.array([code[composed(label)] for label in labels.tolist()])
            for labels in (classes, found)
        )
        return classes, of_classes, of_found[rows]


def time_and_status(y: Any) -> Array:
    """From scikit-survival's structured array."""
    kinds = {
        y.dtype[name].kind.replace("u", "f").replace("i", "f"): name for name in y.dtype.names or ()
    }
    if len(y.dtype) != 2 or kinds.keys() != {"b", "f"}:
        raise SDRError(
            "A censored y must be a structured array of two fields: a boolean that is True for an "
            "event, and the time."
        )
    if not (y[kinds["f"]] >= 0).all():
        raise SDRError("y has negative or missing times. Each must be the time since the start.")
    return np.column_stack([y[kinds["f"]], y[kinds["b"]]]).astype(float)

"""Predictions and errors for rows that a model was not fitted to."""

from typing import Any

import numpy as np

from .._core.matrix import Array
from .._core.progress import progress
from .._core.sample import MemorySample
from .._fits.base import Fit
from .._fits.held_out import HeldOut
from .._sampling.folds import Folds, TrainTest
from .crossval import Validation
from .prediction import Model
from .refitting import Refits


def held_out_predictions(
    fit: Fit, dimension: int, smoother: Any, folds: Folds | list[TrainTest]
) -> Array:
    """For each row, the mean over the splits that hold it out; NaN if none does."""
    refits = Refits(fit, folds, "cross_val_predict")
    sums, counts = np.zeros((fit.sample.n, fit.response.outputs)), np.zeros((fit.sample.n, 1))
    for refit, positions, held_out in refits:
        model = Model.of(refit, refit.attainable(dimension), smoother)
        np.add.at(sums, positions, held_out.collect(model))
        np.add.at(counts, positions, 1)
    return sums / np.where(counts, counts, np.nan)


def evaluate(fit: Fit, top: int, smoother: Any, new: MemorySample) -> Validation:
    """The errors up to dimension `top`. Each new cluster, or else row, is a fold."""
    loss, rows = fit.response.loss(), new.rows
    models = (Model.of(fit, d, smoother) for d in progress(range(top + 1), top + 1, "dimensions"))
    losses = np.stack([loss.compute(rows, new.collect(model)) for model in models], axis=1)
    each = np.arange(new.n)
    fold = each if rows.cluster is None else np.unique(rows.cluster, return_inverse=True)[1]
    return Validation.of([HeldOut.of_rows(losses, rows.w, fold, each)], loss, of_scores=False)

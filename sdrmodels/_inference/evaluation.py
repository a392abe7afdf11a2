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
    refits, predictor = Refits(fit, folds, "cross_val_predict"), fit.response.predictor
    sums, counts = np.zeros((fit.sample.n, fit.response.outputs)), np.zeros((fit.sample.n, 1))
    for refit, positions, held_out in refits:
        model = Model.of(refit, refit.attainable(dimension), smoother).asked(predictor)
        np.add.at(sums, positions, held_out.collect(model))
        np.add.at(counts, positions, 1)
    return sums / np.where(counts, counts, np.nan)


def evaluate(fit: Fit, top: int, smoother: Any, new: MemorySample) -> Validation:
    """The errors up to dimension `top`. Each new cluster, or else row, is a fold."""
    loss, rows = fit.response.loss(new), new.rows
    models = (Model.of(fit, d, smoother) for d in progress(range(top + 1), top + 1, "dimensions"))
    predictions = (new.collect(model.asked(loss.predictor)) for model in models)
    losses = np.stack([loss.compute(rows, one) for one in predictions], axis=1)
    each = np.arange(new.n)
    fold = each if rows.cluster is None else np.unique(rows.cluster, return_inverse=True)[1]
    held_out = HeldOut.of_rows(losses, rows.w, fold, each)
    return Validation.of([held_out], loss, of_scores=False, pairs_span_folds=True)

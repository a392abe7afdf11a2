"""The user's `folds` and `groups`, as codes or positions for the rows of the fit."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array
from .._design.training import Training
from .._sampling.folds import TrainTest


def read_folds(training: Training, folds: Any, groups: Any) -> tuple[Any, Array | None]:
    """A count, "loo", each row's code or a list of splits; and the codes of the `groups`."""
    together = None if groups is None else training.labels(groups, "groups")
    if training.sample.layout.clusters is None:
        return _read(training, folds, together)
    if together is None and hasattr(folds, "get_n_splits"):
        # Only a splitter that goes by groups asks for them; the others would warn.
        asked = hasattr(folds, "get_metadata_routing") and folds.get_metadata_routing().consumes(
            "split", ["groups"]
        )
        together = _cluster_codes(training) if asked else None
    folds, together = _read(training, folds, together)
    for given in (folds, together):
        if isinstance(given, np.ndarray | list) and _splits_a_cluster(
            _cluster_codes(training), given
        ):
            raise SDRError(
                "These folds put rows of one cluster on both sides of a split, which would "
                "understate the error. Pass a number of folds, or ones that keep clusters whole."
            )
    return folds, together


def _cluster_codes(training: Training) -> Array:
    return np.asarray(training.sample.in_memory("Giving the folds").rows.cluster)


def _splits_a_cluster(cluster: Array, folds: Array | list[TrainTest]) -> bool:
    if isinstance(folds, list):
        return any(np.isin(cluster[test], cluster[train]).any() for train, test in folds)
    own = np.empty(cluster.max() + 1, folds.dtype)
    own[cluster] = folds
    return bool((own[cluster] != folds).any())


def _read(training: Training, folds: Any, clusters: Array | None) -> tuple[Any, Array | None]:
    if isinstance(folds, str):
        return (folds if folds == "loo" else training.labels(folds, "folds")), clusters
    if hasattr(folds, "get_n_splits"):
        return _as_folds(_from_splitter(training, folds, clusters), training.sample.n), None
    folds = list(folds) if isinstance(folds, Iterator) else folds
    if isinstance(folds, list | tuple) and folds and _is_pair(folds[0]):
        if clusters is not None:
            raise SDRError("Give splits in folds= or labels in groups=, not both.")
        return _as_folds(_from_pairs(training, folds), training.sample.n), None
    return (training.labels(folds, "folds") if np.ndim(folds) else folds), clusters


def _is_pair(split: Any) -> bool:
    return isinstance(split, list | tuple) and len(split) == 2 and all(map(np.ndim, split))


def _from_splitter(training: Training, splitter: Any, clusters: Array | None) -> list[TrainTest]:
    sample = training.sample.in_memory("A splitter")
    y = sample.rows.y.squeeze()
    pairs = splitter.split(sample.rows.y, y.astype(int) if sample.layout.classes else y, clusters)
    return [TrainTest(*pair) for pair in pairs]


def _from_pairs(training: Training, pairs: Any) -> list[TrainTest]:
    """Positions count the data's rows, unless they end just where the rows used do."""
    used = training.sample.in_memory("Giving folds as splits").n
    if not all(map(_is_pair, pairs)):
        raise SDRError("A list of splits must hold only (train, test) pairs.")
    sides = [np.asarray(side) for pair in pairs for side in pair]
    if any(side.ndim != 1 or (side.size and side.dtype.kind not in "biu") for side in sides):
        raise SDRError("A split lists rows by position, or by True and False.")
    end = max(len(side) if side.dtype == bool else side.max(initial=0) + 1 for side in sides)
    sides = [np.flatnonzero(side) if side.dtype == bool else side.astype(int) for side in sides]
    if end > len(training.frame) or any((side < 0).any() for side in sides):
        raise SDRError(
            f"A split lists rows by position, from 0 to {len(training.frame) - 1:,}, and not by "
            "their labels."
        )
    if training.rows is not None and end != used:
        sides = [training.rows.searchsorted(side[np.isin(side, training.rows)]) for side in sides]
    return list(map(TrainTest, sides[::2], sides[1::2], strict=True))


def _as_folds(splits: list[TrainTest], n: int) -> Array | list[TrainTest]:
    """As each row's code, where the splits hold out every row once and fit all the others."""
    if len(splits) < 2 or any(len(train) < 3 or not len(test) for train, test in splits):
        raise SDRError("Cross-validation needs at least two splits, each with rows on both sides.")

    def complete(*parts: Array) -> bool:
        return np.array_equal(np.sort(np.concatenate(parts)), np.arange(n))

    if not complete(*(test for _, test in splits)) or not all(complete(*one) for one in splits):
        return splits
    codes = np.empty(n, np.intp)
    for k, (_, test) in enumerate(splits):
        codes[test] = k
    return codes

"""The user's `cluster` and `strata`: from labels to codes, over all the partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.matrix import Array
from .._core.spelling import composed, warn_of_twins
from .columns import Labels, label_of, listed

MAX_STRATA = 2000


def memberships(clusters: Labels, strata: Labels | None) -> pd.DataFrame:
    """The distinct pairs of a cluster's label and its stratum's."""
    codes = np.zeros(len(clusters), np.intp) if strata is None else strata.codes
    count = int(codes.max()) + 1
    cluster, stratum = np.divmod(pd.unique(clusters.codes * count + codes), count)
    names = np.zeros(1) if strata is None else _keys(strata)
    return pd.DataFrame({"cluster": _keys(clusters)[cluster], "stratum": names[stratum]})


def _keys(labels: Labels) -> pd.Index:
    return pd.Index(list(map(composed, labels.levels)), tupleize_cols=False)


@dataclass(frozen=True)
class Nesting:
    """All the clusters' labels, and with strata each one's code."""

    labels: pd.Index
    stratum: Array | None

    @classmethod
    def of(cls, parts: Sequence[pd.DataFrame], stratified: bool, name: str) -> "Nesting":
        pairs = pd.concat(parts).drop_duplicates()
        crossing = pairs["cluster"][pairs["cluster"].duplicated()]
        if len(crossing):
            strata = pairs["stratum"][pairs["cluster"] == crossing.iloc[0]]
            raise SDRError(
                f"The cluster {label_of(crossing.iloc[0])!r} is in the strata "
                f"{listed(map(label_of, strata))}, but a cluster must lie in one. If clusters are "
                "numbered afresh in each stratum, name both columns, as in "
                "cluster=['stratum', 'psu']."
            )
        # Clusters that are alike in every value are taken in their labels' order, not the rows'.
        pairs = pairs.iloc[pd.factorize(pairs["cluster"], sort=True)[0].argsort()]
        labels = pd.Index(pairs["cluster"])
        if not pd.api.types.is_numeric_dtype(labels):
            warn_of_twins(labels.tolist(), name)
        return cls(labels, _checked_codes(pairs["stratum"]) if stratified else None)

    def codes(self, clusters: Labels) -> Array:
        return np.asarray(self.labels.get_indexer(_keys(clusters))[clusters.codes])


def _checked_codes(strata: pd.Series) -> Array:
    codes, names = pd.factorize(strata, sort=True)
    if len(names) > MAX_STRATA:
        raise SDRError(
            f"There are {len(names):,} strata; the limit is {MAX_STRATA:,}. Merge some, or leave "
            "strata= out, which errs on the safe side."
        )
    if len(alone := names[np.bincount(codes) == 1]):
        raise SDRError(
            f"Among the rows fitted, each of these strata has one sampling unit, which shows no "
            f"variance: {listed(map(label_of, alone))}. Merge each with a similar stratum."
        )
    return np.asarray(codes)

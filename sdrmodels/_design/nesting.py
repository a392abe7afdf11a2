"""The user's `cluster` and `strata`: from labels to codes, over all the partitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._core.cluster_design import (
    FEW_CLUSTERS,
    clustered,
    in_few_clusters,
    most_clusters_in_a_group,
)
from .._core.errors import SDRError, warn
from .._core.matrix import Array
from .._core.sample import Block, Sample
from .._core.spelling import composed, warn_of_twins
from .columns import Labels, label_of, listed
from .design import Design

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
    def of(cls, parts: Sequence[pd.DataFrame], stratified: bool, name: str) -> Nesting:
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


def with_clusters[S: Sample](sample: S, nesting: Nesting | None, design: Design) -> S:
    if nesting is None:
        return sample
    sample = clustered(sample, len(nesting.labels), nesting.stratum)
    if design.groups and len(design.groups) > 1 and most_clusters_in_a_group(sample) == 1:
        raise SDRError(
            "Each group lies within one cluster, so nothing shows how its own fit varies. Use "
            "groups= for a few kinds of row, and cluster= for the many units that were sampled."
        )
    # A factor's base level has no column of its own.
    spans = zip(design.terms, design.term_columns(), strict=True)
    factors = {
        f"the base level of {term.label}": span
        for term, span in spans
        if len(span) > 1 and term.product[1:] == () and term.product[0] in design.codings
    }

    def indicators(block: Block) -> Array:
        x = block.x
        bases = [1 - x[:, span].sum(axis=1) for span in factors.values()]
        return np.column_stack([x, *bases]) if bases else x

    if len(rare := in_few_clusters(sample, indicators)):
        names = [*design.columns, *factors]
        warn(
            f"Fewer than {FEW_CLUSTERS} clusters have a 1, or a 0, in "
            f"{listed(names[j] for j in rare)}. An effect of such a column cannot be told from "
            "those clusters' own."
        )
    return sample

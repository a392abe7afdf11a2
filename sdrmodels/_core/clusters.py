"""Which rows were sampled together."""

from dataclasses import dataclass

import numpy as np
lazy from scipy.sparse import csc_array

from .matrix import Array


@dataclass(frozen=True, eq=False)
class Clusters:
    """A row's code is its cluster's. Sums, draws and folds go by units.

    A unit is a cluster, or where those are very many, several of one stratum. The units' order
    depends on their rows' values, and not on any label.
    """

    unit: Array  # by cluster
    stratum: Array  # by unit
    stratified: bool
    # (sum W)^2 / sum W^2, over the clusters' weights W.
    effective: float

    @property
    def units(self) -> int:
        return len(self.stratum)

    @property
    def strata(self) -> int:
        return int(self.stratum.max()) + 1

    def of(self, codes: Array | None) -> Array:
        """The rows' units."""
        assert codes is not None
        return self.unit[codes]

    def sums(self, codes: Array | None, values: Array) -> Array:
        """By unit, the sum of its rows' values."""
        return sums_by(self.of(codes), self.units, values)


def sums_by(place: Array, places: int, values: Array) -> Array:
    rows = len(place)
    members = csc_array((np.ones(rows), place, np.arange(rows + 1)), shape=(places, rows))
    return np.asarray(members @ values)

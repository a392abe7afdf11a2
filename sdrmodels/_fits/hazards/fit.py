"""The directions of a censored time: the leading singular vectors of the slices' slopes."""

import copy
from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np

from ..._core.caching import remembered
from ..._core.errors import TooFewRowsError
from ..._core.limits import check_dense
from ..._core.matrix import Array
from ..._core.ordering import KEY_DIGITS, RowSize
from ..._core.sample import Block, Sample
from ..._core.scaling import Scaling, count_varying
from ..._core.slicing import Slices
from ..._core.whitening import whiten
from ..._responses.survival import Survival
from ..._smoothing.hazard.risk_sets import RiskSets, by_time, cox
from ..base import Fit, Method, oriented
from ..slices import slices_detail
from .curves import needed, with_curves
from .far_values import drawn_in, far_limit
from .regressions import HazardRegressions

_EVENTS_A_COLUMN = 10  # at 5, the accuracy was 0.68 and a term's level up to 11%


class HazardFit(Fit):
    slice_sizes: Array

    def __init__(self, method: Method, sample: Sample, slices: Slices) -> None:
        check_dense(sample)
        self.method, self.sample, response = method, sample, Survival(sample)
        self.edges = response.edges(slices)
        self.slice_sizes = np.bincount(self.edges.searchsorted(response.events.rows.y[:, 0]))
        if (events := response.events.n) <= sample.p and events <= (p := count_varying(sample)):
            raise TooFewRowsError(
                f"There are {events:,} events for {p:,} predictor columns, and a censored response "
                "needs more events than columns. Use fewer terms, or a few of their principal "
                "components."
            )
        self.whitened = whiten(sample)
        self.scaling = Scaling(self.whitened.center, self.whitened.spread)
        self.aliased = np.count_nonzero(self.whitened.whitening.matrix, axis=1) == 0
        self._anchor = cox(self.risk, self.rows.x.T)
        self._root, kernel = self.regressions.root, self.regressions.kernel.values
        self._vectors, values, _ = np.linalg.svd(kernel, full_matrices=False)
        self._eigenvalues = np.append(values**2, np.zeros(len(kernel) - len(values)))
        self.max_dimension = len(values)

    @property
    def response(self) -> Survival:
        return Survival(self.sample)

    @cached_property
    def rows(self) -> Block:
        """By time, with z for x."""
        sample = self.sample.gathered()
        return by_time(sample.rows, sample.collect(self.whitened.whitening.z))

    @cached_property
    def risk(self) -> RiskSets:
        return RiskSets.of(self.rows)

    @cached_property
    def regressions(self) -> HazardRegressions:
        return HazardRegressions(self.risk, self.edges, self.rows.x.T, self._anchor)

    @cached_property
    def far_columns(self) -> dict[int, Array]:
        """Those that have far values, with these drawn in."""
        x = self.sample.gathered().rows.x
        mean = x.mean(axis=0)
        spread = np.maximum(x.max(axis=0) - mean, mean - x.min(axis=0))
        doubtful = np.flatnonzero((spread > far_limit(len(x)) * x.std(axis=0)) & ~self.aliased)
        each = {j: drawn_in(x[:, j]) for j in doubtful.tolist()}
        return {j: one for j, one in each.items() if (one != x[:, j]).any()}

    @cached_property
    def without_far_values(self) -> HazardFit | None:
        """The fit that the default tests go by, if there are any."""
        if not self.far_columns:
            return None
        sample = self.sample.gathered()
        x = sample.rows.x * ~self.aliased
        for column, values in self.far_columns.items():
            x[:, column] = values
        return HazardFit(self.method, sample.with_x(x), self.edges if len(self.edges) else None)

    @remembered
    def curved(self, dimension: int) -> HazardRegressions:
        """With any curves in so many indices. Those come from the model with one fewer."""
        if dimension == 0:
            return self.regressions
        last = self.curved(dimension - 1)
        indices = last.root @ np.linalg.svd(last.kernel.values, full_matrices=False)[0]
        offered = {None: np.linalg.qr(indices[:, :dimension])[0]}
        return with_curves(self.regressions, needed(self.regressions, offered))

    @property
    def eigenvalues(self) -> Array:
        return self._eigenvalues

    def basis(self, dimension: int) -> Array:
        """Each is signed against Cox's coefficients, so that its index rises with survival."""
        vectors, anchor = self._vectors[:, :dimension], np.linalg.solve(self._root, self._anchor)
        cosines = -anchor @ vectors / (np.linalg.norm(anchor) or 1)
        basis = self.whitened.whitening.matrix @ self._root @ vectors
        return oriented(basis, cosines, self.scaling.spread)

    def refit(self, sample: Sample) -> Self:
        """A copy leaves the sorted rows behind, which ten folds would hold ten times."""
        return copy.copy(super().refit(sample))

    def index_space(self) -> Array:
        return self.whitened.loadings.T

    def row_size(self) -> RowSize:
        return self.whitened.size()

    @cached_property
    def _first_rows(self) -> Array:
        return self.sample.head().x

    def fewest_events(self, columns: Array) -> float:
        """In a level, if these columns are those of a factor, or one that has two values."""
        # Most numeric terms show in their first rows that they are neither.
        first = self._first_rows[: 2 * len(columns) + 8, columns]
        if len(set(map(tuple, first.tolist()))) > len(columns) + 1:
            return np.inf
        ruler = np.zeros(self.sample.p)
        ruler[columns] = np.sqrt(2 + np.pi * columns) / self.scaling.divisor[columns]

        keys = self.sample.collect(lambda block: block.matrix.read(self.scaling.center) @ ruler)
        levels, which = np.unique(keys.round(KEY_DIGITS), return_inverse=True)
        events = np.bincount(which, self.sample.gathered().rows.y[:, 1])
        return float(events.min()) if 1 < len(levels) <= len(columns) + 1 else np.inf

    def details(self) -> list[tuple[str, str]]:
        events = int(self.slice_sizes.sum())
        return [
            ("Events:", f"{events} ({1 - events / self.sample.n:.1%} censored)"),
            slices_detail(self.slice_sizes, "events"),
            ("Restricted mean to:", f"{self.response.horizon:.6g}"),
        ]

    def troubles(self, dimension: int) -> Iterable[str]:
        events, columns = int(self.slice_sizes.sum()), self.whitened.rank
        if events < _EVENTS_A_COLUMN * columns:
            yield (
                f"There are {events:,} events for {columns:,} column{'s' * (columns > 1)}. "
                f"With fewer than {_EVENTS_A_COLUMN} for each, "
                "the directions are imprecise and the tests weak."
            )

    def notes(self, dimension: int) -> Iterable[str]:
        if dimension:
            yield "An index rises with survival, so its signs are the reverse of a Cox model's."
        if 0 < dimension == self.max_dimension < self.whitened.rank:
            yield f"It finds at most one direction for each slice, and there are {dimension}."

"""The moments of z in slices of the response, with or without groups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from .._core.axes import Axes
from .._core.errors import TooFewRowsError
from .._core.matrix import Array
from .._core.moments import project
from .._core.sample import Block, Sample
from .._core.slicing import FEW_ROWS, Slicing
from .._core.whitening import whiten
from .._responses import response_of
from .._responses.rank_scores import indicator_scores, look_up
from .base import Fit, Method
from .groups import OwnKernel
from .spectral import CrossCovariance, Moments

_SINGULAR = 1e-9  # a group's least variance, in units of the pooled one


@dataclass(frozen=True)
class GroupSlices:
    """One group's slices, in the group's own z. `seconds` are about the group's mean."""

    cells: Array
    share: float
    whitener: Array
    shares: Array
    means: Array
    seconds: Array

    @property
    def table(self) -> Array:
        return indicator_scores(self.shares)

    @property
    def cross(self) -> Array:
        """K of SIR: the covariance of z with the slice indicators."""
        return np.asarray((self.means.T * self.shares) @ self.table)

    @property
    def variances(self) -> Array:
        return np.asarray(self.seconds - self.means[:, :, None] * self.means[:, None])

    def side_by_side(self, blocks: Array) -> Array:
        """A kernel from one symmetric matrix for each slice."""
        return np.hstack(list(blocks * np.sqrt(self.shares)[:, None, None]))


class SlicedMoments(Moments):
    """Each group's kernel is built in its own z, then taken into the pooled metric.

    Its columns then lie in the partial central subspace whatever the groups' covariances.
    """

    slice_sizes: Array

    def __init__(self, sample: Sample, slicing: Slicing, pooled: bool, second: bool) -> None:
        """`second` asks for each slice's second moments too."""
        self.sample, self.grouped = sample, len(sample.layout.groups) > 1
        self.separate, self._joined = self.grouped and not pooled, slicing.joined
        orientation = response_of(sample).orientation
        self.whitened = whiten(sample, orientation, slicing, second or self.separate)
        self.slice_sizes = self.whitened.counts
        groups = [self._group(k, label) for k, label in enumerate(sample.layout.groups)]
        self.groups = [group for group in groups if len(group.cells) > 1]

    def own_kernels(self, kernel: Callable[[GroupSlices], Array]) -> list[OwnKernel]:
        return [OwnKernel(np.sqrt(one.share) * kernel(one), one.whitener) for one in self.groups]

    def _group(self, group: int, label: str) -> GroupSlices:
        whitened = self.whitened
        cells = np.flatnonzero(whitened.group == group)
        share = whitened.shares[cells].sum()
        shares, means = whitened.shares[cells] / share, whitened.means[cells]
        whitener = np.eye(whitened.rank)
        seconds = np.empty(0) if whitened.seconds is None else whitened.seconds[cells]
        if self.separate and len(cells) > 1:
            axes = Axes.of(np.tensordot(shares, seconds, 1))
            if axes.values[0] < _SINGULAR:
                raise TooFewRowsError(
                    f"In group {label!r} ({whitened.counts[cells].sum()} rows) the predictors' "
                    "covariance is singular: the group is too small, or a predictor or a factor's "
                    "level does not vary in it. Drop that term, merge groups, or pass pooled=True "
                    "if the groups' covariances are alike."
                )
            whitener = axes.symmetric_whitener
            means, seconds = means @ whitener, whitener @ seconds @ whitener
        return GroupSlices(cells, share, whitener, shares, means, seconds)

    @cached_property
    def by_group(self) -> list[CrossCovariance]:
        """The covariances in each group, even if they are pooled."""
        if not self.grouped:
            (only,) = self.groups
            return [
                CrossCovariance(self.rows, partial(look_up, only.table), only.cross, only.whitener)
            ]
        found, members = [], self.rows.split(self.whitened.group)
        for one in self.groups:
            rows = members[self.whitened.group[one.cells[0]]]
            rows = rows.map(partial(_own_rows, one, rows.n / (one.share * self.sample.n)))
            found.append(
                CrossCovariance(
                    rows, partial(look_up, one.table), one.cross, one.whitener, one.share
                )
            )
        return found

    @cached_property
    def covariances(self) -> list[CrossCovariance]:
        groups = len(self.sample.layout.groups)
        if self.separate or groups == 1:
            return self.by_group
        tables = [np.zeros((len(self.slice_sizes), len(one.cells) - 1)) for one in self.groups]
        for table, one in zip(tables, self.groups, strict=True):
            table[one.cells] = one.table / np.sqrt(one.share)
        cross = np.hstack([np.sqrt(one.share) * one.cross for one in self.groups])
        targets = partial(look_up, np.hstack(tables))
        return [CrossCovariance(self.rows, targets, cross, np.eye(len(cross)), means_fitted=groups)]

    @cached_property
    def fewest_rows(self) -> int:
        sizes = [self.slice_sizes[one.cells] for one in self.groups]
        return response_of(self.sample).fewest_rows(sizes)

    def details(self, method: Method) -> list[tuple[str, str]]:
        return [slices_detail(self.slice_sizes)]

    def notes(self, fit: Fit, dimension: int) -> Iterable[str]:
        if 0 < dimension == fit.max_dimension < self.whitened.rank:
            yield (
                f"With {len(self.slice_sizes)} {fit.response.units[1]}, {fit.method.about.name} "
                f"can find at most {dimension} direction{'s' * (dimension > 1)}; save and "
                "directional can find more."
            )
        if self._joined:
            yield (
                f"Rare values of the response (under {FEW_ROWS} rows each) share a slice with "
                "their neighbours. If they are classes, write C() around the response."
            )
        if self.grouped and not self.separate:
            yield "pooled=True assumes that the predictors have the same covariance in every group."


def directional_kernel(slices: GroupSlices) -> Array:
    """Li and Wang's (2007): M = 2 E[(E(zz'|y) - I)^2] + 2 B^2 + 2 tr(B) B, with B SIR's matrix."""
    cross = slices.cross
    between = cross @ cross.T
    excess = slices.side_by_side(slices.seconds - np.eye(len(cross)))
    return np.asarray(np.sqrt(2) * np.hstack([excess, between, np.sqrt(between.trace()) * cross]))


def slices_detail(sizes: Array, counted: str = "") -> tuple[str, str]:
    low, high = sizes.min(), sizes.max()
    span = f"{low}" if low == high else f"{low} to {high}"
    said = f"{span} {counted}" if counted else f"size{'s' * int(low < high)} {span}"
    return "Slices:", f"{len(sizes)} ({said})"


def _own_rows(group: GroupSlices, scale: float, block: Block) -> Block:
    own = block.with_x(project(block.x, group.whitener)).with_cell(block.cells - group.cells[0])
    own.weights = None if own.weights is None else own.weights * scale
    return own

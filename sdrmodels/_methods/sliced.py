"""The fitter for methods that slice the response, with or without groups."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from .._core.classifier import indicators
from .._core.covariance_tests import Part
from .._core.errors import SDRError, TooFewRowsError, check_flag
from .._core.groups import OwnKernel, common_basis, pooled_kernel
from .._core.matrix import Array
from .._core.moments import project
from .._core.sample import Block, Sample
from .._core.slicing import Slices, slice_response
from .._core.whitening import Whitened, whiten
from .base import Method
from .kernel import KernelFit


@dataclass(frozen=True)
class SliceMoments:
    """One group's slices, in the group's own z. `seconds` are about the group's mean."""

    cells: Array
    share: float
    turn: Array
    shares: Array
    means: Array
    seconds: Array

    @property
    def table(self) -> Array:
        return indicator_table(self.shares)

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


def indicator_table(shares: Array) -> Array:
    """By slice, h - 1 uncorrelated functions of the slice with mean 0 and variance 1."""
    root = np.sqrt(shares)
    # Columns of the reflection that takes the first axis to `root`.
    normal = np.concatenate([[root[0] + 1], root[1:]])
    reflection = np.eye(len(root))[:, 1:] - normal[:, None] * (root[1:] / normal[0])
    return np.asarray(reflection / root[:, None])


def cumulative_mix(shares: Array, most: int) -> Array:
    """The leading mixes of `indicator_table`'s columns that make up the indicators of y <= t."""
    below = np.triu(np.ones((len(shares),) * 2)) * np.sqrt(shares)
    cross = (indicator_table(shares).T * shares) @ below
    mix, strength, _ = np.linalg.svd(cross, full_matrices=False)
    return (mix * strength)[:, :most]


def look_up(table: Array, block: Block) -> Array:
    return table.T.take(block.cells, axis=1).T


def first_response(block: Block) -> Array:
    return block.y[:, :1]


@dataclass(frozen=True)
class SlicedMethod(Method):
    slices: Slices = None
    pooled: bool = False

    second_moments: ClassVar[bool] = False
    most_slices: ClassVar[int] = 10

    def __post_init__(self) -> None:
        check_flag("pooled", self.pooled)

    def check_size(self, sample: Sample, slices: int) -> None:
        """Refuse what is too large for the method, before the pass over the predictors."""

    def kernel(self, slices: SliceMoments) -> Array:
        """One group's K; SIR's, unless overridden."""
        return slices.cross


class SlicedFit(KernelFit):
    """Each group's kernel is built in its own z, then turned into the pooled metric.

    Its columns then lie in the partial central subspace whatever the groups' covariances.
    """

    slice_sizes: Array

    def __init__(self, method: SlicedMethod, sample: Sample) -> None:
        self.separate = len(sample.layout.groups) > 1 and not method.pooled
        # By default, take fewer slices where ties or weights would leave one with a single row.
        adaptable = method.slices is None and method.second_moments and not sample.layout.classes
        for most in range(method.most_slices, 1, -1) if adaptable else [method.most_slices]:
            slicing = slice_response(sample, method.slices, most)
            method.check_size(sample, len(slicing))
            whitened = whiten(
                sample, first_response, slicing, method.second_moments or self.separate
            )
            if not method.second_moments or whitened.counts.min() > 1:
                break
        else:
            raise SDRError(
                f"A slice has one row, and {method.about.name} needs each slice's variance. "
                "Use fewer slices, merge or drop the rare class, or use sir."
            )
        self.slice_sizes = whitened.counts
        groups = [self._group(whitened, k, label) for k, label in enumerate(sample.layout.groups)]
        self.groups = [group for group in groups if len(group.cells) > 1]
        self._own = self.own_kernels(method.kernel)
        super().__init__(method, sample, whitened, pooled_kernel(self._own))

    def own_kernels(self, kernel: Callable[[SliceMoments], Array]) -> list[OwnKernel]:
        return [OwnKernel(np.sqrt(one.share) * kernel(one), one.turn) for one in self.groups]

    def white_basis(self, dimension: int) -> Array:
        if not self.separate or not any(group.noisy for group in self._own):
            return super().white_basis(dimension)
        if ("basis", dimension) not in self.memo:
            self.memo["basis", dimension] = common_basis(self._own, dimension)
        return self.memo["basis", dimension]

    def _group(self, whitened: Whitened, group: int, label: str) -> SliceMoments:
        cells = np.flatnonzero(whitened.group == group)
        share = whitened.shares[cells].sum()
        shares, means = whitened.shares[cells] / share, whitened.means[cells]
        turn = np.eye(whitened.rank)
        seconds = np.empty(0) if whitened.seconds is None else whitened.seconds[cells]
        if self.separate and len(cells) > 1:
            values, vectors = np.linalg.eigh(np.tensordot(shares, seconds, 1))
            if values[0] < 1e-9:
                raise TooFewRowsError(
                    f"In group {label!r} ({whitened.counts[cells].sum()} rows) the predictors' "
                    "covariance is singular: the group is too small, or a predictor or a factor's "
                    "level does not vary in it. Drop that term, merge groups, or pass pooled=True "
                    "if the groups' covariances are alike."
                )
            turn = vectors / np.sqrt(values) @ vectors.T
            means, seconds = means @ turn, turn @ seconds @ turn
        return SliceMoments(cells, share, turn, shares, means, seconds)

    @cached_property
    def group_parts(self) -> list[Part]:
        if len(self.sample.layout.groups) == 1:
            (only,) = self.groups
            return [Part(self.rows, partial(look_up, only.table), only.cross, only.turn)]
        parts, members = [], self.rows.split(self.whitened.group)
        for one in self.groups:
            rows = members[self.whitened.group[one.cells[0]]]
            rows = rows.map(partial(_own_rows, one, rows.n / (one.share * self.sample.n)))
            parts.append(Part(rows, partial(look_up, one.table), one.cross, one.turn, one.share))
        return parts

    @cached_property
    def parts(self) -> list[Part]:
        groups = len(self.sample.layout.groups)
        if self.separate or groups == 1:
            return self.group_parts
        tables = [np.zeros((len(self.slice_sizes), len(one.cells) - 1)) for one in self.groups]
        for table, one in zip(tables, self.groups, strict=True):
            table[one.cells] = one.table / np.sqrt(one.share)
        cross = np.hstack([np.sqrt(one.share) * one.cross for one in self.groups])
        targets = partial(look_up, np.hstack(tables))
        return [Part(self.rows, targets, cross, np.eye(len(cross)), means_fitted=groups)]

    @cached_property
    def smallest_slice(self) -> int:
        """With groups, a class or a place among the slices rests on its rows in all of them."""
        classes = self.sample.layout.classes
        if classes and len(self.sample.layout.groups) > 1:
            counts = self.sample.reduce(lambda block: indicators(classes, block).sum(axis=0))
            return int(counts[counts > 0].min())
        return sum(int(self.slice_sizes[one.cells].min()) for one in self.groups)

    def details(self) -> list[tuple[str, str]]:
        return [slices_detail(self.slice_sizes)]

    def notes(self, dimension: int) -> Iterable[str]:
        if 0 < dimension == self.max_dimension < self.whitened.rank:
            unit = "classes" if self.sample.layout.classes else "slices"
            yield (
                f"With {len(self.slice_sizes)} {unit}, {self.method.about.name} can find at most "
                f"{dimension} direction{'s' * (dimension > 1)}; save and directional can find more."
            )
        if self.method.pooled and len(self.sample.layout.groups) > 1:
            yield "pooled=True assumes that the predictors have the same covariance in every group."


def slices_detail(sizes: Array) -> tuple[str, str]:
    low, high = sizes.min(), sizes.max()
    return "Slices:", f"{len(sizes)} ({f'size {low}' if low == high else f'sizes {low} to {high}'})"


def _own_rows(group: SliceMoments, scale: float, block: Block) -> Block:
    own = block.with_x(project(block.x, group.turn)).with_cell(block.cells - group.cells[0])
    own.weights = None if own.weights is None else own.weights * scale
    return own

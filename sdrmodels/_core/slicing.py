"""Slices of the response that never split ties."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .errors import SDRError, check_count
from .matrix import Array
from .sample import Block, Cuts, Sample, split_by

type Slices = int | Sequence[Any] | Array | None

MAX_SLICES = 1000
# A sandwich test of a mean over m rows has p-values of about 2^(1 - m) at the least.
FEW_ROWS = 5
# SIR's accuracy is flat from 5 to 20 slices (docs/accuracy.md), and its tests lose power with more.
MOST_BY_DEFAULT, _FEWEST_BY_DEFAULT = 10, 5
# Rows in a slice: usually, and at the least before a small sample gets still fewer slices.
_USUAL_ROWS, _LEAST_ROWS = 20, 4
_TINY = 0.3  # of a share: less than this is no slice of its own
_DUST = _TINY / 10  # of a share: values this light are not heavy, however little is left
_SLACK = 1 - 1e-11  # sums of weights reach a share only up to rounding


def balanced_cuts(values: Array, weights: Array, count: int) -> Array:
    """Right-closed cut points for `count` slices of sorted distinct `values`."""
    if len(values) <= count:
        return values[:-1]
    total = weights.cumsum()
    heavy = _heavy_values(weights, total[-1], count)
    if not len(heavy):
        return values[_even_stops(total, count)]
    # Each heavy value is a slice; the runs of values between them share the other slices.
    bounds = zip([0, *(heavy + 1)], [*heavy, len(values)], strict=True)
    runs = [(start, stop) for start, stop in bounds if start < stop]
    mass = np.array([weights[start:stop].sum() for start, stop in runs])
    room = np.array([stop - start for start, stop in runs])
    parts = np.zeros(len(runs), int)
    for _ in range(count - len(heavy)):
        claim = np.where(parts < room, mass / (parts + _TINY), 0)
        parts[np.argmax(claim >= claim.max() * _SLACK)] += 1
    stops = set(heavy.tolist())
    for (start, stop), share in zip(runs, parts, strict=True):
        if share:
            stops.update(start + k for k in _even_stops(weights[start:stop].cumsum(), share))
            stops.add(stop - 1)
        elif stop == len(values):
            stops.discard(start - 1)
    return values[sorted(stops - {len(values) - 1})]


def _heavy_values(weights: Array, total: float, count: int) -> Array:
    """Positions of the values that fill a share alone, once the heavier are set aside."""
    heavy = np.empty(0, int)
    largest = weights.max()
    while len(heavy) < count - 1:
        share = (total - weights[heavy].sum()) / (count - len(heavy))
        if largest < share * _SLACK or share < _DUST * total / count:
            break
        found = np.flatnonzero(weights >= share * _SLACK)
        if len(found) == len(heavy):
            break
        heavy = np.sort(found[np.argsort(-weights[found], kind="stable")[: count - 1]])
    return heavy


def _even_stops(total: Array, count: int) -> list[int]:
    """Close each slice where it reaches the remaining weight over the remaining slices."""
    stops: list[int] = []
    used, whole, last = 0.0, float(total[-1]), -1
    for left in range(count, 1, -1):
        share = (whole - used) / left
        stop = min(int(total.searchsorted(used + share * _SLACK)), len(total) - left)
        if stop > last + 1 and whole - total[stop] < _TINY * share * (left - 1):
            stop -= 1
        stops.append(stop)
        used, last = float(total[stop]), stop
    return stops


@dataclass(frozen=True)
class Split:
    """Cuts each cell of the rows into finer cells, by a key."""

    key: Callable[[Block], Array]
    edges: list[Array]

    @property
    def sizes(self) -> list[int]:
        return [len(edges) + 1 for edges in self.edges]

    def __call__(self, block: Block) -> Block:
        values = self.key(block)
        if len(self.edges) == 1:
            return block.with_cell(_bin(values, self.edges[0]))
        finer, first = np.empty(len(block), np.intp), 0
        for rows, edges in zip(split_by(block.cells, len(self.edges)), self.edges, strict=True):
            finer[rows] = first + _bin(values[rows], edges)
            first += len(edges) + 1
        return block.with_cell(finer)


def _bin(values: Array, edges: Array) -> Array:
    if len(values) < 1000 or len(edges) > 60:
        return edges.searchsorted(values)
    # Counting has no branch to mispredict, unlike a binary search.
    return (values > edges[:, None]).sum(axis=0, dtype=np.int8).astype(np.intp)


@dataclass(frozen=True)
class Slicing:
    """The slices, numbered through the groups; `group` gives each one's group."""

    splits: tuple[Split, ...]
    group: Array
    joined: bool  # whether some slice was too sparse to stand alone

    def __len__(self) -> int:
        return len(self.group)

    def __call__(self, block: Block) -> Block:
        for split in self.splits:
            block = split(block)
        return block


def default_count(rows: float, most: int = MOST_BY_DEFAULT) -> int:
    small = min(_FEWEST_BY_DEFAULT, rows / _LEAST_ROWS)
    return int(max(2, min(most, max(rows / _USUAL_ROWS, small))))


def slice_response(
    sample: Sample, slices: Slices, most: int = MOST_BY_DEFAULT, unit: str = "slices"
) -> Slicing:
    """Slice inside each group: the first response, then the next inside each slice."""
    layout = sample.layout
    specs = per_response(slices, layout.responses)
    group = np.arange(len(layout.groups))
    budget = [] if isinstance(specs, list) else _budgets(sample, specs, most)
    splits, joined = [], False
    for column in range(layout.responses):
        key = partial(response_column, column)
        spec = specs[column] if isinstance(specs, list) else None
        if isinstance(spec, np.ndarray):
            split = Split(key, _occupied(sample, key, spec, len(group)))
        else:
            left = layout.responses - column
            counts = [spec] * len(group) if spec else [int(b ** (1 / left) + 1e-9) for b in budget]
            cuts = sample.cut(key, len(group), partial(_cut_cell, counts))
            split = Split(key, _without_sparse_slices(sample, cuts, counts))
            joined |= sum(split.sizes) < sum(len(one.weights) for one in cuts)
        budget = [
            (total + size - 1 - k) // size
            for total, size in zip(budget, split.sizes, strict=False)
            for k in range(size)
        ]
        splits.append(split)
        group = group.repeat(split.sizes)
        if len(group) > MAX_SLICES:
            raise _too_many(len(group), len(layout.groups), unit)
        if column + 1 < layout.responses:
            sample = sample.map(split)
    if len(group) == len(layout.groups):
        raise SDRError(
            "Every row falls in one slice. The response must vary (inside the groups, if any), "
            "and cut points must lie within its range."
        )
    return Slicing(tuple(splits), group, joined)


def _too_many(count: int, groups: int, unit: str) -> SDRError:
    inside = f" inside each of {groups:,} groups" if groups > 1 else " of the responses"
    return SDRError(
        f"The {unit}{inside} make {count:,} slices in all; the limit is {MAX_SLICES:,}. "
        f"Use fewer {unit}{' or merge groups' * (groups > 1)}."
    )


def response_column(column: int, block: Block) -> Array:
    return block.y[:, column]


def _cut_cell(counts: list[int], cell: int, values: Array, weights: Array) -> Array:
    return balanced_cuts(values, weights, counts[cell])


def _without_sparse_slices(sample: Sample, cuts: list[Cuts], counts: list[int]) -> list[Array]:
    """Join each slice of a few rows, as in the tail of a count, to its smaller neighbour.

    Slices that are small because many were asked for stay, and so do the last two. The least
    weight counts as one row, so that whole weights give the slices of repeated rows.
    """
    few = float(FEW_ROWS)
    if sample.layout.weighted and any(one.weights.min() < few for one in cuts):
        few *= sample.collect(lambda block: block.w.min(keepdims=True)).min()
    return [
        _joined(*one, min(few, _TINY * one.weights.sum() / count) * _SLACK)
        for one, count in zip(cuts, counts, strict=True)
    ]


def _joined(edges: Array, sizes: Array, least: float) -> Array:
    while len(edges) > 1 and sizes.min() < least:
        joined = sizes[:-1] + sizes[1:]
        joined[np.minimum(sizes[:-1], sizes[1:]) >= least] = np.inf
        k = int(np.argmax(joined * _SLACK <= joined.min()))
        edges, sizes = np.delete(edges, k), np.delete(sizes, k + 1)
        sizes[k] = joined[k]
    return edges


def _budgets(sample: Sample, count: int | None, most: int) -> list[int]:
    groups, least = len(sample.layout.groups), 2**sample.layout.responses
    if least > (count or min(MAX_SLICES, max(2, sample.n // 2))):
        raise SDRError(
            f"{sample.layout.responses} responses need at least {least:,} slices, each with "
            "several rows. Raise slices=, or use fewer responses, or pls."
        )
    if count:
        return [count] * groups
    sizes = [sample.n]
    if groups > 1:
        sizes = sample.reduce(lambda block: np.bincount(block.cells, minlength=groups)).tolist()
    return [max(default_count(size, min(most, MAX_SLICES // groups)), least) for size in sizes]


def _occupied(
    sample: Sample, key: Callable[[Block], Array], edges: Array, cells: int
) -> list[Array]:
    """In each cell, the given cut points less those that would leave an empty slice."""
    split, bins = Split(key, [edges] * cells), len(edges) + 1
    counts = sample.reduce(lambda block: np.bincount(split(block).cells, minlength=cells * bins))
    return [edges[np.flatnonzero(row)[:-1]] for row in counts.reshape(cells, bins)]


def per_response(slices: Any, responses: int) -> int | list[int | Array] | None:
    if slices is None:
        return None
    if isinstance(slices, str) or not hasattr(slices, "__len__"):
        return check_count("slices", slices, 2, MAX_SLICES)
    if responses == 1:
        return [_cut_points(slices)]
    if len(slices) != responses:
        raise SDRError(
            f"With {responses} responses, slices= is a total count, or a list with a count or "
            "a list of cut points for each response."
        )
    return [
        _cut_points(one) if hasattr(one, "__len__") else check_count("slices", one, 2, MAX_SLICES)
        for one in slices
    ]


def _cut_points(points: Any) -> Array:
    try:
        edges = np.array(points, dtype=float)
    except TypeError, ValueError:
        edges = np.array(math.nan)
    if edges.ndim != 1 or not 0 < len(edges) < MAX_SLICES or not (edges[1:] > edges[:-1]).all():
        raise SDRError(
            f"slices must be a count, or fewer than {MAX_SLICES:,} cut points in increasing order."
        )
    return edges

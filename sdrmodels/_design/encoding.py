"""Columns for factors and interactions, made a block at a time so that they are never stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.errors import SDRError
from .._core.matrix import Array, Panel, RowIndex
from .._core.moments import row_products
from .columns import Column, Labels, MatrixColumn, as_labels, label_of
from .expressions.contrasts import place_of


@dataclass(frozen=True)
class Factor:
    """A categorical variable as it was in training."""

    levels: list[Any]
    smallest: int
    contrasts: Array
    contrast_suffixes: list[str]

    @classmethod
    def of(cls, labels: Labels, counts: Array, name: object) -> Factor:
        levels = list(labels.levels)
        if labels.reference is not None:
            try:
                levels.insert(0, levels.pop(place_of(labels.reference, levels, counted=True)))
            except SDRError as error:
                raise SDRError(f"In {name}, {error}.") from None
        coding, suffixes = (
            np.eye(len(levels))[:, 1:],
            [f"[T.{label_of(one)}]" for one in levels[1:]],
        )
        if len(levels) == 1:
            coding, suffixes = np.ones((1, 1)), [""]
        elif labels.contrasts is not None:
            coding, suffixes = labels.contrasts.coding(levels, name)
        return cls(levels, int(counts.min()), coding, suffixes)

    def suffixes(self, full: bool) -> list[str]:
        return [f"[{label_of(one)}]" for one in self.levels] if full else self.contrast_suffixes

    def coded(self, column: Column, name: object) -> Array:
        return as_labels(column, name).coded_as(self.levels, name)

    def panel(self, codes: Array, full: bool) -> Panel:
        return Dummies(codes, np.eye(len(self.levels)) if full else self.contrasts)


@dataclass(frozen=True)
class Parts:
    """Columns that would sum to one with a first that is left out: booleans, or some splines.

    As a factor's first level does, that column returns where the term's margin is absent.
    """

    reduced: list[str]
    every: list[str]

    @classmethod
    def of(cls, column: Column) -> Parts | None:
        if isinstance(column, np.ndarray) and column.dtype == bool:
            return cls([""], ["[False]", "[True]"])
        if not isinstance(column, MatrixColumn) or column.left_out is None:
            return None
        rest = [f"[{one}]" for one in column.labels or range(1, column.shape[1] + 1)]
        return cls(rest, [f"[{column.left_out}]", *rest])

    def suffixes(self, full: bool) -> list[str]:
        return self.every if full else self.reduced

    def coded(self, column: Column, name: object) -> Array:
        return np.asarray(column).reshape(len(column), -1)

    def panel(self, values: Array, full: bool) -> Panel:
        return np.column_stack([1.0 - values.sum(axis=1), values]) if full else values


type Coding = Factor | Parts


@dataclass(frozen=True)
class Dummies:
    codes: Array
    coding: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.coding.shape[1]

    def __getitem__(self, rows: RowIndex) -> Array:
        return np.ascontiguousarray(self.coding.T).take(self.codes[rows], axis=1).T


@dataclass(frozen=True)
class Interaction:
    """The parts' columns multiplied, the first part's varying fastest; perhaps only some."""

    parts: Sequence[Panel]
    kept: Array | None

    @property
    def shape(self) -> tuple[int, int]:
        width = math.prod(part.shape[1] for part in self.parts)
        return self.parts[0].shape[0], width if self.kept is None else len(self.kept)

    def __getitem__(self, rows: RowIndex) -> Array:
        product = np.asarray(self.parts[0][rows], dtype=float)
        for part in self.parts[1:]:
            product = row_products(part[rows], product)
        return product if self.kept is None else product[:, self.kept]

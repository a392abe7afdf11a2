"""Columns for factors and interactions, made a block at a time so that they are never stored."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.transforms import ContrastsRegistry

from .._core.errors import SDRError
from .._core.matrix import Array, Panel, RowIndex
from .._core.moments import row_products
from .columns import Labels, label_of


@dataclass(frozen=True)
class Factor:
    """A categorical variable as it was in training."""

    levels: list[Any]
    smallest: int
    contrasts: Array
    suffixes: list[str]

    @classmethod
    def of(cls, labels: Labels, counts: Array, name: object) -> "Factor":
        names = [label_of(level) for level in labels.levels]
        coding, suffixes = np.eye(len(names))[:, 1:], [f"[T.{level}]" for level in names[1:]]
        if len(names) == 1:
            coding, suffixes = np.ones((1, 1)), [""]
        elif labels.contrasts is not None:
            coding, suffixes = _user_contrasts(labels, name)
        return cls(labels.levels, int(counts.min()), coding, suffixes)

    def coding(self, full: bool) -> tuple[Array, list[str]]:
        if not full:
            return self.contrasts, self.suffixes
        return np.eye(len(self.levels)), [f"[{label_of(level)}]" for level in self.levels]


@dataclass(frozen=True)
class Reference:
    """Treatment contrasts against a level, which is looked up once all the levels are known."""

    level: Any


def _user_contrasts(labels: Labels, name: object) -> tuple[Array, list[str]]:
    given = labels.contrasts
    if isinstance(given, Reference):
        levels = {label_of(level): level for level in labels.levels}
        given = ContrastsRegistry.treatment(base=levels.get(label_of(given.level), given.level))
    try:
        scheme = given() if isinstance(given, type) else given
        if not hasattr(scheme, "get_coding_matrix"):
            scheme = ContrastsRegistry.custom(scheme)
        matrix = scheme.get_coding_matrix(labels.levels, reduced_rank=True)
        pattern = scheme.get_factor_format(labels.levels, reduced_rank=True)
    except (ValueError, TypeError, IndexError) as error:
        raise SDRError(f"Cannot apply the contrasts of {name}: {error}") from error
    suffixes = [pattern.format(name="", field=label_of(column)) for column in matrix.columns]
    return matrix.to_numpy(float), suffixes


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
    """The parts' columns multiplied, the first part's varying fastest, from column `skip` on."""

    parts: Sequence[Panel]
    skip: int

    @property
    def shape(self) -> tuple[int, int]:
        width = math.prod(part.shape[1] for part in self.parts)
        return self.parts[0].shape[0], width - self.skip

    def __getitem__(self, rows: RowIndex) -> Array:
        product = np.asarray(self.parts[0][rows], dtype=float)
        for part in self.parts[1:]:
            product = row_products(part[rows], product)
        return product[:, self.skip :]

"""A design matrix that is read a few rows at a time from wherever its columns lie."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type RowIndex = slice | Array


class Panel(Protocol):
    """Adjacent columns: a 2-D array, or an object that computes the rows asked for."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: Any, /) -> Array: ...


def take_rows(values: Array, rows: Array) -> Array:
    """`values[rows]`, three times as fast where columns are contiguous."""
    return values.T.take(rows, axis=1).T if values.flags.f_contiguous else values[rows]


class Matrix:
    """Panels side by side, restricted to some rows. Only `read` copies."""

    def __init__(self, panels: Sequence[Panel], rows: range | Array | None = None) -> None:
        self.panels = panels
        self.rows = range(panels[0].shape[0]) if rows is None else rows

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), sum(panel.shape[1] for panel in self.panels)

    def take(self, rows: RowIndex) -> Matrix:
        own: Any = self.rows
        offset = isinstance(own, range) and not isinstance(rows, slice)
        return Matrix(self.panels, rows + own.start if offset else own[rows])

    def __getitem__(self, rows: RowIndex) -> Array:
        return self.take(rows).read()

    def read(self, shift: Array | None = None) -> Array:
        """The rows in float64: a new array less `shift`, or without one perhaps a view."""
        rows = self._locate()
        if len(self.panels) == 1:
            values = gather(self.panels[0], rows)
            if shift is None:
                return np.asarray(values, dtype=float)
            copied = not isinstance(rows, slice) and values.dtype == float
            return np.subtract(values, shift, out=values if copied else None)
        out = np.empty(self.shape, order="F")
        start = 0
        for panel in self.panels:
            columns = slice(start, start + panel.shape[1])
            if shift is None:
                out[:, columns] = gather(panel, rows)
            else:
                np.subtract(gather(panel, rows), shift[columns], out=out[:, columns])
            start = columns.stop
        return out

    def _locate(self) -> RowIndex:
        rows = self.rows
        if isinstance(rows, range):
            return slice(rows.start, rows.stop)
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1 and (np.diff(rows) == 1).all():
            return slice(rows[0], rows[-1] + 1)
        return rows


def gather(panel: Panel, rows: RowIndex) -> Array:
    if isinstance(panel, np.ndarray) and not isinstance(rows, slice):
        return take_rows(panel, rows)
    return panel[rows]

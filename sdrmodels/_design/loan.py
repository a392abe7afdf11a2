"""Large arrays that a fit reads where the user keeps them, and the check that they are unchanged.

pandas' copy-on-write shields them from edits of the frame, but not from a write to its memory, as
by StandardScaler(copy=False) or to the array behind DataFrame(array, copy=False).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from .._core.errors import DataChangedError
from .._core.matrix import Array, RowIndex, gather
from .columns import listed

_CHUNK_CELLS = 2**22
_PROBE_LENGTH = 65_537
_FAR = 100  # for a total of values that are each about 1


@cache
def _probe() -> Array:
    return np.random.default_rng(0).standard_normal(_PROBE_LENGTH)


def row_totals(values: Array, mix: Array) -> Array:
    """`values @ mix`, without a converted copy of all the values."""
    if values.shape[1] == 1:
        return values[:, 0]
    step = len(values) if values.dtype == mix.dtype else _CHUNK_CELLS // values.shape[1] + 1
    with np.errstate(all="ignore"):
        parts = [values[start : start + step] @ mix for start in range(0, len(values), step or 1)]
    return parts[0] if len(parts) == 1 else np.concatenate([mix[:0], *parts])


def _checksums(totals: Array, width: int) -> Array:
    """The rounding of a far row's total could hide a change, so also take them clipped."""
    versions = [totals] if width == 1 else [totals, totals.clip(-_FAR, _FAR)]
    return np.array(list(map(_checksum, versions))).T


def _checksum(totals: Array) -> Array:
    """A sum that depends on the rows' order too, and the totals' sum of squares."""
    sums = np.zeros(2)
    for start in range(0, len(totals), _PROBE_LENGTH):
        part = np.asarray(totals[start : start + _PROBE_LENGTH], dtype=float)
        with np.errstate(all="ignore"):
            if not np.isfinite(squares := part @ part):
                part = np.where(np.isfinite(part * part), part, 0)
                squares = part @ part
            sums += _probe()[: len(part)] @ part, squares
    return sums


@dataclass
class Loan:
    """The check costs a pass. It is made at the first read after each `doubt`."""

    panels: list[Borrowed] = field(default_factory=list)
    trusted: bool = True

    def borrow(self, names: Sequence[str], values: Array) -> tuple[Borrowed, Array]:
        """The panel, and a total for each row that is finite if all its values are."""
        # Each column has an equal say, whatever its units.
        size = np.abs(np.nan_to_num(values[:16].astype(float), posinf=0, neginf=0)).max(axis=0)
        mix = np.resize(_probe(), len(size)) / np.where(size > 1e-30, size, 1)
        mix = mix.astype(values.dtype if values.dtype == np.float32 else float)
        totals = row_totals(values, mix)
        self.panels.append(Borrowed(self, names, values, mix, _checksums(totals, len(mix))))
        return self.panels[-1], totals

    def doubt(self) -> None:
        """The user's code has run since the last check."""
        self.trusted = False

    def check(self) -> None:
        if self.trusted:
            return
        if changed := [name for panel in self.panels if panel.changed() for name in panel.names]:
            raise DataChangedError(
                f"The data have changed since the fit: some of {listed(changed)} were overwritten "
                "in place. A fit reads a large frame where it lies. Fit again, or fit to "
                "data.copy()."
            )
        self.trusted = True

    def __reduce__(self) -> tuple[Any, ...]:
        return Loan, ()


@dataclass(frozen=True, eq=False)
class Borrowed:
    loan: Loan
    names: Sequence[str]
    values: Array
    mix: Array
    checksum: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, rows: RowIndex) -> Array:
        self.loan.check()
        return gather(self.values, rows)

    def changed(self) -> bool:
        # The order of summation, and so the rounding, can depend on the number of threads.
        (sums, squares), width = self.checksum, len(self.mix)
        rounding = 100 * np.finfo(self.mix.dtype if width > 1 else float).eps * np.sqrt(squares)
        found, _ = _checksums(row_totals(self.values, self.mix), width)
        return bool((np.abs(found - sums) > rounding).any())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle owns its values."""
        self.loan.check()
        return np.asarray, (self.values,)

"""Which columns are the channels of a spectrum, by their names: x_001, NIR[900] or "900 nm"."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .matrix import Array

_NAME = r"(.*?)((?:(?<![\w.])-)?\d+(?:[{}]\d+)?(?:e[-+]\d+)?)(\D*)"
# The last number in a name. Its decimals may follow a comma, or the underscore of a cleaned name.
_WITH_ANY_MARK, _WITH_A_POINT = (re.compile(_NAME.format(mark), re.DOTALL) for mark in ("._,", "."))
# A gap is so many times the steps around it, since the spacing may drift.
_GAP, _AROUND = 1.75, 3
_MOST_SKIPPED = 0.05  # of the steps. More that are twice as long come of rounding the labels.


class Spectrum(NamedTuple):
    """Columns in the order of their places. `name` is theirs without the number."""

    name: str
    columns: Array
    places: Array

    @property
    def gaps(self) -> Array:
        """Where each run after the first starts."""
        steps = np.diff(self.places)
        windows = np.lib.stride_tricks.sliding_window_view(
            np.pad(steps, _AROUND, "reflect"), 2 * _AROUND + 1
        )
        around = np.sort(windows)[:, _AROUND + 1]
        long, double = steps > _GAP * around, steps < (1 + _GAP) * around
        rounded = np.mean(long & double) > _MOST_SKIPPED
        return np.flatnonzero(long & ~(double & rounded)) + 1


def spectra_among(names: Sequence[str], least: int) -> list[Spectrum]:
    """Those with at least so many columns. A factor's levels, as in f[T.12], are none."""
    found = _spectra(names, least, _WITH_ANY_MARK)
    # Else the mark parts two numbers, as in sensor1_12.
    decimal = all(len(set(one.places // 1)) > 1 and _is_monotone(one.columns) for one in found)
    return found if found and decimal else _spectra(names, least, _WITH_A_POINT)


def _is_monotone(columns: Array) -> bool:
    return len(set(np.sign(np.diff(columns)))) == 1


def _spectra(names: Sequence[str], least: int, pattern: re.Pattern[str]) -> list[Spectrum]:
    found: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for column, name in enumerate(names):
        if "[T." not in name and (match := pattern.fullmatch(name)):
            found[match[1], match[3]].append((float(re.sub("[_,]", ".", match[2])), column))
    spectra = []
    for stem, members in found.items():
        if len(members) >= least:
            places, columns = map(np.array, zip(*sorted(members), strict=True))
            spectra.append(Spectrum("".join(stem).replace("[]", "").strip("_. "), columns, places))
    return spectra

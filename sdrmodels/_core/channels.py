"""Which columns are the channels of a spectrum, by their names: x_001, NIR[900] or "900 nm"."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .matrix import Array

_LAST_NUMBER = re.compile(r"(.*?)((?:(?<![\w.])-)?\d+(?:\.\d+)?)(\D*)", re.DOTALL)
# A gap is so many times the steps around it. Spacing may drift, and labels may be rounded.
_GAP, _AROUND = 1.75, 3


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
        return np.flatnonzero(steps > _GAP * np.sort(windows)[:, _AROUND + 1]) + 1


def spectra_among(names: Sequence[str], least: int) -> list[Spectrum]:
    """Those with at least so many columns. A factor's levels, as in f[T.12], are none."""
    found: dict[tuple[str, str], list[tuple[float, int]]] = defaultdict(list)
    for column, name in enumerate(names):
        if "[T." not in name and (match := _LAST_NUMBER.fullmatch(name)):
            found[match[1], match[3]].append((float(match[2]), column))
    spectra = []
    for stem, members in found.items():
        places, columns = map(np.array, zip(*sorted(members), strict=True))
        if len(members) >= least:
            spectra.append(Spectrum("".join(stem).replace("[]", "").strip("_. "), columns, places))
    return spectra

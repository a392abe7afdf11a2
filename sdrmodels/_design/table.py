"""The user's data as a pandas frame whose columns are found by name."""

import difflib
import re
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.matrix import Array
from .columns import Column, listed, read_column
from .syntax import quoted


def is_dask(data: Any) -> bool:
    module = sys.modules.get("dask.dataframe")
    return module is not None and isinstance(data, module.DataFrame)


def as_frame(data: Any) -> pd.DataFrame:
    """A frame that later edits of `data` cannot reach."""
    if isinstance(data, pd.DataFrame):
        return data.copy(deep=False)
    if isinstance(data, pd.Series):
        return data.to_frame().T
    if isinstance(data, Mapping):
        one_row = all(np.ndim(value) == 0 for value in data.values())
        try:
            return pd.DataFrame(dict(data), index=[0] if one_row else None)
        except ValueError as error:
            raise SDRError(f"The columns in data do not make a table: {error}.") from None
    if isinstance(data, np.ndarray) and data.dtype.names:
        return pd.DataFrame(data)
    if hasattr(data, "__arrow_c_stream__"):
        return pd.DataFrame.from_arrow(data).copy()
    raise SDRError(
        "data must be a DataFrame (pandas, polars, pyarrow or Dask) or a dict of columns, "
        f"not {type(data).__name__}. For plain arrays, use sdrmodels.sklearn."
    )


class Table:
    """Columns by name. Labels that are not text, such as 0 or 850.5, are named by their text."""

    def __init__(self, data: Any) -> None:
        self.frame = as_frame(data)
        if self.frame.columns.nlevels > 1:
            raise SDRError("The data has several levels of column names: flatten them to one.")
        self._labels = self.frame.columns.tolist()
        self.names = list(map(str, self._labels))
        self.position = dict(zip(self.names, range(len(self.names)), strict=True))
        self._repeated = set()
        if len(self.position) < len(self.names):
            self._repeated = {name for name, count in Counter(self.names).items() if count > 1}
        self._columns: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: object) -> bool:
        return name in self.position or name in self._columns

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = read_column(self._series(name))
        return self._columns[name]

    def __setitem__(self, name: str, column: Column) -> None:
        self._columns[name] = column

    def _series(self, name: str) -> pd.Series:
        place = self._locate(name)
        # By name is quicker, but to pandas the labels 1, 1.0 and True are one.
        if type(self._labels[place]) is str:
            return self.frame[name]
        return self.frame.iloc[:, place]

    def _locate(self, name: str) -> int:
        if name in self._repeated:
            raise SDRError(f"The data has more than one column named {name!r}: rename them.")
        if name not in self.position:
            raise self.unknown(name)
        return self.position[name]

    def unknown(self, name: str) -> SDRError:
        if len(self.names) == 1 and re.search("[;\t|]", self.names[0]):
            only = self.names[0][:40]
            advice = f"Its only column is {only!r}: was the file read with the wrong sep=?"
        elif "." in name and name.split(".")[0] in self.position:
            advice = f"For an attribute of a column, write I({name})."
        elif not self.names:
            advice = "It has no columns; a pickled result keeps none, so pass an array."
        elif name in self.frame.index.names:
            advice = "It is in the index: use data.reset_index()."
        else:
            advice = nearest(name, self.names, "Its columns are")
        return SDRError(f"There is no column {name!r} in the data. {advice}")

    def aligned(self, values: Any, name: str) -> Column:
        """A value for each row from outside the frame: a Series by its index, else in order."""
        index = self.frame.index
        if isinstance(values, pd.Series) and not values.index.equals(index):
            if not values.index.is_unique or not index.isin(values.index).all():
                raise SDRError(
                    f"{name} is a Series whose index does not match the data's. "
                    "To go by position, pass its .to_numpy()."
                )
            values = values.reindex(index)
        if np.ndim(values) != 1 or len(values) != len(self):
            raise SDRError(
                f"{name} must be a column's name or have one value for each of the "
                f"{len(self):,} rows; its shape is {np.shape(values)}."
            )
        return read_column(pd.Series(values, copy=True))

    def column_or_values(self, given: Any, name: str) -> Column:
        if np.ndim(given) == 0:
            return self[self.checked_name(given, name)]
        return self.aligned(given, name)

    def checked_name(self, given: Any, option: str) -> str:
        if str(given) in self:
            return str(given)
        cause = f" {self.unknown(given)}" if isinstance(given, str) else ""
        raise SDRError(
            f"{option} must be a column's name or have a value for each row, not {given!r}.{cause}"
        )

    def has_series(self, series: pd.Series) -> bool:
        name = str(series.name)
        return name in self.position and series.equals(self._series(name))

    def read_run(self, names: Sequence[str]) -> list[tuple[Sequence[str], Column]]:
        """The columns in order; numbers that pandas holds side by side come as one 2-D view."""
        places = [-2 if name in self._columns else self._locate(name) for name in names]
        found: list[tuple[Sequence[str], Column]] = []
        start = 0
        for stop in range(1, len(names) + 1):
            if stop < len(names) and places[stop] == places[stop - 1] + 1:
                continue
            view = self._view(places[start], stop - start)
            run = names[start:stop]
            found += [([name], self[name]) for name in run] if view is None else [(run, view)]
            start = stop
        return found

    def _view(self, first: int, count: int) -> Array | None:
        if count < 2:
            return None
        try:
            view = np.asarray(self.frame.iloc[:, first : first + count], copy=False)
        except ValueError:
            return None
        return view if view.dtype.kind in "fiub" else None


def nearest(name: str, names: Sequence[str], otherwise: str) -> str:
    folded = {other.strip().casefold(): other for other in names}
    wanted = name.strip().casefold()
    close = [wanted] if wanted in folded else difflib.get_close_matches(wanted, folded, n=1)
    if close:
        return f"Did you mean {quoted(folded[close[0]])}?"
    return f"{otherwise} {listed(names)}."

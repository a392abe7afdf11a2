"""A column of any dtype as plain numbers or labels."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .._core.matrix import Array, RowIndex, gather
from .._core.spelling import composed, one_spelling


@dataclass(frozen=True)
class Labels:
    """Values from a finite set. The code -1 is a missing value."""

    codes: Array
    levels: list[Any]
    # The user made it a factor, so its levels are not suspected of being misread numbers.
    declared: bool = False
    ordered: bool = False
    contrasts: Any = None
    # The level, or its position, that relevel() puts first.
    reference: Any = None
    # It is text that the user made, and so neither a factor with codes nor misread numbers.
    text: bool = False
    # For levels that were made from others, what to sort them by.
    order: dict[Any, Any] | None = None
    # Levels that only dropped rows had. They may be why numbers were read as text.
    dropped: tuple[Any, ...] = ()
    ndim: ClassVar[int] = 1

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: RowIndex) -> Labels:
        return replace(self, codes=self.codes[rows])

    @cached_property
    def counts(self) -> Array:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def compact(self) -> Labels:
        """Without the unused levels."""
        used = self.counts > 0
        if used.all():
            return self
        levels = [level for level, keep in zip(self.levels, used, strict=True) if keep]
        dropped = tuple(level for level, keep in zip(self.levels, used, strict=True) if not keep)
        codes = np.append(used.cumsum() - 1, -1)[self.codes]
        return replace(self, codes=codes, levels=levels, dropped=dropped)

    def merged(self) -> Labels:
        """With levels that differ only in their Unicode form made one."""
        spelled = one_spelling(self.levels)
        if len(spelled) == len(self.levels):
            return self
        place = {key: code for code, key in enumerate(spelled)}
        codes = np.array([*(place[composed(level)] for level in self.levels), -1])[self.codes]
        return replace(self, codes=codes, levels=list(spelled.values()))

    def sort_keys(self) -> list[Any]:
        """What puts the levels in their order, even among levels that other rows have."""
        if self.order is not None:
            return [self.order[level] for level in self.levels]
        keys = list(map(composed, self.levels))
        # Levels that are not sorted were listed by the user, and so are the same for all rows.
        return keys if pd.Index(keys).is_monotonic_increasing else list(range(len(keys)))

    def _places(self, levels: Sequence[Any]) -> list[int]:
        """Levels match whether they come as numbers or as text."""
        known = {label_of(level): code for code, level in enumerate(levels)}
        loose = {_loosely(level): code for code, level in enumerate(levels)}
        return [known.get(label_of(level), loose.get(_loosely(level), -1)) for level in self.levels]

    def like(self, trained: Labels, name: object) -> Labels:
        """Spelled and ordered as in training, so that an expression reads them the same way."""
        if not trained.declared:
            return Labels(self.codes, list(map(label_of, self.levels)))
        places = self._places(trained.levels)
        unseen = [level for level, place in zip(self.levels, places, strict=True) if place < 0]
        levels = trained.levels + ([] if trained.ordered else unseen)
        return Labels(self.coded_as(levels, name), levels, True, trained.ordered)

    def coded_as(self, levels: Sequence[Any], name: object) -> Array:
        codes = self._places(levels)
        for level, code, count in zip(self.levels, codes, self.counts, strict=True):
            if code < 0 and count:
                raise SDRError(
                    f"{name} has the level {label_of(level)!r}, which is not among the fit's: "
                    f"{listed(map(label_of, levels))}."
                )
        return np.array([*codes, -1])[self.codes]


@dataclass(frozen=True)
class MatrixColumn:
    """Several numbers in each row, such as a spectrum or a spline's basis."""

    values: Array
    labels: list[Any] | None = None
    # Of a basis that sums to one: the label of its first column, which is left out.
    left_out: Any = None
    ndim: ClassVar[int] = 2

    @classmethod
    def of_columns(cls, columns: Any) -> MatrixColumn:
        """From a dict or a DataFrame."""
        return cls(np.column_stack([columns[label] for label in columns]), list(columns))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: RowIndex) -> MatrixColumn:
        return replace(self, values=gather(self.values, rows))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype, copy=copy)


# Numbers (of any real dtype), labels, a matrix, or a Series of something else, such as dates.
type Column = Any


def take(column: Column, rows: RowIndex) -> Column:
    if isinstance(column, pd.Series):
        return column.iloc[rows].reset_index(drop=True)
    return column[rows]


def label_of(level: Any) -> str:
    whole = isinstance(level, float | np.floating) and float(level).is_integer()
    return composed(str(int(level) if whole else level))


def _loosely(level: Any) -> Any:
    try:
        return float(level)
    except TypeError, ValueError:
        return composed(str(level).strip())


def listed(names: Iterable[object], most: int = 6) -> str:
    texts = [str(name) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def read_column(values: Any) -> Column:
    series = values if isinstance(values, pd.Series) else pd.Series(values)
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "fiub":
        return series.to_numpy()
    if isinstance(dtype, pd.ArrowDtype) and dtype.kind not in "fiubmM":
        # pyarrow's conversion keeps a dictionary's order, and reads types that pandas cannot.
        return read_column(series.array.__arrow_array__().to_pandas())
    if isinstance(dtype, pd.CategoricalDtype):
        codes = series.cat.codes.to_numpy().astype(np.intp)
        return Labels(codes, dtype.categories.tolist(), True, bool(dtype.ordered)).merged()
    if dtype.kind in "mMc":
        return series.reset_index(drop=True)
    boxed = pd.api.types.is_object_dtype(dtype)
    kind = pd.api.types.infer_dtype(series) if boxed else dtype.kind
    if kind in ("b", "boolean"):
        missing = series.isna().to_numpy()
        flags = series.to_numpy(dtype=object, na_value=False).astype(bool)
        return Flags(flags, missing) if missing.any() else flags
    if kind in ("i", "u") and not isinstance(dtype, pd.SparseDtype) and not series.hasnans:
        return series.to_numpy(dtype=f"{kind}8")
    if kind in ("f", "i", "u"):
        return series.to_numpy(dtype=float, na_value=np.nan)
    present = series.dropna() if boxed and kind != "string" else series
    kind = pd.api.types.infer_dtype(present) if boxed else "string"
    if kind in ("integer", "floating", "mixed-integer-float", "decimal", "empty"):
        return series.where(series.notna(), np.nan).to_numpy(dtype=float)
    if kind.startswith(("date", "time", "period", "complex")) or isinstance(dtype, pd.PeriodDtype):
        return series.reset_index(drop=True)
    try:
        codes, uniques = pd.factorize(series)
    except TypeError, NotImplementedError:
        return series.reset_index(drop=True)
    texts = [value if isinstance(value, str) else label_of(value) for value in uniques.tolist()]
    levels = sorted({text for text in texts if text.strip()}, key=composed)
    place = {level: code for code, level in enumerate(levels)}
    return Labels(np.array([place.get(text, -1) for text in texts] + [-1])[codes], levels).merged()


@dataclass(frozen=True)
class Flags:
    """Booleans with missing values, until the incomplete rows are dropped."""

    values: Array
    missing: Array

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: RowIndex) -> Array:
        return self.values[rows]


def missing_rows(column: Column) -> Array | None:
    if isinstance(column, np.ndarray):
        return np.isnan(column) if column.dtype.kind == "f" else None
    if isinstance(column, Labels):
        return np.asarray(column.codes < 0)
    if isinstance(column, MatrixColumn):
        return np.asarray(np.isnan(column.values).any(axis=1))
    return column.missing if isinstance(column, Flags) else column.isna().to_numpy()


def as_labels(column: Column, name: object) -> Labels:
    if isinstance(column, Labels):
        return column
    if isinstance(column, Flags):
        return Labels(np.where(column.missing, -1, column.values), [False, True])
    check_not_matrix(column, name)
    if isinstance(column, np.ndarray):
        # pandas hashes only numbers in the machine's byte order; FITS files have the other.
        column = column.astype(column.dtype.newbyteorder("="), copy=False)
    try:
        codes, levels = pd.factorize(column, sort=True)
    except TypeError, NotImplementedError:
        raise SDRError(f"{name} holds values that cannot be the levels of a factor.") from None
    found = levels.tolist()
    if levels.dtype.kind == "f" and all(level.is_integer() for level in found):
        found = [int(level) for level in found]
    return Labels(codes, found, declared=True)


def as_numbers(column: Column, name: object) -> Array:
    """Numbers, where nothing else will do. Text that is plainly numbers is read as such."""
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, Flags):
        return np.where(column.missing, np.nan, column.values)
    check_not_matrix(column, name)
    if not isinstance(column, Labels):
        raise not_usable(column, name)
    column = column.compact()
    values = [{"False": 0.0, "True": 1.0}.get(one, one) for one in map(_loosely, column.levels)]
    for value in values:
        if isinstance(value, str):
            raise SDRError(f"{name} must be numeric, but holds the text {value!r}.")
    return np.array([*values, np.nan])[column.codes]


def check_not_matrix(column: Column, name: object) -> None:
    if isinstance(column, MatrixColumn):
        raise SDRError(f"{name} must be one column, but is a matrix of {column.shape[1]:,}.")


def not_usable(column: pd.Series, name: object) -> SDRError:
    kind = pd.api.types.infer_dtype(column)
    advice = "Convert it to real numbers or labels"
    if kind.startswith(("date", "time", "period")):
        kind, advice = "date or time", f"Write as.numeric({name}) for its days"
    return SDRError(f"{name} holds {kind} values. {advice}, or leave it out.")


def crossed(parts: Sequence[Labels], sep: str) -> Labels:
    """The combinations that occur, in the order of the first part, then the next."""
    stacked = np.array([part.codes for part in parts])
    complete, codes = (stacked >= 0).all(axis=0), np.full(len(parts[0]), -1)
    found = np.zeros(complete.sum(), np.intp)
    for part, own in zip(parts, stacked[:, complete], strict=True):
        _, first, found = np.unique(
            found * len(part.levels) + own, return_index=True, return_inverse=True
        )
    cells, codes[complete] = stacked[:, complete][:, first], found
    every = [part.sort_keys() for part in parts]
    names, order = [], {}
    for cell in cells.T.tolist():
        name = sep.join(label_of(part.levels[k]) for part, k in zip(parts, cell, strict=True))
        if name in order:
            raise SDRError(f"Two combinations of levels are both spelled {name!r}: rename one.")
        names.append(name)
        order[name] = tuple(keys[k] for keys, k in zip(every, cell, strict=True))
    return Labels(codes, names, declared=True, order=order)

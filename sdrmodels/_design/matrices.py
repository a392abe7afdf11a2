"""A matrix as one column of the data, in the forms that users bring it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.errors import SDRError
from .columns import Column, MatrixColumn, as_numbers, label_of, listed, read_column


def read_matrix(given: Any, name: str) -> Column:
    """A DataFrame or a 2-D array, perhaps without a copy. With one column, it is that column."""
    values = given.to_numpy() if isinstance(given, pd.DataFrame) else np.asarray(given)
    if values.ndim != 2 or not values.shape[1]:
        raise SDRError(
            f"{name} must be a column or a dense matrix; its shape is {np.shape(given)}."
        )
    if isinstance(given, np.ma.MaskedArray):
        values = np.ma.filled(given.astype(float), np.nan)
    labelled = isinstance(given, pd.DataFrame)
    if values.shape[1] == 1:
        return read_column(given.iloc[:, 0] if labelled else values[:, 0])
    if values.dtype.kind not in "fiub":
        frame = given if labelled else pd.DataFrame(values).rename(columns=lambda k: k + 1)
        columns = [as_numbers(read_column(one), f"{name}[{label}]") for label, one in frame.items()]
        values = np.column_stack(columns).astype(float)
    labels = given.columns.tolist() if labelled else None
    distinct = labels is not None and len(set(map(str, labels))) == len(labels)
    return MatrixColumn(values, labels if distinct else None)


def read_cells(series: pd.Series, name: str) -> Column:
    """A column whose cells are arrays, as polars and Parquet give a matrix, is that matrix."""
    column = read_column(series)
    if not isinstance(column, pd.Series) or column.dtype != object:
        return column
    present = column.notna().to_numpy()
    cells = column[present].tolist()
    if not cells or not all(isinstance(cell, list | np.ndarray) for cell in cells):
        return column
    if len(lengths := set(map(len, cells))) > 1:
        raise SDRError(
            f"The rows of {name} have from {min(lengths):,} to {max(lengths):,} values, so it is "
            "not a matrix."
        )
    try:
        values = np.asarray(cells)
    except ValueError:
        return column
    if not present.all():
        values = pd.DataFrame(values, np.flatnonzero(present)).reindex(column.index).to_numpy()
    return read_matrix(values, name)


def places_among(labels: Sequence[Any], wanted: Sequence[Any]) -> list[int]:
    """Where each wanted label is, or -1. 900, 900.0 and "900" are one label."""
    places = {label_of(label): k for k, label in enumerate(labels)}
    return [places.get(label_of(label), -1) for label in wanted]


def like_training(column: Column, name: str, trained: MatrixColumn) -> MatrixColumn:
    """With the fit's columns: by their labels if both have them, and else by position."""
    if isinstance(column, pd.Series | np.ndarray) and pd.isna(column).all():
        column = MatrixColumn(np.full((len(column), trained.shape[1]), np.nan))
    if isinstance(column, MatrixColumn) and column.labels and trained.labels:
        places = places_among(column.labels, trained.labels)
        if absent := [label for label, k in zip(trained.labels, places, strict=True) if k < 0]:
            raise SDRError(
                f"{name} lacks the fit's columns {listed(absent)}. To go by position, pass an "
                "array."
            )
        if places != list(range(column.shape[1])):
            column = MatrixColumn(column.values[:, places])
    width = column.shape[1] if isinstance(column, MatrixColumn) else 1
    if width != trained.shape[1]:
        raise SDRError(
            f"{name} had {trained.shape[1]:,} columns in the fit, and has {width:,} here."
            + " One row is a matrix too, as in X[:1]." * (width == 1)
        )
    return MatrixColumn(column.values, trained.labels)

"""The sampling unit: how scores are summed into a null law, and how rows are drawn and held out."""

from collections.abc import Callable
from typing import TypeAlias

from .._core.ordering import RowSize
from .._core.sample import Sample
from .independent import Independent

Sampling: TypeAlias = Independent


def sampling_of(sample: Sample, row_size: Callable[[], RowSize]) -> Sampling:
    """`row_size` is called only if an order of the rows is needed."""
    return Independent(sample, row_size)

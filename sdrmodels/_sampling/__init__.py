"""The sampling unit: how scores are summed into a null law, and how rows are drawn and held out."""

from collections.abc import Callable

from .._core.ordering import RowSize
from .._core.sample import Sample
from .base import Sampling
from .clustered import Clustered
from .independent import Independent

__all__ = ["Sampling", "sampling_of"]


def sampling_of(sample: Sample, row_size: Callable[[], RowSize]) -> Sampling:
    return (Independent if sample.layout.clusters is None else Clustered)(sample, row_size)

"""Scores of the response's rank: tables with a row for each slice, and normal scores."""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
lazy from scipy.special import ndtri

from .._core.matrix import Array
from .._core.sample import Block, Sample
from .._core.slicing import Split, balanced_cuts, response_column

# Slices stand for exact ranks, since they merge over partitions. These hold 99.9% of a cubic.
_RANK_SLICES = 100


def indicator_scores(shares: Array) -> Array:
    """By slice, h - 1 uncorrelated functions of the slice with mean 0 and variance 1."""
    root = np.sqrt(shares)
    # Columns of the reflection that takes the first axis to `root`.
    normal = np.concatenate([[root[0] + 1], root[1:]])
    reflection = np.eye(len(root))[:, 1:] - normal[:, None] * (root[1:] / normal[0])
    return np.asarray(reflection / root[:, None])


def cumulative_scores(shares: Array, most: int) -> Array:
    """By slice, the leading principal components of the indicators of y <= t, over all t."""
    scores = indicator_scores(shares)
    below = np.triu(np.ones((len(shares),) * 2)) * np.sqrt(shares)
    mix, strength, _ = np.linalg.svd((scores.T * shares) @ below, full_matrices=False)
    return scores @ (mix * strength)[:, :most]


def quadratic_scores(sizes: Array) -> Array:
    """By slice, its standardized number and the square of that, from the slices' sizes."""
    rank = np.arange(len(sizes)) - (len(sizes) - 1) / 2
    rank /= np.sqrt(np.cov(rank, fweights=sizes, ddof=0))
    return np.column_stack([rank, rank**2])


def look_up(table: Array, block: Block) -> Array:
    """Each row's scores, where the cells are the slices."""
    return table.T.take(block.cells, axis=1).T


def normal_scores(values: Array) -> Array:
    """The normal quantiles of the mid-ranks."""
    _, which, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ndtri((counts.cumsum() - counts / 2) / len(values))[which]


@dataclass(frozen=True)
class RankPolynomials:
    """Legendre's polynomials in each response's mid-rank within its group.

    Several responses also get their ranks' products, so that their dependence is seen.
    """

    splits: list[Split]
    tables: list[Array]  # by degree and fine slice

    @classmethod
    def of(cls, sample: Sample, degree: int) -> RankPolynomials:
        splits, tables, groups = [], [], len(sample.layout.groups)
        for column in range(sample.layout.responses):
            key = partial(response_column, column)
            cuts = sample.cut(key, groups, lambda _, y, w: balanced_cuts(y, w, _RANK_SLICES))
            ranks = [(2 * w.cumsum() - w) / w.sum() - 1 for _, w in cuts]
            splits.append(Split(key, [one.edges for one in cuts]))
            tables.append(np.polynomial.legendre.legvander(np.concatenate(ranks), degree).T[1:])
        return cls(splits, tables)

    def __call__(self, block: Block) -> Array:
        pairs = zip(self.splits, self.tables, strict=True)
        each = [table.take(split(block).cells, axis=1) for split, table in pairs]
        return np.vstack([*each, *(a[0] * b[0] for a, b in combinations(each, 2))]).T

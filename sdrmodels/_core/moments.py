"""Sums over rows: the moments that the estimators are made of."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .axes import Axes
from .matrix import Array, take_rows
from .sample import Block, Sample, split_by

EPS = float(np.finfo(float).eps)
# A share of the largest eigenvalue. Products of whitened columns are accurate to far less.
_DEPENDENT = 1e-7
_BOUND = 2  # standard deviations beyond a normal row's usual radius


@dataclass(frozen=True)
class CellSums:
    """Weighted sums over n, by cell. `second` is by cell only if that was asked for."""

    counts: Array
    shares: Array
    first: Array
    second: Array
    targets: Array
    cross: Array
    square: float  # of the first target


def cell_sums(
    sample: Sample,
    read: Callable[[Block], Array],
    cells: int,
    targets: Callable[[Block], Array],
    by_cell: bool,
) -> CellSums:
    """One pass for the moments of `read`, and its products with `targets`."""
    identity = np.eye(cells)

    def summarize(block: Block) -> tuple[Array, ...]:
        x, cell, t = read(block), block.cells, targets(block)
        loadings = block.weigh(np.concatenate([identity.take(cell, axis=1), t.T]).T)
        rooted = block.weigh(x, 0.5)
        parts = [take_rows(rooted, rows) for rows in split_by(cell, cells)] if by_cell else [rooted]
        second = np.array([part.T @ part for part in parts])
        by_cells = loadings[:, :cells].T
        return (
            np.bincount(cell, minlength=cells),
            by_cells.sum(axis=1),
            loadings.T @ x,
            second,
            by_cells @ t,
            loadings[:, cells] @ t[:, 0],
        )

    counts, weight, products, second, target_sums, square = sample.reduce(summarize, cells)
    n = sample.n
    first, cross = products[:cells] / n, products[cells:].T / n
    return CellSums(
        counts, weight / n, first, second / n, target_sums / n, cross, float(square / n)
    )


def mean_product(
    sample: Sample, factors: Callable[[Block], tuple[Array, Array]], width: int = 0
) -> Array:
    """The weighted mean of left' right."""

    def summarize(block: Block) -> Array:
        left, right = factors(block)
        return np.asarray(left.T @ block.weigh(right))

    return sample.reduce(summarize, width) / sample.n


def regress(
    sample: Sample, variables: Callable[[Block], tuple[Array, Array]], width: int = 0
) -> tuple[Array, Array]:
    """Least squares of responses on regressors: the coefficients, and a whitener of the latter."""

    def factors(block: Block) -> tuple[Array, Array]:
        regressors, responses = variables(block)
        return regressors, np.hstack([regressors, responses])

    products = mean_product(sample, factors, width)
    # The square of a binary predictor repeats it, so the regressors may be dependent.
    whitener = Axes.of(products[:, : len(products)]).above(_DEPENDENT, relative=True).whitener
    return whitener @ (whitener.T @ products[:, len(products) :]), whitener


def with_constant(*columns: Array) -> Array:
    return np.vstack([np.ones(len(columns[0])), *(part.T for part in columns)]).T


def row_products(left: Array, right: Array) -> Array:
    """Each row's Kronecker product."""
    a, b = np.ascontiguousarray(left.T), np.ascontiguousarray(right.T)
    return (a[:, None] * b).reshape(len(a) * len(b), len(left)).T


def row_squares(z: Array) -> Array:
    """Each row's zz' as a vector with the same length and inner products; squares first."""
    p, columns = z.shape[1], np.ascontiguousarray(z.T)
    out = np.empty((p * (p + 1) // 2, len(z)))
    np.square(columns, out=out[:p])
    start = p
    for j in range(p - 1):
        np.multiply(columns[j + 1 :], columns[j] * np.sqrt(2), out=out[start : start + p - 1 - j])
        start += p - 1 - j
    return out.T


def weighted_squares(z: Array, weights: Array) -> Array:
    """For each column of weights, the weighted sum of zz'."""
    return np.array([(z.T * column) @ z for column in weights.T])


def squared_norms(rows: Array) -> Array:
    return np.asarray(np.einsum("ij,ij->i", rows, rows))


def bound(columns: int) -> float:
    """The radius that `bounded` rows stay within."""
    return float(_BOUND + np.sqrt(columns))


def bounded(values: Array) -> Array:
    """Pull far whitened rows in along their radius, so that they do not swamp the rest."""
    radius = np.sqrt(squared_norms(values) + 1e-300)[:, None] / bound(values.shape[1])
    return np.asarray(values * (np.tanh(radius) / radius))


def project(x: Array, matrix: Array) -> Array:
    """`x @ matrix` with contiguous columns, on which work by column is fastest."""
    return np.asarray(matrix.T @ x.T).T

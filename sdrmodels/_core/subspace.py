"""Bases of subspaces, and the angles between them."""

import numpy as np
lazy from scipy.linalg import subspace_angles

from .matrix import Array
from .moments import squared_norms

_ACCURATE = 1e-5  # an eigenvalue of a Gram matrix, over the largest


def orthonormal(vectors: Array, tolerance: float = 1e-12) -> Array:
    """An orthonormal basis of the columns' span."""
    if not vectors.size:
        return vectors[:, :0]
    left, values, _ = np.linalg.svd(vectors, full_matrices=False)
    return left[:, values > tolerance * values[0]]


def thin_svd(x: Array, tolerance: float) -> tuple[Array, Array, Array]:
    """The singular triples above `tolerance` times the largest, for a long or a wide matrix.

    Several times as fast as LAPACK's. The smaller Gram matrix is accurate for the large values
    only, so what those leave of x is decomposed in the same way.
    """
    if len(x) > x.shape[1]:
        right, values, left = thin_svd(x.T, tolerance)
        return left.T, values, right.T
    squares, left = np.linalg.eigh(x @ x.T)
    squares, left = squares[::-1], left[:, ::-1].copy()
    count = int((squares > max(_ACCURATE, tolerance**2) * squares.max(initial=0)).sum())
    values, (right, rest) = np.sqrt(squares[:count]), np.split(left.T @ x, [count])
    right /= values[:, None]
    rest -= rest @ right.T @ right
    size = np.sqrt(squared_norms(rest).max(initial=0))
    if not count or size <= tolerance * values[0]:
        return left[:, :count], values, right
    turn, small, more = thin_svd(rest, tolerance * values[0] / size)
    left = np.hstack([left[:, :count], left[:, count:] @ turn])
    return left, np.concatenate([values, small]), np.vstack([right, more])


def complement(basis: Array) -> Array:
    """An orthonormal basis of what is orthogonal to independent columns."""
    return np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]


def off(basis: Array, vectors: Array) -> Array:
    """What is left of the vectors outside the span of an orthonormal basis."""
    return vectors - basis @ (basis.T @ vectors)


def unit_columns(vectors: Array) -> Array:
    lengths = np.sqrt((vectors * vectors).sum(axis=-2, keepdims=True))
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1))


def principal_angles(first: Array, second: Array) -> Array:
    """In radians, smallest first; one for each dimension of the smaller span."""
    bases = (orthonormal(unit_columns(one)) for one in (first, second))
    small, large = sorted(bases, key=lambda basis: basis.shape[1])
    if not small.size:
        return np.empty(0)
    return subspace_angles(small, large)[::-1]


def trace_correlation(first: Array, second: Array) -> float:
    """The root mean squared cosine of the angles; a missing dimension counts as 90 degrees."""
    size = max(orthonormal(unit_columns(basis)).shape[1] for basis in (first, second))
    cosines = np.cos(principal_angles(first, second))
    return float(np.sqrt(cosines @ cosines / size)) if size else 1.0

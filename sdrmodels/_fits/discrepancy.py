"""Weighted low-rank approximation: min over B, C of vec(K - BC)' W vec(K - BC)."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.errors import warn
from .._core.matrix import Array
from .._core.subspace import complement, off

_MAX_STEPS = 2000
_CLOSE = 1e-3  # a step that gains under this share of the discrepancy is where Newton's works


@dataclass(frozen=True)
class Discrepancy:
    """`precision` is W, for the columns of `target` stacked."""

    target: Array
    precision: Array

    @cached_property
    def _pulled(self) -> Array:
        return self._weigh(self.target)

    def _weigh(self, matrix: Array) -> Array:
        return np.asarray(self.precision @ matrix.T.ravel()).reshape(matrix.T.shape).T

    def _value(self, fitted: Array) -> float:
        return float(np.vdot(self.target - fitted, self._weigh(self.target - fitted)))

    def _left(self, basis: Array) -> Array:
        """(I kron B') W."""
        p, c = self.target.shape
        return np.asarray(basis.T @ self.precision.reshape(c, p, -1)).reshape(-1, c * p)

    def _coordinates(self, basis: Array) -> tuple[Array, Array]:
        """The best C for this B, and the normal matrix for it."""
        p, c = self.target.shape
        normal = (self._left(basis).reshape(-1, p) @ basis).reshape(c * basis.shape[1], -1)
        solved = np.linalg.solve(normal, (self._pulled.T @ basis).ravel())
        return solved.reshape(c, -1).T, normal

    def _basis_normal(self, coordinates: Array) -> Array:
        """(C kron I) W (C' kron I)."""
        (p, c), d = self.target.shape, len(coordinates)
        half = (coordinates @ self.precision.reshape(c, -1)).reshape(d * p, c, p)
        return np.asarray(coordinates @ half).reshape(d * p, d * p)

    def restricted(self, space: Array) -> tuple[Discrepancy, float]:
        """The problem for a basis inside `space`, and the discrepancy that this costs."""
        if not space.size:
            return Discrepancy(self.target[:0], np.empty((0, 0))), self._value(0 * self.target)
        coordinates, normal = self._coordinates(space)
        return Discrepancy(coordinates, normal), self._value(space @ coordinates)

    def minimize(self, basis: Array) -> tuple[Array, float]:
        """Alternating least squares from `basis`, then Newton's steps once it is close."""
        d = basis.shape[1]
        if d == 0:
            return basis, self._value(0 * self.target)
        if d >= min(self.target.shape):
            return np.linalg.svd(self.target)[0][:, :d], 0.0
        coordinates, normal = self._coordinates(basis)
        value, gain = self._value(basis @ coordinates), np.inf
        for _ in range(_MAX_STEPS):
            close = gain < _CLOSE * value
            for candidate in self._steps(basis, coordinates, normal, close):
                new_basis = np.linalg.qr(candidate)[0]
                new_coordinates, new_normal = self._coordinates(new_basis)
                new_value = self._value(new_basis @ new_coordinates)
                if new_value <= value * (1 + 1e-12):
                    break
            moved = np.abs(off(basis, new_basis)).max()
            basis, coordinates, normal = new_basis, new_coordinates, new_normal
            value, gain = new_value, value - new_value
            if moved < 1e-10 or value < 1e-20:
                return basis, value
        warn(f"ire did not converge at dimension {d}; its last direction is poorly determined.")
        return basis, value

    def _steps(
        self, basis: Array, coordinates: Array, normal: Array, close: bool
    ) -> Iterator[Array]:
        """Next bases to try: Newton's if it is close, then the best for these coordinates."""
        curvature = self._basis_normal(coordinates)
        if close and (newton := self._newton(basis, coordinates, normal, curvature)) is not None:
            yield newton
        pull = (coordinates @ self._pulled.T).ravel()
        ridge = 1e-15 * curvature.trace() * np.eye(len(pull)) + 1e-300
        yield np.linalg.solve(curvature + ridge, pull).reshape(basis.T.shape).T

    def _newton(
        self, basis: Array, coordinates: Array, normal: Array, curvature: Array
    ) -> Array | None:
        """A step in B with C profiled out, or None where the problem is not convex."""
        (p, d), c = basis.shape, self.target.shape[1]
        pull = self._weigh(self.target - basis @ coordinates)
        mixed = coordinates @ self._left(basis).reshape(c * d, c, p)
        mixed -= np.einsum("kl,is->skli", np.eye(d), pull).reshape(mixed.shape)
        mixed = mixed.reshape(c * d, -1)
        free = np.kron(np.eye(d), complement(basis))
        hessian = free.T @ (curvature - mixed.T @ np.linalg.solve(normal, mixed)) @ free
        try:
            np.linalg.cholesky(hessian)
        except np.linalg.LinAlgError:
            return None
        step = free @ np.linalg.solve(hessian, free.T @ (coordinates @ pull.T).ravel())
        return np.asarray(basis + step.reshape(d, p).T)

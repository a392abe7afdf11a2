"""The index model and its score tests, slowly: every matrix is formed, and fitted by lstsq.

Rows carry the roots of their weights. Targets are stacked one under another in the tangent.
"""

import numpy as np
from scipy import linalg, stats
from textbook import residuals, robust_pvalue
from textbook_robust import kron


def rank_polynomials(y, degree):
    return np.polynomial.legendre.legvander((2 * stats.rankdata(y) - 1) / len(y) - 1, degree)[:, 1:]


def knot_count(n, d):
    return int(min(2 * (d + 1) * (1 + 0.65 * d * min(n, 20_000) ** 0.25), n / 5 + d, 150))


def damping(starts, z, power):
    radius = np.sqrt(np.max([((z @ start) ** 2).mean(axis=1) for start in starts], axis=0))
    return (1 + (radius / 2) ** 4) ** -power


def natural_spline(t, knots):
    """Its basis at t, and the matrix of its roughness."""
    affine = np.column_stack([np.ones(len(knots)), knots])
    natural = linalg.null_space(affine.T)

    def cubes(points):
        return np.linalg.norm(points[:, None] - knots, axis=2) ** 3 @ natural

    roughness = linalg.block_diag(np.zeros((affine.shape[1],) * 2), 12 * natural.T @ cubes(knots))
    return np.column_stack([np.ones(len(t)), t, cubes(t)]), roughness


def bounded(v):
    radius = np.linalg.norm(v, axis=1, keepdims=True) / (2 + np.sqrt(v.shape[1]))
    return v * np.tanh(radius) / radius


def features(u, t, crossed, squares):
    """u, and its products with the indices and with itself."""
    kinds = [kron(bounded(t), bounded(u))] if crossed else []
    if squares:
        first, second = np.triu_indices(u.shape[1])
        kinds.append(bounded(u)[:, first] * bounded(u)[:, second] * np.sqrt(1 + (first != second)))
    return np.hstack([u, *(one * (u.shape[1] / one.shape[1]) ** 0.25 for one in kinds)])


class Model:
    """E(f | z) = m(z @ basis), and with `linear` also a linear part. `knots` are by group."""

    def __init__(self, z, f, w, groups, basis, free, knots, linear=False):
        self.z, self.f, self.w, self.groups, self.knots = z, f, w, groups, knots
        self.basis, self.free, self.root = basis, free, np.sqrt(w)[:, None]
        t, (n, h) = z @ basis, f.shape
        self.spline, roughness = self._design(t)
        self.errors = self.off(f)
        by_target = []
        for target, error in zip((self.root * f).T, self.errors.T, strict=True):
            penalty = 40 * (error @ error) / (target @ target) * roughness
            smooth = np.linalg.solve(self.spline.T @ self.spline + penalty, self.spline.T @ target)
            rises = [
                self._design(t + e)[0] - self._design(t - e)[0] for e in 1e-4 * np.eye(t.shape[1])
            ]
            by_target.append(np.column_stack([one @ smooth for one in rises]) / 2e-4 / self.root)
        if linear:
            by_target = [
                np.hstack([one, np.tile(k, (n, 1))])
                for one, k in zip(by_target, np.eye(h), strict=True)
            ]
        self.gradient = by_target
        self.tangent = np.vstack([kron(one, self.off(z @ free)) for one in by_target])
        self.inverse = np.linalg.inv(self.tangent.T @ self.tangent)
        self.step = self.inverse @ self.tangent.T @ self.errors.T.ravel()

    def _design(self, t):
        bases, roughness = zip(*(natural_spline(t, own) for own in self.knots), strict=True)
        within = [one * (self.groups == k)[:, None] for k, one in enumerate(bases)]
        return self.root * np.hstack(within), linalg.block_diag(*roughness)

    def off(self, values):
        return (
            self.root * values - self.spline @ np.linalg.lstsq(self.spline, self.root * values)[0]
        )

    def by_group(self, values):
        return kron(np.eye(len(self.knots))[self.groups], values)

    def stepped(self, most):
        """After Gauss-Newton steps, each of which must gain half a residual variance."""
        error, d = np.square(self.errors).sum(), self.basis.shape[1]
        noise, information = error / self.f.size, self.tangent.T @ self.tangent
        pull = self.tangent.T @ self.errors.T.ravel()
        step = np.linalg.solve(information + noise / 0.3**2 * np.eye(len(pull)), pull)
        if not most or step @ pull <= 0.5 * noise:
            return self
        space = np.hstack([self.basis, self.free])
        for length in (1, 0.4, 0.1):
            basis = linalg.polar(self.basis + length * self.free @ step.reshape(d, -1).T)[0]
            free = space @ linalg.null_space(basis.T @ space)
            trial = Model(self.z, self.f, self.w, self.groups, basis, free, self.knots)
            if np.square(trial.errors).sum() < error:
                return trial.stepped(most - 1)
        return self

    def pvalue(self, raw, power, say=1, effect=1, dropped=None):
        """That the residuals are uncorrelated with the features `raw`, in every group.

        With `dropped`, the indices' part along those directions is first put back, linearly.
        """
        (n, h), say = self.f.shape, np.ones(self.f.shape[1]) * say
        u = np.kron(np.diag(say), self.by_group(self.off(raw)))
        errors = self.errors.T.ravel() - self.tangent @ self.step
        block, sensitivity = u.T @ errors, u.T @ self.tangent
        if dropped is not None:
            plain = np.kron(np.diag(say), self.by_group(self.root * raw))
            part = self.root * self.z @ dropped @ dropped.T
            moved, lost = (
                plain.T @ np.vstack([kron(one, part @ along) for one in self.gradient])
                for along in (self.free, self.basis)
            )
            block += lost @ np.eye(self.basis.shape[1]).ravel() + moved @ self.step
            sensitivity -= moved
        on_tangent = np.diag(self.tangent @ self.inverse @ self.tangent.T)
        on_spline = np.tile(np.diag(self.spline @ np.linalg.pinv(self.spline)), h)
        leverage = np.minimum(on_spline + on_tangent, 0.9)
        kept = (1 - leverage) * (1 - np.minimum(on_tangent, 0.9)) ** power
        kept *= 1 - leverage * np.maximum(1 - effect / np.tile(self.w, h), 0)
        each = (errors / np.sqrt(kept))[:, None] * (u - self.tangent @ self.inverse @ sensitivity.T)
        return robust_pvalue(block @ block / n, each.reshape(h, n, -1).sum(axis=0))

    def curve_pvalue(self, column):
        """That hinges at the column's quartiles have no part in the indices."""
        knots = np.quantile(np.sort(column)[1:-1], [0.25, 0.5, 0.75], method="midpoint")
        hinges = residuals(np.maximum(column[:, None] - knots, 0), self.z)
        pull = sum(
            one * error[:, None] for one, error in zip(self.gradient, self.errors.T, strict=True)
        )
        g = kron(self.off(linalg.orth(hinges)), pull) * np.sqrt(len(column))
        return robust_pvalue(np.square(g.sum(axis=0)).sum() / len(g), g)

"""The censored estimator and its tests, one risk set at a time, with its own constants."""

import numpy as np
from scipy.linalg import null_space, sqrtm
from scipy.optimize import minimize
from scipy.stats import chi2


def risk_sets(z, time, event, w, b):
    """For each event time: the time, d_j, a_j, c_j, and the covariance of z in the risk set."""
    for t in np.unique(time[event]):
        mass = w * np.exp(z @ b) * (time >= t)
        d, c = w[event & (time == t)].sum(), mass @ z / mass.sum()
        yield t, d, d / mass.sum(), c, (z - c).T * mass @ (z - c) / mass.sum()


def anchor(z, time, event, w):
    def loss(b):
        sets = list(risk_sets(z, time, event, w, b))
        value = (w * event) @ z @ b + sum(d * np.log(a / d) for _, d, a, *_ in sets)
        score = (w * event) @ z - sum(d * c for _, d, _, c, _ in sets)
        return 0.0005 * (w @ event) * b @ b - value, 0.001 * (w @ event) * b - score

    return minimize(loss, np.zeros(z.shape[1]), jac=True, options={"gtol": 1e-9}).x


class Hazards:
    def __init__(self, x, time, event, edges, w=None, without=()):
        """The anchor is fitted `without` some columns."""
        n, p = x.shape
        w = np.ones(n) if w is None else w / w.mean()
        x, D, h = x - w @ x / n, w @ event, len(edges) + 1
        first = np.linalg.inv(sqrtm(x.T * w @ x / n))
        free = null_space(first[list(without)]) if len(without) else np.eye(p)
        b = free @ anchor(x @ first @ free, time, event, w) if free.size else np.zeros(p)
        J = sum(d * V for _, d, _, _, V in risk_sets(x @ first, time, event, w, b))
        second = np.linalg.inv(sqrtm(J / D + 0.001 * np.eye(p)))
        self.back, b = first @ second, np.linalg.solve(second, b)
        z, r = x @ self.back, np.exp(x @ self.back @ b)
        Ds, centre, V = np.zeros(h), np.zeros((h, p)), np.zeros((h, p, p))
        E, m = np.zeros((h, n)), np.zeros((h, n, p))
        for t, d, a, c, covariance in risk_sets(z, time, event, w, b):
            s, expected = np.sum(t > np.asarray(edges)), r * a * (time >= t)
            Ds[s], centre[s], V[s] = Ds[s] + d, centre[s] + d * c, V[s] + d * covariance
            E[s] += expected
            m[s] += ((event & (time == t)) - expected)[:, None] * (z - c)
        leverage = sum(E[s] * np.square(z - centre[s] / Ds[s]).sum(axis=1) for s in range(h))
        self.factor = n * w / (1 - np.minimum(w * leverage / D, 0.8))
        columns, influence = [], []
        for s in range(h):
            values, vectors = np.linalg.eigh(V[s])
            inverse = vectors / np.maximum(values, Ds[s] / 2) @ vectors.T
            columns.append(np.sqrt(Ds[s] / D) * (b + inverse @ (w @ m[s])))
            rest = m.sum(axis=0) @ (np.eye(p) - inverse @ V[s]).T / D
            influence.append(np.sqrt(Ds[s] / D) * (m[s] @ inverse + rest))
        self.K, self.influence = np.array(columns).T, np.stack(influence, axis=2)
        self.left, values, self.right = np.linalg.svd(self.K)
        self.eigenvalues, self.b, self.Ds, self.V, self.m, self.w = values**2, b, Ds, V, m, w

    def directions(self, d):
        found = self.back @ (self.left[:, :d] * -np.sign(self.b @ self.left[:, :d]))
        return found / np.linalg.norm(found, axis=0)

    def dimension(self, null):
        G, P = self.left[:, null:], self.right[null:].T
        return self._pvalue(G.T @ self.K @ P, G.T @ self.influence @ P)

    def coordinates(self, columns, d=None):
        """By each slice's efficient score, without the slight ridge that the package has there."""
        A = np.linalg.qr(self.back[columns].T)[0]
        N, block, influence = null_space(A.T), [], []
        for Ds, V, m in zip(self.Ds, self.V, self.m, strict=True):
            efficient = A.T - A.T @ V @ N @ np.linalg.solve(N.T @ V @ N, N.T)
            values, vectors = np.linalg.eigh(efficient @ V @ A)
            inverse = vectors / np.maximum(values, Ds / 2) @ vectors.T
            to_slope = np.sqrt(Ds / self.Ds.sum()) * inverse @ efficient
            block.append(to_slope @ (self.w @ m + V @ self.b))
            influence.append(m @ to_slope.T)
        Q = np.eye(len(self.Ds)) if d is None else self.right[:d].T
        return self._pvalue(np.array(block).T @ Q, np.stack(influence, axis=2) @ Q)

    def _pvalue(self, block, influence):
        g = influence.reshape(len(influence), -1) * self.factor[:, None]
        gram = g @ g.T / len(g)
        off = gram - np.diag(gram.diagonal())
        s1, s2, s3 = gram.trace(), np.trace(off @ off), np.trace(off @ off @ off)
        nu = s2**3 / s3**2
        return chi2.sf(nu + (len(g) * np.sum(block**2) - s1) * s2 / s3, nu)


def concordance(time, event, predicted, w):
    first = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    pairs = first * np.outer(w, w)
    return np.sum(pairs * (1 + np.sign(predicted - predicted[:, None])) / 2) / pairs.sum()


def brier(time, event, curves, times):
    """An event comes before a censoring at the same time."""

    def uncensored(past):
        ends = np.unique(time[~event & past])
        leaving = [(~event & (time == t)).sum() for t in ends]
        return np.prod([1 - k / (k + (time > t).sum()) for k, t in zip(leaving, ends, strict=True)])

    of_events = np.array([e and 1 / uncensored(time < t) for t, e in zip(time, event, strict=True)])
    scores = [
        np.where(time > t, (1 - S) ** 2 / uncensored(time <= t), S**2 * of_events)
        for t, S in zip(times, curves.T, strict=True)
    ]
    return np.mean(scores)

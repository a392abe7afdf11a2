"""Slow versions of the estimators and tests, written straight from their definitions."""

import numpy as np
from scipy import linalg, stats


def whitened(x):
    root = np.linalg.inv(linalg.sqrtm(np.cov(x.T, bias=True)))
    return (x - x.mean(axis=0)) @ root, root


def standardized(values):
    return (values - values.mean()) / values.std()


def slices(y, count):
    """For a response without ties."""
    labels = np.empty(len(y), int)
    for k, rows in enumerate(np.array_split(np.argsort(y), count)):
        labels[rows] = k
    return labels


def indicators(labels):
    member = np.eye(labels.max() + 1)[labels]
    return (member - member.mean(axis=0)) / np.sqrt(member.mean(axis=0))


def eigen(kernel, root):
    values, vectors = np.linalg.eigh(kernel)
    directions = root @ vectors[:, ::-1]
    return values[::-1], directions / np.linalg.norm(directions, axis=0)


def directional(z, labels):
    """From its definition: pairs of slices."""
    kernel, p = 0, z.shape[1]
    for a in (z[labels == s] for s in set(labels)):
        for b in (z[labels == s] for s in set(labels)):
            differences = (a[:, None] - b).reshape(-1, p)
            excess = 2 * np.eye(p) - differences.T @ differences / len(differences)
            kernel += len(differences) / len(z) ** 2 * excess @ excess
    return kernel


def cume(z, y):
    means = np.array([z[y <= t].sum(axis=0) / len(z) for t in y])
    return means.T @ means / len(z)


def powers(y, count):
    return [standardized(standardized(y) ** j) for j in range(1, count + 1)]


def hessian(z, t):
    return sum(weight * np.outer(row, row) for weight, row in zip(t, z, strict=True)) / len(z)


def covk(z, y, count):
    return sum(np.outer(b, b) for b in (z.T @ t / len(z) for t in powers(y, count)))


def phdk(z, y, count):
    return sum(h @ h for h in (hessian(z, t) for t in powers(y, count)))


def iht(z, y, count, residual):
    kernel = 0
    for t in powers(y, count):
        b = z.T @ t / len(z)
        h = hessian(z, t - z @ b if residual else t)
        h /= max(1, np.linalg.norm(h, 2))
        for power in range(z.shape[1]):
            vector = np.linalg.matrix_power(h, power) @ b
            kernel += np.outer(vector, vector)
    return kernel


def partial_sir(x, y, groups, count):
    """Eigenvalues and directions from Sigma_w^-1 (mean_ws - mean_w), in the pooled metric."""
    kernel = pooled = 0
    for rows in (groups == group for group in np.unique(groups)):
        own, labels = np.cov(x[rows].T, bias=True), slices(y[rows], count)
        pooled += rows.mean() * own
        for s in range(count):
            vector = np.linalg.solve(own, x[rows][labels == s].mean(axis=0) - x[rows].mean(axis=0))
            kernel += (labels == s).sum() / len(x) * np.outer(vector, vector)
    root = linalg.sqrtm(pooled)
    return eigen(root @ kernel @ root, np.linalg.inv(root))


def robust_pvalue(statistic, g):
    gram = g @ g.T / len(g)
    s1 = np.trace(gram)
    np.fill_diagonal(gram, 0)
    s2, s3 = np.trace(gram @ gram), np.trace(gram @ gram @ gram)
    s3 = max(s3, 0.001 * s2**1.5)
    nu = s2**3 / s3**2
    return stats.chi2.sf(max(0, nu + (statistic - s1) * s2 / s3), nu)


def _leverage_factor(regressors):
    design = np.column_stack([np.ones(len(regressors)), regressors])
    leverage = np.diag(design @ np.linalg.pinv(design))
    return (np.sqrt(1 - leverage.mean()) / (1 - leverage))[:, None]


def _kronecker(a, b):
    return np.array([np.kron(one, other) for one, other in zip(a, b, strict=True)])


def sir_dimension_test(x, labels, m):
    z, e = whitened(x)[0], indicators(labels)
    left, values, right = np.linalg.svd(z.T @ e / len(z))
    statistic = len(z) * (values[m:] ** 2).sum()
    g = _kronecker(e @ right[m:].T, z @ left[:, m:]) * _leverage_factor(z @ left[:, :m])
    return statistic, robust_pvalue(statistic, g)


def residuals(values, regressors):
    design = np.column_stack([np.ones(len(values)), regressors])
    return values - design @ np.linalg.lstsq(design, values)[0]


def sir_coordinate_test(x, labels, columns):
    kept, e = np.delete(x, columns, axis=1), indicators(labels)
    u = np.linalg.qr(residuals(x[:, columns], kept))[0] * np.sqrt(len(x))
    statistic = np.square(u.T @ e).sum() / len(x)
    return statistic, robust_pvalue(
        statistic, _kronecker(residuals(e, kept), u) * _leverage_factor(kept)
    )


def components(method, x, y, count, scale=False, weights=None):
    """Intercepts and slopes, by deflating the data (NIPALS) or by their SVD."""
    y = y.reshape(len(y), -1)
    w = np.ones(len(x)) if weights is None else weights
    x_mean, y_mean = np.average(x, 0, w), np.average(y, 0, w)
    spread = np.sqrt(np.average((x - x_mean) ** 2, 0, w)) if scale else np.ones(x.shape[1])
    spread[spread < 1e-12] = np.inf
    a, b = (x - x_mean) / spread * np.sqrt(w)[:, None], (y - y_mean) * np.sqrt(w)[:, None]
    if method == "pcr":
        basis = np.linalg.svd(a, full_matrices=False)[2][:count].T
    else:
        rest, basis = a.copy(), np.empty((x.shape[1], count))
        scaled = b / np.linalg.norm(b, axis=0) if scale else b
        for k in range(count):
            basis[:, k] = np.linalg.svd(rest.T @ scaled, full_matrices=False)[0][:, 0]
            score = rest @ basis[:, k]
            rest -= np.outer(score, score @ rest) / (score @ score)
    slopes = basis @ np.linalg.lstsq(a @ basis, b)[0] / spread[:, None]
    return np.vstack([y_mean - x_mean @ slopes, slopes])

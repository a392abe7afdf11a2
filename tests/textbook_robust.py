"""Slow, dense versions of the robust tests, written from their formulas. Each gives (df, p-value).

A test has a block B that is 0 under the null, and a score g_i for each row, whose weighted mean is
about B. The statistic n |B|^2 is referred to a weighted sum of chi-squares, whose cumulants come
from the n-by-n matrix of the scores' inner products. The weights w have mean 1, and the targets t
are centred functions of the response.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, optimize, stats


class Form(NamedTuple):
    """A statistic with the law sum(l chi2_1), and the sums of l, l^2 and l^3."""

    statistic: float
    s1: float
    s2: float
    s3: float

    @classmethod
    def of(cls, block, scores, w):
        gram = np.outer(w, w) * (scores @ scores.T) / len(w)
        pairs = gram - np.diag(np.diag(gram))
        s2, s3 = np.sum(pairs**2), np.sum(pairs @ pairs * pairs)
        return cls(len(w) * np.sum(block**2), np.trace(gram), s2, s3)

    def times(self, c):
        return Form(c * self.statistic, c * self.s1, c**2 * self.s2, c**3 * self.s3)

    @property
    def pvalue(self):
        s3 = max(self.s3, 0.001 * self.s2**1.5)
        nu = self.s2**3 / s3**2
        return stats.chi2.sf(nu + (self.statistic - self.s1) * self.s2 / s3, nu)


def independent_sum(forms):
    return Form(*np.sum(list(forms), axis=0))


# Weighted moments and regressions.


def mean_product(a, b, w):
    return a.T @ (w[:, None] * b) / w.sum()


def centered(a, w):
    return a - w @ a / w.sum()


def covariance(x, w):
    return mean_product(centered(x, w), centered(x, w), w)


def inverse_root(matrix):
    values, vectors = np.linalg.eigh(matrix)
    return vectors / np.sqrt(values) @ vectors.T


def whitened(x, w):
    """z, and the symmetric matrix that takes a direction in z to one in x."""
    root = inverse_root(covariance(x, w))
    return centered(x, w) @ root, root


def with_one(*columns):
    return np.column_stack([np.ones(len(columns[0])), *columns])


def slopes(values, design, w):
    return np.linalg.lstsq(np.sqrt(w)[:, None] * design, np.sqrt(w)[:, None] * values)[0]


def residuals(values, design, w):
    return values - design @ slopes(values, design, w)


def restoring(design, w, power=1.0, fitted=None):
    """(1 - h_i)^-power, scaled to be sqrt(n / (n - k)) at the mean leverage k / n."""
    rooted = np.sqrt(w)[:, None] * design
    leverage = np.minimum(np.diag(rooted @ np.linalg.pinv(rooted)), 0.8)
    mean = min((fitted or design.shape[1]) / len(w), 0.8)
    return ((1 - mean) ** (power - 0.5) / (1 - leverage) ** power)[:, None]


def kron(a, b):
    """Row by row."""
    return np.einsum("ia,ib->iab", a, b).reshape(len(a), -1)


def radius(z):
    return np.sum(z**2, axis=1, keepdims=True)


def left_vectors(matrix):
    return np.linalg.svd(matrix)[0]


def perpendicular(basis):
    return left_vectors(basis)[:, basis.shape[1] :]


def partial_form(targets, features, design, w, power=1.0):
    """That the targets and the features are uncorrelated, given the design."""
    products = kron(residuals(targets, design, w), residuals(features, design, w))
    return Form.of(w @ products / len(w), products * restoring(design, w, power), w)


# Targets.


def slice_targets(labels, w):
    """Uncorrelated contrasts of the slices, with variance 1."""
    return whitened(1.0 * (labels[:, None] == np.unique(labels)[1:]), w)[0]


def cumulative_targets(labels, w):
    """The first ten principal components of the indicators of y <= t, for t drawn as y is."""
    below = centered(1.0 * (labels[:, None] <= labels), w) * np.sqrt(w / len(w))
    return below @ left_vectors(covariance(below, w))[:, : min(10, labels.max())]


def power_targets(y, count, w):
    def standardized(values):
        return whitened(values[:, None], w)[0][:, 0]

    return np.column_stack([standardized(standardized(y) ** j) for j in range(1, count + 1)])


# The rank of cov(z, t): sir and cume, and dimension 0 for covk and iht.


def rank_form(z, t, w, m, power=1.5):
    """B = U'KV, for the singular vectors of K = cov(z, t) beyond the m-th."""
    left, _, right = np.linalg.svd(mean_product(z, t, w))
    products = kron(t @ right[m:].T, z @ left[:, m:])
    scores = products * restoring(with_one(z @ left[:, :m]), w, power)
    return Form.of(w @ products / len(w), scores, w)


def rank_test(x, t, w, m, power=1.5):
    return (x.shape[1] - m) * (t.shape[1] - m), rank_form(whitened(x, w)[0], t, w, m, power).pvalue


# Coordinates.


def added(x, columns, w):
    """u: the tested columns' whitened residuals on the kept ones. And the kept ones, whitened."""
    kept = whitened(np.delete(x, columns, axis=1), w)[0]
    return whitened(residuals(x[:, columns], with_one(kept), w), w)[0], kept


def response_mix(z, t, indices, w, curved=False, indices_lean=False):
    """The d mixes of the targets that define the indices, and the factors for their scores.

    If `curved`, each target is followed by its residual's products with the indices. The result is
    None if the last mix is not half as strong again as noise alone could make it.
    """
    (n, p), d = z.shape, indices.shape[1]
    if curved:
        errors = residuals(t, z, w)
        t = np.hstack([np.hstack([t[:, [j]], errors[:, [j]] * indices]) for j in range(t.shape[1])])
    left, strength, _ = np.linalg.svd(mean_product(t, indices, w))
    variance = mean_product(t, t, w**2) * np.mean(w**2)
    rest = np.linalg.eigvalsh(left[:, d - 1 :].T @ variance @ left[:, d - 1 :])
    edge = (np.sqrt(rest.sum()) + np.sqrt(rest.max() * (p - d + 1))) ** 2
    if t.shape[1] > d and n * strength[-1] ** 2 < 1.5 * edge:
        return None
    mix, noise = left[:, :d], np.trace(left[:, d:].T @ variance @ left[:, d:]) / n
    if indices_lean:
        noise += (p - d) / n * np.sum(np.delete(mix, np.s_[:: d + 1], axis=0) ** 2, axis=0)
    return mix, 1 / (1 - np.minimum(noise / strength**2, 0.5))


def linear_coordinate_form(x, t, w, columns, directions=None):
    """B = cov(t, u), or given some directions that of the mixes of t that define them."""
    z, (u, kept), inflation = whitened(x, w)[0], added(x, columns, w), np.ones(t.shape[1])
    if directions is not None and (found := response_mix(z, t, whitened(x @ directions, w)[0], w)):
        t, inflation = t @ found[0], found[1]
    errors = residuals(t, with_one(kept), w)
    scores = kron(errors * inflation, u) * restoring(with_one(kept), w)
    return t.shape[1] * len(columns), Form.of(mean_product(t, u, w), scores, w)


def linear_coordinate_test(x, t, w, columns, dimension=None):
    z, root = whitened(x, w)
    directions = dimension and root @ left_vectors(mean_product(z, t, w))[:, :dimension]
    df, form = linear_coordinate_form(x, t, w, columns, directions)
    return df, form.pvalue


def curved_coordinate_form(t, u, kept, w, along, squares=0.0, mixing=None):
    """The features are u, its products with `along`, and `squares` times uu'.

    They and the targets are taken given the kept predictors and their squared radius.
    """
    n, design = len(w), with_one(kept, radius(kept))
    features = np.hstack([u, kron(along, u), squares * kron(u, u)])
    errors, rest = residuals(t, design, w), residuals(features, design, w)
    block, scores = mean_product(errors, rest, w), np.einsum("ia,ib->iab", errors, rest)
    # u is a fitted residual: a row moves it by a function of the kept predictors, and so moves its
    # products with `along`.
    r, stop = u.shape[1], u.shape[1] * (1 + along.shape[1])
    for j, error in enumerate(residuals(t, with_one(kept, u), w).T):
        scores[:, j, r:stop] -= kron(kept @ mean_product(kept, error[:, None] * along, w), u)
    block, scores = block[:, : None if squares else stop], scores[:, :, : None if squares else stop]
    if mixing:
        mix, inflation = mixing
        block, scores = mix.T @ block.reshape(-1, r), (mix * inflation).T @ scores.reshape(n, -1, r)
    factor = restoring(design, w, 1.0 if squares else 1.3, fitted=1 + kept.shape[1])
    return Form.of(block, scores.reshape(n, -1) * factor, w)


# Far rows.


def without_far_rows(x, w):
    """Weights that fall as |z|^-4 beyond |z|^2 = p + sqrt(np) / 2. A light row reaches less far."""
    (n, p), reach = x.shape, radius(whitened(x, w)[0])[:, 0] * np.minimum(w, 1)
    lowered = w * np.minimum((p + np.sqrt(n * p) / 2) / reach, 1) ** 2
    return lowered / lowered.mean()


def ranked_directions(x, w, lowered, kernel):
    """A basis of the refit's z, ranked by the kernel's size as a covariance with the first z."""
    change = np.linalg.solve(whitened(x, lowered)[1], whitened(x, w)[1]).T
    return np.linalg.qr(np.linalg.solve(change, left_vectors(change @ kernel)))[0]


def in_first_fit(x, w, lowered, basis):
    """The same nested subspaces, by an orthonormal basis of the first fit's z."""
    return np.linalg.qr(np.linalg.solve(whitened(x, w)[1], whitened(x, lowered)[1] @ basis))[0]


# The jackknife: covk and iht.


def jackknife_form(kernel, without, w, m, fits):
    """`without` has the kernel with each row left out. The scores are deflated pseudo-values.

    This is for leverages up to 0.9, beyond which the package caps a row's influence.
    """
    (n, p), (left, _, right) = (len(w), len(kernel)), np.linalg.svd(kernel)

    def block(matrix):
        """What the best approximation of rank m leaves, along the whole sample's vectors."""
        a, values, b = np.linalg.svd(matrix, full_matrices=False)
        return (left[:, m:].T @ (a[:, m:] * values[m:]) @ b[m:] @ right[m:].T).ravel()

    whole = block(kernel)
    changes = whole - np.array([block(one) for one in without])
    scores = whole + max((1 - p / n) ** (fits / 2), 0.6) * (n / w - 1)[:, None] * changes
    return Form.of(whole, scores, w)


def leaving_out(w):
    return w * (1 - np.eye(len(w)))


def covk_test(x, y, w, count, m):
    """A row's influence is taken halfway between that in the fit and that under the null."""
    z, t = whitened(x, w)[0], power_targets(y, count, w)
    if m == 0:
        return rank_test(x, t, w, 0)
    kernel, without = slopes(t, z, w), []
    tested = residuals(kernel, left_vectors(kernel)[:, :m], np.ones(len(kernel)))
    for row, weight, others in zip(z, w, leaving_out(w), strict=True):
        # The null's residual has row @ tested more than the fit's. Leverage at most doubles that.
        odds = weight / others.sum()
        excess = odds * (np.outer(row, row) @ tested / max(1 - odds * row @ row, 0.5) - tested)
        without.append(slopes(t, with_one(z), others)[1:] - excess / 2)
    return (x.shape[1] - m) * (count - m), jackknife_form(kernel, without, w, m, fits=0.5).pvalue


def sequence(z, target, w, depth, residual, norm=None, near=None):
    """b, Hb, H^2 b, ... by regressions on z, and the norm that divides H.

    Given a sequence that is `near`, drop the term that is a product of two differences from it.
    """
    own, target = centered(z, w), centered(target, w)
    vectors = [slopes(target[:, None], own, w)[:, 0]]
    hessian = slopes((target - residual * own @ vectors[0])[:, None] * own, own, w)
    norm = norm or max(1, np.linalg.norm(hessian, 2))
    for k in range(depth - 1):
        following = hessian @ vectors[k]
        if near is not None:
            product = (z @ (near[:, 0] - vectors[0])) * (z @ (near[:, k] - vectors[k]))
            following += np.linalg.solve(covariance(z, w), (w * product) @ z / w.sum())
        vectors.append(following / norm)
    return np.column_stack(vectors), norm


def iht_test(x, y, w, count, residual, m, exact=True):
    """The rank of the first m + 1 vectors of each sequence, by refitting without each row."""
    if m == 0:
        return rank_test(x, power_targets(y, count, w), w, 0)
    w = without_far_rows(x, w)
    z, kernel, without = whitened(x, w)[0], [], []
    for target in power_targets(y, count, w).T:
        vectors, norm = sequence(z, target, w, m + 1, residual)
        options = m + 1, residual, norm, None if exact else vectors
        kernel.append(vectors)
        without.append([sequence(z, target, others, *options)[0] for others in leaving_out(w)])
    fits = m * (1.7 if residual and count == 1 else 0.9)
    form = jackknife_form(np.hstack(kernel), np.concatenate(without, axis=2), w, m, fits)
    return (x.shape[1] - m) * (count * (m + 1) - m), form.pvalue


def iht_coordinate_test(x, y, w, count, residual, columns, dimension=None):
    """u and its products with the kept predictors' part of the first three indices, or of d."""
    w = without_far_rows(x, w)
    z, t, (u, kept) = whitened(x, w)[0], power_targets(y, count, w), added(x, columns, w)
    kernel = np.hstack([sequence(z, target, w, x.shape[1], residual)[0] for target in t.T])
    left, values, _ = np.linalg.svd(kernel)
    indices = z @ left[:, :3] * values[:3] / max(1, np.linalg.norm(values[:3]))
    mixing = dimension and response_mix(z, t, z @ left[:, :dimension], w, curved=True)
    if mixing:
        indices = z @ left[:, :dimension]
    form = curved_coordinate_form(t, u, kept, w, residuals(indices, u, w), mixing=mixing)
    return len(columns) * (dimension if mixing else count * (1 + indices.shape[1])), form.pvalue


# Principal Hessian directions.


def hessians(z, t, w):
    return np.hstack([mean_product(z * target[:, None], z, w) for target in t.T])


def phd_kernel(z, t, w, residual):
    return hessians(z, residuals(t, z, w) if residual else t, w)


def quadratic_design(active, inactive):
    """A quadratic in z without the inactive directions' squares, and the rows' damping."""
    m = active.shape[1]
    squares = [active[:, j] * active[:, k] for j in range(m) for k in range(j + 1)]
    design = with_one(active, inactive, kron(active, inactive), *squares)
    return design, 1 / np.sqrt(1 + radius(active) / max(m, 1))


def gauss_newton_step(z, t, w, basis, m):
    """Turn the basis to the leading vectors of the fitted Hessians' active columns."""
    p, (design, damping) = len(basis), quadratic_design(z @ basis[:, :m], z @ basis[:, m:])
    columns = []
    for fitted in slopes(t * damping, design * damping, w)[1 + p :].T:
        crossed, lower = fitted[: m * (p - m)].reshape(m, -1), np.zeros((m, m))
        lower[np.tril_indices(m)] = fitted[m * (p - m) :]
        columns.append(np.vstack([lower + lower.T, crossed.T]))
    return basis @ left_vectors(np.hstack(columns))


def phd_test(x, y, w, count, residual, m):
    """B = cov(t, the inactive directions' products), given the rest of a quadratic."""
    (n, p), lowered = x.shape, without_far_rows(x, w)
    z, t = whitened(x, w)[0], power_targets(y, count, w)
    near_z, near_t = whitened(x, lowered)[0], power_targets(y, count, lowered)
    kernel, df = phd_kernel(near_z, near_t, lowered, residual), count * (p - m) * (p - m + 1) // 2
    if m and quadratic_design(z[:, :m], z[:, m:])[0].shape[1] > 0.8 * n:
        return df, 1.0

    def pvalue_from(basis):
        for _ in range(3 if m else 0):
            basis = gauss_newton_step(near_z, near_t, lowered, basis, m)
        active, inactive = np.hsplit(z @ in_first_fit(x, w, lowered, basis), [m])
        design, damping = quadratic_design(active, inactive)
        variables = (damping * one for one in (t, kron(inactive, inactive), design))
        return partial_form(*variables, w, 0.6 if m and count > 1 else 0.5).pvalue

    pvalue = pvalue_from(ranked_directions(x, w, lowered, kernel))
    if m and count > 1 and pvalue < 0.2:
        pvalue = max(pvalue, pvalue_from(left_vectors(kernel[:, :p])))
    return df, pvalue


def given_curved_directions(z, t, u, kept, w, basis):
    """For phd and save: u and its products with the indices, mixed as the indices' own are."""
    mixing = response_mix(z, t, z @ basis, w, curved=True, indices_lean=True)
    return mixing and (
        basis.shape[1] * u.shape[1],
        curved_coordinate_form(t, u, kept, w, z @ basis, mixing=mixing).pvalue,
    )


def phd_coordinate_test(x, y, w, count, residual, columns, dimension=None):
    """u, and with less weight its products with itself and with every kept predictor."""
    first, w, p, r = w, without_far_rows(x, w), x.shape[1], len(columns)
    z, t, (u, kept) = whitened(x, w)[0], power_targets(y, count, w), added(x, columns, w)
    basis = ranked_directions(x, first, w, phd_kernel(z, t, w, residual))
    if dimension and (found := given_curved_directions(z, t, u, kept, w, basis[:, :dimension])):
        return found
    form = curved_coordinate_form(t, u, kept, w, kept / p**0.25, np.sqrt(0.5) / p**0.25)
    return count * (r + r * (p - r) + r * (r + 1) // 2), form.pvalue


# SAVE and directional regression, for slices that stay the same when far rows are weighed down.


def second_moment_kernel(z, labels, w):
    """The root of directional regression's matrix plus four times SIR's."""
    cross, p = mean_product(z, slice_targets(labels, w), w), z.shape[1]
    sir = cross @ cross.T
    matrix = 2 * sir @ sir + 2 * np.trace(sir) * sir + 4 * sir
    for rows in (labels == s for s in np.unique(labels)):
        excess = mean_product(z[rows], z[rows], w[rows]) - np.eye(p)
        matrix += 2 * w[rows].sum() / w.sum() * excess @ excess
    return np.linalg.cholesky(matrix)


def with_curvature(t, active, w):
    """Add the m mixes of the targets' products with the indices that covary most with those."""
    products = kron(t, active)
    mix = left_vectors(mean_product(products, active, w))[:, : active.shape[1]]
    return centered(np.hstack([t, products @ mix]), w)


def save_test(x, labels, w, m):
    """The sum of three parts: the inactive directions' means, spread and shape by slice."""
    n, lowered, q = len(x), without_far_rows(x, w), x.shape[1] - m
    z, t = whitened(x, w)[0], slice_targets(labels, w)
    kernel = second_moment_kernel(whitened(x, lowered)[0], labels, lowered)
    basis, targets = in_first_fit(x, w, lowered, ranked_directions(x, w, lowered, kernel)), t
    for _ in range(2 if m else 0):
        targets = with_curvature(t, z @ basis[:, :m], w)
        basis = left_vectors(mean_product(z, targets, w))
    active, inactive = np.hsplit(z @ basis, [m])
    weight = np.sqrt((q + 1) / 2)
    means = rank_form(z, targets, w, m).times(weight)
    design = with_one(radius(active)) if m else np.ones((n, 1))
    spread = partial_form(t, radius(inactive) / np.sqrt(2 * q), design, w)
    shapes = kron(t, kron(inactive, inactive) - radius(inactive) / q * np.eye(q).ravel())
    shape = Form.of(w @ shapes / n, shapes * np.sqrt(n / (n - m - 1)), w).times(0.5)
    seconds = independent_sum([spread, shape])
    # The means and the second moments covary through the third moments, taken over pairs of rows.
    cubes = np.outer(w, w) ** 2 * (inactive @ inactive.T) ** 3
    overlap = weight * t.shape[1] * max(cubes.sum() - np.trace(cubes), 0) / 2 / n**2
    typical = means.s2 / means.s1 + seconds.s2 / seconds.s1
    total = independent_sum([means, seconds, Form(0, 0, 2 * overlap, 3 * overlap * typical)])
    return t.shape[1] * q * (q + 3) // 2, total.pvalue


def save_coordinate_test(x, labels, w, columns, dimension=None):
    """u and uu'."""
    first, w, r = w, without_far_rows(x, w), len(columns)
    z, t, (u, kept) = whitened(x, w)[0], slice_targets(labels, w), added(x, columns, w)
    basis = ranked_directions(x, first, w, second_moment_kernel(z, labels, w))
    if dimension and (found := given_curved_directions(z, t, u, kept, w, basis[:, :dimension])):
        return found
    form = curved_coordinate_form(t, u, kept, w, kept[:, :0], np.sqrt(0.5))
    return t.shape[1] * (r + r * (r + 1) // 2), form.pvalue


# SIR with groups, and its joint test.


def each_group(groups, w):
    """Each group's rows, their weights with mean 1, and the group's share of the weight."""
    for rows in (groups == group for group in np.unique(groups)):
        yield rows, w[rows] / w[rows].mean(), w[rows].sum() / w.sum()


def pooled(x, labels, groups, w):
    """x about its groups' means, and each group's slice contrasts, which are 0 in the others."""
    within, targets = x.copy(), []
    for rows, own, share in each_group(groups, w):
        within[rows], t = centered(x[rows], own), slice_targets(labels[rows], own)
        targets.append(np.zeros((len(x), t.shape[1])))
        targets[-1][rows] = t / np.sqrt(share)
    return within, np.hstack(targets)


def pooled_coordinate_test(x, labels, groups, w, columns):
    within, t = pooled(x, labels, groups, w)
    u, kept = added(within, columns, w)
    factor = restoring(with_one(kept), w, fitted=kept.shape[1] + len(np.unique(groups)))
    scores = kron(residuals(t, kept, w), u) * factor
    return t.shape[1] * len(columns), Form.of(mean_product(t, u, w), scores, w).pvalue


def grouped_coordinate_test(x, labels, groups, w, columns, directions=None):
    """The groups are independent, so their statistics add."""
    found = [
        linear_coordinate_form(x[rows], slice_targets(labels[rows], own), own, columns, directions)
        for rows, own, _ in each_group(groups, w)
    ]
    return sum(df for df, _ in found), independent_sum(form for _, form in found).pvalue


def grouped_rank_test(x, labels, groups, w, m):
    """What the groups' own SIR kernels have outside the one subspace of x that leaves least."""
    (n, p), parts = x.shape, []
    for rows, own, share in each_group(groups, w):
        (z, root), t = whitened(x[rows], own), slice_targets(labels[rows], own)
        parts.append((rows, own, share, z, t, np.linalg.inv(root), mean_product(z, t, own)))

    def outside(directions):
        directions, found = directions.reshape(p, m), []
        for _, _, share, _, _, to_z, kernel in parts:
            active = linalg.orth(to_z @ directions) if m else directions
            found.append(np.sqrt(share) * (kernel - active @ active.T @ kernel).T.ravel())
        return np.concatenate(found)

    start = left_vectors(np.hstack([np.linalg.solve(*part[-2:]) for part in parts]))[:, :m]
    best = start
    if m:
        tight = dict.fromkeys(["ftol", "xtol", "gtol"], 1e-14)
        best = optimize.least_squares(outside, start.ravel(), "3-point", **tight).x.reshape(p, m)
    blocks, tangents = [], []
    for rows, own, share, z, t, to_z, kernel in parts:
        active, inactive = np.hsplit(left_vectors(to_z @ best), [m])
        off = inactive @ inactive.T
        scores = kron(residuals(t, z @ active, own), z @ off)
        blocks.append(np.zeros((n, scores.shape[1])))
        blocks[-1][rows] = scores * restoring(with_one(z @ active), own, 1.5) / np.sqrt(share)
        # How this group's part changes as the subspace moves.
        coordinates = np.linalg.lstsq(to_z @ best, kernel)[0]
        tangents.append(np.sqrt(share) * np.kron(coordinates.T, off @ to_z @ perpendicular(best)))
    fixed = perpendicular(np.vstack(tangents))
    form = Form.of(outside(best) @ fixed, np.hstack(blocks) @ fixed, w)
    return (p - m) * (sum(part[4].shape[1] for part in parts) - m), form.pvalue


def joint_test(x, t, w, columns, m):
    """The marginal test of the columns, plus the test of dimension m without them."""
    df, marginal = linear_coordinate_form(x, t, w, columns)
    kept = added(x, columns, w)[1]
    df += (kept.shape[1] - m) * (t.shape[1] - m)
    return df, independent_sum([marginal, rank_form(kept, t, w, m, power=1.0)]).pvalue

"""Robust tests that some predictors add nothing, given the others.

Each takes u, the tested predictors' whitened residuals on the kept ones, and asks whether
functions of u are correlated with functions of the response, given the kept predictors.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .chisq import QuadraticForm
from .covariance_tests import Part, unshrink
from .matrix import Array
from .moments import (
    mean_product,
    project,
    row_products,
    row_squares,
    squared_norms,
    weighted_squares,
    with_constant,
)
from .robust import Cumulants, OuterSums, batched_cumulants, quadratic_form
from .sample import Block
from .subspace import off

_CLEAR = 1.5
_MOST_PAIRED = 50


@dataclass(frozen=True)
class Probe:
    """What to look at for one hypothesis.

    The features are u = z @ tested, its products with z @ `along`, and `squares` times its own
    products. `mix` turns each tested column's products of targets and features into a few, and
    `inflation` scales their influence.
    """

    tested: Array
    along: Array | None = None
    squares: float = 0
    df: float | None = None
    mix: Array | None = None
    inflation: Array | None = None

    @property
    def plain(self) -> bool:
        return self.along is None and not self.squares

    def further_features(self, z: Array, u: Array, radius: Array) -> Array:
        """Those beyond u, and last the kept predictors' squared radius.

        Under multivariate t the variance of u is linear in that, so it too is held fixed.
        """
        crossed = [] if self.along is None else [row_products(project(z, self.along), u).T]
        squares = [self.squares * row_squares(u).T] if self.squares else []
        return np.concatenate([*crossed, *squares, [radius - squared_norms(u)]]).T

    def combine(self, products: Array, inflate: bool = False) -> Array:
        """Apply `mix` to each row of products."""
        if self.mix is None:
            return products
        mix = self.mix * self.inflation if inflate else self.mix
        return (mix.T @ products.T.reshape(len(mix), -1)).reshape(-1, len(products)).T


def given_dimension(
    part: Part, probes: Sequence[Probe], active: Array, curved: bool, kept_only: bool
) -> list[Probe]:
    """Narrow the probes to the response's functions that define the `active` directions.

    If the last of those is hardly above noise, narrowing would pick the noise: then do not.
    """
    targets, cross, d = part.targets, part.cross, active.shape[1]

    def factors(block: Block) -> tuple[Array, Array]:
        z, t = block.x, targets(block)
        indices = project(z, active)
        if curved:
            bent = row_products(t - project(z, cross), indices).T.reshape(t.shape[1], d, -1)
            t = np.concatenate([t.T[:, None], bent], axis=1).reshape(-1, len(z)).T
        return t, np.concatenate([indices.T, block.weigh(t).T]).T

    loadings, variance = np.split(mean_product(part.rows, factors), [d], axis=1)
    mix, strength, _ = np.linalg.svd(loadings, full_matrices=False)
    weakest = part.rows.n * strength[-1] ** 2
    if len(mix) > d and weakest < _CLEAR * _noise_edge(variance, mix, len(active)):
        return list(probes)
    # The mix is estimated from the same rows, so it leans toward the noise that it then tests.
    noise = max(variance.trace() - np.vdot(mix, variance @ mix), 0) / part.rows.n
    if curved and not kept_only:
        # So do the indices that multiply u, and they have all the inactive directions to lean in.
        bent = mix[np.arange(len(mix)) % (d + 1) > 0]
        noise += (len(active) - d) * squared_norms(bent.T) / part.rows.n
    inflation = 1 / (1 - np.minimum(noise / np.maximum(strength**2, 1e-300), 0.5))

    def narrowed(probe: Probe) -> Probe:
        along = (off(probe.tested, active) if kept_only else active) if curved else None
        return replace(probe, along=along, squares=0, df=None, mix=mix, inflation=inflation)

    return [narrowed(probe) for probe in probes]


def _noise_edge(variance: Array, mix: Array, p: int) -> float:
    """About the largest that n times the last squared singular value gets if it is only noise."""
    earlier = mix[:, :-1]
    rest = np.linalg.eigvalsh(off(earlier, off(earlier, variance).T))
    return float(np.sqrt(abs(rest.sum())) + np.sqrt(abs(rest[-1]) * (p - earlier.shape[1]))) ** 2


@dataclass(frozen=True)
class Adjusted:
    """A probe with its regressions on the kept predictors, and their partial covariance."""

    probe: Probe
    block: Array
    restored: Array  # the targets' coefficients on u
    features: Array | None = None  # of the further features on (1, z)
    radial: Array | None = None  # of the targets and all features on the radius's residual
    bends: Array | None = None  # of the targets times z @ along, on the kept predictors

    def residuals(self, z: Array, errors: Array, radius: Array) -> tuple[Array, Array, Array]:
        """Targets and features given the kept predictors, and n times the rows' leverage."""
        u = project(z, self.probe.tested)
        targets = errors + project(u, self.restored)
        if self.features is None or self.radial is None:
            return targets, u, 1 + radius - squared_norms(u)
        raw = self.probe.further_features(z, u, radius)
        rest = raw - project(z, self.features[1:]) - self.features[0]
        both = np.concatenate([targets.T, u.T, rest[:, :-1].T]).T
        both -= project(rest[:, -1:], self.radial[None, :-1])
        leverage = 1 + raw[:, -1] + rest[:, -1] ** 2 * self.radial[-1]
        return both[:, : errors.shape[1]], both[:, errors.shape[1] :], leverage

    def influence(self, z: Array, targets: Array, features: Array) -> Array:
        g = row_products(targets, features)
        if self.bends is not None:
            # u is itself a fitted residual, which takes from its products with other predictors.
            u = project(z, self.probe.tested)
            taken = row_products(project(z, self.bends), u).T.reshape(targets.shape[1], -1, len(z))
            by_target = g.T.reshape(targets.shape[1], -1, len(z), copy=False)
            by_target[:, u.shape[1] : u.shape[1] + taken.shape[1]] -= taken
        return g


def unexplained(
    targets: Callable[[Block], Array], cross: Array, block: Block
) -> tuple[Array, Array, Array]:
    z = block.x
    return z, targets(block) - project(z, cross), squared_norms(z)


def adjust(part: Part, probes: Sequence[Probe]) -> list[Adjusted]:
    targets, cross, p = part.targets, part.cross, part.rows.p
    if probes[0].plain:
        return [Adjusted(probe, cross.T @ probe.tested, probe.tested.T @ cross) for probe in probes]

    def summarize(block: Block) -> tuple[list[tuple[Array, Array]], Array | None]:
        z, errors, radius = unexplained(targets, cross, block)
        given = block.weigh(with_constant(z, targets(block)))
        every = (probe.further_features(z, project(z, probe.tested), radius) for probe in probes)
        hessians = None if probes[0].along is None else weighted_squares(z, block.weigh(errors))
        return [(given.T @ f, (f[:, -1] * block.w) @ f) for f in every], hessians

    adjusted, n = [], part.rows.n
    sums, hessians = part.rows.reduce(summarize)
    for probe, (products, radial) in zip(probes, sums, strict=True):
        products, radial, tested = products / n, radial / n, probe.tested
        on_kept = np.vstack([products[0], off(tested, products[1 : p + 1])])
        with_targets = products[p + 1 :] - cross.T @ on_kept[1:]
        radial = radial - on_kept[:, -1] @ on_kept
        precision = 1 / radial[-1] if radial[-1] > 1e-9 else 0.0
        with_radius = np.concatenate([tested.T @ products[1 : p + 1, -1], radial[:-1]])
        block = np.hstack([cross.T @ tested, with_targets[:, :-1]])
        block -= precision * np.outer(with_targets[:, -1], with_radius)
        slopes = precision * np.concatenate([with_targets[:, -1], with_radius, [1]])
        bends = None
        if hessians is not None:
            bends = off(tested, np.hstack(list(hessians @ probe.along / n)))
        adjusted.append(Adjusted(probe, block, tested.T @ cross, on_kept, slopes, bends))
    return adjusted


def fitted_count(part: Part, probe: Probe) -> int:
    return part.rows.p - probe.tested.shape[1] + part.means_fitted


def coordinate_forms(part: Part, probes: Sequence[Probe]) -> list[QuadraticForm]:
    adjusted, n = adjust(part, probes), part.rows.n
    blocks = [one.probe.combine(one.block.reshape(1, -1)) for one in adjusted]
    single = [k for k, one in enumerate(probes) if one.plain and one.tested.shape[1] == 1]
    # The shortcut forms all the targets' pairs, for every row and every probe.
    single = single if part.cross.shape[1] <= _MOST_PAIRED else []
    others = sorted(set(range(len(probes))) - set(single))
    read = partial(unexplained, part.targets, part.cross)
    fitted = [fitted_count(part, probe) for probe in probes]

    def influences(block: Block, cases: list[int]) -> Iterator[Array]:
        shared = read(block)
        for case in cases:
            one = adjusted[others[case]]
            targets, features, leverage = one.residuals(*shared)
            g = one.probe.combine(one.influence(shared[0], targets, features), inflate=True)
            power = 1 if one.bends is None or one.probe.squares else 1.3
            yield g * unshrink(block, leverage, fitted[others[case]], n, power)[:, None]

    widths = [blocks[k].size for k in others]
    cumulants = dict(zip(others, batched_cumulants(part.rows, influences, widths), strict=True))
    if single:
        found = _single_column_cumulants(part, [probes[k] for k in single])
        cumulants.update(zip(single, found, strict=True))
    return [quadratic_form(blocks[k], n, cumulants[k], one.df) for k, one in enumerate(probes)]


def _single_column_cumulants(part: Part, probes: Sequence[Probe]) -> list[Cumulants]:
    """All one-column tests at once. With g = u (e + u k), expanding g g' avoids forming g."""
    targets, cross, first = part.targets, part.cross, probes[0]
    n, fitted = part.rows.n, fitted_count(part, first)
    scale = first.combine(np.eye(cross.shape[1]), inflate=True)
    tested = np.hstack([probe.tested for probe in probes])
    k = tested.T @ cross @ scale
    sizes, c = squared_norms(k)[:, None], k.shape[1]
    upper = np.triu_indices(c)

    def summarize(block: Block) -> tuple[list[tuple[Array, Array, Array]], Array]:
        z = block.x
        e, u = scale.T @ (targets(block).T - cross.T @ z.T), tested.T @ z.T
        pairs = np.concatenate([e[j:] * e[j] for j in range(c)])
        spare = np.square(u)
        factor = unshrink(block, np.subtract(1 + squared_norms(z), spare, out=spare), fitted, n)
        factor *= u if block.weights is None else u * block.weights
        np.square(factor, out=factor)
        norms = 2 * k @ e
        norms += np.multiply(u, sizes, out=spare)
        norms *= u
        norms += squared_norms(e.T)
        norms *= factor
        odd = np.multiply(factor, u, out=spare)
        plain = factor @ pairs.T, odd @ e.T, np.vecdot(odd, u)
        factor *= norms
        odd *= norms
        heavy = factor @ pairs.T, odd @ e.T, np.vecdot(odd, u)
        return [plain, heavy], np.vecdot(np.square(norms, out=factor), norms)

    sums, sixth = part.rows.reduce(summarize, max(4 * len(probes), c * c))
    outers = []
    for pairs, linear, constant in sums:
        outer = (linear + constant[:, None] * k / 2)[:, :, None] * k[:, None]
        outer = outer + outer.transpose(0, 2, 1)
        square = np.empty_like(outer)
        square[:, upper[0], upper[1]] = square[:, upper[1], upper[0]] = pairs
        outers.append(outer + square)
    return [OuterSums(*one).cumulants(n) for one in zip(*outers, sixth, strict=True)]

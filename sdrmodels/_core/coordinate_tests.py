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
from .moments import mean_product, project, row_products, squared_norms, with_constant
from .robust import Cumulants, OuterSums, batched_cumulants, quadratic_form
from .sample import Block


@dataclass(frozen=True)
class Probe:
    """What to look at for one hypothesis.

    u = z @ tested. The features are u itself and `extra(z, u)`. `mix` turns each tested
    column's products of targets and features into a few, and `inflation` scales their influence.
    """

    tested: Array
    extra: Callable[[Array, Array], Array] | None = None
    df: float | None = None
    mix: Array | None = None
    inflation: Array | None = None

    def combine(self, products: Array, inflate: bool = False) -> Array:
        """Apply `mix` to each row of products."""
        if self.mix is None:
            return products
        mix = self.mix * self.inflation if inflate else self.mix
        mixed = mix.T @ products.T.reshape(len(mix), -1)
        return np.asarray(mixed.reshape(-1, len(products)).T)


def given_dimension(
    part: Part, probes: Sequence[Probe], active: Array, curved: bool, kept_only: bool = False
) -> list[Probe]:
    """Narrow the probes to the response's functions that define the `active` directions."""
    loadings = part.cross.T @ active
    if curved:
        targets, cross = part.targets, part.cross

        def factors(block: Block) -> tuple[Array, Array]:
            z = block.x
            return row_products(targets(block) - z @ cross, z @ active), z @ active

        curvature = mean_product(part.rows, factors).reshape(len(loadings), -1, active.shape[1])
        loadings = np.concatenate([loadings[:, None], curvature], axis=1).reshape(-1, active.shape[1])
    mix, strength, _ = np.linalg.svd(loadings, full_matrices=False)
    # The mix is estimated from the same rows, so it leans toward the noise that it then tests.
    noise = (len(mix) - len(strength)) * weight_variance(part) / part.rows.n
    inflation = 1 / (1 - np.minimum(noise / np.maximum(strength**2, 1e-300), 0.5))

    def narrowed(probe: Probe) -> Probe:
        along = off(probe.tested, active) if kept_only else active
        extra = partial(times_indices, along) if curved else None
        return replace(probe, extra=extra, df=None, mix=mix, inflation=inflation)

    return [narrowed(probe) for probe in probes]


def weight_variance(part: Part) -> float:
    if not part.rows.layout.weighted:
        return 1.0
    return float(part.rows.reduce(lambda block: block.w @ block.w)) / part.rows.n


def off(tested: Array, vectors: Array) -> Array:
    return np.asarray(vectors - tested @ (tested.T @ vectors))


def times_indices(directions: Array, z: Array, u: Array) -> Array:
    return row_products(project(z, directions), u)


@dataclass(frozen=True)
class Adjusted:
    """A probe with its regressions on the kept predictors, and their partial covariance."""

    probe: Probe
    block: Array
    restored: Array  # the targets' coefficients on u
    features: Array | None = None  # of (extra, radius) on (1, z)
    radial: Array | None = None  # of (targets, u, extra) on the radius's residual

    def residuals(self, z: Array, errors: Array, radius: Array) -> tuple[Array, Array, Array]:
        """Targets and features given the kept predictors, and n times the rows' leverage."""
        u = project(z, self.probe.tested)
        targets = errors + project(u, self.restored)
        if self.features is None or self.radial is None:
            return targets, u, radius
        raw = _features(self.probe, z, u, radius)
        rest = raw - project(z, self.features[1:]) - self.features[0]
        both = np.concatenate([targets.T, u.T, rest[:, :-1].T]).T
        both -= project(rest[:, -1:], self.radial[None, :-1])
        leverage = 1 + raw[:, -1] + rest[:, -1] ** 2 * self.radial[-1]
        return both[:, : errors.shape[1]], both[:, errors.shape[1] :], leverage


def _features(probe: Probe, z: Array, u: Array, radius: Array) -> Array:
    # Under multivariate t the variance of u is linear in the kept predictors' squared radius.
    assert probe.extra is not None
    return np.concatenate([probe.extra(z, u).T, [radius - squared_norms(u)]]).T


def unexplained(
    targets: Callable[[Block], Array], cross: Array, block: Block
) -> tuple[Array, Array, Array]:
    z = block.x
    return z, targets(block) - project(z, cross), squared_norms(z)


def adjust(part: Part, probes: Sequence[Probe]) -> list[Adjusted]:
    targets, cross, p = part.targets, part.cross, part.rows.p
    if probes[0].extra is None:
        return [Adjusted(probe, cross.T @ probe.tested, probe.tested.T @ cross) for probe in probes]

    def summarize(block: Block) -> list[tuple[Array, Array]]:
        z, radius = block.x, squared_norms(block.x)
        given = block.weigh(with_constant(z, targets(block)))
        every = (_features(probe, z, project(z, probe.tested), radius) for probe in probes)
        return [(given.T @ f, (f[:, -1] * block.w) @ f) for f in every]

    adjusted = []
    for probe, (products, radial) in zip(probes, part.rows.reduce(summarize), strict=True):
        products, radial, tested = products / part.rows.n, radial / part.rows.n, probe.tested
        on_kept = np.vstack([products[0], off(tested, products[1 : p + 1])])
        with_targets = products[p + 1 :] - cross.T @ on_kept[1:]
        radial = radial - on_kept[:, -1] @ on_kept
        precision = 1 / radial[-1] if radial[-1] > 1e-9 else 0.0
        with_radius = np.concatenate([tested.T @ products[1 : p + 1, -1], radial[:-1]])
        block = np.hstack([cross.T @ tested, with_targets[:, :-1]])
        block -= precision * np.outer(with_targets[:, -1], with_radius)
        slopes = precision * np.concatenate([with_targets[:, -1], with_radius, [1]])
        adjusted.append(Adjusted(probe, block, tested.T @ cross, on_kept, slopes))
    return adjusted


def degrees_ratio(part: Part, probe: Probe) -> float:
    n = part.rows.n
    return n / (n - part.rows.p + probe.tested.shape[1] - part.means_fitted)


def coordinate_forms(part: Part, probes: Sequence[Probe]) -> list[QuadraticForm]:
    adjusted, n = adjust(part, probes), part.rows.n
    blocks = [one.probe.combine(one.block.reshape(1, -1)) for one in adjusted]
    single = [k for k, one in enumerate(probes) if one.extra is None and one.tested.shape[1] == 1]
    others = sorted(set(range(len(probes))) - set(single))
    read = partial(unexplained, part.targets, part.cross)
    ratios = [np.sqrt(degrees_ratio(part, probe)) for probe in probes]

    def influences(block: Block, cases: list[int]) -> Iterator[Array]:
        shared = read(block)
        for case in cases:
            one = adjusted[others[case]]
            targets, features, leverage = one.residuals(*shared)
            plain = one.features is None
            factor = ratios[others[case]] if plain else unshrink(block, leverage / n)
            yield one.probe.combine(row_products(targets * factor, features), inflate=True)

    widths = [blocks[k].size for k in others]
    cumulants = dict(zip(others, batched_cumulants(part.rows, influences, widths), strict=True))
    if single:
        found = _single_column_cumulants(part, [probes[k] for k in single])
        cumulants.update(zip(single, found, strict=True))
    return [quadratic_form(blocks[k], n, cumulants[k], one.df) for k, one in enumerate(probes)]


def _single_column_cumulants(part: Part, probes: Sequence[Probe]) -> list[Cumulants]:
    """All one-column tests at once. With g = u (e + u k), expanding g g' avoids forming g."""
    targets, cross, first = part.targets, part.cross, probes[0]
    scale = first.combine(np.eye(cross.shape[1]), inflate=True) * np.sqrt(degrees_ratio(part, first))
    tested = np.hstack([probe.tested for probe in probes])
    k = tested.T @ cross @ scale
    sizes, c = squared_norms(k)[:, None], k.shape[1]
    upper = np.triu_indices(c)

    def summarize(block: Block) -> tuple[list[tuple[Array, Array, Array]], Array]:
        z = block.x
        e, u = scale.T @ (targets(block).T - cross.T @ z.T), tested.T @ z.T
        pairs = e[upper[0]] * e[upper[1]]
        factor = np.square(u if block.weights is None else u * block.weights)
        norms = u * sizes
        norms += 2 * k @ e
        norms *= u
        norms += squared_norms(e.T)
        norms *= factor
        sums = []
        for _ in range(2):
            odd = factor * u
            sums.append((factor @ pairs.T, odd @ e.T, np.vecdot(odd, u)))
            factor *= norms
        return sums, np.vecdot(norms * norms, norms)

    sums, sixth = part.rows.reduce(summarize, max(4 * len(probes), c * c))
    outers = []
    for pairs, linear, constant in sums:
        outer = (linear + constant[:, None] * k / 2)[:, :, None] * k[:, None]
        outer = outer + outer.transpose(0, 2, 1)
        square = np.empty_like(outer)
        square[:, upper[0], upper[1]] = square[:, upper[1], upper[0]] = pairs
        outers.append(outer + square)
    return [OuterSums(*one).cumulants(part.rows.n) for one in zip(*outers, sixth, strict=True)]

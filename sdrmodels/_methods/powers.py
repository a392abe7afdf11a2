"""The fitter for methods built on powers of the response: cov_k, pHd and IHT."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._core.covariance_tests import Part
from .._core.errors import check_count
from .._core.matrix import Array
from .._core.moments import mean_and_spread, mean_product, weighted_squares
from .._core.sample import Block, Sample
from .._core.whitening import Whitened, whiten
from .base import Method, check_one_response
from .kernel import KernelFit

MAX_MOMENTS = 8


def check_moments(moments: int) -> None:
    check_count("moments", moments, 1, MAX_MOMENTS)


def moment_subspace(moments: int) -> str:
    if moments == 1:
        return "the central mean subspace"
    return f"the subspace of the first {moments} conditional moments"


@dataclass(frozen=True)
class Powers:
    """Powers of the standardized response, each standardized again."""

    center: float
    spread: float
    means: Array
    spreads: Array

    @classmethod
    def of(cls, sample: Sample, moments: int) -> "Powers":
        (center,), (spread,) = mean_and_spread(sample, lambda block: block.y)
        raw = cls(center, spread, np.zeros(moments), np.ones(moments))
        means, spreads = mean_and_spread(sample, raw)
        every = cls(center, spread, means, np.where(spreads > 1e-7, spreads, np.inf))
        if moments == 1:
            return every
        correlation = mean_product(sample, lambda block: (t := every(block), t))
        # A response with v values has only v - 1 distinct powers.
        distinct = max(
            k for k in range(1, moments + 1) if np.linalg.eigvalsh(correlation[:k, :k])[0] > 1e-11
        )
        return cls(center, spread, means[:distinct], spreads[:distinct])

    def __call__(self, block: Block) -> Array:
        powers = np.tile((block.y[:, 0] - self.center) / self.spread, (len(self.means), 1))
        for j in range(1, len(powers)):
            powers[j] *= powers[j - 1]
        return np.asarray((powers.T - self.means) / self.spreads)


@dataclass(frozen=True)
class PowerMoments:
    powers: Powers
    whitened: Whitened

    @classmethod
    def of(cls, sample: Sample, moments: int, name: str) -> "PowerMoments":
        check_one_response(sample, name)
        powers = Powers.of(sample, moments)
        return cls(powers, whiten(sample, powers))

    def hessians(self, residual: bool) -> Array:
        """E(t z z') for each power t, or for its residual on the predictors."""
        powers, whitening = self.powers, self.whitened.whitening
        after = whitening.matrix if whitening.stable else np.eye(self.whitened.rank)
        read = whitening.centered if whitening.stable else whitening.z
        slopes = after @ self.whitened.cross

        def summarize(block: Block) -> Array:
            x = read(block)
            t = block.weigh(powers(block) - x @ slopes if residual else powers(block))
            return weighted_squares(x, t)

        sample = self.whitened.source
        hessians = after.T @ sample.reduce(summarize) @ after / sample.n
        return np.asarray(hessians + hessians.mT) / 2


class PowerFit(KernelFit):
    def __init__(
        self, method: Method, sample: Sample, moments: PowerMoments, kernel: Array
    ) -> None:
        super().__init__(method, sample, moments.whitened, kernel)
        self.powers = moments.powers

    @cached_property
    def parts(self) -> list[Part]:
        return [Part(self.rows, self.powers, self.whitened.cross, np.eye(self.whitened.rank))]

    @cached_property
    def smallest_slice(self) -> int:
        """The size of the rarer value of a two-valued response, which acts as a slice.

        With more values, a null about a few moments is not one of independence.
        """
        powers, n = self.powers, self.sample.n

        def summarize(block: Block) -> Array:
            t = powers(block)[:, 0]
            above = t > 0
            return np.array([above.sum(), block.w @ above / n, block.w @ (t * above) / n])

        count, share, covariance = self.sample.reduce(summarize)
        two_valued = covariance**2 > share * (1 - share) * (1 - 1e-9)
        return int(min(count, n - count)) if two_valued else n

    def details(self) -> list[tuple[str, str]]:
        options = vars(self.method)
        shown = {"moments": str(len(self.powers.means)), "kind": options.get("kind", "")}
        return [(f"{name.title()}:", value) for name, value in shown.items() if name in options]

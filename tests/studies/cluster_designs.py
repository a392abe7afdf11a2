"""Clustered samples, for the study of clusters and for the tests."""

import numpy as np
import pandas as pd
from scipy import special

NAMES = [f"x{j}" for j in range(1, 7)]
FORMULA = "y ~ " + " + ".join(NAMES)


def cluster_sizes(count, equal=True, mean=None):
    """Unequal ones are the quantiles of a lognormal with sigma 1.2."""
    mean = mean or (10 if count >= 200 else 20)
    shape = (
        np.ones(count) if equal else np.exp(1.2 * special.ndtri((np.arange(count) + 0.5) / count))
    )
    return np.maximum(np.rint(mean * shape / shape.mean()), 1).astype(int)


def clustered_frame(rng, sizes, rho=0.4):
    """x1 to x4 and the error e share `rho` of their variance in a cluster, x5 and x6 (0/1) all."""
    count, cluster = len(sizes), np.arange(len(sizes)).repeat(sizes)
    shared, own = rng.standard_normal((count, 5))[cluster], rng.standard_normal((len(cluster), 5))
    values = np.sqrt(rho) * shared + np.sqrt(1 - rho) * own
    data = pd.DataFrame(values, columns=[*NAMES[:4], "e"]).assign(id=cluster)
    data["x5"] = rng.standard_normal(count)[cluster]
    data["x6"] = 1.0 * rng.permutation(np.arange(count) % 2)[cluster]
    return data

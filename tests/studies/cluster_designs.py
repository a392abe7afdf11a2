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


def replicated(rng, count, copies=3):
    """Scans of one specimen differ by a little noise in x1 to x4, and share their response."""
    data = clustered_frame(rng, np.ones(count, int)).iloc[np.arange(count).repeat(copies)]
    data = data.reset_index(drop=True)
    data[NAMES[:4]] += 0.05 * rng.standard_normal((len(data), 4))
    return data


def survey(rng, strata, units):
    """Strata differ in x1 and x2, and rows with a large error are likelier to be sampled."""
    data = clustered_frame(rng, np.full(strata * units, 40), rho=0.3)
    data["stratum"] = data["id"] // units
    shift = np.linspace(-0.5, 0.5, strata)[data["stratum"]]
    data["x1"] += shift
    data["x2"] -= shift
    chance = special.expit(data["e"] / 2 + data["x4"] / 2)
    return data.assign(w=1 / chance)[rng.random(len(data)) < chance].reset_index(drop=True)

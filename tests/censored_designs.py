"""Censored times on simulated and real predictors, for tests and studies."""

import numpy as np
import pandas as pd
import real_designs
from scipy.special import log_ndtr

FORMULA = "Surv(time, status) ~ ."
PBC = "Surv(time, status == 2) ~ age + edema + log(bili) + log(albumin) + log(protime)"
# A basis of each model's subspace, in x1 to x6.
TRUTH = {
    **dict.fromkeys(("ph", "aft"), np.array([[1, 0.5, 0, 0, 0, 0]]).T),
    "cross": np.eye(6)[:, :1],
    "two": np.eye(6)[:, :2],
    "null": np.eye(6)[:, :0],
}


def log_exponential(rng, n):
    return np.log(rng.exponential(size=n))


def observed(x, log_time, log_censoring, share, ties=False):
    """The censoring is shifted to give this share. With ties, both times go to their octile."""
    shift = np.quantile(log_time - log_censoring, 1 - share) if share else np.inf
    time, end = (np.exp(np.clip(one, -100, 100)) for one in (log_time, log_censoring + shift))
    if ties:
        edges = np.quantile(np.minimum(time, end), np.arange(1, 8) / 8)
        time, end = edges.searchsorted(time) + 1.0, edges.searchsorted(end) + 1.0
    data = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])])
    return data.assign(time=np.minimum(time, end), status=time <= end)


def predictors(rng, n, mixed=False):
    lags = np.abs(np.subtract.outer(range(6), range(6)))
    x = rng.standard_normal((n, 6)) @ np.linalg.cholesky(0.5**lags).T
    if mixed:
        x[:, 0], x[:, 1] = 2 * (x[:, 0] > 0.84), 1.5 * np.exp(x[:, 1] / 2)
        x[:, 2], x[:, 5] = 2 * (x[:, 2] > 0), x[:, 5] > 1.28
    return x


def log_times(rng, x, model):
    a, e = x[:, 0] + x[:, 1] / 2, log_exponential(rng, len(x))
    return {
        "ph": e - a,
        "aft": 0.5 * rng.standard_normal(len(x)) - a,
        "cross": np.exp(0.7 * x[:, 0]) * (e + 0.5),
        "two": np.exp(0.7 * x[:, 1]) * e - x[:, 0],
        "null": e,
    }[model]


def simulated(rng, model, n=400, share=0.4, dependent=True, mixed=False, ties=False, x5=0.0):
    """Dependent censoring goes with x3 and x4, which the time does not."""
    x = predictors(rng, n, mixed)
    censoring = log_exponential(rng, n) - dependent * (x[:, 2] + x[:, 3] / 2)
    return observed(x, log_times(rng, x, model) - x5 * x[:, 4], censoring, share, ties)


def with_rare_level(rng, n, share, rows, effect=0.0):
    """x6 is 1 in so many rows."""
    x = predictors(rng, n, mixed=True)
    x[:, 5] = rng.permutation(n) < rows
    time = log_times(rng, x, "ph") - effect * x[:, 5]
    return observed(x, time, log_exponential(rng, n) - x[:, 2] - x[:, 3] / 2, share)


def clustered(rng, sizes, model, x3=0.0):
    """Predictors and a frailty share 0.4 of their variance in a cluster; x5 and x6 all of it."""
    ids = np.arange(len(sizes)).repeat(sizes)
    shared = rng.standard_normal((len(sizes), 7))[ids]
    x = np.sqrt(0.4) * shared + np.sqrt(0.6) * rng.standard_normal(shared.shape)
    x[:, 4], x[:, 5] = shared[:, 4], rng.permutation(len(sizes))[ids] % 2
    time = np.log(-log_ndtr(x[:, 6])) - (model == "ph") * (x[:, 0] + x[:, 1] / 2) - x3 * x[:, 2]
    censoring = log_exponential(rng, len(ids)) - x[:, 3] / 2
    return observed(x[:, :6], time, censoring, 0.4).assign(id=ids)


def on_real_predictors(rng, name, model, n=None):
    """The data and the `Draw` of its index, which has variance 1. With n, rows are resampled.

    A weak term has a z of about 3 in Cox's model, and the censoring goes with an inactive one.
    """
    design = real_designs.predictors(name)
    if n:
        rows = rng.integers(len(design.x), size=n)
        design = design._replace(data=design.data.iloc[rows], x=design.x[rows])
    link = model if model in ("convex", "additive") else "linear"
    x, drawn = design.x, real_designs.draw(rng, design, link, 1 - 1e-9)
    (weak,), other = design.terms[drawn.weak], design.terms[rng.choice(drawn.inactive)][0]
    error = np.sqrt(np.linalg.inv(x.T @ x)[weak, weak] / 0.6) * (0.6 if model == "aft" else 1)
    index = x @ drawn.basis[:, 0] if link == "convex" else drawn.y
    index = (index - index.mean()) / index.std() + 3 * error * x[:, weak]
    e = 0.6 * rng.standard_normal(len(x)) if model == "aft" else log_exponential(rng, len(x))
    if model == "convex":
        index = np.logaddexp(0, 2 * index) / 1.2
    if model == "crossing":
        e *= np.exp(0.4 * np.clip(index, -3, 3))
    censoring = log_exponential(rng, len(x)) - 0.7 * np.clip(x[:, other], -2, 2)
    times = observed(x[:, :0], e - index, censoring, 0.4)
    return design.data.reset_index(drop=True).assign(time=times.time, status=times.status), drawn


def accuracy(fit, data, model):
    """The mean squared cosine with the truth, per standard deviation."""
    truth = TRUTH[model] * data.filter(regex="^x").std().to_numpy()[:, None]
    found = fit if isinstance(fit, np.ndarray) else fit.standardized_directions.to_numpy()
    return np.square(np.linalg.qr(found)[0].T @ np.linalg.qr(truth)[0]).sum() / truth.shape[1]

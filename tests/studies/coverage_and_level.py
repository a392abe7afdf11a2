"""Coverage of 95% intervals, and the level at 5% of the local and component methods' tests."""

import numpy as np
import pandas as pd
from common import arguments, frame, generator, in_parallel, li, markdown

import sdrmodels as sdr

# By name: the dimension, the mean and the error.
MODELS = {
    "x1 + x2 + 0.5e": (1, lambda x: x[:, 0] + x[:, 1], lambda x, e: 0.5 * e),
    "exp(x1/2) + 0.2(e^2 - 1)": (1, lambda x: np.exp(x[:, 0] / 2), lambda x, e: 0.2 * (e**2 - 1)),
    "2 x1 + exp(x1/2) e/2": (1, lambda x: 2 * x[:, 0], lambda x, e: np.exp(x[:, 0] / 2) * e / 2),
    "x1/(0.5 + (x2 + 1.5)^2) + 0.5e": (2, lambda x: li(x, 0), lambda x, e: 0.5 * e),
}


def draw(rng, name, n, p=6):
    x, (_, mean, error) = rng.standard_normal((n, p)), MODELS[name]
    return frame(x, mean(x) + error(x, rng.standard_normal(n))), mean(x)


def prediction(method, name, n, runs):
    rng, found = generator("prediction", name, n), []
    for _ in range(runs):
        fit = getattr(sdr, method)("y ~ .", draw(rng, name, n)[0], dimension=MODELS[name][0])
        new, mean = draw(rng, name, 1000)
        table = fit.get_prediction(new).summary_frame()
        inside = new["y"].between(table["obs_ci_lower"], table["obs_ci_upper"])
        of_mean = (table["mean_ci_lower"] <= mean) & (mean <= table["mean_ci_upper"])
        found.append(
            [
                inside.mean(),
                inside[new["x1"] < -1].mean(),
                inside[new["x1"] > 1].mean(),
                of_mean.mean(),
            ]
        )
    names = ["observation", "where x1 < -1", "where x1 > 1", "mean"]
    return {
        "method": method,
        "y": name,
        "n": n,
        **dict(zip(names, 100 * np.mean(found, axis=0), strict=True)),
    }


# What is done to the inactive predictors.
INACTIVE = {
    "independent": lambda d: d,
    "one in tiny units": lambda d: d.assign(x6=d["x6"] / 100),
    "three in tiny units": lambda d: d.assign(**d[["x4", "x5", "x6"]] / 100),
    "collinear": lambda d: d.assign(x3=d["x1"] + d["x3"] / 20, x5=d["x4"] + d["x5"] / 20),
}


def bootstrap(method, name, n, runs, inactive):
    """The truth is, for each direction, the unit vector of the true subspace closest to it."""
    rng, found, d = generator("bootstrap", name, n), [], MODELS[name][0]
    truth = np.eye(6, 2) if d == 2 else np.eye(6, 2) @ [[0.5**0.5], [0.5**0.5]]
    for _ in range(runs):
        data = INACTIVE[inactive](draw(rng, name, n)[0])
        fit = getattr(sdr, method)("y ~ .", data, dimension=d)
        closest = truth @ truth.T @ fit.directions.to_numpy()
        aligned = (closest / np.linalg.norm(closest, axis=0)).T.ravel()
        boot = fit.bootstrap(200, rng=rng)
        ends = [boot.conf_int(standardized=units) for units in (False, True)]
        found.append([(one["lower"] <= aligned) & (aligned <= one["upper"]) for one in ends])
    rates = 100 * np.mean(found, axis=0).reshape(2, d, 6)
    return {
        "method": method,
        "y": name,
        "n": n,
        "inactive predictors": inactive,
        "all": rates[0].mean(),
        "active": rates[0, :, :2].mean(),
        "inactive": rates[0, :, 2:].mean(),
        "standardized, all": rates[1].mean(),
    }


def local_tests(method, target, predictors, d, runs):
    rng, found = generator(method, target, predictors, d), []
    for _ in range(runs):
        x = rng.standard_normal((300, 5))
        if predictors == "curved, skewed, binary":
            x[:, 2:] = np.c_[
                rng.integers(2, size=300), rng.chisquare(3, 300), x[:, 0] ** 2 + x[:, 4]
            ]
        mean = [0, np.sin(x[:, 0]) + 0.5 * x[:, 0], x[:, 0] * (x[:, 1] + 1)][d]
        fit = getattr(sdr, method)(
            "y ~ .", frame(x, mean + 0.5 * rng.standard_normal(300)), target=target, dimension=d
        )
        tests = fit.test_dimension(max_dimension=d)["pvalue"]
        dropped = [fit.test_coordinates(drop=name)["pvalue"].item() for name in ("x5", "x1")]
        found.append([tests[d], dropped[0], tests[d - 1] if d else 1, dropped[1]])
    rates = 100 * (np.array(found) <= 0.05).mean(axis=0) * [1, 1, *[1 if d else np.nan] * 2]
    names = ["dimension", "coordinate", "dimension power", "coordinate power"]
    return {
        "method": f"{method}, {target}",
        "predictors": predictors,
        "d": d,
        **dict(zip(names, rates, strict=True)),
    }


def component_tests(method, n, runs):
    rng, found = generator(method, n), []
    for _ in range(runs):
        x, noise = rng.standard_normal((n, 6)) * [4, 2, 1, 1, 1, 1], rng.standard_normal(n)
        fit, null = (
            getattr(sdr, method)("y ~ .", frame(x, y), dimension=3)
            for y in (x[:, 0] + x[:, 1] + noise, noise)
        )
        ends = fit.with_dimension(6).conf_int()
        truth = [0, 1, 1, 0, 0, 0, 0]
        covered = ((ends["lower"] <= truth) & (truth <= ends["upper"])).mean()
        first = null.test_dimension(max_dimension=0, n_resamples=199, rng=rng)["pvalue"][0]
        found.append([first <= 0.05, fit.pvalues["x6"] <= 0.05, covered])
    names = ["dimension 0", "coefficient, 3 components", "coverage, all components"]
    return {"method": method, "n": n, **dict(zip(names, 100 * np.mean(found, axis=0), strict=True))}


if __name__ == "__main__":
    parser = arguments(__doc__, 400)
    parser.add_argument("--only", nargs="*")
    args = parser.parse_args()
    (linear, *_, rational), fits = MODELS, 3 * args.runs // 8
    studies = {
        prediction: [("sir", name, n, fits) for name in MODELS for n in (100, 500)]
        + [("pls", linear, 100, fits)],
        bootstrap: [
            *[("sir", linear, 200, args.runs, inactive) for inactive in INACTIVE],
            ("sir", rational, 600, args.runs, "independent"),
            ("iht", linear, 200, args.runs // 2, "independent"),
        ],
        local_tests: [
            (*method, predictors, d, args.runs // 2)
            for method in [("mave", "mean"), ("opg", "central")]
            for predictors in ("normal", "curved, skewed, binary")
            for d in range(3)
        ],
        component_tests: [
            (method, n, 3 * args.runs) for method in ("pls", "pcr") for n in (50, 200)
        ],
    }
    for study, cells in studies.items():
        if not args.only or study.__name__ in args.only:
            print(
                markdown(pd.DataFrame(in_parallel(study, cells, args.jobs))), end="\n\n", flush=True
            )

"""Every method and result method through each interface, at one size and at ten times the rows."""

import sys
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
from timing import seconds, show, simulated

import sdrmodels as sdr
from sdrmodels import sklearn as adapters

ESTIMATORS = {
    name.lower().replace("sparse", "sparse_"): name
    for name in adapters.__all__
    if name != "Estimator"
}
IN_MEMORY = ("cume", "opg", "mave", "sparse_sir")


def table(title, sizes, jobs):
    """`jobs(n)` gives callables by name."""
    print(f"\n| {title} | {sizes[0]:,} rows | {sizes[1]:,} rows | growth |\n" + "| --- " * 4 + "|")
    small, large = ({name: seconds(work, 0.2) for name, work in jobs(n).items()} for n in sizes)
    for name in small:
        print(
            f"| {name} | {show(small[name])} | {show(large[name])} | "
            f"{large[name] / small[name]:.1f}x |",
            flush=True,
        )


def fits(interface, p, names=ESTIMATORS):
    def jobs(n):
        x, y, data = simulated(n, p)
        if interface == "scikit-learn":
            return {
                name: lambda k=name: getattr(adapters, ESTIMATORS[k])(1).fit(x, y) for name in names
            }
        source = dd.from_pandas(data, 4) if interface == "Dask" else data
        chosen = [name for name in names if interface != "Dask" or name not in IN_MEMORY]
        return {
            name: lambda k=name: getattr(sdr, k)("y ~ .", source, dimension=1) for name in chosen
        }

    return jobs


def inputs(n):
    data, rng = simulated(n, 37)[2], np.random.default_rng(0)
    text = pd.Series(rng.choice(list("abcdefgh"), n))
    cases = {
        "plain": (".", data, {}),
        "one block a column": (".", pd.concat([data[name].copy() for name in data], axis=1), {}),
        "one NaN": (".", data.assign(x5=data["x5"].mask(data.index == 9)), {}),
        "5% incomplete": (".", data.assign(x5=data["x5"].mask(rng.random(n) < 0.05)), {}),
        "one log()": (". - x3 + log(x3 + 9)", data, {}),
        "a text factor": (".", data.assign(f=text), {}),
        "an interaction and a spline": (". + x1:x2 - x3 + bs(x3, df=5)", data, {}),
        "weights": (".", data, {"weights": rng.gamma(3, size=n)}),
        "groups": (".", data, {"groups": rng.integers(3, size=n)}),
        "float32": (".", data.astype("float32"), {}),
        "Arrow": (".", data.astype("double[pyarrow]"), {}),
    }
    return {
        name: lambda c=case: sdr.sir(f"y ~ {c[0]}", c[1], dimension=2, **c[2])
        for name, case in cases.items()
    }


def summaries(n):
    data = simulated(n, 13)[2]
    return {
        name: lambda k=name: str(getattr(sdr, k)("y ~ .", data, dimension=2).summary())
        for name in ESTIMATORS
    }


def results(n):
    data = simulated(n, 13)[2]
    calls = {
        "transform": lambda fit: fit.transform(data),
        "predict": lambda fit: fit.predict(data),
        "get_prediction": lambda fit: fit.get_prediction(data).summary_frame(),
        "permutation test, 99": lambda fit: fit.test_dimension("permutation", n_resamples=99),
        "cross_validate, to 2": lambda fit: fit.cross_validate(max_dimension=2),
        **{
            f"select_dimension, {how}": lambda fit, how=how: fit.select_dimension(how)
            for how in ("bic", "ladle", "augment")
        },
        "step": lambda fit: fit.step(),
        "bootstrap, 100": lambda fit: fit.bootstrap(100),
        "diagnose": lambda fit: fit.diagnose(),
    }
    return {
        name: lambda call=call: call(sdr.sir("y ~ .", data, dimension=2))
        for name, call in calls.items()
    }


def predictions(n):
    data = simulated(n, 13)[2]
    fit = sdr.sir("y ~ .", data[:5000], dimension=2)
    return {"transform": lambda: fit.transform(data), "predict": lambda: fit.predict(data)}


SECTIONS = {
    "small": [
        (f"fit, {how}, p = 7", (150, 1500), fits(how, 7))
        for how in ("formula", "scikit-learn", "Dask")
    ],
    "tall": [
        (f"fit, {how}, p = 13", (20_000, 200_000), fits(how, 13))
        for how in ("formula", "scikit-learn", "Dask")
    ],
    "wide": [
        (f"fit, {how}, p = 3,000", (60, 600), fits(how, 3000, ("pls", "pcr", "sparse_sir", "mave")))
        for how in ("formula", "scikit-learn")
    ],
    "inputs": [("`sir`, p = 37", (130_000, 1_300_000), inputs)],
    "summaries": [("fit and summary, p = 13", (2000, 20_000), summaries)],
    "results": [
        ("`sir` and then, p = 13", (3000, 30_000), results),
        ("new rows", (100_000, 10**6), predictions),
    ],
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for section, tables in SECTIONS.items():
        for arguments in tables if section in sys.argv or len(sys.argv) == 1 else ():
            table(*arguments)

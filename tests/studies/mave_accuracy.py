"""Accuracy of opg and mave beside R's MAVE package (if installed), on the same draws."""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, frame, generator, has_r_package, in_parallel, li, markdown

import sdrmodels as sdr

P = 10
AXES = np.eye(P)
FIRST, SECOND = AXES[:, :3] @ [1, 1, 1] / 3**0.5, AXES[:, 2:5] @ [1, -1, 1] / 3**0.5


def normal(rng, n):
    x = rng.standard_normal((n, P))
    return x, li(x, 0.5 * rng.standard_normal(n)), AXES[:, :2]


def skewed(rng, n):
    x = (rng.chisquare(3, (n, P)) - 3) / 6**0.5
    y = x[:, 0] * (x[:, 0] + x[:, 1] + 1) + 0.5 * rng.standard_normal(n)
    return x, y, AXES[:, :2]


def curved(rng, n):
    x = rng.uniform(-2, 2, (n, P))
    x[:, 1] = x[:, 0] ** 2 - 1 + 0.5 * x[:, 1]
    x[:, 5] = np.abs(x[:, 2]) + 0.3 * x[:, 5]
    return x, np.sin(1.5 * x @ FIRST) + 0.3 * rng.standard_normal(n), FIRST[:, None]


def discrete(rng, n):
    x = np.hstack(
        [rng.poisson(2, (n, 3)) - 2, rng.integers(2, size=(n, 4)), rng.standard_normal((n, 3))]
    )
    y = 0.5 * (x @ FIRST) ** 2 + 2 * np.tanh(x @ SECOND) + 0.5 * rng.standard_normal(n)
    return x, y, np.column_stack([FIRST, SECOND])


def spread(rng, n):
    x = rng.uniform(-2, 2, (n, P))
    y = x @ FIRST + 0.5 * np.exp(0.7 * x @ SECOND) * rng.standard_normal(n)
    return x, y, np.column_stack([FIRST, SECOND])


MODELS = {model.__name__: model for model in (normal, skewed, curved, discrete, spread)}
R_METHODS = {
    ("mave", "mean"): "meanMAVE",
    ("opg", "mean"): "meanOPG",
    ("mave", "central"): "csMAVE",
    ("opg", "central"): "csOPG",
}


def r_directions(data, method, dimension):
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        code = (
            f"fit <- MAVE::mave(y ~ ., read.csv('data.csv'), method='{method}', "
            f"max.dim={dimension});"
            f"cat(fit$dir[[{dimension}]], file='out.txt')"
        )
        subprocess.run(["Rscript", "-e", code], cwd=folder, check=True, capture_output=True)
        return np.loadtxt(Path(folder) / "out.txt").reshape(dimension, -1).T


def run_cell(name, target, model, n, runs, with_r, cache):
    rng, ours, theirs = generator(model, n), [], []
    for run in range(runs):
        x, y, truth = MODELS[model](rng, n)
        data, d = frame(x, y), truth.shape[1]
        ours.append(
            sdr.trace_correlation(
                getattr(sdr, name)("y ~ .", data, target=target, dimension=d), truth
            )
        )
        kept = cache and cache / f"{name}-{target}-{model}-{n}-{run}.json"
        if kept and kept.exists():
            theirs.append(json.loads(kept.read_text()))
        elif with_r:
            theirs.append(
                sdr.trace_correlation(r_directions(data, R_METHODS[name, target], d), truth)
            )
            if kept:
                kept.write_text(json.dumps(theirs[-1]))
    return {
        "method": f"{name}, {target}",
        "model": model,
        "n": n,
        "runs": runs,
        "ours": np.mean(ours),
        "R": np.mean(theirs or np.nan),
    }


if __name__ == "__main__":
    parser = arguments(__doc__, 12)
    parser.add_argument("--sizes", type=int, nargs="*", default=[400, 2000, 10000])
    parser.add_argument("--cache", type=Path, help="a folder in which to keep R's results")
    args = parser.parse_args()
    with_r = has_r_package("MAVE")
    cells = [
        (
            name,
            target,
            model,
            n,
            max(1, args.runs * 400 // n, args.runs // 4 * (n <= 2000)),
            with_r,
            args.cache,
        )
        for n in args.sizes
        for name, target in R_METHODS
        for model in MODELS
        if (target == "central" or model != "spread")
        and ((name, target) != ("opg", "central") or n == 400)
    ]
    results = pd.DataFrame(in_parallel(run_cell, cells, args.jobs))
    print(markdown(results, 4))
    print(markdown(results.groupby(["method", "n", "runs"])[["ours", "R"]].mean().reset_index(), 4))

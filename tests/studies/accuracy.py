"""Accuracy of SIR on Li's (1991) models, of IHT after Gan and You (2016), and of sparse_sir."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, frame, generator, li, markdown
from matplotlib import pyplot

import sdrmodels as sdr

LI = {
    "x1 + x2 + x3 + x4 + e": (
        100,
        np.array([[1, 1, 1, 1, 0]]).T,
        lambda x, e: x[:, :4].sum(axis=1) + e,
    ),
    "x1(x1 + x2 + 1) + 0.5e": (
        400,
        np.eye(10, 2),
        lambda x, e: x[:, 0] * (x[:, 0] + x[:, 1] + 1) + 0.5 * e,
    ),
    "x1(x1 + x2 + 1) + e": (400, np.eye(10, 2), lambda x, e: x[:, 0] * (x[:, 0] + x[:, 1] + 1) + e),
    "x1/(0.5 + (x2 + 1.5)^2) + 0.5e": (400, np.eye(10, 2), lambda x, e: li(x, 0.5 * e)),
    "x1/(0.5 + (x2 + 1.5)^2) + e": (400, np.eye(10, 2), li),
}


def curved(x, e):
    return x[:, 0] + 0.2 * (x[:, 0] + x[:, 1]) ** 2 + 0.2 * e


def uneven(x, e):
    return x[:, 0] + np.exp(x[:, 1] / 2) * e


def accuracies(method, model, n, truth, runs, dimension=None):
    rng, found = generator(n, len(truth)), []
    for _ in range(runs):
        x = rng.standard_normal((n, len(truth)))
        fit = method(
            "y ~ .",
            frame(x, model(x, rng.standard_normal(n))),
            dimension=dimension or truth.shape[1],
        )
        found.append(sdr.trace_correlation(fit, truth))
    return np.array(found)


def described(values):
    return f"{values.mean():.3f} ({values.std(ddof=1):.3f})"


def li_table(runs):
    rows = [
        {"y": name, "n": n, "p": len(truth)}
        | {
            f"{h} slices": described(accuracies(partial(sdr.sir, slices=h), model, n, truth, runs))
            for h in (5, 10, 20)
        }
        for name, (n, truth, model) in LI.items()
    ]
    print(markdown(pd.DataFrame(rows)), end="\n\n")


def iht_tables(runs, figure):
    rows = [
        {"p": p}
        | {
            f"n = {n}": described(accuracies(sdr.iht, curved, n, np.eye(p, 2), runs))
            for n in (300, 500, 1000, 5000)
        }
        for p in (4, 8, 16, 40, 120)
    ]
    print(markdown(pd.DataFrame(rows)), end="\n\n")
    methods = {
        "IHT": sdr.iht,
        "IHT, response": partial(sdr.iht, kind="response"),
        "IHT, 2 moments": partial(sdr.iht, moments=2),
        "SIR": partial(sdr.sir, slices=10),
    }
    rows = [
        {"y": name}
        | {
            label: described(accuracies(method, model, 300, np.eye(8, 2), runs))
            for label, method in methods.items()
        }
        for name, model in [("x1 + 0.2(x1 + x2)^2 + 0.2e", curved), ("x1 + exp(x2/2) e", uneven)]
    ]
    print(markdown(pd.DataFrame(rows)), end="\n\n")
    drawing, axes = pyplot.subplots(1, 2, figsize=(7, 3), sharey=True, layout="constrained")
    for ax, n in zip(axes, (300, 500), strict=True):
        boxes = [
            accuracies(methods[name], curved, n, np.eye(8, 2), runs) for name in ("IHT", "SIR")
        ]
        boxes.append(accuracies(partial(sdr.covk, moments=1), curved, n, np.eye(8, 2), runs, 1))
        ax.boxplot(boxes, tick_labels=["IHT", "SIR, 10 slices", "OLS"])
        ax.set_title(f"n = {n}, p = 8")
    axes[0].set_ylabel("trace correlation with the truth")
    if figure:
        drawing.savefig(figure, dpi=90)


def sparse_table(runs):
    rows, active = [], [0, 200, 400, 600, 800]
    for name, link in [
        ("t + e", lambda t, e: t + e),
        ("exp(t/2 + e/2)", lambda t, e: np.exp((t + e) / 2)),
    ]:
        for correlation in (0.0, 0.5):
            rng, found = generator(name, correlation), []
            for _ in range(runs):
                x = rng.standard_normal((300, 1000))
                for j in range(1, 1000):
                    x[:, j] = correlation * x[:, j - 1] + np.sqrt(1 - correlation**2) * x[:, j]
                fit = sdr.sparse_sir(
                    "y ~ .", frame(x, link(x[:, active].sum(axis=1), rng.standard_normal(300)))
                )
                chosen = set(np.flatnonzero(fit.directions.any(axis=1)))
                found.append(
                    [
                        len(set(active) - chosen),
                        len(chosen - set(active)),
                        100 * (fit.dimension == 1),
                    ]
                )
            names = ["missed, of 5", "false picks, of 995", "% dimension 1"]
            rows.append(
                {
                    "y": name,
                    "neighbours' correlation": correlation,
                    **dict(zip(names, np.mean(found, axis=0), strict=True)),
                }
            )
    print(markdown(pd.DataFrame(rows), 2))


if __name__ == "__main__":
    parser = arguments(__doc__, 100)
    parser.add_argument("--figure", type=Path, help="where to save the box plots")
    args = parser.parse_args()
    li_table(args.runs)
    iht_tables(args.runs, args.figure)
    sparse_table(args.runs // 4)

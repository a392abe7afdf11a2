"""How often, in percent, each selector finds the true dimension."""

import numpy as np
import pandas as pd
from common import arguments, frame, generator, in_parallel, li, markdown

import sdrmodels as sdr

MODELS = {
    "e": (0, lambda x, e: e),
    "x1 + e": (1, lambda x, e: x[:, 0] + e),
    "x1^2 + 0.5e": (1, lambda x, e: x[:, 0] ** 2 + 0.5 * e),
    "x1/(0.5 + (x2 + 1.5)^2) + 0.2e": (2, lambda x, e: li(x, 0.2 * e)),
    "x1 + 0.2(x1 + x2)^2 + 0.2e": (
        2,
        lambda x, e: x[:, 0] + 0.2 * (x[:, 0] + x[:, 1]) ** 2 + 0.2 * e,
    ),
    "x1 + x2^2 + 0.2e": (2, lambda x, e: x[:, 0] + x[:, 1] ** 2 + 0.2 * e),
    "x1 x2 + x3^2 + 0.2e": (3, lambda x, e: x[:, 0] * x[:, 1] + x[:, 2] ** 2 + 0.2 * e),
}
NOISE, LINEAR, SQUARE, RATIONAL, CURVED, ADDITIVE, THREE = MODELS
CELLS = [
    ("sir", NOISE, 200, 7),
    ("sir", NOISE, 1000, 50),
    ("sir", LINEAR, 200, 7),
    ("sir", LINEAR, 1000, 50),
    ("sir", RATIONAL, 600, 7),
    ("sir", RATIONAL, 2000, 30),
    ("cume", NOISE, 200, 7),
    ("cume", RATIONAL, 600, 7),
    ("iht", NOISE, 200, 7),
    ("iht", CURVED, 600, 7),
    ("save", NOISE, 200, 7),
    ("save", SQUARE, 400, 7),
    ("directional", ADDITIVE, 600, 7),
    ("directional", THREE, 1000, 7),
    ("phd", NOISE, 200, 7),
    ("phd", THREE, 1000, 7),
]
SELECTORS = {
    "test": ("test", {"test": "robust"}),
    "bic": ("bic", {}),
    "bic, n^(1/2)": ("bic", {"penalty": "n^(1/2)"}),
    "ladle": ("ladle", {"n_resamples": 50}),
    "augment": ("augment", {}),
    "cv": ("cv", {"folds": 5}),
}


def run_cell(method, name, n, p, runs):
    rng, (dimension, model), found = generator(method, name, n, p), MODELS[name], []
    headline = (method, name, p) == ("sir", RATIONAL, 7)
    for run in range(runs):
        x = rng.standard_normal((n, p))
        fit = getattr(sdr, method)("y ~ .", frame(x, model(x, rng.standard_normal(n))))
        right = {}
        for label, (selector, options) in SELECTORS.items():
            # Cross-validation refits the smoother, and takes most of the time.
            if selector != "cv" or run < runs // 5 or headline:
                right[label] = (
                    fit.select_dimension(
                        selector, **{} if headline and label != "bic, n^(1/2)" else options
                    ).dimension
                    == dimension
                )
        found.append(right)
    return {
        "method": method,
        "y": name,
        "d": dimension,
        "n": n,
        "p": p,
        **(100 * pd.DataFrame(found, dtype=np.float64).mean()),
    }


if __name__ == "__main__":
    args = arguments(__doc__, 100).parse_args()
    print(
        markdown(
            pd.DataFrame(in_parallel(run_cell, [(*cell, args.runs) for cell in CELLS], args.jobs)),
            0,
        )
    )

"""Sketched p-values of the dimension tests beside exact ones, where the exact are near 0.05."""

import numpy as np
import pandas as pd
from common import arguments, frame, generator, in_parallel, markdown
from scipy.optimize import brentq

import sdrmodels as sdr
from sdrmodels._inference.testing import dimension_test
from sdrmodels._sampling import sliced_traces, traces

CELLS = [
    (method, law, n, p)
    for method, n, p in [("sir", 2000, 250), ("save", 2000, 50), ("phd", 2000, 50)]
    for law in ("normal", "t5", "skewed", "binary")
]


def null_law(method, data, exact):
    for module in (traces, sliced_traces):
        module.EXACT_SIZE, module.EXACT_CELLS = (10**4, 10**9) if exact else (100, 10**7)
    return dimension_test(getattr(sdr, method)("y ~ .", data)._fit, "robust").quadratic_forms([1])[
        0
    ]


def pvalue(law, statistic):
    return type(law)(statistic, law.df, law.s1, law.s2, law.s3).test().pvalue


def run_cell(method, law, n, p, runs):
    rng, found = generator(method, law, n, p), []
    for _ in range(runs):
        x = rng.standard_normal((n, p))
        if law == "t5":
            x *= np.sqrt(3 / rng.chisquare(5, (n, 1)))
        elif law != "normal":
            x[:, 1:] = np.exp(x[:, 1:] / 2) if law == "skewed" else x[:, 1:] > 1.5
        data = frame(x, x[:, 0] + x[:, 0] ** 2 + rng.standard_normal(n))
        exact, sketched = (null_law(method, data, one) for one in (True, False))
        critical = brentq(lambda t, law=exact: pvalue(law, t) - 0.05, exact.s1, 10 * exact.s1)
        found.append(pvalue(sketched, critical))
    return {"method": method, "predictors": law, "p": p, "least": min(found), "most": max(found)}


if __name__ == "__main__":
    args = arguments(__doc__, 20).parse_args()
    rows = in_parallel(run_cell, [(*cell, args.runs) for cell in CELLS], args.jobs)
    print(markdown(pd.DataFrame(rows), 4))

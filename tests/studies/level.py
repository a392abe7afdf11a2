"""Level and power of the default tests at a nominal 5%.

A cell is a method, a design, n, p and the true dimension d. Level: the test of d, and the tests of
the last predictor, marginal and given d. Power: the tests of d - 1 and of x1.
"""

import itertools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, frame, generator, in_parallel, li, markdown

import sdrmodels as sdr

TREND = [None, lambda x, e: x[:, 0] + 0.5 * e, lambda x, e: li(x, 0.2 * e)]
BOTH = [None, lambda x, e: x[:, 0] + 0.5 * e, lambda x, e: x[:, 0] + x[:, 1] ** 2 + 0.2 * e]
CURVED = [None, lambda x, e: x[:, 0] ** 2 + 0.5 * e, lambda x, e: x[:, 0] * x[:, 1] + 0.3 * e]
LINKED = [None, TREND[1], lambda x, e: x[:, 0] + 0.5 * x[:, 0] * x[:, 1] + 0.3 * e]

ANY = ["normal", "tied", "binary", "count", "weights", "factor", "skewed"]
SLICED = ["5 slices", "20 slices", "groups"]
UNEQUAL = ["t5", "var 0.25+x1^2", "var exp(x1)", "var exp(-x1^2)"]

# ire's default tests are sir's, and save's are directional's.
METHODS = {
    "sir": (sdr.sir, {"slices": 10}, TREND, ANY + SLICED + UNEQUAL),
    "save": (sdr.save, {}, BOTH, [*ANY, "10 slices", "20 slices", "groups", "t5"]),
    "cume": (sdr.cume, {}, TREND, ANY + UNEQUAL),
    "covk": (sdr.covk, {}, TREND, ANY + UNEQUAL),
    "iht": (sdr.iht, {}, LINKED, ANY + UNEQUAL),
    "iht, 2 moments": (sdr.iht, {"moments": 2}, LINKED, ANY + UNEQUAL),
    "phd": (sdr.phd, {}, CURVED, [*ANY, "t5"]),
    "phdk": (sdr.phdk, {}, CURVED, [*ANY, "t5"]),
}
SIZES, WIDTHS = (200, 400, 2000), (4, 6, 10)
LEVELS = ["dimension", "coordinate", "given d"]


def draw(rng, design, model, n, p):
    x, options, more = rng.standard_normal((n, p)), {}, {}
    if design == "skewed":
        x[:, 2:] = (rng.chisquare(3, (n, p - 2)) - 3) / np.sqrt(6)
    elif design == "t5":
        x *= np.sqrt(3 / rng.chisquare(5, (n, 1)))
    elif design.startswith("var"):
        first = x[:, :1]
        variance = [0.25 + first**2, np.exp(first), np.exp(-(first**2))][UNEQUAL.index(design) - 1]
        x[:, 2:] *= np.sqrt(variance)
    elif design == "groups":
        more["g"], options["groups"] = rng.random(n) < 0.4, "g"
        # The second group has another mean, scale and correlation.
        x[more["g"], 2:] = 1 + 1.5 * x[more["g"], 2:] + 0.7 * x[more["g"], :1]
    elif design == "weights":
        options["weights"] = rng.gamma(3, size=n)
    elif design.endswith("slices"):
        options["slices"] = int(design.split()[0])
    noise = rng.standard_normal(n)
    y = noise if model is None else model(x, noise)
    if design == "tied":
        y = np.round(2 * y)
    elif design == "binary":
        y = (y > 0.3).astype(float)
    elif design == "count":
        y = rng.poisson(np.exp(1 + np.tanh(y)))
    data = frame(x, y, **more)
    if design == "factor":
        data[f"x{p}"] = pd.Categorical.from_codes(rng.integers(3, size=n), ["a", "b", "c"])
    return data, options


def run_cell(method, design, n, p, d, runs, classical):
    warnings.simplefilter("error")
    function, own, models, _ = METHODS[method]
    rng, records = generator(method, design, n, p, d), []
    for run in range(runs):
        data, options = draw(rng, design, models[d], n, p)
        fit = function("y ~ .", data, **own | options)
        tests = fit.test_dimension(max_dimension=d)["pvalue"].tolist()
        record = {"coordinate": fit.test_coordinates(drop=f"x{p}")["pvalue"].item()}
        if len(tests) > d:
            record["dimension"] = tests[d]
        if 0 < d <= len(tests):
            record["given d"] = fit.test_coordinates(drop=f"x{p}", dimension=d)["pvalue"].item()
            record["dimension power"] = tests[d - 1]
        if d and run < runs // 10:
            record["coordinate power"] = fit.test_coordinates(drop="x1")["pvalue"].item()
        if classical and method in ("sir", "save", "phd") and run < runs // 4:
            found = fit.test_dimension("classical", max_dimension=d)["pvalue"].tolist()
            if len(found) > d:
                record["classical dimension"] = found[d]
            if method != "phd":
                record["classical coordinate"] = fit.test_coordinates(
                    drop=f"x{p}", method="classical"
                )["pvalue"].item()
        assert not np.isnan(list(record.values())).any()
        records.append(record)
    pvalues = pd.DataFrame(records)
    rates = 100 * (pvalues <= 0.05).sum() / pvalues.count()
    return {"method": method, "design": design, "n": n, "p": p, "d": d, **rates}


def cells(methods, designs, fraction):
    """All 27 cells of a design, or a ninth or a third that is balanced over n, p and d."""
    for method in methods:
        for k, design in enumerate(METHODS[method][3]):
            for i, j, d in itertools.product(range(3), repeat=3):
                third = (i + j + d + k // 3) % 3 == 0
                chosen = {1: True, 3: third, 9: third and (i - d - k) % 3 == 0}[fraction]
                if chosen and (not designs or design in designs):
                    yield method, design, SIZES[i], WIDTHS[j], d


def span(values):
    values = values.dropna()
    return "" if values.empty else f"{values.min():.1f}-{values.max():.1f}"


def report(results):
    rows = []
    for (method, design), cell in results.groupby(["method", "design"], sort=False):
        levels = cell[LEVELS].stack().dropna()
        row = {"method": method, "design": design, **{name: span(cell[name]) for name in LEVELS}}
        row["below 3.5, above 6.5"] = (
            f"{(levels < 3.5).sum()}, {(levels > 6.5).sum()} of {len(levels)}"
        )
        row["power"] = "{:.0f}, {:.0f}".format(
            *cell[["dimension power", "coordinate power"]].mean()
        )
        rows.append(row | {name: span(cell[name]) for name in cell.filter(like="classical")})
    print(markdown(pd.DataFrame(rows)))


if __name__ == "__main__":
    parser = arguments(__doc__, 2000)
    parser.add_argument("--methods", nargs="*", default=list(METHODS))
    parser.add_argument("--designs", nargs="*")
    parser.add_argument(
        "--fraction", type=int, choices=(1, 3, 9), default=1, help="run 1/k of the cells"
    )
    parser.add_argument("--no-classical", action="store_true")
    parser.add_argument("--save", type=Path, help="a CSV file of the cells' rates, to resume")
    args = parser.parse_args()
    found = pd.read_csv(args.save).to_dict("records") if args.save and args.save.exists() else []
    done = {tuple(row.values())[:5] for row in found}
    wanted = cells(args.methods, args.designs, args.fraction)
    work = [(*cell, args.runs, not args.no_classical) for cell in wanted if cell not in done]
    for row in in_parallel(run_cell, work, args.jobs) if work else ():
        found.append(row)
        if args.save:
            pd.DataFrame(found).to_csv(args.save, index=False)
    report(pd.DataFrame(found))

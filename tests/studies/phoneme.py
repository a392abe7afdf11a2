"""PLS and PCR when the response depends on only five principal components of the predictors.

Takes the path of the log-periodograms of 'aa' and 'ao' (Hastie, Tibshirani and Friedman's
extract from TIMIT).
"""

from pathlib import Path

import numpy as np
import pandas as pd
from common import arguments, frame, generator, in_parallel, markdown
from matplotlib import pyplot

import sdrmodels as sdr

FIRST_COMPONENTS, SIZES, COUNTS = (1, 6, 11, 16), (30, 100), np.arange(1, 11)


def errors(path, first, n, runs):
    """Mean squared error on the other rows, over the response's variance: (method, run, count)."""
    x = pd.read_csv(path).select_dtypes("number").to_numpy()
    scores = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)[0] * np.sqrt(len(x))
    rng, found = generator(first, n), np.empty((2, runs, len(COUNTS)))
    y = scores[:, first - 1 : first + 4].sum(axis=1) + 0.5 * rng.standard_normal(len(x))
    for run in range(runs):
        train = rng.permutation(len(x)) < n
        for k, method in enumerate((sdr.pls, sdr.pcr)):
            fit = method("y ~ .", frame(x[train], y[train]), dimension=10)
            scores_of_rest = fit.transform(frame(x[~train], y[~train])).to_numpy()
            predicted = y[train].mean() + (scores_of_rest * fit.y_loadings.to_numpy()).cumsum(
                axis=1
            )
            found[k, run] = np.square(predicted.T - y[~train]).mean(axis=1) / y.var()
    return found


if __name__ == "__main__":
    parser = arguments(__doc__, 200)
    parser.add_argument("data", type=Path)
    parser.add_argument("--figure", type=Path, help="where to save the box plots")
    args = parser.parse_args()
    cells = [(args.data, first, n, args.runs) for n in SIZES for first in FIRST_COMPONENTS]
    figure, axes = pyplot.subplots(2, 4, figsize=(12, 5.5), sharey=True, layout="constrained")
    rows = []
    for ax, (_, first, n, _), found in zip(
        axes.flat, cells, in_parallel(errors, cells, args.jobs), strict=True
    ):
        for k, name in enumerate(("PLS", "PCR")):
            style = {
                "patch_artist": True,
                "boxprops": {"facecolor": f"C{k}"},
                "medianprops": {"color": "black"},
            }
            ax.boxplot(
                found[k],
                positions=COUNTS + 0.4 * k - 0.2,
                widths=0.35,
                showfliers=False,
                label=name,
                **style,
            )
            medians = np.median(found[k], axis=0)
            rows.append(
                {
                    "n": n,
                    "components": f"{first}-{first + 4}",
                    "method": name,
                    **{c: medians[c - 1] for c in (1, 3, 5, 10)},
                }
            )
        ax.set(title=f"components {first}-{first + 4}, n = {n}", xticks=COUNTS, xticklabels=COUNTS)
    figure.supxlabel("components fitted")
    figure.supylabel("prediction error over the response's variance")
    axes[0, 0].legend()
    print(markdown(pd.DataFrame(rows), 2))
    if args.figure:
        figure.savefig(args.figure, dpi=80)

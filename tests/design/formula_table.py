"""The data for formulas.tsv, and how a design's span is recorded there.

To record a new row, add its reference and formula, and run this file with R installed.
"""

import csv
import io
import subprocess
import tempfile
from pathlib import Path

import formulaic
import numpy as np
import pandas as pd
from scipy import linalg, special

TABLE = Path(__file__).with_name("formulas.tsv")
N = 240


def uniform(column):
    """Irregular values by a formula, so that no generator's stream has to stay the same."""
    rows = np.arange(1, N + 1, dtype=np.int64) + 1000 * column
    return ((rows**3 * 7919 + rows**2 * 104_729) % 100_003 + 0.5) / 100_003


def normal(column):
    return special.ndtri(uniform(column)).round(6)


def drawn(column, values):
    return np.array(values)[(uniform(column) * len(values)).astype(int)]


FRAME = pd.DataFrame(
    {
        **{name: normal(j) for j, name in enumerate(["y", "x", "z", "w", "Sepal.Length"])},
        "body mass": normal(5),
        "pos": np.exp(normal(6)),
        "p": uniform(7),
        "k": drawn(8, [1, 2, 3, 4, 5]),
        "j": drawn(9, [-2, -1, 0, 1, 2, 3]),
        "f": drawn(10, ["a", "b", "c"]),
        "g": drawn(11, ["u", "v"]),
        "m": drawn(12, ["r", "s", "t"]),
        "b": drawn(13, [False, True]),
        "t": drawn(14, [False, True]),
        "digits": drawn(15, ["10", "20", "40"]),
        "date": pd.Timestamp("2020-01-01") + pd.to_timedelta(drawn(16, range(700)), "D"),
    }
).astype({"digits": "category"})
FRAME["day"] = FRAME["date"].dt.strftime("%Y-%m-%d")
NIR = pd.DataFrame({900 + 2 * j: 0.1 + uniform(20 + j) for j in range(6)})
DATA = {**FRAME, "NIR": NIR}
# The columns that a dot stands for.
FEW = ["y", "x", "z", "f", "g"]
PROBES = np.column_stack([normal(j) for j in (30, 31, 32)])


def data_for(formula):
    return FRAME[FEW] if {".", ".^2", "(.)^2"} & set(formula.split()) else DATA


def span_of(columns):
    """The rank beside a constant, and the squared lengths of three vectors' projections."""
    centred = np.asarray(columns, float) - np.mean(np.asarray(columns, float), axis=0)
    centred = centred[:, centred.any(axis=0)]
    basis = linalg.orth(centred / np.linalg.norm(centred, axis=0), rcond=1e-10)
    return basis.shape[1], np.square(basis.T @ PROBES).sum(axis=0)


def rows():
    with TABLE.open(encoding="utf-8") as lines:
        return list(csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))


R_PROGRAM = """
library(splines)
d <- read.csv("frame.csv", check.names=FALSE, stringsAsFactors=TRUE)
d <- within(d, {b <- b == "True"; t <- t == "True"})
d <- within(d, {digits <- factor(digits); date <- as.Date(date)})
d$NIR <- as.matrix(read.csv("nir.csv", check.names=FALSE))
d <- d[readLines("names.txt")]
x <- model.matrix(as.formula(readLines("formula.txt")), d)
write.csv(x[, colnames(x) != "(Intercept)", drop=FALSE], row.names=FALSE)
"""


def from_r(formula, folder):
    (folder / "formula.txt").write_text(formula + "\n")
    (folder / "names.txt").write_text("\n".join(data_for(formula)) + "\n")
    run = subprocess.run(["Rscript", "main.R"], cwd=folder, stdout=subprocess.PIPE, check=True)
    return pd.read_csv(io.BytesIO(run.stdout))


def from_formulaic(formula, folder):
    data = FRAME[FEW] if data_for(formula) is not DATA else FRAME
    return formulaic.model_matrix(formula, data).rhs.drop(columns="Intercept", errors="ignore")


def record():
    lines = ["reference\tformula\tcolumns\trank\tspan"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        FRAME.to_csv(folder / "frame.csv", index=False)
        NIR.to_csv(folder / "nir.csv", index=False)
        (folder / "main.R").write_text(R_PROGRAM)
        for row in rows():
            reference, formula = row["reference"], row["formula"]
            columns = {"R": from_r, "formulaic": from_formulaic}[reference](formula, folder)
            assert len(columns) == N, formula
            rank, span = span_of(columns)
            lengths = " ".join(f"{length:.9g}" for length in span)
            lines.append(f"{reference}\t{formula}\t{columns.shape[1]}\t{rank}\t{lengths}")
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    record()

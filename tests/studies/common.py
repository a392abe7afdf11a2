"""What the studies share: a pool of workers, seeds, and tables in Markdown."""

import argparse
import os
import shutil
import subprocess
import zlib
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import pandas as pd


def arguments(doc, runs):
    parser = argparse.ArgumentParser(description=doc)
    parser.add_argument("--runs", type=int, default=runs)
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser


def generator(*cell):
    """Each cell's draws follow from its description alone."""
    return np.random.default_rng(zlib.crc32(repr(cell).encode()))


def in_parallel(function, cells, jobs):
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    with ProcessPoolExecutor(jobs, get_context("spawn")) as pool:
        yield from pool.map(function, *zip(*cells, strict=True))


def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    found = shutil.which("Rscript") and subprocess.run(command, capture_output=True).returncode == 0
    if not found:
        print(f"R's {name} is not installed, so it is left out.")
    return bool(found)


def frame(x, y, **more):
    return pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(x.shape[1])]).assign(y=y, **more)


def li(x, noise):
    return x[:, 0] / (0.5 + (x[:, 1] + 1.5) ** 2) + noise


def markdown(table, digits=1):
    rows = [
        [f"{v:.{digits}f}" if isinstance(v, float) else str(v) for v in row]
        for row in table.to_numpy(object)
    ]
    lines = [list(map(str, table.columns)), ["---"] * table.shape[1], *rows]
    return "\n".join("| " + " | ".join(line).replace("nan", "") + " |" for line in lines)

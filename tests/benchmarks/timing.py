"""Timing of Python callables and of R code, each the best of a few runs."""

import shutil
import subprocess
import tempfile
import time
import tracemalloc
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd


def seconds(work, budget=2.0, least=2):
    """The best of the `least` runs, and of as many as fit in the budget."""
    times, start = [], time.perf_counter()
    while len(times) < least or (time.perf_counter() - start < budget and len(times) < 500):
        before = time.perf_counter()
        work()
        times.append(time.perf_counter() - before)
    return min(times)


def extra_bytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


@cache
def has_r(package):
    command = ["Rscript", "-e", f"library({package})"]
    return (
        bool(shutil.which("Rscript"))
        and subprocess.run(command, capture_output=True).returncode == 0
    )


def r_seconds(package, code, data):
    """`code` sees the frame as `d`. NaN if the package is not installed."""
    if not has_r(package):
        return np.nan
    script = f"""
        suppressMessages(library({package})); d <- read.csv("data.csv"); times <- c()
        while (sum(times) < 2) {{
            start <- Sys.time(); capture.output({{ {code} }})
            times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
        }}
        cat(min(times), file = "seconds.txt")"""
    with tempfile.TemporaryDirectory() as folder:
        data.to_csv(Path(folder) / "data.csv", index=False)
        (Path(folder) / "run.R").write_text(script)
        subprocess.run(["Rscript", "run.R"], cwd=folder, check=True, capture_output=True)
        return float((Path(folder) / "seconds.txt").read_text())


def simulated(n, p, linear=False):
    rng = np.random.default_rng(n + p)
    x, noise = 3 + rng.standard_normal((n, p)), 0.5 * rng.standard_normal(n)
    if linear:
        x += rng.standard_normal((n, 30)) @ (
            rng.standard_normal((30, p)) / np.arange(1, 31)[:, None]
        )
    y = (
        x @ rng.standard_normal(p) / p**0.5
        if linear
        else (x[:, 0] - 3) / (0.5 + (x[:, 1] - 1.5) ** 2)
    )
    data = pd.DataFrame(x, columns=[f"x{j + 1}" for j in range(p)])
    return x, y + noise, data.assign(y=y + noise)


def show(value):
    if np.isnan(value):
        return "not installed"
    return f"{value:.3g} s" if value >= 0.1 else f"{1000 * value:.3g} ms"

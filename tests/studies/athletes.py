"""The published dimension tests for the athletes: 269.50, 80.02, 38.69 and 19.93.

Takes the path of the data as R's dr ships them (Cunningham and Telford).
"""

import sys

import pandas as pd

import sdrmodels as sdr

if __name__ == "__main__":
    terms = " + ".join(
        f"log({name})" for name in ("SSF", "Wt", "Hg", "Ht", "WCC", "RCC", "Hc", "Ferr")
    )
    fit = sdr.sir(
        f"LBM ~ {terms}", pd.read_csv(sys.argv[1]), slices=[51.75, 54.78, 58, 63.04, 68, 75, 82]
    )
    print(fit.slice_sizes.tolist(), fit.test_dimension("classical").round(3), sep="\n")

import os

import matplotlib
import pytest
from hypothesis import settings
from matplotlib import pyplot

# The test workers already fill the cores.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")

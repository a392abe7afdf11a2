"""The speed targets, then every method through every interface."""

import runpy
from pathlib import Path

if __name__ == "__main__":
    for script in ("targets.py", "interfaces.py"):
        runpy.run_path(str(Path(__file__).with_name(script)), run_name="__main__")

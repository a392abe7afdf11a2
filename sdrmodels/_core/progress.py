"""A bar for any loop that runs long, in a terminal or a notebook."""

import sys
import time
from collections.abc import Iterable, Iterator

lazy from tqdm.auto import tqdm

# Seconds. A slow call is often many loops, so the bar must come well before any of them is slow.
DELAY = 0.5


def is_watched() -> bool:
    return bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules


def progress[T](steps: Iterable[T], total: int, label: str) -> Iterator[T]:
    """The bar is not even made before the delay, so that a quick loop pays nothing for it."""
    remaining, start = iter(steps), time.monotonic()
    for done, step in enumerate(remaining, 1):
        yield step
        if done < total and time.monotonic() - start > DELAY and is_watched():
            yield from tqdm(remaining, label, total, leave=False, initial=done)

"""Messages and progress bars, on standard error."""

import contextlib
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from tqdm import tqdm


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


def progress(label: str, items: Iterable[Any] | None = None, **options: Any) -> tqdm:
    """A bar with the time left. It skips short jobs, and is sparse in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 30
    options = {"delay": 2, "mininterval": interval, "maxinterval": 60, "smoothing": 0.05} | options
    return tqdm(items, desc=label, dynamic_ncols=True, **options)


@contextlib.contextmanager
def muted_native_logs() -> Iterator[None]:
    """Drops what C++ libraries write to standard error; no setting stops TensorFlow's banners."""
    sys.stderr.flush()
    saved = os.dup(2)
    try:
        with open(os.devnull, "w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)

"""Small functions that dlib needs and its libraries no longer have."""

import glob
import importlib.resources
import json
import os
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl.errors import ConfigError


class Bernoulli:
    def __init__(self, probs: Any) -> None:
        self.probs = probs

    def entropy(self) -> Any:
        import tensorflow as tf

        return -tf.math.xlogy(self.probs, self.probs) - tf.math.xlog1py(1 - self.probs, -self.probs)


def write_animation(path: str, frames: Sequence[np.ndarray], fps: float) -> None:
    from PIL import Image

    first, *rest = (Image.fromarray(np.round(255 * f.clip(0, 1)).astype(np.uint8)) for f in frames)
    first.save(path, save_all=True, append_images=rest, duration=1000 / fps, loop=0)


def copy_tree(source: str, target: str) -> None:
    """Copies contents only, so that a read-only input gives a writable output."""
    for folder, _, files in os.walk(source):
        copy = os.path.join(target, os.path.relpath(folder, source))
        os.makedirs(copy, exist_ok=True)
        for file in files:
            shutil.copyfile(os.path.join(folder, file), os.path.join(copy, file))


def resource_filename(package: str, path: str) -> str:
    return str(importlib.resources.files(package) / path)


def resource_listdir(package: str, path: str) -> list[str]:
    return sorted(os.listdir(resource_filename(package, path)))


def resource_isdir(package: str, path: str) -> bool:
    return os.path.isdir(resource_filename(package, path))


def load_results(pattern: str) -> Any:
    import pandas as pd

    files = sorted(glob.glob(pattern, recursive=True))
    if not files:
        raise ConfigError(f"No file matches {pattern!r}. Check --result_file_pattern.")
    return pd.DataFrame([json.loads(Path(file).read_text()) | {"path": file} for file in files])

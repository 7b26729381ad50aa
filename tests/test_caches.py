"""What is derived and kept on disk: compiled kernels and the image store."""

import copy
import importlib.util
import pickle
from pathlib import Path

import numba
import numpy as np

from disent_cl.data import store

PIXELS = np.random.default_rng(0).integers(256, size=(50, 32, 32, 3), dtype=np.uint8)


def fresh_kernel():
    file = Path("halving.py").absolute()
    file.write_text("from disent_cl.kernels import kernel\n@kernel\ndef half(x): return x / 2\n")
    spec = importlib.util.spec_from_file_location("halving", file)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module.half


def test_a_kernel_runs_where_nothing_is_writable(monkeypatch):
    Path("__pycache__").touch()  # A file in place of the folder stops even root.
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    monkeypatch.setenv("HOME", "/dev/null")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    half = fresh_kernel()
    assert half(3.0) == 1.5 and half.stats.cache_path is None


def test_the_copies_of_a_store_map_the_same_file():
    opened = store.open_store("copied", [], lambda: store.Contents(50, [PIXELS], {"a": np.ones(2)}))
    assert len(pickle.dumps(opened)) < 1000
    for twin in copy.deepcopy(opened), pickle.loads(pickle.dumps(opened)):
        assert (twin.folder, twin.digest) == (opened.folder, opened.digest)
        assert twin.arrays["a"].tolist() == [1, 1]
        np.testing.assert_array_equal(twin.take(np.arange(50)), PIXELS)

"""What is derived and kept on disk: compiled kernels and the image store."""

import copy
import importlib.util
import pickle
import pwd
import resource
import sys
from pathlib import Path

import numba
import numpy as np
import pytest

from disent_cl.data import locations, store
from disent_cl.errors import UserError

PIXELS = np.random.default_rng(0).integers(256, size=(50, 32, 32, 3), dtype=np.uint8)


def fresh_kernel(monkeypatch):
    file = Path("halving.py").absolute()
    if not file.exists():
        file.write_text("from disent_cl.kernels import kernel\n@kernel\ndef half(x): return x / 2")
    spec = importlib.util.spec_from_file_location("halving", file)
    module = importlib.util.module_from_spec(spec)
    monkeypatch.setitem(sys.modules, "halving", module)
    spec.loader.exec_module(module)
    return module.half


def test_a_kernel_runs_where_nothing_is_writable(monkeypatch):
    Path("__pycache__").touch()  # A file in place of the folder stops even root.
    monkeypatch.setenv("XDG_CACHE_HOME", "/dev/null/cache")
    monkeypatch.setenv("HOME", "/dev/null")
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    half = fresh_kernel(monkeypatch)
    assert half(3.0) == 1.5 and half.stats.cache_path is None


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_kernel_is_compiled_and_kept_again(monkeypatch, suffix):
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    fresh_kernel(monkeypatch)(3.0)
    (file,) = Path("__pycache__").glob(f"*.{suffix}")
    file.write_bytes(file.read_bytes()[:40])
    for hits in 0, 1:
        half = fresh_kernel(monkeypatch)
        assert half(3.0) == 1.5 and half.stats.cache_hits.total() == hits


@pytest.fixture
def open_images(tmp_path, monkeypatch):
    monkeypatch.setenv("DISENT_CL_CACHE", str(tmp_path / "cache"))
    contents = store.Contents(50, [PIXELS], {"a": np.ones(2)})
    return lambda: store.open_store("images", [], lambda: contents)


@pytest.mark.parametrize("name", ["pixels.u8", "store.json", "arrays.npz"])
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda file: file.write_bytes(b""),
        lambda file: file.write_bytes(b"{}"),
        lambda file: file.write_bytes(file.read_bytes()[:-30]),
        lambda file: file.write_bytes(b"\xff" * 3 + file.read_bytes()),
    ],
)
def test_a_damaged_store_is_rebuilt(open_images, name, damage, capsys):
    digest, folder = open_images().digest, open_images().folder
    damage(folder / name)
    for _ in range(2):
        rebuilt = open_images()
        np.testing.assert_array_equal(rebuilt.take(np.arange(50)), PIXELS)
        assert rebuilt.digest == digest and rebuilt.arrays["a"].tolist() == [1, 1]
    assert capsys.readouterr().err.count("damaged") == 1


def test_no_room_gets_one_line_and_leaves_nothing(open_images):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (PIXELS.nbytes // 2, limits[1]))
    try:
        with pytest.raises(UserError, match="Set DISENT_CL_CACHE to a writable folder with room"):
            open_images()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(Path("cache").rglob("pixels.u8"))


@pytest.mark.parametrize("home", [None, "/dev/null/home"])
def test_a_user_without_a_home_is_told_what_to_set(open_images, monkeypatch, home):
    for variable in "DISENT_CL_CACHE", "DISENTANGLEMENT_LIB_DATA", "XDG_CACHE_HOME", "HOME":
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(pwd, "getpwuid", {}.__getitem__)
    if home:
        monkeypatch.setenv("HOME", home)
    Path("here.npz").touch()
    assert locations.find("here.npz") == Path("here.npz").absolute()
    with pytest.raises(UserError, match="Set DISENT_CL_CACHE to a writable folder"):
        open_images()


def test_the_copies_of_a_store_map_the_same_file(open_images):
    opened = open_images()
    assert len(pickle.dumps(opened)) < 1000
    for twin in copy.deepcopy(opened), pickle.loads(pickle.dumps(opened)):
        assert (twin.folder, twin.digest) == (opened.folder, opened.digest)
        assert twin.arrays["a"].tolist() == [1, 1]
        np.testing.assert_array_equal(twin.take(np.arange(50)), PIXELS)

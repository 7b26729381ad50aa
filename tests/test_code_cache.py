"""Cached codes are right, whatever has happened to their files."""

import os
from pathlib import Path

import numpy as np
import pytest

import disent_cl
from disent_cl.errors import ConfigError, DataError
from disent_cl.represent import code_cache
from disent_cl.represent.code_table import CODES, ENTRY, INDEX

IDS = np.arange(288)[::-1]


class RowSums:
    """An encoder that counts its images."""

    count = 0

    def __call__(self, images):
        self.count += len(images)
        return images.sum(axis=(2, 3))


@pytest.fixture
def data(sprites, monkeypatch, tmp_path):
    monkeypatch.setenv("DISENT_CL_CACHE", str(tmp_path / "cache"))
    return disent_cl.load_dataset(sprites)


def encodings(data, ids=IDS, key="key"):
    """Looks the ids up, compares their codes with the true ones, and counts the images encoded."""
    encoder = RowSums()
    with code_cache.looked_up(data, encoder, key) as (_, table):
        np.testing.assert_array_equal(table(ids), RowSums()(data.observations(ids)))
    return encoder.count


def tables():
    return sorted(file.parent for file in Path("cache/codes").glob(f"*/{CODES}"))


def test_each_image_is_encoded_once_for_a_key(data):
    assert [encodings(data), encodings(data), encodings(data, key="other")] == [288, 0, 288]
    assert [encodings(data, key=None), encodings(data, key=None)] == [288, 288]
    assert len(tables()) == 2


@pytest.mark.parametrize(
    "field, rows, value",
    [
        ("id", 5, 10**12),
        ("id", 5, -1),
        ("id", [5, 200], [200, 5]),
        *(("width", slice(None), width) for width in (0, 32, 65, 10**9)),
        ("width", 7, 32),
        *(("codes", 100, value) for value in (np.nan, 0, 3.5)),
    ],
)
def test_a_damaged_table_is_rebuilt(data, field, rows, value):
    encodings(data, IDS[20:])
    (folder,) = tables()
    if field == "codes":
        np.memmap(folder / CODES, np.float32).reshape(-1, 64)[rows] = value
    else:
        np.memmap(folder / INDEX, ENTRY)[field][rows] = value
    assert encodings(data, IDS[:20]) >= 20  # New rows must not build on the damage.
    assert encodings(data) + encodings(data) <= 288
    assert encodings(data) == 0


@pytest.mark.parametrize("name", [CODES, INDEX])
def test_a_torn_file_loses_only_its_end(data, name):
    encodings(data)
    file = tables()[0] / name
    os.truncate(file, file.stat().st_size - 3)
    assert [encodings(data), encodings(data)] == [1, 0]


def test_random_damage_never_gives_a_wrong_code(data):
    rng = np.random.default_rng(0)
    for _ in range(60):
        encodings(data, rng.integers(288, size=rng.integers(1, 200)))
        file = tables()[0] / rng.choice([CODES, INDEX])
        content = file.read_bytes()
        start, end = np.sort(rng.integers(len(content), size=2))
        file.write_bytes(content[:start] + rng.bytes(rng.integers(40)) + content[end:])


def test_a_table_in_use_is_copied_and_not_trimmed(data, monkeypatch):
    monkeypatch.setenv("DISENT_CL_CODE_CACHE_GB", "0")
    with code_cache.looked_up(data, RowSums(), "key") as (_, table):
        table.prepare(IDS[88:])
        assert encodings(data) == 88
        assert len(tables()) == 1
    assert not tables()


def test_the_table_used_longest_ago_goes_first(data, monkeypatch):
    monkeypatch.setenv("DISENT_CL_CODE_CACHE_GB", str(2.5 * 288 * 64 * 4 / 1e9))
    for key in "a", "b":
        encodings(data, key=key)
    for age, folder in enumerate(tables(), 1):
        os.utime(folder, (age, age))
    for key in "a", "c":
        encodings(data, key=key)
    assert [folder.name[-1] for folder in tables()] == ["a", "c"]


@pytest.mark.parametrize("text", ["8GB", "-1", "nan"])
def test_a_bad_budget_is_refused_before_any_work(data, monkeypatch, text):
    monkeypatch.setenv("DISENT_CL_CODE_CACHE_GB", text)
    with pytest.raises(ConfigError, match=f"DISENT_CL_CODE_CACHE_GB='{text}'"):
        encodings(data)
    assert not tables()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a file that is always full")
def test_a_full_disk_gets_one_line_and_leaves_a_usable_table(data):
    with code_cache.looked_up(data, RowSums(), "key") as (_, table):
        index = tables()[0] / INDEX
        index.rename("index")
        index.symlink_to("/dev/full")
        with pytest.raises(DataError, match=r"No space left.*DISENT_CL_CACHE"):
            table(IDS)
        Path("index").replace(index)
    assert encodings(data) == 287

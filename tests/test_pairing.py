"""Rows and columns are read as they were meant, or refused with the flag that settles it."""

import argparse
import pickle
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

from disent_cl.cli import score_inputs
from disent_cl.data import naming
from disent_cl.data.pairing import pair
from disent_cl.errors import UserError

ROWS = 120
RANDOM = np.random.default_rng(0)
TRUE = np.column_stack([RANDOM.integers(3, size=ROWS), RANDOM.integers(5, size=ROWS)])
NUMBERS = np.column_stack([TRUE + 0.05 * RANDOM.normal(size=TRUE.shape), RANDOM.normal(size=ROWS)])
FILES = np.array([f"p{number:03}.png" for number in range(ROWS)])
SHUFFLE = RANDOM.permutation(ROWS)
CODES = pd.DataFrame(NUMBERS, columns=["z0", "z1", "z2"])
FACTORS = pd.DataFrame(TRUE, columns=["kind", "size"])


def read(codes, factors, *flags):
    parser = argparse.ArgumentParser()
    score_inputs.add_flags(parser)
    return score_inputs.read(parser.parse_args(["--codes", codes, "--factors", factors, *flags]))


def saved(codes, factors, *flags, index=False):
    codes.to_csv("c.csv", index=index)
    factors.to_csv("f.csv", index=index)
    return read("c.csv", "f.csv", *flags)


def assert_right(found, rows=slice(None)):
    np.testing.assert_allclose(found[0], NUMBERS[rows], rtol=1e-6, atol=1e-9)
    np.testing.assert_array_equal(found[1].values, TRUE[rows])


def save_hdf5(path, values):
    with h5py.File(path, "w") as file:
        file["anything"] = values


WRITERS = {
    "default.csv": lambda path, table: table.to_csv(path),
    "plain.csv.gz": lambda path, table: table.to_csv(path, index=False),
    "headerless.csv": lambda path, table: table.to_csv(path, header=False),
    "bare.tsv": lambda path, table: table.to_csv(path, sep="\t", header=False, index=False),
    "numbered.csv": lambda path, table: pd.DataFrame(table.values).to_csv(path, index=False),
    "named.csv": lambda path, t: pd.DataFrame(t.values).assign(f=FILES).to_csv(path, index=False),
    "twice.csv": lambda path, table: table.reset_index(names="Unnamed: 0").to_csv(path),
    "german.csv": lambda path, table: table.to_csv(path, sep=";", decimal=","),
    "minus.csv": lambda path, t: Path(path).write_text(t.to_csv().replace("-", "\u2212"), "utf-8"),
    "windows.csv": lambda path, t: t.assign(note="caf\u00e9").to_csv(path, encoding="cp1252"),
    "r.txt": lambda path, table: table.to_csv(path, sep=" ", index_label=False),
    "numpy.txt": lambda path, table: np.savetxt(path, table),
    "titled.txt": lambda path, table: np.savetxt(path, table, header=" ".join(table)),
    "titled.csv": lambda path, t: np.savetxt(path, t, delimiter=",", header="A, b\n" + ",".join(t)),
    "book.xlsx": lambda path, table: table.to_excel(path),
    "table.parquet": lambda path, table: table.to_parquet(path),
    "vectors.parquet": lambda path, table: pd.DataFrame({"v": list(table.values)}).to_parquet(path),
    "table.feather": lambda path, table: table.to_feather(path),
    "table.json": lambda path, table: table.to_json(path),
    "table.jsonl": lambda path, table: table.to_json(path, orient="records", lines=True),
    "array.npy": lambda path, table: np.save(path, table),
    "records.npy": lambda path, table: np.save(path, table.to_records()),
    "array.npz": lambda path, table: np.savez(path, table),
    "array.h5": save_hdf5,
    "array.mat": lambda path, table: scipy.io.savemat(path, {"values": table.values}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_what_numpy_and_pandas_write(name):
    for stem, table in ("c", CODES), ("f", FACTORS):
        WRITERS[name](f"{stem}_{name}", table)
        np.save(f"{stem}.npy", table)
    for codes, factors in (
        ("c.npy", f"f_{name}"),
        (f"c_{name}", "f.npy"),
        (f"c_{name}", f"f_{name}"),
    ):
        assert_right(read(codes, factors))


def test_a_first_row_that_counts_is_a_header_only_if_it_is_one_too_many():
    np.save("c.npy", NUMBERS)
    table = np.vstack([[0, 1], TRUE[1:]])
    np.savetxt("f.csv", table, "%d", ",")
    np.testing.assert_array_equal(read("c.npy", "f.csv")[1].values, table)
    np.testing.assert_array_equal(read("f.csv", "c.npy")[0], table)


def test_matlab_with_names_and_in_its_hdf5_form():
    scipy.io.savemat("c.mat", {"codes": NUMBERS, "files": FILES.astype(object)})
    FACTORS.assign(file=FILES).iloc[SHUFFLE].to_csv("f.csv")
    assert_right(read("c.mat", "f.csv"))
    with h5py.File("both.mat", "w", userblock_size=512) as file:
        file["codes"], file["factors"] = NUMBERS.T, TRUE.T
    assert_right(read("both.mat", "both.mat"))


@pytest.mark.parametrize("name", ["c.pkl", "c.pt", "c.rds", "c"])
def test_other_kinds_of_file_are_told_what_is_read(name):
    Path(name).write_bytes(pickle.dumps(NUMBERS))
    with pytest.raises(UserError, match=r"not read.*\.npy.*\.parquet"):
        read(name, name)


NAMES = [
    ({}, {}),
    ({"file": FILES}, {"path": [f"C:\\set\\{file.upper()}" for file in FILES]}),
    ({"filenames": [f"/data/{file}" for file in FILES]}, {"name": [f[:-4] for f in FILES]}),
    ({"file": [f"{number}.png" for number in range(ROWS)]}, {"image_id": range(ROWS)}),
    ({"id": SHUFFLE * 7}, {"sampleID": SHUFFLE * 7}),
    ({"file": FILES, "index": range(ROWS)}, {"id": SHUFFLE, "nummer": SHUFFLE + 1, "x": FILES}),
    ({"file": FILES}, {"file": FILES, "partner": FILES[SHUFFLE], "text": "see " + FILES + "!"}),
]


@pytest.mark.parametrize("ours, theirs", NAMES)
@pytest.mark.parametrize("seed", range(3))
def test_rows_are_matched_by_the_names_that_both_sides_carry(ours, theirs, seed):
    rng = np.random.default_rng(seed)
    rows = rng.permutation(ROWS) if seed else np.arange(ROWS)
    codes, factors = CODES.assign(**ours).iloc[rows], FACTORS.assign(**theirs).iloc[SHUFFLE]
    if ours:  # Then an index that was made afresh must not count.
        codes, factors = codes.reset_index(drop=True), factors.reset_index(drop=True)
    assert_right(pair(codes, factors), rows)
    assert_right(saved(codes, factors, index=True), rows)


def test_series_dicts_and_tensors():
    class Tensor:
        dtype = "float32"
        detach = cpu = lambda self: self

        def __array__(self, dtype=None, copy=None):
            return NUMBERS

    codes, shuffled = CODES.set_axis(FILES), FACTORS.set_axis(FILES).iloc[SHUFFLE]
    assert_right(pair(Tensor(), FACTORS.to_dict("list")))
    assert_right(pair(codes, dict(shuffled.items())))
    assert_right(pair(dict(zip(FILES, NUMBERS, strict=True)), shuffled))
    assert_right(pair({"filenames": FILES, "embeddings": NUMBERS, "labels": TRUE[:, 0]}, shuffled))
    for kinds in shuffled.kind, shuffled.kind.to_dict():
        np.testing.assert_array_equal(pair(codes, kinds)[1].values, TRUE[:, :1])
    assert pair(codes, shuffled, ["a", "b"])[1].names == ["a", "b"]
    assert_right(pair(NUMBERS[SHUFFLE], FACTORS.iloc[SHUFFLE]), SHUFFLE)


def test_an_order_that_the_codes_contradict_is_refused():
    afresh, shuffled = pd.DataFrame(NUMBERS[SHUFFLE]), FACTORS.iloc[SHUFFLE]
    with pytest.raises(UserError, match=r"far better in their order.*to_numpy"):
        pair(afresh, shuffled)
    assert_right(saved(afresh, shuffled, "--in_order", index=True), SHUFFLE)
    with pytest.raises(UserError, match=r"far better with 'file' sorted.*--match_by"):
        saved(CODES, FACTORS.assign(file=FILES).iloc[SHUFFLE])
    for seed in range(20):
        noise = np.random.default_rng(seed).normal(size=(ROWS, 50))
        np.testing.assert_array_equal(pair(pd.DataFrame(noise), shuffled)[1].values, TRUE)


@pytest.mark.parametrize(
    "codes, factors, flags",
    [
        (CODES.assign(file=FILES), FACTORS.assign(file="x" + FILES), ["--in_order"]),
        (CODES.assign(file=sorted(f"{n}.png" for n in range(ROWS))), FACTORS, ["--in_order"]),
        (CODES.assign(file="train/" + FILES), FACTORS.assign(file="test/" + FILES), ["--in_order"]),
        (
            CODES.assign(file=FILES),
            FACTORS.assign(a=FILES[SHUFFLE], b=FILES),
            ["--match_by", "file,b"],
        ),
        (
            CODES.assign(file=FILES),
            pd.concat([FACTORS.assign(file="x" + FILES), FACTORS.assign(file=FILES)]),
            ["--shared_rows"],
        ),
        (CODES.assign(loss=NUMBERS[:, 0]), FACTORS, ["--code_columns", "z*"]),
        (CODES.join(CODES.add_prefix("var_")), FACTORS, ["--code_columns", "z*"]),
        (
            CODES.set_axis(list("abc"), axis=1).assign(y=TRUE[:, 0]),
            FACTORS,
            ["--code_columns", "a,b,c"],
        ),
        (CODES.join(FACTORS), CODES.join(FACTORS), ["--code_columns", "z*"]),
    ],
)
def test_what_is_ambiguous_is_refused_with_a_flag_that_settles_it(codes, factors, flags):
    with pytest.raises(UserError, match=flags[0]):
        saved(codes, factors)
    assert_right(saved(codes, factors, *flags))


def test_one_table_is_split_by_naming_its_factors():
    both = CODES.join(FACTORS).assign(file=FILES)
    assert_right(saved(both, both, "--factor_columns", "kind,size"))
    with pytest.raises(UserError, match=r"no column 'knd'. Did you mean kind"):
        saved(both, both, "--factor_columns", "knd")


def test_what_is_no_code_or_factor_is_left_out_and_named():
    codes = CODES.assign(filenames=FILES, labels=TRUE[:, 0], size=TRUE[:, 1], step=range(ROWS))
    factors = FACTORS.assign(colour=0, file=FILES, id=SHUFFLE, split=["train", "val"] * 60)
    found = saved(codes.assign(animal=["cat", "dog"] * 60), factors.iloc[SHUFFLE])
    assert_right(found)
    read, _, left_out = found[1].notes[0].partition("Left out")
    assert all(words in read for words in ("'filenames' in c.csv", "3 (z0, z1, z2)", "kind, size"))
    assert all(f"'{t}'" in left_out for t in ("labels", "size", "step", "animal", "id", "split"))
    assert found[1].notes[1] == "'colour' never changes and is left out."


def test_arrays_beside_the_codes():
    FACTORS.assign(file=FILES).iloc[SHUFFLE].to_csv("f.csv")
    np.savez("c.npz", embeddings=NUMBERS, latents=TRUE, filenames=FILES, class_names=["a", "b"])
    assert_right(read("c.npz", "f.csv"))
    np.savez("c.npz", z=TRUE, z_hat=NUMBERS, kind=TRUE[:, 0], size=TRUE[:, 1])
    with pytest.raises(UserError, match="--codes_key"):
        read("c.npz", "f.csv")
    with pytest.raises(UserError, match="--factors_key"):
        read("c.npz", "c.npz", "--codes_key", "z_hat")
    assert_right(read("c.npz", "c.npz", "--codes_key", "z_hat", "--factors_key", "kind,size"))
    np.savez("c.npz", factors=TRUE)
    with pytest.raises(UserError, match="--codes_key"):
        read("c.npz", "c.npz")
    np.savez("c.npz", codes=NUMBERS, filenames=FILES.astype(object))
    with pytest.raises(UserError, match=r"'filenames' .* pickled"):
        read("c.npz", "f.csv")


@pytest.mark.parametrize("cell", ["", "nan", "n/a", "about 2", "1,200", "1 200", "(2)", "#DIV/0!"])
def test_a_spoilt_cell_is_refused_with_its_line(cell):
    def spoilt(table, column):
        return table.assign(**{column: table[column].astype(str).mask(table.index == 5, cell)})

    for codes, factors in (spoilt(CODES, "z1"), FACTORS), (CODES, spoilt(FACTORS, "size")):
        with pytest.raises(UserError, match=r"('z1'|'size').* in line 7"):
            saved(codes, factors)


@pytest.mark.parametrize("header", [True, False])
def test_a_code_that_is_always_nan_is_not_dropped(header):
    CODES.assign(z1=np.nan).to_csv("c.csv", index=False, header=header)
    np.save("f.npy", TRUE)
    with pytest.raises(UserError, match="is empty in line"):
        read("c.csv", "f.npy")


@pytest.mark.parametrize("share", [0.3, 0.96])
@pytest.mark.parametrize("cap", [-1, 2])
def test_a_capped_value_has_a_bin_of_its_own(share, cap):
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random(2000) < share, cap, rng.random(2000))
    factors = pair(numbers, {"same": np.ones(2000), "capped": numbers})[1]
    bins = factors.values[:, 0]
    assert not set(bins[numbers == cap]) & set(bins[numbers != cap])
    assert (np.diff(bins[np.argsort(numbers)]) >= 0).all()
    assert bins.max() == pytest.approx(20 * (1 - share), abs=1.3)
    np.testing.assert_array_equal(factors.continuous[0], numbers)


def test_many_whole_numbers_are_classes_unless_they_are_a_quantity():
    rng = np.random.default_rng(0)
    ids, spread = rng.integers(700, size=3000), rng.integers(10**5, size=3000)
    table = pd.DataFrame({"person": ids, "area": ids, "mass": spread, "t (continuous)": ids % 9})
    codes = pd.DataFrame(rng.random((3000, 2)))
    factors = saved(codes, table)[1]
    assert factors.names == ["person", "area", "mass", "t"] and set(factors.continuous) == {1, 2, 3}
    assert factors.values[:, 0].max() + 1 == len(set(ids))
    told = saved(codes, table, "--continuous", "person", "--classes", "area")[1]
    assert set(told.continuous) == {0, 2, 3}


def test_a_name_fits_only_a_path_that_it_agrees_with():
    names = ["cats/1.png", "dogs/1.png", "dogs/007.png"]
    wanted = ["/set/dogs/1.png", "7", "1.png", "cats/007.png", "CATS\\1"]
    assert naming.find(wanted, names).tolist() == [1, 2, naming.AMBIGUOUS, naming.ABSENT, 0]
    assert naming.find([f"/old/{n}" for n in names], [f"/new/{n}" for n in names]).tolist() == [
        0,
        1,
        2,
    ]

"""Are the 95% intervals true? `bin/test -m slow -n 0 -s -k calibration` prints the whole table."""

import collections
import itertools
import zlib

import numpy as np
import pytest

import disent_cl
from disent_cl.metrics.headlines import text_table
from disent_cl.stages.score import choose_metrics

METRICS = {metric.name: metric for metric in choose_metrics("all") if metric.needs}
SIZES = {100: (4, 5, 5), 300: (5, 6, 10), 3000: (10, 15, 20)}
Case = collections.namedtuple("Case", "width count grid route")
CASES = [*itertools.starmap(Case, itertools.product((10, 256), SIZES, (True, False), "ad"))]
COSTLY = {"dci", "dci_lasso", "irs", "infomec", "factor_prediction"}
SLOW = ("dci", "factor_prediction")  # These get a third of the draws.


def make(case, seed, informative):
    """Each informative code follows one factor, and the others a little."""
    rng, sizes = np.random.default_rng([seed, zlib.crc32(repr(case).encode())]), SIZES[case.count]
    cells = np.indices(sizes).reshape(3, -1).T
    factors = cells if case.grid else rng.integers(sizes, size=cells.shape)
    codes = rng.normal(size=(case.count, case.width))
    if informative:
        mixing = np.random.default_rng(0).normal(size=(3, case.width)) / 5
        mixing += np.eye(3)[:, np.arange(case.width) % 3]
        codes = codes / 3 + (factors / cells.std(axis=0)) @ mixing
    return codes, factors


def scored(case, seed, informative, names):
    codes, factors = make(case, seed, informative)
    # Costly scores have an interval by default only for few codes.
    resamples = 4 if codes.size > 160_000 and set(names) & COSTLY else None
    if case.route == "a":
        return disent_cl.score(codes, factors, names, seed=seed, resamples=resamples)
    images = np.zeros((case.count, 64, 64), np.uint8)
    images[:, 0, 0], images[:, 0, 1] = np.divmod(np.arange(case.count), 256)
    np.savez("set.npz", images=images, factors=factors)

    def encode(images):
        return codes[np.round(255 * images[:, 0, :2, 0] @ [256, 1]).astype(int)]

    return disent_cl.score(encode, "path:set.npz", names, seed=seed, resamples=resamples)


def coverage(name, cases, draws, informative):
    """{headline: [(case, covered)]}: of chance for noise, else of the scores on fresh images."""
    found = collections.defaultdict(list)
    for case in cases:
        runs = [scored(case, seed, informative, [name])[name] for seed in range(draws)]
        runs = [run for run in runs if "not_computed" not in run]
        for line, run in itertools.product(METRICS[name].headlines, runs):
            low, high = (run.get(f"{line.key}_{end}") for end in ("low", "high"))
            if low is None:
                continue
            others = [other[line.key] for other in runs if other is not run]
            targets = others if informative else [run[f"{line.key}_chance"]]
            found[line.label].append((case, np.mean([low <= t <= high for t in targets])))
    return found


@pytest.mark.parametrize("name", sorted(set(METRICS) - set(SLOW)))
@pytest.mark.parametrize("informative", [False, True], ids=["noise", "informative"])
def test_intervals_on_few_images(name, informative):
    cases = [Case(10, 100, True, "a"), Case(10, 300, False, "a"), Case(64, 100, False, "a")]
    found = coverage(name, cases, 3 if name == "infomec" else 6, informative)
    assert len(found) == len(METRICS[name].headlines)
    for outcomes in found.values():
        assert np.mean([covered for _, covered in outcomes]) >= 0.8


@pytest.mark.parametrize("grid", [True, False])
def test_arrays_and_data_sets_give_the_same_scores(grid):
    through_arrays = Case(10, 100, grid, "a")
    codes, factors = make(through_arrays, 0, True)
    order = np.random.default_rng(0).permutation(100)  # The files are not in the grid's order.
    codes, factors = codes[order], factors[order]
    images = np.zeros((100, 64, 64), np.uint8)
    images[:, 0, 0] = np.arange(100)
    np.savez("set.npz", images=images, factors=factors)

    def encode(images):
        return codes[np.round(255 * images[:, 0, 0, 0]).astype(int)]

    found = disent_cl.score(encode, "path:set.npz", "all", resamples=1)
    assert found == disent_cl.score(codes, factors, "all", resamples=1)


@pytest.mark.slow
@pytest.mark.parametrize("name", METRICS)
@pytest.mark.parametrize("informative", [False, True], ids=["noise", "informative"])
def test_the_calibration_table(name, informative):
    found = coverage(name, CASES, 2 if name in SLOW else 6, informative)
    for label, outcomes in found.items():
        kinds = collections.defaultdict(list)
        for case, covered in outcomes:
            for field, value in case._asdict().items():
                kinds[f"{field} {value}"].append(covered)
        overall = np.mean([covered for _, covered in outcomes])
        cells = [f"{kind}: {np.mean(some):.2f}" for kind, some in sorted(kinds.items())]
        print("\n" + text_table([[label, f"n {len(outcomes)}", f"all: {overall:.3f}", *cells]]))
        assert overall >= 0.9
        assert min(map(np.mean, kinds.values())) >= 0.8
    assert found

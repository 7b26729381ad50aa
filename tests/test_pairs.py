"""The pair samplers against their distributions, worked out cell by cell."""

import itertools
import math

import numpy as np
import pytest
from scipy import stats

import disent_cl
from disent_cl.data import pairs
from disent_cl.data.feed import Feed

SIZES, COUNT = (2, 3, 4), 200_000
CELLS = list(itertools.product(*map(range, SIZES)))


def assert_follows(first, second, chance_of_second):
    expected = np.array([chance_of_second(a, b) for a in CELLS for b in CELLS]) / len(CELLS)
    assert expected.sum() == pytest.approx(1)
    places = np.ravel_multi_index((*first.T, *second.T), SIZES * 2)
    counts, possible = np.bincount(places, minlength=len(expected)), expected > 0
    assert not counts[~possible].any()
    assert stats.chisquare(counts[possible], COUNT * expected[possible]).pvalue > 1e-3


@pytest.mark.parametrize(
    "most, chances", [(None, {1: 0.75, 2: 0.25}), (1, {1: 1}), (3, {1: 0.5, 3: 0.5})]
)
def test_redrawn(most, chances):
    def chance(a, b):
        return sum(
            share / math.comb(3, k) / math.prod(SIZES[f] for f in chosen)
            for k, share in chances.items()
            for chosen in itertools.combinations(range(3), k)
            if all(a[f] == b[f] for f in range(3) if f not in chosen)
        )

    first, second, factor = pairs.redrawn(SIZES, COUNT, most, np.random.default_rng(0))
    assert_follows(first, second, chance)
    if most == 1:
        rows, moved = np.nonzero(first != second)
        np.testing.assert_array_equal(factor[rows], moved)


def test_changed():
    def chance(a, b):
        moved = [f for f in range(3) if a[f] != b[f]]
        ways = math.comb(3, len(moved)) * math.prod(SIZES[f] - 1 for f in moved)
        return 0.5 / ways if len(moved) in (1, 2) else 0

    assert_follows(*pairs.changed(SIZES, COUNT, np.random.default_rng(0)), chance)


def test_laplace():
    def step(a, b, factor):
        weights = np.exp(
            -1.5 * np.abs(np.arange(SIZES[factor]) - a[factor]) / np.log(SIZES[factor])
        )
        return weights[b[factor]] / weights.sum()

    def chance(a, b):
        if a[0] != b[0] or a == b:
            return 0
        moved = [f for f in (1, 2) if a[f] != b[f]]
        forced = step(a, b, moved[0]) / (1 - step(a, a, moved[0])) / 2 if len(moved) == 1 else 0
        return step(a, b, 1) * step(a, b, 2) + step(a, a, 1) * step(a, a, 2) * forced

    assert_follows(*pairs.laplace(SIZES, COUNT, [1, 2], 1.5, np.random.default_rng(0)), chance)


def test_the_images_have_the_factors_that_were_drawn(sprites):
    saved, feed = np.load(sprites[5:]), Feed(disent_cl.load_dataset(sprites), 8, 0)
    factors = saved["factors"][::17]
    images = feed.batch_with(factors, np.random.default_rng(0))["pixels"]
    for wanted, image in zip(factors, images, strict=True):
        assert (
            (saved["images"][(saved["factors"] == wanted).all(axis=1)] == image)
            .all((1, 2, 3))
            .any()
        )

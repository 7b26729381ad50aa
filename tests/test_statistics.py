import numpy as np
import pytest
from scipy import stats

from disent_cl.report import statistics


def sample(seed, count=30):
    rng = np.random.default_rng(seed)
    x = rng.integers(6, size=count).astype(float)
    return x, np.round(x + 2 * rng.normal(size=count))


@pytest.mark.parametrize("seed", range(5))
def test_spearman_equals_scipys_with_ties_and_missing_runs(seed):
    x, y = sample(seed)
    x[:3], y[2:6] = np.nan, np.nan
    found = statistics.spearman(x, y)
    assert found.value == pytest.approx(stats.spearmanr(x, y, nan_policy="omit").statistic)
    assert found.size == 24


def test_each_resample_equals_scipy_on_the_repeated_rows():
    x, y = sample(0)
    weights = statistics.resample_weights(30)[:20]
    expected = [stats.spearmanr(x.repeat(w), y.repeat(w)).statistic for w in weights.astype(int)]
    np.testing.assert_allclose(statistics.weighted_spearman(x, y, weights), expected)


def test_intervals_equal_scipys_bootstrap():
    x, y = sample(1, 60)
    options = {
        "method": "percentile",
        "n_resamples": 2000,
        "random_state": np.random.default_rng(0),
    }
    theirs = stats.bootstrap(
        (x, y), lambda a, b: stats.spearmanr(a, b).statistic, paired=True, **options
    )
    np.testing.assert_allclose(
        statistics.spearman(x, y)[1:3], theirs.confidence_interval, atol=0.03
    )
    np.testing.assert_allclose(
        statistics.mean_interval(y)[1:3],
        stats.bootstrap((y,), np.mean, **options).confidence_interval,
        atol=0.1,
    )


def test_a_constant_or_tiny_sample_has_no_correlation():
    assert np.isnan(statistics.spearman(np.ones(9), np.arange(9)).value)
    assert np.isnan(statistics.spearman([1, 2], [1, 2]).value)
    assert not statistics.spearman([1, 2, 3], [1, 2, 3]).excludes_zero


def test_the_gap_is_the_difference_of_two_correlations():
    (x, y), noise = sample(2), sample(3)[1]
    expected = stats.spearmanr(x, y).statistic - stats.spearmanr(noise, y).statistic
    assert statistics.spearman_gap(x, noise, y).value == pytest.approx(expected)
    assert statistics.spearman_gap(x, 2 * x, y)[:3] == (0, 0, 0)


def test_adjusted_scores_subtract_the_five_nearest_others():
    accuracy = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 9.0, np.nan])
    found = statistics.adjusted(np.array([1.0, 2, 3, 4, 5, 6, 70, 8]), accuracy)
    np.testing.assert_allclose(found[[0, 6, 7]], [1 - 4, 70 - 4, np.nan])

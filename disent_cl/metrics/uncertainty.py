"""95% intervals and chance levels, stored beside a score as KEY_low, KEY_high and KEY_chance.

They cover the sampling of images for one encoder, not the spread between training runs.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from disent_cl.metrics.samples import Samples, Scores

Z = 1.96
RESAMPLES = 20


def resampled_rows(count: int, resamples: int | None) -> Iterator[np.ndarray]:
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLES if resamples is None else resamples):
        yield rng.integers(count, size=count)


def unrelated(samples: Samples) -> Samples:
    """The same codes and factors, paired at random."""
    return Samples(samples.codes, np.random.default_rng(0).permutation(samples.factors))


def annotated(key: str, value: float, error: float | None, chance: float | None) -> Scores:
    scores = {key: float(value)}
    if error is not None:
        low, high = np.clip([value - Z * error, value + Z * error], min(0, value), max(1, value))
        scores |= {f"{key}_low": float(low), f"{key}_high": float(high)}
    return scores if chance is None else scores | {f"{key}_chance": float(chance)}


def bootstrapped(
    key: str, value: float, resampled: Sequence[float], chance: float | None
) -> Scores:
    """Centred on the score, since resampling biases mutual information and trees upwards."""
    return annotated(
        key, value, float(np.std(resampled, ddof=1)) if len(resampled) > 1 else None, chance
    )


def mean_of(key: str, outcomes: np.ndarray, chance: float) -> Scores:
    """For a mean over test samples, the bootstrap's deviation has a closed form."""
    return annotated(key, outcomes.mean(), outcomes.std() / np.sqrt(len(outcomes)), chance)


def majority_accuracy(factors: np.ndarray) -> float:
    """The mean accuracy of always guessing each factor's commonest value."""
    counts = [np.unique(column, return_counts=True)[1].max() for column in factors.T]
    return float(np.mean(counts) / len(factors))

"""95% intervals and chance levels, stored beside a score as KEY_low, KEY_high and KEY_chance.

An interval says where the score would fall on as many fresh images. It is for one encoder, and
does not cover the spread between training runs.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from disent_cl.metrics.samples import Samples, Scores, Split

RESAMPLES = 10
# Both this score and one on fresh images stray from the truth, so their difference varies twice
# as much as either.
FRESH = math.sqrt(2)

Data = TypeVar("Data", Samples, Split)
Value = TypeVar("Value")
Other = TypeVar("Other")


def annotated(key: str, value: float, reach: float | None, chance: float | None) -> Scores:
    """`reach` is half of the interval's width. An interval of no width is left out."""
    scores = {key: float(value)}
    if reach:
        low, high = np.clip([value - reach, value + reach], min(0, value), max(1, value))
        scores |= {f"{key}_low": float(low), f"{key}_high": float(high)}
    return scores if chance is None else scores | {f"{key}_chance": float(chance)}


def _reach(deviation: float, degrees_of_freedom: int) -> float:
    from scipy.special import stdtrit

    return FRESH * deviation * stdtrit(degrees_of_freedom, 0.975)


@dataclass
class Spread(Generic[Value]):
    """A statistic of all samples, of parts of them, and of shuffled factors."""

    observed: Value
    # For each random division of the images into groups, the statistic without each group.
    jackknives: list[list[Value]]
    shuffled: list[Value]

    def map(self, function: Callable[[Value], Other]) -> "Spread[Other]":
        jackknives = [[*map(function, values)] for values in self.jackknives]
        return Spread(function(self.observed), jackknives, [*map(function, self.shuffled)])

    def score(
        self, key: str, function: Callable[[Any], float] = float, least_reach: float = 0
    ) -> Scores:
        """The interval is centred on the score, since fewer images have another bias."""
        numbers, reach = self.map(function), None
        if numbers.jackknives:
            divisions, groups = np.shape(numbers.jackknives)
            variance = (groups - 1) * np.var(numbers.jackknives, axis=1).mean()
            reach = max(least_reach, _reach(math.sqrt(variance), divisions * (groups - 1)))
        chance = float(np.mean(numbers.shuffled)) if numbers.shuffled else None
        return annotated(key, numbers.observed, reach, chance)


def jackknives(
    statistic: Callable[[Data], Value], data: Data, resamples: int, groups: int = 2
) -> list[list[Value]]:
    """A bootstrap would repeat images, which raises mutual information and leaks into trees.

    Two groups suit a fitted model, whose own unsteadiness more groups would magnify.
    """
    rng: np.random.Generator = np.random.default_rng(0)
    divisions = range(math.ceil(resamples / (groups - 1)))
    return [[statistic(part) for part in data.without_each(groups, rng)] for _ in divisions]


def shuffled(statistic: Callable[[Data], Value], data: Data, resamples: int) -> list[Value]:
    """One shuffle for every two resamples."""
    rng = np.random.default_rng(1)
    return [statistic(data.shuffled(rng)) for _ in range(math.ceil(resamples / 2))]


def spread(
    statistic: Callable[[Data], Value], data: Data, resamples: int, groups: int = 2
) -> Spread[Value]:
    parts = jackknives(statistic, data, resamples, groups)
    return Spread(statistic(data), parts, shuffled(statistic, data, resamples))


def mean_of(key: str, outcomes: np.ndarray, images: np.ndarray, chance: float) -> Scores:
    """The mean of outcomes from 0 to 1, one a sample. An image drawn twice counts once."""
    _, first_rows, image = np.unique(images, return_index=True, return_inverse=True)
    each = (np.bincount(image, outcomes) / np.bincount(image))[np.argsort(first_rows)]
    # With one success and one failure added, a perfect score has an interval too.
    deviation = np.append(each, [0, 1]).std(ddof=1) / math.sqrt(len(each))
    return annotated(key, outcomes.mean(), _reach(deviation, max(1, len(each) - 1)), chance)


def chance_of(predictions: np.ndarray, test: Samples) -> float:
    """The accuracy of predictions [samples, factors] that are dealt to the images at random."""
    chances = []
    for guesses, truth in zip(predictions.T, test.factors.T, strict=True):
        kinds, counts = np.unique(guesses, return_counts=True)
        shares = np.mean(kinds[:, None] == truth, axis=1)
        chances.append(shares @ counts / len(truth))
    return float(np.mean(chances))


def accuracy(key: str, predictions: np.ndarray, test: Samples) -> Scores:
    right = (predictions == test.factors).mean(axis=1)
    return mean_of(key, right, test.images, chance_of(predictions, test))

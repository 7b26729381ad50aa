"""What the metrics work on: codes beside factors, one sample a row."""

import dataclasses
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from disent_cl.metrics import scaling

Scores = dict[str, Any]  # Numbers, and text under 'notes' and 'not_computed'.


class NotComputable(Exception):
    """Says why a score has no meaning for these codes or factors."""


class Factor(NamedTuple):
    number: int  # Its place in the data set, where others may have been left out.
    name: str
    continuous: bool = False


@dataclass(frozen=True, eq=False)
class Samples:
    codes: np.ndarray  # [samples, codes]
    factors: np.ndarray  # [samples, factors], classes
    values: np.ndarray  # The same, but a continuous factor has its numbers.
    images: np.ndarray  # [samples], equal where the image is the same
    columns: tuple[Factor, ...]

    @classmethod
    def of(cls, codes: np.ndarray, factors: np.ndarray) -> "Samples":
        """One image a row, with unnamed discrete factors."""
        columns = tuple(Factor(number, f"factor {number}") for number in range(factors.shape[1]))
        return cls(codes, factors, factors, np.arange(len(codes)), columns)

    @classmethod
    def joined(cls, parts: list["Samples"]) -> "Samples":
        arrays = zip(*((p.codes, p.factors, p.values, p.images) for p in parts), strict=True)
        codes, factors, values, images = map(np.concatenate, arrays)
        return cls(codes, factors, values, images, parts[0].columns)

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def names(self) -> list[str]:
        return [factor.name for factor in self.columns]

    def take(self, rows: Any) -> "Samples":
        parts = (self.codes, self.factors, self.values, self.images)
        codes, factors, values, images = (part[rows] for part in parts)
        return Samples(codes, factors, values, images, self.columns)

    def with_codes(self, codes: np.ndarray) -> "Samples":
        return dataclasses.replace(self, codes=codes)

    def with_factors(self, kept: list[int]) -> "Samples":
        columns = tuple(self.columns[place] for place in kept)
        return Samples(
            self.codes, self.factors[:, kept], self.values[:, kept], self.images, columns
        )

    def without_each(self, groups: int, rng: np.random.Generator) -> Iterator["Samples"]:
        """Deals the images into random groups, and leaves out one group at a time."""
        first_rows, image = self._distinct_images()
        group = rng.permutation(len(first_rows))[image] % groups
        return (self.take(group != left_out) for left_out in reversed(range(groups)))

    def shuffled(self, rng: np.random.Generator) -> "Samples":
        """Each image gets the factors of a random other one."""
        first_rows, image = self._distinct_images()
        rows = rng.permutation(first_rows)[image]
        return dataclasses.replace(self, factors=self.factors[rows], values=self.values[rows])

    def _distinct_images(self) -> tuple[np.ndarray, np.ndarray]:
        """Each image's first row, and each row's image. Fingerprints give no lasting order."""
        _, first_rows, image = np.unique(self.images, return_index=True, return_inverse=True)
        return np.unique(first_rows[image], return_inverse=True)


class Split(NamedTuple):
    """Predictors are fitted on `train` and judged on `test`."""

    train: Samples
    test: Samples

    def with_codes(self, change: Callable[[np.ndarray], np.ndarray]) -> "Split":
        return Split(*(part.with_codes(change(part.codes)) for part in self))

    def standardized(self) -> "Split":
        return self.with_codes(scaling.standardizing(self.train.codes))

    def without_each(self, groups: int, rng: np.random.Generator) -> Iterator["Split"]:
        return map(Split, self.train.without_each(groups, rng), self.test.without_each(groups, rng))

    def shuffled(self, rng: np.random.Generator) -> "Split":
        return Split(self.train.shuffled(rng), self.test.shuffled(rng))


def labels(values: np.ndarray) -> np.ndarray:
    """Renumbers any values as 0, 1, ... without gaps."""
    return np.unique(values, return_inverse=True)[1]

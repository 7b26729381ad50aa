"""What the metrics work on, and the checks that it passes first."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from disent_cl.errors import DataError

if TYPE_CHECKING:
    from disent_cl.metrics.information import Information

Scores = dict[str, float]


class Samples(NamedTuple):
    codes: np.ndarray  # [samples, codes]
    factors: np.ndarray  # [samples, factors], integers

    def take(self, rows: Any) -> "Samples":
        return Samples(self.codes[rows], self.factors[rows])


@dataclass
class Split:
    """Predictors fit on `train` and are judged on `test`. Other metrics read `pool`."""

    train: Samples
    test: Samples
    pool: Samples
    names: Sequence[str] = ()
    resamples: int | None = None  # For the bootstrap. None: each metric's default.

    def __post_init__(self) -> None:
        self.names = self.names or [f"factor {i}" for i in range(self.pool.factors.shape[1])]
        for samples in self.train, self.test:
            check_codes(samples.codes)
        check_factors(self.pool.factors, self.names)

    @functools.cached_property
    def information(self) -> "Information":
        from disent_cl.metrics import information

        bins = information.discretize(self.pool.codes)
        return information.estimate(bins, self.pool.factors, self.resamples)


def check_codes(codes: np.ndarray) -> np.ndarray:
    if not np.isfinite(codes).all():
        sample, code = np.argwhere(~np.isfinite(codes))[0]
        fault = "NaN" if np.isnan(codes[sample, code]) else "infinite"
        raise DataError(
            f"Code {code} of sample {sample} (counting from 0) is {fault}. "
            "Scores need finite codes: repair the model or remove such samples."
        )
    return codes


def check_factors(factors: np.ndarray, names: Sequence[str]) -> None:
    if not factors.shape[1]:
        raise DataError("There are no factors to score against. Give at least one.")
    for name, constant in zip(names, (factors == factors[:1]).all(axis=0), strict=True):
        if constant:
            raise DataError(
                f"Factor '{name}' has the same value in all {len(factors)} samples. "
                "Remove it, or use more samples."
            )


def encoded(function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[np.ndarray]:
    """The codes of each batch. A table of codes sees all batches first, to fill itself at once."""
    if hasattr(function, "prepare"):
        batches = list(batches)
        function.prepare(np.concatenate(batches))
        return map(function, batches)
    return (check_codes(np.asarray(function(batch))) for batch in batches)


def draw(
    data: Any, function: Callable[[Any], Any], count: int, random_state: Any, batch_size: int = 16
) -> Samples:
    """Samples in dlib's batches, so that a seed gives dlib's samples."""
    factors = []
    if hasattr(data, "next_draw"):
        data.next_draw()

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, count, batch_size):
            some, observations = data.sample(min(batch_size, count - start), random_state)
            factors.append(some)
            yield observations

    codes = np.concatenate(list(encoded(function, batches())))
    return Samples(codes, np.concatenate(factors))


def labels(values: np.ndarray) -> np.ndarray:
    """Renumbers any values as 0, 1, ... without gaps."""
    return np.unique(values, return_inverse=True)[1]

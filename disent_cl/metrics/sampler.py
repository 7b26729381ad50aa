"""Where a metric gets its samples. There is one kind of sampler for each protocol."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState

from disent_cl.data.datasets import ImageData, Labelled, fingerprints
from disent_cl.data.encoding import Encode, encoded
from disent_cl.errors import DataError
from disent_cl.metrics import scaling, uncertainty
from disent_cl.metrics.metric import BATCH_SIZE, NUM_TEST, NUM_TRAIN
from disent_cl.metrics.samples import Factor, NotComputable, Samples, Split, labels

FEWEST_IMAGES = 50
PRUNE_BELOW = 0.06  # The disentangling paper's threshold.
# How many resamples a costly score gets by default, up to so many samples times codes.
COSTLY_RESAMPLES = {30_000: uncertainty.RESAMPLES, 160_000: 4}


@dataclass(frozen=True)
class Options:
    """The settings that several metrics share. Each function is called only where it is needed."""

    resamples: Callable[[], int | None] = lambda: None  # None: as many as are quick.
    discretize: Callable[[np.ndarray], np.ndarray] | None = None  # None: 20 bins of equal width.
    moves_beside_prior: Callable[[np.ndarray], np.ndarray] = lambda v: v >= PRUNE_BELOW**2
    boosted_trees: Callable[[], Any] | None = None  # None: our own.
    predictor: Callable[[], Any] | None = None  # For the downstream task and fairness.
    unit_prior: bool = False  # Whether the codes are a VAE's own.
    pictures: Any = None  # A folder.


class Sampler:
    protocol: str
    holds_out: bool

    def __init__(
        self, data: ImageData, encode: Encode, random_state: RandomState, options: Options
    ) -> None:
        self.data, self.encode, self.random_state = data, encode, random_state
        self.options = options
        self.notes: list[str] = []
        self.shared: dict[Any, Any] = {}  # Work that one metric leaves for the next.

    def pool(self, count: int = NUM_TRAIN, batch_size: int = BATCH_SIZE) -> Samples:
        """Samples for a score that tests no predictor."""
        raise NotImplementedError

    def split(
        self, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST, batch_size: int = BATCH_SIZE
    ) -> Split:
        raise NotImplementedError

    def pool_beside(self, split: Split, count: int) -> Samples:
        """The pool of a metric that has drawn a split as well."""
        raise NotImplementedError

    def scaler(self, codes: np.ndarray) -> Encode:
        """Prepares codes like these for a predictor that is sensitive to their scale."""
        raise NotImplementedError

    def scaled_split(self, split: Split) -> Split:
        return split.with_codes(self.scaler(split.train.codes))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def resamples(self) -> int:
        chosen = self.options.resamples()
        return uncertainty.RESAMPLES if chosen is None else chosen

    def costly_resamples(self, label: str, samples: Samples) -> int:
        """For a score that repeats its whole fit for each resample."""
        if (chosen := self.options.resamples()) is not None:
            return chosen
        for size, resamples in COSTLY_RESAMPLES.items():
            if samples.codes.size <= size:
                return resamples
        self.note(
            f"{label} has no interval, which is slow for so many codes and images. To get "
            "one, set resamples (in gin, bootstrap.resamples) to 4 or more."
        )
        return 0

    def _columns(self) -> tuple[Factor, ...]:
        names = enumerate(self.data.factor_names)
        return tuple(Factor(i, name, i in self.data.continuous) for i, name in names)

    def _varying(self, factors: np.ndarray, fewest: int) -> list[int]:
        """The factors that differ from their commonest value in at least `fewest` samples."""
        kept = []
        for place, (name, column) in enumerate(zip(self.data.factor_names, factors.T, strict=True)):
            differing = len(column) - np.bincount(labels(column)).max()
            if differing >= fewest:
                kept.append(place)
            else:
                but = f" but {differing}" if differing else ""
                self.note(f"'{name}' is left out: it is the same in all samples{but}.")
        if self.data.num_factors and not kept:
            raise NotComputable("no factor varies in more than a few samples")
        return kept


class Published(Sampler):
    """Draws with replacement in dlib's batches, so that a seed gives dlib's samples."""

    protocol, holds_out = "published", False

    def pool(self, count: int = NUM_TRAIN, batch_size: int = BATCH_SIZE) -> Samples:
        drawn = self._draw(count, batch_size)
        return drawn.with_factors(self._varying(drawn.factors, 1))

    def split(
        self, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST, batch_size: int = BATCH_SIZE
    ) -> Split:
        train, test = self._draw(num_train, batch_size), self._draw(num_test, batch_size)
        kept = self._varying(np.concatenate([train.factors, test.factors]), 1)
        return Split(train.with_factors(kept), test.with_factors(kept))

    def pool_beside(self, split: Split, count: int) -> Samples:
        return split.train

    def scaler(self, codes: np.ndarray) -> Encode:
        return lambda codes: codes

    def _draw(self, count: int, batch_size: int) -> Samples:
        codes, factors, images = draw_as_dlib(
            self.data, self.encode, count, self.random_state, batch_size
        )
        columns = tuple(factor._replace(continuous=False) for factor in self._columns())
        return Samples(codes, factors, factors, images, columns)


def draw_as_dlib(
    data: Any, encode: Encode, count: int, random_state: RandomState, batch_size: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Codes, factors and the images' fingerprints."""
    factors, images = [], []

    def batches() -> Iterator[np.ndarray]:
        for start in range(0, count, batch_size):
            some, observations = data.sample(min(batch_size, count - start), random_state)
            factors.append(some)
            images.extend(fingerprints(observations))
            yield observations

    codes = np.concatenate(list(encoded(encode, batches())))
    return codes, np.concatenate(factors), np.array(images)


class HeldOut(Sampler):
    """Takes each image at most once, so no predictor is tested on one that it was fitted on."""

    protocol, holds_out = "held_out", True

    def __init__(
        self, data: ImageData, encode: Encode, random_state: RandomState, options: Options
    ) -> None:
        super().__init__(data, encode, random_state, options)
        self._unseen = data.distinct(random_state)
        self._seen: list[Samples] = []
        self._pools: dict[int, Samples] = {}

    def pool(self, count: int = NUM_TRAIN, batch_size: int = BATCH_SIZE) -> Samples:
        pool = self._cleaned(count)
        self.note(f"Scores without a predictor use {len(pool)} distinct images.")
        return pool

    def split(
        self, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST, batch_size: int = BATCH_SIZE
    ) -> Split:
        """Where the images do not suffice for both counts, a third of them is for testing."""
        pool = self._cleaned(num_train + num_test)
        if len(pool) < num_train + num_test:
            num_test = min(num_test, max(len(pool) // 3, len(pool) - num_train))
            num_train = len(pool) - num_test
        self.note(f"Predictors are fitted on {num_train} images and tested on {num_test} others.")
        return Split(pool.take(slice(num_train)), pool.take(slice(num_train, num_train + num_test)))

    def pool_beside(self, split: Split, count: int) -> Samples:
        return self.pool(count)

    def scaler(self, codes: np.ndarray) -> Encode:
        return scaling.standardizing(codes)

    def _cleaned(self, count: int) -> Samples:
        """The first `count` images, without repeats, wild values and factors that hardly vary."""
        samples = self._first(max(count, FEWEST_IMAGES))
        if len(samples) not in self._pools:
            self._pools[len(samples)] = self._clean(samples)
        return self._pools[len(samples)]

    def _clean(self, samples: Samples) -> Samples:
        if len(samples) < FEWEST_IMAGES:
            raise NotComputable(f"it takes {FEWEST_IMAGES} images, and there are {len(samples)}")
        if repeats := repeated_rows(samples):
            self.note(f"{len(repeats)} samples repeat others exactly, and are left out.")
            samples = samples.take(np.delete(np.arange(len(samples)), repeats))
        codes = scaling.tamed(samples.codes)
        if not np.ptp(codes, axis=0).any():
            raise NotComputable("the codes are the same for all images, or all but a few")
        if (codes != samples.codes).any():
            self.note("A few codes lie far outside the range of the rest, and are clipped to it.")
        kept = self._varying(samples.factors, scaling.MOST_WILD + 1)
        return samples.with_codes(codes).with_factors(kept)

    def _first(self, count: int) -> Samples:
        """Encodes only the images that no earlier call has."""
        missing = count - sum(map(len, self._seen))
        labelled: list[Labelled] = []

        def batches() -> Iterator[np.ndarray]:
            taken = 0
            while taken < missing and (batch := next(self._unseen, None)):
                taken += len(batch.factors)
                marks = np.array(fingerprints(batch.observations))
                labelled.append(batch._replace(observations=marks))
                yield batch.observations

        for number, codes in enumerate(encoded(self.encode, batches())):
            marks, factors, values = labelled[number]
            self._seen.append(Samples(codes, factors, values, marks, self._columns()))
        return Samples.joined(self._seen).take(slice(count))


def require_enough(count: int) -> None:
    if count < FEWEST_IMAGES:
        raise DataError(f"{count} samples are too few to score. Give at least {FEWEST_IMAGES}.")


def repeated_rows(samples: Samples) -> list[int]:
    """Rows with the codes and the factors of an earlier one, which shows the same image.

    That does not follow for discrete codes, which many images share.
    """
    first_rows: dict[tuple[int, int], int] = {}
    marks = zip(fingerprints(samples.codes), fingerprints(samples.values), strict=True)
    repeats = [row for row, mark in enumerate(marks) if first_rows.setdefault(mark, row) != row]
    if not repeats or len(first_rows) < FEWEST_IMAGES:
        return []
    distinct = samples.codes[list(first_rows.values())]
    most_values = max(len(np.unique(code)) for code in distinct.T)
    is_discrete = most_values < 0.9 * len(distinct) or (distinct == distinct.round()).all()
    return [] if is_discrete else repeats


PROTOCOLS: dict[str, type[Sampler]] = {kind.protocol: kind for kind in (HeldOut, Published)}

"""Batches of distinct images that share the value of one factor, for the fixed-factor scores."""

import numpy as np

from disent_cl import parallel
from disent_cl.kernels import kernel
from disent_cl.metrics.samples import Samples

CHUNK = 500  # Batches per thread's task.


class Groups:
    """For each factor, the sets of two or more images with one value. Each is drawn as often."""

    def __init__(self, samples: Samples) -> None:
        self._codes = np.ascontiguousarray(samples.codes, np.float32)
        self._rows = np.argsort(samples.factors.T, axis=1, kind="stable").ravel()
        starts, sizes = [], []
        for place, column in enumerate(samples.factors.T):
            counts = np.unique(column, return_counts=True)[1]
            starts.append(place * len(column) + (counts.cumsum() - counts)[counts > 1])
            sizes.append(counts[counts > 1])
        self.counts = np.array([len(some) for some in sizes])
        self._firsts = self.counts.cumsum() - self.counts
        self._starts, self._sizes = np.concatenate(starts), np.concatenate(sizes)

    def _draw(self, factors: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A group for each entry of `factors`: where its rows start, and their number."""
        groups = self._firsts[factors] + rng.integers(self.counts[factors])
        return self._starts[groups], self._sizes[groups]

    def fixed_factors(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(np.flatnonzero(self.counts), count)

    def mean_distances(
        self, factors: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """[batches, codes], over pairs of two different images. Each pair has its own value."""
        starts, sizes = self._draw(np.repeat(factors[:, None], batch_size, axis=1), rng)
        first = rng.integers(sizes)
        second = (first + 1 + rng.integers(sizes - 1)) % sizes
        first, second = self._rows[starts + first], self._rows[starts + second]
        chunks = [slice(start, start + CHUNK) for start in range(0, len(factors), CHUNK)]
        return np.concatenate(
            parallel.thread_map(lambda s: _distances(self._codes, first[s], second[s]), chunks)
        )

    def steadiest_codes(
        self, factors: np.ndarray, batch_size: int, rng: np.random.Generator
    ) -> np.ndarray:
        """[batches]: the code that varies least over a batch, or over a group that is smaller."""
        starts, sizes = self._draw(factors, rng)
        lots = rng.random((len(factors), batch_size))
        chunks = [slice(start, start + CHUNK) for start in range(0, len(factors), CHUNK)]
        return np.concatenate(
            parallel.thread_map(
                lambda s: _steadiest(self._codes, self._rows.copy(), starts[s], sizes[s], lots[s]),
                chunks,
            )
        )


@kernel
def _distances(codes: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    sums = np.zeros((len(first), codes.shape[1]), np.float32)
    for batch in range(len(first)):
        total = sums[batch]
        for pair in range(first.shape[1]):
            one, other = codes[first[batch, pair]], codes[second[batch, pair]]
            for code in range(len(total)):
                total[code] += abs(one[code] - other[code])
    return sums / np.float32(first.shape[1])


@kernel
def _steadiest(
    codes: np.ndarray, rows: np.ndarray, starts: np.ndarray, sizes: np.ndarray, lots: np.ndarray
) -> np.ndarray:
    """Shuffles the start of each group's `rows` in place, so that no image comes twice."""
    result = np.empty(len(starts), np.int64)
    for batch in range(len(starts)):
        group = rows[starts[batch] : starts[batch] + sizes[batch]]
        count = min(len(group), lots.shape[1])
        sums, squares = np.zeros((2, codes.shape[1]), np.float32)
        for i in range(count):
            j = i + int(lots[batch, i] * (len(group) - i))
            group[i], group[j] = group[j], group[i]
            image, origin = codes[group[i]], codes[group[0]]
            for code in range(len(sums)):
                step = image[code] - origin[code]
                sums[code] += step
                squares[code] += step * step
        result[batch] = np.argmin(squares - sums * sums / np.float32(count))
    return result

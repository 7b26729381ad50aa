"""Regression trees of depth 3 on binned codes, split on squared error as scikit-learn's are.

Nodes are numbered as in a heap. A histogram cell packs a fixed-point sum of residuals above a
count in one integer, so a sample costs one addition and siblings subtract exactly.
"""

import numpy as np

from disent_cl.kernels import kernel

LANES = 16  # Codes whose histograms fill the first-level cache together.
SPLITS, NODES = 7, 15


def num_levels(width: int) -> int:
    """Bins per code. Few codes get many, as their trees have fewer other splits to choose from."""
    return max(256, 2048 >> ((width - 1) // LANES).bit_length())


def bin_columns(columns: np.ndarray, levels: int) -> np.ndarray:
    """[codes, samples] -> [blocks, samples, LANES].

    Bins narrow to single samples at both ends, where exact trees like to cut off a few.
    """
    width, count = columns.shape
    bins = np.zeros((-(-width // LANES), count, LANES), np.min_scalar_type(levels - 1))
    ranks = np.round((count - 1) * np.sin(np.linspace(0, np.pi / 2, levels)) ** 2).astype(int)
    for code, column in enumerate(columns):
        ordered = np.sort(column)
        edges = np.unique(ordered)
        if len(edges) > levels:
            edges = np.unique(ordered[ranks])
        bins[code // LANES, :, code % LANES] = edges.searchsorted(column)
    return bins


@kernel
def _histogram(bins: np.ndarray, rows: np.ndarray, packed: np.ndarray, out: np.ndarray) -> None:
    out[:] = 0
    cells, flat = out.reshape(-1), bins.reshape(-1)
    for i in range(len(rows)):
        first, value = np.uint64(rows[i]) * np.uint64(LANES), packed[rows[i]]
        for lane in range(LANES):
            offset = np.uint64(lane)
            cells[np.uint64(flat[first + offset]) * np.uint64(LANES) + offset] += value


@kernel
def _gain(left: int, shift: int, count: float, mean: float) -> float:
    """The fall in squared error over the node's size, if the packed `left` goes left."""
    size = float(left & ((1 << shift) - 1))
    excess, weight = float(left >> shift) - size * mean, size * (count - size)
    return excess * excess / weight if weight > 0 else 0.0


@kernel
def _best_gains(
    histogram: np.ndarray,
    shift: int,
    count: float,
    mean: float,
    scratch: np.ndarray,
    out: np.ndarray,
) -> None:
    running, gains = scratch[0], scratch[1].view(np.float64)
    cells = histogram.reshape(-1)
    running[:LANES] = 0
    for cell in range(len(cells)):
        running[cell + LANES] = running[cell] + cells[cell]
    for cell in range(len(cells)):
        gains[cell] = _gain(running[cell + LANES], shift, count, mean)
    # Gains are never negative, so they compare as their bits do, which vectorises.
    bits, half = scratch[1], len(cells) // 2
    while half >= LANES:
        lower, upper = bits[:half], bits[half : 2 * half]
        for cell in range(half):
            lower[cell] = max(lower[cell], upper[cell])
        half //= 2
    out[:] = gains[:LANES]


@kernel
def grow(
    bins: np.ndarray,
    levels: int,
    columns: np.ndarray,
    residual: np.ndarray,
    curvature: np.ndarray,
    step: float,
    lot: float,
    tree: np.ndarray,
    importance: np.ndarray,
    margin: np.ndarray,
) -> None:
    """Fills `tree` [(code, threshold, value), NODES], and adds to `importance` and `margin`.

    `lot` in [0, 1) chooses among equally good codes.
    """
    blocks, count, _ = bins.shape
    shift = int(np.log2(count)) + 1
    scale = 2.0 ** (62 - 2 * shift)
    packed = (np.rint(residual * scale).astype(np.int64) << shift) + 1
    members = [np.arange(count if node == 0 else 0, dtype=np.uint32) for node in range(NODES)]
    gains, means = np.zeros((SPLITS, blocks * LANES)), np.zeros(SPLITS)
    kept = np.empty((3, blocks, levels, LANES), np.int64)  # The first two levels' histograms.
    spare = np.empty((2, levels, LANES), np.int64)
    scratch = np.empty((2, (levels + 1) * LANES), np.int64)
    tree[0] = -1
    for parent in range(-1, 3):
        if parent >= 0 and tree[0, parent] < 0:
            continue
        nodes = [0] if parent < 0 else [2 * parent + 1, 2 * parent + 2]
        if len(members[nodes[0]]) > len(members[nodes[-1]]):
            nodes.reverse()
        for node in nodes:
            means[node] = (packed[members[node]].sum() >> shift) / len(members[node])
        for block in range(blocks):
            small = kept[nodes[0], block] if parent < 1 else spare[0]
            _histogram(bins[block], members[nodes[0]], packed, small)
            for node in nodes:
                histogram = small
                if node != nodes[0]:
                    histogram = kept[node, block] if parent < 1 else spare[1]
                    np.subtract(
                        kept[parent, block].reshape(-1), small.reshape(-1), histogram.reshape(-1)
                    )
                out = gains[node, block * LANES : (block + 1) * LANES]
                _best_gains(histogram, shift, float(len(members[node])), means[node], scratch, out)
        for node in nodes:
            rows, best = members[node], gains[node].max()
            if best < 1e-16 * scale * scale:
                continue
            ties = np.flatnonzero(gains[node] >= best * (1 - 1e-10))
            code = ties[int((lot * 997 ** (node % 3)) % 1 * len(ties))]
            column = bins[code // LANES, :, code % LANES]
            left, right, threshold, best = _split(
                column, levels, columns[code], rows, packed, shift, means[node]
            )
            members[2 * node + 1], members[2 * node + 2] = left, right
            tree[0, node], tree[1, node] = code, threshold
            importance[code] += best * len(rows) / (scale * scale)
    for node in range(NODES):
        if tree[0, node] < 0 and len(members[node]):
            pull, bend = 0.0, 0.0
            for row in members[node]:
                pull, bend = pull + residual[row], bend + curvature[row]
            tree[2, node] = step * pull / bend if bend > 1e-150 else 0.0
            for row in members[node]:
                margin[row] += tree[2, node]


@kernel
def _split(
    column: np.ndarray,
    levels: int,
    values: np.ndarray,
    rows: np.ndarray,
    packed: np.ndarray,
    shift: int,
    mean: float,
) -> tuple[np.ndarray, np.ndarray, float, float]:
    """The rows on each side of a code's best split, the value midway, and the gain."""
    histogram = np.zeros(levels, np.int64)
    for row in rows:
        histogram[column[row]] += packed[row]
    sums, count = histogram.cumsum(), float(len(rows))
    last = int(np.argmax(np.array([_gain(cell, shift, count, mean) for cell in sums])))
    # The bins on both sides of that edge are searched sample by sample.
    first, end = max(0, last - 1), last + 1
    while end < levels - 1 and histogram[end] == 0:
        end += 1
    near, found = np.empty(len(rows) + 1, np.uint32), 0
    for row in rows:
        near[found] = row
        found += (column[row] >= first) & (column[row] <= end + 1)
    near = near[:found][np.argsort(values[near[:found]])]
    running, best, cut = sums[first] - histogram[first], -1.0, values[near[0]]
    for i in range(found):
        running += packed[near[i]]
        gain = _gain(running, shift, count, mean)
        if gain > best and (i == found - 1 or values[near[i]] < values[near[i + 1]]):
            best, cut = gain, values[near[i]]
    left, right = np.empty(len(rows) + 1, np.uint32), np.empty(len(rows) + 1, np.uint32)
    lefts = rights = 0
    for row in rows:  # Without a branch, which would be mispredicted half of the time.
        left[lefts], right[rights] = row, row
        lefts, rights = lefts + (values[row] <= cut), rights + (values[row] > cut)
    left, right = left[:lefts], right[:rights]
    return left, right, (np.float64(values[left].max()) + np.float64(values[right].min())) / 2, best


@kernel
def add_predictions(trees: np.ndarray, columns: np.ndarray, margin: np.ndarray) -> None:
    """Adds one class's trees [stages, 3, NODES] to its margin [samples]."""
    for tree in trees:
        for sample in range(len(margin)):
            node = 0
            while tree[0, node] >= 0:
                node = 2 * node + 1 + (columns[int(tree[0, node]), sample] > tree[1, node])
            margin[sample] += tree[2, node]

"""The disentangling paper's check that an encoder is valid: can a small MLP read each factor?

The MLP is in NumPy, so that scoring arrays starts no framework. scikit-learn's has no softmax
for each factor on a shared trunk: with one sigmoid a class it is far less accurate, and one
network a factor takes five times as long.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from disent_cl import console
from disent_cl.errors import require_count
from disent_cl.metrics import predictors, uncertainty
from disent_cl.metrics.metric import (
    NUM_TEST,
    Headline,
    Metric,
)
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Scores, Split, labels

HIDDEN = (256, 128, 100)
BATCH = 256
LEARNING_RATE = 2e-3
MOST_REFITS = 4
THRESHOLD = 0.8
SPECIAL_THRESHOLDS = {
    "dsprites": {"shape": 0.95, "scale": 0.95, "orientation": 0.5},
    "shapes3d": {"orientation": 0.5},
    "smallnorb": {"category": 0.7, "elevation": 0.4, "azimuth": 0.4, "lighting": 0.9},
}


def thresholds(dataset: str, names: Sequence[str]) -> list[float]:
    known = {} if dataset.startswith("path:") else SPECIAL_THRESHOLDS
    special = next((values for family, values in known.items() if family in dataset), {})
    return [special.get(name, THRESHOLD) for name in names]


def activations(layers: list[np.ndarray], codes: np.ndarray) -> list[np.ndarray]:
    """Each layer's input, and last the logits. A layer's last row is its bias."""
    values = [codes]
    for layer in layers:
        output = values[-1] @ layer[:-1] + layer[-1]
        values.append(output if layer is layers[-1] else output.clip(0))
    return values


def gradients(
    layers: list[np.ndarray], codes: np.ndarray, classes: np.ndarray, heads: list[slice]
) -> list[np.ndarray]:
    """Of the heads' summed cross-entropy. `classes` [batch, factors] are columns of the logits."""
    *inputs, error = activations(layers, codes)
    for head in heads:
        odds = np.exp((error[:, head] - error[:, head].max(axis=1, keepdims=True)).clip(-30))
        error[:, head] = odds / odds.sum(axis=1, keepdims=True)
    error[np.arange(len(codes))[:, None], classes] -= 1
    error /= len(codes)
    result = []
    for layer, before in zip(layers[::-1], inputs[::-1], strict=True):
        result.append(np.vstack([before.T @ error, error.sum(axis=0)]))
        if before is not codes:
            error = (error @ layer[:-1].T) * (before > 0)
    return result[::-1]


def factor_prediction(
    sampler: Sampler, num_train: int = 100_000, num_test: int = NUM_TEST, steps: int | None = None
) -> Scores:
    """Trains with Adam at a falling rate, by default for 30 epochs and at least 500 steps."""

    def accuracy(part: Split) -> float:
        return np.mean(_guesses(part, steps) == part.test.factors)

    split = sampler.split(num_train, num_test).standardized()
    guesses = _guesses(split, steps)
    accuracies = (guesses == split.test.factors).mean(axis=0)
    # The network's own fit varies more than the test images alone would say.
    resamples = min(MOST_REFITS, sampler.costly_resamples("Factor prediction", split.train))
    parts = uncertainty.jackknives(accuracy, split, resamples)
    chance = uncertainty.chance_of(guesses, split.test)
    spread = uncertainty.Spread(accuracies.mean(), parts, [chance])
    scores = spread.score("mean_test_accuracy", least_reach=3 / len(split.test))
    needed = thresholds(sampler.data.name, split.test.names)
    scores |= predictors.by_factor("test_accuracy", accuracies, split.test)
    scores |= predictors.by_factor("threshold", needed, split.test)
    return scores | {"valid": float((accuracies > needed).all())}


def _guesses(split: Split, steps: int | None) -> np.ndarray:
    """The factors [test samples, factors] that a network reads, once it has learnt the others."""
    count, rng = len(split.train), np.random.default_rng(0)
    steps = steps or max(500, 30 * count // BATCH)
    values = [np.unique(column) for column in split.train.factors.T]
    classes = np.column_stack([labels(column) for column in split.train.factors.T])
    ends = np.cumsum([0, *classes.max(axis=0) + 1])
    heads, classes = [*map(slice, ends[:-1], ends[1:])], classes + ends[:-1]
    widths = [split.train.codes.shape[1], *HIDDEN, ends[-1]]
    layers = [
        rng.uniform(-(a**-0.5), a**-0.5, (a + 1, b)).astype(np.float32)
        for a, b in itertools.pairwise(widths)
    ]
    moments = [np.zeros((2, *layer.shape), np.float32) for layer in layers]
    for step in console.progress("Factor prediction", range(1, steps + 1), unit=" steps"):
        rows = rng.integers(count, size=BATCH)
        rate = LEARNING_RATE * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        slopes = gradients(layers, split.train.codes[rows], classes[rows], heads)
        for layer, (mean, square), slope in zip(layers, moments, slopes, strict=True):
            slope += 1e-15  # Keeps a dead unit's moments out of the slow subnormal range.
            mean += 0.1 * (slope - mean)
            square += 0.001 * (slope * slope - square)
            layer -= rate * mean / (np.sqrt(square) + 1e-8)
    logits = activations(layers, split.test.codes)[-1]
    each = zip(values, heads, strict=True)
    return np.column_stack([known[logits[:, head].argmax(axis=1)] for known, head in each])


def _require_steps(setting: str, value: object) -> None:
    if value is not None:
        require_count(setting, value)


METRICS = (
    Metric(
        "factor_prediction",
        factor_prediction,
        (Headline("Factor prediction", "mean_test_accuracy"),),
        rules={"steps": _require_steps},
    ),
)

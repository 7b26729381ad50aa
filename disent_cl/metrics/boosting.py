"""scikit-learn's default GradientBoostingClassifier on binned codes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from disent_cl import parallel
from disent_cl.metrics import trees

STAGES = 100
LEARNING_RATE = 0.1


class BoostedTrees:
    """Has scikit-learn's `fit`, `predict` and `feature_importances_`, and its loss and steps."""

    def fit(self, codes: np.ndarray, targets: np.ndarray) -> "BoostedTrees":
        columns = np.ascontiguousarray(codes.T, np.float32)
        levels = min(trees.num_levels(len(columns)), 1 << len(codes).bit_length())
        bins = trees.bin_columns(columns, levels)
        self.classes_, labels = np.unique(targets, return_inverse=True)
        kinds = len(self.classes_)
        truth = np.arange(kinds)[:, None] == labels
        self._prior = np.log(truth.mean(axis=1, keepdims=True))
        # Two classes need one margin; the other stays at its prior.
        grown = range(kinds) if kinds > 2 else range(1, kinds)
        step = LEARNING_RATE * ((kinds - 1) / kinds if kinds > 2 else 1)
        margins = np.tile(self._prior, len(labels))
        self._trees = np.full((kinds, STAGES, 3, trees.NODES), [[-1.0], [0.0], [0.0]])
        gains = np.zeros((kinds, len(columns)))
        lots = np.random.default_rng(0).random((kinds, STAGES))

        def grow(kind: int, stage: int, chance: np.ndarray) -> None:
            tree, lot = self._trees[kind, stage], lots[kind, stage]
            slope, bend = truth[kind] - chance, chance * (1 - chance)
            trees.grow(
                bins, levels, columns, slope, bend, step, lot, tree, gains[kind], margins[kind]
            )

        with ThreadPoolExecutor(parallel.num_cores()) as pool:
            spread: Any = pool.map if codes.size > 20_000 else map
            for stage in range(STAGES):
                chances = np.exp(margins - margins.max(axis=0))
                chances /= chances.sum(axis=0)
                list(spread(grow, grown, [stage] * kinds, chances[grown.start :]))
        self.feature_importances_ = gains.sum(axis=0) / (gains.sum() or 1)
        return self

    def predict(self, codes: np.ndarray) -> np.ndarray:
        columns = np.ascontiguousarray(codes.T, np.float32)
        margins = np.tile(self._prior, len(codes))
        for some, margin in zip(self._trees, margins, strict=True):
            trees.add_predictions(some, columns, margin)
        return self.classes_[margins.argmax(axis=0)]

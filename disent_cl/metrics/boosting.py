"""scikit-learn's default GradientBoostingClassifier on binned codes, and DCI on top of it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from disent_cl import console, parallel
from disent_cl.metrics import importance, trees, uncertainty
from disent_cl.metrics.samples import Samples, Scores, Split

STAGES = 100
LEARNING_RATE = 0.1
REFITS = 5
REFITS_UP_TO_CODES = 16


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


def fit_each_factor(samples: Samples, make_model: Callable[[], Any]) -> list[Any]:
    with console.progress("Boosting", total=samples.factors.shape[1], unit=" factors") as bar:

        def fit(factor: np.ndarray) -> Any:
            model = make_model().fit(samples.codes, factor)
            bar.update()
            return model

        return parallel.thread_map(fit, samples.factors.T)


def importance_matrix(models: list[Any]) -> np.ndarray:
    return np.abs(np.column_stack([model.feature_importances_ for model in models]))


def correct(models: list[Any], samples: Samples) -> np.ndarray:
    """The share of factors that each sample has right: [samples]."""
    predictions = parallel.thread_map(lambda model: model.predict(samples.codes), models)
    return (np.column_stack(predictions) == samples.factors).mean(axis=1)


def informativeness(models: list[Any], split: Split) -> Scores:
    chance = uncertainty.majority_accuracy(split.test.factors)
    scores = uncertainty.mean_of("informativeness_test", correct(models, split.test), chance)
    return scores | {"informativeness_train": float(correct(models, split.train).mean())}


def refitted_scores(
    observed: np.ndarray, fit: Callable[[Samples], np.ndarray], train: Samples, refits: int
) -> Scores:
    """Disentanglement and completeness, with intervals and chance levels from further fits."""
    resampled = [
        fit(train.take(rows)) for rows in uncertainty.resampled_rows(len(train.codes), refits)
    ]
    unrelated = fit(uncertainty.unrelated(train)) if refits else None
    scores: Scores = {}
    for score in importance.disentanglement, importance.completeness:
        chance = None if unrelated is None else score(unrelated)
        scores |= uncertainty.bootstrapped(
            score.__name__, score(observed), [*map(score, resampled)], chance
        )
    return scores


def default_refits(split: Split) -> int:
    """Each resample repeats the whole fit, so wide codes get them only on request."""
    if split.resamples is not None:
        return split.resamples
    return REFITS if split.train.codes.shape[1] <= REFITS_UP_TO_CODES else 0


def dci(split: Split, make_model: Callable[[], Any] = BoostedTrees) -> Scores:
    """Eastwood and Williams 2018, with dlib's predictor."""
    models = fit_each_factor(split.train, make_model)
    refits = default_refits(split) if make_model is BoostedTrees else split.resamples or 0
    scores = refitted_scores(
        importance_matrix(models),
        lambda samples: importance_matrix(fit_each_factor(samples, make_model)),
        split.train,
        refits,
    )
    return scores | informativeness(models, split)

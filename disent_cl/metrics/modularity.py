"""Modularity and explicitness (Ridgeway and Mozer 2018)."""

import numpy as np

from disent_cl import parallel
from disent_cl.metrics import information
from disent_cl.metrics.metric import BATCH_SIZE, NUM_TEST, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import Scores, Split


def modularity(matrix: np.ndarray) -> float:
    """Of mutual information [codes, factors]. A dead code counts as 0, as in dlib."""
    squares = np.square(matrix)
    largest = squares.max(axis=1)
    others = (squares.sum(axis=1) - largest) / max(1, matrix.shape[1] - 1)
    return float(np.mean(1 - np.divide(others, largest, np.ones_like(others), where=largest > 0)))


def explicitness(split: Split) -> Scores:
    """The mean area under the ROC curve, one value against the rest."""
    from scipy.special import log_expit, softmax
    from sklearn.metrics import roc_auc_score

    from disent_cl.metrics.logistic import Design, OneVersusRest

    def area(model: OneVersusRest, codes: np.ndarray, factor: np.ndarray) -> float:
        chances = softmax(log_expit(model.margins(codes).astype(np.float64)), axis=0)
        truth = model.classes_[:, None] == factor
        judged = truth.any(axis=1) & ~truth.all(axis=1)
        return roc_auc_score(truth[judged].T, chances[judged].T) if judged.any() else 0.5

    split = split.standardized()
    design = Design(split.train.codes, penalize_intercept=True)
    models = parallel.solver_map(lambda y: OneVersusRest(design, y), split.train.factors.T)
    scores = {}
    for name, part in split._asdict().items():
        areas = [
            area(model, part.codes, y) for model, y in zip(models, part.factors.T, strict=True)
        ]
        scores[f"explicitness_score_{name}"] = float(np.mean(areas))
    return scores


def modularity_explicitness(
    sampler: Sampler,
    num_train: int = NUM_TRAIN,
    num_test: int = NUM_TEST,
    batch_size: int = BATCH_SIZE,
) -> Scores:
    split = sampler.split(num_train, num_test, batch_size)
    spread = information.estimate(sampler, sampler.pool_beside(split, num_train))
    scores = spread.score("modularity_score", lambda found: modularity(found.matrix))
    return scores | explicitness(split)


METRICS = (
    Metric(
        "modularity",
        modularity_explicitness,
        (Headline("Modularity", "modularity_score", disentanglement=True),),
        dlib_name="modularity_explicitness",
    ),
)

"""MED and co-occurrence (Cao et al. 2022), with that paper's pictures."""

import numpy as np

from disent_cl.errors import require_count
from disent_cl.metrics import importance, information, predictors
from disent_cl.metrics.information import Information
from disent_cl.metrics.metric import NUM_TEST, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Samples, Scores


def med(
    sampler: Sampler, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST, topk: int = 2
) -> Scores:
    """DCI's formulas on mutual information, of all codes and of each factor's best `topk`."""

    def top(found: Information) -> np.ndarray:
        return importance.top_codes(_normalized(found), topk)

    split = sampler.split(num_train, num_test)
    pool = sampler.pool_beside(split, num_train)
    spread = information.estimate(sampler, pool)
    scores = importance.scores(spread.map(_normalized))
    scores |= importance.scores(spread.map(top), f"top{topk}_")
    _draw_pictures(sampler, pool)
    split = split.standardized()
    return scores | predictors.informativeness(predictors.fit_logistic(split.train), split)


def _normalized(found: Information) -> np.ndarray:
    totals = found.matrix.sum(axis=0)
    return found.matrix / np.where(totals > 0, totals, 1)


def cooccurrence(sampler: Sampler, num_train: int = NUM_TRAIN) -> Scores:
    """How much two factors share their codes."""
    pool = sampler.pool(num_train)
    _draw_pictures(sampler, pool)
    if len(pool.columns) < 2:
        raise NotComputable("it compares factors, and there is only one")
    spread = information.estimate(sampler, pool).map(
        lambda found: information.cooccurrence_matrix(found.matrix)
    )
    pairs = np.triu_indices(len(pool.columns), 1)
    scores = spread.score("mean_cooccurrence", lambda cosines: cosines[pairs].mean())
    for i, j in zip(*pairs, strict=True):
        key = f"factor_{pool.columns[i].number}:factor_{pool.columns[j].number}"
        scores[key] = float(spread.observed[i, j])
    return scores


def _draw_pictures(sampler: Sampler, pool: Samples) -> None:
    if sampler.options.pictures:
        from disent_cl.metrics import figures

        figures.save(sampler, pool, sampler.options.pictures)


METRICS = (
    Metric(
        "med",
        med,
        (Headline("MED", "disentanglement", disentanglement=True),),
        rules={"topk": require_count},
    ),
    Metric("cooccurrence", cooccurrence, (Headline("Co-occurrence", "mean_cooccurrence", -1),)),
)

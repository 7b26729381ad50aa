"""InfoMEC (Hsu et al. 2023): modularity, explicitness and compactness, by information."""

from collections.abc import Callable
from typing import Any

import numpy as np

from disent_cl.metrics import predictors, scaling, uncertainty
from disent_cl.metrics.information import Information
from disent_cl.metrics.metric import NUM_TEST, NUM_TRAIN, Headline, Metric
from disent_cl.metrics.sampler import Sampler
from disent_cl.metrics.samples import NotComputable, Samples, Scores, Split

ACTIVE_SHARE = 1 / 20  # Of the widest range of a code.
MOST_LOSS = 5  # For a held-out image, so that a single one cannot decide the mean.
UNPENALISED = {"C": np.inf, "class_weight": "balanced"}


def infomec(sampler: Sampler, num_train: int = NUM_TRAIN, num_test: int = NUM_TEST) -> Scores:
    """`infoe` is its authors' figure, on the fitted images. `infoe_test` is on others."""
    split = sampler.split(num_train, num_test)
    pool = sampler.pool_beside(split, num_train)
    ranges = np.ptp(pool.codes, axis=0)
    if not ranges.any():
        raise NotComputable("no code varies")
    pool = pool.with_codes(scaling.standardized(pool.codes))
    active = pool.with_codes(pool.codes[:, ranges > ACTIVE_SHARE * ranges.max()])
    resamples = sampler.costly_resamples("InfoMEC", active)
    spread = uncertainty.spread(_shares, active, resamples)
    scores = spread.score("infom", concentration)
    scores |= spread.score("infoc", lambda shares: concentration(shares.T))
    scores |= {"infoe": _fitted_explicitness(pool), "num_active_dims": active.codes.shape[1]}
    split = split.standardized()
    parts = uncertainty.jackknives(_held_out_explicitness, split, resamples)
    return scores | uncertainty.Spread(_held_out_explicitness(split), parts, [0.0]).score(
        "infoe_test"
    )


def _shares(samples: Samples) -> np.ndarray:
    """Mutual information over each factor's entropy: [codes, factors]."""
    from disent_cl.metrics import histograms, neighbours

    entropy = np.diag(histograms.mutual_information(samples.factors.T, samples.factors.T))
    return Information(
        neighbours.mutual_information(samples.codes, samples.factors), entropy
    ).shares


def concentration(shares: np.ndarray) -> float:
    """The mean of each row's largest share of its sum: 0 for even or empty rows, at most 1."""
    even, totals = 1 / shares.shape[1], shares.sum(axis=1)
    if even == 1:
        return float(np.mean(totals > 0))
    largest = np.divide(shares.max(axis=1), totals, np.full(len(totals), even), where=totals > 0)
    return float((largest.mean() - even) / (1 - even))


def _losses(logits: np.ndarray, classes: np.ndarray, factor: np.ndarray) -> np.ndarray:
    """Each sample's cross-entropy over that of even odds. An unknown class has even odds."""
    from scipy.special import log_softmax

    truth = factor[:, None] == classes
    losses = -(log_softmax(logits, axis=1) * truth).sum(axis=1) / np.log(len(classes))
    return np.where(truth.any(axis=1), losses, 1)


def _logits(model: Any, codes: np.ndarray) -> np.ndarray:
    margins = model.decision_function(codes).astype(np.float64)
    return margins if margins.ndim == 2 else np.column_stack([np.zeros(len(codes)), margins])


def _fitted_explicitness(pool: Samples) -> float:
    models = predictors.fit_logistic(pool, **UNPENALISED)
    losses = [
        _losses(_logits(model, pool.codes), model.classes_, factor).mean()
        for model, factor in zip(models, pool.factors.T, strict=True)
    ]
    return float(1 - np.mean(losses))


def _held_out_explicitness(split: Split) -> float:
    """Wide codes make the model far too sure, so it is cooled on a fifth of the training images."""
    from scipy.optimize import minimize_scalar

    fifth = len(split.train) // 5
    spare, train = split.train.take(slice(fifth)), split.train.take(slice(fifth, None))

    def test_losses(model: Any, column: int) -> np.ndarray:
        if len(model.classes_) < 2:
            return np.ones(len(split.test))

        def losses(samples: Samples) -> Callable[[float], np.ndarray]:
            logits, factor = _logits(model, samples.codes), samples.factors[:, column]
            return lambda share: _losses(share * logits, model.classes_, factor).clip(0, MOST_LOSS)

        on_spare = losses(spare)
        cooling = minimize_scalar(lambda share: on_spare(share).mean(), bounds=(0, 1)).x
        return losses(split.test)(cooling)

    models = predictors.fit_logistic(train, **UNPENALISED)
    return max(0.0, 1 - float(np.mean([test_losses(model, i) for i, model in enumerate(models)])))


METRICS = (
    Metric(
        "infomec",
        infomec,
        (
            Headline("InfoM", "infom", disentanglement=True),
            Headline("InfoC", "infoc", disentanglement=True),
            Headline("InfoE", "infoe_test"),
        ),
    ),
)

"""The two papers' figures, and when a run of ours may stand beside them."""

import dataclasses
from typing import Any

from disent_cl.methods import byol
from disent_cl.stages.values import canonical

PROTOCOL = "published"  # Also that of a score which names none.
METRICS = ("BetaVAE", "FactorVAE", "MIG", "SAP", "DCI")
# "Disentangling Properties of Contrastive Methods": BYOL's epochs, and its scores.
BYOL = {
    "dsprites_full": (15, (0.932, 0.916, 0.293, 0.080, 0.669)),
    "cars3d": (140, (1.000, 0.958, 0.076, 0.018, 0.485)),
    "smallnorb": (200, (0.970, 0.810, 0.033, 0.022, 0.510)),
    "shapes3d": (15, (0.915, 0.825, 0.052, 0.028, 0.531)),
    "celeba": (15, (0.357, 0.115, 0.026, 0.082, 0.410)),
}
# Nai et al. 2024: the test accuracy of the best of a family's 180 encoders.
BEST_ACCURACY = {
    ("shapes3d", "VAE"): {"WReN": 0.848, "Transformer": 0.870},
    ("shapes3d", "BYOL"): {"WReN": 0.871, "Transformer": 0.880},
    ("abstract_dsprites", "VAE"): {"WReN": 0.687, "Transformer": 0.664},
    ("abstract_dsprites", "BYOL"): {"WReN": 0.722, "Transformer": 0.781},
}


def _recipe(dataset: str) -> dict[str, Any]:
    paper = byol.BYOL()
    recipe = {
        f"byol.{key}": getattr(paper, key)
        for key in ("projector", "predictor_hidden", "target_decay")
    }
    for part in ("backbone", "augmentation", "optimization"):
        recipe |= {f"{part}.{k}": v for k, v in dataclasses.asdict(getattr(paper, part)).items()}
    recipe |= {
        "backbone.architecture": "resnet50" if dataset == "celeba" else "conv",
        "dataset.name": dataset,
    }
    return recipe | {
        "model.batch_size": 512,
        "model.training_steps": None,
        "model.training_epochs": BYOL[dataset][0],
    }


def score(aggregate: dict[str, Any], metric: str, label: str) -> float | None:
    """The paper's score, if this evaluation has its model, its representation and its protocol."""
    dataset = aggregate.get("evaluation_config.dataset.name", "").strip("'")
    if (
        dataset not in BYOL
        or label not in METRICS
        or aggregate.get("train_config.model.model") != "@byol()"
        or aggregate.get("evaluation_provenance.protocol", PROTOCOL) != PROTOCOL
        or aggregate.get("train_provenance.snapshot") is not None
        or "train_provenance.init_from" in aggregate
    ):
        return None
    wanted = {f"train_config.{key}": repr(value) for key, value in _recipe(dataset).items()}
    wanted[f"evaluation_config.{metric}.num_train"] = "10000"
    if label in ("MIG", "SAP"):
        wanted["postprocess_config.transformed_representation.steps"] = "[@pca()]"
        wanted["postprocess_config.pca.num_components"] = "None"
    else:
        wanted["postprocess_config.postprocess.postprocess_fn"] = "@mean_representation"
    if label == "FactorVAE":
        wanted["evaluation_config.prune_dims.threshold"] = "0.06"
    if label.endswith("VAE"):
        wanted[f"evaluation_config.{metric}.batch_size"] = "64"
    same = all(
        canonical(aggregate.get(key, "")) == canonical(value) for key, value in wanted.items()
    )
    return BYOL[dataset][1][METRICS.index(label)] if same else None


def reasoning_is_comparable(config: dict[str, str], puzzles: str, steps: int) -> bool:
    """The paper's puzzles and length, with the mean of five reasoners from its search space."""
    protocol = (
        config.get("abstract_reasoning.batch_size"),
        config.get("reasoner_search.count"),
        config.get("pgm.max_values"),
    )
    return puzzles == "easy_mixed" and steps == 10_000 and protocol == ("32", "5", "None")

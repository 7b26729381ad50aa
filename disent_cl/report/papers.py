"""The two papers' figures, and when a run of ours may stand beside them."""

import dataclasses
from typing import Any

from disent_cl.methods import byol
from disent_cl.report.folders import word
from disent_cl.stages.values import canonical

PROTOCOL = "published"  # Also that of a score which names none.
METRICS = ("BetaVAE", "FactorVAE", "MIG", "SAP", "DCI")
BYOL_EPOCHS = {"dsprites_full": 15, "cars3d": 140, "smallnorb": 200, "shapes3d": 15, "celeba": 15}
# The table of "Disentangling Properties of Contrastive Methods", in percent.
SCORES: dict[str, dict[str, tuple[float | None, ...]]] = {
    "dsprites_full": {
        "BYOL": (93.2, 91.6, 29.3, 8.0, 66.9),
        "beta-VAE": (82.3, 65.8, 26.3, 5.2, 39.3),
        "beta-TCVAE": (86.7, 76.6, 23.8, 6.9, 36.3),
        "FactorVAE": (84.9, 75.3, 18.4, 6.8, 28.8),
        "DIP-VAE-I": (82.7, 59.1, 9.6, 5.2, 14.4),
        "DIP-VAE-II": (81.5, 58.6, 7.4, 3.6, 12.3),
        "AnnealedVAE": (86.5, 60.1, 35.2, 7.6, 37.9),
        "Ada-GVAE": (88.0, 73.1, 17.3, 6.6, 32.3),
        "SlowVAE": (87.0, 75.2, 28.3, 4.4, 47.7),
        "EBM": (82.3, 65.7, 1.7, 3.0, 19.1),
        "InfoGAN": (None, 59.0, None, None, None),
        "IB-GAN": (None, 80.0, None, None, None),
        "InfoGAN-CR": (85.5, 88.0, 19.8, 6.0, 14.0),
    },
    "cars3d": {
        "BYOL": (100, 95.8, 7.6, 1.8, 48.5),
        "beta-VAE": (100, 89.3, 11.7, 1.4, 38.7),
        "beta-TCVAE": (100, 92.2, 15.5, 1.7, 42.7),
        "FactorVAE": (100, 91.7, 10.6, 2.0, 29.0),
        "DIP-VAE-I": (100, 90.5, 5.9, 1.9, 22.6),
        "DIP-VAE-II": (100, 85.0, 5.1, 1.3, 20.8),
        "AnnealedVAE": (100, 85.0, 7.6, 1.5, 18.5),
        "SlowVAE": (100, 90.4, 15.4, 1.6, 48.0),
    },
    "smallnorb": {
        "BYOL": (97.0, 81.0, 3.3, 2.2, 51.0),
        "beta-VAE": (84.1, 60.1, 25.0, 11.4, 32.6),
        "beta-TCVAE": (84.5, 60.3, 25.4, 11.7, 35.2),
        "FactorVAE": (80.8, 62.5, 23.9, 10.2, 33.4),
        "DIP-VAE-I": (84.2, 69.8, 24.3, 10.2, 30.0),
        "DIP-VAE-II": (85.2, 58.4, 25.5, 14.4, 32.3),
        "AnnealedVAE": (60.8, 50.0, 9.1, 6.8, 15.7),
        "SlowVAE": (78.2, 47.0, 23.8, 7.8, 28.7),
        "EBM": (79.0, 57.9, 1.7, 1.9, 13.9),
    },
    "shapes3d": {
        "BYOL": (91.5, 82.5, 5.2, 2.8, 53.1),
        "beta-VAE": (98.6, 83.9, 22.0, 6.2, 58.8),
        "beta-TCVAE": (99.8, 86.8, 27.1, 7.9, 70.9),
        "FactorVAE": (94.2, 82.5, 27.0, 6.1, 67.2),
        "DIP-VAE-I": (95.6, 79.7, 15.2, 4.0, 55.9),
        "DIP-VAE-II": (97.8, 88.4, 18.1, 6.3, 41.9),
        "AnnealedVAE": (86.1, 80.9, 35.9, 6.2, 47.4),
        "Ada-GVAE": (100, 100, 56.2, 15.3, 94.6),
        "Ada-ML-VAE": (100, 100, 50.9, 12.7, 94.0),
        "SlowVAE": (100, 97.3, 64.4, 5.8, 82.6),
        "EBM": (75.9, 53.2, 5.2, 2.8, 21.8),
    },
    "celeba": {
        "BYOL": (35.7, 11.5, 2.6, 8.2, 41.0),
        "VAE": (21.5, 6.1, 0.8, 0.9, 11.2),
        "beta-VAE": (19.1, 5.8, 0.1, 0.6, 8.7),
        "beta-TCVAE": (19.9, 9.8, 0.6, 1.2, 3.5),
        "FactorVAE": (25.3, 12.0, 0.4, 0.6, 7.1),
        "DIP-VAE-I": (21.0, 9.3, 0.2, 0.9, 13.8),
        "InfoGAN-CR": (16.8, 11.3, 1.6, 2.8, 22.0),
    },
}
# The other models by their gin names: the table's name, and the fewest steps of a full run.
BASELINES = {
    "vae": ("beta-VAE", 300_000),
    "beta_tc_vae": ("beta-TCVAE", 300_000),
    "factor_vae": ("FactorVAE", 150_000),  # Stock dlib counts each of its steps twice.
    "dip_vae": ("DIP-VAE-I", 300_000),
    "annealed_vae": ("AnnealedVAE", 300_000),
    "group_vae_argmax": ("Ada-GVAE", 300_000),
    "mlvae_argmax": ("Ada-ML-VAE", 300_000),
    "slow_vae": ("SlowVAE", 300_000),
    "ebm": ("EBM", 30_000),
    "infogan": ("InfoGAN", 288_000),
    "ib_gan": ("IB-GAN", 150_000),
    "infogan_cr": ("InfoGAN-CR", 322_560),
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
        "model.training_epochs": BYOL_EPOCHS[dataset],
    }


def _has(aggregate: dict[str, Any], wanted: dict[str, str]) -> bool:
    return all(canonical(aggregate.get(key, "")) == canonical(text) for key, text in wanted.items())


def _model(aggregate: dict[str, Any], dataset: str) -> str | None:
    """Its row in the table. The paper gives BYOL's recipe, and of the others only the method."""
    kind = word(aggregate.get("train_config.model.model", ""))
    if kind == "byol":
        recipe = {f"train_config.{key}": repr(value) for key, value in _recipe(dataset).items()}
        return "BYOL" if _has(aggregate, recipe) else None
    name, steps = BASELINES.get(kind, (None, 0))
    if aggregate.get("train_results.global_step", 0) < steps:
        return None
    if not _has(aggregate, {"train_config.dataset.name": repr(dataset)}):
        return None
    if kind == "dip_vae" and _has(aggregate, {"train_config.dip_vae.dip_type": "'ii'"}):
        return "DIP-VAE-II"
    is_plain = kind == "vae" and aggregate.get("train_config.vae.beta") in ("1", "1.0")
    return "VAE" if is_plain else name


def score(aggregate: dict[str, Any], metric: str, label: str) -> tuple[str, float] | None:
    """The paper's model and score, if this evaluation has them and its protocol."""
    dataset = aggregate.get("evaluation_config.dataset.name", "").strip("'")
    if (
        dataset not in SCORES
        or label not in METRICS
        or aggregate.get("evaluation_provenance.protocol", PROTOCOL) != PROTOCOL
        or aggregate.get("train_provenance.snapshot") is not None
        or "train_provenance.init_from" in aggregate
        or (model := _model(aggregate, dataset)) not in SCORES[dataset]
    ):
        return None
    assert model
    wanted = {f"evaluation_config.{metric}.num_train": "10000"}
    if label == "FactorVAE" and model == "BYOL":
        wanted["evaluation_config.prune_dims.threshold"] = "0.06"
    if label.endswith("VAE"):
        wanted[f"evaluation_config.{metric}.batch_size"] = "64"
    is_mean = _has(
        aggregate, {"postprocess_config.postprocess.postprocess_fn": "@mean_representation"}
    )
    is_pca = _has(
        aggregate,
        {
            "postprocess_config.transformed_representation.steps": "[@pca()]",
            "postprocess_config.pca.num_components": "None",
        },
    )
    # PCA leaves the other models' few codes as they are.
    fits = is_pca or (is_mean and model != "BYOL") if label in ("MIG", "SAP") else is_mean
    percent = SCORES[dataset][model][METRICS.index(label)]
    return (model, percent / 100) if percent and fits and _has(aggregate, wanted) else None


def reasoning_is_comparable(config: dict[str, str], puzzles: str, steps: int) -> bool:
    """The paper's puzzles and length, with the mean of five reasoners from its search space."""
    protocol = (
        config.get("abstract_reasoning.batch_size"),
        config.get("reasoner_search.count"),
        config.get("pgm.max_values"),
    )
    return puzzles == "easy_mixed" and steps == 10_000 and protocol == ("32", "5", "None")

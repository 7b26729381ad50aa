"""Makes the benchmarks' inputs, in the current folder."""

import json
import pickle
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np
from disentanglement_lib.methods.unsupervised import train
from PIL import Image

from disent_cl.data import dsprites
from disent_cl.stages import config


def sprites_for_stock() -> None:
    """Our store in the layout of the official file, which is the only one that stock dlib reads."""
    path = Path("stock_data", f"{dsprites.OFFICIAL}.npz")
    if path.exists():
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    store, _ = dsprites.open_sprites()
    header = np.lib.format.write_array_header_1_0
    with zipfile.ZipFile(path, "w") as archive:
        with archive.open("imgs.npy", "w", force_zip64=True) as file:
            header(file, {"descr": "|u1", "fortran_order": False, "shape": store.shape[:3]})
            for rows in np.arange(len(store)).reshape(-1, 4096):
                file.write((store.take(rows) & 1).tobytes())
        with archive.open("metadata.npy", "w") as file:
            header(file, {"descr": "|O", "fortran_order": False, "shape": ()})
            metadata = np.array({"latents_sizes": [1, *dsprites.FACTORS.values()]})
            file.write(pickle.dumps(metadata, 2).replace(b"numpy._core", b"numpy.core"))


def byol_with_weights(folder: str, weights_file: str) -> None:
    """A model folder whose encoder has kernel_i, bias_i, gamma_i and beta_i from the file."""
    from disent_cl.methods.two_view_task import TwoViewTask

    saved = np.load(weights_file)
    weights = [saved[f"{n}_{i}"] for i in range(6) for n in ("kernel", "bias", "gamma", "beta")]
    with mock.patch.object(
        TwoViewTask, "after_loading", lambda task: task.encoder.set_weights(weights)
    ):
        train.train_with_gin(folder, True, ["byol.gin"], ["model.training_steps = 0"])


def colour_images(file: str, count: int) -> None:
    rng = np.random.default_rng(0)
    np.savez(file, images=rng.integers(256, size=(count, 64, 64, 3), dtype=np.uint8))


def plain_config(metric: str, bindings: list[str]) -> list[str]:
    """One of our metric files as bindings, with its includes resolved."""
    with config.configured([f"metrics/{metric}.gin"], bindings):
        return [f"{key} = {value}" for key, value in config.explicit_bindings().items()]


def image_folder(folder: str, count: int) -> None:
    Path(folder).mkdir(exist_ok=True)
    rng = np.random.default_rng(0)
    for index in range(count):
        Image.new("RGB", (80, 64), tuple(rng.integers(256, size=3))).save(f"{folder}/{index}.jpg")


def study_folder(folder: str) -> int:
    """Random results in the shape of the reasoning paper's study. Gives their count."""
    rng, count = np.random.default_rng(0), 0
    metrics = {
        "mig": "discrete_mig",
        "med": "disentanglement",
        "dci": "disentanglement",
        "sap_score": "SAP_score",
    }
    metrics |= {"factor_vae_score": "eval_accuracy", "logistic_regression": "informativeness_test"}

    def write(place: str, stage: str, base: dict, settings: dict, values: dict) -> int:
        path = Path(folder, place, "results/aggregate", f"{stage}.json")
        path.parent.mkdir(parents=True, exist_ok=True)
        parts = {f"{stage}_config.{k}": v for k, v in settings.items()}
        path.write_text(
            json.dumps(
                base | parts | {f"{stage}_results.{k}": v for k, v in values.items()}, indent=2
            )
        )
        return 1

    for i in range(720):
        data = {"dataset.name": repr(["shapes3d", "abstract_dsprites"][i % 2])}
        trained = data | {
            "model.model": ["@vae()", "@byol()"][i // 360],
            "x.strength": str(i // 10 % 36),
            "model.random_seed": str(i // 2 % 5),
        }
        base = {f"train_config.{k}": v for k, v in trained.items()} | {"train_results.uuid": str(i)}
        for metric, key in metrics.items():
            settings = data | {"evaluation.evaluation_fn": f"@{metric}"}
            count += write(f"{i}/{metric}", "evaluation", base, settings, {key: rng.random()})
        for j in range(10):
            network = ["@OptimizedWildRelNet", "@OptimizedTransformer"][j % 2]
            settings = data | {
                "pgm.pgm_type": "'easy_mixed'",
                "TwoStageModel.reasoning_model_class": network,
            }
            points = {f"step{step}": step for step in range(100, 10_001, 100)} | {"best": 5000}
            values = {
                f"{name}.{part}.{key}": step if key == "global_step" else rng.random()
                for name, step in points.items()
                for part in ("val", "test")
                for key in ("accuracy", "loss", "global_step")
            }
            count += write(f"{i}/reasoner{j}", "abstract_reasoning", base, settings, values)
    return count

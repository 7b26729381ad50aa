"""The stock side of the benchmarks. It runs on Python 3.7 with TensorFlow 1.14.

python stock_dlib.py FUNCTION ARGUMENT...
"""

import functools
import json
import os
import sys
import time
from typing import Any, Callable, Dict, Tuple

os.environ["DISENTANGLEMENT_LIB_DATA"] = "stock_data"
os.environ.pop("TF2_BEHAVIOR", None)  # TensorFlow 2 sets it in the process that starts this one.

import gin.tf
import numpy as np
import tensorflow.compat.v1 as tf
import tensorflow_hub as hub
from disentanglement_lib.data.ground_truth import dsprites, named_data
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.evaluation.abstract_reasoning import reason
from disentanglement_lib.evaluation.metrics import beta_vae, dci, factor_vae, mig, sap_score, utils
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.postprocessing import postprocess
from disentanglement_lib.utils import resources
from sklearn import ensemble

Numbers = Dict[str, Any]
STUDY = resources.get_file("config/unsupervised_study_v1")
VAE = [STUDY + "/model_configs/shared.gin"]
POINTS = 300  # Of the 15,000 that each of the BetaVAE and FactorVAE scores draws.


def clocked(function: Callable[..., Any], *arguments: Any) -> Tuple[Any, float]:
    started = time.time()
    return function(*arguments), time.time() - started


def use(data: Any) -> None:
    """Loads the data once. It also makes abstract dSprites, which has no name, reachable."""
    named_data.get_named_ground_truth_data = lambda: data


def open_sprites() -> float:
    return clocked(dsprites.DSprites, [1, 2, 3, 4, 5])[1]


def evaluations(model: str, configs: str) -> Numbers:
    """Seconds for each metric of a JSON table of bindings."""
    use(dsprites.DSprites([1, 2, 3, 4, 5]))
    mean, named = [STUDY + "/postprocess_configs/mean.gin"], ["dataset.name = 'dsprites_full'"]
    postprocess.postprocess_with_gin(model, "stock_mean", True, mean, named)
    # One process cannot write a folder twice: distutils remembers the folders that it has made.
    run = functools.partial(clocked, evaluate.evaluate_with_gin, "stock_mean")
    return {
        name: run("stock_" + name, True, [], lines + named)[1]
        for name, lines in json.loads(configs).items()
    }


def vae_step() -> float:
    use(dsprites.DSprites([1, 2, 3, 4, 5]))
    lengths = [
        (f"model.training_steps = {steps}", "model.eval_steps = 1") for steps in (1, 20, 220)
    ]
    _, short, long = (clocked(train.train_with_gin, "stock_vae", True, VAE, b)[1] for b in lengths)
    return 1000 * (long - short) / 200


def byol_encoder(weights_file: str) -> Callable[[np.ndarray], np.ndarray]:
    weights = np.load(weights_file)
    images = tf.placeholder(tf.float32, [None, 64, 64, 1])
    x = tf.tile(images, [1, 1, 1, 3])
    for i in range(6):
        x = tf.nn.conv2d(x, weights[f"kernel_{i}"], 2 if i < 4 else 1, "SAME" if i < 4 else "VALID")
        x = x + weights[f"bias_{i}"] if i == 5 else tf.nn.relu(x + weights[f"bias_{i}"])
        _, side, _, channels = x.shape.as_list()
        groups = tf.reshape(x, [-1, side * side, 4, channels // 4])
        mean, variance = tf.nn.moments(groups, [1, 3], keep_dims=True)
        x = tf.reshape((groups - mean) * tf.rsqrt(variance + 1e-5), [-1, side, side, channels])
        x = x * weights[f"gamma_{i}"] + weights[f"beta_{i}"]
    session = tf.Session()
    return lambda batch: session.run(x, {images: batch})[:, 0, 0]


def metrics(model: str, codes_file: str) -> Numbers:
    """Values, and seconds at full size. `model` is a weights file or a model folder."""
    if model.endswith(".npz"):
        return _metrics(byol_encoder(model), codes_file)
    with hub.eval_function_for_module(model + "/tfhub") as module:
        return _metrics(
            lambda x: module({"images": x}, signature="gaussian_encoder", as_dict=True)["mean"],
            codes_file,
        )


def _metrics(encode: Callable[[np.ndarray], np.ndarray], codes_file: str) -> Numbers:
    gin.parse_config_file(STUDY + "/metric_configs/mig.gin", skip_unknown=True)
    gin.bind_parameter("prune_dims.threshold", 0.06)
    data, seeded = dsprites.DSprites([1, 2, 3, 4, 5]), np.random.RandomState
    values, seconds, random_state = {}, {}, seeded(0)
    (x, y), drawing = clocked(
        utils.generate_batch_factor_code, data, encode, 10000, random_state, 16
    )
    (test_x, test_y), more = clocked(
        utils.generate_batch_factor_code, data, encode, 5000, random_state, 16
    )
    np.savez(codes_file, x=x.T, y=y.T, test_x=test_x.T, test_y=test_y.T)
    counts = (64, 2 * POINTS // 3, POINTS // 3)
    found, taken = clocked(
        beta_vae.compute_beta_vae_sklearn, data, encode, seeded(0), None, *counts
    )
    values["beta_vae"], seconds["beta_vae"] = found["eval_accuracy"], taken * 15000 / POINTS
    found, taken = clocked(
        factor_vae.compute_factor_vae, data, encode, seeded(0), None, *counts, 640
    )
    values["factor_vae"], seconds["factor_vae"] = (
        found["eval_accuracy"],
        taken * 15000 / (POINTS + 10),
    )
    found, taken = clocked(mig._compute_mig, x, y)
    values["mig"], seconds["mig"] = found["discrete_mig"], drawing + taken
    matrix = utils.discrete_mutual_info(utils.make_discretizer(x), y)
    values["med"], seconds["med"] = (
        dci.disentanglement(matrix / matrix.sum(axis=0)),
        drawing + taken,
    )
    every = len(x) // 10
    found, taken = clocked(sap_score._compute_sap, x[::every], y, test_x[::every], test_y, False)
    values["sap"], seconds["sap"] = found["SAP_score"], drawing + more + taken * every
    every = max(1, len(x) // 100)
    models = (ensemble.GradientBoostingClassifier(n_estimators=2) for _ in y)
    taken = sum(clocked(model.fit, x[::every].T, factor)[1] for model, factor in zip(models, y))
    seconds["dci"] = drawing + more + taken * 50 * every
    return {"values": values, "seconds": seconds}


def dci_of(codes_file: str) -> float:
    saved = np.load(codes_file)
    return dci._compute_dci(*(saved[key].T for key in ("x", "y", "test_x", "test_y")))[
        "disentanglement"
    ]


def wren_iteration() -> float:
    """Seconds for one of the protocol's 100 iterations, on an untrained VAE's codes."""
    use(dsprites.AbstractDSprites())
    train.train_with_gin(
        "stock_vae", True, VAE, ["model.training_steps = 1", "model.eval_steps = 1"]
    )
    named = ["dataset.name = 'abstract_dsprites'"]
    postprocess.postprocess_with_gin(
        "stock_vae", "stock_mean", True, [STUDY + "/postprocess_configs/mean.gin"], named
    )
    bindings = [
        "abstract_reasoning.num_iterations = 1",
        "abstract_reasoning.training_steps_per_iteration = 100",
        "abstract_reasoning.eval_steps_per_iteration = 50",
        "TwoStageModel.embedding_model_class = @HubEmbedding",
        "OptimizedWildRelNet.edge_mlp = [256, 256, 256]",
        "OptimizedWildRelNet.dropout_in_last_graph_layer = None",
        "pgm.pgm_type = 'easy_mixed'",
    ]
    example = resources.get_file("config/abstract_reasoning_study_v1/stage2/example.gin")
    return clocked(
        reason.reason_with_gin, "stock_mean", "stock_wren", True, [example], named + bindings
    )[1]


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))

"""The unmodified dlib, on today's libraries."""

import errno
import importlib.util
import json
import os
import platform
import subprocess
import sys
from pathlib import Path

import gin
import numpy as np
import pytest
from conftest import TINY_VAE, assert_one_line_error, command, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.postprocessing import postprocess
from disentanglement_lib.visualize import visualize_dataset, visualize_model

import disent_cl
from disent_cl.compat.patching import stock
from disent_cl.errors import DataError
from disent_cl.host import commands, overrides

DLIB = Path(importlib.util.find_spec("disentanglement_lib").origin).parent


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True)


def test_a_process_without_dlib_is_unaffected():
    python(
        "import sys; assert not {'disent_cl', 'gin', 'numpy'} & set(sys.modules)\n"
        "import gin\n"
        "assert not hasattr(gin.configurable, '__wrapped__') and 'disent_cl' not in sys.modules"
    )


def test_dlibs_views_leave_other_peoples_numpy_alone_and_load_no_tensorflow():
    python(
        "import sys, numpy; from disentanglement_lib.utils import results\n"
        "assert results.np.float_ is numpy.float64 and not hasattr(numpy, 'float_')\n"
        "assert 'tensorflow' not in sys.modules"
    )


@pytest.mark.skipif(platform.machine() != "x86_64", reason="oneDNN is turned on for x86 only")
@pytest.mark.parametrize("chosen, expected", [(None, True), ("0", False)])
def test_onednn_is_on_unless_the_user_chose(monkeypatch, chosen, expected):
    monkeypatch.delenv("TF_ENABLE_ONEDNN_OPTS")
    if chosen:
        monkeypatch.setenv("TF_ENABLE_ONEDNN_OPTS", chosen)
    python(
        "import os, disentanglement_lib\n"
        f"assert os.environ['TF_ENABLE_ONEDNN_OPTS'] == '{int(expected)}'"
    )


def test_every_override_replaces_something():
    import pkgutil

    for module, entries in overrides.OVERRIDES.items():
        for name, entry in entries.items():
            assert callable(pkgutil.resolve_name(f"disent_cl.{entry.ours}"))
            assert stock(f"{module}:{name}") is not pkgutil.resolve_name(
                f"disentanglement_lib.{module}:{name}"
            )


@pytest.mark.parametrize(
    "name", ["factor_vae", "annealed_vae", "dip_vae_i", "dip_vae_ii", "beta_tc_vae"]
)
def test_n_steps_are_n_updates_for_every_vae_on_the_estimator(sprites, name):
    import tensorflow as tf

    bindings = [
        *TINY_VAE,
        f"dataset.name = {sprites!r}",
        "bernoulli_loss.subtract_true_image_entropy = True",
        "model.estimator = True",
    ]
    train.train_with_gin("m", False, [f"vaes/{name}.gin"], bindings)
    saved = tf.train.load_checkpoint("m/tf_checkpoint")
    assert saved.get_tensor("global_step") == results("m", "train")["global_step"] == 5
    assert saved.get_tensor("beta1_power") == pytest.approx(0.9**6)


def test_folders_that_tensorflow_1_wrote_give_their_codes(shared):
    folder = shared / "dlib_tf1_run"
    oracle = np.load(folder / "oracle_codes.npz")
    found = disent_cl.load(folder / "postprocessed/mean").encode(oracle["images"])
    np.testing.assert_allclose(found, oracle["codes"], atol=1e-5)


def test_our_modules_load_with_plain_tensorflow(byol):
    import tensorflow as tf

    images = np.random.default_rng(0).random((3, 64, 64, 1), np.float32)
    signature = tf.saved_model.load(str(byol / "mean/tfhub"), tags=[]).signatures["representation"]
    np.testing.assert_allclose(
        signature(images=images)["default"], disent_cl.load(byol / "mean").encode(images), atol=1e-4
    )


@pytest.mark.parametrize(
    "name, key, tolerance",
    [
        ("mig", "discrete_mig", 0.005),
        ("sap_score", "SAP_score", 0.005),
        ("dci", "disentanglement", 0.02),
        ("modularity_explicitness", "explicitness_score_test", 0.005),
        ("unsupervised", "mutual_info_score", 0.005),
        pytest.param("factor_vae_metric", "eval_accuracy", 0.005, marks=pytest.mark.slow),
        pytest.param("beta_vae_sklearn", "eval_accuracy", 0.005, marks=pytest.mark.slow),
    ],
)
def test_googles_model_gives_its_recorded_scores(shared, name, key, tolerance):
    folder = shared / "dlib_model_250"
    recorded = json.loads(
        (folder / f"metrics/mean/{name}/results/aggregate/evaluation.json").read_text()
    )
    postprocess.postprocess_with_gin(folder / "model", "r", False, ["postprocess/mean.gin"])
    bindings = [
        f"evaluation.random_seed = {recorded['evaluation_config.evaluation.random_seed']}",
        "bootstrap.resamples = 0",
    ]
    evaluate.evaluate_with_gin(
        "r", "e", False, [f"unsupervised_study_v1/metric_configs/{name}.gin"], bindings
    )
    assert results("e", "evaluation")[key] == pytest.approx(
        recorded[f"evaluation_results.{key}"], abs=tolerance
    )


OWN_SCRIPT = """
import sys
import tensorflow.compat.v1 as tf
import gin.tf
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.evaluation.abstract_reasoning import reason
from disentanglement_lib.methods.unsupervised import train, vae
from disentanglement_lib.postprocessing import postprocess
from tensorflow.contrib import tpu

assert tpu.TPUEstimatorSpec and tf.estimator.ModeKeys.TRAIN

@gin.configurable("heavy_vae")
class HeavyVAE(vae.BaseVAE):
    def regularizer(self, kl_loss, z_mean, z_logvar, z_sampled):
        return 3 * kl_loss

@gin.configurable("flat_encoder", whitelist=[])
def flat_encoder(input_tensor, num_latent, is_training=True):
    flat = tf.layers.flatten(input_tensor)
    return [tf.layers.dense(flat, num_latent, name=name) for name in ("mean", "logvar")]

@gin.configurable("shapes", blacklist=["ground_truth_data", "random_state"])
def shapes(ground_truth_data, representation_function, random_state):
    images = ground_truth_data.sample_observations(5, random_state)
    return {"pixels": images[0].size, "codes": representation_function(images).shape[1]}

@gin.configurable
class Matcher(tf.keras.Model):
    def __init__(self):
        super().__init__()
        self.score = tf.keras.layers.Dense(1)

    def call(self, inputs, **kwargs):
        context, answers = inputs
        return self.score(tf.square(answers - context[:, -1:]))[..., 0]

own = ["model.model = @heavy_vae()", "encoder.encoder_fn = @flat_encoder"]
train.train_with_gin("m", False, ["beta_vae.gin"], sys.argv[1:] + own)
postprocess.postprocess_with_gin("m", "r", False, ["postprocess/mean.gin"])
own = ["evaluation.evaluation_fn = @shapes"]
evaluate.evaluate_with_gin("r", "e", False, ["metrics/mig.gin"], own)
own = ["TwoStageModel.reasoning_model_class = @Matcher"]
for name in "num_iterations", "training_steps_per_iteration", "eval_steps_per_iteration":
    own.append(f"abstract_reasoning.{name} = 1")
reason.reason_with_gin("r", "a", False, ["reasoning/wren.gin"], own)
"""


def test_a_users_own_model_encoder_metric_and_reasoner(sprites):
    subprocess.run(
        [sys.executable, "-c", OWN_SCRIPT, *TINY_VAE, f"dataset.name = {sprites!r}"], check=True
    )
    trained, scores = results("m", "train"), results("e", "evaluation")
    assert trained["regularizer"] == pytest.approx(3 * trained["kl_loss"], rel=1e-4)
    assert (scores["pixels"], scores["codes"]) == (4096, 10)
    assert results("a", "abstract_reasoning")["best.val.global_step"] == 1


@pytest.mark.parametrize(
    "line",
    [
        "tf.gfile.Exists('.')",
        "tf.Session()",
        "tf.layers.dense",
        "tf.train.AdamOptimizer",
        "tf.contrib.layers",
        "from tensorflow import gfile",
        "from tensorflow.contrib import slim",
        "import tensorflow.contrib.slim",
    ],
)
def test_a_name_of_tensorflow_1_gets_the_remedy(line):
    import tensorflow as tf

    kind = AttributeError if line.startswith("tf.") else ModuleNotFoundError
    with pytest.raises(kind, match=r"tensorflow\.compat\.v1"):
        exec(line, {"tf": tf})


def test_probing_tensorflow_works_as_ever():
    import tensorflow as tf

    assert not hasattr(tf, "Session") and getattr(tf.train, "Saver", None) is None
    assert importlib.util.find_spec("tensorflow.nothing") is None
    with pytest.raises(AttributeError, match=r"has no attribute 'nothing'$"):
        _ = tf.nothing


def test_a_missing_gin_file_raises_what_dlib_raises():
    import tensorflow as tf
    from disentanglement_lib.utils.results import gin_dict

    with pytest.raises(tf.errors.NotFoundError):
        gin_dict("absent/postprocess.gin")


@gin.configurable
def failing(action, bound=None):
    action()


def reported(action, capsys):
    """What a command prints when `action` fails inside a stage."""
    with pytest.raises(Exception) as caught:
        failing(action)
    commands.report_error(caught.type, caught.value, caught.tb)
    return capsys.readouterr().err


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a file that is always full")
def test_a_full_disk_gets_one_line_whoever_reports_it(capsys):
    import tensorflow as tf

    os.symlink("/dev/full", "full")
    for action in lambda: Path("full").write_text("x"), lambda: tf.io.write_file("full", "x"):
        (line,) = reported(action, capsys).splitlines()
        assert line.startswith(f"error: {os.strerror(errno.ENOSPC)}. Make room")


def test_only_errors_that_a_user_can_mend_lose_their_traceback(capsys):
    def refuse():
        raise DataError("Bad. Mend it.")

    assert reported(refuse, capsys) == "error: Bad. Mend it.\n"
    assert reported(Path("absent").read_text, capsys).startswith("error: absent: No such file")
    assert "Traceback" in reported(lambda: 1 / 0, capsys)


def test_visualizing_a_vae_a_byol_and_data(vae, byol, sprites):
    visualize_model.visualize(str(vae / "model"), "vae", False, 1, 3, 10, 200)
    visualize_model.visualize(str(byol / "model"), "byol")
    visualize_dataset.visualize_dataset(sprites, "data", 1, 3)
    expected = [
        "vae/animated_traversals/std_gaussian_cycle0.gif",
        "byol/mutual_information.png",
        "data/sprites.npz/animation0.gif",
    ]
    assert all(map(os.path.exists, expected))


def test_aggregating_results(byol):
    pattern = str(byol / "*/results/aggregate/train.json")
    assert command("dlib_aggregate_results", "--result_file_pattern", pattern).returncode == 0
    assert list(
        json.loads(Path("results.json").read_text())["train_results.global_step"].values()
    ) == [5, 5]


def test_a_command_that_the_wheel_lacks_says_so():
    assert_one_line_error(command("dlib_train_semi_supervised"), "wheel does not contain")


@pytest.mark.long
def test_dlib_reproduce_runs_dlibs_own_study_and_keeps_finished_stages():
    runs = [command("dlib_reproduce", "--study", "test") for _ in range(2)]
    assert [run.returncode for run in runs] == [0, 0], runs[0].stderr
    assert (
        len(list(Path("output/test/0/metrics").glob("*/*/results/aggregate/evaluation.json"))) == 24
    )
    assert "Saved" not in runs[1].stderr and "held_out" not in runs[0].stderr


@pytest.mark.long
@pytest.mark.parametrize("file", sorted(DLIB.rglob("*_test.py")), ids=lambda file: file.stem)
def test_dlibs_own_tests(file, tmp_path):
    module = ".".join(file.relative_to(DLIB.parent).with_suffix("").parts)
    in_graph_mode = "tf.test.TestCase" in file.read_text()  # They were written for TensorFlow 1.
    code = "import runpy, disentanglement_lib\n"
    code += "import tensorflow.compat.v1 as tf; tf.disable_v2_behavior()\n" * in_graph_mode
    if file.stem == "dci_test":  # Its intervals would take minutes, and it reads none.
        code += "import gin, disent_cl.stages.metric_configurables\n"
        code += "gin.bind_parameter('bootstrap.resamples', 0)\n"
    code += f"runpy.run_module({module!r}, run_name='__main__', alter_sys=True)"
    run = subprocess.run(
        [sys.executable, "-c", code],
        capture_output=True,
        text=True,
        env=os.environ | {"TEST_TMPDIR": str(tmp_path)},
    )
    assert run.returncode == 0, run.stderr[-3000:]
    assert "\nRan 0 tests" not in run.stderr and "\nOK" in run.stderr

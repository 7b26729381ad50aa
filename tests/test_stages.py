"""Runs that can be trusted: checked first, whole or absent, and resumable."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, TINY_VAE, assert_one_line_error, command, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.methods.unsupervised import train
from disentanglement_lib.postprocessing import postprocess

import disent_cl
from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import UserError

PROBE = np.random.default_rng(0).random((4, 64, 64, 1))


def codes(folder):
    return disent_cl.load(folder).encode(PROBE)


@pytest.mark.parametrize(
    "config, binding, words",
    [
        (
            "byol.gin",
            "backbone.nrom = 'batch'",
            ["'backbone' has no setting 'nrom'", "Did you mean norm?"],
        ),
        ("byol.gin", "backbone.norm = 'groop'", ["backbone.norm='groop'", "'group'"]),
        ("byol.gin", "backbone.norm = batch", ["backbone.norm = batch", "quotes"]),
        ("byol.gin", "model.model = @boyl()", ["'boyl'", "Did you mean byol?"]),
        ("byol.gin", "model.model = @byol", ["brackets"]),
        ("byol.gin", "model.batch_size = 0", ["model.batch_size=0"]),
        ("byol.gin", "dataset.name = 'dsprites'", ["Did you mean dsprites_full?"]),
        ("byol.gin", "dataset.name = 'shapes3d'", ["3dshapes.h5", "disent_cl data shapes3d"]),
        ("absent.gin", "", ["absent.gin"]),
        ("metrics/mig.gin", "", ["No value for model.model"]),
    ],
)
def test_a_bad_config_gets_one_line_and_no_files(config, binding, words):
    assert_one_line_error(
        command("dlib_train", "--gin_config", config, "--model_dir", "m", bindings=[binding]),
        *words,
    )
    assert not os.listdir()


@pytest.mark.parametrize(
    "line, answer",
    [
        ("dlib_evaluate --help", "--gin_evaluation_config_glob"),
        ("dlib_reason --help", "--input_dir"),
        ("dlib_evaluate --gin_config metrics/mig.gin --input_dir nope", "nope does not exist"),
        ("dlib_train --gin_config beta_vae.gin --gin_bindings vae.betta=1", "Did you mean beta?"),
        ("dlib_train --gin_config beta_vae.gin --gin_bindings model.batch_size=0", "size=0"),
        ("dlib_train --gin_config beta_vae.gin --gin_bindings vae.beta='4'", "Bind a number"),
        (
            "dlib_reason --gin_config reasoning/wren.gin "
            "--gin_bindings abstract_reasoning.num_iterations=0",
            "num_iterations=0",
        ),
        ("dlib_train --gin_config byol.gin --gin_bindings model.model=@boyl()", "mean byol?"),
        ("dlib_reason --gin_bindings OptimizedWildRelNt.x=1", "mean OptimizedWildRelNet?"),
        ("disent_cl run --gin_config quickstart.gin --gin_bindings model.batch_size=0", "size=0"),
    ],
)
def test_help_and_config_errors_do_not_wait_for_tensorflow(line, answer):
    result = command(*line.split(), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert answer in result.stdout + result.stderr
    assert "import time:" in result.stderr
    assert "tensorflow.python" not in result.stderr


def test_a_failed_import_in_a_config_is_named():
    result = command("dlib_train", "--gin_config", "byol.gin", bindings=["import no_such_module"])
    assert_one_line_error(result, "no_such_module")


def test_the_three_commands_work_quietly_with_a_default_folder_and_a_bom(sprites):
    lines = ["include 'byol.gin'", *TINY_BYOL, f"dataset.name = {sprites!r}"]
    Path("my.gin").write_text("\r\n".join(lines), "utf-8-sig")
    model = "output/byol_sprites.npz_seed0/model"
    runs = [
        command("dlib_train", "--gin_config", "my.gin"),
        command(
            "dlib_postprocess",
            "--model_dir",
            model,
            "--output_dir",
            "r",
            "--gin_config",
            "postprocess/mean.gin",
        ),
        command(
            "dlib_evaluate",
            "--input_dir",
            "r",
            "--output_dir",
            "e",
            "--gin_evaluation_config_glob",
            "metrics/m[ei]*.gin",
            bindings=["med.num_train = 300", "med.num_test = 100", "mig.num_train = 200"],
        ),
    ]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert model in runs[0].stderr
    ours = ("No --model_dir", "Data:", "Training", "Encoding", "Saved", "MED:", "MIG:")
    assert [
        line
        for run in runs
        for line in run.stderr.splitlines()
        if line and not line.startswith(ours)
    ] == []
    found = json.loads(Path("e/med/results/aggregate/evaluation.json").read_text())
    assert (found["evaluation_config.med.num_train"], found["evaluation_config.dataset.name"]) == (
        "300",
        repr(sprites),
    )
    assert found["train_provenance.precision"] in ("bfloat16", "float32")
    assert (found["train_provenance.seed"], found["train_provenance.data_source"]) == (
        0,
        sprites[5:],
    )
    assert found["train_provenance.version.disentanglement-lib"] == "1.5"
    assert len(list(Path("e/med/artifacts").glob("*.png"))) == 3
    assert list(Path(model, "tensorboard").glob("events.*"))


def test_old_output_survives_until_the_new_one_is_whole(sprites):
    bindings = [*TINY_VAE, f"dataset.name = {sprites!r}"]
    train.train_with_gin("m", False, ["beta_vae.gin"], bindings)
    before = codes("m")
    with pytest.raises(UserError, match="already exists"):
        train.train_with_gin("m", False, ["beta_vae.gin"], bindings)
    with pytest.raises(UserError, match="diverged"):
        train.train_with_gin(
            "m", True, ["beta_vae.gin"], [*bindings, "vae/AdamOptimizer.learning_rate = 1e9"]
        )
    with pytest.raises(UserError, match="would replace the input"):
        postprocess.postprocess_with_gin("m", "m", True, ["postprocess/mean.gin"])
    np.testing.assert_array_equal(codes("m"), before)
    train.train_with_gin("m", True, ["beta_vae.gin"], [*bindings, "model.random_seed = 1"])
    assert not np.array_equal(codes("m"), before)
    assert os.listdir() == ["m"]


def test_overwrite_spares_a_folder_that_no_run_wrote(byol):
    Path("thesis").mkdir()
    Path("thesis/draft.tex").write_text("years of work")
    with pytest.raises(UserError, match="holds files that no run wrote"):
        postprocess.postprocess_with_gin(byol / "model", "thesis", True, ["postprocess/mean.gin"])
    assert os.listdir("thesis") == ["draft.tex"]


def test_a_second_writer_is_refused():
    from disent_cl.stages.output import Output

    with Output("out", False, "train"), pytest.raises(UserError, match="Another run is writing"):
        Output("out", False, "train").__enter__()


def test_a_newer_format_is_refused():
    from disent_cl.stages.output import read_record

    Path("stage.json").write_text('{"format_version": 2}')
    with pytest.raises(UserError, match="newer disent_cl"):
        read_record(Path())


SMALL = [
    f"{name}.num_train = 200"
    for name in (
        "beta_vae_sklearn",
        "factor_vae_score",
        "dci",
        "med",
        "fairness",
        "factor_prediction",
    )
]
SMALL += [
    "beta_vae_sklearn.num_eval = 50",
    "factor_vae_score.num_eval = 50",
    "downstream_task.num_train = [10, 100]",
]
SMALL += [
    "bootstrap.resamples = 2",
    "logistic_regression.num_train = 200",
    "modularity_explicitness.num_train = 200",
]


@pytest.mark.parametrize(
    "config", sorted(file.name for file in (installed_configs() / "metrics").glob("*.gin"))
)
def test_every_metric_config_gives_finite_scores(byol, config):
    evaluate.evaluate_with_gin(byol / "mean", "e", False, [f"metrics/{config}"], SMALL)
    scores = [
        value
        for key, value in results("e", "evaluation").items()
        if key not in ("uuid", "elapsed_time")
    ]
    assert scores and np.isfinite(scores).all()


def test_an_encoder_is_scored_across_channel_counts(byol, sprites):
    saved = np.load(sprites[5:])
    np.savez("colour.npz", images=saved["images"].repeat(3, axis=3), factors=saved["factors"])
    for folder, name in ("grey", sprites), ("colour", "path:colour.npz"):
        evaluate.evaluate_with_gin(
            byol / "mean",
            folder,
            False,
            ["metrics/linear_regression.gin"],
            [f"dataset.name = {name!r}"],
        )
    grey, colour = (results(folder, "evaluation")["test_error"] for folder in ("grey", "colour"))
    assert colour == pytest.approx(grey, abs=1e-4)
    train.train_with_gin(
        "m", False, ["beta_vae.gin"], [*TINY_VAE, "dataset.name = 'path:colour.npz'"]
    )
    np.testing.assert_array_equal(codes("m"), disent_cl.load("m").encode(PROBE.repeat(3, axis=3)))


def test_the_length_that_is_bound_last_counts():
    from disent_cl.stages import config

    for file, chosen, other in ("byol.gin", "steps", "epochs"), ("beta_vae.gin", "epochs", "steps"):
        with config.configured([file], [f"model.training_{chosen} = 2"]):
            assert [config.bound(f"model.training_{name}") for name in (chosen, other)] == [2, None]

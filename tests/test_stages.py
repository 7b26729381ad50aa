"""The stages' commands, and how they read configs."""

import json
import os
import sys
from pathlib import Path

import gin
import numpy as np
import pytest
from conftest import TINY_BYOL, TINY_VAE, assert_one_line_error, command, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.methods.unsupervised import train
from studies import own_module

import disent_cl
from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import UserError
from disent_cl.stages import config, gin_names
from disent_cl.stages.identity import identity
from disent_cl.stages.record import read_record

PROBE = np.random.default_rng(0).random((4, 64, 64, 1))


def codes(folder):
    return disent_cl.load(folder).encode(PROBE)


@pytest.mark.parametrize(
    "file, binding, words",
    [
        (
            "byol.gin",
            "backbone.nrom = 'batch'",
            ["'backbone' has no setting 'nrom'", "Did you mean norm?"],
        ),
        ("byol.gin", "backbone.norm = 'groop'", ["backbone.norm='groop'", "'group'"]),
        ("byol.gin", "backbone.norm = batch", ["backbone.norm = batch", "quotes"]),
        ("byol.gin", "model.model = @boyl()", ["'boyl'", "Did you mean byol?"]),
        ("byol.gin", "model.model = @forks_vae()", ["'forks_vae'", "add `import ITS_MODULE`"]),
        ("byol.gin", "model.model = @byol", ["brackets"]),
        ("byol.gin", "model.batch_size = 0", ["model.batch_size=0"]),
        ("byol.gin", "dataset.name = 'dsprites'", ["Did you mean dsprites_full?"]),
        ("byol.gin", "dataset.name = 'shapes3d'", ["3dshapes.h5", "disent_cl data shapes3d"]),
        ("absent.gin", "", ["absent.gin"]),
        ("metrics/mig.gin", "", ["No value for model.model"]),
    ],
)
def test_a_bad_config_gets_one_line_and_no_files(file, binding, words):
    assert_one_line_error(
        command("dlib_train", "--gin_config", file, "--model_dir", "m", bindings=[binding]),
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
        (
            "dlib_train --gin_config beta_vae.gin --gin_bindings vae.beta='4'",
            "Bind a finite number",
        ),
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


@pytest.mark.long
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
    ours = ("No --model_dir", "Data:", "Training", "Encoding", "Saved", "MED:", "MIG")
    ours += ("Protocol: held_out", "  Read 288 images", "  Scores without", "  Predictors are")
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
    "file", sorted(file.name for file in (installed_configs() / "metrics").glob("*.gin"))
)
def test_sweeps_foresee_all_that_a_metric_reads(byol, file):
    evaluate.evaluate_with_gin(byol / "mean", "e", False, [f"metrics/{file}"], SMALL)
    assert_foreseen(Path("e"), [f"metrics/{file}"], SMALL)


def test_sweeps_foresee_all_that_training_reads(byol, vae):
    assert_foreseen(byol / "model", ["byol.gin"], TINY_BYOL)
    assert_foreseen(vae / "model", ["beta_vae.gin"], TINY_VAE)
    assert_foreseen(vae / "mean", ["postprocess/mean.gin"], [])


def assert_foreseen(folder, files, bindings):
    made = read_record(folder).identity
    with config.configured(files, bindings):
        assert made.settings.keys() <= identity(made.stage, foresee=True).settings.keys()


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
    for file, chosen, other in ("byol.gin", "steps", "epochs"), ("beta_vae.gin", "epochs", "steps"):
        with config.configured([file], [f"model.training_{chosen} = 2"]):
            assert [config.bound(f"model.training_{name}") for name in (chosen, other)] == [2, None]


def test_the_names_that_wait_for_tensorflow_are_those_that_its_modules_register():
    config.register(gin_names.NEED_TENSORFLOW)
    models = "disentanglement_lib.evaluation.abstract_reasoning.models."
    registered = {
        gin_names.bare(selector): selector.startswith(models)
        for selector, _ in gin.config._REGISTRY.items()
        if selector.startswith(("tf.", "tensorflow.", "keras.", models))
    }
    listed = {name: f"{module}." == models for name, module in gin_names.MODULE_OF.items()}
    assert listed == registered


@pytest.mark.parametrize("folder", [".", "configs"])
def test_a_module_in_the_current_folder_or_beside_the_gin_file_is_found(folder):
    name = own_module("import gin\n@gin.configurable\ndef NAME_f(x=0): return x", folder)
    Path("configs").mkdir(exist_ok=True)
    Path("configs/my.gin").write_text(f"import {name}\n{name}_f.x = 3")
    before = list(sys.path)
    with config.configured(["configs/my.gin"]):
        assert gin.get_configurable(f"{name}_f")() == 3
    assert sys.path == before


@pytest.mark.parametrize(
    "content, words",
    [
        (b"include 'gone.gin'", "my.gin, line 1: No gin file gone.gin"),
        ("model.name = 'caf\xe9'".encode("latin-1"), "my.gin is not UTF-8"),
        (b"\nimport no_such_module", "my.gin, line 2: `import no_such_module` failed"),
        (b"\n\nmodel.name = two words", "my.gin, line 3: cannot read"),
        (b"include 'my.gin'", "includes itself"),
    ],
)
def test_a_bad_file_is_named_with_its_line(content, words):
    Path("my.gin").write_bytes(content)
    with pytest.raises(UserError, match=words), config.configured(["my.gin"]):
        pass

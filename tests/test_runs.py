"""`disent_cl run`, again and again in one folder."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, results
from disentanglement_lib.postprocessing import postprocess
from studies import edit_module, own_module, uuids

from disent_cl import cli
from disent_cl.errors import UserError
from disent_cl.report import page
from disent_cl.stages import evaluate, train

METRIC = """
import gin

@gin.configurable
def NAME_metric(data, encode, random_state):
    return {"value": 0.111}
"""


@pytest.fixture
def run(sprites):
    lines = ["include 'byol.gin'", *TINY_BYOL, "dataset.name = 'path:set.npz'"]
    lines += ["run.evaluations = {'mean': ['mig']}", "mig.num_train = 300"]
    shutil.copy(sprites.removeprefix("path:"), "set.npz")
    Path("my.gin").write_text("\n".join([*lines, "transformed_representation.num_samples = 99"]))

    def start(*bindings, overwrite=False):
        flags = [f"--gin_bindings={binding}" for binding in bindings] + ["--overwrite"] * overwrite
        cli.main(["run", "--gin_config=my.gin", "--output_dir=out", *flags])
        return uuids("out", "train") | uuids("out", "postprocess") | uuids("out", "evaluation")

    return start


def redone(before, after):
    return sorted(folder for folder in after if after[folder] != before.get(folder))


def test_finished_stages_are_kept_and_a_changed_setting_is_named(run, capsys):
    first = run("run.untrained_baseline = True")
    assert "untrained" in capsys.readouterr().out
    assert (
        run("vae.beta = 2", "prune_dims.threshold = 0.5", "model.checkpoint_seconds = 1") == first
    )
    with pytest.raises(UserError, match=r"mig\.num_train was 300 and is now 200"):
        run("mig.num_train = 200")
    with pytest.raises(UserError, match=r"discretizer\.num_bins was 20 and is now 5"):
        run("discretizer.num_bins = 5")
    assert redone(first, run("mig.num_train = 200", overwrite=True)) == ["metrics/mean/mig"]


def test_a_raised_revision_redoes_a_score_but_is_refused_for_a_model(run, monkeypatch):
    first = run()
    monkeypatch.setattr(evaluate, "revision", lambda **_: 99)
    assert redone(first, run()) == ["metrics/mean/mig"]
    monkeypatch.setattr(train, "revision", lambda **_: 99)
    with pytest.raises(UserError, match=r"out/model was made differently.*now at 99"):
        run()


def test_a_corrected_metric_of_ones_own_is_not_already_done(run):
    name = own_module(METRIC)
    lines = [f"import {name}", f"evaluation.evaluation_fn = @{name}_metric"]
    Path("mine.gin").write_text("\n".join([*lines, "evaluation.random_seed = 0"]))
    mine = "run.evaluations = {'mean': ['mine.gin']}"
    first = run(mine)
    edit_module(name, "0.111", "0.999")
    with pytest.raises(UserError, match=f"the source of {name} changed"):
        run(mine)
    assert redone(first, run(mine, overwrite=True)) == ["metrics/mean/mine"]
    assert "0.999" in page.write(Path("out"))


def test_scores_of_a_replaced_representation_are_left_out_until_they_are_redone(run):
    first = run("run.evaluations = {'pca': ['mig']}", "pca.num_components = 4")
    run("run.evaluations = {'pca': []}", "pca.num_components = 2", overwrite=True)
    printed = page.write(Path("out"))
    assert "MIG" not in printed and "metrics/pca/mig is left out" in printed
    last = run("run.evaluations = {'pca': ['mig']}", "pca.num_components = 2")
    assert redone(first, last) == ["metrics/pca/mig", "postprocessed/pca"]
    assert "MIG (pca)" in page.write(Path("out"))


def test_a_project_that_was_moved_whole_goes_on(run, monkeypatch):
    Path("old").mkdir()
    for file in "set.npz", "my.gin":
        shutil.move(file, "old")
    monkeypatch.chdir("old")
    first = run()
    monkeypatch.chdir("..")
    monkeypatch.chdir(Path("old").rename("new"))
    assert redone(first, run("run.evaluations = {'mean': ['mig', 'irs']}")) == ["metrics/mean/irs"]
    printed = page.write(Path("out"))
    assert printed.count("Scores on") == 1 and "trained on" not in printed
    postprocess.postprocess_with_gin("out/model", "r", False, ["postprocess/mean.gin"])
    assert str(Path("set.npz").resolve()) in Path("r/results/gin/postprocess.gin").read_text()
    saved = dict(np.load("set.npz"))
    np.savez("set.npz", **saved | {"images": saved["images"][::-1]})
    with pytest.raises(UserError, match="out/model was made differently"):
        run()


def test_later_stages_inherit_the_fit(run):
    saved = dict(np.load("set.npz"))
    np.savez("set.npz", **saved | {"images": saved["images"][:, 8:]})
    run("dataset.fit = 'pad'", "run.evaluations = {}")
    postprocess.postprocess_with_gin("out/model", "r", False, ["postprocess/mean.gin"])
    assert "dataset.fit = 'pad'" in Path("r/results/gin/postprocess.gin").read_text()


@pytest.mark.long
def test_snapshots_are_scored_apart_and_a_longer_run_continues(run):
    first = run("model.snapshot_steps = [2, 4]")
    with Path("out/results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["key"] == "discrete_mig"]
    assert {row["folder"]: row["model"] for row in rows} == {
        "metrics/mean/mig": "byol",
        "snapshots/step2/metrics/mean/mig": "byol (snapshot=2)",
        "snapshots/step4/metrics/mean/mig": "byol (snapshot=4)",
    }
    longer = run("model.snapshot_steps = [2, 4]", "model.training_steps = 7")
    assert redone(first, longer) == ["metrics/mean/mig", "model", "postprocessed/mean"]
    assert results("out/model", "train")["global_step"] == 7
    with pytest.raises(UserError, match="--overwrite"):
        run("model.snapshot_steps = [2, 4]", "model.training_steps = 6")
    run("model.training_steps = 3", overwrite=True)
    assert "snapshot=" not in page.write(Path("out"))


def test_a_starting_model_is_known_by_its_content(run, byol):
    shutil.copytree(byol / "model", "start")
    first = run("model.init_from = 'start'")
    Path("start").rename("moved")
    assert run("model.init_from = 'moved'") == first
    shutil.copytree("out/model", "start")
    with pytest.raises(UserError, match=r"model\.init_from changed"):
        run("model.init_from = 'start'")
    with pytest.raises(UserError, match=r"model\.init_from changed"):
        run()

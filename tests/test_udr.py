"""UDR, dlib_udr, and a report's ranking without labels."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import assert_one_line_error, command, results
from scipy.stats import ortho_group

from disent_cl.errors import UserError
from disent_cl.metrics import udr
from disent_cl.report import results as reading
from disent_cl.report import selection
from disent_cl.stages import config, probe


def scored(models, kind):
    used = [np.ones(codes.shape[1], bool) for codes in models]
    return udr.model_scores(udr.pairwise([udr.prepared(c, kind) for c in models], used, kind))


@pytest.mark.parametrize("kind", udr.KINDS)
def test_udr_equals_its_reference(shared, kind):
    saved = np.load(shared / "newer_metrics_reference.npz")
    np.testing.assert_allclose(scored(saved["udr_codes"], kind), saved[f"udr_{kind}"], atol=1e-4)


@pytest.mark.parametrize("width", [4, 300])
def test_reordered_codes_agree_and_noise_does_not(width):
    rng = np.random.default_rng(0)
    codes = rng.normal(size=(1000, width))
    alike = [-3 * codes[:, rng.permutation(width)] + 1 for _ in range(3)]
    *same, noise = scored([*alike, rng.normal(size=(1000, width + 1))], "spearman")
    by_chance = (width - 1) * np.sqrt(2 / np.pi / 1000)  # The sum of the other correlations.
    np.testing.assert_allclose(same, 1 / (1 + by_chance), rtol=0.05)
    assert noise < 0.05


def test_codes_at_the_prior_are_not_used():
    means = np.random.default_rng(0).normal(size=(500, 3)) * [1, 0.01, 0]
    assert udr.used_codes(means, np.zeros_like(means)).tolist() == [True, False, False]
    assert udr.used_codes(means, None).tolist() == [True, True, False]


def test_dlibs_function_takes_models_and_representations_of_any_width(byol, vae):
    from disentanglement_lib.evaluation.udr import evaluate

    folders = [vae / "model", vae / "mean", byol / "model"]
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    with config.configured(["tests/methods/udr/udr_spearman.gin"]):
        for _ in range(2):
            evaluate.evaluate(folders, "out")
        with pytest.raises(UserError, match="no run wrote"):
            evaluate.evaluate(folders, "mine")
    found = results("out", "evaluation")
    np.testing.assert_allclose(np.diag(found["raw_correlations"][0][1]), 1, atol=1e-4)
    assert np.shape(found["raw_correlations"][0][2]) == (3, 16)
    first, second, other = found["model_scores"]
    assert first == pytest.approx(second) and first > other


@pytest.mark.long
def test_the_command(byol, vae):
    line = ["dlib_udr", "--output_dir=out", "--gin_evaluation_config_glob=udr.gin"]
    assert_one_line_error(command(*line, f"--model_dirs={vae}/model"), "two or more")
    line.append(f"--model_dirs={vae}/model,{byol}/model")
    assert_one_line_error(command(*line, bindings=["udr_sklearn.batchsize = 3"]), "batch_size")
    run = command(*line)
    assert run.returncode == 0, run.stderr
    assert len(results("out/udr", "evaluation")["model_scores"]) == 2


def test_a_report_ranks_settings_and_says_how_well_that_chose(vae):
    """The more a setting's seeds are rotated apart, the lower is its labelled score."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(probe.IMAGES, 4))
    trained = json.loads((vae / "model/results/aggregate/train.json").read_text())
    for level, seed in np.ndindex(5, 3):
        own = {"train_config.vae.beta": str(level), "train_config.model.random_seed": str(seed)}
        aggregate = trained | own | {"train_results.uuid": f"{level} {seed}"}
        scores = {
            "evaluation_config.evaluation.evaluation_fn": "@mig",
            "evaluation_config.dataset.name": trained["train_config.dataset.name"],
            "evaluation_results.discrete_mig": 0.5 - level / 10,
        }
        for stage, values in ("train", aggregate), ("evaluation", aggregate | scores):
            folder = Path(f"{level}_{seed}", stage, "results/aggregate")
            folder.mkdir(parents=True)
            (folder / f"{stage}.json").write_text(json.dumps(values))
        mixing = np.eye(4) + level**2 / 16 * ortho_group.rvs(4, random_state=rng)
        probe.write(Path(f"{level}_{seed}/train"), truth @ mixing, None)
    ranking, agreement = selection.selection_tables(reading.read(Path()))
    assert [row[0] for row in ranking.rows] == [f"beta_vae (vae.beta={n})" for n in range(5)]
    assert agreement.rows[0][:4] == ["MIG", "0.500", "0.500", "1.00 [1.00, 1.00]"]
    shutil.copy("0_0/train/results/aggregate/train.json", f"0_0/train/{probe.FILE}")
    damaged = reading.read(Path())
    ranking, _ = selection.selection_tables(damaged)
    assert ranking.rows[0][1] == "2" and "damaged" in damaged.problems[0]

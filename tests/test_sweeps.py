import os
from pathlib import Path

import pytest
from conftest import TINY_BYOL, assert_one_line_error, command, results

from disent_cl import cli
from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import UserError
from disent_cl.study import sweeps

RUNS = {
    "reasoning_study": 720,
    "reasoning_fairness": 720,
    "reasoning_simsiam": 360,
    "small_norm_ablation": 5,
    "small_reasoning_study": 16,
    "transfer": 72,
}


@pytest.fixture
def sweep_file(sprites):
    def write(*lines):
        base = [
            "sweep.base = 'byol.gin'",
            f"dataset.name = {sprites!r}",
            "run.evaluations = {'mean': ['mig']}",
            "mig.num_train = 300",
        ]
        Path("sweep.gin").write_text("\n".join([*base, *TINY_BYOL, *lines]))
        return "sweep.gin"

    return write


def names(file):
    points = sweeps.read_points([file])
    sweeps.check_points(points)
    return [point.name for point in points]


@pytest.mark.parametrize(
    "file", sorted((installed_configs() / "sweeps").glob("*.gin")), ids=lambda file: file.stem
)
def test_the_papers_sweeps_are_valid(file):
    points = sweeps.read_points([f"sweeps/{file.name}"])
    assert (
        len(points)
        == RUNS.get(file.stem, len(points))
        == len({tuple(p.files + p.bindings) for p in points})
    )
    some = [points[0], points[len(points) // 2], points[-1]]
    sweeps.check_points(some)
    assert len(some) == 3


def test_a_run_is_known_by_what_decides_its_weights(sweep_file):
    (name,) = names(sweep_file())
    for harmless in (
        "mig.num_train = 99",
        "run.evaluations = {'pca': ['sap']}",
        "vae.beta = 2",
        "byol.projector = (32, 16)",
    ):
        assert names(sweep_file(harmless)) == [name]
    grown = names(sweep_file("sweep.grid = {'optimization.momentum': [0.9, 0.5, 0.9]}"))
    assert len(grown) == 2 and grown[0] == name


def test_every_config_is_checked_before_any_run(sweep_file):
    file = sweep_file("sweep.grid = {'backbone.norm': ['group', 'grope']}")
    result = command("disent_cl", "sweep", "--gin_config", file, "--output_dir", "out")
    assert_one_line_error(result, "Run 1", "backbone.norm='grope'")
    assert os.listdir() == [file]
    with pytest.raises(UserError, match=r"metrics/migg\.gin"):
        names(sweep_file("run.evaluations = {'mean': ['migg']}"))


def test_run_keeps_finished_stages_and_names_a_changed_setting(sweep_file, capsys):
    file = sweep_file("run.untrained_baseline = True")
    flags = ["run", "--gin_config", "byol.gin", "--gin_config", file, "--output_dir", "out"]
    cli.main(flags)
    assert "untrained" in capsys.readouterr().out
    first = results("out/model", "train")["uuid"]
    with pytest.raises(UserError, match=r"mig\.num_train was 300 and is now 200"):
        cli.main([*flags, "--gin_bindings", "mig.num_train = 200"])
    cli.main([*flags, "--gin_bindings", "mig.num_train = 200", "--overwrite"])
    assert results("out/model", "train")["uuid"] == first
    assert (
        "mig.num_train = 200" in Path("out/metrics/mean/mig/results/gin/evaluation.gin").read_text()
    )


def test_dlib_reproduce_runs_one_model_of_a_sweep(sweep_file):
    run = command("dlib_reproduce", "--study", sweep_file("sweep.seeds = [4, 7]"), "--model_num", 1)
    assert run.returncode == 0, run.stderr
    assert (
        "model.random_seed = 7"
        in Path("output/sweep/1/metrics/mean/mig/results/gin/train.gin").read_text()
    )
    assert (
        "backbone.norm = 'none'"
        in command("dlib_reproduce", "--study", "ablation_norm", "--only_print").stdout
    )
    assert_one_line_error(
        command("dlib_reproduce", "--study", "transfer", "--model_num", 72), "0 to 71"
    )

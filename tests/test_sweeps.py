import csv
import os
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, assert_one_line_error, command, results
from studies import edit_module, own_module, sweep_here, uuids

from disent_cl.compat.gin_support import installed_configs
from disent_cl.errors import UserError
from disent_cl.report import results as reading
from disent_cl.report import tables
from disent_cl.stages.failures import read_failures
from disent_cl.study import reproduce, sweeps

# As docs/sweeps.md gives them.
RUNS = {
    **{f"benchmark_{n}": 27 for n in ("cars3d", "smallnorb", "celeba")},
    "benchmark_dsprites": 39,
    "benchmark_shapes3d": 33,
    "ablation_norm": 105,
    "ablation_crop": 27,
    "ablation_learning_rate": 24,
    "ablation_weight_standardization": 9,
    "ablation_wide_vaes": 36,
    "reasoning_study": 720,
    "reasoning_fairness": 720,
    "reasoning_simsiam": 360,
    "small_norm_ablation": 5,
    "small_reasoning_study": 16,
    "small_two_view_methods": 6,
    "small_baselines": 9,
    "transfer": 72,
}
FLAGS = ("--gin_config=sweep.gin", "--output_dir=out")
NET = """
import gin
import keras

@gin.register
def NAME_net(backbone, dtype, units=8):
    layers = [keras.layers.Dense(n, dtype=dtype) for n in (units, backbone.num_latent)]
    return keras.Sequential([keras.layers.Flatten(dtype=dtype), *layers])
"""


@pytest.fixture
def sweep_file(sprites):
    def write(*lines):
        base = [
            "sweep.base = 'byol.gin'",
            f"dataset.name = {sprites!r}",
            "run.evaluations = {'mean': ['mig']}",
            "mig.num_train = 300",
            "transformed_representation.num_samples = 99",
        ]
        Path("sweep.gin").write_text("\n".join([*base, *TINY_BYOL, *lines]))
        return "sweep.gin"

    return write


def placed(file):
    points = sweeps.read_points([file])
    sweeps.check_points(points)
    sweeps.place(points, None)
    return points


def names(file):
    return [point.name for point in placed(file)]


@pytest.mark.parametrize(
    "file", sorted((installed_configs() / "sweeps").glob("*.gin")), ids=lambda file: file.stem
)
def test_the_papers_sweeps_are_valid(file):
    points = sweeps.read_points([f"sweeps/{file.name}"])
    assert len(points) == RUNS[file.stem]
    some = [points[0], points[len(points) // 2], points[-1]]
    sweeps.check_points(some)
    assert len({point.identities[0].digest for point in some}) == 3


def test_a_run_is_known_by_what_decides_its_weights(sweep_file, capsys):
    (name,) = names(sweep_file())
    for harmless in "mig.num_train = 99", "run.evaluations = {'pca': ['sap']}", "vae.beta = 2":
        assert names(sweep_file(harmless)) == [name]
    grown = names(sweep_file("sweep.grid = {'optimization.momentum': [0.9, 0.5, 0.9]}"))
    assert len(grown) == 2 and grown[0] == name
    assert names(sweep_file("sweep.grid = {'vae.beta': [1, 2]}")) == [name]
    assert "no step of any run reads vae.beta" in capsys.readouterr().err


def test_cases_that_differ_after_training_share_it_and_lose_no_step(sweep_file):
    cases = [{}, {"run.evaluations": {"mean": ["sap"]}}, {"discretizer.num_bins": 5}]
    points = placed(sweep_file(f"sweep.cases = {cases}"))
    (request,) = sweeps.requests(points).values()
    stages = [step["stage"] for step in request["steps"]]
    assert len(points) == 3 and stages == ["train", "postprocess", *["evaluation"] * 3]
    assert "3 runs of 1 trained model" in sweeps.listing(points, None)


def test_every_config_and_the_data_are_checked_before_any_run(sweep_file):
    file = sweep_file("sweep.grid = {'backbone.norm': ['group', 'grope']}")
    assert_one_line_error(command("disent_cl", "sweep", *FLAGS), "Run 1", "backbone.norm='grope'")
    with pytest.raises(UserError, match=r"metrics/migg\.gin"):
        names(sweep_file("run.evaluations = {'mean': ['migg']}"))
    with pytest.raises(UserError, match=r"Run 1 .*mig\.num_train=0"):
        names(sweep_file("sweep.grid = {'mig.num_train': [300, 0]}"))
    np.savez("bare.npz", images=np.zeros((20, 64, 64), np.uint8))
    sweep_file("sweep.cases = [{}, {'dataset.name': 'path:bare.npz'}]")
    with pytest.raises(UserError, match=r"Run 1 .*needs factors"):
        sweep_here(*FLAGS)
    with pytest.raises(UserError, match="needs factors"):
        reproduce.run_if_ours(file, 1, "out", None, False, False)
    assert sorted(os.listdir()) == ["bare.npz", file]


def test_data_without_factors_gets_the_unsupervised_scores_by_default(sweep_file):
    np.savez("bare.npz", images=np.zeros((20, 64, 64), np.uint8))
    cases = "sweep.cases = [{'dataset.name': 'path:bare.npz'}, {}]"
    points = placed(sweep_file(cases, "run.evaluations = None", "sweep.seeds = [0, 1]"))
    sweeps.check_data(points)
    lasts = [point.steps[-1].folder for point in points]
    assert lasts == ["metrics/mean/unsupervised"] * 2 + ["metrics/pca/sap"] * 2


@pytest.mark.long
def test_two_postprocessing_values_and_two_seeds_train_twice_and_report_two_rows(sweep_file, capfd):
    lines = ["run.evaluations = {'pca': ['mig']}", "sweep.seeds = [0, 1]"]
    sweep_file(*lines, "sweep.grid = {'pca.num_components': [2, 8]}")
    sweep_here(*FLAGS)
    assert capfd.readouterr().err.count("Saved the model") == 2
    scores = {2: [], 8: []}
    for folder in uuids("out", "evaluation"):
        made_with = Path("out", folder, "results/gin/postprocess.gin").read_text()
        width = 2 if "num_components = 2" in made_with else 8
        scores[width].append(results(f"out/{folder}", "evaluation")["discrete_mig"])
    (table,) = tables.score_tables(reading.read(Path("out")))
    assert [row for row in table.rows if row[0] != "chance"] == [
        [f"byol; pca.num_components={n}", "2", f"{np.mean(v):.3f} ± {np.std(v, ddof=1):.3f}"]
        for n, v in scores.items()
    ]
    with Path("out/results.csv").open() as file:
        variants = {row["variant"] for row in csv.DictReader(file) if row["stage"] != "train"}
    assert variants == {"pca.num_components=2", "pca.num_components=8"}


def test_a_grid_after_training_grows_and_shrinks_without_redoing_anything(sweep_file):
    done = {}
    for values, expected in ([300], 1), ([300, 200], 2), ([200], 2), ([100], 3), ([300], 3):
        sweep_file(f"sweep.grid = {{'mig.num_train': {values}}}")
        sweep_here(*FLAGS)
        before, done = done, uuids("out", "evaluation")
        assert len(done) == expected and before.items() <= done.items()
    assert len(uuids("out", "train")) == 1


def test_edits_during_a_sweep_change_no_run_that_waits(sweep_file):
    Path("mine.gin").write_text("include 'metrics/mig.gin'")
    file = sweep_file("run.evaluations = {'mean': ['mine.gin']}")

    def edit():
        Path(file).write_text("backbone.num_latent = 32")
        Path("mine.gin").unlink()
        Path("byol.gin").write_text("This now comes first on gin's search path.")

    sweep_here(*FLAGS, before_each=edit)
    (folder,) = uuids("out", "evaluation")
    assert "num_latent = 16" in Path("out", folder, "results/gin/train.gin").read_text()


def test_a_grid_over_own_code_has_a_run_per_value_and_notices_an_edit(sweep_file):
    name = own_module(NET)
    using = [f"import {name}", f"backbone.architecture = @{name}_net", "run.evaluations = {}"]
    file = sweep_file(*using, f"sweep.grid = {{'{name}_net.units': [2, 3]}}")
    first, second = names(file)
    edits = iter(["units=8", "units=9"])
    with pytest.raises(SystemExit):
        sweep_here(*FLAGS, before_each=lambda: edit_module(name, "units=8", next(edits)))
    assert list(uuids("out", "train")) == [f"{first}/model"]
    assert "was edited after the sweep began" in str(read_failures(Path("out", second)))


@pytest.mark.long
def test_workers_import_a_module_beside_the_gin_file(sweep_file):
    name = own_module(NET, "configs")
    lines = [f"import {name}", f"backbone.architecture = @{name}_net", "run.evaluations = {}"]
    Path(sweep_file(*lines)).rename("configs/sweep.gin")
    run = command("disent_cl", "sweep", "--gin_config=configs/sweep.gin", "--output_dir=out")
    assert "1 of 1 runs finished" in run.stdout, run.stdout + run.stderr


def test_dlib_reproduce_numbers_runs_as_the_dry_run_does(sweep_file, capsys):
    file = sweep_file("sweep.seeds = [4, 4, 7]")
    sweep_here("--gin_config=sweep.gin", "--dry_run")
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "random_seed=7" in line]
    number = int(line.split()[0])
    reproduce.run_if_ours(file, number, None, None, False, False)
    trained_with = Path(f"output/sweep/{number}/metrics/mean/mig/results/gin/train.gin")
    assert "model.random_seed = 7" in trained_with.read_text()
    reproduce.run_if_ours(file, 0, "other", f"output/sweep/{number}/model", False, False)
    assert not uuids("other", "train") and list(uuids("other", "evaluation")) == [
        "metrics/mean/mig"
    ]


def test_dlib_reproduce_takes_our_studies_by_name():
    printed = command("dlib_reproduce", "--study", "ablation_norm", "--only_print").stdout
    assert "backbone.norm = 'none'" in printed
    refused = command("dlib_reproduce", "--study", "transfer", "--model_num", 72)
    assert_one_line_error(refused, "0 to 71")

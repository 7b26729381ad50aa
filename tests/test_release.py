"""What release 0.3.0 wrote, with its own code, opens, resumes and reports."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, TINY_VAE, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.evaluation.abstract_reasoning import reason
from disentanglement_lib.methods.unsupervised import train
from studies import sweep_here, uuids

import disent_cl
from disent_cl import cli
from disent_cl.errors import UserError
from disent_cl.report import page, tables
from disent_cl.report import results as reading

pytestmark = pytest.mark.long

RELEASE = "7635b4d"
HERE = Path(__file__).parent
DATA = "dataset.name = 'path:wide.npz'"
PROBE = np.random.default_rng(0).random((4, 64, 64, 1))
FILES = {
    "my_byol.gin": ["include 'byol.gin'", *TINY_BYOL, DATA, "model.precision = 'float32'"],
    "my_vae.gin": ["include 'beta_vae.gin'", *TINY_VAE, DATA, "model.training_steps = 510"],
    "small.gin": [
        "WIDTHS = [8]",
        "OptimizedWildRelNet.edge_mlp = %WIDTHS",
        "OptimizedWildRelNet.graph_mlp = %WIDTHS",
        "abstract_reasoning.num_iterations = 2",
        "abstract_reasoning.training_steps_per_iteration = 2",
        "abstract_reasoning.eval_steps_per_iteration = 1",
        "abstract_reasoning.precision = 'float32'",
        "transformed_representation.num_samples = 99",
        "mig.num_train = 200",
        "factor_vae_score.num_train = 50",
        "factor_vae_score.num_eval = 50",
    ],
    "run.gin": [
        "include 'my_byol.gin'",
        "include 'small.gin'",
        "run.evaluations = {'mean': ['factor_vae']}",
        "run.reasoning = {'mean': ['wren']}",
    ],
    "sweep.gin": [
        "include 'small.gin'",
        "sweep.cases = [",
        "    {'base': 'my_byol.gin', 'grid': {'pca.num_components': [2, 3]}},",
        "    {'base': 'my_vae.gin', 'model.training_steps': 2},",
        "]",
        "run.evaluations = {'mean': ['factor_vae'], 'pca': ['mig']}",
    ],
}


@pytest.fixture(scope="module")
def written(tmp_path_factory, sprites):
    """The pictures are not square, so that the release's crop differs from today's default."""
    git = shutil.which("git")
    archive = git and subprocess.run(
        [git, "archive", RELEASE], cwd=HERE.parent, capture_output=True
    )
    if not archive or archive.returncode:
        pytest.skip("the project's git history is not here")
    code, project = tmp_path_factory.mktemp("release"), tmp_path_factory.mktemp("project")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(code, filter="data")
    (code / "gin_configs").rename(code / "disent_cl_configs")
    saved = dict(np.load(sprites.removeprefix("path:")))
    np.savez(project / "wide.npz", **saved | {"images": saved["images"][:, 4:-4]})
    for name, lines in FILES.items():
        (project / name).write_text("\n".join(lines))
    paths = {"PYTHONPATH": str(code), "DISENT_CL_CACHE": str(code / "cache")}
    line = [sys.executable, HERE / "release_writer.py", code]
    run = subprocess.run(line, cwd=project, env=os.environ | paths, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    return project


@pytest.fixture
def project(written):
    """A copy in the current folder, and so also a project that has moved."""
    shutil.copytree(written, ".", dirs_exist_ok=True)


def kept(root):
    return [uuids(root, stage) for stage in ("train", "postprocess", "abstract_reasoning")]


def revisions(root):
    files = (
        Path(root, f, "results/json/evaluation_provenance.json") for f in uuids(root, "evaluation")
    )
    return {json.loads(file.read_text()).get("revision", 1) for file in files}


def test_its_folders_are_reported_as_they_are(project):
    score = results("run/metrics/mean/factor_vae", "evaluation")["eval_accuracy"]
    printed = page.write(Path("run"))
    assert f"{score:.3f}" in printed and "Protocol: published." in printed and "WReN" in printed
    assert len(reading.read(Path()).encoders) == 5


def test_a_plain_rerun_redoes_its_scores_and_trains_nothing(project):
    before, line = kept("run"), ["run", "--gin_config=run.gin", "--output_dir=run"]
    Path("run/metrics/mean/factor_vae/notes.txt").write_text("mine")
    assert revisions("run") == {1}
    cli.main(line)
    assert kept("run") == before and min(revisions("run")) > 1
    folder = Path("run/metrics/mean/factor_vae")
    assert "dataset.fit = 'crop'" in (folder / "results/gin/evaluation.gin").read_text()
    assert (folder / "notes.txt").read_text() == "mine"
    scores = uuids("run", "evaluation")
    cli.main(line)
    assert uuids("run", "evaluation") == scores
    for binding, words in ("dataset.fit='squash'", "'crop'"), ("backbone.groups=2", "4"):
        with pytest.raises(UserError, match=f"run/model was made differently: .* was {words}"):
            cli.main([*line, f"--gin_bindings={binding}"])


def test_a_table_that_is_read_better_now_trains_no_model(project):
    for file in Path("run").rglob("stage.json"):
        record = json.loads(file.read_text())
        if "the table of factors" in record["inputs"]:
            record["inputs"]["the table of factors"] = "as it was read then"
            file.write_text(json.dumps(record))
    before = kept("run")
    cli.main(["run", "--gin_config=run.gin", "--output_dir=run"])
    assert kept("run")[:2] == before[:2] and kept("run")[2] != before[2]


def test_a_single_command_redoes_its_own_score_but_no_other(project):
    def score(metric):
        files, source = [f"metrics/{metric}.gin"], "run/postprocessed/mean"
        evaluate.evaluate_with_gin(source, "alone", False, files)

    with pytest.raises(UserError, match="alone was made differently"):
        score("mig")
    score("irs")
    assert min(revisions("alone")) > 1


def test_its_finished_sweep_trains_nothing_again(project):
    before, folders = kept("sweep"), sorted(uuids("sweep", "evaluation"))
    gained = Path("sweep.gin").read_text().replace("'grid'", "'prune_dims.threshold': 0, 'grid'")
    Path("sweep.gin").write_text(gained)  # As the reasoning studies have.
    for _ in range(2):
        sweep_here("--gin_config=sweep.gin", "--output_dir=sweep")
        assert kept("sweep") == before and sorted(uuids("sweep", "evaluation")) == folders
        assert len(before[0]) == 3 and min(revisions("sweep")) > 1
    (table,) = tables.score_tables(reading.read(Path("sweep")))
    assert {"byol; pca.num_components=2", "byol; pca.num_components=3"} <= {
        r[0] for r in table.rows
    }


@pytest.mark.parametrize("name, whole", [("byol", "run/model"), ("vae", "vae_whole")])
def test_its_checkpoints_resume_to_what_it_would_have_trained(project, name, whole, capfd):
    train.train_with_gin(f"{name}_stopped", False, [f"my_{name}.gin"])
    assert "Resuming" in capfd.readouterr().err
    resumed, unbroken = (disent_cl.load(f).encode(PROBE) for f in (f"{name}_stopped", whole))
    np.testing.assert_allclose(resumed, unbroken, rtol=1e-3, atol=1e-4)
    with pytest.raises(UserError, match="already exists"):  # And not: dataset.fit has changed.
        train.train_with_gin(f"{name}_stopped", False, [f"my_{name}.gin"])


def test_its_reasoner_resumes(project, capfd):
    files = ["reasoning/wren.gin", "small.gin"]
    reason.reason_with_gin("run/postprocessed/mean", "reasoner_stopped", False, files)
    assert "Resuming" in capfd.readouterr().err
    resumed, unbroken = (
        results(folder, "abstract_reasoning")["step4.test.loss"]
        for folder in ("reasoner_stopped", "run/reasoning/mean/wren")
    )
    assert resumed == pytest.approx(unbroken, rel=1e-3)

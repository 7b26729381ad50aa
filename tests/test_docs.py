"""The manual's examples run, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import TINY_BYOL, results
from disentanglement_lib.methods.unsupervised import train
from studies import sweep_here

import disent_cl
from disent_cl.metrics import catalog
from disent_cl.study import sweeps

ROOT = Path(__file__).parents[1]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@pytest.fixture
def example(monkeypatch, tmp_path):
    def install(index):
        monkeypatch.syspath_prepend(tmp_path)
        sys.modules.pop("my_module", None)
        Path("my_module.py").write_text(blocks("extending.md", "python")[index])
        Path("my.gin").write_text(blocks("extending.md", "gin")[index])
        return ["my.gin"]

    return install


def test_adding_an_encoder(example, sprites):
    train.train_with_gin("m", False, example(1), [*TINY_BYOL, f"dataset.name = {sprites!r}"])
    assert "@tiny_net" in Path("m/results/gin/train.gin").read_text()
    assert not results("m", "train")["collapsed"]


def test_a_loss_and_a_metric_reach_a_sweep_and_its_report(example, sprites):
    loss, _, metric, _ = blocks("extending.md", "python")
    assert len(loss.splitlines()) < 20 and len(metric.splitlines()) < 15
    Path("my_metric.py").write_text(metric)
    Path("near.gin").write_text(blocks("extending.md", "gin")[2].replace("my_module", "my_metric"))
    bindings = [*TINY_BYOL, f"dataset.name = {sprites!r}", "align_uniform.projector = [16, 8]"]
    bindings.append("run.evaluations = {'mean': ['near.gin']}")
    flags = [f"--gin_bindings={binding}" for binding in bindings]
    sweep_here("--gin_config", *example(0), "--output_dir=out", *flags)
    page = Path("out/report.html").read_text()
    assert all(word in page for word in ("spread=0.5", "spread=2", "neighbours accuracy"))
    assert len({results(model, "train")["loss"] for model in Path("out").glob("*/model")}) == 2
    factors = np.random.default_rng(0).integers(3, size=(300, 2))
    assert disent_cl.score(factors + np.random.rand(300, 2) / 9, factors, "neighbours")[
        "neighbours"
    ]["accuracy"] == pytest.approx(1)
    del catalog.METRICS["neighbours"]


def test_adding_a_data_set(example):
    train.train_with_gin("m", False, example(3), TINY_BYOL)

    def row_and_length(images):
        return np.column_stack([images[:, :, 0, 0].argmax(axis=1), images.sum(axis=(1, 2, 3))])

    assert results("m", "train")["global_step"] == 5
    assert disent_cl.score(row_and_length, "bars", "mig")["mig"]["discrete_mig"] == pytest.approx(1)
    assert disent_cl.load_dataset("bars").factors_num_values == [8, 8]


@pytest.mark.parametrize("page, count", [("commands.md", 1), ("sweeps.md", 36)])
def test_the_run_and_sweep_examples_are_valid(page, count):
    Path("my.gin").write_text(blocks(page, "gin")[0])
    points = sweeps.read_points(["my.gin"])
    sweeps.check_points(points)
    assert len(points) == count


def test_the_quick_start_is_valid():
    points = sweeps.read_points(["quickstart.gin"])
    sweeps.check_points(points)
    assert "untrained/metrics/mean/factor_vae" in [step.folder for step in points[0].steps]


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *ROOT.glob("docs/*.md")], ids=lambda p: p.name
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]

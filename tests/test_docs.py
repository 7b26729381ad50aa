"""The manual's examples run, and its links lead somewhere."""

import re
import sys
from pathlib import Path

import pytest
from conftest import TINY_BYOL, results
from disentanglement_lib.evaluation import evaluate
from disentanglement_lib.methods.unsupervised import train

import disent_cl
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
    train.train_with_gin("m", False, example(0), [*TINY_BYOL, f"dataset.name = {sprites!r}"])
    assert "@tiny_net" in Path("m/results/gin/train.gin").read_text()
    assert not results("m", "train")["collapsed"]


def test_adding_a_metric(example, byol):
    evaluate.evaluate_with_gin(byol / "mean", "e", False, example(1))
    assert 1 < results("e", "evaluation")["rank"] < 16


def test_adding_a_data_set(example):
    train.train_with_gin("m", False, example(2), TINY_BYOL)
    assert disent_cl.score(disent_cl.load("m").encode, "bars", "mig")["mig"]["discrete_mig"] >= 0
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

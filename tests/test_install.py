"""The three commands after each kind of install, outside the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import TINY_BYOL, results, script

ROOT = Path(__file__).parents[1]


def run(*line):
    return subprocess.run(
        list(map(str, line)), check=True, stdout=subprocess.PIPE, text=True
    ).stdout


@pytest.fixture(autouse=True)
def nothing_from_the_checkout(monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)


@pytest.fixture
def wheel():
    """Built by way of a source archive, from a copy, so that the checkout stays clean."""
    shutil.copytree(ROOT, "copy", ignore=shutil.ignore_patterns(".*", "output", "*.egg-info"))
    run(script("uv"), "build", "--python", sys.executable, "--out-dir", "dist", "copy")
    shutil.rmtree("copy")
    (built,) = Path("dist").glob("*.whl")
    return built


def assert_that_it_works(tools, data, folder):
    found = run(tools / "python", "-c", "import disent_cl; print(disent_cl.__file__)")
    assert Path(found).is_relative_to(tools.parent)
    model, mean, scores = (f"{folder}/{name}" for name in ("model", "mean", "scores"))
    short = [f"--gin_bindings={line}" for line in [*TINY_BYOL, f"dataset.name = {data!r}"]]
    run(tools / "dlib_train", "--gin_config=byol.gin", f"--model_dir={model}", *short)
    folders = f"--model_dir={model}", f"--output_dir={mean}"
    run(tools / "dlib_postprocess", *folders, "--gin_config=postprocess/mean.gin")
    folders = f"--input_dir={mean}", f"--output_dir={scores}"
    run(tools / "dlib_evaluate", *folders, "--gin_config=metrics/med.gin")
    run(tools / "disent_cl", "report", scores)
    assert 0 < results(scores, "evaluation")["disentanglement"] < 1


@pytest.mark.long
def test_a_wheel_with_borrowed_dependencies(wheel, sprites, tmp_path):
    run(script("uv"), "venv", "--python", sys.executable, "env")
    tools = tmp_path / "env/bin"
    install = [script("uv"), "pip", "install", "--python", tools / "python", "--no-deps"]
    run(*install, wheel, "disentanglement-lib==1.5")
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    # Python does not read the .pth files of a folder added this way, so the checkout stays unseen.
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert_that_it_works(tools, sprites, "out")


@pytest.mark.parametrize("installer", ["pip", "uv", "oldest"])
@pytest.mark.slow
def test_a_wheel_and_a_git_url(installer, wheel, sprites, tmp_path):
    tools = tmp_path / "env/bin"
    run(script("uv"), "venv", "--seed", "--python", os.environ.get("PYTHON", sys.executable), "env")
    uv = [script("uv"), "pip", "install", "--python", tools / "python"]
    install = {
        "pip": [tools / "pip", "install", "--no-compile"],
        "uv": uv,
        "oldest": [*uv, "--resolution=lowest-direct", "--requirements", ROOT / "pyproject.toml"],
    }[installer]
    for index, source in enumerate([wheel, f"git+{ROOT.as_uri()}"]):
        run(*install, "--quiet", source)
        assert_that_it_works(tools, sprites, f"out{index}")
        run(tools / "pip", "uninstall", "--quiet", "--yes", "disent_cl")
        assert not list(tmp_path.glob("env/lib/*/site-packages/disent_cl.pth"))

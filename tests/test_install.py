"""The three commands after each kind of install, outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TINY_BYOL, results, script

ROOT = Path(__file__).parents[1]


def run(*line):
    subprocess.run([str(part) for part in line], check=True)


@pytest.mark.slow
@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_a_wheel_and_a_git_url(installer, tmp_path):
    tools = tmp_path / "env/bin"
    run(script("uv"), "venv", "--seed", "--python", os.environ.get("PYTHON", sys.executable), "env")
    install = [tools / "pip", "install", "--no-compile"]
    if installer == "uv":
        install = [script("uv"), "pip", "install", "--python", tools / "python"]
    run("git", "clone", ROOT, "clone")
    run(script("uv"), "build", "--out-dir", "dist", "clone")
    for index, source in enumerate([*Path("dist").glob("*.whl"), f"git+{ROOT.as_uri()}"]):
        run(*install, "--quiet", source)
        short = [f"--gin_bindings={binding}" for binding in TINY_BYOL]
        m, r, e = (f"{name}{index}" for name in "mre")
        run(tools / "dlib_train", "--gin_config", "byol.gin", "--model_dir", m, *short)
        run(
            tools / "dlib_postprocess",
            "--model_dir",
            m,
            "--output_dir",
            r,
            "--gin_config",
            "postprocess/mean.gin",
        )
        run(
            tools / "dlib_evaluate",
            "--input_dir",
            r,
            "--output_dir",
            e,
            "--gin_config",
            "metrics/med.gin",
        )
        run(tools / "disent_cl", "report", e)
        assert 0 < results(e, "evaluation")["disentanglement"] < 1
        run(tools / "pip", "uninstall", "--quiet", "--yes", "disent_cl")
        assert not list(tmp_path.glob("env/lib/*/site-packages/disent_cl.pth"))

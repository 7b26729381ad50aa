"""Runs commands as users do, and prints what they cost."""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

Flags = argparse.Namespace
HERE = Path(__file__).parent.resolve()
# A child's peak memory starts at its parent's, so a small process stands in between.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print("", resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # Peak resident memory.
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def timed(*line: object, status: int = 0) -> Cost:
    """Stops the benchmark unless the command exits with `status`."""
    started = time.perf_counter()
    run = subprocess.run(
        [sys.executable, "-Sc", LAUNCHER, *map(str, line)], capture_output=True, text=True
    )
    if run.returncode != status:
        sys.exit(f"{line} failed:\n{run.stderr[-3000:]}")
    return Cost(time.perf_counter() - started, int(run.stderr.split()[-1]) * 1024 / 1e9, run.stdout)


def ours(command: str, *flags: object, bindings: Sequence[str] = (), status: int = 0) -> Cost:
    script = Path(sys.executable).parent / command
    return timed(
        script, *flags, *(f"--gin_bindings={binding}" for binding in bindings), status=status
    )


def mean_representation(model: str) -> None:
    """Writes it to `r`."""
    line = ["--model_dir", model, "--output_dir=r", "--gin_config=postprocess/mean.gin"]
    ours("dlib_postprocess", *line, "--overwrite")


def stock(python: str, *arguments: object) -> Any:
    """Runs a function of stock_dlib.py in the old environment, and gives its result."""
    return json.loads(timed(python, HERE / "stock_dlib.py", *arguments).printed.splitlines()[-1])


def show(what: str, value: object) -> None:
    print(f"{what:<58} {value}", flush=True)


def compare(what: str, mine: float, peer: float, unit: str) -> None:
    show(what, f"{mine:.1f} {unit} against {peer:.1f} {unit}: {peer / mine:.1f}x")

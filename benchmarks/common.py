"""Runs commands as users do, and prints what they cost."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).parent.resolve()


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # Peak resident memory.
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


def timed(*line: object) -> Cost:
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen([str(part) for part in line], stdout=out, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = status
        seconds = time.perf_counter() - started
        out.seek(0), log.seek(0)
        if status:
            sys.exit(f"{line} failed:\n{log.read()[-3000:]}")
        return Cost(seconds, usage.ru_maxrss / 1e6, out.read())


def ours(command: str, *flags: object, bindings: Sequence[str] = ()) -> Cost:
    script = Path(sys.executable).parent / command
    return timed(script, *flags, *(f"--gin_bindings={binding}" for binding in bindings))


def stock(python: str, *arguments: object) -> Any:
    """Runs a function of stock_dlib.py in the old environment, and gives its result."""
    return json.loads(timed(python, HERE / "stock_dlib.py", *arguments).printed.splitlines()[-1])


def show(what: str, value: object) -> None:
    print(f"{what:<58} {value}", flush=True)


def compare(what: str, mine: float, peer: float, unit: str) -> None:
    show(what, f"{mine:.1f} {unit} against {peer:.1f} {unit}: {peer / mine:.1f}x")

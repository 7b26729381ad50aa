"""Runs steps."""

import importlib
import traceback
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from disent_cl.errors import UserError
from disent_cl.stages import config, output
from disent_cl.stages.failures import record_failures
from disent_cl.study import pipeline

MODULES = {
    "train": pipeline.TRAIN.module,
    "postprocess": pipeline.POSTPROCESS.module,
    "evaluation": pipeline.EVALUATE.module,
    "abstract_reasoning": pipeline.REASON.module,
}


def run_stage(
    stage: str,
    files: Sequence[Any] | None,
    bindings: Sequence[str] | None,
    source: Any,
    folder: Any,
    overwrite: bool,
    keep_finished: bool = False,
) -> None:
    module = importlib.import_module(f"disentanglement_lib.{MODULES[stage]}")
    folders = [folder] if stage == "train" else [source, folder]
    with config.configured(files, bindings), output.keeping_finished(keep_finished):
        getattr(module, MODULES[stage].rpartition(".")[2])(*folders, overwrite)


def run_request(request: dict[str, Any]) -> None:
    """A failed step is recorded. The steps that do not need it still run."""
    root, failures = Path(request["root"]), {}
    unfinished: set[str | None] = set()
    for step in pipeline.plan(request["files"], request["bindings"]):
        if step.source in unfinished:
            unfinished.add(step.folder)
            continue
        print(f"[{step.folder}]", flush=True)
        try:
            step.run(root, request["overwrite"])
        except Exception as error:
            traceback.print_exc()
            unfinished.add(step.folder)
            summary = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            failures[step.folder] = error.line if isinstance(error, UserError) else summary
    record_failures(root, failures)

"""The one runner: for `run`, a sweep's jobs, dlib_reproduce and dlib's single commands."""

import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from disent_cl import console, locks
from disent_cl.errors import ConfigError, UserError
from disent_cl.stages import common, config
from disent_cl.stages.gin_files import Config, Reader, Text
from disent_cl.stages.identity import identity
from disent_cl.stages.kinds import KINDS, TRAIN, Kind
from disent_cl.stages.output import Output
from disent_cl.stages.record import RECORD
from disent_cl.study.checks import Checker, Run
from disent_cl.study.pipeline import Step

LOCK = ".lock"
Code = Mapping[str, str]  # By users' module, a digest of its source.


def run_stage(
    stage: str,
    files: Sequence[Any] | None,
    bindings: Sequence[str] | None,
    source: Any,
    folder: Any,
    overwrite: bool,
    keep_finished: bool = False,
) -> None:
    _run_stage(KINDS[stage], config.read(files, bindings), source, folder, overwrite, keep_finished)


def _run_stage(
    kind: Kind, settings: Config, source: Any, folder: Any, overwrite: bool, keep_finished: bool
) -> None:
    if keep_finished and _is_done(kind, settings, source, folder):
        console.say("Already done; kept.")
        return
    with config.applied(settings):
        kind.function(*([folder] if kind == TRAIN else [source, folder]), overwrite)


def _is_done(kind: Kind, settings: Config, source: Any, folder: Any) -> bool:
    if folder is None or not Path(folder, RECORD).exists():
        return False
    with config.applied(settings):
        made_from = common.input_folder(source, kind.source, "the step") if kind.source else None
        output = Output(folder, False, kind.name, made_from)
        common.open_data(output, kind.source)
        return output.is_done()


def run_all(
    files: Sequence[str], bindings: Sequence[str], root: Path | None, overwrite: bool
) -> Path:
    reader = Reader()
    run, checker = Run(config.read(files, bindings, reader)), Checker(reader)
    checker.check_configs(run)
    checker.check_data(run)
    if root is None:
        root = Path("output", Path(files[-1]).name.removesuffix(".gin"))
        console.say(f"No --output_dir was given; using {root}")
    run_steps(run.steps, root, overwrite)
    return root


def run_steps(
    steps: Sequence[Step], root: Path, overwrite: bool, failures: dict[str, str] | None = None
) -> None:
    """Keeps finished steps. Given `failures`, it notes each there and goes on where it can."""
    unfinished: list[str] = []
    with locks.held(root / LOCK, root):
        for number, step in enumerate(steps, 1):
            if step.source and any(map(Path(step.source).is_relative_to, unfinished)):
                unfinished.append(step.folder)
                continue
            console.say(f"\n[{number}/{len(steps)}] {step.folder}")
            source = root / step.source if step.source else None
            try:
                _run_stage(step.kind, step.config, source, root / step.folder, overwrite, True)
            except Exception as error:
                if failures is None:
                    raise
                failures[step.folder] = _logged(error)
                unfinished.append(step.folder)


def _logged(error: Exception) -> str:
    if isinstance(error, UserError):
        console.say(f"error: {error.line}")
        return error.line
    traceback.print_exception(error)
    first_line = str(error).partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


def request_for(steps: Sequence[Step], codes: Sequence[Code]) -> dict[str, Any]:
    """All that another process needs to take these steps, as JSON. It reads no gin file."""
    return {
        "contents": {t.path: t.content for step in steps for t in step.config.texts.values()},
        "steps": [
            {
                "stage": step.kind.name,
                "folder": step.folder,
                "source": step.source,
                "files": step.config.files,
                "bindings": step.config.bindings,
                "paths": {name: text.path for name, text in step.config.texts.items()},
                "code": code,
            }
            for step, code in zip(steps, codes, strict=True)
        ],
    }


def run_request(request: dict[str, Any], root: Path, overwrite: bool) -> dict[str, str]:
    """Gives the cause of each failure, by the step's folder."""
    steps: list[Step] = []
    failures: dict[str, str] = {}
    try:
        for sent in request["steps"]:
            texts = {name: Text(p, request["contents"][p]) for name, p in sent["paths"].items()}
            settings = Config(tuple(sent["files"]), tuple(sent["bindings"]), texts)
            steps.append(Step(KINDS[sent["stage"]], sent["folder"], sent["source"], settings))
            _require_unedited(steps[-1], sent["code"])
        run_steps(steps, root, overwrite, failures)
    except UserError as error:
        failures["start"] = _logged(error)
    return failures


def _require_unedited(step: Step, planned: Code) -> None:
    """Modules cannot be frozen as gin files are."""
    if planned:
        with config.applied(step.config):
            now = identity(step.kind.name, foresee=True).code or {}
        if edited := [name for name in planned if now.get(name) != planned[name]]:
            raise ConfigError(
                f"{edited[0]} was edited after the sweep began. Restore it, or run the sweep again."
            )

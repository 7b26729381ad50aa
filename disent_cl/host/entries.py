"""dlib's entry points to the stages, with its signatures and what its commands' flags add."""

from collections.abc import Sequence
from typing import Any

from disent_cl.compat.patching import stock
from disent_cl.host import commands
from disent_cl.stages import config, visualize
from disent_cl.study.runner import run_stage

Files = Sequence[Any] | None
Bindings = Sequence[str] | None


def _run(
    stage: str, files: Files, bindings: Bindings, source: Any, folder: Any, overwrite: bool
) -> None:
    run_stage(stage, files, bindings, source, folder, overwrite, commands.runs_many_stages())


def train_with_gin(
    model_dir: Any,
    overwrite: bool = False,
    gin_config_files: Files = None,
    gin_bindings: Bindings = None,
) -> None:
    _run("train", gin_config_files, gin_bindings, None, model_dir, overwrite)


def postprocess_with_gin(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    gin_config_files: Files = None,
    gin_bindings: Bindings = None,
) -> None:
    _run("postprocess", gin_config_files, gin_bindings, model_dir, output_dir, overwrite)


def evaluate_with_gin(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    gin_config_files: Files = None,
    gin_bindings: Bindings = None,
) -> None:
    bindings = [*commands.dropped_bindings(), *(gin_bindings or [])]
    _run("evaluation", gin_config_files, bindings, model_dir, output_dir, overwrite)


def reason_with_gin(
    input_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    gin_config_files: Files = None,
    gin_bindings: Bindings = None,
) -> None:
    _run("abstract_reasoning", gin_config_files, gin_bindings, input_dir, output_dir, overwrite)


def visualize_model(*arguments: Any, **options: Any) -> None:
    visualize.visualize_model(*arguments, keep_finished=commands.runs_many_stages(), **options)


def gin_dict(config_path: str | None = None) -> dict[str, str]:
    """What Python cannot open is left to dlib: scripts catch TensorFlow's NotFoundError."""
    try:
        return config.dlib_gin_dict(config_path)
    except OSError:
        import tensorflow  # noqa: F401  (dlib then reads through it.)

        return stock("utils.results:gin_dict")(config_path)

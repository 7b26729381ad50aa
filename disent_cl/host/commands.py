"""Mends dlib's command scripts from outside, since we ship none of the same name."""

import errno
import functools
import glob
import os
import sys
from pathlib import Path
from types import TracebackType
from typing import Any

from disent_cl.compat import gin_support, views
from disent_cl.errors import ConfigError, UserError

WEAK_PIPELINE = "dlib_reproduce_weakly_supervised"
GLOBS = ("gin_postprocess_config_glob", "gin_evaluation_config_glob")


@functools.cache
def dlib_command() -> str:
    """The name of the script of dlib's that this process runs, or ''."""
    name = os.path.basename(sys.argv[0]) if sys.argv else ""
    return name if name.startswith("dlib_") and not name.endswith(".py") else ""


def start() -> None:
    """Makes this process a command: quick to start, with one line for what a user can mend."""
    views.start_quickly()
    sys.excepthook = report_error


@functools.cache
def prepare_dlib_command() -> None:
    if not dlib_command():
        return
    from absl import app

    start()
    app.call_after_init(_after_flags)
    if dlib_command() in ("dlib_evaluate", "dlib_udr", WEAK_PIPELINE):
        views.serve_script()


def report_error(
    kind: type[BaseException], error: BaseException, trace: TracebackType | None
) -> None:
    if line := _explained(error):
        print(f"error: {line}", file=sys.stderr)
    elif isinstance(error, KeyboardInterrupt):
        print("Interrupted. Run the same command to resume.", file=sys.stderr)
    else:
        sys.__excepthook__(kind, error, trace)


def _explained(error: BaseException) -> str | None:
    """The line for an error that the user can mend."""
    error = gin_support.original_error(error)
    if isinstance(error, UserError):
        return error.line
    cause = error.strerror if isinstance(error, OSError) else None
    place = f"{error.filename}: " if isinstance(error, OSError) and error.filename else ""
    for full in map(os.strerror, (errno.ENOSPC, errno.EDQUOT)):
        if full in str(error):  # TensorFlow's errors have it only in their text.
            return f"{place}{full}. Make room or write to another disk, and run this again."
    return f"{place}{cause}. Mend that and run this again." if cause else None


def _flag(name: str) -> Any:
    from absl import flags

    known = dlib_command() and flags.FLAGS.is_parsed() and name in flags.FLAGS
    return flags.FLAGS[name].value if known else None


def _after_flags() -> None:
    from absl import flags, logging

    if not flags.FLAGS["verbosity"].present:
        logging.set_verbosity(logging.ERROR)
    if _flag("gin_file_name") and not _flag("gin_model_dir"):
        raise ConfigError("--gin_file_name needs --gin_model_dir. Add it, or use --gin_config.")
    if dlib_command() == "dlib_reproduce":
        from disent_cl.study import reproduce

        names = ("study", "model_num", "output_directory", "model_dir", "only_print", "overwrite")
        if reproduce.run_if_ours(*map(_flag, names)):
            sys.exit(0)
    if dlib_command() == WEAK_PIPELINE:
        model = [] if _flag("model_dir") else ["gin_model_config_dir", "gin_model_config_name"]
        _require_flags("It", "output_directory", "pipeline_seed", *model, *GLOBS)
    elif _flag("gin_evaluation_config_glob") is not None:
        _require_flags("--gin_evaluation_config_glob", "output_dir")
    for name in GLOBS:
        if _flag(name) is not None:
            flags.FLAGS[name].value = _found(_flag(name))
    if dlib_command() == "dlib_udr":
        _run_udr()
        sys.exit(0)


def _require_flags(who: str, *names: str) -> None:
    for name in names:
        if _flag(name) is None:
            raise ConfigError(f"{who} needs --{name}. Add it.")


def _found(pattern: str) -> str:
    """Here, or else among the installed configs."""
    for candidate in pattern, os.path.join(gin_support.installed_configs(), pattern):
        if glob.glob(candidate):
            return candidate
    raise ConfigError(f"No gin file matches {pattern!r}. Try 'metrics/*.gin'.")


def _run_udr() -> None:
    """In place of the script's own loop, whose mistakes in a config end in a traceback."""
    from disent_cl.stages import config
    from disent_cl.study import udr

    jobs = {_flag("output_dir"): _flag("gin_config")}
    if pattern := _flag("gin_evaluation_config_glob"):
        files = sorted(map(Path, glob.glob(pattern)))
        jobs = {Path(_flag("output_dir"), file.stem): [file] for file in files}
    for folder, files in jobs.items():
        with config.configured(files, _flag("gin_bindings")):
            udr.evaluate(_flag("model_dirs"), folder)


def dropped_bindings() -> list[str]:
    """The --gin_bindings that dlib_evaluate forgets when it is given a glob."""
    forgets = dlib_command() == "dlib_evaluate" and _flag("gin_evaluation_config_glob")
    return _flag("gin_bindings") if forgets else []


def runs_many_stages() -> bool:
    """Such a command keeps the stages that it finished before it was stopped."""
    many = dlib_command().startswith("dlib_reproduce") or _flag("gin_evaluation_config_glob")
    return bool(many) and not _flag("overwrite")

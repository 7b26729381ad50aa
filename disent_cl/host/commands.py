"""Mends dlib's command scripts from outside, since we ship none of the same name."""

import errno
import functools
import glob
import os
import sys
from types import TracebackType
from typing import Any

from disent_cl.compat import gin_support, views
from disent_cl.errors import ConfigError, UserError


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
    if dlib_command() == "dlib_evaluate":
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
    pattern = _flag("gin_evaluation_config_glob")
    if pattern is None:
        return
    if not _flag("output_dir"):
        raise ConfigError("--gin_evaluation_config_glob needs --output_dir. Add it.")
    candidates = [pattern, os.path.join(gin_support.installed_configs(), pattern)]
    matching = next((candidate for candidate in candidates if glob.glob(candidate)), None)
    if matching is None:
        raise ConfigError(f"No gin file matches {pattern!r}. Try 'metrics/*.gin'.")
    flags.FLAGS["gin_evaluation_config_glob"].value = matching


def dropped_bindings() -> list[str]:
    """The --gin_bindings that dlib_evaluate forgets when it is given a glob."""
    return _flag("gin_bindings") if _flag("gin_evaluation_config_glob") else []


def runs_many_stages() -> bool:
    """Such a command keeps the stages that it finished before it was stopped."""
    many = dlib_command().startswith("dlib_reproduce") or _flag("gin_evaluation_config_glob")
    return bool(many) and not _flag("overwrite")

"""Binds a config in gin, without TensorFlow for as long as that is possible."""

import ast
import contextlib
import copy
import importlib
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import gin

from disent_cl.errors import ConfigError
from disent_cl.stages import gin_errors, gin_names, limits
from disent_cl.stages.gin_files import Config, Reader
from disent_cl.stages.values import canonical

# Importing these registers their configurables.
LIGHT = (
    "disentanglement_lib.methods.unsupervised.train",
    "disentanglement_lib.postprocessing.postprocess",
    "disentanglement_lib.evaluation.evaluate",
    "disentanglement_lib.evaluation.abstract_reasoning.reason",
    "disent_cl.stages.configurables",
    "disent_cl.stages.metric_configurables",
    "disent_cl.stages.postprocess_configurables",
    "disent_cl.stages.reason_configurables",
    "disent_cl.stages.study_configurables",
)
LENGTHS = ("training_steps", "training_epochs")


def register(modules: Iterable[str] = LIGHT) -> None:
    with gin.unlock_config():
        for module in modules:
            importlib.import_module(module)


def read(
    files: Sequence[Any] | None, bindings: Sequence[str] | None = None, reader: Reader | None = None
) -> Config:
    register()  # Importing dlib puts the installed configs on gin's search path.
    lines = [bindings] if isinstance(bindings, str) else bindings or []
    return (reader or Reader()).read(files or [], lines)


def configured(
    files: Sequence[Any] | None, bindings: Sequence[str] | None = None
) -> contextlib.AbstractContextManager[None]:
    """Binds the files and then the bindings, and clears them afterwards."""
    return applied(read(files, bindings))


@contextlib.contextmanager
def applied(config: Config) -> Iterator[None]:
    register()
    model = ("", f"{LIGHT[0]}.model")
    gin.config._CONFIG[model] = _OneLength(gin.config._CONFIG.get(model, {}))
    try:
        with _own_modules_imported(config):
            _parse(config)
            yield
    except RuntimeError as error:
        missing = re.match(r"Required bindings for `(.*)` not provided in config: (.*)", str(error))
        if not missing:
            raise
        names = ", ".join(f"{missing[1]}.{name}" for name in ast.literal_eval(missing[2]))
        raise ConfigError(
            f"No value for {names}. Bind it in a --gin_config file or with --gin_bindings."
        ) from error
    finally:
        gin.clear_config()


class _OneLength(dict[str, Any]):
    """The bindings of `model`. Of steps and epochs, the one bound last sets the length."""

    def __setitem__(self, key: str, value: Any) -> None:
        for length in LENGTHS if key in LENGTHS and value is not None else ():
            self.pop(length, None)
        super().__setitem__(key, value)


@contextlib.contextmanager
def _own_modules_imported(config: Config) -> Iterator[None]:
    """Python also looks in the current folder and beside the gin files, after its own path."""
    imports = [
        statement
        for outline in config.outlines()
        for statement in outline.imports
        if not statement.module.startswith("__gin__")
    ]
    installed = tuple(filter(None, gin.config._LOCATION_PREFIXES))
    paths = (text.path for text in config.texts.values() if text.path)
    folders = ["", *(os.path.dirname(path) for path in paths if not path.startswith(installed))]
    added = [
        f for f in dict.fromkeys(map(os.path.abspath, folders)) if imports and f not in sys.path
    ]
    sys.path.extend(added)
    try:
        for statement in imports:
            with gin_errors.explained():
                _import(statement)
        yield
    finally:
        sys.path[:] = [folder for folder in sys.path if folder not in added]


def _import(statement: gin.config_parser.ImportStatement) -> None:
    if statement.module not in sys.modules:
        importlib.invalidate_caches()  # It may have been written since this process started.
    try:
        importlib.import_module(statement.module)
    except ModuleNotFoundError as error:
        raise ConfigError(
            f"{gin_errors.place(statement.location)}`{statement.format()}` failed: {error.msg}. "
            "Install it, or put it in the current folder or beside the gin file."
        ) from error


def _parse(config: Config) -> None:
    """A first pass leaves out the names that need TensorFlow, to tell most mistakes at once."""
    waiting = {
        selector: gin_names.MODULE_OF[gin_names.bare(selector)]
        for outline in config.outlines()
        for selector in outline.selectors
        if gin_names.bare(selector) in gin_names.MODULE_OF
        and not gin.config._REGISTRY.matching_selectors(selector)
    }
    reader = (lambda name: config.texts[name].open(), config.texts.__contains__)
    gin.config._FILE_READERS.insert(0, reader)
    try:
        with gin_errors.explained():
            gin.parse_config_files_and_bindings(config.files, config.bindings, False, set(waiting))
            _check_plain_values()
            if waiting:
                register(sorted(set(waiting.values())))
                gin.parse_config_files_and_bindings(config.files, config.bindings, False)
            gin.finalize()
    finally:
        gin.config._FILE_READERS.remove(reader)


def _check_plain_values() -> None:
    for key, rule in limits.RULES.items():
        if isinstance(value := bound(key), int | float | str | list | tuple):
            rule(key, value)


def split_bindings(text: str) -> dict[str, str]:
    """The `key = value` pairs of a config that gin printed, with long values unwrapped."""
    lines = re.sub(r"(\\)?\n +", " ", text).splitlines()
    pairs = (line.partition(" = ") for line in lines if not line.startswith("#"))
    found = {key: value.strip() for key, equals, value in pairs if equals}
    return {
        key: canonical(text) if re.fullmatch(r"\(['\"].*['\"]\)", text) else text
        for key, text in found.items()
    }


def dlib_gin_dict(config_path: str | None = None) -> dict[str, str]:
    if config_path is None:
        return split_bindings(gin.operative_config_str())
    with open(config_path, encoding="utf-8") as file:
        return split_bindings(file.read())


def explicit_bindings() -> dict[str, str]:
    return split_bindings(gin.config_str())


def bound(key: str, default: Any = None) -> Any:
    try:
        return gin.query_parameter(key)
    except ValueError:
        return default


def value(key: str, default: Any = None) -> Any:
    """Like `bound`, but a macro gives its value, and a reference what it refers to."""
    return copy.deepcopy(bound(key, default))


def bind(key: str, value: Any) -> None:
    with gin.unlock_config():
        gin.bind_parameter(key, value)

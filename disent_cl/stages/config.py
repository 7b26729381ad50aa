"""Reads gin files, with one clear line for each thing that can be wrong with them."""

import ast
import contextlib
import functools
import importlib
import inspect
import os
import re
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gin

from disent_cl.compat.gin_support import package_folder
from disent_cl.errors import ConfigError, UserError, suggest
from disent_cl.stages import limits

# Importing these registers their configurables. The second group is imported only as far as a
# config needs it, since its later members import TensorFlow.
LIGHT = (
    "disentanglement_lib.methods.unsupervised.train",
    "disentanglement_lib.postprocessing.postprocess",
    "disentanglement_lib.evaluation.evaluate",
    "disent_cl.stages.configurables",
    "disent_cl.stages.metric_configurables",
    "disent_cl.stages.postprocess_configurables",
    "disent_cl.stages.reason_configurables",
    "disent_cl.stages.study_configurables",
)
HEAVY = (
    "disentanglement_lib.evaluation.abstract_reasoning.pgm_data",
    "disentanglement_lib.evaluation.abstract_reasoning.reason",
    "gin.tf.external_configurables",
    "disentanglement_lib.evaluation.abstract_reasoning.models",
)
LENGTHS = ("training_steps", "training_epochs")
UNKNOWN = re.compile(r"No configurable matching (?:reference )?'@?([^']*?)(?:\(\))?'")


def register(modules: Sequence[str] = LIGHT) -> None:
    with gin.unlock_config():
        for module in modules:
            importlib.import_module(module)


@contextlib.contextmanager
def configured(
    files: Sequence[Any] | None, bindings: Sequence[str] | None = None
) -> Iterator[None]:
    """Binds the files and then the bindings, and clears them afterwards."""
    register()
    files = [os.fspath(file) for file in files or []]
    # An `include` also looks beside the files that were named.
    search_path, beside = gin.config._LOCATION_PREFIXES, {os.path.dirname(f) for f in files}
    before = list(search_path)
    search_path.extend(sorted(beside - set(before)))
    model = ("", f"{LIGHT[0]}.model")
    gin.config._CONFIG[model] = _OneLength(gin.config._CONFIG.get(model, {}))
    try:
        _parse(files, bindings)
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
        search_path[:] = before
        gin.clear_config()


class _OneLength(dict[str, Any]):
    """The bindings of `model`. Of steps and epochs, the one bound last sets the length."""

    def __setitem__(self, key: str, value: Any) -> None:
        for length in LENGTHS if key in LENGTHS and value is not None else ():
            self.pop(length, None)
        super().__setitem__(key, value)


@functools.cache
def _heavy_words() -> frozenset[str]:
    """The words in the heavy modules' source, which include every name that they register."""
    paths = (Path(package_folder(root), *rest) for root, *rest in (m.split(".") for m in HEAVY))
    source = " ".join(path.with_suffix(".py").read_text("utf-8") for path in paths)
    return frozenset(re.findall(r"\w+", source))


class _Postponed(set[str]):
    """For gin's `skip_unknown`: passes over names that a heavy module may have, and notes them.

    It stays empty, since gin would otherwise pass over failed imports too.
    """

    asked = False

    def __contains__(self, selector: object) -> bool:
        possible = str(selector).rpartition(".")[2] in _heavy_words()
        self.asked |= possible
        return possible


def _parse(files: list[str], bindings: Sequence[str] | None) -> None:
    """Reads the config without TensorFlow first, so that most mistakes are told at once."""
    try:
        for module in HEAVY:
            postponed = _Postponed()
            gin.parse_config_files_and_bindings(files, bindings, False, postponed)
            _check_plain_values()
            if not postponed.asked:
                break
            register([module])
        else:
            gin.parse_config_files_and_bindings(files, bindings, False)
        gin.finalize()
    except UserError:
        raise
    except (ValueError, SyntaxError, OSError, ImportError, KeyError, tokenize.TokenError) as error:
        raise ConfigError(_explain(error, files)) from error


def _check_plain_values() -> None:
    for key, rule in limits.RULES.items():
        if isinstance(value := bound(key), int | float | str | list | tuple):
            rule(key, value)


def _explain(error: Exception, files: list[str]) -> str:
    text = str(error)
    place = re.search(r'In file "(.*)", line (\d+)', text)
    where = f"{place[1]}, line {place[2]}: " if place else ""
    registry = gin.config._REGISTRY
    if unknown := UNKNOWN.search(text):
        names = {entry.name for _, entry in registry.items()}
        names |= {word for word in _heavy_words() if re.match("[A-Z][a-z]+[A-Z]", word)}
        return f"{where}gin knows nothing called '{unknown[1]}'. {suggest(unknown[1], names)}"
    if wrong := re.match(r"Configurable '(.*)' doesn't have a parameter named '(.*)'", text):
        entry = registry.get_match(wrong[1])
        names = set(entry.allowlist or inspect.signature(entry.wrapped).parameters)
        names -= {"self", *(entry.denylist or ())}
        return (
            f"{where}'{wrong[1]}' has no setting '{wrong[2]}'. {suggest(wrong[2], sorted(names))}"
        )
    if missing := re.match(r"Unable to open file: (.*?)\. Searched", text):
        return f"{where}No gin file {missing[1]} is here or installed. Check the path."
    if isinstance(error, UnicodeDecodeError):
        return f"{', '.join(files)} or a file that it includes is not UTF-8 text. Save it as UTF-8."
    if isinstance(error, SyntaxError):
        where = f"{error.filename or '--gin_bindings'}, line {error.lineno}: "
        cause = f"cannot read `{(error.text or '').strip()}`"
        return f"{where}{cause}. Write `name.setting = value`, with quotes around text."
    return f"{where}{text.splitlines()[0].rstrip('.')}. Correct the config."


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


def used_configurables() -> list[str]:
    return re.findall(r"^# Parameters for (.*):$", gin.operative_config_str(), re.MULTILINE)


def canonical(text: str) -> str:
    """One spelling for equal values, such as 4 and 4.0, or a tuple and a list."""

    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        return int(value) if isinstance(value, float) and value.is_integer() else value

    try:
        return repr(plain(ast.literal_eval(text)))
    except (ValueError, SyntaxError):
        return text  # It holds references.


def bound(key: str, default: Any = None) -> Any:
    try:
        return gin.query_parameter(key)
    except ValueError:
        return default


def bind(key: str, value: Any) -> None:
    with gin.unlock_config():
        gin.bind_parameter(key, value)

"""One clear line for each thing that can be wrong with a gin file."""

import contextlib
import inspect
import re
import tokenize
from collections.abc import Iterator

import gin

from disent_cl.errors import ConfigError, UserError, suggest
from disent_cl.stages import gin_names

UNKNOWN = re.compile(r"No configurable matching (?:reference )?'@?([^']*?)(?:\(\))?'")


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (ValueError, SyntaxError, OSError, ImportError, KeyError, tokenize.TokenError) as error:
        raise ConfigError(_explain(error)) from error


def place(location: gin.config_parser.Location) -> str:
    return f"{location.filename}, line {location.line_num}: " if location.filename else ""


def _explain(error: Exception) -> str:
    text = str(error)
    found = re.search(r'In file "(.*)", line (\d+)', text)
    where = f"{found[1]}, line {found[2]}: " if found else ""
    registry = gin.config._REGISTRY
    if unknown := UNKNOWN.search(text):
        names = {entry.name for _, entry in registry.items()} | gin_names.MODULE_OF.keys()
        return (
            f"{where}gin knows nothing called '{unknown[1]}'. {suggest(unknown[1], names)} If it "
            "is your own or a fork's, add `import ITS_MODULE` to the gin file, above this line."
        )
    if wrong := re.match(r"Configurable '(.*)' doesn't have a parameter named '(.*)'", text):
        entry = registry.get_match(wrong[1])
        names = set(entry.allowlist or inspect.signature(entry.wrapped).parameters)
        names -= {"self", *(entry.denylist or ())}
        return (
            f"{where}'{wrong[1]}' has no setting '{wrong[2]}'. {suggest(wrong[2], sorted(names))}"
        )
    if isinstance(error, SyntaxError):
        where = f"{error.filename or '--gin_bindings'}, line {error.lineno}: "
        if str(error.filename).endswith(".py"):
            return f"{where}{error.msg}. Correct the module."
        cause = f"cannot read `{(error.text or '').strip()}`"
        return f"{where}{cause}. Write `name.setting = value`, with quotes around text."
    return f"{where}{text.splitlines()[0].rstrip('.')}. Correct the config."

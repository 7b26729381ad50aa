"""One spelling for equal gin values, whether they are bound now or were recorded as text."""

import functools
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import gin
from gin import config_parser

from disent_cl.stages import gin_names


@dataclass(frozen=True)
class _Verbatim:
    text: str

    def __repr__(self) -> str:
        return self.text


def _reference(scoped_selector: str, evaluate: bool) -> _Verbatim:
    scope, slash, _ = scoped_selector.rpartition("/")
    return _Verbatim(f"@{scope}{slash}{gin_names.bare(scoped_selector)}{'()' * evaluate}")


def _expanded(value: Any) -> Any:
    """What a macro or a constant stands for; any other value itself."""
    if not isinstance(value, gin.config.ConfigurableReference):
        return value
    name = "/".join(value.scopes)
    if value.configurable.selector == "gin.macro":
        return _expanded(gin.config._CONFIG[name, "gin.macro"]["value"])
    if value.configurable.selector == "gin.constant":
        return gin.config._CONSTANTS[name]
    return value


def references(value: Any) -> Iterator[gin.config.ConfigurableReference]:
    value = _expanded(value)
    if isinstance(value, gin.config.ConfigurableReference):
        yield value
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from references(item)


def spell(value: Any) -> str | None:
    """4.0 is 4, a tuple is a list, a macro is its value. None if gin has no text for it."""
    try:
        return repr(_plain(value))
    except TypeError:
        return None


def _plain(value: Any) -> Any:
    if isinstance(value, gin.config.ConfigurableReference):
        if (meant := _expanded(value)) is value:
            return _reference(value.scoped_selector, value.evaluate)
        return _plain(meant)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {_plain(key): _plain(value[key]) for key in sorted(value, key=repr)}
    if isinstance(value, float):
        return int(value) if value.is_integer() else float(value)
    if value is None or isinstance(value, int | str | _Verbatim):
        return value
    raise TypeError(value)


class _Recorded(config_parser.ParserDelegate):
    """Reads references without gin's registry, which may not have them."""

    def __init__(self, macros: Mapping[str, str]) -> None:
        self._macros = macros

    def configurable_reference(self, scoped_name: str, evaluate: bool) -> _Verbatim:
        return _reference(scoped_name, evaluate)

    def macro(self, name: str) -> Any:
        return self.parse(self._macros[name]) if name in self._macros else _Verbatim(f"%{name}")

    def parse(self, text: str) -> Any:
        try:
            return config_parser.ConfigParser(text, self).parse_value()
        except (SyntaxError, tokenize.TokenError):
            return _Verbatim(text)


def canonical(text: str, macros: Mapping[str, str] | None = None) -> str:
    """`spell` for a value that gin printed."""
    if macros and "%" in text:
        return spell(_Recorded(macros).parse(text)) or text
    return _canonical(text)


@functools.lru_cache(maxsize=4096)
def _canonical(text: str) -> str:
    return spell(_Recorded({}).parse(text)) or text

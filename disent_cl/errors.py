"""Errors that a user can mend. Commands print them as one line, without a traceback."""

import difflib
import math
import sys
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

MOST_LAYERS, WIDEST_LAYER = 64, 16_384


class UserError(ValueError):
    """Names the cause and the remedy."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        # gin appends its call stack to str(error); `line` stays as it was written.
        self.line = " ".join(part.strip() for part in message.splitlines())


class ConfigError(UserError):
    """A gin file, binding or flag is wrong."""


class DataError(UserError):
    """Images, factors or codes are missing or unusable."""


class MissingDataError(DataError):
    """A published file is not there; `disent_cl data` can fetch it."""


def suggest(name: object, choices: Iterable[str]) -> str:
    """A remedy for a misspelt name."""
    choices = list(choices)
    close = difflib.get_close_matches(str(name), choices, n=1)
    listing = f"Choose from: {', '.join(choices)}." if len(choices) <= 20 else "Check the spelling."
    return f"Did you mean {close[0]}? {listing}" if close else listing


def require(valid: bool, setting: str, value: object, wanted: str) -> None:
    """Refuses a gin setting by name."""
    if not valid:
        raise ConfigError(f"{setting}={value!r} is not valid. Bind {wanted}.")


def is_count(value: Any, least: int = 1, most: float = math.inf) -> bool:
    is_whole = not isinstance(value, bool) and isinstance(value, Integral)
    return is_whole and least <= value <= most


def is_number(value: Any) -> bool:
    """Whether it is finite. True and False are no numbers."""
    is_real = not isinstance(value, bool) and isinstance(value, Real)
    return is_real and abs(value) <= sys.float_info.max


def require_count(setting: str, value: object, least: int = 1, most: float = math.inf) -> None:
    span = f"of at least {least}" if most == math.inf else f"from {least} to {most}"
    require(is_count(value, least, most), setting, value, f"a whole number {span}")


def require_between(setting: str, value: Any, low: float, high: float = math.inf) -> None:
    wanted = f"a number from {low:g} to {high:g}"
    if high == math.inf:
        wanted = "a finite number" if low == -math.inf else f"a finite number of at least {low:g}"
    require(is_number(value) and low <= value <= high, setting, value, wanted)


def require_seed(setting: str, value: object) -> None:
    require(is_count(value, 0, 2**32 - 1), setting, value, "a whole number from 0 to 2**32 - 1")


def require_flag(setting: str, value: object) -> None:
    require(value in (True, False), setting, value, "True or False, without quotes")


def require_widths(setting: str, value: Any) -> None:
    valid = isinstance(value, list | tuple) and 0 < len(value) <= MOST_LAYERS
    valid = valid and all(is_count(width, most=WIDEST_LAYER) for width in value)
    wanted = f"a list of at most {MOST_LAYERS} layer widths from 1 to {WIDEST_LAYER}"
    require(valid, setting, value, f"{wanted}, such as [512, 256]")


def require_choice(setting: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    require(value in choices, setting, value, f"one of {', '.join(map(repr, choices))}")

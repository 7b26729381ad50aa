"""Errors that a user can mend. Commands print them as one line, without a traceback."""

import difflib
from collections.abc import Iterable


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


def require_count(setting: str, value: object, least: int = 1) -> None:
    valid = isinstance(value, int) and not isinstance(value, bool) and value >= least
    require(valid, setting, value, f"a whole number of at least {least}")


def require_between(setting: str, value: object, low: float, high: float) -> None:
    valid = isinstance(value, int | float) and low <= value <= high
    require(valid, setting, value, f"a number from {low:g} to {high:g}")


def require_seed(setting: str, value: object) -> None:
    valid = isinstance(value, int) and 0 <= value < 2**32
    require(valid, setting, value, "a whole number from 0 to 2**32 - 1")


def require_choice(setting: str, value: object, choices: Iterable[str]) -> None:
    choices = list(choices)
    require(value in choices, setting, value, f"one of {', '.join(map(repr, choices))}")

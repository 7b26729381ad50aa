"""What a user can settle about codes and factors, where the data leaves it open."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from disent_cl.errors import DataError


@dataclass(frozen=True)
class Choices:
    """The flags of `disent_cl score`, by their names."""

    codes_key: Sequence[str] = ()
    factors_key: Sequence[str] = ()
    code_columns: Sequence[str] = ()
    factor_columns: Sequence[str] = ()
    continuous: Sequence[str] = ()
    classes: Sequence[str] = ()
    match_by: Sequence[str] = ()
    in_order: bool = False
    shared_rows: bool = False


class Unclear(DataError):
    """States only the cause. The remedy depends on how the data came: by flag, call or folder."""

    def __init__(self, cause: str, choice: str) -> None:
        super().__init__(cause)
        self.choice = choice  # The field of `Choices` that would settle it.


@contextlib.contextmanager
def remedies(by_choice: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except Unclear as error:
        raise DataError(f"{error} {by_choice[error.choice]}") from None

"""Decides which row of factors belongs to which image or row of codes."""

import itertools
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from disent_cl.data import cells, columns, naming
from disent_cl.data.choices import Choices, Unclear
from disent_cl.data.columns import INDEX, Key, Table, quoted


@dataclass
class Match:
    """Row `samples[i]` of the codes or images goes with row `labels[i]` of the factors."""

    samples: np.ndarray
    labels: np.ndarray
    how: str
    key: Hashable | None = None  # The factors' column of names, if rows were matched by name.
    # Other pairings that the user may have meant: for each of these pairs, the row of factors.
    rivals: dict[str, np.ndarray] = field(default_factory=dict)


def match_rows(samples: Table, labels: Table, choices: Choices, must_name: bool = False) -> Match:
    """Pairs by name where both sides have names, else in order. Removes the columns of names."""
    ours = columns.find_keys(samples, choices.code_columns)
    theirs = columns.find_keys(labels, [*choices.factor_columns, *choices.continuous])
    pair = None
    if choices.match_by:
        titles = choices.match_by[0], choices.match_by[-1]
        one, other = (
            columns.key_of(table, columns.select(table, [title], "match_by")[0])
            for table, title in zip((samples, labels), titles, strict=True)
        )
        pair = one, other, naming.find(other.names.tolist(), one.names.tolist())
    elif not choices.in_order:
        pair = _best_pair(ours, theirs, labels, choices)
    if must_name and not pair:
        raise Unclear(
            f"No column of {labels.origin} names the images (such as {ours[0].names.iloc[0]}).",
            "in_order",
        )
    if pair:
        match = _by_name(samples, labels, *pair, choices)
    else:
        match = _in_order(samples, labels, ours, theirs, choices)
    for side, (table, keys) in enumerate(((samples, ours), (labels, theirs))):
        used = [pair[0].title if side == 0 else pair[1].title] if pair else []
        table.leave_out(used)
        unused = [key for key in keys if key.is_certain and key.title not in used]
        table.leave_out([key.title for key in unused if key.title == INDEX and key.is_counter])
        table.leave_out([key.title for key in unused if key.title in table.cells], "names or ids")
    return match


def _best_pair(
    ours: list[Key], theirs: list[Key], labels: Table, choices: Choices
) -> tuple[Key, Key, np.ndarray] | None:
    """The two columns that share names, and for each row of `theirs` its row of `ours`."""

    def rank(pair: tuple[Key, Key]) -> tuple[int, ...]:
        return (
            sum(key.is_certain for key in pair),
            sum(not key.is_counter for key in pair),
            sum(key.is_text for key in pair),
            sum(key.title != INDEX and columns.is_name_title(key.title) for key in pair),
            pair[0].title == pair[1].title,
        )

    candidates = sorted(itertools.product(ours, theirs), key=rank, reverse=True)
    for _, equals in itertools.groupby(candidates, key=rank):
        found = [(*pair, rows) for pair in equals if (rows := _shared(*pair, choices)) is not None]
        for _, other, rows in found[1:]:
            if not np.array_equal(rows, found[0][2]):
                raise Unclear(
                    f"{quoted(found[0][1].title)} and {quoted(other.title)} in {labels.origin} "
                    "can both be matched by name, and pair the rows differently.",
                    "match_by",
                )
        if found:
            return found[0]
    return None


def _shared(one: Key, other: Key, choices: Choices) -> np.ndarray | None:
    """Numbers agree by chance, so doubtful columns count only if they agree entirely."""
    pair = one, other
    numbers_rows = any(key.is_counter and key.title in (INDEX, 0) for key in pair)
    if numbers_rows and any(key.is_text and naming.are_files(key.names) for key in pair):
        return None  # Row 2 of a table need not be 2.png.
    if one.is_counter and other.is_counter and not choices.shared_rows:
        return None
    if not (one.is_certain or other.is_certain or one.title == other.title != 0):
        return None
    if one.names.tolist() == other.names.tolist():
        return np.arange(len(one.names))
    rows = naming.find(other.names.tolist(), one.names.tolist())
    is_doubtful = any(
        not key.is_certain or (key.is_counter and not choices.shared_rows) for key in pair
    )
    if is_doubtful:
        return rows if np.array_equal(np.sort(rows), np.arange(len(one.names))) else None
    return rows if (rows != naming.ABSENT).any() else None


def _by_name(
    samples: Table, labels: Table, one: Key, other: Key, rows: np.ndarray, choices: Choices
) -> Match:
    def refuse(bad: np.ndarray, problem: str, choice: str) -> None:
        if bad.any():
            row = int(np.argmax(bad))
            name = other.names.iloc[row]
            state = (
                f"'{name}' {problem}" if name else f"the cell for {quoted(other.title)} is empty"
            )
            raise Unclear(f"{labels.origin}, {cells.place(other.names, row)}: {state}.", choice)

    found = np.flatnonzero(rows >= 0)
    matched, first = np.unique(rows[found], return_index=True)
    repeated = rows >= 0
    repeated[found[first]] = False
    refuse(rows == naming.AMBIGUOUS, f"fits several names in {samples.origin}", "match_by")
    refuse(repeated, "has a row already", "match_by")
    if not choices.shared_rows or not len(found):
        refuse(rows == naming.ABSENT, f"is not in {samples.origin}", "shared_rows")
        if len(missing := np.setdiff1d(np.arange(len(samples)), matched)):
            place = cells.place(one.names, missing[0])
            source = f"{place} of {samples.origin}; " if one.names.index.name else ""
            raise Unclear(
                f"{labels.origin} has no row for '{one.names.iloc[missing[0]]}' "
                f"({source}{len(missing)} missing in all).",
                "shared_rows",
            )
    for table in samples, labels:
        if len(table) > len(matched):
            table.left_out.append(f"{len(table) - len(matched)} rows of {table.origin} (no match)")
    how = f"{quoted(one.title)} in {samples.origin}, matched with {quoted(other.title)} in "
    match = Match(matched, found[first], how + labels.origin, key=other.title)
    # An index may have been made afresh after the other side was shuffled.
    if (one.is_counter or other.is_counter) and not choices.match_by:
        match.rivals = {"in their order": matched} if len(samples) == len(labels) else {}
    return match


def _in_order(
    samples: Table, labels: Table, ours: list[Key], theirs: list[Key], choices: Choices
) -> Match:
    rows = np.arange(len(samples))
    match = Match(rows, rows, "none in common, so rows are paired in order")
    if choices.in_order:
        match.how = "not used; rows are paired in order"
        return match
    one, other = (
        max(named, key=lambda key: key.is_text, default=None)
        for named in (
            [k for k in keys if k.is_certain and not k.is_counter] for keys in (ours, theirs)
        )
    )
    if one and other:
        raise Unclear(
            f"The names in {samples.origin} (such as '{one.names.iloc[0]}') are not those in "
            f"{labels.origin} (such as '{other.names.iloc[0]}').",
            "in_order",
        )
    key = one or other
    if key is None or len(samples) != len(labels):
        return match
    names = key.names.tolist()
    by_text = np.array(sorted(rows, key=names.__getitem__))
    by_number = np.array(sorted(rows, key=lambda row: naming.natural(names[row])))
    if one and np.array_equal(by_text, rows) and not np.array_equal(by_number, rows):
        row = int(np.argmax(by_number != rows))
        raise Unclear(
            f"{labels.origin} does not name its rows, and those of {samples.origin} are sorted as "
            f"text, with '{names[row]}' before '{names[by_number[row]]}'.",
            "in_order",
        )
    for sorting, order in ("as text", by_text), ("by number", by_number):
        rival = np.argsort(order) if one else order
        match.rivals[f"with {quoted(key.title)} sorted {sorting}"] = rival
    return match

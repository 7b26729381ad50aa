"""dlib's puzzles as arrays of factor values.

A puzzle is a 3x3 grid in which one to three factors (its rules) are constant along each row. Its
14 panels are the first eight of the grid and six answers, of which one completes it.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from disent_cl.errors import DataError, require
from disent_cl.kernels import kernel

CONTEXT, ANSWERS = 8, 6
PANELS = CONTEXT + ANSWERS


class Puzzles(NamedTuple):
    panels: np.ndarray  # [puzzles, PANELS, factors]
    answer: np.ndarray  # [puzzles], the place of the right answer
    rules: np.ndarray  # [puzzles, factors], True where the factor is constant along the rows


@dataclass(frozen=True)
class PuzzleType:
    """An easy wrong answer is any panel that breaks a rule. A hard one breaks exactly one."""

    hard: bool
    rule_chances: tuple[float, ...]  # Of one, two and three rules.

    @classmethod
    def named(cls, name: str) -> "PuzzleType":
        match = re.fullmatch(r"(easy|hard)_?([123]|mixed)", str(name))
        require(bool(match), "pgm.pgm_type", name, "easy or hard followed by 1, 2, 3 or _mixed")
        assert match
        chances = [1 / 3 if match[2] == "mixed" else float(match[2] == n) for n in "123"]
        return cls(match[1] == "hard", tuple(chances))

    def check(self, sizes: Sequence[int], dataset: str) -> None:
        """Refuses factors that cannot give six distinct answers."""
        usable = sorted((size for size in sizes if size > 1), reverse=True)
        for count in 1 + np.flatnonzero(self.rule_chances):
            # Wrong answers are fewest when the rules are on the largest factors, or the smallest.
            orders = [(some[:count], math.prod(some[count:])) for some in (usable, usable[::-1])]
            wrong = [
                (sum(ruled) - count if self.hard else math.prod(ruled) - 1) * free
                for ruled, free in orders
            ]
            if len(usable) < count or min(wrong) < ANSWERS - 1:
                raise DataError(
                    f"{dataset} has factors with {list(map(int, sizes))} values, too few for "
                    f"puzzles with {count} rules and six distinct answers. Bind pgm.pgm_type to "
                    "fewer rules, such as 'easy1', or use data with more factors."
                )

    def sample(self, sizes: Sequence[int], count: int, rng: np.random.Generator) -> Puzzles:
        values = np.asarray(sizes, np.int64)
        num_rules = 1 + rng.choice(len(self.rule_chances), count, p=self.rule_chances)
        lots = rng.random((count, len(values))) + (values < 2)
        rules = lots.argsort(axis=1).argsort(axis=1) < num_rules[:, None]
        answer = rng.integers(ANSWERS, size=count, dtype=np.int32)
        panels = np.zeros((count, PANELS, len(values)), np.int32)
        _fill(panels, answer, rules, values, self.hard, rng)
        return Puzzles(panels, answer, rules)


@kernel
def _looks_ruled(grid: np.ndarray) -> bool:
    """Whether the first two rows are both constant, or both of three different values."""
    first = (grid[0] == grid[1]) + (grid[1] == grid[2]) + (grid[0] == grid[2])
    second = (grid[3] == grid[4]) + (grid[4] == grid[5]) + (grid[3] == grid[5])
    return first == second and first != 1


@kernel
def _differences(a: np.ndarray, b: np.ndarray, among: np.ndarray) -> int:
    count = 0
    for factor in range(len(a)):
        count += among[factor] and a[factor] != b[factor]
    return count


@kernel
def _fill(
    panels: np.ndarray,
    answer: np.ndarray,
    rules: np.ndarray,
    sizes: np.ndarray,
    hard: bool,
    rng: np.random.Generator,
) -> None:
    grid, everywhere = np.empty(9, np.int32), sizes > 0
    for index in range(len(panels)):
        puzzle, ruled = panels[index], rules[index]
        for factor, size in enumerate(sizes):
            while True:
                for cell in range(9):
                    repeats = ruled[factor] and cell % 3 > 0
                    grid[cell] = grid[cell - 1] if repeats else int(rng.random() * size)
                if ruled[factor] or size < 2 or not _looks_ruled(grid):
                    break
            for cell in range(9):
                puzzle[cell, factor] = grid[cell]
        right, num_rules = puzzle[CONTEXT], ruled.sum()
        for slot in range(CONTEXT + 1, PANELS):
            wrong, usable = puzzle[slot], False
            while not usable:
                until_changed = int(rng.random() * num_rules)
                for factor, size in enumerate(sizes):
                    kept = hard and ruled[factor] and until_changed != 0
                    until_changed -= ruled[factor]
                    wrong[factor] = right[factor] if kept else int(rng.random() * size)
                usable = _differences(wrong, right, ruled) > 0
                for earlier in range(CONTEXT + 1, slot):
                    usable &= _differences(wrong, puzzle[earlier], everywhere) > 0
        place = puzzle[CONTEXT + answer[index]]
        for factor in range(len(sizes)):
            right[factor], place[factor] = place[factor], right[factor]

"""dlib's puzzle functions, served by our sampler."""

from collections.abc import Sequence
from typing import Any

import gin
import numpy as np

from disent_cl.errors import require
from disent_cl.reasoning.dlib_models import puzzle_type_of
from disent_cl.reasoning.puzzles import PuzzleType


def get_pgm_dataset(
    pgm_type: str = gin.REQUIRED, max_values: int | Sequence[int] | None = None
) -> Any:
    """Puzzles on any full grid. `max_values` limits each factor's values: dlib's, or else 10."""
    from disentanglement_lib.data.ground_truth import named_data
    from disentanglement_lib.evaluation.abstract_reasoning import pgm_data

    from disent_cl.data import datasets
    from disent_cl.reasoning.panels import puzzle_sizes

    kind = PuzzleType.named(pgm_type)
    data = datasets.as_image_data(named_data.get_named_ground_truth_data())
    datasets.require_factors(data, "Reasoning")
    if not data.is_grid:
        raise datasets.not_a_grid(data, "Reasoning", "leave it out with run.reasoning = {}")
    if max_values is not None:
        limits = np.asarray(max_values)
        valid = (
            limits.dtype.kind == "i"
            and limits.shape in ((), (data.num_factors,))
            and limits.min() > 0
        )
        require(
            valid,
            "pgm.max_values",
            max_values,
            f"a positive number, or a list of {data.num_factors}",
        )
    sizes = puzzle_sizes(data, max_values)
    kind.check(sizes, data.name)
    return pgm_data.PGMDataset(
        pgm_data.Quantizer(data.original, sizes), "hard" if kind.hard else "easy", kind.rule_chances
    )


def sample_instance(self: Any, random_state: np.random.RandomState) -> Any:
    """PGMDataset.sample, with our sampler."""
    from disentanglement_lib.evaluation.abstract_reasoning.pgm_data import PGMInstance

    data, kind = self.ground_truth_data, puzzle_type_of(self)
    sizes = data.factors_num_values
    kind.check(sizes, "The data set")
    (panels,), (answer,), _ = kind.sample(
        sizes, 1, np.random.default_rng(random_state.randint(2**32))
    )
    factors = panels[[*range(8), 8 + answer, *(8 + i for i in range(6) if i != answer)]].astype(
        np.int64
    )
    images = data.sample_observations_from_factors(factors, random_state)
    grid, factor_grid = (part[:9].reshape(3, 3, *part.shape[1:]) for part in (images, factors))
    return PGMInstance(grid, images[9:], int(answer), factor_grid, factors[9:], sizes)


def sample_quantized_factor(
    self: Any, i: int, num: int, random_state: np.random.RandomState
) -> np.ndarray:
    return random_state.randint(self.fake_num_factors[i], size=num)


def question_mark() -> np.ndarray:
    from PIL import Image, ImageDraw

    image = Image.new("RGB", (64, 64), "white")
    ImageDraw.Draw(image).text((32, 32), "?", "black", anchor="mm", font_size=48)
    return np.asarray(image) / 255

"""The gin names of the postprocessing steps, and the functions that give a `Chain` of them."""

from collections.abc import Callable, Sequence
from typing import Any

import gin
import numpy as np
from numpy.random import RandomState

from disent_cl.errors import require, require_count
from disent_cl.represent.chain import Chain
from disent_cl.represent.steps import (
    ICA,
    PCA,
    Rotation,
    Standardize,
    Step,
    UnitLength,
    Unrepeated,
    fit_chain,
)

BATCH = 256
DEFAULT_SAMPLES, MOST_SAMPLES = 10_000, 10_000_000

standardize = gin.external_configurable(Standardize, "standardize")
unit_length = gin.external_configurable(UnitLength, "unit_length")
pca = gin.external_configurable(PCA, "pca")
unrepeated = gin.external_configurable(Unrepeated, "unrepeated")
ica = gin.external_configurable(ICA, "ica")
rotation = gin.external_configurable(Rotation, "rotation")


def mean_representation(
    ground_truth_data: Any, gaussian_encoder: Any, random_state: RandomState, save_path: str
) -> tuple[Chain, None]:
    """Takes the place of dlib's, and so its gin name."""
    return Chain(), None


@gin.configurable(allowlist=["steps", "num_samples"])
def transformed_representation(
    ground_truth_data: Any,
    gaussian_encoder: Callable[[np.ndarray], dict[str, np.ndarray]],
    random_state: RandomState,
    save_path: str,
    steps: Sequence[Step] = gin.REQUIRED,
    num_samples: int = DEFAULT_SAMPLES,
) -> tuple[Chain, None]:
    """The mean, passed through `steps`. Each is fitted to the output of the one before."""
    from disent_cl.represent.gaussian import sample_means

    check_steps(steps, num_samples)
    sizes = [min(BATCH, num_samples - start) for start in range(0, num_samples, BATCH)]
    codes = sample_means(gaussian_encoder, ground_truth_data, sizes, random_state)
    return fit_chain(steps, codes, ground_truth_data.num_factors, random_state), None


def check_steps(steps: Any = (), num_samples: Any = DEFAULT_SAMPLES) -> None:
    """Each step has checked its own settings when it was made."""
    valid = isinstance(steps, list | tuple) and all(isinstance(step, Step) for step in steps)
    wanted = "a list of steps with brackets, such as [@pca(), @ica()]"
    require(valid, "transformed_representation.steps", steps, wanted)
    require_count("transformed_representation.num_samples", num_samples, 2, MOST_SAMPLES)
    for step in steps:
        if isinstance(step, PCA) and step.num_components:
            wanted = f"at most transformed_representation.num_samples, which is {num_samples}"
            count = step.num_components
            require(count <= num_samples, "pca.num_components", count, wanted)

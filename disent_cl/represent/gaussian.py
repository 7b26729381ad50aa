"""A model as the `gaussian_encoder` that dlib's postprocessing functions take."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import RandomState

from disent_cl.data import decoding
from disent_cl.data.encoding import encoded
from disent_cl.represent.encoder import ModuleEncoder
from disent_cl.represent.representation import MODULE, Representation, in_blocks


class GaussianEncoder:
    """Images -> their 'mean' and 'logvar'."""

    def __init__(self, model: Path) -> None:
        self.means = Representation(model)
        self._module = ModuleEncoder(model / MODULE, means=True)

    def __call__(self, images: np.ndarray) -> dict[str, np.ndarray]:
        def both(block: np.ndarray) -> np.ndarray:
            channels = self._module.image_shape[-1]
            outputs = self._module.outputs(decoding.with_channels(block, channels))
            return np.stack([outputs["mean"], outputs["logvar"]], axis=1)

        stacked = in_blocks(both, images)
        return {"mean": stacked[:, 0], "logvar": stacked[:, 1]}


def sample_means(
    encoder: Callable[[np.ndarray], dict[str, np.ndarray]],
    data: Any,
    batch_sizes: Sequence[int],
    random_state: RandomState,
) -> np.ndarray:
    """The means of random images: from the cache, unless a user has put in another encoder."""

    def draw(data: Any) -> Any:
        return (data.sample_observations(size, random_state) for size in batch_sizes)

    if not isinstance(encoder, GaussianEncoder):
        return np.concatenate([encoder(images)["mean"] for images in draw(data)])
    with encoder.means.looked_up(data) as (data, encode):
        return np.concatenate(list(encoded(encode, draw(data))))

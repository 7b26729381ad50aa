"""A stored model or representation as a function from images to codes."""

import ast
import contextlib
import functools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from disent_cl.compat.saved_graph import SavedGraph
from disent_cl.data import decoding
from disent_cl.data.datasets import as_image_data
from disent_cl.data.encoding import Encode
from disent_cl.errors import DataError
from disent_cl.represent import code_cache
from disent_cl.represent.chain import Chain
from disent_cl.represent.code_table import CodeTable
from disent_cl.represent.encoder import CODES_OF, GAUSSIAN, REPRESENTATION, Encoder, ModuleEncoder

BLOCK = 64
MODULE, STEPS = "tfhub", "steps.npz"
UNTRANSFORMED = ("mean_representation", "sampled_representation")


class Representation:
    """An encoder, then fitted steps. A model's folder gives its means.

    In a folder without steps.npz, whatever postprocessing there is counts as part of the encoder.
    """

    def __init__(self, folder: Path, seed: int | None = None) -> None:
        self.folder = folder
        has_steps = (folder / STEPS).exists()
        self.encoder: Encoder = ModuleEncoder(folder / MODULE, seed, means=has_steps)
        self.steps = Chain.load(folder / STEPS) if has_steps else Chain()
        self.is_random, self.image_shape = self.encoder.is_random, self.encoder.image_shape

        trained = _settings(folder, "train")
        method = _settings(folder, "postprocess").get("postprocess.postprocess_fn", "")
        is_plain = re.split("[@/.]", method)[-1] in ("", *UNTRANSFORMED)
        is_transformed = bool(self.steps.operations) if has_steps else not is_plain
        is_vae = "reconstruction_loss.loss_fn" in trained  # Stock dlib records no more than that.
        is_vae = bool(_settings(folder, "train", "provenance").get("unit_prior", is_vae))
        # Whether the codes are a VAE's own means or samples, whose prior has unit variance.
        self.unit_prior = is_vae and not is_transformed
        self.has_variances = self.unit_prior and (has_steps or not method)
        self.fit: str = ast.literal_eval(trained.get("dataset.fit", repr(decoding.UNRECORDED_FIT)))

    def encode(self, images: Any) -> np.ndarray:
        """Codes [images, codes] for grey or colour images of any size, in 0..1 or 0..255."""
        images = np.asarray(images)
        if images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4):
            return self.encode(images[None])[0]
        if not images.size:
            raise DataError("There are no images to encode. Give at least one.")
        images = decoding.channels_last(images, "the array")
        trained = decoding.trained_range(self.folder) if images.itemsize > 1 else None
        scale = decoding.full_scale(images.dtype, images.min(), images.max(), "the array", trained)
        fits = images.shape[1:3] == self.image_shape[:2] and images.shape[3] in (1, 3)

        def unit(block: np.ndarray) -> np.ndarray:
            if fits:
                return np.divide(block, scale, dtype=np.float32)
            pixels = decoding.from_array(block, scale, "the array", self.fit)
            return np.divide(pixels, 255, dtype=np.float32)

        return in_blocks(lambda block: self(unit(block)), images)

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """dlib's representation function: floats [images, height, width, channels] in [0, 1]."""
        return in_blocks(lambda block: self.steps.apply(self._encoded(block)), observations)

    def _encoded(self, images: np.ndarray) -> np.ndarray:
        """Always a full block, so that an image's code does not depend on its company."""
        count, images = len(images), decoding.with_channels(images, self.image_shape[-1])
        if count < BLOCK:
            padding = np.zeros((BLOCK - count, *images.shape[1:]), images.dtype)
            images = np.concatenate([images, padding])
        codes = self.encoder(images)[:count]
        if not np.isfinite(codes).all():
            raise DataError(
                f"{self.folder} gives NaN or infinite codes. Train with a lower learning rate."
            )
        return codes

    @contextlib.contextmanager
    def looked_up(self, data: Any) -> Iterator[tuple[Any, Encode]]:
        """The data and function to work with: by image id, where codes can be kept."""
        if self.is_random or not as_image_data(data).has_ids:
            yield data, self
            return
        encode = functools.partial(in_blocks, self._encoded)
        with code_cache.looked_up(data, encode, self.encoder.digest) as (by_id, table):
            assert isinstance(table, CodeTable)
            yield by_id, _StepsAfterLookUp(table, self.steps) if self.steps.operations else table


class _StepsAfterLookUp:
    def __init__(self, table: CodeTable, steps: Chain) -> None:
        self._table, self._steps, self.prepare = table, steps, table.prepare

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        self.prepare(ids)
        return in_blocks(lambda block: self._steps.apply(self._table(block)), ids, 512)


def in_blocks(function: Encode, rows: np.ndarray, size: int = BLOCK) -> np.ndarray:
    """What `function` gives for all rows, in little more memory than that takes."""
    first = function(rows[:size])
    result = np.empty((len(rows), *first.shape[1:]), first.dtype)
    result[:size] = first
    for start in range(size, len(rows), size):
        result[start : start + size] = function(rows[start : start + size])
    return result


def save(model: Path, steps: Chain, folder: Path) -> None:
    """Writes the steps, and the model's encoder with the steps as its 'representation'."""
    graph = SavedGraph(model / MODULE)
    means = graph.signatures[GAUSSIAN].outputs[CODES_OF[GAUSSIAN]].name
    graph.add_signature(REPRESENTATION, GAUSSIAN, steps.add_to(graph, means))
    graph.keep_only(GAUSSIAN, REPRESENTATION)
    graph.save(folder / MODULE)
    steps.save(folder / STEPS)


def _settings(folder: Path, stage: str, part: str = "config") -> dict[str, str]:
    file = folder / f"results/json/{stage}_{part}.json"
    try:
        return json.loads(file.read_bytes()) if file.exists() else {}
    except ValueError as error:
        raise DataError(f"{file} is damaged. Copy or make {folder} again.") from error

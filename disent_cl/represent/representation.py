"""A stored model or representation as a function from images to codes."""

import ast
import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import disentanglement_lib  # noqa: F401  (Before TensorFlow, so that it loads quietly.)
import numpy as np

from disent_cl.data import decoding
from disent_cl.errors import DataError
from disent_cl.represent import code_cache as code_tables
from disent_cl.stages import common

BLOCK = 64


class Representation:
    """Gives a representation folder's codes, or a model folder's means."""

    def __init__(self, folder: Path, seed: int | None = None) -> None:
        from disent_cl.compat import hub

        self.folder = folder
        try:
            module = hub.Module(str(folder / "tfhub"), seed)
        except hub.LOAD_ERRORS as error:
            raise DataError(
                f"{folder / 'tfhub'} is damaged or incomplete. Copy or make it again."
            ) from error
        is_model = "representation" not in module.signatures
        signature = "gaussian_encoder" if is_model else "representation"
        self._output = "mean" if is_model else "default"
        self._function = module.function(signature)
        self.is_random = module.is_random(signature)
        dimensions = module.signatures[signature].inputs["images"].tensor_shape.dim
        self.image_shape = tuple(dimension.size for dimension in dimensions[1:])
        trained, postprocessed = _settings(folder, "train"), _settings(folder, "postprocess")
        self.fit: str = ast.literal_eval(trained.get("dataset.fit", "'crop'"))
        method = postprocessed.get("postprocess.postprocess_fn", "@mean_representation")
        is_vae = "reconstruction_loss.loss_fn" in trained
        self.unit_prior = is_vae and method.endswith(
            ("mean_representation", "sampled_representation")
        )

    def encode(self, images: Any) -> np.ndarray:
        """Codes [images, codes] for grey or colour images of any size, in 0..1 or 0..255."""
        images = np.asarray(images)
        if images.ndim == 2 or (images.ndim == 3 and images.shape[2] <= 4):
            return self.encode(images[None])[0]
        if not images.size:
            raise DataError("There are no images to encode. Give at least one.")
        images = decoding.channels_last(images, "the array")
        scale = decoding.full_scale(images.dtype, images.min(), images.max(), "the array")
        fits = images.shape[1:3] == self.image_shape[:2] and images.shape[3] in (1, 3)

        def unit(block: np.ndarray) -> np.ndarray:
            if fits:
                return np.divide(block, scale, dtype=np.float32)
            return np.divide(decoding.from_array(block, scale, "the array"), 255, dtype=np.float32)

        return np.concatenate(
            [self(unit(images[i : i + BLOCK])) for i in range(0, len(images), BLOCK)]
        )

    def __call__(self, observations: np.ndarray) -> np.ndarray:
        """dlib's representation function: floats [images, height, width, channels] in [0, 1]."""
        return self.outputs(observations)[self._output]

    def outputs(self, observations: np.ndarray) -> dict[str, np.ndarray]:
        parts = [
            self._block(observations[i : i + BLOCK]) for i in range(0, len(observations), BLOCK)
        ]
        outputs = {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}
        if not np.isfinite(outputs[self._output]).all():
            raise DataError(
                f"{self.folder} gives NaN or infinite codes. Train with a lower learning rate."
            )
        return outputs

    def _block(self, images: np.ndarray) -> dict[str, np.ndarray]:
        """Always a full block, so that an image's code does not depend on its company."""
        count, images = len(images), decoding.with_channels(images, self.image_shape[-1])
        if count < BLOCK:
            images = np.concatenate(
                [images, np.zeros((BLOCK - count, *images.shape[1:]), images.dtype)]
            )
        return {key: value[:count] for key, value in self._function({"images": images}).items()}

    @contextlib.contextmanager
    def looked_up(self, data: Any) -> Iterator[tuple[Any, code_tables.Encode]]:
        """The data and function to work with: by image id, where codes can be kept."""
        if self.is_random:
            yield data, self
            return
        digest = hashlib.sha256()
        for file in sorted(filter(Path.is_file, (self.folder / "tfhub").rglob("*"))):
            digest.update(file.read_bytes())
        with code_tables.looked_up(data, self, digest.hexdigest()[:16]) as pair:
            yield pair


def _settings(folder: Path, stage: str) -> dict[str, str]:
    file = folder / f"results/json/{stage}_config.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


def load(folder: Any) -> Representation:
    """Opens what dlib_train or dlib_postprocess wrote, or a `disent_cl run` folder's model."""
    folder = Path(folder)
    folder = folder / "model" if (folder / "model/tfhub").exists() else folder
    stage = "postprocess" if (folder / "results/gin/postprocess.gin").exists() else "train"
    return Representation(common.input_folder(folder, stage, "it"))

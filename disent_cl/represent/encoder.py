"""What a representation needs of an encoder, and the encoder that is a TensorFlow module."""

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from disent_cl.compat import saved_graph
from disent_cl.errors import DataError

GAUSSIAN, REPRESENTATION = "gaussian_encoder", "representation"  # dlib's signatures.
CODES_OF = {GAUSSIAN: "mean", REPRESENTATION: "default"}


class Encoder(Protocol):
    """Making one is cheap: its framework starts only with the first call."""

    digest: str  # Equal digests mean equal codes. The cache keeps codes by it.
    image_shape: tuple[int, ...]
    is_random: bool

    def start(self) -> None:
        """Loads now what the first call would. After that, its files are not needed."""

    def __call__(self, images: np.ndarray) -> np.ndarray:
        """[images, *image_shape] in [0, 1] -> float32 [images, codes]."""


class ModuleEncoder:
    """The codes of a `tfhub` folder: a model's means, or else its representation unless `means`."""

    def __init__(self, module: Path, seed: int | None = None, means: bool = False) -> None:
        self._module, self._seed = module, seed
        self._function: Callable[[dict[str, np.ndarray]], dict[str, np.ndarray]] | None = None
        try:
            graph = saved_graph.SavedGraph(module)
            is_model = REPRESENTATION not in graph.signatures
            self._signature = GAUSSIAN if means or is_model else REPRESENTATION
            signature = dict(graph.signatures)[self._signature]
            codes = signature.outputs[CODES_OF[self._signature]].name
            self.digest, self.is_random = graph.digest(codes), graph.is_random(codes)
        except saved_graph.READ_ERRORS as error:
            raise self._damaged() from error
        self.image_shape = tuple(d.size for d in signature.inputs["images"].tensor_shape.dim[1:])

    def start(self) -> None:
        if self._function:
            return
        import disentanglement_lib  # noqa: F401  (Before TensorFlow, so that it loads quietly.)

        from disent_cl.compat import hub

        try:
            module = hub.Module(str(self._module), self._seed)
        except hub.LOAD_ERRORS as error:
            raise self._damaged() from error
        # Another encoder's codes must never be cached under this one's digest.
        if ModuleEncoder(self._module, means=self._signature == GAUSSIAN).digest != self.digest:
            raise DataError(f"{self._module} was replaced while in use. Run this again.")
        self._function = module.function(self._signature)

    def __call__(self, images: np.ndarray) -> np.ndarray:
        return self.outputs(images)[CODES_OF[self._signature]]

    def outputs(self, images: np.ndarray) -> dict[str, np.ndarray]:
        self.start()
        assert self._function
        return self._function({"images": images})

    def _damaged(self) -> DataError:
        return DataError(f"{self._module} is damaged or incomplete. Copy or make it again.")

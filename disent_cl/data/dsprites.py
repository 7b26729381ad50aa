"""dSprites and its relatives: from the official file where it is present, drawn otherwise."""

import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from disentanglement_lib.data.ground_truth import dsprites as dlib_dsprites
from disentanglement_lib.data.ground_truth import util
from PIL import Image

from disent_cl import parallel
from disent_cl.data import arrays, locations
from disent_cl.data.datasets import GridData
from disent_cl.data.image_view import ImageView
from disent_cl.data.store import Contents, ImageStore, open_store

FACTORS = {"shape": 3, "scale": 6, "orientation": 40, "x": 32, "y": 32}
COUNT = math.prod(FACTORS.values())
OFFICIAL = "dsprites/dsprites_ndarray_co1sh3sc6or40x32y32_64x64"


def official_file() -> Path | None:
    return locations.find(f"{OFFICIAL}.npz", f"{OFFICIAL}.hdf5")


def open_sprites() -> tuple[ImageStore, str]:
    """The store, and where its images came from."""
    official = official_file()
    if official is None:
        return open_store("drawn dSprites", [], lambda: Contents(COUNT, _drawn())), "drawn"

    def read() -> Contents:
        chunks = arrays.official_chunks(official, "imgs", (COUNT, 64, 64))
        return Contents(COUNT, (255 * chunk[..., None] for chunk in chunks))

    return open_store(str(official), [official], read), f"official file {official.name}"


def _drawn() -> Iterator[np.ndarray]:
    from disent_cl.data.drawing import draw

    cells = np.indices(tuple(FACTORS.values())).reshape(len(FACTORS), -1).T
    for block in cells.reshape(-1, 16, 1024, len(FACTORS)):
        yield from parallel.thread_map(draw, block)


def _axes(hidden: str = "") -> list[tuple[str | None, int]]:
    return [(None if name == hidden else name, size) for name, size in FACTORS.items()]


def _masks(store: ImageStore, ids: np.ndarray) -> np.ndarray:
    """The sprites as dlib holds them: [images, 64, 64], 0 or 1."""
    return store.take(ids)[..., 0] & 1


class DSprites(GridData):
    def __init__(self, name: str) -> None:
        colour = (None, 1)  # The official file has this factor, with a single value.
        axes = [colour, *_axes("shape" if name == "dsprites_noshape" else "")]
        super().__init__(name, *open_sprites(), axes)
        self.full_factor_sizes = self.factor_sizes

    def as_dlib_holds(self, ids: np.ndarray) -> np.ndarray:
        return _masks(self.store, ids)


plain = DSprites


class AbstractDSprites(GridData):
    """Sprites in dlib's six colours on its five backgrounds, at a hidden orientation."""

    def __init__(self, name: str = "abstract_dsprites") -> None:
        colours = [("background", 5), ("colour", 6)]
        super().__init__(name, *open_sprites(), colours + _axes("orientation"))
        pairs = np.broadcast_arrays(
            dlib_dsprites.BACKGROUND_COLORS[:, None], dlib_dsprites.OBJECT_COLORS[None]
        )
        self._palette = np.stack(pairs, axis=2).reshape(-1, 3)

    @property
    def digest(self) -> str:
        return f"{self.store.digest}-painted"

    @property
    def observation_shape(self) -> list[int]:
        return [64, 64, 3]

    def pixels(self, ids: np.ndarray) -> np.ndarray:
        return self._paint(ids, np.round(255 * self._palette).astype(np.uint8))

    def observations(self, ids: np.ndarray) -> np.ndarray:
        return self._paint(ids, self._palette.astype(np.float32))

    def _paint(self, ids: np.ndarray, palette: np.ndarray) -> np.ndarray:
        pair, sprite = np.divmod(ids, COUNT)
        entries = _masks(self.store, sprite) + 2 * pair.astype(np.uint8)[:, None, None]
        return palette.take(entries, axis=0)


def init_dlib_dsprites(self: Any, latent_factor_indices: list[int] | None = None) -> None:
    """Backs dlib's DSprites, and so its colour, noisy and scream variants, with the store."""
    store, self.source = open_sprites()
    self.images = ImageView(COUNT, functools.partial(_masks, store))
    self.digest, self.num_images = store.digest, COUNT
    self.data_shape = [64, 64, 1]
    self.full_factor_sizes = [1, *FACTORS.values()]
    self.factor_sizes = np.array(self.full_factor_sizes)
    self.factor_bases = COUNT // np.cumprod(self.factor_sizes)
    shown = range(6) if latent_factor_indices is None else latent_factor_indices
    self.latent_factor_indices = list(shown)
    self.state_space = util.SplitDiscreteStateSpace(self.factor_sizes, self.latent_factor_indices)
    if self.num_factors == len(shown):
        self.factor_names = [["colour", *FACTORS][index] for index in shown]


def init_dlib_scream(self: Any, latent_factor_indices: list[int] | None = None) -> None:
    with Image.open(locations.need("scream_dsprites", "scream/scream.jpg")) as painting:
        painting.thumbnail((350, 274))
        self.scream = np.asarray(painting.convert("RGB")) / 255
    init_dlib_dsprites(self, latent_factor_indices)
    self.data_shape = [64, 64, 3]


def with_random_colours(name: str) -> Any:
    """These get new colours at each draw, so they have no ids and their codes are not kept."""
    kind = {"color": "Color", "noisy": "Noisy", "scream": "Scream"}[name.partition("_")[0]]
    data = getattr(dlib_dsprites, f"{kind}DSprites")([1, 2, 3, 4, 5])
    data.name = name
    return data

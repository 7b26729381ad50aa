"""Shapes3D, Cars3D, SmallNORB and MPI3D, from their published files."""

import gzip
import math
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from disent_cl.data import arrays, decoding, locations
from disent_cl.data.datasets import GridData
from disent_cl.data.store import Contents, ImageStore, open_store
from disent_cl.errors import DataError

NORB_FILES = [
    f"small_norb/smallnorb-{half}-{part}.mat"
    for half in ("5x46789x9x18x6x2x96x96-training", "5x01235x9x18x6x2x96x96-testing")
    for part in ("dat", "cat", "info")
]
Axes = list[tuple[str | None, int]]


def _whole_grid(path: Path, axes: Axes) -> ImageStore:
    count = math.prod(size for _, size in axes)
    shape = (count, 64, 64, 3)
    return open_store(
        str(path), [path], lambda: Contents(count, arrays.official_chunks(path, "images", shape))
    )


class Shapes3D(GridData):
    imagenet_scaling = True
    AXES: Axes = [  # noqa: RUF012
        ("floor hue", 10),
        ("wall hue", 10),
        ("object hue", 10),
        ("scale", 8),
        ("shape", 4),
        ("orientation", 15),
    ]

    def __init__(self, name: str = "shapes3d") -> None:
        path = locations.need(name, "3dshapes/3dshapes.h5", "shapes3d/3dshapes.h5", "3dshapes.h5")
        super().__init__(name, _whole_grid(path, self.AXES), path.name, self.AXES)


class MPI3D(GridData):
    imagenet_scaling = True
    REST: Axes = [  # noqa: RUF012
        ("size", 2),
        ("camera height", 3),
        ("background", 3),
        ("horizontal", 40),
        ("vertical", 40),
    ]

    def __init__(self, mode: str = "mpi3d_toy") -> None:
        path = locations.need(mode, f"{mode}/{mode}.npz")
        file = arrays.ArrayFile(path)
        # dlib expects four colours and shapes in the simulated sets; the full releases have six.
        count = file.shape("images")[0] if "images" in file.names else 0
        kinds = 6 if count == 36 * math.prod(size for _, size in self.REST) else 4
        axes: Axes = [("colour", kinds), ("shape", kinds), *self.REST]
        super().__init__(mode, _whole_grid(path, axes), path.name, axes)
        if kinds == 6 and mode != "mpi3d_real":
            self.notes.append(
                "This release has 6 colours and 6 shapes. dlib's had 4 of each, so scores "
                "published for that one do not compare."
            )

    def as_dlib_holds(self, ids: np.ndarray) -> np.ndarray:
        return self.pixels(ids)


class Cars3D(GridData):
    imagenet_scaling = True
    NUM_CARS = 183

    def __init__(self, name: str = "cars3d") -> None:
        folder = locations.need(name, "cars")
        files = sorted(folder.glob("[!.]*.mat"))
        if len(files) != self.NUM_CARS:
            raise DataError(
                f"{folder} has {len(files)} .mat files, and Cars3D has {self.NUM_CARS}. "
                "Move the folder away and run `disent_cl data cars3d`."
            )
        count = 96 * len(files)
        store = open_store(str(folder), files, lambda: Contents(count, map(read_car, files)))
        axes: Axes = [("elevation", 4), ("azimuth", 24), ("object", len(files))]
        ids = np.arange(count).reshape(len(files), 4, 24).transpose(1, 2, 0).ravel()
        super().__init__(name, store, "official files", axes, ids)


def read_car(path: Path) -> np.ndarray:
    """One car's views, elevation by elevation: [96, 64, 64, 3]."""
    import scipy.io

    try:
        views = scipy.io.loadmat(path)["im"].transpose(4, 3, 0, 1, 2).reshape(96, 128, 128, 3)
    except (OSError, KeyError, ValueError, zlib.error, scipy.io.matlab.MatReadError) as error:
        raise arrays.unreadable(path, error) from error
    return np.stack([decoding.to_square(Image.fromarray(view), 3) for view in views])


class SmallNORB(GridData):
    AXES: Axes = [  # noqa: RUF012
        ("category", 5),
        (None, 10),
        ("elevation", 9),
        ("azimuth", 18),
        ("lighting", 6),
    ]

    def __init__(self, name: str = "smallnorb") -> None:
        files = [locations.need(name, file, f"{file}.gz") for file in NORB_FILES]
        store = open_store(str(files[0]), files, lambda: read_norb(files))
        sizes = [size for _, size in self.AXES]
        cells = np.ravel_multi_index(tuple(store.arrays["factors"].T), sizes)
        if len(np.unique(cells)) != math.prod(sizes):
            raise DataError(
                f"{files[0].parent} has {len(cells)} images, and SmallNORB has {math.prod(sizes)}. "
                "Move the folder away and run `disent_cl data smallnorb`."
            )
        super().__init__(name, store, "official files", self.AXES, np.argsort(cells))

    def as_dlib_holds(self, ids: np.ndarray) -> np.ndarray:
        return self.observations(ids)[..., 0]


def read_norb(files: list[Path]) -> Contents:
    """The first camera's images of both halves, in the order of NORB_FILES."""
    halves = [np.column_stack([_norb_matrix(f) for f in files[i : i + 2]]) for i in (1, 4)]
    factors = np.concatenate(halves) // [1, 1, 1, 2, 1]  # Azimuths are stored as 0, 2, ..., 34.
    chunks = (decoding.from_array(_norb_matrix(f)[:, 0], 255, f) for f in files[::3])
    return Contents(len(factors), chunks, {"factors": factors})


def _norb_matrix(path: Path) -> np.ndarray:
    try:
        raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        magic, rank = map(int, np.frombuffer(raw, "<i4", 2))
        dtype = {0x1E3D4C55: "u1", 0x1E3D4C54: "<i4"}[magic]
        shape = np.frombuffer(raw, "<i4", rank, 8)
        return np.frombuffer(raw, dtype, offset=8 + 4 * max(3, rank)).reshape(shape)
    except (OSError, EOFError, KeyError, ValueError, zlib.error) as error:
        raise arrays.unreadable(path, error) from error

"""Data sets by name."""

import os
from collections.abc import Callable
from typing import Any

from disentanglement_lib.data.ground_truth import dummy_data

from disent_cl import console
from disent_cl.data import celeba, decoding, dsprites, official, own
from disent_cl.data.datasets import as_image_data
from disent_cl.errors import ConfigError, DataError, MissingDataError, suggest


def _dummy(name: str) -> Any:
    data = dummy_data.DummyData()
    data.name = name
    return data


# A loader takes the name and gives a dlib ground-truth data set. Add yours here or at run time.
LOADERS: dict[str, Callable[[str], Any]] = {
    "dsprites_full": dsprites.DSprites,
    "dsprites_noshape": dsprites.DSprites,
    "color_dsprites": dsprites.with_random_colours,
    "noisy_dsprites": dsprites.with_random_colours,
    "scream_dsprites": dsprites.with_random_colours,
    "abstract_dsprites": dsprites.AbstractDSprites,
    "shapes3d": official.Shapes3D,
    "cars3d": official.Cars3D,
    "smallnorb": official.SmallNORB,
    "mpi3d_toy": official.MPI3D,
    "mpi3d_realistic": official.MPI3D,
    "mpi3d_real": official.MPI3D,
    "celeba": celeba.load,
    "dummy_data": _dummy,
}


def check_name(name: object) -> None:
    if not isinstance(name, str) or not (name in LOADERS or name.startswith(own.PREFIX)):
        remedy = suggest(name, [*LOADERS, f"{own.PREFIX}FOLDER_OR_FILE"])
        if isinstance(name, str) and os.path.exists(name):
            remedy = f"For your own data, write '{own.PREFIX}{name}'."
        raise ConfigError(f"There is no data set called {name!r}. {remedy}")


def load_dataset(name: str, fit: str = decoding.DEFAULT_FIT) -> Any:
    """A dlib ground-truth data set: a name from LOADERS, or 'path:FOLDER_OR_FILE'.

    `fit` makes your own pictures square: 'squash', 'pad' or 'crop'. Published sets ignore it.
    """
    check_name(name)
    decoding.check_fit(fit)
    return LOADERS[name](name) if name in LOADERS else own.load(name, fit)


def prepare(name: str, mirror: str | None = None) -> Any:
    """Like `load_dataset`, but first fetches what is missing."""
    from disent_cl.data import download

    check_name(name)
    if "dsprites" in name and name in LOADERS and not dsprites.official_file():
        try:
            download.fetch("dsprites", mirror)
        except DataError as error:
            console.say(f"warning: {error.line} Until then, the sprites are drawn.")
    try:
        return load_dataset(name)
    except MissingDataError:
        download.fetch(name, mirror)
        return load_dataset(name)


def contents(data: Any) -> str:
    data = as_image_data(data)
    sizes = zip(data.factor_names, data.factors_num_values, strict=True)
    factors = ", ".join(f"{name} ({size})" for name, size in sizes) or "none"
    shape = " x ".join(map(str, data.observation_shape))
    kind = "a full grid" if data.is_grid else "no full grid"
    return f"{data.num_images or 'Random'} images of {shape}, {kind}. Factors: {factors}."


def describe(data: Any) -> str:
    data = as_image_data(data)
    origin = f" ({data.source})" if data.source and data.source not in data.name else ""
    return "\n".join([f"Data: {data.name}{origin}", *(f"  {note}" for note in data.notes)])


def brightness(data: Any) -> dict[str, float]:
    """For a stage's provenance: what black and white were, in images of more than 8 bits."""
    data = as_image_data(data)
    ends = data.store.arrays["range"].tolist() if data.name.startswith(own.PREFIX) else []
    return dict(zip(decoding.RANGE_KEYS, ends, strict=False))

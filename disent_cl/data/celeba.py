"""CelebA (Liu et al. 2015) with its 40 attributes as factors.

Models train on the official training split. Metrics sample the validation and test splits.
"""

import io
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from disent_cl.data import arrays, decoding, image_files, locations
from disent_cl.data.datasets import TableData
from disent_cl.data.store import Contents, open_store
from disent_cl.errors import DataError, MissingDataError

CROP = 148
SPLITS = ("train", "validation", "test")


def load(name: str = "celeba") -> TableData:
    folder = locations.need(name, "celeba", "celeb_a")
    attributes = _locate(folder, "list_attr_celeba.txt", "list_attr_celeba.csv")
    prepared = None if attributes else _locate(folder, "dataset_info.json")
    if prepared:
        sources, source = sorted(prepared.parent.iterdir()), "tensorflow-datasets folder"
        store = open_store(str(folder), sources, lambda: _read_prepared(prepared.parent))
    else:
        splits = _locate(folder, "list_eval_partition.txt", "list_eval_partition.csv")
        images = _locate(
            folder, *(f"img_align_celeba{end}" for end in ("/img_align_celeba", "", ".zip"))
        )
        if not (attributes and splits and images):
            raise MissingDataError(
                f"{folder} needs img_align_celeba (a folder or a .zip), list_attr_celeba and "
                "list_eval_partition (.txt or .csv). Add them, or run `disent_cl data celeba`."
            )
        sources, source = [attributes, splits, images], images.name
        store = open_store(str(folder), sources, lambda: _read_files(attributes, splits, images))
    held_out = store.arrays["splits"] > 0
    if held_out.all() or not held_out.any():
        raise DataError(f"{folder} lacks training or held-out images. Add the missing splits.")
    names = store.arrays["names"].tolist()
    data = TableData(name, store, source, store.arrays["factors"], names, np.flatnonzero(held_out))
    data.training_ids, data.imagenet_scaling = np.flatnonzero(~held_out), True
    return data


def _locate(folder: Path, *names: str) -> Path | None:
    """The official release keeps its files in Anno/, Eval/ and Img/."""
    homes = [folder, *sorted(p for p in folder.iterdir() if p.is_dir())]
    homes += sorted((folder / "celeb_a").glob("*"))
    return next((home / name for name in names for home in homes if (home / name).exists()), None)


def _face(image: Image.Image) -> np.ndarray:
    left, top = (round((side - CROP) / 2) for side in image.size)
    crop = image.convert("RGB").crop((left, top, left + CROP, top + CROP))
    return np.asarray(crop.resize((decoding.SIZE, decoding.SIZE), Image.Resampling.BILINEAR))


def _read_list(path: Path) -> Any:
    from disent_cl.data import cells, tables

    table = tables.read_table(path).cells
    names, remedy = table.pop(table.columns[0]), "The file is damaged or cut off; fetch it again."
    for title, column in table.items():
        table[title] = cells.as_numbers(column, f"In {path}, '{title}'", remedy).astype(np.int8)
    return table.set_axis(names)


def _read_files(attributes: Path, splits: Path, images: Path) -> Contents:
    table, split = _read_list(attributes), _read_list(splits).iloc[:, 0]
    if unmatched := sorted(set(table.index) ^ set(split.index)):
        raise DataError(
            f"{unmatched[0]} is in only one of {attributes} and {splits.name}, so one of them is "
            "cut off. Fetch them again."
        )
    extras = {
        "factors": (table.to_numpy() > 0).astype(np.uint8),
        "names": np.array(table.columns, str),
        "splits": split[table.index].to_numpy(),
    }
    return Contents(len(table), _faces(images, list(table.index)), extras)


def _faces(images: Path, names: list[str]) -> Iterator[np.ndarray]:
    def decode(present: Any, read: Callable[[str], bytes]) -> Iterator[np.ndarray]:
        def one(name: str) -> np.ndarray:
            with image_files.opened(io.BytesIO(read(name)), images / name) as image:
                return _face(image)

        if missing := set(names).difference(present):
            raise DataError(
                f"{images} lacks {min(missing)} ({len(missing)} in all). Fetch it again."
            )
        return decoding.decode_all(one, names)

    if images.is_dir():
        yield from decode(os.listdir(images), lambda name: (images / name).read_bytes())
        return
    try:
        with zipfile.ZipFile(images) as archive:
            members = {member.rpartition("/")[2]: member for member in archive.namelist()}
            yield from decode(members, lambda name: archive.read(members[name]))
    except (zipfile.BadZipFile, zlib.error) as error:
        raise arrays.unreadable(images, error) from error


def _read_prepared(folder: Path) -> Contents:
    from disent_cl.data.download import offline_tfds

    tfds = offline_tfds()
    builder = tfds.builder_from_directory(str(folder))
    names = sorted(builder.info.features["attributes"].keys(), key=str.lower)
    present = [split for split in SPLITS if split in builder.info.splits]
    counts = [builder.info.splits[split].num_examples for split in present]
    factors = np.zeros((sum(counts), len(names)), np.uint8)

    def chunks() -> Iterator[np.ndarray]:
        row = 0
        examples = builder.as_dataset(split="+".join(present), read_config=in_order)
        for batch in examples.batch(512).as_numpy_iterator():
            attributes = np.column_stack([batch["attributes"][name] for name in names])
            factors[row : row + len(attributes)] = attributes
            row += len(attributes)
            yield from decoding.decode_all(
                lambda face: _face(Image.fromarray(face)), batch["image"]
            )

    in_order = tfds.ReadConfig(try_autocache=False, interleave_cycle_length=1)
    splits = np.repeat([SPLITS.index(split) for split in present], counts)
    extras = {"factors": factors, "names": np.array(names), "splits": splits}
    return Contents(len(factors), chunks(), extras)

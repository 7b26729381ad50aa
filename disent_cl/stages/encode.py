"""Writes the codes of a user's images."""

from pathlib import Path

import numpy as np

from disent_cl import console
from disent_cl.data import code_files, decoding, folders, image_files, own
from disent_cl.errors import ConfigError
from disent_cl.stages.loading import load


def encode_images(model_dir: Path, images: Path, output: Path, overwrite: bool) -> None:
    _check_output(output, overwrite)
    folder, files = images.absolute(), None
    if images.is_dir():
        files = folders.list_folder(folder).images
    elif images.suffix.lower() in image_files.SUFFIXES:
        folder, files = folder.parent, [images.name]
    representation = load(model_dir)
    fit, trained = representation.fit, decoding.trained_range(representation.folder)
    if files is None:
        contents = own.array_images(folder, fit, trained)
    else:
        contents = image_files.read_images([str(folder / file) for file in files], fit, trained)
    for note in contents.arrays["notes"]:
        console.say(note)
    with console.progress("Encoding", total=contents.count, unit=" images") as bar:

        def encode(pixels: np.ndarray) -> np.ndarray:
            bar.update(len(pixels))
            return representation(np.divide(pixels, 255, dtype=np.float32))

        code_files.write_codes(output, files, map(encode, contents.chunks))
    console.say(
        f"Saved the codes of {contents.count} image{'s' * (contents.count > 1)} in {output}"
    )


def _check_output(output: Path, overwrite: bool) -> None:
    """--overwrite replaces codes, and never a table of factors or anything else of the user's."""
    if output.suffix.lower() not in code_files.SUFFIXES:
        raise ConfigError(f"Cannot write {output}. End --output with .npz, .npy or .csv.")
    if not output.exists():
        return
    is_empty = output.is_file() and not output.stat().st_size
    if not (is_empty or code_files.is_ours(output)):
        raise ConfigError(
            f"{output} already exists, and is not marked as codes that this command wrote. "
            "Choose another file, or delete it yourself."
        )
    if not overwrite:
        raise ConfigError(f"{output} already exists. Choose another file, or add --overwrite.")

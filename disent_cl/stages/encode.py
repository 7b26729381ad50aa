"""Writes the codes of a user's images."""

from pathlib import Path

import numpy as np

from disent_cl import console
from disent_cl.data import decoding, own, score_files
from disent_cl.errors import ConfigError
from disent_cl.stages.loading import load


def encode_images(model_dir: Path, images: Path, output: Path, overwrite: bool) -> None:
    if output.suffix.lower() not in (".npz", ".npy", ".csv"):
        raise ConfigError(f"Cannot write {output}. End --output with .npz, .npy or .csv.")
    if output.exists() and (not overwrite or output.resolve() == images.resolve()):
        remedy = "" if overwrite else ", or add --overwrite"
        raise ConfigError(f"{output} already exists. Choose another file{remedy}.")
    folder, files = images.absolute(), None
    if images.is_dir():
        files = own.list_images(folder)
    elif images.suffix.lower() in decoding.SUFFIXES:
        folder, files = folder.parent, [images.name]
    representation = load(model_dir)
    fit = getattr(representation, "fit", decoding.DEFAULT_FIT)
    if files is None:
        contents = own.array_images(folder, fit)
    else:
        contents = own.folder_images([str(folder / file) for file in files], fit)
    with console.progress("Encoding", total=contents.count, unit=" images") as bar:

        def encode(pixels: np.ndarray) -> np.ndarray:
            bar.update(len(pixels))
            return representation(np.divide(pixels, 255, dtype=np.float32))

        score_files.write_codes(output, files, map(encode, contents.chunks))
    console.say(
        f"Saved the codes of {contents.count} image{'s' * (contents.count > 1)} in {output}"
    )

"""Pictures of models and data sets: dlib's, or ours where those need a decoder or a grid."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.compat.patching import stock
from disent_cl.stages import common, config, identity, kinds, output

MOST_CODES_FOR_DLIB = 64  # It draws a figure row, and six animations, per code.


def visualize_model(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    *args: Any,
    keep_finished: bool = False,
    **kwargs: Any,
) -> None:
    from disent_cl.compat.saved_graph import SavedGraph
    from disent_cl.data import datasets

    source = common.input_folder(model_dir, "train", "--model_dir")
    trained_with = common.recorded(source, "train")
    has_decoder = "decoder" in SavedGraph(source / "tfhub").signatures
    is_vae = "reconstruction_loss.activation" in trained_with
    with config.configured([]):
        config.bind("dataset.name", "auto")
        destination = output.Output(output_dir, overwrite, kinds.PICTURES, source)
        data = common.open_data(destination, "train")
        if keep_finished and destination.is_done():
            console.say("Already done; kept.")
            return
        narrow = int(trained_with.get("encoder.num_latent", 0)) <= MOST_CODES_FOR_DLIB
        by_dlib = is_vae and narrow and data.is_grid and data.num_factors > 1
        if not has_decoder:
            datasets.require_factors(data, "The heat map of a model without a decoder")
        with destination:
            if by_dlib:
                _draw_as_dlib(source, destination.work, *args, **kwargs)
            elif has_decoder:
                _save_reconstructions(source, data, destination.work, trained_with)
            if data.num_factors:
                _save_code_pictures(source, data, destination.work)
        console.say(f"Saved the pictures in {output_dir}")


def _draw_as_dlib(source: Path, folder: Path, *args: Any, **kwargs: Any) -> None:
    """dlib ends by clearing gin, but the folder's record must still name the data."""
    bound = {key: config.bound(key) for key in (identity.DATASET, identity.FIT)}
    with gin.unlock_config():
        stock("visualize.visualize_model:visualize")(
            str(source), str(folder), True, *args, **kwargs
        )
    for key, value in bound.items():
        config.bind(key, value)


def _save_code_pictures(source: Path, data: Any, folder: Path) -> None:
    from disent_cl.metrics import figures
    from disent_cl.metrics.sampler import Published
    from disent_cl.represent.representation import Representation
    from disent_cl.stages.metric_configurables import gin_sampler

    with Representation(source).looked_up(data) as (data, encode):
        sampler = gin_sampler(Published, data, encode, np.random.RandomState(0))
        figures.save(sampler, sampler.pool(), folder)


def _save_reconstructions(
    source: Path, data: Any, folder: Path, trained_with: dict[str, str]
) -> None:
    from disentanglement_lib.visualize import visualize_model, visualize_util

    from disent_cl.compat import hub

    images = data.sample_observations(64, np.random.RandomState(0))
    raw = hub.Module(str(source / "tfhub")).function("reconstructions")({"images": images})[
        "images"
    ]
    is_tanh = trained_with.get("reconstruction_loss.activation") == "'tanh'"
    pairs = np.concatenate(
        [images, (visualize_model.tanh if is_tanh else visualize_model.sigmoid)(raw)], axis=2
    )
    visualize_util.grid_save_images(pairs, str(folder / "reconstructions.jpg"))


def visualize_dataset(dataset_name: str, output_path: str, *args: Any, **kwargs: Any) -> None:
    from disentanglement_lib.visualize import visualize_util

    from disent_cl.data import catalog, datasets, own

    data = datasets.as_image_data(catalog.load_dataset(dataset_name))
    folder = Path(output_path, os.path.basename(dataset_name.removeprefix("path:").rstrip("/")))
    if data.is_grid and data.num_factors > 1:
        # dlib names the folder after the data set, and one of ours may be a whole path.
        with tempfile.TemporaryDirectory() as scratch:
            draw = stock("visualize.visualize_dataset:visualize_dataset")
            draw(own.absolute_name(dataset_name), scratch, *args, **kwargs)
            shutil.copytree(next(Path(scratch).rglob("*.png")).parent, folder, dirs_exist_ok=True)
    else:
        folder.mkdir(parents=True, exist_ok=True)
        random_state = np.random.RandomState(0)
        visualize_util.grid_save_images(
            data.sample_observations(64, random_state), str(folder / "samples.png")
        )
        if isinstance(data, datasets.TableData):
            for factor in range(data.num_factors):
                groups = data.groups(factor)
                ids = [random_state.choice(groups[i * len(groups) // 16]) for i in range(16)]
                path = folder / f"variations_of_factor{factor}.png"
                visualize_util.grid_save_images(data.observations(np.array(ids)), str(path))
    console.say(f"{catalog.describe(data)}\nSaved the pictures in {folder}")

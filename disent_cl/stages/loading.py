"""Opens a finished folder as a function from images to codes."""

from pathlib import Path
from typing import Any

from disent_cl.represent.representation import Representation
from disent_cl.stages import common


def load(folder: Any) -> Representation:
    """Opens what dlib_train or dlib_postprocess wrote, or a `disent_cl run` folder's model."""
    folder = Path(folder)
    folder = folder / "model" if (folder / "model/tfhub").exists() else folder
    stage = "postprocess" if (folder / "results/gin/postprocess.gin").exists() else "train"
    representation = Representation(common.input_folder(folder, stage, "it"))
    representation.encoder.start()
    return representation

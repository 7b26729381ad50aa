"""The postprocessing stage: from a model to a representation."""

import time
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.errors import require, require_seed
from disent_cl.stages import common
from disent_cl.stages.output import Output


def postprocess_with_gin(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    gin_config_files: common.Files = None,
    gin_bindings: common.Bindings = None,
) -> None:
    arguments = (model_dir, output_dir, overwrite)
    common.run_with_gin("postprocessing.postprocess", gin_config_files, gin_bindings, *arguments)


def postprocess(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    postprocess_fn: Any = gin.REQUIRED,
    random_seed: int = gin.REQUIRED,
    name: str = "",
) -> None:
    check(postprocess_fn, random_seed)
    source = common.input_folder(model_dir, "train", "--model_dir")
    output = Output(output_dir, overwrite, "postprocess", source)
    data = common.open_data(output, "train")
    with output:
        from disent_cl.compat import hub
        from disent_cl.represent.representation import Representation

        started, provenance = time.monotonic(), common.announce(data)
        encoder, random_state = Representation(source).outputs, np.random.RandomState(random_seed)
        transform, checkpoint = postprocess_fn(data, encoder, random_state, str(output.work))
        module, target = str(source / "tfhub"), str(output.fresh("tfhub"))
        hub.convolute_and_save(
            module, "gaussian_encoder", target, transform, checkpoint, "representation"
        )
        output.write_results(
            {"elapsed_time": time.monotonic() - started}, **provenance, seed=random_seed
        )
    console.say(f"Saved the representation in {output_dir}")


def revision(**settings: Any) -> int:
    """Raised when the same settings would give another result."""
    return 1


def check(postprocess_fn: Any = None, random_seed: Any = None, **_: Any) -> None:
    """Refuses bad `postprocess.*` settings."""
    wanted = "a function, such as @mean_representation"
    require(callable(postprocess_fn), "postprocess.postprocess_fn", postprocess_fn, wanted)
    require_seed("postprocess.random_seed", random_seed)
    gin.get_bindings("transformed_representation")  # Makes its steps, which check themselves.

"""The postprocessing stage: from a model to a representation."""

import time
from pathlib import Path
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.errors import require, require_seed
from disent_cl.represent.chain import Chain
from disent_cl.stages import common
from disent_cl.stages.output import Output
from disent_cl.stages.postprocess_configurables import check_steps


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
        from disent_cl.represent.gaussian import GaussianEncoder

        started, provenance = time.monotonic(), common.announce(data)
        transform, checkpoint = postprocess_fn(
            data.original,
            GaussianEncoder(source),
            np.random.RandomState(random_seed),
            str(output.work),
        )
        _save(source, transform, checkpoint, output)
        output.write_results(
            {"elapsed_time": time.monotonic() - started}, **provenance, seed=random_seed
        )
    console.say(f"Saved the representation in {output_dir}")


def _save(model: Path, transform: Any, checkpoint: str | None, output: Output) -> None:
    """Our steps are arrays. Any other transformation is a function of TensorFlow's tensors."""
    from disent_cl.represent import encoder, representation

    target = output.fresh(representation.MODULE)
    if isinstance(transform, Chain):
        representation.save(model, transform, output.work)
        return
    from disent_cl.compat import hub

    module = str(model / representation.MODULE)
    hub.convolute_and_save(
        module, encoder.GAUSSIAN, str(target), transform, checkpoint, encoder.REPRESENTATION
    )


def revision(**settings: Any) -> int:
    """Raised when the same settings would give another result."""
    return 1


def check(postprocess_fn: Any = None, random_seed: Any = None, **_: Any) -> None:
    """Refuses bad `postprocess.*` settings."""
    wanted = "a function, such as @mean_representation"
    require(callable(postprocess_fn), "postprocess.postprocess_fn", postprocess_fn, wanted)
    require_seed("postprocess.random_seed", random_seed)
    check_steps(**gin.get_bindings("transformed_representation"))

"""The evaluation stage: from a representation to one metric's scores."""

import contextlib
import inspect
import time
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.errors import DataError, require, require_count, require_seed
from disent_cl.metrics import headlines
from disent_cl.stages import common
from disent_cl.stages.output import Output

NEED_A_GRID = {
    "compute_fairness": "Fairness",
    "compute_strong_downstream_task": "The strong downstream task",
}
SAMPLE_COUNTS = ("num_train", "num_test", "num_eval", "num_variance_estimate")


def evaluate(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    evaluation_fn: Any = gin.REQUIRED,
    random_seed: int = gin.REQUIRED,
    name: str = "",
) -> None:
    check(evaluation_fn, random_seed)
    source = common.input_folder(model_dir, "postprocess", "--input_dir")
    output = Output(output_dir, overwrite, "evaluation", source)
    data = common.open_data(output, "postprocess")
    check_data(evaluation_fn, data)
    with output:
        from disent_cl.data.datasets import with_holdout
        from disent_cl.represent.representation import Representation

        started, provenance = time.monotonic(), common.announce(data)
        representation = Representation(source, random_seed)
        arguments: dict[str, Any] = {"random_state": np.random.RandomState(random_seed)}
        parameters = inspect.signature(evaluation_fn).parameters
        if "artifact_dir" in parameters or any(
            p.kind is p.VAR_KEYWORD for p in parameters.values()
        ):
            arguments["artifact_dir"] = str(output.work / "artifacts")
        np.random.seed(random_seed)  # Some of dlib's metrics draw from the global generator.
        by_id = _is_built_in(evaluation_fn)
        plain = contextlib.nullcontext((data, representation))
        with representation.looked_up(data) if by_id else plain as (data, encode):
            scores = evaluation_fn(with_holdout(data) if by_id else data, encode, **arguments)
        results = scores | {"elapsed_time": time.monotonic() - started}
        output.write_results(results, **provenance, seed=random_seed, precision="float32")
    summary = headlines.summarize(_gin_name(evaluation_fn), scores)
    console.say(f"{summary}Saved the scores in {output_dir}")


def _is_built_in(metric: Any) -> bool:
    """These never look at pixels, so they can be given image ids. A user's metric gets images."""
    return metric.__module__.startswith(("disentanglement_lib.evaluation.metrics.", "disent_cl."))


def _gin_name(function: Any) -> str:
    entry = gin.config._inverse_lookup(function, allow_decorators=True)
    return entry.name if entry else ""


def revision(**settings: Any) -> int:
    """Raised when the same settings would give another result."""
    return 1


def check(evaluation_fn: Any = None, random_seed: Any = None, **_: Any) -> None:
    """Refuses bad `evaluation.*` settings and sample counts."""
    require(
        callable(evaluation_fn), "evaluation.evaluation_fn", evaluation_fn, "a metric, such as @mig"
    )
    require_seed("evaluation.random_seed", random_seed)
    if _is_built_in(evaluation_fn) and (name := _gin_name(evaluation_fn)):
        for setting, value in gin.get_bindings(evaluation_fn).items():
            for count in (
                (value if isinstance(value, list | tuple) else [value])
                if setting in SAMPLE_COUNTS
                else []
            ):
                require_count(f"{name}.{setting}", count, 2)


def check_data(evaluation_fn: Any, data: Any) -> None:
    from disent_cl.data import datasets

    name = getattr(evaluation_fn, "__name__", "")
    if _is_built_in(evaluation_fn) and name != "unsupervised_metrics":
        datasets.require_factors(data, "This metric")
    if name in NEED_A_GRID and not getattr(data, "is_grid", True):
        raise datasets.not_a_grid(data, NEED_A_GRID[name])
    if name in NEED_A_GRID and data.num_factors < 2:
        raise DataError(
            f"{NEED_A_GRID[name]} needs at least two factors. Add one, or choose another metric."
        )

"""The evaluation stage: from a representation to one metric's scores."""

import contextlib
import inspect
import math
import time
from numbers import Real
from typing import Any

import gin
import numpy as np

from disent_cl import console
from disent_cl.data import datasets
from disent_cl.data.dealer import REMEDY, Dealer
from disent_cl.data.encoding import Encode
from disent_cl.errors import DataError, UserError, require, require_choice, require_seed
from disent_cl.metrics import catalog, headlines
from disent_cl.metrics.metric import Metric
from disent_cl.metrics.sampler import PROTOCOLS, HeldOut, Published, Sampler
from disent_cl.metrics.samples import Scores
from disent_cl.stages import common, metric_configurables
from disent_cl.stages.output import Output

UNDECLARED_REVISION = 2


def evaluate(
    model_dir: Any,
    output_dir: Any,
    overwrite: bool = False,
    evaluation_fn: Any = gin.REQUIRED,
    random_seed: int = gin.REQUIRED,
    name: str = "",
    protocol: str = "auto",
) -> None:
    """'auto' is the published protocol for dlib's metrics on dlib's data, and else 'held_out'."""
    from disent_cl.represent.representation import Representation

    check(evaluation_fn, random_seed, protocol)
    source = common.input_folder(model_dir, "postprocess", "--input_dir")
    output = Output(output_dir, overwrite, "evaluation", source)
    data = common.open_data(output, "postprocess")
    check_data(evaluation_fn, data)
    kind = _sampler_class(evaluation_fn, data, protocol)
    with output:
        started, provenance = time.monotonic(), common.announce(data)
        representation = Representation(source, random_seed)
        artifacts = str(output.work / "artifacts")
        np.random.seed(random_seed)  # Some of dlib's metrics draw from the global generator.
        # A function in dlib's style that a user wrote may look at the pixels.
        by_id = data.has_ids and (_declared(evaluation_fn) or _is_dlibs(evaluation_fn))
        plain = contextlib.nullcontext((data, representation))
        with representation.looked_up(data) if by_id else plain as (data, encode):
            random_state = np.random.RandomState(random_seed)
            if _declared(evaluation_fn):
                sampler = metric_configurables.gin_sampler(
                    kind, data, encode, random_state, artifacts, representation.unit_prior
                )
                scores = evaluation_fn(data, encode, random_state, sampler=sampler)
                notes = sampler.notes
            else:
                scores, notes = _undeclared(
                    evaluation_fn, data, encode, random_state, artifacts, kind.holds_out
                )
        results = scores | {"elapsed_time": time.monotonic() - started}
        if notes:
            results["notes"] = " ".join(notes)
        setup = {"seed": random_seed, "precision": "float32", "protocol": kind.protocol}
        output.write_results(results, **provenance, **setup)
    summary = headlines.summarize(_gin_name(evaluation_fn), scores)
    console.say("\n  ".join([f"Protocol: {kind.protocol}", *notes]))
    console.say("\n".join([*summary, f"Saved the scores in {output_dir}"]))


def _undeclared(
    function: Any,
    data: datasets.ImageData,
    encode: Encode,
    random_state: np.random.RandomState,
    artifacts: str,
    holds_out: bool,
) -> tuple[Scores, list[str]]:
    """Runs a function in dlib's style, which draws its own samples. Gives scores and notes."""
    arguments: dict[str, Any] = {"random_state": random_state}
    parameters = inspect.signature(function).parameters
    if "artifact_dir" in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        arguments["artifact_dir"] = artifacts
    if not holds_out:
        return function(data.original, encode, **arguments), []
    dealer = Dealer(data, random_state)
    try:
        scores = function(dealer, encode, **arguments)
    except Exception as error:
        if dealer.shortfalls and not isinstance(error, UserError):
            raise _too_few(dealer, f"then failed with {type(error).__name__}") from error
        raise
    if dealer.shortfalls and any(isinstance(v, Real) and math.isnan(v) for v in scores.values()):
        raise _too_few(dealer, "then gave NaN")
    return scores, [f"The metric {shortfall}." for shortfall in dealer.shortfalls[:2]]


def _too_few(dealer: Dealer, outcome: str) -> DataError:
    return DataError(f"The metric {dealer.shortfalls[0]}; it {outcome}. {REMEDY}")


def _declared(function: Any) -> Metric | None:
    """gin's wrappers keep this attribute of `metric_configurables.dlib_function`."""
    return getattr(function, "metric", None)


def _is_dlibs(function: Any) -> bool:
    if metric := _declared(function):
        return metric.dlib_name is not None
    return function.__module__.startswith("disentanglement_lib.")


def _sampler_class(function: Any, data: datasets.ImageData, protocol: str) -> type[Sampler]:
    if protocol != "auto":
        return PROTOCOLS[protocol]
    return Published if data.is_dlibs and _is_dlibs(function) else HeldOut


def _gin_name(function: Any) -> str:
    entry = gin.config._inverse_lookup(function, allow_decorators=True)
    return entry.name if entry else ""


def revision(evaluation_fn: Any = None, **_: Any) -> int:
    """Raised when the same settings would give another result."""
    metric = _declared(evaluation_fn)
    return metric.revision if metric else UNDECLARED_REVISION


def check(
    evaluation_fn: Any = None, random_seed: Any = None, protocol: Any = "auto", **_: Any
) -> None:
    """Refuses bad settings of the stage and of its metric."""
    wanted = "a metric, such as @mig"
    require(callable(evaluation_fn), "evaluation.evaluation_fn", evaluation_fn, wanted)
    require_seed("evaluation.random_seed", random_seed)
    require_choice("evaluation.protocol", protocol, ["auto", *PROTOCOLS])
    metric_configurables.check_shared_settings()
    if metric := _declared(evaluation_fn):
        metric.check(gin.get_bindings(evaluation_fn))


def check_data(evaluation_fn: Any, data: datasets.ImageData) -> None:
    """Refuses data that cannot serve the metric."""
    if metric := _declared(evaluation_fn):
        catalog.check_data(metric, data)
    elif _is_dlibs(evaluation_fn):
        datasets.require_factors(data, "This metric")
        if _gin_name(evaluation_fn) == "strong_downstream_task" and not data.is_grid:
            raise datasets.not_a_grid(data, "The strong downstream task")

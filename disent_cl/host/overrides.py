"""Everything of dlib's that we replace, each with its reason."""

import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import gin

STAGE = "stage entry point: checks first, resumes, and publishes only whole output"
STORE = "reads the memory-mapped store"
FASTER = "faster equal"
DEAD = "fault: dead codes"


class Override(NamedTuple):
    ours: str  # "module:name" under disent_cl.
    reason: str
    eager: bool = False  # Classes and tables cannot wait for their first call.


def _metric(name: str, reason: str | None = None) -> Override:
    return Override(f"host.fast_metrics:{name}", f"{reason}; {FASTER}" if reason else FASTER)


OVERRIDES: dict[str, dict[str, Override]] = {
    "methods.unsupervised.train": {
        "train_with_gin": Override("stages.train:train_with_gin", STAGE),
        "train": Override("stages.train:train", STAGE),
    },
    "postprocessing.postprocess": {
        "postprocess_with_gin": Override("stages.postprocess:postprocess_with_gin", STAGE),
        "postprocess": Override("stages.postprocess:postprocess", STAGE),
    },
    "utils.results": {
        "gin_dict": Override("stages.config:dlib_gin_dict", "fault: loses values that gin wraps"),
    },
    "utils.convolute_hub": {
        "convolute_and_save": Override(
            "compat.hub:convolute_and_save", "Hub has no trainable modules"
        ),
    },
    "data.ground_truth.named_data": {
        "get_named_ground_truth_data": Override(
            "data.catalog:load_dataset", "fault: lacks names; " + STORE
        ),
    },
    "data.ground_truth.dsprites": {
        "DSprites.__init__": Override("data.dsprites:init_dlib_dsprites", STORE),
        "ScreamDSprites.__init__": Override(
            "data.dsprites:init_dlib_scream", "fault: old Pillow call"
        ),
    },
    "data.ground_truth.shapes3d": {
        "Shapes3D": Override("data.official:Shapes3D", "fault: unpublished file; " + STORE, True),
    },
    "data.ground_truth.cars3d": {
        "Cars3D": Override(
            "data.official:Cars3D", "fault: unsorted, black if missing; " + STORE, True
        ),
    },
    "data.ground_truth.norb": {"SmallNORB": Override("data.official:SmallNORB", STORE, True)},
    "data.ground_truth.mpi3d": {"MPI3D": Override("data.official:MPI3D", STORE, True)},
    "evaluation.evaluate": {
        "evaluate_with_gin": Override("stages.evaluate:evaluate_with_gin", STAGE),
        "evaluate": Override("stages.evaluate:evaluate", STAGE),
    },
    "evaluation.metrics.utils": {
        "generate_batch_factor_code": _metric("generate_batch_factor_code", "fault: takes NaN"),
        "obtain_representation": _metric("obtain_representation", "fault: takes NaN"),
        "discrete_mutual_info": Override("metrics.information:mutual_information", FASTER),
        "_histogram_discretize": _metric("histogram_discretize"),
        "logistic_regression_cv": _metric(
            "logistic_regression_cv", "fault: crashes on few samples; one-versus-rest"
        ),
        "gradient_boosting_classifier": _metric("gradient_boosting_classifier"),
    },
    "evaluation.metrics.beta_vae": {
        "compute_beta_vae_sklearn": _metric(
            "compute_beta_vae_sklearn", "keeps the classifier of the published scores"
        ),
    },
    "evaluation.metrics.factor_vae": {"compute_factor_vae": _metric("compute_factor_vae", DEAD)},
    "evaluation.metrics.mig": {"_compute_mig": _metric("compute_mig")},
    "evaluation.metrics.sap_score": {
        "_compute_sap": _metric("compute_sap"),
        "compute_score_matrix": _metric("compute_score_matrix"),
    },
    "evaluation.metrics.dci": {
        "_compute_dci": _metric("compute_dci"),
        "compute_importance_gbt": _metric("compute_importance_gbt"),
    },
    "evaluation.metrics.modularity_explicitness": {
        "compute_modularity_explicitness": _metric("compute_modularity_explicitness", DEAD),
    },
    "evaluation.metrics.irs": {
        "compute_irs": _metric("compute_irs", "fault: miscounts active codes")
    },
    "evaluation.metrics.unsupervised_metrics": {
        "unsupervised_metrics": _metric("unsupervised_metrics", DEAD)
    },
    "visualize.visualize_model": {"visualize": Override("stages.visualize:visualize_model", STAGE)},
    "visualize.visualize_dataset": {
        "visualize_dataset": Override("stages.visualize:visualize_dataset", "assumes a full grid"),
    },
    "evaluation.abstract_reasoning.reason": {
        "reason_with_gin": Override("stages.reason:reason_with_gin", STAGE),
        "reason": Override("stages.reason:reason", f"fault: stepN is one iteration late; {STAGE}"),
    },
    "evaluation.abstract_reasoning.pgm_data": {
        "get_pgm_dataset": Override("host.reasoning:get_pgm_dataset", "takes only three data sets"),
        "PGMDataset.sample": Override(
            "host.reasoning:sample_instance", "fault: hard is easy; answers repeat"
        ),
        "Quantizer._sample_factor": Override(
            "host.reasoning:sample_quantized_factor", "fault: raises"
        ),
        "question_mark": Override(
            "host.reasoning:question_mark", "fault: its picture is not shipped"
        ),
    },
    "utils.aggregate_results": {
        "_get": Override(
            "compat.relics:load_results", "forks TensorFlow; takes a pattern without matches"
        ),
    },
}

_stock: dict[str, Any] = {}


def stock(name: str) -> Any:
    """dlib's own version of something replaced, such as 'evaluation.metrics.mig:_compute_mig'."""
    pkgutil.resolve_name(f"disentanglement_lib.{name}")
    return _stock[name]


def apply(module: ModuleType) -> None:
    short = module.__name__.partition(".")[2]
    for path, override in OVERRIDES.get(short, {}).items():
        holder_name, _, name = path.rpartition(".")
        holder = getattr(module, holder_name) if holder_name else module
        original = _stock[f"{short}:{path}"] = getattr(holder, name)
        target = f"disent_cl.{override.ours}"
        entry = (
            gin.config._inverse_lookup(original, allow_decorators=True)
            if callable(original)
            else None
        )
        if entry:
            with gin.config.interactive_mode():  # Takes over the gin name.
                register = gin.configurable(
                    entry.name, entry.module, entry.allowlist, entry.denylist
                )
                ours = register(pkgutil.resolve_name(target))
        else:
            ours = pkgutil.resolve_name(target) if override.eager else _on_first_call(target)
        setattr(holder, name, ours)


def _on_first_call(target: str) -> Callable[..., Any]:
    return lambda *args, **kwargs: pkgutil.resolve_name(target)(*args, **kwargs)

"""Everything of dlib's that we replace, each with its reason."""

import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any, NamedTuple

import gin

STAGE = "stage entry point: checks first, resumes, and publishes only whole output"
STORE = "reads the memory-mapped store"
FASTER = "faster equal"


class Override(NamedTuple):
    ours: str  # "module:name" under disent_cl.
    reason: str
    eager: bool = False  # Classes and tables cannot wait for their first call.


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
            "host.hub:convolute_and_save", "Hub has no trainable modules"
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
        "Shapes3D": Override("data.published:Shapes3D", "fault: unpublished file; " + STORE, True),
    },
    "data.ground_truth.cars3d": {
        "Cars3D": Override(
            "data.published:Cars3D", "fault: unsorted, black if missing; " + STORE, True
        ),
    },
    "data.ground_truth.norb": {"SmallNORB": Override("data.published:SmallNORB", STORE, True)},
    "data.ground_truth.mpi3d": {"MPI3D": Override("data.published:MPI3D", STORE, True)},
    # MORE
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

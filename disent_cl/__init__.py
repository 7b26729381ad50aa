"""Self-supervised methods, fast metrics and abstract reasoning for disentanglement_lib."""

import importlib
import os
import platform
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from disent_cl.data.catalog import load_dataset
    from disent_cl.stages.loading import load
    from disent_cl.stages.metric_configurables import metric
    from disent_cl.stages.score import score

__all__ = ["load", "load_dataset", "metric", "score"]

# TensorFlow turns oneDNN on by itself only on some CPUs, and training takes twice as long without.
if platform.machine().lower() in ("x86_64", "amd64"):
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")

_HOMES = {
    "load": "stages.loading",
    "load_dataset": "data.catalog",
    "metric": "stages.metric_configurables",
    "score": "stages.score",
}


def __getattr__(name: str) -> Any:
    """Imports the public functions on first use, which keeps `import disent_cl` instant."""
    if name not in _HOMES:
        raise AttributeError(f"module 'disent_cl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"disent_cl.{_HOMES[name]}"), name)

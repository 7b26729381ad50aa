"""The kinds of stage."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType


@dataclass(frozen=True)
class Kind:
    name: str  # In records and in dlib's results.
    gin_name: str
    chooser: str  # The setting that says what the stage computes.
    dlib_module: str  # Its gin-configurable function has the module's last name, as has ours.
    source: str | None  # The kind whose folder it reads.

    @property
    def module(self) -> ModuleType:
        """Ours, which has `check` and `revision` of the stage's gin settings."""
        return importlib.import_module(f"disent_cl.stages.{self.dlib_module.rpartition('.')[2]}")

    @property
    def function(self) -> Callable[..., None]:
        module = importlib.import_module(f"disentanglement_lib.{self.dlib_module}")
        return getattr(module, self.dlib_module.rpartition(".")[2])


TRAIN = Kind("train", "model", "model.model", "methods.unsupervised.train", None)
POSTPROCESS = Kind(
    "postprocess",
    "postprocess",
    "postprocess.postprocess_fn",
    "postprocessing.postprocess",
    "train",
)
EVALUATE = Kind(
    "evaluation", "evaluation", "evaluation.evaluation_fn", "evaluation.evaluate", "postprocess"
)
REASON = Kind(
    "abstract_reasoning",
    "abstract_reasoning",
    "abstract_reasoning.model",
    "evaluation.abstract_reasoning.reason",
    "postprocess",
)
KINDS = {kind.name: kind for kind in (TRAIN, POSTPROCESS, EVALUATE, REASON)}
# These write a folder as a stage does, but no run has them as a step.
PICTURES, UDR = "visualize", "udr"

"""The settings that a stage can reach in the config that is bound now."""

import functools
import inspect
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import gin

from disent_cl.stages import gin_names, own_code, values

# Besides following references, code calls some configurables by name. Finished work records which
# it called. This table foresees them, so that a sweep knows which of its runs are the same.
CALLED_BY_NAME = {
    "GaussianEncoderModel": (
        *("encoder", "decoder", "reconstruction_loss", "vae_optimizer", "export_as_tf_hub"),
        *("discriminator", "discriminator_optimizer"),
    ),
    "backbone_encoder": ("backbone",),
    "evaluation": ("discretizer", "predictor", "prune_dims", "bootstrap", "boosting"),
    "reduced_downstream_task": ("downstream_task",),
    "abstract_reasoning": ("pgm", "activation", "kernel_initializer"),
}
NOT_CONFIGURABLES = ("macro", "constant", "run", "sweep")


@dataclass
class Reach:
    """Configurables are named 'scope/name', and settings 'scope/name.parameter'."""

    foresee: bool
    configurables: set[str] = field(default_factory=set)
    settings: dict[str, str | None] = field(default_factory=dict)  # With the defaults.
    chosen: set[str] = field(default_factory=set)  # Those that are not at their default.
    code: dict[str, own_code.Source] = field(default_factory=dict)

    def add_named(self, names: Iterable[str]) -> None:
        for name in sorted(names):
            for entry in _entries(gin_names.bare(name)):
                self._add(name.rpartition("/")[0], entry)

    def add_mentioned_in(self, code: dict[str, own_code.Source]) -> None:
        """Users' configurables that their own code may call."""
        words = {word for source in code.values() for word in source.words}
        for scope, selector in sorted(gin.config._CONFIG) if code else ():
            entry = gin.config._REGISTRY[selector]
            if _module(entry) in code and words & {entry.name, entry.wrapped.__name__}:
                self._add(scope, entry)

    def _add(self, scope: str, entry: gin.config.Configurable) -> None:
        name = f"{scope}/{entry.name}" if scope else entry.name
        if name in self.configurables:
            return
        self.configurables.add(name)
        defaults = _defaults(entry.wrapped, (*(entry.allowlist or ()),), (*(entry.denylist or ()),))
        bound = gin.config._get_bindings(entry.selector, scope.split("/") if scope else [])
        for parameter, text in (defaults | {k: values.spell(v) for k, v in bound.items()}).items():
            self.settings[f"{name}.{parameter}"] = text
            if text != defaults.get(parameter):
                self.chosen.add(f"{name}.{parameter}")
        for reference in values.references(bound):
            self._add("/".join(reference.scopes) or scope, reference.configurable)
            code = own_code.sources([_module(reference.configurable)])
            self.code |= code
            if self.foresee:
                self.add_mentioned_in(code)
        if self.foresee:
            self._add_called_by(entry)

    def _add_called_by(self, entry: gin.config.Configurable) -> None:
        bases = inspect.getmro(entry.wrapped) if inspect.isclass(entry.wrapped) else ()
        callers = [entry.name, *(base.__name__ for base in bases)]
        called = {name for caller in callers for name in CALLED_BY_NAME.get(caller, ())}
        for scope, selector in sorted(gin.config._CONFIG) if called else ():
            if gin_names.bare(selector) in called:
                self._add(scope, gin.config._REGISTRY[selector])
        for name in sorted(called - gin_names.MODULE_OF.keys()):
            self.add_named([name])


def called_so_far() -> list[str]:
    return [
        f"{scope}/{name}" if scope else name
        for scope, selector in list(gin.config._OPERATIVE_CONFIG)
        if (name := gin_names.bare(selector)) not in NOT_CONFIGURABLES
    ]


def _entries(name: str) -> list[gin.config.Configurable]:
    """Of configurables that share a name, one with bindings comes first."""
    bound = {selector for _, selector in gin.config._CONFIG}
    selectors = sorted(gin.config._REGISTRY.matching_selectors(name))
    return [gin.config._REGISTRY[s] for s in sorted(selectors, key=lambda s: s not in bound)]


def _module(entry: gin.config.Configurable) -> str:
    return getattr(entry.wrapped, "__module__", None) or ""


@functools.cache
def _defaults(function: Any, allowed: tuple[str, ...], denied: tuple[str, ...]) -> dict[str, Any]:
    if inspect.isclass(function):
        function = gin.config._find_class_construction_fn(function)
    parameters = inspect.signature(function).parameters.values()
    spelled = {parameter.name: values.spell(parameter.default) for parameter in parameters}
    return {
        name: text
        for name, text in spelled.items()
        if text is not None and name not in denied and (name in allowed or not allowed)
    }

"""Loads dlib's unmodified modules with views for their imports, then applies the overrides."""

import builtins
import contextlib
import functools
import importlib.abc
import importlib.util
import logging
import os
import pkgutil
import sys
import warnings
from collections.abc import Mapping
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

import gin

from disent_cl import console
from disent_cl.compat import gin_support, old_names, patching, views
from disent_cl.errors import UserError

UNSHIPPED = ("methods.semi_supervised", "validation")


def find_gin_tf(path: Any) -> ModuleSpec | None:
    """Its real __init__ crashes on current TensorFlow; the modules beside that work."""
    spec = PathFinder.find_spec("gin.tf", path)
    if spec is None:
        return None
    gin_support.accept_old_keywords()
    empty = ModuleSpec("gin.tf", None, is_package=True)
    empty.submodule_search_locations = spec.submodule_search_locations
    return empty


def find_dlib(
    name: str, path: Any, overrides: patching.Table, supplied: Mapping[str, Mapping[str, str]]
) -> ModuleSpec | None:
    _activate()
    spec, short = PathFinder.find_spec(name, path), name.partition(".")[2]
    if spec is None and short in supplied:
        return ModuleSpec(name, _SuppliedLoader(supplied[short]), is_package=True)
    if spec is None and short in UNSHIPPED:
        raise UserError(
            f"This needs {name}, which the disentanglement-lib 1.5 wheel does not contain. "
            "Semi-supervised training is not available; use dlib's Git repository."
        )
    if spec and isinstance(spec.loader, SourceFileLoader):
        spec.loader = _DlibLoader(name, spec.loader.path, overrides)
    return spec


class _SuppliedLoader(importlib.abc.Loader):
    def __init__(self, names: Mapping[str, str]) -> None:
        self.names = names

    def exec_module(self, module: ModuleType) -> None:
        with gin.unlock_config():
            for name, ours in self.names.items():
                setattr(module, name, pkgutil.resolve_name(f"disent_cl.{ours}"))


class _DlibLoader(SourceFileLoader):
    def __init__(self, name: str, path: str, overrides: patching.Table) -> None:
        super().__init__(name, path)
        self.overrides = overrides

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": views.dlib_import}
        with gin.unlock_config():
            super().exec_module(module)
            patching.apply(module, self.overrides)


@functools.cache
def _activate() -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    warnings.filterwarnings("ignore", r"`(tf\.layers\.|Model\.state_updates|layer\.updates)")
    gin_support.accept_old_keywords()
    gin_support.find_installed_configs()
    if sys.modules.get("tensorflow"):
        _adapt_tensorflow()
    sys.meta_path.insert(0, _TensorFlowFinder())


def _adapt_tensorflow() -> None:
    logging.getLogger("tensorflow").setLevel(logging.ERROR)
    views.extend_real_tensorflow()
    old_names.explain_in_tensorflow(sys.modules["tensorflow"])
    sys.meta_path.append(_OldModuleFinder())


class _TensorFlowFinder:
    """Adapts TensorFlow and Hub once a script imports them, and serves `tensorflow.contrib`."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == old_names.CONTRIB:
            return importlib.util.spec_from_loader(name, _ViewLoader(name, ""), is_package=True)
        loader = {"tensorflow": _TensorFlowLoader, "tensorflow_hub": _HubLoader}.get(name)
        spec = PathFinder.find_spec(name, path) if loader else None
        if loader and spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = loader(name, spec.loader.path)
        return spec


class _OldModuleFinder:
    """Comes last, so it is asked only for what does not exist."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name.startswith("tensorflow.") and (advice := old_names.remedy(name)):
            raise ModuleNotFoundError(advice)  # With a `name`, a from-import would drop the advice.


class _TensorFlowLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with console.muted_native_logs():
            super().exec_module(module)
        _adapt_tensorflow()


class _HubLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        with contextlib.suppress(ImportError):  # Hub 0.16 needs pkg_resources, which may be gone.
            super().exec_module(module)
        for name in ("Module", "add_signature", "create_module_spec", "eval_function_for_module"):
            setattr(module, name, getattr(views.view("tensorflow_hub"), name))


class _ViewLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        vars(module)["tpu"] = views.view(old_names.CONTRIB).tpu
        old_names.explain_in(module, old_names.CONTRIB)

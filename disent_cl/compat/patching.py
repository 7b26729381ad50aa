"""Replaces names in a module of dlib's, and keeps the originals."""

import pkgutil
from collections.abc import Callable, Mapping
from types import ModuleType
from typing import Any, NamedTuple

import gin


class Override(NamedTuple):
    ours: str  # "module:name" under disent_cl.
    reason: str
    eager: bool = False  # Classes and tables cannot wait for their first call.


Table = Mapping[str, Mapping[str, Override]]  # By module under disentanglement_lib, then by name.

_stock: dict[str, Any] = {}


def stock(name: str) -> Any:
    """dlib's own version of something replaced, such as 'evaluation.metrics.mig:_compute_mig'."""
    pkgutil.resolve_name(f"disentanglement_lib.{name}")
    return _stock[name]


def apply(module: ModuleType, table: Table) -> None:
    short = module.__name__.partition(".")[2]
    for path, override in table.get(short, {}).items():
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

"""Where an import of dlib enters: hands the overrides to the loader, and mends dlib's commands."""

from importlib.machinery import ModuleSpec
from typing import Any

from disent_cl.compat import loader
from disent_cl.host import commands
from disent_cl.host.overrides import OVERRIDES, SUPPLIED


def find_spec(name: str, path: Any) -> ModuleSpec | None:
    if name == "gin.tf":
        return loader.find_gin_tf(path)
    commands.prepare_dlib_command()
    return loader.find_dlib(name, path, OVERRIDES, SUPPLIED)

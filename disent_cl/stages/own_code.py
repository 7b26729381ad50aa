"""The source of users' own modules, which is part of what a folder was made from."""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import gin

# What we, dlib and the frameworks compute is told by a stage's revision instead.
NEVER_OWN = {"disent_cl", "disentanglement_lib", "gin", "tensorflow", "keras", "tf_keras", "jax"}
INSTALLED = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())


class Source(NamedTuple):
    digest: str  # Comments and layout do not count.
    imports: frozenset[str]
    words: frozenset[str]  # The names and the strings in it.


def sources(modules: Iterable[str]) -> dict[str, Source]:
    """Those of the modules that are a user's own, and all such that they import."""
    found: dict[str, Source] = {}
    waiting, seen = list(modules), set()
    while waiting:
        name = waiting.pop()
        if name not in seen and (path := _own_file(name)):
            # A module that was edited after its import still runs as it was, until it is reloaded.
            loaded = id(sys.modules[name].__spec__) if name in sys.modules else None
            found[name] = _read(path, name, loaded)
            waiting += found[name].imports
        seen.add(name)
    return found


def _own_file(name: str) -> Path | None:
    """A package is one's own if a gin file imports it, or if it is not among the installed ones."""
    package, *inner = name.split(".")
    if not package or package in NEVER_OWN or package in sys.stdlib_module_names:
        return None
    if package in sys.modules:
        module = vars(sys.modules[package])
        file, folders = module.get("__file__"), list(module.get("__path__", ()))
    elif spec := importlib.util.find_spec(package):
        file, folders = spec.origin, list(spec.submodule_search_locations or ())
    else:
        return None
    named = {statement.module.partition(".")[0] for statement in gin.config._IMPORTS}
    if package not in named and str(file or next(iter(folders), "")).startswith(INSTALLED):
        return None
    for part in inner:  # Without importing anything.
        spec = importlib.machinery.PathFinder.find_spec(part, folders)
        if spec is None:
            return None
        file, folders = spec.origin, list(spec.submodule_search_locations or ())
    return Path(file) if file and file.endswith(".py") and Path(file).is_file() else None


@functools.cache
def _read(path: Path, name: str, loaded: int | None) -> Source:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError:  # Python will say so, if the module is ever imported.
        return Source("", frozenset(), frozenset())
    package = name if path.name == "__init__.py" else name.rpartition(".")[0]
    imports, words = {package}, set()
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                imports |= {alias.name for alias in names}
            case ast.ImportFrom(module, names, level):
                parents = package.split(".")[: package.count(".") + 2 - level] if level else []
                base = ".".join([*parents, *([module] if module else [])])
                imports |= {base, *(f"{base}.{alias.name}" for alias in names)}
                words |= {alias.name for alias in names}
            case ast.Name(word) | ast.Attribute(attr=word) | ast.Constant(str(word)):
                words.add(word)
    digest = hashlib.sha256(ast.unparse(tree).encode()).hexdigest()[:12]
    return Source(digest, frozenset(imports), frozenset(words))

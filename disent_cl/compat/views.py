"""What dlib sees when it imports a library: the real one, with what it has lost put back.

Views are lazy, so a command imports TensorFlow or scikit-learn only when it needs them, and they
are private to dlib, so nobody else's NumPy or TensorFlow changes.
"""

import builtins
import functools
import gc
import importlib
import pkgutil
import sys
from types import ModuleType
from typing import Any

V1 = "tensorflow.compat.v1"
ESTIMATOR = "disent_cl.compat.estimator"
REASONING = "disentanglement_lib.evaluation.abstract_reasoning"
RELICS = "disent_cl.compat.relics"
FILE_FUNCTIONS = ("GFile", "IsDirectory", "ListDirectory", "MakeDirs")

# The name that dlib uses -> what it gets.
REPLACED = {
    f"{V1}.estimator": ESTIMATOR,
    **{f"{V1}.gfile.{name}": f"disent_cl.compat.files:{name}" for name in FILE_FUNCTIONS},
    f"{V1}.keras": "tf_keras.api._v1.keras",
    f"{V1}.layers": "tf_keras.api._v1.keras.__internal__.legacy.layers",
    "tensorflow.contrib.tpu": ESTIMATOR,
    "tensorflow_hub": "disent_cl.compat.hub",
    "tensorflow_probability.distributions.Bernoulli": f"{RELICS}:Bernoulli",
    "numpy.float_": "numpy:float64",
    "imageio.mimwrite": f"{RELICS}:write_animation",
    "distutils.dir_util.copy_tree": f"{RELICS}:copy_tree",
    "pkg_resources": RELICS,
    "simplejson": "json",  # It has come to refuse NaN, which a metric may give.
}
LAZY = {"sklearn", "scipy", "pandas", "seaborn", "matplotlib", "PIL"}
VIEWED = LAZY | {name.partition(".")[0] for name in REPLACED}

_only_stages = False


def start_quickly() -> None:
    """For a process that runs our stages and no script of a user's, before it imports dlib.

    dlib's gin names that need TensorFlow are then registered only when a config has one.
    """
    global _only_stages
    _only_stages = True
    gc.set_threshold(100_000)  # Importing and tracing make millions of objects, and little garbage.


class View(ModuleType):
    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("__") and attribute != "__version__":
            raise AttributeError(attribute)
        name = f"{self.__name__}.{attribute}"
        if any(replaced.startswith(name + ".") for replaced in REPLACED):
            value = view(name)
        elif name in REPLACED:
            value = pkgutil.resolve_name(REPLACED[name])
        else:
            real = pkgutil.resolve_name(REPLACED.get(self.__name__, self.__name__))
            value = (
                getattr(real, attribute)
                if hasattr(real, attribute)
                else _submodule(real, attribute)
            )
        setattr(self, attribute, value)
        return value


def _submodule(package: ModuleType, name: str) -> ModuleType:
    try:
        return importlib.import_module(f"{package.__name__}.{name}")
    except ModuleNotFoundError as error:
        raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}") from error


@functools.cache
def view(name: str) -> Any:
    result = View(name)
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(view(parent), child, result)
    return result


def dlib_import(
    name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> Any:
    """dlib's `__import__`."""
    root = name.partition(".")[0]
    # These two are imported only for their gin names, and would import TensorFlow.
    if name == "gin.tf.external_configurables" and _only_stages:
        name = "gin.tf"
    if name == REASONING and fromlist == ("models",) and _only_stages:
        view(f"{name}.models")
        return view(name)
    if level or root not in VIEWED:
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = view(name)
    if name != "pkg_resources":  # From the others, dlib imports only modules.
        for child in fromlist or ():
            view(f"{name}.{child}")
    return module if fromlist else view(root)


def serve_script() -> None:
    """Hands one of dlib's scripts a view for its own import of TensorFlow, made before --help."""
    real, script = builtins.__import__, vars(sys.modules["__main__"])

    def once(name: str, globals: Any = None, *arguments: Any, **options: Any) -> Any:
        if globals is not script or name not in (V1, "tensorflow"):
            return real(name, globals, *arguments, **options)
        builtins.__import__ = real
        return dlib_import(V1, globals, *arguments, **options)

    builtins.__import__ = once


def extend_real_tensorflow() -> None:
    """Users' dlib-style scripts import the real `tensorflow.compat.v1`, which lost these."""
    for module in {importlib.import_module(V1), sys.modules["tensorflow"].compat.v1}:
        for name in ("estimator", "keras", "layers"):
            setattr(module, name, view(f"{V1}.{name}"))

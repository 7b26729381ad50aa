"""What the hardware can do, and how each back end compiles for it."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import keras

from disent_cl.engine.lazy import Tensor as Tensor

_fusing: ContextVar[bool] = ContextVar("fusing", default=False)


@functools.cache
def gpu_bytes() -> int:
    """The first GPU's memory, or 0 without one."""
    if keras.backend.backend() == "jax":
        import jax

        device = jax.devices()[0]
        return 0 if device.platform == "cpu" else int(device.memory_stats()["bytes_limit"])
    from tensorflow.python.client import device_lib

    devices = device_lib.list_local_devices()
    return next((d.memory_limit for d in devices if d.device_type == "GPU"), 0)


def has_bfloat16() -> bool:
    if keras.backend.backend() == "jax":
        import jax

        # XLA widens bfloat16 on the CPU, so JAX gains only on a GPU.
        return gpu_bytes() > 0 and float(getattr(jax.devices()[0], "compute_capability", 8)) >= 8
    import tensorflow as tf

    if gpu_bytes():
        details = tf.config.experimental.get_device_details(
            tf.config.list_physical_devices("GPU")[0]
        )
        return bool(details.get("compute_capability", (0, 0)) >= (8, 0))
    cpu = Path("/proc/cpuinfo")
    return cpu.exists() and bool(re.search(r"\b(avx512|amx)_bf16\b", cpu.read_text()))


def resolve_precision(precision: str) -> str:
    if precision != "auto":
        return precision
    return "bfloat16" if has_bfloat16() else "float32"


def policy(precision: str) -> str:
    """Keras's name for computing in `precision` with float32 weights."""
    return "mixed_bfloat16" if precision == "bfloat16" else "float32"


@contextlib.contextmanager
def fusing(enabled: bool) -> Iterator[None]:
    """Turns `fused` on while TensorFlow traces a graph that will run op by op."""
    token = _fusing.set(enabled)
    try:
        yield
    finally:
        _fusing.reset(token)


def is_fusing() -> bool:
    return _fusing.get()


def fused(function: Callable[..., Any]) -> Callable[..., Any]:
    """Marks element-wise work that XLA should merge into few passes over memory.

    On a CPU, XLA is slow at convolutions and TensorFlow's own kernels are slow at chains of
    element-wise ops, so the step runs op by op with only these islands compiled.
    """

    @functools.cache
    def compiled() -> Callable[..., Any]:
        import tensorflow as tf

        return tf.function(function, jit_compile=True, autograph=False)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return (compiled() if is_fusing() else function)(*arguments)

    return call


def input_gradient(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """The gradient of `function`'s sum. A loss that uses it can be differentiated again."""
    if keras.backend.backend() == "jax":
        import jax

        return jax.grad(lambda x: function(x).sum())(x)
    import tensorflow as tf

    with fusing(False), tf.GradientTape() as tape:
        tape.watch(x)
        outputs = function(x)
    return tape.gradient(outputs, x)

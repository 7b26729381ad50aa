"""For code that must be read without a framework, so that a config's mistakes are told at once."""

from typing import Any

Tensor = Any


class _Ops:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # Tools that inspect a module look for these.
            raise AttributeError(name)
        import keras

        return getattr(keras.ops, name)


ops: Any = _Ops()  # `keras.ops`, imported on first use.

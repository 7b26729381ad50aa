"""Imported by disent_cl.pth in every process, so it needs only `sys` and waits for dlib."""

import sys


class Finder:
    """Hands imports of dlib and of `gin.tf` to the host layer, and ignores all others."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        if name != "gin.tf" and name.partition(".")[0] != "disentanglement_lib":
            return None
        from disent_cl.host import hook

        return hook.find_spec(name, path)


sys.meta_path.insert(0, Finder)  # type: ignore[arg-type]

"""What pyproject.toml cannot say: where the configs and the start-up hook are installed."""

import os

from setuptools import find_namespace_packages, find_packages, setup
from setuptools.command.build_py import build_py

HOOK = "disent_cl.pth"


class BuildWithHook(build_py):
    """Puts the .pth file at the top of site-packages, where Python reads it at start-up."""

    def run(self) -> None:
        super().run()
        if self.editable_mode:
            target = self.get_finalized_command("install").install_lib
        else:
            target = self.build_lib
        self.mkpath(target)
        self.copy_file(HOOK, os.path.join(target, HOOK), preserve_mode=False)


configs = ["", *(f".{folder}" for folder in find_namespace_packages("gin_configs"))]
setup(
    cmdclass={"build_py": BuildWithHook},
    packages=[
        *find_packages(include=["disent_cl", "disent_cl.*"]),
        *(f"disent_cl_configs{folder}" for folder in configs),
    ],
    package_dir={"disent_cl": "disent_cl", "disent_cl_configs": "gin_configs"},
)

"""Adds the native libraries, which build.py makes, to the package that pyproject.toml describes."""

import runpy
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).resolve().parent


class NativeDistribution(Distribution):
    def has_ext_modules(self) -> bool:
        return True


class BuildLibraries(build_ext):
    def run(self) -> None:
        sys.path.insert(0, str(ROOT))
        base = ROOT if self.editable_mode or self.inplace else Path(self.build_lib).resolve()
        runpy.run_path(str(ROOT / "build.py"))["build"](base / "pyanalysis" / "_native")


class PlatformWheel(bdist_wheel):
    def get_tag(self) -> tuple[str, str, str]:
        """The libraries use no symbol of Python's, so one wheel serves every version of it."""
        return "py3", "none", super().get_tag()[2]


setup(distclass=NativeDistribution, cmdclass={"build_ext": BuildLibraries, "bdist_wheel": PlatformWheel})

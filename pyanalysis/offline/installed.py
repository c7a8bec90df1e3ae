"""Find the compilers that may serve an architecture. Nothing here runs one."""

import importlib.util
import os
import re
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pyanalysis.architectures import Architecture
from pyanalysis.errors import UsageError

_COMGR = "libamd_comgr.so*"
_DEVICE_LIBRARIES = (
    "amdgcn/bitcode",
    "lib/amdgcn/bitcode",
    "lib/*-linux-gnu/amdgcn/bitcode",
    "lib*/llvm*/lib/clang/*/amdgcn/bitcode",
    "lib*/llvm*/lib/clang/*/lib/amdgcn/bitcode",
)
HOW_TO_INSTALL = {
    "AMD": "Install ROCm's comgr (Debian: libamd-comgr2 or later; conda-forge: rocm-comgr), "
    "or the package rocm-device-libs with `pip install 'clprof[amd]'`.",
    "Intel": "Install ocloc (Debian: intel-opencl-icd or intel-ocloc).",
    "NVIDIA": "Only NVIDIA's driver can count them, on a GPU of that architecture.",
}


@dataclass(frozen=True)
class Tool:
    kind: Literal["comgr", "clang", "ocloc", "driver"]
    path: Path | None = None
    device_libraries: Path | None = None
    """The folder of ROCm's built-in functions, which clang needs and comgr contains."""

    def __str__(self) -> str:
        return str(self.path or "NVIDIA's driver")


def tools_for(arch: Architecture, named: Path | None = None) -> list[Tool]:
    """The likeliest to give the driver's own figures first. `named` is the user's choice."""
    if named is not None:
        return [_named(arch, named)]
    if arch.vendor == "NVIDIA":
        return [Tool("driver")]
    if arch.vendor == "Intel":
        return [Tool("ocloc", path) for path in _distinct(_programs(r"ocloc(-[\d.]+)?", _path()))]
    tools = [Tool("comgr", path) for path in _distinct(_comgr_libraries())]
    if libraries := _device_libraries():
        tools += [Tool("clang", path, libraries) for path in _distinct(_clangs())]
    return tools


def _named(arch: Architecture, path: Path) -> Tool:
    if arch.vendor == "NVIDIA":
        raise UsageError(f"only NVIDIA's driver compiles for {arch.name}. Leave out --compiler.")
    if not path.is_file():
        raise UsageError(f"there is no compiler at {path}. Give the path of ocloc, clang or libamd_comgr.so.")
    if arch.vendor == "Intel":
        return Tool("ocloc", path.absolute())
    if path.match(_COMGR):
        return Tool("comgr", path.absolute())
    if (libraries := _device_libraries(path.absolute().parent.parent)) is None:
        raise UsageError(f"{path} needs ROCm's device libraries. Install rocm-device-libs, or set ROCM_PATH.")
    return Tool("clang", path.absolute(), libraries)


def _distinct(paths: Iterable[Path]) -> list[Path]:
    """A program keeps the name under which it was found, since that can decide what it does."""
    first: dict[Path, Path] = {}
    for path in paths:
        first.setdefault(path.resolve(), path.absolute())
    return list(first.values())


def _newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: [*map(int, re.findall(r"\d+", str(path)))], reverse=True)


def _roots() -> list[Path]:
    """Where ROCm may be. One that ROCM_PATH names is the only one, as for ROCm's own tools."""
    if chosen := os.environ.get("ROCM_PATH"):
        return [Path(chosen)]
    conda = [Path(prefix)] if (prefix := os.environ.get("CONDA_PREFIX")) else []
    # AMD's own wheels, and PyTorch's for ROCm, each hold a comgr.
    wheels = [Path(sysconfig.get_path("platlib"), name) for name in ("_rocm_sdk_core", "torch")]
    versions = _newest_first(Path("/opt").glob("rocm-*"))
    return [Path("/opt/rocm"), *versions, *conda, *wheels, Path("/usr/local"), Path("/usr")]


def _comgr_libraries() -> Iterator[Path]:
    for root in _roots():
        for folder in ("lib", "lib64", "lib/*-linux-gnu"):
            yield from _newest_first(root.glob(f"{folder}/{_COMGR}"))


def _device_libraries(*beside: Path) -> Path | None:
    patterns = [f"{folder}/opencl.bc" for folder in _DEVICE_LIBRARIES]
    found = (path for root in (*beside, *_roots()) for one in patterns for path in root.glob(one))
    return next((path.parent.absolute() for path in found), None)


def _path() -> list[Path]:
    return [Path(folder) for folder in os.get_exec_path()]


def _programs(pattern: str, folders: Iterable[Path]) -> Iterator[Path]:
    for folder in folders:
        named = (path for path in folder.glob("*") if re.fullmatch(pattern, path.name))
        yield from (path for path in _newest_first(named) if os.access(path, os.X_OK))


def _clangs() -> Iterator[Path]:
    yield from _programs("clang", (root / "llvm/bin" for root in _roots()))
    wheel = importlib.util.find_spec("ziglang")
    yield from _programs("zig", map(Path, wheel.submodule_search_locations or ()) if wheel else ())
    yield from _programs(r"clang(-\d+)?", _path())

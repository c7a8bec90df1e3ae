"""The one reason why a recording holds no command. Each rule needs evidence; the first that has it wins."""

import contextlib
import mmap
import os
import re
import stat
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyanalysis.errors import TraceError
from pyanalysis.record import environment, loaders, probe, program, watch
from pyanalysis.record.child import describe_end
from pyanalysis.text import count
from pyanalysis.trace.storage.runs import Cause

_DYNAMIC_LINKER_FAILED = 127
_LOADER = re.compile(r"libOpenCL[^/]*\.so[^/]*$")
_INSTALL_DRIVER = "Install your device's OpenCL driver, or PoCL for the CPU; `clprof doctor` checks it."
_CHECK_ACCESS = (
    "Check that you can read and write the GPU's files: /dev/dri/renderD*, and /dev/kfd for ROCm or "
    "/dev/nvidia* for NVIDIA."
)
_CHECK_PLATFORMS = (
    "--pose adds no device, so check which platform and type it asked for; `clprof doctor` lists the devices."
)


@dataclass
class Evidence:
    """An application that has run and enqueued nothing. What is slow is looked up only if a rule asks."""

    trace: Path
    name: str
    path: Path
    returncode: int
    variables: Mapping[str, str]
    """The application's environment, without the layer."""
    injection: str
    seen: watch.Seen
    pose: str | None

    @cached_property
    def linked(self) -> dict[str, str | None]:
        """Where each shared library that the program needs is found, if it is."""
        if not program.word_bits(self.path):
            return {}
        try:
            listing = subprocess.run(
                ["ldd", self.path], env={**self.variables, "LC_ALL": "C"}, capture_output=True, timeout=30
            ).stdout
        except (OSError, subprocess.TimeoutExpired):
            return {}
        lines = re.findall(r"^\s*(\S+) => (?:not found|(.+) \(0x\w+\))$", os.fsdecode(listing), re.MULTILINE)
        return {name: found or None for name, found in lines}

    @cached_property
    def libraries(self) -> list[Path]:
        """The libraries that the program links, and those seen in it or its children while it ran."""
        paths = {Path(path).resolve() for path in (*self.seen.libraries, *self.linked.values()) if path}
        return sorted(path for path in paths if os.access(path, os.R_OK))

    @cached_property
    def loaders(self) -> list[loaders.Loader]:
        return [loaders.inspect(path) for path in self.libraries if _LOADER.match(path.name)]


def _contains(path: Path, text: bytes) -> bool:
    try:
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as content:
            return content.find(text) >= 0
    except (OSError, ValueError):
        return False


def find(evidence: Evidence) -> Cause | None:
    """Why the recording holds no command, or None if it does, or is too damaged to tell."""
    if watch.has_process(evidence.trace):
        return _never_enqueued(evidence)
    rules = (_unloadable, _unwritable, _restricted, _redirected, _bypassed)
    cause = next(filter(None, (rule(evidence) for rule in rules)), None)
    if not cause and evidence.returncode < 0:
        ending = describe_end(evidence.returncode)
        return Cause("crashed", f"{evidence.name} {ending} before its first OpenCL call.")
    return cause or _no_platform(evidence) or _no_call(evidence)


def _no_call(evidence: Evidence) -> Cause:
    ending = f" and {describe_end(evidence.returncode)}" if evidence.returncode else ""
    return Cause("no-opencl-call", f"{evidence.name} made no OpenCL call{ending}.")


def _unloadable(evidence: Evidence) -> Cause | None:
    """Whether the program's own file kept it from starting, or from loading the layer."""
    name = evidence.name
    linked = evidence.linked if evidence.returncode == _DYNAMIC_LINKER_FAILED else {}
    if missing := next((library for library, found in linked.items() if not found), None):
        way_out = "Install it, or add its folder to LD_LIBRARY_PATH."
        return Cause("missing-library", f"{name} did not start: {missing} was not found. {way_out}")
    if program.word_bits(evidence.path) == 32:
        way_out = "Use a 64-bit build."
        return Cause("32-bit", f"{name} is a 32-bit program, and clprof's layer is 64-bit. {way_out}")
    file = evidence.path.stat()
    changes_user = file.st_mode & stat.S_ISUID and file.st_uid != os.getuid()
    if changes_user or (file.st_mode & stat.S_ISGID and file.st_gid != os.getgid()):
        way_out = "Run clprof as its owner, or on a copy without that bit."
        return Cause("privileged", f"{name} is setuid or setgid, so it ignores clprof's variables. {way_out}")
    return None


def _unwritable(evidence: Evidence) -> Cause | None:
    trial = evidence.trace / f".trial-{os.getpid()}"
    try:
        trial.write_bytes(bytes(1 << 16))
    except OSError as error:
        return Cause(
            "unwritable",
            f"{evidence.trace} cannot be written ({error.strerror}). Name another folder with -o.",
        )
    finally:
        trial.unlink(missing_ok=True)
    return None


def _restricted(evidence: Evidence) -> Cause | None:
    """The layer made its process's folder, and then could not write there what the launcher can."""
    if not any(evidence.trace.glob("[0-9]*-[0-9]*/")):
        return None
    way_out = "Check its limit on the size of files (`ulimit -f`), or name another folder with -o."
    return Cause("unwritable", f"{evidence.trace} cannot be written by {evidence.name}. {way_out}")


def _redirected(evidence: Evidence) -> Cause | None:
    for other in map(Path, sorted(evidence.seen.outputs)):
        if other != evidence.trace.absolute() and watch.has_process(other):
            message = f"{evidence.name} ran a clprof of its own, which recorded the calls into {other}."
            return Cause("redirected", message)
    return None


def _bypassed(evidence: Evidence) -> Cause | None:
    """A loader opens drivers only at the first call, so a driver in the process is evidence of one."""
    stems = {Path(name).name.split(".so")[0] for name in loaders.drivers(evidence.variables)}
    drivers = [path for path in evidence.libraries if path.name.split(".so")[0] in stems]
    drivers += [loader.path for loader in evidence.loaders if not loader.is_loader]
    drivers += filter(_is_driver, evidence.libraries)
    driver = next((path for path in drivers if not environment.is_ours(path.name)), None)
    if not driver:
        return None
    has_loader = any(loader.is_loader for loader in evidence.loaders)
    # A loader whose drivers find no device has opened them too.
    if has_loader and (cause := _no_platform(evidence)):
        return cause
    if evidence.injection != "auto":
        message = f"was not reached by --inject {evidence.injection}. Leave that option out."
    elif has_loader:
        message = "reached its driver without clprof: its loader or a script dropped our variables. "
        message += "Try --inject preload, or `clprof register`."
    elif driver in (Path(path).resolve() for path in evidence.linked.values() if path):
        message = f"bypassed the OpenCL loader: it links {driver.name} directly. Use --inject preload."
    else:
        message = f"bypassed the OpenCL loader: it opens {driver.name} itself. Have it open libOpenCL.so.1."
    return Cause("bypassed-loader", f"{evidence.name} {message}")


def _is_driver(library: Path) -> bool:
    """Whether it defines OpenCL's functions itself, without being a loader."""
    if _LOADER.match(library.name) or not _contains(library, b"clGetPlatformIDs\0"):
        return False
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile
    from elftools.elf.sections import SymbolTableSection

    with contextlib.suppress(OSError, ELFError), library.open("rb") as file:
        for table in ELFFile(file).iter_sections():
            if isinstance(table, SymbolTableSection):
                symbols = table.get_symbol_by_name("clGetPlatformIDs") or []
                return any(symbol["st_shndx"] != "SHN_UNDEF" for symbol in symbols)
    return False


def _no_platform(evidence: Evidence) -> Cause | None:
    """With no platform, some loaders answer by themselves and never load the layer."""
    if evidence.loaders:
        loader = str(evidence.loaders[0].path)
    elif _contains(evidence.path, b"libOpenCL.so"):
        loader = loaders.LOADER_NAME
    else:
        return None
    if probe.platforms(loader, evidence.variables):
        return None
    names = [Path(name).name for name in loaders.drivers(evidence.variables) if not environment.is_ours(name)]
    way_out = f"No device was found by {', '.join(names)}. {_CHECK_ACCESS}" if names else _INSTALL_DRIVER
    return Cause("no-platform", f"{evidence.name} found no OpenCL platform. {way_out}")


def _never_enqueued(evidence: Evidence) -> Cause | None:
    from pyanalysis.record.logged import read

    if cause := _unwritable(evidence):
        return cause
    try:
        logged = read(evidence.trace)
    except TraceError:
        return None
    if logged.has_accepted_command:
        return None
    name, calls = evidence.name, count(logged.calls, "OpenCL call")
    if logged.was_paused:
        return Cause(
            "paused", f"{name} enqueued nothing outside its pauses. Have it resume clprof before its work."
        )
    if evidence.returncode < 0:
        return Cause(
            "crashed", f"{name} {describe_end(evidence.returncode)} after {calls}, before any command."
        )
    if not logged.has_objects and (cause := _no_platform(evidence)):
        return cause
    if not logged.calls:
        return _no_call(evidence)
    opening = "Its errors began with" if logged.has_later_errors else "Its last error was"
    failure = f" {opening} {logged.error}." if logged.error else ""
    if "CL_DEVICE_NOT_FOUND" in failure:
        unposed = f"{_CHECK_ACCESS} Without a GPU, --pose ARCH lets a CPU answer as one."
        failure += f" {_CHECK_PLATFORMS if evidence.pose else unposed}"
    return Cause("never-enqueued", f"{name} made {calls}, but never enqueued a command.{failure}")

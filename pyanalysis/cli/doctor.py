"""Check this machine: its loaders and devices, each injection method, replay, counters and compilers.

Everything is tried for real. The exit status is 1 if no device can be recorded, or if one that can
be recorded cannot be replayed.
"""

import argparse
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pyanalysis import native, progress
from pyanalysis.doctor import compilers, trials
from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, probe, registration
from pyanalysis.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def execute(_args: argparse.Namespace) -> int:
    variables = environment.without_layer(os.environ)
    _show(_installation())
    for path, under in trials.find_loaders(variables).items():
        with progress.step(f"Trying {path.name}"):
            lines = list(_loader_lines(path, under))
        _show(lines)
    devices, usable, unreplayable = trials.find_devices(variables), False, []
    for device in devices:
        with progress.step(f"Trying {device.name}"):
            problems = trials.try_device(device, variables)
        rows = [_row(step, f"no: {problem}" if problem else "works") for step, problem in problems.items()]
        title = f"Device {device.key} {device.name} ({device.platform})"
        _show([title, *rows, _row("counters", device.counters)])
        usable = usable or problems["recording"] is None
        if problems.get("replay"):
            unreplayable.append(device.name)
    with progress.step("Trying the GPUs' compilers"):
        rows = [_row(vendor, status) for vendor, status in compilers.statuses()]
    _show(["Compilers, for the registers of a GPU that is not here", *rows])
    if not devices:
        raise ClprofError(
            "there is no OpenCL device. Install your GPU's driver, or for the CPU the extra clprof[cpu]."
        )
    if not usable:
        raise ClprofError("no device could be recorded, for the reasons above.")
    if unreplayable:
        raise ClprofError(f"replay does not work on {' or '.join(unreplayable)}, for the reasons above.")
    print("Next: clprof demo")
    return 0


def _show(lines: Iterable[str]) -> None:
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines) + "\n")
    sys.stdout.flush()


def _row(label: str, text: str) -> str:
    return f"  {label:<11}{text}"


def _installation() -> Iterator[str]:
    yield f"Layer {native.library(native.LAYER)}"
    vendors = registration.default_folder(os.environ)
    library = registration.registered_library(vendors)
    if library is None:
        yield _row("registered", "no; only programs that cannot be launched by hand need that")
    elif registration.is_current(library):
        yield _row("registered", f"in {vendors}")
    else:
        yield _row("registered", f"in {vendors}, but from another build. Run `clprof register` again.")


def _loader_lines(loader: Path, variables: Mapping[str, str]) -> Iterator[str]:
    yield f"Loader {loader}"
    if not (platforms := probe.platforms(str(loader), variables)):
        yield _row("platforms", "none" if platforms == [] else "it crashed or hung when asked for them")
        return
    for platform in platforms:
        yield _row("platform", f"{platform.name}: {', '.join(platform.devices) or 'no device'}")
    outcomes = (
        f"{method} {'works' if trials.injection_works(method, loader, variables, platforms) else 'does not'}"
        for method in environment.INJECTION_METHODS
    )
    yield _row("injection", ", ".join(outcomes))

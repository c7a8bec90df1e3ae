"""Check this machine: its loaders and devices, each injection method, replay and counters.

Everything is tried for real. The exit status is 1 if no device can be recorded.
"""

import argparse
import os
import sys
from collections.abc import Iterator

from pyanalysis import native, progress
from pyanalysis.doctor import trials
from pyanalysis.errors import ClprofError
from pyanalysis.record import environment, registration
from pyanalysis.text import printable


def configure(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def execute(_args: argparse.Namespace) -> int:
    variables = environment.without_layer(os.environ)
    _show(_installation())
    for path, under in trials.find_loaders(variables).items():
        with progress.step(f"Trying {path.name}"):
            loader = trials.try_loader(path, under)
        _show(_loader_lines(loader))
    devices, usable = trials.find_devices(variables), False
    for device in devices:
        with progress.step(f"Trying {device.name}"):
            trial = trials.try_device(device, variables)
        _show(_device_lines(device, trial))
        usable = usable or trial.recording is None
    if not devices:
        raise ClprofError(
            "there is no OpenCL device. Install your GPU's driver, or for the CPU the extra clprof[cpu]."
        )
    if not usable:
        raise ClprofError("no device could be recorded, for the reasons above.")
    print("Next: clprof demo")
    return 0


def _show(lines: Iterator[str]) -> None:
    sys.stdout.write("".join(f"{printable(line)}\n" for line in lines) + "\n")
    sys.stdout.flush()


def _row(label: str, text: str) -> str:
    return f"  {label:<11}{text}"


def _installation() -> Iterator[str]:
    yield f"Layer {native.layer_library()}"
    vendors = registration.default_folder(os.environ)
    library = registration.registered_library(vendors)
    if library is None:
        yield _row("registered", "no; only programs that cannot be launched by hand need that")
    elif registration.is_current(library):
        yield _row("registered", f"in {vendors}")
    else:
        yield _row("registered", f"in {vendors}, but from another build. Run `clprof register` again.")


def _loader_lines(loader: trials.LoaderTrial) -> Iterator[str]:
    yield f"Loader {loader.path}"
    if not loader.platforms:
        yield _row(
            "platforms", "none" if loader.platforms == [] else "it crashed or hung when asked for them"
        )
        return
    for platform in loader.platforms:
        yield _row("platform", f"{platform.name}: {', '.join(platform.devices) or 'no device'}")
    yield _row(
        "injection",
        ", ".join(
            f"{method} {'works' if works else 'does not'}"
            for method, works in loader.injection_methods.items()
        ),
    )


def _device_lines(device: trials.FoundDevice, trial: trials.DeviceTrial) -> Iterator[str]:
    yield f"Device {device.key} {device.name} ({device.platform})"
    steps = [("recording", trial.recording)]
    if not trial.recording:
        steps += [("timing", trial.timing), ("replay", trial.replay)]
    if not (trial.recording or trial.replay):
        steps.append(("per line", trial.lines))
    for label, problem in steps:
        yield _row(label, f"no: {problem}" if problem else "works")
    yield _row("counters", device.counters)

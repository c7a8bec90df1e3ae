"""A launch in the calling process, with no kernel but its own, for other tools to observe."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from pathlib import Path

import pyopencl as cl

from pyanalysis.device.launch import Launch, launch_for
from pyanalysis.device.request import Request
from pyanalysis.device.restored import Outcome
from pyanalysis.opencl import nvidia
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped, describe

Run = Callable[[], Outcome]
"""Restores the memory, launches the kernel once and compares its output."""


@contextmanager
def driver_errors() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise ReplayFailed(describe(error)) from None


@contextmanager
def building(request: Request) -> Iterator[Launch]:
    """Its programs can be built only inside the block, which leaves no files and no change of folder."""
    with tempfile.TemporaryDirectory(prefix="clprof-launch-") as scratch, chdir(Path.cwd()), driver_errors():
        usual, tempfile.tempdir = tempfile.tempdir, scratch
        try:
            yield launch_for(request)
        finally:
            tempfile.tempdir = usual


def through_opencl(launch: Launch, *, with_lines: bool) -> Run:
    if not with_lines:
        kernel = launch.kernel
    elif launch.rebuilt.units:
        kernel = launch.kernel_with_lines(_line_option(launch.device), on_disk=True)
    else:
        raise ReplaySkipped(f"--lines needs its source, and {launch.rebuilt.why_no_source}")
    return partial(launch.runner.run, kernel, "plain", launch.local_size)


def _line_option(device: cl.Device) -> str:
    if nvidia.drives(device):
        return "-nv-line-info"
    # Oclgrind always keeps lines, and refuses the option.
    return "" if device.platform.name == "Oclgrind" else "-g"


def source_files(launch: Launch) -> list[str]:
    """The paths that the line tables of a build `with_lines` name."""
    return [os.fspath(launch.rebuilt.path_of(name)) for name in launch.rebuilt.files]

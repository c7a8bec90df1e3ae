"""Building a program with the device's compiler, exactly as asked."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

import pyopencl as cl

from pyanalysis.opencl import unwrapped
from pyanalysis.opencl.build_log import first_error

Program = unwrapped.Program


class BuildError(cl.Error):
    """Its message is the first error in the build log."""

    def __init__(self, message: str, log: str) -> None:
        super().__init__(message)
        self.log = log


def built(program: Program, options: str = "") -> Program:
    _run(program, partial(unwrapped.build, program), options)
    return program


def from_source(context: cl.Context, source: bytes, options: str = "") -> Program:
    return built(Program(context, source), options)


def from_units(
    context: cl.Context,
    units: Sequence[tuple[bytes, str]],
    link_options: str | None,
    binaries: Sequence[bytes] = (),
) -> Program:
    """Compile each source with its options and link them. With no `link_options`, build the only one."""
    if link_options is None:
        return from_source(context, *units[0])
    programs = [Program(context, source) for source, _ in units]
    for program, (_, options) in zip(programs, units, strict=True):
        _run(program, program.compile, options)
    try:
        programs += [Program(context, context.devices, [binary]) for binary in binaries]
        return Program.link(context, programs, os.fsencode(link_options))
    except cl.Error as error:
        raise BuildError(str(error), "") from None


def _run(program: Program, step: Callable[[bytes], object], options: str) -> None:
    try:
        step(os.fsencode(options))
    except cl.Error as error:
        devices = cast(list[cl.Device], program.get_info(cl.program_info.DEVICES))
        log = "\n".join(_log(program, device) for device in devices)
        raise BuildError(first_error(log) or str(error), log) from None


def _log(program: Program, device: cl.Device) -> str:
    try:
        return str(program.get_build_info(device, cl.program_build_info.LOG) or "")
    except UnicodeDecodeError as error:
        # pyopencl takes the log for UTF-8, and only its error has the bytes.
        return error.object.decode(errors="replace")
    except cl.Error:
        return ""

"""NVIDIA's binaries are PTX, whose registers are virtual: the real counts come from assembling it again."""

import re
import secrets
from dataclasses import replace
from functools import lru_cache
from typing import cast

import pyopencl as cl

from pyanalysis.device.kept_answers import kept_answers
from pyanalysis.opencl import build_options
from pyanalysis.opencl.program import Program, built
from pyanalysis.profile.occupancy import Resources

_HEADING = "Compiling entry function"


def read(program: Program, ptx: bytes, name: str, device: cl.Device) -> Resources:
    options = build_options.for_assembler(str(program.get_build_info(device, cl.program_build_info.OPTIONS)))
    ptx = ptx.rstrip(b"\0")
    context = cast(cl.Context, program.get_info(cl.program_info.CONTEXT))
    found = parse_log(_verbose_log(context, device, ptx, options), name)
    return found or Resources(reason="NVIDIA's assembler did not report on this kernel")


@lru_cache(maxsize=4)
def _verbose_log(context: cl.Context, device: cl.Device, ptx: bytes, options: tuple[str, ...]) -> str:
    """Assembling a large program takes half a second, which the driver's own cache cannot save."""
    identity = f"{device.name} {device.driver_version} ".encode() + ptx
    with kept_answers("assembler", identity, dict[str, str]) as logs:
        words = " ".join([*options, "-cl-nv-verbose"])
        if words not in logs and _HEADING in (log := _assembled(context, device, ptx, words)):
            logs[words] = log
        return logs.get(words, "")


def _assembled(context: cl.Context, device: cl.Device, ptx: bytes, options: str) -> str:
    # The log is empty when the driver's cache has seen the text before.
    unseen = ptx + f"\n// {secrets.token_hex(8)}\n\0".encode()
    try:
        again = built(Program(context, [device], [unseen]), options)
        return str(again.get_build_info(device, cl.program_build_info.LOG))
    except cl.Error:
        return ""


def parse_log(log: str, name: str) -> Resources | None:
    """One kernel's figures from ptxas's verbose output; None if they are not there."""
    entry = re.search(
        rf"{_HEADING} '{re.escape(name)}' for '(sm_\d+)\w*'(.*?)(?={_HEADING}|\Z)",
        log,
        re.DOTALL,
    )
    usage = entry and re.search(r"Used (\d+) registers.*", entry[2])
    if not (entry and usage):
        return None
    found = Resources(registers=int(usage[1]), target=entry[1], source="NVIDIA's assembler")
    local = re.search(r"([\d+]+) bytes smem", usage[0])
    found = replace(found, local_bytes=sum(map(int, re.findall(r"\d+", local[1]))) if local else 0)
    if barriers := re.search(r"used (\d+) barriers", usage[0]):
        found = replace(found, barriers=int(barriers[1]))
    frame = (
        rf"properties for {re.escape(name)}\s+(?:ptxas\s+\.\s+)?(\d+) bytes stack frame, (\d+) bytes spill"
    )
    if stack := re.search(frame, entry[2]):
        found = replace(found, private_bytes=int(stack[1]), spill_bytes=int(stack[2]))
    return found

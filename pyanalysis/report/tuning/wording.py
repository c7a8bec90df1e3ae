"""A tuned kernel in words, for the terminal, the page and the head of its patch."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from pyanalysis.experiment.check import Error
from pyanalysis.text import UNKNOWN, count
from pyanalysis.tuning.result import TunedKernel


def times(speed_up: float | None) -> str:
    return UNKNOWN if speed_up is None else f"{speed_up:.{2 if speed_up < 9.995 else 1}f}×"


def error(found: Error) -> str:
    if not found.absolute:
        return "no difference on this data"
    return f"largest error {found.relative:.2g} relative, {found.absolute:.2g} absolute"


def output(kernel: TunedKernel) -> str:
    where = f"on {count(kernel.checkpoints, 'checkpoint')}"
    if kernel.error:
        return f"output within tolerance {where} ({error(kernel.error)})"
    return f"identical output {where}" if kernel.output == "identical" else f"output compared in part {where}"


def assumptions(kernel: TunedKernel) -> list[str]:
    return list(dict.fromkeys(one.assumption for one in kernel.changes if one.assumption))


def host_changes(kernel: TunedKernel) -> Iterator[str]:
    yield from kernel.host_changes
    if kernel.patch_needs_host:
        yield "The patched kernel is wrong without this."


def patch_command(kernel: TunedKernel) -> str:
    """To be run in the working folder."""
    folder = Path(kernel.patch_folder or "")
    elsewhere = [] if os.path.realpath(folder) == os.path.realpath(".") else ["-d", str(folder)]
    return f"{shlex.join(['patch', '-p1', *elsewhere])} < {shlex.quote(kernel.patch or '')}"

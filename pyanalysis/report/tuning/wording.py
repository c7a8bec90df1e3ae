"""A tuned kernel in words, for the terminal, the page and the head of its patch."""

import math
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from pyanalysis.experiment.check import Error
from pyanalysis.text import count, decode, duration, times
from pyanalysis.tuning.result import TunedKernel, estimated_total_ns

FAILURES = {"wrong": "wrong", "failed": "failed", "rejected": "refused"}
"""The outputs of a variant that was not timed, as they are shown."""
_DIFF_STYLES = {"+": "added", "-": "removed", "@": "place"}


def error(found: Error) -> str:
    if not found.absolute:
        return "no difference on this data"
    return f"largest error {found.relative:.2g} relative, {found.absolute:.2g} absolute"


def output(kernel: TunedKernel) -> str:
    errors = f" ({error(kernel.error)})" if kernel.error else ""
    return f"{kernel.compared} on {count(kernel.checkpoints, 'checkpoint')}{errors}"


def why_unchanged(kernel: TunedKernel) -> str:
    if kernel.speed_up is None:
        return "not tuned"
    if kernel.offers:
        return "faster only with a tolerance"
    return "nothing gained" if kernel.tried or kernel.is_exhausted else "no time to try a change"


def launch_times(kernel: TunedKernel) -> str:
    """The tuned launch's own gain is named where other shapes make the kernel's another."""
    before, after = kernel.original_ns or 0, kernel.tuned_ns or 0
    change = f"from {duration(before)} to {duration(after)}"
    if after and kernel.speed_up and not math.isclose(before / after, kernel.speed_up, rel_tol=0.01):
        change += f" ({times(before / after)}; the figure above is of all the timed launches)"
    return f"launch {kernel.launch_index:,}, {change}, on {kernel.device}"


def estimate(kernels: Sequence[TunedKernel]) -> str | None:
    total_ns = estimated_total_ns(kernels)
    return f"Counting estimates, the run may save ~{duration(total_ns)}." if total_ns else None


def assumptions(kernel: TunedKernel) -> list[str]:
    return list(dict.fromkeys(one.assumption for one in kernel.changes if one.assumption))


def host_changes(kernel: TunedKernel) -> Iterator[str]:
    yield from kernel.host_changes
    if kernel.patch_needs_host:
        yield "The patched kernel is wrong without this."
    if kernel.doubt_on_sizes:
        yield kernel.doubt_on_sizes


def tried(kernel: TunedKernel) -> str:
    if kernel.is_exhausted and not kernel.tried:
        return "no experiment fits it"
    failed = sum(one.output in FAILURES for one in kernel.tried)
    failures = f", of which {failed:,} failed or gave a wrong output" * bool(failed)
    ending = "" if kernel.is_exhausted else ", until its time ran out"
    return f"{count(len(kernel.tried), 'variant')}{failures}{ending}"


def diff_lines(kernel: TunedKernel) -> list[tuple[str, str]]:
    """Each line with its kind: place, added, removed or same."""
    lines = decode(os.fsencode(kernel.diff or "")).removesuffix("\n").split("\n")
    return [
        (
            "place"
            if line.startswith(("--- a/", "+++ b/", '--- "a/', '+++ "b/'))
            else _DIFF_STYLES.get(line[:1], "same"),
            line.removesuffix("\r").expandtabs(4),
        )
        for line in lines
    ]


def patch_command(kernel: TunedKernel) -> str:
    """To be run in the working folder."""
    folder = Path(kernel.patch_folder or "")
    elsewhere = [] if os.path.realpath(folder) == os.path.realpath(".") else ["-d", str(folder)]
    return f"{shlex.join(['patch', '-p1', *elsewhere])} < {shlex.quote(kernel.patch or '')}"

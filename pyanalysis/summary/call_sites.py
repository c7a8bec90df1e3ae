"""The places in the application from which it called OpenCL, over all processes."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pyanalysis.grouping import grouped
from pyanalysis.json_fields import NOT_IN_JSON
from pyanalysis.summary.accumulators import merge_by_key
from pyanalysis.summary.process import ProcessSummary
from pyanalysis.summary.stacks.python import PythonFrame
from pyanalysis.summary.stacks.totals import Frame, ReturnAddress, Stack, StackStats
from pyanalysis.summary.totals import KernelFigures, LaunchSite

_LIBRARY_HEADERS = re.compile(r"/usr/include/|/usr/lib/gcc/|/CL/")


@dataclass(frozen=True)
class CallSite:
    """Calls of one function from one stack. Field names are keys of the JSON report."""

    function: str
    site: str
    """Such as `solver.c:41 in advance`, or `libsolver.so+0x1139` where no symbol covers the address."""
    count: int
    errors: int
    failed: int = field(metadata=NOT_IN_JSON)
    total_ns: int
    launches: Mapping[str, int]
    """The launches that the calls made, by kernel id."""
    frames: tuple[Frame, ...]
    """From the site outwards."""
    stacks: frozenset[Stack] = field(metadata=NOT_IN_JSON, repr=False)
    origin: str = "application"


def call_sites(summaries: Sequence[ProcessSummary]) -> tuple[CallSite, ...]:
    """The longest first; none unless the trace was recorded with `--stacks`."""
    by_stack = merge_by_key(summary.stacks for summary in summaries)
    if not by_stack:
        return ()
    # Few traces have stacks, and the others need not import pyelftools.
    from pyanalysis.summary.stacks.symbols import symbolise

    named = symbolise({one for _, stack in by_stack for one in stack if isinstance(one, ReturnAddress)})
    # An unrolled loop calls from several addresses on one line.
    by_site = grouped(((function, *map(str, _frames(stack, named))), stack) for function, stack in by_stack)
    sites = []
    for (function, site, *_), stacks in by_site.items():
        sums = vars(StackStats.merged([by_stack[function, stack] for stack in stacks]))
        sites.append(
            CallSite(function, site, frames=_frames(stacks[0], named), stacks=frozenset(stacks), **sums)
        )
    return tuple(sorted(sites, key=lambda site: (-site.total_ns, site.function, site.site)))


def with_launch_sites(
    kernels: Iterable[KernelFigures], sites: Sequence[CallSite]
) -> tuple[KernelFigures, ...]:
    by_kernel: defaultdict[str, Counter[tuple[str, str | None, int | None]]] = defaultdict(Counter)
    for site in sites:
        for kernel_id, launches in site.launches.items():
            by_kernel[kernel_id][site.site, site.frames[0].file, site.frames[0].line] += launches
    return tuple(
        replace(
            kernel, launched_from=tuple(LaunchSite(*place, number) for place, number in own.most_common())
        )
        if (own := by_kernel.get(kernel.id))
        else kernel
        for kernel in kernels
    )


def _frames(stack: Stack, named: Mapping[ReturnAddress, tuple[Frame, ...]]) -> tuple[Frame, ...]:
    """Without the C++ bindings at one end, or what lies beyond `main` at the other."""
    frames = [frame for one in stack if isinstance(one, ReturnAddress) for frame in named[one]]
    own = (index for index, frame in enumerate(frames) if not _LIBRARY_HEADERS.search(frame.file or ""))
    last = (index for index, frame in enumerate(frames) if frame.function == "main")
    first = next(own, 0)
    in_python = (
        Frame(None, 0, one.function, one.file, one.line) for one in stack if isinstance(one, PythonFrame)
    )
    return (*frames[first : max(next(last, len(frames)), first) + 1], *in_python)

"""The one layout of the quick and the full summary."""

from collections.abc import Sequence

from pyanalysis.text import count, printable, share

_HOTTEST_KERNELS = 3

KernelRow = tuple[str, str, int | None, int]
"""A kernel's label, its total time as text and in nanoseconds, and its launches."""


def layout(
    counts: str, kernels: Sequence[KernelRow], device_ns: int, notes: Sequence[str], command: str | None
) -> str:
    """`kernels` has the hottest first, and `command` is the one to run next."""
    lines = [f"clprof: recorded {counts}."]
    width = max((len(label) for label, *_ in kernels[:_HOTTEST_KERNELS]), default=0)
    for label, total, ns, launches in kernels[:_HOTTEST_KERNELS]:
        spent = f"{total:>8} {share(ns, device_ns):>4} of device time" if ns else "not timed"
        lines.append(f"  {label:<{width}}  {spent}, {count(launches, 'launch')}")
    lines += [f"  {note}" for note in notes]
    if command:
        lines.append(f"Next: {command}")
    return "".join(f"{printable(line)}\n" for line in lines)

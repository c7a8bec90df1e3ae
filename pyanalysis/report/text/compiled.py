"""A compiler's figures for each kernel: what `clprof compile` and `clprof occupancy --source` print."""

from collections.abc import Callable, Sequence
from typing import TextIO

from pyanalysis.architectures import Architecture
from pyanalysis.grouping import grouped
from pyanalysis.offline.results import CompiledKernel
from pyanalysis.offline.source_file import KernelOccupancy
from pyanalysis.profile.occupancy import Occupancy
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.report.wording import some_of
from pyanalysis.text import count, percent

_MAX_NAMES = 4
_COLUMNS: dict[str, Callable[[CompiledKernel], int | None]] = {
    "registers": lambda one: one.resources.registers,
    "scalar": lambda one: one.resources.scalar_registers,
    "spill B": lambda one: one.resources.spill_bytes,
    "private B": lambda one: one.resources.private_bytes,
    "local B": lambda one: one.resources.local_bytes,
    "wave": lambda one: one.resources.wave_size,
    "instr.": lambda one: len(one.code) or None,
}
"""By heading. One that no kernel has a value for is left out."""

Named = tuple[str, CompiledKernel]


def write_trace(
    stream: TextIO, arch: Architecture, compiler: str, kernels: Sequence[Named], then: str | None
) -> None:
    page = _page(stream, arch, compiler, [one for one in kernels if not one[1].resources.reason])
    failures = grouped((one.resources.reason, name) for name, one in kernels if one.resources.reason)
    for reason, names in failures.items():
        page.paragraph("", (f"{some_of(names, _MAX_NAMES)} did not compile: ", "yellow"), reason)
    if then:
        page.blank()
        page.whole(("Next: ", "bold"), then)
    page.flush()


def write_source(
    stream: TextIO, arch: Architecture, compiler: str, kernels: Sequence[KernelOccupancy]
) -> None:
    page = _page(stream, arch, compiler, [(one.name, one.compiled) for one in kernels])
    rows = [header("Occupancy", "group", "", "waves", "limited by")]
    page.headed_table([*rows, *([f"  {one.name}", *_cells(one.occupancy)] for one in kernels)], "<>>><")
    page.blank()
    for one in kernels:
        if one.occupancy.limiters:
            steps = (f" {step.message}." for step in one.advice.steps)
            page.paragraph("", (f"{one.name}: ", "bold"), one.advice.explanation, *steps)
    for note, names in grouped((note, one.name) for one in kernels for note in one.notes).items():
        page.paragraph("", (f"{', '.join(names)}: ", "bold"), (note, "yellow"))
    if arch.caveat:
        page.paragraph("", arch.caveat)
    page.blank()
    page.whole(("Next: ", "bold"), f"clprof run --arch {arch.name} -- APP")
    page.flush()


def _cells(occupancy: Occupancy) -> list[Cell]:
    bound = "at most " * bool(occupancy.is_upper_bound and occupancy.waves)
    return [
        f"{occupancy.work_group_size:,}",
        styled(bound, (percent(occupancy.theoretical), "bold")),
        f"{occupancy.waves} of {occupancy.max_waves}",
        " and ".join(occupancy.limiters),
    ]


def _page(stream: TextIO, arch: Architecture, compiler: str, kernels: Sequence[Named]) -> Page:
    page = Page(stream)
    title = f"{count(len(kernels), 'kernel')} compiled for {arch.name} ({arch.vendor} {arch.family})"
    page.paragraph("", (title, "bold"), f" by {compiler}")
    columns = {head: get for head, get in _COLUMNS.items() if any(get(one) is not None for _, one in kernels)}
    rows = [
        [f"  {name}", *(_number(head, get(one)) for head, get in columns.items())] for name, one in kernels
    ]
    page.headed_table([header("Kernel", *columns), *rows], "<" + ">" * len(columns))
    if kernels and arch.vendor == "Intel":
        page.paragraph("  ", ("Registers, spills and private memory are those of a whole wave.", "dim"))
    page.blank()
    return page


def _number(heading: str, value: int | None) -> Cell:
    is_warning = heading == "spill B" and value
    return "?" if value is None else styled((f"{value:,}", "bold yellow" if is_warning else ""))

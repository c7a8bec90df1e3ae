"""One table of the report for a spreadsheet. Columns are the JSON report's keys, with dots for nesting."""

import csv
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from types import UnionType
from typing import Any, TextIO, get_args, get_origin, get_type_hints

from pyanalysis.findings import Finding
from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.counters import Comparison
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction, LineTime, LoopTime
from pyanalysis.report.model import Report
from pyanalysis.sections import FIGURES
from pyanalysis.summary.call_sites import CallSite
from pyanalysis.summary.process import Note, ProcessFigures
from pyanalysis.summary.ranks import RankFigures
from pyanalysis.summary.totals import CallFigures, CommandFigures, KernelFigures, RangeFigures, ShapeFigures
from pyanalysis.text import printable
from pyanalysis.trace.results import SectionStatus

_Cell = str | int | float | None
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")
"""Some locales' spreadsheets also act on the full-width forms."""


@dataclass(frozen=True)
class _Table:
    figures: type
    rows: Callable[[Report], Iterable[tuple[Any, ...]]]
    """Each row is the values of `keys`, then the figures."""
    keys: tuple[str, ...] = ()


def _shapes(report: Report) -> Iterator[tuple[Any, ...]]:
    return ((kernel.name, kernel.id, shape) for kernel in report.kernels for shape in kernel.shapes)


def _of_each_profile(figures: type, parts: Callable[[Profile], Iterable[Any]]) -> _Table:
    def rows(report: Report) -> Iterator[tuple[Any, ...]]:
        for one in report.profiles:
            yield from ((one.kernel, one.kernel_id, one.pid, one.launch_index, part) for part in parts(one))

    return _Table(figures, rows, ("kernel", "kernel_id", "pid", "launch_index"))


TABLES = {
    "kernels": _Table(KernelFigures, lambda report: zip(report.kernels)),
    "shapes": _Table(ShapeFigures, _shapes, ("kernel", "kernel_id")),
    "transfers": _Table(CommandFigures, lambda report: zip(report.transfers)),
    "calls": _Table(CallFigures, lambda report: zip(report.calls)),
    "call-sites": _Table(CallSite, lambda report: zip(report.call_sites)),
    "ranges": _Table(RangeFigures, lambda report: zip(report.ranges)),
    "profiles": _Table(Profile, lambda report: zip(report.profiles)),
    "sections": _of_each_profile(SectionStatus, lambda profile: profile.sections),
    "lines": _of_each_profile(LineFigures, lambda profile: profile.lines),
    "time-by-line": _of_each_profile(LineTime, lambda profile: profile.time_by_line),
    "time-by-loop": _of_each_profile(LoopTime, lambda profile: profile.time_by_loop),
    "machine-code": _of_each_profile(Instruction, lambda profile: profile.machine_code),
    "comparisons": _of_each_profile(Comparison, lambda profile: profile.comparisons),
    "findings": _Table(Finding, lambda report: zip(report.findings)),
    "processes": _Table(ProcessFigures, lambda report: zip(report.processes)),
    "ranks": _Table(RankFigures, lambda report: zip(report.job.ranks if report.job else ())),
    "notes": _Table(Note, lambda report: zip(report.notes)),
}


def write(report: Report, stream: TextIO, *, table: str = "kernels") -> None:
    chosen = TABLES[table]
    paths = list(_columns(chosen.figures))
    declared = list(FIGURES) if chosen.figures is Profile else []
    # Every string is quoted, so that a spreadsheet which splits on `;` finds no formula inside one.
    csv.writer(stream, lineterminator="\n").writerow(
        [*chosen.keys, *map(".".join, paths), *(f"figures.{key}" for key in declared)]
    )
    writer = csv.writer(stream, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    for *keys, figures in chosen.rows(report):
        values = (figures.figures[key].value if key in figures.figures else None for key in declared)
        writer.writerow(map(_cell, (*keys, *(_at(figures, path) for path in paths), *values)))


def _columns(figures: type) -> Iterator[tuple[str, ...]]:
    """From the types, so that a table has the same columns whatever is known. Lists of objects have none."""
    hints = get_type_hints(figures)
    for field in fields(figures):
        hint = hints[field.name]
        hint = get_args(hint)[0] if isinstance(hint, UnionType) else hint
        if not field.metadata.get("json", True) or field.name == "example":
            continue
        if isinstance(hint, type) and is_dataclass(hint):
            yield from ((field.name, *path) for path in _columns(hint))
        elif not (get_origin(hint) and any(map(is_dataclass, get_args(hint)))):
            yield (field.name,)


def _at(figures: Any, path: tuple[str, ...]) -> Any:
    for name in path:
        figures = None if figures is None else getattr(figures, name)
    return figures


def _cell(value: Any) -> _Cell:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    text = printable(value if isinstance(value, str) else " ".join(map(str, value)))
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text

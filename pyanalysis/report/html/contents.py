"""What goes on the page. Long lists are cut, so that it stays small, and the page says where."""

import os
from dataclasses import dataclass
from operator import attrgetter
from urllib.parse import quote

from pyanalysis.findings import Finding
from pyanalysis.findings.ranking import is_notable
from pyanalysis.profile.profile import Profile
from pyanalysis.report import wording
from pyanalysis.report.html import failures
from pyanalysis.report.model import Report
from pyanalysis.summary.totals import KernelFigures, ShapeFigures
from pyanalysis.trace.reader import TraceReader

_MAX_ROWS = 1000
_MAX_PROFILES = 40
_MAX_FINDINGS = 200
_KERNEL_COLOURS = 7
_MAX_BARS = 7

HOST_PARTS = {
    "waiting": attrgetter("device_wait_ns"),
    "compiling": attrgetter("compiling_wait_ns"),
    "building": attrgetter("host_time.building_ns"),
    "overhead": attrgetter("host_time.other_calls_ns"),
    "own": attrgetter("host_time.application_ns"),
    "checkpoints": attrgetter("host_time.checkpoint_ns"),
    "logging": attrgetter("host_time.logging_ns"),
    "paused": attrgetter("host_time.paused_ns"),
}
"""The glossary's term for each part of a process's wall time."""


@dataclass(frozen=True)
class Bar:
    label: str
    device_ns: int
    colour: str
    kernel: KernelFigures | None = None


@dataclass(frozen=True)
class Contents:
    findings: tuple[Finding, ...]
    notable_findings: list[Finding]
    kernels: dict[str, KernelFigures]
    colours: dict[str, str]
    shapes: list[tuple[KernelFigures, ShapeFigures]]
    shape_count: int
    profiles: list[Profile]
    """The profiles with a section of their own."""
    profile_rows: list[Profile]
    bars: list[Bar]
    failures: failures.Failures
    warnings: list[str]
    devices: list[str]
    max_rows: int = _MAX_ROWS

    def has_section(self, profile: Profile) -> bool:
        return any(one is profile for one in self.profiles)

    def profile_of_shape(self, shape: ShapeFigures) -> Profile | None:
        return next((one for one in self.profiles if one.shape is shape), None)

    def profile_of(
        self, kernel_id: str | None, file: str | None = None, line: int | None = None
    ) -> Profile | None:
        """The kernel's first profile, or the first that has figures for that line."""
        own = (one for one in self.profiles if one.kernel_id == kernel_id)
        return next((one for one in own if line is None or one.source_line(file, line) is not None), None)


def anchor(profile: Profile) -> str:
    """It is the same in every page of the trace, and needs no escaping in an address."""
    process = quote(os.fsencode(profile.process_folder)).replace("%", "~")
    return f"profile-{profile.kernel_id}-{process}-{profile.checkpoint}"


def label(profile: Profile, report: Report) -> str:
    """Its kernel, with the build."""
    kernel = report.kernel(profile.kernel_id)
    return kernel.label if kernel else profile.kernel


def host_parts(report: Report) -> list[tuple[str, int]]:
    """The parts that took any time, the longest first."""
    working = report.working_processes
    parts = ((term, sum(part(one) or 0 for one in working)) for term, part in HOST_PARTS.items())
    return sorted((part for part in parts if part[1]), key=lambda part: -part[1])


def kernel_colours(report: Report) -> dict[str, str]:
    """Names of colours in the style sheet. The hottest kernels each have their own."""
    return {kernel.id: f"kernel-{rank % _KERNEL_COLOURS}" for rank, kernel in enumerate(report.kernels)}


def choose(report: Report, trace: TraceReader) -> Contents:
    shapes = [(kernel, shape) for kernel in report.kernels for shape in kernel.shapes]
    shapes.sort(key=lambda pair: -(pair[1].device_ns or 0))
    replayed = [one for one in report.profiles if one.is_replayed]
    colours = kernel_colours(report)
    return Contents(
        findings=report.findings[:_MAX_FINDINGS],
        notable_findings=[one for one in report.findings[:_MAX_FINDINGS] if is_notable(one, report)],
        kernels={kernel.id: kernel for kernel in report.kernels[:_MAX_ROWS]},
        colours=colours,
        shapes=shapes[:_MAX_ROWS],
        shape_count=len(shapes),
        profiles=_each_kernel_first(replayed, _MAX_PROFILES),
        profile_rows=sorted(report.profiles, key=lambda one: not one.is_replayed)[:_MAX_ROWS],
        bars=_bars(report, colours),
        failures=failures.find(report, trace),
        warnings=list(wording.warnings(report)),
        devices=wording.devices(report),
    )


def _each_kernel_first(profiles: list[Profile], most: int) -> list[Profile]:
    """In their order. A second profile of a kernel is kept only if every kernel has one."""
    firsts = {id(one) for one in {one.kernel_id: one for one in reversed(profiles)}.values()}
    kept = {id(one) for one in sorted(profiles, key=lambda one: id(one) not in firsts)[:most]}
    return [one for one in profiles if id(one) in kept]


def _bars(report: Report, colours: dict[str, str]) -> list[Bar]:
    bars = [Bar(one.label, one.device_ns, colours[one.id], one) for one in report.kernels if one.device_ns]
    bars += [Bar(one.kind, one.device_ns, "transfer") for one in report.work if one.device_ns]
    bars.sort(key=lambda bar: -bar.device_ns)
    if len(bars) <= _MAX_BARS:
        return bars
    shown, rest = bars[: _MAX_BARS - 1], bars[_MAX_BARS - 1 :]
    return [*shown, Bar(f"{len(rest):,} more", sum(bar.device_ns for bar in rest), "call")]

"""Two traces' reports, compared kernel by kernel and finding by finding."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from pyanalysis.compare.traces import KernelChange, TimedTrace, compare
from pyanalysis.findings import Finding
from pyanalysis.report import model, wording
from pyanalysis.report.model import Report
from pyanalysis.text import listed
from pyanalysis.trace.reader import TraceReader


@dataclass(frozen=True)
class Totals:
    trace: Path
    wall_ns: int
    kernel_ns: int | None
    transfer_ns: int | None
    origin: str = "application"


@dataclass(frozen=True)
class Diff:
    """Field names are keys of the JSON."""

    old: Totals
    new: Totals
    kernels: tuple[KernelChange, ...]
    findings_gone: tuple[Finding, ...]
    findings_new: tuple[Finding, ...]
    notes: tuple[str, ...]

    def slower_than(self, fraction: float, verdict: str = "slower") -> list[KernelChange]:
        """The kernels that slowed by more than this: by more than noise too, or else with the verdict
        `unsure`.
        """
        return [one for one in self.kernels if one.verdict == verdict and (one.change or 0) > fraction]


def build(old: TraceReader, new: TraceReader, *, pattern: str | None = None, arch: str | None = None) -> Diff:
    """With `pattern`, only the kernels whose name matches it."""
    was, now = (model.build(trace, arch=arch) for trace in (old, new))
    notes = [f"{one.trace}: {warning}" for one in (was, now) for warning in wording.warnings(one)]
    if pattern is not None:
        was, now = _matching(was, pattern, now), _matching(now, pattern, was)
    kernels = compare(TimedTrace(old, was), TimedTrace(new, now))
    newer = {one.old.id: one.new.id for one in kernels if one.old and one.new}
    older = {after: before for before, after in newer.items()}
    return Diff(
        old=_totals(was),
        new=_totals(now),
        kernels=kernels,
        findings_gone=tuple(_only_in(was, now, newer)),
        findings_new=tuple(_only_in(now, was, older)),
        notes=(*_doubts(kernels), *notes),
    )


def _matching(report: Report, pattern: str, other: Report) -> Report:
    """A kernel that was added or removed matches in only one of the traces."""

    def has_match(one: Report) -> bool:
        return any(fnmatchcase(kernel.name, pattern) for kernel in one.kernels)

    if report.kernels and has_match(other) and not has_match(report):
        return replace(report, kernels=(), profiles=(), findings=(), tuned=())
    return report.only(pattern)


def _totals(report: Report) -> Totals:
    return Totals(report.trace, report.wall_ns, report.kernel_ns or None, report.transfer_ns or None)


def _only_in(one: Report, other: Report, partners: Mapping[str, str]) -> Iterator[Finding]:
    """Lines move, so findings go by rule and kernel. One is absent only if its rule could have fired."""
    present = {(finding.id, finding.kernel_id) for finding in other.findings}
    profiled = {profile.kernel_id for profile in other.profiles if profile.lines}
    searched = {kernel.kernel_id for kernel in other.tuned if kernel.is_exhausted}
    present |= {(rule, kernel.kernel_id) for kernel in other.tuned for rule in kernel.settled_advice}
    for finding in one.findings:
        partner = partners.get(finding.kernel_id or "")
        if finding.speed_up and partner and partner not in searched:
            continue
        needs_profile = partner is not None and finding.origin != "application"
        if (finding.id, partner) not in present and not (needs_profile and partner not in profiled):
            yield finding


def _doubts(kernels: Sequence[KernelChange]) -> Iterator[str]:
    def those(chosen: Callable[[KernelChange], bool]) -> str:
        return wording.some_of(list(dict.fromkeys(one.name for one in kernels if chosen(one))))

    if names := those(lambda one: one.verdict == "unsure"):
        yield (
            f"The launches of {names} are too few or too uneven to show a change smaller than their noise. "
            "Launch each more often, on a device that runs nothing else."
        )
    if names := those(lambda one: one.verdict == "untimed"):
        yield f"A trace has no valid times for {names}."
    if names := those(lambda one: "global-size" in one.differences):
        yield f"The global size of {names} changed, so a launch may not be the same work."
    for pair in dict.fromkeys(pair for one in kernels for pair in one.replay_devices.values()):
        moved = [
            (one.name, name) for one in kernels for name, own in one.replay_devices.items() if own == pair
        ]
        kernel_names, sections = (list(dict.fromkeys(column)) for column in zip(*moved, strict=True))
        was, now = (device or "an unknown device" for device in pair)
        yield (
            f"The {listed(sections)} figures of {wording.some_of(kernel_names)} are from {was} "
            f"in the old trace and {now} in the new."
        )

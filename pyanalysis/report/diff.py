"""The comparison of two traces: its model, its text and its JSON."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from pyanalysis.findings import Finding
from pyanalysis.metrics.diff import KernelChange, Run, compare
from pyanalysis.report import model, wording
from pyanalysis.report.json import plain
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.text import count, percent, rate
from pyanalysis.trace.reader import Trace

FORMAT_VERSION = 1
"""Keys are only ever added under one version."""

_MOST_ROWS = 20
_MOST_FINDINGS = 6
_STYLES = {"slower": "bold red", "faster": "bold green", "same": "dim"}
_SPELLINGS: dict[str, tuple[str, Callable[[float], str]]] = {
    "bytes_per_second": ("throughput", rate),
    "load_efficiency": ("loads", percent),
    "store_efficiency": ("stores", percent),
    "bank_conflicts": ("bank conflicts", "{:,.0f}".format),
    "occupancy": ("occupancy", percent),
    "registers": ("registers", "{:,.0f}".format),
}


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

    def slower_than(self, fraction: float) -> list[KernelChange]:
        """Those that slowed by more than this, and by more than noise."""
        return [one for one in self.kernels if one.verdict == "slower" and (one.change or 0) > fraction]


def build(old: Trace, new: Trace, *, pattern: str | None = None, arch: str | None = None) -> Diff:
    """With `pattern`, only the kernels whose name matches it."""
    was, now = (model.build(trace, arch=arch) for trace in (old, new))
    notes = [f"{one.trace}: {warning}" for one in (was, now) for warning in wording.warnings(one)]
    if pattern is not None:
        was, now = was.only(pattern), now.only(pattern)
    kernels = compare(Run(old, was), Run(new, now))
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


def _totals(report: Report) -> Totals:
    return Totals(report.trace, report.wall_ns, report.kernel_ns or None, report.transfer_ns or None)


def _only_in(one: Report, other: Report, partners: Mapping[str, str]) -> Iterator[Finding]:
    """Lines move, so findings go by rule and kernel. One is absent only if its rule could have fired."""
    present = {(finding.id, finding.kernel_id) for finding in other.findings}
    profiled = {profile.kernel_id for profile in other.profiles if profile.lines}
    for finding in one.findings:
        partner = partners.get(finding.kernel_id or "")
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


def write_json(diff: Diff, stream: TextIO, failing: Sequence[KernelChange] | None) -> None:
    """`failing` is None where no limit was set."""
    document = {"format_version": FORMAT_VERSION, **plain(diff)}
    for kernel in document["kernels"]:
        kernel["figures"] = {name: {"old": old, "new": new} for name, old, new in kernel["figures"]}
    document["failing"] = None if failing is None else [one.new.id for one in failing if one.new]
    stream.write(json.dumps(document, indent=1, allow_nan=False) + "\n")


def write_text(diff: Diff, stream: TextIO, *, everything: bool = False) -> None:
    page = Page(stream)
    page.paragraph("", (f"{diff.old.trace} -> {diff.new.trace}", "bold"))
    page.blank()
    shown = diff.kernels if everything else diff.kernels[:_MOST_ROWS]
    if shown:
        heads = header("Time of a launch", "old", "new", "change", "noise", "")
        page.table([heads, *map(_row, shown)], "<>>>><")
    if rest := Counter(one.verdict for one in diff.kernels[len(shown) :]):
        verdicts = ", ".join(f"{number:,} {verdict}" for verdict, number in rest.items())
        page.paragraph("  ", (f"and {count(rest.total(), 'more kernel')}, shown by --all: {verdicts}", "dim"))
    page.blank()
    for one in shown:
        if remarks := list(_remarks(one)):
            page.paragraph(
                "  ", (one.label, "bold"), ": ", "; ".join(remarks), most_lines=None if everything else 3
            )
    _whole_run(page, diff)
    _findings(page, "Findings gone", diff.findings_gone, "green", everything=everything)
    _findings(page, "New findings", diff.findings_new, "yellow", everything=everything)
    page.blank()
    for note in diff.notes:
        page.paragraph(styled(("! ", "yellow")), note)
    _next(page, diff)
    page.flush()


def spell_change(fraction: float | None) -> str:
    return wording.UNKNOWN if fraction is None else f"{fraction:+,.{int(abs(fraction) < 1)}%}"


def _spell_noise(fraction: float | None) -> str:
    if fraction is None:
        return wording.UNKNOWN
    return f"±{fraction:.0%}" if fraction < 1 else f"{1 + fraction:,.1f}×"


def _row(one: KernelChange) -> list[Cell]:
    ratio = 1 + (one.change or 0)
    factor = max(ratio, 1 / ratio)
    verdict = (
        f"{factor:,.1f}× {one.verdict}"
        if factor >= 1.5 and one.verdict in ("slower", "faster")
        else one.verdict
    )
    return [
        styled("  ", one.name, (f" ({one.variant})" if one.variant else "", "dim")),
        *(wording.time(side.launch_ns if side else None) for side in (one.old, one.new)),
        spell_change(one.change),
        styled((_spell_noise(one.noise), "dim")),
        styled((verdict, _STYLES.get(one.verdict, "yellow"))),
    ]


def _remarks(one: KernelChange) -> Iterator[str]:
    # An edit to one kernel changes the source of every other in its file.
    if one.differences and (one.differences, one.verdict) != (("source",), "same"):
        yield f"{', '.join(one.differences).replace('-', ' ')} changed"
    if one.old and one.new and one.old.launches != one.new.launches:
        yield f"launches {one.old.launches:,} -> {one.new.launches:,}"
    for name, old, new in one.figures:
        label, spell = _SPELLINGS[name]
        if spell(old) != spell(new) and (name != "bytes_per_second" or one.verdict in ("slower", "faster")):
            yield f"{label} {spell(old)} -> {spell(new)}"
    if one.origin == "replay":
        yield "timed in replay"


def _whole_run(page: Page, diff: Diff) -> None:
    old, new = diff.old, diff.new
    totals = {
        "kernels": (old.kernel_ns, new.kernel_ns),
        "transfers": (old.transfer_ns, new.transfer_ns),
        "wall time": (old.wall_ns, new.wall_ns),
    }
    table = [header("Whole run", "old", "new", "change", "measured once, so noise is unknown")]
    for name, (was, now) in totals.items():
        if was or now:
            change = spell_change(now / was - 1 if was and now else None)
            table.append([f"  {name}", wording.time(was), wording.time(now), change, ""])
    page.blank()
    page.table(table, "<>>><", flexible=4)


def _findings(page: Page, title: str, findings: Sequence[Finding], colour: str, *, everything: bool) -> None:
    names = list(dict.fromkeys(f"{one.id} in {one.kernel}" if one.kernel else one.id for one in findings))
    if names:
        page.blank()
        listed = wording.some_of(names, len(names) if everything else _MOST_FINDINGS)
        page.paragraph(styled((f"{title}: ", "bold")), (listed, colour))


def _next(page: Page, diff: Diff) -> None:
    slower = diff.slower_than(0)
    command = Commands(diff.new.trace, ()).on_trace("report", kernel=slower[0].name if slower else None)
    purpose = "see why it is slower" if slower else "see what is left to gain"
    page.blank()
    page.whole(("Next", "bold"), f", to {purpose}: ", (command, "bold cyan"))

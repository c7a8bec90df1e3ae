"""The report for a terminal: where the time went, each hot kernel's figures, findings, what to run next."""

import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from pyanalysis.findings.finding import Finding
from pyanalysis.metrics.profile import Profile
from pyanalysis.report import text_profiles, text_time, wording
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Page, styled
from pyanalysis.text import count, duration

SCREEN_LINES = 50


@dataclass(frozen=True)
class _Room:
    """How many of each thing are shown."""

    rows: int
    profiles: int
    profile_rows: int
    findings: int
    suggestions: int
    notes: int


_EVERYTHING = _Room(*[sys.maxsize] * 6)
_ROOMS = (
    _Room(rows=10, profiles=4, profile_rows=8, findings=4, suggestions=3, notes=8),
    _Room(rows=8, profiles=3, profile_rows=7, findings=3, suggestions=2, notes=6),
    _Room(rows=6, profiles=2, profile_rows=5, findings=3, suggestions=2, notes=6),
    _Room(rows=6, profiles=2, profile_rows=4, findings=2, suggestions=2, notes=4),
    _Room(rows=5, profiles=2, profile_rows=3, findings=1, suggestions=1, notes=4),
    _Room(rows=5, profiles=1, profile_rows=3, findings=1, suggestions=1, notes=4),
)


def write(report: Report, stream: TextIO, *, everything: bool = False) -> None:
    """Show as much as fits a screen, or with `everything`, all that there is to show."""
    for room in (_EVERYTHING,) if everything else _ROOMS:
        page = Page(stream)
        _lay_out(page, report, room)
        if len(page.lines) <= SCREEN_LINES:
            break
    page.flush()


def _lay_out(page: Page, report: Report, room: _Room) -> None:
    everything = room is _EVERYTHING
    _heading(page, report)
    text_time.host(page, report, everything=everything)
    text_time.device(page, report, room.rows)
    if everything:
        text_time.calls(page, report)
    profiles = list(_worth_showing(report, everything=everything))
    for profile in profiles[: room.profiles]:
        text_profiles.block(page, report, profile, everything=everything)
    text_profiles.rows(page, report, profiles[room.profiles :][: room.profile_rows])
    _findings(page, report, room.findings)
    notes = list(_notes(report, profiles))
    _remarks(page, report, notes[: room.notes], room)
    hidden = {
        "profile": len(profiles) - room.profiles - room.profile_rows,
        "finding": len(report.findings) - room.findings,
        "note": len(notes) - room.notes,
    }
    _footer(page, report, [count(number, f"more {noun}") for noun, number in hidden.items() if number > 0])


def _heading(page: Page, report: Report) -> None:
    page.line((shlex.join(report.command) or str(report.trace), "bold"))
    if report.processes:
        used = (time.device for process in report.processes for time in process.device_times)
        devices = dict.fromkeys((*used, *(kernel.device for kernel in report.kernels if kernel.device)))
        counts, where = wording.counts(report), f"on {wording.some_of(list(devices), 2)}" if devices else ""
        together = f"{counts}, {where}" if where else counts
        for line in (together,) if len(together) <= page.width else filter(None, (counts, where)):
            page.line((line, "dim"))
    if report.signal:
        page.line((f"The application was ended by {wording.signal_name(report.signal)}.", "red"))
    elif report.exit_status:
        page.line((f"The application exited with status {report.exit_status}.", "red"))


def _worth_showing(report: Report, *, everything: bool) -> Iterator[Profile]:
    """The profile that stands for most of each kernel, and only then those of its other launches."""
    seen: set[str] = set()
    later = []
    for profile in report.profiles:
        if profile.replay.status == "pending":
            continue
        if everything or profile.kernel_id not in seen:
            yield profile
        else:
            later.append(profile)
        seen.add(profile.kernel_id)
    yield from later


def _findings(page: Page, report: Report, most: int) -> None:
    if report.findings:
        page.blank()
        page.line(("Findings", "bold"), ("  the most valuable first; savings are estimates", "dim"))
    for number, finding in enumerate(report.findings[:most], 1):
        saving = finding.estimated_saving_ns
        page.line(
            f"{number:>2} ",
            (finding.id, "bold red" if finding.is_error else "bold yellow"),
            (f"  ~{duration(saving)}" if saving else "", "yellow"),
            "  ",
            _place(report, finding),
        )
        page.paragraph("   ", finding.evidence, " ", (finding.change, "green"))


def _place(report: Report, finding: Finding) -> str:
    kernel = report.kernel(finding.kernel_id or "")
    line = text_profiles.place(finding.file, finding.line) if finding.file else None
    where = ", ".join(part for part in (kernel.name if kernel else finding.kernel, line) if part)
    return "  ".join(part for part in (where, " ".join((finding.source or "").split())) if part)


def _notes(report: Report, profiles: list[Profile]) -> Iterator[str]:
    yield from wording.warnings(report)
    if report.kernels and report.kernels[0].is_estimate:
        hottest = report.kernels[0]
        error = hottest.device_ns_error
        bound = f", within ±{duration(error)} at 99% confidence" if error is not None else ""
        yield (
            f"Totals marked ~ are estimates: that of {hottest.name} comes from "
            f"{hottest.timed_launches:,} of {count(hottest.launches, 'launch')}{bound}."
        )
    yield from dict.fromkeys(one.architecture_note for one in profiles if one.architecture_note)
    yield from dict.fromkeys(note for one in profiles for note in one.counter_notes)


def _remarks(page: Page, report: Report, notes: list[str], room: _Room) -> None:
    everything = room is _EVERYTHING
    page.blank()
    for note in notes:
        page.paragraph(styled(("! ", "yellow")), note, most_lines=None if everything else 4)
    for suggestion in report.suggestions[: room.suggestions]:
        page.paragraph(styled(("! ", "yellow")), suggestion.message)
        page.whole("  ", (suggestion.command, "cyan"))


def _footer(page: Page, report: Report, hidden: list[str]) -> None:
    page.blank()
    if hidden:
        command = Commands(report.trace, ()).on_trace("report", "--all")
        page.whole((f"For {', '.join(hidden)}: ", "dim"), (command, "cyan"))
    page.whole(("Next", "bold"), f", to {report.next.message}: ", (report.next.command, "bold cyan"))

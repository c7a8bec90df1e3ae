"""The report for a terminal: where the time went, each hot kernel's figures, findings, what to run next."""

import shlex
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TextIO

from pyanalysis.findings.ranking import is_notable
from pyanalysis.grouping import grouped
from pyanalysis.profile.finding import Finding
from pyanalysis.profile.profile import Profile
from pyanalysis.report import wording
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Page, styled
from pyanalysis.report.text import profiles, ranks, times
from pyanalysis.report.tuning.wording import patch_command
from pyanalysis.text import duration, listed, place, signal_name

SCREEN_LINES = 50
_HOT_SHARE = 0.01
_HELD_UP_FACTOR, _HELD_UP_NS = 20, 50_000_000
"""More than cold caches or a preemption add to a launch."""


@dataclass(frozen=True)
class _Room:
    """How many of each thing are shown. The defaults are shown even if they overflow the screen."""

    rows: int = 4
    imbalances: int = 3
    ranges: int = 2
    call_sites: int = 4
    profiles: int = 1
    profile_rows: int = 2
    findings: int = 1
    finding_rows: int = 2
    modelled: int = 0
    modelled_rows: int = 1
    suggestions: int = 1
    notes: int = 3


_EVERYTHING = _Room(*[sys.maxsize] * len(fields(_Room)))
_WISHES = (
    ("notes", 6),
    ("rows", 6),
    ("profiles", 2),
    ("findings", 2),
    ("imbalances", 6),
    ("suggestions", 2),
    ("profiles", 3),
    ("call_sites", 8),
    ("ranges", 5),
    ("profile_rows", 9),
    ("findings", 3),
    ("modelled", 1),
    ("finding_rows", 6),
    ("rows", 10),
    ("profiles", 5),
    ("findings", 6),
    ("modelled_rows", 3),
)
"""What to spend the remaining lines on, in order."""


def write(report: Report, stream: TextIO, *, everything: bool = False) -> None:
    """Show as much as fits a screen, or with `everything`, all that there is to show."""
    room, page = _EVERYTHING if everything else _Room(), Page(stream)
    _lay_out(page, report, room)
    for thing, number in () if everything else _WISHES:
        larger, trial = replace(room, **{thing: number}), Page(stream)
        _lay_out(trial, report, larger)
        if len(trial.lines) <= SCREEN_LINES:
            room, page = larger, trial
    page.flush()


def _lay_out(page: Page, report: Report, room: _Room) -> None:
    everything = room is _EVERYTHING
    _heading(page, report)
    times.host(page, report, everything=everything)
    times.device(page, report, room.rows)
    if report.job:
        ranks.imbalance_table(
            page, report.job, {one.id: one.label for one in report.kernels}, room.imbalances
        )
        if everything:
            ranks.rank_table(page, report.job)
    times.ranges(page, report, room.ranges)
    times.call_sites(page, report, room.call_sites)
    if everything and report.only_kernels is None:
        times.calls(page, report)
    shown = list(_worth_showing(report, everything=everything))
    for profile in shown[: room.profiles]:
        profiles.block(page, report, profile, everything=everything)
    profiles.rows(page, report, shown[room.profiles :][: room.profile_rows])
    findings = report.findings if everything else _worth_a_screen(report)
    own, modelled = ([one for one in findings if one.is_modelled == wanted] for wanted in (False, True))
    # With `--arch`, or with nothing else to say, that advice is what the user came for.
    in_full = max(room.modelled, room.findings * bool(report.arch or not own))
    _own_findings(page, report, own[: room.findings + room.finding_rows], room.findings)
    _modelled_findings(page, report, modelled[: in_full + room.modelled_rows], in_full)
    notes = list(_notes(report, shown))
    _remarks(page, report, notes[: room.notes], room)
    hidden = {
        "profile": len(shown) - room.profiles - room.profile_rows,
        "finding": len(report.findings) - len(own[: room.findings]) - len(modelled[:in_full]),
        "call site": len(report.call_sites) - room.call_sites,
        "range": len(report.ranges) - room.ranges,
        "rank": len(report.job.ranks) if report.job and not everything else 0,
        "note": len(notes) - room.notes,
    }
    _footer(page, report, [f"{noun}s" for noun, number in hidden.items() if number > 0])


def _heading(page: Page, report: Report) -> None:
    page.line((shlex.join(report.command) or str(report.trace), "bold"))
    if report.processes:
        devices = wording.devices(report)
        counts, where = wording.counts(report), f"on {wording.some_of(devices, 2)}" if devices else ""
        together = f"{counts}, {where}" if where else counts
        for line in (together,) if len(together) <= page.width else filter(None, (counts, where)):
            page.line((line, "dim"))
    if report.signal:
        page.line((f"The application was ended by {signal_name(report.signal)}.", "red"))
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


def _worth_a_screen(report: Report) -> Sequence[Finding]:
    """The first of the findings that say the same about different builds."""
    first: dict[object, Finding] = {}
    for one in report.findings:
        if is_notable(one, report):
            first.setdefault((one.id, one.applies_to, one.kernel, one.function, one.source, one.advice), one)
    return list(first.values())


def _own_findings(page: Page, report: Report, findings: Sequence[Finding], in_full: int) -> None:
    if findings:
        page.blank()
        is_measured = any(one.measured_saving_ns for one in findings)
        savings = "~ marks an estimate" if is_measured else "savings are estimates"
        page.line(("Findings", "bold"), (f"  the most valuable first; {savings}", "dim"))
        _findings(page, report, findings, in_full)


def _modelled_findings(page: Page, report: Report, findings: Sequence[Finding], in_full: int) -> None:
    for arch, same in grouped((one.applies_to, one) for one in findings).items():
        page.blank()
        page.line((f"Findings for {arch}", "bold"), ("  modelled, not for the device that ran", "dim"))
        _findings(page, report, same, in_full)


def _findings(page: Page, report: Report, findings: Sequence[Finding], in_full: int) -> None:
    patches = {one.patch: one for one in report.tuned}
    for number, finding in enumerate(findings, 1):
        saving = finding.estimated_saving_ns
        page.line(
            f"{number:>2} ",
            (finding.id, "bold red" if finding.is_error else "bold yellow"),
            (f"  {'' if finding.measured_saving_ns else '~'}{duration(saving)}" if saving else "", "yellow"),
            "  ",
            _place(report, finding),
        )
        if number <= in_full:
            page.paragraph("   ", finding.evidence, " ", (finding.change, "green"))
            if kernel := patches.pop(finding.patch or "", None):
                page.whole("   ", (patch_command(kernel), "cyan"))


def _place(report: Report, finding: Finding) -> str:
    kernel = report.kernel(finding.kernel_id or "")
    line = finding.site or (place(finding.file, finding.line) if finding.file else None)
    where = ", ".join(part for part in (kernel.label if kernel else finding.function, line) if part)
    return "  ".join(part for part in (where, " ".join((finding.source or "").split())) if part)


def _notes(report: Report, shown: list[Profile]) -> Iterator[str]:
    if report.only_kernels is not None:
        yield f"Only the kernels that match '{report.only_kernels}' are shown and counted."
    yield from wording.warnings(report)
    yield from _slow_first_launches(report)
    yield from _slow_only_launches(report)
    yield from dict.fromkeys(one.architecture_note for one in shown if one.architecture_note)
    yield from dict.fromkeys(note for one in shown for note in one.counter_notes)
    yield from _too_large_to_launch(shown)


def _too_large_to_launch(shown: list[Profile]) -> Iterator[str]:
    """The table of profiles has no room to explain their 0%."""
    refused = (
        (one.occupancy.arch, one.kernel) for one in shown if one.occupancy and not one.occupancy.work_groups
    )
    for arch, kernels in grouped(refused).items():
        names = wording.some_of(list(dict.fromkeys(kernels)))
        yield f"An occupancy of 0% means that the work-groups are too large to launch on {arch}: {names}."


def _slow_first_launches(report: Report) -> Iterator[str]:
    slow = [
        f"{kernel.label}: {duration(kernel.first_launch_ns)} of {wording.total_time(kernel)}"
        for kernel in report.kernels[:5]
        if kernel.first_launch_ns
        and kernel.launches > len(report.processes) + 1
        and len(kernel.shapes) == 1
        and kernel.first_launch_ns > max((kernel.device_ns or 0) * 0.6, report.device_ns / 20)
    ]
    if slow:
        yield f"A slow first launch is most of a total ({wording.some_of(slow)}). Go by the median."


def _slow_only_launches(report: Report) -> Iterator[str]:
    """With no median to go by, only replay shows that a launch was held up."""
    slow = [
        f"{kernel.label}: {duration(one.application_ns)}, not {duration(one.device_ns)}"
        for kernel in report.kernels[:5]
        if kernel.launches <= len(report.processes) + 1
        for one in report.profiles_of(kernel.id)[:1]
        if one.device_ns
        and one.replay.same_device
        and one.application_ns
        and one.application_ns > max(_HELD_UP_FACTOR * one.device_ns, _HELD_UP_NS, report.device_ns / 20)
    ]
    if slow:
        yield (
            f"A launch took far longer than in replay ({wording.some_of(slow)}). A driver can count "
            "compiling as device time, which a second run would be spared."
        )


def _remarks(page: Page, report: Report, notes: list[str], room: _Room) -> None:
    # Where no kernel ran, a note says why, and ends in the way out.
    is_whole = room is _EVERYTHING or not report.kernels
    page.blank()
    for note in notes:
        page.paragraph(styled(("! ", "yellow")), note, max_lines=None if is_whole else 4)
    hot = {one.id for one in report.kernels if (one.device_ns or 0) >= _HOT_SHARE * report.device_ns}
    for suggestion in [one for one in report.suggestions if is_whole or one.kernel_id in hot][
        : room.suggestions
    ]:
        page.paragraph(styled(("! ", "yellow")), suggestion.message)
        page.whole("  ", (suggestion.command, "cyan"))


def _footer(page: Page, report: Report, hidden: list[str]) -> None:
    page.blank()
    if hidden:
        command = Commands(report.trace, ()).on_trace("report", "--all")
        page.whole((f"For all {listed(hidden)}: ", "dim"), (command, "cyan"))
    page.whole(("Next", "bold"), f", to {report.next.message}: ", (report.next.command, "bold cyan"))

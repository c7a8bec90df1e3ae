"""A kernel's source for the terminal: totals, then each line with its figures and a note on each access."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from rich.syntax import Syntax
from rich.text import Text

from pyanalysis.errors import ClprofError
from pyanalysis.profile.accesses import FunctionLines, Totals
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_lines import SourceLine, source_lines
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Page, styled
from pyanalysis.report.text.profiles import access_note, block
from pyanalysis.sections.accesses.figures import why_no_lines
from pyanalysis.text import count, percent, printable, share, size

_HEADS = ("bytes", "eff.", "flops", "line")
_TAB_COLUMNS = 4
_LONGEST_QUIET_STRETCH = 24
_CONTEXT_LINES = 3
_MAX_NOTES = 8
_NOTABLE_IDLE = 0.25


def write(report: Report, stream: TextIO, *, everything: bool = False) -> None:
    """Raises ClprofError if no kernel of the report has figures for its lines."""
    commands = Commands(report.trace, report.command)
    profiles = [one for one in report.profiles if one.totals is not None]
    if not profiles:
        raise ClprofError(_why_nothing(report, commands))
    hottest = {one.kernel: one for one in reversed(profiles)}
    shown = [one for one in profiles if everything or hottest[one.kernel] is one]
    page = Page(stream)
    for note in dict.fromkeys(one.architecture_note for one in shown if one.architecture_note):
        page.paragraph("", (note, "dim"))
    for profile in shown:
        _profile(page, report, profile)
    page.blank()
    for name in dict.fromkeys(one.kernel for one in report.profiles if one.kernel not in hottest):
        page.paragraph("", _why_not(next(one for one in report.profiles if one.kernel == name), commands))
    if left_out := len(profiles) - len(shown):
        page.paragraph("", f"--all adds {count(left_out, 'profile')} of other builds and launch shapes.")
    edit = commands.on_trace("try", "--source", "EDITED.cl", kernel=shown[0].kernel)
    page.whole(("Next: ", "bold"), edit)
    page.flush()


def _why_nothing(report: Report, commands: Commands) -> str:
    if report.profiles:
        return _why_not(report.profiles[0], commands)
    name = report.kernels[0].name
    return f"no launch of {name} was checkpointed. Profile it with `{commands.run(name)}`."


def _why_not(profile: Profile, commands: Commands) -> str:
    name = profile.kernel
    if profile.replay.status == "pending":
        return f"{name} has not been replayed. Run `{commands.on_trace('replay', kernel=name)}`."
    return f"{name} has no per-line figures: {why_no_lines(profile).rstrip('.')}."


def _profile(page: Page, report: Report, profile: Profile) -> None:
    block(page, report, profile, everything=False)
    for label, words in _summary(profile):
        page.paragraph(styled((f"  {label:<12}", "dim")), words)
    lines = {
        where: line
        for where, line in source_lines(profile).items()
        if line.flops or any(_notes(profile, line))
    }
    margins = {where: _margin(line) for where, line in lines.items()}
    last = max((function.last_line for function in profile.functions), default=0)
    columns = zip(_HEADS, *((*margin, str(last)) for margin in margins.values()), strict=False)
    widths = [max(map(len, column)) for column in columns]
    for file, functions in _functions_by_file(profile, lines).items():
        page.blank()
        page.whole((_row(_HEADS, widths), "dim"), "  ", (file, "bold cyan"))
        source = profile.sources.get(file, [])
        for stretch in _stretches(functions, [number for name, number in lines if name == file]):
            for number, code in zip(stretch, _highlighted(source, stretch), strict=False):
                margin = _row((*margins.get((file, number), ("", "", "")), str(number)), widths)
                notes = list(_notes(profile, lines[file, number])) if (file, number) in lines else []
                style = "bold yellow" if any(style != "dim" for _, style in notes) else ""
                page.whole((margin, style if (file, number) in margins else "dim"), "  ", code)
                _write_notes(page, len(margin) + 4, notes)
            page.blank()


def _summary(profile: Profile) -> Iterator[tuple[str, str]]:
    if (totals := profile.totals) is None:
        return
    yield "read", _bytes(totals.bytes_read_by_space, totals.distinct_bytes_read)
    yield "written", _bytes(totals.bytes_written_by_space, totals.distinct_bytes_written)
    if totals.outside_accesses:
        yield "outside", f"{count(totals.outside_accesses, 'global access')} in no argument's memory"
    if totals.flops:
        yield "flops", _flops(totals)
    if profile.divergence and (active := profile.divergence.active_lane_fraction) is not None:
        divergent = profile.divergence.divergent_fraction
        yield (
            "lanes",
            f"{percent(active)} active"
            + (f"; {percent(divergent)} of branches diverge" if divergent else ""),
        )
    sampled = profile.sampled_fraction or 1
    basis = f"{share(sampled, 1)} of the addresses" if sampled < 1 else "every address"
    yield "origin", f"counts are exact, as the source is written; the rest is modelled from {basis}"


def _bytes(by_space: dict[str, int], distinct: int | None) -> str:
    parts = {space: f"{size(amount)} {space}" for space, amount in by_space.items() if amount}
    if distinct is not None and "global" in parts:
        parts["global"] += f" ({size(distinct)} distinct)"
    return ", ".join(parts.values()) or "nothing"


def _flops(totals: Totals) -> str:
    return ", ".join(
        f"{flops:,} {precision}" for precision, flops in totals.flops_by_precision.items() if flops
    )


def _functions_by_file(
    profile: Profile, lines: dict[tuple[str, int], SourceLine]
) -> dict[str, list[FunctionLines]]:
    """The kernel, and the functions that have figures."""
    files: dict[str, list[FunctionLines]] = {}
    for function in profile.functions:
        inside = (
            file == function.file and function.first_line <= n <= function.last_line for file, n in lines
        )
        if not files or any(inside):
            files.setdefault(function.file, []).append(function)
    return files | {file: [] for file, _ in lines if file not in files}


def _stretches(functions: Sequence[FunctionLines], marked: Sequence[int]) -> list[range]:
    """The functions' lines, less long stretches with no figures, such as code that `#if` leaves out."""
    edges = [number for function in functions for number in (function.first_line, function.last_line)]
    stretches: list[range] = []
    for number in sorted({*edges, *marked}):
        around = next((one for one in functions if one.first_line <= number <= one.last_line), None)
        first, last = (around.first_line, around.last_line) if around else (number, number)
        start, stop = max(number - _CONTEXT_LINES, first), min(number + _CONTEXT_LINES, last) + 1
        if stretches and first < stretches[-1].stop and start - stretches[-1].stop <= _LONGEST_QUIET_STRETCH:
            start = stretches.pop().start
        stretches.append(range(start, stop))
    return stretches


def _highlighted(source: Sequence[str], stretch: range) -> list[Text]:
    """Made safe before it is coloured, since text that is already styled is shown as it is."""
    lines = source[max(stretch.start - 1, 0) : stretch.stop - 1]
    code = "\n".join(printable(line.expandtabs(_TAB_COLUMNS)) for line in lines)
    coloured = Syntax("", "c", theme="ansi_dark", background_color="default").highlight(code)
    return [*coloured.split("\n", allow_blank=True)[: len(lines)], *[Text()] * (len(stretch) - len(lines))]


def _margin(line: SourceLine) -> tuple[str, str, str]:
    return (
        size(line.bytes) if line.bytes else "",
        percent(line.efficiency) if line.efficiency else "",
        _short(line.flops or 0),
    )


def _short(number: int) -> str:
    for step, suffix in ((10**12, "T"), (10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= step * 0.9995:
            return f"{number / step:.3g}{suffix}"
    return str(number or "")


def _row(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))


def _notes(profile: Profile, line: SourceLine) -> Iterator[tuple[str, str]]:
    """Each with its style."""
    for access in sorted(line.accesses, key=lambda one: one.column):
        yield access_note(profile, access), "yellow" if access.is_wasteful else "dim"
    for branch in (one for one in line.branches if one.is_costly):
        often, idle = percent(branch.divergent_fraction or 0), branch.idle_lane_fraction or 0
        words = f"{branch.kind} ({branch.text}): diverges in {often} of waves, {percent(idle)} of lanes idle"
        yield words, "yellow" if idle >= _NOTABLE_IDLE else "dim"
    for site in line.uncounted:
        yield f"not counted: {site.text}, since {site.reason}", "yellow"


def _write_notes(page: Page, indent: int, notes: Sequence[tuple[str, str]]) -> None:
    distinct = sorted(Counter(notes).items(), key=lambda item: item[0][1] == "dim")
    for (words, style), times in distinct[:_MAX_NOTES]:
        page.paragraph(
            styled((" " * indent + "^ ", style)), (words + (f" (×{times})" if times > 1 else ""), style)
        )
    if len(distinct) > _MAX_NOTES:
        page.line(" " * indent, (f"^ and {len(distinct) - _MAX_NOTES:,} more, in the JSON report", "dim"))

"""A kernel's source for the terminal: totals, then each line with its figures and a note on each access."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TextIO

from rich.syntax import Syntax
from rich.text import Text

from pyanalysis.errors import ClprofError
from pyanalysis.profile.accesses import BranchFigures, FunctionLines, LineFigures, Totals, Uncounted
from pyanalysis.profile.profile import Profile
from pyanalysis.report import wording
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Page, styled
from pyanalysis.report.text.profiles import block
from pyanalysis.text import count, percent, printable, size

_HEADS = ("bytes", "eff.", "flops", "line")
_TAB_COLUMNS = 4
_LONGEST_QUIET_STRETCH = 24
_CONTEXT_LINES = 3
_MAX_NOTES = 8
_NOTABLE_WASTE = 1.05
_NOTABLE_IDLE = 0.25


@dataclass
class _Line:
    accesses: list[LineFigures] = field(default_factory=list)
    branches: list[BranchFigures] = field(default_factory=list)
    uncounted: list[Uncounted] = field(default_factory=list)
    flops: int = 0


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
    name, replay = profile.kernel, profile.replay
    if replay.status == "pending":
        return f"{name} has not been replayed. Run `{commands.on_trace('replay', kernel=name)}`."
    cause = replay.instrumented_reason or replay.reason or f"its replay is {replay.status}"
    if failure := profile.failure:
        cause = f"{failure.file}:{failure.line}: {failure.reason}" if failure.line else failure.reason
    return f"{name} has no per-line figures: {cause.rstrip('.')}."


def _profile(page: Page, report: Report, profile: Profile) -> None:
    block(page, report, profile, everything=False)
    for label, words in _summary(profile):
        page.paragraph(styled((f"  {label:<12}", "dim")), words)
    lines = _by_line(profile)
    margins = {place: _margin(line) for place, line in lines.items()}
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
    basis = f"{wording.share(sampled, 1)} of the addresses" if sampled < 1 else "every address"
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


def _by_line(profile: Profile) -> dict[tuple[str, int], _Line]:
    lines: dict[tuple[str, int], _Line] = defaultdict(_Line)
    for access in profile.lines:
        lines[access.file, access.line].accesses.append(access)
    for branch in profile.branches:
        if branch.divergent_fraction and not branch.is_short:
            lines[branch.file, branch.line].branches.append(branch)
    for site in profile.uncounted:
        lines[site.file, site.line].uncounted.append(site)
    for arithmetic in profile.arithmetic:
        lines[arithmetic.file, arithmetic.line].flops += arithmetic.flops
    return dict(lines)


def _functions_by_file(
    profile: Profile, lines: dict[tuple[str, int], _Line]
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


def _margin(line: _Line) -> tuple[str, str, str]:
    moved = sum(access.bytes for access in line.accesses)
    efficiencies = [
        access.efficiency for access in line.accesses if access.efficiency and access.space == "global"
    ]
    return (
        size(moved) if moved else "",
        percent(min(efficiencies)) if efficiencies else "",
        _short(line.flops),
    )


def _short(number: int) -> str:
    for step, suffix in ((10**12, "T"), (10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number >= step * 0.9995:
            return f"{number / step:.3g}{suffix}"
    return str(number or "")


def _row(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "  ".join(cell.rjust(width) for cell, width in zip(cells, widths, strict=True))


def _notes(profile: Profile, line: _Line) -> Iterator[tuple[str, str]]:
    """Each with its style."""
    unit = profile.coalescing.transaction_name if profile.coalescing else "transaction"
    for access in line.accesses:
        yield _access_note(access, unit)
    for branch in line.branches:
        share, idle = percent(branch.divergent_fraction or 0), branch.idle_lane_fraction or 0
        words = f"{branch.kind} ({branch.text}): diverges in {share} of waves, {percent(idle)} of lanes idle"
        yield words, "yellow" if idle >= _NOTABLE_IDLE else "dim"
    for site in line.uncounted:
        yield f"not counted: {site.text}, since {site.reason}", "yellow"


def _access_note(access: LineFigures, unit: str) -> tuple[str, str]:
    space = "" if access.space == "global" else f"{access.space} "
    subject = f"{space}{access.kind}" + (f" of {access.argument}" if access.argument else "")
    needed, fewest, ways = access.needed_per_request, access.fewest_per_request, access.bank_conflict_ways
    facts, style = [access.pattern_text or size(access.bytes)], "dim"
    if needed and fewest and needed > fewest * _NOTABLE_WASTE:
        facts.append(f"{needed:.3g} {unit}s where {fewest:.3g} would do")
        style = "yellow"
    elif ways and ways > _NOTABLE_WASTE:
        facts.append(f"{ways:.3g}-way bank conflict")
        style = "yellow"
    if (access.requests_per_wave or 1) > 1:
        facts.append(f"split into {access.requests_per_wave} requests by its width or alignment")
    return f"{subject}: {', '.join(facts)}", style


def _write_notes(page: Page, indent: int, notes: Sequence[tuple[str, str]]) -> None:
    distinct = sorted(Counter(notes).items(), key=lambda item: item[0][1] == "dim")
    for (words, style), times in distinct[:_MAX_NOTES]:
        page.paragraph(
            styled((" " * indent + "^ ", style)), (words + (f" (×{times})" if times > 1 else ""), style)
        )
    if len(distinct) > _MAX_NOTES:
        page.line(" " * indent, (f"^ and {len(distinct) - _MAX_NOTES:,} more, in the JSON report", "dim"))

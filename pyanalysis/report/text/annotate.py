"""A kernel's source for the terminal: its totals, then its lines and its machine code."""

from collections.abc import Iterator
from typing import TextIO

from pyanalysis.errors import ClprofError
from pyanalysis.profile.accesses import Totals
from pyanalysis.profile.occupancy import ListedInstruction
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.source_lines import has_listing, source_lines
from pyanalysis.report import figures, heat
from pyanalysis.report.model import Report
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Page, styled
from pyanalysis.report.text import listing
from pyanalysis.report.text.profiles import block
from pyanalysis.sections.accesses.figures import why_no_lines
from pyanalysis.sections.occupancy.offline import with_code
from pyanalysis.text import count, percent, size

_MAX_INSTRUCTIONS = 150
_MAX_INSTRUCTIONS_UNASKED = 30
_MIN_INSTRUCTIONS_A_LINE = 12
_CODE_INDENT = 12


def write(report: Report, stream: TextIO, *, everything: bool = False, asm: bool = False) -> None:
    """Raises ClprofError if no kernel of the report has figures for its lines."""
    commands = Commands(report.trace, report.command)
    candidates = ((with_code(one) if asm else None) or one for one in report.profiles)
    profiles = [one for one in candidates if has_listing(one)]
    if not profiles:
        raise ClprofError(_why_nothing(report, commands))
    hottest = {one.kernel: one for one in reversed(profiles)}
    shown = [one for one in profiles if everything or hottest[one.kernel] is one]
    page = Page(stream)
    posed = (note.message for note in report.notes if note.code == "posed")
    for note in dict.fromkeys([*posed, *(one.architecture_note for one in shown if one.architecture_note)]):
        page.paragraph("", (note, "dim"))
    for profile in shown:
        _profile(page, report, profile, everything=everything, asm=asm)
    page.blank()
    for name in dict.fromkeys(one.kernel for one in report.profiles if one.kernel not in hottest):
        page.paragraph("", _why_not(next(one for one in report.profiles if one.kernel == name), commands))
    if left_out := len(profiles) - len(shown):
        page.paragraph("", f"--all adds {count(left_out, 'profile')} of other builds and launch shapes.")
    if not asm and any(one.time_by_line or one.resources.compiler for one in shown):
        page.paragraph("", "--asm adds the machine code.")
    elif asm and not everything and any(len(one.machine_code) > _MAX_INSTRUCTIONS for one in shown):
        page.paragraph("", "--all shows every instruction.")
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


def _profile(page: Page, report: Report, profile: Profile, *, everything: bool, asm: bool) -> None:
    block(page, report, profile, everything=False)
    for label, words in _summary(profile, asm=asm):
        page.paragraph(styled((f"  {label:<12}", "dim")), words)
    code = profile.machine_code
    most = _MAX_INSTRUCTIONS_UNASKED if not asm else len(code) if everything else _MAX_INSTRUCTIONS
    shown = _worth_listing(profile, most) if _is_listed(profile) else heat.worth_showing(code, most)
    listing.write_source(page, profile, shown if asm else None)
    unplaced = [one for one in code if not (one.file and one.line)]
    if (asm or not profile.time_by_line or heat.doubt(profile)) and any(
        one.address in shown for one in unplaced
    ):
        page.blank()
        page.whole((" time".ljust(_CODE_INDENT), "dim"), ("machine code with no line", "bold cyan"))
        listing.write_code(page, unplaced, shown, _CODE_INDENT)


def _is_listed(profile: Profile) -> bool:
    """Whether its machine code is a compiler's listing for the modelled GPU, rather than what ran."""
    return any(isinstance(one, ListedInstruction) for one in profile.machine_code[:1])


def _worth_listing(profile: Profile, most: int) -> set[int]:
    """With no times to choose by, each of the most telling lines shows its first instructions."""
    code = profile.machine_code
    if len(code) <= most:
        return {one.address for one in code}
    lines = [line.code for line in source_lines(profile).values() if line.code] or [list(code)]
    each = max(most // len(lines), _MIN_INSTRUCTIONS_A_LINE)
    return set([one.address for own in lines for one in own[:each]][:most])


def _summary(profile: Profile, *, asm: bool) -> Iterator[tuple[str, str]]:
    if profile.totals:
        yield from _counts(profile, profile.totals)
    if profile.instructions:
        yield "compiled", figures.instruction_words(profile.instructions)
    if origins := [words for words, _ in figures.line_origins(profile)]:
        yield "origin", "; ".join(origins)
    if sampled := heat.basis(profile):
        yield "time", sampled
    elif asm and not _is_listed(profile):
        status = profile.section("samples")
        yield (
            "time",
            f"no machine code was sampled: {status.reason or 'the samples section has not been run'}",
        )
    if _is_listed(profile):
        resources, listed = profile.resources, count(len(profile.machine_code), "instruction")
        ran = "; they did not run, so the times are of other code" * bool(profile.time_by_line)
        yield "code", f"{listed} for {resources.target}, from {resources.compiler}, numbered in order{ran}"
    if note := figures.source_note(profile):
        yield "source", note


def _counts(profile: Profile, totals: Totals) -> Iterator[tuple[str, str]]:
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


def _bytes(by_space: dict[str, int], distinct: int | None) -> str:
    parts = {space: f"{size(amount)} {space}" for space, amount in by_space.items() if amount}
    if distinct is not None and "global" in parts:
        parts["global"] += f" ({size(distinct)} distinct)"
    return ", ".join(parts.values()) or "nothing"


def _flops(totals: Totals) -> str:
    return ", ".join(
        f"{flops:,} {precision}" for precision, flops in totals.flops_by_precision.items() if flops
    )

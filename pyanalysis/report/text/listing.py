"""Source lines for the terminal, with figures in the margin and notes and machine code below them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence

from rich.syntax import Syntax
from rich.text import Text

from pyanalysis.profile.figure import SPELLINGS
from pyanalysis.profile.occupancy import ListedInstruction
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import Instruction
from pyanalysis.profile.source_lines import SourceLine, source_lines
from pyanalysis.report import excerpts, figures, heat
from pyanalysis.report.terminal import Cell, Page, bar, styled
from pyanalysis.report.text.profiles import access_note
from pyanalysis.text import count, percent, printable, share, size

_TAB_COLUMNS = 4
_BAR_COLUMNS = 4
_MIN_NOTE_COLUMNS = 56
_MAX_NOTES = 8
_NOTABLE_IDLE = 0.25
_VERY_HOT = 0.2


def _heat(fraction: float) -> Text:
    style = "bold red" if fraction >= _VERY_HOT else "yellow" if fraction >= heat.HOT else ""
    cell = styled((SPELLINGS["percent"](fraction).rjust(5), style if fraction else "dim"), " ")
    cell.append(bar(fraction, _BAR_COLUMNS, style))
    cell.pad_right(6 + _BAR_COLUMNS - cell.cell_len)
    return cell


def _short(number: int | None) -> str:
    for step, suffix in ((10**12, "T"), (10**9, "G"), (10**6, "M"), (10**3, "k")):
        if number and number >= step * 0.9995:
            return f"{number / step:.3g}{suffix}"
    return str(number or "")


def _vector(line: SourceLine) -> str:
    is_notable = line.time is not None and line.time.fraction >= heat.NOTABLE
    return share(line.vector_fraction, 1) if is_notable and line.vector_fraction is not None else ""


def _listed(line: SourceLine) -> list[ListedInstruction]:
    return [one for one in line.code if isinstance(one, ListedInstruction)]


_COLUMNS: dict[str, Callable[[SourceLine], Cell]] = {
    "time".ljust(5 + _BAR_COLUMNS): lambda line: _heat(line.time.fraction) if line.time else "",
    "stall": lambda line: (line.main_stall or "") if (line.fraction or 0) >= heat.NOTABLE else "",
    "loop": lambda line: share(line.loop.fraction, 1) if line.loop else "",
    "vector": _vector,
    "instr.": lambda line: _short(line.instruction_count),
    "code": lambda line: _short(len(_listed(line))),
    "bytes": lambda line: size(line.bytes) if line.bytes else "",
    "eff.": lambda line: percent(line.efficiency) if line.efficiency else "",
    "flops": lambda line: _short(line.flops),
}
"""By heading. One that would be empty is left out."""


def write_source(page: Page, profile: Profile, instructions: Collection[int] | None) -> None:
    """`instructions` are the addresses of those to show under their lines."""
    lines = source_lines(profile)
    marked = [
        where
        for where, line in lines.items()
        if line.fraction or line.flops or line.instructions or _listed(line) or any(_notes(profile, line))
    ]
    if instructions is not None:
        marked += [
            where for where, line in lines.items() if any(one.address in instructions for one in line.code)
        ]
    stretches = excerpts.stretches(profile, marked)
    columns = {
        head: cells
        for head, cell in _COLUMNS.items()
        if any((cells := {where: styled(cell(line)) for where, line in lines.items()}).values())
    }
    last = max((stretch[-1] for own in stretches.values() for stretch in own), default=0)
    widths = [max(len(head), *(cell.cell_len for cell in cells.values())) for head, cells in columns.items()]
    widths.append(max(len("line"), len(str(last))))
    indent = min(sum(widths) + 2 * len(widths) + 2, page.width - _MIN_NOTE_COLUMNS)
    for file, own in stretches.items():
        page.blank()
        page.whole(_row([*columns, "line"], widths, "dim"), "  ", (file, "bold cyan"))
        for stretch in own:
            for number, code in zip(
                stretch, _highlighted(profile.sources.get(file, []), stretch), strict=True
            ):
                line = lines.get((file, number)) or SourceLine()
                notes = list(_notes(profile, line))
                style = "bold yellow" if any(style == "yellow" for _, style in notes) else ""
                margin = [*(cells.get((file, number), "") for cells in columns.values()), str(number)]
                page.whole(_row(margin, widths, style if (file, number) in lines else "dim"), "  ", code)
                _write_notes(page, indent, notes)
                if instructions is not None and any(one.address in instructions for one in line.code):
                    write_code(page, line.code, instructions, indent + 2)
            page.blank()


def write_code(page: Page, code: Sequence[Instruction], shown: Collection[int], indent: int) -> None:
    """Each instruction with its share of the time in the margin, and its stalls after it."""
    rows = list(heat.cut(code, shown))
    texts = [printable(" ".join((one.text or "").split())) for one in rows if isinstance(one, Instruction)]
    width = min(max(map(len, texts), default=0), 44)
    for one in rows:
        if isinstance(one, heat.Omitted):
            page.whole(" " * indent, (f"… {one.words}", "dim"))
            continue
        margin = _heat(one.fraction) if one.fraction else Text()
        margin.pad_right(max(indent - margin.cell_len, 1))
        margin.stylize("dim")
        text = " ".join((one.text or "").split())
        reasons = heat.stalls(one.stalls, 2) if one.fraction >= heat.NOTABLE / 2 else ""
        if isinstance(one, ListedInstruction) and one.is_spill:
            reasons = "spill"
        page.whole(margin, (f"{one.address:04x}  ", "dim"), (text.ljust(width), "blue"), "  ", reasons)


def _row(cells: Sequence[Cell], widths: Sequence[int], style: str) -> Text:
    texts = [styled(cell) for cell in cells]
    for text, width in zip(texts, widths, strict=True):
        text.pad_left(width - text.cell_len)
    row = Text("  ").join(texts)
    row.stylize_before(style)
    return row


def _highlighted(source: Sequence[str], stretch: range) -> list[Text]:
    """Made safe before it is coloured, since text that is already styled is shown as it is."""
    lines = source[max(stretch.start - 1, 0) : stretch.stop - 1]
    code = "\n".join(printable(line.expandtabs(_TAB_COLUMNS)) for line in lines)
    coloured = Syntax("", "c", theme="ansi_dark", background_color="default").highlight(code)
    return [*coloured.split("\n", allow_blank=True)[: len(lines)], *[Text()] * (len(stretch) - len(lines))]


def _notes(profile: Profile, line: SourceLine) -> Iterator[tuple[str, str]]:
    """Each with its style."""
    if line.time and line.time.fraction >= heat.HOT and line.time.stalls:
        yield heat.line_words(line.time), ""
    if line.loop and line.loop.fraction >= heat.HOT:
        yield heat.loop_words(line.loop), ""
    if line.instructions and profile.instructions:
        part = (line.instruction_count or 0) / sum(profile.instructions.by_kind.values())
        if max(part, line.fraction or 0) >= _VERY_HOT:
            yield figures.instruction_words(line.instructions), "dim"
    if spills := sum(one.is_spill for one in _listed(line)):
        yield f"{count(spills, 'instruction')} to store or reload spilled registers", "yellow"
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

"""The text report's view of a profile: its sections' figures and remarks, its top line and its worst."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich.text import Text

from pyanalysis.profile.accesses import LineFigures
from pyanalysis.profile.profile import Profile
from pyanalysis.profile.samples import LoopTime
from pyanalysis.report import figures, heat, wording
from pyanalysis.report.model import Report
from pyanalysis.report.terminal import Page, header, styled
from pyanalysis.report.text import names
from pyanalysis.sections import FIGURES, SECTIONS
from pyanalysis.text import place, share, shortened, size

_FIRST_ROWS = ("replay", "throughput", "coalescing", "occupancy", "hardware")
_COLUMNS = {
    "bytes_per_second": "throughput",
    "load_efficiency": "loads",
    "store_efficiency": "stores",
    "occupancy": "occupancy",
}
_FIGURES_WIDTH = 44
_MIN_NAME_WIDTH = 15
_MIN_FILE_WIDTH = 8
_MAX_LINES = 5
_STYLES = {"good": "bold green", "fair": "bold yellow", "poor": "bold red"}


def block(page: Page, report: Report, profile: Profile, *, everything: bool) -> None:
    kernel = report.kernel(profile.kernel_id)
    variant = f" ({kernel.short_variant})" if kernel and kernel.variant else ""
    page.blank()
    page.paragraph(
        "", (profile.kernel, "bold"), variant, (f"  {wording.launch(profile)}", "dim"), max_lines=2
    )
    if everything and kernel and kernel.variant != kernel.short_variant:
        page.paragraph(styled((f"  {'build':<11} ", "dim")), kernel.variant or "")
    for label, paragraphs in _paragraphs(profile, everything=everything).items():
        for paragraph in paragraphs:
            page.paragraph(styled((f"  {label:<11} ", "dim")), paragraph, max_lines=None if everything else 3)
            label = ""
    _top_lines(page, profile, _MAX_LINES if everything else 1)
    label, lines = _lines(profile, everything=everything)
    notes: dict[tuple[str, str], list[LineFigures]] = {}
    for line in lines:
        where = place(line.file, line.line)
        notes.setdefault(
            (where, _excerpt(profile, line.file, line.line, line.text, page.width - len(where) - 16)), []
        ).append(line)
    for (where, source), accesses in notes.items():
        page.line((f"  {label:<12}", "dim"), (where, "cyan"), "  ", (source, "bold"))
        faulty = (one for one in accesses if any(figures.access_faults(profile, one)))
        for note in dict.fromkeys(access_note(profile, one) for one in faulty):
            page.paragraph(" " * 14, note)
        label = ""


def _top_lines(page: Page, profile: Profile, most: int) -> None:
    label, loops = "top line", set[LoopTime | None]()
    for time in heat.top_lines(profile, most):
        where = place(time.file, time.line)
        source = _excerpt(profile, time.file, time.line, "", page.width - len(where) - 16)
        page.line((f"  {label:<12}", "dim"), (where, "cyan"), "  ", (source, "bold"))
        loop = heat.telling_loop(profile, time)
        around = f"; {heat.loop_words(loop)}" if loop and loop not in loops else ""
        doubt = f"; but {heat.doubt(profile)}" if label and heat.doubt(profile) else ""
        page.paragraph(" " * 14, heat.line_words(time, most_stalls=2), around, (doubt, "yellow"))
        label, loops = "", {*loops, loop}


def access_note(profile: Profile, access: LineFigures) -> str:
    space = "" if access.space == "global" else f"{access.space} "
    subject = f"{space}{access.kind}" + (f" of {access.argument}" if access.argument else "")
    facts = [access.pattern_text or size(access.bytes), *figures.access_faults(profile, access)]
    if access.basis == "compiled" and (reason := figures.why_no_request(access)):
        facts = [reason]
    return f"{subject}: {', '.join(facts)}"


def _paragraphs(profile: Profile, *, everything: bool) -> dict[str, list[Text]]:
    """By the label of their row: its figures, then the remarks."""
    keys_by_row: defaultdict[str, list[str]] = defaultdict(list)
    for key in _shown(profile, everything=everything):
        # The bottleneck has a sentence of its own.
        if key != "bottleneck" and (everything or figures.is_telling(profile, key)):
            keys_by_row[FIGURES[key].row or FIGURES[key].label.lower()].append(key)
    rows: dict[str, list[Text]] = {label: [] for label in _FIRST_ROWS}
    for label, keys in keys_by_row.items():
        bases = dict.fromkeys(filter(None, (profile.figures[key].basis for key in keys)))
        phrases = Text(", ").join(_phrase(profile, key) for key in keys)
        rows[label] = [styled(phrases, (f" ({'; '.join(bases)})" if bases else "", "dim"))]
    for remark in (remark for own in profile.remarks.values() for remark in own):
        if everything or remark.level != "detail":
            rows.setdefault(remark.row, []).append(
                styled((remark.text, "yellow" * (remark.level == "warning")))
            )
    return rows


def _shown(profile: Profile, *, everything: bool) -> Iterator[str]:
    """A section whose main figures are all unknown shows its details instead."""
    for section in SECTIONS:
        known = [key for key in section.figures if key in profile.figures]
        main = [key for key in known if profile.figures[key].is_notable or not FIGURES[key].is_detail]
        yield from known if everything or not main else main


def _phrase(profile: Profile, key: str) -> Text:
    figure, reading = FIGURES[key], profile.figures[key]
    before = (f"{figure.in_a_sentence} " if figure.row else "") if reading.before is None else reading.before
    mark = "at most " if reading.mark == "≤" else ""
    return styled(before, mark, (figure.spell(reading.value), _style(profile, key)), reading.after)


def _style(profile: Profile, key: str) -> str:
    return _STYLES.get(figures.grade(profile.figures[key].score), "bold") if key in profile.figures else ""


def rows(page: Page, report: Report, profiles: Sequence[Profile]) -> None:
    """One line each, for the profiles that have no room for more."""
    if not profiles:
        return
    by_time = any(profile.time_by_line for profile in profiles)
    heading = "top line" if by_time else "worst line"
    spare = page.width - _FIGURES_WIDTH
    last = [_last_cell(profile, spare - _MIN_NAME_WIDTH, by_time=by_time) for profile in profiles]
    room = spare - max(len(heading), *(cell.cell_len for cell in last))
    table = [header("Also profiled", *_COLUMNS.values(), heading)]
    fitted = _names(report, profiles, room)
    for profile, name, cell in zip(profiles, fitted, last, strict=True):
        cells = (styled((figures.spell(profile.figures, key), _style(profile, key))) for key in _COLUMNS)
        table.append([f"  {name.kernel}{name.marks}", *cells, cell])
    page.blank()
    page.table(table, "<>>>><", under=["", *(name.under for name in fitted)])


def _last_cell(profile: Profile, room: int, *, by_time: bool) -> Text:
    if profile.replay.status != "identical":
        return styled((profile.replay.status, _style(profile, "status")))
    for top in heat.top_lines(profile, 1):
        return _place_cell(top.file, top.line, room, f" {share(top.fraction, 1)}")
    if by_time or profile.totals is None:
        return styled(("unknown" if by_time else "no lines", "yellow"))
    return _place_cell(worst.file, worst.line, room) if (worst := profile.worst_line) else styled("none")


def _place_cell(file: str | None, line: int | None, room: int, after: str = "") -> Text:
    """The file's name gives way to the line and what follows it."""
    name = place(file, None)
    ending = place(file, line).removeprefix(name)
    return styled((shortened(name, max(room - len(ending + after), _MIN_FILE_WIDTH)) + ending, "cyan"), after)


def _names(report: Report, profiles: Sequence[Profile], room: int) -> list[names.Name]:
    """Each with what tells it from the other profiles of that name. With little room, `launch 3` is `#3`."""

    def fitted(launch: str) -> list[names.Name]:
        entries = []
        for profile in profiles:
            kernel = report.kernel(profile.kernel_id)
            marks = [kernel.short_variant] if kernel and kernel.short_variant else []
            if sum(one.is_replayed for one in report.profiles_of(profile.kernel_id)) > 1:
                marks.insert(0, f"{launch}{profile.launch_index:,}")
            entries.append((profile.kernel, ", ".join(marks), profile.kernel_id))
        return names.fitted(entries, room)

    in_full = fitted("launch ")
    fits = all(
        name.kernel == one.kernel and not name.under for name, one in zip(in_full, profiles, strict=True)
    )
    return in_full if fits else fitted("#")


def _lines(profile: Profile, *, everything: bool) -> tuple[str, Sequence[LineFigures]]:
    if wasteful := profile.wasteful_lines:
        return "worst line", wasteful[: _MAX_LINES if everything else 1]
    return "most bytes", [profile.busiest_line] if profile.busiest_line and not profile.time_by_line else []


def _excerpt(profile: Profile, file: str, line: int, access: str, room: int) -> str:
    """A source line, or in a long one, the part from the text of an access onwards."""
    access = " ".join(access.split())
    source = " ".join((profile.source_line(file, line) or access).split())
    if len(source) > room:
        source = source.partition(" //")[0]
    start = source.find(access)
    if len(source) <= room or 0 <= start < room - len(access):
        return source
    if start < 0:
        return access
    statement = max(source.rfind(mark, 0, start) for mark in ";{}") + 1
    return f"… {source[statement if start + len(access) - statement < room - 3 else start :].lstrip()}"

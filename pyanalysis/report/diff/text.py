"""A comparison for the terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from pyanalysis.compare.traces import KernelChange
from pyanalysis.findings import Finding
from pyanalysis.report import wording
from pyanalysis.report.diff.model import Diff
from pyanalysis.report.suggestions import Commands
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.report.text import names
from pyanalysis.sections import FIGURES
from pyanalysis.text import UNKNOWN, count

_INDENT = "  "
_MAX_ROWS = 20
_MAX_FINDINGS = 6
_STYLES = {"slower": "bold red", "faster": "bold green", "same": "dim"}


def write(diff: Diff, stream: TextIO, *, everything: bool = False) -> None:
    page = Page(stream)
    page.paragraph("", (f"{diff.old.trace} -> {diff.new.trace}", "bold"))
    page.blank()
    shown = diff.kernels if everything else diff.kernels[:_MAX_ROWS]
    _times(page, shown)
    if rest := Counter(one.verdict for one in diff.kernels[len(shown) :]):
        verdicts = ", ".join(f"{number:,} {verdict}" for verdict, number in rest.items())
        page.paragraph("  ", (f"and {count(rest.total(), 'more kernel')}, shown by --all: {verdicts}", "dim"))
    page.blank()
    for one in shown:
        if remarks := list(_remarks(one)):
            page.paragraph(
                "  ", (one.label, "bold"), ": ", "; ".join(remarks), max_lines=None if everything else 3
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
    return UNKNOWN if fraction is None else f"{fraction:+,.{int(abs(fraction) < 1)}%}"


def _spell_noise(fraction: float | None) -> str:
    if fraction is None:
        return UNKNOWN
    return f"±{fraction:.0%}" if fraction < 1 else f"{1 + fraction:,.1f}×"


def _times(page: Page, kernels: Sequence[KernelChange]) -> None:
    heads = header("Time of a launch", "old", "new", "change", "noise", "")
    figures = [_figures(one) for one in kernels]
    room = page.room_beside([heads[1:], *figures]) - len(_INDENT)
    fitted = names.fitted([(one.name, one.short_variant, one.id) for one in kernels], room)
    rows = (
        [styled(_INDENT, name.kernel, (name.marks, "dim")), *own]
        for name, own in zip(fitted, figures, strict=True)
    )
    page.headed_table([heads, *rows], "<>>>><", under=["", *(name.under for name in fitted)])


def _figures(one: KernelChange) -> list[Cell]:
    ratio = 1 + (one.change or 0)
    factor = max(ratio, 1 / ratio)
    verdict = (
        f"{factor:,.1f}× {one.verdict}"
        if factor >= 1.5 and one.verdict in ("slower", "faster")
        else one.verdict
    )
    return [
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
    if one.origin == "replay":
        yield "timed in replay"
    # The remarks may be cut short, so causes come before the rates that follow from them.
    for key, old, new in sorted(one.figures, key=lambda change: FIGURES[change[0]].is_noisy):
        figure = FIGURES[key]
        was, now = figure.spell(old.value), figure.spell(new.value)
        is_telling = not figure.is_noisy or (one.verdict in ("slower", "faster") and not figure.is_detail)
        # The table has already shown the time.
        if was != now and is_telling and key != "device_ns":
            yield f"{figure.in_a_sentence} {was} -> {now}"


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
    found = list(dict.fromkeys(f"{one.id} in {one.kernel}" if one.kernel else one.id for one in findings))
    if found:
        page.blank()
        listed = wording.some_of(found, len(found) if everything else _MAX_FINDINGS)
        page.paragraph(styled((f"{title}: ", "bold")), (listed, colour))


def _next(page: Page, diff: Diff) -> None:
    slower = diff.slower_than(0)
    command = Commands(diff.new.trace, ()).on_trace("report", kernel=slower[0].name if slower else None)
    purpose = "see why it is slower" if slower else "see what is left to gain"
    page.blank()
    page.whole(("Next", "bold"), f", to {purpose}: ", (command, "bold cyan"))

"""What `clprof try` prints."""

from collections.abc import Iterator
from typing import TextIO

from rich.text import Text

from pyanalysis.compare.variants import Entry, VariantComparison
from pyanalysis.report import wording
from pyanalysis.report.figures import spell
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.sections import BY_NAME, FIGURES
from pyanalysis.text import UNKNOWN, count, duration, shortened, sizes
from pyanalysis.trace.results import TIMING

_OUTPUTS = {
    "identical": ("identical", "green"),
    "within-tolerance": ("within tolerance", "green"),
    "wrong": ("WRONG", "bold red"),
}
_MAX_TIMED = 12
_MAX_REASONS = 3
_MAX_COLUMNS = 3
_LABELS_WIDTH = 40
"""What the figures' labels and the original's column take."""


def write(comparison: VariantComparison, stream: TextIO, next_step: str) -> None:
    page = Page(stream)
    place = f" on {comparison.device}" if comparison.device else ""
    launch = f"  launch {comparison.launch_index:,}, {sizes(comparison.global_size)}{place}"
    page.paragraph("", (comparison.kernel, "bold"), (launch, "dim"))
    page.blank()
    _times(page, comparison)
    _figures(page, comparison)
    page.blank()
    for note in (*_reasons(comparison), *comparison.notes):
        page.paragraph("", note)
    page.paragraph("", _conclusion(comparison))
    is_right = comparison.variants[0].is_right
    page.whole(("Next: " if is_right else "Next, once it is fixed: ", "dim"), next_step)
    page.flush()


def _times(page: Page, comparison: VariantComparison) -> None:
    timed = [one for one in comparison.variants if one.speed_up]
    others = [one for one in comparison.variants if not one.speed_up]
    heads = header("", "median", "interquartile range", "speed-up", "output")
    shown = [comparison.original, *timed[:_MAX_TIMED], *others[:_MAX_TIMED]]
    page.table([heads, *map(_row, shown)], "<>>><")
    if hidden := len(comparison.variants) + 1 - len(shown):
        page.line((f"and {hidden:,} more, which --format json lists", "dim"))


def _row(entry: Entry) -> list[Cell]:
    time = entry.time
    quartiles = f"{duration(time.lower_quartile_ns)} to {duration(time.upper_quartile_ns)}" if time else None
    gain = styled(UNKNOWN)
    if entry.speed_up:
        style = "dim" if not entry.is_significant else "bold green" if entry.speed_up > 1 else "yellow"
        gain = styled((f"{'' if entry.is_significant else '~'}{entry.speed_up:.2f}×", style))
    output = styled(_OUTPUTS.get(entry.output, (entry.output, "bold red")))
    return [
        entry.label,
        wording.time(time.median_ns if time else None),
        quartiles or UNKNOWN,
        gain,
        output,
    ]


def _figures(page: Page, comparison: VariantComparison) -> None:
    measured = [one for one in comparison.variants if one.figures]
    shown = [comparison.original, *measured[:_MAX_COLUMNS]]
    rows: list[list[Cell]] = []
    # The table of times has already shown the timing section's figures.
    for key, figure in FIGURES.items():
        values = [spell(one.figures, key) for one in shown]
        if set(values) != {UNKNOWN} and key not in BY_NAME[TIMING].figures:
            rows.append([figure.label, *values])
    best = comparison.variants[0]
    model = best.occupancy or best.coalescing
    is_counted = best.coalescing and best.coalescing.basis == "compiled"
    corner = f"({model.arch}{'' if is_counted else ' model'})" if model else ""
    room = (page.width - _LABELS_WIDTH) // max(len(shown) - 1, 1) - 2
    heads = [corner, "original", *(shortened(one.label, room) for one in shown[1:])]
    page.headed_table([[styled((head, "dim")) for head in heads], *rows], "<" + ">" * len(shown))
    if hidden := len(measured[_MAX_COLUMNS:]):
        page.line((f"--format json has the figures of {count(hidden, 'more source')}", "dim"))


def _reasons(comparison: VariantComparison) -> Iterator[str]:
    explained = [one for one in (comparison.original, *comparison.variants) if one.reason]
    explained.sort(key=lambda one: one.output == "within-tolerance")
    for entry in explained[:_MAX_REASONS]:
        yield f"{entry.label}: {entry.reason}."


def _conclusion(comparison: VariantComparison) -> Text:
    best, variants = comparison.variants[0], comparison.variants
    bad = sum(not one.is_right for one in variants)
    if bad == len(variants):
        what = "The output is wrong" if best.output == "wrong" else "It did not run to its end"
        return styled((f"{what}, so it was not timed.", "bold red"))
    if best.speed_up is None:
        outcome = styled("The output matches, and the device gave no valid times.")
    elif not best.is_significant:
        outcome = styled("No clear difference: the times overlap.")
    elif best.speed_up > 1:
        outcome = styled(
            (f"{best.label} is {best.speed_up:.2f} times as fast, and its output matches.", "bold green")
        )
    else:
        outcome = styled((f"{best.label} takes {1 / best.speed_up:.2f} times as long.", "yellow"))
    return styled(
        outcome, (f" {count(bad, 'variant')} failed or gave a wrong output." if bad else "", "bold red")
    )

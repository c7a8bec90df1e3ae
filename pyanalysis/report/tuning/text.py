"""What `clprof tune` prints."""

from collections.abc import Iterable, Sequence
from typing import TextIO

from pyanalysis.report.terminal import Cell, Page, styled
from pyanalysis.report.tuning import wording
from pyanalysis.report.tuning.model import Tuning
from pyanalysis.text import count, duration, share, times
from pyanalysis.transform.change import PARAMETERS
from pyanalysis.tuning.result import Attempt, TunedKernel

_MAX_DIFF_LINES = 24
_MAX_TRIED = 10


def write_kernel(kernel: TunedKernel, stream: TextIO) -> None:
    page = Page(stream)
    _heading(page, kernel)
    for step in kernel.changes:
        page.paragraph(styled((f"{times(step.speed_up):>8}  ", "green")), step.description)
    _labelled(page, "assumes", wording.assumptions(kernel))
    _labelled(page, "host", wording.host_changes(kernel), "yellow")
    _diff(page, kernel)
    for offer in kernel.offers:
        page.paragraph(
            _label("inexact"),
            f"{offer.description}: ",
            (times(offer.speed_up), "green"),
            f"{' more' * bool(kernel.changes)}, {wording.error(offer.error)}. ",
            (offer.tolerance, "cyan"),
            " takes it.",
        )
    _tried(page, kernel)
    _labelled(page, "note", kernel.notes)
    page.blank()
    page.flush()


def _label(word: str) -> Cell:
    return styled((f"{word:>8}  ", "dim"))


def _labelled(page: Page, label: str, sentences: Iterable[str], style: str = "") -> None:
    for index, sentence in enumerate(sentences):
        page.paragraph(_label("" if index else label), (sentence, style))


def _heading(page: Page, kernel: TunedKernel) -> None:
    name = styled((kernel.kernel, "bold"), f" ({kernel.variant})" if kernel.variant else "")
    if not kernel.changes:
        page.line(name, "  ", wording.why_unchanged(kernel))
        return
    page.paragraph(
        "",
        name,
        "  ",
        (f"{times(kernel.speed_up)} as fast", "bold green"),
        f", {wording.output(kernel)}",
    )
    page.paragraph("  ", (wording.launch_times(kernel), "dim"))


def _diff(page: Page, kernel: TunedKernel) -> None:
    if not kernel.diff:
        return
    page.whole(_label("patch"), (wording.patch_command(kernel), "cyan"))
    changed = [line for kind, line in wording.diff_lines(kernel) if kind in ("added", "removed")]
    for line in changed[:_MAX_DIFF_LINES]:
        page.line(
            _label(""), (f"{line[0]} {' '.join(line[1:].split())}", "red" if line[0] == "-" else "green")
        )
    if hidden := len(changed[_MAX_DIFF_LINES:]):
        page.line(_label(""), (f"and {count(hidden, 'more line')}", "dim"))


def _tried(page: Page, kernel: TunedKernel) -> None:
    if kernel.speed_up is None:
        return
    page.paragraph(_label("tried"), (wording.tried(kernel), "dim"))
    for one in _telling(kernel)[:_MAX_TRIED]:
        outcome = wording.FAILURES.get(one.output) or f"~{times(one.speed_up)}"
        page.paragraph(
            _label(outcome),
            (one.description + f": {one.reason}" * (one.output in wording.FAILURES), "dim"),
            max_lines=2,
        )


def _telling(kernel: TunedKernel) -> Sequence[Attempt]:
    """The attempts to show.

    Of the user's space, the best and some failures. Else, if nothing gained, the best of each kind.
    """
    ranked = sorted(kernel.tried, key=lambda one: -(one.speed_up or 0))
    if any(one.id == PARAMETERS for one in ranked):
        failures = list({one.output: one for one in reversed(ranked) if not one.speed_up}.values())
        return [*[one for one in ranked if one.speed_up][: _MAX_TRIED - len(failures)], *failures]
    offered = {one.description for one in kernel.offers}
    best = {one.id: one for one in reversed(ranked) if one.description not in offered}
    return [] if kernel.changes else [one for one in ranked if best.get(one.id) is one]


def write_total(tuning: Tuning, stream: TextIO, replacing: str | None) -> None:
    page = Page(stream)
    if saving_ns := tuning.saving_ns:
        page.paragraph(
            "",
            (f"The run would save {duration(saving_ns)}", "bold"),
            f": {share(saving_ns, tuning.kernel_ns)} of its kernels' {duration(tuning.kernel_ns)}, "
            f"and {share(saving_ns, tuning.wall_ns)} of its {duration(tuning.wall_ns)} if it waits for them.",
        )
    if estimate := wording.estimate(tuning.kernels):
        page.paragraph("", estimate)
    if replacing and any(one.changes for one in tuning.kernels):
        page.whole(("Next", "bold"), ", to prove it in the application: ", (replacing, "bold cyan"))
    page.flush()

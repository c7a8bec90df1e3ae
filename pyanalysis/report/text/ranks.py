"""The text report's tables of a parallel job."""

from pyanalysis.report import wording
from pyanalysis.report.ranks import MEASURES
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.summary.ranks import Imbalance, Job
from pyanalysis.text import count, duration, signal_name

_UNEVEN = 1.1


def imbalance_table(page: Page, job: Job, kernel_labels: dict[str, str], max_rows: int) -> None:
    """The device's time, with the hottest kernels under it, and then the host's."""
    whole = [one for one in job.imbalances if one.kernel_id is None]
    kernels = [one for one in job.imbalances if one.kernel_id in kernel_labels]
    whole = whole[: max(max_rows - len(kernels), 2)]
    kernels = kernels[: max(max_rows - len(whole), 0)]
    on_device = [one for one in whole if one.measure == "device_ns"]
    shown = [*on_device, *kernels, *whole[len(on_device) :]]
    if not shown:
        return
    heads = (styled((head, "dim")) for head in ("least", "median", "most", "on rank", "most/mean"))
    title = styled(("Imbalance", "bold"), (f" of {count(max(one.ranks for one in shown), 'rank')}", "dim"))
    page.headed_table([[title, *heads], *(_imbalance_row(one, kernel_labels) for one in shown)], "<>>>>>")


def _imbalance_row(one: Imbalance, kernel_labels: dict[str, str]) -> list[Cell]:
    mark = "~" * one.is_estimate
    return [
        f"    {kernel_labels[one.kernel_id]}" if one.kernel_id else f"  {MEASURES[one.measure]}",
        *(mark + duration(ns) for ns in (one.min_ns, one.median_ns, one.max_ns)),
        str(one.max_rank),
        styled((f"{mark}{one.max_over_mean:.2f}×", "yellow" if one.max_over_mean >= _UNEVEN else "")),
    ]


def rank_table(page: Page, job: Job) -> None:
    rows = [header("Rank", "host", "calls", "launches", "wall", "device", "")]
    for one in job.ranks:
        ending = "" if one.complete else signal_name(one.signal) if one.signal else "incomplete"
        figures = f"{one.calls:,}", f"{one.launches:,}", duration(one.wall_ns), wording.total_time(one)
        rows.append([str(one.rank), one.host, *figures, styled((ending, "red"))])
    page.headed_table(rows, "><>>>><", flexible=1)

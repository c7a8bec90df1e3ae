"""A parallel job in words and in the text report's tables."""

from collections.abc import Iterator, Sequence

from pyanalysis.metrics.ranks import Imbalance, Job, MissingRanks, RankFigures
from pyanalysis.metrics.summary import Note
from pyanalysis.report import wording
from pyanalysis.report.terminal import Cell, Page, header, styled
from pyanalysis.text import count, duration, signal_name
from pyanalysis.trace.runs import Run

MEASURES = {
    "device_ns": "device time",
    "wall_ns": "wall time",
    "waiting_ns": "waiting for the device",
    "application_ns": "the application's own",
}
_UNEVEN = 1.1


def notes(job: Job | None, launched: Sequence[Run]) -> Iterator[Note]:
    if job is None:
        return
    if job.missing:
        present = {one.rank for one in job.ranks}
        reasons = (_why_missing(run) for run in launched if run.rank is not None and run.rank not in present)
        yield Note(
            "missing-ranks",
            f"Of {count(job.size, 'rank')}, {_named(job.missing)} missing from the trace and its totals."
            + next(filter(None, reasons), ""),
        )
    if early := [one for one in job.ranks if not one.complete]:
        ranks = wording.some_of([f"{one.rank}{_signal(one)}" for one in early], 6)
        yield Note(
            "incomplete-ranks",
            f"{'Rank' if len(early) == 1 else 'Ranks'} {ranks} did not exit in order. "
            "What was logged counts in the totals, but not in the imbalance.",
        )


def _named(spans: Sequence[MissingRanks]) -> str:
    words = [str(one.first) if one.first == one.last else f"{one.first}-{one.last}" for one in spans]
    is_one = len(spans) == 1 and spans[0].first == spans[0].last
    return f"rank {words[0]} is" if is_one else f"ranks {wording.some_of(words, 6)} are"


def _why_missing(run: Run) -> str | None:
    if run.cause:
        return f" On rank {run.rank}, {run.cause.message}"
    return f" Rank {run.rank} was ended by {signal_name(run.signal)}." if run.signal else None


def _signal(rank: RankFigures) -> str:
    return f" ({signal_name(rank.signal)})" if rank.signal else ""


def imbalance_table(page: Page, job: Job, kernel_labels: dict[str, str], most: int) -> None:
    """The device's time, with the hottest kernels under it, and then the host's."""
    whole = [one for one in job.imbalances if one.kernel_id is None]
    kernels = [one for one in job.imbalances if one.kernel_id in kernel_labels]
    whole = whole[: max(most - len(kernels), 2)]
    kernels = kernels[: max(most - len(whole), 0)]
    on_device = [one for one in whole if one.measure == "device_ns"]
    shown = [*on_device, *kernels, *whole[len(on_device) :]]
    if not shown:
        return
    heads = (styled((head, "dim")) for head in ("least", "median", "most", "on rank", "most/mean"))
    title = styled(("Imbalance", "bold"), (f" of {count(max(one.ranks for one in shown), 'rank')}", "dim"))
    page.blank()
    page.table([[title, *heads], *(_imbalance_row(one, kernel_labels) for one in shown)], "<>>>>>")


def _imbalance_row(one: Imbalance, kernel_labels: dict[str, str]) -> list[Cell]:
    return [
        f"    {kernel_labels[one.kernel_id]}" if one.kernel_id else f"  {MEASURES[one.measure]}",
        *map(duration, (one.min_ns, one.median_ns, one.max_ns)),
        str(one.max_rank),
        styled((f"{one.max_over_mean:.2f}×", "yellow" if one.max_over_mean >= _UNEVEN else "")),
    ]


def rank_table(page: Page, job: Job) -> None:
    rows = [header("Rank", "host", "calls", "launches", "wall", "device", "")]
    for one in job.ranks:
        ending = "" if one.complete else signal_name(one.signal) if one.signal else "incomplete"
        figures = f"{one.calls:,}", f"{one.launches:,}", duration(one.wall_ns), wording.time(one.device_ns)
        rows.append([str(one.rank), one.host, *figures, styled((ending, "red"))])
    if job.ranks:
        page.blank()
        page.table(rows, "><>>>><", flexible=1)

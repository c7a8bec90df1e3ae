"""A parallel job in words: the names of its measures, and notes on ranks that are missing or incomplete."""

from collections.abc import Iterator, Sequence

from pyanalysis.report import wording
from pyanalysis.summary.process import Note
from pyanalysis.summary.ranks import Job, MissingRanks
from pyanalysis.text import count, signal_name
from pyanalysis.trace.storage.runs import Run

MEASURES = {
    "device_ns": "device time",
    "wall_ns": "wall time",
    "waiting_ns": "waiting for the device",
    "application_ns": "the application's own",
}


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
        words = [f"{one.rank} ({signal_name(one.signal)})" if one.signal else str(one.rank) for one in early]
        yield Note(
            "incomplete-ranks",
            f"{'Rank' if len(early) == 1 else 'Ranks'} {wording.some_of(words, 6)} did not exit in order. "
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

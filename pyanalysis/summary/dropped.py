"""What `--max-size` left out of the log, from the totals that the layer kept in its place."""

from collections import Counter
from collections.abc import Iterator

from pyanalysis.fastpath.call_batches import BUILDING, WAITING
from pyanalysis.summary.accumulators import CallStats, CommandStats, add_to
from pyanalysis.summary.statistics.histogram import Distribution
from pyanalysis.trace.command_kinds import COMMAND_KINDS
from pyanalysis.trace.commands import State
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.process import Process
from pyanalysis.trace.schema.log import DROPPED_CALLS, DROPPED_COMMANDS, PAUSES


def dropped_calls(process: Process) -> dict[str, CallStats]:
    by_function: dict[str, CallStats] = {}
    for row in process.rows(DROPPED_CALLS):
        if row["count"] > 0:
            total_ns = max(row["total_ns"], 0)
            blocked_ns = total_ns if row["function"] in BUILDING | WAITING else row["blocking_ns"] or 0
            stats = CallStats(
                Distribution(),
                blocked_ns=min(max(blocked_ns, 0), total_ns),
                dropped=row["count"],
                dropped_errors=row["errors"],
                dropped_ns=total_ns,
            )
            add_to(by_function, row["function"], stats)
    return by_function


def dropped_marks(process: Process) -> Counter[str]:
    """How many of `range` and `pause`. They are known only after an orderly exit."""
    values = {note["code"]: note["value"] or 0 for note in process.notes}
    return +Counter({what: values.get(f"dropped-{what}s", 0) for what in ("range", "pause")})


def dropped_commands(process: Process) -> Iterator[tuple[Kernel | str, CommandStats]]:
    """Launches by their kernel, and other commands by their kind."""
    for row in process.rows(DROPPED_COMMANDS):
        if (count := row["count"]) <= 0:
            continue
        timed = min(max(row["timed"], 0), count)
        stats = CommandStats(
            states=+Counter({State.TIMED: timed, State.NOT_SAMPLED: count - timed}),
            sample=Distribution(),
            bytes=row["bytes"],
            timed_bytes=row["bytes"] * timed // count,
            unsized=0 if row["bytes"] else count,
            dropped=count,
            dropped_ns=row["device_ns"],
        )
        if row["kind"] == "launch":
            yield process.kernel(row["kernel"] or 0, row["device"] or None), stats
        else:
            yield row["kind"] if row["kind"] in COMMAND_KINDS else "other", stats


def misses_calls(process: Process) -> bool:
    """Whether some calls have no row, so that what the log does not show may still have happened."""
    codes = ("write-failed", "max-size", "interrupted", "extracted")
    return bool(process.rows(PAUSES)) or any(note["code"] in codes for note in process.notes)

"""Everything that the log alone says about a trace: the merged summaries of its processes."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pyanalysis.summary.process import Note, ProcessFigures, ProcessSummary, working
from pyanalysis.summary.replacements import ReplacementFigures, replacement_figures, replacement_notes
from pyanalysis.summary.totals import (
    CallFigures,
    CommandFigures,
    KernelFigures,
    RangeFigures,
    call_figures,
    command_figures,
    kernel_figures,
    range_figures,
)
from pyanalysis.text import count, duration
from pyanalysis.trace.command_kinds import TRANSFER_KINDS, is_work
from pyanalysis.trace.commands import INVALID_STATES, State
from pyanalysis.trace.reader import TraceReader


@dataclass(frozen=True)
class Overview:
    """Field names are keys of the JSON report."""

    processes: tuple[ProcessFigures, ...]
    calls: tuple[CallFigures, ...]
    kernels: tuple[KernelFigures, ...]
    transfers: tuple[CommandFigures, ...]
    other_commands: tuple[CommandFigures, ...]
    """Command buffers, markers and the like."""
    ranges: tuple[RangeFigures, ...]
    invalid_times: dict[str, int]
    """Commands whose times are left out of every total, by their flaw."""
    notes: tuple[Note, ...]
    replacements: tuple[ReplacementFigures, ...]
    """What `--replace` was asked for, and what became of it."""

    @property
    def kernel_ns(self) -> int:
        return sum(kernel.device_ns or 0 for kernel in self.kernels)

    @property
    def transfer_ns(self) -> int:
        return sum(transfer.device_ns or 0 for transfer in self.transfers)

    @property
    def work(self) -> tuple[CommandFigures, ...]:
        """The commands other than launches that keep a device busy."""
        return (*self.transfers, *(one for one in self.other_commands if is_work(one.kind)))

    @property
    def device_ns(self) -> int:
        """Commands that overlap each count in full."""
        return self.kernel_ns + sum(commands.device_ns or 0 for commands in self.work)

    @property
    def working_processes(self) -> tuple[ProcessFigures, ...]:
        return working(self.processes)

    @property
    def wall_ns(self) -> int:
        """Summed over the working processes."""
        return sum(process.host_time.wall_ns for process in self.working_processes)

    def kernel(self, kernel_id: str) -> KernelFigures | None:
        return next((kernel for kernel in self.kernels if kernel.id == kernel_id), None)


def overview(trace: TraceReader, summaries: Sequence[ProcessSummary]) -> Overview:
    """Merge `summaries`, one for each of the trace's processes."""
    kernels, commands = kernel_figures(summaries, trace.blobs), command_figures(summaries)
    work: tuple[KernelFigures | CommandFigures, ...] = (
        *kernels,
        *(one for one in commands if is_work(one.kind)),
    )
    untimed = sum((Counter(one.untimed) for one in work), Counter[str]())
    invalid = {state.label: untimed[state.label] for state in INVALID_STATES if untimed[state.label]}
    replacements = replacement_figures(trace)
    notes = (
        *(Note("damaged", problem) for problem in trace.problems),
        *replacement_notes(replacements),
        *(note for summary in summaries for note in summary.notes),
        *_notes_on_gaps(summaries),
        *_notes_on_times(untimed, invalid),
    )
    return Overview(
        processes=tuple(summary.process for summary in summaries),
        calls=call_figures(summaries),
        kernels=kernels,
        transfers=tuple(one for one in commands if one.kind in TRANSFER_KINDS),
        other_commands=tuple(one for one in commands if one.kind not in TRANSFER_KINDS),
        ranges=range_figures(summaries),
        invalid_times=invalid,
        notes=notes,
        replacements=replacements,
    )


def _notes_on_gaps(summaries: Sequence[ProcessSummary]) -> Iterator[Note]:
    calls = sum(stats.dropped for one in summaries for stats in one.calls.values())
    commands = sum(stats.dropped for one in summaries for stats in one.launches.shapes.values())
    commands += sum(stats.dropped for one in summaries for stats in one.other_commands.values())
    if calls or commands:
        what = f"{count(calls, 'call')} and {count(commands, 'command')}"
        yield Note(
            "dropped", f"--max-size dropped {what}. Counts and totals include them; other figures do not."
        )
    if marks := sum((summary.dropped_marks for summary in summaries), Counter[str]()):
        what = " and ".join(count(number, mark) for mark, number in marks.items())
        yield Note("dropped-marks", f"--max-size left out {what}.")
    if paused_ns := sum(summary.process.host_time.paused_ns for summary in summaries):
        yield Note(
            "paused", f"Recording was paused for {duration(paused_ns)}; no figure includes what ran then."
        )


def _notes_on_times(untimed: Counter[str], invalid: dict[str, int]) -> Iterator[Note]:
    if invalid:
        flaws = ", ".join(f"{number:,} {flaw}" for flaw, number in invalid.items())
        commands = count(sum(invalid.values()), "command")
        yield Note(
            "invalid-times", f"The driver gave invalid times for {commands} ({flaws}); totals leave them out."
        )
    if missing := untimed[State.NO_TIMES.label]:
        yield Note("no-times", f"The driver gave no times for {count(missing, 'command')}.")
    if failed := untimed[State.FAILED.label]:
        yield Note(
            "failed-commands", f"{count(failed, 'command')} failed after being enqueued, with no duration."
        )
    if unfinished := untimed[State.UNFINISHED.label]:
        yield Note(
            "unfinished-commands",
            f"No end was seen for {count(unfinished, 'command')}; totals leave them out.",
        )

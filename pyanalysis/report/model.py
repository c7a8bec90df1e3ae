"""The report as typed values. Every renderer takes a `Report` and computes no figure of its own."""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Self

from pyanalysis import architectures
from pyanalysis.analysis.analyser import Analyser
from pyanalysis.analysis.trace import Analysis, analyse
from pyanalysis.errors import ClprofError
from pyanalysis.findings import Finding, find
from pyanalysis.findings.ranking import is_notable
from pyanalysis.report import ranks, suggestions, wording
from pyanalysis.report.suggestions import Commands, Suggestion
from pyanalysis.sections.section import Modelling
from pyanalysis.summary.process import Note
from pyanalysis.summary.ranks import Job, job
from pyanalysis.text import count
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.storage import runs
from pyanalysis.tuning import store
from pyanalysis.tuning.result import TunedKernel


@dataclass(frozen=True, repr=False)
class Report(Analysis):
    """Field names are keys of the JSON report."""

    findings: tuple[Finding, ...]
    """Errors, then advice for the device that ran, then that for a modelled one; the most valuable first."""
    tuned: tuple[TunedKernel, ...]
    """What `tune`, or `run` in its time for that, found for each kernel."""
    job: Job | None
    """The figures by rank, if the trace is of a parallel job."""
    trace: Path
    command: tuple[str, ...]
    """What was launched."""
    exit_status: int | None
    signal: int | None
    suggestions: tuple[Suggestion, ...]
    """Commands that would profile what these profiles do not stand for."""
    next: Suggestion
    arch: str | None
    """As it was asked for."""
    only_kernels: str | None = None
    """The pattern that kernels were chosen by."""

    def __repr__(self) -> str:
        return f"<Report on {self.trace}: {wording.counts(self)}, {count(len(self.findings), 'finding')}>"

    def only(self, pattern: str) -> Self:
        """The same report, with only the kernels whose name matches a shell pattern."""
        kernels = tuple(one for one in self.kernels if fnmatchcase(one.name, pattern))
        if not kernels:
            names = wording.some_of(list(dict.fromkeys(one.name for one in self.kernels)), 8) or "none"
            raise ClprofError(
                f"no launched kernel matches '{pattern}'. The hottest in {self.trace}: {names}."
            )
        ids = {one.id for one in kernels}
        chosen = replace(
            self,
            kernels=kernels,
            profiles=tuple(one for one in self.profiles if one.kernel_id in ids),
            findings=tuple(one for one in self.findings if one.kernel_id in ids),
            tuned=tuple(one for one in self.tuned if one.kernel_id in ids),
            suggestions=tuple(one for one in self.suggestions if one.kernel_id in ids),
            only_kernels=pattern,
        )
        commands = Commands(self.trace, self.command, self.arch)
        return replace(chosen, next=suggestions.next_step(chosen, chosen.findings, chosen.tuned, commands))


def build(
    trace: TraceReader,
    *,
    arch: str | None = None,
    registers: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Analyse a trace. With `scheduler`, the workers of that Dask cluster read its processes."""
    return from_analyser(Analyser(trace, scheduler), arch, registers)


def from_analyser(analyser: Analyser, arch: str | None = None, registers: int | None = None) -> Report:
    if arch is not None:
        architectures.by_name(arch)
    trace = analyser.trace
    launched = runs.read(trace.path, trace.problems.add)
    stored = store.load(trace)
    analysis = analyse(analyser, Modelling(arch, registers))
    run = next((one for one in launched if one.signal or one.exit_status), launched[0] if launched else None)
    command = tuple(run.command if run else trace.processes[0].command if trace.processes else ())
    patches = store.patches_folder(trace.path)
    tuned = tuple(store.in_folder(one, patches) for one in store.hottest_first(stored, analysis))
    commands, findings = Commands(trace.path, command, arch), find(analysis, tuned)
    by_rank = job(analyser.summaries, launched, analysis.kernels)
    # The findings read tables of their own.
    known = dict.fromkeys((*(Note("damaged", problem) for problem in trace.problems), *analysis.notes))
    notes = (*_why_empty(analysis, run), *ranks.notes(by_rank, launched), *known)
    return Report(
        **vars(replace(analysis, notes=notes)),
        job=by_rank,
        findings=findings,
        tuned=tuned,
        trace=trace.path,
        arch=arch,
        command=command,
        exit_status=run.exit_status if run else None,
        signal=run.signal if run else None,
        suggestions=tuple(suggestions.for_the_rest(analysis, commands)),
        next=suggestions.next_step(
            analysis, [one for one in findings if is_notable(one, analysis)], tuned, commands
        ),
    )


def _why_empty(analysis: Analysis, run: runs.Run | None) -> list[Note]:
    if analysis.kernels or analysis.transfers or analysis.other_commands:
        return []
    if run and run.cause:
        return [Note(run.cause.code, run.cause.message)]
    if any(note.code == "damaged" for note in analysis.notes):
        return []
    if analysis.processes:
        return [Note("no-commands", "The application called OpenCL and never enqueued a command.")]
    return [Note("no-calls", "No OpenCL call has been recorded in this trace.")]

"""The kernels that are worth tuning, and all that the trace says of each."""

from collections.abc import Iterator
from dataclasses import dataclass

from pyanalysis.analysis.trace import Analysis
from pyanalysis.replay.selection import Candidate, candidates
from pyanalysis.summary.totals import KernelFigures
from pyanalysis.trace.checkpoints import Checkpoint
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.launch_arguments import argument_history
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import sources_of
from pyanalysis.transform.change import Recorded
from pyanalysis.transform.geometry import Geometry

_MAX_KERNELS = 5
_MIN_SHARE = 0.02
"""A share of all kernels' time. Below it, no gain would show in the run."""


@dataclass(frozen=True)
class Subject:
    figures: KernelFigures
    checkpoints: tuple[Candidate, ...]
    """The one to tune on first."""
    namesakes: tuple[KernelFigures, ...]
    """The other kernels of its name."""
    other_builds: tuple[Candidate, ...]
    """The checkpoints of those that have the same source, which its patch changes too."""
    shares_program: bool
    """Whether the application made other kernels from its program."""

    @property
    def checkpoint(self) -> Checkpoint:
        return self.checkpoints[0].checkpoint

    @property
    def geometries(self) -> tuple[Geometry, ...]:
        return tuple(Geometry(one.global_size, one.local_size) for one in self.figures.shapes)


def subjects(trace: TraceReader, analysis: Analysis, pattern: str | None) -> list[Subject]:
    """All that match, or by default the hottest. The hottest is first."""
    usable = [one for one in candidates(trace, pattern) if one.checkpoint.skipped is None]
    found = list(_subjects(analysis, usable))
    hot = [one for one in found if (one.figures.device_ns or 0) >= analysis.kernel_ns * _MIN_SHARE]
    return found if pattern else (hot or found[:1])[:_MAX_KERNELS]


def _subjects(analysis: Analysis, usable: list[Candidate]) -> Iterator[Subject]:
    for figures in analysis.kernels:
        own = [one for one in usable if one.checkpoint.kernel.id == figures.id]
        own.sort(key=lambda one: not one.checkpoint.changes_memory)
        if own:
            kernel, process = own[0].checkpoint.kernel, own[0].checkpoint.process
            alike = (one for one in usable if one.checkpoint.kernel.name == kernel.name and one not in own)
            yield Subject(
                figures,
                tuple(own),
                tuple(one for one in analysis.kernels if one.name == figures.name and one is not figures),
                tuple(
                    one
                    for one in alike
                    if kernel.source_blobs and one.checkpoint.kernel.source_blobs == kernel.source_blobs
                ),
                kernel.build is not None and len(process.kernel_names(kernel.build.id)) > 1,
            )


def recorded(trace: TraceReader, analysis: Analysis, subject: Subject) -> Recorded:
    checkpoint = subject.checkpoint
    shapes = (shape for one in (subject.figures, *subject.namesakes) for shape in one.shapes)
    profiles = analysis.profiles_of(subject.figures.id)
    lines = (
        (one.source_line(at.file, at.line), at.fraction) for one in profiles[:1] for at in one.time_by_line
    )
    banks = [one.banks for one in profiles if one.banks and one.models_own_device]
    geometries = tuple(Geometry(one.global_size, one.local_size) for one in shapes)
    history = argument_history(trace.processes, checkpoint.kernel.name, len(checkpoint.arguments))
    held = [one.checkpoint for one in (*subject.checkpoints, *subject.other_builds)]
    values = {(argument.index, argument.value) for one in held for argument in one.arguments}
    return Recorded(
        Geometry(checkpoint.shape.global_size, checkpoint.shape.local_size),
        geometries,
        history,
        tuple((text, fraction) for text, fraction in lines if text),
        any(one.load_conflicts or one.store_conflicts for one in banks) if banks else None,
        not set(geometries) <= {Geometry(one.shape.global_size, one.shape.local_size) for one in held},
        frozenset(
            index
            for index, seen in history.values.items()
            if any(value is not None and (index, value) not in values for value in seen)
        ),
        frozenset(_foreign_definitions(trace, checkpoint.kernel)),
    )


def _foreign_definitions(trace: TraceReader, kernel: Kernel) -> Iterator[bytes]:
    builds = {
        rows[0].identity: (process, rows[0])
        for process in trace.processes
        for build, rows in process.builds.items()
        if kernel.build and rows[0].key != kernel.build.key and process.kernel_names(build) - {kernel.name}
    }
    for process, build in builds.values():
        sources = sources_of(process, build)
        for unit in sources.units if sources else ():
            yield from (line.strip() for line in unit.source.split(b"\n") if b"define" in line)

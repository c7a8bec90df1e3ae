"""Compile a trace's kernels, and keep the results in it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

from pyanalysis import atomic, progress
from pyanalysis.architectures import Architecture
from pyanalysis.grouping import grouped
from pyanalysis.offline.compiler import Compiler
from pyanalysis.offline.results import CompiledKernel, CompiledProgram, CompileFailed
from pyanalysis.profile.occupancy import Resources
from pyanalysis.sections.occupancy import offline
from pyanalysis.sections.occupancy.analysis import has_driver_counts
from pyanalysis.summary.kernel_times import kernel_times
from pyanalysis.summary.launch_scan import scan_launches
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.kernels import Kernel
from pyanalysis.trace.process import Process
from pyanalysis.trace.reader import TraceReader
from pyanalysis.trace.sources import sources_of
from pyanalysis.trace.storage.folder import make_private
from pyanalysis.trace.storage.writer import table_of, write_table

Launched = tuple[Process, Kernel]


@dataclass(frozen=True)
class CompileResult:
    kernel: Kernel
    compiled: CompiledKernel
    """After a failure it has only a compiler and a reason."""


def launched_kernels(trace: TraceReader) -> list[Launched]:
    """Each kernel once, the hottest first, with a process that launched it."""
    scans = [scan_launches(process) for process in trace.processes]
    known = {
        kernel.id: (process, kernel)
        for process, scan in zip(trace.processes, scans, strict=True)
        for kernel in scan.kernels.values()
    }
    return [known[kernel.id] for kernel in kernel_times(scans)]


def lacking_registers(trace: TraceReader, arch: Architecture) -> list[Launched]:
    """The replayed kernels for which the replay's driver gave no registers on `arch`."""
    replayed = (
        one for process in trace.processes for one in checkpoints(process) if one.replay.path.exists()
    )
    return [(one.process, one.kernel) for one in replayed if not has_driver_counts(one, arch)]


def compile_kernels(
    trace: TraceReader, launched: Iterable[Launched], compiler: Compiler
) -> list[CompileResult]:
    """In the order given. Each program is compiled once."""
    distinct = {kernel.id: (process, kernel) for process, kernel in launched}
    programs = grouped((one[1].build and one[1].build.key, one) for one in distinct.values())
    outcomes = {}
    for same in progress.track(list(programs.values()), f"Compiling for {compiler.arch.name}"):
        for outcome, files in _outcomes(same, compiler):
            _save(trace, compiler.arch.target, outcome, files)
            outcomes[outcome.kernel.id] = outcome
    return [outcomes[kernel_id] for kernel_id in distinct]


def _program(process: Process, kernel: Kernel, compiler: Compiler) -> CompiledProgram:
    if kernel.build is None or (sources := sources_of(process, kernel.build)) is None:
        raise CompileFailed("the trace does not have its source")
    return compiler.build(sources, process.command)


def _outcomes(
    same: Sequence[Launched], compiler: Compiler
) -> Iterator[tuple[CompileResult, Mapping[str, bytes]]]:
    try:
        program = _program(*same[0], compiler)
        reason = "the program has no such kernel there; an #if on the device's macros may leave it out"
    except CompileFailed as error:
        program, reason = CompiledProgram(compiler.name, {}), str(error)
    failed = CompiledKernel(Resources(source=compiler.name, reason=reason))
    for _, kernel in same:
        yield CompileResult(kernel, program.kernels.get(kernel.name, failed)), program.files


def _save(trace: TraceReader, target: str, outcome: CompileResult, files: Mapping[str, bytes]) -> None:
    """A failure leaves earlier figures as they are."""
    compiled, stored = (
        outcome.compiled,
        offline.folder_of(trace.path, target, outcome.kernel.id, trace.problems),
    )
    if compiled.resources.reason and any(not row["reason"] for row in stored.rows(offline.COUNTS)):
        return
    counts = asdict(compiled.resources) | asdict(compiled.signature)
    used = {one.file for one in compiled.code}
    rows = {
        offline.COUNTS: [{name: counts[name] for name in offline.COUNTS.schema.names}],
        offline.CODE: [vars(one) for one in compiled.code],
        offline.SOURCES: [{"file": name, "text": text} for name, text in files.items() if name in used],
    }
    make_private(stored.path.parent.parent)
    make_private(stored.path.parent)
    with atomic.replacing_folder(stored.path) as draft:
        for spec, own in rows.items():
            write_table(draft, spec, table_of(spec, own))

"""The instrumented passes: a launch, presented to the rewriter as its `LaunchToInstrument`."""

from collections.abc import Sequence

import pyarrow as pa
import pyopencl as cl

from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.launch import Extent, TranslationUnit
from pyanalysis.opencl import build_options
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.sections.accesses.tables import INSTRUMENTATION, SITES
from pyanalysis.sections.section import Collected
from pyanalysis.trace.checkpoints import Argument
from pyanalysis.trace.schema.table import Table
from pyanalysis.trace.storage.writer import table_of
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplayFailed, ReplaySkipped

_ONLY_ROUNDING = "only in rounding: built with strict rounding, it gives the same output as the plain kernel"
_AS_UNOPTIMISED = "it gives the same output as the plain kernel built with -cl-opt-disable"
_EITHER_IS_WRONG = (
    "The application's may be the wrong one, since PoCL can miscompile a barrier that a path goes around: "
    "compare it on another driver"
)

_Tables = dict[Table, pa.Table]


class _LaunchAdapter:
    def __init__(self, launch: Launch) -> None:
        self._runner, self._bind = launch.runner, launch.bind
        self.outcomes: list[Outcome] = []
        self.queue = launch.queue
        self.units: Sequence[TranslationUnit] = launch.rebuilt.units
        self.kernel_name = launch.checkpoint.kernel.name
        self.global_size = launch.checkpoint.shape.global_size
        self.local_size = launch.pinned_size[0]
        self.sub_group_size = launch.sub_group_size
        self.extents = [self._extent(argument) for argument in launch.checkpoint.arguments]

    def _extent(self, argument: Argument) -> Extent | None:
        if argument.kind == "no-value":
            return Extent(-1 - argument.index, 0, argument.size_bytes)
        if argument.memory is None or argument.image:
            return None
        memory = self._runner.memories[argument.memory].memory
        origin = memory.origin if memory.kind == "buffer" else 0
        return Extent(argument.memory, origin + argument.offset, argument.size_bytes, memory.kind == "buffer")

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        self._bind(kernel, extra_arguments)
        self.outcomes.append(self._runner.run(kernel, "instrumented", self.local_size, self.global_size))
        heartbeat.stage("reading its accesses")


def collect(launch: Launch) -> Collected:
    if not launch.rebuilt.units:
        raise ReplaySkipped(launch.rebuilt.why_no_source)
    tables, outcomes = _measure(launch)
    if failure := _failure(tables):
        return Collected(tables, "failed", failure)
    try:
        status, reason = output_check.status_beside_plain(
            launch, launch.runner, outcomes, "the instrumented kernel"
        )
    except ReplayFailed as error:
        if explained := _beside_other_builds(launch, tables, outcomes):
            return explained
        if tables[INSTRUMENTATION]["unguards_barriers"][0].as_py():
            raise ReplayFailed(f"{error}. {_EITHER_IS_WRONG}") from None
        raise
    return _agreeing("plain", tables, reason) if status == "differs" else Collected(tables, status, reason)


def _measure(launch: Launch, *, strictly: bool = False) -> tuple[_Tables, list[Outcome]]:
    instrumented = _LaunchAdapter(launch)
    heartbeat.stage("instrumenting it")
    return measure(instrumented, strictly=strictly), instrumented.outcomes


def _beside_other_builds(launch: Launch, tables: _Tables, outcomes: Sequence[Outcome]) -> Collected | None:
    """The result of passes whose output is not the plain kernel's, if another build shows that it is right.

    Probes change which operations a compiler fuses or reorders. Where it may do neither, the outputs must
    agree to the bit, which no tolerance could tell from a small fault. And it may be the plain kernel that
    the optimiser gets wrong.
    """
    if rounds := "flops" in tables[SITES]["kind"].to_pylist():
        tables, outcomes = _measure(launch, strictly=True)
    if _failure(tables):
        return None
    if rounds and _strict_build_agrees(launch, outcomes):
        return _agreeing("strict", tables, _ONLY_ROUNDING)
    if _strict_build_agrees(launch, outcomes, "-cl-opt-disable"):
        return _agreeing("unoptimised", tables, _AS_UNOPTIMISED)
    return None


def _strict_build_agrees(launch: Launch, outcomes: Sequence[Outcome], *options: str) -> bool:
    heartbeat.stage("the build with strict rounding")
    units = [(unit.source, [*build_options.split(unit.options), *options]) for unit in launch.rebuilt.units]
    try:
        program = Compiler(launch.queue).build_strictly(units)
    except cl.Error:
        return False
    sizes = launch.pinned_size[0], launch.global_size
    expected = launch.runner.run(launch.kernel_of(program), "strict", *sizes).state
    return all(outcome.state == expected for outcome in outcomes)


def _failure(tables: _Tables) -> str | None:
    failure: str | None = tables[INSTRUMENTATION]["failure"][0].as_py()
    return failure


def _agreeing(build: str, tables: _Tables, reason: str | None) -> Collected:
    row = tables[INSTRUMENTATION].to_pylist()[0] | {"agrees_with": build}
    return Collected(tables | {INSTRUMENTATION: table_of(INSTRUMENTATION, [row])}, "differs", reason)

"""The instrumented passes: a launch, presented to the rewriter as its `LaunchToInstrument`."""

from collections.abc import Sequence

import pyopencl as cl

from pyanalysis.device import output_check
from pyanalysis.device.launch import Launch
from pyanalysis.device.restored import Outcome
from pyanalysis.instrument.frontend.launch import Extent, TranslationUnit
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.sections.accesses.tables import INSTRUMENTATION
from pyanalysis.sections.section import Collected
from pyanalysis.trace.checkpoints import Argument
from pyanalysis.worker import heartbeat
from pyanalysis.worker.errors import ReplaySkipped

_MIN_PLAIN_RUNS = 2
"""It takes two to see whether the plain kernel is repeatable."""


class _LaunchAdapter:
    def __init__(self, launch: Launch) -> None:
        self._runner = launch.runner
        self.outcomes: list[Outcome] = []
        self.queue = launch.queue
        self.units: Sequence[TranslationUnit] = launch.rebuilt.units
        self.kernel_name = launch.checkpoint.kernel.name
        self.global_size = launch.checkpoint.shape.global_size
        self.local_size = launch.pinned_size[0]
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
        self._runner.bind(kernel, extra_arguments)
        self.outcomes.append(self._runner.run(kernel, "instrumented", self.local_size))
        heartbeat.stage("reading its accesses")


def collect(launch: Launch) -> Collected:
    if not launch.rebuilt.units:
        raise ReplaySkipped(launch.rebuilt.why_no_source)
    instrumented = _LaunchAdapter(launch)
    heartbeat.stage("instrumenting it")
    tables = measure(instrumented)
    if failure := tables[INSTRUMENTATION]["failure"][0].as_py():
        return Collected(tables, "failed", failure)
    return Collected(tables, *_status(launch, instrumented.outcomes))


def _status(launch: Launch, outcomes: Sequence[Outcome]) -> tuple[str, str | None]:
    if all(outcome.matches for outcome in outcomes):
        return "identical", None
    difference = output_check.difference(launch.runner)
    while len(launch.outcomes) < _MIN_PLAIN_RUNS:
        launch.run("race-check")
    if output_check.distinct_outputs(launch) > 1:
        return "not-repeatable", "the plain kernel's output varies too"
    if {outcome.state for outcome in outcomes} == {launch.outcomes[0].state}:
        return "differs", "it gives the same output as the plain kernel"
    return "differs", difference

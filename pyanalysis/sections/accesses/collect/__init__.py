"""The instrumented passes: a launch, presented to the rewriter as its `LaunchToInstrument`."""

from collections.abc import Sequence

import pyarrow as pa
import pyopencl as cl

from pyanalysis.device.runner import Launch
from pyanalysis.instrument.frontend.launch import Extent, TranslationUnit
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.trace.checkpoints import Argument
from pyanalysis.trace.launches import Size
from pyanalysis.trace.schema.table import Table
from pyanalysis.worker import heartbeat


class _LaunchAdapter:
    def __init__(self, launch: Launch, units: Sequence[TranslationUnit], local_size: Size) -> None:
        self._launch = launch
        self.queue = launch.queue
        self.units = units
        self.kernel_name = launch.checkpoint.kernel.name
        self.global_size = launch.checkpoint.shape.global_size
        self.local_size = local_size
        self.extents = [self._extent(argument) for argument in launch.checkpoint.arguments]

    def _extent(self, argument: Argument) -> Extent | None:
        if argument.kind == "no-value":
            return Extent(-1 - argument.index, 0, argument.size_bytes)
        if argument.memory is None or argument.image:
            return None
        memory = self._launch.memories[argument.memory].memory
        origin = memory.origin if memory.kind == "buffer" else 0
        return Extent(argument.memory, origin + argument.offset, argument.size_bytes, memory.kind == "buffer")

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        self._launch.bind(kernel, extra_arguments)
        self._launch.run(kernel, "instrumented", self.local_size)
        heartbeat.stage("reading its accesses")


def run_passes(launch: Launch, units: Sequence[TranslationUnit], local_size: Size) -> dict[Table, pa.Table]:
    heartbeat.stage("instrumenting it")
    return measure(_LaunchAdapter(launch, units, local_size))

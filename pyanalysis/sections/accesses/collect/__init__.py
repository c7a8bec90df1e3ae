"""The instrumented passes: a launch, presented to the rewriter as its `Target`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyopencl as cl

from pyanalysis.device.runner import Launch
from pyanalysis.instrument.frontend.target import Extent, Unit
from pyanalysis.rebuild.edits import option_words
from pyanalysis.rebuild.file_names import file_holding
from pyanalysis.rebuild.rebuilt import Rebuilt
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.trace import origins
from pyanalysis.trace.checkpoints import Argument
from pyanalysis.trace.launches import Size
from pyanalysis.trace.schema.table import Table
from pyanalysis.worker import heartbeat


class _Target:
    def __init__(self, launch: Launch, units: Sequence[Unit], local_size: Size) -> None:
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

    def file_name(self, path: str) -> str:
        """Included files name themselves, with `#line`."""
        return os.path.normpath(path)

    def run(self, kernel: cl.Kernel, extra_arguments: Sequence[cl.Buffer]) -> None:
        self._launch.bind(kernel, extra_arguments)
        self._launch.run(kernel, "instrumented", self.local_size)
        heartbeat.stage("reading its accesses")


def run_passes(launch: Launch, units: Sequence[Unit], local_size: Size) -> dict[Table, pa.Table]:
    heartbeat.stage("instrumenting it")
    return measure(_Target(launch, units, local_size))


def units_of(rebuilt: Rebuilt, command: Sequence[str]) -> list[Unit]:
    """Empty for a program without source."""
    units = rebuilt.sources.units if rebuilt.sources else ()
    return [
        Unit(
            source=part.source,
            options=tuple(_existing(option_words(os.fsdecode(part.options)))),
            name=file_holding(unit.source, command)
            or ("<source>" if len(units) == 1 else f"<source {number}>"),
            folder=Path.cwd(),
            originals=_as_written(unit),
        )
        for number, (unit, part) in enumerate(zip(units, rebuilt.parts, strict=True), 1)
    ]


def _existing(options: Iterator[str]) -> Iterator[str]:
    """The options, less the `-I` folders that are gone."""
    for word in options:
        if not word.startswith("-I"):
            yield word
        elif os.path.isdir(folder := word[2:].strip('"')):  # noqa: PTH112 (never raises)
            yield f"-I{folder}"


def _as_written(unit: origins.Unit) -> dict[str | None, bytes]:
    return dict([(None, unit.source), *unit.files.items()])

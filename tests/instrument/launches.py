"""Measure a kernel straight from source and arrays, with no application and no checkpoint."""

import sys
import tempfile
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyopencl as cl

from pyanalysis.architectures.memory_model import NVIDIA_SM_60
from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.instrument.frontend.launch import Extent, TranslationUnit
from pyanalysis.opencl import queries
from pyanalysis.sections.accesses.analysis import from_tables
from pyanalysis.sections.accesses.collect.measurement import measure
from pyanalysis.trace.storage.streams import TableFolder
from pyanalysis.trace.storage.writer import write_table
from tests.support import opencl_device, run
from tests.support.profiles import blank_profile


@cache
def queue_on(device):
    return cl.CommandQueue(cl.Context([device]))


def floats(count):
    return np.arange(count, dtype=np.float32) % 251


def ints(count):
    return np.arange(count, dtype=np.int32)


@dataclass
class Part:
    """A sub-buffer of an array that may also be another argument."""

    array: np.ndarray
    offset: int
    size: int


class Launch:
    """A launch to instrument. Arrays become buffers, and one array given twice is one buffer."""

    def __init__(self, source, arguments, global_size, local_size, options="", name="k", **more):
        self.queue = queue_on(more.get("device") or opencl_device())
        self.units = [
            TranslationUnit(
                text.encode() if isinstance(text, str) else text,
                options if isinstance(options, str) else " ".join(options),
                file,
                more.get("folder"),
            )
            for file, text in (source if isinstance(source, dict) else {"k.cl": source}).items()
        ]
        self.kernel_name = name
        self.global_size = tuple(np.atleast_1d(global_size).tolist())
        self.local_size = tuple(np.atleast_1d(local_size).tolist())
        self.global_offset = more.get("offset")
        self.outputs = []
        self._buffers = {}
        self.extents = [self._extent(argument) for argument in arguments]
        self._arguments = [self._argument(argument) for argument in arguments]

    @cached_property
    def sub_group_size(self):
        device = self.queue.device
        if not queries.tells_sub_group_size(device):
            return None
        return queries.sub_group_size(self.plain(), device, self.local_size)

    def _extent(self, argument):
        if isinstance(argument, cl.LocalMemory):
            return Extent(id(argument), 0, argument.size)
        if isinstance(argument, Part):
            return Extent(id(argument.array), argument.offset, argument.size)
        return Extent(id(argument), 0, argument.nbytes) if isinstance(argument, np.ndarray) else None

    def _argument(self, argument):
        if isinstance(argument, Part):
            return self._argument(argument.array).get_sub_region(argument.offset, argument.size)
        if not isinstance(argument, np.ndarray):
            return {int: np.int32, float: np.float32}.get(type(argument), lambda value: value)(argument)
        if id(argument) not in self._buffers:
            buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, argument.nbytes)
            self._buffers[id(argument)] = argument, buffer
        return self._buffers[id(argument)][1]

    def run(self, kernel, extra_arguments):
        for array, buffer in self._buffers.values():
            cl.enqueue_copy(self.queue, buffer, array)
        for index, argument in enumerate([*self._arguments, *extra_arguments]):
            kernel.set_arg(index, argument)
        cl.enqueue_nd_range_kernel(
            self.queue, kernel, self.global_size, self.local_size, self.global_offset
        ).wait()
        self.outputs.append([self._read(*pair) for pair in self._buffers.values()])

    def _read(self, array, buffer):
        content = np.empty_like(array)
        cl.enqueue_copy(self.queue, content, buffer)
        return content.tobytes()

    def plain(self):
        program = Compiler(self.queue).build([(unit.source, [unit.options]) for unit in self.units])
        return cl.Kernel(program, self.kernel_name)

    def run_plain(self):
        self.run(self.plain(), [])

    def measure(self):
        self._folder = tempfile.TemporaryDirectory()
        self.tables = TableFolder(Path(self._folder.name))
        for spec, table in measure(self).items():
            write_table(self.tables.path, spec, table)
        return self

    def figures(self, model=NVIDIA_SM_60):
        return from_tables(blank_profile(self.tables), "sm_90", model)


def measured(*arguments, compare=False, **more):
    """The figures on sm_90. With `compare`, the kernel also runs as written and must give the same output."""
    launch = Launch(*arguments, **more).measure()
    figures = launch.figures()
    assert figures.failure is None, figures.failure
    if compare:
        launch.run_plain()
        assert all(output == launch.outputs[-1] for output in launch.outputs), (
            "instrumenting changed the output"
        )
    return figures


def in_another_process(check, environment):
    """`check` is given the only device that `environment` offers."""
    imports = f"import pyopencl as cl; from {check.__module__} import {check.__name__} as check"
    run([sys.executable, "-c", f"{imports}; check(cl.get_platforms()[0].get_devices()[0])"], env=environment)


def line(figures, text, kind=None):
    [found] = [one for one in figures.lines if one.text == text and kind in (None, one.kind)]
    return found


def branch(figures, text):
    [found] = [one for one in figures.branches if one.text == text]
    return found

"""What the experiments propose for a source, with no trace."""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

import pyopencl as cl

from pyanalysis.instrument.frontend.compiler import Compiler
from pyanalysis.rebuild.splices import spliced
from pyanalysis.trace.launch_arguments import ArgumentHistory
from pyanalysis.trace.sources import RecordedUnit
from pyanalysis.transform.change import Recorded, Target
from pyanalysis.transform.experiments import EXPERIMENTS
from pyanalysis.transform.geometry import Geometry
from pyanalysis.transform.kernel import KernelSource
from pyanalysis.transform.written import WrittenUnit
from pyanalysis.tuning.choice import Choice
from tests.support import opencl_device

GPU = Target(False, True, 132, 1024, (1024, 1024, 64), 32, (64,), None, 50)
ONE_LAUNCH = ArgumentHistory(launches=1)


@functools.cache
def queue():
    return cl.CommandQueue(cl.Context([opencl_device()]))


@functools.cache
def _compiler():
    return Compiler(queue())


def parsed(
    source, *, sizes=((1024,), (64,)), others=(), history=ONE_LAUNCH, options="", hot_lines=(), **target
):
    """The kernel `k`. `source` is text or a `RecordedUnit`; `others` are more shapes."""
    unit = source if isinstance(source, RecordedUnit) else RecordedUnit(source.encode(), b"", {}, {})
    geometries = tuple(Geometry(*one) for one in (sizes, *others))
    with tempfile.TemporaryDirectory() as folder:
        written = WrittenUnit(_compiler(), unit, 0, options, Path(folder, "unit"))
    target = replace(GPU, local_size=sizes[1] or (1,), **target)
    return KernelSource(written, "k", Recorded(geometries[0], geometries, history, hot_lines), target, False)


def proposals(source, **given):
    kernel = parsed(source, **given)
    return [change for changes in EXPERIMENTS for change in changes(kernel)]


def of_slot(changes, slot):
    return [one for one in changes if one.slot.split()[0] == slot]


def with_changes(source, changes):
    return spliced(source.encode(), Choice().plus(*changes).splices).decode()


def edited(source, slot, **given):
    """The source with the first change of each slot of that kind; None if there is none."""
    firsts = {one.slot: one for one in reversed(of_slot(proposals(source, **given), slot))}
    return with_changes(source, list(firsts.values())) if firsts else None

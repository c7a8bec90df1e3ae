"""Recording with checkpoints, and reading what came of it."""

import textwrap
from pathlib import Path
from types import SimpleNamespace

import pyanalysis
from pyanalysis.trace.checkpoints import checkpoints
from pyanalysis.trace.schema.replay import PASSES
from tests.support import clprof, compile_c, python, record, run

HOSTS = Path(__file__).parent / "hosts"

_OPENING = """
import os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads would spin for a tenth of a second.
import numpy as np
import pyopencl as cl

context = cl.create_some_context()
queue = cl.CommandQueue(context)

def build(source, options=""):
    program = cl._cl._Program(context, source)
    return program.build(options.encode())

def buffer(values):
    return cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=values)

def launch(program, name, size, local, *arguments):
    kernel = cl.Kernel(program, name)
    for index, argument in enumerate(arguments):
        kernel.set_arg(index, argument)
    cl.enqueue_nd_range_kernel(queue, kernel, size, local).wait()
"""


def script(body):
    """A Python host that has `context`, `queue`, `build`, `buffer` and `launch`."""
    return python(_OPENING + textwrap.dedent(body))


def scenarios(*names):
    return [compile_c(HOSTS / "cases.c"), HOSTS / "cases.cl", *names]


def checkpointed(trace, command, *flags, **options):
    return record(trace, command, "--checkpoint", *flags, **options)


def recorded_unnoticed(trace, command, **options):
    """Record `command`, which must print what it prints without clprof."""
    alone = run(command, **options)
    recorded = checkpointed(trace, command, **options)
    assert recorded.stdout == alone.stdout
    return recorded


def replay_plainly(trace, *flags, **options):
    return clprof("replay", trace, "--no-instrument", *(flags or ["--all"]), **options)


def all_checkpoints(trace):
    return [one for process in pyanalysis.open(trace).processes for one in checkpoints(process)]


def by_name(trace):
    return {one.kernel.name: one for one in all_checkpoints(trace)}


def passes_of(checkpoint):
    return [SimpleNamespace(**row) for row in checkpoint.replay.rows(PASSES)]


def snapshot(checkpoint, moment, memory=0):
    blobs = checkpoint.process.path.parent / "blobs"
    return b"".join(
        (blobs / getattr(piece, moment)).read_bytes() for piece in checkpoint.memories[memory].pieces
    )

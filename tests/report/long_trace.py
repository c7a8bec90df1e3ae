"""A made-up trace of very many launches, whose times vary as a real program's do."""

import numpy as np
import pyarrow as pa

from pyanalysis.trace.schema.log import CALLS, COMMANDS, COMPLETIONS
from pyanalysis.trace.storage.writer import write_table
from tests.report.made_up import DEVICE_START_NS, START_NS, MadeUpProcess


def _write(process, spec, count, **columns):
    def column(field):
        value = columns.get(field.name)
        if pa.types.is_dictionary(field.type):
            words, indices = ([value], np.zeros(count)) if isinstance(value, str) else value
            return pa.DictionaryArray.from_arrays(pa.array(indices).cast(field.type.index_type), words)
        is_one = value is None or np.isscalar(value)
        return pa.repeat(pa.scalar(value, field.type), count) if is_one else pa.array(value).cast(field.type)

    write_table(process.path, spec, pa.table(list(map(column, spec.schema)), schema=spec.schema))


def long_trace(path, launches, median_ns=20_000):
    """Two kernels take turns, each launch after two `clSetKernelArg`. Returns the launches' durations."""
    process = MadeUpProcess(path)
    shapes = np.array([process.shape(process.kernel(name)) for name in ("even", "odd")])
    random = np.random.default_rng(0)

    def around(ns, count):
        return (ns * random.lognormal(0, 0.4, count)).astype(np.int64) + 1

    durations, call_ns = around(median_ns, launches), around(1000, 3 * launches)
    steps = call_ns + around(200, 3 * launches)
    steps[2::3] += durations + around(5000, launches)
    begun = START_NS + np.cumsum(steps) - steps
    enqueued, ids = begun[2::3], np.arange(1, launches + 1)
    queued = enqueued - START_NS + DEVICE_START_NS
    start = queued + (steps[2::3] - durations) // 2
    process.now_ns = int(START_NS + steps.sum())
    process.finish()
    functions = (["clSetKernelArg", "clEnqueueNDRangeKernel"], np.tile([0, 0, 1], launches))
    times = {"start_ns": begun, "duration_ns": call_ns}
    _write(process, CALLS, 3 * launches, function=functions, thread=1, result=0, arguments=b"", **times)
    launch = {"function": "clEnqueueNDRangeKernel", "kind": "launch", "shape": shapes[(ids - 1) % 2]}
    where = {"thread": 1, "queue": process.queue}
    _write(process, COMMANDS, launches, id=ids, enqueue_ns=enqueued, timed=True, **launch, **where)
    times = {"queued_ns": queued, "start_ns": start, "end_ns": start + durations}
    observed = enqueued + steps[2::3]
    _write(
        process,
        COMPLETIONS,
        launches,
        command=ids,
        outcome="completed",
        status=0,
        observed_ns=observed,
        **times,
    )
    return durations

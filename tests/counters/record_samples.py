"""Records recorded.json.xz on an NVIDIA GPU: the samples behind each pass of a few launches.

PYTHONPATH=. PYOPENCL_CTX=NVIDIA:0 python tests/counters/record_samples.py OUTPUT
"""

import json
import lzma
import sys
from contextlib import nullcontext

import numpy as np
import pyopencl as cl

from pyanalysis.counters.cache import flusher_for
from pyanalysis.counters.nvidia.samples import interval_for
from pyanalysis.sections.counters import collect
from tests.counters.test_on_gpu import IN_PLACE
from tests.support import DATA, python, started

EXTRA = """
__kernel void half_of_the_lanes(__global double *out, __global const float *unused, int rounds) {
    double x = get_global_id(0), y = x + 1;
    if (get_global_id(0) & 1)
        for (int i = 0; i < rounds; i++) { x = x * 0.5 + 1; y = y * 0.5 + 2; }
    out[get_global_id(0)] = x + y;
}
__kernel void private_array(__global float *out, __global const float *in, int count) {
    float values[256];
    for (int i = 0; i < count; i++) values[i] = i;
    out[get_global_id(0)] = values[(int)in[get_global_id(0)]];
}
"""

context = cl.create_some_context(interactive=False)
queue = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
program = cl.Program(context, (DATA / "kernels.cl").read_text() + EXTRA).build()
buffers = [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=np.zeros(1 << 24, "f")) for _ in range(2)]
source = collect.source_for(queue.device)


def passes(name, global_size, local_size, setting, selection="full", interval_ns=None):
    kernel = cl.Kernel(program, name)

    def launch(window):
        with window:
            event = kernel(queue, global_size, local_size, *buffers, np.int32(setting))
            event.wait()
        return event.profile.end - event.profile.start

    expected_ns = min(launch(nullcontext()) for _ in range(3))
    for counters in source.plan(selection.split(",")).passes:
        # An interval of the caller's own comes with too small a buffer.
        settings = (interval_ns, 1) if interval_ns else (interval_for(expected_ns), expected_ns)
        with source.session(counters, *settings) as session:
            device_ns = launch(flusher_for(queue, source.cache_bytes).before(session.window()))
            samples = session.decode()
        yield {
            "counters": counters,
            "device_ns": device_ns,
            "interval_ns": samples.interval_ns,
            "overflowed": samples.overflowed,
            "start_ns": samples.start_ns.tolist(),
            "end_ns": samples.end_ns.tolist(),
            "values": {metric: series.round(3).tolist() for metric, series in samples.values.items()},
        }


line, few = ((1 << 24,), (256,)), "l1tex__t_sectors,dram__bytes_read,dram__bytes_write"
launches = {
    "copy": list(passes("copy_offset", *line, 0)),
    "tiled": list(passes("transpose_tiled", (4096, 4096), (32, 32), 4096)),
    "tiny": list(passes("copy_offset", (256,), (256,), 0)),
    "half of the lanes": list(passes("half_of_the_lanes", (1 << 20,), (256,), 200_000)),
    "private array": list(passes("private_array", (1 << 20,), (256,), 16)),
    "overflowed": list(passes("half_of_the_lanes", (1 << 20,), (256,), 400_000, few, interval_ns=4000)),
}
for label, rounds in (("beside long kernels", 1_000_000), ("beside short kernels", 1)):
    with started([*python(IN_PLACE), 1 << 20, rounds, 1]) as other:
        other.stdout.readline()
        launches[label] = list(passes("copy_offset", *line, 0, few))
with lzma.open(sys.argv[1], "wt") as file:
    json.dump({"device": queue.device.name, "chip": source.chip, "launches": launches}, file)

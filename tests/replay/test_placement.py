"""Where replay puts a CPU's buffers."""

import pyopencl as cl

import pyanalysis
from pyanalysis.device import memory
from pyanalysis.trace.checkpoints import checkpoints
from tests.replay.helper import checkpointed, script

HOST = """
    program = build("kernel void k(global int *a, global int *b, global int *c, global int *d) { *a = 1; }")
    launch(program, "k", (1,), (1,), *(buffer(np.zeros(n, np.int32)) for n in (64, 64, 1 << 20, 1 << 20)))
"""


def test_small_buffers_start_at_other_places_in_their_pages_than_any_other(trace, device):
    checkpointed(trace, script(HOST))
    (checkpoint,) = checkpoints(pyanalysis.open(trace).processes[0])
    queue = cl.CommandQueue(cl.Context([device]))
    buffers = [memory._new_buffer(queue, one, padded=True) for one in checkpoint.memories]
    first, second, large, also_large = (one.hostbuf.ctypes.data % 4096 for one in buffers)
    assert len({first, second, large}) == 3
    assert large == also_large
    assert first % 128 == second % 128 == 0

"""Where replay puts a CPU's buffers."""

import struct
from dataclasses import replace

import pyopencl as cl
import pytest

from pyanalysis.device import memory
from tests.replay.helper import all_checkpoints, checkpointed, replay_plainly, script, snapshot

HOST = '''
    program = build("""
        kernel void k(global int *a, global int *b, global int *c, global int *d) {
            a[0] = (size_t)a % 4096, a[1] = (size_t)b % 4096;
            a[2] = (size_t)c % 4096, a[3] = (size_t)d % 4096;
        }""")
    sizes = 64, 64, 1 << 20, 1 << 20
    launch(program, "k", (1,), (1,), *(buffer(np.zeros(n, np.int32)) for n in sizes))
'''


@pytest.mark.parametrize("driver", ["system", "current"])
def test_buffers_start_where_in_their_pages_the_applications_did(trace, request, driver):
    env = request.getfixturevalue("current_pocl") if driver == "current" else {}
    checkpointed(trace, script(HOST), env=env)
    (checkpoint,) = all_checkpoints(trace)
    seen = struct.unpack_from("4i", snapshot(checkpoint, "after"))
    assert tuple(one.page_offset for one in checkpoint.memories) == seen
    replay_plainly(trace, env=env)
    assert checkpoint.status().status == "identical"


@pytest.mark.parametrize("arguments", ["whole, part", "part, whole"])
def test_a_buffer_keeps_its_place_when_a_part_of_it_is_passed_too(trace, arguments):
    host = f"""
    program = build("kernel void k(global int *a, global int *b)"
                    "{{ a = a < b ? a : b; *a = (size_t)a % 4096; }}")
    whole = buffer(np.zeros(4096, np.int32))
    part = whole.get_sub_region(1024, 1024)
    launch(program, "k", (1,), (1,), {arguments})
    """
    checkpointed(trace, script(host))
    (checkpoint,) = all_checkpoints(trace)
    (only,) = checkpoint.memories
    assert (only.page_offset,) == struct.unpack_from("i", snapshot(checkpoint, "after"))


def test_without_a_record_small_buffers_start_at_other_places_than_any_other(trace, device):
    checkpointed(trace, script(HOST))
    (checkpoint,) = all_checkpoints(trace)
    queue = cl.CommandQueue(cl.Context([device]))
    unplaced = (replace(one, page_offset=None) for one in checkpoint.memories)
    buffers = [memory._new_buffer(queue, one, padded=True) for one in unplaced]
    first, second, large, also_large = (one.hostbuf.ctypes.data % 4096 for one in buffers)
    assert len({first, second, large}) == 3
    assert large == also_large
    assert first % 128 == second % 128 == 0

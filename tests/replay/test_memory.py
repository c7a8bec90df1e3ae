"""Restoring and reading a memory that has more pieces than one batch takes."""

import numpy as np
import pyopencl as cl
import pytest

from pyanalysis.device import memory
from pyanalysis.trace.storage.blobs import BlobStore
from tests.replay.helper import all_checkpoints, checkpointed, script

WORDS = (41 << 20) // 4
HOST = f"""
    program = build("kernel void k(global int *a) {{ a[get_global_id(0)] = 7; }}")
    launch(program, "k", (64,), (64,), buffer(np.arange({WORDS}, dtype=np.int32)))
"""


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    trace = tmp_path_factory.mktemp("memory") / "trace"
    checkpointed(trace, script(HOST))
    (only,) = all_checkpoints(trace)
    return only


@pytest.mark.parametrize("in_place", [True, False])
def test_each_piece_of_a_large_memory_is_restored_inverted_and_named_in_its_place(
    checkpoint, device, in_place
):
    queue, blobs = cl.CommandQueue(cl.Context([device])), BlobStore(checkpoint.process.path.parent)
    (held,) = memory.allocate(
        queue, checkpoint.memories, checkpoint.arguments, blobs, padded=in_place
    ).values()
    found, expected = np.empty(WORDS, np.int32), np.arange(WORDS, dtype=np.int32)

    held.invert()
    cl.enqueue_copy(queue, found, held.view(checkpoint.arguments[0]))
    assert np.array_equal(found, ~expected)

    assert held.restore() == expected.nbytes
    cl.enqueue_copy(queue, found, held.view(checkpoint.arguments[0]))
    assert np.array_equal(found, expected)
    assert held.inspect(thorough=True) == tuple(piece.before for piece in held.memory.pieces)

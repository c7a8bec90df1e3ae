"""A gate fails even when nobody reads its output."""

import os

from tests.replay.helper import checkpointed, script
from tests.support import clprof

HOST = """
    program = build("kernel void k(global int *a) { a[get_global_id(0)] = VALUE; }", "-DVALUE=1")
    launch(program, "k", (64,), (32,), buffer(np.zeros(64, "i")))
"""


def test_a_closed_pipe_leaves_a_wrong_try_failed(trace):
    checkpointed(trace, script(HOST))
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as pipe:
        clprof("try", trace, "-k", "k", "--options=-DVALUE=1", stdout=pipe, status=0)
        clprof("try", trace, "-k", "k", "--options=-DVALUE=2", stdout=pipe, status=1)

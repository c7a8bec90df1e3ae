"""What the call log says of a kernel's arguments on all its launches, with no checkpoint."""

import struct

import pytest

import pyanalysis
from pyanalysis.trace.launch_arguments import argument_history
from tests.replay.helper import script
from tests.support import record

OVERLAPS = {
    "apart": None,
    "twice_once": (0, 1),
    "set_but_not_launched": None,
    "halves": None,
    "sub_buffers": (0, 1),
    "parent": (0, 1),
    "host_pointers": (0, 1),
    "svm_blocks": None,
    "svm_one_block": (0, 1),
    "cloned": (0, 1),
}
SOURCE = "".join(f"kernel void {name}(global int *a, global int *b, int n) {{}}" for name in OVERLAPS)
HOST = f"""
    program = build({SOURCE!r})
    host = np.zeros(4096, np.int32)
    a, b = buffer(host), buffer(host)

    def go(name, first, second, n=1):
        launch(program, name, (1,), None, first, second, np.int32(n))

    for n in (1, 2, 1):
        go("apart", a, b, n)
    for second in (b, b, a, b):
        go("twice_once", a, second)
    kernel = cl.Kernel(program, "set_but_not_launched")
    kernel.set_args(a, a, np.int32(2))
    kernel(queue, (1,), None, a, b, np.int32(1))
    go("halves", a[:8192], a[8192:])
    go("sub_buffers", a[:8192], a[4096:])
    go("parent", a[8192:], a)
    wrapped = [cl.Buffer(context, cl.mem_flags.USE_HOST_PTR, hostbuf=one) for one in (host, host[1024:])]
    go("host_pointers", *wrapped)
    blocks = [cl.csvm_empty(context, 4096, np.int32) for _ in range(2)]
    go("svm_blocks", *map(cl.SVM, blocks))
    go("svm_one_block", cl.SVM(blocks[0][:1024]), cl.SVM(blocks[0][2048:]))
    kernel = cl.Kernel(program, "cloned")
    kernel.set_args(a, b, np.int32(1))
    clone = kernel.clone()
    clone.set_arg(1, a)
    cl.enqueue_nd_range_kernel(queue, clone, (1,), None, (4,)).wait()
"""


@pytest.fixture(scope="module")
def processes(tmp_path_factory):
    trace = tmp_path_factory.mktemp("arguments") / "trace"
    record(trace, script(HOST))
    return pyanalysis.open(trace).processes


def test_an_overlap_in_any_one_launch_is_found(processes):
    histories = {name: argument_history(processes, name, 3) for name in OVERLAPS}
    assert {name: one.overlap for name, one in histories.items()} == OVERLAPS
    assert {one.gap for one in histories.values()} == {None}
    assert [name for name, one in histories.items() if one.has_offsets] == ["cloned"]


def test_a_value_is_constant_only_if_every_launch_had_it(processes):
    assert argument_history(processes, "apart", 3).constant(2) is None
    assert argument_history(processes, "set_but_not_launched", 3).constant(2) == struct.pack("i", 1)
    assert argument_history(processes, "twice_once", 3).launches == 4


def test_nothing_is_known_of_a_trace_that_left_calls_out(trace):
    body = """
        import pyanalysis
        program = build("kernel void k(global int *a) {}")
        launch(program, "k", (1,), None, buffer(np.zeros(1, np.int32)))
        pyanalysis.pause()
    """
    record(trace, script(body))
    history = argument_history(pyanalysis.open(trace).processes, "k", 1)
    assert "pause" in history.gap
    assert not history.is_disjoint

"""Which buffers the call log shows that nothing wrote."""

import pyanalysis
from pyanalysis.check.unwritten import unwritten_memories
from pyanalysis.trace.checkpoints import checkpoints
from tests.replay.helper import checkpointed, script

HOST = """
    program = build('''kernel void earlier(global int *a) {}
        kernel void k(global int *a, global int *b, global int *c, global int *d, global int *e,
                      global int *f, global int *g, global int *h) {}''')
    fresh, only_read, written, mapped, copied_to, in_part, given, later = (
        cl.Buffer(context, 0, 4096) for _ in range(8))
    host = np.zeros(64, "i")
    cl.enqueue_copy(queue, host, only_read)
    cl.enqueue_copy(queue, written, host)
    cl.enqueue_map_buffer(queue, mapped, cl.map_flags.WRITE, 0, (64,), "i")[0].base.release(queue)
    cl.enqueue_copy(queue, copied_to, written)
    cl.enqueue_copy(queue, in_part[:256], host)
    launch(program, "earlier", (1,), None, given)
    launch(program, "k", (1,), None, fresh, only_read, written, mapped, copied_to, in_part, given, later)
    cl.enqueue_copy(queue, later, host)
"""


def test_any_earlier_command_or_kernel_that_could_write_to_a_buffer_counts(trace):
    checkpointed(trace, script(HOST))
    [process] = pyanalysis.open(trace).processes
    [launch] = (one for one in checkpoints(process) if one.kernel.name == "k")
    unwritten = unwritten_memories(process, [launch])[launch.id]
    assert [one.index for one in launch.arguments if one.memory in unwritten] == [0, 1, 7]
